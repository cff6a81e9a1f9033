use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use std::collections::BTreeMap;

use super::*;

fn bins_of(table: &Table) -> Vec<usize> {
    (0..table.n_rows())
        .map(|row| table.bins().at(0, row))
        .collect()
}

fn fit(values: &[f64]) -> Table {
    table(&[Feature::Numbers(values.to_vec())], None)
}

/// Any bit pattern or an edge of the format, often moved to an adjacent float.
fn awkward_float() -> impl Strategy<Value = f64> {
    let edges = vec![
        0.0,
        5e-324,
        f64::MIN_POSITIVE,
        1.0,
        1.7e18,
        f64::MAX,
        f64::INFINITY,
        f64::NAN,
    ];
    let base = prop_oneof![select(edges), any::<u64>().prop_map(f64::from_bits)];
    (base, any::<bool>(), 0..4).prop_map(|(base, negate, step)| {
        let value = if negate { -base } else { base };
        match step {
            0 => value.next_down(),
            1 => value.next_up(),
            _ => value,
        }
    })
}

/// The present values with their bins, in increasing order of value.
fn sorted_pairs(values: &[f64], table: &Table) -> Vec<(f64, usize)> {
    let mut pairs: Vec<_> = values.iter().copied().zip(bins_of(table)).collect();
    pairs.retain(|(value, _)| !value.is_nan());
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    pairs
}

/// The rows in the fullest bin that holds several values, where value `i` has `counts[i]` rows.
fn fullest_shared_bin(counts: &[usize]) -> usize {
    let values: Vec<f64> = (counts.iter().enumerate())
        .flat_map(|(value, &count)| vec![value as f64; count])
        .collect();
    let mut bins = BTreeMap::<usize, Vec<f64>>::new();
    for (value, bin) in sorted_pairs(&values, &fit(&values)) {
        bins.entry(bin).or_default().push(value);
    }
    let shared = bins
        .values()
        .filter(|values| values.first() != values.last());
    shared.map(Vec::len).max().unwrap()
}

proptest! {
    #![proptest_config(cases(200))]

    #[test]
    fn bins_keep_the_order_of_seen_and_unseen_values(
        seen in vec(awkward_float(), 0..900),
        unseen in vec(awkward_float(), 0..100),
    ) {
        let fitted = fit(&seen);
        prop_assert_eq!(fitted.binnings()[0].validate(), Ok(()));
        let values = [seen, unseen].concat();
        let table = table(&[Feature::Numbers(values.clone())], Some(fitted.binnings()));
        for (value, bin) in values.iter().zip(bins_of(&table)) {
            prop_assert_eq!(bin == 0, value.is_nan());
            prop_assert!(bin < fitted.binnings()[0].n_bins().min(256));
        }
        for pair in sorted_pairs(&values, &table).windows(2) {
            let ((low, low_bin), (high, high_bin)) = (pair[0], pair[1]);
            prop_assert!(low_bin == high_bin || (low < high && low_bin < high_bin), "{pair:?}");
        }
    }

    #[test]
    fn few_distinct_values_each_get_a_bin(
        runs in vec((awkward_float(), prop_oneof![9 => 1..4_usize, 1 => 1..100_usize]), 1..=255),
    ) {
        let values: Vec<f64> = runs.iter().flat_map(|&(value, count)| vec![value; count]).collect();
        for pair in sorted_pairs(&values, &fit(&values)).windows(2) {
            prop_assert_eq!(pair[0].0 == pair[1].0, pair[0].1 == pair[1].1, "{:?}", pair);
        }
    }

    #[test]
    fn single_precision_bins_like_double(bits in vec(any::<u32>(), 0..400)) {
        let singles: Vec<f32> = bits.into_iter().map(f32::from_bits).collect();
        let doubles: Vec<f64> = singles.iter().map(|&value| value.into()).collect();
        let mut table = Table::new(singles.len());
        table.push(&[Column::F32((&singles).into())], None, &Control::default()).unwrap();
        prop_assert_eq!(bins_of(&table), bins_of(&fit(&doubles)));
    }
}

#[test]
fn exactly_255_values_fill_every_bin() {
    let values: Vec<f64> = (0..255).map(f64::from).collect();
    assert_eq!(bins_of(&fit(&values)), Vec::from_iter(1..=255));
}

#[test]
fn a_heavy_value_leaves_the_other_bins_to_the_rest() {
    for position in [0, 1000, 2540] {
        let mut counts = vec![1; 2541];
        counts[position] = 50_000;
        // An even share of the other 254 bins is 10 rows; twice that leaves the cuts some freedom.
        let fullest = fullest_shared_bin(&counts);
        assert!(fullest <= 20, "{fullest} rows share a bin");
    }
}

#[test]
fn many_heavy_values_do_not_use_up_the_bins_before_the_largest_values() {
    // As in prices or durations: 200 round values are common, and those between them rare.
    let counts = [50, 1].repeat(200);
    // Each heavy value can have a bin with one rare neighbour; two such pairs leave some freedom.
    let fullest = fullest_shared_bin(&counts);
    assert!(fullest <= 2 * 51, "{fullest} rows share a bin");
}

#[test]
fn codes_are_their_own_bins_and_unknown_ones_are_missing() {
    for n_levels in [1, 255, 256, u16::MAX - 1] {
        let fitted = table(&[Feature::Codes(vec![1, n_levels])], None);
        let codes = Feature::Codes(vec![0, 1, n_levels, n_levels + 1]);
        let table = table(&[codes], Some(fitted.binnings()));
        assert_eq!(bins_of(&table), [0, 1, n_levels.into(), 0]);
    }
}

#[test]
fn taken_rows_keep_their_bins() {
    let whole = table(&Random::new(0, 300).mixed().0, None);
    let rows = [299, 0, 7, 7, 256];
    let part = whole.take(&rows).unwrap();
    for feature in 0..whole.n_features() {
        for (index, row) in rows.into_iter().enumerate() {
            assert_eq!(
                part.bins().at(feature, index),
                whole.bins().at(feature, row as usize)
            );
        }
    }
    assert!(whole.take(&[300]).is_err());
}
