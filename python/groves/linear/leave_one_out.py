"""Leave-one-out scores from one fit: a Newton step that removes each row, on the same support.

For ridge with squared loss it is exact, given the standardisation of all rows.
"""

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit

from groves.data.vectors import Floats
from groves.linear.engine import Options, Solutions
from groves.linear.problem import Problem

_MAX_CELLS = 2**28
# Keeps the score of a row that alone determines a coefficient finite, and very wrong.
_MIN_FREEDOM = 1e-9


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
    sizes = np.abs(columns).max(axis=0, initial=0)
    deviations = sizes * np.sqrt(weights @ (columns / sizes) ** 2)
    columns /= deviations
    ridge = (1 - l1_ratio) * factors[path.features] / (1 if options.standardize else deviations**2)

    if problem.classes is None and l1_ratio == 0 and ridge.all() and path.alphas.all():
        leverages = _ridge_leverages(columns / np.sqrt(ridge), weights, path.alphas, options)
        return scores - (problem.target[:, None] - scores) * _odds(leverages)
    for index, alpha in enumerate(path.alphas):
        fitted = scores[:, index] if problem.classes is None else expit(scores[:, index])
        variances = 1.0 if problem.classes is None else np.maximum(fitted * (1 - fitted), 1e-14)
        active = path.coefficients[index] != 0
        leverages = _leverages(
            columns[:, active], weights * variances, alpha * ridge[active], options
        )
        scores[:, index] -= (problem.target - fitted) / variances * _odds(leverages)
    return scores


def _odds(leverages: Floats) -> Floats:
    return leverages / np.maximum(1 - leverages, _MIN_FREEDOM)


def _intercept_leverages(curvatures: Floats, options: Options) -> Floats:
    return curvatures / curvatures.sum() * options.fit_intercept


def _leverages(columns: Floats, curvatures: Floats, ridge: Floats, options: Options) -> Floats:
    own = _intercept_leverages(curvatures, options)
    rows = (columns - own @ columns) * np.sqrt(curvatures)[:, None]
    if rows.shape[1] > len(rows) and ridge.all():
        inverse = linalg.inv(np.eye(len(rows)) + (rows / ridge) @ rows.T)
        return np.asarray(own + 1 - inverse.diagonal())
    hessian = rows.T @ rows
    # The damping lets duplicate columns count once.
    hessian += np.diag(ridge + 1e-11 * hessian.diagonal())
    solved = linalg.solve_triangular(linalg.cholesky(hessian, lower=True), rows.T, lower=True)
    return np.asarray(own + np.einsum("ij,ij->j", solved, solved))


def _ridge_leverages(columns: Floats, weights: Floats, alphas: Floats, options: Options) -> Floats:
    """One decomposition serves every α."""
    vectors, values, _ = linalg.svd(columns * np.sqrt(weights)[:, None], full_matrices=False)
    shares = values[:, None] ** 2 / (values[:, None] ** 2 + alphas)
    return np.asarray(_intercept_leverages(weights, options)[:, None] + vectors**2 @ shares)
