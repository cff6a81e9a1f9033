//! Grows one regression tree, depth first.

use fearless_simd::{Simd, dispatch};
use groves_runtime::{Cancelled, Control, Stream};
use std::num::NonZeroUsize;

use crate::accumulate::Batch;
use crate::features::Features;
use crate::histogram::{Histogram, Sums};
use crate::loss::Loss;
use crate::nodes::{Branch, Node, build_tree};
use crate::partition::partition;
use crate::problem::Problem;
use crate::sample::Sample;
use crate::splits::{Source, SplitSearch, Workspace};
use crate::strategy::Strategy;
use crate::thresholds::{Jitter, Scorer};
use crate::tree::Tree;
use crate::weighted::Weighted;

/// In draws. More would keep small groups that truly differ from being split off.
const MAX_SPLIT_PRIOR: f64 = 2.0;

/// How trees depart from the published ones, which are the default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    /// How many draws' worth of weight pull a node's value towards its parent's.
    pub shrinkage: f64,
    /// Any jitter also handicaps features at random.
    pub jitter: Jitter,
    /// How many features each node draws to choose from; None for all.
    pub max_features: Option<NonZeroUsize>,
}

impl Style {
    pub(crate) fn features_per_node(self) -> usize {
        self.max_features.map_or(usize::MAX, usize::from)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Shape {
    /// α. Zero grows full trees.
    pub leaf_fraction: f64,
    pub style: Style,
}

impl Shape {
    /// A node at depth h splits if it has at least (α·n)^(h/H) of the n draws, where H = log2(1/α).
    /// That is α·n at the depth where a balanced tree's nodes have that size.
    fn growth_of_minimum(self, n_draws: usize) -> f64 {
        let size = self.leaf_fraction * n_draws as f64;
        if size <= 1.0 {
            1.0
        } else {
            size.powf(1.0 / self.leaf_fraction.recip().log2())
        }
    }
}

/// Buffers that one thread reuses from tree to tree.
pub(crate) struct Grower<'a> {
    problem: &'a Problem,
    control: &'a Control,
    row_sums: Vec<Sums>,
    rows: Vec<u32>,
    scratch: Vec<u32>,
    nodes: Vec<Node>,
    spare_histograms: Vec<Histogram>,
    batch: Batch,
    features: Features,
    workspace: Workspace,
}

/// What one tree is grown from.
pub(crate) struct Request<'a> {
    pub sample: &'a Sample,
    /// The sample weighted by curvature. It replaces the sample's weights.
    pub curved: Option<&'a Weighted>,
    pub targets: &'a [f32],
    pub shape: Shape,
    /// Whether each feature is left out.
    pub banned: &'a [bool],
}

impl<'a> Grower<'a> {
    pub fn new(problem: &'a Problem, control: &'a Control) -> Self {
        let n_rows = problem.table.n_rows();
        Self {
            problem,
            control,
            row_sums: vec![Sums::default(); n_rows],
            rows: Vec::new(),
            scratch: vec![0; n_rows],
            nodes: Vec::new(),
            spare_histograms: Vec::new(),
            batch: Batch::new(),
            features: Features::default(),
            workspace: Workspace::default(),
        }
    }

    pub fn grow(&mut self, request: &Request, stream: &mut Stream) -> Result<Tree, Cancelled> {
        dispatch!(self.problem.level, simd => self.grow_with(simd, request, stream))
    }

    #[inline(always)]
    fn grow_with<S: Simd>(
        &mut self,
        simd: S,
        request: &Request,
        stream: &mut Stream,
    ) -> Result<Tree, Cancelled> {
        self.control.check()?;
        let Request { sample, shape, .. } = request;
        let weighted = request.curved.unwrap_or(&sample.drawn);
        let prior_weight = shape.style.shrinkage * weighted.draw_weight;
        let split_prior = (prior_weight / 2.0).min(MAX_SPLIT_PRIOR * weighted.draw_weight);
        let binnings = self.problem.table.binnings();
        (self.features).allow(binnings, request.banned, shape.style.features_per_node());
        let (unit, sums) = weighted.quantise(request.targets, &mut self.row_sums);
        self.rows.clone_from(&weighted.rows);
        self.nodes.push(Node {
            rows: 0..self.rows.len(),
            sums,
            depth: 0,
            branch: None,
        });

        let growth = shape.growth_of_minimum(sample.n_draws);
        let (n_rows, n_features) = (self.rows.len(), self.features.n_allowed());
        let strategy = Strategy::new(shape.style, &self.problem.histograms, n_rows, n_features);
        let min_histogram_rows = strategy.min_subtracting_rows;
        let root = (self.rows.len() >= min_histogram_rows).then(|| self.new_histogram());
        let mut pending = vec![(0, self.fill(simd, root, 0))];
        while let Some((parent, mut histogram)) = pending.pop() {
            self.control.check()?;
            let scorer = Scorer::new(self.nodes[parent].sums, split_prior);
            let source = strategy.source(histogram.as_deref(), self.nodes[parent].rows.len());
            let found = self.find_split(simd, parent, source, scorer, shape.style, stream);
            let Some((branch, left)) = found else {
                self.spare_histograms.extend(histogram);
                continue;
            };
            let Node {
                ref rows,
                sums,
                depth,
                ..
            } = self.nodes[parent];
            let minimum = if growth > 1.0 {
                growth.powi(depth as i32 + 1)
            } else {
                1.0
            };
            let is_small = |sums| self.is_heavy(sums, request, minimum) == Some(false);
            if rows.len() == 2 || (is_small(left) && is_small(sums - left)) {
                // Leaves need their sums, but not their rows.
                self.add_children(parent, branch, left, 0);
                self.spare_histograms.extend(histogram);
                continue;
            }
            let children = self.split(simd, parent, branch, left);
            let splits = children.map(|node| self.may_split(node, request, minimum));
            let needs = [0, 1].map(|child| {
                splits[child] && self.nodes[children[child]].rows.len() >= min_histogram_rows
            });
            let small = needs.contains(&true).then(|| self.new_histogram());
            let small = self.fill(simd, small, children[0]);
            if let (true, Some(parent), Some(small)) = (needs[1], &mut histogram, &small) {
                self.problem.histograms.subtract(simd, parent, small);
            }
            // The smaller child is pushed last, which keeps at most log2(n) histograms alive.
            for (child, mut histogram) in [(1, histogram), (0, small)] {
                self.spare_histograms
                    .extend(histogram.take_if(|_| !needs[child]));
                pending.extend(splits[child].then_some((children[child], histogram)));
            }
        }
        Ok(build_tree(&mut self.nodes, unit, prior_weight))
    }

    /// Draws features until some can split the node, so that it is a leaf only if none can.
    #[inline(always)]
    fn find_split<S: Simd>(
        &mut self,
        simd: S,
        node: usize,
        source: Source,
        scorer: Scorer,
        style: Style,
        stream: &mut Stream,
    ) -> Option<(Branch, Sums)> {
        let (count, rows) = (style.features_per_node(), self.nodes[node].rows.clone());
        for n_drawn in (0..self.features.n_allowed()).step_by(count) {
            self.features.draw(n_drawn, count, stream);
            let search = SplitSearch {
                problem: self.problem,
                rows: &self.rows[rows.clone()],
                row_sums: &self.row_sums,
                scorer,
                source,
                features: &self.features,
                jitter: style.jitter,
                left_child: self.nodes.len(),
            };
            if let Some(found) = search.run(simd, &mut self.workspace, stream) {
                return Some(found);
            }
        }
        None
    }

    fn new_histogram(&mut self) -> Histogram {
        let histograms = &self.problem.histograms;
        self.spare_histograms
            .pop()
            .unwrap_or_else(|| histograms.new_histogram())
    }

    #[inline(always)]
    fn fill<S: Simd>(
        &mut self,
        simd: S,
        histogram: Option<Histogram>,
        node: usize,
    ) -> Option<Histogram> {
        let (mut histogram, rows) = (histogram?, &self.rows[self.nodes[node].rows.clone()]);
        self.problem
            .histograms
            .fill(simd, &mut histogram, rows, &self.row_sums, &mut self.batch);
        Some(histogram)
    }

    /// Whether a node has `minimum` draws, if its `sums` tell. Weights do not count towards its size,
    /// unless they are logistic curvatures: leaves are then spent on the rows still in doubt.
    #[inline(always)]
    fn is_heavy(&self, sums: Sums, request: &Request, minimum: f64) -> Option<bool> {
        let weight = f64::from(sums.weight());
        match (request.curved, &self.problem.weights) {
            (Some(_), _) if self.problem.target.loss == Loss::Logistic => {
                let total = f64::from(self.nodes[0].sums.weight());
                Some(weight * request.sample.n_draws as f64 >= minimum * total)
            }
            (None, None) => Some(weight >= minimum),
            _ => None,
        }
    }

    /// Whether the node has two targets and `minimum` draws.
    #[inline(always)]
    fn may_split(&self, node: usize, request: &Request, minimum: f64) -> bool {
        let node = &self.nodes[node];
        let rows = &self.rows[node.rows.clone()];
        let is_large = self
            .is_heavy(node.sums, request, minimum)
            .unwrap_or_else(|| {
                let repeats = |&row: &u32| u32::from(request.sample.repeats[row as usize]);
                rows.len() as f64 >= minimum
                    || f64::from(rows.iter().map(repeats).sum::<u32>()) >= minimum
            });
        let target = |row: &u32| request.targets[*row as usize];
        is_large && rows[1..].iter().any(|row| target(row) != target(&rows[0]))
    }

    /// Gives the node its children, and returns them with the one of fewer rows first.
    #[inline(always)]
    fn split<S: Simd>(&mut self, simd: S, parent: usize, branch: Branch, left: Sums) -> [usize; 2] {
        let rows = &mut self.rows[self.nodes[parent].rows.clone()];
        let (bins, first, n_rows) = (self.problem.table.bins(), branch.left_child, rows.len());
        let n_left = partition(
            simd,
            rows,
            &mut self.scratch,
            bins,
            branch.feature,
            &branch.test,
        );
        self.add_children(parent, branch, left, n_left);
        if 2 * n_left <= n_rows {
            [first, first + 1]
        } else {
            [first + 1, first]
        }
    }

    /// The left child gets the node's first `n_left` rows.
    #[inline(always)]
    fn add_children(&mut self, parent: usize, branch: Branch, left: Sums, n_left: usize) {
        let node = &mut self.nodes[parent];
        let (middle, depth) = (node.rows.start + n_left, node.depth + 1);
        let children = [
            (node.rows.start..middle, left),
            (middle..node.rows.end, node.sums - left),
        ];
        node.branch = Some(branch);
        for (rows, sums) in children {
            self.nodes.push(Node {
                rows,
                sums,
                depth,
                branch: None,
            });
        }
    }
}
