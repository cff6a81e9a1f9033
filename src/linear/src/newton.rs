//! Any loss on the rows, by proximal Newton steps on a working set.

use groves_runtime::Control;

use crate::active_set::EXACT;
use crate::error::Error;
use crate::kernels::{add_scaled, dot, sum};
use crate::loss::Loss;
use crate::model::{Goal, Model, Outside, Point};
use crate::penalty::{Spread, Weights};
use crate::quadratic::Quadratic;
use crate::rows::{Expansion, Rows, Wanted};
use crate::sweeps::Slack;
use crate::working_set::{Curvature, WorkingSet};

const MAX_STEPS: usize = 200;
const MAX_HALVINGS: usize = 60;
/// Steps in a row that neither lower the objective nor the residual: rounding has set in.
const MAX_IDLE_STEPS: usize = 3;
/// The share of the tolerance that the estimated distance from the optimum may take.
const SAFETY: f64 = 0.05;
/// The same for a guess that is kept without a step. It is small, so that paths stay smooth.
const GUESS_SAFETY: f64 = 1e-3;
/// The most that a standardised coefficient may move on a guessed gradient, with no line search.
const MAX_BLIND_STEP: f64 = 0.1;
/// Features whose Gram matrix costs as much as one step.
const FEATURES_PER_STEP: usize = 16;
/// A step that still moves a score this far, where the gradient has vanished, leads to infinity.
const RUNAWAY_SCORE: f64 = 0.5;
/// With at most this many features, and far more rows, screening would save less than it costs.
const FEW_FEATURES: usize = 32;
/// The rows per feature from which passes over them take most of the time.
const TALL: usize = 10;

pub(crate) struct Newton<'a> {
    rows: Rows<'a>,
    /// The log-odds that fit best without any feature, where they have a closed form.
    null_intercept: Option<f64>,
    /// Whether all features were in the working set from the start.
    is_complete: bool,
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

/// A move of the intercept and of the coefficients, and where the latter then lie.
struct Step {
    intercept: f64,
    slopes: Vec<f64>,
    coefficients: Vec<f64>,
}

/// A point with what the rows say of it.
struct State {
    expansion: Expansion,
    objective: f64,
}

impl<'a> Newton<'a> {
    /// `spreads` are the screen's, under the weights of `rows`.
    pub fn new(
        rows: Rows<'a>,
        spreads: Vec<(Spread, f64)>,
        control: &'a Control,
    ) -> Result<Self, Error> {
        let is_logistic = rows.loss == Loss::Logistic;
        let curvature = Curvature::new(rows.weights.to_vec(), rows.design.centred);
        let null_intercept = (is_logistic && rows.design.centred && rows.offset.is_none())
            .then(|| dot(rows.target, &rows.weights))
            .filter(|share| (1e-9..1.0 - 1e-9).contains(share))
            .map(|share| (share / (1.0 - share)).ln());
        let mut model = Self {
            null_intercept,
            is_complete: is_logistic
                && spreads.len() <= FEW_FEATURES.min(rows.weights.len() / TALL),
            outside: (0..spreads.len())
                .filter(|&feature| spreads[feature].1 > 0.0)
                .collect(),
            spreads,
            set: WorkingSet::default(),
            quadratic: Quadratic::new(curvature, rows.design.matrix.is_sparse(), control),
            covariances: Vec::new(),
            extra_steps: usize::MAX,
            control,
            rows,
        };
        let unscreened: Vec<usize> = model
            .outside
            .iter()
            .copied()
            .filter(|&feature| model.is_complete || model.spreads[feature].1.is_infinite())
            .collect();
        model.extend(&unscreened)?;
        Ok(model)
    }

    fn state(
        &self,
        weights: &Weights,
        intercept: f64,
        coefficients: &[f64],
        curvatures: bool,
    ) -> Result<State, Error> {
        let wanted = Wanted {
            gradient: true,
            residuals: !self.outside.is_empty() || !self.quadratic.is_exact(&self.set, weights),
            curvatures,
        };
        let expansion =
            self.rows
                .expand(&self.set, intercept, coefficients, wanted, self.control)?;
        Ok(State {
            objective: expansion.value + weights.value(coefficients),
            expansion,
        })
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
            dot(self.rows.target, &self.rows.weights) * self.quadratic.curvature.intercept_gain;
        if self.covariances.len() < self.set.len() {
            let residuals: Vec<f64> = self
                .rows
                .target
                .iter()
                .zip(&*self.rows.weights)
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
    fn is_curvature_due(&self, weights: &Weights, further_steps: usize) -> bool {
        let is_kept = self.quadratic.uses_gram(&self.set, weights)
            && self.extra_steps.saturating_add(further_steps)
                <= 1 + self.set.len() / FEATURES_PER_STEP;
        self.rows.loss == Loss::Logistic && !is_kept
    }

    fn update_curvature(
        &mut self,
        weights: &Weights,
        point: &Point,
        state: &mut State,
    ) -> Result<(), Error> {
        if state.expansion.curvatures.is_empty() {
            *state = self.state(weights, point.intercept, &point.coefficients, true)?;
        }
        let curvatures = std::mem::take(&mut state.expansion.curvatures);
        self.quadratic
            .set_curvature(Curvature::new(curvatures, self.rows.design.centred));
        self.extra_steps = 0;
        Ok(())
    }

    /// The step to the minimum of the quadratic approximation.
    fn propose(
        &mut self,
        weights: &Weights,
        slack: Slack,
        point: &Point,
        expansion: &Expansion,
    ) -> Result<Step, Error> {
        let mut coefficients = point.coefficients.clone();
        let intercept =
            self.quadratic
                .minimise(&self.set, weights, &mut coefficients, expansion, slack)?;
        let slopes = coefficients
            .iter()
            .zip(&point.coefficients)
            .map(|(new, old)| new - old)
            .collect();
        Ok(Step {
            intercept,
            slopes,
            coefficients,
        })
    }

    /// Steps on the gradient that the path predicts, which spares a pass over many rows. Unlike
    /// the prediction alone, this follows a change of support and corrects earlier errors.
    fn improve_guess(
        &mut self,
        weights: &Weights,
        goal: Goal,
        point: &mut Point,
    ) -> Result<bool, Error> {
        let is_worthwhile = self.rows.loss == Loss::Logistic
            && !goal.may_diverge
            && self.set.len() * TALL <= self.rows.weights.len()
            && [point.gradient.len(), self.quadratic.gram.len()] == [self.set.len(); 2]
            && self.extra_steps < usize::MAX
            && self.quadratic.uses_gram(&self.set, weights);
        if !is_worthwhile {
            return Ok(false);
        }
        let guess = Expansion {
            total: point.intercept_gradient,
            gradient: std::mem::take(&mut point.gradient),
            ..Expansion::default()
        };
        let slack = Slack {
            objective: 0.0,
            kkt_residual: goal.certified(),
        };
        let step = self.propose(weights, slack, point, &guess)?;
        let is_small = step
            .slopes
            .iter()
            .all(|slope| slope.abs() <= MAX_BLIND_STEP);
        if is_small {
            (point.intercept, point.coefficients) =
                (point.intercept + step.intercept, step.coefficients);
        }
        Ok(is_small)
    }

    /// Takes the step, halved until it does not raise the objective. Returns whether that happened.
    fn take(
        &self,
        step: &Step,
        weights: &Weights,
        point: &mut Point,
        state: &mut State,
        curvatures: bool,
    ) -> Result<bool, Error> {
        let mut coefficients = step.coefficients.clone();
        let mut length = 1.0;
        for _ in 0..MAX_HALVINGS {
            let intercept = point.intercept + length * step.intercept;
            let trial = self.state(weights, intercept, &coefficients, curvatures)?;
            if trial.objective <= state.objective * (1.0 + 1e-13) + 1e-15 {
                (*state, point.intercept, point.coefficients) = (trial, intercept, coefficients);
                return Ok(true);
            }
            length /= 2.0;
            coefficients.clone_from(&point.coefficients);
            add_scaled(length, &step.slopes, &mut coefficients);
        }
        Ok(false)
    }

    fn runs_away(&self, step: &Step) -> bool {
        let mut movement = vec![0.0; self.rows.weights.len()];
        self.set
            .add_scores(step.intercept, &step.slopes, &mut movement);
        (movement.iter().zip(&*self.rows.weights))
            .any(|(moved, &weight)| weight > 0.0 && moved.abs() > RUNAWAY_SCORE)
    }

    fn measure(&self, weights: &Weights, state: &State, point: &mut Point) {
        point.gradient.clone_from(&state.expansion.gradient);
        point.intercept_gradient = state.expansion.total;
        let intercept = if self.rows.design.centred {
            state.expansion.total.abs()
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
            self.set.push(self.rows.design, feature, &self.rows.weights);
            self.spreads[feature] = (self.set.members[self.set.len() - 1].1, 0.0);
        }
        self.outside
            .retain(|&feature| self.spreads[feature].1 > 0.0);
        Ok(())
    }

    fn can_diverge(&self) -> bool {
        self.rows.loss == Loss::Logistic
    }

    /// Small steps keep a working set small, but each costs passes over the rows.
    fn needs_small_steps(&self) -> bool {
        !self.is_complete
    }

    fn solve(&mut self, weights: &Weights, goal: Goal, point: &mut Point) -> Result<(), Error> {
        if self.rows.loss == Loss::Squared && self.quadratic.uses_gram(&self.set, weights) {
            point.is_expanded = false;
            return self.solve_from_gram(weights, goal, point);
        }
        let is_guessed = self.improve_guess(weights, goal, point)?;
        if point.coefficients.iter().all(|&value| value == 0.0) {
            point.intercept = self.null_intercept.unwrap_or(point.intercept);
        }
        let may_diverge = goal.may_diverge && self.can_diverge();
        let is_due = may_diverge || self.is_curvature_due(weights, 0);
        let mut state = self.state(weights, point.intercept, &point.coefficients, is_due)?;
        self.measure(weights, &state, point);
        let (mut contraction, mut last_step, mut idle_steps) = (0.0, None, 0);
        for step in 0..MAX_STEPS {
            if point.kkt_residual <= 10.0 * EXACT || idle_steps == MAX_IDLE_STEPS {
                break;
            }
            let slack = Slack {
                objective: goal.tolerance * state.objective,
                kkt_residual: goal.kkt_residual,
            };
            self.extra_steps = self.extra_steps.saturating_add(step.min(1));
            let is_urgent = may_diverge || (contraction > 0.5 && self.rows.loss == Loss::Logistic);
            if is_urgent || self.is_curvature_due(weights, 0) {
                self.update_curvature(weights, point, &mut state)?;
            }
            let (objective, residual) = (state.objective, point.kkt_residual);
            let is_due = may_diverge || self.is_curvature_due(weights, 1);
            let proposal = self.propose(weights, slack, point, &state.expansion)?;
            // The objective cannot fall by more than the residual times the step's length.
            let length: f64 = proposal.slopes.iter().map(|slope| slope.abs()).sum();
            if is_guessed
                && step == 0
                && residual <= goal.kkt_residual
                && residual * (length + proposal.intercept.abs()) <= GUESS_SAFETY * slack.objective
            {
                break;
            }
            last_step = self
                .take(&proposal, weights, point, &mut state, is_due)?
                .then_some(proposal);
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
        point.diverges = may_diverge && last_step.is_some_and(|step| self.runs_away(&step));
        keep(state.expansion, point);
        Ok(())
    }

    fn evaluate(&mut self, points: &mut [Point], screens: bool) -> Result<Outside, Error> {
        let screens = screens && !self.outside.is_empty();
        let Rows { screen, design, .. } = self.rows;
        let wanted = Wanted {
            gradient: false,
            residuals: screens,
            curvatures: false,
        };
        let mut vectors = Vec::new();
        for point in points {
            if !point.is_expanded && (screens || self.rows.held_out.is_some()) {
                let (intercept, slopes) = (point.intercept, &point.coefficients);
                keep(
                    self.rows
                        .expand(&self.set, intercept, slopes, wanted, self.control)?,
                    point,
                );
            }
            let mut residuals = std::mem::take(&mut point.residuals);
            if design.centred && screens {
                add_scaled(-sum(&residuals), &self.rows.weights, &mut residuals);
            }
            vectors.push(residuals);
            point.is_expanded = false;
        }
        if !screens {
            return Ok(Outside::default());
        }
        let mut gradients = screen.products(&vectors, &self.outside);
        for (gradients, &feature) in gradients.iter_mut().zip(&self.outside) {
            *gradients = gradients.map(|product| product * self.spreads[feature].1);
        }
        // By Cauchy-Schwarz, no standardised gradient exceeds this.
        let bound: f64 = vectors[0]
            .iter()
            .zip(&*self.rows.weights)
            .map(|(residual, &weight)| {
                if weight > 0.0 {
                    residual * residual / weight
                } else {
                    0.0
                }
            })
            .sum();
        Ok(Outside {
            features: self.outside.clone(),
            gradients,
            error: 1e-5 * bound.sqrt(),
        })
    }
}

fn keep(expansion: Expansion, point: &mut Point) {
    (point.held_out_loss, point.residuals) = (expansion.held_out_loss, expansion.residuals);
    point.is_expanded = true;
}
