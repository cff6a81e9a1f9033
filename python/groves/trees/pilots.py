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
_MIN_HELD_OUT_ROWS = 500
# More would sharpen the estimates little, and cost memory.
_MAX_FOLD_ROWS = 50_000
# With fewer, two pilots that blunder on the same row sway the whole estimate.
_PILOTS_PER_FOLD = 4
# Standard errors added to an estimate before it is ranked.
_CAUTION = 2
_CAPPED_ROWS = 5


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

    def rmse(self, n_bags: int) -> float:
        return math.sqrt(self.bias + self.variance / n_bags)

    def bags_needed(self, tolerance: float, max_bags: int) -> int:
        """The fewest bags, in fours, whose RMSE is within `tolerance` of infinitely many."""
        allowance = 2 * tolerance * self.bias
        if self.variance > allowance * max_bags:
            return max_bags
        return max(_MIN_BAGS, 4 * math.ceil(self.variance / allowance / 4) if allowance else 0)


@dataclass(frozen=True)
class Losses:
    """Per held-out row: the pilots' mean's squared error, their variance, and their number."""

    errors: Floats
    spreads: Floats
    n_pilots: Floats
    # These sum to 1.
    weights: Floats

    @classmethod
    def measure(cls, folds: list[Fold], predictions: list[Floats]) -> "Losses":
        """`predictions` has, for each fold, one row per pilot."""
        parts = []
        for fold, predicted in zip(folds, predictions, strict=True):
            ones = np.ones(predicted.shape[1])
            errors = (predicted.mean(axis=0) - fold.rows.target) ** 2
            spreads = predicted.var(axis=0, ddof=min(1, fold.n_bags - 1))
            weights = ones if fold.rows.weights is None else fold.rows.weights
            parts.append((errors, spreads, ones * fold.n_bags, weights))
        errors, spreads, n_pilots, weights = map(np.concatenate, zip(*parts, strict=True))
        return cls(errors, spreads, n_pilots, weights / weights.sum())

    def error(self) -> Error:
        return self._error(self.weights)

    def cautious_error(self) -> Error:
        """What settings are ranked by: the least of many noisy estimates is mostly a lucky one.

        The few worst rows are capped, and the noise from having few pilots counts against a cell.
        """
        sizes = self.weights * (self.errors + self.spreads)
        rank = 1 + min(_CAPPED_ROWS, len(sizes) // 200)
        cap = np.partition(sizes, -rank)[-rank]
        weights = self.weights * np.divide(cap, sizes, out=np.ones_like(sizes), where=sizes > cap)
        noise = 2 * math.sqrt(np.sum(weights**2 * self.errors * self.spreads / self.n_pilots))
        error = self._error(weights)
        return Error(error.bias + _CAUTION * noise, error.variance)

    def _error(self, weights: Floats) -> Error:
        bias = np.sum(weights * (self.errors - self.spreads / self.n_pilots))
        return Error(max(float(bias), 0.0), float(np.sum(weights * self.spreads)))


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
    wanted = math.ceil(effort.held_out_rows * N_FOLDS / n_rows)
    needed = math.ceil(_MIN_HELD_OUT_ROWS * N_FOLDS / n_rows)
    n_folds = min(N_FOLDS, wanted, max(needed, n_pilots // _PILOTS_PER_FOLD))
    shuffled = np.random.default_rng(seed).permutation(np.arange(n_rows, dtype=np.uint32))
    held_out = [
        np.sort(part[:_MAX_FOLD_ROWS]) for part in np.array_split(shuffled, N_FOLDS)[:n_folds]
    ]
    return [Fold(rows.take(part), part, max(2, round(n_pilots / n_folds))) for part in held_out]
