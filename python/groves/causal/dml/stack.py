"""Each fold's linear model, with trees on what it leaves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from groves.causal.dml.lasso import LinearFits
from groves.causal.dml.nuisance import own_arm
from groves.causal.dml.splits import gather
from groves.causal.dml.task import Task
from groves.causal.dml.trees import TreeFits
from groves.data.vectors import Floats
from groves.linear.engine import Rows

# The stretch, and the share of the loss that it may add, are capped.
_MAX_STRETCH, _MAX_STRETCH_COST = 1.25, 0.1
# Optimism overlooks what trees are too stiff to fit, in training too.
_OVERLOOKED = 1.25


@dataclass(frozen=True)
class Stack:
    task: Task
    linear: LinearFits
    trees: TreeFits
    # By fold and row. They count with the linear model, since they need no stretching.
    surfaces: Floats | None = None

    @property
    def held_out_rows(self) -> list[Rows]:
        return [fold.held_out for fold in self.task.folds]

    def scores(self, parts: Sequence[Rows], arm: float | None = None) -> list[Floats]:
        """Each fold's, for its part of the rows."""
        starts, trees = self._starts(parts, arm), self.trees.scores(parts, arm)
        return list(map(np.add, starts, trees, strict=True))

    def _starts(self, parts: Sequence[Rows], arm: float | None) -> list[Floats]:
        lines = self.linear.scores(parts, arm)
        if self.surfaces is None:
            return lines
        return [
            line + own[rows] for line, own, rows in zip(lines, self.surfaces, parts, strict=True)
        ]

    def held_out(self) -> tuple[Floats, Floats]:
        """The linear and the trees' scores, with a row for each arm or just one."""
        arms: Sequence[float | None] = (None,) if self.task.arms is None else (0.0, 1.0)
        linear, trees = (
            np.array([gather(self.task.folds, scores(self.held_out_rows, arm)) for arm in arms])
            for scores in (self._starts, self.trees.scores)
        )
        return linear, trees

    def stretched(self, driver_residuals: Sequence[Floats]) -> Floats:
        """Held-out scores, with the trees' part scaled up to undo its shrinkage.

        An effect's bias is the covariance of two models' errors. Models that predict best both
        shrink towards a line, so their errors agree. If the trees explain a variance G and miss M,
        they hold about G / (G + M) of the truth, and 1 + M/G times them holds all of it, with noise
        that averages out. M is estimated by how much closer they come to rows that they saw.
        """
        task, (linear, trees) = self.task, self.held_out()
        if not trees.any():
            return linear
        own = own_arm(trees, task.arms)
        residuals, curvatures = task.residuals(own_arm(linear, task.arms) + own)
        stride = max(len(task.folds) - 1, 1)
        seen = [fold.training[k % stride :: stride].copy() for k, fold in enumerate(task.folds)]
        rows, fitted = np.concatenate(seen), np.concatenate(self.trees.scores(seen))
        missed = float(np.average((fitted - own[rows]) * residuals[rows], 0, task.weights[rows]))
        gained = max(float(task.weights @ (curvatures * own**2)), 1e-300)
        noise = 1.0 if task.is_logistic else task.weights @ residuals**2
        stretch = min(
            _OVERLOOKED * max(missed, 0) / gained,
            math.sqrt(_MAX_STRETCH_COST * noise / gained),
            _MAX_STRETCH,
        )
        shared = trees.mean(axis=0) - task.weights @ trees.mean(axis=0)
        stretch *= _relevance(np.array(driver_residuals) * (task.weights * curvatures * shared))
        return np.asarray(linear + (1 + stretch) * trees)


def _relevance(pulls: Floats) -> float:
    """A stretch moves the estimate by the sum of `pulls`, which has a row per driver. The part of
    that sum which chance explains would only add noise."""
    signals, noises = pulls.sum(axis=1) ** 2, np.sum(pulls**2, axis=1)
    return float(np.max(1 - noises / np.maximum(signals, 1e-300), initial=0))
