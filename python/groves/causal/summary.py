"""The words of a result's summary."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from groves.data.columns import listing
from groves.text import quantity

if TYPE_CHECKING:
    from groves.causal.effect import CausalEffect

_ESTIMANDS = {
    "att": "average effect on the treated",
    "ate": "average effect",
    "atc": "average effect on the controls",
    "ato": "average effect where the arms overlap",
    "partially_linear": "partially linear",
}
_SCOPES = {"population": "in the population", "sample": "in this sample"}


def title(effect: "CausalEffect") -> str:
    contrast = (
        "per unit" if effect.treated is None else f"{effect.treated!r} against {effect.control!r}"
    )
    return f"Effect of {effect.treatment!r} ({contrast}) on {effect.outcome!r}"


def estimate_text(effect: "CausalEffect") -> str:
    return quantity(effect.estimate, effect.diagnostics.get("model_std_error", effect.std_error))


def interval_text(effect: "CausalEffect") -> str:
    if math.isinf(effect.std_error):
        return "none: the arms do not overlap"
    return " to ".join(quantity(end, effect.std_error) for end in effect.conf_int())


def lines(effect: "CausalEffect") -> dict[str, str]:
    figures = effect.diagnostics
    found = {
        "Estimate": estimate_text(effect),
        "Standard error": quantity(effect.std_error, effect.std_error),
        "95% interval": interval_text(effect),
        "p-value": f"{effect.p_value:.2g}" if effect.p_value > 1e-300 else "below 1e-300",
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
    if "n_clusters" in figures:
        found["Rows"] += f" in {figures['n_clusters']:,} clusters"
    return found | _diagnostic_lines(figures)


def _diagnostic_lines(figures: Mapping[str, Any]) -> dict[str, str]:
    templates = {
        ("Held-out R2", "outcome_r2"): "outcome {outcome_r2:.3f}, treatment {treatment_r2:.3f}",
        ("Effective size", "effective_treated"): "{effective_treated:,.0f} of {n_treated:,} "
        "treated, {effective_control:,.0f} of {n_control:,} controls",
        ("Largest weight", "max_weight"): "{max_weight:.2%} of its arm",
        ("Worst imbalance", "max_imbalance"): "{max_imbalance:.3f} SD, on {least_balanced!r}; "
        "{max_imbalance_before:.3f} before",
        ("Unmatched", "n_unmatched"): "{n_unmatched:,} rows; the effect is that on the others",
        ("Clipped", "n_clipped_propensities"): "{n_clipped_propensities:,} propensities",
    }
    found = {
        name: template.format_map(figures)
        for (name, key), template in templates.items()
        if key in figures and (figures[key] or not key.startswith("n_"))
    }
    if "overlap" in figures:
        found["Overlap"] = overlap_text(figures)
    elif n_extreme := figures.get("n_extreme_propensities"):
        found["Overlap"] = f"{n_extreme:,} rows have a propensity below 0.01 or above 0.99"
    return found


def overlap_text(figures: Mapping[str, Any]) -> str:
    if figures["overlap"] == "good":
        return "good"
    term = figures["outside_on"]
    return (
        f"{figures['overlap']}: {figures['share_outside']:.0%} of the rows in question lie beyond "
        f"the other arm on {'a score of the covariates' if term is None else repr(term)}"
    )
