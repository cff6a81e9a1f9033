//! Squared loss on few features, solved and scored from moments without a pass over the rows.

use groves_runtime::Control;

use crate::active_set::{ActiveSet, Gram};
use crate::error::Error;
use crate::kernels::dot;
use crate::matrix::Frame;
use crate::model::{Goal, Model, Outside, Point};
use crate::moments::Moments;
use crate::penalty::{Spread, Weights};

/// A variance below this share of the mean square is rounding.
const CANCELLED: f64 = 1e-13;

pub(crate) struct Tall<'a> {
    members: Vec<(usize, Spread)>,
    /// In the frames: each feature's mean, and the inverse of its standard deviation or 0.
    means: Vec<f64>,
    units: Vec<f64>,
    target_mean: f64,
    gram: Gram,
    covariances: Vec<f64>,
    solver: ActiveSet,
    held_out: Option<&'a Moments>,
    control: &'a Control,
}

impl<'a> Tall<'a> {
    pub fn new(
        moments: &Moments,
        held_out: Option<&'a Moments>,
        frames: &[Frame],
        centred: bool,
        rounding: f64,
        control: &'a Control,
    ) -> Self {
        let target = moments.n_features();
        let mean = |index| {
            if centred {
                moments.mean(index, target + 1)
            } else {
                0.0
            }
        };
        let means: Vec<f64> = (0..=target).map(mean).collect();
        let covariance = |first: usize, second: usize| {
            moments.mean(first, second) - means[first] * means[second]
        };
        let (mut members, mut units) = (Vec::new(), Vec::new());
        for (feature, frame) in frames.iter().enumerate() {
            let variance = covariance(feature, feature);
            let deviation = if variance > CANCELLED * moments.mean(feature, feature) {
                variance.sqrt()
            } else {
                0.0
            };
            let spread = Spread::new(*frame, means[feature], deviation, rounding);
            units.push(if spread.deviation > 0.0 {
                deviation.recip()
            } else {
                0.0
            });
            members.push((feature, spread));
        }
        let column = |index: usize, unit: f64| -> Vec<f64> {
            (0..target)
                .map(|row| covariance(row, index) * (units[row] * unit))
                .collect()
        };
        Self {
            gram: (0..target)
                .map(|index| column(index, units[index]))
                .collect(),
            covariances: column(target, 1.0),
            target_mean: means[target],
            members,
            means,
            units,
            solver: ActiveSet::default(),
            held_out,
            control,
        }
    }
}

impl Model for Tall<'_> {
    fn members(&self) -> &[(usize, Spread)] {
        &self.members
    }

    fn extend(&mut self, _: &[usize]) -> Result<(), Error> {
        Ok(())
    }

    fn solve(&mut self, weights: &Weights, goal: Goal, point: &mut Point) -> Result<(), Error> {
        point.intercept = self.target_mean;
        Ok(self.solver.solve_squared(
            &self.gram,
            &self.covariances,
            weights,
            goal,
            point,
            self.control,
        )?)
    }

    fn evaluate(&mut self, points: &mut [Point], _: bool) -> Result<Outside, Error> {
        let Some(held_out) = self.held_out else {
            return Ok(Outside::default());
        };
        let target = self.units.len();
        for point in points {
            let slopes: Vec<f64> = point
                .coefficients
                .iter()
                .zip(&self.units)
                .map(|(value, unit)| value * unit)
                .collect();
            let mut terms: Vec<_> = slopes
                .iter()
                .copied()
                .enumerate()
                .filter(|term| term.1 != 0.0)
                .collect();
            terms.extend([
                (target, -1.0),
                (target + 1, point.intercept - dot(&self.means, &slopes)),
            ]);
            point.held_out_loss = held_out.mean_square(&terms) / 2.0;
        }
        Ok(Outside::default())
    }
}
