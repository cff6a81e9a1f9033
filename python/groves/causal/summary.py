"""The words of a result's summary."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from groves.data.columns import listing
from groves.text import p_text, quantity

if TYPE_CHECKING:
    from groves.causal.effect import CausalEffect

_ESTIMANDS = {
    "att": "average effect on the treated",
    "ate": "average effect",
    "atc": "average effect on the controls",
    "ato": "average effect where the arms overlap",
    "late": "average effect on those whom the instrument moves",
    "partially_linear": "partially linear",
}
_SCOPES = {"population": "in the population", "sample": "in this sample"}


def title(effect: CausalEffect) -> str:
    contrast = (
        "per unit" if effect.treated is None else f"{effect.treated!r} against {effect.control!r}"
    )
    return f"Effect of {effect.treatment!r} ({contrast}) on {effect.outcome!r}"


def short_estimand(effect: CausalEffect) -> str:
    return "slope" if effect.estimand == "partially_linear" else effect.estimand.upper()


def estimate_text(effect: CausalEffect) -> str:
    return quantity(effect.estimate, effect.diagnostics.get("model_std_error", effect.std_error))


def interval_text(effect: CausalEffect) -> str:
    if math.isinf(effect.std_error):
        return "none: the arms do not overlap"
    if math.inf in effect.conf_int():
        return "unbounded: the instrument is too weak"
    return " to ".join(quantity(end, effect.std_error) for end in effect.conf_int())


def lines(effect: CausalEffect) -> dict[str, str]:
    figures = effect.diagnostics
    found = {
        "Estimate": estimate_text(effect),
        "Standard error": quantity(effect.std_error, effect.std_error),
        "95% interval": interval_text(effect),
        "p-value": p_text(effect.p_value),
        "Method": effect.method.replace("_", " "),
        "Estimand": f"{_ESTIMANDS[effect.estimand]}, {_SCOPES[effect.scope]}",
        "Rows": f"{effect.n_rows:,}",
        "Adjusted for": listing(effect.covariates),
    }
    if math.isinf(effect.std_error):
        found["Estimate"] += ", an extrapolation"
        del found["Standard error"], found["p-value"]
    if effect.method == "difference_in_means":
        found["Adjusted for"] = "nothing"
    if counts := [figures[key] for key in ("n_clusters", "n_crossed_clusters") if key in figures]:
        found["Rows"] += f" in {' by '.join(f'{count:,}' for count in counts)} clusters"
    if effect.instruments:
        found["Instrument"] = f"{listing(effect.instruments)}: first-stage F "
        found["Instrument"] += f"{min(figures['first_stage_f'], 1e9):,.1f}"
        found["Instrument"] += ", which is weak" if figures["weak_instrument"] else ""
    if fits := [f"{key[:-3]} {value:.3f}" for key, value in figures.items() if key.endswith("_r2")]:
        found["Held-out R2"] = ", ".join(fits)
    if estimates := figures.get("estimates"):
        ends = (quantity(end(estimates), figures["model_std_error"]) for end in (min, max))
        found["Splits"] = f"{len(estimates):,}, with estimates from {' to '.join(ends)}"
    if "n_iterations" in figures:
        found["Warning"] = "this estimator is biased, and its interval ignores that"
    return found | _diagnostic_lines(figures)


def _diagnostic_lines(figures: Mapping[str, Any]) -> dict[str, str]:
    templates = {
        ("Effective size", "effective_treated"): "{effective_treated:,.0f} of {n_treated:,} "
        "treated, {effective_control:,.0f} of {n_control:,} controls",
        ("Largest weight", "max_weight"): "{max_weight:.2%} of its arm",
        ("Worst imbalance", "max_imbalance"): "{max_imbalance:.3f} SD, on {least_balanced!r}; "
        "{max_imbalance_before:.3f} before",
        ("Left out", "n_alone"): "{n_alone:,} rows whose level the other arm lacks; the effect is "
        "that on the others",
        ("Unmatched", "n_unmatched"): "{n_unmatched:,} rows; the effect is that on the others",
        ("Extreme", "n_extreme_propensities"): "{n_extreme_propensities:,} rows have a "
        "propensity below 0.01 or above 0.99",
        ("Clipped", "n_clipped_propensities"): "{n_clipped_propensities:,} propensities",
    }
    found = {
        name: template.format_map(figures)
        for (name, key), template in templates.items()
        if key in figures and (figures[key] or not key.startswith("n_"))
    }
    if "overlap" in figures:
        found["Overlap"] = overlap_text(figures)
    return found


def overlap_text(figures: Mapping[str, Any]) -> str:
    if figures["overlap"] == "good":
        return "good"
    term = figures["outside_on"]
    return (
        f"{figures['overlap']}: {figures['share_outside']:.0%} of the rows in question lie beyond "
        f"the other arm on {'a score of the covariates' if term is None else repr(term)}"
    )
