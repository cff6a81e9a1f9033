//! The elastic-net penalty on standardised coefficients.

use crate::matrix::Frame;

/// A feature's weighted mean and standard deviation, in the units of the input.
/// Without an intercept, the mean is 0 and the deviation is taken from 0.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Spread {
    pub mean: f64,
    /// Zero for a constant feature, whose coefficient is then zero.
    pub deviation: f64,
}

impl Spread {
    /// From values in `frame`. A spread below the share `rounding` of the mean counts as none.
    pub fn new(frame: Frame, mean: f64, deviation: f64, rounding: f64) -> Self {
        let (mean, deviation) = (frame.origin + mean / frame.gain, deviation / frame.gain);
        let is_constant = deviation <= rounding * mean.abs();
        Self {
            mean,
            deviation: if is_constant { 0.0 } else { deviation },
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Penalty<'a> {
    pub l1_ratio: f64,
    pub factors: &'a [f64],
    pub standardize: bool,
    /// What the target was divided by, and so the coefficients too.
    pub target_scale: f64,
}

impl Penalty<'_> {
    /// The weights of |β| and β²/2 per unit of α. A constant feature has an infinite first one.
    pub fn weights(&self, feature: usize, deviation: f64) -> (f64, f64) {
        if deviation == 0.0 {
            return (f64::INFINITY, 0.0);
        }
        let (factor, unit) = (
            self.factors[feature],
            if self.standardize { 1.0 } else { deviation },
        );
        let l2 = factor * (1.0 - self.l1_ratio) / unit / unit;
        (
            factor * self.l1_ratio / unit / self.target_scale,
            l2.min(1e200),
        )
    }
}

/// Σ l1·|β| + l2·β²/2 over a working set. An infinite l1 holds a coefficient at zero.
#[derive(Clone, Default)]
pub(crate) struct Weights {
    pub l1: Vec<f64>,
    pub l2: Vec<f64>,
}

impl Weights {
    pub fn value(&self, coefficients: &[f64]) -> f64 {
        let terms = coefficients.iter().zip(&self.l1).zip(&self.l2);
        (terms.filter(|((value, _), _)| **value != 0.0))
            .map(|((value, l1), l2)| l1 * value.abs() + 0.5 * l2 * value * value)
            .sum()
    }

    /// How far a coefficient is from optimal, given minus the loss's derivative.
    #[inline]
    pub fn violation(&self, index: usize, coefficient: f64, gradient: f64) -> f64 {
        if coefficient == 0.0 {
            (gradient.abs() - self.l1[index]).max(0.0)
        } else {
            (gradient - self.l2[index] * coefficient - self.l1[index].copysign(coefficient)).abs()
        }
    }

    /// The largest violation of the Karush-Kuhn-Tucker conditions.
    pub fn kkt_residual(&self, coefficients: &[f64], gradient: &[f64]) -> f64 {
        let pairs = coefficients.iter().zip(gradient).enumerate();
        pairs
            .map(|(index, (&value, &slope))| self.violation(index, value, slope))
            .fold(0.0, f64::max)
    }
}
