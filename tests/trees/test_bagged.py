"""Bagged trees and their out-of-bag predictions."""

import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import accuracy_score, r2_score

import groves
from groves.trees import bagged

regressor = partial(groves.BaggedTreesRegressor, n_bags=30, random_state=0, n_jobs=1)
classifier = partial(groves.BaggedTreesClassifier, n_bags=30, random_state=0, n_jobs=1)


def simulate(n_rows, seed=0):
    generator = np.random.default_rng(seed)
    X = generator.integers(0, 20, (n_rows, 4)) / 10 - 1
    return X, 2 * X[:, 0] + X[:, 1] * X[:, 2] + 0.3 * generator.normal(size=n_rows)


def distance(first, second):
    return np.sqrt(np.mean((first - second) ** 2))


@pytest.mark.parametrize("max_features", [1.0, 1])
@pytest.mark.parametrize("is_classifier", [False, True])
def test_a_forest_is_as_near_scikit_learns_as_another_seed_is(max_features, is_classifier):
    (X, y), (fresh, _) = simulate(300), simulate(500, 1)
    ours, theirs = (
        (classifier, RandomForestClassifier)
        if is_classifier
        else (regressor, RandomForestRegressor)
    )

    def predictions(model):
        model.set_params(max_features=max_features).fit(X, y > 0 if is_classifier else y)
        return model.predict_proba(fresh) if is_classifier else model.predict(fresh)

    first, second = (predictions(theirs(60, random_state=seed)) for seed in (0, 1))
    # The distance between seeds itself varies by about a tenth.
    assert distance(predictions(ours(n_bags=60)), first) < 1.3 * distance(second, first)


def test_three_classes_are_predicted_as_well_as_by_scikit_learn():
    (X, y), (fresh, fresh_y) = simulate(400), simulate(1000, 1)
    y, fresh_y = np.digitize(y, [-0.7, 0.7]), np.digitize(fresh_y, [-0.7, 0.7])
    theirs = RandomForestClassifier(30, max_features=1.0, random_state=0).fit(X, y)
    # Three standard errors of an accuracy on 1,000 rows.
    assert classifier().fit(X, y).score(fresh, fresh_y) > theirs.score(fresh, fresh_y) - 0.035


@pytest.mark.parametrize(
    ("value", "count"), [(None, 20), (1.0, 20), (1, 1), (0.33, 6), (0.01, 1), ("sqrt", 4)]
)
def test_max_features_counts_as_in_scikit_learn(value, count):
    assert regressor(max_features=value).fit(np.eye(20), np.arange(20)).max_features_ == count


@pytest.mark.parametrize("value", [0, 0.0, 5, 1.5, True, "half"])
def test_other_max_features_are_refused(value):
    with pytest.raises(ValueError, match="max_features"):
        regressor(max_features=value).fit(*simulate(10))


def test_a_node_draws_again_until_a_feature_can_split():
    X = np.zeros((100, 20))
    X[:, 7] = np.arange(100) % 4
    # Single precision.
    assert_allclose(regressor(max_features=1).fit(X, X[:, 7]).predict(X), X[:, 7], atol=1e-5)


@pytest.mark.parametrize("group_size", [None, 5])
def test_out_of_bag_predictions_ignore_the_rows_own_labels(group_size):
    X, y = simulate(100)
    groups = group_size and np.arange(100) // group_size
    y, own = np.digitize(y, [-0.7, 0.7]), np.arange(100) < (group_size or 1)
    before, after = (
        classifier().fit(X, labels, groups=groups).oob_decision_function_
        for labels in (y, np.where(own, (y + 1) % 3, y))
    )
    assert np.isfinite(before).all()
    assert_array_equal(before[own], after[own])
    assert (before[~own] != after[~own]).any()


def test_one_tree_predicts_exactly_the_rows_it_did_not_see():
    X, y = np.arange(200)[:, None], np.random.default_rng(0).permutation(200)
    model = regressor(n_bags=1).fit(X, y)
    # A full tree repeats the targets that it saw, and these are whole numbers.
    is_seen = model.predict(X).round() == y
    assert_array_equal(model.oob_prediction_, np.where(is_seen, np.nan, model.predict(X)))


def test_twins_leak_out_of_bag_unless_they_are_grouped():
    generator, groups = np.random.default_rng(0), np.arange(500) // 5
    X, y = generator.normal(size=(100, 3))[groups], generator.normal(size=100)[groups]
    # Only twins can tell a row's target, which is noise.
    assert regressor().fit(X, y).oob_score_ > 0.9
    assert regressor().fit(X, y, groups=groups).oob_score_ < 0.1


def test_out_of_bag_scores_are_scikit_learns_metrics():
    X, y = simulate(200)
    weights, labels = np.arange(200) % 4, np.digitize(y, [-0.7, 0.7])
    numbers, classes = regressor().fit(X, y, weights), classifier().fit(X, labels, weights)
    expected = r2_score(y, numbers.oob_prediction_, sample_weight=weights)
    assert numbers.oob_score_ == pytest.approx(expected)
    guesses = classes.oob_decision_function_.argmax(axis=1)
    assert classes.oob_score_ == pytest.approx(
        accuracy_score(labels, guesses, sample_weight=weights)
    )
    # No tree saw a row without weight.
    assert_array_equal(numbers.oob_prediction_[::4], numbers.predict(X[::4]))


def test_scoring_bags_in_batches_changes_nothing(monkeypatch):
    expected = regressor().fit(*simulate(50)).oob_prediction_
    monkeypatch.setattr(bagged, "_BATCH_SCORES", 50 * 7)
    assert_array_equal(regressor().fit(*simulate(50)).oob_prediction_, expected)


def test_a_lone_row_is_never_out_of_bag():
    model = regressor().fit([[0]], [3])
    assert model.predict([[1]]) == 3
    assert np.isnan([model.oob_score_, *model.oob_prediction_]).all()


def test_out_of_bag_results_survive_saving(tmp_path):
    X, y = simulate(50)
    model = classifier(n_bags=2).fit(X, np.digitize(y, [-0.7, 0.7]))
    model.save(tmp_path / "model")
    for copy in (groves.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.oob_decision_function_, model.oob_decision_function_)
        assert copy.oob_score_ == model.oob_score_


def test_without_oob_score_the_model_is_the_same_but_lacks_the_attributes():
    X, y = simulate(50)
    model = regressor(oob_score=False).fit(X, y)
    assert_array_equal(model.predict(X), regressor().fit(X, y).predict(X))
    assert not {"oob_score_", "oob_prediction_"} & set(dir(model))
