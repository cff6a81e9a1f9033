"""The report of one causal effect."""

import math

from groves.causal import summary
from groves.causal.effect import CausalEffect
from groves.report.causal import ACCEPTABLE_IMBALANCE, forest_chart
from groves.report.page import Figure, Page, Table
from groves.report.pages import assumptions
from groves.text import quantity

_WHOM = {
    "ate": "on average over all rows",
    "att": "on average among the rows that were treated",
    "atc": "on average among the rows that were not treated",
    "ato": "on average among the rows that could have gone either way",
    "late": "on average among the rows whose treatment the instrument changed",
    "partially_linear": "on average",
}
_RESULT_LINES = ("Estimate", "Standard error", "95% interval", "p-value", "Method", "Estimand")
_FEW_ROWS = 30
INTERVAL_CAPTION = (
    "A dot is an estimate, and its line the range of effects that the data supports. A line that "
    "crosses the dashed one is consistent with no effect."
)


def effect_page(effect: CausalEffect) -> Page:
    lines = summary.lines(effect)
    results = {name: lines.pop(name) for name in _RESULT_LINES if name in lines}
    paragraphs, figures = finding(effect), balance_figures(effect)
    diagnostics = [diagnostics_table(effect, "The data and the fit")]
    if all(map(math.isfinite, effect.conf_int())):
        name = effect.method.replace("_", " ")
        chart = forest_chart(effect.table, [name], summary.title(effect), axis_title(effect))
        figures.insert(0, Figure(chart, INTERVAL_CAPTION))
    if effect.evidence is not None and not effect.instruments and _is_clear(effect):
        bounds = effect.sensitivity()
        paragraphs.append(
            "A common cause that was left out could account for the whole estimate if it explained "
            f"{bounds.robustness_value:.1%} of what the covariates leave unexplained, in both the "
            "treatment and the outcome."
        )
        caption = (
            "How far a common cause that was left out could move the estimate. One beyond the "
            "orange line could make the effect zero."
        )
        figures.append(Figure(bounds.plot(), caption))
        diagnostics.append(Table.of("If a common cause was left out", bounds._lines()))
    return Page(
        title=summary.title(effect),
        finding=paragraphs,
        cautions=cautions(effect),
        results=[Table.of("The estimate", results)],
        assumptions=assumptions.of_effect(effect),
        figures=figures,
        diagnostics=diagnostics,
    )


def _is_clear(effect: CausalEffect) -> bool:
    low, high = effect.conf_int()
    return low > 0 or high < 0


def axis_title(effect: CausalEffect, interval: str = "95% interval") -> str:
    changed = f"the chance of {effect.outcome}" if effect.has_binary_outcome else effect.outcome
    return f"Change in {changed}, with {interval}"


def finding(effect: CausalEffect, interval: tuple[float, float] | None = None) -> list[str]:
    """The answer, and how sure it is."""
    low, high = interval or effect.conf_int()
    treatment, outcome = repr(effect.treatment), repr(effect.outcome)
    if math.isinf(high - low):
        cause = (
            "Many rows have no counterpart in the other group, so any figure is an extrapolation."
            if math.isinf(effect.std_error)
            else "The instrument moves the treatment too little to set any bounds on it."
        )
        return [f"This data cannot tell the effect of {treatment} on {outcome}.", cause]
    scale, unit = (100, " percentage points") if effect.has_binary_outcome else (1, "")
    outcome = f"the chance of {outcome}" if effect.has_binary_outcome else outcome

    def size(value: float) -> str:
        # One digit fewer than in the tables.
        return quantity(scale * value, 10 * scale * effect.std_error)

    change = f"one more unit of {treatment}"
    if effect.treated is not None:
        change = f"having {treatment} at {effect.treated!r} rather than {effect.control!r}"
    whom = _WHOM[effect.estimand]
    span = (
        f"The data supports a change from {size(low)} to {size(high)}{unit}. Ranges made in this "
        "way hold the truth 95 times in 100, if the assumptions below are met."
    )
    if low > 0 or high < 0:
        verb, amount = "raises" if effect.estimate > 0 else "lowers", size(abs(effect.estimate))
        is_raw = effect.method == "difference_in_means"
        claim = "If the treatment was assigned at random," if is_raw else "We estimate that"
        return [f"{claim} {change} {verb} {outcome} by {amount}{unit}, {whom}.", span]
    return [
        f"The data does not show whether {change} raises or lowers {outcome}.",
        f"The best estimate is a change of {size(effect.estimate)}{unit}, {whom}. {span} This "
        "range includes zero, which does not prove that there is no effect.",
    ]


def cautions(effect: CausalEffect) -> list[str]:
    figures, found = effect.diagnostics, []
    if effect.method == "biased_iterated_ml":
        found.append("This method is biased, and its range ignores that. Use it only to compare.")
    if effect.method == "difference_in_means":
        found.append("Nothing was adjusted for: this is an effect only in a randomised experiment.")
    if figures.get("overlap", "good") != "good":
        found.append(
            "Some rows are unlike any in the other group, so the estimate leans on a model. "
            f"Overlap is {summary.overlap_text(figures)}."
        )
    if figures.get("max_imbalance", 0) > ACCEPTABLE_IMBALANCE and _relies_on_weights(effect):
        found.append(
            f"The groups still differ in {figures['least_balanced']!r}, by "
            f"{figures['max_imbalance']:.2f} standard deviations, which may bias the estimate."
        )
    if figures.get("weak_instrument"):
        found.append("The instrument is weak. Trust the range more than the estimate.")
    if n_alone := figures.get("n_alone"):
        found.append(
            f"{n_alone:,} rows are in categories that the other group lacks, and are not covered."
        )
    if figures.get("n_unmatched"):
        found.append(f"{figures['n_unmatched']:,} rows found no match, and are not covered.")
    sizes = [figures.get(f"effective_{arm}", math.inf) for arm in ("treated", "control")]
    if min(sizes) < _FEW_ROWS:
        found.append(f"One group counts for only about {min(sizes):.0f} rows.")
    return found


def _relies_on_weights(effect: CausalEffect) -> bool:
    """The other methods also model the outcome."""
    return effect.method.endswith(("weighting", "matching", "difference_in_means"))


def diagnostics_table(effect: CausalEffect, title: str) -> Table:
    lines = {key: text for key, text in summary.lines(effect).items() if key not in _RESULT_LINES}
    meanings = {
        "Held-out R2": "the share of each column's variation that was predicted in unseen rows",
        "Effective size": "the number of equally weighted rows that would be as informative",
        "Worst imbalance": "the largest gap between the groups after weighting, in standard "
        f"deviations (SD); up to {ACCEPTABLE_IMBALANCE:g} is usual",
    }
    notes = [f"{name} is {meaning}." for name, meaning in meanings.items() if name in lines]
    return Table.of(title, lines, notes)


def balance_figures(effect: CausalEffect) -> list[Figure]:
    if effect.balance is None or effect.balance.is_empty():
        return []
    groups = "The two groups"
    if effect.instruments:
        groups = f"The groups that the instrument {effect.instruments[0]!r} makes"
    return [
        Figure(
            effect.plot(),
            f"{groups}, compared in each covariate. Blue dots between the dashed lines mean that "
            "weighting made them alike.",
        ),
        Figure(
            effect.plot_overlap(),
            f"{groups}, by how likely each row was to be in the treated one. Where only one colour "
            "appears, rows have nothing to be compared with.",
        ),
    ]
