"""Contours of what an omitted confounder could do to an effect."""

from typing import TYPE_CHECKING, Any

import numpy as np

from groves.report.altair import alt
from groves.report.style import BLUE, GREY, ORANGE, WIDTH, inline, round_step
from groves.text import quantity

if TYPE_CHECKING:
    from groves.causal.dml.sensitivity import Sensitivity

_N_CONTOURS, _N_POINTS = 6, 80


def _round_shifts(found: Sensitivity, furthest: float) -> list[float]:
    """From the estimate to bounds that lie a round number of steps from the null."""
    if not furthest:
        return []
    step, to_null = round_step(abs(furthest) / _N_CONTOURS), found.null - found.estimate
    counts = np.round(-to_null / step) + np.arange(-2 * _N_CONTOURS, 2 * _N_CONTOURS + 1)
    return [shift for shift in (to_null + counts * step).tolist() if 0.02 < shift / furthest < 0.98]


def contour_chart(found: Sensitivity, reach: float) -> Any:
    """`reach` is how far the bound lies from the estimate when C_y·C_d / (1 − C_d) is 1."""
    shares = (found.robustness_value, found.outcome_share, found.treatment_share)
    limit = float(np.clip(min(2 * max(shares), (1 + max(shares)) / 2), 0.05, 0.99))
    furthest = reach * limit / np.sqrt(1 - limit)
    to_null, shifts = found.null - found.estimate, _round_shifts(found, furthest)
    lines: list[dict[str, Any]] = []
    labels = []
    for shift in shifts:
        square, is_null = (shift / reach) ** 2, bool(shift == to_null)
        bound = (
            f"{found.null:g}" if is_null else quantity(found.estimate + shift, abs(furthest) / 7)
        )
        treatments = np.geomspace(square / (limit + square), limit, _N_POINTS)
        outcomes = square * (1 - treatments) / treatments
        points = [
            {"treatment": x, "outcome": y, "bound": bound, "is_null": is_null}
            for x, y in zip(treatments.tolist(), outcomes.tolist(), strict=True)
        ]
        lines += points
        labels.append(points[-1])
    scale = alt.Scale(domain=[0, limit], nice=False)
    axes = (
        alt.X(
            "treatment:Q", scale=scale, title="Share of the treatment's unexplained variation"
        ).axis(format="%"),
        alt.Y("outcome:Q", scale=scale, title="Share of the outcome's unexplained variance").axis(
            format="%"
        ),
    )
    colour = alt.condition(alt.datum.is_null, alt.value(ORANGE), alt.value(GREY))
    marks = [
        {"treatment": found.treatment_share, "outcome": found.outcome_share, "name": "Assumed"},
        {"treatment": shares[0], "outcome": shares[0], "name": "Robustness value"},
    ]
    marked = inline(marks[: 1 + (shares[0] < limit)]).encode(*axes)
    # The contours' labels take the right edge.
    is_far = f"datum.treatment > {0.7 * limit}"
    title = f"{'Upper' if reach > 0 else 'Lower'} bound on the effect, by a confounder's strength"
    return alt.layer(
        inline(lines).mark_line(clip=True).encode(*axes, detail="bound:N", color=colour),
        inline(labels).mark_text(align="left", dx=4).encode(*axes, text="bound:N", color=colour),
        marked.mark_point(filled=True, size=70, color=BLUE, opacity=1),
        marked.mark_text(
            align=alt.expr(f"{is_far} ? 'right' : 'left'"),
            dx=alt.expr(f"{is_far} ? -8 : 8"),
            dy=-6,
            color=BLUE,
        ).encode(text="name:N"),
    ).properties(title=title, width=WIDTH, height=WIDTH * 3 // 4)
