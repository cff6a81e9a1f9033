//! The feasible weights, and the best of them for given scores.

use fearless_simd::{Level, dispatch, f64x4, prelude::*};
use groves_linear::kernels::sum;

const MAX_ITERATIONS: usize = 200;
/// What rounding can leave of Σγ − 1.
const SUM_ERROR: f64 = 1e-11;

/// Weights that sum to 1 and lie between 0 and `cap`.
#[derive(Clone, Copy)]
pub struct Simplex<'a> {
    /// Positive. With nothing to balance, the weights are proportional to these.
    pub base: &'a [f64],
    pub cap: f64,
}

/// Each weight is its base times its score, clipped.
pub(crate) struct Point {
    pub scores: Vec<f64>,
    pub weights: Vec<f64>,
    pub cost: f64,
    /// False if the scores are too large for rounding to let the weights sum to 1.
    pub is_feasible: bool,
}

/// Σ term(row), in lanes so that it vectorises.
#[inline(always)]
fn sum_over<const N: usize>(columns: [&[f64]; N], term: impl Fn([f64; N]) -> f64) -> f64 {
    let (n_chunks, mut lanes) = (columns[0].len() / 8, [0.0; 8]);
    let heads = columns.map(|column| &column.as_chunks::<8>().0[..n_chunks]);
    dispatch!(Level::new(), _simd => for chunk in 0..n_chunks {
        let own = heads.map(|head| head[chunk]);
        for (lane, total) in lanes.iter_mut().enumerate() {
            *total += term(std::array::from_fn(|index| own[index][lane]));
        }
    });
    let rest = (8 * n_chunks..columns[0].len()).map(|row| term(columns.map(|column| column[row])));
    sum(&lanes) + rest.sum::<f64>()
}

impl Simplex<'_> {
    /// The rows whose weight is strictly between its bounds.
    pub(crate) fn free_rows(self, weights: &[f64]) -> Vec<usize> {
        let (mut rows, mut count) = (vec![0; weights.len()], 0);
        for (row, &weight) in weights.iter().enumerate() {
            rows[count] = row;
            count += usize::from((0.0 < weight) & (weight < self.cap));
        }
        rows.truncate(count);
        rows
    }

    /// Σ γ² / (2s)
    pub(crate) fn cost(self, weights: &[f64]) -> f64 {
        sum_over([weights, self.base], |[weight, base]| {
            weight * weight / base
        }) / 2.0
    }

    /// Shifts the scores so that their weights sum to 1.
    pub(crate) fn project(self, mut scores: Vec<f64>) -> Point {
        let (mut weights, mut is_feasible) = (Vec::new(), false);
        // A shift far larger than the weights is too coarse for them, so it may be found again.
        for _ in 0..3 {
            let shift = self.find_shift(&scores);
            scores.iter_mut().for_each(|score| *score -= shift);
            weights.clear();
            let raw = scores.iter().zip(self.base);
            weights.extend(raw.map(|(score, base)| (score * base).clamp(0.0, self.cap)));
            is_feasible = (sum(&weights) - 1.0).abs() < SUM_ERROR;
            if is_feasible {
                break;
            }
        }
        Point {
            cost: self.cost(&weights),
            scores,
            weights,
            is_feasible,
        }
    }

    /// The sum of the weights less 1, and the base of the rows strictly between their bounds.
    #[inline(always)]
    fn excess<S: Simd>(self, simd: S, scores: &[f64], shift: f64) -> (f64, f64) {
        let (zero, cap) = (f64x4::splat(simd, 0.0), f64x4::splat(simd, self.cap));
        let (mut totals, mut slopes) = (zero, zero);
        let (scores, bases) = (scores.as_chunks::<4>(), self.base.as_chunks::<4>());
        let padded = |rest: &[f64]| std::array::from_fn(|lane| *rest.get(lane).unwrap_or(&0.0));
        let last = [(&padded(scores.1), &padded(bases.1))];
        for (scores, bases) in scores.0.iter().zip(bases.0).chain(last) {
            let bases = f64x4::load_array_ref(simd, bases);
            let raw = (f64x4::load_array_ref(simd, scores) - shift) * bases;
            totals += raw.max(zero).min(cap);
            slopes += (raw.simd_gt(zero) & raw.simd_lt(cap)).select(bases, zero);
        }
        (totals.reduce_sum() - 1.0, slopes.reduce_sum())
    }

    /// Newton's method on a falling, piecewise linear function, within a bracket.
    fn find_shift(self, scores: &[f64]) -> f64 {
        let (mut low, mut high, mut shift) = (f64::NEG_INFINITY, f64::INFINITY, 0.0);
        let rounding = 4.0 * f64::EPSILON * (scores.len() as f64).sqrt();
        for _ in 0..MAX_ITERATIONS {
            let (excess, slope) = dispatch!(Level::new(), simd => self.excess(simd, scores, shift));
            if excess.abs() < rounding || excess.is_nan() {
                break;
            }
            *(if excess > 0.0 { &mut low } else { &mut high }) = shift;
            let mut next = shift + excess / slope;
            if next != shift && !(low < next && next < high) {
                let ends = scores.iter().zip(self.base);
                let full = ends.map(|(score, base)| score - self.cap.min(1.0) / base);
                low = low.max(full.fold(f64::INFINITY, f64::min));
                high = high.min(scores.iter().copied().fold(f64::NEG_INFINITY, f64::max));
                next = low.midpoint(high);
            }
            if next == shift {
                break;
            }
            shift = next;
        }
        shift
    }

    /// How far the dual's smooth part at `to` lies above the tangent whose slope is `from`.
    pub(crate) fn divergence(self, from: &[f64], to: &Point) -> f64 {
        sum_over(
            [from, &to.weights, &to.scores, self.base],
            |[old, new, score, base]| (new - old) * (score - (new + old) / (2.0 * base)),
        )
    }
}
