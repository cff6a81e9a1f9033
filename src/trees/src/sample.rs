//! A bootstrap sample of a bag's rows.

use fearless_simd::dispatch;
use groves_runtime::Stream;

use crate::histogram::Sums;
use crate::partition::partition_by;
use crate::problem::Problem;

/// What a node's integer weights, and the sizes of its integer targets, add up to at most.
/// The other half of an `i32` absorbs rounding.
const FULL_SCALE: f64 = (1_u32 << 30) as f64;

/// Rows outside the sample are either out of bag, or held out: never seen by this bag at all.
pub(crate) struct Sample {
    /// The distinct rows drawn, in increasing order.
    pub rows: Vec<u32>,
    pub out_of_bag: Vec<u32>,
    /// How often each row of the table was drawn.
    pub repeats: Vec<u8>,
    /// Each row's weight times its repeats, as a whole number.
    pub weights: Vec<i32>,
    pub n_draws: usize,
    /// The mean integer weight of one draw.
    pub draw_weight: f64,
}

impl Sample {
    /// Draws as many rows as are not `held_out`, or takes each once without a `stream`.
    pub fn draw(problem: &Problem, held_out: &[u32], stream: Option<&mut Stream>) -> Self {
        let n_rows = problem.target.len();
        let mut repeats = vec![1_u8; n_rows];
        held_out.iter().for_each(|&row| repeats[row as usize] = 0);
        let eligible: Vec<u32> = (0..n_rows as u32)
            .filter(|&row| repeats[row as usize] > 0)
            .collect();
        let n_draws = eligible.len();
        if let Some(stream) = stream {
            repeats.fill(0);
            for _ in 0..n_draws {
                let repeats = &mut repeats[eligible[stream.below(n_draws)] as usize];
                *repeats = repeats.saturating_add(1);
            }
        }
        let (mut rows, mut scratch) = (eligible, vec![0; n_draws]);
        // Shifting by one wraps the rows that were never drawn round to 255.
        let n_drawn = dispatch!(problem.level, simd => partition_by(simd, &mut rows, &mut scratch, |row| repeats[row], 1, 254));
        let out_of_bag = rows.split_off(n_drawn);
        let (weights, draw_weight) = match &problem.weights {
            None => (repeats.iter().map(|&repeats| repeats.into()).collect(), 1.0),
            Some(weights) => (
                whole_weights(weights, &repeats),
                FULL_SCALE / n_draws as f64,
            ),
        };
        Self {
            rows,
            out_of_bag,
            repeats,
            weights,
            n_draws,
            draw_weight,
        }
    }

    /// Rounds `targets` to the finest grid on which their weighted sum cannot overflow.
    /// Returns the size of one unit of that grid.
    #[inline(always)]
    pub fn quantise(&self, targets: &[f32], output: &mut [Sums]) -> f64 {
        let size = self.weighted_sum(targets, f32::abs);
        let scale = (FULL_SCALE / size).min(1e20) as f32;
        for ((sums, &target), &weight) in output.iter_mut().zip(targets).zip(&self.weights) {
            *sums = Sums::new(round(weight as f32 * target * scale), weight);
        }
        1.0 / f64::from(scale)
    }

    /// The weighted root mean square over the sample.
    pub fn in_bag_error(&self, residuals: &[f32]) -> f64 {
        let squares = self.weighted_sum(residuals, |residual| residual * residual);
        (squares / (self.n_draws as f64 * self.draw_weight)).sqrt()
    }

    /// How fits are compared: out of bag, and in bag on a tie.
    pub fn errors(&self, problem: &Problem, residuals: &[f32]) -> (f64, f64) {
        (
            self.out_of_bag_error(problem, residuals),
            self.in_bag_error(residuals),
        )
    }

    /// The weighted root mean square over the rows out of bag, or 0 if there are none.
    fn out_of_bag_error(&self, problem: &Problem, residuals: &[f32]) -> f64 {
        let (mut squares, mut total) = (0.0, f64::MIN_POSITIVE);
        for &row in &self.out_of_bag {
            let weight = problem
                .weights
                .as_ref()
                .map_or(1.0, |weights| weights[row as usize].into());
            squares += weight * f64::from(residuals[row as usize]).powi(2);
            total += weight;
        }
        (squares / total).sqrt()
    }

    /// Σ w·f(value), in an order that is the same for every vector width.
    #[inline(always)]
    fn weighted_sum(&self, values: &[f32], term: impl Fn(f32) -> f32) -> f64 {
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
fn round(value: f32) -> i32 {
    const ALIGN_UNITS: f64 = 1.5 * (1_u64 << 52) as f64;
    (f64::from(value) + ALIGN_UNITS).to_bits() as i32
}

fn whole_weights(weights: &[f32], repeats: &[u8]) -> Vec<i32> {
    let masses = || {
        weights
            .iter()
            .zip(repeats)
            .map(|(&weight, &repeats)| f64::from(weight) * f64::from(repeats))
    };
    let scale = FULL_SCALE / masses().sum::<f64>();
    masses().map(|mass| (mass * scale).ceil() as i32).collect()
}
