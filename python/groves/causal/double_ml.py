"""Double machine learning (Chernozhukov and others, 2018)."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, overload

from groves import arguments
from groves.causal.dml.analysis import analyse
from groves.causal.dml.chances import Adjustment
from groves.causal.dml.joint import JointEffects, of_treatments
from groves.causal.dml.learners import Choice
from groves.causal.dml.plan import MODELS, Plan
from groves.causal.effect import CausalEffect
from groves.data.roles import one_or_more
from groves.data.study import Roles
from groves.data.treatment import Level
from groves.progress import Progress
from groves.reportable import recorded

_MAX_REPEATS, _MAX_TREATMENTS = 1000, 100


@overload
def double_ml(data: Any, *, outcome: str, treatment: str, **options: Any) -> CausalEffect: ...
@overload
def double_ml(
    data: Any, *, outcome: str, treatment: list[str] | tuple[str, ...], **options: Any
) -> JointEffects: ...
@recorded  # type: ignore[misc]
def double_ml(
    data: Any,
    *,
    outcome: str,
    treatment: str | Sequence[str],
    covariates: Collection[str] | None = None,
    instrument: str | Sequence[str] | None = None,
    model: str = "auto",
    estimand: str | None = None,
    learner: Any = "auto",
    predictions: Any = None,
    treated: Level | None = None,
    clusters: str | Sequence[str] | None = None,
    sample_weight: str | None = None,
    n_folds: int = 5,
    folds: Any = None,
    n_repeats: int | str = "auto",
    calibrate: bool | str = "auto",
    clip: float | str = "auto",
    effort: str = "balanced",
    random_state: arguments.RandomState = None,
    n_jobs: int | None = None,
    progress: Progress = "auto",
) -> CausalEffect | JointEffects:
    """The effect of `treatment` on `outcome`, by cross-fitted double machine learning.

    It is causal if the covariates hold every common cause of the two, and nothing that the
    treatment changes. With an instrument, that must hold of the instrument instead, and it may
    reach the outcome only through the treatment.

    Parameters
    ----------
    data : polars or pandas frame
    outcome : str
        A column of numbers, or a binary one.
    treatment : str or list of str
        A dose, or a column of two levels. A list gives `JointEffects`.
    covariates : list of str, optional
        The columns to adjust for; by default all that have no other role.
    instrument : str or list of str, optional
    model : "auto", "interactive" or "partially_linear"
        The interactive model lets the effect differ freely between rows, and is the default for
        two arms. Partially linear: outcome = θ·treatment + g(covariates) + noise.
    estimand : "ate", "att", "atc" or "ato", optional
        The interactive model's average effect: on everyone (the default), on the treated, on the
        controls, or where the arms overlap. With an instrument it is "late".
    learner : "auto", "groves", "forest", "lasso", a scikit-learn estimator, or a dict of these
        What predicts from the covariates. A dict's keys are "outcome", "treatment" and
        "instrument". "auto" blends a lasso with groves by held-out loss.
    predictions : dict or frame, optional
        Held-out predictions of your own, named as in a result's `predictions`.
    treated : optional
        Which of two levels is the treated one; by default the larger number, True or "yes".
        With several treatments, it applies to those that have this level.
    clusters : str or a pair of str, optional
        The columns that label dependent rows.
    sample_weight : str, optional
        A column of sampling weights.
    n_folds : int
        Each row is predicted by a model of the other folds.
    folds : optional
        In place of random ones: a column, a label for each row, or pairs of training and held-out
        row numbers.
    n_repeats : "auto" or int
        The estimate is the median over this many random splits. "auto" is three for our learners
        on up to 3,000 rows, and otherwise one.
    calibrate : "auto" or bool
        Whether to refit propensities by a logistic regression. "auto" does so for our learners.
    clip : "auto" or float
        The least chance of either arm. "auto" suits it to the sample for our learners, and is 0.01
        for others.
    effort, random_state, n_jobs, progress
        As in `AdditiveGrovesRegressor`.
    """
    folds = list(folds) if isinstance(folds, Iterator) else folds
    plan = Plan.read(
        n_folds,
        effort,
        random_state,
        n_jobs,
        model=arguments.choice("model", model, MODELS),
        estimand=estimand,
        choice=Choice.read(learner, predictions),
        adjustment=Adjustment.read(calibrate, clip),
        folds=None if isinstance(folds, str) else folds,
        n_repeats=None
        if arguments.is_auto(n_repeats)
        else arguments.whole_number("n_repeats", n_repeats, 1, _MAX_REPEATS),
        progress=progress,
    )
    names = one_or_more("treatment", treatment, _MAX_TREATMENTS)
    if folds is not None and (plan.n_repeats or 1) > 1:
        raise ValueError("n_repeats draws new folds, so it cannot be combined with folds.")
    for name, value in {"instrument": instrument, "predictions": predictions}.items():
        if len(names) > 1 and value is not None:
            raise ValueError(f"{name} needs a single treatment; got {len(names)}.")
    effects = {}
    for position, name in enumerate(names):
        roles = Roles(outcome, name, covariates, treated, sample_weight=sample_weight).extended(
            clusters=clusters,
            instrument=instrument,
            other_treatments=[*names[:position], *names[position + 1 :]],
            folds=folds if isinstance(folds, str) else None,
        )
        effects[name], _ = analyse(plan.cohort(data, roles), plan)
    return effects[treatment] if isinstance(treatment, str) else of_treatments(effects)
