"""The type of a column of text cells. A column of numbers or dates never passes for categories."""

import re
from collections import defaultdict
from collections.abc import Collection
from decimal import Decimal

import polars as pl

from groves.data.dates import DATE_LIKE, TIME, parse_dates, parse_times
from groves.data.numerals import (
    CURRENCY,
    UNIT,
    opens_like_numbers,
    plain_numbers,
    refuse_thousands,
    written_numbers,
)
from groves.data.stored import Stored, note

MISSING_MARKS = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "?", ".")
# These can also be real labels, such as a treatment's.
_MISSING = [*MISSING_MARKS, "none", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "n.a.", "\\n"]
_UNTIDY = rf"(?i)^\s|\s$|^({'|'.join(map(re.escape, _MISSING))})$"
_SPREADSHEET_ERROR = r"^#(DIV/0!|VALUE!|REF!|NUM!|NULL!|NAME\?|SPILL!|CALC!|#+)$"
_NUMBER_LIKE = (
    rf"""^=?["']?[-−+(]?{CURRENCY}?\s?-?[.,]?\d[\d,.'\s]*([eE][-+]?\d+)?\s?[-%)\p{{Sc}}]?["']?$"""
    f"|{_SPREADSHEET_ERROR}"
)
# Either measurements or labels, such as "3 rooms", "<5" and "1:30".
_QUANTITY = rf"^[<>≤≥~]?=?\s?[-−+]?\p{{Sc}}?\d[\d,.:]*(\s?{UNIT})?$"
# With a unit, as a limit of detection, or a fraction among signs, as in "1.5*" and "[1.5]".
_MEASUREMENT = (
    rf"^[-−+]?(\d[\d,.]*\s|\d+[.,]\d+){UNIT}$|^[<>≤≥]=?\s?-?[\d.,]+$"
    r"|^\W*\d+[.,]\d+\W*$|^-?[\d.,]+\s?±\s?[\d.,]+$"
)
_FRACTION = r"\d[.,]\d"
_MOST_LEVELS = 20
# Of "true" and "false", in every mix of letter cases.
_TRUTH_SPELLINGS = 2**4 + 2**5
_NEARLY_ALL = 0.85


def parse_column(column: pl.Series, decimal_comma: bool, marks: str) -> pl.Series:
    """With `decimal_comma`, the file may be one in which a point marks thousands.

    A mark that is always followed by three digits has to be among the file's decimal `marks`.
    """
    name, column = column.name, column.alias("")
    if decimal_comma and "." not in marks:
        refuse_thousands(column, name, ".")
    if (numbers := plain_numbers(column)) is not None:
        if numbers.dtype == pl.Float64 and re.fullmatch("[0-9]{19,}", column[0] or ""):
            note("Column %r has too many digits to keep. If it holds codes, list it as text.", name)
        return numbers.alias(name)
    # Most columns of labels need no tidying, which their distinct values show at little cost.
    distinct = None if opens_like_numbers(column) else column.unique().drop_nulls()
    is_tidy = distinct is not None and not distinct.str.contains(_UNTIDY).any()
    cells = column if is_tidy else _without_missing(column)
    if not is_tidy and (numbers := written_numbers(cells, name, marks)) is not None:
        return numbers.alias(name)
    present = cells.drop_nulls()
    if distinct is None or not is_tidy:
        distinct = present.unique()
    if len(distinct) <= _TRUTH_SPELLINGS and {one.lower() for one in distinct} <= {"true", "false"}:
        return (cells.str.to_lowercase() == "true").alias(name)
    # Most columns of labels are spared the patterns below, which are slow to compile.
    if distinct.str.contains("[0-9#]").any():
        if ":" in distinct[0] and distinct.str.contains(TIME).all():
            return parse_times(cells).alias(name)
        if _mostly(present, distinct, DATE_LIKE):
            return parse_dates(cells, name).alias(name)
        _question_categories(present, distinct, name)
    return column.alias(name) if is_tidy else _new_labels(column.alias(name))


class Typed(Stored):
    """A format that stores types, though whatever wrote the file may have left numbers as text."""

    def typed(self, column: pl.Series, is_fitted: bool) -> pl.Series:
        if column.dtype != pl.String or not column.str.contains("[0-9]").any():
            return column
        cells = _without_missing(column)
        if (numbers := plain_numbers(cells)) is None:
            _question_categories(cells.drop_nulls(), cells.drop_nulls().unique(), column.name)
            return column
        if is_fitted or (numbers.n_unique() > _MOST_LEVELS and (numbers % 1 != 0).any()):
            note("Read column %r as numbers, though it is stored as text.", column.name)
            return numbers.alias(column.name)
        note("Read column %r as categories, because its numbers are stored as text.", column.name)
        return column


def _without_missing(column: pl.Series) -> pl.Series:
    cells = column.alias("").str.strip_chars()
    return cells.set(cells.str.to_lowercase().is_in(_MISSING), None)


def _new_labels(column: pl.Series) -> pl.Series:
    """A mark such as NA is a label only if the column also has another way to say "missing"."""
    labels = parse_labels(column, ()).alias("")
    distinct = labels.unique()
    marks = distinct.filter(distinct.str.to_lowercase().is_in(MISSING_MARKS))
    if len(marks) == 1 and not labels.has_nulls():
        message = "Read %r in column %r as missing. If it is a label, list the column as text."
        note(message, marks[0], column.name)
        labels = labels.set(labels == marks[0], None)
    return labels.alias(column.name)


def _question_categories(present: pl.Series, distinct: pl.Series, name: str) -> None:
    """An error where the cells are surely meant as numbers, and a note where they may be."""
    suspect = f"{_NUMBER_LIKE}|{_QUANTITY}|{_FRACTION}|{DATE_LIKE}"
    has_numbers = distinct.cast(pl.Float64, strict=False).count() > 1
    share = 1 if has_numbers else _share(distinct, suspect)
    if share == 0 or (share < 0.5 and _share(present, suspect) < 0.5):
        return
    # Such as "<=50K" and ">50K".
    if len(distinct) == 2 and _share(distinct, "^[<>≤≥]") == 1:
        return
    odd = present.filter(present.cast(pl.Float64, strict=False).is_null())
    # The likeliest culprit is a cell that is no number or date in any spelling.
    example = odd[odd.str.contains(f"{_NUMBER_LIKE}|{DATE_LIKE}").arg_min() or 0]
    if len(distinct) > _MOST_LEVELS:
        is_sure = _share(distinct, f"{_NUMBER_LIKE}|{_MEASUREMENT}") > _NEARLY_ALL
    else:
        has_fractions = _share(distinct, r"^-?[0-9]*[.,][0-9]+$") > 0.5
        is_sure = has_fractions or _mostly(present, distinct, _NUMBER_LIKE)
    if is_sure:
        raise ValueError(
            f"Column {name!r} looks like numbers, but {len(odd):,} of its values are not plain "
            f"numbers, such as {example!r}. Correct or empty them, or list the column as text."
        )
    note("Read column %r as categories, because of values such as %r.", name, example)


def parse_labels(column: pl.Series, known: Collection[str]) -> pl.Series:
    """Spaces around a label are dropped, unless it is `known` with them.

    A whole number or truth value takes its known spelling, since other programs rewrite 01 as 1.0.
    """
    cells = column.alias("")
    stripped = cells.str.strip_chars().replace("", None)
    is_known = cells.is_in(pl.Series(list(known), dtype=pl.String).implode())
    labels = cells.zip_with(is_known, stripped)
    if known:
        labels = _respell(labels, known, column.name)
    return labels.alias(column.name)


def _respell(labels: pl.Series, known: Collection[str], name: str) -> pl.Series:
    spellings = defaultdict(list)
    for label in known:
        spellings[_meaning(label)].append(label)
    present = labels.drop_nulls().unique()
    filled = present.filter(~present.str.to_lowercase().is_in(_MISSING))
    had_numbers = pl.Series(list(known)).cast(pl.Float64, strict=False).is_finite().any()
    if len(filled) and plain_numbers(filled) is not None and not had_numbers:
        raise ValueError(
            f"Column {name!r} held categories when the model was fitted, such as "
            f"{min(known)!r}, but now holds numbers."
        )
    matches = {label: spellings.get(_meaning(label), []) for label in set(present) - set(known)}
    renamed = {label: found[0] for label, found in matches.items() if len(found) == 1}
    return labels.replace(renamed) if renamed else labels


def _meaning(label: str) -> Decimal | str:
    if re.fullmatch(r"-?[0-9]+(\.0+)?", label):
        return Decimal(label)
    return label.lower() if label.lower() in ("true", "false") else label


def _mostly(present: pl.Series, distinct: pl.Series, pattern: str) -> bool:
    """By rows and by distinct values, so that codes such as 1, 2 and "3+" remain categories."""
    return _share(distinct, pattern) > _NEARLY_ALL and _share(present, pattern) > 0.5


def _share(cells: pl.Series, pattern: str) -> float:
    return int(cells.str.contains(pattern).sum()) / len(cells)
