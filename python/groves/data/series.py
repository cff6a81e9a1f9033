"""One column from any library, as a NumPy array of numbers or a polars series."""

import datetime
import decimal
import sys
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

# Numeric arrays stay as they are, because polars would copy the columns of a row-major matrix.
type Values = NDArray[Any] | pl.Series

# Integers below this size are kept exact.
WIDE_LIMIT = 2**126

# Durations precede numbers, because NumPy's count as integers.
_PYTHON_KINDS: dict[str, tuple[type, ...]] = {
    "text": (str,),
    "durations": (datetime.timedelta, np.timedelta64),
    "numbers": (Real, decimal.Decimal, np.bool_),
    "dates": (datetime.date, np.datetime64),
    "times": (datetime.time,),
}


def is_pandas(data: object, class_name: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, getattr(pandas, class_name))


def from_numpy(values: NDArray[Any], label: str) -> Values:
    """`label` names the column in errors."""
    if isinstance(values, np.ma.MaskedArray):
        return _with_nulls(from_numpy(values.data, label), np.ma.getmaskarray(values))
    kind = values.dtype.kind
    if kind in "biuf":
        native = values.dtype.newbyteorder("=")
        return np.require(values, np.float64 if native.itemsize > 8 else native, "A")
    if kind in "mM":
        unit, _ = np.datetime_data(values.dtype)
        unit = "ns" if unit in ("ns", "ps", "fs", "as") else "us" if unit == "us" else "ms"
        return pl.Series(values.astype(f"{kind}8[{unit}]", copy=False))
    if kind == "c":
        raise ValueError(f"Complex data not supported: {label} holds complex numbers.")
    return _from_objects(values.tolist(), label)


def from_polars(series: pl.Series) -> pl.Series:
    """Drops the name: many methods of a series read one such as "^a$" as a pattern."""
    return series.alias("")


def from_pandas(series: Any, label: str) -> Values:
    """Converts without pyarrow, which `polars.from_pandas` needs for anything but plain numbers."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return from_numpy(series.to_numpy(), label)
    if is_pandas(dtype, "CategoricalDtype"):
        labels = pl.Series([*map(_label, dtype.categories), None], dtype=pl.String)
        return labels.gather(series.cat.codes.to_numpy().astype(np.int64))
    if is_pandas(dtype, "DatetimeTZDtype"):
        return _in_utc(pl.Series(from_numpy(series.dt.tz_convert(None).to_numpy(), label)))
    if is_pandas(dtype, "PeriodDtype"):
        return from_pandas(series.dt.start_time, label)
    missing = series.isna().to_numpy()
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        filled = series.to_numpy(dtype=dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return _with_nulls(filled, missing)
    return _from_objects(np.where(missing, np.array(None), series.to_numpy(object)).tolist(), label)


def _in_utc(instants: pl.Series) -> pl.Series:
    # A cast, because replace_time_zone hangs in a forked child.
    return instants.cast(pl.Datetime(getattr(instants.dtype, "time_unit", "ns"), "UTC"))


def _label(category: object) -> str:
    # pandas turns whole numbers into floats in any column that has a missing value.
    is_whole = isinstance(category, float) and category.is_integer()
    return f"{category:.0f}" if is_whole else str(category)


def _with_nulls(values: Values, missing: NDArray[np.bool_]) -> pl.Series:
    return pl.Series(values).scatter(np.flatnonzero(missing), None)


def _from_objects(objects: list[Any], label: str) -> pl.Series:
    types = set(map(type, objects)) - {type(None)}
    blank_types = {cls for cls in types if cls.__name__ in ("NAType", "NaTType")}
    if blank_types or any(issubclass(cls, float | np.floating) for cls in types):
        objects = [None if type(item) in blank_types or item != item else item for item in objects]
        types = set(map(type, objects)) - {type(None)}
    kinds = {_python_kind(cls, label) for cls in types}
    if len(kinds) > 1:
        raise TypeError(f"{label} mixes {' and '.join(sorted(kinds))}; convert it to one type.")
    try:
        if kinds == {"numbers"}:
            return _from_numbers(objects, types)
        if kinds == {"dates"}:
            return _from_dates(objects, label)
        if kinds == {"durations"}:
            return _from_times(objects, "m8", label)
        return pl.Series(objects)
    except (OverflowError, UnicodeError) as error:
        raise ValueError(f"{label} holds a value that cannot be read: {error}.") from None


def _from_numbers(objects: list[Any], types: set[type]) -> pl.Series:
    if all(issubclass(cls, bool | np.bool_) for cls in types):
        return pl.Series([None if item is None else bool(item) for item in objects])
    are_whole = all(issubclass(cls, Integral) for cls in types) and all(
        item is None or abs(int(item)) < WIDE_LIMIT for item in objects
    )
    convert, dtype = (int, pl.Int128) if are_whole else (float, pl.Float64)
    return pl.Series([None if item is None else convert(item) for item in objects], dtype=dtype)


def _from_dates(objects: list[Any], label: str) -> pl.Series:
    zoned = {getattr(item, "tzinfo", None) is not None for item in objects if item is not None}
    if len(zoned) > 1:
        raise TypeError(
            f"{label} mixes dates with and without a time zone; convert it to one type."
        )
    if True not in zoned:
        return _from_times(objects, "M8", label)
    instants = [item and item.astimezone(datetime.UTC).replace(tzinfo=None) for item in objects]
    return _in_utc(_from_times(instants, "M8", label))


def _from_times(objects: list[Any], dtype: str, label: str) -> pl.Series:
    # Read as the Python types that they extend, pandas' scalars would lose their nanoseconds.
    scalars = [item.to_numpy() if hasattr(item, "to_numpy") else item for item in objects]
    array = np.array(scalars, dtype)
    # NumPy wraps round silently where a value does not fit the column's finest unit.
    for item, kept in zip(scalars, array.astype(f"{dtype}[us]").tolist(), strict=True):
        if isinstance(item, datetime.datetime | datetime.timedelta) and item != kept:
            raise OverflowError(f"{item} is out of range")
    return pl.Series(from_numpy(array, label))


def _python_kind(cls: type, label: str) -> str:
    for kind, classes in _PYTHON_KINDS.items():
        if issubclass(cls, classes):
            return kind
    raise TypeError(
        f"{label} holds a {cls.__name__}, but each argument must be a string, a date or a number."
    )
