"""Simulated studies for double machine learning, and DoubleML's estimate on each."""

import warnings
from collections.abc import Callable
from functools import partial

import doubleml
import numpy as np
import polars as pl
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from groves.datasets import confounded, observational

EFFECT = 0.5
STUDIES: dict[str, Callable[..., pl.DataFrame]] = {
    "dose, 1,000 × 20": partial(observational, "dose"),
    "non-linear, 1,000 × 5": partial(confounded, 1000, effect=EFFECT),
    "sparse, 300 × 400": partial(observational, "sparse", 300, 400),
    "weak overlap, 1,000 × 10": partial(observational, "weak_overlap", 1000, 10),
    "clusters, 1,000 × 10": partial(observational, "clusters", 1000, 10),
    "uneven noise, 1,000 × 10": partial(observational, "uneven_noise", 1000, 10),
}
OTHER_STUDIES: dict[str, Callable[..., pl.DataFrame]] = {
    "instrument, 1,000 × 10": partial(observational, "instrument", 1000, 10),
    "steps, 1,000 × 8": partial(observational, "steps", 1000, 8),
    "Friedman, 1,000 × 8": partial(observational, "friedman", 1000, 8),
    "waves, 1,000 × 8": partial(observational, "waves", 1000, 8),
    "non-linear, 10,000 × 5": partial(confounded, 10_000, effect=EFFECT),
}
LEARNERS = {
    "forests": (RandomForestRegressor, RandomForestClassifier),
    "LightGBM": (partial(LGBMRegressor, verbose=-1), partial(LGBMClassifier, verbose=-1)),
}


def peer_effect(frame: pl.DataFrame, learners: str, seed: int) -> tuple[float, float]:
    """The estimate and standard error of the model that `double_ml` would choose."""
    regressor, classifier = (make(n_jobs=1, random_state=seed) for make in LEARNERS[learners])
    clusters = {"cluster_vars": frame["cluster"].to_numpy()} if "cluster" in frame else {}
    x = frame.select("^x.*$").to_numpy()
    y, d = frame["outcome"].to_numpy(), frame["treatment"].to_numpy()
    # DoubleML draws its folds from the global generator.
    np.random.seed(seed)  # noqa: NPY002
    with warnings.catch_warnings(action="ignore"):
        data = doubleml.DoubleMLData.from_arrays(x, y, d, **clusters)
        if frame["treatment"].n_unique() == 2:
            fit = doubleml.DoubleMLIRM(data, regressor, classifier).fit()
        else:
            fit = doubleml.DoubleMLPLR(data, regressor, regressor).fit()
    return float(fit.coef[0]), float(fit.se[0])
