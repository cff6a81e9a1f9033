"""Charts of balance, of overlap, and of several estimates side by side."""

from typing import Any

import numpy as np
import polars as pl
from scipy.special import logit

from groves.report.altair import alt
from groves.report.style import (
    BLUE,
    GREY,
    NUMBERS,
    ORANGE,
    WIDTH,
    dashed_rules,
    drawable,
    inline,
    shortened,
    wrapped,
)
from groves.report.ticks import chance_ticks

# The usual bound on an acceptable standardised difference.
ACCEPTABLE_IMBALANCE = 0.1
_N_BINS = 40


def love_chart(balance: pl.DataFrame, max_terms: int) -> Any:
    """Shows the terms that are worst before weighting and those that are worst after, in turns."""
    before, after = (np.abs(balance[name].to_numpy()) for name in ("before", "after"))
    ranks = np.minimum(np.argsort(np.argsort(-before)), np.argsort(np.argsort(-after)))
    shown = np.argsort(ranks, kind="stable")[:max_terms]
    terms = [balance.row(int(row), named=True) for row in shown[np.argsort(-before[shown])]]
    rows = [
        {"term": term["term"], "order": order, "stage": stage, "difference": term[stage]}
        for order, term in enumerate(terms)
        for stage in ("before", "after")
    ]
    stages = ["before", "after"]
    points = (
        inline(rows)
        .mark_point(filled=True, size=60, opacity=0.9)
        .encode(
            alt.X("difference:Q", title="Standardised difference, treated less control").axis(
                **NUMBERS
            ),
            alt.Y("term:N", sort=alt.EncodingSortField("order", "min"), title=None).axis(
                grid=True, **shortened(50)
            ),
            alt.Color("stage:N", scale=alt.Scale(domain=stages, range=[GREY, BLUE]), title=None),
            alt.Shape("stage:N", scale=alt.Scale(domain=stages, range=["diamond", "circle"])).title(
                None
            ),
            tooltip=["term:N", "stage:N", alt.Tooltip("difference:Q", format=".3f")],
        )
    )
    title = "Balance before and after weighting"
    if len(terms) < balance.height:
        title += f": the worst {len(terms)} of {balance.height:,} terms"
    return alt.layer(
        points, dashed_rules("x", -ACCEPTABLE_IMBALANCE, ACCEPTABLE_IMBALANCE)
    ).properties(title=title, width=WIDTH)


def overlap_chart(predictions: pl.DataFrame) -> Any:
    kept = predictions["base_weight"].to_numpy() > 0
    is_treated = predictions["treated"].to_numpy()[kept].astype(bool)
    if "raw_propensity" in predictions.columns:
        chances = predictions["raw_propensity"].to_numpy()[kept]
        scores, label = logit(chances.clip(1e-15, 1 - 1e-15)), "Chance of treatment"
        ticks = chance_ticks(scores.min(), scores.max())
    else:
        scores, label = predictions["overlap_score"].to_numpy()[kept], "Linear score of treatment"
        ticks = NUMBERS
    edges, rows = np.histogram_bin_edges(scores.round(9), _N_BINS), []
    for stage, column in (("Before weighting", "base_weight"), ("After weighting", "weight")):
        weights = predictions[column].to_numpy()[kept]
        for arm, own in (("treated", is_treated), ("control", ~is_treated)):
            shares = np.histogram(scores[own].round(9), edges, weights=weights[own])[0]
            bins = zip(edges[:-1].tolist(), edges[1:].tolist(), shares.tolist(), strict=True)
            rows += [
                {"stage": stage, "arm": arm, "low": low, "high": high, "share": share}
                for low, high, share in bins
            ]
    colours = alt.Scale(domain=["treated", "control"], range=[ORANGE, BLUE])
    return (
        inline(rows)
        .mark_rect(opacity=0.55)
        .encode(
            alt.X("low:Q", title=label).axis(grid=False, tickCount=8, **ticks),
            alt.X2("high:Q"),
            alt.Y("share:Q", title="Share of the arm").axis(format="%"),
            alt.Y2Datum(0),
            alt.Color("arm:N", scale=colours, title=None),
            alt.Row("stage:N", sort="descending", title=None),
        )
        .properties(
            title=alt.Title("Overlap of the arms", anchor="middle"), width=WIDTH, height=150
        )
    )


def forest_chart(table: pl.DataFrame, names: list[str], title: str, axis: str) -> Any:
    """An estimate without an interval says why."""
    rows = []
    for name, row in zip(names, table.iter_rows(named=True), strict=True):
        has_interval, centre = np.isfinite(row["std_error"]), row["estimate"] or 0.0
        cause = "no estimate" if row["estimate"] is None else "no overlap"
        rows.append(
            {
                "method": name,
                "estimate": centre,
                "low": row["conf_low"] if has_interval else centre,
                "high": row["conf_high"] if has_interval else centre,
                "note": "" if has_interval else cause,
            }
        )
    base = inline(rows).encode(
        alt.Y("method:N", sort=drawable(names), title=None).axis(**shortened(50))
    )
    colour = alt.condition(alt.datum.note == "", alt.value(BLUE), alt.value(GREY))
    return alt.layer(
        base.mark_rule(strokeWidth=2, color=BLUE).encode(
            alt.X("low:Q")
            .scale(padding=16, nice=False)
            .axis(title=wrapped(axis, 80), tickCount=6, **NUMBERS),
            alt.X2("high:Q"),
        ),
        base.mark_point(filled=True, size=70, opacity=1).encode(
            x="estimate:Q", color=colour, tooltip=["method:N", "estimate:Q", "low:Q", "high:Q"]
        ),
        base.mark_text(align="left", dx=9).encode(x="estimate:Q", text="note:N"),
        dashed_rules("x", 0.0),
    ).properties(title=wrapped(title), width=WIDTH, height=alt.Step(26))
