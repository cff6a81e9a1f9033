"""The table of the settings that a search tried."""

from typing import Any

import polars as pl

from groves.trees.objective import Objective
from groves.trees.training import Plan

type Surface = list[dict[str, Any]]

_FORMAT_1 = ("leaf_fraction", "n_trees", "shrinkage", "n_bags", "rmse", "relative_rmse", "chosen")


def make_surface(plan: Plan, objective: Objective, n_features: int) -> Surface:
    return [
        {
            "leaf_fraction": cell.recipe.leaf_fractions[-1],
            "n_trees": cell.recipe.tree_counts[-1],
            "shrinkage": cell.recipe.shrinkage,
            "max_features": cell.recipe.max_features or n_features,
            "max_score": cell.recipe.max_score,
            "n_bags": cell.n_bags,
            **objective.describe_error(cell.rmse),
            "chosen": cell is plan.chosen,
        }
        for cell in plan.cells
    ]


def surface_from_format_1(rows: list[list[Any]], n_features: int) -> Surface:
    added = {"max_features": n_features, "max_score": None}
    return [dict(zip(_FORMAT_1, row, strict=True)) | added for row in rows]


def surface_table(surface: Surface, objective: Objective) -> pl.DataFrame:
    def order(row: dict[str, Any]) -> tuple[float, ...]:
        path = (row["max_score"] or 0, row["shrinkage"], row["max_features"], row["n_trees"])
        return (*path, -row["leaf_fraction"])

    schema = {
        "leaf_fraction": pl.Float64,
        "n_trees": pl.Int64,
        "shrinkage": pl.Float64,
        "max_features": pl.Int64,
        **({"max_score": pl.Float64} if objective.loss == "logistic" else {}),
        "n_bags": pl.Int64,
        **dict.fromkeys(objective.describe_error(0), pl.Float64),
        "chosen": pl.Boolean,
    }
    # Sorted here, because polars' sort hangs in a forked child.
    rows = [[row[name] for name in schema] for row in sorted(surface, key=order)]
    return pl.DataFrame(rows, schema=schema, orient="row")
