"""The eight metrics of the Gradient Groves thesis, on the two-class data sets."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from benches.common import header, row
from benches.peers.boosting import as_pandas, default_catboost
from benches.suite import CLASSIFICATION, Split
from groves import GradientGrovesClassifier

_DATA_SETS = (
    "adult",
    "magic04",
    "spambase",
    "phoneme",
    "credit_data",
    "mlc_churn",
    "cells",
    "HMDA",
)
_TRAINING_ROWS = 4000


def _precision_at(y: np.ndarray, p: np.ndarray, share: float) -> float:
    return y[np.argsort(-p, kind="stable")[: round(share * len(y))]].mean()


METRICS: dict[str, Callable[[np.ndarray, np.ndarray], float]] = {
    "Accuracy": lambda y, p: metrics.accuracy_score(y, p > 0.5),
    "F-score": lambda y, p: metrics.f1_score(y, p > 0.5),
    "Lift": lambda y, p: _precision_at(y, p, 0.25) / y.mean(),
    "ROC area": metrics.roc_auc_score,
    "Average precision": metrics.average_precision_score,
    "Break-even": lambda y, p: _precision_at(y, p, y.mean()),
    "RMS": metrics.root_mean_squared_error,
    "Cross-entropy": metrics.log_loss,
}


def run(options: Namespace) -> None:
    scores = defaultdict(list)
    for data_set in (one for half in CLASSIFICATION.values() for one in half):
        if data_set.name in _DATA_SETS and (split := next(data_set.splits(True), None)):
            split = _shortened(split)
            for name, p in _probabilities(split, options.threads).items():
                scores[name].append([metric(split.test_y, p) for metric in METRICS.values()])
    header("Model", *METRICS)
    for name, values in scores.items():
        row(name, *(f"{mean:.3f}" for mean in np.mean(values, axis=0)))


def _shortened(split: Split) -> Split:
    """The rarer class becomes the positive one."""
    kept = np.random.default_rng(0).permutation(len(split.y))[:_TRAINING_ROWS]
    rare = int(split.y.mean() < 0.5)
    y, test_y = (1 * (labels == rare) for labels in (split.y[kept], split.test_y))
    return replace(split, X=split.X[kept], y=y, test_y=test_y)


def _probabilities(split: Split, n_threads: int) -> dict[str, np.ndarray]:
    def groves(**settings: str) -> np.ndarray:
        model = GradientGrovesClassifier(
            **settings, random_state=0, n_jobs=n_threads, progress=False
        )
        return model.fit(split.X, split.y).predict_proba(split.test_X)[:, 1]

    def forest(max_features: float | str) -> np.ndarray:
        """Calibrated by a sigmoid on its out-of-bag predictions."""
        model = RandomForestClassifier(
            300, max_features=max_features, oob_score=True, n_jobs=n_threads, random_state=0
        ).fit(pd.get_dummies(X), split.y)
        known, new = (
            logit(np.clip(p[:, 1:], 0.002, 0.998))
            for p in (model.oob_decision_function_, model.predict_proba(pd.get_dummies(test_X)))
        )
        return LogisticRegression().fit(known, split.y).predict_proba(new)[:, 1]

    X, test_X = as_pandas(split)
    boosted = default_catboost(X, True, n_threads).fit(X, split.y)
    return {
        "Gradient Groves, default": groves(),
        'Gradient Groves, `"layered"`, `"fast"`': groves(training="layered", effort="fast"),
        "Boosted trees (CatBoost)": boosted.predict_proba(test_X)[:, 1],
        "Random forest": forest("sqrt"),
        "Bagged trees": forest(1.0),
    }
