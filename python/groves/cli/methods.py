"""The methods of `groves effect`, and the options that each takes. It imports no library."""

from collections.abc import Mapping
from typing import NamedTuple


class Method(NamedTuple):
    summary: str
    # A public function, its arguments that have an option, and those that the method fixes.
    function: str
    options: tuple[str, ...]
    fixed: Mapping[str, str] = {}


_ARMS = ("estimand", "expand", "sample_weight")
_CROSS_FITTING = ("learner", "n_folds", "effort", "sample_weight")
_BALANCING = (*_ARMS, "zeta", "scope", "max_weight")

# Named as in the comparison's table.
METHODS = {
    "double_ml": Method(
        "double machine learning (default)",
        "double_ml",
        (
            *_CROSS_FITTING,
            *("estimand", "instrument", "model", "folds", "n_repeats", "calibrate", "clip"),
        ),
    ),
    "residual_balance": Method(
        "balancing weights and a sparse outcome model", "residual_balance", _BALANCING
    ),
    "published_residual_balance": Method(
        "the same, as its authors fit it", "residual_balance", _BALANCING, {"version": "published"}
    ),
    "inverse_weighting": Method(
        "inverse propensities; also named weighting",
        "propensity_weighting",
        (*_ARMS, "propensity", "clip"),
        {"method": "inverse"},
    ),
    "overlap_weighting": Method(
        "each row's chance of the other arm",
        "propensity_weighting",
        ("expand", "sample_weight", "propensity"),
        {"method": "overlap"},
    ),
    "stable_weighting": Method(
        "the most even weights that balance",
        "propensity_weighting",
        (*_ARMS, "tolerance"),
        {"method": "stable"},
    ),
    "matching": Method(
        "nearest neighbours in the propensity",
        "propensity_matching",
        ("estimand", "expand", "propensity", "ratio", "caliper", "replace"),
    ),
    "double_selection": Method("least squares on a lasso's choice", "double_selection", _ARMS),
    "regression_adjustment": Method("least squares in each arm", "regression_adjustment", _ARMS),
    "difference_in_means": Method(
        "no adjustment, for a randomised treatment",
        "difference_in_means",
        ("estimand", "sample_weight"),
    ),
    "biased_iterated_ml": Method(
        "a biased estimate, for comparison", "biased_iterated_ml", ("learner", "sample_weight")
    ),
    "compare": Method("all of these, side by side", "compare_estimators", (*_ARMS, "methods")),
    "modifiers": Method(
        "double_ml, and whom the treatment helps",
        "effect_modifiers",
        (*_CROSS_FITTING, "modifiers", "level"),
    ),
}
OPTIONS = tuple(dict.fromkeys(name for method in METHODS.values() for name in method.options))


def method_name(text: str) -> str:
    return "inverse_weighting" if text == "weighting" else text.replace("-", "_")


def methods_taking(option: str) -> list[str]:
    return [name for name, method in METHODS.items() if option in method.options]
