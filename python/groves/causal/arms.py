"""A study of two arms, prepared once for every estimator that weights or regresses."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from groves import arguments
from groves.causal import selection
from groves.causal.cohort import Cohort
from groves.causal.copies import refuse_copied_terms
from groves.causal.diagnostics import Moments
from groves.causal.inference import Clusters
from groves.causal.selection import Positions
from groves.data.study import Roles, read_study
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
        return matrix.T.take(self.rows, axis=1).T


@dataclass(frozen=True, eq=False)
class Arms(Cohort):
    @classmethod
    def of(cls, cohort: Cohort) -> Arms:
        if isinstance(cohort, Arms):
            return cohort
        arms = cls(**vars(cohort))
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
    def own_terms(self) -> dict[Arm, Floats]:
        return {arm: arm.of(self.terms.matrix) for arm in self.both}

    @cached_property
    def moments(self) -> Moments:
        return Moments.of([(own, arm.weights) for arm, own in self.own_terms.items()])

    def target(self, estimand: str) -> Floats:
        """Each row's share of the group whose effect is wanted."""
        weights = self.weights * np.where(self.is_treated, *ESTIMANDS[estimand][::-1])
        return np.asarray(weights / weights.sum())

    def to_adjust(self, estimand: str) -> list[Arm]:
        """The arms that are not themselves that group."""
        others = ESTIMANDS[estimand][::-1]
        return [arm for arm, is_wanted in zip(self.both, others, strict=True) if is_wanted]

    @property
    def share(self) -> float:
        """The weight of the treated."""
        return float(self.weights @ self.is_treated)

    @cached_property
    def components(self) -> Floats:
        variance = float(self.moments.total_variances(self.share).mean())
        return selection.leading_components(self.terms.matrix, self.weights, variance)

    @cached_property
    def candidate_moments(self) -> Moments:
        """The candidates are the terms, followed by their leading principal components."""
        added = Moments.of([(arm.of(self.components), arm.weights) for arm in self.both])
        variances = np.hstack([self.moments.variances, added.variances])
        return Moments(np.hstack([self.moments.means, added.means]), variances)

    @property
    def noise(self) -> float:
        """The standard error of a standardised difference."""
        return math.hypot(*(np.linalg.norm(arm.weights) for arm in self.both))

    @cached_property
    def distances(self) -> Floats:
        """How many standard errors apart the arms' means are on each candidate."""
        moments = self.candidate_moments
        return np.asarray(np.abs(moments.differences / moments.spreads) / self.noise)

    def candidates(self, positions: Positions) -> Floats:
        n_terms, columns = len(self.terms.names), np.empty((len(positions), len(self.weights)))
        for column, at in zip(columns, positions.tolist(), strict=True):
            column[:] = (
                self.terms.matrix[:, at] if at < n_terms else self.components[:, at - n_terms]
            )
        return columns.T

    def own_candidates(self, arm: Arm) -> Floats:
        return _side_by_side(self.own_terms[arm], arm.of(self.components))

    @cached_property
    def outcome_columns(self) -> Positions:
        """The candidates that predict the outcome within arms. Pooling doubles the evidence."""
        moments, indices = self.candidate_moments, self.is_treated.astype(np.intp)
        centred = selection.Wide(
            lambda chosen: self.candidates(chosen) - moments.means[:, chosen].T[:, indices].T,
            # Residuals sum to zero in each arm, so these need no centring.
            lambda vector: np.append(vector @ self.terms.matrix, vector @ self.components),
            np.sqrt([1 - self.share, self.share] @ moments.variances),
        )
        means = np.bincount(indices, self.even_weights * self.outcomes)
        return selection.outcome_columns(centred, self.outcomes - means[indices], self.weights)

    def own_outcome_columns(self, arm: Arm, forced: Positions) -> Positions:
        """The head of `forced`, and the candidates that predict more of the outcome in this arm."""
        terms, components = self.own_terms[arm], arm.of(self.components)
        own = selection.Wide(
            lambda chosen: arm.of(self.candidates(chosen)),
            lambda vector: np.append(vector @ terms, vector @ components),
            np.sqrt(self.candidate_moments.variances[arm.index]),
        )
        outcomes, head = self.outcomes[arm.rows], forced[: len(arm.rows) // 3]
        return selection.outcome_columns(own, outcomes, arm.weights, head)

    @cached_property
    def confounders(self) -> Positions:
        """The candidates that predict the outcome or the treatment, the strongest first."""
        treatment = self.study.treatment.values
        matrix = _side_by_side(self.terms.matrix, self.components)
        predictors = selection.treatment_columns(matrix, treatment, self.weights)
        return selection.merge(self.outcome_columns, predictors)


def _side_by_side(left: Floats, right: Floats) -> Floats:
    return np.vstack([left.T, right.T]).T if right.size else left


def read_arms(
    data: Any, roles: Roles, expand: object = False, needs_covariates: bool = True
) -> Arms:
    expands = arguments.flag("expand", expand)
    study = read_study(data, roles, needs_covariates)
    if not study.treatment.has_arms:
        raise ValueError(
            f"The {study.treatment} has more than two values, and this method compares two arms. "
            "Keep the rows of two, or use double_ml for a dose."
        )
    arms = Arms.of(Cohort.prepare(study, expands))
    refuse_copied_terms(arms.study, arms.terms, arms.moments.explained(arms.share))
    return arms
