"""Pilot bags: a few groves whose errors on rows they never saw foretell a whole ensemble's.

Out-of-bag rows will not do, because a bag redraws its bootstrap and earlier layers saw them.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from groves.data.vectors import Floats
from groves.trees.engine import NO_ROWS, Rows
from groves.trees.settings import Settings

N_FOLDS = 5
_MIN_BAGS = 4
_CAUTION = 2


@dataclass(frozen=True)
class Fold:
    """Rows that `n_bags` pilots never see. They are `held_out` of the training rows, or extra."""

    rows: Rows
    held_out: NDArray[np.uint32]
    n_bags: int


@dataclass(frozen=True)
class Error:
    """The mean squared error of B bags is `bias + variance / B`."""

    bias: float
    variance: float
    # The standard error of `bias` that comes from having only a few pilots.
    noise: float

    @classmethod
    def measure(cls, folds: list[Fold], predictions: list[Floats]) -> "Error":
        """`predictions` has, for each fold, one row per pilot."""
        bias = variance = noise = total_weight = 0.0
        for fold, predicted in zip(folds, predictions, strict=True):
            weights = (
                np.ones(predicted.shape[1]) if fold.rows.weights is None else fold.rows.weights
            )
            spread = predicted.var(axis=0, ddof=min(1, fold.n_bags - 1))
            errors = (predicted.mean(axis=0) - fold.rows.target) ** 2
            bias += float((weights * (errors - spread / fold.n_bags)).sum())
            variance += float((weights * spread).sum())
            noise += 4 * float((weights**2 * errors * spread).sum()) / fold.n_bags
            total_weight += float(weights.sum())
        return cls(*(total / total_weight for total in (max(bias, 0), variance, math.sqrt(noise))))

    def rmse(self, n_bags: int) -> float:
        return math.sqrt(self.bias + self.variance / n_bags)

    def cautious_rmse(self, n_bags: int) -> float:
        """What settings are ranked by: the least of many noisy estimates is mostly a lucky one."""
        return math.sqrt(self.bias + _CAUTION * self.noise + self.variance / n_bags)

    def bags_needed(self, tolerance: float, max_bags: int) -> int:
        """The fewest bags, in fours, whose RMSE is within `tolerance` of infinitely many."""
        allowance = 2 * tolerance * self.bias
        if self.variance > allowance * max_bags:
            return max_bags
        return max(_MIN_BAGS, 4 * math.ceil(self.variance / allowance / 4) if allowance else 0)


def make_folds(rows: Rows, evaluation: Rows | None, settings: Settings, seed: int) -> list[Fold]:
    """Folds for the search; none if the rows are too few to hold any out."""
    n_rows, effort = rows.table.n_rows, settings.effort
    n_pilots = effort.n_pilots(n_rows)
    if evaluation is not None:
        # The published modes score the very bags that make the model.
        n_bags = settings.n_bags if settings.training != "auto" else None
        return [Fold(evaluation, NO_ROWS, n_bags or n_pilots)]
    if n_rows < N_FOLDS:
        return []
    n_folds = min(N_FOLDS, math.ceil(effort.held_out_rows * N_FOLDS / n_rows))
    shuffled = np.random.default_rng(seed).permutation(np.arange(n_rows, dtype=np.uint32))
    held_out = [np.sort(part) for part in np.array_split(shuffled, N_FOLDS)[:n_folds]]
    return [Fold(rows.take(part), part, max(2, round(n_pilots / n_folds))) for part in held_out]
