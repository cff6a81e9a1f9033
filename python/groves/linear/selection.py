"""Chooses α and the l1 ratio by held-out loss."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from groves.data.vectors import Floats, mean_and_error
from groves.linear.engine import Fold, Options, Solutions
from groves.linear.leave_one_out import left_out_scores
from groves.linear.problem import Problem


@dataclass(frozen=True)
class Curves:
    """Mean held-out losses and their standard errors: a row per l1 ratio, a column per α."""

    losses: Floats
    std_errors: Floats

    @classmethod
    def from_parts(cls, losses: Floats, weights: Floats) -> Curves:
        """The last axis of `losses` runs over folds or rows."""
        return cls(*mean_and_error(losses, weights))

    def choose(self) -> tuple[int, dict[str, int]]:
        """The best l1 ratio's position, and that of its α by each rule."""
        ratio, best = map(int, np.unravel_index(np.nanargmin(self.losses), self.losses.shape))
        is_level = self.losses[ratio] <= self.losses[ratio, best] + self.std_errors[ratio, best]
        return ratio, {"min": best, "1se": int(is_level.argmax())}


def fold_curves(problem: Problem, paths: list[list[Solutions]], folds: list[Fold]) -> Curves:
    losses = np.array([[path.held_out_losses for path in group[1:]] for group in paths])
    weights = np.array([problem.weights[held_out].sum() for _, held_out in folds])
    return Curves.from_parts(losses.transpose(0, 2, 1), weights)


def fold_scores(problem: Problem, paths: list[Solutions], folds: list[Fold]) -> Floats:
    """Each row's mean over the folds that held it out, or NaN if none did."""
    totals = np.zeros((len(problem.target), len(paths[0].alphas)))
    counts = np.zeros((len(totals), 1))
    for path, (_, held_out) in zip(paths[1:], folds, strict=True):
        totals[held_out] += path.scores(problem.matrix, held_out)
        counts[held_out] += 1
    # A row of no weight is out of sample even for the fit on all rows.
    idle = np.flatnonzero((problem.weights == 0) & (counts[:, 0] == 0)).astype(np.uint32)
    totals[idle], counts[idle] = paths[0].scores(problem.matrix, idle), 1
    scores = totals / np.where(counts > 0, counts, np.nan)
    return scores if problem.offset is None else scores + problem.offset[:, None]


def left_out_curves(
    problem: Problem, paths: list[list[Solutions]], penalty_factor: Any, options: Options
) -> tuple[Curves, list[Floats]]:
    """Also the scores for each l1 ratio."""
    factors, scaling = problem.factors(penalty_factor), problem.scaling(options)
    scores = [
        left_out_scores(problem, group[0], factors, l1_ratio, options)
        for group, l1_ratio in zip(paths, options.l1_ratios, strict=True)
    ]
    kept = problem.weights > 0
    by_row, target = np.array([part[kept].T for part in scores]), problem.target[kept]
    if scaling is None:
        losses = np.logaddexp(0, (1 - 2 * target) * by_row)
    else:
        losses = ((by_row - target) / scaling.scale) ** 2
    return Curves.from_parts(losses, problem.weights[kept]), scores
