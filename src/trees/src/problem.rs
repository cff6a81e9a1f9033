//! What all bags of one fit share.

use fearless_simd::Level;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use crate::error::{Error, require};
use crate::histogram::Histograms;
use crate::table::Table;
use crate::target::Target;

/// Keeps the 31 bits of a histogram sum at least 16 times finer than the mean residual.
pub const MAX_ROWS: usize = 50_000_000;

/// A table whose problems all use one row-major copy of it, which the first of them makes.
#[derive(Clone)]
pub struct SharedTable {
    table: Arc<Table>,
    histograms: Arc<OnceLock<Arc<Histograms>>>,
}

impl From<Arc<Table>> for SharedTable {
    fn from(table: Arc<Table>) -> Self {
        Self {
            table,
            histograms: Arc::default(),
        }
    }
}

impl Deref for SharedTable {
    type Target = Table;

    fn deref(&self) -> &Table {
        &self.table
    }
}

pub struct Problem {
    pub(crate) table: Arc<Table>,
    pub(crate) histograms: Arc<Histograms>,
    pub(crate) target: Target,
    /// None if all rows weigh the same.
    pub(crate) weights: Option<Vec<f32>>,
    /// Sets of features that no tree may use in full.
    pub(crate) forbidden: Vec<Vec<usize>>,
    /// Each row's group, numbered below the number of rows. Samples draw whole groups.
    pub(crate) groups: Option<Vec<u32>>,
    pub(crate) level: Level,
}

impl Problem {
    pub fn new(
        table: impl Into<SharedTable>,
        target: Target,
        weights: Option<Vec<f32>>,
        groups: Option<Vec<u32>>,
        forbidden: Vec<Vec<usize>>,
    ) -> Result<Self, Error> {
        let SharedTable { table, histograms } = table.into();
        let (n_rows, n_features) = (table.n_rows(), table.n_features());
        require(
            (1..=MAX_ROWS).contains(&n_rows) && n_features > 0,
            "the table is empty or too long",
        )?;
        target.validate(n_rows)?;
        let numbered = |groups: &Vec<u32>| {
            groups.len() == n_rows && groups.iter().all(|&group| (group as usize) < n_rows)
        };
        require(
            groups.as_ref().is_none_or(numbered),
            "each row needs a group",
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
        Ok(Self {
            histograms: Arc::clone(histograms.get_or_init(|| Histograms::new(&table).into())),
            table,
            target,
            weights,
            forbidden,
            groups,
            level: Level::new(),
        })
    }
}
