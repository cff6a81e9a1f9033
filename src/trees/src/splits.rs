//! Chooses a node's split among its features.

use fearless_simd::Simd;
use groves_runtime::Stream;
use std::hint::select_unpredictable;

use crate::categories::{LevelSearch, Spread};
use crate::features::Features;
use crate::few_rows::FewRows;
use crate::histogram::{FeatureHistogram, Sums};
use crate::nodes::Branch;
use crate::problem::Problem;
use crate::thresholds::{Found, FromHistogram, Jitter, Scorer, Thinning, Thresholds};

/// With jitter, a feature's score at a node loses a uniform share of up to this much.
const MAX_HANDICAP: f32 = 0.3;

pub(crate) struct SplitSearch<'a> {
    pub problem: &'a Problem,
    pub rows: &'a [u32],
    pub row_sums: &'a [Sums],
    pub scorer: Scorer,
    /// None for a node of few rows.
    pub histogram: Option<&'a [FeatureHistogram]>,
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
        levels: &mut LevelSearch,
        stream: &mut Stream,
    ) -> Option<(Branch, Sums)> {
        let (scorer, floor) = (self.scorer, self.rounding_score());
        let thinning = Thinning {
            jitter: self.jitter,
            offset: stream.next_u64() as u8,
        };
        let threshold = if let Some(histogram) = self.histogram {
            let layouts = &self.problem.histograms.layouts;
            self.best_threshold(
                simd,
                &FromHistogram {
                    histogram,
                    layouts,
                    scorer,
                    thinning,
                },
                floor,
                stream,
            )
        } else {
            let rows = FewRows::new(self.problem.table.bins(), self.rows, self.row_sums, scorer);
            self.best_threshold(simd, &rows, floor, stream)
        };
        let to_beat = threshold.as_ref().map_or(floor, |(_, found)| found.score);
        self.best_partition(levels, to_beat).or_else(|| {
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

    #[inline(always)]
    fn best_threshold<S: Simd>(
        &self,
        simd: S,
        thresholds: &impl Thresholds,
        floor: f32,
        stream: &mut Stream,
    ) -> Option<(usize, Found)> {
        let max_handicap = if self.jitter == Jitter::None {
            0.0
        } else {
            MAX_HANDICAP
        };
        let features = &self.features.ordered;
        // The first of equal scores wins, so a random start breaks ties between features.
        let (later, first) = features.split_at(stream.below(features.len()));
        let mut best = (0, None);
        for &feature in first.iter().chain(later) {
            let score = thresholds.best_score(simd, feature);
            let handicapped = if score > floor {
                score * (1.0 - max_handicap * stream.unit())
            } else {
                0.0
            };
            // Non-negative floats order like their bits, and integers are selected without a branch.
            let rank = handicapped.to_bits();
            best = select_unpredictable(rank > best.0, (rank, Some(feature)), best);
        }
        let feature = best.1?;
        Some((feature, thresholds.find(simd, feature)))
    }

    fn best_partition(&self, levels: &mut LevelSearch, mut to_beat: f32) -> Option<(Branch, Sums)> {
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
        for &feature in &self.features.categorical {
            let spread = *spread.get_or_insert_with(|| Spread::new(rows, row_sums, total));
            let n_bins = problem.table.binnings()[feature].n_bins();
            let layout = problem.histograms.layouts[feature];
            if let Some(codes) = bins.wide(feature) {
                levels.read_rows(|row| codes[row], n_bins, rows, row_sums);
            } else if !self.histogram.is_some_and(|histogram| {
                levels.read_histogram(&histogram[feature], layout, spread, rows.len())
            }) {
                let codes = bins.narrow(feature);
                levels.read_rows(|row| codes[row].into(), n_bins, rows, row_sums);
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
