//! Trees as plain nodes that test raw values, which is how other programs read them.

use fearless_simd::Level;
use groves_runtime::Control;
use rayon::prelude::*;

use crate::binning::Binning;
use crate::ensemble::Ensemble;
use crate::error::{Error, require};
use crate::route::add_leaves;
use crate::table::Table;
use crate::tree::{LEAF, Split, Test, Tree};

/// The weight of a leaf that no row reaches. Shapley values divide by weights.
const UNREACHED: f64 = 1e-6;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    /// Positions in the tree, left then right. A leaf has none.
    pub children: Option<[u32; 2]>,
    pub feature: u32,
    /// Without `members`, values up to this go left.
    pub threshold: f64,
    pub missing_left: bool,
    /// The category codes that go left, in increasing order.
    pub members: Box<[u16]>,
    pub value: f32,
    /// The rows that reach the node.
    pub weight: f64,
}

/// The root comes first, and every node before its children.
#[derive(Clone, Debug, PartialEq)]
pub struct FlatTree {
    pub output: usize,
    pub nodes: Vec<Node>,
}

impl Ensemble {
    /// Every bag's trees, weighted by the rows of `table`, on the current pool.
    pub fn flatten(&self, table: &Table, control: &Control) -> Result<Vec<FlatTree>, Error> {
        self.require_own_bins(table)?;
        let trees: Vec<_> = self.trees().collect();
        (trees.into_par_iter())
            .map(|(output, tree)| {
                control.check()?;
                let splits = tree
                    .splits()
                    .iter()
                    .map(|split| split_node(tree, split, &self.binnings()[split.feature as usize]));
                let leaves = tree.values().iter().map(|&value| Node {
                    value,
                    ..Node::default()
                });
                let nodes = (splits.chain(leaves).zip(node_weights(tree, table)))
                    .map(|(node, weight)| Node { weight, ..node })
                    .collect();
                Ok(FlatTree { output, nodes })
            })
            .collect()
    }

    /// Each tree, after the output that it adds to.
    pub(crate) fn trees(&self) -> impl Iterator<Item = (usize, &Tree)> {
        let n_outputs = self.n_outputs();
        self.bags().iter().flat_map(move |bag| {
            (0..n_outputs).flat_map(move |output| {
                (bag.output(output, n_outputs).iter()).map(move |tree| (output, tree))
            })
        })
    }

    pub(crate) fn require_own_bins(&self, table: &Table) -> Result<(), Error> {
        require(
            table.binnings() == self.binnings(),
            "the table is not binned like the model",
        )
    }
}

/// Nodes are numbered with the splits first, and then the leaves by slot.
pub(crate) fn children(tree: &Tree, split: &Split) -> [u32; 2] {
    let n_splits = tree.splits().len() as u32;
    (split.next).map(|link| {
        if link < LEAF {
            link
        } else {
            n_splits + (link ^ LEAF)
        }
    })
}

/// The slot of each row's leaf.
pub(crate) fn leaf_slots(tree: &Tree, table: &Table) -> Vec<f32> {
    // A tree whose leaves hold their own slots finds every row's leaf at the speed of prediction.
    let numbers: Vec<f32> = (0..tree.values().len()).map(|slot| slot as f32).collect();
    let mut slots = vec![0.0; table.n_rows()];
    add_leaves(Level::new(), tree, &numbers, table.bins(), 1.0, &mut slots);
    slots
}

/// How many of the table's rows reach each node.
pub(crate) fn node_weights(tree: &Tree, table: &Table) -> Vec<f64> {
    let (slots, n_splits) = (leaf_slots(tree, table), tree.splits().len());
    let mut weights = vec![0.0_f64; 2 * n_splits + 1];
    let leaves = &mut weights[n_splits..];
    slots.iter().for_each(|&slot| leaves[slot as usize] += 1.0);
    leaves
        .iter_mut()
        .for_each(|leaf| *leaf = leaf.max(UNREACHED));
    for (index, split) in tree.splits().iter().enumerate().rev() {
        let [left, right] = children(tree, split);
        weights[index] = weights[left as usize] + weights[right as usize];
    }
    weights
}

fn split_node(tree: &Tree, split: &Split, binning: &Binning) -> Node {
    let [left, right] = children(tree, split);
    let side = |right: bool| {
        let bins = (0..binning.n_bins()).filter(move |&bin| split.test.sends_right(bin) == right);
        bins.map(|bin| bin as u16)
    };
    let mut node = Node {
        children: Some([left, right]),
        feature: split.feature,
        threshold: f64::NEG_INFINITY,
        ..Node::default()
    };
    // Listing the smaller side keeps sets short. Bin 1 holds minus infinity, so it must go left.
    let swapped = match binning {
        Binning::Levels(_) => 2 * side(true).count() < binning.n_bins(),
        Binning::Cuts(_) => split.test.sends_right(1),
    };
    if swapped {
        node.children = Some([right, left]);
    }
    node.missing_left = split.test.sends_right(0) == swapped;
    match (binning, &split.test) {
        (Binning::Levels(_), _) => node.members = side(swapped).collect(),
        (Binning::Cuts(cuts), Test::Threshold { shift, limit }) if !swapped => {
            let last_left = usize::from(*limit) + usize::from(*shift);
            node.threshold = cuts.get(last_left - 1).copied().unwrap_or(f64::INFINITY);
        }
        (Binning::Cuts(_), _) => node.threshold = f64::INFINITY,
    }
    node
}
