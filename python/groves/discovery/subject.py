"""The table under analysis, encoded and binned once."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from groves import arguments
from groves.data.columns import Columns, require_columns
from groves.data.examples import Examples
from groves.data.folds import deal_folds
from groves.data.roles import read_names
from groves.data.schema import Schema
from groves.data.task import Task
from groves.data.vectors import Floats
from groves.discovery.repeats import repeat_groups
from groves.progress import Progress
from groves.trees.base import bin_examples
from groves.trees.engine import Rows
from groves.trees.objective import Objective
from groves.trees.pilots import informative_rows
from groves.trees.training import Run

type RowNumbers = NDArray[np.uint32]

N_FOLDS = 5
MIN_ROWS, MIN_GROUPS, MIN_EVENTS = 50, 10, 10
# Models of a few hundred parameters gain next to nothing from more rows.
_TRAINING_ROWS = 100_000


@dataclass(frozen=True)
class Subject:
    """Features are in the order of their names, so no result depends on that of the columns."""

    task: Task
    schema: Schema
    # In the target's own units, and binned in the engine's.
    examples: Examples
    rows: Rows

    @classmethod
    def of(cls, task: Task, n_threads: int) -> Subject:
        columns = task.examples.columns.select(sorted(task.examples.columns.names))
        examples, schema = replace(task.examples, columns=columns), Schema.fit(columns)
        if examples.groups is None:
            examples = replace(examples, groups=repeat_groups(examples, schema))
        if task.loss == "logistic":
            objective = Objective.for_classes(examples, 2, from_zero=False)
        elif task.loss == "poisson":
            objective = Objective.for_counts(examples)
        else:
            objective = Objective.for_numbers(examples)
        return cls(task, schema, examples, bin_examples(examples, schema, objective, n_threads))

    @property
    def columns(self) -> Columns:
        return self.examples.columns

    @property
    def names(self) -> list[str]:
        return self.schema.names

    @property
    def n_rows(self) -> int:
        return self.columns.n_rows

    @property
    def target(self) -> str:
        return self.task.roles["target"]

    @property
    def weights(self) -> Floats:
        return np.ones(self.n_rows) if self.rows.weights is None else self.rows.weights

    def encoded(self, feature: int) -> NDArray[Any]:
        return self.schema.features[feature].encode(self.columns.values[feature])

    def is_categorical(self, feature: int) -> bool:
        return self.schema.features[feature].kind == "categories"

    def positions(self, names: Collection[str], argument: str) -> list[int]:
        listed = read_names(names, "feature", self.task.roles, argument)
        require_columns(listed, self.names, argument)
        return sorted(map(self.names.index, listed))

    def named(self, features: Iterable[int]) -> list[str]:
        """Their names, in the order of the caller's columns."""
        wanted = {self.names[feature] for feature in features}
        return [name for name in self.task.examples.columns.names if name in wanted]

    def select(self, features: Sequence[int]) -> Subject:
        schema = Schema(tuple(self.schema.features[feature] for feature in features), named=True)
        rows = replace(self.rows, table=self.rows.table.select(features))
        examples = replace(self.examples, columns=self.columns.select(schema.names))
        return Subject(self.task, schema, examples, rows)

    def take(self, kept: RowNumbers) -> Subject:
        rows = self.rows.take(kept)
        if rows.groups is not None:
            rows = replace(rows, groups=np.unique_inverse(rows.groups)[1].astype(np.uint32))
        columns, target = self.columns.rows(kept.astype(np.intp)), self.examples.target[kept]
        offsets = None if self.examples.offsets is None else self.examples.offsets[kept]
        examples = Examples(columns, target, rows.weights, offsets, rows.groups)
        return replace(self, examples=examples, rows=rows)

    def deal(self, seed: int, n_folds: int = N_FOLDS) -> list[RowNumbers]:
        """Folds that keep groups whole, and share classes or counts evenly."""
        strata = None if self.task.loss == "squared" else self.rows.target
        return deal_folds(self.n_rows, n_folds, seed, strata, self.rows.groups)

    def deal_enough(self, seed: int) -> tuple[Subject, list[RowNumbers]]:
        """The rows that a comparison needs, and their folds.

        Its power comes from the scored rows, so folds keep their size. On a long table only some
        are kept: one to score, and at least as many rows again to train on.
        """
        folds = self.deal(seed)
        n_kept = 1 + math.ceil(_TRAINING_ROWS * len(folds) / informative_rows(self.rows))
        if n_kept >= len(folds):
            return self, folds
        kept = np.sort(np.concatenate(folds[:n_kept]))
        places = [np.searchsorted(kept, fold).astype(np.uint32) for fold in folds[:n_kept]]
        return self.take(kept), places

    def require_evidence(self, purpose: str, multiple: int = 1) -> None:
        """Refuses tables on which errors in held-out rows would mean nothing."""
        rows, needs = self.rows, {"rows": (self.n_rows, MIN_ROWS)}
        if rows.groups is not None:
            needs["groups"] = (int(rows.groups.max()) + 1, MIN_GROUPS)
        n_events = self.n_rows - int(np.unique_counts(rows.target).counts.max())
        needs[f"rows outside the commonest value of {self.target!r}"] = (n_events, MIN_EVENTS)
        for unit, (present, needed) in needs.items():
            if present < needed * multiple:
                raise ValueError(
                    f"{purpose} needs at least {needed * multiple} {unit}; "
                    f"the data has {present:,}."
                )


def start_run(random_state: arguments.RandomState, n_jobs: int | None, progress: Progress) -> Run:
    return Run(arguments.seed(random_state), arguments.thread_count(n_jobs), progress)


def branch(run: Run, *path: int) -> Run:
    """The same run, with random streams of its own."""
    return replace(run, seed=arguments.derive_seed(run.seed, *path))
