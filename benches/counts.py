"""Poisson groves against CatBoost on bird counts, at survey sites that neither has seen."""

from argparse import Namespace
from dataclasses import replace

import numpy as np
from sklearn.metrics import mean_poisson_deviance

from benches.common import header, row, timed
from benches.peers.boosting import as_pandas, default_catboost
from benches.suite import SWISS_TITS, Split
from groves import AdditiveGrovesRegressor


def run(options: Namespace) -> None:
    header("Species", "groves", "Without `groups`", "CatBoost")
    species = (SWISS_TITS.target, *SWISS_TITS.dropped)
    for one in species[:3]:
        data_set = replace(SWISS_TITS, target=one, dropped=tuple(set(species) - {one}))
        if results := [_fit_all(split, options.threads) for split in data_set.splits(False)]:
            row(one, *(f"{error:.2f} ({seconds:.1f} s)" for error, seconds in np.mean(results, 0)))


def _fit_all(split: Split, n_threads: int) -> list[tuple[float, float]]:
    results = []
    ours = AdditiveGrovesRegressor(loss="poisson", random_state=0, n_jobs=n_threads, progress=False)
    for groups in (split.groups, None):
        seconds, _ = timed(lambda groups: ours.fit(split.X, split.y, groups=groups), groups)
        results.append((mean_poisson_deviance(split.test_y, ours.predict(split.test_X)), seconds))
    X, test_X = as_pandas(split)
    theirs = default_catboost(X, False, n_threads).set_params(loss_function="Poisson")
    seconds, _ = timed(theirs.fit, X, split.y)
    return [*results, (mean_poisson_deviance(split.test_y, theirs.predict(test_X)), seconds)]
