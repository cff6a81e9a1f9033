"""The one cross-fitting loop: drivers first, then what responds to them, then the score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from groves import arguments
from groves.causal.cohort import Cohort
from groves.causal.dml import scores
from groves.causal.dml.chances import Adjustment
from groves.causal.dml.learners import Learners
from groves.causal.dml.nuisance import Nuisance, own_arm
from groves.causal.dml.splits import Fold, gather
from groves.causal.dml.workshop import KINDS
from groves.data.study import Study
from groves.data.treatment import Treatment
from groves.data.vectors import Floats, Scaling, is_zero_or_one

INTERACTIVE_ESTIMANDS = ("ate", "att", "atc", "ato")
# Of a treatment's variance. `require_variation` asks far more of a driver, because a learner's
# error in its residual is a bias. In an instrumented treatment's, that error is only noise.
_ROUNDING = 1e-20


def drivers_of(study: Study) -> tuple[Treatment, ...]:
    return study.instruments or (study.treatment,)


def dose_scaling(cohort: Cohort) -> Scaling:
    """Two arms stay 0 and 1."""
    treatment = cohort.study.treatment
    return (
        Scaling(0.0, 1.0) if treatment.has_arms else Scaling.fit(treatment.values, cohort.weights)
    )


def _driver_names(study: Study) -> list[str]:
    drivers = drivers_of(study)
    return [one.role if len(drivers) == 1 else f"{one.role}_{one.name}" for one in drivers]


def _is_interactive(estimand: str) -> bool:
    return estimand in (*INTERACTIVE_ESTIMANDS, "late")


def _standardise(nuisance: Nuisance, predicted: Floats) -> tuple[Floats, Floats]:
    """The values in standard units, and their residuals."""
    scaling = Scaling.fit(nuisance.values, nuisance.weights)
    values = scaling.apply(nuisance.values)
    return values, values - scaling.apply(predicted)


def nuisance_names(study: Study, estimand: str) -> list[str]:
    responses = ("outcome", "treatment") if study.instruments else ("outcome",)
    suffixes = ("_0", "_1") if _is_interactive(estimand) else ("",)
    return [name + suffix for name in responses for suffix in suffixes] + _driver_names(study)


@dataclass
class CrossFit:
    """One split's work. `columns` and `figures` fill as it goes, in the user's units."""

    learners: Learners
    estimand: str
    adjustment: Adjustment
    folds: Sequence[Fold]
    seed: int
    # Called after each nuisance.
    advance: Callable[[], None]
    columns: dict[str, Any] = field(default_factory=dict)
    figures: dict[str, Any] = field(default_factory=dict)

    def run(self, check: Callable[[int, float], None]) -> scores.Score:
        """`check` gets each driver's position and the share of it that is left unexplained."""
        cohort = self.learners.cohort
        study, doses = cohort.study, dose_scaling(cohort)
        self.columns["fold"] = gather(self.folds, range(len(self.folds))).astype(np.int64)
        drivers = []
        for position, name in enumerate(_driver_names(study)):
            drivers.append(self._driver(drivers_of(study)[position], name))
            check(position, 1 - self.figures[f"{name}_r2"])
        given = {"outcome": (study.outcome, cohort.scaling)}
        given |= {"treatment": (study.treatment.values, doses)} if study.instruments else {}
        responses = [self._response(role, *pair, drivers) for role, pair in given.items()]
        has_events = self.is_ours("outcome") and is_zero_or_one(study.outcome)
        return replace(
            self._score(drivers, responses), event=float(has_events) / cohort.scaling.scale
        )

    def is_ours(self, role: str) -> bool:
        return self.figures[f"{role}_learner"] in KINDS

    def _score(
        self, drivers: Sequence[tuple[Floats, Floats]], responses: Sequence[tuple[Floats, Floats]]
    ) -> scores.Score:
        cohort, estimand = self.learners.cohort, self.estimand
        study, weights, doses = cohort.study, cohort.weights, dose_scaling(cohort)
        if _is_interactive(estimand):
            arms, chances = drivers_of(study)[0].values, self.columns["propensity"]
            kind = "ate" if estimand == "late" else estimand
            parts = [scores.interactive(kind, *pair, arms, chances, weights) for pair in responses]
            return scores.local(*parts) if estimand == "late" else parts[0]
        outcomes, *rest = (values - predicted[0] for values, predicted in responses)
        if rest:
            if weights @ rest[0] ** 2 < _ROUNDING:
                raise ValueError(
                    f"The covariates determine the {study.treatment}, so no instrument can move it."
                )
            instruments = np.array([residuals for _, residuals in drivers])
            merged = scores.merge_instruments(
                instruments, rest[0], weights, study.clusters, self.is_ours("instrument")
            )
            return scores.partially_linear(outcomes, rest[0], weights, merged)
        residuals = doses.apply(study.treatment.values) - doses.apply(self.columns["treatment"])
        return scores.partially_linear(outcomes, residuals, weights)

    def _nuisance(self, role: str, name: str, values: Floats) -> Nuisance:
        # Each nuisance adds figures, so their count gives it a stream of its own.
        seed = arguments.derive_seed(self.seed, len(self.figures))
        weights = self.learners.cohort.weights
        nuisance = Nuisance(
            role=role, name=name, values=values, folds=self.folds, seed=seed, weights=weights
        )
        self.figures[f"{role}_learner"] = self.learners.choice.describe(nuisance)
        return nuisance

    def _record(self, nuisance: Nuisance, predicted: Floats) -> None:
        _, residuals = _standardise(nuisance, predicted)
        self.columns[nuisance.name] = predicted
        self.figures[f"{nuisance.name}_r2"] = 1 - float(nuisance.weights @ residuals**2)
        self.advance()

    def _driver(self, driver: Treatment, name: str) -> tuple[Floats, Floats]:
        nuisance = self._nuisance(driver.role, name, driver.values)
        (predicted,) = (raw,) = self.learners(nuisance)
        if driver.has_arms and name == driver.role:
            is_ours = self.is_ours(driver.role)
            raw, predicted = self.adjustment.apply(predicted, nuisance, self.estimand, is_ours)
            self.columns |= {"propensity": predicted, "raw_propensity": raw}
        # Clipping would hide a driver that the covariates determine.
        self._record(nuisance, raw)
        self.columns[name] = predicted
        return _standardise(nuisance, predicted)

    def _response(
        self, role: str, values: Floats, scaling: Scaling, drivers: Sequence[tuple[Floats, Floats]]
    ) -> tuple[Floats, Floats]:
        """The values and their predictions, in the units of `scaling`."""
        study = self.learners.cohort.study
        arms = drivers_of(study)[0].values if _is_interactive(self.estimand) else None
        nuisance = self._nuisance(role, role, values)
        predicted = self.learners(replace(nuisance, drivers=drivers, arms=arms))
        self._record(nuisance, own_arm(predicted, arms))
        if arms is not None:
            self.columns |= {f"{role}_{arm}": predicted[arm] for arm in (0, 1)}
        return scaling.apply(values), scaling.apply(predicted)
