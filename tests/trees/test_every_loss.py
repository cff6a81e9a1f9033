"""What holds for squared loss holds for classes and counts too."""

import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import groves

GENERATOR = np.random.default_rng(0)
X = GENERATOR.uniform(-1, 1, (300, 3))
SIGNAL = 4 * X[:, 0] * X[:, 1] + X[:, 2] + 0.3 * GENERATOR.normal(size=len(X))
TARGETS = {
    "binary": SIGNAL > 0,
    "softmax": np.digitize(SIGNAL, [-0.5, 0.5]),
    "poisson": GENERATOR.poisson(np.exp(SIGNAL / 2 + 1)),
}
every_loss = pytest.mark.parametrize("loss", TARGETS)


def make(loss, **changes):
    settings = {"n_trees": 3, "leaf_fraction": 0.05, "shrinkage": 1, "n_bags": 2, "effort": "fast"}
    settings |= {"max_features": None, "random_state": 0, "n_jobs": 1} | changes
    if loss == "poisson":
        return groves.AdditiveGrovesRegressor(loss=loss, **settings)
    return groves.GradientGrovesClassifier(**settings)


def scores(model, data=X):
    if hasattr(model, "classes_"):
        return model.decision_function(data)
    return np.log(model.predict(data))


def interaction(model):
    """The largest mixed difference in the first two columns."""
    a, b, c = X.T
    at = partial(scores, model)
    mixed = at(X) - at(np.c_[-a, b, c]) - at(np.c_[a, -b, c]) + at(np.c_[-a, -b, c])
    return np.abs(mixed).max()


@every_loss
@pytest.mark.parametrize("training", ["auto", "classical", "dynamic"])
def test_a_forbidden_pair_is_additive_in_the_scores(loss, training):
    y = TARGETS[loss]
    # The true difference is over 5; what is left of it is single-precision rounding.
    assert interaction(make(loss, training=training).fit(X, y)) > 1
    assert interaction(make(loss, training=training, forbid=[(0, 1)]).fit(X, y)) < 1e-5


@every_loss
@pytest.mark.parametrize("kind", ["auto", "randomized", "bagged"])
def test_the_same_seed_gives_the_same_bits_on_any_threads(loss, kind):
    if kind != "bagged":
        model = make(loss, training=kind, n_bags=4, max_features=2)
    elif loss == "poisson":
        model = groves.BaggedTreesRegressor(n_bags=7, max_features=2, random_state=0)
    else:
        model = groves.BaggedTreesClassifier(n_bags=7, max_features=2, random_state=0)

    def fit(n_jobs):
        rows = np.arange(len(X))
        model.set_params(n_jobs=n_jobs).fit(X, TARGETS[loss], rows, groups=rows // 3)
        return pickle.dumps(model.set_params(n_jobs=None))

    assert fit(1) == fit(3)


@every_loss
@pytest.mark.parametrize("training", ["auto", "layered"])
def test_adding_bags_to_a_saved_model_equals_one_fit_with_more(loss, training, tmp_path):
    extra = {"offset": X[:, 2] + 5} if loss == "poisson" else {}
    settings = {"training": training} | ({} if extra or training == "auto" else {"max_score": 2})
    first = make(loss, **settings, warm_start=True).fit(X, TARGETS[loss], **extra)
    first.save(tmp_path / "model")
    model = groves.load(tmp_path / "model")
    assert_array_equal(scores(model), scores(first))
    assert model.error_surface_.equals(first.error_surface_)
    model.set_params(n_bags=4).fit(X, TARGETS[loss], **extra)
    whole = make(loss, **settings, n_bags=4).fit(X, TARGETS[loss], **extra)
    assert_array_equal(scores(model), scores(whole))


@pytest.mark.parametrize(
    ("loss", "name", "value"),
    [("poisson", "loss", "squared"), ("poisson", "max_features", 1), ("binary", "max_score", 2)],
)
def test_a_warm_start_refuses_other_changes(loss, name, value):
    model = make(loss, warm_start=True).fit(X, TARGETS[loss])
    with pytest.raises(ValueError, match=f"warm_start .*{name}"):
        model.set_params(**{"n_bags": 4, name: value}).fit(X, TARGETS[loss])


def test_the_values_in_use_are_valid_parameters():
    model = make("binary").fit(X, TARGETS["binary"])
    names = ["n_trees", "leaf_fraction", "shrinkage", "max_features", "max_score", "n_bags"]
    in_use = {name: getattr(model, f"{name}_") for name in names}
    assert_array_equal(scores(make("binary", **in_use).fit(X, TARGETS["binary"])), scores(model))


@every_loss
def test_zero_weight_equals_dropping_the_row(loss):
    y, weights, groups = TARGETS[loss], np.arange(len(X)) % 3, np.arange(len(X)) // 2
    extra, kept = {"groups": groups}, weights > 0
    if loss == "poisson":
        extra["offset"] = np.where(kept, X[:, 2], 1000)
    dropped = {name: values[kept] for name, values in extra.items()}
    assert_array_equal(
        scores(make(loss).fit(X, y, weights, **extra)),
        scores(make(loss).fit(X[kept], y[kept], weights[kept], **dropped)),
    )
