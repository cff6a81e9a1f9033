"""The settings of the groves that are compared."""

from dataclasses import replace

import numpy as np

from groves.discovery.subject import RowNumbers
from groves.progress import progress_bar
from groves.trees.engine import Recipe, Rows
from groves.trees.grid import leaf_fraction_ladder
from groves.trees.pilots import Examiner, make_folds
from groves.trees.search import Search
from groves.trees.settings import EFFORTS, Settings
from groves.trees.space import Space
from groves.trees.training import Run

# A restricted grove needs trees to spare for each side of the forbidden set. With few, the
# restriction costs accuracy where there is no interaction.
_N_TREES, _PUBLISHED_N_TREES = 32, 8
# Smaller trees cannot reach a third feature.
_MIN_LAYERS = 2
# What the additive start leaves may be nearly all noise, or nearly none.
_SHRINKAGES = (0.5, 8.0, 128.0)
# Larger trees are slow, and the start leaves them little to fit. The largest are chosen only for
# data so clean that fewer scored rows do.
_MAX_LAYERS, _SCORED_ROWS, _CLEAN_ROWS = 4, 50_000, 10_000
_EFFORT = replace(EFFORTS["fast"], max_pilots=6)


def choose_recipe(
    rows: Rows,
    run: Run,
    training: str = "auto",
    n_trees: int | None = None,
    leaf_fraction: float | None = None,
) -> Recipe:
    """Leans to underfit: larger trees have to lower the held-out error by a margin."""
    n_rows, n_features = rows.table.n_rows, rows.table.n_features
    settings = Settings(
        training=training,
        tree_counts=(n_trees or (_N_TREES if training == "auto" else _PUBLISHED_N_TREES),),
        leaf_fractions=None if leaf_fraction is None else (leaf_fraction,),
        shrinkages=_SHRINKAGES if training == "auto" else None,
        feature_counts=(n_features,),
        n_bags=100,
        effort=_EFFORT,
    )
    space = Space(settings, rows.objective.loss, n_rows, n_features, rows.groups is not None)
    examiner = Examiner(make_folds(rows, None, settings, run.seed), space.calibrates)
    problem = rows.problem((), run.n_threads)
    with progress_bar(run.progress, "Choosing settings", None, "tried") as report:
        recipe = Search(problem, examiner, space, run.seed, run.n_threads, report).run().recipe
    if leaf_fraction is not None:
        return recipe
    n_layers = max(len(recipe.leaf_fractions), _MIN_LAYERS)
    if training == "auto":
        n_layers = min(n_layers, _MAX_LAYERS)
    return replace(recipe, leaf_fractions=leaf_fraction_ladder(n_rows, None)[:n_layers])


def enough_folds(folds: list[RowNumbers], recipe: Recipe) -> list[RowNumbers]:
    """All folds, or on a long table as few as have enough rows to score."""
    wanted = _CLEAN_ROWS if len(recipe.leaf_fractions) >= _MAX_LAYERS else _SCORED_ROWS
    return folds[: 1 + int(np.searchsorted(np.cumsum(list(map(len, folds))), wanted))]
