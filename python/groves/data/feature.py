"""What a model remembers of one column, and how it turns that column into numbers or codes.

Sorting and filling are left to Python and NumPy: polars does them on a global thread pool, which
hangs in a forked child.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeGuard

import numpy as np
import polars as pl
from numpy.typing import NDArray

from groves._core import MAX_LEVELS
from groves.data.series import WIDE_LIMIT, Values

type Kind = Literal[
    "numbers", "categories", "dates", "dates with a time zone", "durations", "times", "nothing"
]

_NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6, "day": 86_400 * 10**9}
# Beyond this, doubles skip whole numbers.
_EXACT_INTEGERS = 2**53
# In a column with more levels than this, a level seen once is treated as missing: nothing can be
# learned of it, and an identifier column would otherwise fill the model with its labels.
MANY_LEVELS = 32
_FEW_ROWS = 64
_LABELS = (pl.String, pl.Categorical, pl.Enum)
_PLAIN_NUMBERS = {
    *(pl.Float32, pl.Float64, pl.Boolean),
    *(pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64),
}


@dataclass(frozen=True)
class Feature:
    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    # Subtracted exactly before conversion to doubles, so that large integers keep their order.
    origin: int = 0

    @classmethod
    def fit(cls, name: str, values: Values) -> Feature:
        if _all_missing(values):
            return cls(name, "nothing")
        if _is_floats(values):
            return cls(name, "numbers")
        kind = kind_of(values, f"Column {name!r}")
        if kind == "categories":
            return cls(name, kind, levels=_levels(pl.Series(values)))
        return cls(name, kind, origin=_origin(values))

    def encode(self, values: Values) -> NDArray[Any]:
        """Floats with NaN for missing, or for categories codes from 1 with 0 for missing."""
        if self.kind == "numbers" and not self.origin:
            if _is_floats(values):
                return values
            if isinstance(values, pl.Series) and type(values.dtype) is pl.Float64:
                return values.to_numpy()
        # Each operation of polars costs tens of microseconds, which a few rows do not repay.
        if isinstance(values, pl.Series) and len(values) <= _FEW_ROWS:
            dtype = type(values.dtype)
            if self.kind == "numbers" and dtype in _PLAIN_NUMBERS and not self.origin:
                return np.array(values.to_list(), np.float32 if dtype is pl.Float32 else float)
            if self.kind == "categories" and dtype in _LABELS:
                return np.array([self._codes.get(one, 0) for one in values.to_list()], np.uint16)
        # A column of only missing values has no reliable type: pandas makes it float or object.
        if self.kind == "nothing" or _all_missing(values):
            is_coded = self.kind == "categories"
            return np.zeros(len(values), np.uint16) if is_coded else np.full(len(values), np.nan)
        kind = kind_of(values, f"Column {self.name!r}")
        if kind != self.kind:
            raise TypeError(
                f"Column {self.name!r} held {self.kind} when the model was fitted, "
                f"but now holds {kind} ({values.dtype})."
            )
        if kind == "categories":
            known = pl.Series(values).cast(pl.String).cast(self._enum, strict=False)
            positions = known.to_physical().cast(pl.Float32).to_numpy()
            return np.asarray(np.fmax(positions + 1, 0), np.uint16)
        return _floats(values, self.origin)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {label: code for code, label in enumerate(self.levels, 1)}

    @cached_property
    def _enum(self) -> pl.Enum:
        return pl.Enum(self.levels)


def kind_of(values: Values, label: str) -> Kind:
    if isinstance(values, np.ndarray):
        return "numbers"
    dtype = values.dtype
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        return "numbers"
    if dtype in _LABELS:
        return "categories"
    if isinstance(dtype, pl.Datetime):
        return "dates with a time zone" if dtype.time_zone else "dates"
    others: dict[type, Kind] = {pl.Date: "dates", pl.Duration: "durations", pl.Time: "times"}
    if type(dtype) not in others:
        raise TypeError(
            f"{label} has type {dtype}; use numbers, booleans, text, categories, dates or times."
        )
    return others[type(dtype)]


def _is_floats(values: Values) -> TypeGuard[NDArray[Any]]:
    return type(values) is np.ndarray and values.dtype.char in "df"


def _all_missing(values: Values) -> bool:
    if isinstance(values, np.ndarray):
        # The first value settles nearly every column without a pass over it.
        return len(values) == 0 or bool(values[0] != values[0] and np.isnan(values).all())
    if values.null_count() == len(values):
        return True
    if not values.dtype.is_float() or (values[0] is not None and values[0] == values[0]):
        return False
    # The largest passes over NaN if it can.
    largest = values.max()
    return largest != largest


def _levels(values: pl.Series) -> tuple[str, ...]:
    counts = values.cast(pl.String).alias("label").drop_nulls().value_counts(name="count")
    if counts.height > MANY_LEVELS:
        repeated = counts["count"] > 1
        counts = pl.DataFrame([column.filter(repeated) for column in counts])
    labels = counts["label"].to_list()
    if len(labels) > MAX_LEVELS:
        commonest = sorted((-count, label) for label, count in counts.iter_rows())[:MAX_LEVELS]
        labels = [label for _, label in commonest]
    return tuple(sorted(labels))


def _whole_numbers(values: Values) -> pl.Series | None:
    """Integers as they are and times in nanoseconds, or None for other types."""
    if isinstance(values, np.ndarray):
        return pl.Series(values).cast(pl.Int128) if values.dtype.kind in "iu" else None
    dtype = values.dtype
    if dtype.is_temporal():
        unit = "day" if dtype == pl.Date else getattr(dtype, "time_unit", "ns")
        return values.to_physical().cast(pl.Int128) * _wide(_NANOSECONDS[unit])
    if not dtype.is_integer():
        return None
    # Differences of larger integers could wrap round.
    ends: list[Any] = [values.min(), values.max()]
    return values.cast(pl.Int128) if max(map(abs, ends)) < WIDE_LIMIT else None


def _wide(number: int) -> pl.Series:
    """polars does no arithmetic between 128-bit integers and Python's."""
    return pl.Series([number], dtype=pl.Int128)


def _are_exact(values: Values) -> bool:
    """Whether they are integers that doubles hold exactly."""
    dtype = values.dtype
    if not (dtype.kind in "iu" if isinstance(dtype, np.dtype) else dtype.is_integer()):
        return False
    ends: list[Any] = [values.min(), values.max()]
    return bool(ends[0] > -_EXACT_INTEGERS and ends[1] < _EXACT_INTEGERS)


def _origin(values: Values) -> int:
    """The median of the integers too large for doubles, if subtracting it tells more apart."""
    if _are_exact(values) or (integers := _whole_numbers(values)) is None:
        return 0
    rounded = _shifted(integers, 0)
    large = np.flatnonzero(np.abs(rounded) >= _EXACT_INTEGERS)
    if len(large) == 0:
        return 0
    middle = len(large) // 2
    origin = int(integers[int(large[np.argpartition(rounded[large], middle)[middle]])])
    return origin if len(np.unique(_shifted(integers, origin))) > len(np.unique(rounded)) else 0


def _shifted(integers: pl.Series, origin: int) -> NDArray[np.float64]:
    return (integers - _wide(origin)).cast(pl.Float64).to_numpy()


def _floats(values: Values, origin: int) -> NDArray[Any]:
    is_temporal = isinstance(values, pl.Series) and values.dtype.is_temporal()
    integers = _whole_numbers(values) if origin or is_temporal else None
    if integers is not None:
        return _shifted(integers, origin)
    if isinstance(values, pl.Series):
        values = (values if values.dtype == pl.Float32 else values.cast(pl.Float64)).to_numpy()
    if origin:
        # The origin need not be a double, so it is subtracted in two parts.
        return values.astype(np.float64) - float(origin) - (origin - int(float(origin)))
    return values if values.dtype == np.float32 else values.astype(np.float64, copy=False)
