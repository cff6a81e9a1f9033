"""A smooth surface for each fold, over the few covariates that its trees use most.

Trees follow a curved, slanting surface only in steps. On few rows they miss much the same part of
it in every model, and that part is left as confounding. Ridge regression on Gaussian bumps
(Nyström's approximation of a kernel) does not have that fault, so the two are blended.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg, special

from groves.causal.dml.splits import gather
from groves.causal.dml.stack import Stack
from groves.causal.dml.task import Task
from groves.causal.dml.trees import best_blend
from groves.data.folds import other_rows
from groves.data.ranks import centred_ranks
from groves.data.vectors import Floats

# With more rows, trees come as close as these few bumps can.
MAX_ROWS = 20_000
_MAX_COVARIATES, _N_BUMPS, _ROWS_PER_BUMP = 6, 150, 4
# The sum over covariates of 1 / width², in standard deviations.
_SHARPNESS = 2.0
_RIDGES = (0.03, 0.3, 3.0)
# Bumps may coincide.
_JITTER = 1e-6


def smoothed(stack: Stack, matrix: Floats, uses: Floats) -> Stack:
    """`uses` says how much the trees split on each column. Bumps are narrower along the busier."""
    busiest = np.argsort(-uses, kind="stable")[: min(_MAX_COVARIATES, np.count_nonzero(uses))]
    if not len(busiest):
        return stack
    task, sharpness = stack.task, (uses[busiest] / uses.max()) ** 2
    normal = special.ndtri(0.5 + centred_ranks(matrix.T[busiest]) / len(matrix))
    points = normal.T * np.sqrt(_SHARPNESS * sharpness / sharpness.sum())
    starts = np.array([stack.linear.everywhere(number) for number in range(len(task.folds))])
    surfaces, parts = _surfaces(points, task.target - starts, task), stack.held_out_rows
    base, own = (
        gather(task.folds, list(map(np.take, one, parts, strict=True)))
        for one in (starts, surfaces)
    )
    trees = gather(task.folds, stack.trees.scores(parts))
    of_trees, of_surfaces = best_blend(task, base, np.array([trees, own]))
    fewer = replace(stack.trees, blend=of_trees * stack.trees.blend)
    return replace(stack, trees=fewer, surfaces=of_surfaces * surfaces)


def _surfaces(points: Floats, rests: Floats, task: Task) -> Floats:
    """By fold and row, as are the `rests` that they fit. Held-out rows choose the ridge."""
    n_rows, weights = len(points), task.weights * np.count_nonzero(task.weights)
    n_bumps = min(_N_BUMPS, max(n_rows // _ROWS_PER_BUMP, 1))
    centres = np.random.default_rng(task.seed).choice(n_rows, n_bumps, replace=False)
    halves = np.sum(points**2, axis=1) / 2
    bumps = np.exp(points @ points[centres].T - halves[:, None] - halves[centres])
    penalty = bumps[centres] + _JITTER * np.eye(n_bumps)
    rooted = bumps * np.sqrt(weights)[:, None]
    whole, fits, losses = rooted.T @ rooted, [], np.zeros(len(_RIDGES))
    for fold, rest in zip(task.folds, rests, strict=True):
        others, pulls = other_rows(fold.training, n_rows), weights * rest
        pulls[others], unseen = 0, rooted[others]
        gram, sums = whole - unseen.T @ unseen, pulls @ bumps
        own = np.array([linalg.lapack.dposv(gram + one * penalty, sums)[1] for one in _RIDGES])
        rows = fold.held_out
        losses += (own @ bumps[rows].T - rest[rows]) ** 2 @ weights[rows]
        fits.append(own)
    return np.asarray(np.array(fits)[:, losses.argmin()] @ bumps.T)
