"""Ridge and the lasso on 100 rows and 250 features, of which only a few matter much."""

from typing import Any

import altair as alt
import polars as pl

import groves
from files import save


def study(seed: int = 0) -> tuple[pl.DataFrame, groves.ElasticNetCV]:
    """The true and estimated coefficients, and the fitted lasso."""
    truth = groves.datasets.fading(100, 250, decay=1, noise=0.25, random_state=seed)
    X, y = truth.data.drop("y"), truth.data["y"]
    ridge = groves.ElasticNetCV(l1_ratio=0, random_state=0).fit(X, y)
    lasso = groves.ElasticNetCV(l1_ratio=1, eps=0.01, random_state=0).fit(X, y)
    columns = {"true": truth.coefficients, "ridge": ridge.coef_, "lasso": lasso.coef_}
    return pl.DataFrame(columns), lasso


def draw(table: pl.DataFrame, lasso: groves.ElasticNetCV) -> Any:
    base = alt.Chart(table.unpivot(index="true"), title="Estimates against the truth").encode(
        alt.X("true", title="True coefficient")
    )
    estimates = alt.layer(
        base.mark_line(color="grey", strokeWidth=1).encode(y="true"),
        base.mark_point().encode(
            alt.Y("value", title="Estimate"), alt.Color("variable", title=None)
        ),
    ).properties(width=260, height=260)
    chosen = alt.Chart().mark_rule(strokeDash=[4, 4]).encode(x=alt.datum(lasso.alpha_))
    path = alt.layer(lasso.path_.plot(max_terms=10), chosen).properties(
        title="The lasso's first ten terms, and the chosen penalty", width=340, height=260
    )
    both = alt.hconcat(estimates, path).resolve_scale(color="independent")
    return both.configure_axis(labelSeparation=8)


if __name__ == "__main__":
    result, model = study()
    print(result.sort(pl.col("true").abs(), descending=True).head(5))
    print("Coefficients in use:", result.select(pl.all() != 0).sum())
    save(draw(result, model), "ridge_and_lasso")
