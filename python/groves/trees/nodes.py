"""A fitted model as plain arrays, which every export starts from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from groves.data.vectors import Floats, require_headroom
from groves.trees.fitted import FittedTrees


@dataclass(frozen=True)
class Nodes:
    """The nodes of all trees, one tree after another with its root first."""

    # By tree: its number of nodes, and the output that it adds to.
    sizes: NDArray[np.int64]
    outputs: NDArray[np.int64]
    # Positions within the tree, or -1 at a leaf.
    left: NDArray[np.int32]
    right: NDArray[np.int32]
    features: NDArray[np.int32]
    # A node with no members sends values up to its threshold left.
    thresholds: Floats
    missing_left: NDArray[np.bool_]
    values: Floats
    weights: Floats
    n_members: NDArray[np.int32]
    # The category codes that go left, node after node.
    members: NDArray[np.uint16]

    @property
    def roots(self) -> NDArray[Any]:
        return np.cumsum(self.sizes) - self.sizes


def score_line(fit: FittedTrees) -> tuple[Floats, float]:
    """Raw scores are these intercepts plus this slope times the mean of the bags' sums."""
    objective = fit.objective
    slope = objective.scaling.scale if objective.loss == "squared" else fit.calibration.slope
    intercepts = fit.raw_scores(np.zeros((objective.n_outputs, 1)))[:, 0]
    # Predictions are clipped to the range of doubles, which their parts cannot be.
    require_headroom(np.append(intercepts, slope), "The model's target")
    return intercepts, slope
