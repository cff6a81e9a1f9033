"""Against the authors' program: the same grid and bags, then the time to reach its error."""

import re
import subprocess
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.model_selection import ParameterGrid

from benches.common import TARGETS, header, real_sets, rmse, row, timed
from groves import AdditiveGrovesRegressor
from groves.trees.grid import leaf_fraction_ladder, tree_count_ladder

_LEAF_FRACTION, _N_TREES, _N_BAGS = 0.005, 8, 8
# TreeExtra's default, fast, does about half the work of randomized: it repeats one bag's choices.
_MODES = {"layered": "layered", "fast": "randomized"}
_FIXED = {
    "n_trees": (4, 8),
    "leaf_fraction": (0.05, 0.02, 0.005),
    "shrinkage": (1, 8),
    "n_bags": (2, 4, 8, 16, 32),
}
_SEEDS = range(3)

type Pair = tuple[np.ndarray, np.ndarray]


def run(options: Namespace) -> None:
    if options.treeextra is None:
        print("Skipped: give the path of TreeExtra's ag_train with --treeextra.")
        return
    header("Data", "Mode", "TreeExtra", "Same grid", "Ratio", "To its error", "Ratio")
    for name, x, y in real_sets(options.cases or TARGETS):
        shuffled = np.random.default_rng(0).permutation(len(y))
        test, train = ((x[rows], y[rows] / y.std()) for rows in np.split(shuffled, [len(y) // 5]))
        fits = sorted(_fixed_fits(options, train, test))
        for mode, training in _MODES.items():
            peer = _treeextra(options, mode, train, test)
            grid = _same_grid(options, training, train, test)
            reach = next((fit for fit in fits if fit[1] <= peer[1]), (np.nan, np.nan))
            cells = [f"{error:.3f} ({seconds:.3g} s)" for seconds, error in (peer, grid, reach)]
            row(name, mode, *cells[:2], peer[0] / grid[0], cells[2], peer[0] / reach[0])


def write_input(folder: str, train: Pair, test: Pair) -> str:
    """Returns the flags that name the files."""
    for name, pair in (("train", train), ("test", test)):
        np.savetxt(Path(folder, name), np.column_stack(pair), "%.9g", "\t")
    features = "".join(f"x{index}: cont.\n" for index in range(train[0].shape[1]))
    Path(folder, "attributes").write_text(f"{features}y: cont (class).\n")
    return "-t train -v test -r attributes"


def _treeextra(options: Namespace, mode: str, train: Pair, test: Pair) -> tuple[float, float]:
    """Seconds, and the held-out error of its best cell."""
    with TemporaryDirectory() as folder:
        flags = f"{write_input(folder, train, test)} -s {mode} -h {options.threads} "
        flags += f"-a {_LEAF_FRACTION} -n {_N_TREES} -b {_N_BAGS}"
        command = [options.treeextra.resolve(), *flags.split()]
        seconds, output = timed(lambda: subprocess.check_output(command, cwd=folder, text=True))
    return seconds, float(re.findall(r"RMSE on validation set = (\S+)", output)[-1])


def _same_grid(options: Namespace, training: str, train: Pair, test: Pair) -> tuple[float, float]:
    model = AdditiveGrovesRegressor(
        training=training,
        leaf_fraction=leaf_fraction_ladder(len(train[1]), [_LEAF_FRACTION]),
        n_trees=tree_count_ladder([_N_TREES]),
        n_bags=_N_BAGS,
        random_state=0,
        n_jobs=options.threads,
        progress=False,
    )
    seconds, _ = timed(lambda: model.fit(*train, eval_set=test), repeats=3)
    return seconds, rmse(model.predict(test[0]), test[1])


def _fixed_fits(options: Namespace, train: Pair, test: Pair) -> Iterator[tuple[float, float]]:
    """Seconds and error of `training="auto"` at fixed settings, each the mean over seeds."""
    model = AdditiveGrovesRegressor(n_jobs=options.threads, progress=False)
    for settings in ParameterGrid(_FIXED):
        model.set_params(**settings)
        results = []
        for seed in _SEEDS:
            seconds, _ = timed(model.set_params(random_state=seed).fit, *train)
            results.append((seconds, rmse(model.predict(test[0]), test[1])))
        yield tuple(np.mean(results, axis=0).tolist())
