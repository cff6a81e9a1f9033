use proptest::collection::vec;
use proptest::prelude::*;
use std::collections::BTreeMap;

use super::*;
use crate::features::Features;

proptest! {
    #![proptest_config(cases(64))]

    #[test]
    fn a_bootstrap_draws_as_many_whole_groups_as_are_not_held_out(
        seed: u64,
        mut groups in vec(0..12_u32, 40),
        n_held_out in 0..11_u32,
    ) {
        groups[0] = 11;
        let mut problem = problem(&[Feature::Numbers(vec![0.0; 40])], vec![0.0; 40], None);
        problem.groups = Some(groups.clone());
        let held_out: Vec<u32> = (0..40).filter(|&row| groups[row as usize] < n_held_out).collect();
        let sample = Sample::draw(&problem, &held_out, Some(&mut Stream::new(seed, &[])));
        let mut by_group = BTreeMap::new();
        for (&group, &repeats) in groups.iter().zip(&sample.repeats) {
            prop_assert_eq!(*by_group.entry(group).or_insert(repeats), repeats);
        }
        let eligible = by_group.split_off(&n_held_out);
        prop_assert!(by_group.values().all(|&repeats| repeats == 0));
        prop_assert_eq!(usize::from(eligible.values().sum::<u8>()), eligible.len());
    }

    #[test]
    fn out_of_bag_rows_never_influence_a_classical_grove(seed: u64, grouped: bool) {
        let (features, target) = Random::new(seed, 60).mixed();
        let mut problem = problem(&features, target, None);
        problem.groups = grouped.then(|| (0..60).map(|row| row / 2).collect());
        let bag = Bag { leaf_fractions: vec![0.0], tree_counts: vec![2], ..bag(seed, Mode::Classical) };
        let (expected, unseen) = (train(&bag, &problem), bag.out_of_bag(&problem).unwrap());
        prop_assert!(!unseen.is_empty());
        unseen.iter().for_each(|&row| problem.target.values[row as usize] = 1e6);
        prop_assert!(train(&bag, &problem) == expected);
    }

    #[test]
    fn a_nodes_draws_reach_each_allowed_feature_once(
        seed: u64,
        banned in vec(any::<bool>(), 5),
        count in 1..7_usize,
    ) {
        let table = table(&Random::new(0, 20).mixed().0, None);
        let (mut features, mut stream) = (Features::default(), Stream::new(seed, &[]));
        features.allow(table.binnings(), &banned, count);
        let mut seen = Vec::new();
        for n_drawn in (0..features.n_allowed()).step_by(count) {
            features.draw(n_drawn, count, &mut stream);
            prop_assert!(features.ordered.iter().all(|&one| table.binnings()[one].is_ordered()));
            seen.extend(features.ordered.iter().chain(&features.categorical).copied());
            prop_assert_eq!(seen.len(), features.n_allowed().min(n_drawn + count));
        }
        seen.sort_unstable();
        prop_assert_eq!(seen, Vec::from_iter((0..5).filter(|&feature| !banned[feature])));
    }
}

#[test]
fn features_are_drawn_evenly() {
    let table = table(&Random::new(0, 20).mixed().0, None);
    let (mut features, mut stream) = (Features::default(), Stream::new(0, &[]));
    let mut counts = [0_u32; 5];
    for _ in 0..5000 {
        features.allow(table.binnings(), &[false; 5], 2);
        features.draw(0, 2, &mut stream);
        for &feature in features.ordered.iter().chain(&features.categorical) {
            counts[feature] += 1;
        }
    }
    // Four standard errors.
    assert!(
        counts.iter().all(|count| count.abs_diff(2000) < 140),
        "{counts:?}"
    );
}
