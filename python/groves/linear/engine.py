"""The request that the Rust solver takes, and its answer in the user's units."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from groves.data.vectors import Floats, Scaling

type Rows = NDArray[np.uint32]
# The training rows, or None for all that are not held out; and the held-out rows.
type Fold = tuple[Rows | None, Rows]


@dataclass(frozen=True, kw_only=True)
class Options:
    l1_ratios: tuple[float, ...]
    # Decreasing; or None for `n_alphas` from the largest useful one down to `eps` times it.
    alphas: tuple[float, ...] | None
    n_alphas: int = 1
    eps: float = 1.0
    fit_intercept: bool
    standardize: bool
    relax: bool
    tol: float


@dataclass(frozen=True, kw_only=True)
class Task(Options):
    # A dense matrix, or the column starts, rows and values of a sparse one.
    matrix: Any
    logistic: bool
    target: Floats
    target_scale: float
    weights: Floats
    offset: Floats | None
    factors: Floats
    folds: list[Fold]


@dataclass(frozen=True)
class Solutions:
    """One path. `coefficients` has a row per α and a column for each of `features`."""

    alphas: Floats
    features: NDArray[np.uint32]
    coefficients: Floats
    intercepts: Floats
    kkt_residuals: Floats
    converged: NDArray[np.bool_]
    # The mean squared error of the standardised target, or the mean log loss.
    held_out_losses: Floats

    @classmethod
    def from_core(cls, fields: dict[str, Any], scaling: Scaling | None) -> Solutions:
        shape = (len(fields["alphas"]), len(fields["features"]))
        fields["coefficients"] = fields["coefficients"].reshape(shape)
        if scaling is not None:
            # `report_failures` refuses what overflows.
            with np.errstate(over="ignore"):
                fields["coefficients"] *= scaling.scale
            fields["intercepts"] = scaling.undo(fields["intercepts"])
            fields["held_out_losses"] *= 2
        return cls(**fields)

    def dense(self, n_terms: int) -> Floats:
        """A row per term and a column per α."""
        coefficients = np.zeros((n_terms, len(self.alphas)))
        coefficients[self.features] = self.coefficients.T
        return coefficients

    def scores(self, matrix: Any, rows: Rows) -> Floats:
        """A row for each of `rows` and a column per α."""
        is_dense = isinstance(matrix, np.ndarray)
        part = matrix[np.ix_(rows, self.features)] if is_dense else matrix[:, self.features][rows]
        return finite_scores(lambda: part @ self.coefficients.T + self.intercepts)


def finite_scores(compute: Callable[[], Any]) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        scores = np.asarray(compute())
    if not np.isfinite(scores).all():
        raise ValueError("X is so large in some rows that their scores overflow.")
    return scores


def report_failures(paths: list[Solutions]) -> None:
    if not all(np.isfinite(path.coefficients).all() for path in paths):
        raise ValueError("A coefficient is too large for a double. Rescale the columns or y.")
    failures = [
        (path.kkt_residuals[index], path.alphas[index])
        for path in paths
        for index in np.flatnonzero(~path.converged)
    ]
    if failures:
        from sklearn.exceptions import ConvergenceWarning

        residual, alpha = max(failures)
        warnings.warn(
            f"The solver did not converge at {len(failures)} penalties. The worst KKT residual is "
            f"{residual:.2g}, at alpha={alpha:.3g}. Raise alpha or tol.",
            ConvergenceWarning,
            stacklevel=2,
        )
