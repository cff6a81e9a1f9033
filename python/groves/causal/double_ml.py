from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl

from groves import arguments
from groves.causal import scores
from groves.causal.copies import refuse_copies, require_variation
from groves.causal.diagnostics import arm_sizes, propensity_counts
from groves.causal.effect import CausalEffect
from groves.causal.folds import split_rows
from groves.causal.learners import cross_fit_groves
from groves.data.schema import Schema
from groves.data.study import read_study
from groves.data.treatment import Level
from groves.data.vectors import Floats, Scaling
from groves.progress import Progress
from groves.trees.settings import EFFORTS
from groves.trees.training import Run

_MAX_FOLDS = 100


def double_ml(
    data: Any,
    *,
    outcome: str,
    treatment: str,
    covariates: Collection[str] | None = None,
    model: str = "auto",
    learner: str = "auto",
    treated: Level | None = None,
    n_folds: int = 5,
    effort: str = "balanced",
    random_state: arguments.RandomState = None,
    n_jobs: int | None = None,
    progress: Progress = "auto",
) -> CausalEffect:
    """The effect of `treatment` on `outcome`, by cross-fitted double machine learning.

    It is causal if the covariates hold every common cause of the two, and nothing that the
    treatment changes.

    Parameters
    ----------
    data : polars or pandas frame
    outcome, treatment : str
        Column names. The treatment is a dose, or has two levels.
    covariates : list of str, optional
        The columns to adjust for; by default all others.
    model : "auto" or "partially_linear"
        Partially linear: outcome = θ·treatment + g(covariates) + noise.
    learner : "auto" or "groves"
        What predicts the outcome and the treatment from the covariates.
    treated : optional
        Which of two levels is the treated one; by default the larger number, True or "yes".
    n_folds : int
        Each row is predicted by a model of the other folds.
    effort, random_state, n_jobs, progress
        As in `AdditiveGrovesRegressor`.
    """
    arguments.choice("model", model, ("auto", "partially_linear"))
    arguments.choice("learner", learner, ("auto", "groves"))
    n_folds = arguments.whole_number("n_folds", n_folds, 2, _MAX_FOLDS)
    arguments.choice("effort", effort, EFFORTS)
    seed, n_threads = arguments.seed(random_state), arguments.thread_count(n_jobs)

    study = read_study(data, outcome, treatment, covariates, treated)
    folds = split_rows(study, n_folds, arguments.derive_seed(seed, 0))
    schema = Schema.fit(study.covariates)
    suspect = refuse_copies(study, schema)
    table = schema.bin(study.covariates, n_threads)

    def cross_fit(values: Floats, stream: int) -> Floats:
        run = Run(arguments.derive_seed(seed, stream), n_threads, progress)
        return cross_fit_groves(table, values, folds, EFFORTS[effort], run)

    # In standard units no square overflows.
    dose_scaling, outcome_scaling = Scaling.fit(study.treatment.values), Scaling.fit(study.outcome)
    doses, outcomes = (
        dose_scaling.apply(study.treatment.values),
        outcome_scaling.apply(study.outcome),
    )
    has_arms = study.treatment.treated is not None
    raw_doses = dose_scaling.undo(cross_fit(doses, 1))
    # The score never divides by a propensity, so only impossible values need clipping.
    predicted_doses = np.clip(raw_doses, 0, 1) if has_arms else raw_doses
    dose_residuals = doses - dose_scaling.apply(predicted_doses)
    require_variation(study, float(np.mean(dose_residuals**2)), suspect)

    # E[y | x] = θ·E[d | x] + E[y − θ·d | x] for any θ. With θ near the truth, the treatment model's
    # own noise cancels from the estimate instead of pulling it towards zero.
    rough_effect = scores.rough_effect(outcomes, doses, dose_residuals)
    net_outcomes = outcomes - rough_effect * doses
    outcome_residuals = net_outcomes - cross_fit(net_outcomes, 2) + rough_effect * dose_residuals
    inference = scores.partially_linear(outcome_residuals, dose_residuals).solve()
    predicted_outcomes = outcome_scaling.undo(outcomes - outcome_residuals)

    fold_numbers = np.empty(table.n_rows, np.int64)
    for number, fold in enumerate(folds):
        fold_numbers[fold] = number
    predictions = {
        "fold": fold_numbers,
        "outcome": predicted_outcomes,
        "treatment": predicted_doses,
    }
    diagnostics = {
        "n_folds": n_folds,
        "outcome_r2": 1 - float(np.mean(outcome_residuals**2)),
        "treatment_r2": 1 - float(np.mean(dose_residuals**2)),
    }
    if has_arms:
        predictions["raw_propensity"] = raw_doses
        diagnostics |= arm_sizes(study.treatment.values == 1)
        diagnostics |= propensity_counts(raw_doses, predicted_doses)
    return CausalEffect(
        estimate=inference.estimate * outcome_scaling.scale / dose_scaling.scale,
        std_error=inference.std_error * outcome_scaling.scale / dose_scaling.scale,
        method="double_ml",
        estimand="partially_linear",
        outcome=outcome,
        treatment=treatment,
        treated=study.treatment.treated,
        control=study.treatment.control,
        covariates=tuple(schema.names),
        n_rows=table.n_rows,
        diagnostics=diagnostics,
        predictions=pl.DataFrame(predictions),
    )
