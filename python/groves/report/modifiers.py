"""An effect along each covariate that changes it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from groves.report.altair import alt
from groves.report.style import BLUE, NUMBERS, are_years, dashed_rules, inline, shortened, wrapped

_EFFECT = "Effect and joint 95% interval"


def curves_chart(tables: Mapping[str, pl.DataFrame], average: float, title: str) -> Any:
    """A dashed line marks the average effect."""
    panels = [_panel(name, table, average) for name, table in tables.items()]
    return alt.concat(
        *panels,
        columns=2,
        title=alt.Title(wrapped(title, 52 if len(panels) == 1 else 100), anchor="middle"),
    ).resolve_scale(y="shared")


def _panel(name: str, table: pl.DataFrame, average: float) -> Any:
    """A curve with a band for finite numbers; otherwise an interval for each level or range."""
    rows = [row for row in table.iter_rows(named=True) if row["estimate"] is not None]
    values = [row.pop("value", None) for row in rows]
    is_curve = len(rows) > 2 and all(one is not None and np.isfinite(one) for one in values)
    title = wrapped(name, 45)
    if is_curve:
        rows = [row | {"value": value} for row, value in zip(rows, values, strict=True)]
        ticks: dict[str, Any] = {"format": ".12~g"} if are_years(min(values), max(values)) else {}
        across = alt.X("value:Q").scale(zero=False, nice=False)
        across = across.axis(title=title, tickCount=4, **NUMBERS | ticks)
    else:
        # A range of days fits its label only without their midnights.
        rows = [row | {"group": row["group"].replace(" 00:00:00", "")} for row in rows]
        across = alt.X("group:N", sort=None).axis(title=title, labelAngle=-45, **shortened(28))
    base = inline(rows).encode(across)
    band = base.mark_area(opacity=0.2, color=BLUE) if is_curve else base.mark_rule(color=BLUE)
    centres = base.mark_line(point=True) if is_curve else base.mark_point(filled=True, size=60)
    return alt.layer(
        band.encode(alt.Y("conf_low:Q", title=_EFFECT).axis(**NUMBERS), alt.Y2("conf_high:Q")),
        centres.encode(
            y="estimate:Q", color=alt.value(BLUE), tooltip=["group:N", "estimate:Q", "n_rows:Q"]
        ),
        dashed_rules("y", average),
    ).properties(width=max(260, 15 * len(rows)), height=190)
