"""Gradient Groves against the published formulas, in which F is half the log-odds."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit, logsumexp
from sklearn.tree import DecisionTreeRegressor

from groves import GradientGrovesClassifier
from groves._core import Ensemble, Table
from groves.trees.engine import Bag, Rows
from groves.trees.objective import Objective

PUBLISHED = ["classical", "layered", "dynamic", "randomized"]
quick = partial(GradientGrovesClassifier, n_trees=3, n_bags=2, random_state=0, n_jobs=1)


def simulate(n_classes):
    """Features with so few values that bins are exact, and a corner that holds one class."""
    generator = np.random.default_rng(0)
    X = generator.integers(0, [2, 4, 6], (600, 3)).astype(float)
    signal = X[:, 0] * X[:, 1] / 2 + np.sin(X[:, 2]) + generator.logistic(size=len(X))
    y = np.digitize(signal, np.quantile(signal, np.arange(1, n_classes) / n_classes))
    return X, np.where(X[:, 2] == 5, 0, y), generator.uniform(0.1, 1, len(X))


def engine(X, y, weights, n_outputs, n_trees, cap, leaf_fraction, n_sweeps):
    table, objective = Table(len(y), [list(X.T)], 1), Objective("logistic", (0.0,) * n_outputs)
    bag = Bag(
        mode="classical",
        leaf_fractions=(leaf_fraction,),
        tree_counts=(n_trees,),
        max_sweeps=n_sweeps,
        max_score=cap,
        bootstrap=False,
        seed=0,
        index=0,
    )
    rows = Rows(table, y.astype(float), weights, objective=objective)
    ((grove,),) = rows.problem((), 1).train([bag], 1)
    return Ensemble(table, [grove], n_outputs).predict(list(X.T), 1)[0].reshape(len(y), -1).T


def leaves(X, u, weights, leaf_fraction):
    """scikit-learn's full tree, cut where a node at depth h has under (α·n)^(h/log2(1/α)) rows."""
    model = DecisionTreeRegressor(random_state=0).fit(X, u, weights)
    growth = (leaf_fraction * len(u)) ** (-1 / np.log2(leaf_fraction))
    sizes = model.tree_.n_node_samples
    return np.array(
        [
            next((node for depth, node in enumerate(path) if sizes[node] < growth**depth), path[-1])
            for path in model.decision_path(X).tolil().rows
        ]
    )


def reference(X, signs, weights, start, n_trees, cap, leaf_fraction, n_sweeps):
    """F for labels of ±1, beyond a fixed `start`. A sweep regrows the last tree first."""
    trees = np.zeros((n_trees, len(signs)))
    for tree in np.tile(np.roll(np.arange(n_trees), 1), n_sweeps):
        u = 2 * signs / (1 + np.exp(2 * signs * (start + trees.sum(axis=0) - trees[tree])))
        nodes = leaves(X, u, weights, leaf_fraction)
        for rows in nodes == np.unique(nodes)[:, None]:
            step = weights[rows] @ u[rows] / (weights[rows] @ (abs(u) * (2 - abs(u)))[rows])
            is_pure = np.ptp(signs[rows]) == 0
            trees[tree, rows] = np.clip(
                signs[rows][0] * np.inf if is_pure else step, -cap / n_trees, cap / n_trees
            )
    return trees.sum(axis=0)


@pytest.mark.parametrize(("n_trees", "n_sweeps"), [(1, 1), (3, 1), (3, 2)])
@pytest.mark.parametrize("cap", [0.5, 5])
@pytest.mark.parametrize("leaf_fraction", [0.5, 0.1])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_grove_follows_the_published_steps(n_trees, n_sweeps, cap, leaf_fraction, is_weighted):
    X, y, weights = simulate(2)
    weights = weights if is_weighted else np.ones(len(y))
    settings = (n_trees, cap, leaf_fraction, n_sweeps)
    (log_odds,) = engine(X, y, weights if is_weighted else None, 1, *settings)
    # The engine's exponential is good to 1e-5; a wrong split or leaf rule moves rows by 0.1.
    assert_allclose(log_odds, 2 * reference(X, 2 * y - 1, weights, 0, *settings), atol=1e-3)


def test_each_of_three_classes_is_a_binary_grove_against_its_rivals():
    X, y, weights = simulate(3)
    cap, scores = 3, np.zeros((3, len(y)))
    for index in range(3):
        start = -logsumexp(np.delete(scores, index, axis=0), axis=0) / 2
        signs = np.where(y == index, 1, -1)
        scores[index] = 2 * reference(X, signs, weights, start, 2, cap / 2, 0.1, 2)
    # As for two classes.
    assert_allclose(engine(X, y, weights, 3, 2, cap, 0.1, 2), scores, atol=1e-3)


@pytest.mark.parametrize("training", PUBLISHED)
def test_pure_leaves_put_separable_classes_at_the_cap(training):
    y = np.arange(100) % 2
    model = quick(training=training, max_score=2, leaf_fraction=0.5).fit(y[:, None], y)
    # Single precision.
    assert_allclose(model.decision_function([[0], [1]]), [-4, 4], rtol=1e-6)


def test_bags_are_averaged_before_the_sigmoid():
    X, y, _ = simulate(2)
    model = quick(training="layered", max_score=5, leaf_fraction=0.02, n_bags=4).fit(X, y)
    ensemble = model._trees.ensemble
    by_bag = [
        Ensemble(ensemble.empty_table(), [grove], 1).predict(list(X.T), 1)[0]
        for grove in ensemble.bags()
    ]
    # Both sides average the same sums in double precision.
    assert_allclose(model.predict_proba(X)[:, 1], expit(np.mean(by_bag, axis=0)), rtol=1e-12)


def test_the_search_picks_among_the_published_caps():
    X, y, _ = simulate(2)
    model = quick(training="layered", leaf_fraction=0.1, effort="fast").fit(X, y)
    surface = model.error_surface_
    assert surface["max_score"].to_list() == [1, 2, 5, 10]
    assert surface.filter("chosen")["max_score"].item() == model.max_score_


@given(
    training=st.sampled_from(["auto", *PUBLISHED]),
    n_classes=st.integers(2, 4),
    n_trees=st.integers(1, 5),
    cap=st.floats(0.01, 20),
    seed=st.integers(0, 1000),
)
def test_log_odds_stay_within_twice_the_cap(training, n_classes, n_trees, cap, seed):
    X = np.random.default_rng(seed).normal(size=(160, 2))
    y = np.minimum(X[:60, 0].argsort().argsort() // 5, n_classes - 1)
    model = quick(training=training, n_trees=n_trees, max_score=cap, leaf_fraction=0, shrinkage=0)
    logs = model.fit(X[:60], y).predict_log_proba(X)
    # Single precision.
    assert 0 < np.ptp(logs, axis=1).max() <= 2 * cap * (1 + 1e-6)
