//! What all bags of one fit share.

use fearless_simd::Level;
use std::sync::Arc;

use crate::error::{Error, require};
use crate::histogram::Histograms;
use crate::table::Table;

/// Keeps the 31 bits of a histogram sum at least 16 times finer than the mean residual.
pub const MAX_ROWS: usize = 50_000_000;

pub struct Problem {
    pub(crate) table: Arc<Table>,
    pub(crate) histograms: Histograms,
    /// Best standardised: residuals are single precision.
    pub(crate) target: Vec<f32>,
    /// None if all rows weigh the same.
    pub(crate) weights: Option<Vec<f32>>,
    /// Sets of features that no tree may use in full.
    pub(crate) forbidden: Vec<Vec<usize>>,
    pub(crate) ordered_features: Vec<usize>,
    pub(crate) categorical_features: Vec<usize>,
    pub(crate) level: Level,
}

impl Problem {
    pub fn new(
        table: Arc<Table>,
        target: Vec<f32>,
        weights: Option<Vec<f32>>,
        forbidden: Vec<Vec<usize>>,
    ) -> Result<Self, Error> {
        let (n_rows, n_features) = (table.n_rows(), table.n_features());
        require(
            (1..=MAX_ROWS).contains(&n_rows) && n_features > 0,
            "the table is empty or too long",
        )?;
        require(
            target.len() == n_rows && target.iter().all(|value| value.is_finite()),
            "each row needs a finite target",
        )?;
        let usable = |weights: &Vec<f32>| {
            weights.len() == n_rows
                && weights
                    .iter()
                    .all(|weight| weight.is_finite() && *weight > 0.0)
        };
        require(
            weights.as_ref().is_none_or(usable),
            "each row needs a positive weight",
        )?;
        let known =
            |set: &Vec<usize>| !set.is_empty() && set.iter().all(|&feature| feature < n_features);
        require(
            forbidden.iter().all(known),
            "a forbidden set is empty or names no feature",
        )?;
        let (ordered_features, categorical_features) =
            (0..n_features).partition(|&feature| table.binnings()[feature].is_ordered());
        Ok(Self {
            histograms: Histograms::new(&table),
            table,
            target,
            weights,
            forbidden,
            ordered_features,
            categorical_features,
            level: Level::new(),
        })
    }
}
