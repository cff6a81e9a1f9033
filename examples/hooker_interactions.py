"""Which inputs of Hooker's function interact, set against the known answer."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import polars as pl

import groves
from files import save

VERDICTS = {
    (True, True): "true, and found",
    (True, False): "true, but missed",
    (False, False): "rightly not found",
    (False, True): "found, but false",
}


def study(n_rows: int = 3000, features: Sequence[str] | None = None) -> pl.DataFrame:
    truth = groves.datasets.interacting(1, n_rows, random_state=0)
    tests = groves.detect_interactions(truth.data, "y", features=features, random_state=0)
    verdicts = [
        VERDICTS[any(set(members) <= set(whole) for whole in truth.sets), is_significant]
        for members, is_significant in tests.table.select("features", "significant").rows()
    ]
    table = tests.table.with_columns(
        pl.col("features").list.join(" × "), verdict=pl.Series(verdicts)
    )
    return table.sort("strength", descending=True)


def draw(table: pl.DataFrame) -> Any:
    """Of the sets that are rightly not found, only the three strongest are shown."""
    colours = alt.Scale(domain=list(VERDICTS.values()), range=["#4c78a8", "#f58518", "grey", "red"])
    margin = 2 * pl.col("std_error")
    is_notable = pl.col("verdict") != VERDICTS[False, False]
    shown = table.filter(is_notable | ((~is_notable).cum_sum() <= 3)).with_columns(
        low=pl.col("strength") - margin, high=pl.col("strength") + margin
    )
    base = alt.Chart(shown).encode(
        alt.Y("features", sort=shown["features"].to_list(), title=None).axis(grid=True),
        alt.Color("verdict", title=None, scale=colours),
    )
    axis = "Rise in error when no tree may use the whole set, ± 2 standard errors"
    return alt.layer(
        base.mark_circle(size=50, opacity=1).encode(alt.X("strength", title=axis)),
        base.mark_rule().encode(x="low", x2="high"),
    ).properties(
        title=f"Hooker's function: {shown.height} of the {table.height} sets tested",
        width=480,
        height=alt.Step(14),
    )


if __name__ == "__main__":
    result = study()
    print(result["verdict"].value_counts(sort=True))
    save(draw(result), "hooker_interactions")
