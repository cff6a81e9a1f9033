"""The estimators that only regress: on nothing, on everything, or on the lasso's choice."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from groves import arguments
from groves.causal.adjustment import MAX_TERMS_PER_ROW, ArmModel, combine, refit
from groves.causal.arms import ESTIMANDS, Arm, Arms, UnsuitableError
from groves.causal.conclusion import conclude
from groves.causal.effect import CausalEffect
from groves.causal.reading import read_arms, read_comparable
from groves.causal.selection import NO_COLUMNS
from groves.data.study import Roles
from groves.data.treatment import Level
from groves.reportable import recorded


@recorded
def difference_in_means(
    data: Any,
    *,
    outcome: str,
    treatment: str,
    covariates: Collection[str] | None = None,
    estimand: str = "att",
    treated: Level | None = None,
    clusters: str | None = None,
    sample_weight: str | None = None,
) -> CausalEffect:
    """The treated mean less the control mean, with Welch's standard error.

    It is causal only if the treatment was assigned at random. The covariates and the estimand
    shape only the diagnostics, and there may be no covariates. The arguments are those of
    `residual_balance`.
    """
    arguments.choice("estimand", estimand, ESTIMANDS)
    roles = Roles(outcome, treatment, covariates, treated, clusters, sample_weight)
    return compare_means(read_arms(data, roles, needs_covariates=False), estimand)


@recorded
def regression_adjustment(
    data: Any,
    *,
    outcome: str,
    treatment: str,
    covariates: Collection[str] | None = None,
    estimand: str = "att",
    expand: bool = False,
    treated: Level | None = None,
    clusters: str | None = None,
    sample_weight: str | None = None,
) -> CausalEffect:
    """Least squares on all covariates in each arm, averaged over the estimand's rows.

    The result's weights are those that the regression implies, and may be negative. The arguments
    are those of `residual_balance`.
    """
    arguments.choice("estimand", estimand, ESTIMANDS)
    roles = Roles(outcome, treatment, covariates, treated, clusters, sample_weight)
    return regress_on_all(read_comparable(data, roles, estimand, expand), estimand)


@recorded
def double_selection(
    data: Any,
    *,
    outcome: str,
    treatment: str,
    covariates: Collection[str] | None = None,
    estimand: str = "att",
    expand: bool = False,
    treated: Level | None = None,
    clusters: str | None = None,
    sample_weight: str | None = None,
) -> CausalEffect:
    """`regression_adjustment` on what a lasso picks for the outcome or for the treatment.

    After Belloni, Chernozhukov and Hansen (2014). There may be more covariates than rows.
    """
    arguments.choice("estimand", estimand, ESTIMANDS)
    roles = Roles(outcome, treatment, covariates, treated, clusters, sample_weight)
    return regress_on_selected(read_comparable(data, roles, estimand, expand), estimand)


def compare_means(arms: Arms, estimand: str) -> CausalEffect:
    weights, target = arms.even_weights, arms.target(estimand)
    nothing = arms.terms.columns.columns(NO_COLUMNS)

    def fit(arm: Arm) -> ArmModel:
        return refit(arms, arm, nothing, weights, target, False)

    return _regress(arms, "difference_in_means", estimand, fit)


def regress_on_all(arms: Arms, estimand: str) -> CausalEffect:
    matrix, target = arms.terms.columns, arms.target(estimand)

    def fit(arm: Arm) -> ArmModel:
        if matrix.shape[1] + 1 > MAX_TERMS_PER_ROW * len(arm.rows):
            raise UnsuitableError(
                f"{len(arm.rows):,} {arm.name} rows are too few for least squares on "
                f"{matrix.shape[1]:,} terms. Use double_selection or residual_balance."
            )
        return refit(arms, arm, matrix, arms.even_weights, target, False)

    return _regress(arms, "regression_adjustment", estimand, fit)


def regress_on_selected(arms: Arms, estimand: str) -> CausalEffect:
    weights, target = arms.even_weights, arms.target(estimand)

    def fit(arm: Arm) -> ArmModel:
        chosen = arms.candidates.for_own_outcome(arm, arms.candidates.confounders)
        return refit(arms, arm, arms.candidates.take(chosen), weights, target, True)

    return _regress(arms, "double_selection", estimand, fit)


def _regress(
    arms: Arms, method: str, estimand: str, fit: Callable[[Arm], ArmModel]
) -> CausalEffect:
    estimate = combine(arms, estimand, arms.even_weights, fit)
    assert estimate.loadings is not None
    return conclude(arms, method, estimand, replace(estimate, weights=estimate.loadings))
