use proptest::prelude::*;
use proptest::sample::select;

use super::*;

proptest! {
    #![proptest_config(cases(40))]

    #[test]
    fn the_root_finds_a_real_grouping_of_levels(
        seed: u64,
        n_levels in select(vec![3_u16, 17, 130, 255, 256, 700]),
        weighted: bool,
    ) {
        let n_rows = 10 * (usize::from(n_levels) + 1);
        let mut random = Random::new(seed, n_rows);
        let mut is_high: Vec<bool> = (0..=n_levels).map(|_| random.stream.below(2) == 1).collect();
        is_high[2] = !is_high[1];
        let codes: Vec<u16> = (0..=n_levels).cycle().take(n_rows).collect();
        let high_rows: Vec<bool> = codes.iter().map(|&code| is_high[usize::from(code)]).collect();
        // The groups are ten times further apart than the noise reaches, so no level is in doubt.
        let target = (high_rows.iter().zip(random.noise()))
            .map(|(&high, noise)| f32::from(high) + 0.1 * noise)
            .collect();
        let features = [Feature::Numbers(random.numbers(100, 0.0)), Feature::Codes(codes)];
        let problem = problem(&features, target, weighted.then(|| random.weights()));

        let nodes = replay(&grow(&problem, 0.5), problem.table.bins(), 0..n_rows);
        let left = &nodes[1].rows;
        let group: Vec<_> =
            (0..n_rows).filter(|&row| high_rows[row] == high_rows[left[0]]).collect();
        prop_assert_eq!(left, &group);
    }
}

#[test]
fn many_levels_of_noise_do_not_beat_a_weak_real_feature() {
    // The real step gains about 40 noise variances, and the best grouping of the noise
    // 2/π per level.
    for n_levels in [100, 250, 1000] {
        for (bootstrap, weighted) in [(false, false), (true, false), (false, true), (true, true)] {
            let noise_wins = |&seed: &u64| {
                let mut random = Random::new(seed, 4000);
                let real = random.numbers(50, 0.0);
                // Repeats double the variance of a mean and these weights add a quarter,
                // so the step grows to match.
                let step = 0.115
                    * (f32::from(1 + u8::from(bootstrap)) * (1.0 + 0.25 * f32::from(weighted)))
                        .sqrt();
                let target = (real.iter().zip(random.noise()))
                    .map(|(&value, noise)| step * f32::from(value < 25.0) + noise)
                    .collect();
                let features = [
                    Feature::Numbers(real),
                    Feature::Codes(random.codes(n_levels)),
                ];
                let problem = problem(&features, target, weighted.then(|| random.weights()));
                let sample = Sample::draw(&problem, &[], bootstrap.then_some(&mut random.stream));
                grow_on(&problem, &sample, 0.5, published()).splits()[0].feature == 1
            };
            // Noise passes a margin of two standard deviations 2% of the time; undiscounted, it
            // would win nearly always. At 2%, more than 3 wins in 30 has a chance of 0.3%.
            let wins = (0..30).filter(noise_wins).count();
            assert!(
                wins <= 3,
                "{wins} wins: {n_levels} levels, {bootstrap}, {weighted}"
            );
        }
    }
}
