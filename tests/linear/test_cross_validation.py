import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn import model_selection as splitters

from groves import ElasticNetCV, LogisticNetCV, enet_path

# Along a path, an objective within 1e-12 of its minimum leaves scores within about 1e-6 of theirs.
CLOSE = {"rtol": 1e-5, "atol": 1e-5}
SPLITS = {
    "partition": splitters.KFold(4, shuffle=True, random_state=0).split,
    "overlap": splitters.ShuffleSplit(3, test_size=0.3, train_size=0.6, random_state=0).split,
    "time": splitters.TimeSeriesSplit(2).split,
    "repeats": lambda X: [(np.arange(60) % 25, np.arange(25, 40)), (np.arange(9, 40), [0, 1, 2])],
}


@pytest.mark.parametrize("split", SPLITS.values(), ids=SPLITS)
@pytest.mark.parametrize("variant", ["plain", "sparse", "relaxed"])
def test_equals_a_loop_of_single_fits(single, validated, logistic, data, scores, split, variant):
    X, y = data
    rng, folds = np.random.default_rng(1), list(split(X))
    weights, offset = rng.integers(1, 4, len(y)) * (np.arange(len(y)) != 30), rng.random(len(y))
    shared = {"tol": 1e-12, "relax": variant == "relaxed"}
    model = validated(alphas=4, eps=0.05, cv=folds, keep_predictions=True, **shared)
    model.fit(sparse.csr_array(X) if variant == "sparse" else X, y, weights, offset=offset)

    losses, totals, counts = np.zeros((4, len(folds))), np.zeros(len(y)), np.zeros(len(y))
    for index, alpha in enumerate(model.alphas_):
        for fold, (train, test) in enumerate(folds):
            fit = single(alpha, **shared).fit(
                X[train], y[train], weights[train], offset=offset[train]
            )
            found = scores(fit, X[test], offset=offset[test])
            errors = (
                np.logaddexp(0, found) - y[test] * found if logistic else (found - y[test]) ** 2
            )
            losses[index, fold] = np.average(errors, weights=weights[test])
            if alpha == model.alpha_:
                totals[test] += found
                counts[test] += 1
    sizes = [weights[test].sum() for _, test in folds]
    means = np.average(losses, axis=1, weights=sizes)
    variances = np.average((losses - means[:, None]) ** 2, axis=1, weights=sizes)
    assert_allclose(model.cv_table_["loss"], means, **CLOSE)
    assert_allclose(model.cv_table_["std_error"], np.sqrt(variances / (len(folds) - 1)), **CLOSE)
    refit = single(model.alpha_, **shared).fit(X, y, weights, offset=offset)
    assert_allclose(model.coef_, refit.coef_, **CLOSE)
    if counts[30] == 0:
        totals[30], counts[30] = scores(refit, X, offset=offset)[30], 1
    expected = totals / np.where(counts > 0, counts, np.nan)
    assert_allclose(model.cv_predictions_, expit(expected) if logistic else expected, **CLOSE)


def test_groups_stay_together(validated, simulate, logistic):
    X, y = simulate(logistic=logistic)
    groups = np.array(list("abcdefgh"))[np.arange(80) % 8]
    folds = list(splitters.LeaveOneGroupOut().split(X, y, groups))
    expected = validated(alphas=5, cv=folds, tol=1e-12).fit(X, y).cv_table_["loss"]
    for cv in (None, 8, splitters.GroupKFold(8)):
        model = validated(alphas=5, cv=cv, tol=1e-12).fit(X, y, groups=groups)
        assert_allclose(model.cv_table_["loss"], expected, **CLOSE)


def test_a_list_of_ratios_picks_the_best_of_separate_fits(validated, data):
    fits = [validated(l1_ratio=ratio, alphas=8, cv=3).fit(*data) for ratio in (0, 0.5, 1)]
    joint = validated(l1_ratio=[0, 0.5, 1], alphas=8, cv=3).fit(*data)
    best = min(fits, key=lambda fit: fit.cv_table_["loss"].min())
    # A ridge in the list can change the solver's strategy, and so its rounding.
    assert_allclose(joint.alpha_, best.alpha_, rtol=1e-9)
    assert joint.l1_ratio_ == best.l1_ratio
    # An objective within 1e-6 of its minimum leaves coefficients within about 1e-3.
    assert_allclose(joint.coef_, best.coef_, atol=1e-3)


@pytest.mark.parametrize("cv", [5, "loo"])
def test_the_two_rules(validated, simulate, logistic, cv):
    X, y = simulate(200, 20, logistic)
    least, simple = (validated(cv=cv, rule=rule).fit(X, y) for rule in ("min", "1se"))
    table = least.cv_table_
    best = table.row(table["loss"].arg_min(), named=True)
    level = table.filter(table["loss"] <= best["loss"] + best["std_error"])
    assert best["chosen"]
    assert least.alpha_ == simple.alpha_min_ == best["alpha"]
    assert simple.alpha_ == least.alpha_1se_ == level["alpha"].max() > least.alpha_
    assert_array_equal(
        simple.coef_.ravel(), least.path_.coefs[:, least.alphas_ == simple.alpha_][:, 0]
    )
    assert not hasattr(least, "cv_predictions_")


@pytest.mark.parametrize("shape", [(30, 5), (25, 80)])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("n_free", [0, 2])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_leave_one_out_is_exact_for_ridge(simulate, shape, is_weighted, n_free, fit_intercept):
    X, y = simulate(*shape)
    weights = np.arange(len(y)) % 4 if is_weighted else None
    quick, brute = (
        ElasticNetCV(
            l1_ratio=0,
            alphas=[10, 1, 0.1, 1e-3],
            cv=cv,
            penalty_factor=np.linspace(0.5, 2, shape[1]) * (np.arange(shape[1]) >= n_free),
            fit_intercept=fit_intercept,
            standardize=False,
            keep_predictions=True,
            tol=1e-14,
        ).fit(X, y, weights, offset=np.sin(y))
        for cv in ("loo", splitters.LeaveOneOut())
    )
    assert_allclose(quick.cv_table_.to_numpy(), brute.cv_table_.to_numpy(), **CLOSE)
    assert_allclose(quick.cv_predictions_, brute.cv_predictions_, **CLOSE)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
def test_leave_one_out_is_close_otherwise(validated, simulate, logistic, l1_ratio, layout):
    X, y = simulate(150, 12, logistic)
    quick, brute = (
        validated(l1_ratio=l1_ratio, alphas=8, cv=cv).fit(layout(X), y).cv_table_
        for cv in ("loo", splitters.LeaveOneOut())
    )
    # Changes of support are ignored, which costs about 1%.
    assert_allclose(quick["loss"], brute["loss"], rtol=0.025)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_leave_one_out_does_not_reward_interpolation(validated, simulate, logistic, l1_ratio):
    X, _ = simulate(50, 300)
    noise = np.random.default_rng(5).normal(size=50)
    model = validated(l1_ratio=l1_ratio, cv="loo").fit(X, noise > 0 if logistic else noise)
    # On noise the best of many penalties beats the intercept by luck alone.
    assert model.cv_table_["loss"].min() > 0.6 * model.cv_table_["loss"][0]


def test_default_folds_are_shuffled_seeded_and_stratified(simulate):
    X, _ = simulate()
    y = np.arange(80) < 2
    first, again, other = (
        LogisticNetCV(alphas=5, random_state=seed).fit(X, y).cv_table_ for seed in (0, 0, 1)
    )
    assert first.equals(again)
    assert not first.equals(other)


@pytest.mark.parametrize("shape", [(9000, 20), (60, 700)])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
def test_threads_do_not_change_a_bit(model, simulate, logistic, shape, layout):
    X, y = simulate(*shape, logistic)
    fits = [model.set_params(n_jobs=n).fit(layout(X), y)._to_bytes({}) for n in (1, 2, 3)]
    assert fits[0] == fits[1] == fits[2]


def test_a_tall_logistic_path_is_optimal_and_the_same_on_any_threads():
    """Enough rows for threads to share each pass, and not a whole number of blocks."""
    generator = np.random.default_rng(0)
    X = generator.normal(size=(70_003, 4)) + generator.normal(size=(70_003, 1))
    y = generator.logistic(size=len(X)) < X @ [1, -0.5, 0.05, 0] - 1
    options = {"l1_ratio": 1, "loss": "logistic", "standardize": False}
    one, three = (enet_path(X, y, n_jobs=n, **options) for n in (1, 3))
    assert_array_equal(one.coefs, three.coefs)
    residuals = y[:, None] - expit(X @ one.coefs + one.intercepts)
    slopes = X.T @ residuals / len(X) / one.alphas
    assert np.abs(slopes).max() < 1.002
    assert_allclose(slopes[one.coefs != 0], np.sign(one.coefs[one.coefs != 0]), 2e-3)
