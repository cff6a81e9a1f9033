"""CSV, TSV and the like."""

import codecs
import re
from pathlib import Path
from typing import BinaryIO

import polars as pl

from groves.data.grid import TOP_ROWS, Cells, find_table
from groves.data.plain import read_plain

_SEPARATORS = ",;\t|"
_TOP_BYTES = 2**20
_SAMPLE_CHARACTERS = 2**14
_QUOTED = re.compile(r'"[^"]*"')
_NOT_UTF8 = "It is not text in UTF-8. Save it as CSV UTF-8, or give it its format's suffix."


def read_delimited(file: BinaryIO, path: Path, keep_empty: bool) -> Cells:
    """The `file` must be seekable, and stay open while its columns are typed."""
    start = file.read(_TOP_BYTES).decode("utf-8-sig", errors="replace")
    top = start.lstrip("\r\n")
    if "\0" in top:
        raise ValueError(_NOT_UTF8)
    bare = _QUOTED.sub('""', top)
    line_end = "\n" if "\n" in bare or "\r" not in bare else "\r"
    lines = [line for line in bare.split(line_end, TOP_ROWS)[:TOP_ROWS] if line.strip()]
    if not lines:
        raise ValueError("It is empty.")
    separator = _separator(lines, top.split(line_end, TOP_ROWS)[:TOP_ROWS])
    if len(top) == len(start) and (plain := read_plain(file, top, separator, path)):
        return plain
    file.seek(0)
    content = file.read().removeprefix(codecs.BOM_UTF8).lstrip(b"\r\n")
    # polars takes the width from the first line, which may be a title.
    width = max(line.count(separator) for line in lines)
    if width > bare.partition(line_end)[0].count(separator):
        content = (separator * width + line_end).encode() + content
    grid = read_grid(content, separator, line_end)

    def is_record() -> pl.Series:
        """A row with separators, as opposed to a blank line."""
        breaks = grid.select(pl.sum_horizontal(pl.all().str.count_matches(line_end)))[:, 0]
        starts = (breaks + 1).cum_sum() - breaks - 1
        marked = [separator.encode() in line for line in content.split(line_end.encode())]
        return pl.Series(marked).gather(starts)

    return Cells(find_table(grid, path, is_record if keep_empty else None), separator)


def read_grid(
    content: bytes, separator: str, line_end: str, quote: str | None = '"'
) -> pl.DataFrame:
    try:
        return pl.read_csv(
            content,
            separator=separator,
            eol_char=line_end,
            quote_char=quote,
            has_header=False,
            infer_schema=False,
        )
    except pl.exceptions.ComputeError as error:
        cause = str(error).lower()
        if "utf-8" in cause or "utf8" in cause:
            raise ValueError(_NOT_UTF8) from None
        if "more fields" in cause:
            raise ValueError(
                f"A row has more fields than the first. Look for a stray {separator!r}."
            ) from None
        if "malformed" in cause or "escaped" in cause:
            raise ValueError(
                'A quotation mark is not closed, or stands inside a value. Write 5" as "5""".'
            ) from None
        raise


def _separator(lines: list[str], sample: list[str]) -> str:
    """`lines` are those of the `sample` without what is quoted."""
    text = "".join(lines)
    if (
        len(present := [mark for mark in _SEPARATORS if mark in text]) == 1
        and present[0] in lines[0]
    ):
        return present[0]
    shares = {mark: sum(mark in line for line in lines) / len(lines) for mark in present}
    # A comma before a space may be part of a title or a name, as in "Price, net".
    tight = [line.replace(", ", "") for line in lines]
    marks = [mark for mark in shares if all(mark in line for line in tight)] or [
        mark for mark in shares if shares[mark] >= 0.5 or mark in lines[0]
    ]
    # Plain files leave no choice, and so do not wait for the detector's import.
    if len(marks) < 2:
        return marks[0] if marks else ","
    from clevercsv.detect import Detector

    text = "\n".join(line.rstrip("\r") for line in sample if line.strip())
    end = text.find("\n", _SAMPLE_CHARACTERS)
    dialect = Detector().detect(text if end < 0 else text[:end], delimiters=marks)
    if dialect is None or dialect.delimiter not in marks:
        raise ValueError(
            f"Its separator could be {' or '.join(map(repr, marks))}. Quote the names and values "
            "that contain the other."
        )
    return str(dialect.delimiter)
