"""A default model's file and prediction time, against LightGBM with 2,000 trees of 63 leaves."""

import pickle
from argparse import Namespace

import polars as pl
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.metrics import log_loss

from benches.common import header, rmse, row, timed
from benches.peers.boosting import as_pandas
from benches.suite import CLASSIFICATION, REGRESSION, Split
from groves import AdditiveGrovesRegressor, GradientGrovesClassifier

# Those of about 20,000 rows.
_DATA_SETS = ("california_housing", "elevators", "hotel_rates", "magic04", "letter")


def run(options: Namespace) -> None:
    header("Data", "Model", "Error", "File, MB", "Batch, µs a row", "One row, µs")
    for halves, has_classes in ((REGRESSION, False), (CLASSIFICATION, True)):
        for data_set in (one for half in halves.values() for one in half):
            if data_set.name in (options.cases or _DATA_SETS):
                for split in data_set.splits(has_classes):
                    _compare(data_set.name, split, has_classes, options.threads)


def _compare(name: str, split: Split, has_classes: bool, n_threads: int) -> None:
    def report(label: str, model: object, test_X: pl.DataFrame) -> None:
        predict = model.predict_proba if has_classes else model.predict
        batch, predicted = timed(predict, test_X, repeats=2)
        single = sorted(timed(predict, test_X[index : index + 1])[0] for index in range(201))[100]
        error = log_loss(split.test_y, predicted) if has_classes else rmse(predicted, split.test_y)
        megabytes = len(pickle.dumps(model)) / 1e6
        row(name, label, error, megabytes, 1e6 * batch / len(predicted), 1e6 * single)

    common = {"random_state": 0, "n_jobs": n_threads}
    ours = (GradientGrovesClassifier if has_classes else AdditiveGrovesRegressor)(
        progress=False, **common
    )
    report("groves", ours.fit(split.X, split.y), split.test_X)
    theirs = (LGBMClassifier if has_classes else LGBMRegressor)(
        n_estimators=2000, num_leaves=63, learning_rate=0.02, verbose=-1, **common
    )
    X, test_X = as_pandas(split)
    report("LightGBM", theirs.fit(X, split.y), test_X)
