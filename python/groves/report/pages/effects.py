"""The reports of several effects: by method, by treatment or group, and by modifier."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from groves.causal import summary
from groves.causal.dml.joint import JointEffects
from groves.causal.effect import CausalEffect
from groves.data.columns import listing
from groves.report.page import Figure, Page, Table
from groves.report.pages import assumptions
from groves.report.pages.effect import (
    INTERVAL_CAPTION,
    balance_figures,
    cautions,
    diagnostics_table,
    finding,
)
from groves.text import p_text, quantity

if TYPE_CHECKING:
    from groves.causal.comparison import Comparison
    from groves.causal.modifiers import EffectModifiers

# They are in a comparison to show what goes wrong.
_FOILS = ("difference_in_means", "biased_iterated_ml")
_PREFERRED = ("double_ml", "residual_balance")
_ROWS_SHOWN, _N_CURVES = 25, 6
_JOINT = "The ranges hold together: 95 times in 100, every one of them holds its true effect."


def _spoken(method: str) -> str:
    return method.replace("_", " ")


def comparison_page(comparison: Comparison) -> Page:
    effects = comparison.effects
    sound = {name: one for name, one in effects.items() if name not in _FOILS}
    name = next((name for name in _PREFERRED if name in sound), next(iter(sound or effects)))
    lead, (answer, *rest) = effects[name], finding(effects[name])
    rows = [
        (
            _spoken(method),
            summary.estimate_text(one),
            summary.interval_text(one),
            summary.short_estimand(one),
            one.diagnostics.get("overlap", ""),
            f"{one.diagnostics['max_imbalance']:.3f}" if "max_imbalance" in one.diagnostics else "",
        )
        for method, one in effects.items()
    ]
    header = ("Method", "Estimate", "95% interval", "Estimand", "Overlap", "Worst imbalance, SD")
    notes = [
        "ATT is the effect on the treated, ATC on the controls, ATE on all rows, and ATO where the "
        "groups overlap. A slope assumes one effect for all.",
        *(f"Skipped {_spoken(method)}: {cause}" for method, cause in comparison.skipped.items()),
    ]
    needs = {_spoken(method): assumptions.of_method(method) for method in effects}
    return Page(
        title=summary.title(lead),
        finding=[answer, f"That is by {_spoken(name)}. {' '.join(rest)}", *_agreement(sound, lead)],
        cautions=cautions(lead),
        results=[Table("Every method", header, rows, notes)],
        assumptions=[
            *assumptions.of_design(lead),
            assumptions.of_rows(lead),
            "The methods share these assumptions, so their agreement does not confirm them. What "
            "each needs besides is under Diagnostics.",
        ],
        figures=[Figure(comparison.plot(), INTERVAL_CAPTION), *balance_figures(lead)],
        diagnostics=[
            diagnostics_table(lead, f"The data, and the fit of {_spoken(name)}"),
            Table.of("What each method needs", needs),
        ],
    )


def _agreement(sound: dict[str, CausalEffect], lead: CausalEffect) -> list[str]:
    """Only among the methods that answer the same question."""
    peers = [
        one
        for one in sound.values()
        if one.estimand == lead.estimand and math.isfinite(one.std_error)
    ]
    if len(peers) < 2:
        return []
    least, most = (end(peers, key=lambda one: one.estimate) for end in (min, max))
    lows, highs = zip(*(one.conf_int() for one in peers), strict=True)
    verdict = (
        "Their ranges all share some values, so they broadly agree."
        if max(lows) <= min(highs)
        else "Some of their ranges do not meet, so the answer depends on the method."
    )
    return [
        f"The {len(peers)} methods that adjust for the covariates and estimate this same effect "
        f"give from {summary.estimate_text(least)} to {summary.estimate_text(most)}. {verdict}"
    ]


def joint_page(joint: JointEffects) -> Page:
    names, intervals = joint.labels[:, 0].to_list(), joint.conf_int()
    clear = [
        name for name, (low, high) in zip(names, intervals, strict=True) if low > 0 or high < 0
    ]
    kind = "treatments" if joint.effects else "groups"
    answer = f"The effect is clear for {len(clear) or 'none'} of the {len(names)} {kind}"
    paragraphs = [f"{answer}: {listing(clear)}." if clear else f"{answer}."]
    page = Page(
        title=joint.title,
        finding=[*paragraphs, *_equality(joint), _JOINT],
        results=[Table.of("Estimates, with joint 95% intervals", joint._lines())],
        assumptions=[
            "Whatever the estimate of the average effect rests on, within each group.",
            "The treatment does not change which group a row is in.",
        ],
        figures=[Figure(joint.plot(), INTERVAL_CAPTION)],
    )
    if not (effects := list(joint.effects.values())):
        return page
    paragraphs += [finding(one, span)[0] for one, span in zip(effects, intervals, strict=True)]
    design = assumptions.of_design(effects[0], "a treatment")
    return replace(
        page,
        finding=[*paragraphs, f"Each effect is with the other treatments held fixed. {_JOINT}"],
        cautions=[f"For {one.treatment!r}: {text}" for one in effects for text in cautions(one)],
        assumptions=[*design, *assumptions.of_effect(effects[0])[len(design) :]],
        diagnostics=[diagnostics_table(one, f"The fit for {one.treatment!r}") for one in effects],
    )


def _equality(joint: JointEffects) -> Sequence[str]:
    if (p_value := joint.p_value_equal) is None:
        return []
    verdict = "differ by more" if p_value < 0.05 else "differ by no more"
    return [f"The groups' effects {verdict} than chance explains (p-value {p_text(p_value)})."]


def modifiers_page(found: EffectModifiers) -> Page:
    average, n_tested = found.average, found.table.height
    answer = f"The effect of {average.treatment!r} on {average.outcome!r} " + (
        f"depends on {listing(found.features)}."
        if found.features
        else f"does not clearly depend on any of the {n_tested:,} covariates tested."
    )
    rows = [
        (name, quantity(strength, average.std_error), p_text(p_value), "yes" if is_clear else "no")
        for name, strength, p_value, is_clear in found.table.head(_ROWS_SHOWN).iter_rows()
    ]
    notes = [
        "Strength is the typical size of the differences in the effect that go with the covariate. "
        f"The chance of naming any covariate wrongly is at most {found.level:.3g}.",
        *[f"{n_tested - len(rows):,} less likely covariates are not shown."]
        * (n_tested > len(rows)),
    ]
    header = ("Covariate", "Strength", "Adjusted p-value", "Changes the effect")
    shown = found.table["feature"][: min(max(len(found.features), 1), _N_CURVES)]
    caption = "The effect at each value of a covariate. The dashed line is the average effect."
    return Page(
        title=f"What changes the e{summary.title(average)[1:]}",
        finding=[answer, " ".join(finding(average))],
        cautions=cautions(average),
        results=[Table("What the effect depends on", header, rows, notes)],
        assumptions=[
            *assumptions.of_effect(average),
            "A covariate that goes with a larger effect need not be the cause of that.",
        ],
        figures=[Figure(found.plot(name), caption) for name in shown] + balance_figures(average),
        diagnostics=[diagnostics_table(average, "The data and the fit")],
    )
