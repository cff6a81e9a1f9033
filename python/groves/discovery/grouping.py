"""The variance of sums over rows that are independent only between groups."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from groves.data.vectors import Floats

type Groups = NDArray[np.uint32] | None


def variances(columns: Any, pulls: Floats, groups: Groups) -> Floats:
    """Of `pulls @ columns`, if that has a mean of 0. `columns` is a sparse matrix or an array."""
    rows = np.arange(len(pulls))
    sums = sparse.csr_array((pulls, (rows if groups is None else groups, rows))) @ columns
    return np.asarray((sums * sums).sum(axis=0))


def design_effect(columns: Any, pulls: Floats, groups: Groups) -> float:
    """By how much groups inflate those variances. A feature that is the same throughout a group
    has far less evidence than its rows suggest."""
    if groups is None:
        return 1.0
    between, apart = (variances(columns, pulls, units).sum() for units in (groups, None))
    return max(float(between / apart), 1.0) if apart else 1.0
