"""A table as the matrix of a linear model: numbers as they are, with indicator columns added."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from groves.conformance import require
from groves.data.columns import Columns, read_columns
from groves.data.feature import Feature
from groves.data.schema import Schema, require_shape, require_width
from groves.data.vectors import Floats
from groves.resources import require_memory

# A NumPy matrix of floats, or SciPy's compressed columns.
type Matrix = Any

_NANOSECONDS_PER_DAY = 86_400e9
# From this many indicators, and if they outnumber the other columns, the matrix is sparse.
_MANY_INDICATORS = 200
_MAX_ROWS = 2**32 - 1
_NO_ROWS = np.empty(0, np.intp)


def as_matrix(data: Any) -> Matrix | None:
    """`data` itself, or an equivalent of floats, if it is a matrix that needs no encoding."""
    if sparse.issparse(data):
        if data.ndim != 2 or data.dtype.kind not in "biuf":
            raise ValueError("A sparse X must be a matrix of real numbers.")
        matrix = sparse.csc_array(data, dtype=np.float64)
        if not matrix.has_canonical_format:
            # The copy keeps the caller's matrix as it is.
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return matrix
    if not isinstance(data, np.ndarray) or isinstance(data, np.ma.MaskedArray):
        return None
    if data.ndim != 2 or data.dtype.kind not in "biuf":
        return None
    is_narrow = np.can_cast(data.dtype, np.float32)
    return np.require(data, np.float32 if is_narrow else np.float64, ["ALIGNED", "ENSUREARRAY"])


@dataclass(frozen=True)
class Encoding:
    """A missing number becomes its column's mean. If the fit saw any, an indicator marks them."""

    n_features: int
    # None for a matrix of finite numbers, whose many columns need no description.
    table_schema: Schema | None = None
    # For each feature of a table: what a missing number becomes, and whether the fit saw any.
    fills: tuple[float, ...] = ()
    incomplete: tuple[bool, ...] = ()

    @classmethod
    def fit(cls, columns: Columns, weights: Floats) -> Encoding:
        require_shape(columns.n_rows, len(columns.names), "X", _MAX_ROWS)
        kept = weights > 0
        schema = Schema.fit(columns if kept.all() else columns.rows(np.flatnonzero(kept)))
        features, fills, incomplete = [], [], []
        for feature, values in zip(schema.features, columns.values, strict=True):
            encoded, missing = _encode(feature, values)
            if feature.kind == "numbers" and is_rounding(encoded):
                feature = Feature(feature.name, "nothing")
            has_gaps = feature.kind != "nothing" and len(missing) > 0
            features.append(feature)
            incomplete.append(has_gaps and bool(kept[missing].any()))
            can_fill = has_gaps and feature.kind != "categories"
            fills.append(_mean_of_others(encoded, weights, missing) if can_fill else 0.0)
        schema = Schema(tuple(features), schema.named)
        return cls(len(fills), schema, tuple(fills), tuple(incomplete))

    @cached_property
    def schema(self) -> Schema:
        if self.table_schema is not None:
            return self.table_schema
        return Schema(
            tuple(Feature(f"x{index}", "numbers") for index in range(self.n_features)), False
        )

    @cached_property
    def terms(self) -> list[tuple[int, str]]:
        """For each column of the matrix, the position of its feature and its own name."""
        terms = []
        for position, feature in enumerate(self.schema.features):
            if feature.kind == "categories":
                terms += [(position, f"{feature.name}={level}") for level in feature.levels]
            else:
                terms.append((position, feature.name))
            if self._has_indicator(position):
                terms.append((position, f"{feature.name} is missing"))
        return terms

    def encode(self, columns: Columns) -> Matrix:
        n_terms = len(self.terms)
        n_indicators = sum(len(feature.levels) for feature in self.schema.features)
        parts = self._parts(columns)
        if n_indicators < max(_MANY_INDICATORS, n_terms / 2):
            require_memory(
                8 * columns.n_rows * n_terms,
                f"The {n_terms:,} terms of {columns.n_rows:,} rows",
                "Use a sample of X, or drop or merge categories.",
            )
            matrix = np.zeros((columns.n_rows, n_terms), order="F")
            for rows, terms, values in parts:
                matrix[rows, terms] = values
            return matrix
        every_row = np.arange(columns.n_rows)
        entries = [np.broadcast_arrays(every_row[rows], *rest) for rows, *rest in parts]
        rows, terms, values = map(np.concatenate, zip(*entries, strict=True))
        return sparse.csc_array((values, (rows, terms)), (columns.n_rows, n_terms), np.float64)

    def _parts(self, columns: Columns) -> Iterator[tuple[Any, Any, Any]]:
        """The matrix's entries, as rows, terms and values."""
        for position, first, encoded, missing in self._features(columns):
            if self.schema.features[position].kind == "categories":
                rows = np.flatnonzero(encoded)
                yield rows, first - 1 + encoded[rows].astype(np.intp), 1.0
            else:
                if len(missing):
                    encoded = encoded.astype(np.float64)
                    encoded[missing] = self.fills[position]
                yield slice(None), first, encoded
            if self._has_indicator(position):
                yield missing, first + self._width(position), 1.0

    def product(self, columns: Columns, coefficients: Floats, means: Floats) -> Floats:
        """Each row's sum over terms. What was never missing at the fit counts as its `means`."""
        totals = np.zeros(columns.n_rows)
        for position, first, encoded, missing in self._features(columns):
            own = slice(first, first + self._width(position))
            is_coded = self.schema.features[position].kind == "categories"
            effects = (
                np.append(0.0, coefficients[own])[encoded]
                if is_coded
                else np.multiply(encoded, coefficients[first], dtype=np.float64)
            )
            if self._has_indicator(position):
                filled = 0 if is_coded else self.fills[position] * coefficients[first]
                effects[missing] = filled + coefficients[own.stop]
            else:
                effects[missing] = (means[own] * coefficients[own]).sum()
            totals += effects
        return totals

    def _features(self, columns: Columns) -> Iterator[tuple[int, int, NDArray[Any], NDArray[Any]]]:
        """Each feature's position, first term, numbers or codes, and missing rows."""
        first = 0
        for position, feature in enumerate(self.schema.features):
            yield position, first, *_encode(feature, columns.values[position])
            first += self._width(position) + self._has_indicator(position)

    def _width(self, position: int) -> int:
        feature = self.schema.features[position]
        return len(feature.levels) if feature.kind == "categories" else 1

    def _has_indicator(self, position: int) -> bool:
        return bool(self.incomplete) and self.incomplete[position]

    def match_matrix(self, data: Any, model_name: str) -> Matrix | None:
        """New rows as a matrix of terms, if they are one already. It may not be finite."""
        matrix = as_matrix(data)
        if matrix is None:
            return None
        require_width(matrix.shape[1], self.n_features, model_name)
        if self.table_schema is None or (
            self.schema.has_plain_numbers and not any(self.incomplete)
        ):
            return matrix
        if sparse.issparse(matrix):
            raise TypeError(
                "X is sparse, but the model was fitted on categories, dates or missing values."
            )
        return None

    def to_json(self) -> dict[str, Any]:
        schema = self.table_schema and self.table_schema.to_json()
        return {
            "n_features": self.n_features,
            "schema": schema,
            "fills": self.fills,
            "incomplete": self.incomplete,
        }

    @classmethod
    def from_json(cls, state: dict[str, Any]) -> Encoding:
        schema = state["schema"] and Schema.from_json(state["schema"])
        return cls(state["n_features"], schema, tuple(state["fills"]), tuple(state["incomplete"]))

    def validate(self, n_terms: int) -> None:
        """Of an encoding that was read from a file."""
        if self.table_schema is None:
            require(self.n_features == n_terms and not self.incomplete, "number of columns")
            return
        self.schema.validate()
        sizes = {len(self.schema.features), len(self.fills), len(self.incomplete)}
        require(sizes == {self.n_features} and len(self.terms) == n_terms, "number of columns")


def read_design(data: Any) -> tuple[Matrix | Columns, int]:
    """A matrix for the core, or columns that still need an encoding; and the number of rows."""
    matrix = as_matrix(data)
    if matrix is None:
        columns = read_columns(data)
        require_shape(columns.n_rows, len(columns.names), "X", _MAX_ROWS)
        return columns, columns.n_rows
    require_shape(matrix.shape[0], matrix.shape[1], "X", _MAX_ROWS)
    return matrix, matrix.shape[0]


def require_finite(matrix: Matrix) -> None:
    """For sparse matrices, which have no way to mark a missing value."""
    bad = np.flatnonzero(~np.isfinite(matrix.data))
    if len(bad):
        column = np.searchsorted(matrix.indptr, bad[0], side="right") - 1
        raise ValueError(f"Column 'x{column}' of the sparse X holds NaN or infinity.")


def _mean_of_others(values: NDArray[Any], weights: Floats, missing: NDArray[np.intp]) -> float:
    values, weights = values.astype(np.float64), weights.copy()
    values[missing] = weights[missing] = 0
    return float(np.average(values, weights=weights)) if weights.any() else 0.0


def is_rounding(values: NDArray[Any]) -> bool:
    """Whether single-precision values differ only by rounding, which widening them would hide."""
    if values.dtype != np.float32:
        return False
    low, high = float(values.min()), float(values.max())
    return 0 < high - low <= 2 * float(np.finfo(np.float32).eps) * abs(high)


def _encode(feature: Feature, values: Any) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Codes or numbers, and the rows where they are missing."""
    encoded = feature.encode(values)
    if feature.kind == "categories":
        return encoded, np.flatnonzero(encoded == 0)
    missing = _NO_ROWS
    if not (is_finite := np.isfinite(encoded)).all():
        if n_infinite := int(np.count_nonzero(np.isinf(encoded))):
            raise ValueError(
                f"Column {feature.name!r} is infinite in {n_infinite:,} of {len(encoded):,} rows, "
                "and a linear model needs finite numbers."
            )
        missing = np.flatnonzero(~is_finite)
    if feature.origin:
        encoded = encoded + float(feature.origin)
    if feature.kind not in ("numbers", "nothing"):
        encoded = encoded / _NANOSECONDS_PER_DAY
    return encoded, missing
