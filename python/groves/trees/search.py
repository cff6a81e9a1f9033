"""Chooses a recipe and the bag count from the held-out errors of pilot bags."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice

from groves._core import Grove
from groves.progress import Report
from groves.trees.calibration import Calibration
from groves.trees.engine import Bag, Problem, Recipe
from groves.trees.pilots import Examiner
from groves.trees.space import Space

# A path ends after this many layers without a gain, but not before trees can hold an interaction.
_PATIENCE, _MIN_LAYERS = 2, 4
# With more features than rows, the small nodes of a further layer find only chance splits.
_MIN_WIDE_LAYERS = 3


@dataclass(frozen=True, eq=False)
class Cell:
    recipe: Recipe
    n_bags: int
    # Under a likelihood, the root of the mean deviance.
    rmse: float
    cautious_rmse: float
    calibration: Calibration
    # The pilots, where they saw every training row and so can join the model.
    groves: tuple[Grove, ...]

    @property
    def log2_cost(self) -> float:
        """Each layer about doubles the leaves."""
        return math.log2(self.recipe.tree_counts[-1]) + len(self.recipe.leaf_fractions)


def _recipe_to(path: Recipe, layer: int, position: int) -> Recipe:
    """The part of `path` that its cell at `layer` and tree count `position` depends on."""
    first_layer = layer if path.mode == "classical" else 0
    first_position = 0 if path.mode in ("dynamic", "randomized") else position
    return replace(
        path,
        leaf_fractions=path.leaf_fractions[first_layer : layer + 1],
        tree_counts=path.tree_counts[first_position : position + 1],
    )


def _path_of(recipe: Recipe) -> Recipe:
    """What the cells of one walk down the layers have in common."""
    return replace(recipe, leaf_fractions=(), tree_counts=recipe.tree_counts[-1:])


@dataclass
class Search:
    problem: Problem
    examiner: Examiner
    space: Space
    seed: int
    n_threads: int
    report: Report

    def __post_init__(self) -> None:
        self.cells: list[Cell] = []
        self.settings = self.space.settings
        self._pilots = [fold for fold in self.examiner.folds for _ in range(fold.n_bags)]

    def run(self) -> Cell:
        self._walk(self.space.first_recipes())
        for _ in range(self.settings.effort.max_moves):
            tried = {_path_of(cell.recipe) for cell in self.cells}
            neighbours = self.space.neighbours(self._best().recipe)
            self._walk(recipe for recipe in neighbours if _path_of(recipe) not in tried)
        return self._best()

    def _best(self) -> Cell:
        """Each doubling of the cost has to lower the error by the tolerance."""
        price = 1 + self.space.tolerance
        return min(self.cells, key=lambda cell: cell.cautious_rmse * price**cell.log2_cost)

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
        min_layers = _MIN_WIDE_LAYERS if self.space.n_features > self.space.n_rows else _MIN_LAYERS
        if self.settings.leaf_fractions is not None or len(history) < min_layers:
            return False
        earlier = min(min(rival[: len(history) - _PATIENCE]) for rival in rivals)
        recent = min(history[-_PATIENCE:])
        return recent >= earlier * (1 - self.space.tolerance)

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
        effort, given = self.settings.effort, self.settings.n_bags
        # Calibration ignores a given count, so that a warm start equals one fit with more bags.
        max_bags = effort.max_bags(self.space.n_rows, groves[0].n_bytes())
        losses, calibration = self.examiner.measure(groves, max_bags, self.n_threads)
        error = losses.error()
        n_bags = given or error.bags_needed(effort.tolerance, max_bags)
        cautious_rmse = losses.cautious_error().rmse(n_bags)
        reusable = () if len(self._pilots[0].held_out) else groves
        return Cell(recipe, n_bags, error.rmse(n_bags), cautious_rmse, calibration, reusable)
