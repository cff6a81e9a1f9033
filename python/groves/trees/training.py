"""Trains ensembles on binned rows: the search, then the bags."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from groves._core import Grove
from groves.progress import Progress, progress_bar
from groves.resources import memory_bytes, require_memory
from groves.trees.calibration import Calibration
from groves.trees.engine import NO_ROWS, Bag, Problem, Recipe, Rows
from groves.trees.pilots import Examiner, Fold, make_folds, search_sample
from groves.trees.search import Cell, Search
from groves.trees.settings import Settings
from groves.trees.space import Space

# A split and its leaf's value, as the core holds them.
_LEAF_BYTES = 36
# Uneven splits give a tree several times 1/α leaves.
_LEAVES_PER_FRACTION = 10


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

    @property
    def calibration(self) -> Calibration:
        return self.chosen.calibration if self.chosen else Calibration()


def train(
    rows: Rows, settings: Settings, run: Run, evaluation: Rows | None = None
) -> tuple[Plan, list[Grove]]:
    problem = rows.problem(settings.forbidden, run.n_threads)
    plan = _plan(problem, rows, settings, run, evaluation)
    groves = list(plan.chosen.groves[: plan.n_bags]) if plan.chosen else []
    return plan, groves + grow_bags(problem, plan.recipe, range(len(groves), plan.n_bags), run)


def _plan(
    problem: Problem, rows: Rows, settings: Settings, run: Run, evaluation: Rows | None
) -> Plan:
    table, has_groups = rows.table, rows.groups is not None
    space = Space(settings, rows.objective.loss, table.n_rows, table.n_features, has_groups)
    searches = evaluation is not None or space.leaves_a_choice or space.calibrates
    folds = make_folds(rows, evaluation, settings, run.seed) if searches else []
    if not folds:
        n_bags = settings.n_bags or settings.effort.max_bags(space.n_rows)
        return Plan(space.first_recipes()[0], n_bags)
    if space.may_be_sampled and (sample := search_sample(rows, run.seed)):
        trial = _search(
            sample.problem(settings.forbidden, run.n_threads),
            make_folds(sample, evaluation, settings, run.seed),
            replace(space, n_rows=sample.table.n_rows),
            run,
        )
        space = replace(space, settled=trial.recipe)
    return _search(problem, folds, space, run)


def _search(problem: Problem, folds: list[Fold], space: Space, run: Run) -> Plan:
    with progress_bar(run.progress, "Choosing settings", None, "tried") as report:
        examiner = Examiner(folds, space.calibrates)
        search = Search(problem, examiner, space, run.seed, run.n_threads, report)
        chosen = search.run()
    return Plan(chosen.recipe, chosen.n_bags, search.cells, chosen)


def grow_bags(
    problem: Problem,
    recipe: Recipe,
    indices: range,
    run: Run,
    held_out: NDArray[np.uint32] = NO_ROWS,
) -> list[Grove]:
    bags = [Bag(**vars(recipe), seed=run.seed, index=index, held_out=held_out) for index in indices]
    _require_room(problem, bags, run.n_threads)
    n_layers = len(bags) * len(recipe.leaf_fractions)
    with progress_bar(run.progress, "Growing groves", n_layers, "layers") as report:
        return [groves[-1] for groves in problem.train(bags, run.n_threads, report)]


def _require_room(problem: Problem, bags: Sequence[Bag], n_threads: int) -> None:
    """Trees are often far smaller than they could be, so one bag is grown to see."""
    if not bags:
        return
    n_rows, first = problem.rows.table.n_rows, bags[0]
    n_trees = first.tree_counts[-1] * problem.rows.objective.n_outputs
    n_leaves = min(n_rows, _LEAVES_PER_FRACTION / max(first.leaf_fractions[-1], 1 / n_rows))
    if len(bags) * n_trees * n_leaves * _LEAF_BYTES > memory_bytes():
        ((*_, grove),) = problem.train([first], n_threads)
        require_memory(
            len(bags) * sum(grove.leaf_counts()) * _LEAF_BYTES,
            f"The trees of {len(bags):,} bags",
            "Raise leaf_fraction, or lower n_bags.",
        )
