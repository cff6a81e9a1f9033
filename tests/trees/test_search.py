from itertools import product

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LinearRegression

from groves import AdditiveGrovesRegressor
from groves.trees import pilots

MODES = ["auto", "classical", "layered", "dynamic", "randomized"]


def chosen(model):
    return model.error_surface_.row(by_predicate=pl.col("chosen"), named=True)


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@pytest.mark.parametrize("training", MODES)
def test_each_mode_beats_a_single_tree(small, train, fresh, training):
    grove = small(training=training, n_trees=6, leaf_fraction=0.1, n_bags=16).fit(*train)
    tree = small(training=training, n_trees=1, leaf_fraction=0.1, n_bags=16).fit(*train)
    assert rmse(grove, *fresh) < rmse(tree, *fresh)
    assert grove.describe_trees().select("bag", "tree").rows() == [*product(range(16), range(6))]


def test_the_modes_differ(small, train):
    predictions = {small(training=mode).fit(*train).predict(train[0]).tobytes() for mode in MODES}
    assert len(predictions) == len(MODES)


def test_the_defaults_beat_a_linear_model(train, fresh):
    model = AdditiveGrovesRegressor(random_state=0).fit(*train)
    assert rmse(model, *fresh) < rmse(LinearRegression().fit(*train), *fresh)


@pytest.mark.parametrize("training", MODES)
def test_lists_give_the_grid(small, train, training):
    model = small(training=training, n_trees=[5, 1], leaf_fraction=[0.07, 0.5, 0.3]).fit(*train)
    cells = model.error_surface_.select("n_trees", "leaf_fraction").rows()
    assert cells == [*product([1, 5], [0.5, 0.3, 0.07])]
    best = chosen(model)
    assert (best["n_trees"], best["leaf_fraction"]) == (model.n_trees_, model.leaf_fraction_)
    assert (best["n_bags"], best["shrinkage"]) == (model.n_bags_, model.shrinkage_)
    # A cheaper grove may win when it is level with the best; no effort gives up more than this.
    assert best["rmse"] <= 1.02 * model.error_surface_["rmse"].min()


@pytest.mark.parametrize("training", MODES)
def test_no_setting_appears_to_predict_pure_noise(training):
    def best_error(seed):
        generator = np.random.default_rng(seed)
        X, y = generator.normal(size=(600, 4)), generator.normal(size=600)
        model = AdditiveGrovesRegressor(training=training, effort="fast", random_state=seed)
        return model.fit(X, y).error_surface_["rmse"].min() / y.std()

    # Chance moves this mean by under 0.01; scoring rows that a grove has seen takes off far more.
    assert np.mean([best_error(seed) for seed in range(4)]) > 0.98


def test_the_surface_foretells_the_error_on_fresh_rows(train, fresh):
    model = AdditiveGrovesRegressor(random_state=0).fit(*train)
    # Pilots see a fifth fewer rows, and an RMSE over 400 rows has a standard error near 5%.
    assert chosen(model)["rmse"] == pytest.approx(rmse(model, *fresh), rel=0.2)


def test_a_long_table_compares_paths_on_a_sample_and_depths_on_all_rows(monkeypatch, train):
    whole = AdditiveGrovesRegressor(effort="fast", random_state=0).fit(*train)
    monkeypatch.setattr(pilots, "_SAMPLE_ROWS", len(train[1]) // 3)
    model = AdditiveGrovesRegressor(effort="fast", random_state=0).fit(*train)
    shrinkages = set(model.error_surface_["shrinkage"])
    assert shrinkages in ({0.5}, {4}, {4, 16})
    first_layers = (pl.col("leaf_fraction") >= 0.05) & pl.col("shrinkage").is_in(list(shrinkages))
    errors = [one.error_surface_.filter(first_layers)["rmse"] for one in (model, whole)]
    assert_array_equal(*errors)

    listed = AdditiveGrovesRegressor(n_trees=[2, 4], effort="fast", random_state=0).fit(*train)
    assert listed.error_surface_.n_unique(["n_trees", "shrinkage"]) == 6


@pytest.mark.parametrize(("n_features", "smallest"), [(60, 0.05), (61, 0.1)])
def test_a_path_without_gains_ends_sooner_where_features_outnumber_rows(n_features, smallest):
    X = np.random.default_rng(0).normal(size=(60, n_features))
    # One split fits y exactly, so every layer has the same error.
    X[:, 0], y = np.arange(60) % 2, np.arange(60) % 2
    model = AdditiveGrovesRegressor(shrinkage=0, n_trees=1, effort="fast", random_state=0)
    model.set_params(max_features=n_features).fit(X, y, eval_set=(X, y + 1.0))
    assert model.error_surface_["leaf_fraction"].min() == smallest


def test_the_error_on_an_eval_set_is_the_models(small, train, fresh):
    X, y = fresh
    weights = np.arange(len(y)) % 3
    model = small(training="layered", n_trees=[1, 4])
    model.fit(*train, eval_set=(X.select(X.columns[::-1]), y, weights))
    expected = np.sqrt(np.average((model.predict(X) - y) ** 2, weights=weights))
    # Bags predict in single precision.
    assert chosen(model)["rmse"] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("training", MODES)
def test_an_eval_set_steers_the_choice_but_is_not_trained_on(small, train, fresh, training):
    X, y = fresh
    for target, n_trees in [(y, 8), (np.full(len(y), y.mean()), 1)]:
        model = small(training=training, leaf_fraction=0.5, n_trees=[1, 8])
        model.fit(*train, eval_set=[(X, target)])
        plain = small(training=training, leaf_fraction=0.5, n_trees=n_trees).fit(*train)
        assert model.n_trees_ == n_trees
        assert_array_equal(model.predict(X), plain.predict(X))


def test_errors_in_an_eval_set_say_so(small, train):
    X, y = train
    for eval_set in [X, (X,), [train, train], (X.drop("x1"), y), (X, y * np.nan), (X[:0], y[:0])]:
        with pytest.raises(ValueError, match="eval_set"):
            small().fit(X, y, eval_set=eval_set)
