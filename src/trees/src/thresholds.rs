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
struct Lanes<S: Simd> {
    target: i32x16<S>,
    weight: i32x16<S>,
}

impl<S: Simd> Lanes<S> {
    #[inline(always)]
    fn new(simd: S, step: &Step) -> Self {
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
    fn plus(self, simd: S, step: &Step) -> Self {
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
    #[inline(always)]
    pub fn score(self, left: Sums) -> f32 {
        let right = self.total - left;
        let (left_weight, right_weight) = (left.weight() as f32, right.weight() as f32);
        let contrast = left.target() as f32 * right_weight - right.target() as f32 * left_weight;
        contrast * contrast / (left_weight * right_weight).max(1.0)
    }

    #[inline(always)]
    fn scores<S: Simd>(self, simd: S, left: Lanes<S>) -> f32x16<S> {
        let right_target: f32x16<S> =
            (i32x16::splat(simd, self.total.target()) - left.target).to_float();
        let right_weight: f32x16<S> =
            (i32x16::splat(simd, self.total.weight()) - left.weight).to_float();
        let left_target: f32x16<S> = left.target.to_float();
        let left_weight: f32x16<S> = left.weight.to_float();
        let contrast = left_target * right_weight - right_target * left_weight;
        contrast * contrast / (left_weight * right_weight).max(1.0)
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

    /// The score of [`Self::locate`], which is cheaper without its position.
    #[inline(always)]
    pub fn best_score<S: Simd>(
        self,
        simd: S,
        histogram: &FeatureHistogram,
        layout: Layout,
        thinning: Thinning,
    ) -> f32 {
        let (steps, missing) = (histogram.steps(layout), histogram.missing());
        let (before, candidates) = (Lanes::before(simd, steps), thinning.candidates(simd, steps));
        let (mut scores, _) = self.scan(simd, steps, before, candidates);
        if missing.weight() > 0 {
            let (missing_right, _) = self.scan(simd, steps, before.without(missing), candidates);
            scores = scores.max(missing_right).max(self.score(missing));
        }
        scores.reduce_max()
    }

    /// The best of "missing or not" and the candidate thresholds with missing values on either side.
    #[inline(always)]
    pub fn locate<S: Simd>(
        self,
        simd: S,
        histogram: &FeatureHistogram,
        layout: Layout,
        thinning: Thinning,
    ) -> Threshold {
        let (steps, missing) = (histogram.steps(layout), histogram.missing());
        let mut before = Lanes::before(simd, steps);
        let mut best = Threshold {
            score: self.score(missing),
            lane: 0,
            step: 0,
            left: missing,
            missing_right: false,
        };
        for missing_right in [false, true] {
            let (scores, best_steps) =
                self.scan(simd, steps, before, thinning.candidates(simd, steps));
            let score = scores.reduce_max();
            if score > best.score {
                let lane = scores.simd_eq(score).to_bitmask().trailing_zeros() as usize;
                let step = best_steps[lane] as usize;
                let left = Sums::new(before.target[lane], before.weight[lane]) + steps[step][lane];
                best = Threshold {
                    score,
                    lane,
                    step,
                    left,
                    missing_right,
                };
            }
            if missing.weight() == 0 {
                break;
            }
            before = before.without(missing);
        }
        best
    }
}

/// A split whose last bin on the left is at `lane` and `step`.
pub(crate) struct Threshold {
    pub score: f32,
    lane: usize,
    step: usize,
    left: Sums,
    missing_right: bool,
}

impl Threshold {
    /// The test, and the sums of the rows that it sends left.
    pub fn resolve(
        &self,
        scorer: Scorer,
        histogram: &FeatureHistogram,
        layout: Layout,
    ) -> (Test, Sums) {
        let mut last_left = self.lane * layout.steps + self.step;
        // Bin 0 alone on the left is the test "missing or not", whatever values the node saw.
        // Any other threshold moves to the middle of the bins that the node left empty.
        if last_left > 0 {
            let above = histogram.bins_from(layout, self.lane, self.step).skip(1);
            last_left += above.take_while(|bin| bin.weight() == 0).count() / 2;
        }
        let right_is_heavier = self.left.weight() < (scorer.total - self.left).weight();
        let missing_right = if histogram.missing().weight() > 0 {
            self.missing_right
        } else {
            right_is_heavier
        };
        (Test::threshold(last_left as u8, missing_right), self.left)
    }
}
