//! The programme, its certificate, and the choice of method.

use groves_linear::kernels::dot;
use groves_runtime::Control;

use crate::deviations::{Deviations, Matrix};
use crate::error::Error;
use crate::penalty::Penalty;
use crate::simplex::Simplex;
use crate::{interior, newton};

pub struct Problem<'a> {
    pub matrix: Matrix<'a>,
    pub target: &'a [f64],
    pub simplex: Simplex<'a>,
    pub penalty: Penalty,
}

pub struct Solution {
    pub weights: Vec<f64>,
    pub multipliers: Vec<f64>,
    /// Each column's weighted mean less its target.
    pub imbalances: Vec<f64>,
    /// The duality gap over the objective. It exceeds the goal only if both methods gave up.
    pub gap: f64,
    pub n_steps: usize,
}

/// What both methods work on.
#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    pub deviations: &'a Deviations<'a>,
    pub simplex: Simplex<'a>,
    pub penalty: Penalty,
    pub goal: f64,
    pub control: &'a Control,
}

impl Problem<'_> {
    pub fn solve(&self, goal: f64, control: &Control) -> Result<Solution, Error> {
        self.validate()?;
        let task = Task {
            deviations: &Deviations::new(self.matrix, self.target),
            simplex: self.simplex,
            penalty: self.penalty,
            goal,
            control,
        };
        let attempt = newton::solve(task)?;
        if attempt.gap <= goal {
            return Ok(attempt);
        }
        Ok(interior::solve(task, attempt)?)
    }

    fn validate(&self) -> Result<(), Error> {
        let (n_rows, Simplex { base, cap }) = (self.matrix.n_rows, self.simplex);
        let is_positive = |value: &f64| value.is_finite() && *value > 0.0;
        let levels = self.matrix.levels;
        let n_dense = self.target.len().checked_sub(levels.len());
        let valid = n_rows > 0
            && !self.target.is_empty()
            && n_dense.and_then(|n| n.checked_mul(n_rows)) == Some(self.matrix.values.len())
            && levels.is_valid(n_rows)
            && !(self.matrix.is_row_major && levels.len() > 0)
            && base.len() == n_rows
            && base.iter().all(is_positive)
            && cap * n_rows as f64 >= 1.0 - 1e-14
            && is_positive(&self.penalty.strength)
            && self.penalty.tolerance >= 0.0;
        valid.then_some(()).ok_or(Error::Invalid(
            "the parts of a balancing problem do not match",
        ))
    }
}

pub(crate) fn largest(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |most, value| value.abs().max(most))
}

pub(crate) fn norm(values: &[f64]) -> f64 {
    values.iter().map(|value| value.abs()).sum()
}

/// The duality gap of weights that are the best for these multipliers, whose own cost is then in
/// both objectives and cancels; and the price of their imbalance.
pub(crate) fn gap_and_cost(
    penalty: Penalty,
    multipliers: &[f64],
    imbalances: &[f64],
) -> (f64, f64) {
    let cost = penalty.cost(largest(imbalances));
    let dual = dot(multipliers, imbalances) - penalty.dual_growth(0.0, norm(multipliers));
    ((cost - dual).abs(), cost)
}

/// In rising order, the `limit` other columns whose imbalance most exceeds `threshold`.
pub(crate) fn violators(
    imbalances: &[f64],
    members: &[usize],
    threshold: f64,
    limit: usize,
) -> Vec<usize> {
    let size = |column: usize| imbalances[column].abs();
    let mut is_member = vec![false; imbalances.len()];
    members.iter().for_each(|&column| is_member[column] = true);
    let mut columns: Vec<usize> = (0..imbalances.len())
        .filter(|&column| !is_member[column] && size(column) > threshold)
        .collect();
    if columns.len() > limit {
        columns.select_nth_unstable_by(limit, |&a, &b| size(b).total_cmp(&size(a)));
        columns.truncate(limit);
        columns.sort_unstable();
    }
    columns
}

pub(crate) fn pick(values: &[f64], columns: &[usize]) -> Vec<f64> {
    columns.iter().map(|&column| values[column]).collect()
}

/// The reverse of `pick`, with zeros elsewhere.
pub(crate) fn place(values: &[f64], columns: &[usize], length: usize) -> Vec<f64> {
    let mut all = vec![0.0; length];
    (columns.iter().zip(values)).for_each(|(&column, &value)| all[column] = value);
    all
}
