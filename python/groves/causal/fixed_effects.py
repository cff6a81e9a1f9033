"""Least squares on terms. The rare levels of one category are fitted by their means, at the cost
of one column (Frisch, Waugh and Lovell)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from groves.causal.inference import Clusters
from groves.causal.least_squares import Basis, cluster_errors, inflation
from groves.data.study import Codes
from groves.data.term_matrix import TermMatrix
from groves.data.vectors import Floats

# A column that keeps less than this share of its size within levels is a function of the level.
_ROUNDING = 1e-10


@dataclass(frozen=True)
class Regression:
    """Without rare levels it is just its basis."""

    basis: Basis

    @staticmethod
    def fit(columns: TermMatrix, weights: Floats) -> Regression:
        if not columns.n_levels:
            return Regression(Basis.fit(columns.dense, weights))
        columns, weights = columns.with_one_category(), weights / weights.sum()
        groups = _Groups(columns.codes[0].astype(np.intp), weights, columns.n_levels + 1)
        means, within = np.empty((groups.count, columns.n_dense)), columns.dense.copy("F")
        for mean, column in zip(means.T, within.T, strict=True):
            size, mean[:] = column @ column, groups.means(column)
            column -= mean[groups.codes]
            column *= column @ column > _ROUNDING**2 * size
        return _Absorbing(Basis.fit(within, weights), groups, means)

    @property
    def rank(self) -> int:
        return self.basis.rank

    @property
    def design(self) -> TermMatrix:
        """A constant, and columns with a mean square of 1 that span the rest."""
        return TermMatrix(self.basis.values)

    def residuals(self, outcomes: Floats) -> Floats:
        return self.basis.residuals(outcomes)

    def errors(self, outcomes: Floats, clusters: Clusters, power: float) -> Floats:
        return self.basis.errors(outcomes, clusters, power)

    def predict(self, outcomes: Floats, columns: TermMatrix) -> Floats:
        return self.basis.predict(outcomes, columns.dense)

    def loadings(self, amounts: Floats, columns: TermMatrix) -> Floats:
        """The weight of each outcome in `amounts @ predict(outcomes, columns)`."""
        return self.basis.loadings(amounts.sum(), amounts @ columns.dense)


@dataclass(frozen=True)
class _Groups:
    """The levels, and last the rows that have none of them."""

    codes: Codes
    weights: Floats
    count: int

    @cached_property
    def shares(self) -> Floats:
        return np.asarray(np.bincount(self.codes, self.weights, self.count))

    @cached_property
    def inverses(self) -> Floats:
        return np.asarray(1 / np.where(self.shares > 0, self.shares, np.inf))

    def means(self, values: Floats) -> Floats:
        return np.bincount(self.codes, self.weights * values, self.count) * self.inverses


@dataclass(frozen=True)
class _Absorbing(Regression):
    """`basis` is of the dense columns less `means`. A level with no rows has the mean effect."""

    groups: _Groups
    means: Floats

    @property
    def rank(self) -> int:
        return super().rank + int(np.count_nonzero(self.groups.shares)) - 1

    @property
    def design(self) -> TermMatrix:
        groups = self.groups
        codes, owners = (groups.codes.astype(np.uint32),), np.zeros(groups.count - 1, np.intp)
        return TermMatrix(self.basis.values, codes, owners, np.sqrt(groups.inverses[:-1]))

    def _within(self, outcomes: Floats) -> Floats:
        return outcomes - self.groups.means(outcomes)[self.groups.codes]

    def residuals(self, outcomes: Floats) -> Floats:
        return self.basis.residuals(self._within(outcomes))

    def errors(self, outcomes: Floats, clusters: Clusters, power: float) -> Floats:
        groups, weights, residuals = self.groups, self.basis.weights, self.residuals(outcomes)
        # The levels' leverage includes the constant's.
        if clusters is None:
            leverages = self.basis.leverages() + weights * groups.inverses[groups.codes]
            return residuals * inflation(leverages, power)
        # The two corrections are added. That is exact for levels within clusters, and otherwise
        # leaves out only the product of the two leverages.
        errors = cluster_errors(self.basis.values[:, 1:], weights, residuals, clusters, power)
        labels, codes = np.unique_inverse(clusters * groups.count + groups.codes)
        cells = _Groups(codes, weights, len(labels))
        gains = inflation(cells.shares * groups.inverses[labels % groups.count], power) - 1
        return np.asarray(errors + (gains * cells.means(residuals))[codes])

    def predict(self, outcomes: Floats, columns: TermMatrix) -> Floats:
        groups, columns = self.groups, columns.with_one_category()
        slopes = self.basis.slopes(self._within(outcomes))
        effects = groups.means(outcomes) - self.means @ slopes
        effects[groups.shares == 0] = groups.shares @ effects
        return np.asarray(columns.dense @ slopes + effects[columns.codes[0]])

    def loadings(self, amounts: Floats, columns: TermMatrix) -> Floats:
        groups, columns = self.groups, columns.with_one_category()
        totals, is_lacking = (
            np.bincount(columns.codes[0], amounts, groups.count),
            groups.shares == 0,
        )
        totals = np.where(is_lacking, 0, totals + totals[is_lacking].sum() * groups.shares)
        within = self.basis.loadings(0.0, amounts @ columns.dense - totals @ self.means)
        return np.asarray(within + groups.weights * (totals * groups.inverses)[groups.codes])
