//! The path driver: warm starts down the penalties, on a working set that grows as needed.

use crate::active_set::EXACT;
use crate::error::Error;
use crate::frontier::Frontier;
use crate::model::{Goal, Model, Point};
use crate::penalty::{Penalty, Spread, Weights};
use crate::screen::BATCH;
use crate::solutions::Path;

/// The least ratio between penalties that are solved in turn, and the least spanned by a batch.
const MIN_STEP: f64 = 0.7;
/// Steps are inserted only down to this share of the largest useful penalty.
const MIN_STEPPED: f64 = 1e-4;
/// Keeps the refit finite where its features separate the classes.
const RELAXED_RIDGE: f64 = 1e-8;
/// A solver stops where rounding does, which is later among near-duplicate features.
const ROUNDING: f64 = 1e3 * EXACT;

pub(crate) struct Driver<'a> {
    model: &'a mut dyn Model,
    penalty: Penalty<'a>,
    tolerance: f64,
    /// The working set's penalty at α = 1.
    unit_weights: Weights,
    frontier: Frontier,
    /// The last two solutions.
    recent: [Point; 2],
    /// The least α at which all penalised coefficients are zero.
    pub largest_alpha: f64,
    pub ridge_scale: RidgeScale,
}

/// Over the penalised features, summaries of the α at which the ridge alone halves a coefficient.
#[derive(Clone, Copy)]
pub(crate) struct RidgeScale {
    pub trace: f64,
    pub mean: f64,
    pub least: f64,
}

impl<'a> Driver<'a> {
    /// Fits the unpenalised features alone.
    pub fn new(
        model: &'a mut dyn Model,
        penalty: Penalty<'a>,
        tolerance: f64,
    ) -> Result<Self, Error> {
        let mut thresholds = vec![f64::INFINITY; penalty.factors.len()];
        let (mut trace, mut count, mut least) = (0.0, 0.0_f64, f64::INFINITY);
        let members = model
            .members()
            .iter()
            .map(|(feature, spread)| (*feature, spread.deviation));
        let outside = model.outside();
        for (feature, deviation) in members.chain(outside.iter().copied()) {
            let (l1, l2) = penalty.weights(feature, deviation);
            thresholds[feature] = l1;
            if l2 > 0.0 {
                (trace, count, least) = (trace + l2.recip(), count + 1.0, least.min(l2.recip()));
            }
        }
        let unscreened: Vec<usize> = outside
            .iter()
            .map(|entry| entry.0)
            .filter(|&feature| thresholds[feature] == 0.0)
            .collect();
        let mut driver = Self {
            model,
            penalty,
            tolerance,
            unit_weights: Weights::default(),
            frontier: Frontier::new(thresholds),
            recent: Default::default(),
            largest_alpha: 0.0,
            ridge_scale: RidgeScale {
                trace,
                mean: trace / count.max(1.0),
                least,
            },
        };
        driver.extend(&unscreened)?;
        driver.start()?;
        Ok(driver)
    }

    fn start(&mut self) -> Result<(), Error> {
        let mut point = self.solve_unpenalised(Point::default())?;
        let outside = self
            .model
            .evaluate(std::slice::from_mut(&mut point), true)?;
        self.frontier.remember(&outside, 1, false);
        // The first to enter are brought in, so that the largest α comes from exact gradients.
        let leaders = self.frontier.leaders(outside.error);
        if !leaders.is_empty() {
            self.extend(&leaders)?;
            point = self.solve_unpenalised(point)?;
        }
        let entries = (point.gradient.iter().zip(&self.unit_weights.l1))
            .filter(|(gradient, l1)| **l1 > 0.0 && gradient.abs() > EXACT);
        self.largest_alpha = entries
            .map(|(gradient, l1)| gradient.abs() / l1)
            .fold(0.0, f64::max);
        (point.alpha, point.residuals) = (self.largest_alpha, Vec::new());
        self.recent = [point.clone(), point];
        Ok(())
    }

    fn solve(&mut self, weights: &Weights, goal: Goal, point: &mut Point) -> Result<(), Error> {
        point.coefficients.resize(weights.l1.len(), 0.0);
        self.model.solve(weights, goal, point)?;
        point.converged = point.kkt_residual <= goal.kkt_residual.max(ROUNDING);
        Ok(())
    }

    fn solve_unpenalised(&mut self, mut point: Point) -> Result<Point, Error> {
        let members = self.model.members().iter().zip(&self.unit_weights.l1);
        let is_free = |(&(feature, _), l1): (&(usize, Spread), &f64)| {
            self.penalty.factors[feature] == 0.0 && l1.is_finite()
        };
        let l1: Vec<f64> = members
            .map(|member| if is_free(member) { 0.0 } else { f64::INFINITY })
            .collect();
        let (weights, diverged) = (
            Weights {
                l2: vec![0.0; l1.len()],
                l1,
            },
            point.diverges,
        );
        self.solve(&weights, self.goal(0.0, true), &mut point)?;
        point.diverges |= diverged;
        Ok(point)
    }

    fn extend(&mut self, features: &[usize]) -> Result<(), Error> {
        self.model.extend(features)?;
        for &(feature, spread) in &self.model.members()[self.unit_weights.l1.len()..] {
            let (l1, l2) = self.penalty.weights(feature, spread.deviation);
            self.unit_weights.l1.push(l1);
            self.unit_weights.l2.push(l2);
            self.frontier.thresholds[feature] = f64::INFINITY;
        }
        Ok(())
    }

    /// The excess in the objective goes with the square of the residual, and is itself about
    /// residual / α at worst. The first sets the goal along a path, and the second `is_strict`.
    fn goal(&self, alpha: f64, is_strict: bool) -> Goal {
        let Penalty {
            l1_ratio,
            target_scale,
            standardize,
            ..
        } = self.penalty;
        let weights = self
            .unit_weights
            .l1
            .iter()
            .zip(&self.unit_weights.l2)
            .map(|(l1, l2)| l1 + l2);
        let least = weights.filter(|&weight| weight > 0.0).fold(
            if standardize {
                l1_ratio / target_scale + 1.0 - l1_ratio
            } else {
                f64::MAX
            },
            f64::min,
        );
        let share = if is_strict {
            self.tolerance / 2.0
        } else {
            self.tolerance.sqrt()
        };
        Goal {
            tolerance: self.tolerance,
            kkt_residual: (share * (alpha * least).min(0.1)).max(EXACT),
            may_diverge: alpha == 0.0,
        }
    }

    fn weights_at(&self, alpha: f64) -> Weights {
        let scaled = |weights: &[f64]| {
            weights
                .iter()
                .map(|&weight| {
                    if weight.is_finite() {
                        alpha * weight
                    } else {
                        weight
                    }
                })
                .collect()
        };
        Weights {
            l1: scaled(&self.unit_weights.l1),
            l2: scaled(&self.unit_weights.l2),
        }
    }

    /// Solves for decreasing `alphas`. With `relaxes`, each solution is refitted on its support.
    pub fn run(mut self, alphas: &[f64], relaxes: bool) -> Result<Path, Error> {
        let (mut solutions, starts_separable) = (Vec::new(), self.recent[1].diverges);
        let steps = self.with_steps_between(alphas);
        let mut rest = &steps[..];
        while let Some(&(first, _)) = rest.first() {
            let near = rest
                .iter()
                .take(BATCH)
                .take_while(|(alpha, _)| *alpha > first * MIN_STEP);
            let (batch, later) = rest.split_at(near.count().max(1));
            let points = self
                .solve_batch(batch, alphas.len() == 1)?
                .into_iter()
                .zip(batch);
            solutions
                .extend(points.filter_map(|(point, &(_, is_wanted))| is_wanted.then_some(point)));
            rest = later;
        }
        if relaxes {
            solutions
                .iter_mut()
                .try_for_each(|point| self.relax(point))?;
        }
        let mut path = Path::new(&solutions, self.model.members());
        path.separable |= starts_separable;
        Ok(path)
    }

    /// Each penalty to solve, and whether it was asked for.
    fn with_steps_between(&self, alphas: &[f64]) -> Vec<(f64, bool)> {
        if !self.model.needs_small_steps() {
            return alphas.iter().map(|&alpha| (alpha, true)).collect();
        }
        let (mut steps, mut next) = (Vec::new(), self.largest_alpha * MIN_STEP);
        for &alpha in alphas {
            while next > alpha * 1.05 && next > self.largest_alpha * MIN_STEPPED {
                steps.push((next, false));
                next *= MIN_STEP;
            }
            steps.push((alpha, true));
            next = next.min(alpha * MIN_STEP);
        }
        steps
    }

    /// Solves and screens, and then repeats from the first point at which a feature was missing.
    fn solve_batch(&mut self, batch: &[(f64, bool)], is_single: bool) -> Result<Vec<Point>, Error> {
        let alphas: Vec<f64> = batch.iter().map(|step| step.0).collect();
        let last_alpha = alphas[alphas.len() - 1];
        let reach = reach(&self.recent[0], &self.recent[1], last_alpha).min(BATCH as f64 + 1.0);
        let mut joining = self
            .frontier
            .expected(last_alpha, reach, self.unit_weights.l1.len());
        let (mut points, mut n_final) = (Vec::new(), 0);
        loop {
            self.extend(&joining)?;
            for (index, &(alpha, is_wanted)) in batch.iter().enumerate().skip(n_final) {
                if index == points.len() {
                    points.push(predict(&self.recent, &points, alpha));
                }
                self.solve(
                    &self.weights_at(alpha),
                    self.goal(alpha, is_single && is_wanted),
                    &mut points[index],
                )?;
            }
            let outside = self.model.evaluate(&mut points[n_final..], true)?;
            let (n_clean, violators) =
                self.frontier
                    .violators(&outside, &alphas[n_final..], self.unit_weights.l1.len());
            (n_final, joining) = (n_final + n_clean, violators);
            if n_final == batch.len() {
                self.frontier
                    .remember(&outside, n_clean, n_clean == batch.len());
                for point in &points[points.len().saturating_sub(2)..] {
                    self.recent = [std::mem::take(&mut self.recent[1]), point.clone()];
                }
                return Ok(points);
            }
        }
    }

    /// Refits without the L1 term on the features that the point selected.
    fn relax(&mut self, point: &mut Point) -> Result<(), Error> {
        let mut weights = self.weights_at(point.alpha);
        let floor = if self.model.can_diverge() {
            RELAXED_RIDGE
        } else {
            0.0
        };
        weights.l2.iter_mut().for_each(|l2| *l2 += floor);
        for (index, l1) in weights.l1.iter_mut().enumerate() {
            let is_selected = point
                .coefficients
                .get(index)
                .is_some_and(|&value| value != 0.0);
            *l1 = if is_selected { 0.0 } else { f64::INFINITY };
        }
        let goal = Goal {
            may_diverge: false,
            ..self.goal(0.0, true)
        };
        self.solve(&weights, goal, point)?;
        self.model.evaluate(std::slice::from_mut(point), false)?;
        Ok(())
    }
}

/// How many of the last steps lead on to `alpha`.
fn reach(older: &Point, newer: &Point, alpha: f64) -> f64 {
    let reach = (newer.alpha - alpha) / (older.alpha - newer.alpha);
    if reach.is_finite() {
        reach.max(0.0)
    } else {
        0.0
    }
}

/// Continues the last step. A lasso's path is linear in α until its support changes.
fn predict(recent: &[Point; 2], batch: &[Point], alpha: f64) -> Point {
    let mut latest = recent.iter().chain(batch).rev();
    let (newer, older) = (
        latest.next().unwrap_or(&recent[1]),
        latest.next().unwrap_or(&recent[0]),
    );
    let reach = reach(older, newer, alpha).min(1.0);
    let onward = |new: f64, old: f64| new + reach * (new - old);
    let earlier = older.coefficients.iter().chain(std::iter::repeat(&0.0));
    let coefficients = newer.coefficients.iter().zip(earlier).map(|(new, old)| {
        let value = onward(*new, *old);
        if value * new > 0.0 { value } else { 0.0 }
    });
    let gradients = newer.gradient.iter().zip(&older.gradient);
    Point {
        alpha,
        intercept: onward(newer.intercept, older.intercept),
        coefficients: coefficients.collect(),
        gradient: gradients.map(|(&new, &old)| onward(new, old)).collect(),
        intercept_gradient: onward(newer.intercept_gradient, older.intercept_gradient),
        ..Point::default()
    }
}
