"""Deals rows into folds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def other_rows(rows: NDArray[np.integer[Any]], n_rows: int) -> NDArray[np.uint32]:
    return np.delete(np.arange(n_rows, dtype=np.uint32), rows)


def deal_folds(
    n_rows: int,
    n_folds: int,
    seed: int,
    strata: NDArray[np.float64] | None = None,
    groups: NDArray[np.integer[Any]] | None = None,
) -> list[NDArray[np.uint32]]:
    """Each fold's rows, in order. Folds share `strata` evenly, and never split a group.

    Groups are numbered from 0, and one's stratum is its rows' mean. Fewer groups than folds
    give one fold each.
    """
    units = np.arange(n_rows) if groups is None else groups
    sizes = np.bincount(units)
    order = np.random.default_rng(seed).permutation(np.flatnonzero(sizes))
    if strata is not None:
        means = np.bincount(units, strata)[order] / sizes[order]
        order = order[np.argsort(means, kind="stable")]
    fold_of_unit = np.empty(len(sizes), np.intp)
    fold_of_unit[order] = np.arange(len(order)) % n_folds
    folds = fold_of_unit[units]
    return [
        np.flatnonzero(folds == fold).astype(np.uint32) for fold in range(min(n_folds, len(order)))
    ]
