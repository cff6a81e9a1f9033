import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from groves import AdditiveGrovesRegressor


@pytest.mark.parametrize("scale", [2.0**-1000, 2.0**-20, 2.0**1020])
def test_only_the_ratios_matter(small, train, scale):
    X, y = train
    weights = 1.0 + np.arange(len(y)) % 7
    expected = small().fit(X, y, weights).predict(X)
    assert_array_equal(small().fit(X, y, weights * scale).predict(X), expected)


def test_equal_weights_are_no_weights(small, train):
    X, y = train
    assert_array_equal(small().fit(X, y, [0.3] * len(y)).predict(X), small().fit(X, y).predict(X))


def test_zero_weight_equals_dropping_the_row(train):
    X, y = train
    weights = np.arange(len(y)) % 3
    X = X.with_columns(label=pl.Series(weights).cast(pl.String))
    kept = np.flatnonzero(weights)
    weighted = AdditiveGrovesRegressor(effort="fast", random_state=0).fit(X, y, weights)
    dropped = AdditiveGrovesRegressor(effort="fast", random_state=0)
    assert_array_equal(weighted.predict(X), dropped.fit(X[kept], y[kept], weights[kept]).predict(X))


def test_a_group_of_negligible_weight_does_not_matter(train, fresh):
    X, y = train
    is_junk = np.arange(len(y)) % 4 == 0

    def score(junk_weight):
        model = AdditiveGrovesRegressor(random_state=0)
        model.fit(X, np.where(is_junk, 100, y), np.where(is_junk, junk_weight, 1))
        return model.score(*fresh)

    # The bootstraps differ, which moves R² by about 0.01. At full weight it would be below −1000.
    assert score(1e-9) == pytest.approx(score(0), abs=0.03)


def test_a_leaf_holds_the_weighted_mean(small):
    y = np.tile([0.0, 1.0], 1000)
    model = small(n_bags=16).fit(np.zeros((len(y), 1)), y, 1 + 2 * y)
    # Four standard errors of the mean of 16 bootstraps.
    assert_allclose(model.predict([[0]]), 0.75, atol=0.009)


def test_a_muted_row_cannot_count_through_an_extreme_target(small, train):
    X, y = train
    is_junk = np.arange(len(y)) % 4 == 0
    muted = small().fit(X, np.where(is_junk, 1e12, y), np.where(is_junk, 1e-30, 1))
    assert_array_equal(muted.predict(X), small().fit(X, y, ~is_junk).predict(X))
