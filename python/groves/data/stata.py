"""Stata's files."""

from collections.abc import Collection, Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import polars as pl

from groves.data.cells import Typed, parse_labels
from groves.data.stored import Stored, note


def is_stata(content: bytes) -> bool:
    """Before Stata 13, a file starts with its version and its byte order."""
    return content.startswith(b"<stata_dta>") or content[1:2] in (b"\0", b"\1", b"\2")


def read_stata(content: bytes, path: Path) -> Stored:
    import pyreadstat

    try:
        frame, details = pyreadstat.read_dta(BytesIO(content), output_format="polars")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        raise ValueError(f"It is not a Stata file that can be opened ({error}).") from None
    # Stata's missing text is the empty one.
    frame = frame.with_columns(pl.col(pl.String).replace("", None), pl.col(pl.Null).cast(float))
    return _Labelled(frame, details.variable_value_labels, path)


class _Labelled(Typed):
    """Stata stores categories as numbers with value labels."""

    def __init__(
        self, frame: pl.DataFrame, labels: Mapping[str, Mapping[Any, str]], path: Path
    ) -> None:
        super().__init__(frame)
        self.labels, self.path = labels, path

    def typed(self, column: pl.Series, is_fitted: bool) -> pl.Series:
        if is_fitted or column.name not in self.labels or not column.dtype.is_numeric():
            return super().typed(column, is_fitted)
        labels, codes = self.labels[column.name], set(column.drop_nulls().unique())
        # An indicator stays a number, so that it can be an outcome.
        if codes <= {0, 1}:
            return column
        if codes <= labels.keys():
            note("Read column %r of %s as its value labels.", column.name, self.path)
            return self.as_labels(column, ())
        if labelled := codes & labels.keys():
            code = max(labelled)
            message = "Column %r of %s stays numbers, though some have labels, such as %g for %r."
            note(message, column.name, self.path, code, labels[code])
        return column

    def as_labels(self, column: pl.Series, known: Collection[str]) -> pl.Series:
        if column.name not in self.labels or not column.dtype.is_numeric():
            return column
        labels = self.labels[column.name]
        codes = column.drop_nulls().unique()
        texts = [labels.get(code, str(code).removesuffix(".0")) for code in codes]
        renamed = column.replace_strict(codes, texts, default=None, return_dtype=pl.String)
        return parse_labels(renamed, known)
