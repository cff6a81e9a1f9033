//! Backfitting: each tree of a grove is regrown in turn on what the others leave unexplained.

use groves_runtime::{Cancelled, Stream};

use crate::grower::{Grower, Shape};
use crate::problem::Problem;
use crate::restriction::grow_allowed;
use crate::route::add_tree;
use crate::sample::Sample;
use crate::tree::{Grove, Tree};

/// A sweep that lowers the error by no more than this share is the last.
const TOLERANCE: f64 = 0.002;
/// An error this small is rounding: the target has unit variance and single precision.
const EXACT_FIT: f64 = 1e-6;

/// A grove with its residuals on every row of the table, in the sample or not.
///
/// No tree's predictions are stored: routing is cheap, and memory then does not grow with N.
pub(crate) struct Fit {
    pub grove: Grove,
    pub residuals: Vec<f32>,
}

#[derive(Clone, Copy)]
pub(crate) struct Backfit<'a> {
    pub problem: &'a Problem,
    pub sample: &'a Sample,
    pub n_trees: usize,
    pub shape: Shape,
    pub max_sweeps: usize,
}

impl Backfit<'_> {
    /// Pads `start` with empty trees and sweeps until the in-bag error stops falling.
    pub fn run(
        self,
        start: Grove,
        grower: &mut Grower,
        stream: &mut Stream,
    ) -> Result<Fit, Cancelled> {
        let Self {
            problem,
            sample,
            n_trees,
            shape,
            ..
        } = self;
        let (level, bins) = (problem.level, problem.table.bins());
        let mut residuals = problem.target.clone();
        let mut trees = start.trees.to_vec();
        for tree in &trees {
            add_tree(level, tree, bins, -1.0, &mut residuals);
        }
        trees.resize_with(n_trees, Tree::default);

        let mut previous_error = sample.in_bag_error(&residuals);
        for _ in 0..self.max_sweeps {
            // The newest tree goes first, so that it takes what the older ones have missed.
            for index in (0..n_trees).cycle().skip(n_trees - 1).take(n_trees) {
                add_tree(level, &trees[index], bins, 1.0, &mut residuals);
                trees[index] = grow_allowed(problem, grower, sample, &residuals, shape, stream)?;
                add_tree(level, &trees[index], bins, -1.0, &mut residuals);
            }
            let error = sample.in_bag_error(&residuals);
            // A lone tree would only be regrown on the same targets.
            if n_trees == 1
                || error <= EXACT_FIT
                || previous_error - error <= TOLERANCE * previous_error
            {
                break;
            }
            previous_error = error;
        }
        Ok(Fit {
            grove: Grove {
                trees: trees.into(),
            },
            residuals,
        })
    }
}
