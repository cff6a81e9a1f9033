"""Time per tree against LightGBM on one thread, at equal rows, leaves and bins."""

from argparse import Namespace
from collections.abc import Iterator

import lightgbm
import numpy as np

from benches.common import header, row, simulate, timed
from groves._core import Table
from groves.trees.engine import Bag, Rows

SHAPES = [
    (n_rows, n_features) for n_rows in (1000, 30_000, 1_000_000) for n_features in (8, 50, 500)
]
LEAF_FRACTIONS = (0.1, 0.005)


def lightgbm_parameters(n_leaves: int) -> dict[str, object]:
    """Trees that reach `n_leaves` and fit the whole residual, as a grove's do."""
    return {
        "num_leaves": n_leaves,
        "learning_rate": 1.0,
        "min_data_in_leaf": 1,
        "min_sum_hessian_in_leaf": 0,
        "num_threads": 1,
        "verbose": -1,
    }


def run(options: Namespace) -> None:
    header("Rows", "Features", "Leaves", "groves, ms", "LightGBM, ms", "Ratio")
    for n_rows, n_features in SHAPES:
        for n_leaves, ours, theirs in _compare(*simulate(n_rows, n_features)):
            row(n_rows, n_features, n_leaves, 1000 * ours, 1000 * theirs, theirs / ours)


def _compare(x: np.ndarray, y: np.ndarray) -> Iterator[tuple[int, float, float]]:
    n_trees, repeats = 8, 9 if x.size < 10**7 else 2
    table = Table(len(y), [list(x.T)], 2)
    problem = Rows(table, (y - y.mean()) / y.std()).problem((), 2)
    dataset = lightgbm.Dataset(
        x,
        y,
        params={"max_bin": 255, "min_data_in_bin": 1, "feature_pre_filter": False, "verbose": -1},
    )
    for leaf_fraction in LEAF_FRACTIONS:
        # One sweep over empty trees without a bootstrap is boosting at a rate of 1.
        bag = Bag(
            mode="classical",
            leaf_fractions=(leaf_fraction,),
            tree_counts=(n_trees,),
            max_sweeps=1,
            bootstrap=False,
            seed=0,
            index=0,
        )
        ours, ((grove,),) = timed(problem.train, [bag], 1, repeats=repeats)
        n_leaves = round(np.mean(grove.leaf_counts()))
        theirs = min(
            _boost(dataset, lightgbm_parameters(n_leaves) | {layout: True}, n_trees)
            for layout in ("force_row_wise", "force_col_wise")
            for _ in range(repeats)
        )
        yield n_leaves, ours / n_trees, theirs / n_trees


def _boost(dataset: lightgbm.Dataset, parameters: dict[str, object], n_trees: int) -> float:
    """Seconds for the trees alone: binning and set-up are not counted."""
    booster = lightgbm.Booster(parameters, dataset)
    return timed(lambda: [booster.update() for _ in range(n_trees)])[0]
