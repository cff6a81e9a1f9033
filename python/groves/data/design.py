"""A table as the matrix of a linear model: numbers as they are, with indicator columns added."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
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
# A column's numbers or codes, and where they are missing, if anywhere.
type _Encoded = tuple[NDArray[Any], NDArray[np.bool_] | None]

_NANOSECONDS_PER_DAY = 86_400e9
# From this many indicators, and if they outnumber the other columns, the matrix is sparse.
_MANY_INDICATORS = 200
_MAX_ROWS = 2**32 - 1
# Up to this length, a column costs more in calls than in arithmetic.
_SHORT_ROWS = 4096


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
        return cls._fit(columns, weights, None)

    @classmethod
    def fit_encode(cls, columns: Columns, weights: Floats) -> tuple[Encoding, Matrix]:
        """`fit` and then `encode`, converting each column once."""
        if (matrix := _stacked(columns)) is not None:
            features = tuple(Feature(name, "numbers") for name in columns.names)
            schema, size = Schema(features, columns.named), len(features)
            return cls(size, schema, (0.0,) * size, (False,) * size), matrix
        kept: deque[_Encoded] = deque()
        encoding = cls._fit(columns, weights, kept)
        # Each copy is freed as its part of the matrix is filled.
        return encoding, encoding._matrix((kept.popleft() for _ in columns.names), columns.n_rows)

    @classmethod
    def _fit(cls, columns: Columns, weights: Floats, kept: deque[_Encoded] | None) -> Encoding:
        require_shape(columns.n_rows, len(columns.names), "X", _MAX_ROWS)
        counts = weights > 0
        schema = Schema.fit(columns if counts.all() else columns.rows(np.flatnonzero(counts)))
        features, fills, incomplete = [], [], []
        for feature, values in zip(schema.features, columns.values, strict=True):
            encoded, missing = _encode(feature, values)
            if feature.kind == "numbers" and is_rounding(encoded):
                feature = Feature(feature.name, "nothing")
                encoded, missing = _encode(feature, values)
            if kept is not None:
                kept.append((encoded, missing))
            gaps = None if feature.kind == "nothing" else missing
            features.append(feature)
            incomplete.append(gaps is not None and bool((gaps & counts).any()))
            if gaps is None or feature.kind == "categories":
                fills.append(0.0)
            else:
                fills.append(_mean_of_others(encoded, weights, gaps))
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
            if self._indicated[position]:
                terms.append((position, f"{feature.name} is missing"))
        return terms

    def encode(self, columns: Columns) -> Matrix:
        return self._matrix(self._encoded(columns), columns.n_rows)

    def _encoded(self, columns: Columns) -> Iterator[_Encoded]:
        return map(_encode, self.schema.features, columns.values, strict=True)

    @cached_property
    def _starts(self) -> list[int]:
        """Each feature's first term, and then the number of terms."""
        sizes = (
            (len(feature.levels) if feature.kind == "categories" else 1) + has_indicator
            for feature, has_indicator in zip(self.schema.features, self._indicated, strict=True)
        )
        return list(accumulate(sizes, initial=0))

    @cached_property
    def _indicated(self) -> tuple[bool, ...]:
        return self.incomplete or (False,) * self.n_features

    def _matrix(self, columns: Iterable[_Encoded], n_rows: int) -> Matrix:
        features, n_terms = self.schema.features, self._starts[-1]
        if sum(len(feature.levels) for feature in features) >= max(_MANY_INDICATORS, n_terms / 2):
            return self._sparse_matrix(columns, n_rows)
        _require_room(n_rows, n_terms)
        terms = np.empty((n_terms, n_rows))
        for position, (encoded, missing) in enumerate(columns):
            first, end = self._starts[position : position + 2]
            if self._indicated[position]:
                end -= 1
                terms[end] = 0 if missing is None else missing
            if features[position].kind == "categories":
                terms[first:end] = (
                    encoded == np.arange(1, end - first + 1, dtype=np.uint16)[:, None]
                )
            else:
                terms[first] = self._filled(position, encoded, missing)
        return terms.T

    def _sparse_matrix(self, columns: Iterable[_Encoded], n_rows: int) -> Matrix:
        # For each run of terms: the number of entries in each, and their rows and values.
        runs: list[tuple[Any, Any, Any]] = [([0], np.empty(0, np.intp), [])]
        for position, (encoded, missing) in enumerate(columns):
            if (feature := self.schema.features[position]).kind == "categories":
                counts = np.bincount(encoded, minlength=len(feature.levels) + 1)
                rows = np.argsort(encoded, kind="stable")[counts[0] :]
                runs.append((counts[1:], rows, np.ones(len(rows))))
            else:
                runs.append(([n_rows], np.arange(n_rows), self._filled(position, encoded, missing)))
            if self._indicated[position]:
                rows = np.flatnonzero([] if missing is None else missing)
                runs.append(([len(rows)], rows, np.ones(len(rows))))
        counts, rows, values = map(np.concatenate, zip(*runs, strict=True))
        return sparse.csc_array((values, rows, counts.cumsum()), (n_rows, self._starts[-1]))

    def _filled(
        self, position: int, numbers: NDArray[Any], missing: NDArray[np.bool_] | None
    ) -> NDArray[Any]:
        if missing is None:
            return numbers
        return np.where(missing, np.float64(self.fills[position]), numbers)

    def product(self, columns: Columns, coefficients: Floats, means: Floats) -> Floats:
        """Each row's sum over terms. What was never missing at the fit counts as its `means`."""
        totals = np.zeros(columns.n_rows)
        for position, (encoded, missing) in enumerate(self._encoded(columns)):
            first, has_indicator = self._starts[position], self._indicated[position]
            own = slice(first, self._starts[position + 1] - has_indicator)
            is_coded = self.schema.features[position].kind == "categories"
            effects = (
                np.append(0.0, coefficients[own])[encoded]
                if is_coded
                else np.multiply(encoded, coefficients[first], dtype=np.float64)
            )
            if missing is not None and has_indicator:
                filled = 0 if is_coded else self.fills[position] * coefficients[first]
                effects[missing] = filled + coefficients[own.stop]
            elif missing is not None:
                effects[missing] = (means[own] * coefficients[own]).sum()
            totals += effects
        return totals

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


def _require_room(n_rows: int, n_terms: int) -> None:
    require_memory(
        8 * n_rows * n_terms,
        f"The {n_terms:,} terms of {n_rows:,} rows",
        "Use a sample of X, or drop or merge categories.",
    )


def _stacked(columns: Columns) -> Floats | None:
    """Finite doubles are their own terms. Short columns are checked sooner as a whole."""
    if not 0 < columns.n_rows <= _SHORT_ROWS or not columns.values:
        return None
    if not all(isinstance(one, np.ndarray) and one.dtype.char == "d" for one in columns.values):
        return None
    _require_room(columns.n_rows, len(columns.values))
    matrix = np.array(columns.values).T
    return matrix if np.isfinite(matrix).all() else None


def _mean_of_others(numbers: NDArray[Any], weights: Floats, missing: NDArray[np.bool_]) -> float:
    rows = np.flatnonzero(~missing)
    total = (own := weights[rows]).sum()
    # Rounding can carry the mean of the largest doubles past them.
    with np.errstate(over="ignore"):
        return float(np.nan_to_num((numbers[rows] * own).sum() / total)) if total else 0.0


def is_rounding(values: NDArray[Any]) -> bool:
    """Whether single-precision values differ only by rounding, which widening them would hide."""
    if values.dtype != np.float32:
        return False
    low, high = float(values.min()), float(values.max())
    return 0 < high - low <= 2 * float(np.finfo(np.float32).eps) * abs(high)


def _encode(feature: Feature, values: Any) -> _Encoded:
    encoded = feature.encode(values)
    if feature.kind == "categories":
        return encoded, None if encoded.all() else encoded == 0
    missing = None
    if np.count_nonzero(is_finite := np.isfinite(encoded)) < len(encoded):
        if n_infinite := int(np.count_nonzero(np.isinf(encoded))):
            raise ValueError(
                f"Column {feature.name!r} is infinite in {n_infinite:,} of {len(encoded):,} rows, "
                "and a linear model needs finite numbers."
            )
        missing = ~is_finite
    if feature.origin:
        encoded = encoded + float(feature.origin)
    if feature.kind not in ("numbers", "nothing"):
        encoded = encoded / _NANOSECONDS_PER_DAY
    return encoded, missing
