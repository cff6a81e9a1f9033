//! Additive Groves on binned features.
//!
//! Columns are cut into a [`Table`] of bins. A [`Problem`] adds the target, a [`Bag`] backfits
//! [`Grove`]s to it layer by layer, and an [`Ensemble`] averages them.

mod accumulate;
mod backfit;
mod binning;
mod categories;
mod counting;
mod ensemble;
mod error;
mod features;
mod few_rows;
mod flat;
mod grower;
mod histogram;
mod leaves;
mod loss;
mod nodes;
mod own_histograms;
mod partition;
mod problem;
mod restriction;
mod route;
mod sample;
mod screen;
mod shapley;
mod shuffle;
mod sorting;
mod splits;
mod strategy;
mod table;
mod target;
#[cfg(test)]
mod tests;
mod thresholds;
mod training;
mod transport;
mod tree;
mod unroll;
mod weighted;
mod working;

pub use backfit::Update;
pub use binning::{Binning, Column, MAX_LEVELS};
pub use counting::Counts;
pub use ensemble::{Ensemble, Prediction};
pub use error::Error;
pub use flat::{FlatTree, Node};
pub use grower::Style;
pub use loss::Loss;
pub use problem::{MAX_ROWS, Problem, SharedTable};
pub use shapley::Shapley;
pub use table::Table;
pub use target::Target;
pub use thresholds::Jitter;
pub use training::{Bag, Mode};
pub use tree::Grove;
pub use unroll::unroll;
pub use working::ORDINARY_CURVATURE;
