"""A table from any library, as borrowed columns."""

import difflib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from groves.data.series import Values, from_numpy, from_pandas, from_polars, is_pandas

_NAMES_SHOWN = 12
_FLOATS = (pl.Float64, pl.Float32)


@dataclass(frozen=True)
class Columns:
    names: list[str]
    values: list[Values]
    n_rows: int
    # An array's columns get the names x0, x1, ... and match by position.
    named: bool

    def __getitem__(self, name: str) -> Values:
        return self.select([name]).values[0]

    def select(self, names: Sequence[str]) -> Columns:
        require_columns(names, self.names)
        by_name = dict(zip(self.names, self.values, strict=True))
        return Columns(list(names), [by_name[name] for name in names], self.n_rows, self.named)

    def rows(self, rows: slice | NDArray[np.intp]) -> Columns:
        values = [column[rows] for column in self.values]
        n_rows = len(range(self.n_rows)[rows] if isinstance(rows, slice) else rows)
        return Columns(self.names, values, n_rows, self.named)


def require_columns(wanted: Sequence[str], present: Sequence[str], argument: str = "") -> None:
    """`argument` names the parameter that asked for them, if the error should."""
    known = set(present)
    absent = [name for name in wanted if name not in known]
    if not absent:
        return
    by_lowercase = {name.lower(): name for name in present}
    close = difflib.get_close_matches(str(absent[0]).lower(), by_lowercase)
    if close:
        hint = f"Did you mean {' or '.join(repr(by_lowercase[name]) for name in close)}?"
    else:
        hint = f"The columns are {listing(present)}." if present else "It has no columns at all."
    source = f"{argument} names an unknown column. " if argument else ""
    raise ValueError(f"{source}The data has no column {listing(absent)}. {hint}")


def repeats(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def listing(items: Sequence[object]) -> str:
    more = f" and {len(items) - _NAMES_SHOWN:,} more" if len(items) > _NAMES_SHOWN else ""
    return ", ".join(map(repr, items[:_NAMES_SHOWN])) + more


def read_columns(data: Any, wanted: Sequence[str] | None = None) -> Columns:
    """The columns of a frame or array. Of a frame, only those `wanted` are read, in that order."""
    if isinstance(data, pl.LazyFrame):
        if wanted is not None:
            require_columns(wanted, data.collect_schema().names())
            positions = {name: index for index, name in enumerate(data.collect_schema())}
            # By position, because polars reads names such as "*" and "^a$" as patterns.
            data = data.select(pl.nth([positions[name] for name in wanted]))
        data = data.collect()
    if is_pandas(data, "DataFrame"):
        return _from_pandas_frame(data, wanted)
    if isinstance(data, pl.Series) or is_pandas(data, "Series"):
        raise ValueError("X is a single series; make it a table with its to_frame method.")
    if not isinstance(data, pl.DataFrame) and hasattr(data, "__arrow_c_stream__"):
        data = pl.DataFrame(data)
    if isinstance(data, pl.DataFrame):
        return _from_polars_frame(data, wanted)
    return _from_array(data)


def _from_polars_frame(frame: pl.DataFrame, wanted: Sequence[str] | None) -> Columns:
    names, dtypes = frame.columns, frame.dtypes
    values = [
        _borrowed(series, dtype) for series, dtype in zip(frame.get_columns(), dtypes, strict=True)
    ]
    columns = Columns(names, values, frame.height, named=True)
    return columns if wanted is None or wanted == names else columns.select(wanted)


def _borrowed(series: pl.Series, dtype: pl.DataType) -> Values:
    """Floats as an array where that takes no copy: each call to polars costs microseconds."""
    is_whole = type(dtype) in _FLOATS and not series.has_nulls() and series.n_chunks() == 1
    return series.to_numpy() if is_whole else from_polars(series)


def _from_pandas_frame(frame: Any, wanted: Sequence[str] | None) -> Columns:
    present = [str(name) for name in frame.columns]
    names = present if wanted is None else list(wanted)
    require_columns(names, present)
    if repeated := sorted(set(repeats(present)).intersection(names)):
        raise ValueError(f"The data has more than one column named {listing(repeated)}.")
    by_name = dict(zip(present, (series for _, series in frame.items()), strict=True))
    values = [from_pandas(by_name[name], f"Column {name!r}") for name in names]
    return Columns(names, values, len(frame), named=True)


def as_array(data: Any, label: str = "X") -> NDArray[Any]:
    if isinstance(data, np.ma.MaskedArray):
        return data
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{label} cannot be read as an array: {error}") from None
    # NumPy turns a list that mixes numbers and text into text.
    is_coerced = array.dtype.kind == "U" and not isinstance(data, np.ndarray)
    return np.asarray(data, dtype=object) if is_coerced else array


def _from_array(data: Any) -> Columns:
    if hasattr(data, "toarray"):
        raise TypeError("X is sparse, and trees need dense data; use X.toarray().")
    array = as_array(data)
    if array.ndim == 0:
        raise TypeError(
            f"X must be a polars or pandas frame or a 2D array; got a {type(data).__name__}."
        )
    if array.ndim != 2:
        raise ValueError(
            f"X must have rows and columns; got shape {array.shape}. Reshape your data with "
            "X.reshape(-1, 1) for one feature or X.reshape(1, -1) for one row."
        )
    names = [f"x{index}" for index in range(array.shape[1])]
    values = [from_numpy(array[:, index], f"Column {name!r}") for index, name in enumerate(names)]
    return Columns(names, values, array.shape[0], named=False)
