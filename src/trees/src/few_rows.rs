//! The best threshold in a node of so few rows that comparing them beats a histogram.

use fearless_simd::{f32x8, i32x8, i32x16, prelude::*};
use std::hint::select_unpredictable;
use std::iter::once;

use crate::histogram::Sums;
use crate::table::Bins;
use crate::thresholds::{Found, Lanes, Scorer, Thresholds};

pub(crate) const FEW_ROWS: usize = 32;
/// Features compared at once, one in each lane.
const GROUP: usize = 8;

/// By row: its bin in each feature of a group, and its sums.
#[derive(Default)]
pub(crate) struct Gathered {
    keys: [[i32; GROUP]; FEW_ROWS],
    sums: [Sums; FEW_ROWS],
}

/// Each row's bin is one candidate for the last bin on the left.
pub(crate) struct FewRows<'a> {
    bins: &'a Bins,
    rows: &'a [u32],
    gathered: &'a mut Gathered,
    scorer: Scorer,
    /// The features last compared, and their scores.
    features: [usize; GROUP],
    scores: [f32; GROUP],
    /// The row that sets each one's threshold, plus [`FEW_ROWS`] if missing values go right.
    choices: [i32; GROUP],
    /// The lanes whose scores are still to be asked for.
    unread: std::ops::Range<usize>,
}

impl<'a> FewRows<'a> {
    #[inline(always)]
    pub fn new(
        bins: &'a Bins,
        rows: &'a [u32],
        row_sums: &[Sums],
        scorer: Scorer,
        gathered: &'a mut Gathered,
    ) -> Self {
        for (sums, &row) in gathered.sums.iter_mut().zip(rows) {
            *sums = row_sums[row as usize];
        }
        Self {
            bins,
            rows,
            gathered,
            scorer,
            features: [usize::MAX; GROUP],
            scores: [0.0; GROUP],
            choices: [0; GROUP],
            unread: 0..0,
        }
    }

    /// The best score of any two-way partition, or infinity if `n_features` are too few for that to
    /// end their search early.
    ///
    /// A score is convex in the left sums, so it peaks where the rows are cut in order of target.
    #[inline(always)]
    pub fn ceiling(&self, n_features: usize) -> f32 {
        let n_rows = self.rows.len();
        if n_features <= GROUP.max(n_rows * n_rows) {
            return f32::INFINITY;
        }
        let mut sums = self.gathered.sums;
        let cross = |a: &Sums, b: &Sums| i64::from(a.target()) * i64::from(b.weight());
        sums[..n_rows].sort_unstable_by(|a, b| cross(a, b).cmp(&cross(b, a)));
        let (mut left, mut best) = (Sums::default(), 0.0_f32);
        for &row in &sums[..n_rows] {
            left += row;
            best = best.max(self.scorer.score(left));
        }
        best
    }

    /// Scores the first `features`. Spare lanes keep old keys, whose scores nobody reads.
    #[inline(always)]
    fn compare<S: Simd>(&mut self, simd: S, features: impl Iterator<Item = usize>) {
        let n_rows = self.rows.len();
        let (keys, sums) = (
            &mut self.gathered.keys[..n_rows],
            &self.gathered.sums[..n_rows],
        );
        let mut has_missing = false;
        for (lane, feature) in (0..GROUP).zip(features) {
            (self.features[lane], self.unread) = (feature, 0..lane + 1);
            let column = self.bins.narrow(feature);
            for (keys, &row) in keys.iter_mut().zip(self.rows) {
                keys[lane] = column[row as usize].into();
                has_missing |= keys[lane] == 0;
            }
        }
        let (mut best, mut choices) = (f32x8::splat(simd, 0.0), i32x8::splat(simd, 0));
        for side in 0..=usize::from(has_missing) {
            if side == 1 {
                (keys.as_flattened_mut().iter_mut()).for_each(|key| *key = (*key - 1) & 255);
            }
            for first in (0..n_rows).step_by(2) {
                let pair = [first, (first + 1).min(n_rows - 1)];
                let (low, high) = self
                    .scorer
                    .scores(simd, beyond(simd, keys, sums, pair))
                    .split();
                for (scores, row) in [(low, pair[0]), (high, pair[1])] {
                    let choice = i32x8::splat(simd, (side * FEW_ROWS + row) as i32);
                    choices = scores.simd_gt(best).select(choice, choices);
                    best = best.max(scores);
                }
            }
        }
        best.store_array(&mut self.scores);
        choices.store_array(&mut self.choices);
    }
}

/// The sums of the rows whose keys are above those of each of a `pair` of rows. A split scores the
/// same from either side.
#[inline(always)]
fn beyond<S: Simd>(simd: S, keys: &[[i32; GROUP]], sums: &[Sums], pair: [usize; 2]) -> Lanes<S> {
    let limits = (i32x8::load_array_ref(simd, &keys[pair[0]]))
        .combine(i32x8::load_array_ref(simd, &keys[pair[1]]));
    let zero = i32x16::splat(simd, 0);
    let mut right = Lanes {
        target: zero,
        weight: zero,
    };
    for (keys, sums) in keys.iter().zip(sums) {
        let keys = i32x8::load_array_ref(simd, keys);
        let goes_right = keys.combine(keys).simd_gt(limits);
        right.target += goes_right.select(i32x16::splat(simd, sums.target()), zero);
        right.weight += goes_right.select(i32x16::splat(simd, sums.weight()), zero);
    }
    right
}

impl Thresholds for FewRows<'_> {
    #[inline(always)]
    fn best_score<S: Simd>(
        &mut self,
        simd: S,
        feature: usize,
        upcoming: impl Iterator<Item = usize>,
    ) -> f32 {
        if self.unread.is_empty() {
            self.compare(simd, once(feature).chain(upcoming));
        }
        self.unread.start += 1;
        self.scores[self.unread.start - 1]
    }

    #[inline(always)]
    fn find<S: Simd>(&mut self, simd: S, feature: usize) -> Found {
        let mut lane = GROUP;
        for (index, &held) in self.features[..self.unread.end].iter().enumerate() {
            lane = select_unpredictable(held == feature, index, lane);
        }
        if lane == GROUP {
            self.compare(simd, once(feature));
            lane = 0;
        }
        let (column, choice) = (self.bins.narrow(feature), self.choices[lane] as usize);
        let shift = (choice / FEW_ROWS) as u8;
        let limit = column[self.rows[choice % FEW_ROWS] as usize].wrapping_sub(shift);
        let (mut left, mut next, mut has_missing) = (Sums::default(), u8::MAX, false);
        for (&row, &sums) in self.rows.iter().zip(&self.gathered.sums) {
            let key = column[row as usize].wrapping_sub(shift);
            has_missing |= column[row as usize] == 0;
            left += select_unpredictable(key <= limit, sums, Sums::default());
            next = next.min(select_unpredictable(key <= limit, u8::MAX, key));
        }
        Found::new(
            self.scorer,
            self.scores[lane],
            left,
            usize::from(limit + shift),
            usize::from(next - limit - 1),
            has_missing.then_some(shift == 1),
        )
    }
}
