"""Multiple counts of a fitted model, taken while its training rows are at hand."""

import math
from collections.abc import Sequence

import numpy as np

from groves._core import Grove
from groves.data.vectors import Floats
from groves.trees.engine import Problem

# Counting a full tree takes longer than growing it. So bags are counted only until they have this
# many rows and this many trees: a forest's single trees differ much in the features they draw.
_COUNTED_ROWS, _MIN_TREES, _MAX_BAGS = 300_000, 16, 32


def importances(problem: Problem, groves: Sequence[Grove], n_threads: int) -> Floats:
    """They sum to 1, unless no tree has a split."""
    fewest = math.ceil(_MIN_TREES / len(groves[0].leaf_counts()))
    n_bags = int(np.clip(_COUNTED_ROWS // problem.rows.table.n_rows, max(fewest, 2), _MAX_BAGS))
    totals = np.sum(problem.count_splits(groves[:n_bags], n_threads), axis=0)[1]
    return np.asarray(totals / (totals.sum() or 1))
