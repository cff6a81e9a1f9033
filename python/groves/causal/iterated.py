"""The naive way to combine a learner with a treatment's coefficient, to show its bias."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import polars as pl

from groves import arguments
from groves.causal.arms import UnsuitableError
from groves.causal.cohort import Cohort
from groves.causal.conclusion import Findings, result
from groves.causal.copies import refuse_copies
from groves.causal.dml import scores
from groves.causal.dml.cross_fitting import dose_scaling
from groves.causal.dml.learners import Choice
from groves.causal.dml.nuisance import Nuisance
from groves.causal.dml.outside import Guests
from groves.causal.dml.splits import Fold
from groves.causal.effect import CausalEffect
from groves.data.study import Roles, read_study
from groves.data.treatment import Level
from groves.data.vectors import Floats
from groves.reportable import recorded

_MAX_ITERATIONS = 30
# In standard errors.
_TOLERANCE = 0.02
# The most that a step is lengthened by, in the secant's place.
_MAX_LEAP = 20.0
_INTERPOLATES = 1e-10
_FOREST_ROWS = 2_000_000


@recorded
def biased_iterated_ml(
    data: Any,
    *,
    outcome: str,
    treatment: str,
    covariates: Collection[str] | None = None,
    learner: Any = "forest",
    treated: Level | None = None,
    clusters: str | None = None,
    sample_weight: str | None = None,
    random_state: arguments.RandomState = None,
    n_jobs: int | None = None,
) -> CausalEffect:
    """A biased estimate of θ in outcome = θ·treatment + g(covariates) + noise, for comparison.

    It fits g to the outcome less θ·treatment, then θ to the outcome less g, until they settle.
    Whatever the learner smooths away of g is credited to the treatment. Use `double_ml` instead.

    `learner` is "forest", "lasso", "groves" or a scikit-learn regressor. The other arguments are
    those of `double_ml`.
    """
    if isinstance(learner, str | dict):
        arguments.choice("learner", learner, ("forest", "lasso", "groves"))
    Choice.read(learner)
    seed, n_threads = arguments.seed(random_state), arguments.thread_count(n_jobs)
    roles = Roles(outcome, treatment, covariates, treated, clusters, sample_weight)
    cohort = Cohort.prepare(read_study(data, roles), taming="levels")
    refuse_copies(cohort.study, cohort.terms)
    return iterate(cohort, learner, seed, n_threads)


def iterate(cohort: Cohort, learner: Any, seed: int, n_threads: int) -> CausalEffect:
    """Secant steps reach the iteration's fixed point in far fewer fits than its own would."""
    weights, scaling = cohort.weights, dose_scaling(cohort)
    doses = scaling.apply(cohort.study.treatment.values)
    doses -= weights @ doses
    estimator = _estimator(learner, len(doses), seed, n_threads)
    fit = _fitter(cohort, estimator, isinstance(learner, str), seed)
    history: list[tuple[float, float]] = []
    effect = 0.0
    while True:
        net = cohort.outcomes - effect * doses
        fitted = fit(net)
        score = scores.partially_linear(cohort.outcomes - fitted, doses, weights)
        inference, step = score.solve(cohort.study.ways), score.estimate - effect
        if not history and weights @ (net - fitted) ** 2 < _INTERPOLATES:
            raise ValueError(
                f"The learner {type(estimator).__name__} reproduces its training rows, so nothing "
                "is left to estimate an effect from. Give it larger leaves or a penalty."
            )
        history.append((effect, step))
        (first, first_step), leap = history[0], 1.0
        if len(history) > 1 and step != first_step:
            # The chord from the start is long enough not to feel a forest's jumps.
            leap = float(np.clip((effect - first) / (first_step - step), 1, _MAX_LEAP))
        is_settled = abs(step) <= _TOLERANCE * inference.std_error
        has_crossed = sum(np.diff(np.sign([step for _, step in history])) != 0) >= 2
        if is_settled or has_crossed:
            break
        if len(history) == _MAX_ITERATIONS:
            raise UnsuitableError(
                f"The effect of the {cohort.study.treatment} had not settled after {len(history)} "
                f"fits of {type(estimator).__name__}, which can nearly stand in for it. Use a "
                "learner with a stronger penalty, or double_ml."
            )
        effect += leap * step
    findings = Findings({"n_iterations": len(history)}, {"baseline": cohort.scaling.undo(fitted)})
    unit, method = cohort.scaling.scale / scaling.scale, "biased_iterated_ml"
    return result(cohort, inference, unit, findings, method=method, estimand="partially_linear")


def _fitter(cohort: Cohort, estimator: Any, is_ours: bool, seed: int) -> Callable[[Floats], Floats]:
    """What gives the fitted values for a target. Our learners need no indicators for levels."""
    if is_ours and cohort.categories:
        covariates, weights = cohort.study.covariates, cohort.study.sample_weights
        frame = pl.DataFrame(list(map(pl.Series, covariates.names, covariates.values, strict=True)))
        return lambda values: estimator.fit(frame, values, weights).predict(frame)
    guests, rows = Guests(cohort), np.arange(len(cohort.weights), dtype=np.uint32)
    common: dict[str, Any] = {"role": "outcome", "name": "outcome", "folds": [Fold(rows, rows)]}
    return lambda values: guests.predict(
        estimator, Nuisance(**common, values=values, seed=seed, weights=cohort.weights)
    )[0]


def _estimator(learner: Any, n_rows: int, seed: int, n_threads: int) -> Any:
    import groves

    if not isinstance(learner, str):
        return learner
    common: dict[str, Any] = {"random_state": seed % 2**31, "n_jobs": n_threads}
    if learner == "lasso":
        return groves.ElasticNetCV(l1_ratio=1.0, **common)
    if learner == "groves":
        return groves.AdditiveGrovesRegressor(effort="fast", progress=False, **common)
    return groves.BaggedTreesRegressor(
        n_bags=min(max(_FOREST_ROWS // n_rows, 8), 50),
        leaf_fraction=min(10 / n_rows, 1),
        max_features=1 / 3,
        oob_score=False,
        progress=False,
        **common,
    )
