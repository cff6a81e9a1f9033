"""Rows at the foot of a table that are not observations."""

import re

import numpy as np
import polars as pl

from groves.data.vectors import Floats

_TOTAL = re.compile(r"((grand )?totals?|sum|average|mean):?", re.IGNORECASE)
_MOST_FOOTNOTES = 20
# With fewer terms, or fewer columns that agree, a sum may be chance.
_FEWEST_TERMS, _SUMMED_SHARE = 5, 0.5
_GLANCE = 100
_NUMBER = re.compile(r"[-+]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_LARGEST = 1e100


def cell_text(cell: str | float | None) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return "" if cell is None else str(cell).strip()


def count_footnotes(body: pl.DataFrame, filled: pl.Series) -> int:
    """The last rows, if they are lone sentences below the only gap in a table."""
    positions = filled.arg_true().to_numpy()
    gaps = np.flatnonzero(np.diff(positions) > 1)
    if not len(gaps) or len(below := positions[gaps[0] + 1 :]) > min(gaps[0], _MOST_FOOTNOTES):
        return 0
    first = next(at for at, cell in enumerate(body.row(int(positions[0]))) if cell)
    for row in body[below].rows():
        cells = [cell.strip() for cell in row if cell and cell.strip()]
        if len(cells) > 1 or not row[first] or not re.search(r"\s[^\W\d]", cells[0]):
            return 0
    return body.height - int(below[0])


def refuse_total(body: pl.DataFrame) -> None:
    """`body` ends with a filled row. Its columns may be text or numbers."""
    last = body.row(-1)
    position, label = next((at, text) for at, text in enumerate(map(cell_text, last)) if text)
    if (
        _TOTAL.fullmatch(label)
        and any(map(str.isdigit, "".join(map(cell_text, last))))
        and (body.to_series(position) == last[position]).sum() == 1
    ):
        raise ValueError(f"Its last row, {label!r}, looks like a summary of the others. Remove it.")
    if _adds_up(body):
        raise ValueError("Its last row holds the sums of the others. Remove it.")


def _adds_up(body: pl.DataFrame) -> bool:
    last = np.array([_number(cell) for cell in body.row(-1)])
    stands_out = np.flatnonzero(last).tolist()
    needed, sizes = max(1, _SUMMED_SHARE * len(stands_out)), np.abs(last).tolist()
    # A glance at the top spares nearly every table a pass over its cells.
    for row in map(body.row, range(min(_GLANCE, body.height - 1))):
        stands_out = [at for at in stands_out if sizes[at] > abs(_number(row[at]))]
        if len(stands_out) < needed:
            return False
    terms = _numbers(body[:-1, stands_out])
    is_sum = np.isclose(terms.sum(axis=0), last[stands_out], rtol=1e-9, atol=0)
    return bool((is_sum & (np.count_nonzero(terms, axis=0) >= _FEWEST_TERMS)).sum() >= needed)


def _number(cell: str | float | None) -> float:
    """Zero where a cell is no number of a usual size."""
    if isinstance(cell, str):
        cell = float(cell.strip().replace(",", ".")) if _NUMBER.fullmatch(cell.strip()) else None
    return float(cell) if cell and -_LARGEST < cell < _LARGEST else 0.0


def _numbers(cells: pl.DataFrame) -> Floats:
    """`_number` of every cell."""
    plain = pl.selectors.string().str.strip_chars().str.replace(",", ".", literal=True)
    numbers = cells.with_columns(plain).cast(pl.Float64, strict=False).to_numpy()
    return np.where(np.abs(numbers) < _LARGEST, numbers, 0.0)
