"""Multiple counts of a fitted model, taken while its training rows are at hand."""

from collections.abc import Sequence

import numpy as np

from groves._core import Grove
from groves.data.vectors import Floats
from groves.trees.engine import Problem

# More bags would hardly change the shares, and would slow the fitting of forests.
_MAX_BAGS = 32


def importances(problem: Problem, groves: Sequence[Grove], n_threads: int) -> Floats:
    """They sum to 1, unless no tree has a split."""
    totals = np.sum(problem.count_splits(groves[:_MAX_BAGS], n_threads), axis=0)[1]
    return np.asarray(totals / (totals.sum() or 1))
