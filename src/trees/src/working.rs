//! The least-squares problem whose solution is a grove's next tree.
//!
//! For squared loss it is exact. For a likelihood, each row's loss is replaced by a parabola around
//! its current score, as in iteratively reweighted least squares.

use fearless_simd::{Simd, dispatch};
use groves_runtime::Stream;

use crate::loss::Loss;
use crate::partition::partition_by;
use crate::problem::Problem;
use crate::sample::Sample;
use crate::target::Output;
use crate::weighted::{FULL_SCALE, Weighted, round};

/// The curvature of a row that counts as one draw: a coin flip's.
pub const ORDINARY_CURVATURE: f64 = 0.25;
/// The most that a row asks its log-odds to move.
const MAX_STEP: f32 = 2.5;
/// Under logistic loss, rows lighter than this many times the mean are thinned. That leaves two
/// thirds of the rows at most, and few of those that are already classified with confidence.
const FLOOR: f64 = 1.5;
/// Leaves room for every row to be kept at the floor.
const TOTAL_WEIGHT: f64 = FULL_SCALE / (1.0 + FLOOR);

#[derive(Default)]
pub(crate) struct Working {
    pub targets: Vec<f32>,
    /// The sample, weighted by curvature as well.
    pub curved: Weighted,
    curvatures: Vec<f32>,
    scratch: Vec<u32>,
}

impl Working {
    /// Sets the targets to minus the loss's slope at `scores`: for squared loss, the residuals.
    pub fn set_gradients(&mut self, problem: &Problem, output: &Output, scores: &[f32]) {
        self.targets.resize(scores.len(), 0.0);
        let rows = self
            .targets
            .iter_mut()
            .zip(output.values.iter().zip(scores));
        dispatch!(problem.level, _ => for (target, (value, &score)) in rows {
            *target = value - output.loss.mean_and_curvature(score).0;
        });
    }

    /// Sets the targets to the Newton step from `scores`, and weights the sample to match.
    pub fn set_newton_steps(
        &mut self,
        problem: &Problem,
        sample: &Sample,
        output: &Output,
        scores: &[f32],
        stream: &mut Stream,
    ) {
        self.targets.resize(scores.len(), 0.0);
        self.curvatures.resize(scores.len(), 0.0);
        dispatch!(problem.level, simd => {
            match output.loss {
                Loss::Squared => self.differentiate(Loss::Squared, &output.values, scores),
                Loss::Logistic => self.differentiate(Loss::Logistic, &output.values, scores),
                Loss::Poisson => self.differentiate(Loss::Poisson, &output.values, scores),
            }
            let salt = stream.next_u64() as u32;
            let floor = if output.loss == Loss::Logistic { FLOOR } else { 0.0 };
            self.reweight(simd, &sample.drawn, floor, salt);
            if self.curved.rows.is_empty() {
                self.reweight(simd, &sample.drawn, 0.0, salt);
            }
        });
    }

    #[inline(always)]
    fn differentiate(&mut self, loss: Loss, values: &[f32], scores: &[f32]) {
        let outputs = self.targets.iter_mut().zip(&mut self.curvatures);
        for ((step, curvature), (value, &score)) in outputs.zip(values.iter().zip(scores)) {
            let (mean, exact) = loss.mean_and_curvature(score);
            let pull = value - mean;
            // Other curvatures change the way to the optimum but not the optimum. These bound the
            // step of a badly wrong row. A leaf's 2(Y − M)/(Y + M) is also close to log(Y/M).
            *curvature = match loss {
                Loss::Poisson => (value + mean) / 2.0,
                _ => exact.max(pull.abs() * (1.0 / MAX_STEP)),
            };
            *step = pull / *curvature;
        }
    }

    /// A row lighter than the floor is kept at that weight, with a chance that keeps its mean.
    #[inline(always)]
    fn reweight<S: Simd>(&mut self, simd: S, drawn: &Weighted, floor: f64, salt: u32) {
        let total = drawn.sum(&self.curvatures, |curvature| curvature);
        let scale = (TOTAL_WEIGHT / total).min(f32::MAX.into());
        let floor = (floor * TOTAL_WEIGHT / drawn.rows.len() as f64).max(1.0) as f32;
        let curved = &mut self.curved;
        curved.draw_weight = scale * drawn.draw_weight * ORDINARY_CURVATURE;
        curved.weights.resize(drawn.weights.len(), 0);
        let masses = drawn.weights.iter().zip(&self.curvatures);
        for ((row, weight), (&mass, curvature)) in
            (0..u32::MAX).zip(&mut curved.weights).zip(masses)
        {
            let exact = mass as f32 * curvature * scale as f32;
            let is_kept = exact > floor * uniform(row, salt);
            *weight = if is_kept { round(exact.max(floor)) } else { 0 };
        }
        curved.rows.clone_from(&drawn.rows);
        self.scratch.resize(drawn.rows.len(), 0);
        let is_dropped = |row: usize| u8::from(curved.weights[row] == 0);
        let n_kept = partition_by(simd, &mut curved.rows, &mut self.scratch, is_dropped, 0, 0);
        curved.rows.truncate(n_kept);
    }
}

/// A draw from [0, 1) that depends on its arguments alone, so that rows are drawn in vectors.
#[inline(always)]
fn uniform(row: u32, salt: u32) -> f32 {
    let mixed = (row ^ salt).wrapping_mul(0x9e37_79b9);
    let mixed = (mixed ^ (mixed >> 15)).wrapping_mul(0x85eb_ca6b);
    (mixed >> 8) as i32 as f32 / (1 << 24) as f32
}
