"""The requests that the Rust engine takes, and the one call that trains bags, here or afar."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from groves import _core, scale_out
from groves._core import Grove, Table, predict_groves
from groves.data.vectors import Floats
from groves.progress import Report
from groves.trees.objective import Objective

# The published rule sweeps until the error stops falling, which takes far fewer than this.
UNTIL_CONVERGED = 100
NO_ROWS = np.empty(0, np.uint32)
# Enough batches that a cluster's workers finish together, and that progress is seen to move.
_BATCHES_PER_SLOT, _MIN_BATCHES = 4, 16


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
    def from_json(cls, state: dict[str, Any]) -> Recipe:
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

    def take(self, rows: NDArray[np.uint32]) -> Rows:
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
        return Problem(self, forbidden, n_threads)


@dataclass(frozen=True, eq=False)
class Problem:
    """What bags are fitted to. The engine's form of it is built where it is first used."""

    rows: Rows
    forbidden: tuple[tuple[int, ...], ...]
    n_threads: int

    def __reduce__(self) -> tuple[Any, ...]:
        # The threads were the sender's.
        return Problem, (self.rows, self.forbidden, 1)

    @cached_property
    def core(self) -> _core.Problem:
        def single(values: Floats | None) -> NDArray[np.float32] | None:
            return None if values is None else values.astype(np.float32)

        rows = self.rows
        loss, baselines = rows.objective.loss, rows.objective.baselines
        target = Target(loss, rows.target.astype(np.float32), baselines, single(rows.offsets))
        return _core.Problem(
            rows.table, target, single(rows.weights), rows.groups, self.forbidden, self.n_threads
        )

    def count_splits(self, groves: Sequence[Grove], n_threads: int) -> list[list[Floats]]:
        return self.core.count_splits(groves, n_threads)

    def train(
        self, bags: Sequence[Bag], n_threads: int, report: Report | None = None
    ) -> list[list[Grove]]:
        return train_groves([(self, bag) for bag in bags], n_threads, report)


type Tasks = Sequence[tuple[Problem, Bag]]


def train_groves(tasks: Tasks, n_threads: int, report: Report | None = None) -> list[list[Grove]]:
    """Groves by task and tree count. `report` gets the number of layers done."""
    if not tasks:
        return []
    if (cluster := scale_out.active_cluster()) is None:
        return _train_here(tasks, n_threads, report)
    n_batches = max(_BATCHES_PER_SLOT * cluster.n_slots, _MIN_BATCHES)
    size = max(math.ceil(len(tasks) / n_batches), cluster.n_threads)
    batches = [tasks[first : first + size] for first in range(0, len(tasks), size)]
    n_layers = 0

    def advance(batch: Tasks) -> None:
        nonlocal n_layers
        n_layers += sum(len(bag.leaf_fractions) for _, bag in batch)
        if report is not None:
            report(n_layers)

    grown = scale_out.run_on(cluster, _train_on_worker, batches, advance)
    return [groves for batch in grown for groves in batch]


def _train_here(tasks: Tasks, n_threads: int, report: Report | None) -> list[list[Grove]]:
    return _core.train_groves([(problem.core, bag) for problem, bag in tasks], n_threads, report)


def _train_on_worker(tasks: Tasks, slot: scale_out.Slot) -> list[list[Grove]]:
    return _train_here(tasks, slot.n_threads, lambda _: slot.check())
