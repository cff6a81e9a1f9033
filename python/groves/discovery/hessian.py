"""Newton steps of an additive model whose categories may have thousands of levels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, cg

from groves.data.vectors import Floats

_CHUNK_ROWS = 8192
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
        scores = np.asarray(self.splines @ first)
        if len(second):
            scores += self.products @ second
        return scores

    def sums(self, values: Floats) -> Floats:
        return np.concatenate([self._transposed @ values, self.products.T @ values])

    @cached_property
    def _transposed(self) -> Any:
        return self.splines.T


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
        used, own = np.flatnonzero(masses), is_dense[: design.splines.shape[1]]
        gram, diagonal = np.zeros((own.sum(),) * 2), np.zeros(len(own))
        across = np.zeros((len(is_dense), design.products.shape[1]))
        for start in range(0, len(used), _CHUNK_ROWS):
            rows = used[start : start + _CHUNK_ROWS]
            splines, roots = design.splines[rows], np.sqrt(masses[rows])
            splines.data *= roots.repeat(np.diff(splines.indptr))
            if across.size:
                products = np.multiply(design.products[rows], roots[:, None], order="C")
                across += Design(splines, products).sums(products)
            if not own.all():
                diagonal += np.bincount(splines.indices, splines.data**2, len(own))
                splines = splines[:, np.flatnonzero(own)]
            gram += (splines.T @ splines).toarray()
        diagonal[own] = np.diag(gram)
        return cls(design, own, masses, _with_ridge(gram), diagonal)._bordered(design, across)

    @property
    def dense(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.is_dense)

    def select(self, design: Design, columns: NDArray[np.intp]) -> Hessian:
        """For a design that has only these columns."""
        kept = (self.is_dense.cumsum() - 1)[columns[self.is_dense[columns]]]
        gram = self.gram.take(kept, axis=0).take(kept, axis=1)
        return Hessian(design, self.is_dense[columns], self.masses, gram, self.diagonal[columns])

    def extended(self, design: Design) -> Hessian:
        """For a design that has more products after these columns."""
        new = design.products[:, self.design.products.shape[1] :]
        return self._bordered(
            design, design.sums(np.multiply(new, self.masses[:, None], order="C"))
        )

    def _bordered(self, design: Design, sums: Floats) -> Hessian:
        """`sums` are the weighted products of every column with the new ones."""
        is_dense = np.append(self.is_dense, np.ones(sums.shape[1], bool))
        across, own = np.split(sums[is_dense], [len(self.gram)])
        gram = np.block([[self.gram, across], [across.T, _with_ridge(own)]])
        return Hessian(design, is_dense, self.masses, gram, np.append(self.diagonal, np.diag(own)))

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
        coefficients[self.dense] = self.solver(penalty).densely(sums[self.dense])
        return coefficients, products - (sums + penalty @ coefficients).T @ coefficients

    def solver(self, penalty: Any) -> Solver:
        return Solver(self, penalty)


def _with_ridge(gram: Floats) -> Floats:
    return gram + np.diag(_RIDGE * np.diag(gram))


class Solver:
    """Divides by a Hessian plus a penalty. The stored part preconditions conjugate gradients."""

    def __init__(self, hessian: Hessian, penalty: Any) -> None:
        self.hessian, self.penalty, self.dense = hessian, penalty, hessian.dense
        self.diagonal = hessian.diagonal + penalty.diagonal()
        stored = penalty if hessian.is_dense.all() else penalty[self.dense][:, self.dense]
        total = stored.toarray()
        total += hessian.gram
        # Transposed, it has LAPACK's order and needs no copy.
        self.root = linalg.cholesky(total.T, lower=True, overwrite_a=True, check_finite=False)
        # Later steps only correct the first, and need not be more exact than it was asked to be.
        self._enough = 0.0

    def __call__(self, vector: Floats) -> Floats:
        if self.hessian.is_dense.all():
            return self.densely(vector)
        system, guide = (
            LinearOperator(self.penalty.shape, one, dtype=float)
            for one in (self._multiply, self._roughly)
        )
        self._enough = max(self._enough, _TOLERANCE * float(np.linalg.norm(vector)))
        result, _ = cg(system, vector, rtol=0, atol=self._enough, maxiter=_MAX_ITERATIONS, M=guide)
        return np.asarray(result) if vector.any() else np.zeros(len(vector))

    def densely(self, values: Floats) -> Floats:
        return np.asarray(linalg.cho_solve((self.root, True), values, check_finite=False))

    def freedom(self) -> Floats:
        """Each column's effective degrees of freedom."""
        freedom = self.hessian.diagonal / self.diagonal
        # LAPACK fills the inverse's lower triangle, and leaves the root's zeros above it.
        terms = linalg.lapack.dpotri(self.root, lower=True)[0].T * self.hessian.gram
        freedom[self.dense] = terms.sum(axis=0) + terms.sum(axis=1) - np.diag(terms)
        return np.asarray(freedom)

    def _roughly(self, vector: Floats) -> Floats:
        result = np.asarray(vector / self.diagonal)
        result[self.dense] = self.densely(vector[self.dense])
        return result

    def _multiply(self, vector: Floats) -> Floats:
        hessian = self.hessian
        product = hessian.design.sums(hessian.masses * hessian.design.scores(vector))
        return np.asarray(product + self.penalty @ vector + _RIDGE * hessian.diagonal * vector)
