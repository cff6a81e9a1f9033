"""Group effects, several treatments, and bounds for an omitted confounder."""

import datetime
import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from groves import residual_balance
from groves.data.strata import stratify


def test_groups_have_their_own_effects(linear_study, estimate):
    data = linear_study(6000, slope=1.0)
    groups = estimate(data).group_effects(data["x0"], 4)
    truths = 1 + np.sort(data["x0"]).reshape(4, -1).mean(axis=1)
    assert (np.abs(groups.table["estimate"] - truths) < 4 * groups.table["std_error"]).all()
    assert groups.table["n_rows"].to_list() == [1500] * 4
    assert groups.p_value_equal < 1e-20


def test_joint_intervals_cover_all_groups_at_once(linear_study, estimate):
    covered, alike = [], []
    for seed in range(100):
        data = linear_study(800, seed)
        groups = estimate(data, learner="lasso").group_effects(data["x2"], 8)
        intervals = [groups.conf_int(0.8, joint) for joint in (True, False)]
        covered.append([all(low < 1 < high for low, high in one) for one in intervals])
        alike.append(groups.p_value_equal > 0.2)
    together, alone = np.mean(covered, axis=0)
    # Three standard errors around 80%; eight separate intervals cover 0.8⁸ of the time.
    assert alone < 0.35 < 0.68 < together < 0.92
    assert 0.68 < np.mean(alike) < 0.92


def test_a_group_with_one_arm_gets_no_estimate(study, effect):
    lone = (study["treatment"] == 1) & (study["x5"] > 0.8)
    groups = effect.group_effects(lone)
    assert groups.table.row(1)[-5:] == (None, np.inf, 1.0, -np.inf, np.inf)
    assert "no estimate" in str(groups)
    assert groups.to_dict()["table"][1]["conf_low"] is None
    assert "no estimate" in groups.plot().to_json()


@given(
    st.lists(st.none() | st.floats(allow_nan=False) | st.sampled_from([0.0, 1.0]), min_size=1),
    st.integers(2, 6),
)
def test_ranges_keep_order_and_ties(values, n_ranges):
    strata = stratify(pl.Series(values, dtype=pl.Float64), "x", n_ranges)
    assert sorted(set(strata.codes)) == list(range(len(set(strata.labels))))
    pairs = sorted({pair for pair in zip(values, strata.codes, strict=True) if pair[0] is not None})
    assert len(pairs) == len(set(values) - {None})
    assert [code for _, code in pairs] == sorted(code for _, code in pairs)
    assert len(strata.labels) <= n_ranges + (None in values)


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (["b", None, "a"], ["a", "b", "(missing)"]),
        ([True, False], ["False", "True"]),
        ([datetime.date(2020, 1, 2), datetime.date(2020, 1, 1)], ["2020-01-01", "2020-01-02"]),
        ([1.00001, 1.00002], ["1.00001", "1.00002"]),
    ],
)
def test_groups_are_labelled_in_the_users_terms(effect, values, labels):
    assert effect.group_effects(pl.Series(values * 600)[:600]).table["group"].to_list() == labels


def test_several_treatments_are_each_net_of_the_others(estimate):
    rng = np.random.default_rng(0)
    x, shared, first, second, noise = rng.normal(size=(5, 3000))
    a, b = x + shared + first / 3, np.abs(x) + shared + second / 3
    data = pl.DataFrame({"x": x, "a": a, "b": b, "outcome": 2 * a + np.abs(x) + noise})
    effects = estimate(data, treatment=["a", "b"])
    table = effects.table
    assert (np.abs(table["estimate"] - pl.Series([2, 0])) < 4 * table["std_error"]).all()
    assert effects["b"].covariates == ("x", "a")
    # Estimates this closely tied need less widening than independent ones.
    correlation = effects.correlations[0, 1]
    margin = (table["conf_high"][0] - table["estimate"][0]) / table["std_error"][0]
    law = stats.multivariate_normal(cov=[[1, correlation], [correlation, 1]], seed=0)
    assert correlation < -0.8
    assert law.cdf([margin] * 2, lower_limit=[-margin] * 2) == pytest.approx(0.95, abs=0.004)


def test_a_bound_reaches_the_truth_at_the_real_confounders_strength(estimate):
    x, hidden, first, second = np.random.default_rng(0).normal(size=(4, 20_000))
    dose = x + hidden + 2 * first
    data = pl.DataFrame({"x": x, "treatment": dose, "outcome": dose + x + hidden + second})
    effect = estimate(data, learner="lasso")
    # It explains 1/5 of the dose. What the dose leaves of it, 4/5, stands beside noise of 1.
    found = effect.sensitivity(0.8 / 1.8, 0.2)
    assert effect.estimate == pytest.approx(1.2, abs=0.02)
    assert found.bounds[0] == pytest.approx(1, abs=0.02)


def test_a_bounds_error_is_the_jackknifes(estimate):
    """Skewed, uneven noise ties the estimate's error to that of the bias."""
    rng = np.random.default_rng(0)
    dose = rng.exponential(size=1000) - 1
    outcome = dose * rng.exponential(size=1000) + rng.normal(size=1000) / 4
    data = pl.DataFrame({"x": rng.random(1000), "treatment": dose, "outcome": outcome})
    effect = estimate(data, predictions=dict.fromkeys(("outcome", "treatment"), np.zeros(1000)))
    found = effect.sensitivity(0.5, 0.5)
    yy, yd, dd = (one.sum() - one for one in (outcome**2, outcome * dose, dose**2))
    bias = np.sqrt(0.5 * (yy - yd**2 / dd) / dd)
    errors = [np.std(yd / dd + side * bias) * np.sqrt(999) for side in (-1, 1)]
    margins = np.abs(np.subtract(found.conf_bounds, found.bounds))
    assert margins / stats.t.ppf(0.95, effect.degrees_of_freedom) == pytest.approx(errors, rel=0.1)
    assert errors[1] > 1.5 * errors[0]


@pytest.mark.parametrize("null", [0.0, 3.0])
def test_the_robustness_value_moves_a_bound_to_the_null(study, estimate, null):
    effect, side = estimate(study, n_repeats=3), int(null > 1)
    found = effect.sensitivity(null=null)
    assert effect.sensitivity(*[found.robustness_value] * 2).bounds[side] == pytest.approx(
        null, abs=1e-8
    )
    at_limit = effect.sensitivity(*[found.conf_robustness_value] * 2)
    assert at_limit.conf_bounds[side] == pytest.approx(null, abs=1e-8)
    assert effect.sensitivity(0, 0).bounds == pytest.approx([effect.estimate] * 2)


def test_contours_lie_where_the_bound_is_what_they_say(effect):
    chart = effect.sensitivity(correlation=0.5).plot().to_dict()
    points = next(rows for rows in chart["datasets"].values() if len(rows) > 100)
    for point in points[5::60]:
        found = effect.sensitivity(point["outcome"], point["treatment"], correlation=0.5)
        assert found.bounds[0] == pytest.approx(float(point["bound"]), abs=0.01)


def test_a_pickled_result_still_answers(study, effect):
    copy = pickle.loads(pickle.dumps(effect))
    assert copy.sensitivity().table.equals(effect.sensitivity().table)


def test_misuse_is_named(study, effect):
    with pytest.raises(TypeError, match=r"data\['x1'\]"):
        effect.group_effects("x1")
    with pytest.raises(ValueError, match="groups has 3 values"):
        effect.group_effects([1, 2, 3])
    with pytest.raises(ValueError, match="treatment_share"):
        effect.sensitivity(0.1, 1)
    with pytest.raises(ValueError, match="use double_ml"):
        residual_balance(study, outcome="outcome", treatment="treatment").sensitivity()


def test_equality_is_not_rejected_for_want_of_clusters(linear_study, estimate):
    def p_value(seed, n_groups):
        data = linear_study(600, seed).with_columns(site=np.arange(600) % 12)
        effect = estimate(data, clusters="site", learner="lasso")
        return effect.group_effects(data["x2"], n_groups).p_value_equal

    # At a rate of 5%, more than 5 of 40 has a chance of 1.4%.
    assert sum(p_value(seed, 4) < 0.05 for seed in range(40)) <= 5
    assert p_value(0, 15) is None
