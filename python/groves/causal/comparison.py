"""Every estimator of a two-armed effect, on one reading of the data."""

import functools
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from groves import arguments
from groves.causal import regression, summary
from groves.causal.arms import ESTIMANDS, Arms, UnsuitableError
from groves.causal.cohort import Cohort
from groves.causal.dml.analysis import analyse
from groves.causal.dml.plan import Plan
from groves.causal.effect import CausalEffect
from groves.causal.iterated import iterate
from groves.causal.matching import Rule, match_arms
from groves.causal.propensity import Propensity
from groves.causal.propensity_models import read_model
from groves.causal.reading import read_arms
from groves.causal.residual_balance import balance_arms
from groves.causal.small_levels import comparable
from groves.causal.weighting import weight_by_propensity, weight_stably
from groves.data.study import Roles
from groves.data.treatment import Level
from groves.progress import Progress
from groves.reportable import Reportable, recorded
from groves.text import aligned, html_table

_FIGURES = ("effective_treated", "effective_control", "max_weight", "max_imbalance", "overlap")


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Reportable):
    """`effects` has each method's result, and `skipped` why any did not suit the data."""

    __module__ = "groves"

    effects: Mapping[str, CausalEffect]
    skipped: Mapping[str, str]

    def __getitem__(self, method: str) -> CausalEffect:
        if method in self.skipped:
            raise KeyError(f"{method} was skipped: {self.skipped[method]}")
        return self.effects[method]

    @property
    def table(self) -> pl.DataFrame:
        """A row per method, with its 95% interval and main diagnostics."""
        # Sliced to leave out the treatment, because polars' drop hangs in a forked child.
        rows = [
            {"method": name, "scope": effect.scope}
            | effect.table[:, 1:].row(0, named=True)
            | {figure: effect.diagnostics.get(figure) for figure in _FIGURES}
            for name, effect in self.effects.items()
        ]
        return pl.DataFrame(rows)

    def plot(self) -> Any:
        """An Altair forest plot."""
        from groves.report.causal import forest_chart

        names = [
            f"{name.replace('_', ' ')} ({summary.short_estimand(effect)})"
            for name, effect in self.effects.items()
        ]
        return forest_chart(self.table, names, self._title(), "Estimate and 95% interval")

    def _title(self) -> str:
        return summary.title(next(iter(self.effects.values())))

    def _lines(self) -> dict[str, str]:
        cells = [
            (
                summary.estimate_text(effect),
                f"({summary.interval_text(effect)})",
                f"{summary.short_estimand(effect)}, {effect.scope}",
                "poor overlap" if effect.diagnostics.get("overlap") == "poor" else "",
            )
            for effect in self.effects.values()
        ]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        texts = ["  ".join(map(str.rjust, row, widths, strict=True)).rstrip() for row in cells]
        skipped = {name: f"skipped: {reason}" for name, reason in self.skipped.items()}
        return dict(zip(self.effects, texts, strict=True)) | skipped

    def __repr__(self) -> str:
        return aligned(f"{self._title()}, with 95% intervals", self._lines())

    def _repr_html_(self) -> str:
        return html_table(f"{self._title()}, with 95% intervals", self._lines())


@dataclass
class _Context:
    arms: Arms
    estimand: str
    plan: Plan
    fit_groves: Callable[[Arms, str], Propensity]

    def cross_fit(self, **changes: Any) -> CausalEffect:
        """Only here does the data have to suit folds and learners."""
        try:
            return analyse(self.tamed, replace(self.plan, **changes))[0]
        except ValueError as error:
            raise UnsuitableError(str(error)) from error

    @functools.cached_property
    def tamed(self) -> Cohort:
        """Cross-fitting reads rare levels from the table, and needs no terms for them."""
        if not self.arms.terms.columns.n_levels:
            return self.arms
        return replace(self.arms, terms=Cohort.prepare(self.arms.study, taming="levels").terms)

    @functools.cached_property
    def comparable(self) -> Arms:
        return comparable(self.arms, self.estimand)

    @functools.cached_property
    def logistic(self) -> Propensity:
        return Propensity.fit(self.comparable)

    @property
    def overlap_logistic(self) -> Propensity:
        arms = comparable(self.arms, "ato")
        return self.logistic if arms is self.comparable else Propensity.fit(arms)


_METHODS: dict[str, Callable[[_Context], CausalEffect]] = {
    "difference_in_means": lambda on: regression.compare_means(on.arms, on.estimand),
    "regression_adjustment": lambda on: regression.regress_on_all(on.comparable, on.estimand),
    "double_selection": lambda on: regression.regress_on_selected(on.comparable, on.estimand),
    "matching": lambda on: match_arms(on.logistic, on.estimand, Rule()),
    "inverse_weighting": lambda on: weight_by_propensity(on.logistic, on.estimand),
    "groves_inverse_weighting": lambda on: weight_by_propensity(
        on.fit_groves(on.comparable, on.estimand), on.estimand
    ),
    "overlap_weighting": lambda on: weight_by_propensity(on.overlap_logistic, "ato"),
    "stable_weighting": lambda on: weight_stably(on.comparable, on.estimand),
    "published_residual_balance": lambda on: balance_arms(
        on.comparable, on.estimand, scope="sample", folding=(on.plan.seed, on.plan.n_threads)
    ),
    "residual_balance": lambda on: balance_arms(on.comparable, on.estimand),
    "double_ml": lambda on: on.cross_fit(estimand=on.estimand),
    "partially_linear_double_ml": lambda on: replace(
        on.cross_fit(model="partially_linear"), method="partially_linear_double_ml"
    ),
    "biased_iterated_ml": lambda on: iterate(on.arms, "forest", on.plan.seed, on.plan.n_threads),
}


@recorded
def compare_estimators(
    data: Any,
    *,
    outcome: str,
    treatment: str,
    covariates: Collection[str] | None = None,
    estimand: str = "att",
    methods: Collection[str] | None = None,
    expand: bool = False,
    treated: Level | None = None,
    clusters: str | None = None,
    sample_weight: str | None = None,
    random_state: arguments.RandomState = None,
    n_jobs: int | None = None,
    progress: Progress = "auto",
) -> Comparison:
    """Runs each of `methods`, by default all, with its default settings.

    They are named as in the result's table. The other arguments are those of `residual_balance`.
    """
    arguments.choice("estimand", estimand, ESTIMANDS)
    listed = (
        _METHODS.keys() if methods is None else [methods] if isinstance(methods, str) else methods
    )
    if not arguments.is_list(listed) or not len(listed):
        raise ValueError(f"methods must list at least one method; got {methods!r}.")
    names = dict.fromkeys(arguments.choice("Each of methods", name, _METHODS) for name in listed)
    seed, n_threads = arguments.seed(random_state), arguments.thread_count(n_jobs)
    plan = Plan(seed=seed, n_threads=n_threads, progress=progress)
    roles = Roles(outcome, treatment, covariates, treated, clusters, sample_weight)
    fit_groves = read_model("groves", seed, n_threads, progress)
    context = _Context(read_arms(data, roles, expand), estimand, plan, fit_groves)
    effects, skipped = {}, {}
    for name in names:
        try:
            effects[name] = _METHODS[name](context)
        except UnsuitableError as error:
            skipped[name] = str(error)
    if not effects:
        raise ValueError(" ".join(skipped.values()))
    return Comparison(effects, skipped)
