//! Shortlists a node's features by a few thresholds each, sixteen features at a time.
//!
//! A node of a short, wide table has more bins to scan than rows to add, and most of its features
//! are noise. Buckets of many bins tell those apart at a fraction of the cost.

use fearless_simd::{f32x16, prelude::*};
use groves_runtime::Stream;
use std::array;
use std::sync::LazyLock;

use crate::accumulate::{COLUMN_GROUP, add_columns, prefetch};
use crate::histogram::{LANES, Layout, Step, Sums};
use crate::splits::SplitSearch;
use crate::thresholds::{Lanes, Scorer};

const SHORTLIST: usize = 8;
/// One for missing values, one for each lane of a histogram, and one that an offset spills into.
const BUCKETS: usize = LANES + 2;

/// Each bin's bucket. `offset` moves their edges by that many 256ths of a bucket.
#[inline]
fn buckets(layout: Layout, offset: u8) -> &'static [u8; 256] {
    static BY_WIDTH_AND_SHIFT: LazyLock<Vec<[u8; 256]>> = LazyLock::new(|| {
        let table = |width: usize, shift: usize| {
            array::from_fn(|bin| match bin {
                0 => 0,
                _ => (1 + (bin + shift) / width).min(BUCKETS - 1) as u8,
            })
        };
        (0..LANES * LANES)
            .map(|index| table(index / LANES + 1, index % LANES))
            .collect()
    });
    &BY_WIDTH_AND_SHIFT[(layout.steps - 1) * LANES + ((usize::from(offset) * layout.steps) >> 8)]
}

impl SplitSearch<'_> {
    /// The `features` with the best handicapped scores; none unless one scores above `floor`.
    #[inline(always)]
    pub fn shortlist<S: Simd>(
        &self,
        simd: S,
        features: &[usize],
        floor: f32,
        stream: &mut Stream,
    ) -> Vec<usize> {
        let (bins, layouts) = (self.problem.table.bins(), &self.problem.histograms.layouts);
        let (offset, mut best) = (stream.next_u64() as u8, [(floor, 0); SHORTLIST]);
        // Room for any byte spares the additions a check of their index.
        let mut sums = [[Sums::default(); LANES]; 256];
        // The first of equal scores stays, so a random start breaks ties between features.
        let (later, first) = features.split_at(stream.below(features.len()));
        let mut groups = first.chunks(LANES).chain(later.chunks(LANES)).peekable();
        while let Some(group) = groups.next() {
            for &feature in groups.peek().copied().unwrap_or_default() {
                let column = &bins.narrow(feature)[..bins.n_rows()];
                column
                    .iter()
                    .step_by(64)
                    .take(4)
                    .for_each(|line| prefetch(line));
            }
            sums[..BUCKETS].fill([Sums::default(); LANES]);
            for (first, part) in (0..).step_by(COLUMN_GROUP).zip(group.chunks(COLUMN_GROUP)) {
                add_columns(
                    bins,
                    part,
                    |feature| buckets(layouts[feature], offset),
                    self.rows,
                    self.row_sums,
                    |index, bucket, row| sums[usize::from(bucket)][(first + index) % LANES] += row,
                );
            }
            let scores = best_scores(simd, self.scorer, &sums[..BUCKETS]);
            let mut contenders = scores.simd_gt(best[SHORTLIST - 1].0).to_bitmask();
            while contenders != 0 {
                let lane = contenders.trailing_zeros() as usize;
                contenders &= contenders - 1;
                let score = (scores[lane] * self.handicap(stream)).max(floor.next_up());
                if let Some(rank) = best.iter().position(|&(rival, _)| score > rival) {
                    best[rank..].rotate_right(1);
                    best[rank] = (score, group[lane]);
                }
            }
        }
        (best.iter())
            .filter_map(|&(score, feature)| (score > floor).then_some(feature))
            .collect()
    }
}

/// Each lane's best score over the edges of its buckets, with missing values on either side.
#[inline(always)]
fn best_scores<S: Simd>(simd: S, scorer: Scorer, buckets: &[Step]) -> f32x16<S> {
    let missing = Lanes::new(simd, &buckets[0]);
    let has_missing = missing.weight.simd_gt(0).any_true();
    let (mut left, mut best) = (missing, f32x16::splat(simd, 0.0));
    for bucket in &buckets[1..] {
        best = best.max(scorer.scores(simd, left));
        if has_missing {
            let present = Lanes {
                target: left.target - missing.target,
                weight: left.weight - missing.weight,
            };
            best = best.max(scorer.scores(simd, present));
        }
        left = left.plus(simd, bucket);
    }
    best
}
