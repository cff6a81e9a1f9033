"""Charts of the effect of one feature, or of two."""

import json
from textwrap import wrap
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from groves.report.altair import alt
from groves.report.discovery import BLUE, GREY
from groves.report.style import inline

if TYPE_CHECKING:
    from groves.discovery.effects import FeatureEffect
    from groves.discovery.pipeline import Discovery

_WIDTH, _HEIGHT = 320, 220
_FEW_VALUES, _N_SECTIONS = 5, 4


class _Axis:
    """Draws a column of values at numeric positions, so that one chart suits every type.

    Categories are evenly spaced, and a missing value stands apart at the end.
    """

    def __init__(self, values: pl.Series, title: str) -> None:
        self.title, self.values = title, list(dict.fromkeys(values))
        present = [value for value in self.values if value is not None]
        self.is_discrete = values.dtype in (pl.String, pl.Boolean) or len(present) <= _FEW_VALUES
        self.is_labelled = self.is_discrete or values.dtype.is_temporal()
        if self.is_discrete:
            self.positions = np.arange(len(self.values), dtype=float)
            edges = np.arange(len(self.values) + 1) - 0.5
            self.starts, self.ends = edges[:-1], edges[1:]
            return
        points = pl.Series(present, dtype=values.dtype).to_physical().to_numpy().astype(float)
        edges = np.concatenate([points[:1], points[:-1] / 2 + points[1:] / 2, points[-1:]])
        step, count = (points[-1] - points[0]) / 16, len(self.values)
        self.positions = np.append(points, points[-1] + 2 * step)[:count]
        self.starts = np.append(edges[:-1], points[-1] + 1.5 * step)[:count]
        self.ends = np.append(edges[1:], points[-1] + 2.5 * step)[:count]

    def fields(self, value: object, name: str) -> dict[str, Any]:
        at = self.values.index(value)
        places = {"": self.positions[at], "_start": self.starts[at], "_end": self.ends[at]}
        alone = {f"{name}_alone": self.is_discrete or value is None, f"{name}_label": _label(value)}
        return {name + suffix: float(place) for suffix, place in places.items()} | alone

    def channel(self, kind: Any, field: str) -> Any:
        scale = alt.Scale(domain=[self.starts[0], self.ends[-1]], nice=False, zero=False)
        return kind(f"{field}:Q", title=self.title, scale=scale, axis=self._ticks(kind is alt.X))

    def _ticks(self, is_horizontal: bool) -> Any:
        has_missing = self.values[-1] is None
        if not self.is_labelled and not has_missing:
            return alt.Axis(grid=False)
        shown = np.arange(len(self.values))
        if not self.is_discrete:
            even = np.linspace(self.positions[0], self.positions[-1 - has_missing], 5)
            nearest = np.abs(self.positions[:, None] - even[: 5 - has_missing]).argmin(axis=0)
            shown = np.union1d(nearest, shown[-1:])
        places, labels = self.positions[shown].tolist(), [_label(self.values[at]) for at in shown]
        # Labels are the user's text, so they enter the expression as JSON.
        lookup = f"{json.dumps(labels)}[indexof({json.dumps(places)}, datum.value)]"
        angle = -40 if is_horizontal and sum(map(len, labels)) > 45 else 0
        return alt.Axis(
            values=places, labelExpr=lookup, grid=False, labelAngle=angle, labelOverlap=False
        )


def _label(value: object) -> str:
    if value is None:
        return "missing"
    return f"{value:.5g}" if isinstance(value, float) else str(value).removesuffix(" 00:00:00")


def _rows(effect: "FeatureEffect") -> tuple[list[dict[str, Any]], list[_Axis]]:
    columns = ["value", "second_value"][: len(effect.features)]
    axes = [
        _Axis(effect.table[one], name) for one, name in zip(columns, effect.features, strict=True)
    ]
    rows = []
    for row in effect.table.iter_rows(named=True):
        for column, axis, name in zip(columns, axes, "xy", strict=False):
            row |= axis.fields(row.pop(column), name)
        rows.append(row)
    return rows, axes


def _curves(rows: list[dict[str, Any]], axis: _Axis, scale: str, colour: Any) -> Any:
    """Lines with their bands, dashed where there is no data; and points for separate values."""
    y = alt.Y("effect:Q", title=scale, scale=alt.Scale(zero=False))
    base = inline(rows).encode(axis.channel(alt.X, "x"), color=colour)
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
    ).properties(width=_WIDTH, height=_HEIGHT)


def curve_chart(effect: "FeatureEffect") -> Any:
    rows, (axis,) = _rows(effect)
    for row in rows:
        row["height"] = row["density"] / (row["x_end"] - row["x_start"])
    density = (
        inline(rows)
        .mark_rect(color=GREY)
        .encode(
            axis.channel(alt.X, "x_start"),
            alt.X2("x_end:Q"),
            alt.Y("height:Q", title="Data", axis=alt.Axis(labels=False, ticks=False, grid=False)),
            alt.Y2(datum=0),
        )
        .properties(width=_WIDTH, height=40)
    )
    axis.title = ""
    curve = _curves(rows, axis, effect.scale, alt.value(BLUE))
    title = alt.Title(effect.title, subtitle=wrap(effect.warning or "", 66), anchor="middle")
    return alt.vconcat(curve, density, spacing=4).properties(title=title)


def surface_chart(effect: "FeatureEffect") -> Any:
    rows, (across, up) = _rows(effect)
    base = inline(rows)
    corners = (across.channel(alt.X, "x_start"), up.channel(alt.Y, "y_start"))
    cells = base.encode(*corners, alt.X2("x_end:Q"), alt.Y2("y_end:Q"))
    seen = cells.transform_filter("datum.has_data").mark_rect()
    shades = alt.Color("effect:Q", title=None, scale=alt.Scale(scheme="viridis"))
    dots = base.transform_filter("datum.density > 0").mark_circle(color="white", opacity=0.6)
    surface = alt.layer(
        cells.transform_filter("!datum.has_data").mark_rect(color="#e6e6e6"),
        seen.encode(shades, tooltip=["x_label:N", "y_label:N", "effect:Q", "density:Q"]),
        dots.encode(
            across.channel(alt.X, "x"),
            up.channel(alt.Y, "y"),
            alt.Size("density:Q", legend=None, scale=alt.Scale(range=[0, 30])),
        ),
    ).properties(width=_WIDTH, height=_HEIGHT)
    labels = _section_labels(rows, up)
    colour = alt.Color("y_label:N", title=up.title, sort=labels, legend=alt.Legend(symbolOpacity=1))
    chosen = [row for row in rows if row["y_label"] in labels]
    key = "Grey cells and dashed lines have no data; dots show how much the others have"
    chart = alt.hconcat(surface, _curves(chosen, across, effect.scale, colour))
    title = alt.Title(effect.title, subtitle=key, anchor="middle")
    return chart.resolve_scale(color="independent").properties(title=title)


def _section_labels(rows: list[dict[str, Any]], axis: _Axis) -> list[str]:
    """The second feature's commonest levels, or values spread through its data."""
    masses = np.array([row["density"] for row in rows]).reshape(-1, len(axis.values)).sum(axis=0)
    if axis.is_discrete:
        chosen = np.argsort(-masses, kind="stable")[: 2 * _N_SECTIONS]
    else:
        chosen = np.searchsorted(
            np.cumsum(masses), np.linspace(0.1, 0.9, _N_SECTIONS) * masses.sum()
        )
    return [_label(axis.values[at]) for at in np.unique(chosen)]


def overview_chart(found: "Discovery") -> Any:
    tests = [found.interactions.plot(15)] if found.table.height else []
    curves = [one.plot() for one in found.effects.values() if len(one.features) == 1]
    surfaces = [one.plot() for one in found.effects.values() if len(one.features) == 2]
    rows = [
        alt.hconcat(found.ranking.plot(15), *tests).resolve_scale(color="independent"),
        *(alt.hconcat(*curves[start : start + 3]) for start in range(0, len(curves), 3)),
        *surfaces,
    ]
    return alt.vconcat(*rows, spacing=30).resolve_scale(color="independent", size="independent")
