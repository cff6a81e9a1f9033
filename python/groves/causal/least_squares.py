"""Weighted least squares on a few columns, which may be collinear."""

from dataclasses import dataclass

import numpy as np

from groves.causal.inference import Clusters
from groves.data.vectors import Floats
from groves.resources import interruptible, thin_svd

# Directions with less than this share of the largest variance count as collinear.
_COLLINEAR = 1e-11
# A row that fixes its own fit leaves no residual, and inflating its rounding would invent one.
_LEAST_FREEDOM = 1e-6


@dataclass(frozen=True)
class Basis:
    """A constant and combinations of the columns, orthonormal under `weights`, which sum to 1."""

    values: Floats
    weights: Floats
    means: Floats
    rotation: Floats

    @classmethod
    def fit(cls, columns: Floats, weights: Floats) -> Basis:
        return interruptible(lambda: cls._fit(columns, weights), columns.size * columns.shape[1])

    @classmethod
    def _fit(cls, columns: Floats, weights: Floats) -> Basis:
        weights = weights / weights.sum()
        means = weights @ columns
        centred = columns - means
        rooted = centred * np.sqrt(weights)[:, None]
        products = rooted.T @ rooted
        spreads = np.sqrt(products.diagonal())
        gains = 1 / np.where(spreads > 1e-12 * np.abs(means), spreads, np.inf)
        variances, directions = np.linalg.eigh(products * gains * gains[:, None])
        kept = variances > _COLLINEAR * variances.max(initial=0)
        rotation = gains[:, None] * directions[:, kept] / np.sqrt(variances[kept])
        return cls(_rotated(centred, rotation), weights, means, rotation)

    @classmethod
    def constant(cls, weights: Floats) -> Basis:
        return cls(np.ones((len(weights), 1)), weights / weights.sum(), np.zeros(0), np.eye(0))

    def coefficients(self, outcomes: Floats) -> Floats:
        return (self.weights * outcomes) @ self.values

    def slopes(self, outcomes: Floats) -> Floats:
        return self.rotation @ self.coefficients(outcomes)[1:]

    def predict(self, outcomes: Floats, columns: Floats) -> Floats:
        """The fit to `outcomes` at other rows, without forming their basis."""
        slopes = self.slopes(outcomes)
        return np.asarray(columns @ slopes + (self.weights @ outcomes - self.means @ slopes))

    def loadings(self, total: float, sums: Floats) -> Floats:
        """The weights of least variance that have this total, and give the columns these sums."""
        moments = np.append(total, (sums - total * self.means) @ self.rotation)
        return np.asarray(self.weights * (self.values @ moments))

    def residuals(self, outcomes: Floats) -> Floats:
        return outcomes - self.values @ self.coefficients(outcomes)

    def errors(
        self, outcomes: Floats, clusters: Clusters, power: float = 0.5, more: Floats | float = 0.0
    ) -> Floats:
        """Residuals times (1 − leverage)^−power, since a fit leans towards its own rows.

        A power of ½ makes the variance unbiased for even noise (HC2, or CR2 with clusters), and 1
        gives the errors of fits that left each row or cluster out. Without clusters, `more` is
        each row's leverage from columns that were fitted beforehand.
        """
        residuals = self.residuals(outcomes)
        if clusters is None:
            leverages = self.weights * np.einsum("ij,ij->i", self.values, self.values)
            return residuals * inflation(leverages + more, power)
        roots = np.sqrt(self.weights)
        order, sizes = np.argsort(clusters, kind="stable"), np.bincount(clusters)
        sizes = sizes[clusters[order]]
        for size in np.unique(sizes):
            rows = order[sizes == size].reshape(-1, size)
            blocks = self.values[rows]
            _, singular, axes = thin_svd(blocks * roots[rows, None])
            leverages = np.maximum(singular**2, _LEAST_FREEDOM)
            pulls = np.einsum("gik,gi->gk", blocks, self.weights[rows] * residuals[rows])
            gains = (inflation(leverages, power) - 1) / leverages
            pulls = np.einsum("gjk,gk->gj", axes, pulls) * gains
            residuals[rows] += np.einsum("gik,gk->gi", blocks, np.einsum("gjk,gj->gk", axes, pulls))
        return residuals


def inflation(leverages: Floats, power: float) -> Floats:
    return np.maximum(1 - leverages, _LEAST_FREEDOM) ** -power


def _rotated(centred: Floats, rotation: Floats) -> Floats:
    """After a constant, and column-major."""
    values = np.empty((1 + rotation.shape[1], len(centred)))
    values[0] = 1
    np.matmul(rotation.T, centred.T, out=values[1:])
    return values.T
