from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from scipy.special import expit, logit

import groves

ROLES = {"outcome": "outcome", "treatment": "treatment"}
weight = partial(groves.propensity_weighting, **ROLES)
match = partial(groves.propensity_matching, **ROLES)


def arrays(data):
    x = data.select("x0", "x1", "x2", "x3").to_numpy()
    return np.c_[np.ones(len(x)), x], data["treatment"].to_numpy(), data["outcome"].to_numpy()


def test_the_difference_in_means_is_welchs(linear_study):
    _, arms, y = arrays(linear_study())
    effect = groves.difference_in_means(linear_study(), **ROLES)
    assert effect.estimate == pytest.approx(y[arms].mean() - y[~arms].mean())
    welch = stats.ttest_ind(y[arms], y[~arms], equal_var=False)
    assert effect.estimate / effect.std_error == pytest.approx(welch.statistic)


def test_the_difference_in_means_needs_no_covariates(linear_study):
    data = linear_study()
    full = groves.difference_in_means(data, **ROLES)
    for bare in (
        groves.difference_in_means(data.select("outcome", "treatment"), **ROLES),
        groves.difference_in_means(data, **ROLES, covariates=[]),
    ):
        assert bare.conf_int() == pytest.approx(full.conf_int())
        assert (bare.covariates, bare.balance.height) == ((), 0)
        assert "Worst imbalance" not in str(bare)
        assert "Balance" in bare.plot().to_json()
        assert "Overlap" in bare.plot_overlap().to_json()
    with pytest.raises(ValueError, match="no covariates to adjust for"):
        groves.regression_adjustment(data, **ROLES, covariates=[])


def test_with_even_clusters_it_is_welchs_on_their_means(linear_study):
    data = linear_study(200, n_clusters=20)
    _, arms, y = arrays(data.group_by("site").mean().cast({"treatment": pl.Boolean}))
    effect = groves.difference_in_means(data, **ROLES, clusters="site")
    welch = stats.ttest_ind(y[arms], y[~arms], equal_var=False)
    assert effect.estimate / effect.std_error == pytest.approx(welch.statistic)
    assert effect.degrees_of_freedom < 20
    assert "in 20 clusters" in str(effect)


def test_regression_adjustment_is_least_squares_in_each_arm(linear_study):
    data = linear_study(slope=1).with_columns(twice=2 * pl.col("x0"))
    x, arms, y = arrays(data)
    control, treated = (np.linalg.lstsq(x[rows], y[rows])[0] for rows in (~arms, arms))
    effect = groves.regression_adjustment(data, **ROLES, estimand="ate")
    assert effect.estimate == pytest.approx(x.mean(axis=0) @ (treated - control))
    assert effect.estimate == pytest.approx(np.where(arms, 1, -1) * effect.weights @ y)
    assert effect.diagnostics["max_imbalance"] < 1e-10


def test_double_selection_keeps_a_confounder_that_barely_moves_the_outcome():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 400))
    arms = rng.logistic(size=300) < 1.5 * x[:, 0]
    outcome = 0.1 * x[:, 0] + 2 * x[:, 1] + rng.normal(size=300)
    effect = groves.double_selection(
        pl.DataFrame(x).with_columns(treatment=arms, outcome=outcome), **ROLES
    )
    assert effect.balance["after"][:2].abs().max() < 1e-10
    assert abs(effect.estimate) < 4 * effect.std_error < 1


@pytest.mark.parametrize("estimand", ["att", "ate", "atc", "ato"])
def test_weighting_equals_its_stacked_estimating_equations(linear_study, estimand):
    data = linear_study(3000, slope=1)
    x, arms, y = arrays(data)

    def equations(parameters):
        e = expit(x @ parameters[:5])
        tilt = {"att": e, "ate": 1, "atc": 1 - e, "ato": e * (1 - e)}[estimand]
        means = ~arms * tilt / (1 - e) * (y - parameters[5]), arms * tilt / e * (y - parameters[6])
        return np.column_stack([x * (arms - e)[:, None], *means])

    found = optimize.root(lambda parameters: equations(parameters).sum(axis=0), np.zeros(7)).x
    slopes = optimize.approx_fprime(found, lambda parameters: equations(parameters).sum(axis=0))
    influences = np.linalg.solve(slopes, equations(found).T)
    effect = weight(data, estimand=estimand, method="overlap" if estimand == "ato" else "inverse")
    # The weak ridge and the correction for leverage account for these tolerances.
    assert effect.estimate == pytest.approx(found[6] - found[5], abs=5e-4)
    assert effect.std_error == pytest.approx(
        np.linalg.norm(influences[6] - influences[5]), rel=0.02
    )


def test_only_a_propensity_that_is_divided_by_is_clipped(linear_study):
    effect = weight(linear_study(), clip=0.3)
    raw, clipped, arms = (
        effect.predictions[name].to_numpy() for name in ("raw_propensity", "propensity", "treated")
    )
    assert clipped == pytest.approx(np.where(arms, raw, raw.clip(max=0.7)))
    assert effect.diagnostics["n_clipped_propensities"] == (raw[~arms] > 0.7).sum() > 0


def test_stable_weights_have_the_least_variance_within_the_tolerance(linear_study):
    data = linear_study(90)
    x, arms, _ = arrays(data)
    spreads = np.sqrt((x[arms].var(axis=0) + x[~arms].var(axis=0)) / 2)[1:]
    gaps = ((x[~arms] - x[arms].mean(axis=0))[:, 1:] / spreads).T
    constraints = [
        optimize.LinearConstraint(gaps, -0.05, 0.05),
        optimize.LinearConstraint(np.ones(gaps.shape[1]), 1, 1),
    ]
    start = np.full(gaps.shape[1], 1 / gaps.shape[1])
    best = optimize.minimize(
        lambda w: w @ w,
        start,
        jac=lambda w: 2 * w,
        bounds=optimize.Bounds(0, 1),
        constraints=constraints,
        tol=1e-14,
    )
    effect = weight(data, method="stable", tolerance=0.05)
    assert effect.weights[~arms] == pytest.approx(best.x, abs=1e-5)
    assert (
        weight(data, method="stable", tolerance=0.05, estimand="ate").diagnostics["max_imbalance"]
        < 0.05001
    )


def test_an_impossible_tolerance_is_refused_with_the_least_possible():
    data = groves.datasets.two_clusters(40, 80, random_state=0).data
    with pytest.raises(ValueError, match=r"least possible is about 0\.\d+"):
        weight(data, method="stable", tolerance=0.01)


def test_groves_remove_confounding_that_is_not_linear():
    data = groves.datasets.confounded(3000, random_state=0)
    effect = weight(data, propensity="groves", random_state=0)
    assert abs(effect.estimate - 1) < 4 * effect.std_error < 0.3 < weight(data).estimate - 1
    assert effect.diagnostics["mean_ks"] < 0.04


def test_groves_propensities_repeat_for_any_thread_count(linear_study):
    data = linear_study(120, n_clusters=30)
    first, second = (
        match(data, propensity="groves", clusters="site", random_state=0, n_jobs=count)
        for count in (1, 2)
    )
    assert first.to_dict() == second.to_dict()


def brute_force_weights(scores, arms, ratio, caliper, replace):
    """The controls' weights, for scores with ties only if `replace`."""
    caliper = (
        np.inf
        if caliper is None
        else caliper * np.sqrt((scores[arms].var(ddof=1) + scores[~arms].var(ddof=1)) / 2)
    )
    distances = np.abs(np.sort(scores[arms])[::-1, None] - scores[~arms]).round(8)
    shares = np.zeros(distances.shape)
    for _ in range(ratio):
        for row, own in enumerate(distances):
            left = (1 - (shares[row] if replace else shares.sum(axis=0))) * (own <= caliper)
            if (left > 1e-9).any():
                nearest = own == own[left > 1e-9].min()
                shares[row, nearest] += 1 / nearest.sum()
    shares = shares[shares.any(axis=1)]
    return (shares / shares.sum(axis=1, keepdims=True)).mean(axis=0)


@given(st.integers(0, 1000), st.integers(1, 3), st.sampled_from([None, 0.1]), st.booleans())
def test_matching_equals_a_search_of_all_pairs(linear_study, seed, ratio, caliper, replace):
    data = linear_study(400, seed).filter(~pl.col("treatment") | (pl.int_range(400) < 130))
    data = data.with_columns(pl.col("x0").round()) if replace else data
    effect = match(data, covariates=["x0"], ratio=ratio, caliper=caliper, replace=replace)
    scores, arms = logit(effect.predictions["propensity"].to_numpy()), data["treatment"].to_numpy()
    assert effect.weights[~arms] == pytest.approx(
        brute_force_weights(scores, arms, ratio, caliper, replace)
    )
    assert effect.diagnostics["n_unmatched"] == np.sum(effect.weights[arms] == 0)
    assert effect.estimate == pytest.approx(
        np.where(arms, 1, -1) * effect.weights @ data["outcome"].to_numpy()
    )


@pytest.mark.parametrize("options", [{}, {"replace": False}, {"estimand": "ate", "ratio": 3}])
def test_row_order_changes_no_match(linear_study, options):
    data = linear_study().with_columns(pl.col("x0", "x1", "x2", "x3").round())
    order = np.random.default_rng(0).permutation(data.height)
    first, second = match(data, **options), match(data[order], **options)
    assert first.weights[order] == pytest.approx(second.weights, abs=1e-12)
    assert first.std_error == pytest.approx(second.std_error)


METHODS = [
    "regression_adjustment",
    "double_selection",
    "matching",
    "inverse_weighting",
    "stable_weighting",
    "residual_balance",
]


@pytest.mark.parametrize("n_clusters", [None, 100])
def test_standard_errors_match_the_spread_of_the_estimates(linear_study, n_clusters):
    options = ROLES | {"methods": METHODS, "clusters": n_clusters and "site"}
    studies = (linear_study(500, seed, n_clusters=n_clusters) for seed in range(70))
    runs = [groves.compare_estimators(data, **options).effects for data in studies]
    for method in METHODS:
        z = np.array(
            [
                (run[method].estimate - 1) / run[method].diagnostics["model_std_error"]
                for run in runs
            ]
        )
        # About 3.5 Monte Carlo errors. Ignoring the clusters gives a spread of 1.7, and ignoring
        # that the propensity was fitted gives one of 0.6.
        assert abs(z.mean()) < 0.45, method
        assert 0.7 < z.std() < 1.3, method


@pytest.mark.parametrize(
    ("call", "options", "message"),
    [
        (weight, {"method": "overlap", "estimand": "att"}, "estimand must be one of 'ato'"),
        (weight, {"method": "stable", "propensity": "groves"}, "propensity must be"),
        (weight, {"tolerance": 0.1}, "only to method='stable'"),
        (weight, {"clip": 0.6}, "clip must be"),
        (match, {"ratio": 0}, "ratio must be"),
        (match, {"ratio": 3, "replace": False}, "needs .* control rows"),
        (match, {"estimand": "ate", "replace": False}, "needs replace=True"),
        (match, {"caliper": 0}, "Only 0 of .* have a match"),
    ],
)
def test_bad_arguments_are_named(linear_study, call, options, message):
    with pytest.raises(ValueError, match=message):
        call(linear_study(), **options)


def test_an_indicator_that_one_arm_lacks_does_not_loosen_stable_weights(linear_study):
    data = linear_study(1000)
    effect = weight(
        data.with_columns(rare=pl.col("treatment") & (pl.int_range(1000) < 30)), method="stable"
    )
    assert effect.weights == pytest.approx(weight(data, method="stable").weights, abs=1e-5)
    assert effect.diagnostics["least_balanced"] == "rare"


def test_an_impossible_tolerance_names_the_term(linear_study):
    data = linear_study().with_columns(rare=pl.col("treatment") & (pl.int_range(400) < 12))
    with pytest.raises(ValueError, match="on 'rare'"):
        weight(data, method="stable", tolerance=0.01)


@pytest.mark.parametrize("per_arm", [2, 3])
def test_uneven_folds_of_clusters_do_not_give_the_treatment_away(linear_study, per_arm):
    site = pl.int_range(1000) % per_arm + per_arm * pl.col("treatment")
    data = linear_study(1000).with_columns(site=site)
    effect = weight(data, propensity="groves", clusters="site", random_state=0)
    assert effect.diagnostics["overlap"] == "good"
    assert effect.estimate == pytest.approx(weight(data, clusters="site").estimate, abs=0.1)
