"""The values of a feature at which its effect is shown."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from groves.data.feature import Feature
from groves.data.series import Values
from groves.data.vectors import Floats

# The share of rows at each end that the axis leaves out, so that outliers do not stretch it.
_TAIL = 0.005


@dataclass(frozen=True)
class Axis:
    # As the model reads them, and as the user does. A missing value comes last.
    points: NDArray[Any]
    labels: pl.Series
    # The position of each row's nearest point, or −1 if it is not on the axis.
    nearest: NDArray[np.intp]


def make_axis(feature: Feature, values: Values, weights: Floats, n_points: int) -> Axis:
    encoded = feature.encode(values)
    if feature.kind == "categories":
        return _levels(feature, encoded, weights, n_points)
    encoded = encoded.astype(np.float64)
    is_finite, is_missing = np.isfinite(encoded), np.isnan(encoded)
    points = _spread(encoded[is_finite], weights[is_finite], n_points)
    nearest = np.searchsorted(points[:-1] / 2 + points[1:] / 2, encoded)
    if is_missing.any() or not len(points):
        nearest[is_missing] = len(points)
        points = np.append(points, np.nan)
    return Axis(points, _decoded(feature, points, pl.Series(values).dtype), nearest)


def _levels(feature: Feature, codes: NDArray[Any], weights: Floats, n_points: int) -> Axis:
    """The commonest. An unseen level counts as missing, as it does in the model."""
    masses = np.bincount(codes, weights)
    commonest = np.argsort(-masses, kind="stable")[: min(n_points, np.count_nonzero(masses))]
    points = np.array(sorted(commonest, key=lambda code: (code == 0, code)), np.uint16)
    positions = np.full(len(masses), -1)
    positions[points] = np.arange(len(points))
    labels = [feature.levels[code - 1] if code else None for code in points]
    return Axis(points, pl.Series(labels, dtype=pl.String), positions[codes])


def _spread(values: Floats, weights: Floats, n_points: int) -> Floats:
    """Every value if they are few; else quantiles, and even steps across wide gaps between them."""
    distinct = np.unique(values)
    if len(distinct) <= n_points:
        return distinct
    shares = np.linspace(_TAIL, 1 - _TAIL, n_points)
    quantiles = np.unique(np.quantile(values, shares, weights=weights, method="inverted_cdf"))
    if len(quantiles) == 1:
        quantiles = np.unique([*distinct[[0, -1]], *quantiles])
    # Halving keeps the range finite.
    halves, step = np.linspace(quantiles[0] / 2, quantiles[-1] / 2, n_points, retstep=True)
    steps = 2 * halves[np.abs(halves[:, None] - quantiles / 2).min(axis=1) > step]
    return np.union1d(quantiles, steps if (distinct % 1).any() else np.round(steps))


def _decoded(feature: Feature, points: Floats, dtype: pl.DataType) -> pl.Series:
    if not dtype.is_temporal():
        labels = pl.Series(points + float(feature.origin), nan_to_null=True)
        return labels.cast(pl.Boolean) if dtype == pl.Boolean else labels
    # Times are encoded in nanoseconds, of which 64 bits hold too few for every date.
    unit = 1 if dtype == pl.Time else 1000
    counts = [None if np.isnan(one) else (int(one) + feature.origin) // unit for one in points]
    if dtype == pl.Time:
        return pl.Series(counts, dtype=pl.Int64).cast(pl.Time)
    zone = getattr(dtype, "time_zone", None)
    moments = pl.Duration("us") if feature.kind == "durations" else pl.Datetime("us", zone)
    return pl.Series(counts, dtype=pl.Int64).cast(moments)
