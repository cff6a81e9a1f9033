"""Pilot bags: a few groves whose errors on rows they never saw foretell a whole ensemble's.

Out-of-bag rows will not do, because a bag redraws its sample and earlier trees saw them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from groves._core import Grove
from groves.data.folds import deal_folds
from groves.data.vectors import Floats, effective_size
from groves.trees.calibration import Calibration, calibrate
from groves.trees.engine import NO_ROWS, Rows
from groves.trees.settings import MIN_BAGS, Settings

N_FOLDS = 5
_MIN_HELD_OUT_ROWS = 500
# More would sharpen the estimates little, and cost memory.
_MAX_FOLD_ROWS, _MAX_FOLD_SCORES = 50_000, 1_000_000
# With fewer, two pilots that blunder on the same row sway the whole estimate.
_PILOTS_PER_FOLD = 4
# What a group, or a row outside the commonest class, counts for where those limit the evidence.
_ROWS_PER_UNIT = 4
# A long table's paths are compared on one of several equal parts, of at least this many rows.
_SAMPLE_ROWS, _MIN_PARTS, _MAX_PARTS = 100_000, 3, 8


@dataclass(frozen=True)
class Fold:
    """Rows that `n_bags` pilots never see. They are `held_out` of the training rows, or extra."""

    rows: Rows
    held_out: NDArray[np.uint32]
    n_bags: int


@dataclass(frozen=True)
class Error:
    """The mean deviance of B bags is `bias + variance / B`. Its root is the RMSE, or its like."""

    bias: float
    variance: float

    def rmse(self, n_bags: int) -> float:
        return math.sqrt(self.bias + self.variance / n_bags)

    def bags_needed(self, tolerance: float, max_bags: int) -> int:
        """The fewest bags, in fours, whose deviance is within `tolerance` of infinitely many."""
        allowance = tolerance * self.bias
        if self.variance > allowance * max_bags:
            return max_bags
        return max(MIN_BAGS, 4 * math.ceil(self.variance / allowance / 4) if allowance else 0)


@dataclass(frozen=True)
class Losses:
    """Per held-out row: the deviance of the pilots' mean, what their variance adds to one pilot's,
    and their number."""

    errors: Floats
    spreads: Floats
    n_pilots: Floats
    # These sum to 1.
    weights: Floats

    def error(self) -> Error:
        bias = np.sum(self.weights * (self.errors - self.spreads / self.n_pilots))
        return Error(max(float(bias), 0.0), float(np.sum(self.weights * self.spreads)))

    def cautious_error(self) -> Error:
        """What settings are ranked by: the least of many noisy estimates is mostly a lucky one.

        So the standard error that comes from having few pilots counts against a cell.
        """
        noise = 2 * math.sqrt(np.sum(self.weights**2 * self.errors * self.spreads / self.n_pilots))
        error = self.error()
        return Error(error.bias + noise, error.variance)


class Examiner:
    """Scores pilots on the rows of their folds."""

    def __init__(self, folds: list[Fold], calibrates: bool) -> None:
        self.folds, self.calibrates = folds, calibrates
        self.objective = folds[0].rows.objective
        parts = [fold.rows for fold in folds]
        self.observed = self.objective.observed(np.concatenate([rows.target for rows in parts]))
        self.starts = np.hstack([rows.scores_without_trees() for rows in parts])
        self.n_pilots = np.repeat(
            [float(fold.n_bags) for fold in folds], [rows.table.n_rows for rows in parts]
        )
        weights = np.concatenate(
            [np.ones(len(rows.target)) if rows.weights is None else rows.weights for rows in parts]
        )
        self.weights = weights / weights.sum()
        self.n_effective = min(effective_size(self.weights), sum(map(_independent_rows, parts)))

    def measure(
        self, pilots: Sequence[Grove], n_bags: int, n_threads: int
    ) -> tuple[Losses, Calibration]:
        """`pilots` are in the order of their folds. The calibration is for about `n_bags`."""
        objective, remaining = self.objective, iter(pilots)
        means, variances = [], []
        for fold in self.folds:
            predicted = fold.rows.predict(list(islice(remaining, fold.n_bags)), n_threads)
            means.append(predicted.mean(axis=0, dtype=np.float64))
            variances.append(predicted.var(axis=0, ddof=min(1, fold.n_bags - 1), dtype=np.float64))
        sums, variance, calibration = np.hstack(means), np.hstack(variances), Calibration()
        if self.calibrates:
            dispersion = objective.dispersion(self.observed, self.starts + sums, self.weights)
            evidence = self.weights * (self.n_effective / dispersion)
            noise = variance * (1 / self.n_pilots - 1 / n_bags)
            calibration = calibrate(objective, self.observed, self.starts, sums, evidence, noise)
        scores = calibration.apply(self.starts, sums)
        # To second order, noise of variance v in a score adds its curvature times v.
        curvatures = objective.curvatures(objective.means(scores))
        spreads = calibration.slope**2 * (curvatures * variance).sum(axis=0)
        errors = objective.deviances(self.observed, scores)
        return Losses(errors, spreads, self.n_pilots, self.weights), calibration


def _independent_rows(rows: Rows) -> int:
    if rows.groups is None:
        return rows.table.n_rows
    return min(rows.table.n_rows, _ROWS_PER_UNIT * len(np.unique(rows.groups)))


def informative_rows(rows: Rows) -> int:
    if rows.objective.loss == "squared":
        return _independent_rows(rows)
    n_events = len(rows.target) - int(np.unique_counts(rows.target).counts.max())
    return max(1, min(_independent_rows(rows), _ROWS_PER_UNIT * n_events))


def _fair_parts(rows: Rows, parts: list[NDArray[np.uint32]]) -> list[NDArray[np.uint32]]:
    """Pilots left with under half the rows, or with one class, say little of the final bags."""
    fair = [part for part in parts if 2 * len(part) <= len(rows.target)]
    if rows.objective.loss == "logistic":
        fair = [part for part in fair if np.ptp(np.delete(rows.target, part))]
    if not fair:
        raise ValueError("No group can be held out: without it, the other groups have one class.")
    return sorted(fair, key=len, reverse=True)


def _deal(rows: Rows, n_parts: int, seed: int) -> list[NDArray[np.uint32]]:
    strata = None if rows.objective.loss == "squared" else rows.target
    return deal_folds(rows.table.n_rows, n_parts, seed, strata, rows.groups)


def search_sample(rows: Rows, seed: int) -> Rows | None:
    """Part of the rows, if that is evidence enough to compare paths."""
    if rows.table.n_rows < _MIN_PARTS * _SAMPLE_ROWS:
        return None
    n_parts = min(informative_rows(rows) // _SAMPLE_ROWS, _MAX_PARTS)
    return rows.take(_deal(rows, n_parts, seed)[0]) if n_parts >= _MIN_PARTS else None


def make_folds(rows: Rows, evaluation: Rows | None, settings: Settings, seed: int) -> list[Fold]:
    """Folds for the search; none if the rows are too few to hold any out."""
    n_rows, effort, objective = rows.table.n_rows, settings.effort, rows.objective
    n_pilots = effort.n_pilots(n_rows)
    if evaluation is not None:
        # The published modes score the very bags that make the model.
        n_bags = settings.n_bags if settings.training != "auto" else None
        return [Fold(evaluation, NO_ROWS, n_bags or n_pilots)]
    if n_rows < N_FOLDS:
        return []
    n_informative = informative_rows(rows)
    wanted = math.ceil(effort.held_out_rows * N_FOLDS / n_informative)
    needed = math.ceil(_MIN_HELD_OUT_ROWS * N_FOLDS / n_informative)
    n_folds = min(wanted, max(needed, n_pilots // _PILOTS_PER_FOLD))
    parts = _deal(rows, N_FOLDS, seed)
    if rows.groups is not None:
        parts = _fair_parts(rows, parts)
    parts = parts[:n_folds]
    max_rows = min(_MAX_FOLD_ROWS, _MAX_FOLD_SCORES // objective.n_outputs)
    generator, folds = np.random.default_rng(seed), []
    for part in parts:
        scored = np.sort(generator.permutation(part)[:max_rows])
        held_out = scored if rows.groups is None else part
        folds.append(Fold(rows.take(scored), held_out, max(2, round(n_pilots / len(parts)))))
    return folds
