"""Features, target and weights, checked against each other."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from groves.data.columns import Columns
from groves.data.schema import require_trainable
from groves.data.vectors import Floats, read_target, read_weights

# The engine rounds a weight up to about this share of the total. A row far lighter than ordinary
# ones is dropped instead, or an extreme target that its weight was meant to mute would count.
_NEGLIGIBLE = 1e-9
# Keeps a weight positive in single precision.
_MIN_WEIGHT = 1e-30


@dataclass(frozen=True)
class Examples:
    columns: Columns
    target: Floats
    # Positive, with a maximum of 1; None if all are equal.
    weights: Floats | None


def read_examples(columns: Columns, y: Any, sample_weight: Any = None) -> Examples:
    """Rows of zero weight are dropped here, so that they shape neither bins nor samples."""
    require_trainable(columns, "X")
    target = read_target(y, columns.n_rows)
    weights = read_weights(sample_weight, columns.n_rows)
    if weights is None:
        return Examples(columns, target, None)
    ordinary = np.quantile(weights[weights > 0], 0.9, method="lower")
    kept = np.flatnonzero(weights > _NEGLIGIBLE * ordinary)
    if len(kept) < len(weights):
        columns, target, weights = columns.rows(kept), target[kept], weights[kept]
    if weights.min() == weights.max():
        return Examples(columns, target, None)
    return Examples(columns, target, np.maximum(weights / weights.max(), _MIN_WEIGHT))
