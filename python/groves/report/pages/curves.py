"""A model's effect curves and surfaces, as figures of a report."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from groves.discovery.effects import FeatureEffect
from groves.report.axis import value_label
from groves.report.effects import curve_chart, surface_chart
from groves.report.page import Figure, Page

NOT_CAUSAL = (
    "These are patterns in the data, and need not be causes: changing a feature may not change "
    "the target."
)
CURVE_ASSUMPTION = (
    "A curve varies one feature while the others keep their values. It can mislead where features "
    "move together. Its band shows where the model is unsure, and is no confidence interval."
)


def curve_figure(effect: FeatureEffect, loss: str = "squared") -> Figure:
    draw = curve_chart if len(effect.features) == 1 else surface_chart
    warning = (effect.warning or "").removesuffix(" Plot them together.")
    caption = " ".join([*_sentences(effect, loss), warning]).strip()
    return Figure(draw(replace(effect, warning=None), loss), caption)


def _sentences(effect: FeatureEffect, loss: str) -> list[str]:
    if len(effect.features) == 2:
        first, second = effect.features
        return [
            f"The prediction for each pair of values of {first!r} and {second!r}. If they did not "
            f"interact, each value of {second!r} would give the same shape, only higher or lower."
        ]
    rows = [row for row in effect.table.iter_rows(named=True) if row["has_data"]]
    rows = sorted(rows or effect.table.to_dicts(), key=lambda row: row["effect"])
    ends = np.array([rows[0]["effect"], rows[-1]["effect"]])
    if loss == "logistic":
        low, high = (f"{100 * chance:.3g}%" for chance in expit(ends))
    else:
        low, high = (value_label(end, 4) for end in (np.exp(ends) if loss == "poisson" else ends))
    places = [value_label(row["value"], 4) for row in (rows[0], rows[-1])]
    sentences = [
        f"The typical prediction is lowest, {low}, where {effect.features[0]!r} is {places[0]}, "
        f"and highest, {high}, where it is {places[1]}."
    ]
    if (covered := float(effect.table["density"].sum())) < 0.999:
        sentences.append(f"Only the commonest categories are shown: {covered:.0%} of the rows.")
    return sentences


def curve_page(effect: FeatureEffect) -> Page:
    return Page(
        title=effect.title,
        finding=_sentences(effect, "squared"),
        cautions=[effect.warning] if effect.warning else [],
        assumptions=[NOT_CAUSAL, CURVE_ASSUMPTION],
        figures=[Figure(effect.plot(), "The model's average prediction, and where the data lies.")],
    )
