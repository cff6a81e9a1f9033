"""A shortcut for tidy delimited files, whose plain numbers are parsed without becoming text.

It gives what reading every cell as text gives, and declines wherever it might not. Only a
written NaN may stay one where that reading makes it null, and the two are missing alike.
"""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import polars as pl

from groves.data.footers import refuse_total
from groves.data.grid import TOP_ROWS, Cells, check_names, is_filled, note_row_labels
from groves.data.numerals import decimal_marks, shows_decimal_point

# Longer whole numbers may be codes, which get a note.
_NUMBER = re.compile(r"[-+]?(?:[0-9]{1,18}|([0-9]*\.[0-9]+|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?)")
# As R, spreadsheets, databases, Stata and Weka write a missing number.
_MARKS = ("NA", "N/A", "#N/A", "NULL", "null", "\\N", ".", "?")
# After this many whole numbers, a column is taken to hold no others.
_ENOUGH_WHOLE = 10
_SAMPLE_CHARACTERS = 2**14
_TAIL_BYTES = 256
_TEXT, _WHOLE, _FRACTIONS = pl.String(), pl.Int64(), pl.Float64()

type Types = list[pl.DataType]


def read_plain(file: BinaryIO, top: str, separator: str, path: Path) -> Cells | None:
    """`top` is the start of the file, without any byte-order mark."""
    header, _, below = top.partition("\n")
    names = _names(header.removesuffix("\r"), separator)
    if len(names) < 2 or not all(names[1:]):
        return None
    try:
        types, witness = _guess_types(below, separator, len(names))
    except csv.Error:
        return None
    for attempt, mark in _attempts(types, _find_mark(below, separator)):
        with suppress(pl.exceptions.PolarsError):
            body = _parse(file, separator, attempt, mark)
            break
    else:
        return None
    body = body[: body.height - _count_last_blank_lines(file)]
    # Among marks, a written NaN is missing too.
    if not body.height or not is_filled(body).all() or (mark and _has_nan_among_nulls(body)):
        return None
    # A mark would now look like the blank that may precede the label of a total.
    if mark and body.item(-1, 0) is None and pl.String in body.dtypes:
        return None
    check_names(names, body)
    if body.height > 1:
        refuse_total(body)
    note_row_labels(names, body, path)
    body.columns = names
    if not names[0]:
        body.drop_in_place("")
    return _Plain(body, separator, file, names, witness)


class _Plain(Cells):
    def __init__(
        self, frame: pl.DataFrame, separator: str, file: BinaryIO, names: list[str], witness: str
    ) -> None:
        super().__init__(frame, separator)
        self.file, self.names, self.witness = file, names, witness

    @cached_property
    def _marks(self) -> str:
        texts = (column for column in self.frame if column.dtype == pl.String)
        return decimal_marks([pl.Series([self.witness]), *texts], self.separator)

    @cached_property
    def _as_written(self) -> pl.DataFrame:
        body = _parse(self.file, self.separator, [_TEXT] * len(self.names), None)
        body.columns = self.names
        return body[: self.frame.height]

    def typed(self, column: pl.Series, is_fitted: bool) -> pl.Series:
        return super().typed(column, is_fitted) if type(column.dtype) is pl.String else column

    def as_labels(self, column: pl.Series, known: Collection[str]) -> pl.Series:
        if column.dtype != pl.String:
            column = self._as_written.get_column(column.name)
        return super().as_labels(column, known)


def _names(header: str, separator: str) -> list[str]:
    """Empty unless every reader would split the line alike."""
    names = header.split(separator)
    if '"' in header:
        names = [
            name[1:-1] if name.count('"') == 2 and name[0] == name[-1] == '"' else name
            for name in names
        ]
    # The last stands for bytes that are not UTF-8.
    is_odd = any(mark in "".join(names) for mark in '"\r\N{REPLACEMENT CHARACTER}')
    return [] if is_odd else [*map(str.strip, names)]


def _guess_types(lines: str, separator: str, width: int) -> tuple[Types, str]:
    """Each column's type by its first values, and a number that shows the point to be decimal."""
    types: Types = [_TEXT] * width
    n_whole, undecided, witness = [0] * width, list(range(width)), ""
    rows = csv.reader(_whole_lines(lines), delimiter=separator, strict=True)
    for row in islice(rows, TOP_ROWS):
        if len(row) != width:
            break
        later = []
        for at in undecided:
            if not (cell := row[at]) or cell in _MARKS:
                later.append(at)
            elif not (number := _NUMBER.fullmatch(cell)):
                types[at] = _TEXT
            elif number[1]:
                types[at] = _FRACTIONS
                witness = witness or (cell if shows_decimal_point(cell) else "")
            else:
                types[at], n_whole[at] = _WHOLE, n_whole[at] + 1
                if n_whole[at] < _ENOUGH_WHOLE:
                    later.append(at)
        if not (undecided := later):
            break
    # Where commas do not separate, they may be decimal, and points may mark thousands.
    if separator != "," and not witness:
        types = [_TEXT if one is _FRACTIONS else one for one in types]
    return types, witness


def _whole_lines(text: str) -> Iterator[str]:
    start = 0
    while end := text.find("\n", start) + 1:
        yield text[start:end]
        start = end


def _find_mark(lines: str, separator: str) -> str | None:
    sample = separator + lines[:_SAMPLE_CHARACTERS].replace("\r", "").replace("\n", separator)
    # Looking for a rare letter first is quicker than looking for a common separator.
    likely = (mark for mark in _MARKS if mark[0] in sample)
    return next((mark for mark in likely if separator + mark + separator in sample), None)


def _attempts(types: Types, mark: str | None) -> Iterator[tuple[Types, str | None]]:
    """Later rows most often bring fractions among whole numbers, or a first mark."""
    if any(one is not _TEXT for one in types):
        yield types, mark
    if any(one is _FRACTIONS for one in types) and (not mark or _WHOLE in types):
        yield [_TEXT if one is _WHOLE else one for one in types], mark or _MARKS[0]


def _parse(file: BinaryIO, separator: str, types: Types, mark: str | None) -> pl.DataFrame:
    schema = {str(at): one for at, one in enumerate(types)}
    marks = {name: mark for name, one in schema.items() if one is not _TEXT} if mark else None
    file.seek(0)
    return pl.read_csv(
        file, separator=separator, has_header=False, skip_rows=1, schema=schema, null_values=marks
    )


def _count_last_blank_lines(file: BinaryIO) -> int:
    file.seek(max(0, file.seek(0, io.SEEK_END) - _TAIL_BYTES))
    tail = file.read()
    return max(0, tail[len(tail.rstrip(b"\r\n")) :].count(b"\n") - 1)


def _has_nan_among_nulls(body: pl.DataFrame) -> bool:
    return any(one.has_nulls() and one.dtype.is_float() and one.is_nan().any() for one in body)
