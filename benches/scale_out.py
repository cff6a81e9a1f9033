"""What a cluster costs, against threads in one process on as many cores."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from distributed import Client
from joblib import parallel_config

import groves
from benches.common import header, row, simulate, timed
from benches.scaling import FIXED


def run(options: Namespace) -> None:
    common = {"n_jobs": options.threads, "random_state": 0, "progress": False}
    cluster = {"n_workers": options.threads, "threads_per_worker": 1}
    with Client(**cluster, host="127.0.0.1", dashboard_address="127.0.0.1:0"):
        backends = [{}, {"backend": "dask"}, {"backend": "loky", "n_jobs": options.threads}]
        # Starts the workers, and their imports.
        for backend in backends:
            _under(backend, partial(_fit, *simulate(1000, 50), FIXED | common))
        header("Case", "Local, s", "Dask, s", "loky, s", "Identical")
        for name, work in _cases(common).items():
            if options.cases is None or name.partition(",")[0] in options.cases:
                seconds, results = zip(*(_under(one, work) for one in backends), strict=True)
                row(name, *seconds, str(results.count(results[0]) == len(results)))


def _under(backend: dict[str, Any], work: Callable[[], Any]) -> tuple[float, Any]:
    with parallel_config(**backend):
        return timed(work)


def _cases(common: dict[str, Any]) -> dict[str, Callable[[], Any]]:
    short, long = simulate(10_000, 50), simulate(1_000_000, 50)
    hooker = groves.datasets.hooker(2000, noise=0.2, random_state=0)
    study = groves.datasets.confounded(100_000, random_state=0)
    roles = {"outcome": "outcome", "treatment": "treatment"}
    return {
        "bags, 10,000 × 50": partial(_fit, *short, FIXED | common),
        "bags, 1,000,000 × 50": partial(_fit, *long, FIXED | common),
        "search, 10,000 × 50": partial(_fit, *short, common),
        "interactions, 2,000 × 10": lambda: groves.detect_interactions(
            hooker, "y", **common
        ).table.rows(),
        "effect, 100,000 × 5": lambda: groves.double_ml(study, **roles, **common).estimate,
    }


def _fit(x: np.ndarray, y: np.ndarray, settings: dict[str, Any]) -> list[float]:
    return groves.AdditiveGrovesRegressor(**settings).fit(x, y).predict(x[:1000]).tolist()
