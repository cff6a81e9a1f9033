"""CatBoost with its defaults, and LightGBM tuned for a given time."""

import time

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
from sklearn.model_selection import GroupKFold, KFold

from benches.suite import Split

# From this many rows, one fold judges a trial well enough and leaves time for more trials.
_ONE_FOLD_ROWS = 8000


def as_pandas(split: Split) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Text becomes categories, of which a missing value is one."""
    both = pl.concat([split.X, split.test_X]).with_columns(pl.col(pl.String).fill_null(""))
    frame = both.with_columns(pl.col(pl.String).cast(pl.Categorical)).to_pandas()
    frame.columns = [f"x{index}" for index in range(frame.shape[1])]
    return frame[: len(split.y)], frame[len(split.y) :]


def default_catboost(X: pd.DataFrame, has_classes: bool, n_threads: int) -> catboost.CatBoost:
    kind = catboost.CatBoostClassifier if has_classes else catboost.CatBoostRegressor
    categories = list(X.select_dtypes("category"))
    return kind(
        cat_features=categories, thread_count=n_threads, verbose=0, allow_writing_files=False
    )


def tuned_lightgbm(
    X: pd.DataFrame, split: Split, seconds: float, n_threads: int
) -> lightgbm.Booster:
    """Random search with early stopping. Its last trial and its final fit are not counted."""
    deadline, generator = time.perf_counter() + seconds, np.random.default_rng(0)
    splitter = (KFold if split.groups is None else GroupKFold)(5, shuffle=True, random_state=0)
    folds = list(splitter.split(X, groups=split.groups))[: 1 if len(X) > _ONE_FOLD_ROWS else 5]
    data = lightgbm.Dataset(X, split.y, params={"feature_pre_filter": False}, free_raw_data=False)
    common = {"learning_rate": 0.03, "num_threads": n_threads, "verbose": -1}
    trial, trials = {"feature_fraction": 0.7, "bagging_fraction": 0.8, "bagging_freq": 1}, []
    while not trials or time.perf_counter() < deadline:
        stop = lightgbm.early_stopping(50, verbose=False)
        errors = lightgbm.cv(common | trial, data, 5000, folds, callbacks=[stop])["valid l2-mean"]
        trials.append((errors[-1], len(errors), trial))
        trial = trial | _draw(generator)
    _, n_trees, best = min(trials, key=lambda result: result[0])
    return lightgbm.train(common | best, data, round(1.1 * n_trees))


def _draw(generator: np.random.Generator) -> dict[str, float]:
    def log_uniform(low: float, high: float) -> float:
        return float(np.exp(generator.uniform(np.log(low), np.log(high))))

    return {
        "num_leaves": round(log_uniform(4, 200)),
        "min_data_in_leaf": round(log_uniform(2, 60)),
        "lambda_l2": log_uniform(0.01, 10),
        "feature_fraction": generator.uniform(0.3, 1),
        "bagging_fraction": generator.uniform(0.6, 1),
        "extra_trees": generator.random() < 0.3,
    }
