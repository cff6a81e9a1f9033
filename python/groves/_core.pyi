from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self, final, overload

import numpy as np
from numpy.typing import NDArray

from groves.causal.weights import Programme
from groves.linear.engine import Task
from groves.trees.engine import Bag, Target

__all__ = [
    "MAX_LEVELS",
    "MAX_ROWS",
    "ORDINARY_CURVATURE",
    "Ensemble",
    "Grove",
    "NotFiniteError",
    "Problem",
    "Table",
    "__version__",
    "balance_weights",
    "fit_linear",
    "match_pools",
    "predict_groves",
    "predict_linear",
    "train_groves",
]

__version__: str
MAX_LEVELS: int
MAX_ROWS: int
ORDINARY_CURVATURE: float

@final
class Table:
    def __new__(
        cls,
        n_rows: int,
        batches: Iterable[Sequence[NDArray[Any]]],
        n_threads: int,
        like: Table | None = None,
    ) -> Self: ...
    @classmethod
    def from_bytes(cls, data: bytes, base: Table | None) -> Table: ...
    @property
    def n_rows(self) -> int: ...
    @property
    def n_features(self) -> int: ...
    def extended(self, array: NDArray[Any], like: Table | None = None) -> Table: ...
    def take(self, rows: NDArray[np.uint32]) -> Table: ...
    def select(self, features: Sequence[int]) -> Table: ...
    def shuffle(self, features: Sequence[int], donors: NDArray[np.uint32]) -> Table: ...

@final
class Grove:
    @classmethod
    def from_bytes(cls, data: bytes) -> Grove: ...
    def leaf_counts(self) -> list[int]: ...
    def n_bytes(self) -> int: ...
    def feature_sets(self) -> list[list[int]]: ...

@final
class Problem:
    def __new__(
        cls,
        table: Table,
        target: Target,
        weights: NDArray[np.float32] | None,
        groups: NDArray[np.uint32] | None,
        forbidden: Sequence[Sequence[int]],
        n_threads: int,
    ) -> Self: ...
    def predict_out_of_bag(
        self, tasks: Sequence[tuple[Bag, Grove]], n_threads: int
    ) -> list[tuple[NDArray[np.uint32], NDArray[np.float32]]]: ...
    def count_splits(
        self, groves: Sequence[Grove], n_threads: int
    ) -> list[list[NDArray[np.float64]]]: ...

@final
class Ensemble:
    def __new__(cls, table: Table, bags: Sequence[Grove], n_outputs: int) -> Self: ...
    @staticmethod
    def from_bytes(data: bytes, n_outputs: int) -> Ensemble: ...
    def to_bytes(self) -> bytes: ...
    def bags(self) -> list[Grove]: ...
    def empty_table(self) -> Table: ...
    @overload
    def flatten(self, table: Table, n_threads: int, max_added: None = None) -> dict[str, Any]: ...
    @overload
    def flatten(self, table: Table, n_threads: int, max_added: int) -> dict[str, Any] | None: ...
    def shapley(
        self, table: Table, background: Table, n_threads: int
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
    def predict(
        self, arrays: Sequence[NDArray[Any]], n_threads: int
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...

def predict_groves(
    tasks: Sequence[tuple[Grove, Table]], n_outputs: int, n_threads: int
) -> list[NDArray[np.float32]]: ...
def train_groves(
    tasks: Sequence[tuple[Problem, Bag]],
    n_threads: int,
    progress: Callable[[int], None] | None = None,
) -> list[list[Grove]]: ...

class NotFiniteError(ValueError): ...

def fit_linear(
    task: Task, n_threads: int
) -> tuple[NDArray[np.float64], list[list[dict[str, Any]]]]: ...
def predict_linear(
    matrix: NDArray[Any], coefficients: NDArray[np.float64]
) -> NDArray[np.float64]: ...
def balance_weights(programme: Programme, goal: float) -> dict[str, Any]: ...
def match_pools(
    seekers: tuple[NDArray[np.float64], NDArray[np.float64]],
    offers: tuple[NDArray[np.float64], NDArray[np.float64]],
    ratio: int,
    caliper: float,
    replaces: bool,
    resolution: float,
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]: ...
