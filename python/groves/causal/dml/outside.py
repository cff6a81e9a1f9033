"""Learners from outside: a scikit-learn estimator, or predictions that the user has made."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from groves import arguments, scale_out
from groves.causal.cohort import Cohort
from groves.causal.dml.nuisance import Nuisance
from groves.causal.dml.splits import Fold, gather
from groves.data.design import Encoding, Matrix
from groves.data.series import Values
from groves.data.terms import MAX_CELLS
from groves.data.vectors import Floats, finite_numbers, require_length

_STRAY_SHARE = 0.3


@dataclass(frozen=True)
class Guests:
    """Fits estimators to the covariates in the user's units. Levels and gaps get indicators."""

    cohort: Cohort

    @cached_property
    def _matrix(self) -> Matrix:
        covariates = self.cohort.study.covariates
        _, matrix = Encoding.fit_encode(covariates, self.cohort.weights)
        if isinstance(matrix, np.ndarray):
            return matrix
        return matrix.toarray() if np.prod(matrix.shape) <= MAX_CELLS // 10 else matrix.tocsr()

    def predict(self, estimator: Any, nuisance: Nuisance) -> Floats:
        """Held-out predictions. Each arm has a model of its own."""
        if _classifies(estimator) and not (
            nuisance.is_binary and hasattr(estimator, "predict_proba")
        ):
            cause = "has no predict_proba" if nuisance.is_binary else "needs a binary column"
            raise TypeError(
                f"The classifier {type(estimator).__name__} cannot predict the {nuisance.role}: it "
                f"{cause}. Give one learner for each role, as in "
                "learner={'outcome': ..., 'treatment': ...}."
            )
        from sklearn import get_config

        arms = [nuisance] if nuisance.arms is None else [nuisance.within(arm) for arm in (0, 1)]
        fits = [
            _FoldFit(
                estimator=estimator,
                seed=arguments.derive_seed(nuisance.seed, number),
                matrix=self._matrix,
                values=nuisance.values,
                weights=self.cohort.study.sample_weights,
                fold=fold,
                number=number,
                role=nuisance.role,
                config=get_config(),
            )
            for arm in arms
            for number, fold in enumerate(arm.folds, 1)
        ]
        if (cluster := scale_out.active_cluster()) is None:
            parts = [fit.run() for fit in fits]
        else:
            parts = scale_out.run_on(cluster, _run_on_worker, fits)
        size = len(nuisance.folds)
        return np.array(
            [gather(nuisance.folds, parts[at : at + size]) for at in range(0, len(parts), size)]
        )


@dataclass(frozen=True, kw_only=True)
class _FoldFit:
    estimator: Any
    seed: int
    matrix: Matrix
    values: Floats
    weights: Floats | None
    fold: Fold
    number: int
    role: str
    # scikit-learn's settings, which a worker lacks.
    config: dict[str, Any]

    def run(self) -> Floats:
        name, seeded = type(self.estimator).__name__, _seeded(self.estimator, self.seed)
        try:
            part = self._predict(seeded)
        except Exception as error:
            error.add_note(f"Raised by {name} on fold {self.number} of the {self.role}.")
            raise
        if part.shape != self.fold.held_out.shape or not np.isfinite(part).all():
            raise ValueError(
                f"The learner {name} did not give one finite prediction per row of the "
                f"{self.role} in fold {self.number}."
            )
        return part

    def _predict(self, estimator: Any) -> Floats:
        training, held_out = self.fold.training, self.fold.held_out
        target, options = self.values[training], {}
        if target.min() == target.max():
            return np.full(len(held_out), target[0])
        from sklearn.utils.validation import has_fit_parameter

        if self.weights is not None and has_fit_parameter(estimator, "sample_weight"):
            options["sample_weight"] = self.weights[training]
        estimator.fit(self.matrix[training], target, **options)
        if _classifies(estimator):
            return np.asarray(estimator.predict_proba(self.matrix[held_out])[:, 1], np.float64)
        return np.asarray(estimator.predict(self.matrix[held_out]), np.float64).ravel()


def _run_on_worker(fit: _FoldFit, _: scale_out.Slot) -> Floats:
    from sklearn import config_context

    with config_context(**fit.config):
        return fit.run()


def given_predictions(cohort: Cohort, nuisance: Nuisance, values: Values) -> Floats:
    """Rows of no weight need none. A regression's chances may stray a little past 0 and 1."""
    label = f"predictions[{nuisance.name!r}]"
    require_length(values, label, len(cohort.kept))
    numbers = finite_numbers(values[np.flatnonzero(cohort.kept)], label, len(cohort.weights))
    if nuisance.is_binary and np.mean((numbers < 0) | (numbers > 1)) > _STRAY_SHARE:
        raise ValueError(
            f"{label} must be chances, but run from {numbers.min():g} to {numbers.max():g}."
        )
    return numbers


def _classifies(estimator: Any) -> bool:
    if hasattr(estimator, "__sklearn_tags__"):
        from sklearn.base import is_classifier

        return bool(is_classifier(estimator))
    return hasattr(estimator, "predict_proba")


def _seeded(estimator: Any, seed: int) -> Any:
    """A fresh copy, in which whatever had no seed gets one."""
    from sklearn.base import clone

    copy = clone(estimator)
    unseeded = [
        name
        for name, value in copy.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return copy.set_params(**dict.fromkeys(unseeded, seed % 2**31)) if unseeded else copy
