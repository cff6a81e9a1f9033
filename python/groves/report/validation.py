"""A chart of held-out predictions against what was observed."""

from typing import Any

import numpy as np

from groves.data.vectors import Floats
from groves.report.altair import alt
from groves.report.style import BLUE, GREY, NUMBERS, inline, wrapped

_MAX_GROUPS, _MIN_ROWS = 20, 25


def calibration_chart(
    predicted: Floats, observed: Floats, weights: Floats | None, target: str | None
) -> Any:
    """Without a `target`, the values are a class's chance and whether it was right."""
    weights = np.ones(len(predicted)) if weights is None else weights
    kept = np.flatnonzero(weights)
    count = int(np.clip(len(kept) // _MIN_ROWS, 1, _MAX_GROUPS))
    rows = [
        {
            name: float(np.average(values[group], weights=weights[group]))
            for name, values in (("predicted", predicted), ("observed", observed))
        }
        for group in np.array_split(kept[np.argsort(predicted[kept], kind="stable")], count)
    ]
    ends = [end(value for row in rows for value in row.values()) for end in (min, max)]
    titles = (f"Mean predicted {target}", f"Mean observed {target}")
    if target is None:
        titles = ("Chance given to the likeliest class", "Share of rows in which it was right")
    axes = [
        channel(f"{name}:Q")
        .scale(zero=False)
        .axis(
            title=wrapped(title, 45),
            tickCount=5,
            **({"format": "%"} if target is None else NUMBERS),
        )
        for channel, name, title in zip((alt.X, alt.Y), rows[0], titles, strict=True)
    ]
    diagonal = inline([{"predicted": end, "observed": end} for end in ends])
    return alt.layer(
        diagonal.mark_line(strokeDash=[4, 4], color=GREY).encode(*axes),
        inline(rows).mark_circle(size=60, opacity=1, color=BLUE).encode(*axes),
    ).properties(title="Predicted and observed", width=320, height=280)
