//! Losses as functions of each row's score.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// (y − score)² / 2
    Squared,
    /// log(1 + exp(score)) − y·score, for y of 0 or 1.
    Logistic,
}

/// Keeps a Newton step finite where a probability has rounded to 0 or 1.
const MIN_CURVATURE: f64 = 1e-14;

/// The weighted loss, with each row's negative first derivative and its second derivative.
#[derive(Default)]
pub(crate) struct Expansion {
    pub value: f64,
    pub residuals: Vec<f64>,
    /// Empty for squared loss, where they are the weights.
    pub curvatures: Vec<f64>,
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
            expansion.value += weight * ((-margin).max(0.0) + (1.0 + odds).ln());
            *residual = weight * sign * likelier * if margin < 0.0 { 1.0 } else { odds };
            *curvature = weight * (odds * likelier * likelier).max(MIN_CURVATURE);
        }
        expansion
    }
}
