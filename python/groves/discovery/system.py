"""Fits penalised splines, and chooses their smoothness."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from groves.data.vectors import Floats
from groves.discovery.grouping import design_effect
from groves.discovery.hessian import Design, Hessian
from groves.discovery.splines import Basis
from groves.trees.engine import Rows

_SMOOTHING_RANGE = (1e-4, 1e7)
# With this many columns for each row, the estimate of the noise can spiral to 0 and take the
# smoothing with it, so that has a higher floor.
_CROWDED, _CROWDED_SMOOTHING = 0.75, 1.0
_MAX_STEPS, _STEPS_PER_HESSIAN, _MAX_HALVINGS = 24, 4, 20
# A step that lowers the objective by less than this share is the last.
_TOLERANCE = 1e-7
# A step that promises less than this share cannot be seen to help, however often it is halved.
_ROUNDING = 1e-13


class System:
    """Minimises the weighted deviance plus each feature's smoothing times its roughness.

    Only the last basis may be an array, and not sparse.
    """

    def __init__(self, rows: Rows, bases: Sequence[Basis], splines: Any = None) -> None:
        """`splines` are the intercept and the sparse bases side by side, if that is at hand."""
        self.objective, self.target, self.bases = rows.objective, rows.target, bases
        self.starts, self.groups = rows.scores_without_trees()[0], rows.groups
        weights = np.ones(len(rows.target)) if rows.weights is None else rows.weights
        self.weights = weights / weights.mean()
        matrices = [basis.matrix for basis in bases if sparse.issparse(basis.matrix)]
        if splines is None:
            splines = sparse.hstack(
                [sparse.csr_array(np.ones((len(weights), 1))), *matrices], "csr"
            )
        products = bases[-1].matrix if len(matrices) < len(bases) else np.empty((len(weights), 0))
        self.design = Design(splines, products)
        self.edges = np.cumsum([1, *(basis.width for basis in bases)])
        self.is_dense = np.concatenate(
            [[True], *(np.arange(one.width) < one.n_dense for one in bases)]
        )

    def blocks(self, by_column: NDArray[Any]) -> list[NDArray[Any]]:
        return np.split(by_column, self.edges[:-1])

    def choose_smoothing(
        self, smoothing: Floats, solution: Floats, n_rounds: int, hessian: Hessian
    ) -> tuple[Floats, Floats, Hessian]:
        """Fellner and Schall's updates, which climb the restricted likelihood from this start and
        a Hessian near it."""
        low, high = _SMOOTHING_RANGE
        if self.is_dense.sum() > _CROWDED * len(self.target):
            low = _CROWDED_SMOOTHING
        for round_ in range(n_rounds):
            if round_ and self.objective.loss != "squared":
                hessian = self.hessian(self.weights, solution)
            penalty = self.penalty(smoothing)
            solver = hessian.solver(penalty)
            solution = self._step(self.weights, penalty, solver, solution)[0]
            freedom = solver.freedom()
            noise = self._noise(solution, freedom.sum())
            roughness = self._by_basis(solution * (self._roughness @ solution))
            smoothing = noise * self._by_basis(freedom) / np.maximum(roughness, 1e-30)
            if self.groups is not None:
                pulls = self._pulls(self.weights, solution)
                smoothing *= [design_effect(one.matrix, pulls, self.groups) for one in self.bases]
            smoothing = np.clip(smoothing, low, high)
        return smoothing, solution, hessian

    def solve(
        self, weights: Floats, smoothing: Floats, solution: Floats, hessian: Hessian
    ) -> Floats:
        """Starts from this solution, and a Hessian near it."""
        penalty = self.penalty(smoothing)
        for step in range(_MAX_STEPS):
            if step % _STEPS_PER_HESSIAN == 0:
                solver = (self.hessian(weights, solution) if step else hessian).solver(penalty)
            solution, gain = self._step(weights, penalty, solver, solution)
            # The start saw the rows that now have no weight, so an inexact step would leak them.
            if gain < _TOLERANCE or (self.objective.loss == "squared" and self.is_dense.all()):
                break
        return solution

    def _scores(self, solution: Floats) -> Floats:
        return np.asarray(self.starts + self.design.scores(solution))

    def _pulls(self, weights: Floats, solution: Floats) -> Floats:
        return weights * (self.target - self.objective.means(self._scores(solution)))

    def _by_basis(self, by_column: Floats) -> Floats:
        return np.array([block.sum() for block in self.blocks(by_column)[1:]])

    def penalty(self, smoothing: Floats) -> Any:
        by_column = np.repeat([_SMOOTHING_RANGE[0], *smoothing], np.diff(self.edges, prepend=0))
        penalty = self._roughness.copy()
        penalty.data *= by_column[penalty.indices]
        return penalty

    @cached_property
    def _roughness(self) -> Any:
        """The penalty with every smoothing at 1. SciPy's `block_diag` is slow for many blocks."""
        blocks = [sparse.eye_array(1, format="csr"), *(one.penalty for one in self.bases)]
        values = np.concatenate([one.data for one in blocks])
        columns = [one.indices + at for one, at in zip(blocks, [0, *self.edges], strict=False)]
        ends = np.cumsum(np.concatenate([[0], *(np.diff(one.indptr) for one in blocks)]))
        return sparse.csr_array((values, np.concatenate(columns), ends), (self.edges[-1],) * 2)

    def hessian(self, weights: Floats, solution: Floats) -> Hessian:
        masses = weights * self.objective.curvatures(self.objective.means(self._scores(solution)))
        return Hessian.of(self.design, self.is_dense, masses)

    def _step(
        self, weights: Floats, penalty: Any, solver: Callable[[Floats], Floats], solution: Floats
    ) -> tuple[Floats, float]:
        """A Newton step, halved until it helps, and the share of the objective that it gains."""

        def objective(point: Floats) -> float:
            with np.errstate(over="ignore", invalid="ignore"):
                deviances = self.objective.deviances(self.target[None], self._scores(point)[None])
                return float(weights @ deviances + point @ (penalty @ point))

        gradient = self.design.sums(self._pulls(weights, solution)) - penalty @ solution
        step = solver(gradient)
        if not step.any():
            return solution, 0.0
        before = objective(solution)
        for _ in range(_MAX_HALVINGS):
            if (after := objective(solution + step)) < before:
                return solution + step, 1 - after / before
            if step @ gradient < _ROUNDING * before:
                break
            step /= 2
        return solution, 0.0

    def _noise(self, solution: Floats, freedom: float) -> float:
        if self.objective.loss == "logistic":
            return 1.0
        means = self.objective.means(self._scores(solution))
        spread = self.weights @ (self.target - means) ** 2
        unexplained = max(1 - freedom / len(means), 0.1)
        return float(spread / (self.weights @ self.objective.curvatures(means)) / unexplained)
