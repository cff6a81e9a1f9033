"""The designs of Athey, Imbens and Wager (2018), and LaLonde's data."""

from collections.abc import Callable
from functools import partial

import polars as pl

from benches.common import data_file
from groves import datasets

type Design = Callable[..., datasets.Simulation]

ROLES = {"outcome": "outcome", "treatment": "treatment"}
_SHAPES = ("dense", "harmonic", "moderately_sparse", "sparse")

TWO_CLUSTERS: dict[str, Design] = {
    f"two clusters, {shape.replace('_', ' ')}, {shift} shift": partial(
        datasets.two_clusters, coefficients=shape, shift=shift
    )
    for shape in _SHAPES
    for shift in ("dense", "sparse")
}
MISSPECIFIED: dict[str, Design] = {
    f"misspecified, {n:,} × {p:,}": partial(datasets.misspecified, n, p)
    for n in (400, 1000)
    for p in (100, 200, 400, 800, 1600)
}
MANY_CLUSTERS: dict[str, Design] = {
    f"many clusters, {shape.replace('_', ' ')}, overlap {overlap}": partial(
        datasets.many_clusters, coefficients=shape, overlap=overlap
    )
    for shape in _SHAPES
    for overlap in (0.1, 0.25)
}
TWO_STAGE: dict[str, Design] = {
    f"two stages, {shape.replace('_', ' ')}, strengths {first} and {second}": partial(
        datasets.two_stage, assignment=shape, assignment_strength=first, outcome_strength=second
    )
    for shape in ("inverse_square", "dense")
    for first in (1, 4)
    for second in (1, 4)
}
COVERAGE: dict[str, Design] = {
    f"many clusters, {n:,} × {p:,}, {shape.replace('_', ' ')}, overlap {overlap}": partial(
        datasets.many_clusters, n, p, coefficients=shape, overlap=overlap
    )
    for n, p in ((400, 800), (400, 3200), (800, 1600), (1600, 800), (1600, 3200))
    for shape in ("sparse", "inverse_square", "inverse")
    for overlap in (0.25, 0.1)
}


def lalonde(controls: str) -> pl.DataFrame | None:
    """The experiment's treated with the "cps" or "psid" survey, and flags for no earnings."""
    trial, survey = data_file("lalonde_nsw"), data_file(f"lalonde_{controls}")
    if not trial or not survey:
        return None
    parts = [pl.read_parquet(trial).filter(treat=1), pl.read_parquet(survey)]
    frame = pl.concat(parts, how="vertical_relaxed").rename(
        {"re78": "outcome", "treat": "treatment"}
    )
    return frame.with_columns(u74=pl.col("re74") == 0, u75=pl.col("re75") == 0).cast(pl.Float64)
