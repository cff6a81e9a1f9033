"""Newton steps of an additive model whose categories may have thousands of levels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, cg

from groves.data.vectors import Floats

_CHUNK_ROWS = 4096
_TOLERANCE, _MAX_ITERATIONS = 1e-6, 200
# Features share a constant, which only the penalty settles. This keeps rounding out of it.
_RIDGE = 1e-10


@dataclass(frozen=True)
class Design:
    """The columns of a sparse matrix, and then those of an array."""

    splines: Any
    products: Floats

    def scores(self, coefficients: Floats) -> Floats:
        first, second = np.split(coefficients, [self.splines.shape[1]])
        return np.asarray(self.splines @ first + self.products @ second)

    def sums(self, values: Floats) -> Floats:
        return np.concatenate([self.splines.T @ values, self.products.T @ values])


@dataclass(frozen=True)
class Hessian:
    """Xᵀ·diag(masses)·X. Of the columns that are not `is_dense`, only the diagonal is stored."""

    design: Design
    is_dense: NDArray[np.bool_]
    masses: Floats
    gram: Floats
    diagonal: Floats

    @classmethod
    def of(cls, design: Design, is_dense: NDArray[np.bool_], masses: Floats) -> Hessian:
        splines, used = design.splines, np.flatnonzero(masses)
        gram, diagonal = np.zeros((is_dense.sum(),) * 2), np.zeros(len(is_dense))
        if not is_dense.all():
            diagonal[: splines.shape[1]] = splines.power(2).T @ masses
            splines = splines[:, np.flatnonzero(is_dense[: splines.shape[1]])]
        for start in range(0, len(used), _CHUNK_ROWS):
            rows = used[start : start + _CHUNK_ROWS]
            chunk = np.hstack([splines[rows].toarray(), design.products[rows]])
            chunk *= np.sqrt(masses[rows])[:, None]
            gram += chunk.T @ chunk
        diagonal[is_dense] = np.diag(gram)
        return cls(design, is_dense, masses, gram + np.diag(_RIDGE * np.diag(gram)), diagonal)

    @property
    def dense(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.is_dense)

    def select(self, design: Design, columns: NDArray[np.intp]) -> Hessian:
        """For a design that has only these columns."""
        kept = np.isin(self.dense, columns)
        gram = self.gram[np.ix_(kept, kept)]
        return Hessian(design, self.is_dense[columns], self.masses, gram, self.diagonal[columns])

    def without(self, rows: NDArray[np.uint32]) -> Hessian:
        """Takes time in proportion to the rows that go, not to those that stay."""
        masses = np.zeros(len(self.masses))
        masses[rows] = self.masses[rows]
        gone = Hessian.of(self.design, self.is_dense, masses)
        # The ridge of the rows that go stays, and covers the rounding of the difference.
        gram = self.gram - gone.gram + np.diag(_RIDGE * np.diag(gone.gram))
        diagonal = np.maximum(self.diagonal - gone.diagonal, 0)
        return Hessian(self.design, self.is_dense, self.masses - masses, gram, diagonal)

    def regress(self, columns: Floats, penalty: Any) -> tuple[Floats, Floats]:
        """Penalised regression of each column on the dense ones: the coefficients B, and the
        weighted products of the residuals.

        With S = XᵀMC and (XᵀMX + P)·B = S, those are CᵀMC − (S + P·B)ᵀ·B, so no residual is formed.
        """
        roots = np.sqrt(self.masses)[:, None]
        weighted = columns * roots
        products = weighted.T @ weighted
        weighted *= roots
        sums = self.design.sums(weighted)
        coefficients = np.zeros_like(sums)
        coefficients[self.dense] = linalg.cho_solve(self._factor(penalty), sums[self.dense])
        return coefficients, products - (sums + penalty @ coefficients).T @ coefficients

    def _factor(self, penalty: Any) -> Any:
        return linalg.cho_factor(self.gram + penalty[self.dense][:, self.dense].toarray())

    def freedom(self, penalty: Any) -> Floats:
        """Each column's effective degrees of freedom."""
        freedom = self.diagonal / (self.diagonal + penalty.diagonal())
        freedom[self.dense] = np.diag(linalg.cho_solve(self._factor(penalty), self.gram))
        return np.asarray(freedom)

    def solver(self, penalty: Any) -> Callable[[Floats], Floats]:
        """Divides by this plus `penalty`. The stored part preconditions conjugate gradients."""
        factor, diagonal = self._factor(penalty), self.diagonal + penalty.diagonal()

        def roughly(vector: Floats) -> Floats:
            result = np.asarray(vector / diagonal)
            result[self.dense] = linalg.cho_solve(factor, vector[self.dense])
            return result

        def multiply(vector: Floats) -> Floats:
            product = self.design.sums(self.masses * self.design.scores(vector))
            return np.asarray(product + penalty @ vector + _RIDGE * self.diagonal * vector)

        def exactly(vector: Floats) -> Floats:
            system, guide = (LinearOperator(penalty.shape, one) for one in (multiply, roughly))
            result, _ = cg(system, vector, rtol=_TOLERANCE, maxiter=_MAX_ITERATIONS, M=guide)
            return np.asarray(result)

        return roughly if self.is_dense.all() else exactly
