"""The columns that a model of two arms may use, and those that the outcome or treatment need."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from groves.causal import selection
from groves.causal.diagnostics import Moments
from groves.causal.fixed_effects import Regression
from groves.data.term_matrix import Positions, TermMatrix
from groves.data.vectors import Floats

if TYPE_CHECKING:
    from groves.causal.arms import Arm, Arms


@dataclass(frozen=True, eq=False)
class Candidates:
    """The terms, followed by their leading principal components."""

    arms: Arms

    @cached_property
    def components(self) -> Floats:
        """Of the dense terms. A rare level varies too little to add to one."""
        arms, dense = self.arms, slice(self.arms.terms.columns.n_dense)
        variances, keys = arms.moments.total_variances(arms.share), arms.moments.differences
        return selection.leading_components(
            arms.terms.matrix, arms.weights, variances[dense], keys[dense]
        )

    @cached_property
    def moments(self) -> Moments:
        own = [(TermMatrix(arm.of(self.components)), arm.weights) for arm in self.arms.both]
        added = Moments.of(own)
        variances = np.hstack([self.arms.moments.variances, added.variances])
        return Moments(np.hstack([self.arms.moments.means, added.means]), variances)

    @cached_property
    def distances(self) -> Floats:
        """How many standard errors apart the arms' means are on each candidate."""
        moments = self.moments
        return np.asarray(np.abs(moments.differences / moments.spreads) / self.arms.noise)

    def in_matrix_order(self, positions: Positions) -> Positions:
        """The order of `take(positions)`: terms that are dense, components, rare levels."""
        kinds = (positions >= len(self.arms.terms.names)) + 2 * self._is_level(positions)
        return np.take(positions, np.argsort(kinds, kind="stable"))

    def head(self, positions: Positions, count: int) -> Positions:
        """The first few, and every rare level: one takes no rows from the fit of another."""
        is_level = self._is_level(positions)
        return np.append(positions[~is_level][:count], positions[is_level])

    def _is_level(self, positions: Positions) -> NDArray[np.bool_]:
        columns = self.arms.terms.columns
        return (columns.n_dense <= positions) & (positions < columns.shape[1])

    def take(self, positions: Positions, arm: Arm | None = None) -> TermMatrix:
        """On the rows of one arm, or on all."""
        n_terms = len(self.arms.terms.names)
        terms = self.arms.terms.columns if arm is None else self.arms.own_terms[arm]
        components = self.components[:, positions[positions >= n_terms] - n_terms]
        added = components if arm is None else arm.of(components)
        return terms.columns(positions[positions < n_terms]).with_dense(added)

    @cached_property
    def every(self) -> Positions:
        """In the order of the terms `with_dense` components."""
        return self.in_matrix_order(np.arange(len(self.distances)))

    @cached_property
    def for_outcome(self) -> Positions:
        return self._with_categories(*self.outcome_lasso)

    @cached_property
    def outcome_lasso(self) -> tuple[Positions, Floats]:
        """What predicts the outcome within arms, which pools their evidence; and the residuals."""
        moments, indices = self.moments, self.arms.is_treated.astype(np.intp)

        def centred(chosen: Positions) -> TermMatrix:
            columns = self.take(chosen)
            means = moments.means[:, self.in_matrix_order(chosen)[: columns.n_dense]]
            for column, own in zip(columns.dense.T, means.T, strict=True):
                column -= own[indices]
            return columns

        columns = selection.Wide(
            centred,
            self.in_matrix_order,
            self.head,
            # Residuals sum to zero in each arm, so these need no centring.
            lambda vector: np.append(vector @ self.arms.terms.columns, vector @ self.components),
            np.sqrt([1 - self.arms.share, self.arms.share] @ moments.variances),
            # Rare levels cannot be centred, so the arms' means are fitted beside them.
            self.arms.study.treatment.values if self.arms.terms.columns.n_levels else None,
        )
        outcomes = self.arms.within_arms(self.arms.outcomes)
        return selection.outcome_columns(columns, outcomes, self.arms.weights)

    def _with_categories(self, chosen: Positions, residuals: Floats) -> Positions:
        """Adds the levels of each category that explains `residuals` as a whole, commonest first.

        Many levels that each matter too little for a lasso can confound a great deal together.
        """
        for terms in self.arms.terms.of_categories.values():
            levels = self.arms.terms.columns.indicators(terms)
            if selection.explains(levels, residuals, self.arms.weights):
                by_size = terms[np.argsort(-(self.arms.weights @ levels), kind="stable")]
                chosen = np.append(chosen, by_size[~np.isin(by_size, chosen)])
        return chosen

    def for_own_outcome(self, arm: Arm, forced: Positions) -> Positions:
        """The head of `forced`, and the candidates that predict more of the outcome in this arm."""
        terms, components = self.arms.own_terms[arm], arm.of(self.components)
        own = selection.Wide(
            lambda chosen: self.take(chosen, arm),
            self.in_matrix_order,
            self.head,
            lambda vector: np.append(vector @ terms, vector @ components),
            np.sqrt(self.moments.variances[arm.index]),
        )
        outcomes, head = self.arms.outcomes[arm.rows], self.head(forced, len(arm.rows) // 3)
        return selection.outcome_columns(own, outcomes, arm.weights, head)[0]

    @cached_property
    def confounders(self) -> Positions:
        """The candidates that predict the outcome or the treatment, the strongest first."""
        treatment = self.arms.study.treatment.values
        matrix = self.arms.terms.columns.with_dense(self.components)
        positions = selection.treatment_columns(matrix, treatment, self.arms.weights)
        predictors = self.every[positions]
        if self.arms.terms.of_categories:
            fit = Regression.fit(self.take(predictors), self.arms.weights)
            predictors = self._with_categories(predictors, fit.residuals(treatment))
        return selection.merge(self.for_outcome, predictors)
