"""One column from any library, as a NumPy array of numbers or a polars series."""

import datetime
import decimal
import sys
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

# Numeric arrays stay as they are, because polars would copy the columns of a row-major matrix.
Values: TypeAlias = NDArray[Any] | pl.Series

_PYTHON_KINDS: dict[str, tuple[type, ...]] = {
    "text": (str,),
    "numbers": (Real, decimal.Decimal, np.bool_),
    "datetimes": (datetime.datetime,),
    "dates": (datetime.date,),
    "durations": (datetime.timedelta,),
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
        return pl.Series(values if unit in ("us", "ns") else values.astype(f"{kind}8[ms]"))
    if kind == "c":
        raise ValueError(f"Complex data not supported: {label} holds complex numbers.")
    return _from_objects(values.tolist(), label)


def from_pandas(series: Any, label: str) -> Values:
    """Converts without pyarrow, which `polars.from_pandas` needs for anything but plain numbers."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return from_numpy(series.to_numpy(), label)
    if is_pandas(dtype, "CategoricalDtype"):
        labels = pl.Series([*map(_label, dtype.categories), None], dtype=pl.String)
        return labels.gather(series.cat.codes.to_numpy().astype(np.int64))
    if is_pandas(dtype, "DatetimeTZDtype"):
        instants = pl.Series(from_numpy(series.dt.tz_convert(None).to_numpy(), label))
        return instants.dt.replace_time_zone("UTC")
    missing = series.isna().to_numpy()
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        filled = series.to_numpy(dtype=dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return _with_nulls(filled, missing)
    return _from_objects(np.where(missing, np.array(None), series.to_numpy(object)).tolist(), label)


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
    if kinds != {"numbers"}:
        return pl.Series(objects)
    if all(issubclass(cls, bool | np.bool_) for cls in types):
        return pl.Series([None if item is None else bool(item) for item in objects])
    convert, dtype = (
        (int, pl.Int128) if all(issubclass(cls, Integral) for cls in types) else (float, pl.Float64)
    )
    return pl.Series([None if item is None else convert(item) for item in objects], dtype=dtype)


def _python_kind(cls: type, label: str) -> str:
    for kind, classes in _PYTHON_KINDS.items():
        if issubclass(cls, classes):
            return kind
    raise TypeError(
        f"{label} holds a {cls.__name__}, but each argument must be a string, a date or a number."
    )
