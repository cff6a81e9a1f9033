//! Which of the ways to a node's sums by bin is the cheapest.

use crate::few_rows::FEW_ROWS;
use crate::grower::Style;
use crate::histogram::{FeatureHistogram, Histograms};
use crate::splits::Source;
use crate::thresholds::Jitter;

/// A node that draws more than one feature in this many always subtracts its sibling's histograms.
const FEW_FEATURES: usize = 3;
/// A tree with this few rows, and many more features, never does. Their histograms would not stay
/// in the caches, and adding a row costs less than fetching a bin.
const SHORT_ROWS: usize = 512;
const FEATURES_PER_ROW: usize = 2;
const CACHED_FEATURES: usize = 256;
/// A shortlist of fewer features would save little.
const SCREENED_FEATURES: usize = 100;
/// In tenths of a cycle: a step of a subtracted histogram, and a row and feature of a node that
/// subtracts, or counts for itself.
const STEP_COST: usize = 130;
const SUBTRACTED_COST: usize = 4;
const OWN_COST: usize = 25;

/// Of one tree.
#[derive(Clone, Copy)]
pub(crate) struct Strategy {
    /// From this many rows a node keeps every feature's histogram, for its children to subtract.
    pub min_subtracting_rows: usize,
    min_own_rows: usize,
    own: Source<'static>,
}

impl Strategy {
    pub fn new(style: Style, histograms: &Histograms, n_rows: usize, n_features: usize) -> Self {
        let n_drawn = style.features_per_node().min(n_features);
        let has_jitter = style.jitter != Jitter::None;
        // Jitter thins the thresholds of a histogram, which is then quick however few the rows.
        let min_own_rows = if has_jitter { 0 } else { FEW_ROWS + 1 };
        // With more rows, trees grow deep enough for a node to lie within a few buckets.
        let screens = has_jitter && n_drawn >= SCREENED_FEATURES && n_rows <= n_features;
        let is_wide =
            n_rows <= SHORT_ROWS && n_features > CACHED_FEATURES.max(FEATURES_PER_ROW * n_rows);
        let min_subtracting_rows = if is_wide {
            usize::MAX
        } else if n_drawn > n_features / FEW_FEATURES {
            min_own_rows
        } else {
            let saving = (OWN_COST * n_drawn).saturating_sub(SUBTRACTED_COST * n_features);
            let even = (STEP_COST * histograms.n_steps).checked_div(saving);
            even.unwrap_or(usize::MAX).max(min_own_rows)
        };
        Self {
            min_subtracting_rows,
            min_own_rows,
            own: if screens {
                Source::Screened
            } else {
                Source::Own
            },
        }
    }

    #[inline(always)]
    pub fn source(self, histogram: Option<&[FeatureHistogram]>, n_rows: usize) -> Source<'_> {
        match histogram {
            Some(histogram) => Source::Histogram(histogram),
            None if n_rows >= self.min_own_rows => self.own,
            None => Source::FewRows,
        }
    }
}
