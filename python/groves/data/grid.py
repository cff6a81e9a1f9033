"""The table within a grid of text cells, as CSV files and worksheets hold it."""

import re
from collections.abc import Callable, Collection
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from groves.data.cells import MISSING_MARKS, parse_column, parse_labels
from groves.data.columns import listing, repeats
from groves.data.footers import cell_text, count_footnotes, refuse_total
from groves.data.numerals import decimal_marks
from groves.data.stored import Stored, note

TOP_ROWS = 100
_VALUE = re.compile(r"[-+]?[.,]?\d[\d.,:/ -]*([eE][-+]?\d+)?")
_YEAR = re.compile(r"(19|20)\d\d")


class Cells(Stored):
    def __init__(self, frame: pl.DataFrame, separator: str) -> None:
        super().__init__(frame)
        self.separator = separator

    @cached_property
    def _marks(self) -> str:
        return decimal_marks(self.frame.get_columns(), self.separator)

    def typed(self, column: pl.Series, is_fitted: bool) -> pl.Series:
        return parse_column(column, self.separator != ",", self._marks)

    def as_labels(self, column: pl.Series, known: Collection[str]) -> pl.Series:
        return parse_labels(column, known)


def find_table(
    grid: pl.DataFrame, path: Path, is_record: Callable[[], pl.Series] | None
) -> pl.DataFrame:
    """The named columns. Empty rows are left out, except those that `is_record` marks."""
    filled = is_filled(grid)
    if not filled.any():
        raise ValueError("It is empty.")
    positions = filled.arg_true()
    top = _rows(grid[positions[:1]])
    if not all(top[0][1:]):
        top = _rows(grid[positions[:TOP_ROWS]])
    n_titles = _count_titles(top)
    names, start = top[n_titles], positions[n_titles] + 1
    body, kept = grid[start:], filled[start:]
    check_names(names, body)
    if sum(map(bool, names)) > 1 and (n_notes := count_footnotes(body, kept)):
        footnote = " ".join(filter(None, body.row(-n_notes)))
        note("Skipped what is below the table in %s, starting with %r.", path, footnote)
        end = kept[:-n_notes].arg_true()[-1] + 1
        body, kept = body[:end], kept[:end]
    if kept.sum() > 1:
        refuse_total(body[: kept.arg_true()[-1] + 1])
    if n_titles:
        title = " ".join(filter(None, top[0]))
        note("Skipped what is above the header of %s, starting with %r.", path, title)
    note_row_labels(names, body, path)
    # In a single column, an empty row is how a missing value is written.
    if sum(map(bool, names)) + (not names[0]) > 1 and not kept.all():
        if is_record is not None:
            is_empty = ~kept & is_record().slice(start, body.height)
            kept = kept | is_empty
            if n_empty := is_empty.sum():
                note("Kept %d empty rows of %s as rows of missing values.", n_empty, path)
        if kept.any() and (n_gaps := (~kept[: kept.arg_true()[-1]]).sum()):
            note("Skipped %d empty rows within %s.", n_gaps, path)
        body = body.filter(kept)
    return pl.DataFrame([one.alias(name) for name, one in zip(names, body, strict=True) if name])


def note_row_labels(names: list[str], body: pl.DataFrame, path: Path) -> None:
    if not names[0] and is_filled(body[:, :1]).any():
        note("Left out the unnamed first column of %s, which holds row labels.", path)


def _rows(grid: pl.DataFrame) -> list[list[str]]:
    return [list(map(cell_text, row)) for row in grid.rows()]


def is_filled(grid: pl.DataFrame) -> pl.Series:
    """Which rows hold anything. Columns may be text or numbers."""
    if not grid.width:
        return pl.Series(dtype=pl.Boolean)
    if any(not column.has_nulls() and column.dtype.is_numeric() for column in grid):
        return pl.Series(np.ones(grid.height, bool))
    # The first column settles most rows.
    filled = (grid.to_series().cast(pl.String).str.strip_chars() != "").fill_null(False)
    if not len(doubtful := (~filled).arg_true()):
        return filled
    text = pl.selectors.string()
    has_value = pl.any_horizontal(text.str.strip_chars() != "", (~text).is_not_null())
    return filled.scatter(doubtful, grid[doubtful].select(has_value.fill_null(False)).to_series())


def _count_titles(rows: list[list[str]]) -> int:
    """The rows above the first that names every column, unless that one could be data."""
    used = [{at for at, cell in enumerate(row) if cell} for row in rows]
    # pandas and R write row labels under no name. The last row always qualifies.
    index = next(at for at, own in enumerate(used) if all(one - {0} <= own for one in used[at:]))
    names = list(filter(None, rows[index]))
    has_values = any(_VALUE.fullmatch(cell) for row in rows[index + 1 :] for cell in row)
    is_header = (
        len(names) > 1
        and index + 1 < len(rows)
        and not any(_is_value(name) for name in names)
        and (has_values or all(len(cells) == 1 for cells in used[:index]))
    )
    return index if is_header else 0


def _is_value(cell: str) -> bool:
    if cell.lower() in MISSING_MARKS:
        return True
    return bool(_VALUE.fullmatch(cell)) and not _YEAR.fullmatch(cell)


def check_names(names: list[str], body: pl.DataFrame) -> None:
    given = list(filter(None, names))
    # pandas numbers the columns of a frame that has no names.
    counts_up = all(name.isdecimal() for name in given) and all(
        int(second) == int(first) + 1 for first, second in pairwise(given)
    )
    if all(map(_is_value, given)) and not counts_up:
        raise ValueError(
            f"Its first row holds values, such as {given[0]!r}, where the names of the columns "
            "should be. Add a header or, for TreeExtra's data, name the attribute file."
        )
    for position in (at for at, name in enumerate(names) if at and not name):
        column = body.to_series(position)
        if len(found := column.filter(column.str.strip_chars() != "")):
            raise ValueError(
                f"Column {position + 1} has no name in the header {listing(given)}, but holds "
                f"{found[0]!r}. Name every column, remove any title above the header, and quote "
                "values that contain the separator."
            )
    if repeated := repeats(given):
        raise ValueError(f"In its header, more than one column is named {listing(repeated)}.")
    if len(given) > 1 and not _VALUE.fullmatch(given[-1]):
        last = body.to_series(names.index(given[-1]))
        is_alike = last == given[-1] if last.dtype == pl.String else None
        if is_alike is not None and is_alike.any() and names in _rows(body.filter(is_alike)):
            raise ValueError("Its header is repeated among the rows. Keep only the first.")
