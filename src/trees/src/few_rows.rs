//! The best threshold in a node of so few rows that comparing them beats a histogram.

use fearless_simd::{f32x16, i32x16, prelude::*};

use crate::histogram::{LANES, Sums};
use crate::table::Bins;
use crate::thresholds::{Found, Lanes, Scorer, Thresholds};

pub(crate) const FEW_ROWS: usize = 2 * LANES;

/// Each row's bin is one candidate for the last bin on the left.
pub(crate) struct FewRows<'a> {
    bins: &'a Bins,
    rows: &'a [u32],
    sums: [Sums; FEW_ROWS],
    scorer: Scorer,
}

impl<'a> FewRows<'a> {
    #[inline(always)]
    pub fn new(bins: &'a Bins, rows: &'a [u32], row_sums: &[Sums], scorer: Scorer) -> Self {
        let mut sums = [Sums::default(); FEW_ROWS];
        sums.iter_mut()
            .zip(rows)
            .for_each(|(sums, &row)| *sums = row_sums[row as usize]);
        Self {
            bins,
            rows,
            sums,
            scorer,
        }
    }

    /// The best score of any two-way partition, or infinity if `n_features` are unlikely to reach it.
    ///
    /// A score is convex in the left sums, so it peaks where the rows are cut in order of target.
    #[inline(always)]
    pub fn ceiling(&self, n_features: usize) -> f32 {
        let n_rows = self.rows.len();
        if n_rows == 2 {
            return self.scorer.score(self.sums[0]);
        }
        if 2 * n_features < n_rows * n_rows {
            return f32::INFINITY;
        }
        let mut sums = self.sums;
        let cross = |a: &Sums, b: &Sums| i64::from(a.target()) * i64::from(b.weight());
        sums[..n_rows].sort_unstable_by(|a, b| cross(a, b).cmp(&cross(b, a)));
        let (mut left, mut best) = (Sums::default(), 0.0_f32);
        for &row in &sums[..n_rows - 1] {
            left += row;
            best = best.max(self.scorer.score(left));
        }
        best
    }

    /// The rows' bins less `shift`, wrapping, and whether any is missing. Spare lanes hold −1.
    #[inline(always)]
    fn keys(&self, feature: usize, shift: u8) -> ([i32; FEW_ROWS], bool) {
        let (column, mut keys, mut has_missing) =
            (self.bins.narrow(feature), [-1; FEW_ROWS], false);
        for (key, &row) in keys.iter_mut().zip(self.rows) {
            *key = column[row as usize].wrapping_sub(shift).into();
            has_missing |= column[row as usize] == 0;
        }
        (keys, has_missing)
    }

    /// The scores of the sixteen candidates from `first`.
    #[inline(always)]
    fn scores<S: Simd>(&self, simd: S, keys: &[i32; FEW_ROWS], first: usize) -> f32x16<S> {
        let (limits, zero) = (
            i32x16::from_slice(simd, &keys[first..][..LANES]),
            i32x16::splat(simd, 0),
        );
        let mut left = Lanes {
            target: zero,
            weight: zero,
        };
        for (&key, sums) in keys.iter().zip(&self.sums).take(self.rows.len()) {
            let goes_left = limits.simd_gt(key - 1);
            left.target += goes_left.select(i32x16::splat(simd, sums.target()), zero);
            left.weight += goes_left.select(i32x16::splat(simd, sums.weight()), zero);
        }
        self.scorer.scores(simd, left)
    }

    /// The best score, and the row that sets its threshold.
    #[inline(always)]
    fn best<S: Simd>(&self, simd: S, keys: &[i32; FEW_ROWS]) -> (f32, usize) {
        let mut best = (0.0, 0);
        for first in (0..self.rows.len()).step_by(LANES) {
            let scores = self.scores(simd, keys, first);
            let score = scores.reduce_max();
            if score > best.0 {
                best = (
                    score,
                    first + scores.simd_eq(score).to_bitmask().trailing_zeros() as usize,
                );
            }
        }
        best
    }
}

impl Thresholds for FewRows<'_> {
    #[inline(always)]
    fn best_score<S: Simd>(&mut self, simd: S, feature: usize, _: impl Iterator) -> f32 {
        let (keys, has_missing) = self.keys(feature, 0);
        let score = self.best(simd, &keys).0;
        if has_missing {
            score.max(self.best(simd, &self.keys(feature, 1).0).0)
        } else {
            score
        }
    }

    #[inline(always)]
    fn find<S: Simd>(&mut self, simd: S, feature: usize) -> Found {
        let (mut keys, has_missing) = self.keys(feature, 0);
        let ((mut score, mut row), mut shift) = (self.best(simd, &keys), 0);
        if has_missing {
            let shifted = self.keys(feature, 1).0;
            let missing_right = self.best(simd, &shifted);
            if missing_right.0 > score {
                ((score, row), keys, shift) = (missing_right, shifted, 1);
            }
        }
        let (limit, mut left, mut next) = (keys[row], Sums::default(), 255);
        for (&key, &sums) in keys.iter().zip(&self.sums).take(self.rows.len()) {
            if key <= limit {
                left += sums
            } else {
                next = next.min(key)
            }
        }
        let n_empty = (next - limit - 1) as usize;
        let missing_right = has_missing.then_some(shift == 1);
        Found::new(
            self.scorer,
            score,
            left,
            (limit + shift) as usize,
            n_empty,
            missing_right,
        )
    }
}
