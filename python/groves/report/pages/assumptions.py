"""What each method of estimating an effect takes for granted, in plain words."""

from groves.causal.effect import CausalEffect

_LINEAR = "The outcome is close to a straight-line function of the covariates"
_PROPENSITY = "The model of who gets the treatment is right."
_BY_METHOD = {
    "double_ml": "The covariates' links to the outcome and to the treatment can be learned fairly "
    "well from this many rows. Small errors in the two models largely cancel.",
    "residual_balance": f"{_LINEAR}, and depends mostly on a few of them.",
    "double_selection": f"{_LINEAR}, and depends on only a few of them.",
    "regression_adjustment": f"{_LINEAR}.",
    "stable_weighting": f"{_LINEAR}.",
    "inverse_weighting": _PROPENSITY,
    "overlap_weighting": _PROPENSITY,
    "matching": _PROPENSITY,
    "biased_iterated_ml": "The learner finds the covariates' whole influence, which it never does.",
    "difference_in_means": "The treatment was assigned at random. Nothing was adjusted for, so "
    "otherwise this is a difference between two groups, and no effect.",
}


def of_method(method: str) -> str:
    for variant in ("groves_", "published_", "partially_linear_"):
        method = method.removeprefix(variant)
    return _BY_METHOD[method]


def of_effect(effect: CausalEffect) -> list[str]:
    design = [] if effect.method == "difference_in_means" else of_design(effect)
    slope = [
        "Each unit of the treatment has the same effect. If it does not, the estimate is an "
        "average that leans towards the rows whose treatment is hardest to predict."
    ] * (effect.estimand == "partially_linear")
    return [*design, of_method(effect.method), *slope, of_rows(effect)]


def of_design(effect: CausalEffect, treatment: str | None = None) -> list[str]:
    treatment, outcome = treatment or repr(effect.treatment), repr(effect.outcome)
    timing = (
        f"No covariate is itself changed by {treatment}. Whatever was measured afterwards should "
        "be left out."
    )
    if not effect.instruments:
        overlap = "Rows that are alike in their covariates still differ in their treatment."
        return [
            f"Everything that influences both {treatment} and {outcome} is among the covariates, "
            "the columns that were adjusted for. The data cannot show whether that is so.",
            timing,
            overlap,
        ]
    instrument = " and ".join(map(repr, effect.instruments))
    return [
        f"The instrument, {instrument}, is as good as random among rows that are alike in their "
        "covariates. The data cannot show whether that is so.",
        f"The instrument reaches {outcome} only through {treatment}.",
        *["The instrument moves nobody the opposite way."] * (effect.estimand == "late"),
        timing,
    ]


def of_rows(effect: CausalEffect) -> str:
    units = "Clusters" if "n_clusters" in effect.diagnostics else "Rows"
    return (
        f"{units} are independent of each other, and one row's treatment does not change "
        "another's outcome."
    )
