import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from groves import AdditiveGrovesRegressor

pytestmark = pytest.mark.parametrize("training", ["auto", "dynamic"])


def fit(training, X, y):
    return AdditiveGrovesRegressor(training=training, effort="fast", random_state=0).fit(X, y)


@pytest.mark.parametrize("n_rows", [1, 2, 5, 50])
def test_a_constant_target_is_predicted_exactly(training, n_rows):
    X = np.arange(n_rows)[:, None]
    assert_array_equal(fit(training, X, [0.1] * n_rows).predict(X), 0.1)


def test_constant_columns_give_the_mean(training):
    y = np.random.default_rng(0).normal(size=400)
    X = pl.DataFrame({"a": [1] * len(y), "b": "text", "c": None})
    (prediction,) = set(fit(training, X, y).predict(X))
    # Four standard errors of the mean of four bootstraps, the fewest that are ever chosen.
    assert prediction == pytest.approx(y.mean(), abs=0.1)


# Whichever fold holds the odd row out trains on a constant.
@pytest.mark.parametrize(("usual", "odd"), [(0, 1), ("a", "b"), (None, 1.0)])
def test_a_column_constant_inside_one_fold(training, usual, odd):
    x = np.arange(100) % 2
    X = pl.DataFrame({"x": x, "rare": [odd] + [usual] * 99})
    model = fit(training, X, x)
    assert model.error_surface_["rmse"].is_finite().all()
    assert_array_equal(model.predict(X).round(), x)


def test_a_target_constant_inside_one_fold(training):
    X, y = np.arange(100)[:, None], np.arange(100) == 0
    model = fit(training, X, y)
    # That fold's pilots predict 0 and so miss one row in 100 by 1, up to single precision.
    assert model.error_surface_["rmse"].is_between(0.0999, 1).all()
    assert model.predict(X)[0] >= model.predict(X)[-1]
