"""Whom a treatment helps: per-row effects, and the covariates that change them."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from groves import arguments
from groves.causal import summary
from groves.causal.dml.analysis import analyse
from groves.causal.dml.groups import group_effects
from groves.causal.dml.heterogeneity import Inquiry
from groves.causal.dml.joint import JointEffects
from groves.causal.dml.learners import Choice
from groves.causal.dml.plan import Plan
from groves.causal.dml.profiles import read_profiles
from groves.causal.dml.row_effects import fit_row_effects, row_scores
from groves.causal.effect import CausalEffect
from groves.data.columns import Columns, require_columns
from groves.data.roles import one_or_more
from groves.data.strata import stratify
from groves.data.study import Roles
from groves.data.treatment import Level
from groves.data.vectors import Floats
from groves.progress import Progress
from groves.reportable import Reportable, recorded
from groves.text import aligned, html_table, p_text, quantity

_MAX_MODIFIERS = 100_000
_RANGES = (3, 20)
_N_PLOTTED = 6


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class EffectModifiers(Reportable):
    """`table` has a row per covariate, the clearest first. `strength` is the standard deviation of
    the part of the effect that it accounts for, and `p_value` is adjusted for all the tests.

    `predictions` has each row's `effect`; its `held_out_effect`, from models that never saw it;
    and its doubly robust `score`. `average` is the result of `double_ml` that they come from.
    """

    __module__ = "groves"

    table: pl.DataFrame
    predictions: pl.DataFrame
    average: CausalEffect
    level: float
    _covariates: Columns = field(repr=False)

    @property
    def features(self) -> list[str]:
        """The significant ones."""
        return [row["feature"] for row in self.table.iter_rows(named=True) if row["significant"]]

    @property
    def effects(self) -> Floats:
        """One per row of the data."""
        return self.predictions["effect"].to_numpy()

    def curve(self, feature: str) -> JointEffects:
        """The average effect in each range or level of a covariate. The intervals make a band."""
        require_columns([feature], self._covariates.names, "feature")
        assert self.average.evidence is not None
        count = int(np.clip(0.6 * math.cbrt(self._covariates.n_rows), *_RANGES))
        strata = stratify(self._covariates[feature], feature, count)
        title = f"{summary.title(self.average)}, by {feature!r}"
        return group_effects(self.average.evidence, strata, title)

    def plot(self, *features: str) -> Any:
        """An Altair chart of curves: by default the clearest modifiers', or the likeliest one's."""
        from groves.report.modifiers import curves_chart

        names = features or self.features[:_N_PLOTTED] or [self.table["feature"][0]]
        tables = {name: self.curve(name).table for name in names}
        return curves_chart(tables, self.average.estimate, summary.title(self.average))

    def _lines(self) -> dict[str, str]:
        average, effects = self.average, self.predictions["effect"].drop_nulls().to_numpy()
        low, high = (quantity(end, average.std_error) for end in np.quantile(effects, (0.1, 0.9)))
        interval = summary.interval_text(average)
        lines = {
            "Average effect": f"{summary.estimate_text(average)} ({interval})",
            "Rows' effects": f"{low} to {high}, from the 10th to the 90th percentile",
            "Modifiers": f"{len(self.features) or 'none'} of {self.table.height:,} covariates, at "
            f"a family-wise level of {self.level:g}",
        }
        for name, strength, p_value, _ in self.table[: len(self.features)].iter_rows():
            text = f"strength {quantity(strength, average.std_error)}, p-value {p_text(p_value)}"
            lines[f"  {name}"] = text
        return lines

    def __repr__(self) -> str:
        return aligned(summary.title(self.average), self._lines())

    def _repr_html_(self) -> str:
        return html_table(summary.title(self.average), self._lines())


@recorded
def effect_modifiers(
    data: Any,
    *,
    outcome: str,
    treatment: str,
    covariates: Collection[str] | None = None,
    modifiers: str | Sequence[str] | None = None,
    level: float = 0.05,
    learner: Any = "auto",
    treated: Level | None = None,
    clusters: str | Sequence[str] | None = None,
    sample_weight: str | None = None,
    n_folds: int = 5,
    effort: str = "balanced",
    random_state: arguments.RandomState = None,
    n_jobs: int | None = None,
    progress: Progress = "auto",
) -> EffectModifiers:
    """Each row's effect of `treatment` on `outcome`, and the covariates that it depends on.

    Parameters
    ----------
    modifiers : list of str, optional
        The covariates to test; by default all. Fewer give more power.
    level : float
        The chance of naming any covariate that is no modifier.

    The other arguments, and the assumptions, are those of `double_ml`.
    """
    level = arguments.level(level)
    plan = Plan.read(
        n_folds,
        effort,
        random_state,
        n_jobs,
        choice=Choice.read(learner),
        n_repeats=1,
        progress=progress,
    )
    roles = Roles(outcome, treatment, covariates, treated, sample_weight=sample_weight)
    cohort = plan.cohort(data, roles.extended(clusters))
    columns = cohort.study.covariates
    names = columns.names
    if modifiers is not None:
        names = one_or_more("modifiers", modifiers, _MAX_MODIFIERS)
        if strangers := [name for name in names if name not in columns.names]:
            raise ValueError(f"modifiers names {strangers[0]!r}, which is not a covariate.")
    average, fit = analyse(cohort, plan)
    if math.isinf(average.std_error):
        raise ValueError(
            "The arms do not overlap, so rows' effects cannot be estimated. Overlap is "
            f"{summary.overlap_text(average.diagnostics)}."
        )
    assert average.evidence is not None
    unit, (scores, weights) = average.evidence.unit, row_scores(average.evidence.splits[0], fit)
    profiles = read_profiles(columns)
    positions = {name: position for position, name in enumerate(columns.names)}
    findings = Inquiry(profiles, scores, weights, cohort.study.ways).run(
        [positions[name] for name in names]
    )
    rows = [
        (name, found.strength * unit, found.p_value, found.p_value < level)
        for name, found in sorted(zip(names, findings, strict=True), key=lambda pair: pair[1].rank)
    ]
    per_row = fit_row_effects(fit, scores, weights) | {"score": scores}
    return EffectModifiers(
        table=pl.DataFrame(rows, ["feature", "strength", "p_value", "significant"], orient="row"),
        predictions=cohort.for_every_row({name: one * unit for name, one in per_row.items()}),
        average=average,
        level=level,
        _covariates=columns,
    )
