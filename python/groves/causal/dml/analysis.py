"""Double machine learning on a prepared cohort, from its folds to its result."""

from dataclasses import replace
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
from groves.causal.dml.chances import log_odds
from groves.causal.dml.cross_fitting import CrossFit, drivers_of
from groves.causal.dml.evidence import Evidence
from groves.causal.dml.instruments import FirstStage
from groves.causal.dml.learners import Learners
from groves.causal.dml.plan import Plan
from groves.causal.dml.scores import Score
from groves.causal.dml.splits import make_split
from groves.causal.effect import CausalEffect
from groves.causal.inference import pool
from groves.causal.tilting import Tilt
from groves.progress import progress_bar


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
