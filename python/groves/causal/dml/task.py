"""A nuisance in the form that the lasso and the groves work on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from groves.causal.dml.splits import Fold
from groves.data.vectors import Floats
from groves.trees.objective import Objective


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

    def residuals(self, scores: Floats) -> tuple[Floats, Floats]:
        """Also the loss's curvature in each row."""
        means = self.objective.means(scores[None])
        return self.target - means[0], np.maximum(self.objective.curvatures(means)[0], 1e-6)

    def loss(self, scores: Floats) -> float:
        return float(self.weights @ self.objective.deviances(self.target[None], scores[None]))
