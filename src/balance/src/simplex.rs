//! The feasible weights, and the best of them for given scores.

use groves_linear::kernels::sum;

const MAX_ITERATIONS: usize = 200;
/// What rounding can leave of Σγ − 1.
const SUM_ERROR: f64 = 1e-11;
const LANES: usize = 4;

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

impl Simplex<'_> {
    pub(crate) fn is_free(self, weight: f64) -> bool {
        0.0 < weight && weight < self.cap
    }

    /// Σ γ² / (2s)
    pub(crate) fn cost(self, weights: &[f64]) -> f64 {
        let terms = weights.iter().zip(self.base);
        terms
            .map(|(weight, base)| weight * weight / base)
            .sum::<f64>()
            / 2.0
    }

    /// Shifts the scores so that their weights sum to 1.
    pub(crate) fn project(self, mut scores: Vec<f64>) -> Point {
        let (mut weights, mut is_feasible) = (Vec::new(), false);
        // A shift far larger than the weights is too coarse for them, so it is found twice.
        for _ in 0..3 {
            let shift = self.find_shift(&scores);
            scores.iter_mut().for_each(|score| *score -= shift);
            weights.clear();
            let raw = scores.iter().zip(self.base);
            weights.extend(raw.map(|(score, base)| (score * base).max(0.0).min(self.cap)));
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
    fn excess(self, scores: &[f64], shift: f64) -> (f64, f64) {
        let (mut totals, mut slopes) = ([0.0; LANES], [0.0; LANES]);
        let mut add = |lane: usize, score: f64, base: f64| {
            let raw = (score - shift) * base;
            let positive = if raw > 0.0 { raw } else { 0.0 };
            totals[lane] += if positive < self.cap {
                positive
            } else {
                self.cap
            };
            slopes[lane] += if (raw > 0.0) & (raw < self.cap) {
                base
            } else {
                0.0
            };
        };
        let (scores, bases) = (scores.as_chunks::<LANES>(), self.base.as_chunks::<LANES>());
        for (scores, bases) in scores.0.iter().zip(bases.0) {
            (0..LANES).for_each(|lane| add(lane, scores[lane], bases[lane]));
        }
        (scores.1.iter().zip(bases.1)).for_each(|(&score, &base)| add(0, score, base));
        (sum(&totals) - 1.0, sum(&slopes))
    }

    /// Newton's method on a falling, piecewise linear function, within a bracket.
    fn find_shift(self, scores: &[f64]) -> f64 {
        let (mut low, mut high, mut shift) = (f64::NEG_INFINITY, f64::INFINITY, 0.0);
        for _ in 0..MAX_ITERATIONS {
            let (excess, slope) = self.excess(scores, shift);
            if excess.abs() < 4.0 * f64::EPSILON * (scores.len() as f64).sqrt() || excess.is_nan() {
                break;
            }
            *(if excess > 0.0 { &mut low } else { &mut high }) = shift;
            let mut next = shift + excess / slope;
            if next == shift {
                break;
            }
            if !(low < next && next < high) {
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
        let weights = from.iter().zip(&to.weights);
        let term = |((old, new), (score, base)): ((&f64, &f64), (&f64, &f64))| {
            (new - old) * (score - (new + old) / (2.0 * base))
        };
        weights.zip(to.scores.iter().zip(self.base)).map(term).sum()
    }
}
