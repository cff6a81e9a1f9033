"""Targets and weights: one finite number per row."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from groves.data.columns import as_array, read_columns
from groves.data.feature import kind_of
from groves.data.series import Values, from_numpy, from_pandas, from_polars, is_pandas

type Floats = NDArray[np.float64]

_LARGEST = np.finfo(np.float64).max
_FAR_FROM_OVERFLOW = 1e200
# Leaves room for predictions and intervals, which reach beyond the values themselves.
MAX_SIZE = 1e303


def read_vector(data: Any, label: str) -> Values:
    if isinstance(data, pl.Series):
        return from_polars(data)
    if is_pandas(data, "Series"):
        return from_pandas(data, label)
    if isinstance(data, pl.DataFrame | pl.LazyFrame) or is_pandas(data, "DataFrame"):
        columns = read_columns(data)
        if len(columns.names) != 1:
            raise ValueError(f"{label} must be one column; got {len(columns.names)}.")
        return columns.values[0]
    array = as_array(data, label)
    if array.ndim == 0:
        raise TypeError(f"{label} must have one value per row; got {data!r}.")
    if array.ndim == 2 and array.shape[1] == 1:
        from sklearn.exceptions import DataConversionWarning

        warnings.warn(
            f"A column-vector {label} was passed when a 1d array was expected.",
            DataConversionWarning,
            stacklevel=4,
        )
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{label} must be one column; got shape {array.shape}.")
    return from_numpy(array, label)


def require_complete(n_missing: int, n_rows: int, label: str) -> None:
    if n_missing:
        raise ValueError(
            f"{label} is missing (null or NaN) in {n_missing:,} of {n_rows:,} rows. "
            "Drop or fill those rows first."
        )


def require_length(values: Values, label: str, n_rows: int) -> None:
    if len(values) != n_rows:
        raise ValueError(f"{label} has {len(values):,} values, but the table has {n_rows:,} rows.")


def finite_numbers(values: Values, label: str, n_rows: int) -> Floats:
    require_length(values, label, n_rows)
    kind = kind_of(values, label)
    if kind != "numbers":
        raise ValueError(f"{label} must hold numbers, but holds {kind} ({values.dtype}).")
    if isinstance(values, pl.Series):
        values = values.cast(pl.Float64).to_numpy()
    numbers = np.asarray(values, dtype=np.float64)
    if np.isfinite(numbers).all():
        return numbers
    require_complete(int(np.isnan(numbers).sum()), n_rows, label)
    raise ValueError(f"{label} is infinite in {np.isinf(numbers).sum():,} of {n_rows:,} rows.")


def require_headroom(values: Floats, label: str) -> Floats:
    if (size := max(values.max(initial=0), -values.min(initial=0))) > MAX_SIZE:
        raise ValueError(
            f"{label} reaches {size:.3g}, and the limit is {MAX_SIZE:g}. Use larger units, or drop "
            "the rows where such a number stands for a missing one."
        )
    return values


def read_labelled(data: Any, label: str = "y") -> tuple[Values, str]:
    """A target, and what errors call it."""
    if data is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    name = getattr(data, "name", None)
    if isinstance(name, str) and name:
        label = f"{label} ({name!r})"
    return read_vector(data, label), label


def read_target(data: Any, n_rows: int, label: str = "y") -> Floats:
    return finite_numbers(*read_labelled(data, label), n_rows)


def read_weights(data: Any, n_rows: int, label: str = "sample_weight") -> Floats | None:
    if data is None:
        return None
    weights = finite_numbers(read_vector(data, label), label, n_rows)
    if n_negative := int((weights < 0).sum()):
        raise ValueError(f"{label} is negative in {n_negative:,} of {n_rows:,} rows.")
    if not weights.any():
        raise ValueError(f"{label} is zero in every row.")
    return weights


def is_zero_or_one(values: Floats) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def mean_and_error(values: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """Along the last axis: the mean and its standard error, neither of which overflows or vanishes
    as a sum of squares would."""
    weights = np.ones(values.shape[-1]) if weights is None else weights
    shares, freedom = weights / weights.sum(), max(int(np.count_nonzero(weights)) - 1, 1)
    means = (values * shares).sum(axis=-1)
    deviations = (values - means[..., None]) * np.sqrt(shares / freedom)
    return means, np.hypot.reduce(deviations, axis=-1, initial=0)


def effective_size(weights: Floats) -> float:
    """The number of equally weighted rows whose mean is as precise."""
    return float(weights.sum() ** 2 / np.sum(weights**2))


def _consumed_mean(values: Floats, weights: Floats | None) -> float:
    """Overwrites the `values`."""
    if weights is None:
        return float(values.mean())
    values *= weights
    return float(values.sum() / weights.sum())


@dataclass(frozen=True)
class Scaling:
    """Maps a variable to mean 0 and variance 1, without overflow at any scale."""

    center: float
    scale: float

    @classmethod
    def fit(cls, values: Floats, weights: Floats | None = None) -> Scaling:
        low, high = float(values.min()), float(values.max())
        if low == high:
            return cls(float(values[0]), 1.0)
        size = max(-low, high)
        # One array serves throughout, since fresh memory costs more than the arithmetic.
        work = values / size
        center = _consumed_mean(work, weights)
        np.divide(values, size, out=work)
        work -= center
        work *= work
        # The floor keeps a row of negligible weight from standardising to a huge number.
        floor = 1e-6 * max(high / size - center, center - low / size)
        spread = max(np.sqrt(_consumed_mean(work, weights)), floor)
        return cls(
            center * size, max(float(spread) * size, np.finfo(float).smallest_subnormal.item())
        )

    def apply(self, values: Floats) -> Floats:
        # Halving first keeps the difference of two huge numbers finite.
        scaled = values / 2
        scaled -= self.center / 2
        scaled /= self.scale
        scaled *= 2
        return scaled

    def undo(self, values: Floats) -> Floats:
        if abs(self.center) + self.scale < _FAR_FROM_OVERFLOW:
            return values * self.scale + self.center
        # A sum of trees can overshoot the target's range, and so the range of doubles.
        with np.errstate(over="ignore"):
            restored = (values * (self.scale / 2) + self.center / 2) * 2
        return np.clip(restored, -_LARGEST, _LARGEST)

    def undo_spread(self, spreads: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.minimum(spreads * self.scale, _LARGEST)
