//! The Newton step: d minimises −rᵀd + dᵀHd/2 + h(‖λ + d‖₁), for h the penalty's conjugate.
//!
//! Coordinate sweeps settle a well-conditioned model. Otherwise an active-set method finishes it.

use groves_linear::cholesky::Cholesky;
use groves_linear::kernels::{add_combination, add_scaled};
use groves_runtime::{Cancelled, Control};

use crate::penalty::{Penalty, size_change};

pub(crate) struct Step<'a> {
    hessian: &'a [f64],
    penalty: Penalty,
    start: Vec<f64>,
    /// Kept apart from `start`, beside which it can be too small to register.
    pub change: Vec<f64>,
    /// r − Hd
    imbalances: Vec<f64>,
    norm: f64,
}

impl<'a> Step<'a> {
    pub fn new(
        hessian: &'a [f64],
        penalty: Penalty,
        start: Vec<f64>,
        imbalances: Vec<f64>,
    ) -> Self {
        Self {
            hessian,
            penalty,
            change: vec![0.0; start.len()],
            norm: start.iter().map(|value| value.abs()).sum(),
            start,
            imbalances,
        }
    }

    /// Cuts the violation of the optimality conditions to `share` of what it was.
    pub fn solve(&mut self, share: f64, control: &Control) -> Result<(), Cancelled> {
        let goal = share * self.violation();
        let size = self.start.len();
        // These cost about as much as a factorisation and a few changes to it.
        for _ in 0..12 + size / 8 {
            control.check()?;
            self.sweep();
            if self.violation() <= goal {
                return Ok(());
            }
        }
        self.finish(goal, control)
    }

    fn column(&self, index: usize) -> &'a [f64] {
        &self.hessian[index * self.start.len()..][..self.start.len()]
    }

    fn value(&self, index: usize) -> f64 {
        self.start[index] + self.change[index]
    }

    fn violation(&self) -> f64 {
        let threshold = self.penalty.threshold(self.norm);
        let violation = |(index, imbalance): (usize, &f64)| match self.value(index) {
            0.0 => imbalance.abs() - threshold,
            value => (imbalance - threshold.copysign(value)).abs(),
        };
        (self.imbalances.iter().enumerate().map(violation)).fold(0.0, f64::max)
    }

    fn sweep(&mut self) {
        let stiffness = self.penalty.strength.recip();
        for index in 0..self.start.len() {
            let (value, column) = (self.value(index), self.column(index));
            let pull = self.imbalances[index] + column[index] * value;
            let delta = if pull.abs() > self.penalty.threshold(self.norm - value.abs()) {
                let sign = pull.signum();
                let threshold = self
                    .penalty
                    .threshold(self.norm + (sign * value - value.abs()));
                let delta =
                    (self.imbalances[index] - sign * threshold) / (column[index] + stiffness);
                self.change[index] += delta;
                delta
            } else {
                self.change[index] = -self.start[index];
                -value
            };
            if delta != 0.0 {
                self.norm += size_change(value, delta);
                add_scaled(-delta, column, &mut self.imbalances);
            }
        }
    }

    /// With the signs σ fixed, the model is a quadratic whose Hessian is H + σσᵀ/c.
    fn finish(&mut self, goal: f64, control: &Control) -> Result<(), Cancelled> {
        let size = self.start.len();
        let mut active: Vec<(usize, f64)> = (0..size)
            .filter(|&index| self.value(index) != 0.0)
            .map(|index| (index, self.value(index).signum()))
            .collect();
        let mut factor = Cholesky::default();
        let mut n_refinements = 0;
        for _ in 0..10 + size {
            factor.extend(active.len(), |row, column| {
                let ((row, first), (column, second)) = (active[row], active[column]);
                self.column(row)[column] + first * second / self.penalty.strength
            });
            while let Some(position) = self.advance(&active, &factor) {
                control.check()?;
                active.remove(position);
                factor.remove(position);
            }
            control.check()?;
            if self.violation() <= goal || n_refinements == 3 {
                break;
            }
            let threshold = self.penalty.threshold(self.norm) + goal;
            let mut is_active = vec![false; size];
            active.iter().for_each(|entry| is_active[entry.0] = true);
            let n_active = active.len();
            let violators = (0..size)
                .filter(|&index| !is_active[index] && self.imbalances[index].abs() > threshold);
            active.extend(violators.map(|index| (index, self.imbalances[index].signum())));
            n_refinements += usize::from(active.len() == n_active);
        }
        Ok(())
    }

    /// Moves towards the minimum for these signs. Returns the position that reached zero first.
    fn advance(&mut self, active: &[(usize, f64)], factor: &Cholesky) -> Option<usize> {
        let threshold = self.penalty.threshold(self.norm);
        let mut direction: Vec<f64> = (active.iter())
            .map(|&(index, sign)| self.imbalances[index] - sign * threshold)
            .collect();
        factor.solve(&mut direction);
        let (mut length, mut blocking) = (1.0, None);
        for (position, (&(index, sign), delta)) in active.iter().zip(&direction).enumerate() {
            let room = (sign * self.value(index)).max(0.0);
            if -sign * delta * length > room {
                (length, blocking) = (room / delta.abs(), Some(position));
            }
        }
        if length > 0.0 {
            let mut terms = Vec::with_capacity(active.len());
            for (&(index, sign), delta) in active.iter().zip(&direction) {
                self.change[index] += length * delta;
                self.norm += sign * length * delta;
                terms.push((-length * delta, self.column(index)));
            }
            add_combination(&terms, &mut self.imbalances);
        }
        let index = active[blocking?].0;
        self.change[index] = -self.start[index];
        blocking
    }
}
