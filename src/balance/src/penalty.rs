//! The price of imbalance, and its conjugate.

/// (`strength`/2)·(imbalance − `tolerance`)₊²
#[derive(Clone, Copy, Debug)]
pub struct Penalty {
    pub strength: f64,
    pub tolerance: f64,
}

impl Penalty {
    pub(crate) fn cost(self, imbalance: f64) -> f64 {
        self.strength / 2.0 * (imbalance - self.tolerance).max(0.0).powi(2)
    }

    /// How much the conjugate grows when ‖λ‖₁ goes from `norm` to `norm + change`.
    pub(crate) fn dual_growth(self, norm: f64, change: f64) -> f64 {
        change * self.threshold(norm + change / 2.0)
    }

    /// The imbalance that every column with a multiplier has at the optimum, and none exceeds.
    pub(crate) fn threshold(self, norm: f64) -> f64 {
        self.tolerance + norm / self.strength
    }
}

/// |value + change| − |value|, without cancellation while the sign holds.
pub(crate) fn size_change(value: f64, change: f64) -> f64 {
    if value * (value + change) > 0.0 {
        value.signum() * change
    } else {
        (value + change).abs() - value.abs()
    }
}
