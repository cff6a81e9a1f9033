"""The requests that the Rust engine takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from groves._core import Grove, Problem, Table, predict_groves
from groves.data.vectors import Floats
from groves.trees.objective import Objective

# The published rule sweeps until the error stops falling, which takes far fewer than this.
UNTIL_CONVERGED = 100
NO_ROWS = np.empty(0, np.uint32)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How to train a grove: through these layers and tree counts, to the last of each."""

    mode: str
    leaf_fractions: tuple[float, ...]
    tree_counts: tuple[int, ...]
    shrinkage: float = 0.0
    jitter: str = "none"
    max_sweeps: int = UNTIL_CONVERGED
    bootstrap: bool = True
    # Features that a node draws, and Γ. None stands for all, and for no cap.
    max_features: int | None = None
    max_score: float | None = None
    # Whether trees are fitted to Newton steps, and not to gradients as published.
    newton: bool = False

    @classmethod
    def from_json(cls, state: dict[str, Any]) -> "Recipe":
        ladders: dict[str, Any] = {
            key: tuple(state[key]) for key in ("leaf_fractions", "tree_counts")
        }
        return cls(**state | ladders)


@dataclass(frozen=True, kw_only=True)
class Bag(Recipe):
    """One bag's training. Its random streams depend on `seed`, `index` and the cell alone."""

    seed: int
    index: int
    held_out: NDArray[np.uint32] = field(default_factory=lambda: NO_ROWS)
    # To resume: the number of layers done, and the last one's grove for each tree count.
    first_layer: int = 0
    start: tuple[Grove, ...] = ()


@dataclass(frozen=True)
class Target:
    loss: str
    values: NDArray[np.float32]
    baselines: tuple[float, ...]
    offsets: NDArray[np.float32] | None


@dataclass(frozen=True)
class Rows:
    """Binned features, a target in the objective's units and positive weights of at most 1."""

    table: Table
    target: Floats
    weights: Floats | None = None
    offsets: Floats | None = None
    groups: NDArray[np.uint32] | None = None
    objective: Objective = field(default_factory=Objective)

    def take(self, rows: NDArray[np.uint32]) -> "Rows":
        optional: dict[str, Any] = {
            name: values[rows]
            for name in ("weights", "offsets", "groups")
            if (values := getattr(self, name)) is not None
        }
        return replace(self, table=self.table.take(rows), target=self.target[rows], **optional)

    def scores_without_trees(self) -> Floats:
        offsets = np.zeros(len(self.target)) if self.offsets is None else self.offsets
        return np.asarray(np.array(self.objective.baselines)[:, None] + offsets)

    def predict(self, groves: Sequence[Grove], n_threads: int) -> NDArray[np.float32]:
        """The sums of each grove's trees, by grove, output and row."""
        n_outputs = self.objective.n_outputs
        sums = predict_groves([(grove, self.table) for grove in groves], n_outputs, n_threads)
        return np.reshape(sums, (len(groves), n_outputs, self.table.n_rows))

    def problem(self, forbidden: tuple[tuple[int, ...], ...], n_threads: int) -> Problem:
        def single(values: Floats | None) -> NDArray[np.float32] | None:
            return None if values is None else values.astype(np.float32)

        loss, baselines = self.objective.loss, self.objective.baselines
        target = Target(loss, self.target.astype(np.float32), baselines, single(self.offsets))
        return Problem(self.table, target, single(self.weights), self.groups, forbidden, n_threads)
