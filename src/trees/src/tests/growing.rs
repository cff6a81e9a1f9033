use proptest::prelude::*;
use proptest::sample::select;

use super::*;

/// Targets are at most 1 and rounded to 2^-31 of their weighted total, which over 700 rows whose
/// weights differ 16-fold moves a leaf by up to 5e-6. Single precision adds less.
const LEAF_TOLERANCE: f64 = 1e-5;

fn weight(problem: &Problem, row: usize) -> f64 {
    problem
        .weights
        .as_ref()
        .map_or(1.0, |weights| weights[row].into())
}

/// The weight and the weighted mean target of `rows`, each counted as often as it was drawn.
fn weight_and_mean(problem: &Problem, sample: &Sample, rows: &[usize]) -> (f64, f64) {
    let mass = |row: usize| weight(problem, row) * f64::from(sample.repeats[row]);
    let total: f64 = rows.iter().map(|&row| mass(row)).sum();
    let sum: f64 = rows
        .iter()
        .map(|&row| mass(row) * f64::from(problem.target.values[row]))
        .sum();
    (total, sum / total)
}

/// The weighted squared error about the mean of each side.
fn error_after(problem: &Problem, is_left: impl Fn(usize) -> bool) -> f64 {
    let (mut squares, mut sides) = (0.0, [(f64::MIN_POSITIVE, 0.0); 2]);
    for (row, &target) in problem.target.values.iter().enumerate() {
        let (weight, target) = (weight(problem, row), f64::from(target));
        let side = &mut sides[usize::from(is_left(row))];
        *side = (side.0 + weight, side.1 + weight * target);
        squares += weight * target * target;
    }
    squares
        - sides
            .iter()
            .map(|(weight, sum)| sum * sum / weight)
            .sum::<f64>()
}

fn sample(problem: &Problem, bootstrap: bool) -> Sample {
    Sample::draw(problem, &[], bootstrap.then_some(&mut Stream::new(1, &[])))
}

fn sample_nodes(tree: &Tree, problem: &Problem, sample: &Sample) -> Vec<Node> {
    replay(
        tree,
        problem.table.bins(),
        sample.drawn.rows.iter().map(|&row| row as usize),
    )
}

/// Rows that all differ in their bins, and by at least 1/701 in their targets.
fn distinct_rows(seed: u64, n_rows: usize, weighted: bool) -> Problem {
    let mut random = Random::new(seed, n_rows);
    let feature = |value: fn(usize) -> usize| {
        Feature::Numbers((0..n_rows).map(|row| value(row) as f64).collect())
    };
    let step = 1 + random.stream.below(700);
    let target = (0..n_rows)
        .map(|row| (row * step % 701) as f32 / 701.0)
        .collect();
    let features = [feature(|row| row % 250), feature(|row| row / 250)];
    problem(&features, target, weighted.then(|| random.weights()))
}

proptest! {
    #![proptest_config(cases(100))]

    #[test]
    fn the_root_split_is_the_best_of_all(
        seed: u64,
        n_rows in prop_oneof![2..40_usize, 40..400_usize],
        kinds in proptest::collection::vec((1..=255_usize, select(vec![0.0, 0.1, 0.7])), 1..11),
        weighted: bool,
        effect_of_missing in select(vec![0.0, -0.5, 0.5]),
    ) {
        let mut random = Random::new(seed, n_rows);
        let values: Vec<_> =
            kinds.iter().map(|&(bound, gaps)| random.numbers(bound, gaps)).collect();
        let mut target = random.noise();
        for (target, value) in target.iter_mut().zip(&values[0]) {
            *target += effect_of_missing * f32::from(value.is_nan());
        }
        let features: Vec<_> = values.iter().cloned().map(Feature::Numbers).collect();
        let problem = problem(&features, target, weighted.then(|| random.weights()));

        let unsplit = error_after(&problem, |_| true);
        let mut best = unsplit;
        for (values, &(bound, _)) in values.iter().zip(&kinds) {
            // The last cut, with missing values on the right, is "missing or not".
            for cut in (0..bound).map(|cut| cut as f64) {
                best = best
                    .min(error_after(&problem, |row| values[row] <= cut))
                    .min(error_after(&problem, |row| values[row] > cut));
            }
        }
        let nodes = replay(&grow(&problem, 0.5), problem.table.bins(), 0..n_rows);
        let left = &nodes.get(1).unwrap_or(&nodes[0]).rows;
        let found = error_after(&problem, |row| left.contains(&row));
        // Splits are ranked in single precision, by gains of at most the unsplit error.
        prop_assert!((found - best).abs() <= 1e-6 * unsplit, "{found} against {best}");
    }

    #[test]
    fn leaves_are_weighted_means_shrunk_towards_their_parents(
        seed: u64,
        n_rows in 1..700_usize,
        weighted: bool,
        bootstrap: bool,
        jitter in any_jitter(),
        shrinkage in select(vec![0.0, 0.0, 0.5, 20.0]),
        leaf_fraction in select(vec![0.0, 0.02, 0.2]),
    ) {
        let mut random = Random::new(seed, n_rows);
        let features = [(1000, 0.0), (40, 0.3), (3, 0.1)]
            .map(|(bound, missing)| Feature::Numbers(random.numbers(bound, missing)));
        let problem = problem(&features, random.noise(), weighted.then(|| random.weights()));
        let sample = sample(&problem, bootstrap);
        let tree = grow_on(&problem, &sample, leaf_fraction, Style { shrinkage, jitter, max_features: None });

        let nodes = sample_nodes(&tree, &problem, &sample);
        let (total_weight, _) = weight_and_mean(&problem, &sample, &nodes[0].rows);
        let prior = shrinkage * total_weight / n_rows as f64;
        let mut values: Vec<f64> = Vec::new();
        for node in &nodes {
            let (weight, mean) = weight_and_mean(&problem, &sample, &node.rows);
            let parent = node.parent.map_or(mean, |parent| values[parent]);
            let expected = (weight * mean + prior * parent) / (weight + prior);
            values.push(expected);
            if let Some(slot) = node.leaf {
                let found = f64::from(tree.values()[slot]);
                prop_assert!((found - expected).abs() < LEAF_TOLERANCE, "{found}, {expected}");
            }
        }
    }

    #[test]
    fn a_full_tree_interpolates_distinct_rows(seed: u64, n_rows in 1..700_usize, weighted: bool) {
        let problem = distinct_rows(seed, n_rows, weighted);
        let tree = grow(&problem, 0.0);
        prop_assert_eq!(tree.values().len(), n_rows);
        for (row, target) in problem.target.values.iter().enumerate() {
            let error = value_at(&tree, problem.table.bins(), row) - target;
            prop_assert!(f64::from(error.abs()) < LEAF_TOLERANCE);
        }
    }

    #[test]
    fn a_node_splits_if_and_only_if_it_is_large_enough_for_its_depth(
        seed: u64,
        n_rows in 101..700_usize,
        weighted: bool,
        bootstrap: bool,
        alpha in select(vec![0.5, 0.2, 0.1, 0.05, 0.02, 0.01]),
    ) {
        let problem = distinct_rows(seed, n_rows, weighted);
        let sample = sample(&problem, bootstrap);
        let tree = grow_on(&problem, &sample, alpha, published());
        for node in sample_nodes(&tree, &problem, &sample) {
            let draws: f64 = node.rows.iter().map(|&row| f64::from(sample.repeats[row])).sum();
            let minimum = (alpha * n_rows as f64).powf(f64::from(node.depth) / -alpha.log2());
            // On the boundary itself, the rounding of the power decides.
            if (draws - minimum).abs() > 1e-9 {
                prop_assert_eq!(node.leaf.is_none(), node.rows.len() > 1 && draws > minimum);
            }
        }
    }

    #[test]
    fn a_constant_target_gives_one_leaf(
        seed: u64,
        n_rows in 1..2000_usize,
        constant in prop_oneof![Just(0.0), -1.0..1.0_f32],
        weighted: bool,
        bootstrap: bool,
    ) {
        let mut random = Random::new(seed, n_rows);
        let weights = weighted.then(|| random.weights());
        let problem = problem(&random.mixed().0, vec![constant; n_rows], weights);
        let tree = grow_on(&problem, &sample(&problem, bootstrap), 0.0, published());
        prop_assert_eq!(tree.values().len(), 1);
        prop_assert!(f64::from((tree.values()[0] - constant).abs()) < LEAF_TOLERANCE);
    }

    #[test]
    fn a_step_gives_two_leaves(seed: u64, n_rows in 20..500_usize, height in 0.1..1.0_f32) {
        let mut random = Random::new(seed, n_rows);
        let mut features = random.mixed().0;
        features[0] = Feature::Numbers((0..n_rows).map(|row| (row % 2) as f64).collect());
        let target = (0..n_rows).map(|row| [height, -0.3][row % 2]).collect();
        let problem = problem(&features, target, None);
        let tree = grow_on(&problem, &sample(&problem, true), 0.0, published());
        prop_assert_eq!(tree.values().len(), 2);
    }

    // A constant at the root rounds exactly in step with the weights; one below it does not.
    #[test]
    fn a_step_gives_two_leaves_whatever_the_weights(
        weights in proptest::collection::vec(select(vec![1.0_f32, 10.0, 100.0]), 3..50),
        height in select(vec![0.1_f32, 0.3, 0.7]),
    ) {
        let feature = Feature::Numbers((0..weights.len()).map(|row| row as f64).collect());
        let mut target = vec![height; weights.len()];
        target[0] = 1.0;
        prop_assert_eq!(grow(&problem(&[feature], target, Some(weights)), 0.0).values().len(), 2);
    }
}

#[test]
fn missing_values_go_left_or_right_or_alone() {
    let feature = Feature::Numbers(vec![1.0, 2.0, 3.0, 4.0, f64::NAN]);
    for target in [
        [0.0, 0.0, 1.0, 1.0, 0.0],
        [0.0, 0.0, 1.0, 1.0, 1.0],
        [0.0, 0.0, 0.0, 0.0, 1.0],
    ] {
        let problem = problem(std::slice::from_ref(&feature), target.to_vec(), None);
        let tree = grow(&problem, 0.0);
        assert_eq!(tree.splits().len(), 1);
        for (row, target) in target.into_iter().enumerate() {
            let error = value_at(&tree, problem.table.bins(), row) - target;
            assert!(f64::from(error.abs()) < LEAF_TOLERANCE);
        }
    }
}

#[test]
fn what_a_node_never_saw_follows_the_heavier_child() {
    // Two groups of 30 and 10 rows, then two rows that are held out.
    let groups = |first, second, unseen: [u16; 2]| {
        [vec![first; 30], vec![second; 10], unseen.to_vec()].concat()
    };
    for (first, second) in [(1, 2), (2, 1)] {
        let codes = groups(first, second, [0, 0]);
        let number = |&code: &u16| if code == 0 { f64::NAN } else { code.into() };
        let features = [
            Feature::Numbers(codes.iter().map(number).collect()),
            Feature::Codes(codes),
            Feature::Codes(groups(first, second, [0, 200])),
            Feature::Codes(groups(first, second, [0, 900])),
        ];
        for feature in features {
            for (second_weight, heavier_row) in [(1.0, 0), (4.0, 30)] {
                let target = (0..42)
                    .map(|row| f32::from(row < 30) * f32::from(first) - 0.5)
                    .collect();
                let weights = [vec![1.0; 30], vec![second_weight; 12]].concat();
                let problem = problem(std::slice::from_ref(&feature), target, Some(weights));
                let sample = Sample::draw(&problem, &[40, 41], None);
                let tree = grow_on(&problem, &sample, 0.0, published());
                let leaf = |row| leaf_of(&tree, problem.table.bins(), row);
                assert_ne!(leaf(0), leaf(30));
                assert_eq!([leaf(40), leaf(41)], [leaf(heavier_row); 2], "{feature:?}");
            }
        }
    }
}
