"""Weighted least squares on a few columns, which may be collinear."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from groves.data.study import Codes
from groves.data.vectors import Floats
from groves.resources import interruptible, thin_svd

# Directions with less than this share of the largest variance count as collinear.
_COLLINEAR = 1e-11
# A row that fixes its own fit leaves no residual, and inflating its rounding would invent one.
_LEAST_FREEDOM = 1e-6
# Rows are taken in blocks that stay in the cache, unless that would starve the products.
_BLOCK_CELLS, _MIN_BLOCK_ROWS = 2**16, 2048


@dataclass(frozen=True)
class Basis:
    """A constant and combinations of the columns, orthonormal under `weights`, which sum to 1."""

    columns: Floats
    weights: Floats
    means: Floats
    rotation: Floats

    @classmethod
    def fit(cls, columns: Floats, weights: Floats) -> Basis:
        weights, width = weights / weights.sum(), columns.shape[1]
        means, products = weights @ columns, np.zeros((width, width))
        for rows, block in _centred_blocks(columns, means):
            block *= np.sqrt(weights[rows])
            products += block @ block.T
        spreads = np.sqrt(products.diagonal())
        gains = 1 / np.where(spreads > 1e-12 * np.abs(means), spreads, np.inf)
        products *= gains * gains[:, None]
        variances, directions = interruptible(lambda: np.linalg.eigh(products), 10 * width**3)
        kept = variances > _COLLINEAR * variances.max(initial=0)
        rotation = gains[:, None] * directions[:, kept] / np.sqrt(variances[kept])
        return cls(columns, weights, means, rotation)

    @classmethod
    def constant(cls, weights: Floats) -> Basis:
        return cls(np.empty((len(weights), 0)), weights / weights.sum(), np.zeros(0), np.eye(0))

    @property
    def rank(self) -> int:
        return 1 + int(self.rotation.shape[1])

    @cached_property
    def values(self) -> Floats:
        """Column-major, with the constant first."""
        values = np.empty((self.rank, len(self.weights)))
        values[0] = 1
        for rows, block in _centred_blocks(self.columns, self.means):
            np.matmul(self.rotation.T, block, out=values[1:, rows])
        return values.T

    def slopes(self, outcomes: Floats) -> Floats:
        pulls, sums = self.weights * (outcomes - self.weights @ outcomes), np.zeros(len(self.means))
        for rows, block in _centred_blocks(self.columns, self.means):
            sums += block @ pulls[rows]
        return self.rotation @ (sums @ self.rotation)

    def predict(self, outcomes: Floats, columns: Floats) -> Floats:
        return self._line(self.weights @ outcomes, self.slopes(outcomes), columns)

    def loadings(self, total: float, sums: Floats) -> Floats:
        """The weights of least variance that have this total, and give the columns these sums."""
        slopes = self.rotation @ ((sums - total * self.means) @ self.rotation)
        return self.weights * self._line(total, slopes, self.columns)

    def _line(self, level: float | Floats, slopes: Floats, columns: Floats) -> Floats:
        values = np.full(len(columns), level)
        for rows, block in _centred_blocks(columns, self.means):
            values[rows] += slopes @ block
        return values

    def residuals(self, outcomes: Floats) -> Floats:
        return outcomes - self.predict(outcomes, self.columns)

    def leverages(self) -> Floats:
        """Without the constant's, which are the weights."""
        squares = np.zeros(len(self.weights))
        for rows, block in _centred_blocks(self.columns, self.means):
            rotated = self.rotation.T @ block
            np.einsum("ji,ji->i", rotated, rotated, out=squares[rows])
        return squares * self.weights

    def errors(self, outcomes: Floats, clusters: Codes | None, power: float = 0.5) -> Floats:
        """Residuals times (1 − leverage)^−power, since a fit leans towards its own rows.

        A power of ½ makes the variance unbiased for even noise (HC2, or CR2 with clusters), and 1
        gives the errors of fits that left each row or cluster out.
        """
        residuals = self.residuals(outcomes)
        if clusters is None:
            return residuals * inflation(self.weights + self.leverages(), power)
        return cluster_errors(self.values, self.weights, residuals, clusters, power)


def inflation(leverages: Floats, power: float) -> Floats:
    return 1 / np.maximum(1 - leverages, _LEAST_FREEDOM) ** power


def cluster_errors(
    values: Floats, weights: Floats, residuals: Floats, clusters: Codes, power: float
) -> Floats:
    """Of a fit to the orthonormal `values`."""
    errors, roots = residuals.copy(), np.sqrt(weights)
    order, sizes = np.argsort(clusters, kind="stable"), np.bincount(clusters)
    sizes = sizes[clusters[order]]
    for size in np.unique(sizes):
        rows = order[sizes == size].reshape(-1, size)
        blocks = values[rows]
        _, singular, axes = thin_svd(blocks * roots[rows, None])
        leverages = np.maximum(singular**2, _LEAST_FREEDOM)
        pulls = np.einsum("gik,gi->gk", blocks, weights[rows] * residuals[rows])
        gains = (inflation(leverages, power) - 1) / leverages
        pulls = np.einsum("gjk,gk->gj", axes, pulls) * gains
        errors[rows] += np.einsum("gik,gk->gi", blocks, np.einsum("gjk,gj->gk", axes, pulls))
    return errors


def _centred_blocks(columns: Floats, means: Floats) -> Iterator[tuple[slice, Floats]]:
    """Runs of rows, and their transposed columns. Ctrl-C is answered between them."""
    if not len(means):
        return
    length = max(_BLOCK_CELLS // len(means), _MIN_BLOCK_ROWS)
    for start in range(0, len(columns), length):
        rows = slice(start, start + length)
        yield rows, (columns[rows] - means).T
