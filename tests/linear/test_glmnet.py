import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from groves import enet_path

SCRIPT = """
if (!requireNamespace("glmnet", quietly = TRUE)) quit(status = 77)
for (folder in commandArgs(TRUE)) {
  read <- function(name) readBin(file.path(folder, name), "double", 1e7)
  y <- read("y")
  fit <- glmnet::glmnet(
    matrix(read("X"), length(y), byrow = TRUE), y,
    family = if (all(y %in% 0:1)) "binomial" else "gaussian",
    weights = read("sample_weight"), offset = read("offset"), alpha = read("l1_ratio"),
    penalty.factor = read("penalty_factor"), lambda = read("alphas"), thresh = 1e-18, maxit = 1e7
  )
  writeBin(as.vector(as.matrix(coef(fit))), file.path(folder, "coefs"))
}
"""


def assert_agrees(tmp_path, X, y, loss, l1_ratios):
    if shutil.which("Rscript") is None:
        pytest.skip("Rscript is not installed")
    rng = np.random.default_rng(0)
    weights, offset = rng.uniform(0.5, 2, len(y)), 0.2 * rng.normal(size=len(y))
    factors = np.append(rng.uniform(0.5, 2, X.shape[1] - 1), 0)
    if loss == "squared":
        # glmnet standardises y, which rescales its ridge term unless y has unit variance already.
        unit = np.sqrt(np.cov(y - offset, aweights=weights, ddof=0))
        y, offset = y / unit, offset / unit
    # glmnet rescales the factors to a mean of 1.
    shared = {
        "sample_weight": weights,
        "offset": offset,
        "penalty_factor": factors / factors.mean(),
    }
    paths = {}
    for l1_ratio in l1_ratios:
        path = enet_path(
            X, y, l1_ratio=l1_ratio, alphas=8, eps=0.05, loss=loss, tol=1e-12, **shared
        )
        folder = tmp_path / str(l1_ratio)
        folder.mkdir()
        paths[folder] = path
        inputs = shared | {"X": X, "y": y, "l1_ratio": l1_ratio, "alphas": path.alphas}
        for name, values in inputs.items():
            np.asarray(values, np.float64).tofile(folder / name)
    (tmp_path / "fit.R").write_text(SCRIPT)
    process = subprocess.run(
        ["Rscript", tmp_path / "fit.R", *paths], capture_output=True, text=True, timeout=120
    )
    if process.returncode == 77:
        pytest.skip("R lacks glmnet")
    assert process.returncode == 0, process.stderr
    for folder, path in paths.items():
        theirs = np.fromfile(folder / "coefs").reshape(len(path.alphas), -1).T
        # glmnet stops on the size of a step, which leaves it up to about 1e-6 from the optimum.
        assert_allclose(path.coefs, theirs[1:], atol=1e-5)
        assert_allclose(X @ path.coefs + path.intercepts, X @ theirs[1:] + theirs[0], atol=1e-5)


@pytest.mark.parametrize("shape", [(120, 10), (40, 90)])
def test_paths_agree(tmp_path, simulate, shape, logistic):
    loss = "logistic" if logistic else "squared"
    assert_agrees(tmp_path, *simulate(*shape, logistic), loss, [0, 0.4, 1])


def test_paths_agree_on_riboflavin(tmp_path, data_file):
    table = pl.read_parquet(data_file("riboflavin"))
    assert_agrees(tmp_path, table.drop("y").to_numpy(), table["y"].to_numpy(), "squared", [0.4, 1])
