//! Minimises βᵀGβ/2 − cᵀβ + penalty exactly, for a small Gram matrix G.
//!
//! With the signs of the non-zero coefficients fixed, the minimum solves a linear system. Each
//! round steps towards it, drops coefficients that reach zero, and admits those that want to leave
//! zero. Unlike coordinate descent, it takes no longer when features are correlated.

use groves_runtime::{Cancelled, Control};

use crate::cholesky::Cholesky;
use crate::kernels::add_combination;
use crate::model::{Goal, Point};
use crate::penalty::Weights;

/// The KKT residual, on standardised features and target, that counts as exact.
pub(crate) const EXACT: f64 = 1e-11;
/// Rounds in a row that neither change the set nor halve the residual: rounding has set in.
const MAX_IDLE_ROUNDS: usize = 3;
const MAX_ROUNDS: usize = 2000;
/// Members whose factorisation costs as much as one round.
const MEMBERS_PER_ROUND: usize = 25;
/// With fewer members, a new factor costs so little that every solve is exact.
const MIN_STALE_MEMBERS: usize = 75;

/// A symmetric matrix, by column.
pub(crate) type Gram = Vec<Vec<f64>>;

/// Adds `sign`·Gβ to `output`.
fn add_product(gram: &Gram, sign: f64, coefficients: &[f64], output: &mut [f64]) {
    let terms: Vec<(f64, &[f64])> = (coefficients.iter().zip(gram))
        .filter(|(value, _)| **value != 0.0)
        .map(|(value, column)| (sign * value, &column[..]))
        .collect();
    add_combination(&terms, output);
}

#[derive(Clone, Copy)]
struct Member {
    index: usize,
    sign: f64,
    /// The ridge weight in the factor.
    l2: f64,
}

/// Keeps its factor between solves. Make a new one when existing entries of G change.
#[derive(Default)]
pub(crate) struct ActiveSet {
    members: Vec<Member>,
    factor: Cholesky,
    stale_rounds: usize,
}

impl ActiveSet {
    /// Solves from `point` for squared loss, where c is the features' `covariances` with the target.
    pub fn solve_squared(
        &mut self,
        gram: &Gram,
        covariances: &[f64],
        weights: &Weights,
        goal: Goal,
        point: &mut Point,
        control: &Control,
    ) -> Result<(), Cancelled> {
        let Point {
            coefficients,
            gradient,
            ..
        } = point;
        covariances.clone_into(gradient);
        add_product(gram, -1.0, coefficients, gradient);
        self.solve(
            gram,
            weights,
            coefficients,
            gradient,
            goal.certified(),
            control,
        )?;
        point.kkt_residual = weights.kkt_residual(coefficients, gradient);
        Ok(())
    }

    /// Starts from `coefficients`, where `gradient` is c − Gβ, and updates both.
    ///
    /// It stops where the KKT residual is [`EXACT`], or where rounding allows no less. A large
    /// factor with outdated ridge weights converges gradually instead, and stops at `tolerance`.
    pub fn solve(
        &mut self,
        gram: &Gram,
        weights: &Weights,
        coefficients: &mut [f64],
        gradient: &mut [f64],
        tolerance: f64,
        control: &Control,
    ) -> Result<(), Cancelled> {
        self.drop_outdated(weights, coefficients);
        let (mut least_residual, mut idle_rounds) = (f64::INFINITY, 0);
        for round in 0..MAX_ROUNDS {
            control.check()?;
            let mut is_stale = self
                .members
                .iter()
                .any(|member| member.l2 != weights.l2[member.index]);
            let tolerance = if is_stale {
                tolerance.max(EXACT)
            } else {
                EXACT
            };
            let residual = weights.kkt_residual(coefficients, gradient);
            if residual <= tolerance || idle_rounds == MAX_IDLE_ROUNDS {
                break;
            }
            if is_stale && (idle_rounds > 0 || !self.affords_staleness()) {
                self.clear();
                (is_stale, least_residual, idle_rounds) = (false, f64::INFINITY, 0);
            }
            self.admit(gram, weights, coefficients, gradient, tolerance, round > 0);
            let mut change = coefficients.to_vec();
            self.descend(weights, coefficients, gradient);
            let same_set = coefficients
                .iter()
                .zip(&change)
                .all(|(new, old)| (*new == 0.0) == (*old == 0.0));
            change
                .iter_mut()
                .zip(&*coefficients)
                .for_each(|(old, new)| *old = new - *old);
            add_product(gram, -1.0, &change, gradient);
            self.stale_rounds += usize::from(is_stale && same_set && round > 0);
            idle_rounds = if same_set && residual > least_residual / 2.0 {
                idle_rounds + 1
            } else {
                0
            };
            least_residual = if same_set {
                least_residual.min(residual)
            } else {
                f64::INFINITY
            };
        }
        Ok(())
    }

    /// A factor whose ridge is too large still gives downhill steps, and nearly exact ones where
    /// the ridge is weak. It is kept until the rounds that this has cost would have paid for a new one.
    fn affords_staleness(&self) -> bool {
        self.members.len() >= MIN_STALE_MEMBERS
            && self.stale_rounds < self.members.len() / MEMBERS_PER_ROUND
    }

    fn clear(&mut self) {
        self.members.clear();
        self.factor.clear();
        self.stale_rounds = 0;
    }

    fn drop_outdated(&mut self, weights: &Weights, coefficients: &[f64]) {
        let n_zero = self
            .members
            .iter()
            .filter(|member| coefficients[member.index] == 0.0)
            .count();
        let may_be_stale = self.affords_staleness();
        let is_usable = |member: &Member| {
            let l2 = weights.l2[member.index];
            member.l2 == l2 || (may_be_stale && member.l2 > l2)
        };
        if !self.members.iter().all(is_usable) || n_zero > 8 + self.members.len() / 8 {
            self.clear();
        }
        for position in (0..self.members.len()).rev() {
            match coefficients[self.members[position].index] {
                0.0 => self.remove(position),
                value => self.members[position].sign = value.signum(),
            }
        }
    }

    fn remove(&mut self, position: usize) {
        self.members.remove(position);
        self.factor.remove(position);
    }

    fn admit(
        &mut self,
        gram: &Gram,
        weights: &Weights,
        coefficients: &[f64],
        gradient: &[f64],
        tolerance: f64,
        is_stationary: bool,
    ) {
        let mut is_member = vec![false; coefficients.len()];
        self.members
            .iter()
            .for_each(|member| is_member[member.index] = true);
        let mut candidates = Vec::new();
        for index in (0..coefficients.len()).filter(|&index| !is_member[index]) {
            let violation = weights.violation(index, coefficients[index], gradient[index]);
            let member = |sign: f64| Member {
                index,
                sign: sign.signum(),
                l2: weights.l2[index],
            };
            if coefficients[index] != 0.0 || weights.l1[index] == 0.0 {
                self.members.push(member(coefficients[index]));
            } else if violation > tolerance {
                candidates.push((violation, member(gradient[index])));
            }
        }
        // Correlated features all look wanted until a few are in, so only the worst come at once.
        // Equals stay together, which gives duplicate columns equal coefficients.
        candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
        let quota = 4 + self.members.len() / if is_stationary { 8 } else { 16 };
        let least = candidates
            .get(quota)
            .map_or(0.0, |candidate| candidate.0 * (1.0 - 1e-9));
        let wanted = candidates
            .iter()
            .take_while(|candidate| candidate.0 >= least);
        self.members.extend(wanted.map(|candidate| candidate.1));
        let members = &self.members;
        self.factor.extend(members.len(), |row, column| {
            let ridge = if row == column { members[row].l2 } else { 0.0 };
            gram[members[row].index][members[column].index] + ridge
        });
    }

    /// Moves to the minimum over the members that keep their signs.
    fn descend(&mut self, weights: &Weights, coefficients: &mut [f64], gradient: &[f64]) {
        let mut slopes: Vec<f64> = (self.members.iter())
            .map(|&Member { index, sign, .. }| {
                gradient[index] - weights.l2[index] * coefficients[index] - sign * weights.l1[index]
            })
            .collect();
        loop {
            let mut step = slopes.clone();
            self.factor.solve(&mut step);
            let limits: Vec<f64> = (self.members.iter().zip(&step))
                .map(|(member, &step)| {
                    let heads_for_zero = weights.l1[member.index] > 0.0 && member.sign * step < 0.0;
                    if heads_for_zero {
                        (coefficients[member.index] / step).abs()
                    } else {
                        f64::INFINITY
                    }
                })
                .collect();
            let length = limits.iter().copied().fold(1.0, f64::min);
            for position in (0..step.len()).rev() {
                let coefficient = &mut coefficients[self.members[position].index];
                *coefficient += length * step[position];
                slopes[position] *= 1.0 - length;
                if limits[position] <= length {
                    *coefficient = 0.0;
                    slopes.remove(position);
                    self.remove(position);
                }
            }
            if length >= 1.0 {
                return;
            }
        }
    }
}
