import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from groves import ElasticNet, ElasticNetCV, LogisticNet, LogisticNetCV

SHAPES = [(80, 6), (200, 70), (40, 90)]
# Both sides are solved to about 1e-8 in coefficients of size 1.
CLOSE = {"rtol": 1e-6, "atol": 1e-6}
TIGHT = {"tol": 1e-12, "max_iter": 100_000}


@parametrize_with_checks(
    [ElasticNet(), ElasticNetCV(alphas=20), LogisticNet(), LogisticNetCV(alphas=20)]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def assert_same_model(ours, theirs):
    assert_allclose(ours.coef_, theirs.coef_, strict=True, **CLOSE)
    assert_allclose(ours.intercept_, theirs.intercept_, **CLOSE)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("l1_ratio", [0, 0.3, 1])
def test_squared_loss_agrees(simulate, shape, fit_intercept, l1_ratio):
    X, y = simulate(*shape)
    weights = 1 + np.arange(len(y)) % 3
    shared = {"l1_ratio": l1_ratio, "fit_intercept": fit_intercept}
    theirs = linear_model.ElasticNet(0.2, **shared, **TIGHT)
    if l1_ratio == 0:
        theirs = linear_model.Ridge(0.2 * weights.sum(), fit_intercept=fit_intercept)
    ours = ElasticNet(0.2, standardize=False, tol=1e-12, **shared)
    assert_same_model(ours.fit(X, y, weights), theirs.fit(X, y, weights))


@pytest.mark.parametrize("shape", SHAPES)
def test_standardising_equals_a_scaler(simulate, shape):
    X, y = simulate(*shape)
    scaler = StandardScaler().fit(X)
    theirs = linear_model.ElasticNet(0.2, **TIGHT).fit(scaler.transform(X), y)
    assert_allclose(
        ElasticNet(0.2, tol=1e-12).fit(X, y).coef_ * scaler.scale_, theirs.coef_, **CLOSE
    )


@pytest.mark.parametrize("shape", SHAPES)
def test_lasso_cv_agrees_on_shared_folds(simulate, shape):
    X, y = simulate(*shape)
    shared = {"cv": KFold(5, shuffle=True, random_state=0), "eps": 0.02}
    ours = ElasticNetCV(l1_ratio=1, standardize=False, tol=1e-12, **shared).fit(X, y)
    theirs = linear_model.LassoCV(**shared, **TIGHT).fit(X, y)
    assert_allclose(ours.alphas_, theirs.alphas_, **CLOSE)
    assert_allclose(ours.cv_table_["loss"], theirs.mse_path_.mean(axis=1), **CLOSE)
    assert_same_model(ours, theirs)


@pytest.mark.parametrize("shape", SHAPES)
def test_logistic_ridge_agrees(simulate, shape):
    X, y = simulate(*shape, logistic=True)
    ours = LogisticNet(0.05, l1_ratio=0, standardize=False, tol=1e-12).fit(X, y)
    theirs = linear_model.LogisticRegression(
        alpha=0.05 * len(y), solver="newton-cholesky", **TIGHT
    ).fit(X, y)
    assert_same_model(ours, theirs)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), **CLOSE)
    assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), **CLOSE)
