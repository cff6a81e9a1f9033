"""Ranks with ties, of many variables at once. scipy.stats is too slow to import for this."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from groves.data.vectors import Floats


def tie_bounds(ordered: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """For values sorted along the last axis: where each one's run of equals starts, and ends."""
    n_values, edge = ordered.shape[-1], np.ones_like(ordered[..., :1], bool)
    changes = np.concatenate([edge, ordered[..., 1:] != ordered[..., :-1], edge], axis=-1)
    places = np.arange(n_values + 1)
    starts = np.maximum.accumulate(np.where(changes, places, 0)[..., :-1], axis=-1)
    ends = np.minimum.accumulate(np.where(changes, places, n_values)[..., :0:-1], axis=-1)
    return starts, ends[..., ::-1]


def centred_ranks(values: NDArray[Any], weights: NDArray[Any] | None = None) -> Floats:
    """Along the last axis: the weight of the smaller values less that of the larger, halved.

    So ties share their mean rank, and a missing value has the middle one, which is 0.
    """
    order = np.argsort(values, axis=-1)
    ordered = np.take_along_axis(values, order, axis=-1)
    is_present = ordered == ordered
    below = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    np.cumsum(
        is_present if weights is None else weights[order] * is_present, -1, out=below[..., 1:]
    )
    smaller, no_larger = (np.take_along_axis(below, at, axis=-1) for at in tie_bounds(ordered))
    ranks = np.empty(values.shape)
    np.put_along_axis(ranks, order, (smaller + no_larger - below[..., -1:]) / 2 * is_present, -1)
    return ranks
