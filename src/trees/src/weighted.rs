//! The rows that a tree is grown on, with their weights as whole numbers.

use crate::histogram::Sums;

/// What a node's integer weights, and the sizes of its integer targets, add up to at most.
/// The other half of an `i32` absorbs rounding.
pub(crate) const FULL_SCALE: f64 = (1_u32 << 30) as f64;

#[derive(Clone, Default)]
pub(crate) struct Weighted {
    /// The rows of positive weight, in increasing order.
    pub rows: Vec<u32>,
    /// One for each row of the table.
    pub weights: Vec<i32>,
    /// The weight of one ordinary draw, which is the unit of shrinkage.
    pub draw_weight: f64,
}

impl Weighted {
    /// Rounds `targets` to the finest grid on which their weighted sum cannot overflow.
    /// Returns the size of one unit of that grid, and the sums of all rows.
    #[inline(always)]
    pub fn quantise(&self, targets: &[f32], output: &mut [Sums]) -> (f64, Sums) {
        let size = self.sum(targets, f32::abs);
        let scale = (FULL_SCALE / size).min(1e20) as f32;
        let mut total = Sums::default();
        for ((sums, &target), &weight) in output.iter_mut().zip(targets).zip(&self.weights) {
            *sums = Sums::new(round(weight as f32 * target * scale), weight);
            total += *sums;
        }
        (1.0 / f64::from(scale), total)
    }

    /// Σ w·f(value), in an order that is the same for every vector width.
    #[inline(always)]
    pub fn sum(&self, values: &[f32], term: impl Fn(f32) -> f32) -> f64 {
        let term = |(&value, &weight): (&f32, &i32)| f64::from(weight as f32 * term(value));
        let (values, last_values) = values.as_chunks::<16>();
        let (weights, last_weights) = self.weights.as_chunks::<16>();
        let mut lanes = [0.0; 16];
        for (values, weights) in values.iter().zip(weights) {
            for (lane, pair) in lanes.iter_mut().zip(values.iter().zip(weights)) {
                *lane += term(pair);
            }
        }
        lanes.iter().sum::<f64>() + last_values.iter().zip(last_weights).map(term).sum::<f64>()
    }
}

/// Rounds through the bits of a double, which vectorises where a saturating cast does not.
#[inline(always)]
pub(crate) fn round(value: f32) -> i32 {
    const ALIGN_UNITS: f64 = 1.5 * (1_u64 << 52) as f64;
    (f64::from(value) + ALIGN_UNITS).to_bits() as i32
}
