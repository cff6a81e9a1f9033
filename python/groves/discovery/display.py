"""The text and notebook forms of a result: a title, a few rows of its table, and notes."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import fill

import polars as pl

from groves.reportable import Reportable

_ROWS_SHOWN, _LINE_WIDTH = 20, 96


@dataclass(frozen=True)
class Summary:
    title: str
    table: pl.DataFrame
    notes: Sequence[str] = ()
    n_shown: int = _ROWS_SHOWN

    def _cells(self) -> list[list[str]]:
        return [list(map(_cell, row)) for row in self.table.head(self.n_shown).iter_rows()]

    def _all_notes(self) -> list[str]:
        n_hidden = self.table.height - self.n_shown
        return [*([f"{n_hidden:,} more rows are not shown."] * (n_hidden > 0)), *self.notes]

    def text(self) -> str:
        lines = [self.table.columns, *self._cells()] if self.table.height else []
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        sides = [">" if dtype.is_numeric() else "<" for dtype in self.table.dtypes]
        rows = [
            "  ".join(map("{:{}{}}".format, line, sides, widths, strict=True)).rstrip()
            for line in lines
        ]
        notes = [fill(note, _LINE_WIDTH) for note in self._all_notes()]
        return "\n".join([self.title, *(f"  {row}" for row in rows), *notes])

    def html(self) -> str:
        def wrap(tag: str, texts: Sequence[str]) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        rows = [wrap("th", self.table.columns), *(wrap("td", row) for row in self._cells())]
        body = "".join(f"<tr>{row}</tr>" for row in rows) if self.table.height else ""
        return f"<table>{wrap('caption', [self.title])}{body}</table>{wrap('p', self._all_notes())}"


def _cell(value: object) -> str:
    if isinstance(value, list):
        return " × ".join(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"
    return "–" if value is None else str(value)  # noqa: RUF001


class Readable(Reportable):
    def _summaries(self) -> list[Summary]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(summary.text() for summary in self._summaries())

    def _repr_html_(self) -> str:
        return "".join(summary.html() for summary in self._summaries())
