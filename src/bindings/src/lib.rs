//! `groves._core`: converts arguments, releases the interpreter, calls the core and converts back.

mod balance;
mod calls;
mod export;
mod linear;
mod model;
mod table;
mod training;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::{
        balance::{balance_weights, match_pools},
        linear::{NotFiniteError, fit_linear, predict_linear},
        model::{Ensemble, Grove, predict_groves},
        table::Table,
        training::{Problem, train_groves},
    };

    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const MAX_LEVELS: usize = groves_trees::MAX_LEVELS;
    #[pymodule_export]
    const MAX_ROWS: usize = groves_trees::MAX_ROWS;
    #[pymodule_export]
    const ORDINARY_CURVATURE: f64 = groves_trees::ORDINARY_CURVATURE;
}
