"""Charts of a solution path and of its cross-validation."""

from typing import Any

import polars as pl

from groves.report.altair import alt
from groves.report.style import NUMBERS, WIDTH, drawable, shortened

_SIZE = {"width": WIDTH, "height": 300}


def _penalty_axis() -> Any:
    scale = alt.Scale(type="log", reverse=True, nice=False)
    return alt.X("alpha:Q", scale=scale, title="Penalty (alpha)").axis(grid=False, **NUMBERS)


def _inline(table: pl.DataFrame) -> Any:
    """A logarithmic axis has no place for a penalty of zero."""
    return alt.InlineData(values=drawable(table.filter(pl.col("alpha") > 0).to_dicts()))


def path_chart(table: pl.DataFrame, max_terms: int) -> Any:
    entries = table.filter(pl.col("coefficient") != 0).group_by("term", maintain_order=True)
    order = entries.agg(pl.col("alpha").max(), size=pl.col("coefficient").last().abs())
    terms = order.sort("alpha", "size", descending=True)["term"].head(max_terms).to_list()
    title = (
        "Coefficients"
        if len(terms) == order.height
        else f"The first {len(terms)} of {order.height:,} terms"
    )
    return (
        alt.Chart(_inline(table.filter(pl.col("term").is_in(terms))), title=title)
        .mark_line()
        .encode(
            _penalty_axis(),
            alt.Y("coefficient:Q", title="Coefficient").axis(**NUMBERS),
            alt.Color(
                "term:N", sort=drawable(terms), scale=alt.Scale(scheme="tableau20"), title=None
            ).legend(**shortened(40)),
            tooltip=["term:N", "alpha:Q", "coefficient:Q"],
        )
        .properties(**_SIZE)
    )


def validation_chart(table: pl.DataFrame, loss_name: str) -> Any:
    loss, error = pl.col("loss"), pl.col("std_error")
    # Overfitting can raise the loss without limit, which would flatten the part that matters.
    lowest, highest, start = table.select(
        low=(loss - error).min(), high=(loss + error).max(), start=(loss + error).first()
    ).row(0)
    domain = [max(lowest, 0), min(highest, 2 * start)]
    # Renderers drop a line that strays very far outside the chart.
    shown = table.with_columns(low=loss - error, high=loss + error).with_columns(
        pl.col("low", "loss", "high").clip(0, 100 * domain[1])
    )
    base = alt.Chart(_inline(shown)).encode(_penalty_axis())
    colour = alt.Color("l1_ratio:N", legend=alt.Legend(symbolOpacity=1))
    band = base.mark_area(opacity=0.2, clip=True).encode(
        alt.Y("low:Q", scale=alt.Scale(domain=domain), title=loss_name).axis(**NUMBERS),
        alt.Y2("high:Q"),
        colour,
    )
    line = base.mark_line(clip=True).encode(alt.Y("loss:Q"), colour, tooltip=["alpha:Q", "loss:Q"])
    chosen = base.transform_filter(alt.datum.chosen).mark_rule(strokeDash=[4, 4])
    title = "Held-out loss with one standard error; the dashed line is the chosen penalty"
    return alt.layer(band, line, chosen).properties(title=title, **_SIZE)
