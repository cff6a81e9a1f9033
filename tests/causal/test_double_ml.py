import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

from groves import biased_iterated_ml, double_ml
from groves.datasets import confounded, observational

MODELS = ["interactive", "partially_linear"]
PENSION = ["age", "inc", "educ", "fsize", "marr", "twoearn", "db", "pira", "hown"]


def assert_near(effect, truth, precision):
    assert abs(effect.estimate - truth) < 4 * effect.std_error < precision


@pytest.mark.parametrize("weighted", [False, True])
def test_the_partially_linear_effect_is_least_squares_on_residuals(study, estimate, weighted):
    weights = np.random.default_rng(0).uniform(0.2, 3, study.height) ** weighted
    effect = estimate(study.with_columns(w=weights), model="partially_linear", sample_weight="w")
    v, w = (
        (study[name] - effect.predictions[name]).to_numpy() for name in ("treatment", "outcome")
    )
    (slope,), *_ = np.linalg.lstsq((v * weights**0.5)[:, None], w * weights**0.5)
    std_error = np.linalg.norm(weights * v * (w - slope * v)) / (weights @ v**2)
    assert (effect.estimate, effect.std_error) == pytest.approx((slope, std_error), rel=1e-10)


def test_the_default_for_two_arms_is_the_doubly_robust_mean(study, effect):
    y, d = study["outcome"].to_numpy(), study["treatment"].to_numpy()
    g0, g1, e = effect.predictions["outcome_0", "outcome_1", "propensity"].to_numpy().T
    scores = g1 - g0 + d * (y - g1) / e - (1 - d) * (y - g0) / (1 - e)
    assert effect.estimand == "ate"
    assert (effect.estimate, effect.std_error) == pytest.approx(
        (scores.mean(), stats.sem(scores, ddof=0))
    )


@pytest.mark.parametrize(
    ("design", "shape", "options"),
    [
        ("dose", (500, 6), {}),
        ("sparse", (200, 250), {}),
        ("weak_overlap", (500, 4), {}),
        ("clusters", (600, 4), {"clusters": "cluster"}),
        ("uneven_noise", (500, 4), {}),
        ("instrument", (600, 4), {"instrument": "instrument"}),
        ("non-linear", (600,), {}),
        ("non-linear", (600,), {"model": "partially_linear"}),
        ("non-linear", (600,), {"learner": "groves"}),
        ("dose", (500, 6), {"learner": "forest"}),
        ("sparse", (200, 250), {"learner": "lasso"}),
    ],
)
def test_intervals_cover_a_known_effect(estimate, design, shape, options):
    def draw(seed):
        if design == "non-linear":
            return confounded(*shape, effect=0.5, random_state=seed)
        return observational(design, *shape, random_state=seed)

    effects = [estimate(draw(seed), random_state=seed, **options) for seed in range(30)]
    z = np.array([(one.estimate - 0.5) / one.std_error for one in effects])
    # Ignoring the confounders gives z of 4 to 12. These bounds are about four standard errors.
    assert abs(z.mean()) < 0.75
    assert 0.5 < z.std() < 1.5


def test_each_estimand_is_its_own_groups_average(estimate):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 20_000)
    chances, gains = expit(x), 2 * x + x**2
    treated = rng.random(len(x)) < chances
    outcome = np.abs(x) + treated * gains + rng.normal(size=len(x))
    data = pl.DataFrame({"x": x, "treatment": treated, "outcome": outcome})
    shares = {"ate": None, "att": chances, "atc": 1 - chances, "ato": chances * (1 - chances)}
    for estimand, weights in shares.items():
        assert_near(estimate(data, estimand=estimand), np.average(gains, weights=weights), 0.2)


@pytest.mark.parametrize("learner", ["auto", "groves", "forest", "lasso"])
@pytest.mark.parametrize("model", MODELS)
def test_a_binary_outcome_gives_a_difference_in_risk(estimate, learner, model):
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000)
    treated = rng.random(len(x)) < expit(0.7 * x)
    risks = 0.1 + 0.5 * expit(x) + 0.2 * treated
    data = pl.DataFrame({"x": x, "treatment": treated, "outcome": rng.random(len(x)) < risks})
    effect = estimate(data, learner=learner, model=model)
    assert_near(effect, 0.2, 0.1)
    words = pl.when("outcome").then(pl.lit("Yes")).otherwise(pl.lit("no")).alias("outcome")
    assert (
        estimate(data.with_columns(words), learner=learner, model=model).estimate == effect.estimate
    )


@pytest.mark.parametrize("n_events", [1, 3, 12])
def test_a_rare_outcome_has_a_small_effect(study, estimate, n_events):
    effect = estimate(study.with_columns(outcome=pl.int_range(pl.len()) < n_events))
    assert abs(effect.estimate) < 3 * effect.std_error < 0.1


def test_a_dose_has_an_effect_per_unit(estimate):
    generator = np.random.default_rng(0)
    x = generator.uniform(-2, 2, 3000)
    dose = 10 * (x**2 + generator.normal(size=len(x)))
    outcome = -0.3 * dose + 4 * np.abs(x) + generator.normal(size=len(x))
    effect = estimate(pl.DataFrame({"x": x, "treatment": dose, "outcome": outcome}))
    assert (effect.treated, effect.estimand) == (None, "partially_linear")
    assert_near(effect, -0.3, 0.01)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("learner", ["auto", "groves"])
def test_a_large_effect_is_not_pulled_towards_zero(study, estimate, model, learner):
    data = study.with_columns(pl.col("outcome") + 1000 * pl.col("treatment"))
    assert_near(estimate(data, model=model, learner=learner), 1001, 0.6)


@pytest.mark.parametrize("learner", ["auto", "groves", "forest", "lasso"])
def test_no_row_is_predicted_by_a_model_that_saw_it(estimate, learner):
    data = observational("dose", 600, 60, random_state=0)
    noise = pl.Series(np.random.default_rng(1).normal(size=data.height))
    effect = estimate(data.with_columns(outcome=noise), learner=learner)
    # Four standard errors of a correlation over 600 rows.
    assert np.corrcoef(effect.predictions["outcome"], noise)[0, 1] < 0.16


def test_a_bend_is_found_among_many_covariates(estimate):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 800))
    dose = 2 * np.abs(x[:, 400]) + rng.normal(size=600)
    outcome = 2 * np.abs(x[:, 400]) + x[:, 7] + rng.normal(size=600)
    # A lasso sees no confounder here, and gives 0.6.
    assert_near(estimate(pl.DataFrame(x).with_columns(treatment=dose, outcome=outcome)), 0, 0.2)


@pytest.mark.parametrize(
    ("options", "references"),
    [
        ({}, (8400, 7918)),
        ({"estimand": "att"}, (11_096, 10_100)),
        ({"model": "partially_linear"}, (9459, 8717)),
        ({"treatment": "p401", "instrument": "e401"}, (12_187, 11_354)),
        ({"learner": "lasso"}, (8400, 7918)),
    ],
)
def test_eligibility_for_a_401k_raises_assets(data_file, options, references):
    """The references are DoubleML's, with a lasso and with forests."""
    roles = {"outcome": "net_tfa", "treatment": "e401", "covariates": PENSION}
    effect = double_ml(
        pl.scan_parquet(data_file("pension_401k")), random_state=0, **roles | options
    )
    assert all(abs(effect.estimate - one) < effect.std_error < 1750 for one in references)


@pytest.mark.parametrize(
    ("options", "reference"),
    [({}, -0.078), ({"estimand": "att"}, -0.073), ({"model": "partially_linear"}, -0.072)],
)
def test_a_bonus_shortens_unemployment(data_file, options, reference):
    data = pl.read_parquet(data_file("pennsylvania_bonus")).filter(pl.col("tg").is_in([0, 4]))
    data = data.with_columns(pl.col("inuidur1").log()).drop("inuidur2")
    effect = double_ml(data, outcome="inuidur1", treatment="tg", random_state=0, **options)
    assert abs(effect.estimate - reference) < effect.std_error < 0.04


def test_threads_and_frame_library_change_nothing(study, estimate, effect):
    for data, n_jobs in ((study.lazy(), 1), (pd.DataFrame(study.to_dict(as_series=False)), 3)):
        assert estimate(data, n_jobs=n_jobs).to_dict() == effect.to_dict()


@settings(max_examples=10)
@given(st.integers(-600, 600), st.integers(-300, 300), st.integers(-900, 900))
def test_the_estimate_follows_the_units(estimate, outcome_power, dose_power, covariate_power):
    data = observational("dose", 200, 4, random_state=0)
    units = {"outcome": outcome_power, "treatment": dose_power, "x1": covariate_power}
    scaled = estimate(data.with_columns(pl.col(name) * 2.0**power for name, power in units.items()))
    plain, unit = estimate(data), 2.0 ** (outcome_power - dose_power)
    assert (scaled.estimate / unit, scaled.std_error / unit) == pytest.approx(
        (plain.estimate, plain.std_error)
    )


@pytest.mark.parametrize("learner", ["auto", "groves", "forest", "lasso"])
def test_missing_covariates_are_used(estimate, learner):
    generator = np.random.default_rng(0)
    hidden = generator.random(2000) < 0.5
    treatment = generator.random(2000) < 0.2 + 0.6 * hidden
    x = np.where(hidden, np.nan, generator.random(2000))
    outcome = 5 * hidden + generator.normal(size=2000)
    effect = estimate(
        pl.DataFrame({"x": x, "treatment": treatment, "outcome": outcome}), learner=learner
    )
    assert effect.n_rows == 2000
    # Ignoring whether x is missing gives 3.
    assert_near(effect, 0, 0.3)


def test_infinite_values_and_many_levels_are_used(estimate):
    rng = np.random.default_rng(0)
    site, x = rng.integers(150, size=6000), rng.normal(size=6000)
    risk = rng.uniform(-1.5, 1.5, 150)[site] + (x > 1.5)
    treated = rng.random(6000) < expit(risk)
    columns = {"site": site.astype(str), "x": np.where(x > 1.5, np.inf, x), "treatment": treated}
    data = pl.DataFrame(columns | {"outcome": rng.normal(risk)})
    assert_near(estimate(data), 0, 0.2)
    with pytest.raises(ValueError, match="'x' is infinite"):
        estimate(data, learner="lasso")


def test_sample_weights_stand_for_a_population(estimate):
    data = observational("uneven_noise", 6000, 4, random_state=0)
    weights = np.where(data["x2"] > 0, 3.0, 1.0)
    truth = 0.5 + np.average(data["x2"], weights=weights)
    assert_near(estimate(data.with_columns(w=weights), sample_weight="w"), truth, 0.25)


def test_rows_of_no_weight_count_for_nothing(study, estimate):
    weighted = study.with_columns(w=pl.int_range(pl.len()) % 3 > 0)
    effect = estimate(weighted, sample_weight="w")
    assert effect.estimate == estimate(weighted.filter("w").drop("w")).estimate
    assert effect.predictions["outcome"].is_null().equals(~weighted["w"])


def test_repeats_are_pooled_by_their_median(study, estimate, effect):
    pooled = estimate(study, n_repeats=5)
    estimates = pooled.diagnostics["estimates"]
    assert estimates[0] == effect.estimate
    assert len(set(estimates)) == 5
    assert pooled.estimate == pytest.approx(np.median(estimates))
    unit = pooled.evidence.unit
    errors = np.array([np.linalg.norm(split.influences) * unit for split in pooled.evidence.splits])
    variances = errors**2 + (estimates - np.median(estimates)) ** 2
    assert pooled.std_error == pytest.approx(np.sqrt(np.median(variances)))


@pytest.mark.parametrize("estimand", ["ate", "att"])
def test_extreme_propensities_are_reported_raw_and_clipped(estimate, estimand):
    effect = estimate(observational("weak_overlap", 1000, 4, random_state=0), estimand=estimand)
    raw, clipped = effect.predictions["raw_propensity", "propensity"].to_numpy().T
    assert effect.diagnostics["n_clipped_propensities"] == (raw != clipped).sum() > 0
    assert clipped.max() < 0.99 < raw.max()
    # The effect on the treated never divides by a small propensity.
    assert (clipped.min() == raw.min()) == (estimand == "att")
    n_extreme = ((raw < 0.01) | (raw > 0.99)).sum()
    assert effect.diagnostics["n_extreme_propensities"] == n_extreme
    assert f"{n_extreme} rows have a propensity below" in str(effect)


def test_the_weights_balance_the_arms(linear_study, estimate):
    data = linear_study(4000)
    effect = estimate(data)
    signed = np.where(data["treatment"], effect.weights, -effect.weights)
    spread = np.sqrt(data.group_by("treatment").agg(pl.col("x0").var(ddof=0))["x0"].mean())
    _, before, after = effect.balance.row(0)
    assert after == pytest.approx(signed @ data["x0"].to_numpy() / spread)
    assert abs(after) < 0.05 < 0.4 < before
    assert effect.diagnostics["overlap"] == "good"


def test_arms_that_do_not_overlap_get_no_interval(study, estimate):
    sure = pl.when(pl.col("x1") > 0.2).then(1).otherwise("treatment")
    data = study.with_columns(treatment=sure)
    effect = estimate(data)
    assert (effect.diagnostics["outside_on"], effect.conf_int()) == ("x1", (-np.inf, np.inf))
    assert_near(
        estimate(data, estimand="ato"), np.nan_to_num(estimate(data, estimand="atc").estimate), 0.7
    )


def test_interval_and_p_value_follow_students_t(effect):
    law = stats.t(effect.degrees_of_freedom, effect.estimate, effect.std_error)
    assert effect.conf_int(0.8) == pytest.approx(law.interval(0.8))
    assert effect.p_value == pytest.approx(2 * law.cdf(0), rel=1e-9, abs=0)
    assert effect.table.select("conf_low", "conf_high").row(0) == effect.conf_int()
    with pytest.raises(ValueError, match="level"):
        effect.conf_int(95)


def test_the_result_is_frozen(effect):
    with pytest.raises(AttributeError):
        effect.estimate = 0


def test_column_names_stay_text_in_a_notebook(study, estimate):
    page = estimate(study.rename({"x1": "<b>", "outcome": "<i>"}), outcome="<i>")._repr_html_()
    assert "<b>" not in page
    assert "<i>" not in page
    assert "&lt;b&gt;" in page


def test_the_iterated_estimator_reaches_its_fixed_point():
    data = observational("dose", random_state=0)
    x, d, y = (data.select(name).to_numpy() for name in ("^x.*$", "treatment", "outcome"))
    theta = 0.0
    for _ in range(200):
        fitted = Ridge(1000).fit(x, y - theta * d).predict(x).reshape(-1, 1)
        theta = np.sum(d * (y - fitted)) / np.sum(d * d)
    effect = biased_iterated_ml(data, outcome="outcome", treatment="treatment", learner=Ridge(1000))
    assert effect.estimate == pytest.approx(theta, abs=0.1 * effect.std_error)
    assert effect.estimate > 0.5 + 3 * effect.std_error
    assert "biased" in str(effect)


@pytest.mark.parametrize("learner", ["forest", "lasso", "groves"])
def test_the_iterated_estimator_takes_our_learners(learner):
    data = observational("dose", 300, 4, effect=3, random_state=0)
    roles = {"outcome": "outcome", "treatment": "treatment"}
    effect = biased_iterated_ml(data, **roles, learner=learner, random_state=0)
    assert effect.estimate == pytest.approx(3, abs=0.3)


def test_the_iterated_estimator_refuses_a_learner_that_interpolates(study):
    with pytest.raises(ValueError, match="reproduces its training rows"):
        biased_iterated_ml(
            study, outcome="outcome", treatment="treatment", learner=DecisionTreeRegressor()
        )


def test_an_arm_without_events_is_not_taken_to_have_none(estimate):
    rows = np.arange(3000)
    columns = {"x": np.sin(rows), "treatment": rows % 30 == 0, "outcome": rows % 100 == 1}
    # No event in 100 treated rows is what a common rate of 1% gives a third of the time.
    assert estimate(pl.DataFrame(columns)).p_value > 0.1
