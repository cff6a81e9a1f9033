"""A file's columns before their types are settled, which is done only for those in use."""

import logging
from collections.abc import Collection

import polars as pl

note = logging.getLogger("groves").warning


class Stored:
    """As it stands, for formats that store types."""

    # Left out unless they are asked for by name.
    unused: Collection[str] = ()

    def __init__(self, frame: pl.DataFrame) -> None:
        self.frame = frame

    def announce(self, unmentioned: Collection[str]) -> None:
        """Notes what the file says about columns that the caller did not name."""

    def typed(self, column: pl.Series, is_fitted: bool) -> pl.Series:
        """With `is_fitted`, a model knows the column, and not as categories."""
        return column

    def as_labels(self, column: pl.Series, known: Collection[str]) -> pl.Series:
        return column

    def as_text(self, column: pl.Series) -> pl.Series:
        return self.as_labels(column, ()).cast(pl.String)
