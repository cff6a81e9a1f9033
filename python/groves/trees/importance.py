"""Multiple counts of a fitted model, taken while its training rows are at hand."""

from collections.abc import Sequence

import numpy as np

from groves._core import Grove
from groves.data.vectors import Floats
from groves.trees.engine import Problem

# Bags are counted until they have this many rows, within the range. More would hardly change the
# shares, and counting a full tree takes longer than growing it.
_COUNTED_ROWS, _BAG_RANGE = 300_000, (2, 32)


def importances(problem: Problem, groves: Sequence[Grove], n_threads: int) -> Floats:
    """They sum to 1, unless no tree has a split."""
    n_bags = int(np.clip(_COUNTED_ROWS // problem.rows.table.n_rows, *_BAG_RANGE))
    totals = np.sum(problem.count_splits(groves[:n_bags], n_threads), axis=0)[1]
    return np.asarray(totals / (totals.sum() or 1))
