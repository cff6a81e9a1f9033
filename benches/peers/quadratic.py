"""The balancing programme at ζ = 0.5 for PIQP, in the variables √n·γ, whose norm is near 1."""

import numpy as np
import piqp
from scipy import sparse


def solve_dense(x: np.ndarray, target: np.ndarray) -> np.ndarray:
    """With one more variable, the largest imbalance."""
    (n, p), root = x.shape, np.sqrt(len(x))
    means, bound = (x - target).T / root, -np.ones((p, 1))
    matrices = (
        np.diag(np.r_[np.ones(n), n]),
        np.r_[np.ones(n), 0][None],
        np.block([[means, bound], [-means, bound]]),
    )
    return _solve(piqp.DenseSolver(), *map(np.asfortranarray, matrices), n)


def solve_sparse(x: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The imbalances are variables too, so that the matrix is stored once, with its zeros."""
    (n, p), root = x.shape, np.sqrt(len(x))
    identity, bound = sparse.eye(p), -np.ones((p, 1))
    cost = sparse.diags(np.r_[np.ones(n), np.zeros(p), n])
    equalities = sparse.bmat(
        [
            [np.ones((1, n)), None, np.zeros((1, 1))],
            [sparse.csr_matrix(x.T) / root, -identity, None],
        ]
    )
    bounds = sparse.bmat([[sparse.csc_matrix((p, n)), identity, bound], [None, -identity, bound]])
    matrices = map(sparse.csc_matrix, (cost, equalities, bounds))
    return _solve(piqp.SparseSolver(), *matrices, n, target)


def _solve(solver, cost, equalities, bounds, n_rows: int, target=()) -> np.ndarray:
    # These stop it at the same relative duality gap as groves.
    for name in ("eps_abs", "eps_rel", "eps_duality_gap_abs"):
        setattr(solver.settings, name, 1e-7)
    solver.settings.eps_duality_gap_rel = 1e-6
    size, root = cost.shape[0], np.sqrt(n_rows)
    floors = np.r_[np.zeros(n_rows), np.full(size - n_rows, -np.inf)]
    sums, zeros = np.r_[root, target], np.zeros(bounds.shape[0])
    solver.setup(cost, np.zeros(size), equalities, sums, bounds, None, zeros, floors, None)
    solver.solve()
    weights = solver.result.x[:n_rows].clip(0)
    return weights / weights.sum()
