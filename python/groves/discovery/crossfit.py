"""Rival models scored on rows that they never saw, and the paired comparison of two of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
from scipy import special

from groves._core import Grove, Table
from groves.data.vectors import Floats, effective_size
from groves.discovery.subject import RowNumbers
from groves.trees.engine import Bag, Recipe, Rows, train_groves
from groves.trees.training import Run

type FeatureSet = tuple[int, ...]

# In standard errors between bags.
_REACH = 2.0
_MAX_SLOPE, _SLOPE_STEPS = 2.0, 6
# The target has unit variance and single precision, so smaller differences in loss are rounding.
RESOLUTION = 1e-10
# No row counts for more than one in which two models' squared distance is this many times its mean.
_MAX_DISTANCE = 16.0


@dataclass
class Rival:
    """Groves on `table` that add to `offsets`, of which each fold has its own."""

    table: Table
    offsets: Sequence[Floats]
    forbidden: tuple[FeatureSet, ...] = ()
    # For each bag so far, its sums on the scored rows, and its grove in the first fold.
    sums: list[Floats] = field(default_factory=list)
    groves: list[Grove] = field(default_factory=list)


@dataclass(frozen=True)
class Fit:
    """What infinitely many bags would lose on each scored row."""

    deviances: Floats
    # By bag and fold: the jackknife's pseudo-values of the mean deviance, up to a constant.
    swings: Floats
    mean: float
    # What a unit of variance in the trees' sum is worth in mean deviance.
    worth: float = 0.0
    scores: Floats = field(default_factory=lambda: np.zeros(0))


@dataclass(frozen=True)
class Gap:
    """By how much one model's mean deviance exceeds another's."""

    worse: float
    better: float
    std_error: float
    degrees_of_freedom: float
    # The share of the error's square that comes from having few bags.
    bag_share: float = 1.0
    # A sharper z than the gap over its error, which then decides.
    tempered_z: float | None = None

    @property
    def plain_z(self) -> float:
        return (self.worse - self.better) / self.std_error

    @property
    def z(self) -> float:
        return self.plain_z if self.tempered_z is None else self.tempered_z

    @property
    def p_value(self) -> float:
        """One-sided."""
        return float(special.stdtr(self.degrees_of_freedom, -self.z))

    def could_cross(self, critical_z: float) -> bool:
        """Whether more bags might move z to the other side of `critical_z`."""
        reach = _REACH * math.sqrt(self.bag_share)
        return critical_z * math.sqrt(1 - self.bag_share) - reach < self.z < critical_z + reach


class CrossFit:
    def __init__(self, rows: Rows, folds: Sequence[RowNumbers], recipe: Recipe, run: Run) -> None:
        self.rows, self.folds, self.recipe, self.run = rows, folds, recipe, run
        self.scored = np.concatenate(folds)
        weights = np.ones(len(self.scored)) if rows.weights is None else rows.weights[self.scored]
        self.weights = weights / weights.sum()
        self.units = np.arange(len(weights))
        if rows.groups is not None:
            self.units = np.unique_inverse(rows.groups[self.scored])[1]
        masses = np.asarray(np.bincount(self.units, self.weights), np.float64)
        self.n_units = max(effective_size(masses), 2.0)
        self._fold_starts = np.cumsum([0, *map(len, folds[:-1])])

    def grow(self, rivals: Sequence[Rival], n_bags: int) -> None:
        """Brings each rival up to `n_bags` in every fold. Rivals share their random streams."""
        n_threads, tasks = self.run.n_threads, []
        rivals = [rival for rival in rivals if len(rival.sums) < n_bags]
        for rival in rivals:
            for number, (fold, offsets) in enumerate(zip(self.folds, rival.offsets, strict=True)):
                rows = replace(self.rows, table=rival.table, offsets=offsets)
                problem = rows.problem(rival.forbidden, n_threads)
                indices = (bag * len(self.folds) + number for bag in range(len(rival.sums), n_bags))
                tasks += [(problem, self._bag(index, fold)) for index in indices]
        grown = (groves[-1] for groves in train_groves(tasks, n_threads))
        for rival in rivals:
            by_fold = [list(islice(grown, n_bags - len(rival.sums))) for _ in self.folds]
            sums = [
                replace(self.rows, table=rival.table.take(fold)).predict(groves, n_threads)[:, 0]
                for fold, groves in zip(self.folds, by_fold, strict=True)
            ]
            rival.sums += list(np.hstack(sums, dtype=np.float64))
            rival.groves += by_fold[0]

    def _bag(self, index: int, fold: RowNumbers) -> Bag:
        return Bag(**vars(self.recipe), seed=self.run.seed, index=index, held_out=fold)

    def assess(self, rival: Rival, n_bags: int) -> Fit:
        """Needs three bags or more. Taking out what their variance costs keeps a model from
        losing only because its bags differ more."""
        objective, target = self.rows.objective, self.rows.target[self.scored]
        own = [offsets[fold] for offsets, fold in zip(rival.offsets, self.folds, strict=True)]
        starts, sums = objective.baselines[0] + np.concatenate(own), np.array(rival.sums[:n_bags])
        mean, noise = sums.mean(axis=0), sums.var(axis=0, ddof=1) / len(sums)
        slope = self._slope(target, starts, mean, noise)
        scores = starts + slope * mean
        means = objective.means(scores)
        deviances = objective.deviances(target[None], scores[None])
        curvatures, strays = objective.curvatures(means), slope * (sums - mean)
        deviances -= slope**2 * curvatures * noise
        swings = 2 * strays * (means - target - curvatures * strays / (len(sums) - 2))
        by_fold = np.add.reduceat(self.weights * swings, self._fold_starts, axis=1)
        worth = slope**2 * float(np.sum(self.weights * curvatures))
        return Fit(deviances, by_fold, float(np.sum(self.weights * deviances)), worth, scores)

    def assess_start(self, rival: Rival) -> Fit:
        """Without any trees."""
        return self.assess(replace(rival, sums=[np.zeros(len(self.scored))] * 3), 3)

    def foreseen_gap(self, fit: Fit, variance: float) -> Gap:
        """What the model would lose without a part of its trees' sum that has this variance.

        A part δ adds δ² + 2·δ·residual to a row's loss. The residuals count by their mean size and
        not their mean square, so that a few large ones cannot make a part look negligible.
        """
        loss = fit.worth * max(variance, 0)
        size = float(np.sum(self.weights * np.sqrt(fit.deviances.clip(0))))
        std_error = max(2 * size * math.sqrt(loss / len(self.scored)), RESOLUTION)
        return Gap(fit.mean + loss, fit.mean, std_error, self.n_units - 1, 0.0)

    def _slope(self, target: Floats, starts: Floats, mean: Floats, noise: Floats) -> float:
        """The best multiple of the trees' sum: 0 where they only fit noise."""
        objective, slope = self.rows.objective, 0.0
        for _ in range(_SLOPE_STEPS):
            means = objective.means(starts + slope * mean)
            masses = self.weights * objective.curvatures(means)
            total = np.sum(masses * mean**2)
            # Where bags hardly agree, their agreement is too uncertain to scale up.
            spurious = min(np.sum(masses * noise), total / 2)
            pull = np.sum(self.weights * (target - means) * mean) + slope * spurious
            step = pull / max(total - spurious, RESOLUTION**2)
            slope = float(np.clip(slope + step, 0, _MAX_SLOPE))
        return slope

    def gap(self, worse: Fit, better: Fit) -> Gap:
        """The error counts the sampling of rows, or groups, and of both models' bags."""
        differences = worse.deviances - better.deviances - (worse.mean - better.mean)
        influences = np.bincount(self.units, self.weights * differences)
        from_rows = float(np.sum(influences**2)) * self.n_units / (self.n_units - 1)
        swings = (worse.swings, better.swings)
        from_bags = float(sum(np.sum(one.var(axis=0, ddof=1)) / len(one) for one in swings))
        variance = max(from_rows + from_bags, RESOLUTION**2)
        freedom = self.n_units - 1
        return Gap(worse.mean, better.mean, math.sqrt(variance), freedom, from_bags / variance)

    def tempered_gap(self, worse: Fit, better: Fit) -> Gap:
        """Where two models differ mostly in a few rows, z stays near the root of their number
        however right one is. So the test gives those rows less weight.

        Weights follow the predictions and not the target. A restriction that is true costs nothing
        in any row's expected loss, so it costs nothing under these weights either.
        """
        means = self.rows.objective.means
        distances = (means(worse.scores) - means(better.scores)) * (worse.scores - better.scores)
        most = _MAX_DISTANCE * float(np.sum(self.weights * distances)) + RESOLUTION**2
        losses = (worse.deviances - better.deviances) * (most / np.maximum(distances, most))
        tempered = self.gap(
            replace(worse, deviances=losses, mean=float(np.sum(self.weights * losses))),
            replace(better, deviances=np.zeros(len(losses)), mean=0.0),
        )
        return replace(self.gap(worse, better), bag_share=tempered.bag_share, tempered_z=tempered.z)
