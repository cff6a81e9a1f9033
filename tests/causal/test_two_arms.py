"""What all the estimators for two arms share: input, diagnostics, and the comparison."""

import json
import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import groves

ROLES = {"outcome": "outcome", "treatment": "treatment", "random_state": 0}
QUICK = [
    "difference_in_means",
    "regression_adjustment",
    "double_selection",
    "matching",
    "inverse_weighting",
    "overlap_weighting",
    "stable_weighting",
    "published_residual_balance",
    "residual_balance",
]
compare = partial(groves.compare_estimators, **ROLES, methods=QUICK)
balance = partial(groves.residual_balance, **ROLES)
ARM = pl.col("treatment").cast(pl.Float64)


def numbers(comparison):
    return comparison.table.select("estimate", "std_error").to_numpy()


@pytest.fixture(scope="module")
def comparison(linear_study):
    return compare(linear_study(), methods=None)


def test_the_comparison_equals_the_separate_calls(linear_study, comparison):
    calls = {
        "residual_balance": balance,
        "double_ml": partial(groves.double_ml, **ROLES, estimand="att"),
        "biased_iterated_ml": partial(groves.biased_iterated_ml, **ROLES),
        "matching": partial(groves.propensity_matching, **ROLES),
        "groves_inverse_weighting": partial(
            groves.propensity_weighting, **ROLES, propensity="groves"
        ),
    }
    for name, call in calls.items():
        assert comparison[name].to_dict() == call(linear_study()).to_dict()
    assert comparison.table["method"].to_list() == [
        one.method for one in comparison.effects.values()
    ]
    assert pickle.loads(pickle.dumps(comparison)).table.equals(comparison.table)


def test_diagnostics_follow_from_the_weights(linear_study, comparison):
    x, arms = linear_study()[:, :4].to_numpy(), linear_study()["treatment"].to_numpy()
    spreads = np.sqrt((x[arms].var(axis=0) + x[~arms].var(axis=0)) / 2)
    for name in comparison.effects.keys() - {"biased_iterated_ml"}:
        effect = comparison[name]
        weights, figures = effect.weights, effect.diagnostics
        after = np.where(arms, weights, -weights) @ x / spreads
        assert np.bincount(arms, weights) == pytest.approx([1, 1])
        assert effect.balance["before"].to_numpy() == pytest.approx(
            (x[arms].mean(0) - x[~arms].mean(0)) / spreads
        )
        assert effect.balance["after"].to_numpy() == pytest.approx(after, abs=1e-10)
        assert figures["effective_control"] == pytest.approx(1 / np.sum(weights[~arms] ** 2))
        assert (figures["max_weight"], figures["overlap"]) == (np.abs(weights).max(), "good")
        json.dumps(effect.to_dict(), allow_nan=False)


def test_a_method_that_does_not_suit_is_skipped_with_its_reason():
    found = compare(groves.datasets.two_clusters(60, 100, random_state=0).data)
    assert list(found.skipped) == ["regression_adjustment"]
    assert "too few for least squares on 100 terms" in str(found)
    with pytest.raises(KeyError, match=r"skipped: .* too few"):
        found["regression_adjustment"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (pl.col("x3") + 10 * ARM, "x3"),
        (pl.col("x3") + 4 * ARM, "x3"),
        (
            pl.when(pl.col("treatment") & (pl.col("x2") > 1))
            .then(pl.lit("new"))
            .otherwise(pl.lit("old"))
            .alias("kind"),
            "kind=",
        ),
        ((pl.col("x2") + pl.col("x3") > 0).alias("treatment"), ""),
        ((pl.col("x3").abs() < 0.6).alias("treatment"), ""),
    ],
    ids=["far apart", "partly apart", "a level of one arm", "a joint rule", "a gap"],
)
def test_no_interval_is_given_without_overlap(linear_study, change, cause):
    methods = [name for name in QUICK if name != "overlap_weighting"]
    found = compare(linear_study().with_columns(change), methods=methods)
    for effect in found.effects.values():
        assert effect.conf_int() == (-np.inf, np.inf)
        assert effect.p_value == 1
        assert (effect.diagnostics["outside_on"] or "").startswith(cause)
        assert "none: the arms do not overlap" in str(effect)
        assert json.loads(json.dumps(effect.to_dict(), allow_nan=False))["conf_int"] is None
    assert "no overlap" in found.plot().to_json()


def test_overlap_weights_and_a_caliper_need_only_part_of_the_arms_to_meet(linear_study):
    weight = partial(groves.propensity_weighting, **ROLES, method="overlap")
    match = partial(groves.propensity_matching, **ROLES, caliper=0.2)
    partly = linear_study(1000).with_columns(new=ARM * (pl.col("x2") > 0))
    assert balance(partly).diagnostics["overlap"] == "none"
    for effect in (weight(partly), match(partly)):
        assert abs(effect.estimate - 1) < 4 * effect.std_error < 2
    parted = linear_study(1000).with_columns(treatment=pl.col("x2") + pl.col("x3") > 0)
    assert weight(parted).diagnostics["overlap"] == "none"


def test_overlap_depends_on_the_estimand(lalonde):
    assert balance(lalonde("cps")).diagnostics["overlap"] == "good"
    assert balance(lalonde("cps"), estimand="ate").diagnostics["overlap"] == "none"


def test_many_columns_of_noise_are_no_lack_of_overlap():
    rng = np.random.default_rng(0)
    for n_rows in (12, 40, 200):
        data = pl.DataFrame(rng.normal(size=(n_rows, 1000)))
        data = data.with_columns(treatment=np.arange(n_rows) % 2, outcome=rng.normal(size=n_rows))
        assert balance(data).diagnostics["overlap"] == "good"


@pytest.mark.parametrize(("shift", "verdict"), [(10, "none"), (1, "good")])
def test_a_code_such_as_999_does_not_hide_that_the_arms_are_apart(linear_study, shift, verdict):
    coded = pl.when(pl.int_range(1000) % 50 == 0).then(999).otherwise(pl.col("x3") + shift * ARM)
    figures = balance(linear_study(1000).with_columns(x3=coded)).diagnostics
    assert figures["overlap"] == verdict
    assert verdict == "good" or figures["outside_on"] == "x3"


@pytest.mark.parametrize(("n_controls", "verdict"), [(1, "none"), (4, "none"), (30, "good")])
def test_a_few_rows_cannot_stand_for_half_an_arm(linear_study, n_controls, verdict):
    is_early = (1 - ARM).cum_sum() <= n_controls
    flag = pl.when("treatment").then(pl.col("x3") > 0).otherwise(is_early)
    assert balance(linear_study(1000).with_columns(flag=flag)).diagnostics["overlap"] == verdict


@pytest.mark.parametrize("n_levels", [60, 300])
def test_small_levels_lack_overlap_only_if_they_assign_the_treatment(linear_study, n_levels):
    codes = np.random.default_rng(0).integers(n_levels, size=1000)
    data = linear_study(1000).with_columns(postcode=codes.astype(str))
    assert balance(data).diagnostics["overlap"] == "good"
    effect = balance(data.with_columns(treatment=codes % 2))
    assert (effect.std_error, effect.diagnostics["outside_on"]) == (np.inf, "postcode")


def test_heavy_tails_and_rare_values_are_no_lack_of_overlap():
    rng = np.random.default_rng(0)
    for n_rows in [40, 100, 400] * 10:
        shape = (n_rows, 20)
        x = np.c_[rng.standard_cauchy(shape), rng.lognormal(0, 2, shape), rng.random(shape) < 0.03]
        data = pl.DataFrame(x).with_columns(
            postcode=rng.integers(n_rows // 4, size=n_rows).astype(str),
            treatment=np.arange(n_rows) < rng.integers(5, n_rows - 4),
            outcome=rng.normal(size=n_rows),
        )
        assert balance(data, estimand="ate").diagnostics["overlap"] == "good"


def test_categories_and_gaps_are_adjusted_for():
    rng = np.random.default_rng(0)
    kind, is_hidden = rng.integers(3, size=2000), rng.random(2000) < 0.4
    arms = rng.random(2000) < 0.2 + 0.3 * is_hidden + 0.3 * (kind == 1)
    columns = {
        "kind": pd.Categorical.from_codes(kind - 1, ["b", "c"]),
        "x": np.where(is_hidden, np.nan, rng.random(2000)),
        "five": 5,
        "treatment": np.where(arms, "yes", "no"),
        "outcome": 3 * is_hidden + 3 * (kind == 1) + rng.normal(size=2000),
    }
    for effect in compare(pd.DataFrame(columns), methods=QUICK[1:]).effects.values():
        assert abs(effect.estimate) < 4 * effect.std_error < 0.4
        assert effect.balance["term"].to_list() == [
            "kind=b",
            "kind=c",
            "kind is missing",
            "x",
            "x is missing",
        ]
        assert effect.treated == "yes"


def test_a_wide_frame_with_gaps_is_read_like_any_other():
    data = groves.datasets.two_clusters(80, 40, random_state=0).data.rename(
        {"x2": "^x.*$", "x3": "*"}
    )
    data = data.with_columns(pl.when(pl.col("x1") < 1).then("x1"))
    assert balance(data).to_dict() == balance(data.lazy()).to_dict()


def test_sample_weights_define_the_population(linear_study):
    data = linear_study(4000, slope=2).with_columns(
        w=pl.when(pl.col("x0") > 0).then(5).otherwise(1)
    )
    treated = data.filter("treatment")
    truth = np.average(1 + 2 * treated["x0"].to_numpy(), weights=treated["w"].to_numpy())
    found = compare(
        data,
        sample_weight="w",
        methods=["matching", "double_selection", "stable_weighting", *QUICK[-2:]],
    )
    assert list(found.skipped) == ["matching"]
    for effect in found.effects.values():
        # Unweighted, the effect is lower by 0.7.
        assert abs(effect.estimate - truth) < 4 * effect.std_error < 0.35


def test_whole_sample_weights_give_the_estimate_of_repeated_rows(linear_study):
    data, methods = (
        linear_study(),
        ["difference_in_means", "regression_adjustment", "inverse_weighting"],
    )
    counts = np.resize([1, 2, 3], data.height)
    weighted = compare(data.with_columns(w=counts), sample_weight="w", methods=methods)
    repeated = compare(data[np.arange(data.height).repeat(counts)], methods=methods)
    # The propensity's ridge follows the effective size.
    assert numbers(weighted)[:, 0] == pytest.approx(numbers(repeated)[:, 0], abs=2e-3)


def test_a_row_of_no_weight_is_as_if_absent(linear_study):
    data = linear_study().with_columns(w=1e-9 * (pl.int_range(400) >= 50))
    effect = balance(data, sample_weight="w")
    assert effect.estimate == pytest.approx(balance(data[50:].drop("w")).estimate)
    assert (len(effect.weights), effect.weights[:50].any()) == (400, False)
    assert effect.plot_overlap().to_dict()


@pytest.mark.parametrize("unit", [2.0**-600, 2.0**600])
def test_units_change_nothing(linear_study, unit):
    data = linear_study(100)
    scaled = data.with_columns(pl.col("outcome", "x0") * unit, pl.col("x1") + 1e6)
    assert numbers(compare(scaled)) / unit == pytest.approx(numbers(compare(data)), rel=1e-5)


@settings(max_examples=40)
@given(
    st.integers(0, 2**32),
    st.integers(10, 60),
    st.integers(1, 50),
    st.sampled_from(["att", "ate", "atc"]),
)
def test_small_odd_tables_give_numbers_or_a_clear_refusal(seed, n_rows, n_columns, estimand):
    rng = np.random.default_rng(seed)
    x = rng.standard_cauchy((n_rows, n_columns))
    x[:, ::2], x[:, 1::5] = x[:, ::2] > 2, x[:, 1::5].round()
    arms = np.arange(n_rows) < rng.integers(5, n_rows - 4)
    noise = rng.normal(size=n_rows)
    outcome = [noise, arms * noise, 1.0 * arms, arms + x[:, 0] + x[:, -1], noise > 0][seed % 5]
    data = pl.DataFrame(x).with_columns(a=noise[::-1].copy(), treatment=arms, outcome=outcome)
    try:
        found = compare(data, estimand=estimand)
    except ValueError as error:
        assert "Remove it from the covariates" in str(error) or "in every row" in str(error)  # noqa: PT017
        return
    for effect in found.effects.values():
        assert np.isfinite([effect.estimate, effect.diagnostics["model_std_error"]]).all()
        assert "nan" not in str(effect)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"leak": 3 - ARM}, {}, "'leak' determines the treatment"),
        ({"leak": ARM.cast(pl.String)}, {}, "'leak' determines the treatment"),
        ({"leak": pl.when(pl.col("x3") > -0.5).then(ARM)}, {}, "'leak' determines the treatment"),
        ({"leak": pl.when("treatment").then("x3")}, {}, "'leak' is missing determines"),
        ({"leak": -pl.col("outcome").exp()}, {}, "'leak' is a copy of the outcome"),
        ({"x0": 1 / (pl.col("x0") > 0)}, {}, "'x0' is infinite"),
        ({"treatment": pl.col("x3")}, {}, "more than two values"),
        ({"treatment": pl.int_range(400) < 3}, {}, "3 treated .* 397 control"),
        ({"x0": 1}, {"covariates": ["x0"]}, "Every covariate is constant"),
        ({"site": ARM}, {"clusters": "site"}, "one cluster of 'site'"),
        ({"site": pl.when(pl.col("x0") > 0).then(1)}, {"clusters": "site"}, "'site' is missing"),
        ({}, {"sample_weight": "x0"}, "'x0' is negative"),
        ({}, {"sample_weight": "outcome"}, "both the outcome and the sample_weight"),
        ({}, {"clusters": np.zeros(400)}, "clusters must be the name"),
        ({}, {"estimand": "late"}, "estimand must be"),
        ({}, {"methods": ["magic"]}, "methods must be"),
        ({}, {"methods": []}, "at least one method"),
    ],
)
def test_unusable_input_is_named(linear_study, change, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        compare(linear_study().with_columns(**change), **options)


def test_charts_hold_the_results_and_names_stay_text(linear_study):
    data = linear_study().rename({"x0": "<b>", "outcome": "<i>"})
    found = compare(data, outcome="<i>")
    effect = found["inverse_weighting"]

    def rows(chart):
        return next(iter(chart.to_dict()["datasets"].values()))

    assert [row["estimate"] for row in rows(found.plot())] == found.table["estimate"].to_list()
    assert rows(effect.plot(max_terms=2))[0]["difference"] == effect.balance["before"][0]
    assert sum(row["share"] for row in rows(effect.plot_overlap())) == pytest.approx(4)
    for page in (found._repr_html_(), effect._repr_html_()):
        assert "<b>" not in page
        assert "<i>" not in page


def test_a_skewed_covariate_does_not_give_its_tail_wild_weights():
    rng = np.random.default_rng(0)
    log_income = rng.normal(size=5000)
    is_treated = rng.logistic(size=5000) < log_income - 1
    columns = {"income": np.exp(log_income), "outcome": rng.normal(log_income)}
    effect = groves.propensity_weighting(pl.DataFrame(columns | {"treatment": is_treated}), **ROLES)
    assert abs(effect.estimate) < 3 * effect.std_error < 0.2
