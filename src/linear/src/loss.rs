//! Losses as functions of each row's score.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// (y − score)² / 2
    Squared,
    /// log(1 + exp(score)) − y·score, for y of 0 or 1.
    Logistic,
}

/// Keeps a Newton step finite where a probability has rounded to 0 or 1.
const MIN_CURVATURE: f64 = 1e-14;
/// Smaller odds change no sum, and their powers would be subnormal, which is slow.
const MIN_LOG_ODDS: f64 = -150.0;
const LANES: usize = 8;

/// Σ coefficient·xⁿ from n = 0. Even and odd powers are summed apart, to halve the latency.
#[inline(always)]
fn polynomial<S: Simd>(simd: S, x: f64x8<S>, coefficients: &[f64]) -> f64x8<S> {
    let (pairs, square) = (coefficients.as_chunks::<2>().0, x * x);
    let (lower, last) = (&pairs[..pairs.len() - 1], pairs[pairs.len() - 1]);
    let (mut even, mut odd) = (f64x8::splat(simd, last[0]), f64x8::splat(simd, last[1]));
    for pair in lower.iter().rev() {
        (even, odd) = (even.mul_add(square, pair[0]), odd.mul_add(square, pair[1]));
    }
    odd.mul_add(x, even)
}

/// eˣ for x from `MIN_LOG_ODDS` to 0, as 2ᵏ·eʳ with |r| ≤ ln 2 / 2 and Taylor's series for eʳ.
#[inline(always)]
fn exp<S: Simd>(simd: S, x: f64x8<S>) -> f64x8<S> {
    const SERIES: [f64; 14] = {
        let (mut terms, mut power) = ([1.0; 14], 1);
        while power < terms.len() {
            terms[power] = terms[power - 1] / power as f64;
            power += 1;
        }
        terms
    };
    // Adding this rounds to a whole number, and leaves it in the low bits with the exponent's bias.
    const ROUNDER: f64 = (3_u64 << 51) as f64 + 1023.0;
    let shifted = x.mul_add(LOG2_E, ROUNDER);
    let rest = (shifted - ROUNDER).mul_add(-LN_2, x);
    polynomial(simd, rest, &SERIES) * f64x8::from_bits(shifted.to_bits() << 52)
}

/// ln(1 + x) for x from 0 to 1, as 2·atanh(x / (2 + x)), after halving a 1 + x above √2.
#[inline(always)]
fn ln_1p<S: Simd>(simd: S, x: f64x8<S>) -> f64x8<S> {
    const SERIES: [f64; 10] = {
        let (mut terms, mut power) = ([0.0; 10], 0);
        while power < terms.len() {
            terms[power] = 2.0 / (2 * power + 1) as f64;
            power += 1;
        }
        terms
    };
    let halvings =
        (x.simd_gt(SQRT_2 - 1.0)).select(f64x8::splat(simd, 1.0), f64x8::splat(simd, 0.0));
    let ratio = (x - halvings) / (x + halvings + 2.0);
    polynomial(simd, ratio * ratio, &SERIES).mul_add(ratio, halvings * LN_2)
}

/// Each row's loss, its negative first derivative and its second derivative. `odds` are e^−|score|.
#[inline(always)]
fn terms<S: Simd>(
    simd: S,
    loss: Loss,
    y: f64x8<S>,
    score: f64x8<S>,
    odds: f64x8<S>,
) -> [f64x8<S>; 3] {
    let one = f64x8::splat(simd, 1.0);
    if loss == Loss::Squared {
        return [(y - score) * (y - score) * 0.5, y - score, one];
    }
    // In terms of the margin nothing overflows or cancels.
    let sign = y.mul_add(2.0, -1.0);
    let (margin, size) = (sign * score, score.abs());
    let likelier = one / (odds + 1.0);
    [
        (size - margin).mul_add(0.5, ln_1p(simd, odds)),
        sign * likelier * margin.simd_lt(0.0).select(one, odds),
        (odds * likelier * likelier).max(MIN_CURVATURE),
    ]
}

/// A row without weight counts for nothing, even if its score overflows.
#[inline(always)]
fn weighted<S: Simd>(weights: f64x8<S>, values: f64x8<S>) -> f64x8<S> {
    weights.simd_gt(0.0).select(weights * values, weights)
}

#[inline(always)]
fn expand_whole<S: Simd>(
    simd: S,
    loss: Loss,
    inputs: [&[f64]; 3],
    scores: &mut [f64],
    curvatures: &mut [f64],
) -> [f64; 2] {
    // A loop of its own keeps each chain of dependent steps short enough for several to overlap.
    if loss == Loss::Logistic {
        for (score, odds) in scores
            .as_chunks()
            .0
            .iter()
            .zip(curvatures.as_chunks_mut().0)
        {
            let size = f64x8::load_array_ref(simd, score).abs();
            exp(simd, (-size).max(MIN_LOG_ODDS)).store_array(odds);
        }
    }
    let [target, weights, held_out] = inputs.map(|values| values.as_chunks::<LANES>().0);
    let outputs = (scores.as_chunks_mut().0.iter_mut()).zip(curvatures.as_chunks_mut().0);
    let mut sums = [f64x8::splat(simd, 0.0); 2];
    for (((y, weight), held), (score, output)) in
        target.iter().zip(weights).zip(held_out).zip(outputs)
    {
        let (y, weight) = (
            f64x8::load_array_ref(simd, y),
            f64x8::load_array_ref(simd, weight),
        );
        let [value, residual, curvature] = terms(
            simd,
            loss,
            y,
            f64x8::load_array_ref(simd, score),
            f64x8::load_array_ref(simd, output),
        );
        sums[0] += weighted(weight, value);
        sums[1] += weighted(f64x8::load_array_ref(simd, held), value);
        weighted(weight, residual).store_array(score);
        weighted(weight, curvature).store_array(output);
    }
    [sums[0].reduce_sum(), sums[1].reduce_sum()]
}

impl Loss {
    /// `inputs` are the target and two sets of weights, and the loss is summed under each. Under
    /// the first, `scores` become negative first derivatives and `curvatures` second ones.
    pub(crate) fn expand(
        self,
        inputs: [&[f64]; 3],
        scores: &mut [f64],
        curvatures: &mut [f64],
    ) -> [f64; 2] {
        let whole = |inputs: [&[f64]; 3], scores: &mut [f64], curvatures: &mut [f64]| dispatch!(Level::new(), simd => expand_whole(simd, self, inputs, scores, curvatures));
        let (sums, n_left) = (whole(inputs, scores, curvatures), scores.len() % LANES);
        if n_left == 0 {
            return sums;
        }
        let left = scores.len() - n_left..scores.len();
        let padded = |values: &[f64]| -> [f64; LANES] {
            std::array::from_fn(|lane| values[left.clone()].get(lane).copied().unwrap_or(0.0))
        };
        let (inputs, mut first, mut second) = (inputs.map(padded), padded(scores), [0.0; LANES]);
        let rest = whole(
            inputs.each_ref().map(|values| &values[..]),
            &mut first,
            &mut second,
        );
        scores[left.clone()].copy_from_slice(&first[..n_left]);
        curvatures[left].copy_from_slice(&second[..n_left]);
        [sums[0] + rest[0], sums[1] + rest[1]]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_agrees_with_the_standard_library() {
        for score in (-4000..4000).map(|step| f64::from(step) / 37.0) {
            let (mut residual, mut curvature) = ([score], [0.0]);
            let [value, held_out] =
                Loss::Logistic.expand([&[0.0], &[1.0], &[2.0]], &mut residual, &mut curvature);
            let (odds, tolerance) = (score.exp(), 1e-15 + 2e-16 * score.abs());
            let pairs = [
                (value, odds.ln_1p()),
                (held_out, 2.0 * odds.ln_1p()),
                (residual[0], -odds / (1.0 + odds)),
                (
                    curvature[0],
                    (odds / (1.0 + odds).powi(2)).max(MIN_CURVATURE),
                ),
            ];
            for (found, expected) in pairs {
                assert!((found / expected - 1.0).abs() < tolerance, "{score}");
            }
        }
    }

    #[test]
    fn the_logistic_loss_is_the_sum_over_rows() {
        let scores: Vec<f64> = (0..3003).map(|row| 4.0 * f64::from(row).sin()).collect();
        let target: Vec<f64> = (0..3003).map(|row| f64::from(row % 2)).collect();
        let weights: Vec<f64> = (0..3003).map(|row| f64::from(row % 3)).collect();
        let expected: f64 = (scores.iter().zip(&target).zip(&weights))
            .map(|((score, y), weight)| weight * (score.exp().ln_1p() - y * score))
            .sum();
        let mut scores = scores;
        scores[0] = f64::NAN;
        let inputs = [&target[..], &weights, &weights];
        let [value, _] = Loss::Logistic.expand(inputs, &mut scores, &mut [0.0; 3003]);
        assert!((value / expected - 1.0).abs() < 1e-12);
        assert_eq!(scores[0], 0.0);
    }
}
