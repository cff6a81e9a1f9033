"""One unbagged tree against scikit-learn's, on features with so few values that bins are exact."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.tree import DecisionTreeRegressor

from groves._core import Ensemble, Table
from groves.trees.engine import Bag, Rows


def grow(columns, y, weights, leaf_fraction):
    table = Table(len(y), [columns], 1)
    bag = Bag(
        mode="classical",
        leaf_fractions=(leaf_fraction,),
        tree_counts=(1,),
        bootstrap=False,
        seed=0,
        index=0,
    )
    ((grove,),) = Rows(table, y, weights).problem((), 1).train([bag], 1)
    return Ensemble(table, [grove], 1).predict(columns, 1)[0]


def reference(X, y, weights, leaf_fraction):
    """scikit-learn's full tree, cut where a node at depth h has under (α·n)^(h/log2(1/α)) rows."""
    model = DecisionTreeRegressor(random_state=0).fit(X, y, weights)
    tree = model.tree_
    growth = (leaf_fraction * len(y)) ** (-1 / np.log2(leaf_fraction)) if leaf_fraction else 1
    predictions = []
    for path in model.decision_path(X).tolil().rows:
        stops = (
            node for depth, node in enumerate(path) if tree.n_node_samples[node] < growth**depth
        )
        predictions.append(tree.value[next(stops, path[-1]), 0, 0])
    return predictions


@pytest.mark.parametrize("leaf_fraction", [0.3, 0.1, 0.02, 0])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("missing_share", [0, 0.2])
def test_a_tree_equals_scikit_learns(leaf_fraction, is_weighted, missing_share):
    generator = np.random.default_rng(0)
    X = generator.integers(0, [2, 5, 12, 40], (500, 4)).astype(float)
    y = np.sin(X[:, 2]) + X[:, 0] * X[:, 3] / 40 + 0.3 * generator.normal(size=len(X))
    X[generator.uniform(size=X.shape) < missing_share] = np.nan
    weights = generator.uniform(0.1, 1, len(X)) if is_weighted else None
    # Sums lie on a grid of 2^-30 of their total, some 1e-6 a row; a wrong split moves rows by 0.1.
    assert_allclose(
        grow(list(X.T), y, weights, leaf_fraction),
        reference(X, y, weights, leaf_fraction),
        atol=1e-4,
    )
