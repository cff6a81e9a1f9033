//! The quadratic approximation to the loss on a working set, and the choice of its solver.

use groves_runtime::{Cancelled, Control};

use crate::active_set::{ActiveSet, Gram};
use crate::dual::Dual;
use crate::kernels::sum;
use crate::penalty::Weights;
use crate::rows::Expansion;
use crate::sweeps::{Slack, Sweeps};
use crate::working_set::{Curvature, WorkingSet};

/// The most rows of a matrix that is factored: 200 MB.
pub(crate) const MAX_FACTORED: usize = 5000;
const MAX_SWEEPS: usize = 2000;
/// The dual form loses digits as Σ 1 / ridge weight grows, and past this the primal is used.
const MAX_DUAL_CONDITION: f64 = 1e9;
/// Up to this many features, an exact solve costs little even if they are sparse.
const FEW_FEATURES: usize = 128;

pub(crate) struct Quadratic<'a> {
    pub curvature: Curvature,
    /// Dense features are often correlated, and sparse ones prove it by converging slowly.
    prefers_gram: bool,
    pub gram: Gram,
    pub active_set: ActiveSet,
    diagonal: Vec<f64>,
    dual: Option<Dual>,
    control: &'a Control,
}

impl<'a> Quadratic<'a> {
    pub fn new(curvature: Curvature, is_sparse: bool, control: &'a Control) -> Self {
        Self {
            curvature,
            prefers_gram: !is_sparse,
            gram: Gram::new(),
            active_set: ActiveSet::default(),
            diagonal: Vec::new(),
            dual: None,
            control,
        }
    }

    pub fn set_curvature(&mut self, curvature: Curvature) {
        (self.curvature, self.active_set) = (curvature, ActiveSet::default());
        self.gram.clear();
        self.diagonal.clear();
        self.dual.iter_mut().for_each(Dual::forget_curvature);
    }

    fn uses_dual(&self, set: &WorkingSet, weights: &Weights) -> bool {
        let n_rows = self.curvature.weights.len();
        let is_ridge = || {
            weights
                .l1
                .iter()
                .zip(&set.features)
                .all(|(l1, feature)| *l1 == 0.0 || feature.unit == 0.0)
        };
        let is_precise = || {
            let inverses = weights
                .l2
                .iter()
                .filter(|&&l2| l2 > 0.0)
                .map(|l2| l2.recip());
            set.len() > MAX_FACTORED || inverses.sum::<f64>() < MAX_DUAL_CONDITION
        };
        self.prefers_gram
            && n_rows < set.len()
            && n_rows <= MAX_FACTORED
            && is_ridge()
            && is_precise()
            && sum(&weights.l2) > 0.0
    }

    pub fn uses_gram(&self, set: &WorkingSet, weights: &Weights) -> bool {
        set.len()
            <= if self.prefers_gram {
                MAX_FACTORED
            } else {
                FEW_FEATURES
            }
            && !self.uses_dual(set, weights)
    }

    /// Whether minima come from a factor, not from sweeps that judge their own error.
    pub fn is_exact(&self, set: &WorkingSet, weights: &Weights) -> bool {
        self.uses_gram(set, weights) || self.uses_dual(set, weights)
    }

    /// Brings `gram` up to date with the working set.
    pub fn complete_gram(&mut self, set: &WorkingSet) -> Result<(), Cancelled> {
        self.curvature.catch_up(set);
        if self.gram.len() < set.len() {
            set.extend_gram(&mut self.gram, &self.curvature, self.control)?;
        }
        Ok(())
    }

    /// Moves `coefficients` to the minimum, and returns the intercept's step. Unless it
    /// `is_exact`, the `expansion` at those coefficients must have residuals.
    pub fn minimise(
        &mut self,
        set: &WorkingSet,
        weights: &Weights,
        coefficients: &mut [f64],
        expansion: &Expansion,
        slack: Slack,
    ) -> Result<f64, Cancelled> {
        self.curvature.catch_up(set);
        let (start, total) = (coefficients.to_vec(), expansion.total);
        let centres: Vec<f64> = (set.features.iter().zip(&self.curvature.means))
            .map(|(feature, mean)| (mean - feature.mean) * feature.unit)
            .collect();
        let mut gradient: Vec<f64> = expansion
            .gradient
            .iter()
            .zip(&centres)
            .map(|(slope, centre)| slope - centre * total)
            .collect();
        if self.uses_dual(set, weights) {
            self.dual_step(set, weights, coefficients, &gradient)?;
        } else if self.uses_gram(set, weights) {
            self.complete_gram(set)?;
            let tolerance = slack.kkt_residual / 10.0;
            self.active_set.solve(
                &self.gram,
                weights,
                coefficients,
                &mut gradient,
                tolerance,
                self.control,
            )?;
        } else {
            self.sweep(set, weights, coefficients, &expansion.residuals, slack)?;
        }
        let moved: f64 = coefficients
            .iter()
            .zip(&start)
            .zip(&centres)
            .map(|((new, old), centre)| (new - old) * centre)
            .sum();
        Ok(total * self.curvature.intercept_gain - moved)
    }

    fn sweep(
        &mut self,
        set: &WorkingSet,
        weights: &Weights,
        coefficients: &mut [f64],
        residuals: &[f64],
        slack: Slack,
    ) -> Result<(), Cancelled> {
        let (curvature, total_weight) = (&self.curvature, sum(&self.curvature.weights));
        for feature in &set.features[self.diagonal.len()..] {
            let (_, squares) = feature.column.spread(
                &curvature.weights,
                total_weight,
                curvature.intercept_gain > 0.0,
            );
            self.diagonal.push(squares * feature.unit * feature.unit);
        }
        // Sweeping stops once it has cost about as much as forming and factoring a matrix would.
        let size = set
            .len()
            .min(if weights.l1.iter().any(|&l1| l1 > 0.0 && l1.is_finite()) {
                usize::MAX
            } else {
                residuals.len()
            });
        let can_switch = !self.prefers_gram && size <= MAX_FACTORED;
        let budget = if can_switch {
            30 + size / 8 + size.pow(3) / (30 * set.n_entries + 1)
        } else {
            MAX_SWEEPS
        };
        let sweeps = Sweeps {
            set,
            curvature,
            diagonal: &self.diagonal,
            weights,
            control: self.control,
        };
        let converged = sweeps.solve(coefficients, residuals, slack, budget.min(MAX_SWEEPS))?;
        self.prefers_gram |= can_switch && !converged;
        Ok(())
    }

    fn dual_step(
        &mut self,
        set: &WorkingSet,
        weights: &Weights,
        coefficients: &mut [f64],
        gradient: &[f64],
    ) -> Result<(), Cancelled> {
        let ridge = weights.l2.clone();
        let reusable = self
            .dual
            .take()
            .and_then(|dual| Some((dual.multiple(&ridge)?, dual)));
        let (multiple, dual) = match reusable {
            Some(pair) => pair,
            None => (
                1.0,
                Dual::new(set, self.curvature.weights.len(), ridge, self.control)?,
            ),
        };
        let slopes: Vec<f64> = gradient
            .iter()
            .zip(&weights.l2)
            .zip(&*coefficients)
            .map(|((slope, l2), value)| slope - l2 * value)
            .collect();
        let step = self
            .dual
            .insert(dual)
            .step(set, &self.curvature, multiple, &slopes);
        coefficients
            .iter_mut()
            .zip(step)
            .for_each(|(value, step)| *value += step);
        Ok(())
    }
}
