"""Usage: python solvers.py PEER FOLDER path|cv TOLERANCE|default. See benches/linear.py.

It imports no part of groves, because adelie needs an environment with NumPy 1.
"""

import sys
import time
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy import sparse

# Each solver returns the intercepts in its first row and the coefficients below, a column per α.


def adelie(case: SimpleNamespace, x: np.ndarray, y: np.ndarray, options: dict) -> np.ndarray:
    import adelie as ad

    common = {
        "alpha": case.l1_ratio,
        "lmda_path": case.alphas,
        "early_exit": False,
        "progress_bar": False,
    }
    common |= options | {"max_iters": 10**7}
    if case.is_tall:
        means = x.mean(axis=0)
        gram = np.asfortranarray(x.T @ x / len(y) - np.outer(means, means))
        coefs = ad.gaussian_cov(gram, x.T @ (y - y.mean()) / len(y), **common).betas.toarray().T
        return np.vstack([y.mean() - means @ coefs, coefs])
    matrix = ad.matrix.sparse(x) if sparse.issparse(x) else np.asfortranarray(x)
    state = ad.grpnet(matrix, (ad.glm.binomial if case.logistic else ad.glm.gaussian)(y), **common)
    return np.vstack([state.intercepts, state.betas.toarray().T])


def sklearn(case: SimpleNamespace, x: np.ndarray, y: np.ndarray, options: dict) -> np.ndarray:
    from sklearn.linear_model import enet_path

    means = x.mean(axis=0)
    centred = x if np.abs(means).max() < 1e-12 else x - means
    _, coefs, _ = enet_path(
        centred, y - y.mean(), l1_ratio=case.l1_ratio, alphas=case.alphas, max_iter=10**5, **options
    )
    return np.vstack([y.mean() - means @ coefs, coefs])


def skglm(case: SimpleNamespace, x: np.ndarray, y: np.ndarray, options: dict) -> np.ndarray:
    import skglm

    if not case.logistic:
        model = skglm.ElasticNet(l1_ratio=case.l1_ratio, **options)
        return np.roll(model.path(x, y, case.alphas)[1], 1, axis=0)
    model = skglm.SparseLogisticRegression(warm_start=True, **options)
    fits = (model.set_params(alpha=alpha).fit(x, y) for alpha in case.alphas)
    return np.column_stack([np.append(fit.intercept_, fit.coef_) for fit in fits])


def main(peer: str, folder: str, job: str, tolerance: str) -> None:
    def read(name: str) -> np.ndarray:
        return np.fromfile(Path(folder, name))

    n_rows, n_features, l1_ratio, logistic = read("settings")
    shape, y, folds = (int(n_rows), int(n_features)), read("y"), read("folds")
    if Path(folder, "starts").exists():
        x = sparse.csc_matrix(
            (read("x"), read("rows").astype(np.int32), read("starts").astype(np.int32)), shape
        )
    else:
        x = read("x").reshape(shape, order="F")
    is_tall = n_rows > n_features and not logistic
    case = SimpleNamespace(
        alphas=read("alphas"), l1_ratio=l1_ratio, logistic=logistic, is_tall=is_tall
    )
    solve = {"adelie": adelie, "scikit-learn": sklearn, "skglm": skglm}[peer]
    options = {} if tolerance == "default" else {"tol": float(tolerance)}
    warnings.simplefilter("ignore")
    # Imports and compilation are not timed.
    solve(SimpleNamespace(**vars(case) | {"alphas": case.alphas[:10]}), x, y, options)
    print("ready", flush=True)
    seconds: list[float] = []
    while sum(seconds) < 0.5:
        start = time.perf_counter()
        for fold in np.unique(folds) if job == "cv" else ():
            fit = solve(case, x[folds != fold], y[folds != fold], options)
            np.mean((x[folds == fold] @ fit[1:] + fit[0] - y[folds == fold, None]) ** 2, axis=0)
        fit = solve(case, x, y, options)
        seconds.append(time.perf_counter() - start)
    np.append(min(seconds), fit.ravel(order="F")).tofile(Path(folder, "result"))


if __name__ == "__main__":
    main(*sys.argv[1:])
