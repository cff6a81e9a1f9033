//! The losses that groves minimise, each a function of a row's target and its score.

/// Keeps the exponential of a score, and sums of many of them, finite in single precision.
const MAX_EXPONENT: f32 = 60.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Loss {
    #[default]
    Squared,
    /// The score is the log-odds of a target of 0 or 1.
    Logistic,
    /// The score is the logarithm of the target's mean.
    Poisson,
}

impl Loss {
    /// The mean that a score predicts, and the loss's second derivative there.
    /// The first derivative is that mean less the target.
    #[inline(always)]
    pub(crate) fn mean_and_curvature(self, score: f32) -> (f32, f32) {
        match self {
            Self::Squared => (score, 1.0),
            Self::Logistic => {
                let odds_against = exp(-score);
                let mean = 1.0 / (1.0 + odds_against);
                (mean, mean * (odds_against * mean))
            }
            Self::Poisson => (exp(score), exp(score)),
        }
    }

    /// Twice the loss above that of a perfect score.
    #[inline(always)]
    pub(crate) fn deviance(self, target: f32, score: f32) -> f32 {
        match self {
            Self::Squared => (target - score) * (target - score),
            Self::Logistic => 2.0 * exp((1.0 - 2.0 * target) * score).ln_1p(),
            Self::Poisson => {
                let surprise = target * (target.max(f32::MIN_POSITIVE).ln() - score);
                2.0 * (surprise - target + exp(score)).max(0.0)
            }
        }
    }
}

/// eˣ to a relative error of 1e-5, in operations that vectorise and round alike at any width.
#[inline(always)]
pub(crate) fn exp(x: f32) -> f32 {
    // Adding this leaves the nearest whole number in the low bits.
    const ALIGN_UNITS: f32 = 1.5 * (1 << 23) as f32;
    let x = x.clamp(-MAX_EXPONENT, MAX_EXPONENT);
    let aligned = x * std::f32::consts::LOG2_E + ALIGN_UNITS;
    let rest = x - (aligned - ALIGN_UNITS) * std::f32::consts::LN_2;
    let series = [24.0, 6.0, 2.0, 1.0, 1.0]
        .iter()
        .fold(1.0 / 120.0, |sum, factorial| sum * rest + 1.0 / factorial);
    series * f32::from_bits(aligned.to_bits().wrapping_add(127) << 23)
}
