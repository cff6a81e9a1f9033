"""Fits penalised splines, and chooses their smoothness."""

from collections.abc import Callable, Sequence
from itertools import pairwise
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
        self, smoothing: Floats, solution: Floats, n_rounds: int
    ) -> tuple[Floats, Floats, Hessian]:
        """Fellner and Schall's updates, which climb the restricted likelihood from this start."""
        smoothing = smoothing.copy()
        blocks = [slice(*ends) for ends in pairwise(self.edges)]
        low, high = _SMOOTHING_RANGE
        if self.is_dense.sum() > _CROWDED * len(self.target):
            low = _CROWDED_SMOOTHING
        for round_ in range(n_rounds):
            if round_ == 0 or self.objective.loss != "squared":
                hessian = self.hessian(self.weights, solution)
            penalty = self.penalty(smoothing)
            solution = self._step(self.weights, penalty, hessian.solver(penalty), solution)[0]
            freedom = hessian.freedom(penalty)
            noise = self._noise(solution, freedom.sum())
            pulls = self._pulls(self.weights, solution)
            for position, (block, basis) in enumerate(zip(blocks, self.bases, strict=True)):
                roughness = max(solution[block] @ (basis.penalty @ solution[block]), 1e-30)
                inflation = design_effect(basis.matrix, pulls, self.groups)
                smoothing[position] = inflation * noise * freedom[block].sum() / roughness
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

    def penalty(self, smoothing: Floats) -> Any:
        blocks = (value * basis.penalty for value, basis in zip(smoothing, self.bases, strict=True))
        return sparse.block_diag([sparse.csr_array([[_SMOOTHING_RANGE[0]]]), *blocks], "csr")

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

        step = solver(self.design.sums(self._pulls(weights, solution)) - penalty @ solution)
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
