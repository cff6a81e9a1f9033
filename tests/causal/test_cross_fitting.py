"""Folds, clusters and learners from outside."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from groves import GradientGrovesClassifier, double_ml
from groves.causal.cohort import Cohort
from groves.causal.dml.splits import make_split
from groves.data.study import Roles, read_study

ROWS = np.arange(600)


def two_way_panel(seed, size=24):
    rng = np.random.default_rng(seed)
    firm, year = np.divmod(np.arange(size**2), size)

    def shock():
        return rng.normal(size=size)[firm] + rng.normal(size=size)[year] + rng.normal(size=size**2)

    x, dose = shock(), shock()
    columns = {"x": x, "treatment": x + dose, "outcome": x + dose + x + shock()}
    return pl.DataFrame(columns | {"firm": firm, "year": year})


def test_a_rare_arm_is_spread_over_the_folds(study, estimate):
    is_treated = ROWS % 60 == 0
    folds = estimate(study.with_columns(treatment=is_treated)).predictions["fold"].to_numpy()
    assert np.bincount(folds[is_treated]).tolist() == [2] * 5


@settings(max_examples=25)
@given(st.integers(0, 2), st.integers(2, 6), st.integers(0, 1000))
def test_no_fold_trains_on_what_it_holds_out(n_ways, n_folds, seed):
    data = two_way_panel(seed, 12).sample(fraction=0.7, seed=seed)
    names = ["firm", "year"][:n_ways]
    roles = Roles("outcome", "treatment", ["x"]).extended(names or None)
    folds = make_split(Cohort.prepare(read_study(data, roles)), None, n_folds, seed)
    assert sorted(np.concatenate([fold.held_out for fold in folds])) == list(range(data.height))
    for fold in folds:
        for units in (
            *data[names].to_numpy().T.reshape(n_ways, data.height),
            np.arange(data.height),
        ):
            assert not set(units[fold.training]) & set(units[fold.held_out])


def test_the_forms_of_given_folds_agree(study, estimate):
    labels = ROWS % 4
    pairs = [(np.flatnonzero(labels != k), np.flatnonzero(labels == k)) for k in range(4)]
    effect = estimate(study, folds=labels)
    assert effect.predictions["fold"].to_list() == labels.tolist()
    assert estimate(study.with_columns(k=labels), folds="k").to_dict() == effect.to_dict()
    assert estimate(study, folds=pairs).estimate == effect.estimate
    assert estimate(study, folds=KFold(3).split(ROWS)).diagnostics["n_folds"] == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": ROWS * 0}, "from 2 to 100 folds; got 1"),
        ({"folds": ROWS}, "from 2 to 100 folds; got 600"),
        ({"folds": ROWS[:7]}, "7 values"),
        ({"folds": 5}, "folds must name a column"),
        ({"folds": [(ROWS[:300], ROWS[300:])] * 2}, "hold out each row once"),
        ({"folds": [(ROWS, ROWS[:300]), (ROWS, ROWS[300:])]}, "trains on a row that it holds out"),
        ({"folds": [(ROWS, ROWS + 1)] * 2}, "folds must give pairs"),
        ({"folds": ROWS % 3, "clusters": "site"}, "trains on a cluster of 'site'"),
        ({"folds": "arm"}, "'treatment' does not vary among"),
        ({"folds": ROWS % 3, "n_repeats": 2}, "cannot be combined"),
        ({"clusters": ["site", "arm", "x1"]}, "from 1 to 2 columns"),
        ({"clusters": "arm"}, "in one cluster of 'arm'"),
        ({"learner": {"propensity": "lasso"}}, "key of learner"),
        ({"learner": LinearRegression}, "an instance"),
        ({"learner": LogisticRegression()}, "cannot predict the outcome"),
        ({"learner": {"treatment": LinearSVC()}}, "no predict_proba"),
        ({"predictions": {"outcome": ROWS}}, "this model takes 'outcome_0', 'outcome_1'"),
        ({"predictions": {"treatment": ROWS[:7]}}, r"predictions\['treatment'\] has 7 values"),
        ({"predictions": {"treatment": ROWS}}, "must be chances"),
        ({"predictions": ROWS}, "frame, or a dict"),
        ({"model": "partially_linear", "estimand": "att"}, "estimand must be"),
        ({"treatment": "x5", "model": "interactive"}, "'x5' has more than two values"),
        ({"treatment": "x5", "estimand": "ate"}, "'x5' has more than two values"),
        ({"treatment": ["x5", "x4"], "instrument": "x3"}, "single treatment"),
        ({"instrument": "treatment"}, "both the treatment and the instrument"),
        ({"clip": 0.7}, "clip"),
        ({"calibrate": "yes"}, "calibrate"),
    ],
)
def test_bad_arguments_are_named(study, estimate, options, message):
    data = study.with_columns(site=ROWS // 10, arm="treatment")
    with pytest.raises((TypeError, ValueError), match=message):
        estimate(data, covariates=["x1", "x2"], **options)


def test_the_two_way_variance_adds_both_ways_less_their_cells(estimate):
    data = two_way_panel(0)
    effect = estimate(data, clusters=["firm", "year"], learner="lasso", n_folds=3)
    v, w = ((data[name] - effect.predictions[name]).to_numpy() for name in ("treatment", "outcome"))
    influences = v * (w - effect.estimate * v) / (v @ v)
    firm, year = data["firm", "year"].to_numpy().T
    are_tied = (firm == firm[:, None]) | (year == year[:, None])
    assert effect.std_error == pytest.approx(np.sqrt(influences @ are_tied @ influences))
    assert "in 24 by 24 clusters" in str(effect)


def test_two_way_intervals_cover_where_plain_ones_do_not(estimate):
    def coverage(**options):
        common = {"covariates": ["x"], "learner": "lasso"}
        effects = [estimate(two_way_panel(seed), **common, **options) for seed in range(60)]
        return np.mean([low < 1 < high for low, high in (one.conf_int() for one in effects)])

    assert coverage() < 0.75 < 0.85 < coverage(clusters=["firm", "year"])


@pytest.mark.parametrize("model", ["interactive", "partially_linear"])
def test_a_results_predictions_give_it_again(study, estimate, model):
    effect = estimate(study, model=model)
    again = estimate(study, model=model, predictions=effect.predictions, random_state=1)
    assert (again.estimate, again.std_error) == pytest.approx((effect.estimate, effect.std_error))
    assert again.diagnostics["outcome_learner"] == "given"


def test_a_known_propensity_is_used_as_it_is(study, estimate):
    effect = estimate(study, predictions={"treatment": np.full(600, 0.5)})
    assert set(effect.predictions["propensity"]) == {0.5}
    assert effect.diagnostics["outcome_learner"] == "auto"


def test_calibration_repairs_overconfident_propensities(linear_study, estimate):
    data = linear_study(4000)
    log_odds = (0.6 * data["x0"] - 0.4 * data["x1"] - 0.4).to_numpy()
    given = {"treatment": 1 / (1 + np.exp(-3 * log_odds))}
    chances = estimate(data, predictions=given, calibrate=True).predictions["propensity"]
    assert np.abs(chances - 1 / (1 + np.exp(-log_odds))).to_numpy().mean() < 0.02


def test_an_unseeded_learner_is_seeded_and_left_unfitted(study, estimate):
    learner = make_pipeline(StandardScaler(), ExtraTreesRegressor(5, min_samples_leaf=20))
    first, again, other = (
        estimate(study, learner=learner, folds=ROWS % 3, random_state=seed) for seed in (1, 1, 2)
    )
    assert first.estimate == again.estimate != other.estimate
    assert learner[-1].random_state is None
    assert not hasattr(learner[-1], "estimators_")


def test_outside_learners_get_levels_gaps_and_weights(study, estimate):
    weights, kinds = 1.0 + ROWS % 5, np.array(["a", "b", "c"])[ROWS // 7 % 3]
    data = study.with_columns(kind=kinds, w=weights, x1=pl.when(pl.col("x4") > 0).then("x1"))
    options = {"model": "partially_linear", "sample_weight": "w", "folds": ROWS % 2}
    effect = estimate(data, covariates=["x1", "kind"], learner=LinearRegression(), **options)
    x1 = data["x1"].to_numpy()
    x = np.column_stack([np.nan_to_num(x1), np.isnan(x1), kinds == "a", kinds == "b"])
    model = LinearRegression().fit(x[::2], data["outcome"][::2], weights[::2])
    np.testing.assert_allclose(effect.predictions["outcome"][1::2], model.predict(x[1::2]))


def test_our_own_estimators_serve_as_learners(study, estimate, effect):
    learner = GradientGrovesClassifier(n_trees=4, leaf_fraction=0.2, n_bags=4, progress=False)
    mixed = estimate(study, learner={"treatment": learner}, n_folds=2)
    assert mixed.estimate == pytest.approx(effect.estimate, abs=3 * effect.std_error)


class Broken(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.full(len(X), np.nan)


def test_a_learner_that_predicts_nan_is_named(study, estimate):
    with pytest.raises(ValueError, match=r"learner Broken .* the outcome in fold 1"):
        estimate(study, learner={"outcome": Broken()})


def levels_study(n_levels, size, seed=0):
    rng = np.random.default_rng(seed)
    unit = np.repeat(np.arange(n_levels), size)
    own, (x, first, second) = rng.normal(size=n_levels)[unit], rng.normal(size=(3, len(unit)))
    dose = own + x / 2 + first
    columns = {
        "unit": unit,
        "x": x + own,
        "treatment": dose,
        "outcome": dose + 3 * own + x + second,
    }
    return pl.DataFrame(columns)


@pytest.mark.parametrize("learner", ["auto", "lasso", "groves"])
def test_a_confounder_of_many_levels_is_adjusted_for(estimate, learner):
    effect = estimate(levels_study(1000, 10).cast({"unit": pl.String}), learner=learner)
    assert abs(effect.estimate - 1) < 3 * effect.std_error < 0.04


@pytest.mark.parametrize("size", [2, 10])
def test_a_panels_units_are_clusters_and_covariates_at_once(estimate, size):
    data = levels_study(4000 // size, size)
    effect = estimate(data, clusters="unit", covariates=["x", "unit"])
    copied = estimate(data.with_columns(name=pl.col("unit").cast(pl.String)), clusters="unit")
    assert abs(effect.estimate - 1) < 3 * effect.std_error < 0.1
    assert (copied.estimate, copied.std_error) == (effect.estimate, effect.std_error)
    with pytest.raises(ValueError, match="whole levels of the covariate 'unit'"):
        estimate(data, clusters="unit", covariates=["x", "unit"], folds=data["unit"] % 5)


def test_two_periods_need_no_clusters_to_adjust_for_the_unit(estimate):
    rng, unit = np.random.default_rng(0), np.arange(2000) // 2
    trait = rng.normal(size=1000)[unit]
    dose = trait + rng.normal(size=2000)
    columns = {"treatment": dose, "outcome": dose + 2 * trait + rng.normal(size=2000)}
    effect = estimate(pl.DataFrame(columns | {"unit": unit.astype(str)}))
    assert abs(effect.estimate - 1) < 3 * effect.std_error < 0.12


def test_a_trait_of_randomised_clusters_is_no_copy_of_the_treatment(estimate):
    site = ROWS // 30
    for seed in range(12):
        rng = np.random.default_rng(seed)
        columns = {"site": site, "size": rng.normal(size=20)[site], "treatment": site % 2}
        data = pl.DataFrame(columns | {"outcome": rng.normal(size=600)})
        assert abs(estimate(data, clusters="site", learner="lasso").estimate) < 0.5


def test_no_column_of_predictions_is_ignored_unawares(study, estimate):
    halves = np.full(600, 0.5)
    effect = estimate(study, predictions=pl.DataFrame({"propensity": halves, "id": ROWS}))
    assert effect.estimate == estimate(study, predictions={"treatment": halves}).estimate
    with pytest.raises(ValueError, match="has 'outcome', but this model takes"):
        estimate(study, predictions=pl.DataFrame({"treatment": halves, "outcome": halves}))


def test_a_smooth_surface_learns_a_slanting_wave_that_trees_miss():
    generator = np.random.default_rng(0)
    x, d = generator.normal(size=(4, 600)), generator.normal(size=600)
    wave = np.sin(2 * x[0] + 2 * x[1])
    data = pl.DataFrame(x.T).with_columns(d=d, y=wave + generator.normal(size=600) / 4)

    def error(learner):
        fit = double_ml(data, outcome="y", treatment="d", learner=learner, random_state=0)
        return np.mean((fit.predictions["outcome"].to_numpy() - wave) ** 2)

    assert error("auto") < 0.5 * error("groves")
