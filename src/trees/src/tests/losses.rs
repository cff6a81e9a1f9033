use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::Loss;
use crate::loss::exp;
use crate::working::Working;

#[test]
fn exp_keeps_its_documented_error() {
    for step in -600_000..=600_000 {
        let x = step as f32 / 10_000.0;
        let ratio = f64::from(exp(x)) / f64::from(x).exp();
        assert!((ratio - 1.0).abs() < 1e-5, "{x}: {ratio}");
    }
    assert_eq!(exp(0.0), 1.0);
}

#[test]
fn extreme_scores_keep_every_loss_finite() {
    for score in [-1e30, -100.0, 100.0, 1e30] {
        for loss in [Loss::Logistic, Loss::Poisson] {
            let (mean, curvature) = loss.mean_and_curvature(score);
            assert!(
                mean.is_normal() && curvature.is_normal(),
                "{loss:?} {score}"
            );
            assert!(
                [0.0, 1.0]
                    .iter()
                    .all(|&y| loss.deviance(y, score).is_finite())
            );
        }
    }
}

/// `exp` is good to 1e-5, and enters a result at most twice.
fn is_close(found: f32, expected: f64, size: f64) -> bool {
    (f64::from(found) - expected).abs() <= 2e-5 * size
}

proptest! {
    #![proptest_config(cases(256))]

    #[test]
    fn logistic_loss_follows_its_formulas(score in -15.0..15.0_f32, is_positive: bool) {
        let p = 1.0 / (1.0 + f64::from(-score).exp());
        let (mean, curvature) = Loss::Logistic.mean_and_curvature(score);
        prop_assert!(is_close(mean, p, p));
        prop_assert!(is_close(curvature, p * (1.0 - p), p * (1.0 - p)));
        let deviance = -2.0 * if is_positive { p } else { 1.0 - p }.ln();
        let found = Loss::Logistic.deviance(is_positive.into(), score);
        prop_assert!(is_close(found, deviance, deviance));
    }

    #[test]
    fn poisson_loss_follows_its_formulas(score in -15.0..15.0_f32, count in 0..20_u8) {
        let (rate, y) = (f64::from(score).exp(), f64::from(count));
        let (mean, curvature) = Loss::Poisson.mean_and_curvature(score);
        prop_assert!(is_close(mean, rate, rate) && curvature == mean);
        let surprise = if count == 0 { 0.0 } else { y * (y / rate).ln() };
        let found = Loss::Poisson.deviance(count.into(), score);
        prop_assert!(is_close(found, 2.0 * (surprise - y + rate), 2.0 * (y + rate)));
    }

    #[test]
    fn rivals_turn_the_softmax_into_a_sigmoid(scores in vec(-20.0..20.0_f32, 3..8)) {
        let target = Target {
            loss: Loss::Logistic,
            baselines: vec![0.0; scores.len()],
            ..Target::numbers(vec![1.0])
        };
        let by_output: Vec<_> = scores.iter().map(|&score| vec![score]).collect();
        let total: f64 = scores.iter().map(|&score| f64::from(score).exp()).sum();
        for (index, &score) in scores.iter().enumerate() {
            let output = target.output(index, &by_output);
            let log_odds = output.scores_without_trees()[0] + score;
            let share = f64::from(score).exp() / total;
            prop_assert!(is_close(output.loss.mean_and_curvature(log_odds).0, share, share));
            prop_assert_eq!(output.values[0], f32::from(index == 1));
        }
    }
}

#[test]
fn thinning_keeps_each_rows_pull_on_average() {
    let (n_rows, n_rounds) = (100, 4000);
    let mut random = Random::new(0, n_rows);
    let classes = random.each(|stream| stream.below(2) as f32);
    let scores = random.each(|stream| 4.0 * stream.unit() - 2.0);
    let weights = random.weights();
    let features = [Feature::Numbers(vec![0.0; n_rows])];
    let mut problem = problem(&features, classes.clone(), Some(weights.clone()));
    problem.target.loss = Loss::Logistic;
    let (sample, output) = (
        Sample::draw(&problem, &[], None),
        problem.target.output(0, &[]),
    );
    let (mut working, mut pulls) = (Working::default(), vec![0.0; n_rows]);
    for _ in 0..n_rounds {
        working.set_newton_steps(&problem, &sample, &output, &scores, &mut random.stream);
        let curved = &working.curved;
        assert!(curved.rows.len() < n_rows);
        for row in curved.rows.iter().map(|&row| row as usize) {
            // One draw has a coin flip's curvature.
            let curvature = 0.25 * f64::from(curved.weights[row]) / curved.draw_weight;
            pulls[row] += curvature * f64::from(working.targets[row]) / f64::from(n_rounds);
        }
    }
    let mean_weight = weights.iter().sum::<f32>() / n_rows as f32;
    for row in 0..n_rows {
        let residual = classes[row] - 1.0 / (1.0 + (-scores[row]).exp());
        let expected = f64::from(weights[row] / mean_weight * residual);
        // A kept row pulls by about 0.8 at most, so the mean's standard error is under 0.007.
        assert!(
            (pulls[row] - expected).abs() < 0.025,
            "{row}: {} {expected}",
            pulls[row]
        );
    }
}
