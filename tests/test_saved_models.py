"""Models saved by releases must open, whole, in every later one. Never rewrite these files."""

import json

import pytest
from numpy.testing import assert_allclose

import groves

from .faults.saved import MODELS, every_kind_of_column


def test_every_estimator_has_a_saved_model():
    kinds = {type(groves.load(path)).__name__ for path in MODELS.glob("*.groves")}
    assert kinds == {name for name in groves.__all__ if hasattr(getattr(groves, name), "save")}


@pytest.mark.parametrize("name", ["elastic-net-fixed", "logistic-net-fixed"])
def test_linear_format_2_opens_and_predicts_as_it_did(name):
    model = groves.load(MODELS / f"{name}-2.groves")
    expected = json.loads((MODELS / "linear-2.json").read_text())[name]
    predict = getattr(model, "decision_function", model.predict)
    assert_allclose(predict(every_kind_of_column(40)), expected, rtol=1e-12, atol=1e-12)
    assert model.alpha_ == 0.05


def test_format_1_opens_and_predicts_as_it_did():
    model = groves.load(MODELS / "additive-groves-1.groves")
    expected = json.loads((MODELS / "additive-groves-1.json").read_text())
    predicted = model.predict(every_kind_of_column(40), return_std=True)
    # Leaves are single precision, so another order of summation may move the last digits.
    assert_allclose(predicted, expected["predictions"], rtol=1e-5, atol=1e-6)
    assert (model.forbid, model.n_bags_) == ([("number", "flag")], 3)
    assert model.error_surface_["rmse"].to_list() == expected["rmse"]


@pytest.mark.parametrize("name", ["elastic-net-1", "logistic-net-1"])
def test_linear_format_1_opens_and_predicts_as_it_did(name):
    model = groves.load(MODELS / f"{name}.groves")
    expected = json.loads((MODELS / f"{name}.json").read_text())
    predict = getattr(model, "decision_function", model.predict)
    assert_allclose(predict(every_kind_of_column(40)), expected["scores"], rtol=1e-12, atol=1e-12)
    assert model.penalty_factor == {"flag": 0}
    assert model.cv_table_["loss"].to_list() == expected["losses"]


@pytest.mark.parametrize(
    "name", ["poisson-groves", "gradient-groves", "bagged-regressor", "bagged-classifier"]
)
def test_format_2_opens_and_predicts_as_it_did(name):
    model = groves.load(MODELS / f"{name}-2.groves")
    expected = json.loads((MODELS / "trees-2.json").read_text())
    predict = getattr(model, "predict_proba", model.predict)
    # Leaves are single precision.
    assert_allclose(predict(every_kind_of_column(40)), expected[name], rtol=1e-5, atol=1e-6)
    if name == "gradient-groves":
        assert (model.classes_.tolist(), model.class_weight) == (["a", "b", "c"], {"a": 2})
    if name == "bagged-classifier":
        assert model.oob_score_ == expected["oob_score"]
        assert model.oob_decision_function_.shape == (100, 2)
