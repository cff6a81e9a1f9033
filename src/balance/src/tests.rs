use groves_runtime::{Cancelled, Control, Stream};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::{Error, Link, Matching, Matrix, Penalty, Pools, Problem, Simplex};

fn draw(stream: &mut Stream, count: usize) -> Vec<f64> {
    (0..count).map(|_| f64::from(stream.unit())).collect()
}

/// The dual objective, with the weights found by plain bisection.
fn dual_value(scores: &[f64], simplex: Simplex, penalty: Penalty, norm: f64) -> f64 {
    let weights = |shift: f64| {
        let rows = scores.iter().zip(simplex.base);
        rows.map(move |(score, base)| (base * (score - shift)).clamp(0.0, simplex.cap))
    };
    let (mut low, mut high) = (-1e12_f64, 1e12);
    for _ in 0..200 {
        let middle = low.midpoint(high);
        *(if weights(middle).sum::<f64>() > 1.0 {
            &mut low
        } else {
            &mut high
        }) = middle;
    }
    let terms = weights(low).zip(scores.iter().zip(simplex.base));
    let inner: f64 = terms
        .map(|(weight, (score, base))| weight * (weight / base / 2.0 - score + low))
        .sum();
    inner - low - norm * (penalty.tolerance + norm / penalty.strength / 2.0)
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_multipliers_prove_the_weights_optimal(
        seed: u64, n_rows in 1..60_usize, n_columns in 1..40_usize, is_row_major: bool, is_capped: bool,
        decades in 0.0..4.0, reach in 0.5..3.0, tolerance in prop::sample::select(vec![0.0, 0.05]),
    ) {
        let mut stream = Stream::new(seed, &[]);
        let scales: Vec<f64> = draw(&mut stream, n_columns).iter().map(|power| 10_f64.powf(power * decades)).collect();
        let cell = |row: usize, column: usize| if is_row_major { row * n_columns + column } else { column * n_rows + row };
        let mut values = draw(&mut stream, n_rows * n_columns);
        (0..n_rows).for_each(|row| (0..n_columns).for_each(|column| values[cell(row, column)] *= scales[column]));
        let target: Vec<f64> = draw(&mut stream, n_columns).iter().zip(&scales).map(|(unit, scale)| unit * reach * scale).collect();
        let base: Vec<f64> = draw(&mut stream, n_rows).iter().map(|unit| unit + 0.1).collect();
        let simplex = Simplex { base: &base, cap: if is_capped { 2.0 / n_rows as f64 } else { f64::INFINITY } };
        let penalty = Penalty { strength: 1.0, tolerance };
        let matrix = Matrix { values: &values, n_rows, is_row_major, levels: Default::default() };
        let found = Problem { matrix, target: &target, simplex, penalty }.solve(1e-6, &Control::default()).unwrap();

        let deviation = |row, column| values[cell(row, column)] - target[column];
        let imbalance = |column| (0..n_rows).map(|row| found.weights[row] * deviation(row, column)).sum::<f64>().abs();
        let excess = (0..n_columns).map(imbalance).fold(tolerance, f64::max) - tolerance;
        let primal = (found.weights.iter().zip(&base).map(|(weight, base)| weight * weight / base).sum::<f64>() + excess * excess) / 2.0;
        let score = |row| -(0..n_columns).map(|column| found.multipliers[column] * deviation(row, column)).sum::<f64>();
        let norm = found.multipliers.iter().map(|value| value.abs()).sum();
        let dual = dual_value(&(0..n_rows).map(score).collect::<Vec<_>>(), simplex, penalty, norm);
        prop_assert!((found.weights.iter().sum::<f64>() - 1.0).abs() < 1e-10);
        prop_assert!(found.weights.iter().all(|weight| (0.0..=simplex.cap).contains(weight)));
        prop_assert!(found.gap <= 1e-6);
        prop_assert!(((primal - dual) / primal - found.gap).abs() < 1e-8, "{primal} {dual} {}", found.gap);
    }
}

#[test]
fn a_cancelled_solve_stops() {
    let (values, control) = (draw(&mut Stream::new(0, &[]), 100), Control::default());
    let problem = Problem {
        matrix: Matrix {
            values: &values,
            n_rows: 100,
            is_row_major: true,
            levels: Default::default(),
        },
        target: &[0.9],
        simplex: Simplex {
            base: &[1.0; 100],
            cap: 1.0,
        },
        penalty: Penalty {
            strength: 1.0,
            tolerance: 0.0,
        },
    };
    control.cancel();
    assert_eq!(
        problem.solve(1e-6, &control).err(),
        Some(Error::Cancelled(Cancelled))
    );
}

#[test]
fn without_replacement_a_used_pool_is_passed_over() {
    let seekers = Pools {
        scores: &[0.9, 1.0],
        sizes: &[1.0, 2.0],
    };
    let offers = Pools {
        scores: &[0.0, 1.0, 2.0],
        sizes: &[3.0, 1.0, 1.0],
    };
    let matching = Matching {
        ratio: 1,
        caliper: f64::INFINITY,
        replaces: false,
        resolution: 1e-9,
    };
    let link = |seeker, offer, amount| Link {
        seeker,
        offer,
        amount,
    };
    // Two rows share the one at their score, and then a row's worth of the four that tie.
    assert_eq!(
        matching.link(seekers, offers, &Control::default()).unwrap(),
        [
            link(1, 1, 0.5),
            link(1, 0, 0.375),
            link(1, 2, 0.125),
            link(0, 0, 1.0)
        ]
    );
}
