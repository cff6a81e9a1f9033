//! Rewrites trees for a reader that knows thresholds but no sets of categories.
//!
//! A set becomes a search among its runs of consecutive codes, with a copy of a subtree under each
//! run. The first copy of each side carries the side's weight and keeps all its splits, so a row
//! whose category is unknown is averaged as in the original and Shapley values do not change. The
//! other copies weigh next to nothing, so they can drop the splits that their run decides.

use groves_runtime::{Cancelled, Control};

use crate::binning::Binning;
use crate::flat::{FlatTree, Node};

/// The weight of a later copy beside the first.
const NEGLIGIBLE: f64 = 1e-14;
/// shap pads every tree to the largest, and one of its algorithms numbers nodes in 16 bits.
const PIECE_NODES: u32 = 2048;

/// Trees of thresholds with the same sum, or none if that adds over `max_added` nodes.
pub fn unroll(
    trees: &[FlatTree],
    binnings: &[Binning],
    max_added: usize,
    control: &Control,
) -> Result<Option<Vec<FlatTree>>, Cancelled> {
    // A first pass that keeps nothing spares a refusal the memory.
    let mut room = max_added;
    for tree in trees {
        control.check()?;
        room += tree.nodes.len();
        match Unroller::run(&tree.nodes, binnings, room) {
            Some(nodes) => room -= nodes.len(),
            None => return Ok(None),
        }
    }
    let mut pieces = Vec::new();
    for tree in trees {
        control.check()?;
        let whole = Unroller::run(&tree.nodes, binnings, usize::MAX).expect("there is no limit");
        let size = whole.len() as u32;
        for start in (0..size).step_by(PIECE_NODES as usize) {
            let mut nodes = Vec::new();
            copy_piece(&whole, [0, size], start, &mut nodes);
            let output = tree.output;
            pieces.push(FlatTree { output, nodes });
        }
    }
    Ok(Some(pieces))
}

/// Copies the subtree at `node..end`, with zero for all that lies outside the piece at `start`.
fn copy_piece(whole: &[Node], [node, end]: [u32; 2], start: u32, piece: &mut Vec<Node>) -> u32 {
    let (source, position) = (&whole[node as usize], piece.len());
    piece.push(source.clone());
    if end <= start || node >= start + PIECE_NODES {
        (piece[position].children, piece[position].value) = (None, 0.0);
    } else if let Some([left, right]) = source.children {
        let spans = [[left, right], [right, end]];
        piece[position].children = Some(spans.map(|span| copy_piece(whole, span, start, piece)));
    }
    position as u32
}

/// The codes `start..end` of one feature that lead to a copy.
#[derive(Clone, Copy)]
struct Codes {
    start: u32,
    end: u32,
    negligible: bool,
}

struct Run {
    codes: Codes,
    child: u32,
    weight: f64,
}

/// Writes nodes depth first. Its methods return the position written, or none when out of room.
struct Unroller<'a> {
    source: &'a [Node],
    /// By feature, for the copy being written.
    codes: Vec<Codes>,
    nodes: Vec<Node>,
    room: usize,
}

impl<'a> Unroller<'a> {
    fn run(source: &'a [Node], binnings: &[Binning], room: usize) -> Option<Vec<Node>> {
        let all = |binning: &Binning| Codes {
            start: 0,
            end: binning.n_bins() as u32,
            negligible: false,
        };
        let mut unroller = Self {
            source,
            codes: binnings.iter().map(all).collect(),
            nodes: Vec::new(),
            room,
        };
        unroller.copy(0, source[0].weight)?;
        Some(unroller.nodes)
    }

    fn push(&mut self, node: Node) -> Option<u32> {
        self.room = self.room.checked_sub(1)?;
        self.nodes.push(node);
        Some(self.nodes.len() as u32 - 1)
    }

    fn copy(&mut self, index: u32, weight: f64) -> Option<u32> {
        let source = self.source;
        let node = &source[index as usize];
        let Some(children) = node.children else {
            return self.push(Node {
                weight,
                ..node.clone()
            });
        };
        let weights = children.map(|child| weight * (source[child as usize].weight / node.weight));
        if !node.members.is_empty() {
            let codes = self.codes[node.feature as usize];
            return self.search(node.feature, &runs(&node.members, codes, children, weights));
        }
        let position = self.push(Node {
            weight,
            ..node.clone()
        })?;
        let left = self.copy(children[0], weights[0])?;
        let right = self.copy(children[1], weights[1])?;
        self.nodes[position as usize].children = Some([left, right]);
        Some(position)
    }

    fn search(&mut self, feature: u32, runs: &[Run]) -> Option<u32> {
        if let [run] = runs {
            let outer = std::mem::replace(&mut self.codes[feature as usize], run.codes);
            let position = self.copy(run.child, run.weight);
            self.codes[feature as usize] = outer;
            return position;
        }
        let (low, high) = runs.split_at(runs.len() / 2);
        let position = self.push(Node {
            feature,
            threshold: f64::from(high[0].codes.start) - 0.5,
            // Missing is code 0, the lowest.
            missing_left: true,
            weight: runs.iter().map(|run| run.weight).sum(),
            ..Node::default()
        })?;
        let children = [self.search(feature, low)?, self.search(feature, high)?];
        self.nodes[position as usize].children = Some(children);
        Some(position)
    }
}

/// Cuts `codes` wherever membership changes. The runs' weights add up to the two children's.
fn runs(members: &[u16], codes: Codes, children: [u32; 2], weights: [f64; 2]) -> Vec<Run> {
    let mut spans: Vec<(u32, u32, usize)> = Vec::new();
    let mut extend = |start, end, side| match spans.last_mut() {
        _ if start == end => {}
        Some(last) if last.2 == side => last.1 = end,
        _ => spans.push((start, end, side)),
    };
    let first = members.partition_point(|&code| u32::from(code) < codes.start);
    let mut next = codes.start;
    for code in members[first..].iter().map(|&code| u32::from(code)) {
        if code >= codes.end {
            break;
        }
        extend(next, code, 1);
        extend(code, code + 1, 0);
        next = code + 1;
    }
    extend(next, codes.end, 1);
    // A side that no code here reaches still has its weight to carry.
    while spans.len() < 2 && !codes.negligible {
        let side = spans.first().map_or(0, |span| 1 - span.2);
        spans.push((codes.end, codes.end, side));
    }
    // Sides alternate, so the first two runs are the first of each.
    let share = |index| if index < 2 { 1.0 } else { NEGLIGIBLE };
    let shares = (spans.iter().enumerate()).map(|(index, span)| share(index) * weights[span.2]);
    let scale = (weights[0] + weights[1]) / shares.clone().sum::<f64>();
    (spans.iter().zip(shares).enumerate())
        .map(|(index, (&(start, end, side), share))| Run {
            codes: Codes {
                start,
                end,
                negligible: codes.negligible || index >= 2,
            },
            child: children[side],
            weight: share * scale,
        })
        .collect()
}
