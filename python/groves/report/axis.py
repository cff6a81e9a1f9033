"""A feature's values along one side of a chart."""

import json
from typing import Any

import numpy as np
import polars as pl

from groves.report.altair import alt
from groves.report.style import are_years, drawable, round_step, shortened, wrapped

_FEW_VALUES, _LABEL_STEP, _DAYS_WITHOUT_TIMES = 5, 15, 20


class Axis:
    """Draws a column of values at numeric positions, so that one chart suits every type.

    Categories are evenly spaced, and a missing value stands apart at the end.
    """

    def __init__(self, values: pl.Series, title: str) -> None:
        self.title, self.values = title, list(dict.fromkeys(values))
        present = [value for value in self.values if value is not None]
        self.is_discrete = values.dtype in (pl.String, pl.Boolean) or len(present) <= _FEW_VALUES
        self.dtype = values.dtype
        for digits in range(5, 18):
            self.labels = [value_label(value, digits) for value in self.values]
            if len(set(self.labels)) == len(self.labels):
                break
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
        alone = {
            f"{name}_alone": self.is_discrete or value is None,
            f"{name}_label": self.labels[at],
        }
        return {name + suffix: float(place) for suffix, place in places.items()} | alone

    @property
    def length(self) -> int:
        """The least that leaves room for every label."""
        return _LABEL_STEP * len(self.values) if self.is_discrete else 0

    def channel(self, kind: Any, field: str, is_labelled: bool = True) -> Any:
        scale = alt.Scale(domain=[self.starts[0], self.ends[-1]], nice=False, zero=False)
        axis = self._axis(kind is alt.X) if is_labelled else None
        return kind(f"{field}:Q", scale=scale, axis=axis)

    def _axis(self, is_horizontal: bool) -> Any:
        places, labels = zip(*self._ticks().items(), strict=True)
        # Labels are the user's text, so they enter the expression as JSON.
        lookup = f"{json.dumps(drawable(labels))}[indexof({json.dumps(places)}, datum.value)]"
        is_crowded = is_horizontal and len(labels) * (max(map(len, labels)) + 1) > 56
        return alt.Axis(
            title=wrapped(self.title, 50 if is_horizontal else 36),
            values=list(places),
            grid=False,
            labelAngle=-45 if is_crowded else 0,
            labelOverlap=False,
            labelFlush=False,
            **shortened(28, lookup),
        )

    def _ticks(self) -> dict[float, str]:
        ticks = dict(zip(self.positions.tolist(), self.labels, strict=True))
        if self.is_discrete:
            return ticks
        missing = dict([ticks.popitem()]) if self.values[-1] is None else {}
        low, high = min(ticks), max(ticks)
        if self.dtype.is_temporal():
            places = np.linspace(low, high, 5)[: 5 - len(missing)].tolist()
            return dict(zip(places, _moments(places, self.dtype), strict=True)) | missing
        step = round_step((high - low) / 5)
        places = (np.arange(np.ceil(low / step), high // step + 1) * step).tolist()
        if missing:
            places = [place for place in places if place < high - (high - low) / 20]
        is_yearly = step >= 1 and are_years(low, high)
        return {
            place: f"{place:.0f}" if is_yearly else value_label(place, 12) for place in places
        } | missing


def _moments(places: list[float], dtype: pl.DataType) -> list[str]:
    """Labels for microseconds, or a time's nanoseconds, with no more detail than they need."""
    second = 10**9 if dtype == pl.Time else 10**6
    unit = second if places[-1] - places[0] > 60 * second else 1
    moments = pl.Series([int(place) // unit * unit for place in places], dtype=pl.Int64).cast(dtype)
    has_days = (
        dtype == pl.Datetime and places[-1] - places[0] > _DAYS_WITHOUT_TIMES * 86_400 * second
    )
    return [str(one.date()) if has_days else value_label(one) for one in moments]


def value_label(value: object, digits: int = 5) -> str:
    if value is None:
        return "missing"
    if isinstance(value, float):
        is_long = 10**digits <= abs(value) < 1e15
        text = f"{value:,.0f}" if is_long else f"{value + 0:,.{digits}g}"
        return text.replace(",", "") if abs(value) < 1e4 else text
    return str(value) if isinstance(value, str) else str(value).removesuffix(" 00:00:00")
