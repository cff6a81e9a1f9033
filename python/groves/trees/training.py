"""Trains ensembles on binned rows: the search, then the bags."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from groves._core import Grove, Problem, predict_groves
from groves.data.vectors import Floats
from groves.progress import Progress, progress_bar
from groves.trees.engine import NO_ROWS, Bag, Recipe, Rows
from groves.trees.grid import leaf_fraction_ladder
from groves.trees.pilots import make_folds
from groves.trees.search import Cell, Search, first_recipes
from groves.trees.settings import Settings


@dataclass(frozen=True)
class Run:
    seed: int
    n_threads: int
    progress: Progress = False


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    n_bags: int
    # Every cell that the search scored, and the one it chose; empty and None without a search.
    cells: Sequence[Cell] = ()
    chosen: Cell | None = None


def train(
    rows: Rows, settings: Settings, run: Run, evaluation: Rows | None = None
) -> tuple[Plan, list[Grove]]:
    problem = rows.problem(settings.forbidden, run.n_threads)
    plan = _plan(problem, rows, settings, run, evaluation)
    groves = list(plan.chosen.groves[: plan.n_bags]) if plan.chosen else []
    return plan, groves + grow_bags(problem, plan.recipe, range(len(groves), plan.n_bags), run)


def predict_held_out(
    rows: Rows,
    folds: Sequence[NDArray[np.uint32]],
    settings: Settings,
    run: Run,
    extra_layers: int = 0,
) -> Floats:
    """Predicts each fold with bags that never saw it. One search sets up all folds.

    Trees are grown `extra_layers` past the size that the search chose.
    """
    problem = rows.problem(settings.forbidden, run.n_threads)
    plan = _plan(problem, rows, settings, run, None)
    ladder = leaf_fraction_ladder(rows.table.n_rows, None)
    recipe = replace(
        plan.recipe, leaf_fractions=ladder[: len(plan.recipe.leaf_fractions) + extra_layers]
    )
    predictions = np.empty(rows.table.n_rows)
    for number, fold in enumerate(folds):
        indices = range(number * plan.n_bags, (number + 1) * plan.n_bags)
        groves = grow_bags(problem, recipe, indices, run, held_out=fold)
        table = rows.table.take(fold)
        by_bag = predict_groves([(grove, table) for grove in groves], run.n_threads)
        predictions[fold] = np.mean(by_bag, axis=0, dtype=np.float64)
    return predictions


def _plan(
    problem: Problem, rows: Rows, settings: Settings, run: Run, evaluation: Rows | None
) -> Plan:
    n_rows = rows.table.n_rows
    searches = evaluation is not None or _leaves_a_choice(settings)
    folds = make_folds(rows, evaluation, settings, run.seed) if searches else []
    if not folds:
        n_bags = settings.n_bags or settings.effort.max_bags(n_rows)
        return Plan(first_recipes(settings, n_rows)[0], n_bags)
    with progress_bar(run.progress, "Choosing settings", None, "tried") as report:
        search = Search(problem, folds, settings, n_rows, run.seed, run.n_threads, report)
        chosen = search.run()
    return Plan(chosen.recipe, chosen.n_bags, search.cells, chosen)


def _leaves_a_choice(settings: Settings) -> bool:
    shrinkages = settings.shrinkages or (None if settings.training == "auto" else (0.0,))
    options = (settings.tree_counts, settings.leaf_fractions, shrinkages)
    return settings.n_bags is None or any(values is None or len(values) > 1 for values in options)


def grow_bags(
    problem: Problem,
    recipe: Recipe,
    indices: range,
    run: Run,
    held_out: NDArray[np.uint32] = NO_ROWS,
) -> list[Grove]:
    bags = [Bag(**vars(recipe), seed=run.seed, index=index, held_out=held_out) for index in indices]
    n_layers = len(bags) * len(recipe.leaf_fractions)
    with progress_bar(run.progress, "Growing groves", n_layers, "layers") as report:
        return [groves[-1] for groves in problem.train(bags, run.n_threads, report)]
