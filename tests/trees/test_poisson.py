"""Counts and offsets, against known rates."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics import mean_poisson_deviance

from groves import AdditiveGrovesRegressor

automatic = partial(
    AdditiveGrovesRegressor, loss="poisson", effort="fast", random_state=0, n_jobs=1
)
quick = partial(automatic, n_trees=4, leaf_fraction=0.05, shrinkage=4, n_bags=4)


def simulate(n_rows, level, seed):
    """Exposure grows with a feature that has no effect on the rate."""
    generator = np.random.default_rng(seed)
    X = generator.uniform(-1, 1, (n_rows, 3))
    rates, offset = level * np.exp(X[:, 0] + np.sin(3 * X[:, 1]) / 2), X[:, 2]
    return X, generator.poisson(rates * np.exp(offset)), offset, rates


@pytest.mark.parametrize("level", [0.1, 3, 100])
def test_rates_are_close_to_the_truth(level):
    X, y, offset, _ = simulate(2000, level, 0)
    fresh, _, fresh_offset, rates = simulate(4000, level, 1)
    model = automatic().fit(X, y, offset=offset)
    found, exposures = model.predict(fresh), np.exp(fresh_offset)
    # Three standard errors of the total count, and 2% for the fit's own error.
    assert found @ exposures == pytest.approx(rates @ exposures, rel=0.02 + 3 / np.sqrt(y.sum()))
    # A constant scores 1, and so about does a model that takes exposure for an effect.
    constant = np.full(len(rates), rates.mean())
    assert mean_poisson_deviance(rates, found) < 0.4 * mean_poisson_deviance(rates, constant)


@pytest.mark.parametrize("training", ["auto", "layered"])
def test_one_category_gives_its_weighted_events_over_exposure(training):
    generator, levels = np.random.default_rng(0), np.arange(3000) % 3
    exposures, weights = generator.uniform(0.2, 2, 3000) * (1 + levels), 1 + np.arange(3000) % 2
    y = generator.poisson(np.array([0.5, 2, 1])[levels] * exposures * weights)
    X = pl.DataFrame({"level": levels.astype(str)})
    model = automatic(training=training).fit(X, y, weights, offset=np.log(exposures))
    expected = np.bincount(levels, weights * y) / np.bincount(levels, weights * exposures)
    # Two standard errors of the 800 events in the first level, which shrinkage may give up.
    assert_allclose(model.predict(X[:3]), expected, rtol=0.07)


@pytest.mark.parametrize("training", ["auto", "layered"])
def test_small_rates_are_found_beside_large_ones(training):
    levels, rates = np.arange(2000) % 4, np.array([1, 30, 1000, 30_000])
    y = np.random.default_rng(0).poisson(rates[levels])
    model = automatic(training=training).fit(levels[:, None], y)
    # The smallest rate has 500 events, which fix it to 5%. This asks only for a factor of 2.
    assert_allclose(np.log2(model.predict(np.arange(4)[:, None]) / rates), 0, atol=1)


@pytest.mark.parametrize("n_trees", [1, 16])
def test_a_published_mode_reproduces_counts_without_noise(n_trees):
    levels, rates = np.arange(2000) % 3, np.array([1, 4, 16])
    model = quick(training="classical", n_trees=n_trees, leaf_fraction=0, shrinkage=0)
    model.fit(levels[:, None], rates[levels])
    # Nothing shrinks these trees; only the stopping rule leaves an error.
    assert_allclose(model.predict(np.arange(3)[:, None]), rates, rtol=0.1)


def test_an_offset_multiplies_predictions_and_their_spread():
    X, y, offset, _ = simulate(200, 3, 0)
    model = quick().fit(X, y, offset=offset)
    expected = np.array(model.predict(X, return_std=True)) * np.exp(offset)
    # Rounding.
    assert_allclose(model.predict(X, return_std=True, offset=offset), expected, rtol=1e-12)
    assert model.predict(X[:0], offset=[]).shape == (0,)


@pytest.mark.parametrize(("factor", "shift"), [(2.0**-900, 0), (2.0**900, 0), (1, -600), (1, 600)])
def test_the_units_of_counts_and_exposure_do_not_matter(factor, shift):
    X, y, offset, _ = simulate(200, 3, 0)
    expected = quick().fit(X, y, offset=offset).predict(X, offset=offset)
    model = quick().fit(X, y * factor, offset=offset + shift)
    # The engine gets the same single-precision numbers; logarithms near 600 round at 1e-13.
    assert_allclose(model.predict(X, offset=offset + shift) / factor, expected, rtol=1e-9)


def test_under_squared_loss_an_offset_is_taken_off_the_target():
    X, y, offset, _ = simulate(200, 3, 0)
    model, net = (
        quick(loss="squared").fit(X, y, offset=offset),
        quick(loss="squared").fit(X, y - offset),
    )
    # Rounding.
    assert_allclose(model.predict(X, offset=offset), net.predict(X) + offset, atol=1e-12)
    assert model.score(X, y, offset=offset) > model.score(X, y)


def test_the_surface_holds_the_deviance_of_eval_set():
    (X, y, offset, _), (fresh, fresh_y, fresh_offset, _) = simulate(300, 3, 0), simulate(300, 3, 1)
    weights = 1 + np.arange(300) % 3
    model = quick(training="layered")
    model.fit(X, y, offset=offset, eval_set=(fresh, fresh_y, weights, fresh_offset))
    found = model.predict(fresh, offset=fresh_offset)
    expected = mean_poisson_deviance(fresh_y, found, sample_weight=weights)
    # The published modes score the very bags of the model, in single precision.
    assert model.error_surface_["deviance"].item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("y", "extra", "message"),
    [
        ([0, 0, 0], {}, "y is 0 in every row"),
        ([2, -1, 3], {}, "negative in 1 of 3 rows"),
        ([-1, -2, -3], {}, "negative in 3 of 3 rows"),
        ([0, -2, -3], {}, "negative in 2 of 3 rows"),
        ([1, -1, 0], {}, "negative in 1 of 3 rows"),
        ([1, 2, 3], {"offset": [1, 10, 365]}, "logarithm of the exposure"),
        ([1, 2, 3], {"offset": [0, 0, -np.inf]}, "offset is infinite in 1 of 3 rows"),
        ([1, 2, 3], {"offset": [0, 0]}, "offset has 2 values"),
        ([1, 2, 3], {"offset": [0] * 3, "eval_set": ([[0]], [1])}, "With an offset, eval_set"),
        (
            [1, 2, 3],
            {"offset": [0] * 3, "eval_set": ([[0]], [1], None, [1000])},
            "eval_set.*offset",
        ),
    ],
)
def test_unusable_counts_and_offsets_are_refused(y, extra, message):
    with pytest.raises(ValueError, match=message):
        quick().fit([[0], [1], [2]], y, **extra)


@given(
    training=st.sampled_from(["auto", "dynamic"]),
    rows=st.lists(
        st.tuples(
            st.sampled_from([0, 1, 2, np.nan]),
            st.sampled_from([0, 1e-9, 1, 7, 1e12]),
            st.sampled_from([0, 1e-8, 1, 1e8]),
            st.sampled_from([-20, 0, 1, 20]),
        ),
        max_size=10,
    ),
)
def test_any_tiny_table_gives_finite_rates(training, rows):
    x, y, weights, offset = np.array([(0, 1, 1e8, 0), *rows]).T
    model = quick(training=training, n_trees=2).fit(x[:, None], y, weights, offset=offset)
    rates, spreads = model.predict(x[:, None], return_std=True)
    assert np.isfinite([rates, spreads]).all()
    assert rates.min() > 0
