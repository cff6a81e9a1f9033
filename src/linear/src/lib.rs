//! Elastic-net paths for squared and logistic loss.
//!
//! One driver (`path`) walks down the penalties and keeps a working set of features. A model
//! solves on that set: `tall` from second moments alone, and `newton` from the rows. Both work
//! on features standardised with the weights of their own fold.

mod active_set;
pub mod cholesky;
mod design;
mod dual;
mod error;
mod fit;
mod frontier;
pub mod kernels;
mod loss;
mod matrix;
mod model;
mod moments;
mod newton;
mod path;
mod penalty;
mod predict;
mod quadratic;
mod rows;
mod screen;
mod solutions;
mod sweeps;
mod tall;
mod working_set;

pub use error::Error;
pub use fit::{Fit, Fold, Grid, Problem, Request};
pub use loss::Loss;
pub use matrix::{Matrix, Sparse};
pub use solutions::Path;
