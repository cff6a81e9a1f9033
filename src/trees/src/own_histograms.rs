//! Histograms that a node counts from its own rows, a few features at a time, so that they stay in
//! the first-level cache however wide the table.

use fearless_simd::Simd;

use crate::accumulate::{COLUMN_GROUP, add_columns};
use crate::histogram::FeatureHistogram;
use crate::splits::SplitSearch;
use crate::thresholds::{Found, Scan, Thresholds};

pub(crate) type Slots = [FeatureHistogram; COLUMN_GROUP];

pub(crate) struct OwnHistograms<'a> {
    search: &'a SplitSearch<'a>,
    scan: Scan,
    slots: &'a mut Slots,
    /// The feature in each slot.
    held: [usize; COLUMN_GROUP],
}

impl<'a> OwnHistograms<'a> {
    #[inline(always)]
    pub fn new(search: &'a SplitSearch<'a>, scan: Scan, slots: &'a mut Slots) -> Self {
        Self {
            search,
            scan,
            slots,
            held: [usize::MAX; COLUMN_GROUP],
        }
    }

    /// The histogram of `feature`. If it has to be counted, the first `upcoming` ones are too.
    #[inline(always)]
    pub fn get<S: Simd>(
        &mut self,
        simd: S,
        feature: usize,
        upcoming: impl Iterator<Item = usize>,
    ) -> &FeatureHistogram {
        if let Some(slot) = self.held.iter().position(|&held| held == feature) {
            return &self.slots[slot];
        }
        let (problem, mut count) = (self.search.problem, 1);
        let layouts = &problem.histograms.layouts;
        self.held[0] = feature;
        for (held, feature) in self.held[1..].iter_mut().zip(upcoming) {
            (*held, count) = (feature, count + 1);
        }
        let (features, slots) = (&self.held[..count], &mut *self.slots);
        for (slot, &feature) in slots.iter_mut().zip(features) {
            slot.clear(layouts[feature]);
        }
        add_columns(
            problem.table.bins(),
            features,
            |feature| layouts[feature].positions(),
            self.search.rows,
            self.search.row_sums,
            |index, position, sums| slots[index].add(position, sums),
        );
        for (slot, &feature) in slots.iter_mut().zip(features) {
            slot.make_running(simd, layouts[feature]);
        }
        &self.slots[0]
    }
}

impl Thresholds for OwnHistograms<'_> {
    #[inline(always)]
    fn best_score<S: Simd>(
        &mut self,
        simd: S,
        feature: usize,
        upcoming: impl Iterator<Item = usize>,
    ) -> f32 {
        let (scan, layout) = (self.scan, self.search.problem.histograms.layouts[feature]);
        scan.best_score(simd, self.get(simd, feature, upcoming), layout)
    }

    #[inline(always)]
    fn find<S: Simd>(&mut self, simd: S, feature: usize) -> Found {
        let (scan, layout) = (self.scan, self.search.problem.histograms.layouts[feature]);
        scan.find(simd, self.get(simd, feature, std::iter::empty()), layout)
    }
}
