"""The one inference routine: an estimate's error is the sum of its rows' influences."""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from groves.data.vectors import Floats, effective_size

# A code from 0 for each row, or None for independent rows.
Clusters: TypeAlias = NDArray[np.intp] | None


@dataclass(frozen=True)
class Inference:
    estimate: float
    std_error: float
    # Of Student's t; None for the normal distribution.
    degrees_of_freedom: float | None


def infer(
    estimate: float,
    influences: Floats,
    clusters: Clusters = None,
    loadings: Floats | None = None,
    bias: float = 0.0,
) -> Inference:
    """The sandwich standard error, which allows for uneven noise and for ties within clusters.

    `loadings` are the weights of the outcomes in the estimate. If a few rows or clusters carry
    most of them, the standard error is itself noisy, and Satterthwaite's degrees of freedom say
    how much. A known `bias` is added in quadrature, which keeps the interval's coverage.
    """

    def by_cluster(values: Floats) -> Floats:
        return values if clusters is None else np.asarray(np.bincount(clusters, values), float)

    std_error = math.sqrt(np.sum(by_cluster(influences) ** 2) + bias**2)
    if loadings is None:
        return Inference(estimate, std_error, None)
    variances = by_cluster(np.abs(loadings)) ** 2
    return Inference(estimate, std_error, max(effective_size(variances) - 1, 1.0))
