import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

from groves import double_ml
from groves.datasets import confounded


def test_it_equals_least_squares_on_the_residuals(study, effect):
    v = (study["treatment"] - effect.predictions["treatment"]).to_numpy()[:, None]
    w = (study["outcome"] - effect.predictions["outcome"]).to_numpy()
    (slope,), *_ = np.linalg.lstsq(v, w)
    bread = np.linalg.inv(v.T @ v)
    sandwich = bread @ v.T @ np.diag((w - slope * v[:, 0]) ** 2) @ v @ bread
    assert effect.estimate == pytest.approx(slope, rel=1e-10)
    assert effect.std_error == pytest.approx(np.sqrt(sandwich.item()), rel=1e-10)


@pytest.mark.parametrize("truth", [0.0, 2.0])
def test_intervals_cover_a_known_effect(estimate, truth):
    effects = [estimate(confounded(1000, effect=truth, random_state=seed)) for seed in range(30)]
    z = np.array([(one.estimate - truth) / one.std_error for one in effects])
    # Ignoring the confounders gives z near 12. These bounds are about four standard errors.
    assert abs(z.mean()) < 0.75
    assert 0.5 < z.std() < 1.5


def test_a_dose_has_an_effect_per_unit(estimate):
    generator = np.random.default_rng(0)
    x = generator.uniform(-2, 2, 3000)
    dose = 10 * (x**2 + generator.normal(size=len(x)))
    outcome = -0.3 * dose + 4 * np.abs(x) + generator.normal(size=len(x))
    effect = estimate(pl.DataFrame({"x": x, "treatment": dose, "outcome": outcome}))
    assert effect.treated is None
    assert abs(effect.estimate + 0.3) < 4 * effect.std_error < 0.01


def test_a_large_effect_is_not_pulled_towards_zero(study, estimate):
    effect = estimate(study.with_columns(pl.col("outcome") + 1000 * pl.col("treatment")))
    assert abs(effect.estimate - 1001) < 4 * effect.std_error < 0.5


def test_no_row_is_predicted_by_a_model_that_saw_it(estimate, study):
    noise = pl.Series(np.random.default_rng(0).normal(size=study.height))
    effect = estimate(study.with_columns(outcome=noise))
    # Four standard errors of a correlation over 600 rows.
    assert np.corrcoef(effect.predictions["outcome"], noise)[0, 1] < 0.16


def test_eligibility_for_a_401k_raises_assets(data_file):
    covariates = ["age", "inc", "educ", "fsize", "marr", "twoearn", "db", "pira", "hown"]
    data = pl.scan_parquet(data_file("pension_401k"))
    effect = double_ml(
        data, outcome="net_tfa", treatment="e401", covariates=covariates, random_state=0
    )
    # The range of published estimates; the difference in means is 19,559.
    assert 8000 < effect.estimate < 10_000
    assert 1200 < effect.std_error < 1450


def test_threads_and_frame_library_change_nothing(study, estimate, effect):
    for data, n_jobs in ((study.lazy(), 1), (pd.DataFrame(study.to_dict(as_series=False)), 3)):
        assert estimate(data, n_jobs=n_jobs).to_dict() == effect.to_dict()


@pytest.mark.parametrize("unit", [2.0**-600, 2.0**600])
def test_the_estimate_follows_the_units_of_the_outcome(study, estimate, effect, unit):
    scaled = estimate(study.with_columns(pl.col("outcome") * unit))
    assert (scaled.estimate / unit, scaled.std_error / unit) == pytest.approx(
        (effect.estimate, effect.std_error)
    )


def test_missing_covariates_are_used(estimate):
    generator = np.random.default_rng(0)
    hidden = generator.random(2000) < 0.5
    treatment = generator.random(2000) < 0.2 + 0.6 * hidden
    x = np.where(hidden, np.nan, generator.random(2000))
    outcome = 5 * hidden + generator.normal(size=2000)
    effect = estimate(pl.DataFrame({"x": x, "treatment": treatment, "outcome": outcome}))
    assert effect.n_rows == 2000
    # Ignoring whether x is missing gives 3.
    assert abs(effect.estimate) < 4 * effect.std_error < 0.3


def test_a_rare_arm_is_spread_over_the_folds(study, estimate):
    is_treated = np.arange(study.height) % 60 == 0
    folds = estimate(study.with_columns(treatment=is_treated)).predictions["fold"].to_numpy()
    assert np.bincount(folds[is_treated]).tolist() == [2] * 5


def test_extreme_propensities_are_reported_raw_and_clipped(study, estimate):
    sure = (
        pl.when(pl.col("x1").abs() > 0.5).then(pl.col("x1") > 0).otherwise(pl.col("treatment") == 1)
    )
    effect = estimate(study.with_columns(treatment=sure))
    raw, clipped = (effect.predictions[name].to_numpy() for name in ("raw_propensity", "treatment"))
    assert np.array_equal(clipped, raw.clip(0, 1))
    assert effect.diagnostics["n_clipped_propensities"] == (raw != clipped).sum() > 0
    n_extreme = ((raw < 0.01) | (raw > 0.99)).sum()
    assert effect.diagnostics["n_extreme_propensities"] == n_extreme
    assert f"{n_extreme} rows have a propensity below" in str(effect)


def test_interval_and_p_value_are_normal(effect):
    law = stats.norm(effect.estimate, effect.std_error)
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
