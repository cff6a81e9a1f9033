"""Double machine learning on a prepared cohort, from its folds to its result."""

from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np

from groves import arguments
from groves.causal.arms import Arms
from groves.causal.cohort import Cohort
from groves.causal.conclusion import Findings, Weighting, diagnose, result
from groves.causal.copies import refuse_copies, require_variation
from groves.causal.diagnostics import propensity_counts
from groves.causal.dml import cross_fitting
from groves.causal.dml.chances import Adjustment, log_odds
from groves.causal.dml.cross_fitting import INTERACTIVE_ESTIMANDS, CrossFit, drivers_of
from groves.causal.dml.evidence import Evidence
from groves.causal.dml.instruments import FirstStage
from groves.causal.dml.learners import Choice, Learners
from groves.causal.dml.scores import Score
from groves.causal.dml.splits import MAX_FOLDS, make_split
from groves.causal.dml.trees import BUDGETS
from groves.causal.effect import CausalEffect
from groves.causal.inference import pool
from groves.causal.tilting import Tilt
from groves.data.study import Roles, Study, read_study
from groves.progress import Progress, progress_bar

MODELS = ("auto", "partially_linear", "interactive")
_FEW_ROWS, _FEW_ROWS_REPEATS = 3000, 3


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The arguments of `double_ml` that do not name columns, checked."""

    model: str = "auto"
    estimand: str | None = None
    choice: Choice = field(default_factory=lambda: Choice.read("auto"))
    adjustment: Adjustment = field(default_factory=Adjustment)
    folds: Any = None
    n_folds: int = 5
    # None stands for "auto".
    n_repeats: int | None = None
    effort: str = "balanced"
    seed: int
    n_threads: int
    progress: Progress

    @classmethod
    def read(
        cls,
        n_folds: object,
        effort: object,
        random_state: arguments.RandomState,
        n_jobs: object,
        **checked: Any,
    ) -> "Plan":
        return cls(
            n_folds=arguments.whole_number("n_folds", n_folds, 2, MAX_FOLDS),
            effort=arguments.choice("effort", effort, BUDGETS),
            seed=arguments.seed(random_state),
            n_threads=arguments.thread_count(n_jobs),
            **checked,
        )

    def repeats_for(self, study: Study) -> int:
        """On few rows the choice of folds adds noise that one split's standard error misses."""
        is_ours = all(isinstance(one, str) for one in self.choice.by_role.values())
        is_drawn = self.folds is None and study.folds is None and not self.choice.predictions
        is_small = len(study.outcome) <= _FEW_ROWS
        return self.n_repeats or (_FEW_ROWS_REPEATS if is_ours and is_drawn and is_small else 1)

    def estimand_for(self, study: Study) -> str:
        columns = (study.treatment, *study.instruments)
        obstacles = [f"the {one} has more than two values" for one in columns if not one.has_arms]
        if len(study.instruments) > 1 or study.roles.other_treatments:
            obstacles.append(
                f"there are several {'instruments' if study.instruments else 'treatments'}"
            )
        if self.model == "interactive" and obstacles:
            raise ValueError(f"model='interactive' compares two arms, but {obstacles[0]}.")
        if self.model == "partially_linear" or obstacles:
            allowed: tuple[str, ...] = ("partially_linear",)
            cause = f"As {obstacles[0]}" if obstacles else "With model='partially_linear'"
        else:
            allowed = ("late",) if study.instruments else INTERACTIVE_ESTIMANDS
            cause = "With an instrument" if study.instruments else "For two arms"
        chosen = allowed[0] if self.estimand is None else self.estimand
        return arguments.choice(f"{cause}, estimand", chosen, allowed)


def read_cohort(data: Any, roles: Roles, plan: Plan) -> Cohort:
    return Cohort.prepare(read_study(data, roles), taming=plan.choice.taming)


def analyse(cohort: Cohort, plan: Plan) -> tuple[CausalEffect, CrossFit]:
    """Also the first split, from which the result's per-row values and diagnostics come."""
    study = cohort.study
    estimand, drivers = plan.estimand_for(study), drivers_of(study)
    choice = plan.choice.for_names(cross_fitting.nuisance_names(study, estimand))
    learners = Learners(cohort, choice, plan.effort, plan.n_threads)
    if study.instruments:
        refuse_copies(study, cohort.terms)
    driven = [replace(study, treatment=driver) for driver in drivers]
    suspects = [refuse_copies(one, cohort.terms) for one in driven]
    arms = None
    if len(drivers) == 1 and drivers[0].has_arms:
        arms = Arms.of(replace(cohort, study=driven[0]) if study.instruments else cohort)

    def check(position: int, unexplained: float) -> None:
        require_variation(driven[position], unexplained, suspects[position])

    n_repeats = plan.repeats_for(study)
    total, done = n_repeats * (2 + len(study.instruments)), count(1)
    splits: list[Score] = []
    with progress_bar(plan.progress, "Cross-fitting", total, "models") as report:
        # Backwards, so that the first split is the one that stays.
        for repeat in reversed(range(n_repeats)):
            seed = arguments.derive_seed(plan.seed, repeat)
            folds = make_split(cohort, plan.folds, plan.n_folds, seed)
            fit = CrossFit(
                learners, estimand, plan.adjustment, folds, seed, lambda: report(next(done))
            )
            splits.insert(0, fit.run(check))
    unit = cohort.scaling.scale / cross_fitting.dose_scaling(cohort).scale
    first_stage = None
    if study.instruments:
        first_stage = FirstStage.of(splits, study.ways, len(drivers), fit.is_ours("instrument"))
    is_treated = None if arms is None else arms.is_treated
    evidence = Evidence(splits, study.ways, cohort.kept, unit, is_treated, first_stage)
    findings = Findings(_figures(fit, evidence), fit.columns)
    findings |= Findings() if arms is None else _overlap(arms, fit)
    inference = pool([score.solve(study.ways) for score in splits])
    names = {"method": "double_ml", "estimand": estimand}
    return result(cohort, inference, unit, findings, evidence=evidence, **names), fit


def _figures(fit: CrossFit, evidence: Evidence) -> dict[str, Any]:
    figures = {"n_folds": len(fit.folds), "n_repeats": len(evidence.splits)} | fit.figures
    if len(evidence.splits) > 1:
        figures["estimates"] = [score.estimate * evidence.unit for score in evidence.splits]
    if (stage := evidence.first_stage) is not None:
        figures |= {"first_stage_f": stage.f_statistic, "weak_instrument": stage.is_weak}
    return figures


def _overlap(arms: Arms, fit: CrossFit) -> Findings:
    """Of the weights that the propensities imply: overlap weights, if partially linear."""
    estimand = {"late": "ate", "partially_linear": "ato"}.get(fit.estimand, fit.estimand)
    raw, chances = fit.columns["raw_propensity"], fit.columns["propensity"]
    weights = Tilt.of(arms, log_odds(chances), estimand, 0.0).weights
    weighting = Weighting(
        weights=weights,
        target=weights / 2 if estimand == "ato" else arms.target(estimand),
        is_trimmed=estimand == "ato",
        held_out_scores=log_odds(np.asarray(raw)),
    )
    return diagnose(arms, weighting) | Findings(propensity_counts(raw, chances))
