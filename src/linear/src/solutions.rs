//! A path's points, converted from the working set to the input's features and units.

use crate::model::Point;
use crate::penalty::Spread;

/// Solutions in the units of the input.
#[derive(Clone, Debug, Default)]
pub struct Path {
    pub alphas: Vec<f64>,
    /// The features that have a coefficient anywhere on the path.
    pub features: Vec<u32>,
    /// By penalty, then by position in `features`.
    pub coefficients: Vec<f64>,
    pub intercepts: Vec<f64>,
    /// The largest violation of the optimality conditions, on standardised features and target.
    pub kkt_residuals: Vec<f64>,
    pub converged: Vec<bool>,
    pub held_out_losses: Vec<f64>,
    /// Whether unpenalised coefficients were heading for infinity.
    pub separable: bool,
}

impl Path {
    pub(crate) fn new(points: &[Point], members: &[(usize, Spread)]) -> Self {
        let mut is_used = vec![false; members.len()];
        for point in points {
            is_used
                .iter_mut()
                .zip(&point.coefficients)
                .for_each(|(used, &value)| *used |= value != 0.0);
        }
        let used: Vec<usize> = (0..members.len()).filter(|&index| is_used[index]).collect();
        let mut path = Self {
            features: used.iter().map(|&index| members[index].0 as u32).collect(),
            ..Self::default()
        };
        for point in points {
            let mut intercept = point.intercept;
            for &index in &used {
                let spread = members[index].1;
                let coefficient = point
                    .coefficients
                    .get(index)
                    .map_or(0.0, |value| value / spread.deviation);
                intercept -= coefficient * spread.mean;
                path.coefficients.push(coefficient);
            }
            path.alphas.push(point.alpha);
            path.intercepts.push(intercept);
            path.kkt_residuals.push(point.kkt_residual);
            path.converged
                .push(point.converged && intercept.is_finite());
            path.held_out_losses.push(point.held_out_loss);
            path.separable |= point.diverges;
        }
        path
    }
}
