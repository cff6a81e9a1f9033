"""The features that a model was fitted on, and the binning of tables that match them."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from groves._core import MAX_LEVELS, MAX_ROWS, Table
from groves.conformance import require
from groves.data.columns import Columns, read_columns
from groves.data.feature import Feature
from groves.data.series import WIDE_LIMIT

# Tables are converted this many cells at a time, so that no float copy of a whole one exists.
_BATCH_CELLS = 2**21
# The core checks each borrowed column of a matrix against all the others that it holds.
_BATCH_COLUMNS = 128


@dataclass(frozen=True)
class Schema:
    features: tuple[Feature, ...]
    named: bool

    @classmethod
    def fit(cls, columns: Columns) -> Schema:
        return cls(
            tuple(map(Feature.fit, columns.names, columns.values, strict=True)), columns.named
        )

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    def match(self, data: Any, model_name: str) -> Columns:
        """These features' columns in `data`: by name if both have names, else by position."""
        columns = read_columns(data, self.names if self.named else None)
        require_width(len(columns.names), len(self.features), model_name)
        return columns

    def encode(self, columns: Columns, part: slice = slice(None)) -> list[NDArray[Any]]:
        pairs = zip(self.features[part], columns.values[part], strict=True)
        return [feature.encode(values) for feature, values in pairs]

    def row_batches(self, data: Any, model_name: str) -> Iterator[list[NDArray[Any]]]:
        """At least one batch, so that an empty table gives an empty result."""
        if self._is_encoded(data):
            yield [data]
            return
        columns = self.match(data, model_name)
        size = max(_BATCH_CELLS // len(self.features), 2**13)
        if columns.n_rows <= size:
            yield self.encode(columns)
            return
        for start in range(0, columns.n_rows, size):
            yield self.encode(columns.rows(slice(start, start + size)))

    def _is_encoded(self, data: Any) -> bool:
        """Whether `data` is a matrix that encoding would leave as it is."""
        return (
            type(data) is np.ndarray
            and data.shape[1:] == (len(self.features),)
            and data.dtype in (np.float64, np.float32)
            and data.flags.aligned
            and self.has_plain_numbers
        )

    @cached_property
    def has_plain_numbers(self) -> bool:
        plain = ("numbers", "nothing")
        return all(feature.kind in plain and not feature.origin for feature in self.features)

    def bin(self, columns: Columns, n_threads: int, like: Table | None = None) -> Table:
        size = max(min(_BATCH_CELLS // max(columns.n_rows, 1), _BATCH_COLUMNS), min(n_threads, 8))
        starts = range(0, len(self.features), size)
        batches = (self.encode(columns, slice(start, start + size)) for start in starts)
        return Table(columns.n_rows, batches, n_threads, like)

    def to_json(self) -> dict[str, Any]:
        return {"named": self.named, "features": [asdict(feature) for feature in self.features]}

    @classmethod
    def from_json(cls, state: dict[str, Any]) -> Schema:
        features = (
            Feature(**fields | {"levels": tuple(fields["levels"])}) for fields in state["features"]
        )
        return cls(tuple(features), state["named"])

    def validate(self) -> None:
        """Of a schema that was read from a file."""
        require(_are_labels(self.names), "column names")
        for feature in self.features:
            n_levels = MAX_LEVELS if feature.kind == "categories" else 0
            require(len(feature.levels) <= n_levels and _are_labels(feature.levels), "levels")
            require(abs(feature.origin) < WIDE_LIMIT, "origin")


def _are_labels(texts: Sequence[str]) -> bool:
    return len({text.encode() for text in texts}) == len(texts)


def require_width(n_columns: int, expected: int, model_name: str) -> None:
    if n_columns != expected:
        raise ValueError(
            f"X has {n_columns} features, but {model_name} is expecting "
            f"{expected} features as input."
        )


def require_trainable(columns: Columns, label: str) -> None:
    require_shape(columns.n_rows, len(columns.names), label, MAX_ROWS)


def require_shape(n_rows: int, n_columns: int, label: str, max_rows: int) -> None:
    if n_columns == 0:
        raise ValueError(
            f"{label} has 0 feature(s) (shape={(n_rows, 0)}) while a minimum of 1 is required."
        )
    if n_rows == 0:
        raise ValueError(f"{label} has no rows.")
    if n_rows > max_rows:
        raise ValueError(
            f"{label} has {n_rows:,} rows, and the limit is {max_rows:,}. Fit on a sample."
        )
