from itertools import product

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

VALUES = np.random.default_rng(0).choice([-1, 1], (600, 4))
X = pl.DataFrame(VALUES, list("abcd")).with_columns(pl.col("b").cast(pl.String))
Y = (1.0 + VALUES / 2).prod(axis=1)
CORNERS = np.array(list(product([-1, 1], repeat=4)))


def uses_all(model, names):
    return any(set(names) <= set(used) for used in model.describe_trees()["features"])


def interaction(model, order):
    """The largest mixed difference in the first `order` columns, over the others' values."""
    corners = pl.DataFrame(CORNERS, X.columns).cast(X.schema)
    signed = model.predict(corners) * CORNERS[:, :order].prod(axis=1)
    return np.abs(signed.reshape(2**order, -1).sum(axis=0)).max()


@pytest.mark.parametrize("order", [1, 2, 3, 4])
@pytest.mark.parametrize("training", ["auto", "classical", "layered", "dynamic", "randomized"])
def test_a_forbidden_set_has_no_interaction(small, order, training):
    names = X.columns[:order]
    settings = {"training": training, "leaf_fraction": 0.01, "shrinkage": 0}
    free, restricted = small(**settings).fit(X, Y), small(**settings, forbid=[names]).fit(X, Y)
    assert uses_all(free, names)
    assert not uses_all(restricted, names)
    # The true difference is at least 1; what is left of it is single-precision rounding.
    assert interaction(free, order) > 0.5
    assert interaction(restricted, order) < 1e-5


def test_subsets_of_a_forbidden_set_stay_free(small):
    model = small(leaf_fraction=0.01, forbid=[("a", "b", "c")]).fit(X, Y)
    assert all(uses_all(model, pair) for pair in ["ab", "ac", "bc"])


def test_overlapping_sets_all_hold_through_a_search(small):
    sets = [("a", "b"), ("b", "c"), ("a", "c", "d")]
    model = small(n_trees=[2, 6], leaf_fraction="auto", forbid=sets).fit(X, Y)
    assert not any(uses_all(model, names) for names in sets)


def test_positions_mean_the_same_as_names(small):
    by_name, by_position = small(forbid=[{"c", "a"}]), small(forbid=[(0, 2)])
    assert_array_equal(by_name.fit(X, Y).predict(X), by_position.fit(X, Y).predict(X))
