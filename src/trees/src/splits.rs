//! Chooses a node's split among its features.

use fearless_simd::Simd;
use groves_runtime::Stream;
use std::hint::select_unpredictable;
use std::ops::Range;

use crate::categories::{LevelSearch, Spread};
use crate::features::Features;
use crate::few_rows::{FewRows, Gathered};
use crate::histogram::{FeatureHistogram, Sums};
use crate::nodes::Branch;
use crate::own_histograms::{OwnHistograms, Slots};
use crate::problem::Problem;
use crate::thresholds::{Found, FromHistogram, Jitter, Scan, Scorer, Thinning, Thresholds};

/// With jitter, a feature's score at a node loses a uniform share of up to this much.
const MAX_HANDICAP: f32 = 0.3;

/// Where a node's sums by bin come from.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    /// Every feature's histogram.
    Histogram(&'a [FeatureHistogram]),
    /// Its rows, counted feature by feature.
    Own,
    /// As `Own`, for a shortlist of the ordered features.
    Screened,
    FewRows,
}

/// Buffers that one thread reuses from node to node.
pub(crate) struct Workspace {
    levels: LevelSearch,
    slots: Box<Slots>,
    gathered: Gathered,
}

impl Default for Workspace {
    fn default() -> Self {
        Self {
            levels: LevelSearch::default(),
            slots: Box::new([FeatureHistogram::EMPTY; _]),
            gathered: Gathered::default(),
        }
    }
}

pub(crate) struct SplitSearch<'a> {
    pub problem: &'a Problem,
    pub rows: &'a [u32],
    pub row_sums: &'a [Sums],
    pub scorer: Scorer,
    pub source: Source<'a>,
    pub features: &'a Features,
    pub jitter: Jitter,
    /// The index that the left child will get.
    pub left_child: usize,
}

impl SplitSearch<'_> {
    /// The best branch, and the sums of its left child.
    #[inline(always)]
    pub fn run<S: Simd>(
        &self,
        simd: S,
        Workspace {
            levels,
            slots,
            gathered,
        }: &mut Workspace,
        stream: &mut Stream,
    ) -> Option<(Branch, Sums)> {
        let (scorer, floor) = (self.scorer, self.rounding_score());
        let thinning = Thinning {
            jitter: self.jitter,
            offset: stream.next_u64() as u8,
        };
        let (scan, ordered) = (Scan { scorer, thinning }, &self.features.ordered[..]);
        let (mut own, any) = (OwnHistograms::new(self, scan, slots), floor..f32::INFINITY);
        let threshold = match self.source {
            Source::Histogram(histogram) => {
                let layouts = &self.problem.histograms.layouts;
                let mut all = FromHistogram {
                    histogram,
                    layouts,
                    scan,
                };
                self.best_threshold(simd, &mut all, ordered, any, stream)
            }
            Source::Own | Source::Screened => {
                let shortlist = match self.source {
                    Source::Screened => self.shortlist(simd, ordered, floor, stream),
                    _ => Vec::new(),
                };
                // Rows that share every bucket may still differ in their bins.
                let features = if shortlist.is_empty() {
                    ordered
                } else {
                    &shortlist
                };
                self.best_threshold(simd, &mut own, features, any, stream)
            }
            Source::FewRows => {
                let bins = self.problem.table.bins();
                let mut rows = FewRows::new(bins, self.rows, self.row_sums, scorer, gathered);
                let scores = floor..rows.ceiling(ordered.len());
                self.best_threshold(simd, &mut rows, ordered, scores, stream)
            }
        };
        let to_beat = threshold.as_ref().map_or(floor, |(_, found)| found.score);
        self.best_partition(simd, &mut own, levels, to_beat)
            .or_else(|| {
                let (feature, Found { test, left, .. }) = threshold?;
                Some((
                    Branch {
                        feature,
                        test,
                        reliability: 1.0,
                        left_child: self.left_child,
                    },
                    left,
                ))
            })
    }

    /// What a feature's score is multiplied by.
    #[inline(always)]
    pub fn handicap(&self, stream: &mut Stream) -> f32 {
        match self.jitter {
            Jitter::None => 1.0,
            _ => 1.0 - MAX_HANDICAP * stream.unit(),
        }
    }

    /// A split must score above the start of `scores`, and none can score above their end.
    #[inline(always)]
    fn best_threshold<S: Simd>(
        &self,
        simd: S,
        thresholds: &mut impl Thresholds,
        features: &[usize],
        scores: Range<f32>,
        stream: &mut Stream,
    ) -> Option<(usize, Found)> {
        // The first of equal scores wins, so a random start breaks ties between features.
        let (later, first) = features.split_at(stream.below(features.len()));
        let (mut best, mut order) = ((0, None), first.iter().chain(later).copied());
        while let Some(feature) = order.next() {
            let score = thresholds.best_score(simd, feature, order.clone());
            let handicapped = if score > scores.start {
                score * self.handicap(stream)
            } else {
                0.0
            };
            // Non-negative floats order like their bits, and integers are selected without a branch.
            let rank = handicapped.to_bits();
            best = select_unpredictable(rank > best.0, (rank, Some(feature)), best);
            if score >= scores.end {
                break;
            }
        }
        let feature = best.1?;
        Some((feature, thresholds.find(simd, feature)))
    }

    #[inline(always)]
    fn best_partition<S: Simd>(
        &self,
        simd: S,
        own: &mut OwnHistograms,
        levels: &mut LevelSearch,
        mut to_beat: f32,
    ) -> Option<(Branch, Sums)> {
        let Self {
            problem,
            rows,
            row_sums,
            scorer,
            left_child,
            ..
        } = *self;
        let total = scorer.total;
        let (bins, mut best, mut spread) = (problem.table.bins(), None, None);
        let mut order = self.features.categorical.iter().copied();
        while let Some(feature) = order.next() {
            let spread = *spread.get_or_insert_with(|| Spread::new(rows, row_sums, total));
            let n_bins = problem.table.binnings()[feature].n_bins();
            let layout = problem.histograms.layouts[feature];
            if let Some(codes) = bins.wide(feature) {
                levels.read_rows(|row| codes[row], n_bins, rows, row_sums);
            } else {
                let histogram = match self.source {
                    Source::Histogram(histogram) => Some(&histogram[feature]),
                    Source::FewRows => None,
                    _ => Some(own.get(simd, feature, order.clone())),
                };
                if !histogram.is_some_and(|histogram| {
                    levels.read_histogram(histogram, layout, spread, rows.len())
                }) {
                    let codes = bins.narrow(feature);
                    levels.read_rows(|row| codes[row].into(), n_bins, rows, row_sums);
                }
            }
            if let Some(partition) = levels.best_partition(scorer, spread, to_beat) {
                to_beat = partition.score;
                best = Some((feature, n_bins, partition));
            }
        }
        let (feature, n_bins, partition) = best?;
        let (test, reliability) = (
            levels.resolve(&partition, total, n_bins),
            partition.reliability,
        );
        Some((
            Branch {
                feature,
                test,
                reliability,
                left_child,
            },
            partition.left,
        ))
    }

    /// The most that rounding scores in a node whose targets are all equal: half a unit per row
    /// from the integer grid, and single precision in the contrast.
    fn rounding_score(&self) -> f32 {
        let n_rows = self.rows.len() as f32;
        n_rows.powi(2).min(16.0 * n_rows) + (1e-6 * self.scorer.total.target() as f32).powi(2)
    }
}
