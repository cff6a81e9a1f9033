"""Times of testing all pairs, and of ranking and discovery on a wide table."""

import subprocess
import time
from argparse import Namespace
from contextlib import suppress
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from sklearn.inspection import permutation_importance

import groves
from benches.common import header, row, timed
from benches.peers.boosting import default_catboost
from benches.treeextra import write_input

# TreeExtra grows this many bags for each pair, and its time is scaled up to the paper's 100.
_TIMED_BAGS, _PAPER_BAGS = 2, 100
_WIDE_ROWS, _WIDE_FEATURES, _N_USEFUL = 20_000, 700, 10
# scikit-learn's loop is timed on this many features, and scaled up to all.
_TIMED_FEATURES, _N_SHUFFLES = 10, 5


def run(options: Namespace) -> None:
    header("Job", "groves, s", "Against", "Its time, s", "Ratio")
    common = {"random_state": 0, "n_jobs": options.threads, "progress": False}
    for case in options.cases or ("pairs", "ranking", "discover"):
        {"pairs": _pairs, "ranking": _ranking, "discover": _discover}[case](options, common)


def _compare(job: str, ours: float, peer: str, theirs: float) -> None:
    row(job, ours, peer, theirs, theirs / ours)


def _pairs(options: Namespace, common: dict[str, object]) -> None:
    data, job = groves.datasets.hooker(3000, random_state=0), "45 pairs"
    ours, _ = timed(lambda: groves.detect_interactions(data, "y", max_order=2, **common))
    fit, _ = timed(groves.AdditiveGrovesRegressor(**common).fit, data.drop("y"), data["y"])
    _compare(job, ours, "One default fit", fit)
    if options.treeextra is None:
        return
    x, y = data.drop("y").to_numpy(), data["y"].to_numpy()
    with TemporaryDirectory() as folder:
        files = write_input(folder, (x[600:], y[600:]), (x[:600], y[:600]))

        def call(tool: str, flags: str) -> None:
            program = options.treeextra.resolve().with_name(tool)
            subprocess.check_output([program, *flags.split()], cwd=folder)

        # The test wants a saved model. A given baseline spares it ten ensembles, and a wide one
        # spares it the plots.
        call("ag_train", f"{files} -s layered -a 0.5 -n 1 -b 1")
        call("ag_save", "")
        flags = f"{files} -a 0.02 -n 8 -b {_TIMED_BAGS} -ave 1 -std 1 -h {options.threads}"
        seconds, _ = timed(call, "ag_interactions", flags)
    _compare(job, ours, "TreeExtra, extrapolated", seconds * _PAPER_BAGS / _TIMED_BAGS)


def wide_table(function: int, seed: int = 0) -> pl.DataFrame:
    """One of F1 to F10, with noise of half its spread, among useless columns."""
    data = groves.datasets.interacting(function, _WIDE_ROWS, noise=0.5, random_state=seed).data
    useless = np.random.default_rng([seed, 1]).random((_WIDE_FEATURES - _N_USEFUL, _WIDE_ROWS))
    return data.hstack(pl.DataFrame({f"a{index}": column for index, column in enumerate(useless)}))


def _n_useful(names: list[str]) -> int:
    return sum(name.startswith("x") for name in names)


def _ranking(options: Namespace, common: dict[str, object]) -> None:
    data = wide_table(7)
    ours, ranking = timed(lambda: groves.rank_features(data, "y", **common), repeats=3)
    job = f"Ranking F7; {_n_useful(ranking.features[:_N_USEFUL])} useful in the top 10"
    own, _ = timed(lambda: groves.rank_features(data, "y", method="permutation", **common))
    _compare(job, ours, '`method="permutation"`', own)
    x, y = data.drop("y").to_numpy(), data["y"].to_numpy()
    for name, sizes in {"16 small": {"leaf_fraction": 0.01, "n_bags": 16}, "default": {}}.items():
        fit, model = timed(
            groves.BaggedTreesRegressor(**sizes, oob_score=False, **common).fit, x, y
        )
        peer = f"scikit-learn's permutation of {name} bagged trees, extrapolated"
        _compare(job, ours, peer, fit + _permutation_seconds(model, x, y))


def _permutation_seconds(model: object, x: np.ndarray, y: np.ndarray) -> float:
    """`permutation_importance` has no choice of columns, so it is stopped part of the way."""
    moments: list[float] = []

    def score(model: groves.BaggedTreesRegressor, x: np.ndarray, y: np.ndarray) -> float:
        moments.append(time.perf_counter())
        if len(moments) > 1 + _TIMED_FEATURES * _N_SHUFFLES:
            raise TimeoutError
        return model.score(x, y)

    with suppress(TimeoutError):
        permutation_importance(model, x, y, scoring=score, n_repeats=_N_SHUFFLES, random_state=0)
    return (moments[-1] - moments[1]) * _WIDE_FEATURES / _TIMED_FEATURES


def _discover(options: Namespace, common: dict[str, object]) -> None:
    data = wide_table(8)
    ours, found = timed(lambda: groves.discover(data, "y", **common))
    job = (
        f"`discover` on F8; {_n_useful(found.ranking.features[:_N_USEFUL])} useful in the top 10, "
    )
    job += f"{_n_useful(found.features)} of {len(found.features)} selected"
    frame = data.drop("y").to_pandas()
    theirs, _ = timed(
        default_catboost(frame, False, options.threads).fit, frame, data["y"].to_numpy()
    )
    _compare(job, ours, "One default CatBoost fit", theirs)
