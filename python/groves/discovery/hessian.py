"""Newton steps of an additive model whose categories may have thousands of levels."""

from collections.abc import Callable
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


class Hessian:
    """Xᵀ·diag(masses)·X. Of the columns that are not `is_dense`, only the diagonal is stored."""

    def __init__(self, matrix: Any, is_dense: NDArray[np.bool_], masses: Floats) -> None:
        self.matrix, self.is_dense, self.masses = matrix, is_dense, masses
        self.dense = np.flatnonzero(is_dense)
        self.diagonal = matrix.power(2).T @ masses
        self.gram, used = np.diag(_RIDGE * self.diagonal[self.dense]), np.flatnonzero(masses)
        columns = matrix if is_dense.all() else matrix[:, self.dense]
        for start in range(0, len(used), _CHUNK_ROWS):
            rows = used[start : start + _CHUNK_ROWS]
            chunk = columns[rows].toarray()
            chunk *= np.sqrt(masses[rows])[:, None]
            self.gram += chunk.T @ chunk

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
            product = self.matrix.T @ (self.masses * (self.matrix @ vector))
            return np.asarray(product + penalty @ vector + _RIDGE * self.diagonal * vector)

        def exactly(vector: Floats) -> Floats:
            system, guide = (LinearOperator(penalty.shape, one) for one in (multiply, roughly))
            result, _ = cg(system, vector, rtol=_TOLERANCE, maxiter=_MAX_ITERATIONS, M=guide)
            return np.asarray(result)

        return roughly if self.is_dense.all() else exactly
