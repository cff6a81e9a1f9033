//! Newton's method on the dual, with a working set of columns and a penalty that rises in stages.

use groves_linear::kernels::dot;
use groves_runtime::Cancelled;

use crate::curvature::Curvature;
use crate::error::Error;
use crate::penalty::{Penalty, size_change};
use crate::problem::{Solution, Task, gap_and_cost, largest, norm, pick, place, violators};
use crate::simplex::Point;
use crate::step::Step;

/// Past either count the problem is close to a linear programme, and rows enter one at a time.
const MAX_STEPS: usize = 100;
const MAX_SHORT_STEPS: usize = 10;
/// The most columns that may join an empty working set.
const FIRST_COLUMNS: usize = 64;
/// A column without a multiplier stays in the working set above this share of the threshold.
const NEAR: f64 = 0.7;
/// The first stage's strength, times the squared spread of the widest column.
const FIRST_STAGE: f64 = 2.0;
const STAGE_RATIO: f64 = 5.0;
const STAGE_GAP: f64 = 0.5;
/// The first steps are rough, and a Hessian from this many rows per column serves them.
const SAMPLED_STEPS: usize = 4;
const SAMPLED_ROWS: usize = 32;

pub(crate) fn solve(task: Task) -> Result<Solution, Error> {
    let mut newton = Newton::new(task);
    let widest = task.deviations.spread.max(largest(&newton.imbalances));
    if !newton.imbalances.iter().all(|value| value.is_finite()) || widest > 1e100 {
        return Err(Error::NotFinite);
    }
    let mut stage = task.penalty;
    stage.strength = stage.strength.min(FIRST_STAGE / (widest * widest));
    let (mut n_steps, mut n_short) = (0, 0);
    while newton.gap(task.penalty) > task.goal && n_steps < MAX_STEPS && n_short < MAX_SHORT_STEPS {
        task.control.check()?;
        let mut gap = newton.gap(stage);
        while gap <= STAGE_GAP && stage.strength < task.penalty.strength {
            stage.strength = task.penalty.strength.min(stage.strength * STAGE_RATIO);
            gap = newton.gap(stage);
        }
        // As exact as the step can use: the gap falls with its square, and need not pass the goal.
        let accuracy = 0.1 * gap.max(task.goal / gap).min(1.0);
        n_short += usize::from(
            newton.step(stage, accuracy, n_steps < SAMPLED_STEPS && gap > STAGE_GAP)? < 0.1,
        );
        n_steps += 1;
    }
    Ok(Solution {
        gap: newton.gap(task.penalty),
        weights: newton.point.weights,
        multipliers: newton.multipliers,
        imbalances: newton.imbalances,
        n_steps,
    })
}

struct Newton<'a> {
    task: Task<'a>,
    curvature: Curvature<'a>,
    hessian: Vec<f64>,
    multipliers: Vec<f64>,
    point: Point,
    imbalances: Vec<f64>,
}

impl<'a> Newton<'a> {
    fn new(task: Task<'a>) -> Self {
        let base = task.simplex.base;
        let point = (task.simplex).project(vec![base.iter().sum::<f64>().recip(); base.len()]);
        let imbalances = task.deviations.imbalances(&point.weights);
        Self {
            task,
            curvature: Curvature::new(task.deviations, base, task.control),
            hessian: Vec::new(),
            multipliers: vec![0.0; imbalances.len()],
            point,
            imbalances,
        }
    }

    fn gap(&self, penalty: Penalty) -> f64 {
        let (gap, cost) = gap_and_cost(penalty, &self.multipliers, &self.imbalances);
        gap / (cost + self.point.cost)
    }

    /// Drops the columns that are well inside the threshold, and adds the worst beyond it.
    /// Returns how many free rows each of the Hessian's stands for.
    fn choose_columns(&mut self, penalty: Penalty, is_rough: bool) -> Result<f64, Cancelled> {
        let threshold = penalty.threshold(norm(&self.multipliers));
        let columns = &self.curvature.columns;
        let is_used = |column: usize| self.multipliers[column] != 0.0;
        let is_near = |column: usize| self.imbalances[column].abs() > NEAR * threshold;
        let kept: Vec<usize> = (0..columns.len())
            .filter(|&index| is_used(columns[index]) || is_near(columns[index]))
            .collect();
        let n_used = columns.iter().filter(|&&column| is_used(column)).count();
        let joining = violators(
            &self.imbalances,
            columns,
            threshold,
            n_used.max(FIRST_COLUMNS),
        );
        let mut free = self.task.simplex.free_rows(&self.point.weights);
        let wanted = (SAMPLED_ROWS * (kept.len() + joining.len())).max(1024);
        let stride = if is_rough {
            (free.len() / wanted).max(1)
        } else {
            1
        };
        if stride > 1 {
            free = free.into_iter().step_by(stride).collect();
        }
        (self.curvature).update(&kept, &joining, free, &self.imbalances)?;
        Ok(stride as f64)
    }

    /// Returns the share of the Newton step that was taken.
    fn step(&mut self, penalty: Penalty, accuracy: f64, is_rough: bool) -> Result<f64, Cancelled> {
        let multiple = self.choose_columns(penalty, is_rough)?;
        self.curvature.write_hessian(multiple, &mut self.hessian);
        let columns = &self.curvature.columns;
        let (start, imbalances) = (
            pick(&self.multipliers, columns),
            pick(&self.imbalances, columns),
        );
        let mut step = Step::new(&self.hessian, penalty, start, imbalances);
        step.solve(accuracy, self.task.control)?;
        let direction = place(&step.change, columns, self.multipliers.len());
        let length = self.search(penalty, &direction)?;
        self.imbalances = self.task.deviations.imbalances(&self.point.weights);
        Ok(length)
    }

    /// Backtracks until the dual falls by enough.
    ///
    /// The scores move by increments. Recomputed from large multipliers, they would be too coarse
    /// for the weights; their drift from −Zλ enters the gap only as its square.
    fn search(&mut self, penalty: Penalty, direction: &[f64]) -> Result<f64, Cancelled> {
        let changes = self.multipliers.iter().zip(direction);
        let growth = changes.map(|(&value, &change)| size_change(value, change));
        let slope = penalty.dual_growth(norm(&self.multipliers), growth.sum())
            - dot(direction, &self.imbalances);
        let (simplex, shifts) = (self.task.simplex, self.task.deviations.scores(direction));
        let mut length = 1.0;
        for _ in 0..20 {
            self.task.control.check()?;
            let scores = self.point.scores.iter().zip(&shifts);
            let point = simplex.project(
                scores
                    .map(|(score, shift)| score + length * shift)
                    .collect(),
            );
            let (bend, fall) = (
                simplex.divergence(&self.point.weights, &point),
                -slope * length,
            );
            if bend <= 0.9 * fall && point.is_feasible {
                self.point = point;
                let changes = self.multipliers.iter_mut().zip(direction);
                changes.for_each(|(value, change)| *value += length * change);
                return Ok(length);
            }
            length *= (fall / bend / 2.0).clamp(0.2, 0.6);
        }
        Ok(0.0)
    }
}
