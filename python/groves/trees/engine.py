"""The requests that the Rust engine takes."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from groves._core import Grove, Problem, Table
from groves.data.vectors import Floats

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
class Rows:
    """Binned features with a standardised target and positive weights of at most 1."""

    table: Table
    target: Floats
    weights: Floats | None = None

    def take(self, rows: NDArray[np.uint32]) -> "Rows":
        weights = None if self.weights is None else self.weights[rows]
        return Rows(self.table.take(rows), self.target[rows], weights)

    def problem(self, forbidden: tuple[tuple[int, ...], ...], n_threads: int) -> Problem:
        weights = None if self.weights is None else self.weights.astype(np.float32)
        return Problem(self.table, self.target.astype(np.float32), weights, forbidden, n_threads)
