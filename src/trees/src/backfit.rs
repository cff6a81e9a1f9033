//! Backfitting: each tree of a grove is regrown in turn on what the others leave unexplained.

use groves_runtime::{Cancelled, Stream};

use crate::grower::{Grower, Request, Shape};
use crate::leaves::set_newton_leaves;
use crate::loss::Loss;
use crate::problem::Problem;
use crate::restriction::grow_allowed;
use crate::route::add_tree;
use crate::sample::Sample;
use crate::target::Output;
use crate::tree::Tree;
use crate::working::Working;

/// A sweep that lowers the error by no more than this share is the last.
const TOLERANCE: f64 = 0.002;
/// So few sweeps are made without measuring the error.
const ALWAYS_SWEPT: usize = 2;
/// An error this small is rounding: the target has unit variance and single precision.
const EXACT_FIT: f64 = 1e-6;

/// What a tree is fitted to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    /// As published: the loss's slope without this tree. For squared loss, the residuals.
    Gradient,
    /// This tree plus each row's Newton step from the whole grove, weighted by curvature.
    Newton,
}

/// Fits one output's trees. Their predictions are not stored, only their sum: routing is cheap,
/// and memory then does not grow with N.
#[derive(Clone, Copy)]
pub(crate) struct Backfit<'a> {
    pub problem: &'a Problem,
    pub output: &'a Output<'a>,
    pub sample: &'a Sample,
    pub n_trees: usize,
    pub shape: Shape,
    pub max_sweeps: usize,
    /// The most that the trees together may move a score. Each gets an equal share.
    pub max_score: f64,
    pub update: Update,
}

impl Backfit<'_> {
    /// Pads `start` with empty trees and sweeps until the in-bag error stops falling.
    pub fn run(
        self,
        start: &[Tree],
        grower: &mut Grower,
        stream: &mut Stream,
    ) -> Result<Vec<Tree>, Cancelled> {
        let (n_trees, mut working) = (self.n_trees, Working::default());
        let (mut scores, mut trees) = (self.scores(start), start.to_vec());
        trees.resize_with(n_trees, Tree::default);

        // A lone tree would only be regrown on the same targets.
        let is_settled_at_once = n_trees == 1 && self.update == Update::Gradient;
        let n_sweeps = if is_settled_at_once {
            1
        } else {
            self.max_sweeps
        };
        let mut previous_error = f64::INFINITY;
        for sweep in 0..n_sweeps {
            if n_sweeps > ALWAYS_SWEPT {
                let error = self.sample.in_bag_error(self.output, &scores);
                if sweep > 0 && (error <= EXACT_FIT || error >= (1.0 - TOLERANCE) * previous_error)
                {
                    break;
                }
                previous_error = error;
            }
            // The newest tree goes first, so that it takes what the older ones have missed.
            for index in (0..n_trees).cycle().skip(n_trees - 1).take(n_trees) {
                trees[index] =
                    self.regrow(&trees[index], &mut scores, &mut working, grower, stream)?;
                if !is_settled_at_once {
                    self.add(&trees[index], 1.0, &mut scores);
                }
            }
        }
        Ok(trees)
    }

    /// The score of every row of the table, in the sample or not.
    pub fn scores(&self, trees: &[Tree]) -> Vec<f32> {
        let mut scores = self.output.scores_without_trees();
        trees
            .iter()
            .for_each(|tree| self.add(tree, 1.0, &mut scores));
        scores
    }

    /// Takes `old` out of `scores`, and grows the tree to replace it.
    fn regrow(
        &self,
        old: &Tree,
        scores: &mut [f32],
        working: &mut Working,
        grower: &mut Grower,
        stream: &mut Stream,
    ) -> Result<Tree, Cancelled> {
        let Self {
            problem,
            output,
            sample,
            shape,
            ..
        } = *self;
        let is_newton = self.update == Update::Newton;
        if is_newton {
            working.set_newton_steps(problem, sample, output, scores, stream);
            self.add(old, 1.0, &mut working.targets);
            self.add(old, -1.0, scores);
        } else {
            self.add(old, -1.0, scores);
            working.set_gradients(problem, output, scores);
        }
        let cap = (self.max_score / self.n_trees as f64) as f32;
        let grow = |banned: &[bool]| {
            let request = Request {
                sample,
                curved: is_newton.then_some(&working.curved),
                targets: &working.targets,
                shape,
                banned,
            };
            let mut tree = grower.grow(&request, stream)?;
            if is_newton {
                for value in tree.values_mut() {
                    *value = (*value * self.damping()).clamp(-cap, cap);
                }
            } else if output.loss == Loss::Logistic {
                set_newton_leaves(&mut tree, problem, sample, output, scores, cap);
            }
            Ok(tree)
        };
        let errors = |tree: &Tree| {
            let mut scores = scores.to_vec();
            self.add(tree, 1.0, &mut scores);
            sample.errors(problem, output, &scores)
        };
        grow_allowed(problem, grow, errors)
    }

    /// What a Newton tree is multiplied by. At the fixed point this is a ridge penalty on each
    /// tree, which spreads log-odds over all trees and keeps them finite where classes separate.
    /// For any number of trees it shrinks their sum by about 2% at most.
    fn damping(&self) -> f32 {
        match self.output.loss {
            Loss::Logistic => (1.0 - self.n_trees as f32 / 64.0).max(0.75),
            _ => 1.0,
        }
    }

    fn add(&self, tree: &Tree, sign: f32, scores: &mut [f32]) {
        add_tree(
            self.problem.level,
            tree,
            self.problem.table.bins(),
            sign,
            scores,
        );
    }
}
