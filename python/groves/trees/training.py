"""Trains an ensemble on binned rows: the search, then the bags."""

from dataclasses import dataclass

from groves._core import Grove, Problem
from groves.progress import Progress, progress_bar
from groves.trees.engine import Bag, Recipe, Rows
from groves.trees.pilots import make_folds
from groves.trees.search import Cell, Search, first_recipes
from groves.trees.settings import Settings


@dataclass(frozen=True)
class Run:
    seed: int
    n_threads: int
    progress: Progress = False


@dataclass(frozen=True)
class Trained:
    recipe: Recipe
    groves: list[Grove]
    # Every cell that the search scored, and the one it chose; empty and None without a search.
    cells: list[Cell]
    chosen: Cell | None


def train(rows: Rows, settings: Settings, run: Run, evaluation: Rows | None = None) -> Trained:
    problem = rows.problem(settings.forbidden, run.n_threads)
    n_rows = rows.table.n_rows
    searches = evaluation is not None or _leaves_a_choice(settings)
    folds = make_folds(rows, evaluation, settings, run.seed) if searches else []
    if not folds:
        recipe = first_recipes(settings, n_rows)[0]
        n_bags = settings.n_bags or settings.effort.max_bags(n_rows)
        return Trained(recipe, grow_bags(problem, recipe, range(n_bags), run), [], None)
    with progress_bar(run.progress, "Choosing settings", None, "tried") as report:
        search = Search(problem, folds, settings, n_rows, run.seed, run.n_threads, report)
        chosen = search.run()
    groves = list(chosen.groves[: chosen.n_bags])
    groves += grow_bags(problem, chosen.recipe, range(len(groves), chosen.n_bags), run)
    return Trained(chosen.recipe, groves, search.cells, chosen)


def _leaves_a_choice(settings: Settings) -> bool:
    shrinkages = settings.shrinkages or (None if settings.training == "auto" else (0.0,))
    options = (settings.tree_counts, settings.leaf_fractions, shrinkages)
    return settings.n_bags is None or any(values is None or len(values) > 1 for values in options)


def grow_bags(problem: Problem, recipe: Recipe, indices: range, run: Run) -> list[Grove]:
    bags = [Bag(**vars(recipe), seed=run.seed, index=index) for index in indices]
    n_layers = len(bags) * len(recipe.leaf_fractions)
    with progress_bar(run.progress, "Growing groves", n_layers, "layers") as report:
        return [groves[-1] for groves in problem.train(bags, run.n_threads, report)]
