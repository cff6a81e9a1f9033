"""Charts of the effect of one feature, or of two."""

from dataclasses import replace
from textwrap import wrap
from typing import TYPE_CHECKING, Any

import numpy as np

from groves.report.altair import alt
from groves.report.axis import Axis
from groves.report.style import (
    BLUE,
    GREY,
    LIGHT_GREY,
    NUMBERS,
    drawable,
    inline,
    shortened,
    wrapped,
)
from groves.report.ticks import chance_ticks, mean_ticks

if TYPE_CHECKING:
    from groves.discovery.effects import FeatureEffect
    from groves.discovery.pipeline import Discovery

_WIDTH, _HEIGHT = 320, 220
_N_SECTIONS = 4


def _in_units(scale: str, loss: str) -> str:
    if loss == "logistic":
        return scale.replace("log-odds of", "chance of", 1)
    return scale.removeprefix("log of ") if loss == "poisson" else scale


def _score_ticks(loss: str, scores: list[float]) -> dict[str, Any]:
    """Scores keep their places, where effects add up, and are labelled in the target's units."""
    if loss == "squared" or not scores:
        return {"tickCount": 6} | NUMBERS
    return (chance_ticks if loss == "logistic" else mean_ticks)(min(scores), max(scores))


def _title(effect: FeatureEffect, loss: str, width: int, subtitle: str) -> Any:
    title = replace(effect, scale=_in_units(effect.scale, loss)).title
    return alt.Title(
        wrapped(title, width), subtitle=wrap(drawable(subtitle), width + 14), anchor="middle"
    )


def _rows(effect: FeatureEffect) -> tuple[list[dict[str, Any]], list[Axis]]:
    columns = ["value", "second_value"][: len(effect.features)]
    axes = [
        Axis(effect.table[one], name) for one, name in zip(columns, effect.features, strict=True)
    ]
    rows = []
    for row in effect.table.iter_rows(named=True):
        for column, axis, name in zip(columns, axes, "xy", strict=False):
            row |= axis.fields(row.pop(column), name)
        rows.append(row)
    return rows, axes


def _curves(rows: list[dict[str, Any]], across: Any, scale: str, loss: str, colour: Any) -> Any:
    """Lines with their bands, dashed where there is no data; and points for separate values."""
    ticks = _score_ticks(loss, [row[end] for row in rows for end in ("low", "high")])
    y = alt.Y("effect:Q").scale(zero=False).axis(title=wrapped(_in_units(scale, loss), 36), **ticks)
    base = inline(rows).encode(across, color=colour)
    joined, alone = base.transform_filter("!datum.x_alone"), base.transform_filter("datum.x_alone")
    band = (alt.Y("low:Q"), alt.Y2("high:Q"))
    supported = joined.transform_calculate(effect="datum.has_data ? datum.effect : null")
    fading = alt.when(alt.datum.has_data).then(alt.value(1)).otherwise(alt.value(0.25))
    return alt.layer(
        joined.mark_area(opacity=0.18).encode(*band),
        joined.mark_line(strokeDash=[3, 3], strokeWidth=1).encode(y),
        supported.mark_line(invalid="break-paths-filter-domains").encode(y),
        alone.mark_rule().encode(*band, opacity=fading),
        alone.mark_circle(size=50).encode(y, opacity=fading, tooltip=["x_label:N", "effect:Q"]),
    )


def curve_chart(effect: FeatureEffect, loss: str = "squared") -> Any:
    rows, (axis,) = _rows(effect)
    width = max(_WIDTH, axis.length)
    for row in rows:
        row["height"] = row["density"] / (row["x_end"] - row["x_start"])
    density = (
        inline(rows)
        .mark_rect(color=GREY, stroke="white", strokeWidth=2 * axis.is_discrete)
        .encode(
            axis.channel(alt.X, "x_start"),
            alt.X2("x_end:Q"),
            alt.Y("height:Q", title="Data", axis=alt.Axis(labels=False, ticks=False, grid=False)),
            alt.Y2(datum=0),
        )
        .properties(width=width, height=40)
    )
    across = axis.channel(alt.X, "x", is_labelled=False)
    curve = _curves(rows, across, effect.scale, loss, alt.value(BLUE))
    chart = alt.vconcat(curve.properties(width=width, height=_HEIGHT), density, spacing=4)
    return chart.properties(title=_title(effect, loss, 52, effect.warning or ""))


def surface_chart(effect: FeatureEffect, loss: str = "squared") -> Any:
    rows, (across, up) = _rows(effect)
    base, width = inline(rows), max(_WIDTH, across.length)
    corners = (across.channel(alt.X, "x_start"), up.channel(alt.Y, "y_start"))
    cells = base.encode(*corners, alt.X2("x_end:Q"), alt.Y2("y_end:Q"))
    seen = cells.transform_filter("datum.has_data").mark_rect()
    shades = alt.Color("effect:Q", title=None, scale=alt.Scale(scheme="viridis")).legend(
        **_score_ticks(loss, [row["effect"] for row in rows if row["has_data"]])
    )
    dots = base.transform_filter("datum.density > 0").mark_circle(color="white", opacity=0.6)
    surface = alt.layer(
        cells.transform_filter("!datum.has_data").mark_rect(color=LIGHT_GREY),
        seen.encode(shades, tooltip=["x_label:N", "y_label:N", "effect:Q", "density:Q"]),
        dots.encode(
            across.channel(alt.X, "x"),
            up.channel(alt.Y, "y"),
            alt.Size("density:Q", legend=None, scale=alt.Scale(range=[0, 30])),
        ),
    ).properties(width=width, height=max(_HEIGHT, up.length))
    labels = _section_labels(rows, up)
    colour = alt.Color("y_label:N", sort=drawable(labels)).legend(
        title=wrapped(up.title, 24), titleLimit=0, symbolOpacity=1, **shortened(24)
    )
    chosen = [row for row in rows if row["y_label"] in labels]
    key = "Grey cells and dashed lines have no data; dots show how much the others have"
    sections = _curves(chosen, across.channel(alt.X, "x"), effect.scale, loss, colour)
    chart = alt.hconcat(surface, sections.properties(width=width, height=_HEIGHT))
    title = _title(effect, loss, 100, key)
    return chart.resolve_scale(color="independent").properties(title=title)


def _section_labels(rows: list[dict[str, Any]], axis: Axis) -> list[str]:
    """The second feature's commonest levels, or values spread through its data."""
    masses = np.array([row["density"] for row in rows]).reshape(-1, len(axis.values)).sum(axis=0)
    if axis.is_discrete:
        chosen = np.argsort(-masses, kind="stable")[: 2 * _N_SECTIONS]
    else:
        chosen = np.searchsorted(
            np.cumsum(masses), np.linspace(0.1, 0.9, _N_SECTIONS) * masses.sum()
        )
    return [axis.labels[at] for at in np.unique(chosen)]


def overview_chart(found: Discovery) -> Any:
    tests = [found.interactions.plot(15)] if found.table.height else []
    curves = [one.plot() for one in found.effects.values() if len(one.features) == 1]
    surfaces = [one.plot() for one in found.effects.values() if len(one.features) == 2]
    rows = [
        alt.hconcat(found.ranking.plot(15), *tests).resolve_scale(color="independent"),
        *(alt.hconcat(*curves[start : start + 3]) for start in range(0, len(curves), 3)),
        *surfaces,
    ]
    return alt.vconcat(*rows, spacing=30).resolve_scale(color="independent", size="independent")
