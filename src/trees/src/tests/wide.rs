//! Tables with many more features than rows, whose nodes count their own histograms.

use proptest::prelude::*;
use proptest::sample::select;

use super::*;

/// The squared error about the mean of each side.
fn error_after(target: &[f32], rows: &[usize], is_left: impl Fn(usize) -> bool) -> f64 {
    let (mut squares, mut sides) = (0.0, [(f64::MIN_POSITIVE, 0.0); 2]);
    for &row in rows {
        let (side, value) = (
            &mut sides[usize::from(is_left(row))],
            f64::from(target[row]),
        );
        *side = (side.0 + 1.0, side.1 + value);
        squares += value * value;
    }
    squares - sides.iter().map(|(n, sum)| sum * sum / n).sum::<f64>()
}

fn jittered(jitter: Jitter) -> Style {
    Style {
        jitter,
        ..published()
    }
}

proptest! {
    #![proptest_config(cases(12))]

    #[test]
    fn every_split_is_the_best_of_all(seed: u64, n_rows in 2..60_usize, missing in select(vec![0.0, 0.2])) {
        let mut random = Random::new(seed, n_rows);
        let values: Vec<_> = (0..301).map(|_| random.numbers(20, missing)).collect();
        let features: Vec<_> = values.iter().cloned().map(Feature::Numbers).collect();
        let target = random.noise();
        let problem = problem(&features, target.clone(), None);
        let nodes = replay(&grow(&problem, 0.0), problem.table.bins(), 0..n_rows);
        for left in nodes.iter().skip(1).step_by(2) {
            let rows = &nodes[left.parent.unwrap()].rows;
            let unsplit = error_after(&target, rows, |_| true);
            let mut best = unsplit;
            for values in &values {
                for cut in (0..20).map(f64::from) {
                    best = best
                        .min(error_after(&target, rows, |row| values[row] <= cut))
                        .min(error_after(&target, rows, |row| values[row] > cut));
                }
            }
            let found = error_after(&target, rows, |row| left.rows.contains(&row));
            // Targets are rounded to 2^-30 of their total, and gains ranked in single precision.
            prop_assert!(found - best <= 1e-5 * unsplit + 1e-7, "{found} against {best}");
        }
    }
}

proptest! {
    #![proptest_config(cases(60))]

    #[test]
    fn the_shortlist_holds_the_one_feature_that_matters(
        seed: u64,
        feature in 0..405_usize,
        n_values in select(vec![2, 3, 40, 1000]),
        side_of_missing in select(vec![None, Some(false), Some(true)]),
        jitter in select(vec![Jitter::Fine, Jitter::Coarse]),
    ) {
        let mut random = Random::new(seed, 200);
        let mut features: Vec<_> =
            (0..405).map(|_| Feature::Numbers(random.numbers(1000, 0.05))).collect();
        let values = random.numbers(n_values, if side_of_missing.is_some() { 0.3 } else { 0.0 });
        let is_high = |value: &f64| match side_of_missing {
            Some(side) if value.is_nan() => side,
            _ => *value >= (n_values / 2) as f64,
        };
        let target = values.iter().map(|value| f32::from(is_high(value))).collect();
        features[feature] = Feature::Numbers(values);
        let problem = problem(&features, target, None);
        let tree = grow_on(&problem, &Sample::draw(&problem, &[], None), 0.5, jittered(jitter));
        prop_assert_eq!(tree.splits()[0].feature as usize, feature);
    }
}

#[test]
fn rows_that_share_every_bucket_are_still_split() {
    let feature = Feature::Numbers((0..200).map(f64::from).collect());
    let target = (0..200).map(|row| row as f32 / 200.0).collect();
    let problem = problem(&vec![feature; 500], target, None);
    let sample = Sample::draw(&problem, &[], None);
    let tree = grow_on(&problem, &sample, 0.0, jittered(Jitter::Coarse));
    assert_eq!(tree.values().len(), 200);
}
