import os
import signal
import threading

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import groves
from groves import resources
from groves.trees import training

X = np.random.default_rng(0).normal(size=(2000, 10))


@pytest.fixture
def megabyte(monkeypatch):
    for module in (resources, training):
        monkeypatch.setattr(module, "memory_bytes", lambda: 1e6)


def stumps():
    return groves.BaggedTreesRegressor(leaf_fraction=1, n_bags=1).fit(X, X[:, 0])


@pytest.mark.usefixtures("megabyte")
@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda: groves.BaggedTreesRegressor(n_bags=100_000).fit(X, X[:, 0]), "lower n_bags"),
        (lambda: groves.GradientGrovesClassifier().fit(X, np.arange(2000) % 500), "a sample"),
        (lambda: stumps().explain(np.tile(X, (5, 1))), "fewer rows"),
        (lambda: groves.ElasticNet().fit(pl.from_numpy(np.tile(X, 7)), X[:, 0]), "a sample"),
    ],
)
def test_work_that_cannot_fit_is_refused_with_advice(call, advice):
    with pytest.raises(ValueError, match=f"GB of memory.*{advice}"):
        call()


def test_trees_that_stay_small_are_not_refused(request):
    model = groves.BaggedTreesRegressor(random_state=0)
    expected = model.fit(X, X[:, 0] > 0).predict(X)
    request.getfixturevalue("megabyte")
    assert_array_equal(model.fit(X, X[:, 0] > 0).predict(X), expected)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_ctrl_c_does_not_wait_for_a_step_that_cannot_stop():
    released = threading.Event()

    def step():
        os.kill(os.getpid(), signal.SIGINT)
        released.wait()

    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            resources.interruptible(step, 1e12)
    finally:
        released.set()
        signal.signal(signal.SIGINT, earlier)
    assert resources.interruptible(lambda: 1, 1e12) == 1
