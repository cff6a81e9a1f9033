"""Estimators of an effect, compared over many samples of one design."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import altair as alt
import polars as pl

import groves

Estimator = Callable[..., groves.CausalEffect | groves.JointEffects]


def errors(
    estimators: Mapping[str, Estimator], samples: Iterable[pl.DataFrame], truth: float
) -> pl.DataFrame:
    tables = [
        estimator(data, outcome="outcome", treatment="treatment").table.select(
            method=pl.lit(name),
            error=pl.col("estimate") - truth,
            covers=pl.lit(truth).is_between("conf_low", "conf_high"),
            has_interval=pl.col("std_error").is_finite(),
        )
        for data in samples
        for name, estimator in estimators.items()
    ]
    return pl.concat(tables)


def summarise(table: pl.DataFrame) -> pl.DataFrame:
    """An interval that is withheld for lack of overlap does not count as covering."""
    return table.group_by("method", maintain_order=True).agg(
        bias=pl.mean("error"),
        rmse=pl.col("error").pow(2).mean().sqrt(),
        coverage=(pl.col("covers") & pl.col("has_interval")).mean(),
        withheld=(~pl.col("has_interval")).mean(),
    )


def draw(table: pl.DataFrame, title: str) -> Any:
    method = alt.Y("method", title=None, sort=table["method"].unique(maintain_order=True).to_list())
    boxes = alt.Chart(table).mark_boxplot()
    zero = alt.Chart().mark_rule(strokeDash=[4, 4]).encode(x=alt.datum(0))
    spread = alt.layer(
        boxes.encode(alt.X("error", title="Estimate less the true effect"), method), zero
    )
    bars = alt.Chart(summarise(table)).encode(
        alt.X("coverage", title="95% intervals that cover").scale(domain=[0, 1]).axis(format="%"),
        method.axis(None),
    )
    labels = bars.mark_text(align="left", dx=4).encode(alt.Text("coverage", format=".0%"))
    return alt.hconcat(
        spread.properties(width=380, height=alt.Step(30)),
        alt.layer(bars.mark_bar(color="grey"), labels).properties(width=150, height=alt.Step(30)),
    ).properties(title=title)
