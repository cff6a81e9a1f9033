"""The type of a column of text cells. A column of numbers or dates never passes for categories."""

import re
from collections import defaultdict
from collections.abc import Collection
from decimal import Decimal

import polars as pl

MISSING_MARKS = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "?", ".")
# These can also be real labels, such as a treatment's.
_MISSING = [*MISSING_MARKS, "none", "-"]
_SPREADSHEET_ERROR = r"^#(DIV/0!|VALUE!|REF!|NUM!|NULL!|NAME\?)$"
_NUMBER_LIKE = r"^[-−+(]?\p{Sc}?\s?-?\d[\d,.'\s]*([eE][-+]?\d+)?\s?[-%)\p{Sc}]?$"
_DATE_LIKE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d\d(\d\d)?)([ T].*)?$"
)
_TIME = r"^([01]?[0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](\.[0-9]{1,9})?$"
_DAY_OR_MONTH_FIRST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})"

_GROUPED = r"^\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*$"
_MARK_ROWS = 1000


def decimal_marks(columns: Collection[pl.Series], separator: str) -> str:
    """The marks that the first rows show to be decimal, or else the separator's usual one."""
    if separator == ",":
        return "."
    tops = (column.alias("").head(_MARK_ROWS) for column in columns)
    cells = pl.concat([pl.Series(dtype=pl.String), *tops])
    clear = cells.filter(~cells.str.contains(_GROUPED))
    shown = [mark for mark in ".," if clear.str.contains(rf"^\s*[-+]?\d+[{mark}]\d+\s*$").any()]
    return "".join(shown) or (".," if separator == ";" else ".")


def _refuse_thousands(cells: pl.Series, name: str, mark: str) -> None:
    marked = cells.filter(cells.str.contains(mark, literal=True))
    if len(marked) and marked.str.contains(_GROUPED).all():
        raise ValueError(
            f"In column {name!r}, the {mark!r} in {marked[0]!r} could mark thousands or decimals. "
            "Write numbers without thousands separators, and with one decimal mark throughout."
        )


def parse_column(column: pl.Series, decimal_comma: bool, marks: str) -> pl.Series:
    """With `decimal_comma`, a comma in a number may be its decimal mark.

    A mark that is always followed by three digits has to be among the file's decimal `marks`.
    """
    name, column = column.name, column.alias("")
    if decimal_comma:
        for mark in {".", ","} - set(marks):
            _refuse_thousands(column, name, mark)
    if (numbers := _numbers(column)) is not None:
        return numbers.alias(name)
    cells = column.str.strip_chars()
    cells = cells.set(cells.str.to_lowercase().is_in(_MISSING), None)
    present = cells.drop_nulls()
    if decimal_comma and not present.str.contains(".", literal=True).any():
        numbers = _numbers(cells.str.replace(",", ".", literal=True))
    else:
        numbers = _numbers(cells)
    if numbers is not None:
        return numbers.alias(name)
    if present.str.to_lowercase().is_in(["true", "false"]).all():
        return (cells.str.to_lowercase() == "true").alias(name)
    if present.str.contains(_TIME).all():
        return cells.str.to_time("%H:%M:%S%.f").alias(name)
    if _mostly(present, _DATE_LIKE):
        return _dates(cells, name).alias(name)
    if _mostly(present, f"{_NUMBER_LIKE}|{_SPREADSHEET_ERROR}"):
        odd = present.filter(present.cast(pl.Float64, strict=False).is_null())
        raise ValueError(
            f"Column {name!r} looks like numbers, but {len(odd):,} of its values are not plain "
            f"numbers, such as {odd[0]!r}. Correct or empty them."
        )
    return parse_labels(column.alias(name), ())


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
    if len(filled) and _numbers(filled) is not None and not had_numbers:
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


def _numbers(cells: pl.Series) -> pl.Series | None:
    for dtype in (pl.Int64, pl.Float64):
        # A glance at the top saves a pass over most columns of another type.
        for part in (cells.head(100), cells):
            numbers = part.cast(dtype, strict=False)
            if numbers.null_count() > part.null_count():
                break
        else:
            return numbers
    return None


def _mostly(present: pl.Series, pattern: str) -> bool:
    """By rows and by distinct values, so that codes such as 1, 2 and "3+" remain categories."""
    return all(
        cells.str.contains(pattern).sum() > share * len(cells)
        for cells, share in ((present, 0.5), (present.unique(), 0.85))
    )


def _dates(cells: pl.Series, name: str) -> pl.Series:
    advice = "Write dates as 2024-12-31 or 2024-12-31 23:59:59."
    readings: list[pl.Series] = []
    for order in ("$3-$2-$1", "$3-$1-$2"):
        try:
            reading = cells.str.replace(_DAY_OR_MONTH_FIRST, order).str.to_datetime()
        except pl.exceptions.PolarsError:
            continue
        # A two-digit year is read as one of the first century.
        if (reading.dt.year() >= 100).all():
            readings.append(reading)
    if not readings:
        raise ValueError(f"Column {name!r} looks like dates, but not all can be read. {advice}")
    if not readings[0].equals(readings[-1]):
        raise ValueError(f"In column {name!r}, either day or month could come first. {advice}")
    return readings[0]
