"""The difference of two weighted means: by inverse propensity, overlap, or stable weights."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from groves import arguments
from groves.causal.adjustment import ArmModel, combine, outcome_model
from groves.causal.arms import ESTIMANDS, Arm, Arms, UnsuitableError
from groves.causal.conclusion import Estimate, conclude
from groves.causal.diagnostics import propensity_counts
from groves.causal.effect import CausalEffect
from groves.causal.least_squares import Basis
from groves.causal.propensity import Propensity
from groves.causal.propensity_models import PROPENSITY_MODELS, read_model
from groves.causal.reading import read_comparable
from groves.causal.tilting import DEFAULT_CLIP, Tilt
from groves.causal.weights import Programme
from groves.data.study import Roles
from groves.data.treatment import Level
from groves.progress import Progress
from groves.reportable import recorded

# The price of squared imbalance against Σγ²: at a tolerance of the user's, high enough to be a
# constraint; otherwise such that balance is near exact wherever that is affordable.
_CONSTRAINT, _AUTOMATIC = 1e8, 10.0
_SLACK = 1e-6
# Each level that binds is a row of a dense Hessian.
_MAX_EXACT_LEVELS = 2000


@recorded
def propensity_weighting(
    data: Any,
    *,
    outcome: str,
    treatment: str,
    covariates: Collection[str] | None = None,
    estimand: str | None = None,
    method: str = "inverse",
    propensity: str = "logistic",
    clip: float = DEFAULT_CLIP,
    tolerance: float | None = None,
    expand: bool = False,
    treated: Level | None = None,
    clusters: str | None = None,
    sample_weight: str | None = None,
    random_state: arguments.RandomState = None,
    n_jobs: int | None = None,
    progress: Progress = "auto",
) -> CausalEffect:
    """The effect of a two-armed `treatment`, as a difference of weighted means.

    The standard error allows for the weights being estimated.

    Parameters
    ----------
    estimand : "att", "ate", "atc" or "ato", optional
        By default "att". Overlap weights have only "ato", the effect where the arms overlap.
    method : "inverse", "overlap" or "stable"
        Normalised inverse propensities; the chance of the other arm; or the weights of least
        variance that balance every term to within `tolerance`.
    propensity : "logistic" or "groves"
        The model of the treatment. Stable weights need none.
    clip : float
        The least chance that is divided by.
    tolerance : float, optional
        The largest standardised difference that stable weights may leave. By default it is as
        small as the effective sample size can afford.
    random_state, n_jobs, progress
        For `propensity="groves"`. Nothing else here is random.

    The other arguments are those of `residual_balance`.
    """
    arguments.choice("method", method, ("inverse", "overlap", "stable"))
    allowed = ["ato"] if method == "overlap" else list(ESTIMANDS)
    estimand = allowed[0] if estimand is None else estimand
    arguments.choice(f"With method={method!r}, estimand", estimand, allowed)
    models = ["logistic"] if method == "stable" else PROPENSITY_MODELS
    arguments.choice(f"With method={method!r}, propensity", propensity, models)
    clip = arguments.number("clip", clip, 0, 0.5)
    model = read_model(propensity, random_state, n_jobs, progress)
    roles = Roles(outcome, treatment, covariates, treated, clusters, sample_weight)
    if tolerance is not None and method != "stable":
        raise ValueError(f"tolerance applies only to method='stable'; got method={method!r}.")
    if method == "stable":
        tolerance = None if tolerance is None else arguments.number("tolerance", tolerance, 0, 1e6)
        return weight_stably(read_comparable(data, roles, estimand, expand), estimand, tolerance)
    return weight_by_propensity(
        model(read_comparable(data, roles, estimand, expand), estimand), estimand, clip
    )


def weight_by_propensity(
    propensity: Propensity, estimand: str, clip: float = DEFAULT_CLIP
) -> CausalEffect:
    arms, tilt = propensity.arms, Tilt.of(propensity.arms, propensity.log_odds, estimand, clip)
    value, influences, slopes = 0.0, np.empty(len(tilt.weights)), np.empty(len(tilt.weights))
    for arm in arms.both:
        own, outcomes = tilt.weights[arm.rows], arms.outcomes[arm.rows]
        value += arm.sign * float(own @ outcomes)
        slopes[arm.rows] = arm.sign * own * (outcomes - own @ outcomes) * tilt.slopes[arm.rows]
        influences[arm.rows] = arm.sign * own * Basis.constant(own).errors(outcomes, arm.clusters)
    estimate = Estimate(
        value=value,
        influences=influences + propensity.influences(slopes),
        weights=tilt.weights,
        target=tilt.weights / 2 if estimand == "ato" else arms.target(estimand),
        is_trimmed=estimand == "ato",
        loadings=tilt.weights,
        held_out_scores=propensity.held_out_scores,
        figures=propensity_counts(propensity.chances, tilt.chances) | propensity.figures,
        columns={"propensity": tilt.chances, "raw_propensity": propensity.chances},
    )
    kind = "overlap" if estimand == "ato" else "inverse"
    name = f"{kind}_weighting" if propensity.held_out_scores is None else f"groves_{kind}_weighting"
    return conclude(arms, name, estimand, estimate)


def weight_stably(arms: Arms, estimand: str, tolerance: float | None = None) -> CausalEffect:
    """Zubizarreta's (2015) weights. What they balance adds no variance, so an outcome model gives
    the noise, and also the bias that the tolerance lets through."""
    n_levels, moments, target = arms.terms.columns.n_levels, arms.moments, arms.target(estimand)
    if tolerance is None and n_levels > _MAX_EXACT_LEVELS:
        raise UnsuitableError(
            f"The covariates have {n_levels:,} rare levels, and stable weights balance at most "
            f"{_MAX_EXACT_LEVELS:,} exactly. Give a tolerance such as 0.1, or use residual_balance."
        )
    weights, adjusted, gaps = arms.even_weights.copy(), arms.to_adjust(estimand), []
    # Two arms may each stray half of the tolerance from their common target.
    allowed = math.inf if tolerance is None else tolerance / len(adjusted)
    for arm in adjusted:
        own, means = arms.own_terms[arm], target @ arms.terms.columns
        if tolerance is None:
            # No weights move a term that is constant in the arm, such as a level that it lacks.
            # Its imbalance would become the tolerance of all the others.
            counts = own.level_sums(np.ones(len(arm.rows)))
            is_constant = np.append(np.ptp(own.dense, axis=0) == 0, counts % len(arm.rows) == 0)
            means = np.where(is_constant, moments.means[arm.index], means)
        solution = Programme(
            matrix=own.scaled(1 / moments.spreads),
            target=means / moments.spreads,
            base=arm.weights * len(arm.rows),
            strength=_AUTOMATIC if tolerance is None else _CONSTRAINT,
            tolerance=0.0 if tolerance is None else allowed,
        ).solve()
        if solution.max_imbalance > allowed + _SLACK:
            term = arms.terms.names[int(np.abs(solution.multipliers).argmax())]
            raise UnsuitableError(
                f"No weights of the {arm.name} rows reach tolerance={tolerance:g}; the least "
                f"possible is about {solution.max_imbalance * len(adjusted):.3g}, on {term!r}."
            )
        weights[arm.rows] = solution.weights
        gaps.append(solution.gap)

    def fit(arm: Arm) -> ArmModel:
        model = outcome_model(arms, arm, weights, target)
        return replace(model, loadings=weights[arm.rows])

    corrected = combine(arms, estimand, weights, fit)
    value = float(np.where(arms.is_treated, weights, -weights) @ arms.outcomes)
    estimate = replace(
        corrected, value=value, bias=value - corrected.value, figures={"gap": max(gaps)}
    )
    return conclude(arms, "stable_weighting", estimand, estimate)
