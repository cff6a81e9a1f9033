"""Rows that belong together are held out together."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from groves import AdditiveGrovesRegressor, BaggedTreesRegressor, GradientGrovesClassifier
from groves.data.folds import deal_folds

COMMON = {"random_state": 0, "n_jobs": 1}
SMALL = {"n_trees": 2, "leaf_fraction": [0.2, 0.05], "n_bags": 2, "effort": "fast", **COMMON}
MODELS = {
    "squared": partial(AdditiveGrovesRegressor, **SMALL),
    "poisson": partial(AdditiveGrovesRegressor, loss="poisson", **SMALL),
    "logistic": partial(GradientGrovesClassifier, **SMALL),
    "bagged": partial(BaggedTreesRegressor, n_bags=4, **COMMON),
}
every_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)

GROUPS = np.arange(120) % 30
X = pl.DataFrame(np.random.default_rng(0).normal(size=(120, 2)), ["a", "b"])
Y = (X["a"] > X["b"]).to_numpy().astype(int)


def outputs(model, data=X):
    return getattr(model, "predict_proba", model.predict)(data)


@given(st.lists(st.integers(0, 12), min_size=1), st.integers(2, 6), st.booleans(), st.integers(0))
def test_folds_hold_each_row_once_and_each_group_whole(groups, n_folds, stratified, seed):
    groups = np.array(groups, np.uint32)
    strata = np.arange(len(groups)) % 3.0 if stratified else None
    folds = deal_folds(len(groups), n_folds, seed, strata, groups)
    assert sorted(np.concatenate(folds)) == list(range(len(groups)))
    counts = [len(set(groups[fold])) for fold in folds]
    assert sum(counts) == len(set(groups))
    assert len(folds) == min(n_folds, sum(counts))
    assert max(counts) - min(counts) <= 1


@given(st.lists(st.integers(0, 3), min_size=5), st.integers(0))
def test_folds_share_each_class_evenly(classes, seed):
    classes = np.array(classes)
    folds = deal_folds(len(classes), 5, seed, classes.astype(float))
    assert np.ptp([np.bincount(classes[fold], minlength=4) for fold in folds], axis=0).max() <= 1


@pytest.mark.parametrize(
    ("name", "error", "guess"),
    [
        ("squared", "rmse", 0.5),
        ("poisson", "deviance", np.log(2)),
        ("logistic", "log_loss", np.log(2)),
    ],
)
def test_twins_flatter_the_search_unless_they_are_grouped(name, error, guess):
    groups = np.arange(500) // 5
    twins, y = np.random.default_rng(0).normal(size=(100, 3))[groups], groups % 2
    model = MODELS[name](n_trees=4, leaf_fraction=[0.5, 0], shrinkage=0.5)
    # The target is noise: no honest error is below a guess's, short of luck among 100 groups.
    assert model.fit(twins, y).error_surface_[error].min() < 0.7 * guess
    assert model.fit(twins, y, groups=groups).error_surface_[error].min() > 0.9 * guess


@every_model
def test_the_spelling_of_groups_does_not_matter(make):
    expected = outputs(make().fit(X, Y, groups=GROUPS))
    for groups in (-GROUPS / 7, GROUPS.astype(str), GROUPS.astype("M8[D]"), pd.Categorical(GROUPS)):
        assert_array_equal(outputs(make().fit(X, Y, groups=groups)), expected)


@every_model
def test_a_named_column_gives_the_groups_and_is_no_feature(make):
    table, weights = X.with_columns(site=GROUPS), np.arange(120) % 7
    model = make().fit(table, Y, weights, groups="site")
    expected = outputs(make().fit(X, Y, weights, groups=GROUPS))
    assert model.feature_names_in_.tolist() == ["a", "b"]
    assert_array_equal(outputs(model), expected)
    assert_array_equal(outputs(model, table), expected)


def test_a_warm_start_takes_a_named_column():
    make = partial(MODELS["logistic"], training="layered", leaf_fraction=0.1, max_score=2)
    table = X.with_columns(site=GROUPS)
    model = make(warm_start=True).fit(table, Y, groups="site")
    model.set_params(n_bags=4).fit(table, Y, groups="site")
    assert_array_equal(outputs(model), outputs(make(n_bags=4).fit(X, Y, groups=GROUPS)))


@every_model
@pytest.mark.parametrize("groups", [GROUPS % 2, np.arange(120) < 20], ids=["even", "uneven"])
def test_two_groups_are_enough_for_a_finite_model(make, groups):
    assert np.isfinite(outputs(make().fit(X, Y, groups=groups))).all()


def test_one_dominant_group_does_not_flatten_the_model():
    generator = np.random.default_rng(0)
    x = generator.normal(size=(1000, 1))
    y, truth = 2 * x[:, 0] > generator.logistic(size=1000), 1 / (1 + np.exp(-2 * x[:, 0]))
    model = GradientGrovesClassifier(effort="fast", **COMMON).fit(
        x, y, groups=np.maximum(np.arange(1000), 850)
    )
    # Without groups the error is about 0.04, and a constant's is 0.28.
    assert np.abs(outputs(model, x)[:, 1] - truth).mean() < 0.12


@pytest.mark.parametrize(
    ("data", "groups", "message"),
    [
        (X, np.zeros(120), "at least two groups"),
        (X, np.arange(120) == 0, "has 119 of 120 rows"),
        (X, GROUPS[1:], "groups has 119 values"),
        (X, [None, *GROUPS[1:]], "groups is missing .* in 1 of 120 rows"),
        (X, "site", "site"),
        (X.to_numpy(), "a", "X has no column names"),
    ],
)
def test_unusable_groups_are_refused(data, groups, message):
    with pytest.raises(ValueError, match=message):
        MODELS["squared"]().fit(data, Y, groups=groups)


def test_groups_that_are_the_classes_are_refused():
    with pytest.raises(ValueError, match="other groups have one class"):
        GradientGrovesClassifier(**COMMON).fit(X, Y, groups=Y)
