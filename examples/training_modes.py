"""The error of Additive Groves at each tree size α and tree count N, in the published modes."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import polars as pl

import groves
from files import save

MODES = ("classical", "layered", "dynamic", "randomized")


def study(
    leaf_fractions: Sequence[float] = (0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0),
    tree_counts: Sequence[int] = (1, 2, 3, 4, 6, 8, 11),
    n_bags: int = 100,
) -> pl.DataFrame:
    data = groves.datasets.hooker(6000, random_state=0)
    X, y = data.drop("y"), data["y"]
    surfaces = []
    for mode in MODES:
        model = groves.AdditiveGrovesRegressor(
            training=mode,
            leaf_fraction=leaf_fractions,
            n_trees=tree_counts,
            n_bags=n_bags,
            random_state=0,
        )
        model.fit(X[:1000], y[:1000], eval_set=(X[1000:], y[1000:]))
        surfaces.append(model.error_surface_.with_columns(training=pl.lit(mode)))
    return pl.concat(surfaces).select("training", "leaf_fraction", "n_trees", "relative_rmse")


def draw(table: pl.DataFrame) -> Any:
    base = alt.Chart(table, width=320, height=170).encode(
        alt.X("leaf_fraction:O", title="α: smaller gives larger trees", sort="descending").axis(
            labelAngle=0
        ),
        alt.Y("n_trees:O", title="N, trees in a grove", sort="descending"),
    )
    shades = alt.Color("relative_rmse", legend=None).scale(type="log", range=["white", "#6a9fd0"])
    cells = alt.layer(
        base.mark_rect().encode(shades),
        base.mark_text().encode(alt.Text("relative_rmse", format=".2f")),
    )
    modes = alt.Facet("training", title=None, sort=MODES).header(labelFontSize=13)
    title = "Hooker's function from 1,000 rows: RMSE on new rows, over the target's SD"
    return cells.facet(modes, columns=2, title=title)


if __name__ == "__main__":
    result = study()
    print(result.sort("relative_rmse").unique("training", keep="first", maintain_order=True))
    save(draw(result), "training_modes")
