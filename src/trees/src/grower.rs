//! Grows one regression tree, depth first.

use fearless_simd::{Simd, dispatch};
use groves_runtime::{Cancelled, Control, Stream};

use crate::accumulate::Batch;
use crate::categories::{LevelSearch, Spread};
use crate::histogram::{Histogram, Sums};
use crate::nodes::{Branch, Node, build_tree};
use crate::partition::partition;
use crate::problem::Problem;
use crate::sample::Sample;
use crate::thresholds::{Jitter, Scorer, Thinning, Threshold};
use crate::tree::Tree;

/// With jitter, a feature's score at a node loses a uniform share of up to this much.
const MAX_HANDICAP: f32 = 0.3;

/// How trees depart from the published ones, which are the default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    /// How many draws' worth of weight pull a node's value towards its parent's.
    pub shrinkage: f64,
    /// Any jitter also handicaps features at random.
    pub jitter: Jitter,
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
    level_search: LevelSearch,
}

/// What one tree is grown from.
pub(crate) struct Request<'a> {
    pub sample: &'a Sample,
    pub targets: &'a [f32],
    pub shape: Shape,
    /// Whether each feature is left out.
    pub banned: &'a [bool],
}

impl<'a> Grower<'a> {
    pub fn new(problem: &'a Problem, control: &'a Control) -> Self {
        let n_rows = problem.target.len();
        Self {
            problem,
            control,
            row_sums: vec![Sums::default(); n_rows],
            rows: Vec::new(),
            scratch: vec![0; n_rows],
            nodes: Vec::new(),
            spare_histograms: Vec::new(),
            batch: Batch::new(),
            level_search: LevelSearch::default(),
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
        let unit = sample.quantise(request.targets, &mut self.row_sums);
        let sums = self
            .row_sums
            .iter()
            .fold(Sums::default(), |total, &sums| total + sums);
        self.rows.clone_from(&sample.rows);
        self.nodes.push(Node {
            rows: 0..self.rows.len(),
            sums,
            depth: 0,
            branch: None,
        });

        let growth = shape.growth_of_minimum(sample.n_draws);
        let mut pending = vec![(0, self.histogram_of(simd, 0))];
        while let Some((parent, mut histogram)) = pending.pop() {
            self.control.check()?;
            let Some((branch, left)) = self.best_split(simd, parent, &histogram, request, stream)
            else {
                self.spare_histograms.push(histogram);
                continue;
            };
            let [small, large] = self.split(simd, parent, branch, left);
            let minimum = growth.powi(self.nodes[small].depth as i32);
            let [small_splits, large_splits] =
                [small, large].map(|node| self.may_split(node, sample, minimum));
            if !small_splits && !large_splits {
                self.spare_histograms.push(histogram);
                continue;
            }
            let small_histogram = self.histogram_of(simd, small);
            // The smaller child is pushed last, which keeps at most log2(n) histograms alive.
            if large_splits {
                self.problem
                    .histograms
                    .subtract(simd, &mut histogram, &small_histogram);
                pending.push((large, histogram));
            } else {
                self.spare_histograms.push(histogram);
            }
            if small_splits {
                pending.push((small, small_histogram));
            } else {
                self.spare_histograms.push(small_histogram);
            }
        }
        Ok(build_tree(
            &mut self.nodes,
            unit,
            shape.style.shrinkage * sample.draw_weight,
        ))
    }

    #[inline(always)]
    fn histogram_of<S: Simd>(&mut self, simd: S, node: usize) -> Histogram {
        let histograms = &self.problem.histograms;
        let mut histogram = self
            .spare_histograms
            .pop()
            .unwrap_or_else(|| histograms.new_histogram());
        histograms.fill(
            simd,
            &mut histogram,
            &self.rows[self.nodes[node].rows.clone()],
            &self.row_sums,
            &mut self.batch,
        );
        histogram
    }

    /// Whether the node has two rows and `minimum` draws. Weights do not count towards its size.
    fn may_split(&self, node: usize, sample: &Sample, minimum: f64) -> bool {
        let node = &self.nodes[node];
        let rows = &self.rows[node.rows.clone()];
        let n_draws = || match self.problem.weights {
            None => node.sums.weight(),
            Some(_) => rows
                .iter()
                .map(|&row| i32::from(sample.repeats[row as usize]))
                .sum(),
        };
        rows.len() > 1 && (rows.len() as f64 >= minimum || f64::from(n_draws()) >= minimum)
    }

    /// Gives the node its children, and returns them with the one of fewer rows first.
    #[inline(always)]
    fn split<S: Simd>(&mut self, simd: S, parent: usize, branch: Branch, left: Sums) -> [usize; 2] {
        let Node {
            ref rows,
            sums,
            depth,
            ..
        } = self.nodes[parent];
        let (start, end, depth) = (rows.start, rows.end, depth + 1);
        let bins = self.problem.table.bins();
        let middle = start
            + partition(
                simd,
                &mut self.rows[start..end],
                &mut self.scratch,
                bins,
                branch.feature,
                &branch.test,
            );
        let first = branch.left_child;
        self.nodes[parent].branch = Some(branch);
        self.nodes.push(Node {
            rows: start..middle,
            sums: left,
            depth,
            branch: None,
        });
        self.nodes.push(Node {
            rows: middle..end,
            sums: sums - left,
            depth,
            branch: None,
        });
        if middle - start <= end - middle {
            [first, first + 1]
        } else {
            [first + 1, first]
        }
    }

    /// The node's best branch, and the sums of its left child.
    #[inline(always)]
    fn best_split<S: Simd>(
        &mut self,
        simd: S,
        node: usize,
        histogram: &Histogram,
        request: &Request,
        stream: &mut Stream,
    ) -> Option<(Branch, Sums)> {
        let scorer = Scorer {
            total: self.nodes[node].sums,
        };
        let floor = rounding_score(scorer.total, self.nodes[node].rows.len());
        let threshold = self.best_threshold(simd, scorer, histogram, floor, request, stream);
        let to_beat = threshold
            .as_ref()
            .map_or(floor, |(_, threshold)| threshold.score);
        self.best_partition(node, histogram, to_beat, request.banned)
            .or_else(|| {
                let (feature, threshold) = threshold?;
                let layout = self.problem.histograms.layouts[feature];
                let (test, left) = threshold.resolve(scorer, &histogram[feature], layout);
                Some((
                    Branch {
                        feature,
                        test,
                        reliability: 1.0,
                        left_child: self.nodes.len(),
                    },
                    left,
                ))
            })
    }

    #[inline(always)]
    fn best_threshold<S: Simd>(
        &self,
        simd: S,
        scorer: Scorer,
        histogram: &Histogram,
        floor: f32,
        request: &Request,
        stream: &mut Stream,
    ) -> Option<(usize, Threshold)> {
        let features = &self.problem.ordered_features;
        let layouts = &self.problem.histograms.layouts;
        let jitter = request.shape.style.jitter;
        let thinning = Thinning {
            jitter,
            offset: stream.next_u64() as u8,
        };
        let max_handicap = if jitter == Jitter::None {
            0.0
        } else {
            MAX_HANDICAP
        };
        // The first of equal scores wins, so a random start breaks ties between features.
        let start = stream.below(features.len());
        let (mut best_rank, mut best) = (0, None);
        for index in start..start + features.len() {
            let feature = features[if index < features.len() {
                index
            } else {
                index - features.len()
            }];
            if request.banned[feature] {
                continue;
            }
            let score = scorer.best_score(simd, &histogram[feature], layouts[feature], thinning);
            let handicapped = if score > floor {
                score * (1.0 - max_handicap * stream.unit())
            } else {
                0.0
            };
            // Non-negative floats order like their bits, and integers are selected without a branch.
            (best_rank, best) = std::hint::select_unpredictable(
                handicapped.to_bits() > best_rank,
                (handicapped.to_bits(), Some(feature)),
                (best_rank, best),
            );
        }
        let feature = best?;
        Some((
            feature,
            scorer.locate(simd, &histogram[feature], layouts[feature], thinning),
        ))
    }

    fn best_partition(
        &mut self,
        node: usize,
        histogram: &Histogram,
        mut to_beat: f32,
        banned: &[bool],
    ) -> Option<(Branch, Sums)> {
        let problem = self.problem;
        let (rows, total) = (
            &self.rows[self.nodes[node].rows.clone()],
            self.nodes[node].sums,
        );
        let (mut best, mut spread) = (None, None);
        for &feature in problem
            .categorical_features
            .iter()
            .filter(|&&feature| !banned[feature])
        {
            let spread = *spread.get_or_insert_with(|| Spread::new(rows, &self.row_sums, total));
            let n_bins = problem.table.binnings()[feature].n_bins();
            let (bins, search) = (problem.table.bins(), &mut self.level_search);
            let layout = problem.histograms.layouts[feature];
            if let Some(codes) = bins.wide(feature) {
                search.read_rows(|row| codes[row], n_bins, rows, &self.row_sums);
            } else if !search.read_histogram(&histogram[feature], layout, spread, rows.len()) {
                let codes = bins.narrow(feature);
                search.read_rows(|row| codes[row].into(), n_bins, rows, &self.row_sums);
            }
            if let Some(partition) =
                self.level_search
                    .best_partition(Scorer { total }, spread, to_beat)
            {
                to_beat = partition.score;
                best = Some((feature, n_bins, partition));
            }
        }
        let (feature, n_bins, partition) = best?;
        let test = self.level_search.resolve(&partition, total, n_bins);
        Some((
            Branch {
                feature,
                test,
                reliability: partition.reliability,
                left_child: self.nodes.len(),
            },
            partition.left,
        ))
    }
}

/// The most that rounding scores in a node whose targets are all equal: half a unit per row from
/// the integer grid, and single precision in the contrast.
fn rounding_score(total: Sums, n_rows: usize) -> f32 {
    (n_rows as f32).powi(2).min(16.0 * n_rows as f32) + (1e-6 * total.target() as f32).powi(2)
}
