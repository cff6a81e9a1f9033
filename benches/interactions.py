"""Which true interactions are found, and how well pairs are ranked beside two peers."""

from argparse import Namespace
from itertools import combinations

import lightgbm
import numpy as np
import polars as pl
from interpret.glassbox import ExplainableBoostingRegressor
from interpret.utils import measure_interactions
from sklearn.metrics import roc_auc_score

import groves
from benches.common import TARGETS, data_file, header, row

_N_ROWS, _H_ROWS = 30_000, 100
_PAIRS = list(combinations(range(10), 2))


def run(options: Namespace) -> None:
    common = {"n_jobs": options.threads, "progress": False}
    for case in options.cases or ("hooker", "functions", "real"):
        {"hooker": _hooker, "functions": _functions, "real": _real}[case](common)
        print()


def _hooker(common: dict[str, object]) -> None:
    header("Rows", "Noise", "Seed", "Pairs of 11", "Triples of 5", "1-2-3", "False sets")
    for n_rows, noise, n_seeds in ((3000, 0.0, 5), (3000, 0.5, 2), (_N_ROWS, 0.0, 1)):
        for seed in range(n_seeds):
            truth = groves.datasets.interacting(1, n_rows, noise=noise, random_state=seed)
            result = groves.detect_interactions(truth.data, "y", random_state=seed, **common)
            found = set(result.significant)
            pairs, triples = (len(found & truth.interactions(order)) for order in (2, 3))
            has_triple = "yes" if ("x1", "x2", "x3") in found else "no"
            row(n_rows, noise, seed, pairs, triples, has_triple, len(found) - pairs - triples)


def _functions(common: dict[str, object]) -> None:
    header("Function", "groves", "FAST", "H on LightGBM", "Unscaled H", "Pairs found", "False")
    scores = []
    for function in range(1, 11):
        truth = groves.datasets.interacting(function, _N_ROWS, random_state=function)
        x, y = truth.data.drop("y").to_numpy(), truth.data["y"].to_numpy()
        names, true = [(f"x{a + 1}", f"x{b + 1}") for a, b in _PAIRS], truth.interactions(2)
        result = groves.detect_interactions(truth.data, "y", max_order=2, random_state=0, **common)
        ours = {tuple(pair): strength for pair, strength, *_ in result.table.iter_rows()}
        rankings = ([ours[pair] for pair in names], _fast(x, y), *_h(x, y, common["n_jobs"]))
        scores.append([roc_auc_score([pair in true for pair in names], one) for one in rankings])
        found = set(result.significant)
        counts = (f"{len(found & true)} of {len(true)}", len(found - true))
        row(f"F{function}", *(f"{score:.3f}" for score in scores[-1]), *counts)
    row("**Mean**", *(f"{score:.3f}" for score in np.mean(scores, axis=0)), "", "")


def _fast(x: np.ndarray, y: np.ndarray) -> list[float]:
    """On the residuals of an additive EBM, as its own fit does."""
    additive = ExplainableBoostingRegressor(interactions=0, outer_bags=1, n_jobs=1).fit(x, y)
    strengths = dict(measure_interactions(x, y, interactions=_PAIRS, init_score=additive))
    return [strengths[pair] for pair in _PAIRS]


def _h(x: np.ndarray, y: np.ndarray, n_threads: object) -> tuple[list[float], list[float]]:
    """Friedman and Popescu's statistic, and its numerator alone."""
    model = lightgbm.LGBMRegressor(n_estimators=500, n_jobs=n_threads, verbose=-1).fit(x, y)
    sample = x[:_H_ROWS]

    def dependence(features: list[int]) -> np.ndarray:
        rows = np.tile(sample, (_H_ROWS, 1))
        rows[:, features] = np.repeat(sample[:, features], _H_ROWS, axis=0)
        means = (
            model.booster_.predict(rows, num_threads=n_threads).reshape(_H_ROWS, -1).mean(axis=1)
        )
        return means - means.mean()

    alone, together = [dependence([a]) for a in range(10)], [dependence([*one]) for one in _PAIRS]
    excess = [
        np.sum((both - alone[a] - alone[b]) ** 2)
        for both, (a, b) in zip(together, _PAIRS, strict=True)
    ]
    return [top / np.sum(both**2) for top, both in zip(excess, together, strict=True)], excess


def _real(common: dict[str, object]) -> None:
    for name in ("california_housing", "elevators"):
        if path := data_file(name):
            data = pl.read_parquet(path)
            print(groves.discover(data, TARGETS[name], random_state=0, **common), end="\n\n")
