import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from groves import ElasticNet, ElasticNetCV, LogisticNet

# Fits with tol=1e-12 are within about 1e-8 of coefficients of size 1.
CLOSE = {"rtol": 1e-6, "atol": 1e-6}
layouts = pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])


@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array, pl.DataFrame])
def test_an_infinite_value_names_its_column(model, data, layout):
    X, y = data
    bad = X.copy()
    bad[7, 4] = -np.inf
    for weights in (None, np.arange(len(y)) != 7):
        with pytest.raises(ValueError, match=r"Column '(x|column_)4'.* infinit"):
            model.fit(layout(bad), y, weights)
    with pytest.raises(ValueError, match=r"Column '(x|column_)4'.* infinit"):
        model.fit(layout(X), y).predict(layout(bad))


@layouts
@pytest.mark.parametrize("factor", [0, 1])
def test_a_column_constant_up_to_rounding_gets_zero(model, data, layout, factor):
    X, y = data
    rng = np.random.default_rng(0)
    weights = rng.exponential(size=len(y))
    X[:, 4] = np.where(y > np.median(y) - 0.1, 0.1 + 0.2, 0.3)
    X[:, 5] = 1e9 / 7
    X[0, 4:6], weights[0] = 5, 0
    model.set_params(penalty_factor={"x4": factor, "x5": factor}).fit(layout(X), y, weights)
    assert_array_equal(model.coef_.ravel()[4:6], 0)


@layouts
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_column_constant_in_a_fold_is_dropped_there(validated, data, layout, l1_ratio):
    X, y = data
    rows = np.arange(len(y))
    model = validated(l1_ratio=l1_ratio, alphas=[0.3, 0.05], cv=[(rows[9:], rows[:9])], tol=1e-12)
    expected = model.fit(layout(X), y).cv_table_["loss"]
    wider = np.column_stack([X, np.where(rows < 9, 100.0 * rows, 0.1)])
    assert_allclose(model.fit(layout(wider), y).cv_table_["loss"], expected, **CLOSE)


@layouts
@pytest.mark.parametrize("shape", [(80, 6), (40, 90)])
def test_a_target_constant_in_a_fold_fits_the_intercept(simulate, layout, shape):
    X, y = simulate(*shape)
    rows = np.arange(len(y))
    y[9:] = 0.7
    model = ElasticNetCV(cv=[(rows[9:], rows[:9])]).fit(layout(X), y)
    assert_allclose(model.cv_table_["loss"], np.mean((y[:9] - 0.7) ** 2), **CLOSE)


@layouts
@pytest.mark.parametrize("cv", [None, "loo"])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_nothing_to_learn_gives_the_mean(simulate, layout, cv, l1_ratio):
    X, y = simulate()
    model = ElasticNetCV(cv=cv, l1_ratio=l1_ratio, random_state=0)
    assert_array_equal(model.fit(layout(X), np.full(80, 0.7)).predict(X), 0.7)
    assert_allclose(model.fit(layout(0 * X + 2), y).predict(X), y.mean(), **CLOSE)


def test_one_class_is_an_error(simulate):
    X, y = simulate(logistic=True)
    with pytest.raises(ValueError, match="only one class: 'a'"):
        LogisticNet().fit(X, ["a"] * 80)
    with pytest.raises(ValueError, match="only one class among the rows that have weight: 1"):
        LogisticNet().fit(X, y, y)


@layouts
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_integer_weights_equal_repeated_rows(validated, data, layout, l1_ratio):
    X, y = data
    rows = np.arange(len(y))
    counts, folds = rows % 4, rows % 3
    fits = []
    for kept, weights in ((rows, counts), (np.repeat(rows, counts), None)):
        cv = [(folds[kept] != fold, folds[kept] == fold) for fold in range(3)]
        model = validated(l1_ratio=l1_ratio, alphas=6, eps=0.02, cv=cv, tol=1e-12)
        fits.append(model.fit(layout(X[kept]), y[kept], weights))
    assert_allclose(fits[0].cv_table_.to_numpy(), fits[1].cv_table_.to_numpy(), **CLOSE)
    assert_allclose(fits[0].coef_, fits[1].coef_, **CLOSE)


@layouts
@pytest.mark.parametrize(("scale", "shift"), [(1e-150, 0), (1e150, 0), (1, 1e7)])
def test_the_units_of_the_columns_do_not_matter(model, data, layout, scale, shift):
    X, y = data
    X = X + shift - shift
    expected = model.set_params(tol=1e-12).fit(X, y).coef_
    assert_allclose(model.fit(layout(X * scale + shift), y).coef_ * scale, expected, **CLOSE)


@pytest.mark.parametrize("scale", [1e-100, 1e-4, 1e4, 1e100])
@pytest.mark.parametrize("cv", [3, "loo"])
def test_the_units_of_the_target_do_not_matter_to_lasso_or_ridge(simulate, scale, cv):
    X, y = simulate()
    for l1_ratio in (0, 1):
        model = ElasticNetCV(l1_ratio=l1_ratio, cv=cv, tol=1e-12)
        assert_allclose(model.fit(X, y * scale).coef_ / scale, model.fit(X, y).coef_, **CLOSE)


@pytest.mark.parametrize("scale", [1e-4, 1e3, 1e6])
def test_the_default_search_fits_a_target_in_any_units(simulate, scale):
    X, y = simulate(300)
    best = ElasticNet(0).fit(X, y).score(X, y)
    # With 50 rows to a column, the best penalty costs next to nothing in sample.
    assert ElasticNetCV(random_state=0).fit(X, y * scale).score(X, y * scale) > best - 0.02


def test_the_default_search_fits_a_mix_close_to_ridge(simulate):
    X, y = simulate(300)
    best = ElasticNet(0).fit(X, y).score(X, y)
    # With 50 rows to a column, the best penalty costs next to nothing in sample.
    assert ElasticNetCV(l1_ratio=1e-4, random_state=0).fit(X, y).score(X, y) > best - 0.02


def test_a_column_constant_up_to_single_precision_gets_zero(simulate):
    X, y = simulate()
    X[:, 4] = np.where(y > 0, np.float32(0.3), np.nextafter(np.float32(0.3), 1))
    for table in (X.astype(np.float32), pl.DataFrame(X.astype(np.float32))):
        assert ElasticNet(0.01).fit(table, y).coef_[4] == 0


@pytest.mark.parametrize("cv", [None, "loo"])
def test_an_outlier_of_no_weight_changes_nothing(simulate, cv):
    X, y = simulate()
    model = ElasticNetCV(cv=cv, tol=1e-12, random_state=0)
    expected = model.fit(X[:-1], y[:-1]).coef_
    X[-1], y[-1] = 1e200, 1e250
    assert_allclose(model.fit(X, y, np.arange(80) < 79).coef_, expected, **CLOSE)


def test_one_large_column_does_not_cut_the_ridge_grid_short(simulate):
    X, y = simulate(300)
    X[:, 4] *= 1e4
    best = ElasticNet(0).fit(X, y).score(X, y)
    model = ElasticNetCV(l1_ratio=0, standardize=False, random_state=0)
    # With 50 rows to a column, the best penalty costs next to nothing in sample.
    assert model.fit(X, y).score(X, y) > best - 0.02
