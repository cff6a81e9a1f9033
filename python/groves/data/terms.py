"""Covariates as a matrix of columns on a common scale."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from groves.data.columns import Columns
from groves.data.design import Encoding, is_rounding
from groves.data.feature import MANY_LEVELS, Feature, kind_of
from groves.data.series import Values
from groves.data.term_matrix import FEWER_LEVELS, Positions, TermMatrix
from groves.data.vectors import Floats, is_zero_or_one
from groves.resources import require_memory

MAX_CELLS = 500_000_000
# As read, and standardised.
_CELL_BYTES = 16
_PLAIN_TYPES = {pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.Int16, pl.Int8, pl.UInt8, pl.Boolean}
# A level is rare below this share of the rows, so that a category has few that are not.
_RARE = 1 / 64
# A range below this share of a column's size is rounding.
_ROUNDING = 16 * np.finfo(np.float64).eps


@dataclass(frozen=True)
class Terms:
    """Columns of 0 and 1 keep their unit, and the rest have a standard deviation of 1.

    Dividing a rare indicator by its small deviation would let a few rows set the largest
    imbalance. Constant columns are left out, and all but rare levels are centred.
    """

    columns: TermMatrix
    names: list[str]
    # For each column, the position of the covariate that it comes from, or −1 for a product.
    sources: NDArray[np.intp]
    is_binary: NDArray[np.bool_]

    @property
    def matrix(self) -> Floats:
        """All terms but the rare levels."""
        return self.columns.dense

    @cached_property
    def of_categories(self) -> dict[int, Positions]:
        """The terms of each covariate that has several levels, by its position."""
        several = np.flatnonzero(np.bincount(self.sources[self.sources >= 0]) > 2)
        return {source: np.flatnonzero(self.sources == source) for source in several.tolist()}


def read_terms(
    columns: Columns, matrix: Floats | None, weights: Floats, expands: bool, is_dense: bool
) -> Terms:
    """`matrix` is the columns side by side, if that is at hand. The weights sum to 1.

    With `is_dense`, no level counts as rare.
    """
    _require_room(columns.n_rows, len(columns.names), "Use a sample, or fewer covariates.")
    names, sources = columns.names, np.arange(len(columns.names))
    # A missing or infinite value carries into its column's mean.
    with np.errstate(invalid="ignore", over="ignore"):
        is_clean = matrix is not None and np.isfinite(weights @ matrix).all()
    if matrix is None or not is_clean:
        raw, names, sources = _encode(columns, weights, is_dense or expands)
    else:
        raw = TermMatrix(matrix)
    terms = _standardise(raw, names, sources, weights)
    if columns.names and not terms.names:
        raise ValueError("Every covariate is constant, so there is nothing to adjust for.")
    return _with_products(terms, weights) if expands else terms


def tame(columns: Columns, max_levels: int, clips: bool) -> Columns:
    """What trees take as it is, made fit for a matrix: all but the commonest levels of a category
    count as missing, and with `clips` infinite numbers become the nearest finite ones."""

    def tamed(name: str, values: Values) -> Values:
        if kind_of(values, f"Column {name!r}") == "categories":
            feature = Feature.fit(name, values)
            if len(feature.levels) <= max_levels:
                return values
            codes = feature.encode(values)
            commonest = np.argsort(-np.bincount(codes)[1:], kind="stable")[:max_levels] + 1
            rare = np.flatnonzero(~np.isin(codes, commonest))
            return pl.Series(values).cast(pl.String).clone().scatter(rare, None)
        if not clips or (isinstance(values, pl.Series) and not values.dtype.is_float()):
            return values
        if not np.isinf(numbers := np.asarray(values)).any():
            return values
        finite = numbers[np.isfinite(numbers)]
        ends = (finite.min(), finite.max()) if len(np.unique(finite)) > 1 else (-1, 1)
        return np.asarray(np.nan_to_num(numbers, nan=np.nan, neginf=ends[0], posinf=ends[1]))

    return replace(columns, values=list(map(tamed, columns.names, columns.values, strict=True)))


def _encode(
    columns: Columns, weights: Floats, is_dense: bool
) -> tuple[TermMatrix, list[str], NDArray[np.intp]]:
    """Columns that are finite numbers already are only copied: there may be thousands."""
    plain = list(map(_plain_numbers, columns.values))
    others = [position for position, numbers in enumerate(plain) if numbers is None]
    terms = [(j, columns.names[j]) for j, numbers in enumerate(plain) if numbers is not None]
    n_plain, encoded = len(terms), np.empty((columns.n_rows, 0))
    levels, rare_terms = TermMatrix(encoded), []
    if others:
        rest = columns.select([columns.names[position] for position in others])
        encoding, encoded = Encoding.fit_encode(rest, weights)
        added = [(others[position], name) for position, name in encoding.terms]
        has_many = np.array([len(one.levels) > MANY_LEVELS for one in encoding.schema.features])
        if not is_dense and has_many.any():
            encoded = sparse.csc_array(encoded)
            is_rare, levels = _rare_levels(encoding, encoded, has_many)
            rare_terms = list(compress(added, is_rare))
            added, encoded = list(compress(added, ~is_rare)), encoded[:, ~is_rare]
        terms += added
        _require_room(columns.n_rows, len(terms), FEWER_LEVELS)
    sources = np.array([position for position, _ in terms], np.intp)
    order = np.argsort(sources, kind="stable")
    places, matrix = np.argsort(order), np.zeros((columns.n_rows, len(terms)), order="F")
    for place, source in zip(places[:n_plain].tolist(), sources[:n_plain].tolist(), strict=True):
        matrix[:, place] = plain[source]
    if isinstance(encoded, np.ndarray):
        matrix[:, places[n_plain:]] = encoded
    else:
        entries = encoded.tocoo()
        matrix[entries.row, places[n_plain + entries.col]] = entries.data
    terms = [*(terms[j] for j in order), *rare_terms]
    sources = np.array([position for position, _ in terms], np.intp)
    return replace(levels, dense=matrix), [name for _, name in terms], sources


def _rare_levels(
    encoding: Encoding, encoded: Any, has_many: NDArray[np.bool_]
) -> tuple[NDArray[np.bool_], TermMatrix]:
    """Which of the sparse matrix's columns are rare levels, and those columns."""
    n_rows, sources = encoded.shape[0], np.array([position for position, _ in encoding.terms])
    is_rare = has_many[sources] & (np.diff(encoded.indptr) < _RARE * n_rows)
    categories, owners = np.unique_inverse(sources[is_rare])
    entries, codes = (
        encoded[:, is_rare].tocoo(),
        np.full((len(categories), n_rows), len(owners), np.uint32),
    )
    codes[owners[entries.col], entries.row] = entries.col
    return is_rare, TermMatrix(np.empty((n_rows, 0)), tuple(codes), owners, np.ones(len(owners)))


def _plain_numbers(values: Values) -> NDArray[Any] | None:
    if isinstance(values, pl.Series):
        if type(values.dtype) not in _PLAIN_TYPES or values.has_nulls():
            return None
        values = values.to_numpy()
    return values if np.isfinite(values).all() and not is_rounding(values) else None


def _require_room(n_rows: int, n_terms: int, advice: str) -> None:
    if n_rows * n_terms > MAX_CELLS:
        raise ValueError(
            f"The covariates make {n_terms:,} columns of {n_rows:,} rows, and the limit is "
            f"{MAX_CELLS:,} cells. {advice}"
        )
    require_memory(_CELL_BYTES * n_rows * n_terms, f"{n_terms:,} columns of covariates", advice)


def _standardise(
    raw: TermMatrix, names: list[str], sources: NDArray[np.intp], weights: Floats
) -> Terms:
    matrix = raw.dense
    low, high = matrix.min(axis=0), matrix.max(axis=0)
    sizes = np.maximum(np.abs(low), np.abs(high))
    kept = np.flatnonzero(high / 2 - low / 2 > _ROUNDING * sizes)
    if len(kept) < raw.n_dense:
        matrix, low, high, sizes = matrix[:, kept], low[kept], high[kept], sizes[kept]
    is_binary = (low == 0) & (high == 1)
    is_binary[is_binary] = [is_zero_or_one(matrix[:, j]) for j in np.flatnonzero(is_binary)]
    # A power of two loses no bits, and after it no square overflows.
    matrix = np.multiply(matrix, np.ldexp(1.0, -np.frexp(sizes)[1].clip(-1000, 1000)), order="F")
    matrix -= weights @ matrix
    variances = TermMatrix(matrix).mean_squares(weights) / (1 - weights @ weights)
    matrix *= np.where(is_binary, 2.0, variances**-0.5)
    kept = np.append(kept, np.arange(raw.n_dense, len(names)))
    is_binary = np.append(is_binary, np.ones(raw.n_levels, bool))
    return Terms(replace(raw, dense=matrix), [names[j] for j in kept], sources[kept], is_binary)


def _with_products(terms: Terms, weights: Floats) -> Terms:
    """Indicators multiply as 0 and 1, and other columns as distances from their means."""
    (n_rows, n_terms), names = terms.matrix.shape, terms.names
    advice = "Use expand=False, or fewer covariates."
    _require_room(max(n_rows, 500), n_terms * (n_terms + 3) // 2, advice)
    first, second = np.triu_indices(n_terms)
    is_new = (terms.sources[first] != terms.sources[second]) | (
        (first == second) & ~terms.is_binary[first]
    )
    pairs = list(zip(first[is_new].tolist(), second[is_new].tolist(), strict=True))
    matrix = np.empty((n_rows, n_terms + len(pairs)), order="F")
    matrix[:, :n_terms] = np.where(terms.is_binary, terms.matrix > 0, terms.matrix)
    for column, (a, b) in enumerate(pairs, n_terms):
        np.multiply(matrix[:, a], matrix[:, b], out=matrix[:, column])
    products = [f"{names[a]}²" if a == b else f"{names[a]} × {names[b]}" for a, b in pairs]
    sources = np.append(terms.sources, np.full(len(pairs), -1))
    return _standardise(TermMatrix(matrix), names + products, sources, weights)
