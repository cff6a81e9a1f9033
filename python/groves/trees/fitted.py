"""A fitted ensemble with everything needed to predict, explain and extend it."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from groves._core import Ensemble
from groves.data.schema import Schema
from groves.data.vectors import Floats, Scaling
from groves.trees.engine import Recipe
from groves.trees.training import Plan

_SURFACE_SCHEMA = pl.Schema(
    {
        "leaf_fraction": pl.Float64(),
        "n_trees": pl.Int64(),
        "shrinkage": pl.Float64(),
        "n_bags": pl.Int64(),
        "rmse": pl.Float64(),
        "relative_rmse": pl.Float64(),
        "chosen": pl.Boolean(),
    }
)


def surface_rows(plan: Plan, scaling: Scaling) -> list[list[Any]]:
    return [
        [
            cell.recipe.leaf_fractions[-1],
            cell.recipe.tree_counts[-1],
            cell.recipe.shrinkage,
            cell.n_bags,
            min(cell.rmse * scaling.scale, np.finfo(float).max.item()),
            cell.rmse,
            cell is plan.chosen,
        ]
        for cell in plan.cells
    ]


@dataclass(frozen=True)
class FittedGroves:
    schema: Schema
    scaling: Scaling
    recipe: Recipe
    forbidden: tuple[tuple[int, ...], ...]
    seed: int
    surface: list[list[Any]]
    ensemble: Ensemble

    def predict(self, data: Any, model_name: str, n_threads: int) -> tuple[Floats, Floats]:
        """The mean of the bags and the variance between them, both standardised."""
        batches = self.schema.row_batches(data, model_name)
        results = [self.ensemble.predict(batch, n_threads) for batch in batches]
        if len(results) == 1:
            return results[0]
        mean, variance = (np.concatenate(parts) for parts in zip(*results, strict=True))
        return mean, variance

    def surface_table(self) -> pl.DataFrame:
        # Sorted here, because polars' sort hangs in a forked child.
        rows = sorted(self.surface, key=lambda row: (row[2], row[1], -row[0]))
        return pl.DataFrame(rows, schema=_SURFACE_SCHEMA, orient="row")

    def tree_table(self) -> pl.DataFrame:
        rows = [
            (bag, tree, n_leaves, [self.schema.names[feature] for feature in features])
            for bag, grove in enumerate(self.ensemble.bags())
            for tree, (n_leaves, features) in enumerate(
                zip(grove.leaf_counts(), grove.feature_sets(), strict=True)
            )
        ]
        schema = {
            "bag": pl.Int64(),
            "tree": pl.Int64(),
            "n_leaves": pl.Int64(),
            "features": pl.List(pl.String),
        }
        return pl.DataFrame(rows, schema=schema, orient="row")

    def export(self) -> tuple[dict[str, Any], bytes]:
        state = {
            "schema": self.schema.to_json(),
            "scaling": asdict(self.scaling),
            "recipe": asdict(self.recipe),
            "forbidden": self.forbidden,
            "seed": self.seed,
            "surface": self.surface,
        }
        return state, self.ensemble.to_bytes()

    @classmethod
    def restore(cls, state: dict[str, Any], payload: bytes) -> "FittedGroves":
        return cls(
            Schema.from_json(state["schema"]),
            Scaling(**state["scaling"]),
            Recipe.from_json(state["recipe"]),
            tuple(map(tuple, state["forbidden"])),
            state["seed"],
            state["surface"],
            Ensemble.from_bytes(payload),
        )
