"""Files as frames."""

import gzip
import io
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import polars as pl

from groves.atomic import FilePath
from groves.data.cells import Typed
from groves.data.columns import repeats, require_columns
from groves.data.delimited import read_delimited
from groves.data.excel import read_excel
from groves.data.stata import is_stata, read_stata
from groves.data.stored import Stored, note
from groves.data.tree_extra import read_tree_extra

PARQUET_SUFFIXES = (".parquet", ".pq")
_ARROW_SUFFIXES = (".arrow", ".arrows", ".feather", ".ipc")
_EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_FAULTS = (ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException)


def read(
    path: FilePath,
    *,
    columns: Sequence[str] | None = None,
    drop: Sequence[str] = (),
    text: Sequence[str] = (),
    sheet: str | None = None,
    attributes: FilePath | None = None,
) -> pl.DataFrame:
    """Read a CSV, TSV, Parquet, Arrow, Excel, Stata or TreeExtra file, as the command line does.

    What cannot be read safely raises a ValueError. Whatever is skipped or converted is noted on
    the logger "groves". Column names match in any letter case.

    Parameters
    ----------
    path : str or path
        The file. Its suffix gives the format; an unknown one means delimited text.
    columns : list of str, optional
        The columns to read, in this order. By default all.
    drop : list of str
        Columns to leave out.
    text : list of str
        Columns to keep as text, and so as categories, whatever they look like.
    sheet : str, optional
        A workbook's sheet. By default the first visible one that is not empty.
    attributes : str or path, optional
        TreeExtra's attribute file. By default the one beside `path` with the suffix `.attr`.
    """
    wanted, drop, text = (
        [names] if isinstance(names, str) else list(names) for names in (columns or (), drop, text)
    )
    if repeated := repeats([*wanted, *drop]):
        raise ValueError(f"Column {repeated[0]!r} is listed twice in columns and drop.")
    frame = read_file(
        path,
        wanted,
        only=columns is not None,
        unwanted=drop,
        text=text,
        sheet=sheet,
        attributes=attributes,
    )
    return frame if columns is None else pl.DataFrame([frame.get_column(name) for name in wanted])


def read_file(
    path: FilePath,
    names: Collection[str] = (),
    *,
    only: bool = False,
    unwanted: Collection[str] = (),
    text: Collection[str] = (),
    labels: Mapping[str, Collection[str]] | None = None,
    sheet: str | None = None,
    attributes: FilePath | None = None,
) -> pl.DataFrame:
    """A file's columns, without those `unwanted`, and with `only` just those in `names`.

    A header that differs from one of `names` only in letter case takes that name. `labels` are a
    fitted model's categories, which stay text. With them, rows of empty cells are kept, so that
    predictions line up with the file.
    """
    source = Path(path).expanduser()
    # Opened here because polars would read a path as a pattern or an address.
    with source.open("rb") as file, _naming(path):
        stored = _load(file, source, sheet, attributes, keep_empty=labels is not None)
        headers = stored.frame.columns
        spellings = respelled(headers, [*names, *unwanted])
        text = respelled(list(text), spellings)
        require_columns([*names, *unwanted, *text], spellings)
        names, unwanted, text = set(names), set(unwanted), set(text)
        if not only:
            pairs, mentioned = zip(headers, spellings, strict=True), names | unwanted
            stored.announce([header for header, name in pairs if name not in mentioned])
        columns = []
        for header, name, column in zip(headers, spellings, stored.frame, strict=True):
            if name in unwanted or (name not in names and (only or header in stored.unused)):
                continue
            if name in text:
                column = stored.as_text(column)
            elif labels and name in labels:
                column = stored.as_labels(column, labels[name])
            else:
                column = stored.typed(column, is_fitted=labels is not None)
            columns.append(column if column.name == name else column.alias(name))
    return pl.DataFrame(columns)


@contextmanager
def _naming(path: FilePath) -> Iterator[None]:
    try:
        yield
    except (*_FAULTS, gzip.BadGzipFile, zlib.error, EOFError) as error:
        cause = str(error).partition("\n")[0]
        end = "" if cause.endswith((".", "?")) else "."
        raise ValueError(f"Cannot read {path}: {cause}{end}") from None


def _load(
    file: BinaryIO, path: Path, sheet: str | None, attributes: FilePath | None, keep_empty: bool
) -> Stored:
    suffix = path.suffix.lower()
    if sheet is not None and suffix not in _EXCEL_SUFFIXES:
        raise ValueError(f"Only a workbook has sheets, so {sheet!r} cannot be chosen.")
    if attributes is not None:
        return read_tree_extra(file.read(), Path(attributes).expanduser())
    if suffix in PARQUET_SUFFIXES:
        return _without_index(pl.read_parquet(file))
    if suffix in _ARROW_SUFFIXES:
        content = file.read()
        reader = pl.read_ipc if content.startswith(b"ARROW1") else pl.read_ipc_stream
        return _without_index(reader(content))
    if suffix in _EXCEL_SUFFIXES:
        return read_excel(file, path, sheet, keep_empty)
    if suffix == ".attr":
        raise ValueError("It is TreeExtra's attribute file. Name the data file that it describes.")
    if suffix == ".gz":
        file = io.BytesIO(gzip.decompress(file.read()))
    elif not path.is_file():
        # A pipe can be read only once.
        file = io.BytesIO(file.read())
    # TreeExtra's data files are often named .dta too.
    if suffix == ".dta":
        if is_stata(content := file.read()):
            return read_stata(content, path)
        file.seek(0)
    if suffix not in (".csv", ".tsv") and (beside := path.with_suffix(".attr")).is_file():
        return read_tree_extra(file.read(), beside)
    return read_delimited(file, path, keep_empty)


def _without_index(frame: pl.DataFrame) -> Stored:
    """pandas stores unnamed row labels after a sort or a filter."""
    named = frame.select(pl.exclude(r"^__index_level_\d+__$"))
    if named.width < frame.width:
        note("Left out pandas' unnamed index, which holds row labels.")
    return Typed(named)


def is_binary(path: FilePath) -> bool:
    """Whether the suffix promises something other than text."""
    binary = (*PARQUET_SUFFIXES, *_ARROW_SUFFIXES, *_EXCEL_SUFFIXES, ".dta", ".gz")
    return Path(path).suffix.lower() in binary


def respelled(headers: list[str], names: Collection[str]) -> list[str]:
    """Each header as `names` spells it, where letter case is all that differs."""
    if not headers or not names:
        return headers
    counts, exact = Counter(header.casefold() for header in headers), set(names)
    spellings = {name.casefold(): name for name in names if counts[name.casefold()] == 1}
    return [
        header if header in exact else spellings.get(header.casefold(), header)
        for header in headers
    ]
