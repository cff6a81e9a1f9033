"""Given the same folds and learners, every model gives DoubleML's figures."""

from dataclasses import replace

import doubleml
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.model_selection import KFold

from groves import double_ml

# It warns of the propensities that it clips, which these tests mean it to do, and pandas warns of
# the way that it calls `sum`.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore:Starting with pandas")

X = ["x0", "x1", "x2"]
N_ROWS = 600
FOLDS = list(KFold(4, shuffle=True, random_state=0).split(np.zeros(N_ROWS)))
FOREST = {"n_estimators": 8, "max_features": 2, "min_samples_leaf": 8, "random_state": 0}
LEARNERS = {
    "linear": (Lasso(0.05), LogisticRegression()),
    "forest": (RandomForestRegressor(**FOREST), RandomForestClassifier(**FOREST)),
}


def as_pandas(data):
    """polars' own conversion needs pyarrow, which the tests do without, as users may."""
    return pd.DataFrame(data.to_dict(as_series=False))


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x, (hidden, z1, z2, noise) = rng.normal(size=(3, N_ROWS)), rng.normal(size=(4, N_ROWS))
    offer = rng.random(N_ROWS) < expit(x[0])
    arm = rng.random(N_ROWS) < expit(1.8 * x[0] + 2 * offer + hidden - 1)
    dose = 3 * (x[1] + z1 - z2 / 2 + hidden)
    y = 50 + 7 * (arm * (1 + x[2]) + dose / 3 + np.sin(x[0]) + hidden + noise)
    flags = {"offer": offer, "arm": arm, "uptake": arm & offer, "event": y > 55}
    columns = dict(zip(X, x, strict=True)) | {name: one * 1.0 for name, one in flags.items()}
    return pl.DataFrame(columns | {"dose": dose, "z1": z1, "z2": z2, "y": y})


@pytest.fixture(params=LEARNERS)
def learners(request):
    return LEARNERS[request.param]


def theirs(model, data, treatment, *learners, outcome="y", instrument=None, **options):
    table = doubleml.DoubleMLData(as_pandas(data), outcome, treatment, X, instrument)
    fit = model(table, *learners, draw_sample_splitting=False, **options)
    return fit.set_sample_splitting(FOLDS).fit()


def ours(data, treatment, learner, **options):
    roles = {"outcome": "y", "treatment": treatment, "covariates": X}
    return double_ml(data, **roles | {"learner": learner, "folds": FOLDS} | options)


def assert_equal(effect, fit):
    found = effect.table.select("estimate", "std_error").to_numpy()
    np.testing.assert_allclose(found, np.column_stack([fit.coef, fit.se]), rtol=1e-8)


@pytest.mark.parametrize("treatment", ["dose", "arm", ["dose", "z1", "arm"]])
def test_partially_linear(data, learners, treatment):
    regressor, _ = learners
    effect = ours(data, treatment, regressor, model="partially_linear")
    assert_equal(effect, theirs(doubleml.DoubleMLPLR, data, treatment, regressor, regressor))


@pytest.mark.parametrize(("estimand", "score"), [("ate", "ATE"), ("att", "ATTE")])
@pytest.mark.parametrize("outcome", ["y", "event"])
def test_interactive(data, learners, estimand, score, outcome):
    pair = learners[outcome == "event"], learners[1]
    learner = dict(zip(("outcome", "treatment"), pair, strict=True))
    effect = ours(data, "arm", learner, estimand=estimand, outcome=outcome)
    assert effect.diagnostics["n_clipped_propensities"] > 0
    assert_equal(
        effect, theirs(doubleml.DoubleMLIRM, data, "arm", *pair, outcome=outcome, score=score)
    )


def test_the_effect_on_the_controls_mirrors_that_on_the_treated(data):
    regressor, classifier = LEARNERS["forest"]
    effect = ours(data, "arm", {"outcome": regressor, "treatment": classifier}, estimand="atc")
    mirrored = data.with_columns(arm=1 - pl.col("arm"))
    fit = theirs(doubleml.DoubleMLIRM, mirrored, "arm", regressor, classifier, score="ATTE")
    assert (-effect.estimate, effect.std_error) == pytest.approx((*fit.coef, *fit.se), rel=1e-8)


def test_the_overlap_effect_is_a_partially_linear_one(data, learners):
    def score(y, d, g_hat0, g_hat1, m_hat, smpls):
        return -((d - m_hat) ** 2), (d - m_hat) * (y - m_hat * g_hat1 - (1 - m_hat) * g_hat0)

    learner = dict(zip(("outcome", "treatment"), learners, strict=True))
    effect = ours(data, "arm", learner, estimand="ato", clip=0.01)
    table = doubleml.DoubleMLData(as_pandas(data), "y", "arm", X)
    fit = doubleml.DoubleMLIRM(table, *learners, score=score, draw_sample_splitting=False)
    fit._sensitivity_implemented = False
    assert_equal(effect, fit.set_sample_splitting(FOLDS).fit())


@pytest.mark.parametrize("instrument", ["z1", ["z1", "z2"]])
def test_partially_linear_with_instruments(data, learners, instrument):
    fit = theirs(doubleml.DoubleMLPLIV, data, "dose", *[learners[0]] * 3, instrument=instrument)
    assert_equal(ours(data, "dose", learners[0], instrument=instrument), fit)


@pytest.mark.parametrize("treatment", ["arm", "uptake"])
def test_the_local_effect(data, learners, treatment):
    regressor, classifier = learners
    subgroups = {"always_takers": treatment == "arm", "never_takers": True}
    trio = (regressor, classifier, classifier)
    fit = theirs(
        doubleml.DoubleMLIIVM, data, treatment, *trio, instrument="offer", subgroups=subgroups
    )
    learner = {"outcome": regressor, "treatment": classifier, "instrument": classifier}
    effect = ours(data, treatment, learner, instrument="offer")
    assert_equal(effect, fit)
    # Its interval uses the normal distribution, and does not centre the score.
    (robust,) = fit.robust_confset()
    assert replace(effect, degrees_of_freedom=None).conf_int() == pytest.approx(robust, rel=0.02)


@pytest.mark.parametrize("model", [doubleml.DoubleMLPLR, doubleml.DoubleMLIRM])
def test_clusters(data, learners, model):
    data = data.with_columns(site=np.random.default_rng(0).permutation(N_ROWS) ** 2 % 601 % 40)
    table = doubleml.DoubleMLData(as_pandas(data), "y", "arm", X, cluster_cols="site")
    fit = model(table, *learners, n_folds=4).fit()
    learner = dict(zip(("outcome", "treatment"), learners, strict=True))
    name = "partially_linear" if model is doubleml.DoubleMLPLR else "interactive"
    assert_equal(ours(data, "arm", learner, clusters="site", folds=fit.smpls[0], model=name), fit)


def test_two_way_folds_give_the_same_estimate(data):
    data = data.with_columns(firm=np.arange(N_ROWS) % 24, year=np.arange(N_ROWS) // 25)
    table = doubleml.DoubleMLData(as_pandas(data), "y", "dose", X, cluster_cols=["firm", "year"])
    fit = doubleml.DoubleMLPLR(table, Lasso(0.05), Lasso(0.05), n_folds=3).fit()
    effect = ours(data, "dose", Lasso(0.05), clusters=("firm", "year"), folds=fit.smpls[0])
    assert effect.estimate == pytest.approx(fit.coef[0], rel=1e-8)


@pytest.mark.parametrize("estimand", ["partially_linear", "ate", "att"])
def test_bounds_for_an_omitted_confounder(data, estimand):
    pair = Lasso(0.05), LogisticRegression(alpha=100)
    learner = dict(zip(("outcome", "treatment"), pair, strict=True))
    if estimand == "partially_linear":
        fit, options = theirs(doubleml.DoubleMLPLR, data, "arm", *pair), {"model": estimand}
    else:
        score = {"ate": "ATE", "att": "ATTE"}[estimand]
        fit, options = theirs(doubleml.DoubleMLIRM, data, "arm", *pair, score=score), {}
    effect = ours(data, "arm", learner, estimand=estimand, **options)
    found = effect.sensitivity(0.05, 0.02, correlation=0.8, null=1)
    expected = fit.sensitivity_analysis(0.05, 0.02, 0.8, null_hypothesis=1.0).sensitivity_params
    assert found.bounds == pytest.approx([end[0] for end in expected["theta"].values()], rel=1e-8)
    # Its search stops at 1e-5.
    assert found.robustness_value == pytest.approx(expected["rv"][0], abs=1e-4)


def test_group_effects(data, learners):
    learner = dict(zip(("outcome", "treatment"), learners, strict=True))
    table = ours(data, "arm", learner).group_effects(data["x2"] > 0).table
    groups = as_pandas(data.select(low=pl.col("x2") <= 0, high=pl.col("x2") > 0))
    expected = theirs(doubleml.DoubleMLIRM, data, "arm", *learners).gate(groups).summary
    np.testing.assert_allclose(table["estimate", "std_error"], expected[["coef", "std err"]], 1e-8)
