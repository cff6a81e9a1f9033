"""The columns that a model may use, and the lasso's choice among them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from groves.causal.least_squares import Basis
from groves.data.design import Encoding
from groves.data.vectors import Floats, effective_size
from groves.linear.engine import Fold, Options, Solutions
from groves.linear.problem import Problem

type Positions = NDArray[np.intp]

NO_COLUMNS: Positions = np.zeros(0, np.intp)
_MAX_COMPONENTS = 32
# How far above the largest eigenvalue of pure noise a component must stand.
_ABOVE_NOISE = 1.3
_MAX_ROUNDS = 8
_MIN_OFFERED = 64
# The noise level is settled when a round lowers it by less than this factor.
_SETTLED = 0.9
_NEGLIGIBLE = 1e-7


def leading_components(matrix: Floats, weights: Floats, mean_variance: float) -> Floats:
    """The scores, of variance 1, of the principal components that stand clear of noise.

    A confounder that moves many columns a little is not sparse in them, but is in these.
    """
    n_rows, n_columns = matrix.shape
    if n_columns <= _MAX_COMPONENTS:
        return np.empty((n_rows, 0))
    # Two rounds of subspace iteration from a fixed start, which draws on no user's seed. Any
    # loadings give valid columns, so single precision is enough to find them.
    shape, rough = (n_columns, min(n_columns // 8, _MAX_COMPONENTS)), matrix.astype(np.float32)
    loadings = np.random.default_rng(0).random(shape) - 0.5
    for _ in range(2):
        spanned = (loadings.T.astype(np.float32) @ rough.T).T.astype(np.float64)
        basis = Basis.fit(spanned, weights).values[:, 1:]
        loadings = ((basis.T * weights).astype(np.float32) @ rough).T.astype(np.float64)
    variances, directions = np.linalg.eigh(loadings.T @ loadings)
    edge = mean_variance * (1 + math.sqrt(n_columns / effective_size(weights))) ** 2
    scores = matrix @ (loadings @ directions[:, variances > _ABOVE_NOISE * edge])
    return np.asarray(scores / np.sqrt(weights @ scores**2))


def linear_problem(matrix: Floats, target: Floats, weights: Floats, is_logistic: bool) -> Problem:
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

    take: Callable[[Positions], Floats]
    # Every column's product with a vector of residuals.
    products: Callable[[Floats], Floats]
    # The standard deviations.
    spreads: Floats


def outcome_columns(
    columns: Wide, outcomes: Floats, weights: Floats, forced: Positions = NO_COLUMNS
) -> Positions:
    """The scaled lasso: the penalty follows the noise that a refit on the support leaves.

    Each round's lasso is offered the support and the columns closest to the refit's residuals.
    The support never exceeds half the rows.
    """
    n_rows, weights = len(outcomes), weights / weights.sum()
    chosen, earlier_noise, negligible = forced, math.inf, _NEGLIGIBLE * np.abs(outcomes).max()
    threshold = noise_threshold(len(columns.spreads), weights)
    for _ in range(_MAX_ROUNDS):
        basis = Basis.fit(columns.take(chosen), weights)
        residuals = basis.residuals(outcomes)
        noise = math.sqrt(weights @ residuals**2) * n_rows / (n_rows - basis.values.shape[1])
        slopes = np.abs(columns.products(weights * residuals)) / (columns.spreads + _NEGLIGIBLE)
        if slopes.max() <= threshold * noise + negligible or noise > _SETTLED * earlier_noise:
            break
        offered = np.union1d(chosen, np.argsort(-slopes)[: max(_MIN_OFFERED, n_rows // 6)])
        problem = linear_problem(columns.take(offered), outcomes, weights, False)
        factors = np.where(np.isin(offered, forced), 0.0, 1.0)
        support = _lasso(problem, threshold * noise, factors)
        chosen = np.append(forced, offered[support[factors[support] > 0]])[: n_rows // 2]
        earlier_noise = noise
    return chosen


def treatment_columns(matrix: Floats, is_treated: Floats, weights: Floats) -> Positions:
    problem = linear_problem(matrix, is_treated, weights, True)
    share = problem.weights @ is_treated
    return _lasso(
        problem, noise_threshold(matrix.shape[1], weights) * math.sqrt(share * (1 - share))
    )


def merge(first: Positions, second: Positions) -> Positions:
    """Both lists, taken in turns from their heads."""
    ranks = np.append(np.arange(len(first)), np.arange(len(second)))
    in_turns = np.append(first, second)[np.argsort(ranks, kind="stable")]
    return np.array(list(dict.fromkeys(in_turns.tolist())), np.intp)
