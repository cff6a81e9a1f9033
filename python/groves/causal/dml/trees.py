"""Groves or a forest for each fold, fitted to what its linear model leaves.

The folds' bags go down the layers together, and their held-out loss says when to stop. The layers
are then blended, so no bag is grown just to choose settings.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from groves._core import Grove, Table, predict_groves
from groves.causal.dml.lasso import LinearFits
from groves.causal.dml.task import Task
from groves.data.folds import other_rows
from groves.data.vectors import Floats, effective_size
from groves.linear.engine import Rows as Positions
from groves.trees.engine import Bag, Recipe, Rows, train_groves
from groves.trees.grid import leaf_fraction_ladder

# Trees can hold an interaction from this many layers on.
_MIN_LAYERS = 4
# Another layer is grown if the last lowered the loss by this share, and by this many rows' worth.
_MIN_GAIN, _MIN_EVIDENCE = 1e-3, 4.0
_FOREST_LEAF_ROWS = 10
# A layer sees enough rows to put this many in the smallest node that it may split.
_ROWS_PER_NODE, _MIN_SAMPLE = 10_000, 100_000


@dataclass(frozen=True)
class Budget:
    n_trees: int
    # Over all folds, bags see about this many rows, within `bag_caps`.
    bagged_rows: int
    bag_caps: tuple[int, int]

    def n_bags(self, task: Task, n_trees: int) -> int:
        """Per fold. Bags of fewer trees are more."""
        low, high = self.bag_caps
        total = min(max(self.bagged_rows / len(task.target), low), high) * self.n_trees / n_trees
        return max(round(total / len(task.folds)), 1)


BUDGETS = {
    "fast": Budget(8, 0, (5, 5)),
    "balanced": Budget(8, 100_000, (5, 10)),
    "best": Budget(16, 600_000, (10, 60)),
}


@dataclass(frozen=True)
class TreeFits:
    # For each fold, the covariates that it may use.
    tables: Sequence[Table]
    arms: Floats | None
    n_threads: int
    # By layer, fold and bag.
    layers: list[list[list[Grove]]] = field(default_factory=list)
    blend: Floats = field(default_factory=lambda: np.zeros(0))

    def table(self, number: int, rows: Positions | None, arm: float | None = None) -> Table:
        """The arm, which is the rows' own unless given, is the last feature."""
        table = self.tables[number] if rows is None else self.tables[number].take(rows)
        if self.arms is None:
            return table
        own = self.arms if rows is None else self.arms[rows]
        return table.extended(own if arm is None else np.full(len(own), arm), self._both[number])

    @cached_property
    def _both(self) -> list[Table]:
        """For each fold, a table that has a bin for either arm."""
        twice, arms = np.zeros(2, np.uint32), np.array([0.0, 1.0])
        made = {id(table): table for table in self.tables}
        made = {key: table.take(twice).extended(arms) for key, table in made.items()}
        return [made[id(table)] for table in self.tables]

    def uses(self, number: int, task: Task, starts: Floats) -> Floats:
        """A fold's corrected counts of each covariate, in one bag of the last layer."""
        rows = Rows(
            self.table(number, None), task.target, task.weights / task.weights.max(), starts
        )
        training = task.folds[number].training
        problem = rows.take(training[task.weights[training] > 0]).problem((), 1)
        ((_, counts),) = problem.count_splits(self.layers[-1][number][:1], 1)
        return counts[: self.tables[number].n_features]

    def sums(self, layer: Sequence[Sequence[Grove]], tables: Sequence[Table]) -> list[Floats]:
        """Each fold's mean over its bags."""
        tasks = [(bag, table) for bags, table in zip(layer, tables, strict=True) for bag in bags]
        sums, size = predict_groves(tasks, 1, self.n_threads), len(layer[0])
        return [np.mean(sums[at : at + size], 0, np.float64) for at in range(0, len(sums), size)]

    def scores(self, parts: Sequence[Positions], arm: float | None = None) -> list[Floats]:
        """Each fold's, for its part of the rows."""
        totals = [np.zeros(len(rows)) for rows in parts]
        if self.blend.any():
            tables = [self.table(number, rows, arm) for number, rows in enumerate(parts)]
            for layer in np.flatnonzero(self.blend):
                for total, sums in zip(totals, self.sums(self.layers[layer], tables), strict=True):
                    total += self.blend[layer] * sums
        return totals


def groves_recipe(task: Task, n_features: int, budget: Budget, has_clusters: bool) -> Recipe:
    """Log-odds are noisy, so their trees are shrunk more."""
    return Recipe(
        mode="layered",
        leaf_fractions=leaf_fraction_ladder(len(task.target), None),
        tree_counts=(budget.n_trees,),
        shrinkage=32.0 if task.is_logistic else 8.0,
        jitter="coarse",
        max_sweeps=1,
        bootstrap=has_clusters,
        max_features=max(2, math.ceil(n_features * (0.5 if task.is_logistic else 0.7))),
        newton=task.is_logistic,
    )


def forest_recipe(task: Task, n_features: int) -> Recipe:
    return Recipe(
        mode="classical",
        leaf_fractions=(min(_FOREST_LEAF_ROWS / len(task.target), 0.5),),
        tree_counts=(1,),
        max_features=max(2, math.ceil(n_features / 2)),
    )


def fit_trees(
    empty: TreeFits,
    starts: LinearFits,
    task: Task,
    recipe: Recipe,
    n_bags: int,
    clusters: NDArray[np.uint32] | None,
) -> TreeFits:
    held_out, judged = task.judges()
    tables = [empty.table(number, rows) for number, rows in enumerate(held_out)]
    base = np.concatenate(starts.scores(held_out))
    threshold = max(_MIN_GAIN, _MIN_EVIDENCE / effective_size(judged.weights))
    layers, candidates, loss = [], [], judged.loss(base)
    for layer in _grow(empty, starts, task, recipe, n_bags, clusters):
        layers.append(layer)
        candidates.append(np.concatenate(empty.sums(layer, tables)))
        if len(layers) >= min(_MIN_LAYERS - 1, len(recipe.leaf_fractions)):
            blend = best_blend(judged, base, np.array(candidates))
            earlier, loss = loss, judged.loss(base + blend @ np.array(candidates))
            if len(layers) >= _MIN_LAYERS and loss >= earlier * (1 - threshold):
                break
    return replace(empty, layers=layers, blend=blend)


def _grow(
    empty: TreeFits,
    starts: LinearFits,
    task: Task,
    recipe: Recipe,
    n_bags: int,
    clusters: NDArray[np.uint32] | None,
) -> Iterator[list[list[Grove]]]:
    """Yields each layer's groves, by fold and bag."""
    weights, used = None, task.weights[task.weights > 0]
    if used.min() < used.max():
        # The engine wants a positive weight even for the rows that it never draws.
        weights = np.maximum(task.weights / used.max(), 1e-12)
    problems, n_rows = [], len(task.target)
    for number in range(len(task.folds)):
        table, offsets = empty.table(number, None), starts.everywhere(number)
        rows = Rows(table, task.target, weights, offsets, clusters, task.objective)
        problems.append(rows.problem((), empty.n_threads))
    grown: list[list[Grove]] = [[] for _ in range(len(problems) * n_bags)]
    generator = np.random.default_rng(task.seed)
    outside = [other_rows(fold.training, n_rows) for fold in task.folds]
    for layer, leaf_fraction in enumerate(recipe.leaf_fractions):
        # A small tree is settled long before it has seen a million rows.
        size = max(_ROWS_PER_NODE / leaf_fraction if leaf_fraction else n_rows, _MIN_SAMPLE)
        unseen = [
            _unseen(fold.training, n_rows, size, generator) if len(fold.training) > size else others
            for fold, others in zip(task.folds, outside, strict=True)
        ]
        step = vars(replace(recipe, leaf_fractions=(leaf_fraction,)))
        common: dict[str, Any] = step | {"seed": task.seed, "first_layer": layer}
        bags = [
            Bag(**common, index=index, held_out=unseen[index // n_bags], start=tuple(start))
            for index, start in enumerate(grown)
        ]
        grown = train_groves(
            [(problems[bag.index // n_bags], bag) for bag in bags], empty.n_threads
        )
        yield [[one[0] for one in grown[at : at + n_bags]] for at in range(0, len(grown), n_bags)]


def _unseen(
    training: Positions, n_rows: int, size: float, generator: np.random.Generator
) -> Positions:
    """All rows but about `size` of the training ones."""
    return other_rows(training[generator.random(len(training)) < size / len(training)], n_rows)


def best_blend(task: Task, base: Floats, candidates: Floats) -> Floats:
    """The non-negative multiples of the candidates that add most to `base`, by Newton steps."""
    blend = np.zeros(len(candidates))
    # A faint ridge keeps candidates that are all but zero from being blown up.
    ridge = 1e-9 * np.eye(len(candidates))
    for _ in range(4 if task.is_logistic else 1):
        residuals, curvatures = task.residuals(base + blend @ candidates)
        weighted = candidates * task.weights
        products = (weighted * curvatures) @ candidates.T
        root = np.linalg.cholesky(products + ridge * (products.trace() + 1e-3))
        pulls = np.linalg.solve(root, products @ blend + weighted @ residuals)
        step = nnls(root.T, pulls)[0] - blend
        blend += step / max(1, np.abs(step).max() * task.is_logistic)
    return blend
