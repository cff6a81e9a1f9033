"""An effect as the arms' outcome models at the target, corrected by their weighted residuals."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from groves.causal.arms import Arm, Arms
from groves.causal.conclusion import Estimate
from groves.causal.fixed_effects import Regression
from groves.causal.least_squares import Basis
from groves.data.term_matrix import TermMatrix
from groves.data.vectors import Floats

_MAX_BENDS = 2
# A bend needs this many of the arm's rows on each side of it.
_ROWS_PER_SIDE = 20
# In standard errors of the difference in means.
_APART = 3.0
# With more terms per row than this, least squares mostly fits noise.
MAX_TERMS_PER_ROW = 0.8


@dataclass(frozen=True)
class ArmModel:
    # For the rows of both arms.
    predictions: Floats
    # For its own rows: their noise, and the weights of their outcomes in the arm's estimate.
    errors: Floats
    loadings: Floats


def refit(
    arms: Arms, arm: Arm, columns: TermMatrix, weights: Floats, target: Floats, is_selected: bool
) -> ArmModel:
    """Least squares on the arm. With it, the loadings balance `columns` exactly."""
    own = arms.own_terms[arm] if columns is arms.terms.columns else columns.rows(arm.rows)
    fit, known = Regression.fit(own, arm.weights), np.zeros(len(target))
    if columns.n_levels and fit.rank > MAX_TERMS_PER_ROW * len(arm.rows):
        # As in matched pairs, the levels leave the arm no rows for slopes, so both arms give them.
        doses = arms.study.treatment.values[:, None]
        pooled = Regression.fit(columns.with_dense(doses), arms.weights)
        known = pooled.predict(arms.outcomes, columns.with_dense(np.zeros_like(doses)))
        columns = columns.with_one_category()
        columns = replace(columns, dense=columns.dense[:, :0])
        fit = Regression.fit(columns.rows(arm.rows), arm.weights)
    outcomes = (arms.outcomes - known)[arm.rows]
    shortfalls = target.copy()
    shortfalls[arm.rows] -= weights[arm.rows]
    return ArmModel(
        known + fit.predict(outcomes, columns),
        # Selected columns fit some of the noise too, which the larger correction offsets.
        fit.errors(outcomes, arm.clusters, 1.0 if is_selected else 0.5),
        weights[arm.rows] + fit.loadings(shortfalls, columns),
    )


def outcome_model(arms: Arms, arm: Arm, weights: Floats, target: Floats) -> ArmModel:
    """A refit on the columns that predict the outcome.

    A straight line errs most along a term on which the arms lie apart, so the one or two where
    they lie furthest may bend midway between them.
    """
    candidates = arms.candidates
    chosen = candidates.for_own_outcome(arm, candidates.for_outcome)
    columns, moments = candidates.take(chosen), candidates.moments
    chosen = candidates.in_matrix_order(chosen)[: columns.n_dense]
    distances = candidates.distances[chosen]
    distances[~np.isin(chosen, np.flatnonzero(~arms.terms.is_binary))] = 0
    apart = np.flatnonzero(distances > _APART)
    offsets = columns.dense[:, apart] - moments.means[:, chosen[apart]].mean(axis=0)
    n_above = np.count_nonzero(arm.of(offsets) > 0, axis=0)
    able = np.flatnonzero(np.minimum(n_above, len(arm.rows) - n_above) >= _ROWS_PER_SIDE)
    bent = able[np.argsort(-distances[apart[able]])[:_MAX_BENDS]]
    return refit(arms, arm, columns.with_dense(np.abs(offsets[:, bent])), weights, target, True)


def combine(
    arms: Arms,
    estimand: str,
    weights: Floats,
    fit: Callable[[Arm], ArmModel],
    scope: str = "population",
) -> Estimate:
    """An arm that is itself the target needs a model only to tell its noise from uneven effects,
    which the interval for a sample leaves out."""
    target = arms.target(estimand)
    modelled = arms.both if scope == "sample" else arms.to_adjust(estimand)
    models = {arm: fit(arm) for arm in modelled}
    for arm in set(arms.both) - set(modelled):
        other = models[modelled[0]].predictions
        gains = (arms.outcomes - other)[arm.rows]
        errors = Basis.constant(arm.weights).errors(gains, arm.clusters)
        models[arm] = ArmModel(other + arm.weights @ gains, errors, arm.weights)

    effects = models[arms.both[1]].predictions - models[arms.both[0]].predictions
    value = float(target @ effects)
    influences, loadings = (
        target * (effects - value) * (scope == "population"),
        np.empty(len(target)),
    )
    for arm in arms.both:
        model, rows = models[arm], arm.rows
        value += arm.sign * float(weights[rows] @ (arms.outcomes - model.predictions)[rows])
        influences[rows] += arm.sign * model.loadings * model.errors
        loadings[rows] = model.loadings
    return Estimate(
        value=value,
        influences=influences,
        weights=weights,
        target=target,
        loadings=loadings,
        scope=scope,
    )
