"""Numbers as people write them: with decimal commas, thousands separators and units."""

import re
from collections.abc import Collection

import polars as pl

from groves.data.stored import note

_GROUPED = r"^\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*$"
_DECIMAL = r"^\s*[-+]?\d+[{mark}]\d+\s*$"
_MARK_ROWS = 1000
UNIT = r"[\p{L}°][\p{L}°/²³]{0,11}"
# Only the common codes, since three capitals before a number are more often a label.
CURRENCY = (
    r"(?:(?:US|[ACRS]|AU|CA|HK|NZ)?\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN"
    r"|CZK|BRL|MXN|ZAR|kr\.?|Rs\.?)"
)
# Not the percent sign, since 5% could be meant as 5 or as 0.05.
_AFFIXED = rf"^([-+]?)({CURRENCY}?)\s?([-+]?[0-9](?:[0-9.,'\s]*[0-9])?)\s?(\p{{Sc}}|{UNIT})?$"

_MINUS = "[-−\N{EN DASH}]"
_OPENING = rf"^\p{{Cf}}*(\+|{_MINUS})?{CURRENCY}?\s?-?[.,]?[0-9]"


def decimal_marks(columns: Collection[pl.Series], separator: str) -> str:
    """The marks that the first rows show to be decimal, or else the separator's usual one."""
    if separator == ",":
        return "."
    tops = (column.alias("").head(_MARK_ROWS) for column in columns)
    cells = pl.concat([pl.Series(dtype=pl.String), *tops])
    clear = cells.filter(~cells.str.contains(_GROUPED))
    shown = [mark for mark in ".," if clear.str.contains(_DECIMAL.format(mark=mark)).any()]
    return "".join(shown) or (".," if separator == ";" else ".")


def shows_decimal_point(cell: str) -> bool:
    """Whether `decimal_marks` would take the cell as proof."""
    return bool(re.match(_DECIMAL.format(mark="."), cell)) and not re.match(_GROUPED, cell)


def refuse_thousands(cells: pl.Series, name: str, mark: str) -> None:
    marked = cells.filter(cells.str.contains(mark, literal=True))
    if len(marked) and marked.str.contains(_GROUPED).all():
        raise ValueError(
            f"In column {name!r}, the {mark!r} in {marked[0]!r} could mark thousands or decimals. "
            "Write numbers without thousands separators, and with one decimal mark throughout."
        )


def plain_numbers(cells: pl.Series) -> pl.Series | None:
    for dtype in (pl.Int64, pl.Float64):
        # A glance at the top saves a pass over most columns of another type.
        for part in (cells.head(100), cells):
            numbers = part.cast(dtype, strict=False)
            if numbers.null_count() > part.null_count():
                break
        else:
            return numbers
    return None


def opens_like_numbers(cells: pl.Series) -> bool:
    """By a glance at the top."""
    return bool(cells.head(100).str.contains(_OPENING).all())


def written_numbers(cells: pl.Series, name: str, marks: str) -> pl.Series | None:
    """A mark that is always followed by three digits has to be among the file's decimal `marks`."""
    if (numbers := plain_numbers(cells)) is not None:
        return numbers
    if not opens_like_numbers(cells):
        return None
    # Copying from a page or a PDF brings typeset minus signs and invisible marks.
    cells = cells.str.replace_all(r"\p{Cf}", "").str.replace(f"^{_MINUS}", "-")
    if (numbers := _punctuated(cells, name, marks)) is not None:
        return numbers
    # Codes such as 1A and 2A have no unit.
    if not cells.str.contains(_AFFIXED).all() or cells.str.contains("[0-9][A-Z]$").all():
        return None
    units = cells.str.replace(_AFFIXED, "${2}${4}").drop_nulls().unique()
    if len(units) != 1 or not units[0]:
        return None
    bare = cells.str.replace(_AFFIXED, "${1}${3}")
    if "." not in marks:
        refuse_thousands(bare, name, ".")
    if (numbers := _punctuated(bare, name, marks)) is not None:
        note("Read column %r as numbers, without its unit %r.", name, units[0])
    return numbers


def _punctuated(cells: pl.Series, name: str, marks: str) -> pl.Series | None:
    if not cells.str.contains(r"[,'\u2019\s]|\..*\.").any():
        return plain_numbers(cells)
    # The comma goes first, so that it is decimal wherever it could be either.
    for decimal, other in (",.", ".,"):
        group = rf"[{other}'\u2019\s]"
        grouped = rf"[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+"
        number = rf"^[-+]?({grouped}|[0-9]*)([{decimal}][0-9]+)?([eE][-+]?[0-9]+)?$"
        if not cells.str.contains(number).all():
            continue
        if decimal == "," and "," not in marks:
            if not cells.str.contains(r"[.'\u2019\s][0-9]{3},").any():
                # Among a workbook's true numbers, 1.234 is not thousands because of a typed 1,5.
                refuse_thousands(cells, name, ".")
            refuse_thousands(cells, name, ",")
        return plain_numbers(cells.str.replace_all(group, "").str.replace(",", ".", literal=True))
    return None
