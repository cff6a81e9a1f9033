"""The balancing programme against PIQP, and the whole estimate against balanceHD. One thread."""

import itertools
import subprocess
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from benches import designs
from benches.common import header, row, timed
from benches.designs import ROLES
from benches.peers import quadratic
from groves import balancing_weights, datasets, residual_balance

_SIZES = ((100, 250), (500, 800), (2000, 500), (5000, 2000))


def run(options: Namespace) -> None:
    def is_wanted(name: str) -> bool:
        return not options.cases or any(name.startswith(case) for case in options.cases)

    with threadpool_limits(1):
        header("Controls × columns", "groves, ms", "PIQP, ms", "Ratio", "Gap", "PIQP's excess")
        for name, (x, target) in _programmes():
            if is_wanted(name):
                row(name, *_race_programme(x, target))
        print()
        if options.balancehd is None:
            print("Skipped balanceHD: give the folder of its checkout with --balancehd.")
            return
        header("Design", "balanceHD, s", "Default, s", "Ratio", "Published version, s", "Ratio")
        for name, make in _studies().items():
            if is_wanted(name) and (frame := make()) is not None:
                row(name, *_race_estimate(frame, options.balancehd))


def _programmes() -> Iterator[tuple[str, tuple[np.ndarray, np.ndarray]]]:
    for n, p in _SIZES:
        frame = datasets.two_clusters(2 * n + 100 + n // 5, p, random_state=0).data
        x, target = _controls(frame.drop(*ROLES).to_numpy(), frame["treatment"].to_numpy() == 1)
        yield f"{n:,} × {p:,}", (x[:n].copy(), target)
    if (frame := designs.lalonde("cps")) is not None:
        columns = list(frame.drop(*ROLES).to_numpy().T)
        powers = [x**k for x in columns if len(np.unique(x)) > 2 for k in (2, 3)]
        products = [a * b for a, b in itertools.combinations(columns, 2) if (a * b).any()]
        x, target = _controls(
            np.array(columns + products + powers).T, frame["treatment"].to_numpy() == 1
        )
        yield f"LaLonde CPS, {len(x):,} × {x.shape[1]}", (x, target)


def _controls(x: np.ndarray, is_treated: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x = x / np.where(np.isin(x, (0, 1)).all(axis=0), 1, x.std(axis=0, ddof=1))
    return x[~is_treated], x[is_treated].mean(axis=0)


def _race_programme(x: np.ndarray, target: np.ndarray) -> tuple[object, ...]:
    def objective(weights: np.ndarray) -> float:
        return weights @ weights + np.abs(weights @ x - target).max() ** 2

    repeats = 20 if x.size < 10**5 else 5
    seconds, ours = timed(balancing_weights, x, target, repeats=repeats)
    # The dense form holds n² numbers, and the sparse one cannot keep up on a large full matrix.
    forms = [quadratic.solve_dense] if len(x) <= 5000 else []
    forms += [quadratic.solve_sparse] if x.size <= 10**6 else []
    runs = [timed(form, x, target, repeats=repeats if x.size < 10**6 else 1) for form in forms]
    peer, theirs = min(runs, key=lambda run: run[0])
    excess = objective(theirs) / objective(ours.weights) - 1
    return 1e3 * seconds, 1e3 * peer, peer / seconds, f"{ours.gap:.0e}", f"{excess:.0e}"


def _studies() -> dict[str, object]:
    """Every size of every design, each with its densest and its sparsest outcome."""
    chosen = {"small, 100 × 250": partial(datasets.two_clusters, 100, 250)}
    for group in (designs.TWO_CLUSTERS, designs.MANY_CLUSTERS, designs.TWO_STAGE):
        first, *_, last = group.items()
        chosen |= dict([first, last])
    chosen |= designs.MISSPECIFIED
    ends = ("sparse, overlap 0.25", "inverse, overlap 0.1")
    chosen |= {name: design for name, design in designs.COVERAGE.items() if name.endswith(ends)}
    frames = {name: lambda make=make: make(random_state=0).data for name, make in chosen.items()}
    return frames | {"LaLonde PSID": partial(designs.lalonde, "psid")}


def _race_estimate(frame: pl.DataFrame, checkout: Path) -> tuple[float, ...]:
    with tempfile.TemporaryDirectory() as folder:
        file, script = Path(folder) / "data", Path(__file__).parent / "peers" / "balancehd.R"
        frame.select(pl.exclude(*ROLES), "treatment", "outcome").to_numpy().T.tofile(file)
        command = ["Rscript", script, checkout, file, str(frame.height)]
        peer = float(subprocess.run(command, capture_output=True, check=True).stdout.split()[0])
    estimate = partial(residual_balance, frame, **ROLES, random_state=0, n_jobs=1)
    default, published = (
        timed(estimate, repeats=5)[0],
        timed(partial(estimate, version="published"))[0],
    )
    return peer, default, peer / default, published, peer / published
