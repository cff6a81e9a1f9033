"""A cluster gives the bits of a local run, and gets the data once."""

import os
from functools import cache

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression

import groves
from groves.trees import engine

RANDOM = np.random.default_rng(0)
# More covariates than double ML's groves take, so that each fold selects its own.
X = RANDOM.normal(size=(600, 30)).round(1)
TREATED = X[:, 0] + RANDOM.logistic(size=600) > 0
Y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + TREATED + 0.2 * RANDOM.normal(size=600)
DATA = pl.DataFrame(X).with_columns(d=TREATED, y=Y)
FEW = DATA.columns[:4]
MIXED = DATA.select(FEW).with_columns(
    site=pl.Series(np.arange(600) % 300).cast(str), gaps=np.where(TREATED, np.nan, X[:, 5])
)
SMALL = {"n_trees": 2, "leaf_fraction": 0.1, "shrinkage": 4, "n_bags": 5, "random_state": 0}


def search():
    model = groves.AdditiveGrovesRegressor(effort="fast", n_trees=2, n_bags=5, random_state=0)
    return model.fit(X, Y).predict(X), model.error_surface_.rows()


def classes():
    model = groves.GradientGrovesClassifier(**SMALL, forbid=[FEW[:2]])
    options = {"sample_weight": 1 + np.abs(X[:, 3]), "groups": np.arange(600) // 3}
    return [model.fit(MIXED, np.digitize(Y, [0, 1]), **options).predict_proba(MIXED)]


def forest():
    model = groves.BaggedTreesRegressor(n_bags=37, max_features=0.5, random_state=0)
    return model.fit(MIXED, Y).predict(MIXED), model.feature_importances_


def interactions():
    options = {"features": FEW, "sets": [FEW[:2], FEW[1:3], FEW[2:]], "n_trees": 2}
    found = groves.detect_interactions(DATA, "y", **options, leaf_fraction=0.1, random_state=0)
    return [found.table.rows()]


def effect(learner="groves", data=DATA):
    options = {"learner": learner, "n_repeats": 1, "effort": "fast", "random_state": 0}
    found = groves.double_ml(data, outcome="y", treatment="d", **options)
    return found.estimate, found.std_error


def guests():
    return effect({"outcome": ExtraTreesRegressor(3), "treatment": LogisticRegression()})


@cache
def locally(analysis):
    return analysis()


def assert_as_local(found, analysis):
    for one, expected in zip(found, locally(analysis), strict=True):
        if isinstance(one, np.ndarray):
            assert_array_equal(one, expected)
        else:
            assert one == expected


@pytest.mark.parametrize("analysis", [search, classes, forest, interactions, effect, guests])
def test_workers_give_the_local_result_and_fetch_nothing_twice(
    on_cluster, analysis, traffic, monkeypatch
):
    locally(analysis)
    assert not traffic.rounds
    # Workers have their own copy of the module.
    monkeypatch.setattr(engine, "_train_here", None)
    with on_cluster():
        assert_as_local(analysis(), analysis)
    fetches = traffic.fetches()
    assert fetches
    assert len(fetches) == len(set(fetches))
    assert str(os.getpid()) not in dict(fetches)


@pytest.mark.parametrize(
    ("analysis", "n_cells"),
    [(search, X.size), (interactions, 600 * len(FEW)), (effect, X.size), (guests, 8 * X.size)],
)
def test_all_rounds_folds_and_tests_share_one_copy_of_the_data(on_dask, analysis, n_cells, traffic):
    with on_dask():
        analysis()
    sizes = sorted(map(len, traffic.stored.values()))
    assert len(traffic.rounds) > 1
    assert sizes[-1] >= n_cells
    # What is left is double ML's lists of features, and its columns of arms.
    assert sum(sizes[:-1]) < n_cells / 2
    whole = max(traffic.stored.values(), key=len)
    sample = whole[-500:-400]
    assert not any(sample in call for calls in traffic.rounds for call in calls)


def test_long_columns_are_not_repeated_in_each_task(on_dask, traffic):
    rows = np.random.default_rng(0).normal(size=(20_000, 2))
    with on_dask():
        model = groves.AdditiveGrovesRegressor(**SMALL | {"n_trees": [1, 2]})
        model.fit(rows, rows[:, 0], sample_weight=1 + rows[:, 1] ** 2)
    assert max(len(call) for calls in traffic.rounds for call in calls) < len(rows)
    assert len(set(traffic.stored.values())) == len(traffic.stored)


def test_a_worker_that_dies_in_a_search_changes_nothing(on_dask, traffic, monkeypatch, tmp_path):
    locally(search)
    train, marker = engine._train_on_worker, tmp_path / "died"

    def die_once(tasks, slot):
        if tasks[0][1].first_layer == 2:
            try:
                marker.mkdir()
            except FileExistsError:
                pass
            else:
                os._exit(1)
        return train(tasks, slot)

    monkeypatch.setattr(engine, "_train_on_worker", die_once)
    with on_dask():
        assert_as_local(search(), search)
    assert marker.exists()
    assert len(traffic.stored) == 1
