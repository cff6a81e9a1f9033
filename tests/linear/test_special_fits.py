"""Fits that have a closed form, or no unique or finite solution."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from groves import ElasticNet, LogisticNet, LogisticNetCV, enet_path

# Fits with tol=1e-12 are within about 1e-8 of coefficients of size 1.
CLOSE = {"rtol": 1e-6, "atol": 1e-6}


@pytest.mark.parametrize("n_free", [0, 3])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
def test_wide_ridge_solves_the_normal_equations(simulate, n_free, layout):
    X, y = simulate(30, 300)
    factors = np.linspace(0.5, 2, 300) * (np.arange(300) >= n_free)
    path = enet_path(
        layout(X), y, l1_ratio=0, alphas=[9, 1, 1e-3], penalty_factor=factors, tol=1e-12
    )
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    for alpha, coefs in zip(path.alphas, path.coefs.T, strict=True):
        expected = np.linalg.solve(Z.T @ Z / 30 + alpha * np.diag(factors), Z.T @ y / 30)
        assert_allclose(coefs * X.std(axis=0), expected, **CLOSE)


@pytest.mark.parametrize("l1_ratio", [0.6, 1])
def test_relaxing_refits_the_support(single, data, l1_ratio):
    X, y = data
    alpha = 0.15 if single is LogisticNet else 0.8
    support = single(alpha, l1_ratio=l1_ratio, tol=1e-12).fit(X, y).coef_.ravel() != 0
    relaxed = single(alpha, l1_ratio=l1_ratio, relax=True, tol=1e-12).fit(X, y).coef_.ravel()
    refit = single(alpha * (1 - l1_ratio), l1_ratio=0, tol=1e-12).fit(X[:, support], y)
    assert_array_equal(relaxed != 0, support)
    # A logistic refit keeps a ridge of 1e-8, against a curvature as low as 1e-3.
    assert_allclose(relaxed[support], refit.coef_.ravel(), rtol=1e-4)


@pytest.mark.parametrize("shape", [(80, 6), (200, 70), (100, 70), (40, 90)])
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
def test_no_penalty_gives_least_squares_even_with_a_duplicate(simulate, shape, l1_ratio, layout):
    X, y = simulate(*shape)
    X[:, -1] = X[:, 0]
    full = np.column_stack([X, np.ones(len(y))])
    fitted = ElasticNet(0, l1_ratio=l1_ratio).fit(layout(X), y)
    assert_allclose(fitted.predict(X), full @ np.linalg.lstsq(full, y)[0], **CLOSE)
    # The true coefficients are below 10; a singular solve would give huge ones that cancel.
    assert np.abs(fitted.coef_).max() < 100


def test_duplicates_share_a_coefficient(single, data):
    X, y = data
    doubled = np.column_stack([X, X[:, 0]])
    alone = single(0.05, l1_ratio=1, tol=1e-12).fit(X, y).coef_.ravel()
    lasso = single(0.05, l1_ratio=1, tol=1e-12).fit(doubled, y).coef_.ravel()
    assert_allclose(np.append(lasso[0] + lasso[-1], lasso[1:-1]), alone, **CLOSE)
    net = single(0.05, tol=1e-12).fit(doubled, y).coef_.ravel()
    assert net[0] != 0
    assert_allclose(net[0], net[-1], **CLOSE)


def test_the_grid_starts_where_the_first_term_enters(single, data, logistic):
    path = enet_path(*data, loss="logistic" if logistic else "squared")
    assert not path.coefs[:, 0].any()
    assert single(0.999 * path.alphas[0]).fit(*data).coef_.any()


@pytest.mark.parametrize("shape", [(80, 6), (40, 90)])
@pytest.mark.parametrize(
    "model",
    [LogisticNet(1e-6), LogisticNet(l1_ratio=1, relax=True), LogisticNetCV(random_state=0)],
    ids=repr,
)
def test_a_penalty_keeps_separable_classes_finite(simulate, shape, model):
    X, _ = simulate(*shape)
    y = X[:, 0] > np.median(X[:, 0])
    X[:, 0] += y
    assert model.fit(X, y).score(X, y) == 1
    assert np.isfinite(model.predict_log_proba(X)).all()


@pytest.mark.parametrize("arguments", [{"alpha": 0}, {"penalty_factor": {"x0": 0}}])
@pytest.mark.parametrize("is_partial", [False, True])
def test_unpenalised_separation_is_an_error(simulate, arguments, is_partial):
    X, y = simulate(logistic=True)
    X[:, 0] = y * (np.arange(len(y)) < 20) if is_partial else y + X[:, 0] / 100
    with pytest.raises(ValueError, match="separate the classes"):
        LogisticNet(**arguments).fit(X, y)


def test_sparse_input_is_never_densified(model):
    X = sparse.random_array((2000, 5000), density=1e-3, format="csr", random_state=0)
    y = np.arange(2000) % 2
    model.set_params(**{"eps": 0.5} if "eps" in model.get_params() else {})
    tracemalloc.start()
    try:
        model.fit(X, y).predict(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2000 * 5000 * 8 / 10


def test_unsorted_and_repeated_sparse_entries_are_summed_in_a_copy(model, scores):
    rng = np.random.default_rng(0)
    parts = rng.normal(size=120), rng.integers(40, size=120, dtype=np.int32), np.arange(0, 121, 30)
    X = sparse.csc_array(parts, shape=(40, 4), copy=True)
    dense = X.toarray()
    y = dense[:, 0] + rng.normal(size=40) > 0
    found = scores(model.set_params(tol=1e-12).fit(X, y), X)
    for kept, original in zip((X.data, X.indices, X.indptr), parts, strict=True):
        assert_array_equal(kept, original)
    assert_allclose(found, scores(model.fit(dense, y), dense), **CLOSE)
