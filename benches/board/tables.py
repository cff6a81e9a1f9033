"""Tables of awkward shapes and contents, on which no default was chosen."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import expit
from sklearn.preprocessing import OneHotEncoder, scale


@dataclass(frozen=True)
class Shape:
    n_rows: int
    n_columns: int
    # "numbers", "labels", "nulls" or "zeros".
    content: str = "numbers"
    n_levels: int = 12
    container: str = "polars"


SHAPES = {
    "tiny": Shape(200, 5),
    "mixed": Shape(10_000, 12, "labels"),
    "pandas": Shape(10_000, 12, "labels", container="pandas"),
    "lazy": Shape(10_000, 12, "labels", container="lazy"),
    "levels": Shape(50_000, 5, "labels", n_levels=10_000),
    "nulls": Shape(20_000, 30, "nulls"),
    "zeros": Shape(20_000, 30, "zeros"),
    "wide": Shape(200, 2000),
    "widest": Shape(200, 20_000),
    "tall": Shape(50_000, 5),
    "long": Shape(500_000, 5),
    "longest": Shape(5_000_000, 5),
}
# Each has ten times the cells of the other.
GROWTHS = (("wide", "widest"), ("tall", "long"), ("long", "longest"))
_EMPTY_SHARE = 0.9


class Table:
    """Features, a number `y`, a class `label` and a treatment `d`."""

    def __init__(self, shape: Shape) -> None:
        self.shape, generator = shape, np.random.default_rng(9)
        x = generator.normal(size=(shape.n_columns, shape.n_rows))
        x[1] = np.exp(x[1] / 2)
        if shape.content in ("nulls", "zeros"):
            x[3:][generator.random(x[3:].shape) < _EMPTY_SHARE] = 0
        signal = np.tanh(x[0]) * x[1] + np.cos(2 * x[2]) + x[3] / 2
        if shape.content == "nulls":
            x[x == 0] = np.nan
        columns: dict[str, Any] = {f"x{index}": values for index, values in enumerate(x)}
        if shape.content == "labels":
            levels = generator.integers(shape.n_levels, size=shape.n_rows)
            columns["x4"] = "level " + pl.Series(levels).cast(pl.String)
            signal += generator.normal(size=shape.n_levels)[levels] / 2
        self.features = pl.DataFrame(columns, nan_to_null=True)
        self.d = (generator.random(shape.n_rows) < expit(x[0] / 2)).astype(np.int64)
        self.y = signal + self.d / 2 + generator.normal(size=shape.n_rows)
        self.label = (self.y > 1).astype(np.int64)

    @cached_property
    def X(self) -> Any:
        return self._contained(self.features)

    @cached_property
    def task(self) -> Any:
        return self._contained(self.features.with_columns(y=self.y))

    @cached_property
    def study(self) -> Any:
        return self._contained(self.features.with_columns(y=self.y, d=self.d))

    def _contained(self, frame: pl.DataFrame) -> Any:
        if self.shape.container == "pandas":
            return frame.to_pandas()
        return frame.lazy() if self.shape.container == "lazy" else frame

    @cached_property
    def categorical(self) -> Any:
        """A pandas frame for the peers that take categories."""
        return self.features.with_columns(pl.col(pl.String).cast(pl.Categorical)).to_pandas()

    @cached_property
    def codes(self) -> np.ndarray:
        """A matrix for the peers' trees."""
        return self.features.with_columns(pl.col(pl.String).rank("dense")).to_numpy()

    def design(self) -> Any:
        """A standardised matrix for the peers' linear models, sparse if it has many indicators.

        Making it is part of their time, as it is of groves'.
        """
        numbers = scale(self.features.drop(pl.selectors.string()).fill_null(0).to_numpy())
        if self.shape.content != "labels":
            return numbers
        flags = OneHotEncoder().fit_transform(self.features.select(pl.selectors.string()))
        design = sparse.hstack([numbers, flags], "csc")
        return design if self.shape.n_levels > 100 else design.toarray()
