"""Repeated rows. Trees would memorise one and be scored on another, as if features interacted."""

import numpy as np
from numpy.typing import NDArray

from groves.data.examples import Examples
from groves.data.schema import Schema

# With fewer distinct rows, or more repeats of one, ties come from features having few values.
_MIN_DISTINCT, _MAX_REPEATS = 100, 20
_MIN_SHARE = 0.01
# Repeats differ in their target at most this share as often as any two rows do.
_MAX_DISAGREEMENT = 0.1


def repeat_groups(examples: Examples, schema: Schema) -> NDArray[np.uint32] | None:
    """Groups of the rows with equal features, if those are records given more than once."""
    target, n_rows = examples.target, len(examples.target)
    codes = np.zeros(n_rows, np.intp)
    for feature, values in zip(schema.features, examples.columns.values, strict=True):
        own = np.unique(feature.encode(values), return_inverse=True)[1]
        _, firsts, codes, sizes = np.unique_all(codes * n_rows + own)
        if len(firsts) > (1 - _MIN_SHARE) * n_rows:
            return None
    leaders = np.where(sizes[codes] <= _MAX_REPEATS, firsts[codes], np.arange(n_rows))
    repeats = np.flatnonzero(leaders != np.arange(n_rows))
    if len(firsts) < _MIN_DISTINCT or len(repeats) < _MIN_SHARE * n_rows:
        return None
    by_chance = 1 - np.sum((np.unique_counts(target).counts / n_rows) ** 2)
    if np.mean(target[repeats] != target[leaders[repeats]]) > _MAX_DISAGREEMENT * by_chance:
        return None
    return np.unique_inverse(leaders)[1].astype(np.uint32)
