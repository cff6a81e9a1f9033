"""Ridge regression on 100 rows, as it is given more and more of 250 features."""

from typing import Any

import altair as alt
import numpy as np
import polars as pl

import groves
from files import save

N_ROWS = 100
WIDTHS = (5, 10, 20, 40, 60, 80, 90, 95, 100, 105, 110, 120, 140, 170, 210, 250)
ALPHAS = (1.0, 0.1, 0.00001)


def study(n_samples: int = 100) -> pl.DataFrame:
    rows = []
    for decay in (0.5, 1.0):
        for seed in range(n_samples):
            data = groves.datasets.fading(N_ROWS + 1000, 250, decay=decay, random_state=seed).data
            X, y = data.drop("y").to_numpy(), data["y"].to_numpy()
            for width in WIDTHS:
                path = groves.enet_path(X[:N_ROWS, :width], y[:N_ROWS], l1_ratio=0, alphas=ALPHAS)
                errors = (X[:, :width] @ path.coefs + path.intercepts - y[:, None]) ** 2
                for part, own in {"training": errors[:N_ROWS], "new": errors[N_ROWS:]}.items():
                    rows += [
                        (decay, width, part, alpha, rmse)
                        for alpha, rmse in zip(path.alphas, np.sqrt(own.mean(axis=0)), strict=True)
                    ]
    keys = ["decay", "n_features", "rows", "alpha"]
    table = pl.DataFrame(rows, [*keys, "rmse"], orient="row")
    return table.group_by(keys, maintain_order=True).median()


def draw(table: pl.DataFrame) -> Any:
    lines = alt.Chart(table, width=320, height=240).mark_line()
    return lines.encode(
        alt.X("n_features", title="Features in the model").scale(domain=[0, 250]),
        alt.Y("rmse", title="Median RMSE").scale(type="symlog").axis(values=[0, 1, 2, 5, 10, 20]),
        alt.Color("alpha:N", title="Penalty"),
        alt.StrokeDash("rows", title="Rows"),
        alt.Column("decay", title=None).header(labelExpr="'Decay ' + datum.value"),
    ).properties(title="Error of ridge regression fitted to 100 rows")


if __name__ == "__main__":
    result = study()
    new = result.filter(pl.col("n_features").is_in([20, 100, 250]), rows="new")
    print(new.pivot("alpha", values="rmse"))
    save(draw(result), "ridge_error")
