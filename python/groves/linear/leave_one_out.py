"""Leave-one-out scores from one fit: a Newton step that removes each row, on the same support.

Ridge with squared loss is solved exactly, given the standardisation of all rows.
"""

from functools import partial

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit

from groves.data.vectors import Floats
from groves.linear.engine import Options, Solutions
from groves.linear.problem import Problem
from groves.resources import interruptible, thin_svd

_MAX_CELLS = 2**28
# Keeps the score of a row that alone determines a coefficient finite, and very wrong.
_MIN_FREEDOM = 1e-9
# The solver has the same limit.
_MAX_RIDGE = 1e200


def left_out_scores(
    problem: Problem, path: Solutions, factors: Floats, l1_ratio: float, options: Options
) -> Floats:
    """A row per row and a column per α, with the offset."""
    n_rows, weights = len(problem.target), problem.weights
    if n_rows * len(path.features) > _MAX_CELLS and sparse.issparse(problem.matrix):
        raise ValueError(f'cv="loo" would need {len(path.features):,} columns in full. Use folds.')
    scores = path.scores(problem.matrix, np.arange(n_rows, dtype=np.uint32))
    scores += 0 if problem.offset is None else problem.offset[:, None]
    columns = problem.matrix[:, path.features]
    columns = np.array(columns.toarray() if sparse.issparse(columns) else columns, np.float64)
    if options.fit_intercept:
        columns -= weights @ columns
    columns[weights == 0] = 0
    sizes = np.abs(columns).max(axis=0, initial=0)
    deviations = sizes * np.sqrt(weights @ (columns / sizes) ** 2)
    columns /= deviations
    ridge = (1 - l1_ratio) * factors[path.features]
    if not options.standardize:
        with np.errstate(over="ignore"):
            ridge = np.minimum(ridge / deviations / deviations, _MAX_RIDGE)

    if problem.classes is None and l1_ratio == 0:
        rows = weights > 0
        errors = _ridge_errors(
            columns[rows], problem.net_target()[rows], weights[rows], ridge, path.alphas, options
        )
        scores[rows] = problem.target[rows, None] - errors
        return scores
    for index, alpha in enumerate(path.alphas):
        fitted = scores[:, index] if problem.classes is None else expit(scores[:, index])
        variances = 1.0 if problem.classes is None else np.maximum(fitted * (1 - fitted), 1e-14)
        active = path.coefficients[index] != 0
        own = columns[:, active]
        work = partial(_leverages, own, weights * variances, alpha * ridge[active], options)
        leverages = interruptible(work, own.size * own.shape[1])
        odds = leverages / np.maximum(1 - leverages, _MIN_FREEDOM)
        scores[:, index] -= (problem.target - fitted) / variances * odds
    return scores


def _leverages(columns: Floats, curvatures: Floats, ridge: Floats, options: Options) -> Floats:
    own = curvatures / curvatures.sum() * options.fit_intercept
    rows = (columns - own @ columns) * np.sqrt(curvatures)[:, None]
    if rows.shape[1] > len(rows) and ridge.all():
        inverse = linalg.inv(np.eye(len(rows)) + (rows / ridge) @ rows.T)
        return np.asarray(own + 1 - inverse.diagonal())
    hessian = rows.T @ rows
    # The damping lets duplicate columns count once.
    hessian += np.diag(ridge + 1e-11 * hessian.diagonal())
    solved = linalg.solve_triangular(linalg.cholesky(hessian, lower=True), rows.T, lower=True)
    return np.asarray(own + np.einsum("ij,ij->j", solved, solved))


def _ridge_errors(
    columns: Floats,
    target: Floats,
    weights: Floats,
    ridge: Floats,
    alphas: Floats,
    options: Options,
) -> Floats:
    """One decomposition serves every α.

    A refit averages its loss over the other rows, which scales the penalty by their weight.
    """
    roots, is_free = np.sqrt(weights), ridge == 0
    if options.fit_intercept:
        target = target - weights @ target
    unpenalised = np.column_stack([columns[:, is_free], np.full(len(roots), options.fit_intercept)])
    free = linalg.orth(unpenalised * roots[:, None])
    penalised = columns[:, ~is_free] / np.sqrt(ridge[~is_free]) * roots[:, None]
    penalised -= free @ (free.T @ penalised)
    vectors, values, _ = thin_svd(penalised)
    is_kept = values > values.max(initial=0) * max(penalised.shape) * np.finfo(float).eps
    vectors, squares = vectors[:, is_kept], values[is_kept] ** 2

    # Each is what least squares leaves plus what the penalty gives back, so nothing cancels.
    target = roots * target - free @ (free.T @ (roots * target))
    residuals = target - vectors @ (vectors.T @ target)
    freedoms = 1 - (free**2).sum(axis=1) - (vectors**2).sum(axis=1)
    is_fitted_exactly = freedoms < 1e-12
    residuals[is_fitted_exactly] = freedoms[is_fitted_exactly] = 0
    parts, leverages = vectors * (vectors.T @ target), vectors**2
    others = 1 - (weights[:1] if np.ptp(weights) == 0 else weights)[:, None]
    errors = np.empty((len(roots), len(alphas)))
    # At α = 0, a row that is fitted exactly takes the limit of a vanishing penalty.
    for index, alpha in enumerate(np.maximum(alphas, 1e-14 * squares.min(initial=1))):
        returned = np.broadcast_to(alpha * others / (squares + alpha * others), parts.shape)
        freedom = freedoms + np.vecdot(leverages, returned)
        residual = residuals + np.vecdot(parts, returned)
        errors[:, index] = residual / np.maximum(freedom, 1e-20) / roots
    return errors
