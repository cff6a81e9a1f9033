"""The smooth additive model that all groves of a comparison start from.

Main effects are most of what trees spend their splits on, and where features are correlated a
restriction makes even those harder to fit, which would pass for an interaction. Fitting them
first, exactly, leaves the trees little else than interactions. It keeps every restriction.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from groves.blas import one_thread
from groves.data.vectors import Floats
from groves.discovery.hessian import Design, Hessian
from groves.discovery.splines import Basis, make_basis, make_steps
from groves.discovery.subject import RowNumbers, Subject
from groves.discovery.system import System
from groves.resources import require_memory
from groves.trees.engine import Rows

_SIZE_RANGE, _TOTAL_SIZE = (8, 32), 800
# Smoothness takes this many rounds, and fewer to follow when products come or go.
_SMOOTHING_ROUNDS, _ADJUSTING_ROUNDS = 8, 3
# Levels seen once get effects of their own, unless they hold this share of the rows.
_MOSTLY_LONE = 0.7
# How far a likelihood's additive score may lie from the baseline.
_MAX_SCORE = 15.0
# For each row and feature: its splines twice over, and its factors in products.
_CELL_BYTES = 100


@dataclass(frozen=True)
class Additive:
    """Penalised splines, each feature with its own smoothness."""

    rows: Rows
    system: System
    # The feature of each basis; a number with a jagged effect has two. Products are one more
    # basis, the last.
    owners: Sequence[int]
    smoothing: Floats
    # Fitted to all rows: the intercept, and then a block for each basis.
    coefficients: Floats
    hessian: Hessian
    product_names: Sequence[Hashable] = ()
    # The model that this is a part of, and its columns there. Parts share its folds' Hessians.
    whole: tuple[Additive, NDArray[np.intp]] | None = None
    _by_fold: dict[bytes, Hessian] = field(default_factory=dict, init=False)

    @classmethod
    def fit(cls, subject: Subject) -> Additive:
        rows, features = subject.rows, range(len(subject.names))
        require_memory(
            _CELL_BYTES * subject.n_rows * len(features),
            f"Comparing models of {len(features):,} features on {subject.n_rows:,} rows",
            "Use a sample, or fewer features.",
        )
        size = int(np.clip(_TOTAL_SIZE // len(features), *_SIZE_RANGE))
        bases = [
            make_basis(with_lone_levels(subject, one), subject.is_categorical(one), size)
            for one in features
        ]
        smooth = cls._of(rows, bases, features)
        pulls = smooth.pulls()
        numbers = [one for one in features if not subject.is_categorical(one)]
        steps = {
            one: basis
            for one in numbers
            if (basis := make_steps(subject.encoded(one), pulls, rows.groups))
        }
        return cls._of(rows, [*bases, *steps.values()], [*features, *steps]) if steps else smooth

    @classmethod
    def _of(cls, rows: Rows, bases: Sequence[Basis], owners: Sequence[int]) -> Additive:
        system = System(rows, bases)
        smoothing, solution = np.ones(len(bases)), np.zeros(system.edges[-1])
        with one_thread():
            hessian = system.hessian(system.weights, solution)
            fit = system.choose_smoothing(smoothing, solution, _SMOOTHING_ROUNDS, hessian)
        return cls(rows, system, owners, *fit)

    def select(self, features: Sequence[int]) -> Additive:
        """Its coefficients are only a start for `offsets`."""
        kept = [position for position, owner in enumerate(self.owners) if owner in features]
        blocks = self.system.blocks(np.arange(len(self.coefficients)))
        columns = np.concatenate([blocks[0], *(blocks[1 + one] for one in kept)])
        splines = self.system.design.splines[:, columns]
        system = System(self.rows, [self.system.bases[one] for one in kept], splines)
        hessian = self.hessian.select(system.design, columns)
        owners, coefficients = [self.owners[one] for one in kept], self.coefficients[columns]
        fit = (self.smoothing[kept], coefficients, hessian)
        return Additive(self.rows, system, owners, *fit, whole=(self, columns))

    def with_products(self, names: Sequence[Hashable], columns: Floats) -> Additive:
        """With these columns in place of any earlier ones. They share a ridge penalty.

        The earlier ones that stay come first, in their order.
        """
        n_own, ridge = len(self.owners), sparse.eye_array(len(names), format="csr")
        products = Basis(columns, ridge, len(names))
        own, earlier = np.split(self.coefficients, [self.system.edges[n_own]])
        known = dict(zip(self.product_names, earlier, strict=True))
        coefficients = np.append(own, [known.get(name, 0.0) for name in names])
        system = System(
            self.rows, [*self.system.bases[:n_own], products], self.system.design.splines
        )
        smoothing = np.append(self.smoothing[:n_own], 1.0)
        stay = [len(own) + at for at, name in enumerate(self.product_names) if name in names]
        common = Design(system.design.splines, columns[:, : len(stay)])
        hessian = self.hessian.select(common, np.array([*range(len(own)), *stay]))
        with one_thread():
            hessian = hessian.extended(system.design)
            fit = system.choose_smoothing(smoothing, coefficients, _ADJUSTING_ROUNDS, hessian)
        return Additive(self.rows, system, self.owners, *fit, names)

    def product_scores(self, used: NDArray[np.bool_]) -> Floats:
        return np.asarray(self.system.design.products @ (self.coefficients[-len(used) :] * used))

    def regress(self, columns: Floats) -> tuple[Floats, Floats]:
        return self.hessian.regress(columns, self.system.penalty(self.smoothing))

    def pulls(self) -> Floats:
        """Residuals times weights that have a mean of 1."""
        return np.asarray(self.system.weights * self.residuals())

    def residuals(self) -> Floats:
        objective = self.rows.objective
        return self.rows.target - objective.means(objective.baselines[0] + self.fitted())

    def offsets(self, folds: Sequence[RowNumbers]) -> list[Floats]:
        """For each fold, every row's offset plus its score in a model that never saw the fold."""
        with one_thread():
            scores = (self.system.design.scores(self.coefficients_without(one)) for one in folds)
            return list(map(self._with_given_offsets, scores))

    def coefficients_without(self, fold: RowNumbers) -> Floats:
        weights = self.system.weights.copy()
        weights[fold] = 0
        with one_thread():
            hessian = self._hessian_without(fold)
            return self.system.solve(weights, self.smoothing, self.coefficients, hessian)

    def _hessian_without(self, fold: RowNumbers) -> Hessian:
        if self.whole is None:
            return self.hessian.without(fold)
        whole, columns = self.whole
        if (key := fold.tobytes()) not in whole._by_fold:
            whole._by_fold[key] = whole._hessian_without(fold)
        return whole._by_fold[key].select(self.system.design, columns)

    def effect(self, feature: int, coefficients: Floats) -> Floats:
        """A category's part of each row's score."""
        position = self.owners.index(feature)
        own = self.system.blocks(coefficients)[1 + position]
        return np.asarray(self.system.bases[position].matrix @ own)

    def fitted(self) -> Floats:
        """As `offsets`, in the model of all rows."""
        with one_thread():
            return self._with_given_offsets(self.system.design.scores(self.coefficients))

    def _with_given_offsets(self, scores: Floats) -> Floats:
        if self.rows.objective.loss != "squared":
            scores = np.clip(scores, -_MAX_SCORE, _MAX_SCORE)
        return scores if self.rows.offsets is None else scores + self.rows.offsets


def with_lone_levels(subject: Subject, feature: int) -> NDArray[Any]:
    """Trees count levels seen once as missing. Merged like that, those rows would want other slopes
    for whatever differs by level, which would pass for an interaction."""
    codes = subject.encoded(feature)
    if not subject.is_categorical(feature):
        return codes
    is_null = pl.Series(subject.columns.values[feature]).is_null().to_numpy()
    lone, codes = np.flatnonzero((codes == 0) & ~is_null), codes.astype(np.intp)
    if len(lone) < _MOSTLY_LONE * len(codes):
        codes[lone] = codes.max() + 1 + np.arange(len(lone))
    return codes
