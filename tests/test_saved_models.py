"""Models saved by releases must open, whole, in every later one. Never rewrite these files."""

import datetime
import json
from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_allclose

import groves

MODELS = Path(__file__).parent / "models"


def every_kind_of_column(n_rows):
    row = pl.int_range(n_rows)
    return pl.select(
        number=pl.when(row % 7 > 0).then((row * 37 % 101) / 10),
        flag=row % 3 == 0,
        narrow=(row % 5).cast(pl.String),
        wide=(row % 300).cast(pl.String),
        day=pl.lit(datetime.date(2020, 1, 1)) + pl.duration(days=row * 13 % 400),
        large=2**60 + row * 17 % 29,
    )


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
