use fearless_simd::dispatch;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::partition::partition;
use crate::route::add_tree;
use crate::tree::Split;

/// The last feature is wide.
const BIN_COUNTS: [u16; 4] = [256, 6, 256, 700];

fn random_table(random: &mut Random) -> Table {
    let features = BIN_COUNTS.map(|n_bins| Feature::Codes(random.codes(n_bins - 1)));
    table(
        &features,
        Some(&BIN_COUNTS.map(|n_bins| Binning::Levels(n_bins - 1))),
    )
}

fn random_test(stream: &mut Stream, feature: usize) -> Test {
    let n_bins = BIN_COUNTS[feature];
    if feature < 2 {
        let last_left = stream.below(n_bins.into()) as u8;
        Test::threshold(last_left, last_left > 0 && stream.below(2) == 1)
    } else {
        let default_right = stream.below(2) == 1;
        Test::levels(
            n_bins.into(),
            default_right,
            (0..n_bins).filter(|_| stream.below(2) == 1),
        )
    }
}

/// A tree whose splits before `first_wide` are narrow, and whose leaf values are their slots.
fn random_tree(stream: &mut Stream, n_splits: usize, first_wide: usize) -> Tree {
    let split = |index: usize| {
        let feature = if index == first_wide {
            3
        } else {
            stream.below(3 + usize::from(index > first_wide))
        };
        Split {
            slot: stream.below(index + 1) as u32,
            feature: feature as u32,
            test: random_test(stream, feature),
            next: [0; 2],
        }
    };
    Tree::new(
        (0..n_splits).map(split).collect(),
        (0..=n_splits).map(|slot| slot as f32).collect(),
    )
}

proptest! {
    #![proptest_config(cases(400))]

    #[test]
    fn sweeping_and_walking_reach_the_leaves_that_the_splits_define(
        seed: u64,
        n_rows in select(vec![0, 1, 7, 8, 9, 63, 64, 65, 255, 256, 257, 511, 512, 513, 1000]),
        n_splits in select(vec![0, 1, 2, 15, 16, 30, 32, 48, 63, 64, 254, 255, 256, 257, 700]),
        first_wide in select(vec![0, 1, 20, 254, 255, usize::MAX, usize::MAX]),
        sign in select(vec![1.0_f32, -1.0]),
    ) {
        let mut random = Random::new(seed, n_rows);
        let table = random_table(&mut random);
        let tree = random_tree(&mut random.stream, n_splits, first_wide);
        let start = random.noise();
        let mut expected = start.clone();
        for node in replay(&tree, table.bins(), 0..n_rows) {
            let Some(slot) = node.leaf else { continue };
            for row in node.rows {
                prop_assert_eq!(leaf_of(&tree, table.bins(), row), slot);
                expected[row] += sign * slot as f32;
            }
        }
        for level in simd_levels() {
            let mut output = start.clone();
            add_tree(level, &tree, table.bins(), sign, &mut output);
            prop_assert_eq!(&output, &expected, "{:?}", level);
        }
    }

    #[test]
    fn partition_is_stable(
        seed: u64,
        rows in proptest::collection::vec(0..300_u32, 0..100),
        feature in 0..BIN_COUNTS.len(),
    ) {
        let mut random = Random::new(seed, 300);
        let table = random_table(&mut random);
        let (bins, test) = (table.bins(), random_test(&mut random.stream, feature));
        let (right, left): (Vec<u32>, Vec<u32>) =
            rows.iter().partition(|&&row| goes_right(&test, bins.at(feature, row as usize)));
        for level in simd_levels() {
            let (mut rows, mut scratch) = (rows.clone(), vec![0; rows.len()]);
            let n_left = dispatch!(level, simd => {
                partition(simd, &mut rows, &mut scratch, bins, feature, &test)
            });
            prop_assert_eq!(rows.split_at(n_left), (&left[..], &right[..]), "{:?}", level);
        }
    }
}
