"""Weights on a matrix's rows that bring its column means close to a target."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from groves import arguments
from groves._core import NotFiniteError, balance_weights
from groves.data.columns import Columns
from groves.data.design import read_design
from groves.data.term_matrix import TermMatrix
from groves.data.vectors import Floats, effective_size, finite_numbers, read_vector, read_weights
from groves.text import aligned

GAP = 1e-6


@dataclass(frozen=True, repr=False, eq=False)
class BalancingWeights:
    """`weights` sum to 1, and `imbalances` are the weighted column means less their targets.

    `gap` is the duality gap over the objective, so the objective is within that share of its
    minimum. `multipliers` are the dual solution, one per column.
    """

    __module__ = "groves"

    weights: Floats
    imbalances: Floats
    multipliers: Floats
    gap: float
    n_steps: int

    @property
    def max_imbalance(self) -> float:
        return float(np.abs(self.imbalances).max())

    @property
    def effective_size(self) -> float:
        return effective_size(self.weights)

    @property
    def table(self) -> pl.DataFrame:
        return pl.DataFrame({"weight": self.weights})

    def __repr__(self) -> str:
        lines = {
            "Rows with weight": f"{np.count_nonzero(self.weights):,}",
            "Effective size": f"{self.effective_size:,.1f}",
            "Largest weight": f"{self.weights.max():.3g}",
            "Largest imbalance": f"{self.max_imbalance:.3g}",
            "Duality gap": f"{self.gap:.1g}",
        }
        return aligned(f"Balancing weights for {len(self.weights):,} rows", lines)


@dataclass(frozen=True, kw_only=True)
class Programme:
    """Minimises Σ γ²/base + strength·(‖matrixᵀγ − target‖∞ − tolerance)₊² on the capped simplex."""

    matrix: TermMatrix
    target: Floats
    base: Floats
    strength: float
    cap: float = math.inf
    tolerance: float = 0.0

    def solve(self) -> BalancingWeights:
        solution = BalancingWeights(**balance_weights(self, GAP))
        if not solution.gap <= GAP:
            raise RuntimeError(
                f"The balancing weights did not converge: the duality gap is {solution.gap:.2g} "
                f"after {solution.n_steps:,} steps. Bring the columns to similar scales."
            )
        return solution


def read_strength(zeta: float) -> float:
    if not 0 < arguments.number("zeta", zeta, 0, 1) < 1:
        raise ValueError(f"zeta must lie strictly between 0 and 1; got {zeta!r}.")
    return max(float(zeta) / (1 - float(zeta)), 1e-200)


def read_cap(max_weight: float | None, n_rows: int) -> float:
    if max_weight is None:
        return math.inf
    cap = arguments.number("max_weight", max_weight, 0, 1)
    if cap * n_rows < 1 - 1e-14:
        raise ValueError(
            f"max_weight must be at least 1/{n_rows:,} for the weights of {n_rows:,} rows to sum "
            f"to 1; got {max_weight!r}."
        )
    return cap


def balancing_weights(
    X: Any,
    target: Any,
    zeta: float = 0.5,
    *,
    max_weight: float | None = None,
    sample_weight: Any = None,
) -> BalancingWeights:
    """The weights γ ≥ 0, summing to 1, that minimise (1 − ζ)·‖γ‖² + ζ·‖target − Xᵀγ‖∞².

    Parameters
    ----------
    X : array or frame of finite numbers
        It is used as given, so a column in larger units is balanced more tightly.
    target : array
        The wanted mean of each column, in their order.
    zeta : float
        Near 1 favours balance, and near 0 even weights.
    max_weight : float, optional
        A cap on each weight.
    sample_weight : array, optional
        Weights s to stay close to: with s scaled to a mean of 1, ‖γ‖² becomes Σ γ²/s.
    """
    strength = read_strength(zeta)
    matrix, names = _read_matrix(X)
    n_rows, n_columns = matrix.shape
    wanted = read_vector(target, "target")
    if len(wanted) != n_columns:
        raise ValueError(f"target has {len(wanted):,} values, but X has {n_columns:,} columns.")
    base = read_weights(sample_weight, n_rows)
    base = np.ones(n_rows) if base is None else base / base.max()
    kept = slice(None) if base.all() else np.flatnonzero(base)
    programme = Programme(
        matrix=TermMatrix(matrix[kept]),
        target=np.ascontiguousarray(finite_numbers(wanted, "target", n_columns)),
        base=base[kept] / base[kept].mean(),
        strength=strength,
        cap=read_cap(max_weight, int(np.count_nonzero(base))),
    )
    try:
        solution = programme.solve()
    except NotFiniteError:
        raise _unusable_column(programme, names, "too large to square.") from None
    except RuntimeError as error:
        raise _unusable_column(programme, names, f"the most of any. {error}") from None
    base[kept] = solution.weights
    return replace(solution, weights=base)


def _read_matrix(data: Any) -> tuple[Floats, list[str] | None]:
    design, n_rows = read_design(data)
    if isinstance(design, Columns):
        pairs = zip(design.names, design.values, strict=True)
        columns = [finite_numbers(values, f"Column {name!r}", n_rows) for name, values in pairs]
        return np.array(columns).T, design.names
    if sparse.issparse(design):
        raise TypeError("X is sparse, and balancing needs dense data; use X.toarray().")
    return np.asarray(design, np.float64, "F" if design.flags.f_contiguous else "C"), None


def _unusable_column(programme: Programme, names: list[str] | None, cause: str) -> ValueError:
    matrix = programme.matrix.dense
    sizes = np.maximum(np.abs(matrix).max(axis=0), np.abs(programme.target))
    worst = int(np.argmax(sizes))
    label = f"Column {names[worst] if names else f'x{worst}'!r}"
    finite_numbers(matrix[:, worst], label, len(matrix))
    return ValueError(f"{label} or its target reaches {sizes[worst]:.3g}, {cause}")
