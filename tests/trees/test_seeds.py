import pickle

import numpy as np
import polars as pl
import pytest

from groves import AdditiveGrovesRegressor


@pytest.mark.parametrize("training", ["auto", "randomized"])
def test_the_same_seed_gives_the_same_bits_on_any_threads(train, training):
    X, y = train
    X = X.with_columns((pl.col("x3") * 9).round().cast(pl.String))

    def fit(n_jobs):
        model = AdditiveGrovesRegressor(
            training=training, effort="fast", random_state=7, n_jobs=n_jobs
        )
        return pickle.dumps(model.fit(X, y, np.arange(len(y))).set_params(n_jobs=None))

    assert fit(1) == fit(2) == fit(3)


@pytest.mark.parametrize("source", [int, np.random.RandomState, np.random.default_rng])
def test_the_seed_settles_the_model(small, train, source):
    def predictions(seed):
        return small(random_state=source(seed)).fit(*train).predict(train[0]).tolist()

    assert predictions(1) == predictions(1) != predictions(2)


def test_unseeded_fits_differ(small, train):
    first, second = (small(random_state=None).fit(*train).predict(train[0]) for _ in range(2))
    assert (first != second).any()
