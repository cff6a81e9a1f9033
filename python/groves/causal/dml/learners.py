"""Which learner predicts which column."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from groves import arguments
from groves.causal.cohort import Cohort
from groves.causal.dml.nuisance import Nuisance
from groves.causal.dml.outside import Guests, given_predictions
from groves.causal.dml.trees import BUDGETS
from groves.causal.dml.workshop import KINDS, Workshop
from groves.data.columns import listing, read_columns
from groves.data.series import Values
from groves.data.vectors import Floats, read_vector

ROLES = ("outcome", "treatment", "instrument")


@dataclass(frozen=True)
class Choice:
    """The user's `learner` and `predictions`, checked."""

    by_role: Mapping[str, Any]
    predictions: Mapping[str, Values]
    # Whether each of the predictions must find a use. A frame may have other columns.
    is_strict: bool

    @classmethod
    def read(cls, learner: Any, predictions: Any = None) -> Choice:
        by_role = dict.fromkeys(ROLES, "auto" if isinstance(learner, Mapping) else learner)
        for role, one in learner.items() if isinstance(learner, Mapping) else ():
            by_role[arguments.choice("Each key of learner", role, ROLES)] = one
        for one in by_role.values():
            is_estimator = hasattr(one, "fit") and hasattr(one, "get_params")
            if isinstance(one, type) or not (
                is_estimator or (isinstance(one, str) and one in KINDS)
            ):
                raise ValueError(
                    f"learner must be one of {listing(KINDS)}, an instance of a scikit-learn "
                    f"estimator, or a dict of these by role; got {one!r}."
                )
        if predictions is None or isinstance(predictions, Mapping):
            pairs = (predictions or {}).items()
            given = {name: read_vector(one, f"predictions[{name!r}]") for name, one in pairs}
            return cls(by_role, given, True)
        if not hasattr(predictions, "columns"):
            raise TypeError("predictions must be a frame, or a dict of arrays by nuisance.")
        columns = read_columns(predictions)
        return cls(by_role, dict(zip(columns.names, columns.values, strict=True)), False)

    @property
    def taming(self) -> str:
        """Trees order infinite numbers like any others, but a lasso on its own cannot."""
        return "levels" if any(one == "lasso" for one in self.by_role.values()) else "all"

    def describe(self, nuisance: Nuisance) -> str:
        if {nuisance.name, f"{nuisance.name}_0", f"{nuisance.name}_1"} & self.predictions.keys():
            return "given"
        learner = self.by_role[nuisance.role]
        return learner if isinstance(learner, str) else type(learner).__name__

    def for_names(self, names: list[str]) -> Choice:
        """With only the predictions that a model takes. The last of its `names` is a driver's.

        A frame may have other columns, but none that could be mistaken for being used.
        """
        given = dict(self.predictions)
        if "propensity" in given and names[-1] not in given:
            given[names[-1]] = given.pop("propensity")
        used = {name: given[name] for name in names if name in given}
        unused = [name for name in given if name not in used]
        if used and not self.is_strict:
            unused = [name for name in unused if name in ROLES and f"{name}_0" not in used]
        if unused:
            raise ValueError(
                f"predictions has {listing(unused)}, but this model takes {listing(names)}."
            )
        return replace(self, predictions=used)


class Learners:
    """Hands each nuisance to the user's choice for it."""

    def __init__(self, cohort: Cohort, choice: Choice, effort: str, n_threads: int) -> None:
        self.cohort, self.choice = cohort, choice
        self.workshop, self._guests = Workshop(cohort, BUDGETS[effort], n_threads), Guests(cohort)

    def __call__(self, nuisance: Nuisance) -> Floats:
        given, learner = self.choice.predictions, self.choice.by_role[nuisance.role]
        if nuisance.arms is None and nuisance.name in given:
            return given_predictions(self.cohort, nuisance, given[nuisance.name])[None]
        if nuisance.arms is not None:
            arms = [nuisance.within(arm) for arm in (0, 1)]
            if any(arm.name in given or _is_constant(arm) for arm in arms):
                return np.vstack(list(map(self, arms)))
        if _is_constant(nuisance):
            return np.full((1, len(nuisance.values)), nuisance.values[nuisance.weights.argmax()])
        if isinstance(learner, str):
            return self.workshop.predict(learner, nuisance)
        return self._guests.predict(learner, nuisance)


def _is_constant(nuisance: Nuisance) -> bool:
    """As uptake is among those who are never offered a treatment."""
    values = nuisance.values[nuisance.weights > 0]
    return bool(values.min() == values.max())
