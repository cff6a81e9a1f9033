"""Charts of rankings, tests and eliminations."""

from typing import Any

import polars as pl

from groves.report.altair import alt
from groves.report.style import BLUE, GREY, ORANGE, WIDTH, inline, shortened, wrapped

_WIDTH, _LABEL_LENGTH = 360, 24


def bar_chart(
    table: pl.DataFrame, column: str, axis: str, title: str, highlight: str | None = None
) -> Any:
    """A bar for each `feature`, with two of any `std_error` either way."""
    rows = [
        {"feature": row["feature"], "size": row[column], "margin": 2 * row.get("std_error", 0.0)}
        | {"kind": highlight if highlight is None or row[highlight] else f"not {highlight}"}
        for row in table.iter_rows(named=True)
    ]
    base = inline(rows).encode(alt.Y("feature:N", sort=None, title=None).axis(**shortened(60)))
    colour: Any = alt.value(BLUE)
    if highlight is not None:
        scale = alt.Scale(domain=[highlight, f"not {highlight}"], range=[BLUE, GREY])
        colour = alt.Color("kind:N", scale=scale, title=None, legend=alt.Legend(orient="bottom"))
    bars = base.mark_bar().encode(
        alt.X("size:Q", title=axis).axis(tickCount=6), color=colour, tooltip=["feature:N", "size:Q"]
    )
    errors = (
        base.transform_calculate(low="datum.size - datum.margin", high="datum.size + datum.margin")
        .mark_rule()
        .encode(alt.X("low:Q"), alt.X2("high:Q"))
    )
    return alt.layer(bars, errors).properties(title=wrapped(title, 60), width=_WIDTH)


def trace_chart(trace: pl.DataFrame, axis: str) -> Any:
    rows = [
        {"trial": trial, "error": row["error"], "left": row["n_left"]}
        | {
            "without": ", ".join(row["features"]),
            "outcome": "removed" if row["removed"] else "kept",
        }
        for trial, row in enumerate(trace.iter_rows(named=True))
    ]
    for row in rows:
        row["label"] = row["without"][:_LABEL_LENGTH] + "…" * (len(row["without"]) > _LABEL_LENGTH)
    base = inline(rows).encode(
        alt.X("trial:Q", title="Trial", axis=alt.Axis(tickMinStep=1, grid=False)),
        alt.Y("error:Q", title=axis, scale=alt.Scale(zero=False)),
    )
    is_removal = alt.datum.outcome == "removed"
    path = base.transform_filter(is_removal).mark_line(color=BLUE, interpolate="step-after")
    colours = alt.Scale(domain=["removed", "kept"], range=[BLUE, ORANGE])
    points = base.mark_circle(size=50, opacity=1).encode(
        alt.Color("outcome:N", scale=colours, title=None),
        tooltip=["without:N", "error:Q", "left:Q"],
    )
    names = base.transform_filter(~is_removal).mark_text(align="left", dx=6, angle=315)
    chart = alt.layer(path, points, names.encode(text="label:N"))
    return chart.properties(
        title="The error without each trial's features", width=WIDTH, height=300
    )
