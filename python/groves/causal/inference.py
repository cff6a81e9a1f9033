"""The one inference routine: an estimate's error is the sum of its rows' influences."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, special

from groves.data.study import Codes
from groves.data.vectors import Floats, effective_size

# A code from 0 for each row, or None for independent rows.
type Clusters = Codes | None
# No way of clustering, one, or two that cross.
type Ways = tuple[Codes, ...]


@dataclass(frozen=True)
class Inference:
    estimate: float
    std_error: float
    # Of Student's t; None for the normal distribution.
    degrees_of_freedom: float | None


def infer(
    estimate: float,
    influences: Floats,
    ways: Ways = (),
    loadings: Floats | None = None,
    bias: float = 0.0,
) -> Inference:
    """The sandwich standard error, which allows for uneven noise and for ties within clusters.

    `loadings` are the weights of the outcomes in the estimate. If a few rows or clusters carry
    most of them, the standard error is itself noisy, and Satterthwaite's degrees of freedom say
    how much. A known `bias` is added in quadrature, which keeps the interval's coverage.
    """
    std_error = math.sqrt(covariance(influences[:, None], ways).item() + bias**2)
    if loadings is None:
        return Inference(estimate, std_error, None)
    sizes = np.abs(loadings) / np.abs(loadings).max()
    totals = [np.asarray(np.bincount(way, sizes), float) for way in ways] or [sizes]
    return Inference(estimate, std_error, max(min(effective_size(one**2) for one in totals) - 1, 1))


def covariance(influences: Any, ways: Ways) -> Floats:
    """Of estimates whose influences are the columns of a dense or sparse matrix.

    Two ways add up, less their common cells (Cameron, Gelbach and Miller, 2011). Chance can make
    that less than either way alone gives, and no variance is let fall below those.
    """

    def within(codes: Clusters) -> Floats:
        totals = influences
        if codes is not None:
            rows = np.arange(len(codes) + 1)
            totals = sparse.csc_array((np.ones(len(codes)), codes, rows)) @ influences
        products = totals.T @ totals
        return np.asarray(products.toarray() if sparse.issparse(products) else products)

    if len(ways) < 2:
        return within(ways[0] if ways else None)
    first, second = map(within, ways)
    cells = np.unique_inverse(ways[0] * (ways[1].max() + 1) + ways[1]).inverse_indices
    variances, axes = np.linalg.eigh(first + second - within(cells))
    both = (axes * variances.clip(0)) @ axes.T
    floors = np.maximum(first.diagonal(), second.diagonal())
    return np.asarray(both + np.diag((floors - both.diagonal()).clip(0)))


def pool(splits: Sequence[Inference]) -> Inference:
    """The median over repeated splits, whose spread adds to the variance."""
    estimates, errors = np.array([(one.estimate, one.std_error) for one in splits]).T
    estimate = float(np.median(estimates))
    std_error = math.sqrt(np.median(errors**2 + (estimates - estimate) ** 2))
    freedoms = [one.degrees_of_freedom for one in splits if one.degrees_of_freedom is not None]
    return Inference(estimate, std_error, float(np.median(freedoms)) if freedoms else None)


def critical_value(tails: float, freedom: float | None) -> float:
    """The number of standard errors that chance exceeds this often, in either direction."""
    return -float(
        special.ndtri(tails / 2) if freedom is None else special.stdtrit(freedom, tails / 2)
    )


def p_value(estimate: float, std_error: float, freedom: float | None) -> float:
    """Two-sided, against zero."""
    if std_error == 0:
        return float(estimate == 0)
    size = abs(estimate / std_error)
    return (
        math.erfc(size / math.sqrt(2))
        if freedom is None
        else 2 * float(special.stdtr(freedom, -size))
    )
