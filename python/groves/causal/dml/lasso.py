"""A lasso for each fold. The folds' own held-out loss chooses the penalty, so nothing is nested."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from groves.causal import selection
from groves.causal.dml.task import Task
from groves.data.study import Codes
from groves.data.term_matrix import Positions, take_rows
from groves.data.vectors import Floats
from groves.linear.engine import Rows

# Penalties, as multiples of the one that keeps all pure noise out.
_SQUARED_PENALTIES = np.array([2.8, 1.4, 1.0, 0.7, 0.5, 0.35, 0.25])
_LOGISTIC_PENALTIES = np.array([2.0, 1.0, 0.5, 0.35, 0.25])
_TOLERANCE = 1e-3
# The penalties follow the noise down for as long as a round lowers it by this factor.
_SETTLED, _MAX_ROUNDS = 0.7, 6
# Ahead of groves, which see every row, the lasso makes do with a sample: this many cells, within
# the range of rows.
_SAMPLE_CELLS, _SAMPLE_RANGE = 4_000_000, (30_000, 100_000)


@dataclass(frozen=True)
class LinearFits:
    """A score is a + x·b + d·(c + x·e) in arm d. Coefficients have a row per fold."""

    matrix: Floats
    arms: Floats | None
    # a and b, then c and e.
    coefficients: Floats
    # Beyond these, a score is a wild extrapolation.
    limits: tuple[float, float] = (-math.inf, math.inf)
    # For each category of many levels: the rows' codes, and each fold's effects.
    levels: Sequence[tuple[Codes, Floats]] = ()

    @classmethod
    def constant(cls, task: Task) -> LinearFits:
        parts = [fold.training for fold in task.folds]
        means = np.array([np.average(task.target[rows], 0, task.weights[rows]) for rows in parts])
        intercepts = logit(means.clip(1e-9, 1 - 1e-9)) if task.is_logistic else means
        return cls(np.empty((len(task.target), 0)), None, intercepts[:, None])

    def support(self, number: int) -> Positions:
        """The columns that a fold uses."""
        blocks = self.coefficients[number].reshape(-1, 1 + self.matrix.shape[1])
        return np.flatnonzero(blocks[:, 1:].any(axis=0))

    def everywhere(self, number: int, arm: float | None = None) -> Floats:
        """A fold's scores for all rows, in `arm` or else in their own."""
        return self._score(number, slice(None), arm)

    def scores(self, parts: Sequence[Rows], arm: float | None = None) -> list[Floats]:
        """Each fold's, for its part of the rows."""
        return [self._score(number, rows, arm) for number, rows in enumerate(parts)]

    def _score(self, number: int, rows: Rows | slice, arm: float | None) -> Floats:
        blocks = self.coefficients[number].reshape(-1, 1 + self.matrix.shape[1])
        slopes, columns = blocks[:, 1:], self.matrix.T
        # Copying the columns in use repays itself only where most are idle.
        if len(used := self.support(number)) < len(columns) / 4:
            slopes, columns = slopes[:, used], columns[used]
        scores, *gaps = (slopes @ columns)[:, rows] + blocks[:, :1]
        if gaps and self.arms is not None:
            scores += gaps[0] * (self.arms[rows] if arm is None else arm)
        effects = sum(own[number][codes[rows]] for codes, own in self.levels)
        return np.asarray(scores.clip(*self.limits) + effects)


def fit_lasso(matrix: Floats, task: Task, n_threads: int, may_sample: bool) -> LinearFits:
    """Shrinkage leaves confounding behind. So squared loss is refitted without it, and logistic
    loss, whose refit would give wild propensities, averages the penalties from the best down."""
    size = int(np.clip(_SAMPLE_CELLS // matrix.shape[1], *_SAMPLE_RANGE))
    rows = task.sample(size if may_sample else len(matrix))
    design = matrix if len(rows) == len(matrix) else take_rows(matrix, rows)
    factors, share = np.ones(matrix.shape[1]), 0.0
    if task.arms is not None:
        # Centred products leave the main terms to what the arms have in common.
        share = float(task.weights @ task.arms)
        centred = task.arms[rows] - share
        design = np.vstack([design.T, centred, design.T * centred]).T
        factors = np.concatenate([factors, [0], factors])
    coefficients = _solve(design, factors, rows, task, n_threads)
    if task.arms is not None:
        common, gaps = np.hsplit(coefficients, 2)
        common -= share * gaps
    fits = LinearFits(matrix, task.arms, coefficients)
    if task.is_logistic:
        return fits
    low, high = task.target[rows].min(), task.target[rows].max()
    return replace(fits, limits=(2 * low - high, 2 * high - low))


def _solve(design: Floats, factors: Floats, rows: Positions, task: Task, n_threads: int) -> Floats:
    """Each fold's intercept and coefficients. `design` has only `rows` of the task's."""
    target, weights = task.target[rows], task.weights[rows]
    problem = selection.linear_problem(design, target, weights, task.is_logistic)
    positions = np.full(len(task.target), -1)
    positions[rows] = np.arange(len(rows))
    folds: list[tuple[Rows | None, Rows]] = []
    for fold in task.folds:
        training, held_out = (
            part[part >= 0].astype(np.uint32)
            for part in (positions[fold.training], positions[fold.held_out])
        )
        folds.append((None if len(training) + len(held_out) == len(rows) else training, held_out))
    masses = np.array([problem.weights[held_out].sum() for _, held_out in folds])
    penalties = _LOGISTIC_PENALTIES if task.is_logistic else _SQUARED_PENALTIES
    unit = selection.noise_threshold(design.shape[1], weights)
    noise = spread = math.sqrt(np.cov(target, aweights=weights, ddof=0)) or 1.0
    for _ in range(_MAX_ROUNDS):
        alphas, relax = (penalties * unit * noise).tolist(), not task.is_logistic
        _, *paths = selection.solve_net(
            problem, alphas, 1.0, _TOLERANCE, factors, folds, n_threads, relax
        )
        losses = masses @ np.nan_to_num([path.held_out_losses for path in paths])
        earlier, noise = noise, spread * math.sqrt(max(losses.min(), 1e-12))
        if task.is_logistic or noise > _SETTLED * earlier:
            break
    best = int(losses.argmin())
    chosen = slice(best, best + (3 if task.is_logistic else 1))
    stacks = [np.vstack([path.intercepts, path.dense(design.shape[1])]) for path in paths]
    return np.array([stack[:, chosen].mean(axis=1) for stack in stacks])
