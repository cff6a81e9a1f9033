"""Tables and models that both exports must reproduce."""

from functools import cache, partial

import numpy as np
import polars as pl
from hypothesis import strategies as st

import groves

from ..faults.saved import MODELS, every_kind_of_column

GROVES = {"n_trees": 3, "leaf_fraction": 0.04, "shrinkage": 2, "n_bags": 2, "random_state": 0}
BAGGED = {"leaf_fraction": 0.02, "n_bags": 3, "max_features": 0.6, "random_state": 0}
# An estimator, and its target from a signal.
KINDS = {
    "squared": (partial(groves.AdditiveGrovesRegressor, **GROVES), lambda y: 30 * y + 100),
    "poisson": (
        partial(groves.AdditiveGrovesRegressor, loss="poisson", **GROVES),
        lambda y: np.floor(np.exp(y / 2)),
    ),
    "binary": (partial(groves.GradientGrovesClassifier, **GROVES), lambda y: ranks(y, 2) == 1),
    "multiclass": (
        partial(groves.GradientGrovesClassifier, **GROVES),
        lambda y: np.array(["low", "mid", "élevé"])[ranks(y, 3)],
    ),
    "bagged": (partial(groves.BaggedTreesRegressor, **BAGGED), lambda y: y),
    "bagged binary": (partial(groves.BaggedTreesClassifier, **BAGGED), lambda y: ranks(y, 2)),
    "bagged multiclass": (
        partial(groves.BaggedTreesClassifier, **BAGGED),
        lambda y: 10.0 * ranks(y, 4),
    ),
}
# A bag's trees are added in single precision by `predict`, and in double by the exports.
CLOSE = {"rtol": 1e-5, "atol": 1e-5}


def ranks(values, n_classes):
    return np.argsort(np.argsort(values)) * n_classes // len(values)


def fit(kind, X, signal, **settings):
    make, target = KINDS[kind]
    return make(**settings).fit(X, target(signal))


def mixed(n_rows, seed, n_wide=300):
    """Every kind of column, with a tenth of each missing, and a signal that needs them all."""
    random = np.random.default_rng(seed)
    draw = partial(random.integers, size=n_rows)
    numbers = np.array([-np.inf, -1.0, 0.0, 1.0, np.nextafter(1, 2), 2.0, 3.0, np.inf])
    codes = {"number": draw(8), "single": draw(50), "flag": draw(2), "pair": draw(2)}
    codes |= {"narrow": draw(7), "wide": draw(n_wide), "day": draw(9), "instant": draw(9)}
    codes |= {"large": draw(9), "unsigned": draw(9)}
    columns = {
        "number": numbers[codes["number"]],
        "single": (codes["single"] / 10).astype(np.float32),
        "flag": codes["flag"] == 1,
        **{name: codes[name].astype(str) for name in ("pair", "narrow", "wide")},
        "day": (18_000 + 400_000 * (codes["day"] // 8) + codes["day"]).astype("datetime64[D]"),
        "instant": (17 * 10**17 + codes["instant"]).astype("datetime64[ns]"),
        "large": -(2**62) + codes["large"] - 4,
        "unsigned": np.uint64(2**64 - 100) + codes["unsigned"].astype(np.uint64),
    }
    absent = {name: random.random(n_rows) < 0.1 for name in columns}
    frame = pl.DataFrame(
        pl.Series(name, values).scatter(np.flatnonzero(absent[name]), None)
        for name, values in columns.items()
    )
    signal = sum(np.where(absent[name], 1, np.sin(2.0 * codes[name])) for name in codes)
    return frame.with_columns(empty=None), signal


@cache
def mixed_case(kind):
    """A model, its training rows, and new rows with ties at thresholds and unseen labels."""
    X, signal = mixed(1500, seed=0)
    between = [-1e308, -0.5, 0.5, 1.5, 2.5, np.finfo(float).max, np.nan, np.inf, -np.inf, None]
    rows = mixed(60, seed=1, n_wide=400)[0]
    return (
        fit(kind, X, signal),
        X,
        pl.concat([rows, rows.with_columns(number=pl.Series(between * 6))]),
    )


def format_1_case():
    return groves.load(MODELS / "additive-groves-1.groves"), every_kind_of_column(400)


@st.composite
def random_cases(draw):
    """A small model of any kind on some of the mixed columns, and rows old and new."""
    seed, n_wide = draw(st.integers(0, 999)), draw(st.sampled_from([3, 12, 40]))
    X, signal = mixed(draw(st.integers(8, 120)), seed, n_wide)
    names = draw(st.lists(st.sampled_from(X.columns), min_size=1, max_size=4, unique=True))
    fraction = draw(st.sampled_from([0.0, 0.1, 1.0]))
    model = fit(draw(st.sampled_from(list(KINDS))), X[names], signal, leaf_fraction=fraction)
    return model, pl.concat([X.head(15), mixed(15, seed + 1, n_wide + 2)[0]])[names]
