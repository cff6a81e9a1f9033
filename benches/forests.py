"""Bagged trees and forests against scikit-learn's: 100 full trees each."""

from argparse import Namespace

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from benches.common import header, rmse, row, timed
from benches.peers.boosting import as_pandas
from benches.suite import CLASSIFICATION, REGRESSION, Split
from groves import BaggedTreesClassifier, BaggedTreesRegressor

_DATA_SETS = (
    *("california_housing", "elevators", "kin8nm", "cpu_act", "concrete"),
    *("magic04", "spambase", "phoneme", "adult", "letter"),
)


def run(options: Namespace) -> None:
    header("Data", "`max_features`", "groves", "scikit-learn", "Ratio")
    for halves, has_classes in ((REGRESSION, False), (CLASSIFICATION, True)):
        for data_set in (one for half in halves.values() for one in half):
            if data_set.name in (options.cases or _DATA_SETS):
                for split in list(data_set.splits(has_classes))[:1]:
                    for max_features in (1.0, "sqrt"):
                        cells = _compare(split, has_classes, max_features, options.threads)
                        row(data_set.name, str(max_features), *cells)


def _compare(
    split: Split, has_classes: bool, max_features: float | str, n_threads: int
) -> tuple[str, str, float]:
    def measure(model: object, X: object, test_X: object) -> tuple[str, float]:
        seconds, _ = timed(model.fit, X, split.y, repeats=1 if max_features == 1 else 2)
        predicted = model.predict(test_X)
        wrong = np.mean(predicted != split.test_y)
        error = wrong if has_classes else rmse(predicted, split.test_y) / split.test_y.std()
        return f"{error:.4f} ({seconds:.2g} s)", seconds

    common = {"max_features": max_features, "n_jobs": n_threads, "random_state": 0}
    ours = (BaggedTreesClassifier if has_classes else BaggedTreesRegressor)(
        progress=False, **common
    )
    theirs = (RandomForestClassifier if has_classes else RandomForestRegressor)(**common)
    our_cell, our_seconds = measure(ours, split.X, split.test_X)
    matrices = (pd.get_dummies(frame).to_numpy(np.float32) for frame in as_pandas(split))
    their_cell, their_seconds = measure(theirs, *matrices)
    return our_cell, their_cell, their_seconds / our_seconds
