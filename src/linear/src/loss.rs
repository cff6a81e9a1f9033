//! Losses as functions of each row's score.

use std::hint::select_unpredictable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// (y − score)² / 2
    Squared,
    /// log(1 + exp(score)) − y·score, for y of 0 or 1.
    Logistic,
}

/// Keeps a Newton step finite where a probability has rounded to 0 or 1.
const MIN_CURVATURE: f64 = 1e-14;
const MAX_PRODUCT: f64 = 1e100;

/// The weighted loss, with each row's negative first derivative and its second derivative.
#[derive(Default)]
pub(crate) struct Expansion {
    pub value: f64,
    pub residuals: Vec<f64>,
    /// Empty for squared loss, where they are the weights.
    pub curvatures: Vec<f64>,
}

/// Σ weight·ln(factor), with one logarithm for each run of equal weights. Factors are from 1 to 2.
#[derive(Default)]
struct LogSum {
    total: f64,
    weight: f64,
    product: f64,
}

impl LogSum {
    #[inline(always)]
    fn add(&mut self, weight: f64, factor: f64) {
        if weight != self.weight || self.product > MAX_PRODUCT {
            (self.total, self.weight, self.product) = (self.value(), weight, 1.0);
        }
        self.product *= factor;
    }

    fn value(&self) -> f64 {
        self.total + self.weight * self.product.max(1.0).ln()
    }
}

impl Loss {
    pub(crate) fn expand(self, target: &[f64], weights: &[f64], scores: &[f64]) -> Expansion {
        let rows = target.iter().zip(weights).zip(scores);
        if self == Self::Squared {
            let errors: Vec<f64> = target
                .iter()
                .zip(scores)
                .map(|(y, score)| y - score)
                .collect();
            let residuals: Vec<f64> = errors
                .iter()
                .zip(weights)
                .map(|(error, weight)| error * weight)
                .collect();
            return Expansion {
                value: crate::kernels::dot(&errors, &residuals) / 2.0,
                residuals,
                curvatures: Vec::new(),
            };
        }
        let mut expansion = Expansion {
            value: 0.0,
            residuals: vec![0.0; scores.len()],
            curvatures: vec![0.0; scores.len()],
        };
        let mut logarithms = LogSum::default();
        let outputs = expansion
            .residuals
            .iter_mut()
            .zip(&mut expansion.curvatures);
        for (((&y, &weight), &score), (residual, curvature)) in rows
            .zip(outputs)
            .filter(|(((_, weight), _), _)| **weight > 0.0)
        {
            // In terms of the margin nothing overflows or cancels.
            let sign = 2.0 * y - 1.0;
            let (margin, odds) = (sign * score, (-score.abs()).exp());
            let likelier = (1.0 + odds).recip();
            expansion.value += weight * (-margin).max(0.0);
            logarithms.add(weight, 1.0 + odds);
            *residual = weight * sign * likelier * select_unpredictable(margin < 0.0, 1.0, odds);
            *curvature = weight * (odds * likelier * likelier).max(MIN_CURVATURE);
        }
        expansion.value += logarithms.value();
        expansion
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_logistic_loss_is_the_sum_over_rows() {
        let scores: Vec<f64> = (0..3000).map(|row| 4.0 * f64::from(row).sin()).collect();
        let target: Vec<f64> = (0..3000).map(|row| f64::from(row % 2)).collect();
        for run in [1, 7, 1000] {
            let weights: Vec<f64> = (0..3000).map(|row| f64::from(row / run % 3)).collect();
            let expected: f64 = (scores.iter().zip(&target).zip(&weights))
                .map(|((score, y), weight)| weight * (score.exp().ln_1p() - y * score))
                .sum();
            let value = Loss::Logistic.expand(&target, &weights, &scores).value;
            assert!((value / expected - 1.0).abs() < 1e-12);
        }
    }
}
