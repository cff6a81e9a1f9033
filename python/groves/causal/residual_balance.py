"""Approximate residual balancing (Athey, Imbens and Wager, 2018)."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from groves import arguments
from groves.causal import selection
from groves.causal.adjustment import ArmModel, combine, outcome_model
from groves.causal.arms import ESTIMANDS, Arm, Arms
from groves.causal.conclusion import conclude
from groves.causal.effect import CausalEffect
from groves.causal.reading import read_comparable
from groves.causal.weights import Programme, read_cap, read_strength
from groves.data.study import Roles
from groves.data.treatment import Level
from groves.data.vectors import Floats, Scaling
from groves.linear.folds import make_folds
from groves.linear.selection import fold_curves
from groves.reportable import recorded

_PUBLISHED_L1_RATIO = 0.9
# About the accuracy at which glmnet stops.
_PUBLISHED_TOLERANCE = 1e-4


@recorded
def residual_balance(
    data: Any,
    *,
    outcome: str,
    treatment: str,
    covariates: Collection[str] | None = None,
    estimand: str = "att",
    zeta: float = 0.5,
    version: str = "refit",
    scope: str = "auto",
    max_weight: float | None = None,
    expand: bool = False,
    treated: Level | None = None,
    clusters: str | None = None,
    sample_weight: str | None = None,
    random_state: arguments.RandomState = None,
    n_jobs: int | None = None,
) -> CausalEffect:
    """The effect of a two-armed `treatment`, from balancing weights and a sparse outcome model.

    It is causal if the covariates hold every common cause, and the outcome is about linear in
    them. It needs no model of the treatment, and there may be far more covariates than rows.

    Parameters
    ----------
    data : polars or pandas frame
    outcome, treatment : str
        Column names.
    covariates : list of str, optional
        The columns to adjust for; by default all that have no other role.
    estimand : "att", "ate" or "atc"
        The average effect on the treated, on everyone, or on the controls.
    zeta : float
        Near 1 favours balance, and near 0 even weights.
    version : "refit" or "published"
        Least squares on the lasso's choice among the covariates and their leading components; or
        the authors' cross-validated elastic net, whose shrinkage leaves more bias.
    scope : "auto", "population" or "sample"
        Whose effect the interval is for. "auto" is the sample's only in the published version.
    max_weight : float, optional
        A cap on a row's share of an arm that is reweighted.
    expand : bool
        Whether to add the squares and products of the covariates.
    treated : optional
        Which of the two levels is the treated one; by default the larger number, True or "yes".
    clusters, sample_weight : str, optional
        The columns that label dependent rows, and that hold sampling weights.
    random_state, n_jobs
        The seed and threads of the published version's folds. The refit draws nothing at random.
    """
    arguments.choice("estimand", estimand, ESTIMANDS)
    is_published = arguments.choice("version", version, ("refit", "published")) == "published"
    if arguments.choice("scope", scope, ("auto", "population", "sample")) == "auto":
        scope = "sample" if is_published else "population"
    strength = read_strength(zeta)
    seed, n_threads = arguments.seed(random_state), arguments.thread_count(n_jobs)
    folding = (seed, n_threads) if is_published else None
    roles = Roles(outcome, treatment, covariates, treated, clusters, sample_weight)
    return balance_arms(
        read_comparable(data, roles, estimand, expand),
        estimand,
        strength,
        max_weight,
        scope,
        folding,
    )


def balance_arms(
    arms: Arms,
    estimand: str,
    strength: float = 1.0,
    max_weight: float | None = None,
    scope: str = "population",
    folding: tuple[int, int] | None = None,
) -> CausalEffect:
    """`folding` is the seed and thread count of the published version, or None for the refit."""
    target, weights, gaps = arms.target(estimand), arms.even_weights.copy(), []
    candidates = arms.candidates
    means = arms.moments.means if folding else candidates.moments.means[:, candidates.every]
    for arm in arms.to_adjust(estimand):
        own = arms.own_terms[arm]
        solution = Programme(
            matrix=own if folding else own.with_dense(arm.of(candidates.components)),
            target=np.bincount(arms.is_treated, target) @ means,
            base=arm.weights * len(arm.rows),
            strength=strength,
            cap=read_cap(max_weight, len(arm.rows)),
        ).solve()
        weights[arm.rows] = solution.weights
        gaps.append(solution.gap)

    def fit(arm: Arm) -> ArmModel:
        if folding is None:
            return outcome_model(arms, arm, weights, target)
        return _elastic_net(arms, arm, weights[arm.rows], *folding)

    estimate = replace(combine(arms, estimand, weights, fit, scope), figures={"gap": max(gaps)})
    if folding is None:
        return conclude(arms, "residual_balance", estimand, estimate)
    # The published interval is normal, but few clusters need Student's t.
    loadings = None if arms.study.clusters is None else estimate.loadings
    return conclude(
        arms, "published_residual_balance", estimand, replace(estimate, loadings=loadings)
    )


def _elastic_net(arms: Arms, arm: Arm, weights: Floats, seed: int, n_threads: int) -> ArmModel:
    """As `cv.glmnet` fits it: a standardised outcome, its grid, ten folds and the one-SE rule."""
    scaling, own = Scaling.fit(arms.outcomes[arm.rows], arm.weights), arms.own_terms[arm]
    outcomes, (n_rows, n_terms) = scaling.apply(arms.outcomes[arm.rows]), own.shape
    problem = selection.linear_problem(own.to_matrix(), outcomes, arm.weights, False)
    spreads = np.sqrt(arms.moments.variances[arm.index])
    slopes = np.abs((arm.weights * outcomes) @ own) / np.where(spreads > 1e-7, spreads, np.inf)
    largest = max(slopes.max(), 1e-12) / _PUBLISHED_L1_RATIO
    alphas = largest * np.geomspace(1, 1e-2 if n_rows < n_terms else 1e-4, 100)
    folds = make_folds(problem, None, arm.clusters, arguments.derive_seed(seed, arm.index))
    paths = selection.solve_net(
        problem, alphas.tolist(), _PUBLISHED_L1_RATIO, _PUBLISHED_TOLERANCE, None, folds, n_threads
    )
    path, chosen = paths[0], fold_curves(problem, [paths], folds).choose()[1]["1se"]
    used = np.flatnonzero(path.coefficients[chosen])
    coefficients = np.zeros(n_terms)
    coefficients[path.features[used]] = path.coefficients[chosen, used]
    predictions = scaling.undo(arms.terms.columns @ coefficients + path.intercepts[chosen])
    inflation = math.sqrt(n_rows / max(1, n_rows - len(used) - 1))
    return ArmModel(predictions, inflation * (arms.outcomes - predictions)[arm.rows], weights)
