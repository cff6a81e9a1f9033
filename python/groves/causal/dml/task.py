"""A nuisance in the form that the lasso and the groves work on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from groves.causal.dml.splits import Fold
from groves.data.vectors import Floats
from groves.linear.engine import Rows
from groves.trees.objective import Objective

# These rows show a gain of a thousandth in the loss by eight standard errors.
_JUDGES = 250_000


@dataclass(frozen=True)
class Task:
    """`target` is in standard units, or 0 and 1 under logistic loss. The rest is a `Nuisance`'s."""

    target: Floats
    objective: Objective
    folds: Sequence[Fold]
    seed: int
    weights: Floats
    arms: Floats | None = None

    @property
    def is_logistic(self) -> bool:
        return self.objective.loss == "logistic"

    def sample(self, size: int) -> NDArray[np.intp]:
        """Of the rows with weight; but all of them if it would leave few of a rare class or arm."""
        rows = np.flatnonzero(self.weights)
        if len(rows) <= size:
            return rows
        sample = np.sort(np.random.default_rng(self.seed).choice(rows, size, replace=False))
        flags = (self.arms, self.target if self.is_logistic else None)
        is_even = all(0.05 < flag[sample].mean() < 0.95 for flag in flags if flag is not None)
        return sample if is_even else rows

    def judges(self) -> tuple[list[Rows], Task]:
        """Enough of each fold's held-out rows to compare models, and their task, in that order."""
        is_chosen = np.zeros(len(self.target), bool)
        is_chosen[self.sample(_JUDGES)] = True
        parts = [fold.held_out[is_chosen[fold.held_out]] for fold in self.folds]
        rows = np.concatenate(parts)
        weights = self.weights[rows] / self.weights[rows].sum()
        return parts, Task(self.target[rows], self.objective, (), self.seed, weights)

    def residuals(self, scores: Floats) -> tuple[Floats, Floats]:
        """Also the loss's curvature in each row."""
        means = self.objective.means(scores[None])
        return self.target - means[0], np.maximum(self.objective.curvatures(means)[0], 1e-6)

    def loss(self, scores: Floats) -> float:
        return float(self.weights @ self.objective.deviances(self.target[None], scores[None]))
