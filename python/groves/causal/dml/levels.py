"""Categories of many levels, such as firms or counties.

A lasso would drop their small effects and trees would shrink them, in every model alike, and that
leaves confounding. So each level gets an effect of its own.
"""

from dataclasses import replace

import numpy as np

from groves.causal.dml.lasso import LinearFits
from groves.causal.dml.splits import gather
from groves.causal.dml.task import Task
from groves.data.study import Codes
from groves.data.vectors import Floats

# Ridges, in rows of unit curvature. Log-odds need a larger one to stay finite.
_RIDGES = 4.0 ** np.arange(-4, 6)
_LEAST_LOGISTIC_RIDGE = 0.25
# A response's ridge is this share of the one that predicts best.
_RESPONSE_SHARE = 1 / 16
_MAX_AVERAGED, _PATIENCE = 200, 3


def level_means(matrix: Floats, task: Task, categories: list[Codes]) -> list[Floats]:
    """Each row's level means of the columns and the arm. Beside these, a column's slope is that
    within levels (Mundlak, 1978), so the levels' effects can be fitted afterwards."""
    columns = [*matrix.T[:_MAX_AVERAGED], *([] if task.arms is None else [task.arms])]
    return [
        (np.bincount(codes, column) / np.maximum(np.bincount(codes), 1))[codes]
        for codes in categories
        for column in columns
    ]


def add_levels(
    fits: LinearFits, task: Task, categories: list[Codes], is_response: bool
) -> LinearFits:
    """Fits each category to what the others leave, twice round if there are several."""
    effects: dict[int, tuple[Codes, Floats]] = {}
    for position, codes in [*enumerate(categories)] * min(len(categories), 2):
        effects.pop(position, None)
        others = replace(fits, levels=tuple(effects.values()))
        bases = [others.everywhere(number) for number in range(len(task.folds))]
        if (ridge := _best_ridge(bases, task, codes)) is not None:
            is_loosened = is_response and not task.is_logistic
            ridge *= _RESPONSE_SHARE if is_loosened else 1
            effects[position] = codes, _effects(bases, task, codes, ridge)
    return replace(fits, levels=tuple(effects.values()))


def _best_ridge(bases: list[Floats], task: Task, codes: Codes) -> float | None:
    """None if the held-out rows are better off without the category."""

    def loss(effects: Floats) -> float:
        parts = zip(bases, effects, (fold.held_out for fold in task.folds), strict=True)
        return task.loss(
            gather(task.folds, [base[rows] + own[codes[rows]] for base, own, rows in parts])
        )

    losses: dict[float | None, float] = {None: loss(np.zeros((len(bases), codes.max() + 1)))}
    for ridge in _RIDGES[task.is_logistic * _LEAST_LOGISTIC_RIDGE <= _RIDGES][::-1].tolist():
        losses[ridge] = loss(_effects(bases, task, codes, ridge))
        # Once less shrinkage has done harm three times running, still less will not help.
        if len(losses) > _PATIENCE and (np.diff([*losses.values()])[-_PATIENCE:] > 0).all():
            break
    return min(losses, key=losses.__getitem__)


def _effects(bases: list[Floats], task: Task, codes: Codes, ridge: float) -> Floats:
    """A row per fold, by Newton steps."""
    effects = np.zeros((len(bases), codes.max() + 1))
    for own, base, fold in zip(effects, bases, task.folds, strict=True):
        weights = np.zeros(len(codes))
        weights[fold.training] = task.weights[fold.training] * np.count_nonzero(task.weights)
        for _ in range(3 if task.is_logistic else 1):
            residuals, curvatures = task.residuals(base + own[codes])
            pulls = np.bincount(codes, weights * residuals) - ridge * own
            steps = pulls / (np.bincount(codes, weights * curvatures) + ridge)
            own += steps.clip(-2, 2) if task.is_logistic else steps
    return effects
