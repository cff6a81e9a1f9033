"""The smooth additive model that all groves of a comparison start from.

Main effects are most of what trees spend their splits on, and where features are correlated a
restriction makes even those harder to fit, which would pass for an interaction. Fitting them
first, exactly, leaves the trees little else than interactions. It keeps every restriction.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from groves.data.vectors import Floats
from groves.discovery.blas import one_thread
from groves.discovery.crossfit import FeatureSet
from groves.discovery.hessian import Hessian
from groves.discovery.splines import Basis, make_basis, make_steps, make_surface
from groves.discovery.subject import RowNumbers, Subject
from groves.trees.engine import Rows

_SIZE_RANGE, _TOTAL_SIZE = (8, 32), 800
# Knots on each side of a surface: about the fourth root of the rows, within this range.
_SURFACE_RANGE = (5, 7)
_SMOOTHING_ROUNDS, _SMOOTHING_RANGE = 8, (1e-4, 1e7)
# With this many columns for each row, the estimate of the noise can spiral to 0 and take the
# smoothing with it, so that has a higher floor.
_CROWDED, _CROWDED_SMOOTHING = 0.75, 1.0
# Levels seen once get effects of their own, unless they hold this share of the rows.
_MOSTLY_LONE = 0.7
_MAX_STEPS, _STEPS_PER_HESSIAN, _MAX_HALVINGS = 24, 4, 20
# A step that lowers the objective by less than this share is the last.
_TOLERANCE = 1e-7
# How far a likelihood's additive score may lie from the baseline.
_MAX_SCORE = 15.0


@dataclass(frozen=True)
class Additive:
    """Penalised splines, each feature with its own smoothness."""

    rows: Rows
    bases: Sequence[Basis]
    # The feature or the pair of each basis. A number with a jagged effect has two.
    owners: Sequence[int | FeatureSet]
    smoothing: Floats
    # Fitted to all rows: the intercept, and then a block for each basis.
    coefficients: Sequence[Floats]

    @classmethod
    def fit(cls, subject: Subject) -> "Additive":
        rows, features = subject.rows, range(len(subject.names))
        size = int(np.clip(_TOTAL_SIZE // len(features), *_SIZE_RANGE))
        bases = [
            make_basis(_encoded(subject, one), subject.is_categorical(one), size)
            for one in features
        ]
        smooth = cls._of(rows, bases, features)
        pulls = subject.weights * smooth.residuals()
        n_units = subject.n_rows if rows.groups is None else int(rows.groups.max()) + 1
        numbers = [one for one in features if not subject.is_categorical(one)]
        steps = {
            one: basis
            for one in numbers
            if (basis := make_steps(subject.encoded(one), pulls, n_units))
        }
        return cls._of(rows, [*bases, *steps.values()], [*features, *steps]) if steps else smooth

    @classmethod
    def _of(
        cls, rows: Rows, bases: Sequence[Basis], owners: Sequence[int | FeatureSet]
    ) -> "Additive":
        system = _System(rows, bases)
        with one_thread():
            smoothing, coefficients = system.choose_smoothing()
        return cls(rows, bases, owners, smoothing, np.split(coefficients, system.edges[:-1]))

    def select(self, features: Sequence[int | FeatureSet]) -> "Additive":
        kept = [position for position, owner in enumerate(self.owners) if owner in features]
        blocks = [self.coefficients[0], *(self.coefficients[1 + one] for one in kept)]
        bases, owners = [self.bases[one] for one in kept], [self.owners[one] for one in kept]
        return Additive(self.rows, bases, owners, self.smoothing[kept], blocks)

    @property
    def pairs(self) -> list[FeatureSet]:
        return [owner for owner in self.owners if isinstance(owner, tuple)]

    def with_pairs(self, subject: Subject, pairs: Sequence[FeatureSet]) -> "Additive":
        """With a smooth surface for each of these pairs of the subject's features."""
        size = int(np.clip(subject.n_rows**0.25 - 1, *_SURFACE_RANGE))
        sides = {
            one: make_basis(subject.encoded(one), subject.is_categorical(one), size)
            for one in {one for pair in pairs for one in pair}
        }
        surfaces = [make_surface(sides[first], sides[second]) for first, second in pairs]
        return self._of(self.rows, [*self.bases, *surfaces], [*self.owners, *pairs])

    def without(self, pair: FeatureSet) -> "Additive":
        """Smoothness is chosen anew, so that the rest are free to take over from that surface."""
        rest = self.select([owner for owner in self.owners if owner != pair])
        return self._of(self.rows, rest.bases, rest.owners)

    def residuals(self) -> Floats:
        objective = self.rows.objective
        return self.rows.target - objective.means(objective.baselines[0] + self.fitted())

    def offsets(self, folds: Sequence[RowNumbers]) -> list[Floats]:
        """For each fold, every row's offset plus its score in a model that never saw the fold."""
        system, results = _System(self.rows, self.bases), []
        for fold in folds:
            weights = system.weights.copy()
            weights[fold] = 0
            with one_thread():
                solution = system.solve(weights, self.smoothing, np.concatenate(self.coefficients))
            results.append(self._with_given_offsets(system.matrix @ solution))
        return results

    def fitted(self) -> Floats:
        """As `offsets`, in the model of all rows."""
        matrix = _System(self.rows, self.bases).matrix
        return self._with_given_offsets(matrix @ np.concatenate(self.coefficients))

    def _with_given_offsets(self, scores: Floats) -> Floats:
        if self.rows.objective.loss != "squared":
            scores = np.clip(scores, -_MAX_SCORE, _MAX_SCORE)
        return scores if self.rows.offsets is None else scores + self.rows.offsets


def _encoded(subject: Subject, feature: int) -> NDArray[Any]:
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


class _System:
    """Minimises the weighted deviance plus each feature's smoothing times its roughness."""

    def __init__(self, rows: Rows, bases: Sequence[Basis]) -> None:
        self.objective, self.target, self.bases = rows.objective, rows.target, bases
        self.starts = rows.scores_without_trees()[0]
        weights = np.ones(len(rows.target)) if rows.weights is None else rows.weights
        self.weights = weights / weights.mean()
        ones = sparse.csr_array(np.ones((len(weights), 1)))
        self.matrix = sparse.hstack([ones, *(basis.matrix for basis in bases)], "csr")
        self.edges = np.cumsum([1, *(basis.width for basis in bases)])
        self.is_dense = np.concatenate(
            [[True], *(np.arange(one.width) < one.n_dense for one in bases)]
        )

    def choose_smoothing(self) -> tuple[Floats, Floats]:
        """Fellner and Schall's updates, which climb the restricted likelihood."""
        smoothing, solution = np.ones(len(self.bases)), np.zeros(self.edges[-1])
        blocks = [slice(*ends) for ends in pairwise(self.edges)]
        low, high = _SMOOTHING_RANGE
        if self.is_dense.sum() > _CROWDED * len(self.target):
            low = _CROWDED_SMOOTHING
        for round_ in range(_SMOOTHING_ROUNDS):
            if round_ == 0 or self.objective.loss != "squared":
                hessian = self._hessian(self.weights, solution)
            penalty = self._penalty(smoothing)
            solution = self._step(self.weights, penalty, hessian.solver(penalty), solution)[0]
            freedom = hessian.freedom(penalty)
            noise = self._noise(solution, freedom.sum())
            for position, (block, basis) in enumerate(zip(blocks, self.bases, strict=True)):
                roughness = solution[block] @ (basis.penalty @ solution[block])
                smoothing[position] = noise * freedom[block].sum() / max(roughness, 1e-30)
            smoothing = np.clip(smoothing, low, high)
        return smoothing, solution

    def solve(self, weights: Floats, smoothing: Floats, solution: Floats) -> Floats:
        penalty = self._penalty(smoothing)
        for step in range(_MAX_STEPS):
            if step % _STEPS_PER_HESSIAN == 0:
                solver = self._hessian(weights, solution).solver(penalty)
            solution, gain = self._step(weights, penalty, solver, solution)
            if gain < _TOLERANCE or self.objective.loss == "squared":
                break
        return solution

    def _scores(self, solution: Floats) -> Floats:
        return np.asarray(self.starts + self.matrix @ solution)

    def _penalty(self, smoothing: Floats) -> Any:
        blocks = (value * basis.penalty for value, basis in zip(smoothing, self.bases, strict=True))
        return sparse.block_diag([sparse.csr_array([[_SMOOTHING_RANGE[0]]]), *blocks], "csr")

    def _hessian(self, weights: Floats, solution: Floats) -> Hessian:
        masses = weights * self.objective.curvatures(self.objective.means(self._scores(solution)))
        return Hessian(self.matrix, self.is_dense, masses)

    def _step(
        self, weights: Floats, penalty: Any, solver: Callable[[Floats], Floats], solution: Floats
    ) -> tuple[Floats, float]:
        """A Newton step, halved until it helps, and the share of the objective that it gains."""

        def objective(point: Floats) -> float:
            with np.errstate(over="ignore", invalid="ignore"):
                deviances = self.objective.deviances(self.target[None], self._scores(point)[None])
                return float(weights @ deviances + point @ (penalty @ point))

        pulls = weights * (self.target - self.objective.means(self._scores(solution)))
        step = solver(self.matrix.T @ pulls - penalty @ solution)
        before = objective(solution)
        for _ in range(_MAX_HALVINGS):
            if (after := objective(solution + step)) < before:
                return solution + step, 1 - after / before
            step /= 2
        return solution, 0.0

    def _noise(self, solution: Floats, freedom: float) -> float:
        if self.objective.loss == "logistic":
            return 1.0
        means = self.objective.means(self._scores(solution))
        spread = self.weights @ (self.target - means) ** 2
        unexplained = max(1 - freedom / len(means), 0.1)
        return float(spread / (self.weights @ self.objective.curvatures(means)) / unexplained)
