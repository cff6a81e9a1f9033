//! What the path driver asks of a loss.

use crate::error::Error;
use crate::penalty::{Spread, Weights};
use crate::screen::Products;

/// A solution on the working set, for standardised features.
#[derive(Clone, Default)]
pub(crate) struct Point {
    pub alpha: f64,
    pub intercept: f64,
    pub coefficients: Vec<f64>,
    /// Minus the loss's derivative in each coefficient, and in the intercept. Before the point is
    /// solved these are a guess, or `gradient` is too short.
    pub gradient: Vec<f64>,
    pub intercept_gradient: f64,
    pub kkt_residual: f64,
    pub converged: bool,
    pub diverges: bool,
    pub held_out_loss: f64,
    /// Whether solving has already set `held_out_loss`, and any `residuals` that a screen needs.
    pub is_expanded: bool,
    pub residuals: Vec<f64>,
}

#[derive(Clone, Copy)]
pub(crate) struct Goal {
    /// The objective's relative excess.
    pub tolerance: f64,
    pub kkt_residual: f64,
    /// Whether the minimum could lie at infinity.
    pub may_diverge: bool,
}

impl Goal {
    /// A residual that bounds the excess outright, for solvers to which more digits come cheaply.
    pub fn certified(self) -> f64 {
        self.kkt_residual * self.tolerance.sqrt() / 2.0
    }
}

/// The gradients, within `error`, of the features outside the working set at each of some points.
#[derive(Default)]
pub(crate) struct Outside {
    pub features: Vec<usize>,
    pub gradients: Vec<Products>,
    pub error: f64,
}

/// A loss on one fold's rows.
pub(crate) trait Model {
    /// The working set, in the order of a point's coefficients.
    fn members(&self) -> &[(usize, Spread)];
    /// The other features that vary, with their standard deviations.
    fn outside(&self) -> Vec<(usize, f64)> {
        Vec::new()
    }
    fn extend(&mut self, features: &[usize]) -> Result<(), Error>;
    /// Whether the loss can keep falling as coefficients grow.
    fn can_diverge(&self) -> bool {
        false
    }
    /// Whether the way to a small penalty is quicker through larger ones.
    fn needs_small_steps(&self) -> bool {
        true
    }
    /// Starts from the point's coefficients.
    fn solve(&mut self, weights: &Weights, goal: Goal, point: &mut Point) -> Result<(), Error>;
    /// Sets the points' held-out losses. If it `screens`, it also looks outside the working set.
    fn evaluate(&mut self, points: &mut [Point], screens: bool) -> Result<Outside, Error>;
}
