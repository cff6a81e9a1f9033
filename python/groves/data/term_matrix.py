"""A matrix of terms in which thousands of rare levels take no more room than their category."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from groves.data.vectors import Floats
from groves.resources import require_memory

type Positions = NDArray[np.intp]

FEWER_LEVELS = "Merge rare categories, or use double_ml, which takes any number of levels."


@dataclass(frozen=True, eq=False)
class TermMatrix:
    """Dense columns, followed by an indicator for each rare level."""

    # Makes NumPy leave `vector @ self` to this class.
    __array_ufunc__ = None

    dense: Floats
    # For each category that has rare levels, each row's level; `n_levels` for any other row.
    codes: tuple[NDArray[np.uint32], ...] = ()
    # For each level: its category's position in `codes`, and its indicator's value where not 0.
    owners: Positions = field(default_factory=lambda: np.zeros(0, np.intp))
    heights: Floats = field(default_factory=lambda: np.zeros(0))

    @property
    def n_dense(self) -> int:
        return int(self.dense.shape[1])

    @property
    def n_levels(self) -> int:
        return len(self.heights)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.dense), self.n_dense + self.n_levels

    def __rmatmul__(self, vector: Floats) -> Floats:
        return np.append(vector @ self.dense, self.level_sums(vector) * self.heights)

    def __matmul__(self, coefficients: Floats) -> Floats:
        totals = self.dense @ coefficients[: self.n_dense]
        effects = np.append(coefficients[self.n_dense :] * self.heights, 0)
        for codes in self.codes:
            totals += effects[codes]
        return totals

    def level_sums(self, vector: Floats) -> Floats:
        sums = np.zeros(self.n_levels + 1)
        for codes in self.codes:
            sums += np.bincount(codes, vector, len(sums))
        return sums[:-1]

    def mean_squares(self, weights: Floats) -> Floats:
        """The weights sum to 1."""
        if weights.min() == weights.max():
            squares = np.vecdot(self.dense.T, self.dense.T) * weights[0]
        else:
            squares = np.einsum("ij,ij,i->j", self.dense, self.dense, weights)
        return np.append(squares, self.level_sums(weights) * self.heights**2)

    def scaled(self, factors: Floats) -> TermMatrix:
        dense, heights = np.split(factors, [self.n_dense])
        return replace(self, dense=self.dense * dense, heights=self.heights * heights)

    def rows(self, rows: Positions) -> TermMatrix:
        codes = tuple(one[rows] for one in self.codes)
        return replace(self, dense=take_rows(self.dense, rows), codes=codes)

    def columns(self, positions: Positions) -> TermMatrix:
        """The dense ones among `positions` and then the levels, each in the order given."""
        is_dense = positions < self.n_dense
        levels = positions[~is_dense] - self.n_dense
        recoded = np.full(self.n_levels + 1, len(levels), np.uint32)
        recoded[levels] = np.arange(len(levels))
        categories, owners = np.unique_inverse(self.owners[levels])
        codes = tuple(recoded[self.codes[category]] for category in categories)
        return TermMatrix(self.dense.T[positions[is_dense]].T, codes, owners, self.heights[levels])

    def indicators(self, positions: Positions) -> TermMatrix:
        """`columns` that have two values, as 0 and 1 even if they were centred."""
        chosen = self.columns(positions)
        return replace(chosen, dense=np.heaviside(chosen.dense, 0))

    def with_dense(self, *added: Floats) -> TermMatrix:
        """More dense columns, ahead of the levels."""
        if not any(block.size for block in added):
            return self
        return replace(self, dense=np.vstack([block.T for block in (self.dense, *added)]).T)

    def to_dense(self) -> Floats:
        if not self.n_levels:
            return self.dense
        n_rows, n_columns = self.shape
        # Least squares makes three copies.
        require_memory(
            32 * n_rows * n_columns, f"{n_columns:,} columns of covariates", FEWER_LEVELS
        )
        matrix = np.zeros(self.shape, order="F")
        matrix[:, : self.n_dense] = self.dense
        for codes in self.codes:
            rows = np.flatnonzero(codes < self.n_levels)
            matrix[rows, self.n_dense + codes[rows]] = self.heights[codes[rows]]
        return matrix

    def to_matrix(self) -> Any:
        """A NumPy matrix or, if there are levels, SciPy's compressed columns."""
        if not self.n_levels:
            return self.dense
        codes = np.concatenate(self.codes)
        cells = np.flatnonzero(codes < self.n_levels)
        entries = (self.heights[codes[cells]], (cells % len(self.dense), codes[cells]))
        levels = sparse.csc_array(entries, (len(self.dense), self.n_levels))
        return sparse.hstack([sparse.csc_array(self.dense), levels], "csc")

    def with_one_category(self) -> TermMatrix:
        """The same columns, with only the category of most levels left as codes."""
        if len(self.codes) < 2:
            return self
        is_kept = np.append(
            np.zeros(self.n_dense, bool), self.owners == np.bincount(self.owners).argmax()
        )
        others = self.columns(np.flatnonzero(~is_kept)).to_dense()
        return self.columns(np.flatnonzero(is_kept)).with_dense(others)


def take_rows(matrix: Floats, rows: Positions) -> Floats:
    """Of a column-major matrix, in that layout."""
    return matrix.T.take(rows, axis=1).T
