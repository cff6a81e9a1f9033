"""Charts of rankings, tests and eliminations."""

from typing import Any

import polars as pl

from groves.report.altair import alt
from groves.report.style import BLUE, GREY, NUMBERS, ORANGE, inline, shortened, wrapped

_WIDTH = 360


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
        alt.X("size:Q", title=axis).axis(tickCount=6, **NUMBERS),
        color=colour,
        tooltip=["feature:N", "size:Q"],
    )
    errors = (
        base.transform_calculate(low="datum.size - datum.margin", high="datum.size + datum.margin")
        .mark_rule()
        .encode(alt.X("low:Q"), alt.X2("high:Q"))
    )
    return alt.layer(bars, errors).properties(title=wrapped(title, 60), width=_WIDTH)


def trace_chart(trace: pl.DataFrame, axis: str) -> Any:
    """A row for each trial, from the top down."""
    rows = [
        {
            "trial": trial,
            "without": f"{trial}. {', '.join(row['features'])}"
            if row["features"]
            else "At the start",
            "error": row["error"],
            "left": row["n_left"],
            "outcome": "removed" if row["removed"] else "kept",
        }
        for trial, row in enumerate(trace.iter_rows(named=True))
    ]
    base = inline(rows).encode(
        alt.X("error:Q", title=axis).scale(zero=False, padding=12).axis(tickCount=6, **NUMBERS),
        alt.Y("without:N", title=None, sort=alt.EncodingSortField("trial", "min")).axis(
            grid=True, **shortened(60)
        ),
    )
    path = base.transform_filter(alt.datum.outcome == "removed").mark_line(color=BLUE)
    colours = alt.Scale(domain=["removed", "kept"], range=[BLUE, ORANGE])
    points = base.mark_circle(size=50, opacity=1).encode(
        alt.Color("outcome:N", scale=colours, title=None),
        tooltip=["without:N", "error:Q", "left:Q"],
    )
    return alt.layer(path.encode(order="trial:Q"), points).properties(
        title="The error without each trial's features", width=_WIDTH, height=alt.Step(16)
    )
