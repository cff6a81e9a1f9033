//! Any loss on the rows, by proximal Newton steps on a working set.

use groves_runtime::Control;

use crate::active_set::EXACT;
use crate::design::Design;
use crate::error::Error;
use crate::kernels::{add_scaled, dot, sum};
use crate::loss::{Expansion, Loss};
use crate::model::{Goal, Model, Outside, Point};
use crate::penalty::{Spread, Weights};
use crate::quadratic::Quadratic;
use crate::screen::Screen;
use crate::sweeps::Slack;
use crate::working_set::{Curvature, WorkingSet};

const MAX_STEPS: usize = 200;
const MAX_HALVINGS: usize = 60;
/// Steps in a row that neither lower the objective nor the residual: rounding has set in.
const MAX_IDLE_STEPS: usize = 3;
/// The share of the tolerance that the estimated distance from the optimum may take.
const SAFETY: f64 = 0.05;
/// Features whose Gram matrix costs as much as one step.
const FEATURES_PER_STEP: usize = 16;
/// A step that still moves a score this far, where the gradient has vanished, leads to infinity.
const RUNAWAY_SCORE: f64 = 0.5;

/// What all folds share.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub design: &'a Design<'a>,
    pub screen: &'a Screen<'a>,
    pub loss: Loss,
    pub target: &'a [f64],
    pub offset: Option<&'a [f64]>,
}

pub(crate) struct Newton<'a> {
    rows: Rows<'a>,
    /// These sum to 1, and are 0 outside the training rows; likewise `held_out`.
    weights: Vec<f64>,
    held_out: Option<Vec<f64>>,
    pub spreads: Vec<(Spread, f64)>,
    outside: Vec<usize>,
    set: WorkingSet<'a>,
    quadratic: Quadratic<'a>,
    /// For squared loss, the features' covariances with the target.
    covariances: Vec<f64>,
    /// Steps that an outdated curvature may have caused.
    extra_steps: usize,
    control: &'a Control,
}

/// A point with what the rows say of it.
struct State {
    scores: Vec<f64>,
    expansion: Expansion,
    objective: f64,
}

impl<'a> Newton<'a> {
    pub fn new(
        rows: Rows<'a>,
        weights: Vec<f64>,
        held_out: Option<Vec<f64>>,
        control: &'a Control,
    ) -> Result<Self, Error> {
        let spreads = rows.screen.spreads(&weights)?;
        let curvature = Curvature::new(weights.clone(), rows.design.centred);
        let mut model = Self {
            rows,
            weights,
            held_out,
            outside: (0..spreads.len())
                .filter(|&feature| spreads[feature].1 > 0.0)
                .collect(),
            spreads,
            set: WorkingSet::default(),
            quadratic: Quadratic::new(curvature, rows.design.matrix.is_sparse(), control),
            covariances: Vec::new(),
            extra_steps: usize::MAX,
            control,
        };
        let doubtful: Vec<usize> = model
            .outside
            .iter()
            .copied()
            .filter(|&feature| model.spreads[feature].1.is_infinite())
            .collect();
        model.extend(&doubtful)?;
        Ok(model)
    }

    fn scores(&self, point: &Point) -> Vec<f64> {
        let mut scores = self
            .rows
            .offset
            .map_or_else(|| vec![0.0; self.weights.len()], <[f64]>::to_vec);
        self.set
            .add_scores(point.intercept, &point.coefficients, &mut scores);
        scores
    }

    fn state(&self, scores: Vec<f64>, weights: &Weights, coefficients: &[f64]) -> State {
        let expansion = self
            .rows
            .loss
            .expand(self.rows.target, &self.weights, &scores);
        State {
            objective: expansion.value + weights.value(coefficients),
            scores,
            expansion,
        }
    }

    /// For squared loss the quadratic is the loss itself, so no pass over the rows is needed.
    fn solve_from_gram(
        &mut self,
        weights: &Weights,
        goal: Goal,
        point: &mut Point,
    ) -> Result<(), Error> {
        self.quadratic.complete_gram(&self.set)?;
        point.intercept =
            dot(self.rows.target, &self.weights) * self.quadratic.curvature.intercept_gain;
        if self.covariances.len() < self.set.len() {
            let residuals: Vec<f64> = self
                .rows
                .target
                .iter()
                .zip(&self.weights)
                .map(|(y, weight)| (y - point.intercept) * weight)
                .collect();
            let first = self.covariances.len();
            let products = self
                .set
                .raw_products(first, &residuals)
                .into_iter()
                .zip(&self.set.features[first..]);
            self.covariances
                .extend(products.map(|(product, feature)| product * feature.unit));
        }
        let Quadratic {
            gram, active_set, ..
        } = &mut self.quadratic;
        Ok(
            active_set.solve_squared(
                gram,
                &self.covariances,
                weights,
                goal,
                point,
                self.control,
            )?,
        )
    }

    /// A Gram matrix is rebuilt only when the steps that its age has cost would have paid for it.
    fn update_curvature(&mut self, weights: &Weights, state: &State, is_urgent: bool) {
        let is_kept = !is_urgent
            && self.quadratic.uses_gram(&self.set, weights)
            && self.extra_steps <= self.set.len() / FEATURES_PER_STEP;
        if self.rows.loss == Loss::Logistic && !is_kept {
            self.quadratic.set_curvature(Curvature::new(
                state.expansion.curvatures.clone(),
                self.rows.design.centred,
            ));
            self.extra_steps = 0;
        }
    }

    /// Takes one step, halved until it does not raise the objective. Returns how far scores moved.
    fn step(
        &mut self,
        weights: &Weights,
        slack: Slack,
        point: &mut Point,
        state: &mut State,
    ) -> Result<f64, Error> {
        let mut coefficients = point.coefficients.clone();
        let intercept_step = self.quadratic.minimise(
            &self.set,
            weights,
            &mut coefficients,
            &state.expansion.residuals,
            &point.gradient,
            slack,
        )?;
        let step: Vec<f64> = coefficients
            .iter()
            .zip(&point.coefficients)
            .map(|(new, old)| new - old)
            .collect();
        let mut movement = vec![0.0; self.weights.len()];
        self.set.add_scores(intercept_step, &step, &mut movement);
        let mut length = 1.0;
        for _ in 0..MAX_HALVINGS {
            let mut scores = state.scores.clone();
            add_scaled(length, &movement, &mut scores);
            let trial = self.state(scores, weights, &coefficients);
            if trial.objective <= state.objective * (1.0 + 1e-13) + 1e-15 {
                (*state, point.coefficients) = (trial, coefficients);
                point.intercept += length * intercept_step;
                let moved = movement
                    .iter()
                    .zip(&self.weights)
                    .map(|(moved, &weight)| if weight > 0.0 { moved.abs() } else { 0.0 });
                return Ok(if self.rows.loss == Loss::Logistic {
                    moved.fold(0.0, f64::max)
                } else {
                    0.0
                });
            }
            length /= 2.0;
            coefficients.clone_from(&point.coefficients);
            add_scaled(length, &step, &mut coefficients);
        }
        Ok(0.0)
    }

    fn measure(&self, weights: &Weights, state: &State, point: &mut Point) {
        let residuals = &state.expansion.residuals;
        point.gradient = self.set.products(residuals);
        let intercept = if self.rows.design.centred {
            sum(residuals).abs()
        } else {
            0.0
        };
        point.kkt_residual = weights
            .kkt_residual(&point.coefficients, &point.gradient)
            .max(intercept);
    }
}

impl Model for Newton<'_> {
    fn members(&self) -> &[(usize, Spread)] {
        &self.set.members
    }

    fn outside(&self) -> Vec<(usize, f64)> {
        self.outside
            .iter()
            .map(|&feature| (feature, self.spreads[feature].0.deviation))
            .collect()
    }

    fn extend(&mut self, features: &[usize]) -> Result<(), Error> {
        for &feature in features {
            self.control.check()?;
            self.set.push(self.rows.design, feature, &self.weights);
            self.spreads[feature] = (self.set.members[self.set.len() - 1].1, 0.0);
        }
        self.outside
            .retain(|&feature| self.spreads[feature].1 > 0.0);
        Ok(())
    }

    fn can_diverge(&self) -> bool {
        self.rows.loss == Loss::Logistic
    }

    fn solve(&mut self, weights: &Weights, goal: Goal, point: &mut Point) -> Result<(), Error> {
        if self.rows.loss == Loss::Squared && self.quadratic.uses_gram(&self.set, weights) {
            return self.solve_from_gram(weights, goal, point);
        }
        let mut state = self.state(self.scores(point), weights, &point.coefficients);
        self.measure(weights, &state, point);
        let (mut contraction, mut movement, mut idle_steps) = (0.0, 0.0, 0);
        for step in 0..MAX_STEPS {
            if point.kkt_residual <= 10.0 * EXACT || idle_steps == MAX_IDLE_STEPS {
                break;
            }
            let slack = Slack {
                objective: goal.tolerance * state.objective,
                kkt_residual: goal.kkt_residual,
            };
            self.extra_steps = self.extra_steps.saturating_add(step.min(1));
            self.update_curvature(weights, &state, contraction > 0.5 || goal.may_diverge);
            let (objective, residual) = (state.objective, point.kkt_residual);
            movement = self.step(weights, slack, point, &mut state)?;
            self.measure(weights, &state, point);
            contraction = point.kkt_residual / residual;
            // Near the optimum, the objective's excess goes with the square of the residual.
            let gain = objective - state.objective;
            let is_close = gain * contraction.powi(2)
                <= SAFETY * slack.objective * (1.0 - contraction.min(0.9))
                || (self.rows.loss == Loss::Squared
                    && !self.quadratic.is_exact(&self.set, weights));
            if is_close && point.kkt_residual <= goal.kkt_residual {
                break;
            }
            idle_steps = if gain <= 0.0 && contraction > 0.9 {
                idle_steps + 1
            } else {
                0
            };
        }
        point.diverges = goal.may_diverge && movement > RUNAWAY_SCORE;
        point.scores = state.scores;
        point.residuals = state.expansion.residuals;
        Ok(())
    }

    fn evaluate(&mut self, points: &mut [Point], screens: bool) -> Outside {
        let screens = screens && !self.outside.is_empty();
        let Rows {
            loss,
            target,
            screen,
            design,
            ..
        } = self.rows;
        let mut vectors = Vec::new();
        for point in points
            .iter_mut()
            .filter(|_| screens || self.held_out.is_some())
        {
            if point.scores.is_empty() {
                point.scores = self.scores(point);
                point.residuals = loss.expand(target, &self.weights, &point.scores).residuals;
            }
            if let Some(held_out) = &self.held_out {
                point.held_out_loss = loss.expand(target, held_out, &point.scores).value;
            }
            let mut residuals = std::mem::take(&mut point.residuals);
            if design.centred {
                add_scaled(-sum(&residuals), &self.weights, &mut residuals);
            }
            vectors.push(residuals);
        }
        points
            .iter_mut()
            .for_each(|point| (point.scores, point.residuals) = Default::default());
        if !screens {
            return Outside::default();
        }
        let mut gradients = screen.products(&vectors, &self.outside);
        for (gradients, &feature) in gradients.iter_mut().zip(&self.outside) {
            *gradients = gradients.map(|product| product * self.spreads[feature].1);
        }
        // By Cauchy-Schwarz, no standardised gradient exceeds this.
        let bound: f64 = vectors[0]
            .iter()
            .zip(&self.weights)
            .map(|(residual, &weight)| {
                if weight > 0.0 {
                    residual * residual / weight
                } else {
                    0.0
                }
            })
            .sum();
        Outside {
            features: self.outside.clone(),
            gradients,
            error: 1e-5 * bound.sqrt(),
        }
    }
}
