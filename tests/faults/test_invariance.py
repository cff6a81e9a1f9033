"""Results follow a change of units, or of the order of columns."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import groves

NAMES = ["a", "b", "c", "kind"]
SEEDS = st.integers(0, 10**6)
UNITS = st.builds(
    lambda digits, power: digits * 10.0**power, st.floats(1, 10), st.integers(-90, 90)
)
few = settings(max_examples=5)


def draw(seed):
    rng = np.random.default_rng(seed)
    a, b, c, noise, chance = rng.normal(size=(5, 300))
    kind, d = rng.integers(0, 3, 300), a + 2 * chance > 0
    columns = {"a": a, "b": np.where(c > 1.5, np.nan, b), "c": c, "kind": kind.astype(str)}
    return pl.DataFrame(columns | {"d": d, "dose": a + chance, "y": 2 * a + b + kind + d + noise})


def convert(data, **units):
    """Like Celsius to Fahrenheit, with a new origin too."""
    return data.with_columns((pl.col(name) + 3) * unit for name, unit in units.items())


def fit(model, data, target="y", names=NAMES):
    predict = getattr(model, "predict_proba", model.predict)
    model.fit(data[names], data[target])
    return predict(data[NAMES])


TREES = [
    (groves.AdditiveGrovesRegressor(effort="fast", random_state=0), "y"),
    (groves.BaggedTreesRegressor(n_bags=8, random_state=0), "y"),
    (groves.GradientGrovesClassifier(effort="fast", random_state=0), "d"),
    (groves.BaggedTreesClassifier(n_bags=8, random_state=0), "d"),
]


@few
@given(SEEDS, UNITS)
@pytest.mark.parametrize(("model", "target"), TREES)
def test_trees_see_only_the_order_of_a_feature(model, target, seed, unit):
    data = draw(seed)
    changed = convert(data, a=unit, b=1 / unit).with_columns(pl.col("c").exp())
    assert_array_equal(fit(model, changed, target), fit(model, data, target))


@few
@given(SEEDS, UNITS)
@pytest.mark.parametrize(("model", "target"), TREES[:2])
def test_trees_follow_the_units_of_the_target(model, target, seed, unit):
    data = draw(seed)
    # The engine works in single precision.
    assert_allclose(fit(model, convert(data, y=unit)) / unit - 3, fit(model, data), atol=1e-5)


@few
@given(SEEDS, st.permutations(NAMES))
def test_a_tree_without_ties_ignores_the_order_of_columns(seed, names):
    """Small nodes have splits that tie, and random draws of features go by position."""
    model, data = (
        groves.BaggedTreesRegressor(leaf_fraction=0.2, n_bags=4, random_state=0),
        draw(seed),
    )
    assert_allclose(fit(model, data, names=names), fit(model, data), atol=1e-5)


@few
@given(SEEDS, UNITS, st.permutations(NAMES))
@pytest.mark.parametrize("kind", [groves.ElasticNetCV, groves.LogisticNetCV])
def test_a_lasso_follows_units_and_order(kind, seed, unit, names):
    model, data = kind(l1_ratio=1, alphas=20, tol=1e-10, random_state=0), draw(seed)
    changed = convert(data, a=1 / unit, b=-unit, y=unit)
    target = "y" if kind is groves.ElasticNetCV else "d"
    found = fit(model, changed, target, names)
    # The solver's tolerance bounds the gradient, and only loosely the fit.
    assert_allclose(
        found / unit - 3 if target == "y" else found, fit(model, data, target), atol=1e-6
    )


@few
@given(SEEDS, UNITS, st.permutations(NAMES))
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("regression_adjustment", {"expand": True}),
        ("double_selection", {}),
        ("residual_balance", {"random_state": 0}),
        ("propensity_weighting", {"random_state": 0}),
        ("propensity_weighting", {"method": "stable"}),
        ("propensity_matching", {"random_state": 0}),
        ("double_ml", {"learner": "lasso", "random_state": 0}),
        ("double_ml", {"learner": "lasso", "random_state": 0, "treatment": "dose"}),
        ("double_ml", {"n_repeats": 1, "random_state": 0, "covariates": NAMES}),
    ],
)
def test_an_effect_follows_units_and_order(name, options, seed, unit, names):
    def estimate(data, names):
        roles = {"outcome": "y", "treatment": "d", "covariates": names} | options
        effect = getattr(groves, name)(data, **roles)
        return np.array([effect.estimate, effect.diagnostics["model_std_error"]])

    data, per_dose = draw(seed), 7 if options.get("treatment") == "dose" else 1
    expected = estimate(data, NAMES)
    found = estimate(convert(data, y=unit, a=1 / unit, b=unit, dose=7), names) / unit * per_dose
    # Solvers stop at a tolerance, which is worth far less than a standard error.
    assert_allclose(found, expected, rtol=0, atol=0.02 * expected[1])
