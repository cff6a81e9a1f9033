"""The variances of score tests, for rows that may be independent only between groups."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from groves.data.vectors import Floats

type Groups = NDArray[np.uint32] | None
type Singles = NDArray[np.float32]

_CHUNK_ROWS = 2048


def variances(columns: Any, pulls: Floats, groups: Groups) -> Floats:
    """Of `pulls @ columns`, if that has a mean of 0. `columns` is a sparse matrix or an array."""
    rows = np.arange(len(pulls))
    sums = sparse.csr_array((pulls, (rows if groups is None else groups, rows))) @ columns
    return np.asarray((sums * sums).sum(axis=0))


def product_z(
    factors: Singles,
    pulls: Floats,
    rows: NDArray[np.intp],
    make_partners: Callable[[Singles], Singles] = np.asarray,
) -> Floats:
    """A screen that ignores groups: by partner and factor, how clearly `pulls` follow their product
    on these rows. `factors` are by factor and row, and by default are their own partners."""
    scaled = (pulls[rows] / (np.abs(pulls[rows]).max() or 1)).astype(np.float32)
    sums, squares = np.zeros((2, 1, 1))
    for first in range(0, len(rows), _CHUNK_ROWS):
        chunk = factors[:, rows[first : first + _CHUNK_ROWS]]
        pulled = make_partners(chunk) * scaled[first : first + _CHUNK_ROWS]
        sums, squares = sums + pulled @ chunk.T, squares + pulled**2 @ (chunk**2).T
    return np.asarray(sums / np.sqrt(squares + np.finfo(float).tiny))


def design_effect(columns: Any, pulls: Floats, groups: Groups) -> float:
    """By how much groups inflate those variances. A feature that is the same throughout a group
    has far less evidence than its rows suggest."""
    if groups is None:
        return 1.0
    between, apart = (variances(columns, pulls, units).sum() for units in (groups, None))
    return max(float(between / apart), 1.0) if apart else 1.0
