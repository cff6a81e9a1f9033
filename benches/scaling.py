"""How a fit's time follows threads and rows."""

from argparse import Namespace
from typing import Any

from benches.common import header, row, simulate, timed
from groves import AdditiveGrovesRegressor

_N_FEATURES = 50
FIXED = {"n_trees": 4, "leaf_fraction": 0.01, "shrinkage": 8, "n_bags": 8}


def run(options: Namespace) -> None:
    header("Settings", "Rows", "One thread, s", "Two threads, s", "Ratio")
    sizes = (10_000, 100_000, 1_000_000)
    for name, settings, row_counts in (("fixed", FIXED, sizes), ("default", {}, sizes[:2])):
        for n_rows in row_counts:
            x, y = simulate(n_rows, _N_FEATURES)
            repeats = 3 if name == "fixed" and n_rows < 10**6 else 1
            one, two = (
                timed(_model(settings, n_jobs).fit, x, y, repeats=repeats)[0] for n_jobs in (1, 2)
            )
            row(name, n_rows, one, two, one / two)


def _model(settings: dict[str, Any], n_jobs: int) -> AdditiveGrovesRegressor:
    return AdditiveGrovesRegressor(**settings, n_jobs=n_jobs, random_state=0, progress=False)
