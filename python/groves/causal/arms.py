"""A study of two arms, prepared once for every estimator that weights or regresses."""

import math
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from groves.causal import selection
from groves.causal.cohort import Cohort
from groves.causal.diagnostics import Moments
from groves.causal.fixed_effects import Regression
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


@dataclass(frozen=True, eq=False)
class Arms(Cohort):
    # Rows left out because the other arm lacks their level.
    n_alone: int = 0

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

    @cached_property
    def components(self) -> Floats:
        """Of the dense terms. A rare level varies too little to add to one."""
        dense, moments = slice(self.terms.columns.n_dense), self.moments
        variances, keys = moments.total_variances(self.share)[dense], moments.differences[dense]
        return selection.leading_components(self.terms.matrix, self.weights, variances, keys)

    @cached_property
    def candidate_moments(self) -> Moments:
        """The candidates are the terms, followed by their leading principal components."""
        own = [(TermMatrix(arm.of(self.components)), arm.weights) for arm in self.both]
        added = Moments.of(own)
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

    def in_matrix_order(self, positions: Positions) -> Positions:
        """The order of `candidates(positions)`: terms that are dense, components, rare levels."""
        kinds = (positions >= len(self.terms.names)) + 2 * self._is_level(positions)
        return np.take(positions, np.argsort(kinds, kind="stable"))

    def head(self, positions: Positions, count: int) -> Positions:
        """The first few, and every rare level: one takes no rows from the fit of another."""
        is_level = self._is_level(positions)
        return np.append(positions[~is_level][:count], positions[is_level])

    def _is_level(self, positions: Positions) -> NDArray[np.bool_]:
        return (self.terms.columns.n_dense <= positions) & (positions < len(self.terms.names))

    def candidates(self, positions: Positions, arm: Arm | None = None) -> TermMatrix:
        """On the rows of one arm, or on all."""
        n_terms = len(self.terms.names)
        terms = self.terms.columns if arm is None else self.own_terms[arm]
        components = self.components[:, positions[positions >= n_terms] - n_terms]
        added = components if arm is None else arm.of(components)
        return terms.columns(positions[positions < n_terms]).with_dense(added)

    @cached_property
    def every_candidate(self) -> Positions:
        """In the order of the terms `with_dense` components."""
        return self.in_matrix_order(np.arange(len(self.distances)))

    @cached_property
    def outcome_columns(self) -> Positions:
        """The candidates that predict the outcome within arms. Pooling doubles the evidence."""
        moments, indices = self.candidate_moments, self.is_treated.astype(np.intp)

        def centred(chosen: Positions) -> TermMatrix:
            columns = self.candidates(chosen)
            means = moments.means[:, self.in_matrix_order(chosen)[: columns.n_dense]]
            for column, own in zip(columns.dense.T, means.T, strict=True):
                column -= own[indices]
            return columns

        columns = selection.Wide(
            centred,
            self.in_matrix_order,
            # Residuals sum to zero in each arm, so these need no centring.
            lambda vector: np.append(vector @ self.terms.columns, vector @ self.components),
            np.sqrt([1 - self.share, self.share] @ moments.variances),
            # Rare levels cannot be centred, so the arms' means are fitted beside them.
            self.study.treatment.values if self.terms.columns.n_levels else None,
        )
        means = np.bincount(indices, self.even_weights * self.outcomes)
        outcomes = self.outcomes - means[indices]
        chosen, residuals = selection.outcome_columns(columns, outcomes, self.weights)
        return self._with_categories(chosen, residuals)

    def _with_categories(self, chosen: Positions, residuals: Floats) -> Positions:
        """Adds the levels of each category that explains `residuals` as a whole, commonest first.

        Many levels that each matter too little for a lasso can confound a great deal together.
        """
        for terms in self.terms.of_categories.values():
            levels = self.terms.columns.indicators(terms)
            if selection.explains(levels, residuals, self.weights):
                by_size = terms[np.argsort(-(self.weights @ levels), kind="stable")]
                chosen = np.append(chosen, by_size[~np.isin(by_size, chosen)])
        return chosen

    def own_outcome_columns(self, arm: Arm, forced: Positions) -> Positions:
        """The head of `forced`, and the candidates that predict more of the outcome in this arm."""
        terms, components = self.own_terms[arm], arm.of(self.components)
        own = selection.Wide(
            lambda chosen: self.candidates(chosen, arm),
            self.in_matrix_order,
            lambda vector: np.append(vector @ terms, vector @ components),
            np.sqrt(self.candidate_moments.variances[arm.index]),
        )
        outcomes, head = self.outcomes[arm.rows], forced[: len(arm.rows) // 3]
        return selection.outcome_columns(own, outcomes, arm.weights, head)[0]

    @cached_property
    def confounders(self) -> Positions:
        """The candidates that predict the outcome or the treatment, the strongest first."""
        treatment = self.study.treatment.values
        matrix = self.terms.columns.with_dense(self.components)
        positions = selection.treatment_columns(matrix, treatment, self.weights)
        predictors = self.every_candidate[positions]
        if self.terms.of_categories:
            fit = Regression.fit(self.candidates(predictors), self.weights)
            predictors = self._with_categories(predictors, fit.residuals(treatment))
        return selection.merge(self.outcome_columns, predictors)
