"""Each effort against default CatBoost, on real data."""

from argparse import Namespace
from collections import defaultdict

import numpy as np
from scipy.stats import gmean
from sklearn.metrics import log_loss

from benches.common import header, row, timed
from benches.peers.boosting import as_pandas, default_catboost, tuned_lightgbm
from benches.suite import CLASSIFICATION, REGRESSION, DataSet, Split
from groves import AdditiveGrovesRegressor, GradientGrovesClassifier

EFFORTS = ("fast", "balanced", "best")


def run(options: Namespace) -> None:
    for halves, has_classes in ((REGRESSION, False), (CLASSIFICATION, True)):
        peers = [] if has_classes else ["Tuned LightGBM"]
        header("Data", "Rows × features", "CatBoost", *EFFORTS, *peers)
        means = {}
        for half, data_sets in halves.items():
            chosen = [one for one in data_sets if one.name in (options.cases or [one.name])]
            ratios = [_compare(one, has_classes, options.threads) for one in chosen]
            means[half] = [ratio for ratio in ratios if ratio is not None]
            _mean_row(f"**{half} half**", means[half])
        _mean_row("**all**", [ratio for ratios in means.values() for ratio in ratios])
        print()


def _mean_row(name: str, ratios: list[np.ndarray]) -> None:
    if ratios:
        row(name, "", "", *_cells(gmean(ratios)))


def _cells(ratios: np.ndarray) -> list[str]:
    return [f"{error:.3f} ({seconds:.2g}×)" for error, seconds in ratios]


def _compare(data_set: DataSet, has_classes: bool, n_threads: int) -> np.ndarray | None:
    """Prints and returns each model's error and time over CatBoost's."""
    results = defaultdict(list)
    for split in data_set.splits(has_classes):
        for name, result in _fit_all(split, has_classes, n_threads).items():
            results[name].append(result)
    if not results:
        return None
    means = np.array([np.mean(folds, axis=0) for folds in results.values()])
    means[:, 0] **= 1 if has_classes else 0.5
    (error, seconds), ratios = means[0], means[1:] / means[0]
    shape = "{:,} × {:,}".format(*split.X.shape)
    row(
        data_set.name,
        shape,
        f"{error:.{3 if error < 1000 else 5}g} ({seconds:.1f} s)",
        *_cells(ratios),
    )
    return ratios


def _fit_all(split: Split, has_classes: bool, n_threads: int) -> dict[str, tuple[float, float]]:
    """Each model's log loss or mean squared error, and its seconds."""

    def error(model: object, X: object) -> float:
        if has_classes:
            return log_loss(split.test_y, model.predict_proba(X))
        return np.mean((model.predict(X) - split.test_y) ** 2)

    X, test_X = as_pandas(split)
    seconds, peer = timed(default_catboost(X, has_classes, n_threads).fit, X, split.y)
    results = {"CatBoost": (error(peer, test_X), seconds)}
    kind = GradientGrovesClassifier if has_classes else AdditiveGrovesRegressor
    for effort in EFFORTS:
        model = kind(effort=effort, random_state=0, n_jobs=n_threads, progress=False)
        seconds, _ = timed(lambda model: model.fit(split.X, split.y, groups=split.groups), model)
        results[effort] = error(model, split.test_X), seconds
    if not has_classes:
        seconds, peer = timed(tuned_lightgbm, X, split, seconds, n_threads)
        results["LightGBM"] = error(peer, test_X), seconds
    return results
