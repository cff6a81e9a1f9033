"""Columns that only tell rows apart. In a sorted file they give the outcome away."""

import re

import numpy as np
import polars as pl

from groves.data.vectors import Floats

_MIN_ROWS = 10
# Below 1, so that a few repeated or unlabelled rows do not hide an identifier.
_DISTINCT_SHARE = 0.95
# Measurements that should tie this often by chance, and never do, were not measured.
_EXPECTED_TIES = 20
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#")
_UNNAMED = re.compile(r"Unnamed: 0(\.\d+)*")
_ID_WORDS = {"id", "uid", "uuid", "guid", "identifier", "idx"}
_LAST_ID_WORD = re.compile(
    r"no|nr|num|number|key|code|row|serial|seqn?|obs|#|"
    r"(row|record|case|user|cust|customer|client|patient|person|subject|order|hh|p)(id|no|num)"
)
_TIME_WORD = re.compile(
    r"(age|year|yr|quarter|month|week|day|date|hour|minute|second|time|timestamp|period)s?|t"
)
_YEARS = (1800, 2100)


def identifier_kind(column: pl.Series) -> str | None:
    """What makes the column a row identifier, in words; None if it may be a feature."""
    if not _could_identify(column):
        return None
    is_text = not column.dtype.is_numeric()
    present = column.drop_nulls().drop_nans()
    n_distinct = present.n_unique()
    # An index repeats where pandas has stacked frames.
    if _UNNAMED.fullmatch(column.name) and not is_text:
        return "pandas' row index"
    if n_distinct < _DISTINCT_SHARE * len(column):
        return None
    if is_text:
        return "a different label in nearly every row"
    words = _words(column)
    if _ID_WORDS.intersection(words) or words == ["index"]:
        return "an ID number"
    if any(map(_TIME_WORD.fullmatch, words)):
        return None
    if _LAST_ID_WORD.fullmatch(words[-1]):
        return "an ID number"
    numbers = present.cast(pl.Float64).to_numpy()
    is_running = n_distinct == len(present) and _is_running(numbers) and not _is_calendar(numbers)
    return "a running number" if is_running else None


def identifier_doubt(column: pl.Series) -> str | None:
    """Of a column with no `identifier_kind`, why it may still be an identifier."""
    if not _could_identify(column):
        return None
    words = _words(column)
    if _ID_WORDS.intersection(words):
        return "it is named like an ID, though its values repeat"
    if not column.dtype.is_numeric() or any(map(_TIME_WORD.fullmatch, words)):
        return None
    numbers = column.cast(pl.Float64).to_numpy()
    is_rising = (np.diff(numbers) > 0).all() and not _is_calendar(numbers)
    return "it rises with every row" if is_rising else None


def _words(column: pl.Series) -> list[str]:
    return [word.lower() for word in _WORD.findall(column.name)] or [""]


def _could_identify(column: pl.Series) -> bool:
    is_text = column.dtype in (pl.String, pl.Categorical, pl.Enum)
    return len(column) >= _MIN_ROWS and (is_text or _is_whole(column))


def _is_whole(column: pl.Series) -> bool:
    """Workbooks and Stata store whole numbers as doubles."""
    if column.dtype.is_integer() or not column.dtype.is_numeric():
        return column.dtype.is_integer()
    return bool((column.cast(pl.Float64).drop_nans() % 1 == 0).all())


def _is_running(distinct: Floats) -> bool:
    """Consecutive in any order, or with the gaps that a filter leaves."""
    count, span = len(distinct), float(np.ptp(distinct)) + 1
    steps = np.diff(distinct)
    is_sorted = bool((steps > 0).all() or (steps < 0).all())
    is_crowded = count**2 / (2 * span) >= _EXPECTED_TIES
    return span == count or (is_crowded and (is_sorted or span <= 2 * count))


def _is_calendar(numbers: Floats) -> bool:
    """Years, or dates written as 20240131."""
    years = numbers
    if ((numbers // 100 % 100 - 1) % 100 < 12).all() and ((numbers - 1) % 100 < 31).all():
        years = numbers // 10_000
    return bool(years.min() >= _YEARS[0] and years.max() <= _YEARS[1])
