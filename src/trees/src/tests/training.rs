use groves_runtime::Cancelled;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use super::*;
use crate::Error;

const MODES: [Mode; 4] = [
    Mode::Classical,
    Mode::Layered,
    Mode::Dynamic,
    Mode::Randomized,
];

fn mixed_problem(seed: u64, n_rows: usize, weighted: bool) -> Problem {
    let mut random = Random::new(seed, n_rows);
    let (features, target) = random.mixed();
    problem(&features, target, weighted.then(|| random.weights()))
}

fn any_bag() -> impl Strategy<Value = Bag> {
    (
        any::<u64>(),
        select(&MODES),
        any::<bool>(),
        select(&[0.0, 3.0]),
        any_jitter(),
    )
        .prop_map(|(seed, mode, bootstrap, shrinkage, jitter)| Bag {
            bootstrap,
            style: Style {
                shrinkage,
                jitter,
                max_features: None,
            },
            ..bag(seed, mode)
        })
}

#[test]
fn every_mode_learns_an_additive_target_and_gains_from_more_trees() {
    let data = |seed| {
        let mut random = Random::new(seed, 2000);
        let values = [(); 4].map(|()| random.numbers(100, 0.0));
        let sum = |row: usize| {
            values
                .iter()
                .map(|values| (values[row] - 49.5) as f32 / 50.0)
                .sum()
        };
        let target: Vec<f32> = (0..2000).map(sum).collect();
        (values.map(Feature::Numbers), target)
    };
    let ((features, target), (new_features, new_target)) = (data(0), data(1));
    let problem = problem(&features, target, None);
    let new_table = table(&new_features, Some(problem.table.binnings()));
    let unexplained = |grove: &Grove| {
        let predictions = grove.predict(&new_table, 1, &Control::default()).unwrap();
        let errors = predictions
            .iter()
            .zip(&new_target)
            .map(|(a, b)| (a - b).powi(2));
        errors.sum::<f32>() / new_target.iter().map(|y| y * y).sum::<f32>()
    };
    for mode in MODES {
        let groves = train(&bag(0, mode), &problem);
        let counts: Vec<_> = groves
            .iter()
            .map(|grove| grove.leaf_counts().len())
            .collect();
        assert_eq!(counts, [1, 2, 4]);
        let errors: Vec<f32> = groves.iter().map(unexplained).collect();
        // One split on each of the four uniform features already leaves only a quarter.
        assert!(
            errors[2] < 0.25 && errors[2] < errors[0],
            "{mode:?}: {errors:?}"
        );
    }
}

proptest! {
    #![proptest_config(cases(32))]

    #[test]
    fn every_instruction_set_grows_the_same_trees(mut bag in any_bag(), weighted: bool) {
        let mut problem = mixed_problem(bag.seed, 500, weighted);
        (bag.tree_counts, bag.leaf_fractions) = (vec![2], vec![0.2, 0.0]);
        let expected = train(&bag, &problem);
        for level in simd_levels() {
            problem.level = level;
            prop_assert!(train(&bag, &problem) == expected, "{level:?}");
        }
    }

    #[test]
    fn resuming_layer_by_layer_equals_one_pass(bag in any_bag(), weighted: bool) {
        let problem = mixed_problem(bag.seed, 300, weighted);
        let mut start = Vec::new();
        for (first_layer, &fraction) in bag.leaf_fractions.iter().enumerate() {
            let layer = Bag { first_layer, start, leaf_fractions: vec![fraction], ..bag.clone() };
            start = train(&layer, &problem);
        }
        prop_assert!(start == train(&bag, &problem));
    }

    #[test]
    fn held_out_rows_never_influence_a_grove(
        mut bag in any_bag(),
        held_out in subsequence(Vec::from_iter(0..300_u32), 1..200),
        weighted: bool,
        restricted: bool,
    ) {
        let mut problem = mixed_problem(bag.seed, 300, weighted);
        if restricted {
            problem.forbidden = vec![vec![0, 1]];
        }
        bag.held_out = held_out;
        let expected = train(&bag, &problem);
        for &row in &bag.held_out {
            problem.target.values[row as usize] = 1e6 * row as f32;
            if let Some(weights) = &mut problem.weights {
                weights[row as usize] = 1e6;
            }
        }
        prop_assert!(train(&bag, &problem) == expected);
    }

    #[test]
    fn no_tree_uses_a_whole_forbidden_set(
        bag in any_bag(),
        forbidden in vec(subsequence(vec![0, 1, 2, 3, 4], 1..=3), 1..5),
    ) {
        let Problem { table, target, .. } = mixed_problem(bag.seed, 300, false);
        let problem = Problem::new(table, target, None, None, forbidden.clone()).unwrap();
        let used: Vec<_> = train(&bag, &problem).iter().flat_map(Grove::feature_sets).collect();
        prop_assert!(used.iter().any(|features| !features.is_empty()));
        for features in &used {
            for set in &forbidden {
                prop_assert!(!set.iter().all(|&member| features.contains(&(member as u32))));
            }
        }
    }

    #[test]
    fn a_bootstrap_divides_the_rows_that_are_not_held_out(
        seed: u64,
        held_out in subsequence(Vec::from_iter(0..100_u32), 0..100),
    ) {
        let problem = mixed_problem(seed, 100, false);
        let sample = Sample::draw(&problem, &held_out, Some(&mut Stream::new(seed, &[])));
        let (drawn, rest): (Vec<u32>, Vec<u32>) = (0..100)
            .filter(|row| !held_out.contains(row))
            .partition(|&row| sample.repeats[row as usize] > 0);
        let n_draws: usize =
            drawn.iter().map(|&row| usize::from(sample.repeats[row as usize])).sum();
        prop_assert_eq!([n_draws, sample.n_draws], [100 - held_out.len(); 2]);
        prop_assert_eq!((sample.drawn.rows, sample.out_of_bag), (drawn, rest));
    }
}

#[test]
fn a_forbidden_set_loses_only_its_joint_use() {
    let mut problem = mixed_problem(0, 1000, false);
    let used = |problem: &Problem| -> Vec<Vec<u32>> {
        train(&bag(0, Mode::Layered), problem)
            .iter()
            .flat_map(Grove::feature_sets)
            .collect()
    };
    assert!(used(&problem).iter().any(|set| set.starts_with(&[0, 1])));
    problem.forbidden = vec![vec![0, 1]];
    let used = used(&problem);
    assert!(!used.iter().any(|set| set.starts_with(&[0, 1])));
    assert!([0, 1].iter().all(|feature| used.concat().contains(feature)));
}

#[test]
fn bags_differ_by_seed_and_by_index() {
    let problem = mixed_problem(0, 100, false);
    for mode in MODES {
        let first = train(&bag(0, mode), &problem);
        assert!(first != train(&bag(1, mode), &problem));
        assert!(
            first
                != train(
                    &Bag {
                        index: 1,
                        ..bag(0, mode)
                    },
                    &problem
                )
        );
    }
}

#[test]
fn progress_counts_layers_until_training_is_cancelled() {
    let (problem, control) = (mixed_problem(0, 100, false), Control::default());
    let bag = bag(0, Mode::Layered);
    bag.train(&problem, &control).unwrap();
    control.cancel();
    assert_eq!(
        bag.train(&problem, &control),
        Err(Error::Cancelled(Cancelled))
    );
    assert_eq!(control.progress(), bag.leaf_fractions.len() as u64);
}

#[test]
fn invalid_bags_are_refused() {
    let problem = mixed_problem(0, 10, false);
    let faults: [fn(&mut Bag); 8] = [
        |bag| bag.held_out = vec![10],
        |bag| bag.held_out = (0..10).collect(),
        |bag| bag.tree_counts = vec![],
        |bag| bag.tree_counts = vec![0, 1],
        |bag| bag.tree_counts = vec![2, 2],
        |bag| bag.leaf_fractions = vec![f64::NAN],
        |bag| bag.style.shrinkage = -1.0,
        |bag| {
            bag.start = vec![Grove {
                trees: vec![Tree::default(); 2].into(),
            }]
        },
    ];
    for fault in faults {
        let mut bag = bag(0, Mode::Layered);
        fault(&mut bag);
        let result = bag.train(&problem, &Control::default());
        assert!(matches!(result, Err(Error::Invalid(_))), "{bag:?}");
    }
}
