"""Each feature as a few columns of a smooth additive model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from groves.data.vectors import Floats

# Beside the penalty on bends, these shares of it go to slopes and to levels, so that a large
# penalty removes a feature altogether.
_SLOPE_SHARE, _LEVEL_SHARE = 1e-2, 1e-4


@dataclass(frozen=True)
class Basis:
    """A feature's effect is `matrix @ β`, and its roughness `β @ penalty @ β`."""

    matrix: Any
    penalty: Floats


def make_basis(encoded: NDArray[Any], is_categorical: bool, size: int) -> Basis:
    """About `size` columns for numbers, and up to four times as many for categories."""
    return _indicators(encoded, 4 * size) if is_categorical else _hats(encoded, size)


def _indicators(codes: NDArray[Any], size: int) -> Basis:
    """Rarer levels than the first `size` share the last column."""
    counts = np.bincount(codes)
    commonest = np.argsort(-counts, kind="stable")[: min(size, np.count_nonzero(counts))]
    columns = np.full(len(counts), len(commonest))
    columns[commonest] = np.arange(len(commonest))
    entries = (np.ones(len(codes)), (np.arange(len(codes)), columns[codes]))
    width = len(commonest) + 1
    return Basis(sparse.csr_array(entries, (len(codes), width)), np.eye(width))


def _hats(encoded: NDArray[Any], size: int) -> Basis:
    """A line through knots, then a column each for missing values and the two infinities."""
    # Halving keeps the distance between any two knots finite.
    values = encoded.astype(np.float64) / 2
    finite, odd = np.flatnonzero(np.isfinite(values)), np.flatnonzero(~np.isfinite(values))
    knots = _knots(values[finite], size)
    left = np.clip(np.searchsorted(knots, values[finite], "right") - 1, 0, len(knots) - 2)
    way = np.clip((values[finite] - knots[left]) / (knots[left + 1] - knots[left]), 0, 1)
    kinds, kind = np.unique(np.sign(np.nan_to_num(values[odd])), return_inverse=True)
    rows = np.concatenate([finite, finite, odd])
    columns = np.concatenate([left, left + 1, len(knots) + kind])
    entries = (np.concatenate([1 - way, way, np.ones(len(odd))]), (rows, columns))
    penalty = _SLOPE_SHARE * np.eye(len(knots) + len(kinds))
    penalty[: len(knots), : len(knots)] = _roughness(len(knots))
    return Basis(sparse.csr_array(entries, (len(values), len(penalty))), penalty)


def _knots(values: Floats, size: int) -> Floats:
    """At least two. They crowd towards the ends, where quantiles lie far apart."""
    distinct = np.unique(values)
    if len(distinct) > size:
        shares = (1 - np.cos(np.linspace(0, np.pi, size))) / 2
        distinct = np.unique(np.quantile(values, shares, method="nearest"))
    return distinct if len(distinct) > 1 else np.array([0.0, 1.0])


def _roughness(n_knots: int) -> Floats:
    """Differences are between knots, not per unit, so no outlier has much leverage."""
    levels = np.eye(n_knots)
    slopes, bends = np.diff(levels, 1, axis=0), np.diff(levels, 2, axis=0)
    return np.asarray(bends.T @ bends + _SLOPE_SHARE * slopes.T @ slopes + _LEVEL_SHARE * levels)
