"""Excel and OpenDocument workbooks."""

from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import polars as pl

from groves.data.columns import listing
from groves.data.grid import Cells, find_table, is_filled
from groves.data.numerals import refuse_thousands
from groves.data.stored import note

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook


def read_excel(file: BinaryIO, path: Path, sheet: str | None, keep_empty: bool) -> Cells:
    """Cells pass through text, so that a sheet is read by the same rules as its CSV export."""
    from python_calamine import CalamineError, CalamineWorkbook

    has_merges = path.suffix.lower() != ".ods"
    try:
        with CalamineWorkbook.from_filelike(file) as book:
            grid, typed_in = _grid(_choose(book, path, sheet, has_merges), has_merges)
    except CalamineError as error:
        raise ValueError(f"It is not a workbook that can be opened ({error}).") from None

    def is_record() -> pl.Series:
        return is_filled(grid).reverse().cum_max().reverse()

    return _Sheet(find_table(grid, path, is_record if keep_empty else None), typed_in)


class _Sheet(Cells):
    def __init__(self, frame: pl.DataFrame, typed_in: set[str]) -> None:
        super().__init__(frame, ",")
        self.typed_in = typed_in

    def typed(self, column: pl.Series, is_fitted: bool) -> pl.Series:
        cells = column.alias("")
        if len(cells) and not cells.count():
            note(
                "Column %r is empty. If it holds formulas, their values were not saved: open the "
                "workbook in a spreadsheet and save it.",
                column.name,
            )
        # The point of a stored number is decimal, but that of the text 1.200 may not be.
        pointed = cells.filter(cells.str.contains(".", literal=True))
        if all(cell in self.typed_in for cell in pointed):
            refuse_thousands(pointed, column.name, ".")
        return super().typed(column, is_fitted)


def _choose(
    book: CalamineWorkbook, path: Path, wanted: str | None, has_merges: bool
) -> CalamineSheet:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    if wanted is None:
        names = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
    else:
        names = [name for name in book.sheet_names if name.casefold() == str(wanted).casefold()]
        if not names:
            raise ValueError(f"It has no sheet {wanted!r}, only {listing(book.sheet_names)}.")
    for position, name in enumerate(names, 1):
        sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
        if sheet.height:
            if others := names[position:]:
                note("Read the sheet %r of %s, and not %s.", name, path, listing(others))
            return sheet
    raise ValueError("It is empty." if wanted is None else f"Its sheet {wanted!r} is empty.")


def _grid(sheet: CalamineSheet, has_merges: bool) -> tuple[pl.DataFrame, set[str]]:
    """Every cell as text, and those with a point that were text already."""
    from python_calamine import CellError

    rows = sheet.to_python(preserve_errors=True)
    columns = [
        [cell.value if isinstance(cell, CellError) else _text(cell) for cell in column]
        for column in zip(*rows, strict=True)
    ]
    first_row, first_column = sheet.start or (0, 0)
    # A cell merged down several rows is stored only in the first.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
        if 0 <= left - first_column < len(columns) and top >= first_row:
            column = columns[left - first_column]
            for row in range(top - first_row + 1, min(bottom - first_row + 1, len(rows))):
                column[row] = column[row - 1]
    grid = pl.DataFrame([pl.Series(str(at), cells, pl.String) for at, cells in enumerate(columns)])
    return grid, {cell for row in rows for cell in row if isinstance(cell, str) and "." in cell}


def _text(cell: object) -> str | None:
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return str(cell) or None
