from functools import partial

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import ElasticNet
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from groves import arguments, balancing_weights, datasets, residual_balance

estimate = partial(residual_balance, outcome="outcome", treatment="treatment", random_state=0)


def published_arm(x, y, target, is_balanced, index):
    """An arm's mean and variance, with scikit-learn's elastic net on the same folds."""
    n, z = len(y), (y - y.mean()) / y.std()
    alphas = np.abs(z @ (x / x.std(axis=0))).max() / n / 0.9 * np.geomspace(1, 1e-4, 100)[:70]
    order = np.random.default_rng(arguments.derive_seed(0, index)).permutation(n)

    def predictions(rows):
        scaled = StandardScaler().fit(x[rows]).transform(x)
        path = ElasticNet.path(
            scaled[rows], z[rows] - z[rows].mean(), l1_ratio=0.9, alphas=alphas, tol=1e-10
        )
        return scaled @ path[1] + z[rows].mean()

    folds = [order[fold::10] for fold in range(10)]
    errors = [(predictions(np.setdiff1d(order, fold)) - z[:, None])[fold] for fold in folds]
    losses, sizes = np.array([np.mean(error**2, axis=0) for error in errors]), list(map(len, folds))
    means = np.average(losses, axis=0, weights=sizes)
    spreads = np.sqrt(np.average((losses - means) ** 2, axis=0, weights=sizes) / 9)
    alpha = alphas[np.argmax(means <= means.min() + spreads[means.argmin()])]
    model = make_pipeline(StandardScaler(), ElasticNet(alpha, l1_ratio=0.9, tol=1e-10)).fit(x, z)
    weights = balancing_weights(x, target).weights if is_balanced else np.full(n, 1 / n)
    residuals = (z - model.predict(x)) * y.std()
    mean = y.mean() + y.std() * model.predict([target])[0] + weights @ residuals
    return mean, weights**2 @ residuals**2 * n / (n - 1 - np.count_nonzero(model[-1].coef_))


@pytest.mark.parametrize(("estimand", "wanted"), [("att", [1]), ("atc", [0]), ("ate", [0, 1])])
def test_the_published_version_equals_its_formulas(linear_study, estimand, wanted):
    data = linear_study(200, slope=1).with_columns(x3=1.0 * (pl.col("x3") > 0))
    x, arms, y = data[:, :4].to_numpy(), data["treatment"].to_numpy(), data["outcome"].to_numpy()
    x = x / np.r_[x.std(axis=0, ddof=1)[:3], 1]
    target = x[np.isin(arms, wanted)].mean(axis=0)
    control, treated = (
        published_arm(x[arms == arm], y[arms == arm], target, wanted != [arm], arm)
        for arm in (0, 1)
    )
    effect = estimate(data, estimand=estimand, version="published")
    # Both solvers stop short of the exact optimum.
    assert effect.estimate == pytest.approx(treated[0] - control[0], abs=1e-3)
    assert effect.std_error == pytest.approx(np.sqrt(treated[1] + control[1]), rel=1e-3)
    assert (effect.scope, effect.degrees_of_freedom) == ("sample", None)


@pytest.mark.parametrize(("controls", "value", "error"), [("cps", 1317, 636), ("psid", 2150, 1052)])
def test_lalonde_gives_the_values_of_balancehd(lalonde, controls, value, error):
    effect = estimate(lalonde(controls), version="published")
    # The random folds move both by up to this much.
    assert effect.estimate == pytest.approx(value, rel=0.02)
    assert effect.std_error == pytest.approx(error, rel=0.04)
    low, high = estimate(lalonde(controls)).conf_int()
    assert 0 < low < 1794 < high


def test_the_refit_equals_least_squares_plus_weighted_residuals(linear_study):
    # Too few controls for a bend, and effects so strong that the lasso takes exactly these columns.
    data = (
        linear_study(45)
        .drop("x3")
        .with_columns(pl.col("outcome") + 9 * pl.sum_horizontal("x0", "x2") - 9 * pl.col("x1"))
    )
    effect = estimate(data)
    x, y, arms = (
        np.c_[np.ones(45), data[:, :3].to_numpy()],
        data["outcome"].to_numpy(),
        data["treatment"].to_numpy(),
    )
    weights, inverse = effect.weights[~arms], np.linalg.pinv(x[~arms])
    residuals = y - x @ inverse @ y[~arms]
    loadings = weights + (x[arms].mean(axis=0) - weights @ x[~arms]) @ inverse
    left_out = residuals[~arms] / (1 - np.diag(x[~arms] @ inverse))
    variance = loadings**2 @ left_out**2 + residuals[arms].var(ddof=1) / arms.sum()
    assert effect.estimate == pytest.approx(residuals[arms].mean() - weights @ residuals[~arms])
    assert effect.std_error == pytest.approx(np.sqrt(variance))


@pytest.mark.parametrize("coefficients", ["sparse", "dense"])
def test_intervals_cover_with_more_covariates_than_rows(coefficients):
    samples = (
        datasets.two_clusters(200, 400, coefficients=coefficients, shift="dense", random_state=seed)
        for seed in range(60)
    )
    effects = [estimate(sample.data) for sample in samples]
    # At a true rate of 92%, fewer than 49 has a chance of 0.3%. Naively, none covers.
    assert sum(one.conf_int()[0] < 1 < one.conf_int()[1] < 4 for one in effects) >= 49


def test_each_estimand_finds_its_own_effect(linear_study):
    data = linear_study(6000, slope=3)
    gains, arms = 1 + 3 * data["x0"].to_numpy(), data["treatment"].to_numpy()
    for estimand, rows in {"att": arms, "atc": ~arms, "ate": slice(None)}.items():
        sample, population = (
            estimate(data, estimand=estimand, scope=scope) for scope in ("sample", "auto")
        )
        assert abs(sample.estimate - gains[rows].mean()) < 4 * sample.std_error < 0.15
        spread = gains[rows].var() / len(gains[rows])
        assert population.std_error**2 == pytest.approx(sample.std_error**2 + spread, rel=0.1)
        assert "in this sample" in str(sample)
        assert "in the population" in str(population)


def test_expanding_removes_confounding_by_a_product():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=3000), rng.choice(["u", "v"], 3000)
    risk = a * np.where(b == "u", 1, -1)
    arms = rng.logistic(size=3000) < risk
    data = pl.DataFrame(
        {"a": a, "b": b, "treatment": arms, "outcome": 2 * risk + rng.normal(size=3000)}
    )
    effect = estimate(data, expand=True)
    assert effect.balance["term"].to_list() == ["a", "b=u", "b=v", "a²", "a × b=u", "a × b=v"]
    assert abs(effect.estimate) < 4 * effect.std_error < 0.3 < estimate(data).estimate


def test_too_many_products_are_refused_at_once():
    with pytest.raises(ValueError, match=r"the limit is .* expand=False"):
        estimate(datasets.two_clusters(40, 2000, random_state=0).data, expand=True)


def test_zeta_and_the_cap_trade_balance_for_even_weights(linear_study):
    loose, tight, capped = (
        estimate(linear_study(), **options).diagnostics
        for options in ({"zeta": 0.01}, {"zeta": 0.99}, {"zeta": 0.99, "max_weight": 0.007})
    )
    assert tight["max_imbalance"] < 0.001 < loose["max_imbalance"]
    assert tight["effective_control"] < loose["effective_control"]
    assert capped["max_weight"] <= 0.007 < tight["max_weight"]


def test_threads_change_no_bit_and_the_refit_needs_no_seed():
    data = datasets.two_clusters(80, 60, random_state=0).data
    first, second = (estimate(data, version="published", n_jobs=count) for count in (1, 3))
    assert first.to_dict() == second.to_dict()
    assert estimate(data).to_dict() == estimate(data.lazy(), random_state=None).to_dict()


def test_the_order_and_signs_of_many_columns_change_nothing():
    options = {"coefficients": "dense", "shift": "dense", "random_state": 0}
    data = datasets.two_clusters(300, 600, **options).data
    roles = {"outcome": "outcome", "treatment": "treatment"}
    shuffled = np.random.default_rng(0).permutation(data.drop(roles).columns).tolist()
    other = data.select(*roles, *shuffled[:300], pl.col(shuffled[300:]) * -3)
    first, second = (estimate(one) for one in (data, other))
    assert second.estimate == pytest.approx(first.estimate, abs=1e-3 * first.std_error)
