//! The best threshold on an ordered feature, sixteen thresholds at a time.

use fearless_simd::{f32x16, i32x16, mask32x16, prelude::*};

use crate::histogram::{FeatureHistogram, LANES, Layout, Step, Sums, load};
use crate::tree::Test;

/// Bins from which thinning also skips every other lane.
const WIDE_SPAN: usize = 12 * LANES;

/// Scores the splits of one node.
///
/// A split lowers the squared error by (S_L·W_R − S_R·W_L)² / (W·W_L·W_R), for weights W and
/// weighted target sums S. Its score is that gain times W, or 0 if a side is empty.
#[derive(Clone, Copy)]
pub(crate) struct Scorer {
    pub total: Sums,
    /// Added to W_L and W_R in the divisor: shrinkage will undo most of a light child's gain.
    prior: f32,
}

/// The thresholds that a node tries: every `stride`th step from `first`, in the given lanes.
#[derive(Clone, Copy)]
struct Candidates {
    first: usize,
    stride: usize,
    lanes: u16,
}

/// How many evenly spaced thresholds a node tries, from a random offset.
///
/// Bags then cut a smooth effect in different places, and their mean is smooth too. The spacing
/// follows the bins that the node spans, so deeper nodes still reach every threshold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Jitter {
    /// All of them.
    #[default]
    None,
    /// 64 or more.
    Fine,
    /// 8 to 31.
    Coarse,
}

/// One node's draw of a [`Jitter`].
#[derive(Clone, Copy)]
pub(crate) struct Thinning {
    pub jitter: Jitter,
    pub offset: u8,
}

impl Thinning {
    #[inline(always)]
    fn candidates<S: Simd>(self, simd: S, steps: &[Step]) -> Candidates {
        let occupied = Lanes::new(simd, &steps[steps.len() - 1]).weight.simd_gt(0);
        let span = occupied.to_bitmask().count_ones() as usize * steps.len();
        let (stride, lanes) = match self.jitter {
            Jitter::None => (1, u16::MAX),
            Jitter::Fine => (span / 64, u16::MAX),
            Jitter::Coarse if span < WIDE_SPAN => (span / LANES, u16::MAX),
            Jitter::Coarse => (span / LANES, 0x5555 << (self.offset % 2)),
        };
        let stride = stride.max(1);
        Candidates {
            first: (usize::from(self.offset) * stride) >> 8,
            stride,
            lanes,
        }
    }
}

/// Sixteen [`Sums`], unpacked.
#[derive(Clone, Copy)]
pub(crate) struct Lanes<S: Simd> {
    pub target: i32x16<S>,
    pub weight: i32x16<S>,
}

impl<S: Simd> Lanes<S> {
    #[inline(always)]
    pub fn new(simd: S, step: &Step) -> Self {
        let [low, high] = load(simd, step);
        let (even, odd) = low.deinterleave(high);
        let (weight, target) = if cfg!(target_endian = "little") {
            (even, odd)
        } else {
            (odd, even)
        };
        Self { target, weight }
    }

    /// For each lane, the sums of all earlier lanes.
    #[inline(always)]
    fn before(simd: S, steps: &[Step]) -> Self {
        let totals = Self::new(simd, &steps[steps.len() - 1]);
        Self {
            target: exclusive_sums(totals.target),
            weight: exclusive_sums(totals.weight),
        }
    }

    #[inline(always)]
    pub fn plus(self, simd: S, step: &Step) -> Self {
        let step = Self::new(simd, step);
        Self {
            target: self.target + step.target,
            weight: self.weight + step.weight,
        }
    }

    #[inline(always)]
    fn without(self, sums: Sums) -> Self {
        Self {
            target: self.target - sums.target(),
            weight: self.weight - sums.weight(),
        }
    }
}

#[inline(always)]
fn exclusive_sums<S: Simd>(values: i32x16<S>) -> i32x16<S> {
    let mut sums = values;
    sums += sums.shift_elements_right::<1>(0);
    sums += sums.shift_elements_right::<2>(0);
    sums += sums.shift_elements_right::<4>(0);
    sums += sums.shift_elements_right::<8>(0);
    sums - values
}

impl Scorer {
    /// `prior` is a weight.
    pub fn new(total: Sums, prior: f64) -> Self {
        Self {
            total,
            prior: prior as f32,
        }
    }

    #[inline(always)]
    pub fn score(self, left: Sums) -> f32 {
        let right = self.total - left;
        let (left_weight, right_weight) = (left.weight() as f32, right.weight() as f32);
        let contrast = left.target() as f32 * right_weight - right.target() as f32 * left_weight;
        contrast * contrast / ((left_weight + self.prior) * (right_weight + self.prior)).max(1.0)
    }

    #[inline(always)]
    pub fn scores<S: Simd>(self, simd: S, left: Lanes<S>) -> f32x16<S> {
        let right_target: f32x16<S> =
            (i32x16::splat(simd, self.total.target()) - left.target).to_float();
        let right_weight: f32x16<S> =
            (i32x16::splat(simd, self.total.weight()) - left.weight).to_float();
        let left_target: f32x16<S> = left.target.to_float();
        let left_weight: f32x16<S> = left.weight.to_float();
        let contrast = left_target * right_weight - right_target * left_weight;
        contrast * contrast / ((left_weight + self.prior) * (right_weight + self.prior)).max(1.0)
    }

    /// Each lane's best score, and the step that reaches it.
    #[inline(always)]
    fn scan<S: Simd>(
        self,
        simd: S,
        steps: &[Step],
        before: Lanes<S>,
        candidates: Candidates,
    ) -> (f32x16<S>, i32x16<S>) {
        let (mut best, mut best_steps) = (f32x16::splat(simd, 0.0), i32x16::splat(simd, 0));
        let mut index = candidates.first;
        while let Some(step) = steps.get(index) {
            let scores = self.scores(simd, before.plus(simd, step));
            best_steps = scores
                .simd_gt(best)
                .select(i32x16::splat(simd, index as i32), best_steps);
            best = best.max(scores);
            index += candidates.stride;
        }
        let tried = mask32x16::from_bitmask(simd, candidates.lanes.into());
        (tried.select(best, f32x16::splat(simd, 0.0)), best_steps)
    }
}

/// Where a node's thresholds are scored: "missing or not", and each with missing values on
/// either side.
pub(crate) trait Thresholds {
    /// The score of [`Self::find`], which is cheaper without its position. The `upcoming` features
    /// will be asked for next.
    fn best_score<S: Simd>(
        &mut self,
        simd: S,
        feature: usize,
        upcoming: impl Iterator<Item = usize>,
    ) -> f32;
    fn find<S: Simd>(&mut self, simd: S, feature: usize) -> Found;
}

pub(crate) struct Found {
    pub score: f32,
    pub test: Test,
    pub left: Sums,
}

impl Found {
    /// `n_empty` bins follow `last_left`. `missing_right` is None if the node saw no missing value.
    #[inline(always)]
    pub fn new(
        scorer: Scorer,
        score: f32,
        left: Sums,
        last_left: usize,
        n_empty: usize,
        missing_right: Option<bool>,
    ) -> Self {
        // Bin 0 alone on the left is the test "missing or not", whatever values the node saw.
        // Any other threshold moves to the middle of the bins that the node left empty.
        let last_left = if last_left > 0 {
            last_left + n_empty / 2
        } else {
            0
        };
        let right_is_heavier = left.weight() < (scorer.total - left).weight();
        let test = Test::threshold(last_left as u8, missing_right.unwrap_or(right_is_heavier));
        Self { score, test, left }
    }
}

pub(crate) struct FromHistogram<'a> {
    pub histogram: &'a [FeatureHistogram],
    pub layouts: &'a [Layout],
    pub scan: Scan,
}

impl Thresholds for FromHistogram<'_> {
    #[inline(always)]
    fn best_score<S: Simd>(&mut self, simd: S, feature: usize, _: impl Iterator) -> f32 {
        (self.scan).best_score(simd, &self.histogram[feature], self.layouts[feature])
    }

    #[inline(always)]
    fn find<S: Simd>(&mut self, simd: S, feature: usize) -> Found {
        (self.scan).find(simd, &self.histogram[feature], self.layouts[feature])
    }
}

/// How one node reads its histograms.
#[derive(Clone, Copy)]
pub(crate) struct Scan {
    pub scorer: Scorer,
    pub thinning: Thinning,
}

impl Scan {
    #[inline(always)]
    pub fn best_score<S: Simd>(self, simd: S, histogram: &FeatureHistogram, layout: Layout) -> f32 {
        let (scorer, steps, missing) = (self.scorer, histogram.steps(layout), histogram.missing());
        let (before, candidates) = (
            Lanes::before(simd, steps),
            self.thinning.candidates(simd, steps),
        );
        let (mut scores, _) = scorer.scan(simd, steps, before, candidates);
        if missing.weight() > 0 {
            let (missing_right, _) = scorer.scan(simd, steps, before.without(missing), candidates);
            scores = scores.max(missing_right).max(scorer.score(missing));
        }
        scores.reduce_max()
    }

    #[inline(always)]
    pub fn find<S: Simd>(self, simd: S, histogram: &FeatureHistogram, layout: Layout) -> Found {
        let (scorer, steps, missing) = (self.scorer, histogram.steps(layout), histogram.missing());
        let (mut before, candidates) = (
            Lanes::before(simd, steps),
            self.thinning.candidates(simd, steps),
        );
        let (mut best, mut lane, mut step, mut left) = (scorer.score(missing), 0, 0, missing);
        let mut side = (missing.weight() > 0).then_some(false);
        for missing_right in [false, true] {
            let (scores, best_steps) = scorer.scan(simd, steps, before, candidates);
            let score = scores.reduce_max();
            if score > best {
                lane = scores.simd_eq(score).to_bitmask().trailing_zeros() as usize;
                (best, step, side) = (
                    score,
                    best_steps[lane] as usize,
                    side.and(Some(missing_right)),
                );
                left = Sums::new(before.target[lane], before.weight[lane]) + steps[step][lane];
            }
            if side.is_none() {
                break;
            }
            before = before.without(missing);
        }
        let above = histogram.bins_from(layout, lane, step).skip(1);
        let n_empty = above.take_while(|bin| bin.weight() == 0).count();
        Found::new(
            scorer,
            best,
            left,
            lane * layout.steps + step,
            n_empty,
            side,
        )
    }
}
