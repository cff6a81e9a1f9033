"""Learners from outside: a scikit-learn estimator, or predictions that the user has made."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from groves import arguments
from groves.causal.cohort import Cohort
from groves.causal.dml.nuisance import Nuisance
from groves.causal.dml.splits import gather
from groves.data.design import Encoding, Matrix
from groves.data.series import Values
from groves.data.terms import MAX_CELLS
from groves.data.vectors import Floats, finite_numbers, require_length
from groves.linear.engine import Rows

_STRAY_SHARE = 0.3


@dataclass(frozen=True)
class Guests:
    """Fits estimators to the covariates in the user's units. Levels and gaps get indicators."""

    cohort: Cohort

    @cached_property
    def _matrix(self) -> Matrix:
        covariates = self.cohort.study.covariates
        matrix = Encoding.fit(covariates, self.cohort.weights).encode(covariates)
        if isinstance(matrix, np.ndarray):
            return matrix
        return matrix.toarray() if np.prod(matrix.shape) <= MAX_CELLS // 10 else matrix.tocsr()

    def predict(self, estimator: Any, nuisance: Nuisance) -> Floats:
        """Held-out predictions. Each arm has a model of its own."""
        if nuisance.arms is not None:
            return np.vstack([self.predict(estimator, nuisance.within(arm)) for arm in (0, 1)])
        name = type(estimator).__name__
        if _classifies(estimator) and not (
            nuisance.is_binary and hasattr(estimator, "predict_proba")
        ):
            cause = "has no predict_proba" if nuisance.is_binary else "needs a binary column"
            raise TypeError(
                f"The classifier {name} cannot predict the {nuisance.role}: it {cause}. Give one "
                "learner for each role, as in learner={'outcome': ..., 'treatment': ...}."
            )
        parts = []
        for number, fold in enumerate(nuisance.folds, 1):
            seeded = _seeded(estimator, arguments.derive_seed(nuisance.seed, number))
            try:
                part = self._fit(seeded, nuisance.values, fold.training, fold.held_out)
            except Exception as error:
                error.add_note(f"Raised by {name} on fold {number} of the {nuisance.role}.")
                raise
            if part.shape != fold.held_out.shape or not np.isfinite(part).all():
                raise ValueError(
                    f"The learner {name} did not give one finite prediction per row of the "
                    f"{nuisance.role} in fold {number}."
                )
            parts.append(part)
        return gather(nuisance.folds, parts)[None]

    def _fit(self, estimator: Any, values: Floats, training: Rows, held_out: Rows) -> Floats:
        target, weights = values[training], self.cohort.study.sample_weights
        if target.min() == target.max():
            return np.full(len(held_out), target[0])
        is_weighted = weights is not None and has_fit_parameter(estimator, "sample_weight")
        options = (
            {"sample_weight": weights[training]} if weights is not None and is_weighted else {}
        )
        estimator.fit(self._matrix[training], target, **options)
        if _classifies(estimator):
            return np.asarray(estimator.predict_proba(self._matrix[held_out])[:, 1], np.float64)
        return np.asarray(estimator.predict(self._matrix[held_out]), np.float64).ravel()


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
        return bool(is_classifier(estimator))
    return hasattr(estimator, "predict_proba")


def _seeded(estimator: Any, seed: int) -> Any:
    """A fresh copy, in which whatever had no seed gets one."""
    copy = clone(estimator)
    unseeded = [
        name
        for name, value in copy.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return copy.set_params(**dict.fromkeys(unseeded, seed % 2**31)) if unseeded else copy
