"""Chooses α, N, the shrinkage and the bag count from the held-out errors of pilot bags."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice, pairwise

import numpy as np

from groves._core import Grove, Problem, predict_groves
from groves.progress import Report
from groves.trees.engine import Bag, Recipe
from groves.trees.grid import leaf_fraction_ladder, tree_count_ladder
from groves.trees.pilots import Fold, Losses
from groves.trees.settings import Settings

# Where the automatic search starts, and the factors by which it moves.
_FIRST_TREE_COUNT, _TREE_COUNT_STEP, _MIN_TREE_COUNT = 16, 2, 4
_SHRINKAGES = (8.0, 1.0, 64.0)
_AUTO_SWEEPS = 2
# Data noisy enough to want this shrinkage also gains from trying only a few thresholds.
_COARSE_SHRINKAGE = 4
# A path ends after this many layers without a gain, but not before trees can hold an interaction.
_PATIENCE, _MIN_LAYERS = 2, 4


@dataclass(frozen=True, eq=False)
class Cell:
    recipe: Recipe
    n_bags: int
    rmse: float
    cautious_rmse: float
    # The pilots, where they saw every training row and so can join the model.
    groves: tuple[Grove, ...]

    @property
    def log2_cost(self) -> float:
        """Each layer about doubles the leaves."""
        return math.log2(self.recipe.tree_counts[-1]) + len(self.recipe.leaf_fractions)


def first_recipes(settings: Settings, n_rows: int) -> list[Recipe]:
    """The paths that the search walks first; each leads to the deepest layer allowed."""
    layers = leaf_fraction_ladder(n_rows, settings.leaf_fractions)
    if settings.training == "auto":
        return [
            Recipe(
                mode="layered",
                leaf_fractions=layers,
                tree_counts=(n_trees,),
                shrinkage=shrinkage,
                jitter="coarse" if shrinkage >= _COARSE_SHRINKAGE else "fine",
                max_sweeps=_AUTO_SWEEPS,
            )
            for shrinkage in settings.shrinkages or _SHRINKAGES
            for n_trees in settings.tree_counts or (_FIRST_TREE_COUNT,)
        ]
    counts = settings.tree_counts or tree_count_ladder([settings.effort.max_trees // 4])
    if settings.training in ("dynamic", "randomized"):
        counts = tree_count_ladder(counts)
    if settings.training == "classical" and settings.leaf_fractions:
        layers = settings.leaf_fractions[::-1]
    return [
        Recipe(
            mode=settings.training, leaf_fractions=layers, tree_counts=counts, shrinkage=shrinkage
        )
        for shrinkage in settings.shrinkages or (0.0,)
    ]


def _recipe_to(path: Recipe, layer: int, position: int) -> Recipe:
    """The part of `path` that its cell at `layer` and tree count `position` depends on."""
    first_layer = layer if path.mode == "classical" else 0
    first_position = 0 if path.mode in ("dynamic", "randomized") else position
    return replace(
        path,
        leaf_fractions=path.leaf_fractions[first_layer : layer + 1],
        tree_counts=path.tree_counts[first_position : position + 1],
    )


@dataclass
class Search:
    problem: Problem
    folds: list[Fold]
    settings: Settings
    n_rows: int
    seed: int
    n_threads: int
    report: Report

    def __post_init__(self) -> None:
        self.cells: list[Cell] = []
        self._pilots = [fold for fold in self.folds for _ in range(fold.n_bags)]

    def run(self) -> Cell:
        self._walk(first_recipes(self.settings, self.n_rows))
        if self.settings.training == "auto" and self.settings.tree_counts is None:
            self._vary_tree_count()
        return self._best()

    def _best(self) -> Cell:
        """Each doubling of the cost has to lower the error by the tolerance."""
        price = 1 + self.settings.effort.tolerance
        errors = self._steadied_errors()
        return min(errors, key=lambda cell: errors[cell] * price**cell.log2_cost)

    def _steadied_errors(self) -> dict[Cell, float]:
        """Errors are noisy and rise slowly past the best α, so each is pooled with the next."""
        errors = {cell: cell.cautious_rmse for cell in self.cells}
        if self.settings.leaf_fractions is None:
            paths = defaultdict(list)
            for cell in self.cells:
                paths[cell.recipe.tree_counts[-1], cell.recipe.shrinkage].append(cell)
            for path in paths.values():
                for cell, deeper in pairwise(path):
                    errors[cell] = errors[deeper] = (cell.cautious_rmse + deeper.cautious_rmse) / 2
        return errors

    def _vary_tree_count(self) -> None:
        """Halves and doubles N from the best cell, for as long as that finds a better one."""
        layers = leaf_fraction_ladder(self.n_rows, self.settings.leaf_fractions)
        tried = {_FIRST_TREE_COUNT}
        while True:
            best = self._best().recipe
            (n_trees,) = best.tree_counts
            counts = [
                count
                for count in (n_trees * _TREE_COUNT_STEP, n_trees // _TREE_COUNT_STEP)
                if count not in tried and _MIN_TREE_COUNT <= count <= self.settings.effort.max_trees
            ]
            if not counts:
                return
            tried.update(counts)
            # Fewer trees have to be larger.
            depths = [len(best.leaf_fractions) + 1 + (count < n_trees) for count in counts]
            self._walk(
                replace(best, tree_counts=(count,), leaf_fractions=layers[:depth])
                for count, depth in zip(counts, depths, strict=True)
            )

    def _walk(self, recipes: Iterable[Recipe]) -> None:
        """Takes all paths down their layers side by side, each until it stops improving."""
        # For each path, each pilot's groves in the last layer.
        paths: dict[Recipe, list[list[Grove]]] = {
            path: [[] for _ in self._pilots] for path in recipes
        }
        histories: dict[Recipe, list[float]] = {path: [] for path in paths}
        layer = 0
        while paths:
            bags = [
                bag for path, starts in paths.items() for bag in self._bags(path, layer, starts)
            ]
            grown = iter(self.problem.train(bags, self.n_threads, self._keep_reporting))
            paths = {path: list(islice(grown, len(self._pilots))) for path in paths}
            for path, groves in paths.items():
                cells = self._score(path, layer, groves)
                self.cells += cells
                histories[path].append(
                    min((cell.cautious_rmse for cell in cells), default=math.inf)
                )
            paths = {
                path: groves
                for path, groves in paths.items()
                if layer + 1 < len(path.leaf_fractions)
                and not self._has_stalled(histories[path], histories.values())
            }
            layer += 1

    def _keep_reporting(self, _: int) -> None:
        self.report(len(self.cells))

    def _bags(self, path: Recipe, layer: int, starts: list[list[Grove]]) -> list[Bag]:
        step = vars(replace(path, leaf_fractions=path.leaf_fractions[layer : layer + 1]))
        return [
            Bag(
                **step,
                seed=self.seed,
                index=index,
                held_out=fold.held_out,
                first_layer=layer,
                start=tuple(start),
            )
            for index, (fold, start) in enumerate(zip(self._pilots, starts, strict=True))
        ]

    def _has_stalled(self, history: list[float], rivals: Iterable[list[float]]) -> bool:
        """Whether a path's last layers fail to beat what any path reached before them."""
        if self.settings.leaf_fractions is not None or len(history) < _MIN_LAYERS:
            return False
        earlier = min(min(rival[: len(history) - _PATIENCE]) for rival in rivals)
        recent = min(history[-_PATIENCE:])
        return recent >= earlier * (1 - self.settings.effort.tolerance)

    def _score(self, path: Recipe, layer: int, groves: list[list[Grove]]) -> list[Cell]:
        """The layer's cells that the settings allow."""
        settings = self.settings
        if settings.leaf_fractions and path.leaf_fractions[layer] not in settings.leaf_fractions:
            return []
        return [
            self._cell(
                _recipe_to(path, layer, position), tuple(pilot[position] for pilot in groves)
            )
            for position, n_trees in enumerate(path.tree_counts)
            if settings.tree_counts is None or n_trees in settings.tree_counts
        ]

    def _cell(self, recipe: Recipe, groves: tuple[Grove, ...]) -> Cell:
        tasks = [(grove, fold.rows.table) for grove, fold in zip(groves, self._pilots, strict=True)]
        predicted = iter(predict_groves(tasks, self.n_threads))
        by_fold = [
            np.array(list(islice(predicted, fold.n_bags)), np.float64) for fold in self.folds
        ]
        losses = Losses.measure(self.folds, by_fold)
        error, effort = losses.error(), self.settings.effort
        n_bags = self.settings.n_bags or error.bags_needed(
            effort.tolerance, effort.max_bags(self.n_rows)
        )
        saw_every_row = len(self.folds[0].held_out) == 0
        cautious_rmse = losses.cautious_error().rmse(n_bags)
        return Cell(
            recipe, n_bags, error.rmse(n_bags), cautious_rmse, groves if saw_every_row else ()
        )
