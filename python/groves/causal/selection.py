"""Leading components, and the lasso's choice among columns."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from groves.causal.fixed_effects import Regression
from groves.causal.least_squares import Basis
from groves.data.design import Encoding, Matrix
from groves.data.term_matrix import Positions, TermMatrix
from groves.data.vectors import Floats, effective_size
from groves.linear.engine import Fold, Options, Solutions
from groves.linear.problem import Problem

NO_COLUMNS: Positions = np.zeros(0, np.intp)
_MAX_COMPONENTS = 32
# How far above the largest eigenvalue of pure noise a component must stand.
_ABOVE_NOISE = 1.3
_MAX_ROUNDS = 8
_MIN_OFFERED = 64
# The noise level is settled when a round lowers it by less than this factor.
_SETTLED = 0.9
_NEGLIGIBLE = 1e-7
# In standard errors. A category taken in by chance costs only a little precision.
_ALIKE = 2.0


def leading_components(
    matrix: Floats, weights: Floats, column_variances: Floats, keys: Floats
) -> Floats:
    """The scores, of variance 1, of the principal components that stand clear of noise.

    A confounder that moves many columns a little is not sparse in them, but is in these.
    `keys` tell the columns apart and change sign with them, so that their order does not matter.
    """
    n_rows, n_columns = matrix.shape
    if n_columns <= _MAX_COMPONENTS:
        return np.empty((n_rows, 0))
    # Two rounds of subspace iteration from a fixed start, which draws on no user's seed. Any
    # loadings give valid columns, so single precision is enough to find them.
    shape, rough = (n_columns, min(n_columns // 8, _MAX_COMPONENTS)), matrix.astype(np.float32)
    loadings = np.empty(shape)
    loadings[np.argsort(np.abs(keys))] = np.random.default_rng(0).random(shape) - 0.5
    loadings[keys < 0] *= -1
    for _ in range(2):
        spanned = (loadings.T.astype(np.float32) @ rough.T).T.astype(np.float64)
        basis = Basis.fit(spanned, weights).values[:, 1:]
        loadings = ((basis.T * weights).astype(np.float32) @ rough).T.astype(np.float64)
    variances, directions = np.linalg.eigh(loadings.T @ loadings)
    edge = column_variances.mean() * (1 + math.sqrt(n_columns / effective_size(weights))) ** 2
    scores = matrix @ (loadings @ directions[:, variances > _ABOVE_NOISE * edge])
    return np.asarray(scores / np.sqrt(weights @ scores**2))


def linear_problem(matrix: Matrix, target: Floats, weights: Floats, is_logistic: bool) -> Problem:
    classes = np.arange(2) if is_logistic else None
    encoding = Encoding(matrix.shape[1])
    return Problem(matrix, encoding, target, weights / weights.sum(), None, classes)


def solve_net(
    problem: Problem,
    alphas: Sequence[float],
    l1_ratio: float,
    tol: float,
    factors: Floats | None = None,
    folds: Sequence[Fold] = (),
    n_threads: int = 1,
    relax: bool = False,
) -> list[Solutions]:
    """The path on all rows, and then each fold's."""
    options = Options(
        l1_ratios=(l1_ratio,),
        alphas=tuple(alphas),
        fit_intercept=True,
        standardize=True,
        relax=relax,
        tol=tol,
    )
    return problem.solve(options, factors, folds, n_threads)[1][0]


def noise_threshold(n_columns: int, weights: Floats) -> float:
    """The correlation that none of so many columns of pure noise is likely to reach."""
    return math.sqrt(2 * math.log(n_columns + 1) / effective_size(weights))


def _lasso(problem: Problem, alpha: float, factors: Floats | None = None) -> Positions:
    """The support, strongest first."""
    (fit,) = solve_net(problem, [alpha], 1.0, 1e-6, factors)
    sizes = np.abs(fit.coefficients[0])
    return fit.features[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]].astype(
        np.intp
    )


@dataclass(frozen=True)
class Wide:
    """A wide matrix that is never formed whole."""

    take: Callable[[Positions], TermMatrix]
    # The positions in the order in which `take` gives them.
    order: Callable[[Positions], Positions]
    # The first so many, not counting those that take no room.
    head: Callable[[Positions, int], Positions]
    # Every column's product with a vector of residuals.
    products: Callable[[Floats], Floats]
    # The standard deviations.
    spreads: Floats
    # A column that is in every fit, and has no position.
    control: Floats | None = None

    def with_control(self, positions: Positions) -> TermMatrix:
        """The control comes first."""
        columns = self.take(positions)
        if self.control is None:
            return columns
        return replace(columns, dense=np.vstack([self.control, columns.dense.T]).T)


def outcome_columns(
    columns: Wide, outcomes: Floats, weights: Floats, forced: Positions = NO_COLUMNS
) -> tuple[Positions, Floats]:
    """The scaled lasso: the penalty follows the noise that a refit on the support leaves.

    Each round's lasso is offered the support and the columns closest to the refit's residuals.
    Its head never exceeds half the rows. Returns it, and the last refit's residuals.
    """
    n_rows, weights = len(outcomes), weights / weights.sum()
    chosen, earlier_noise, negligible = forced, math.inf, _NEGLIGIBLE * np.abs(outcomes).max()
    threshold = noise_threshold(len(columns.spreads), weights)
    for _ in range(_MAX_ROUNDS):
        fit = Regression.fit(columns.with_control(chosen), weights)
        residuals = fit.residuals(outcomes)
        noise = math.sqrt(weights @ residuals**2) * n_rows / max(n_rows - fit.rank, 1)
        slopes = np.abs(columns.products(weights * residuals)) / (columns.spreads + _NEGLIGIBLE)
        if slopes.max() <= threshold * noise + negligible or noise > _SETTLED * earlier_noise:
            break
        offered = np.union1d(chosen, np.argsort(-slopes)[: max(_MIN_OFFERED, n_rows // 6)])
        offered = columns.order(offered)
        problem = linear_problem(
            columns.with_control(offered).to_matrix(), outcomes, weights, False
        )
        if columns.control is not None:
            offered = np.append(-1, offered)
        factors = np.where(np.isin(offered, forced) | (offered < 0), 0.0, 1.0)
        support = _lasso(problem, threshold * noise, factors)
        chosen = columns.head(
            np.append(forced, offered[support[factors[support] > 0]]), n_rows // 2
        )
        earlier_noise = noise
    return chosen, residuals


def explains(levels: TermMatrix, residuals: Floats, weights: Floats) -> bool:
    """Whether residuals are alike within levels, by their products over pairs of different rows."""
    pulls, shares = weights * residuals, weights @ levels
    squares = pulls * pulls
    sums, second, fourth = pulls @ levels, squares @ levels, (squares * squares) @ levels
    variance = 2 * np.sum((second**2 - fourth).clip(0) / shares**2)
    return bool(np.sum((sums**2 - second) / shares) > _ALIKE * math.sqrt(variance))


def treatment_columns(matrix: TermMatrix, is_treated: Floats, weights: Floats) -> Positions:
    problem = linear_problem(matrix.to_matrix(), is_treated, weights, True)
    share = problem.weights @ is_treated
    return _lasso(
        problem, noise_threshold(matrix.shape[1], weights) * math.sqrt(share * (1 - share))
    )


def merge(first: Positions, second: Positions) -> Positions:
    """Both lists, taken in turns from their heads."""
    ranks = np.append(np.arange(len(first)), np.arange(len(second)))
    in_turns = np.append(first, second)[np.argsort(ranks, kind="stable")]
    return np.array(list(dict.fromkeys(in_turns.tolist())), np.intp)
