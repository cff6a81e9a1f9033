"""Partial dependence: a model's mean score when features are set to given values in every row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from groves._core import Table, predict_groves
from groves.data.vectors import Floats
from groves.trees.fitted import FittedTrees
from groves.trees.nodes import score_line

# Points are scored a few at a time, up to this many scores or cells.
_BATCH_SIZE = 2**23


@dataclass(frozen=True)
class Dependence:
    # Means over the rows, by bag and point.
    by_bag: Floats
    # Means over the bags, by point and row.
    by_row: Floats


def partial_dependence(
    fit: FittedTrees,
    rows: Sequence[NDArray[Any]],
    weights: Floats,
    settings: dict[int, NDArray[Any]],
    output: int,
    n_threads: int,
) -> Dependence:
    """`rows` are encoded columns, and `settings` has some features' values at each point."""
    bags, like = fit.ensemble.bags(), fit.ensemble.empty_table()
    n_rows, n_outputs = len(weights), fit.objective.n_outputs
    size = max(1, _BATCH_SIZE // (n_rows * max(len(bags) * n_outputs, len(rows))))
    intercepts, slope = score_line(fit)
    by_bag, by_row = [], []
    for columns in _batches(rows, settings, size):
        table = Table(len(columns[0]), [columns], n_threads, like)
        sums = predict_groves([(bag, table) for bag in bags], n_outputs, n_threads)
        own = np.reshape(sums, (len(bags), n_outputs, -1, n_rows))[:, output]
        by_bag.append(np.average(own, axis=2, weights=weights))
        by_row.append(own.mean(axis=0, dtype=np.float64))
    base = intercepts[output]
    return Dependence(base + slope * np.hstack(by_bag), base + slope * np.vstack(by_row))


def _batches(
    rows: Sequence[NDArray[Any]], settings: dict[int, NDArray[Any]], size: int
) -> Iterator[list[NDArray[Any]]]:
    n_points = len(next(iter(settings.values())))
    for start in range(0, n_points, size):
        count = min(size, n_points - start)
        yield [
            np.repeat(settings[feature][start : start + size], len(column))
            if feature in settings
            else np.tile(column, count)
            for feature, column in enumerate(rows)
        ]


def unevenness(by_row: Floats, masses: Floats, weights: Floats) -> tuple[float, float]:
    """The share of the rows' own curves that their mean misses, and their variance over the
    scores'. `masses` weight the points, and `weights` the rows."""
    if not np.ptp(by_row):
        return 0.0, 0.0
    scores = (by_row - by_row.flat[0]) / np.ptp(by_row)

    def variance(values: Floats) -> float:
        return float(np.average(values**2, weights=np.outer(masses, weights)))

    levels = np.average(scores, axis=0, weights=masses)
    curves = scores - levels
    total, whole = variance(curves), variance(scores - np.average(levels, weights=weights))
    missed = variance(curves - np.average(curves, axis=1, weights=weights)[:, None])
    return (missed / total, total / whole) if total > 1e-12 else (0.0, 0.0)
