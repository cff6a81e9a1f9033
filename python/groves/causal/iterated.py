"""The naive way to combine a learner with a treatment's coefficient, to show its bias."""

from collections.abc import Collection
from typing import Any

import numpy as np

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
    cohort = Cohort.prepare(read_study(data, roles))
    refuse_copies(cohort.study, cohort.terms)
    return iterate(cohort, learner, seed, n_threads)


def iterate(cohort: Cohort, learner: Any, seed: int, n_threads: int) -> CausalEffect:
    """Secant steps reach the iteration's fixed point in far fewer fits than its own would."""
    weights, scaling, guests = cohort.weights, dose_scaling(cohort), Guests(cohort)
    doses = scaling.apply(cohort.study.treatment.values)
    doses -= weights @ doses
    estimator, rows = (
        _estimator(learner, len(doses), n_threads),
        np.arange(len(doses), dtype=np.uint32),
    )
    common: dict[str, Any] = {"role": "outcome", "name": "outcome", "folds": [Fold(rows, rows)]}
    history: list[tuple[float, float]] = []
    effect = 0.0
    while True:
        net = cohort.outcomes - effect * doses
        (fitted,) = guests.predict(
            estimator, Nuisance(**common, values=net, seed=seed, weights=weights)
        )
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


def _estimator(learner: Any, n_rows: int, n_threads: int) -> Any:
    import groves

    if not isinstance(learner, str):
        return learner
    if learner == "lasso":
        return groves.ElasticNetCV(l1_ratio=1.0, n_jobs=n_threads)
    if learner == "groves":
        return groves.AdditiveGrovesRegressor(effort="fast", n_jobs=n_threads, progress=False)
    return groves.BaggedTreesRegressor(
        n_bags=min(max(_FOREST_ROWS // n_rows, 8), 50),
        leaf_fraction=min(10 / n_rows, 1),
        max_features=1 / 3,
        oob_score=False,
        n_jobs=n_threads,
        progress=False,
    )
