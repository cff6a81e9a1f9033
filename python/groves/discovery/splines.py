"""Each feature as a few columns of a smooth additive model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from groves.data.vectors import Floats
from groves.discovery.grouping import Groups, variances

# Beside the penalty on bends, these shares of it go to slopes and to levels, so that a large
# penalty removes a feature altogether.
_SLOPE_SHARE, _LEVEL_SHARE = 1e-2, 1e-4
# As many steps as trees have bins; or one for each value, if the values are no more than this.
_N_STEPS, _MAX_VALUES = 255, 2048
# Steps need this many rows or groups each, and this z against having no effect.
_UNITS_PER_STEP, _STEP_Z = 4, 5.0


@dataclass(frozen=True)
class Basis:
    """A feature's effect is `matrix @ β`, and its roughness `β @ penalty @ β`."""

    matrix: Any
    penalty: Any
    # The columns after these are indicators of rare levels.
    n_dense: int

    @property
    def width(self) -> int:
        return int(self.matrix.shape[1])


def make_basis(encoded: NDArray[Any], is_categorical: bool, size: int) -> Basis:
    """About `size` columns for numbers, and one for each level of categories."""
    return _indicators(encoded, size) if is_categorical else _hats(encoded, size)


def make_steps(encoded: NDArray[Any], pulls: Floats, groups: Groups) -> Basis | None:
    """Fine steps of a number, if the weighted residuals `pulls` show that its line is coarse."""
    _, codes, counts = np.unique(encoded, return_inverse=True, return_counts=True)
    most = (len(codes) if groups is None else int(groups.max()) + 1) // _UNITS_PER_STEP
    if len(counts) > min(most, _MAX_VALUES):
        codes = ((np.cumsum(counts) - counts) * min(most, _N_STEPS) // len(codes))[codes]
    steps = _indicators(codes, 0)
    squares = variances(steps.matrix, pulls, groups)
    used = squares > 0
    # Without an effect, each step adds about 1 to this sum, and 2 to its variance.
    statistic = np.sum((pulls @ steps.matrix)[used] ** 2 / squares[used])
    return steps if statistic > used.sum() + _STEP_Z * np.sqrt(2 * used.sum()) else None


def _indicators(codes: NDArray[Any], size: int) -> Basis:
    counts = np.bincount(codes)
    columns, width = np.argsort(np.argsort(-counts, kind="stable")), np.count_nonzero(counts)
    matrix = _matrix(np.ones(len(codes)), np.arange(len(codes)), columns[codes], len(codes), width)
    return Basis(matrix, sparse.eye_array(width, format="csr"), min(int(width), 2 * size))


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
    heights = np.concatenate([1 - way, way, np.ones(len(odd))])
    penalty = _SLOPE_SHARE * np.eye(len(knots) + len(kinds))
    penalty[: len(knots), : len(knots)] = _roughness(len(knots))
    matrix = _matrix(heights, rows, columns, len(values), len(penalty))
    return Basis(matrix, sparse.csr_array(penalty), len(penalty))


def _matrix(values: Floats, rows: Any, columns: Any, *shape: Any) -> Any:
    """SciPy keeps the type of the indices that it is given, and these take half the room."""
    return sparse.csr_array((values, (rows.astype(np.int32), columns.astype(np.int32))), shape)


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
