"""A study of two arms, prepared once for every estimator that weights or regresses."""

import copy
import math
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from groves.causal.candidates import Candidates
from groves.causal.cohort import Cohort
from groves.causal.diagnostics import Moments
from groves.causal.inference import Clusters
from groves.data.term_matrix import Positions, TermMatrix, take_rows
from groves.data.vectors import Floats

# Whether the control arm and the treated arm are among those whose effect is wanted.
ESTIMANDS = {"att": (False, True), "ate": (True, True), "atc": (True, False)}


class UnsuitableError(ValueError):
    """The data is sound, but this estimator cannot be used on it."""


@dataclass(frozen=True, eq=False)
class Arm:
    name: str
    # −1 for the controls and 1 for the treated.
    sign: int
    rows: Positions
    # The sample weights, summing to 1.
    weights: Floats
    clusters: Clusters

    @property
    def index(self) -> int:
        return int(self.sign > 0)

    def of(self, matrix: Floats) -> Floats:
        """Its rows of a column-major matrix, in that layout."""
        return take_rows(matrix, self.rows)


@dataclass(frozen=True)
class LeftOut:
    """The rows whose level of `category` the other arm lacks, and their share of the target."""

    n_rows: int
    share: float
    category: str


@dataclass(frozen=True, eq=False)
class Arms(Cohort):
    left_out: LeftOut | None = None

    @classmethod
    def of(cls, cohort: Cohort) -> Arms:
        if isinstance(cohort, Arms):
            return cohort
        arms = cls(*(getattr(cohort, one.name) for one in fields(Cohort)))
        for arm in arms.both:
            if arm.clusters is not None and arm.clusters.min() == arm.clusters.max():
                raise ValueError(
                    f"All {arm.name} rows are in one cluster of {arms.study.roles.clusters!r}, so "
                    "the effect cannot be told from that cluster's own noise."
                )
        return arms

    @cached_property
    def is_treated(self) -> NDArray[np.bool_]:
        return np.asarray(self.study.treatment.values == 1)

    @cached_property
    def both(self) -> tuple[Arm, Arm]:
        def arm(name: str, sign: int) -> Arm:
            rows, clusters = np.flatnonzero(self.is_treated == (sign > 0)), self.study.clusters
            weights = self.weights[rows] / self.weights[rows].sum()
            return Arm(name, sign, rows, weights, None if clusters is None else clusters[rows])

        return arm("control", -1), arm("treated", 1)

    @cached_property
    def even_weights(self) -> Floats:
        """The sample weights, summing to 1 in each arm."""
        weights = np.empty(len(self.weights))
        for arm in self.both:
            weights[arm.rows] = arm.weights
        return weights

    @cached_property
    def own_terms(self) -> dict[Arm, TermMatrix]:
        return {arm: self.terms.columns.rows(arm.rows) for arm in self.both}

    @cached_property
    def moments(self) -> Moments:
        return Moments.of([(own, arm.weights) for arm, own in self.own_terms.items()])

    def target(self, estimand: str) -> Floats:
        """Each row's share of the group whose effect is wanted."""
        has_controls, has_treated = ESTIMANDS[estimand]
        weights = self.weights * (has_controls == has_treated or self.is_treated == has_treated)
        return np.asarray(weights / weights.sum())

    def to_adjust(self, estimand: str) -> list[Arm]:
        """The arms that are not themselves that group."""
        others = ESTIMANDS[estimand][::-1]
        return [arm for arm, is_wanted in zip(self.both, others, strict=True) if is_wanted]

    @cached_property
    def share(self) -> float:
        """The weight of the treated."""
        return float(self.weights @ self.is_treated)

    @property
    def noise(self) -> float:
        """The standard error of a standardised difference."""
        return math.hypot(*(np.linalg.norm(arm.weights) for arm in self.both))

    @cached_property
    def candidates(self) -> Candidates:
        # A copy that shares what is cached, since a cycle would keep large arrays past the call.
        _ = self.moments
        return Candidates(copy.copy(self))

    def within_arms(self, values: Floats) -> Floats:
        """Each row's value less its arm's mean."""
        indices = self.is_treated.astype(np.intp)
        return values - np.bincount(indices, self.even_weights * values)[indices]
