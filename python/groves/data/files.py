"""CSV and Parquet files as frames."""

import codecs
import logging
import re
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import BinaryIO

import polars as pl

from groves.atomic import FilePath
from groves.data.cells import decimal_marks, parse_column, parse_labels
from groves.data.columns import listing, repeats, require_columns

PARQUET_SUFFIXES = (".parquet", ".pq")
_HEADER_BYTES = 2**20
_HEADER_ADVICE = "The first line must name every column; remove any title above it."


def read_file(
    path: FilePath,
    names: Collection[str] = (),
    *,
    only: bool = False,
    unwanted: Collection[str] = (),
    labels: Mapping[str, Collection[str]] | None = None,
) -> pl.DataFrame:
    """A file's columns, without those `unwanted`, and with `only` just those in `names`.

    A header that differs from one of `names` only in letter case takes that name. Columns in
    `labels` stay text even if they look like numbers. A CSV file's empty rows are left out.
    """
    source = Path(path).expanduser()
    # Opened here because polars would read a path as a pattern or an address.
    with source.open("rb") as file:
        try:
            if source.suffix.lower() in PARQUET_SUFFIXES:
                frame, separator = _read_parquet(file), None
            else:
                frame, separator = _read_cells(file.read(), path)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            cause = str(error).splitlines()[0]
            advice = f" {_HEADER_ADVICE}" if "more fields" in cause else ""
            raise ValueError(f"Cannot read {path}: {cause.rstrip('.')}.{advice}") from None
    frame.columns = respelled(frame.columns, [*names, *unwanted])
    require_columns([*names, *unwanted], frame.columns)
    kept = [
        column
        for column in frame
        if column.name not in unwanted and (not only or column.name in names)
    ]
    if separator is not None:
        marks = decimal_marks(frame.get_columns(), separator)
        kept = [
            parse_labels(column, labels[column.name])
            if labels and column.name in labels
            else parse_column(column, separator != ",", marks)
            for column in kept
        ]
    return pl.DataFrame(kept)


def _read_parquet(file: BinaryIO) -> pl.DataFrame:
    """Without the unnamed row labels that pandas stores after a sort or a filter."""
    return pl.read_parquet(file).select(pl.exclude(r"^__index_level_\d+__$"))


def _read_cells(content: bytes, path: FilePath) -> tuple[pl.DataFrame, str]:
    """Every cell as text, and the separator."""
    content = content.removeprefix(codecs.BOM_UTF8).lstrip(b"\r\n")
    top = content[:_HEADER_BYTES].decode(errors="replace")
    line_end = "\n" if "\n" in top else "\r"
    separator = _separator(top.partition(line_end)[0])
    cells = pl.read_csv(
        content, separator=separator, eol_char=line_end, has_header=False, infer_schema=False
    )
    if cells.width > 1:
        filled = cells.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
        cells, positions = cells.filter(filled), filled.arg_true()
        if len(positions) and (n_gaps := positions[-1] - positions[0] + 1 - len(positions)):
            logging.getLogger("groves").warning("Skipped %d empty rows within %s.", n_gaps, path)
    if cells.is_empty():
        raise ValueError(f"Cannot read {path}: it is empty.")
    names = [(name or "").strip() for name in cells.row(0)]
    # pandas and R write row labels under no name, and spreadsheets add empty columns.
    unnamed = [
        column for name, column in zip(names[1:], cells.get_columns()[1:], strict=True) if not name
    ]
    if any(column.null_count() < len(column) for column in unnamed):
        raise ValueError(f"Cannot read {path}: a column has no name. {_HEADER_ADVICE}")
    if repeated := repeats(filter(None, names)):
        raise ValueError(f"Cannot read {path}: more than one column is named {listing(repeated)}.")
    columns = [column[1:].alias(name) for name, column in zip(names, cells, strict=True) if name]
    return pl.DataFrame(columns), separator


def _separator(header: str) -> str:
    """The commonest outside quotes. A comma wins a tie."""
    bare = re.sub(r'"[^"]*"', "", header)
    # A comma before a space is more likely part of a name, as in "Price, net".
    counts = {",": len(re.findall(",(?! )", bare))} | {mark: bare.count(mark) for mark in "\t;|"}
    return max(counts, key=counts.__getitem__)


def respelled(headers: list[str], names: Collection[str]) -> list[str]:
    """Each header as `names` spells it, where letter case is all that differs."""
    counts = Counter(header.casefold() for header in headers)
    spellings = {name.casefold(): name for name in names if counts[name.casefold()] == 1}
    return [
        header if header in names else spellings.get(header.casefold(), header)
        for header in headers
    ]
