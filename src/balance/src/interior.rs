//! A primal-dual interior-point method, for problems close to a linear programme.
//!
//! The variables are the weights γ and the excess e. The inequalities come in four groups:
//! δ + e − Zᵀγ ≥ 0, δ + e + Zᵀγ ≥ 0, γ ≥ 0 and, with a cap, cap − γ ≥ 0. Steps are Mehrotra's,
//! reduced to a system in the multipliers of a working set of columns.

use groves_linear::cholesky::Cholesky;
use groves_linear::kernels::{add_scaled, dot, sum};
use groves_runtime::Cancelled;

use crate::curvature::Curvature;
use crate::problem::{Solution, Task, gap_and_cost, largest, pick, place, violators};
use crate::simplex::Simplex;

const MAX_STEPS: usize = 150;
/// Rounds of iterative refinement, which undo the factor's damping.
const REFINEMENTS: usize = 2;
/// A column's slack below this share of the excess would drown in the rounding of its imbalance.
const VANISHING: f64 = 1e-6;

/// Grows the working set from `attempt`'s until no other column is worse than its worst.
pub(crate) fn solve(task: Task, mut attempt: Solution) -> Result<Solution, Cancelled> {
    let mut columns: Vec<usize> = (0..attempt.multipliers.len())
        .filter(|&column| attempt.multipliers[column] != 0.0)
        .collect();
    let mut threshold = -1.0;
    loop {
        let limit = columns.len().max(256);
        let joining = violators(&attempt.imbalances, &columns, threshold / 2.0, limit);
        columns.extend(joining);
        let n_earlier = attempt.n_steps;
        attempt = Interior::new(task, &columns).run()?;
        attempt.n_steps += n_earlier;
        threshold = largest(&pick(&attempt.imbalances, &columns));
        if attempt.gap <= task.goal || largest(&attempt.imbalances) <= threshold {
            return Ok(attempt);
        }
    }
}

fn differences(upper: &[f64], lower: &[f64]) -> Vec<f64> {
    upper.iter().zip(lower).map(|(a, b)| a - b).collect()
}

/// A point, or a step from one.
#[derive(Clone)]
struct Iterate {
    weights: Vec<f64>,
    excess: f64,
    slacks: Vec<f64>,
    duals: Vec<f64>,
}

impl Iterate {
    fn advance(&mut self, length: f64, step: &Self) {
        add_scaled(length, &step.weights, &mut self.weights);
        self.excess += length * step.excess;
        add_scaled(length, &step.slacks, &mut self.slacks);
        add_scaled(length, &step.duals, &mut self.duals);
    }

    /// The longest step that leaves no slack or dual negative.
    fn room(&self, step: &Self) -> f64 {
        let values = self.slacks.iter().chain(&self.duals);
        let pairs = values.zip(step.slacks.iter().chain(&step.duals));
        let steepest = pairs.fold(0.0, |most, (value, change)| (-change / value).max(most));
        f64::recip(steepest)
    }

    fn mean_product(&self) -> f64 {
        dot(&self.slacks, &self.duals) / self.slacks.len() as f64
    }
}

/// The factored system of one step.
struct System {
    /// Each inequality's dual over its slack.
    ratios: Vec<f64>,
    /// The inverse of each weight's curvature.
    spans: Vec<f64>,
    /// Per column, the sum of its two ratios, and their difference over that.
    totals: Vec<f64>,
    tilts: Vec<f64>,
    /// The curvature of the excess.
    stiffness: f64,
    factor: Cholesky,
}

struct Interior<'a> {
    task: Task<'a>,
    columns: &'a [usize],
    point: Iterate,
}

impl<'a> Interior<'a> {
    fn new(task: Task<'a>, columns: &'a [usize]) -> Self {
        let n_rows = task.deviations.n_rows;
        let weights = vec![1.0 / n_rows as f64; n_rows];
        let imbalances = pick(&task.deviations.imbalances(&weights), columns);
        let excess =
            2.0 * largest(&imbalances) + (task.penalty.strength * n_rows as f64).powf(-0.5);
        let point = Iterate {
            weights,
            excess,
            slacks: Vec::new(),
            duals: Vec::new(),
        };
        let mut this = Self {
            task,
            columns,
            point,
        };
        this.point.slacks = this.margins(&this.point, 1.0);
        let product = task.penalty.strength * excess * excess / (2 * columns.len()) as f64;
        this.point.duals = this
            .point
            .slacks
            .iter()
            .map(|slack| product / slack)
            .collect();
        this
    }

    /// The inequalities' left sides. `constants` is 1 for a point and 0 for a step.
    fn margins(&self, at: &Iterate, constants: f64) -> Vec<f64> {
        let imbalances = pick(&self.task.deviations.imbalances(&at.weights), self.columns);
        let bound = at.excess + constants * self.task.penalty.tolerance;
        let mut margins: Vec<f64> = imbalances.iter().map(|value| bound - value).collect();
        margins.extend(imbalances.iter().map(|value| bound + value));
        margins.extend(&at.weights);
        if self.task.simplex.cap < 1.0 {
            let cap = constants * self.task.simplex.cap;
            margins.extend(at.weights.iter().map(|weight| cap - weight));
        }
        margins
    }

    /// Splits one value per inequality into the four groups.
    fn groups<'v>(&self, values: &'v [f64]) -> [&'v [f64]; 4] {
        let (upper, rest) = values.split_at(self.columns.len());
        let (lower, rest) = rest.split_at(self.columns.len());
        let (floors, caps) = rest.split_at(self.task.deviations.n_rows);
        [upper, lower, floors, caps]
    }

    fn scores(&self, multipliers: &[f64]) -> Vec<f64> {
        let deviations = self.task.deviations;
        deviations.scores(&place(multipliers, self.columns, deviations.n_columns()))
    }

    fn run(mut self) -> Result<Solution, Cancelled> {
        let (mut best, mut best_gap) = self.certify();
        for n_steps in 1..=MAX_STEPS {
            let system = self.system()?;
            let (point, mean) = (&self.point, self.point.mean_product());
            let affine = self.direction(&system, &vec![0.0; point.slacks.len()])?;
            let mut reached = point.clone();
            reached.advance(point.room(&affine).min(1.0), &affine);
            let centre = mean * (reached.mean_product() / mean).powi(3).clamp(1e-3, 1.0);
            let second_order = affine.slacks.iter().zip(&affine.duals);
            let products: Vec<f64> = second_order
                .map(|(slack, dual)| centre - slack * dual)
                .collect();
            let step = self.direction(&system, &products)?;
            self.point
                .advance((0.99 * self.point.room(&step)).min(1.0), &step);
            let (solution, gap) = self.certify();
            if gap < best_gap {
                (best, best_gap) = (
                    Solution {
                        n_steps,
                        ..solution
                    },
                    gap,
                );
            }
            if best_gap <= self.task.goal || !gap.is_finite() {
                break;
            }
        }
        Ok(best)
    }

    /// The current solution, and its gap if there were no columns but the working set.
    fn certify(&self) -> (Solution, f64) {
        let Task {
            deviations,
            simplex,
            penalty,
            ..
        } = self.task;
        let [upper, lower, ..] = self.groups(&self.point.duals);
        let own = differences(upper, lower);
        // Rescaling removes what rounding has left of the constraints.
        let base: Vec<f64> = self
            .point
            .weights
            .iter()
            .map(|weight| weight.max(1e-100))
            .collect();
        let rescaled = Simplex {
            base: &base,
            ..simplex
        }
        .project(vec![1.0; base.len()]);
        let weights = rescaled.weights;
        let best = simplex.project(self.scores(&own));
        let shortfall = simplex.divergence(&weights, &best).abs();
        let is_feasible = best.is_feasible && rescaled.is_feasible;
        let relative = |multipliers: &[f64], imbalances: &[f64]| {
            let (gap, cost) = gap_and_cost(penalty, multipliers, imbalances);
            let gap = (gap + shortfall) / (cost + simplex.cost(&weights));
            if is_feasible { gap } else { f64::MAX }
        };
        let multipliers = place(&own, self.columns, deviations.n_columns());
        let imbalances = deviations.imbalances(&weights);
        let own_gap = relative(&own, &pick(&imbalances, self.columns));
        let gap = relative(&multipliers, &imbalances);
        (
            Solution {
                weights,
                multipliers,
                imbalances,
                gap,
                n_steps: 0,
            },
            own_gap,
        )
    }

    fn system(&self) -> Result<System, Cancelled> {
        let Task {
            deviations,
            simplex,
            penalty,
            control,
            ..
        } = self.task;
        let pairs = self.point.duals.iter().zip(&self.point.slacks);
        let ratios: Vec<f64> = pairs.map(|(dual, slack)| dual / slack).collect();
        let [upper, lower, floors, caps] = self.groups(&ratios);
        let spans: Vec<f64> = (0..floors.len())
            .map(|row| {
                (simplex.base[row].recip() + floors[row] + caps.get(row).unwrap_or(&0.0)).recip()
            })
            .collect();
        let total_span = sum(&spans);
        let means: Vec<f64> = deviations
            .imbalances(&spans)
            .iter()
            .map(|sum| sum / total_span)
            .collect();
        let mut curvature = Curvature::new(deviations, &spans, control);
        curvature.update(&[], self.columns, (0..spans.len()).collect(), &means)?;
        let mut hessian = Vec::new();
        curvature.write_hessian(1.0, &mut hessian);

        let size = self.columns.len();
        let totals: Vec<f64> = (0..size).map(|j| upper[j] + lower[j]).collect();
        let tilts: Vec<f64> = (0..size)
            .map(|j| (upper[j] - lower[j]) / totals[j])
            .collect();
        let stiffness = penalty.strength
            + (0..size)
                .map(|j| 4.0 * upper[j] * (lower[j] / totals[j]))
                .sum::<f64>();
        let mut factor = Cholesky::default();
        factor.extend(size, |row, column| {
            let own = if row == column {
                totals[row].recip()
            } else {
                0.0
            };
            hessian[row * size + column] + own + tilts[row] * tilts[column] / stiffness
        });
        Ok(System {
            ratios,
            spans,
            totals,
            tilts,
            stiffness,
            factor,
        })
    }

    /// The Newton step towards slack·dual = `products`, solved again for what each solve leaves.
    fn direction(&self, system: &System, products: &[f64]) -> Result<Iterate, Cancelled> {
        let point = &self.point;
        let mut step = point.clone();
        step.advance(-1.0, point);
        let margins = self.margins(point, 1.0);
        for _ in 0..=REFINEMENTS {
            self.task.control.check()?;
            let mut reached = point.clone();
            reached.advance(1.0, &step);
            let moved = self.margins(&step, 0.0);
            // What each dual would lack of its linearised condition if no variable moved further.
            let lacks: Vec<f64> = (0..products.len())
                .map(|k| {
                    let slack_change = margins[k] - point.slacks[k] + moved[k];
                    products[k] / point.slacks[k]
                        - reached.duals[k]
                        - system.ratios[k] * slack_change
                })
                .collect();
            step.advance(1.0, &self.correction(system, &reached, &lacks));
        }
        // From complementarity, which stays accurate for the slacks that are vanishing.
        let moved = self.margins(&step, 0.0);
        for k in 0..products.len() {
            step.slacks[k] = if point.slacks[k] < VANISHING * point.excess.abs()
                && k < 2 * self.columns.len()
            {
                (products[k] / point.slacks[k] - point.duals[k] - step.duals[k]) / system.ratios[k]
            } else {
                margins[k] - point.slacks[k] + moved[k]
            };
        }
        Ok(step)
    }

    /// The downhill slope of the Lagrangian in each weight, once the bounds' duals have their lacks.
    fn forces(&self, spans: &[f64], at: &Iterate, lacks: &[f64]) -> Vec<f64> {
        let [upper, lower, floors, caps] = self.groups(&at.duals);
        let [_, _, floor_lacks, cap_lacks] = self.groups(lacks);
        let mut forces = self.scores(&differences(upper, lower));
        for (row, force) in forces.iter_mut().enumerate() {
            let capped = caps.get(row).map_or(0.0, |dual| dual + cap_lacks[row]);
            let own = at.weights[row] / self.task.simplex.base[row];
            *force += floors[row] + floor_lacks[row] - capped - own;
        }
        // The multiplier of Σγ = 1 is eliminated by centring. It can be huge, so most goes here.
        let level = dot(spans, &forces) / sum(spans);
        forces.iter().map(|force| force - level).collect()
    }

    /// Restores stationarity at `at`, while each dual moves by its lack less ratio·Δmargin.
    fn correction(&self, system: &System, at: &Iterate, lacks: &[f64]) -> Iterate {
        let System {
            spans,
            totals,
            tilts,
            stiffness,
            ..
        } = system;
        let size = self.columns.len();
        let [upper, lower, floors, caps] = self.groups(&at.duals);
        let [upper_lacks, lower_lacks, floor_lacks, cap_lacks] = self.groups(lacks);
        let [upper_ratios, lower_ratios, floor_ratios, cap_ratios] = self.groups(&system.ratios);

        let (mut forces, missing) = (self.forces(spans, at, lacks), 1.0 - sum(&at.weights));
        let spread = |forces: &[f64]| -> Vec<f64> {
            let level = (dot(spans, forces) - missing) / sum(spans);
            forces
                .iter()
                .zip(spans)
                .map(|(force, span)| span * (force - level))
                .collect()
        };
        // Each column's Δ(upper + lower) is tilt·Δλ + this − (its share of the stiffness)·Δe.
        let shared = |j: usize| {
            2.0 * (lower_ratios[j] * upper_lacks[j] + upper_ratios[j] * lower_lacks[j]) / totals[j]
        };
        let pull = sum(upper) + sum(lower) - self.task.penalty.strength * at.excess
            + (0..size).map(shared).sum::<f64>();
        let mut changes = pick(
            &self.task.deviations.imbalances(&spread(&forces)),
            self.columns,
        );
        for (j, change) in changes.iter_mut().enumerate() {
            *change += (upper_lacks[j] - lower_lacks[j]) / totals[j] - tilts[j] * pull / stiffness;
        }
        system.factor.solve(&mut changes);

        add_scaled(1.0, &self.scores(&changes), &mut forces);
        let (weights, excess) = (spread(&forces), (dot(tilts, &changes) + pull) / stiffness);
        let common = |j: usize| {
            shared(j) / 2.0 - 2.0 * upper_ratios[j] * (lower_ratios[j] / totals[j]) * excess
        };
        let mut duals: Vec<f64> = (0..size)
            .map(|j| common(j) + upper_ratios[j] / totals[j] * changes[j])
            .collect();
        duals.extend((0..size).map(|j| common(j) - lower_ratios[j] / totals[j] * changes[j]));
        duals.extend(
            (0..floors.len()).map(|row| floor_lacks[row] - floor_ratios[row] * weights[row]),
        );
        duals.extend((0..caps.len()).map(|row| cap_lacks[row] + cap_ratios[row] * weights[row]));
        Iterate {
            weights,
            excess,
            slacks: vec![0.0; duals.len()],
            duals,
        }
    }
}
