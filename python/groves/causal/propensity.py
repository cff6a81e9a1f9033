"""The chance of treatment by logistic regression, and what estimating it does to an influence."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from groves.causal import selection
from groves.causal.arms import Arms
from groves.causal.fixed_effects import Regression
from groves.data.term_matrix import TermMatrix
from groves.data.vectors import Floats, effective_size
from groves.resources import interruptible

# With this many rows of the smaller arm for each term, no selection is needed.
_ROWS_PER_TERM = 10
# The ridge is a normal prior of this deviation on each coefficient of the orthonormal basis. It
# keeps the fit finite where the arms are separable, and is negligible elsewhere.
_PRIOR_SPREAD = 5.0


@dataclass(frozen=True)
class Propensity:
    arms: Arms
    design: TermMatrix
    ridge: float
    log_odds: Floats
    # The log-odds of another model, which this one has recalibrated.
    held_out_scores: Floats | None
    figures: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def fit(cls, arms: Arms, held_out_scores: Floats | None = None) -> Propensity:
        """A lasso's shrinkage would leave the arms unbalanced, so it only chooses the terms."""
        smaller, candidates = min(len(arm.rows) for arm in arms.both), arms.candidates
        if held_out_scores is not None:
            columns = candidates.take(
                candidates.head(candidates.for_outcome, smaller // _ROWS_PER_TERM)
            )
            columns = columns.with_dense(held_out_scores[:, None])
        elif len(arms.terms.names) * _ROWS_PER_TERM <= smaller:
            columns = replace(arms.terms.columns, dense=arms.with_logarithms)
        else:
            columns = candidates.take(candidates.head(candidates.confounders, smaller // 4))
        design, treatment = (
            Regression.fit(columns, arms.weights).design,
            arms.study.treatment.values,
        )
        ridge = 1 / (_PRIOR_SPREAD**2 * effective_size(arms.weights))
        problem = selection.linear_problem(design.to_matrix(), treatment, arms.weights, True)
        (fit,) = selection.solve_net(problem, [ridge], 0.0, 1e-10)
        log_odds = design @ fit.dense(design.shape[1])[:, 0] + fit.intercepts[0]
        return cls(arms, design, ridge, log_odds, held_out_scores)

    @cached_property
    def chances(self) -> Floats:
        return np.asarray(expit(self.log_odds))

    def influences(self, slopes: Floats) -> Floats:
        """What each row adds to an estimate through the coefficients.

        `slopes` are the estimate's derivatives in each row's log-odds.
        """
        weights, chances = self.arms.weights, self.chances
        direction = self._solve(weights * chances * (1 - chances), slopes @ self.design)
        return np.asarray(weights * (self.arms.is_treated - chances) * (self.design @ direction))

    def _solve(self, curvatures: Floats, gradient: Floats) -> Floats:
        """With the Hessian, whose block for the levels is diagonal and is eliminated first."""
        design, weighted = self.design, self.design.dense * curvatures[:, None]
        hessian = interruptible(lambda: design.dense.T @ weighted, weighted.size * design.n_dense)
        hessian += self.ridge * np.diag(np.arange(len(hessian)) > 0)
        diagonal = design.level_sums(curvatures) * design.heights**2 + self.ridge
        border = np.array([design.level_sums(column) for column in weighted.T]) * design.heights
        for_dense, for_levels = np.split(gradient, [design.n_dense])
        reduced = border / diagonal
        dense = np.linalg.solve(hessian - reduced @ border.T, for_dense - reduced @ for_levels)
        return np.append(dense, (for_levels - dense @ border) / diagonal)
