use groves_runtime::Cancelled;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use std::sync::LazyLock;

use super::*;
use crate::{Ensemble, Error, Prediction};

fn model(n_rows: usize, n_bags: u64, leaf_fraction: f64) -> Ensemble {
    let (features, target) = Random::new(0, n_rows).mixed();
    let problem = problem(&features, target, None);
    let grove = |index| {
        let bag = Bag {
            index,
            tree_counts: vec![2],
            leaf_fractions: vec![leaf_fraction],
            ..bag(0, Mode::Layered)
        };
        train(&bag, &problem).remove(0)
    };
    Ensemble::new(
        problem.table.binnings().to_vec(),
        (0..n_bags).map(grove).collect(),
        1,
    )
    .unwrap()
}

fn predict(model: &Ensemble, columns: &[Column]) -> Prediction {
    model.predict(columns, &Control::default()).unwrap()
}

/// A model with every kind of split and few cut points, so that most of its bytes are structure.
static SMALL_MODEL: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let binnings = vec![
        Binning::Cuts(vec![2.5, 7.5]),
        Binning::Levels(9),
        Binning::Levels(300),
    ];
    let tests = [
        Test::threshold(1, true),
        Test::levels(10, false, [2, 5].into_iter()),
        Test::levels(301, true, [0, 299].into_iter()),
    ];
    let splits = (0..).zip(tests).map(|(feature, test)| crate::tree::Split {
        slot: feature / 2,
        feature,
        test,
        next: [0; 2],
    });
    let tree = Tree::new(splits.collect(), vec![1.0, 2.0, 3.0, 4.0]);
    let grove = Grove {
        trees: vec![tree, Tree::default()].into(),
    };
    Ensemble::new(binnings, vec![grove], 1).unwrap().to_bytes()
});

/// Whether the bytes load. If they do, the model must predict both by walking and by sweeping.
fn loads_and_predicts(bytes: &[u8]) -> bool {
    let Ok(model) = Ensemble::from_bytes(bytes, 1) else {
        return false;
    };
    for n_rows in [3, 40] {
        let mut random = Random::new(0, n_rows);
        let features: Vec<_> = (model.binnings().iter())
            .map(|binning| match binning {
                Binning::Cuts(_) => Feature::Numbers(random.numbers(10, 0.2)),
                Binning::Levels(n_levels) => {
                    Feature::Codes(random.codes(n_levels.saturating_add(1)))
                }
            })
            .collect();
        let prediction = model.predict_here(&columns(&features), &Control::default());
        assert_eq!(prediction.unwrap().mean.len(), n_rows);
    }
    true
}

#[test]
fn mean_and_variance_match_two_passes_over_the_bags() {
    let features = Random::new(1, 300).mixed().0;
    for n_bags in [1, 2, 7] {
        let model = model(500, n_bags, 0.05);
        let table = table(&features, Some(model.binnings()));
        let found = predict(&model, &columns(&features));
        for row in 0..table.n_rows() {
            let sum = |grove: &Grove| -> f32 {
                grove
                    .trees
                    .iter()
                    .map(|tree| value_at(tree, table.bins(), row))
                    .sum()
            };
            let values: Vec<f64> = model.bags().iter().map(|grove| sum(grove).into()).collect();
            let mean = values.iter().sum::<f64>() / n_bags as f64;
            let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
            // Both start from the same sums, of size about 1, and differ by a few double roundings.
            assert!((found.mean[row] - mean).abs() < 1e-13);
            assert!((found.variance[row] - squares / (n_bags - 1).max(1) as f64).abs() < 1e-13);
        }
    }
}

#[test]
fn a_row_alone_equals_the_row_in_any_batch() {
    let model = model(800, 3, 0.0);
    assert!(
        model
            .bags()
            .iter()
            .flat_map(Grove::leaf_counts)
            .any(|n_leaves| n_leaves > 256)
    );
    let features = Random::new(1, 2100).mixed().0;
    let columns = columns(&features);
    let mut alone = Prediction::default();
    for row in 0..2100 {
        let row: Vec<_> = columns
            .iter()
            .map(|column| column.rows(row..row + 1))
            .collect();
        let prediction = model.predict_here(&row, &Control::default()).unwrap();
        alone.mean.extend(prediction.mean);
        alone.variance.extend(prediction.variance);
    }
    for n_threads in [1, 3] {
        let batch = groves_runtime::run(n_threads, |_| predict(&model, &columns), |_| {});
        assert!(batch.unwrap() == alone);
    }
}

#[test]
fn bytes_restore_the_model_with_its_links() {
    for leaf_fraction in [0.5, 0.0] {
        let model = model(800, 2, leaf_fraction);
        assert!(Ensemble::from_bytes(&model.to_bytes(), 1).unwrap() == model);
    }
}

#[test]
fn unsuitable_columns_and_cancellation_are_errors() {
    let (model, control) = (model(100, 1, 0.2), Control::default());
    let features = Random::new(1, 20).mixed().0;
    let columns = columns(&features);
    let (mut swapped, mut ragged) = (columns.clone(), columns.clone());
    swapped.swap(0, 4);
    ragged[1] = columns[1].rows(0..19);
    for columns in [&columns[..4], &swapped, &ragged] {
        assert!(matches!(
            model.predict(columns, &control),
            Err(Error::Invalid(_))
        ));
    }
    control.cancel();
    assert_eq!(
        model.predict(&columns, &control),
        Err(Error::Cancelled(Cancelled))
    );
}

#[test]
fn truncated_or_extended_bytes_are_refused() {
    let bytes = &SMALL_MODEL[..];
    assert!(loads_and_predicts(bytes));
    assert!((0..bytes.len()).all(|length| !loads_and_predicts(&bytes[..length])));
    assert!(!loads_and_predicts(&[bytes, &[0]].concat()));
}

#[test]
fn any_one_changed_byte_is_refused_or_predicts() {
    let mut outcomes = [0; 2];
    for position in 0..SMALL_MODEL.len() {
        let mut bytes = SMALL_MODEL.clone();
        for byte in 0..=u8::MAX {
            bytes[position] = byte;
            outcomes[usize::from(loads_and_predicts(&bytes))] += 1;
        }
    }
    // Both paths must be taken beyond the one unchanged value at each position.
    assert!(outcomes.iter().all(|&count| count > SMALL_MODEL.len()));
}

/// Small bytes are valid tags and lengths, so they get further into the decoder.
fn likely_byte() -> impl Strategy<Value = u8> {
    prop_oneof![3 => 0..4_u8, 1 => any::<u8>()]
}

proptest! {
    #![proptest_config(cases(3000))]

    #[test]
    fn arbitrary_or_spliced_bytes_are_refused_or_predict(
        arbitrary in vec(likely_byte(), 0..40),
        edits in vec((any::<Index>(), 0..3_usize, vec(likely_byte(), 0..3)), 1..4),
    ) {
        let mut spliced = SMALL_MODEL.clone();
        for (position, n_removed, inserted) in edits {
            let start = position.index(spliced.len() - n_removed);
            spliced.splice(start..start + n_removed, inserted);
        }
        for bytes in [arbitrary, spliced] {
            if !loads_and_predicts(&bytes) {
                prop_assert!(matches!(Ensemble::from_bytes(&bytes, 1), Err(Error::Invalid(_))));
            }
        }
    }
}
