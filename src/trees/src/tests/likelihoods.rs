use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use std::num::NonZeroUsize;

use super::*;
use crate::{Ensemble, Error, Loss};

const N_ROWS: usize = 150;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Task {
    Binary,
    Softmax,
    Counts,
}

fn mixed_problem(task: Task, seed: u64, weighted: bool) -> (Vec<Feature>, Problem) {
    let mut random = Random::new(seed, N_ROWS);
    let (features, signal) = random.mixed();
    let (loss, largest, n_outputs) = match task {
        Task::Binary => (Loss::Logistic, 1.0, 1),
        Task::Softmax => (Loss::Logistic, 2.0, 3),
        Task::Counts => (Loss::Poisson, 9.0, 1),
    };
    let level = |value: &f32| (2.0 * value + 1.0).round().clamp(0.0, largest);
    let values = signal.iter().map(level).collect();
    let mut problem = problem(&features, values, weighted.then(|| random.weights()));
    problem.target.loss = loss;
    problem.target.baselines = vec![0.0; n_outputs];
    problem.target.offsets = (task == Task::Counts).then(|| random.noise());
    (features, problem)
}

fn any_training() -> impl Strategy<Value = (Task, Bag)> {
    let updates = select(&[
        (Task::Binary, Update::Gradient),
        (Task::Binary, Update::Newton),
        (Task::Softmax, Update::Gradient),
        (Task::Softmax, Update::Newton),
        (Task::Counts, Update::Newton),
    ]);
    let modes = select(&[
        Mode::Classical,
        Mode::Layered,
        Mode::Dynamic,
        Mode::Randomized,
    ]);
    let styles =
        (select(&[0.0, 3.0]), any_jitter(), 0..3_usize).prop_map(|(shrinkage, jitter, count)| {
            Style {
                shrinkage,
                jitter,
                max_features: NonZeroUsize::new(count),
            }
        });
    (updates, modes, styles, any::<(u64, bool)>(), 0.1..10.0).prop_map(
        |((task, update), mode, style, (seed, bootstrap), max_score)| {
            let bag = Bag {
                update,
                style,
                bootstrap,
                max_score,
                max_sweeps: 3,
                tree_counts: vec![1, 2],
                leaf_fractions: vec![0.5, 0.05],
                ..bag(seed, mode)
            };
            (task, bag)
        },
    )
}

fn sums(grove: &Grove, problem: &Problem) -> Vec<f32> {
    let n_outputs = problem.target.n_outputs();
    (grove.predict(&problem.table, n_outputs, &Control::default())).unwrap()
}

proptest! {
    #![proptest_config(cases(24))]

    #[test]
    fn every_instruction_set_grows_the_same_trees((task, bag) in any_training(), weighted: bool) {
        let (_, mut problem) = mixed_problem(task, bag.seed, weighted);
        let expected = train(&bag, &problem);
        for level in simd_levels() {
            problem.level = level;
            prop_assert!(train(&bag, &problem) == expected, "{level:?}");
        }
    }

    #[test]
    fn resuming_layer_by_layer_equals_one_pass((task, bag) in any_training(), weighted: bool) {
        let (_, problem) = mixed_problem(task, bag.seed, weighted);
        let mut start = Vec::new();
        for (first_layer, &fraction) in bag.leaf_fractions.iter().enumerate() {
            let layer = Bag { first_layer, start, leaf_fractions: vec![fraction], ..bag.clone() };
            start = train(&layer, &problem);
        }
        prop_assert!(start == train(&bag, &problem));
    }

    #[test]
    fn held_out_rows_never_influence_a_grove(
        (task, mut bag) in any_training(),
        held_out in subsequence(Vec::from_iter(0..N_ROWS as u32), 1..100),
        weighted: bool,
        restricted: bool,
    ) {
        let (_, mut problem) = mixed_problem(task, bag.seed, weighted);
        problem.forbidden.extend(restricted.then(|| vec![0, 1]));
        bag.held_out = held_out;
        let expected = train(&bag, &problem);
        for row in bag.held_out.iter().map(|&row| row as usize) {
            problem.target.values[row] = f32::from(problem.target.values[row] == 0.0);
            let others = [&mut problem.weights, &mut problem.target.offsets];
            others.into_iter().flatten().for_each(|values| values[row] = 50.0);
        }
        prop_assert!(train(&bag, &problem) == expected);
    }

    #[test]
    fn each_tree_keeps_to_its_share_of_the_cap((task, bag) in any_training(), weighted: bool) {
        let (_, problem) = mixed_problem(task, bag.seed, weighted);
        let total = bag.max_score * if task == Task::Softmax { 1.0 } else { 2.0 };
        for (grove, &n_trees) in train(&bag, &problem).iter().zip(&bag.tree_counts) {
            prop_assert_eq!(grove.trees.len(), n_trees * problem.target.n_outputs());
            let cap = (total / n_trees as f64) as f32;
            prop_assert!(grove.trees.iter().flat_map(Tree::values).all(|value| value.abs() <= cap));
        }
    }
}

#[test]
fn an_ensemble_gives_each_row_its_outputs_side_by_side() {
    let (features, problem) = mixed_problem(Task::Softmax, 0, false);
    let grove = |seed| {
        let bag = Bag {
            update: Update::Newton,
            tree_counts: vec![2],
            ..bag(seed, Mode::Layered)
        };
        train(&bag, &problem).remove(0)
    };
    let groves = [0, 1].map(grove);
    let [first, second] = groves.each_ref().map(|grove| sums(grove, &problem));
    let bytes = Ensemble::new(problem.table.binnings().to_vec(), groves.into(), 3)
        .unwrap()
        .to_bytes();
    let ensemble = Ensemble::from_bytes(&bytes, 3).unwrap();
    let found = ensemble
        .predict(&columns(&features), &Control::default())
        .unwrap();
    assert_eq!(found.mean.len(), 3 * N_ROWS);
    for (position, (mean, variance)) in found.mean.iter().zip(&found.variance).enumerate() {
        let at = position % 3 * N_ROWS + position / 3;
        let (a, b) = (f64::from(first[at]), f64::from(second[at]));
        // Rounding.
        assert!((mean - (a + b) / 2.0).abs() < 1e-12);
        assert!((variance - (a - b).powi(2) / 2.0).abs() < 1e-12);
    }
    for n_outputs in [0, 4] {
        assert!(Ensemble::from_bytes(&bytes, n_outputs).is_err());
    }
}

#[test]
fn gradient_updates_are_refused_where_no_leaf_rule_is_published() {
    for (task, max_score) in [(Task::Binary, f64::INFINITY), (Task::Counts, 1.0)] {
        let bag = Bag {
            max_score,
            ..bag(0, Mode::Layered)
        };
        let result = bag.train(&mixed_problem(task, 0, false).1, &Control::default());
        assert!(matches!(result, Err(Error::Invalid(_))), "{task:?}");
    }
}

#[test]
fn invalid_targets_and_groups_are_refused() {
    let faults: [fn(&mut Target, &mut Vec<u32>); 6] = [
        |target, _| target.baselines = vec![],
        |target, _| target.baselines = vec![f32::NAN],
        |target, _| target.offsets = Some(vec![0.0]),
        |target, _| target.offsets = Some(vec![f32::INFINITY; N_ROWS]),
        |_, groups| groups.truncate(1),
        |_, groups| groups[0] = N_ROWS as u32,
    ];
    for (index, fault) in faults.iter().enumerate() {
        let Problem {
            table, mut target, ..
        } = mixed_problem(Task::Counts, 0, false).1;
        let mut groups = vec![0; N_ROWS];
        fault(&mut target, &mut groups);
        let result = Problem::new(table, target, None, Some(groups), Vec::new());
        assert!(matches!(result, Err(Error::Invalid(_))), "{index}");
    }
}
