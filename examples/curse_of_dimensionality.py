"""How far from the centre of a ball is the nearest of 100 points?"""

from typing import Any

import altair as alt
import numpy as np
import polars as pl

import groves
from files import save

N_ROWS = 100


def nearest(n_features: int, seed: int) -> float:
    points = groves.datasets.ball(N_ROWS, n_features, random_state=seed).to_numpy()
    return float(np.linalg.norm(points, axis=1).min())


def study(n_samples: int = 1000) -> pl.DataFrame:
    """Quantiles of the distance. The chance of a point within d is 1 − (1 − dᵖ)ⁿ."""
    chances, tables = np.linspace(0.02, 0.98, 25), []
    for n_features in (1, 2, 5, 10, 50, 250):
        distances = [nearest(n_features, seed) for seed in range(n_samples)]
        columns = {
            "n_features": n_features,
            "chance": chances,
            "simulated": np.quantile(distances, chances),
            "exact": (1 - (1 - chances) ** (1 / N_ROWS)) ** (1 / n_features),
        }
        tables.append(pl.DataFrame(columns))
    return pl.concat(tables)


def draw(table: pl.DataFrame) -> Any:
    base = alt.Chart(table).encode(
        alt.Y("chance", title="Chance of a point within the distance").axis(format="%"),
        alt.Color("n_features:N", title="Features"),
    )
    axis = "Distance from the centre, as a share of the radius"
    return alt.layer(
        base.mark_line().encode(alt.X("exact", title=axis)),
        base.mark_circle().encode(alt.X("simulated")),
    ).properties(
        title="The nearest of 100 points: exact (lines) and simulated (dots)", width=560, height=240
    )


if __name__ == "__main__":
    result = study()
    print(result.group_by("n_features", maintain_order=True).median())
    save(draw(result), "curse_of_dimensionality")
