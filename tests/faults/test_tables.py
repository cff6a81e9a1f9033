"""A slice of the generated tables, and the right answers to what the full run has found."""

import datetime
import inspect
import math

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import groves
from groves.causal import iterated

from .calls import CALLS
from .runner import run

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 2))
Y = X[:, 0] + RNG.normal(size=120)
STUDY = pl.DataFrame({"x": X[:, 0], "z": X[:, 1], "y": Y, "d": RNG.random(120) < 0.5})
LASSO = {"learner": "lasso", "random_state": 0}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_answers_or_refuses_clearly(name):
    assert "answered" in {run(seed, name) for seed in range(max(CALLS[name][0] // 2, 8))}


@pytest.mark.parametrize(
    ("seed", "name", "ending"),
    [
        (42028, "rank_features", "answered"),
        (48641, "double_ml", "refused"),
        (82747, "white_box", "refused"),
    ],
)
def test_rare_tables(seed, name, ending):
    assert run(seed, name) == ending


@pytest.mark.parametrize("unit", [1e-200, 1e200])
@pytest.mark.parametrize(
    "model",
    [
        groves.ElasticNet(0),
        groves.BaggedTreesRegressor(n_bags=4, random_state=0),
        groves.AdditiveGrovesRegressor(n_trees=2, leaf_fraction=0.1, n_bags=2, random_state=0),
    ],
)
def test_r_squared_is_the_same_in_any_unit(model, unit):
    expected = model.fit(X, Y).score(X, Y)
    assert model.fit(X, Y * unit).score(X, Y * unit) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: groves.ElasticNet().fit(X, np.sign(Y) * 1e308), r"y reaches 1e\+308"),
        (lambda: groves.ElasticNet(0).fit(X, Y * 1e9).predict(X * 1e305), "scores overflow"),
        (lambda: groves.ElasticNetCV(cv=3).fit(X, Y, groups=Y > 0), "groups has 2"),
        (
            lambda: groves.double_ml(
                STUDY.with_columns(pl.col("y") * 1e200, pl.col("z") * 1e-200),
                outcome="y",
                treatment="z",
                **LASSO,
            ),
            "'y' of the treatment 'z' is beyond",
        ),
        (
            lambda: groves.difference_in_means(
                STUDY.with_columns(w=np.append(1e20, np.ones(119))),
                outcome="y",
                treatment="d",
                sample_weight="w",
            ),
            "'w' is so uneven",
        ),
    ],
)
def test_what_has_no_answer_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("groups", [None, np.arange(120) // 4])
def test_a_class_rarer_than_the_folds_is_still_cross_validated(groups):
    model = groves.LogisticNetCV(cv=5, alphas=5, keep_predictions=True)
    model.fit(X, np.arange(120) % 40 == 0, groups=groups)
    assert np.isfinite(model.cv_predictions_).all()


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_band_of_a_features_effect_follows_the_unit(unit):
    def band(target):
        model = groves.BaggedTreesRegressor(n_bags=4, random_state=0).fit(STUDY["x", "z"], target)
        table = groves.feature_effect(model, STUDY, "x").table
        return (table["high"] - table["low"]).to_numpy()

    assert_allclose(band(Y * unit) / unit, band(Y), rtol=1e-4)


def test_rows_of_no_weight_need_no_covariates():
    roles, data = {"outcome": "y", "treatment": "d"}, STUDY["y", "d"]
    weighted = data.with_columns(w=np.arange(120) < 100)
    effect = groves.difference_in_means(weighted, **roles, sample_weight="w")
    assert effect.estimate == pytest.approx(
        groves.difference_in_means(data[:100], **roles).estimate
    )


def test_an_empty_category_changes_no_effect():
    data = STUDY.with_columns(empty=pl.lit(None, pl.String))
    effects = [groves.double_ml(one, outcome="y", treatment="d", **LASSO) for one in (data, STUDY)]
    assert effects[0].estimate == pytest.approx(effects[1].estimate)


def test_treated_speaks_of_the_treatments_that_have_that_level():
    data = STUDY.with_columns(drug=pl.Series(np.where(X[:, 0] + Y > 0, "a", "b")))
    roles = {"outcome": "y", "treatment": ["drug", "z", "d"], **LASSO}
    first, second = (groves.double_ml(data, treated=level, **roles) for level in "ab")
    assert [one.treated for one in first.effects.values()] == ["a", None, True]
    assert_allclose(first["drug"].estimate, -second["drug"].estimate, rtol=0.1)  # Folds differ.
    with pytest.raises(ValueError, match="treated must be one of 'a', 'b'"):
        groves.double_ml(data, treated="c", **roles)


def test_an_iteration_that_has_not_settled_gives_no_estimate(monkeypatch):
    monkeypatch.setattr(iterated, "_MAX_ITERATIONS", 1)
    with pytest.raises(ValueError, match="had not settled"):
        groves.biased_iterated_ml(STUDY, outcome="y", treatment="x", random_state=0)


def test_dates_as_classes_and_infinite_parameters_are_saved(tmp_path):
    days = [datetime.date(2020, 1, 1 + int(one > 0)) for one in Y]
    grove = groves.GradientGrovesClassifier(n_trees=1, leaf_fraction=0.5, max_score=math.inf)
    for model in (groves.LogisticNet(), grove):
        model.fit(X, days).save(tmp_path / "model")
        loaded = groves.load(tmp_path / "model")
        assert_array_equal(loaded.predict(X), model.predict(X))
        assert loaded.get_params() == model.get_params()


def test_a_single_precision_level_is_named_as_it_was_typed():
    data = STUDY.with_columns(d=np.where(STUDY["d"], 0.1, 0.3).astype(np.float32))
    assert groves.difference_in_means(data, outcome="y", treatment="d", treated=0.1).control == 0.3


@pytest.mark.parametrize("name", sorted(groves._MODULES.keys() - {"ModelFileError"}))
def test_a_public_signature_can_be_read(name):
    assert inspect.signature(getattr(groves, name)).parameters
