"""Does cross-validation on 100 rows find the penalty that 1,000 new rows would choose?"""

from typing import Any

import altair as alt
import numpy as np
import polars as pl

import groves
from files import save

N_ROWS = 100
ALPHAS = np.geomspace(100, 0.01, 25).tolist()


def study(n_samples: int = 500) -> pl.DataFrame:
    tables = []
    for seed in range(n_samples):
        data = groves.datasets.fading(N_ROWS + 1000, 250, decay=0.5, random_state=seed).data
        X, y = data.drop("y").to_numpy(), data["y"].to_numpy()
        model = groves.ElasticNetCV(l1_ratio=0, alphas=ALPHAS, cv=5)
        path = model.fit(X[:N_ROWS], y[:N_ROWS]).path_
        errors = (X[N_ROWS:] @ path.coefs + path.intercepts - y[N_ROWS:, None]) ** 2
        tables.append(
            model.cv_table_.select(
                "alpha",
                cross_validated="loss",
                new_rows=errors.mean(axis=0),
                chosen=pl.col("alpha") == model.alpha_,
                sample=seed,
            )
        )
    return pl.concat(tables)


def regrets(table: pl.DataFrame) -> pl.DataFrame:
    """How much more each sample's chosen penalty errs on new rows than its best one."""
    error = pl.col("new_rows")
    return table.with_columns(regret=error / error.min().over("sample") - 1).filter("chosen")


def draw(table: pl.DataFrame) -> Any:
    means = table.group_by("alpha").agg(
        pl.mean("cross_validated").alias("5-fold cross-validation"),
        pl.mean("new_rows").alias("1,000 new rows"),
    )
    curves = alt.Chart(means.unpivot(index="alpha"), title="Error, averaged over samples")
    costs = alt.Chart(regrets(table), title="What the chosen penalty costs in each sample")
    return alt.hconcat(
        curves.mark_line().encode(
            alt.X("alpha", title="Penalty").scale(type="log").axis(format="~g", grid=False),
            alt.Y("value", title="Mean squared error").scale(zero=False),
            alt.Color("variable", title=None).legend(orient="bottom"),
        ),
        costs.mark_bar(color="grey").encode(
            alt.X("regret", title="Error above the best penalty's").bin(step=0.02).axis(format="%"),
            alt.Y("count()", title="Samples"),
        ),
    ).configure_view(continuousWidth=340, continuousHeight=240)


if __name__ == "__main__":
    result = study()
    print(regrets(result)["regret"].describe([0.5, 0.9]))
    save(draw(result), "cross_validation")
