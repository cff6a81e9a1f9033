//! Coordinate descent on the rows, for working sets too large or too sparse for a Gram matrix.

use groves_runtime::{Cancelled, Control};

use crate::cholesky::Cholesky;
use crate::kernels::{add_combination, dot, sum};
use crate::penalty::Weights;
use crate::working_set::{Curvature, WorkingSet};

/// Sweeps between extrapolations.
const DEPTH: usize = 5;

/// A penalised quadratic approximation to the loss, with the intercept profiled out.
pub(crate) struct Sweeps<'a> {
    pub set: &'a WorkingSet<'a>,
    pub curvature: &'a Curvature,
    /// The quadratic's second derivative in each coefficient.
    pub diagonal: &'a [f64],
    pub weights: &'a Weights,
    pub control: &'a Control,
}

#[derive(Clone)]
struct Iterate {
    coefficients: Vec<f64>,
    residuals: Vec<f64>,
}

/// What is, or may be, left undone.
#[derive(Clone, Copy)]
pub(crate) struct Slack {
    pub objective: f64,
    pub kkt_residual: f64,
}

impl Sweeps<'_> {
    /// Returns whether it came within `slack` in `max_sweeps`.
    pub fn solve(
        &self,
        coefficients: &mut [f64],
        residuals: &[f64],
        slack: Slack,
        max_sweeps: usize,
    ) -> Result<bool, Cancelled> {
        let mut current = Iterate {
            coefficients: coefficients.to_vec(),
            residuals: residuals.to_vec(),
        };
        let everything: Vec<usize> = (0..coefficients.len()).collect();
        let (mut history, mut active, mut converged) = (Vec::new(), Vec::new(), false);
        for sweep in 0..max_sweeps {
            self.control.check()?;
            let is_full = sweep % (2 * DEPTH) == 0 || sweep == 2;
            let left = self.sweep(if is_full { &everything } else { &active }, &mut current);
            // The caller checks every coefficient afterwards.
            converged =
                left.objective <= slack.objective && left.kkt_residual <= slack.kkt_residual;
            if converged {
                break;
            }
            if is_full {
                active.clone_from(&everything);
                active.retain(|&index| current.coefficients[index] != 0.0);
            }
            history.push(current.clone());
            if history.len() > DEPTH {
                self.extrapolate(&history, &mut current);
                history.clear();
            }
        }
        coefficients.copy_from_slice(&current.coefficients);
        Ok(converged)
    }

    /// Returns what was left undone. Small steps alone could hide a slow direction, so the measure
    /// of the objective is Σ |violation·coefficient|, the leading term of the duality gap.
    fn sweep(&self, indices: &[usize], iterate: &mut Iterate) -> Slack {
        let Iterate {
            coefficients,
            residuals,
        } = iterate;
        let curvature = self.curvature;
        let total_weight = if curvature.intercept_gain > 0.0 {
            curvature.intercept_gain.recip()
        } else {
            0.0
        };
        let (mut total, mut gap, mut violation) = (sum(residuals), 0.0, 0.0_f64);
        for &index in indices {
            let (feature, mean, old) = (
                self.set.features[index],
                curvature.means[index],
                coefficients[index],
            );
            let pull = (feature.column.dot(residuals) - mean * total) * feature.unit
                + self.diagonal[index] * old;
            let stiffness = self.diagonal[index] + self.weights.l2[index];
            let excess = pull.abs() - self.weights.l1[index];
            let new = if excess > 0.0 && stiffness > 0.0 {
                excess.copysign(pull) / stiffness
            } else {
                0.0
            };
            if new != old {
                let slope = (new - old) * feature.unit;
                feature
                    .column
                    .add_weighted(-slope, &curvature.weights, residuals);
                total -= slope * mean * total_weight;
                coefficients[index] = new;
                gap += stiffness * (new - old).abs() * new.abs().max(old.abs());
                violation = violation.max(stiffness * (new - old).abs());
            }
        }
        Slack {
            objective: gap,
            kkt_residual: violation,
        }
    }

    /// Anderson acceleration: the mix of recent iterates whose steps cancel best, if it is better.
    fn extrapolate(&self, history: &[Iterate], current: &mut Iterate) {
        let steps: Vec<Vec<f64>> = (history.windows(2))
            .map(|pair| {
                pair[1]
                    .coefficients
                    .iter()
                    .zip(&pair[0].coefficients)
                    .map(|(new, old)| new - old)
                    .collect()
            })
            .collect();
        let mut factor = Cholesky::default();
        factor.extend(steps.len(), |row, column| dot(&steps[row], &steps[column]));
        let mut shares = vec![1.0; steps.len()];
        factor.solve(&mut shares);
        let total = sum(&shares);
        let mix = |part: fn(&Iterate) -> &[f64]| {
            let terms: Vec<_> = shares
                .iter()
                .zip(&history[1..])
                .map(|(share, iterate)| (share / total, part(iterate)))
                .collect();
            let mut output = vec![0.0; part(current).len()];
            add_combination(&terms, &mut output);
            output
        };
        let mixed = Iterate {
            coefficients: mix(|iterate| &iterate.coefficients),
            residuals: mix(|iterate| &iterate.residuals),
        };
        if self.objective(&mixed) < self.objective(current) {
            *current = mixed;
        }
    }

    /// Up to a constant.
    fn objective(&self, iterate: &Iterate) -> f64 {
        let rows = iterate.residuals.iter().zip(&self.curvature.weights);
        let squares: f64 = rows
            .filter(|(_, weight)| **weight > 0.0)
            .map(|(residual, weight)| residual * residual / weight)
            .sum();
        let explained = sum(&iterate.residuals).powi(2) * self.curvature.intercept_gain;
        (squares - explained) / 2.0 + self.weights.value(&iterate.coefficients)
    }
}
