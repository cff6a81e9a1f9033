import sys

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

import groves

from .export_cases import CLOSE, KINDS, fit, format_1_case, mixed, mixed_case, random_cases

NANOSECONDS = {pl.Date: 86_400 * 10**9, pl.Datetime("ns"): 1}


def run(proto, inputs):
    onnx.checker.check_model(proto, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    return session.run(None, inputs)


def feed(proto, X):
    """Inputs as the documentation describes them, made without groves."""
    inputs = {}
    for entry, column in zip(proto.graph.input, X, strict=False):
        element = entry.type.tensor_type.elem_type
        values = column.to_physical().to_list()
        if element == onnx.TensorProto.STRING:
            inputs[entry.name] = np.array([value or "" for value in values], object)
            continue
        unit, origin = NANOSECONDS.get(column.dtype, 1), int(entry.name.partition(" - ")[2] or 0)
        dtype, missing = (
            (np.int64, -(2**63)) if element == onnx.TensorProto.INT64 else (np.float64, np.nan)
        )
        numbers = [missing if value is None else value * unit - origin for value in values]
        inputs[entry.name] = np.array(numbers, dtype)
    return inputs


def check(model, X):
    proto = model.to_onnx()
    outputs = run(proto, feed(proto, X))
    if not hasattr(model, "classes_"):
        assert_allclose(outputs[0], model.predict(X), **CLOSE, strict=True)
        return
    labels, probabilities = outputs
    assert_allclose(probabilities, model.predict_proba(X), **CLOSE, strict=True)
    assert_array_equal(labels, model.classes_[probabilities.argmax(axis=1)])


@pytest.mark.parametrize("kind", KINDS)
def test_predictions_match_for_every_estimator_and_column(kind, tmp_path):
    model, X, rows = mixed_case(kind)
    check(model, pl.concat([X, rows]))
    model.save(tmp_path / "model")
    assert groves.load(tmp_path / "model").to_onnx() == model.to_onnx()


def test_the_mixed_model_tests_every_kind_of_input():
    model, X, _ = mixed_case("squared")
    assert set(model.describe_trees()["features"].explode()) == set(X.columns) - {"empty"}
    inputs = feed(model.to_onnx(), X)
    assert [name for name in inputs if inputs[name].dtype == np.int64] == ["instant", "large"]
    assert sum(name.startswith("unsigned - 1844") for name in inputs) == 1


@given(random_cases())
def test_predictions_match_for_random_models(case):
    check(*case)


def test_format_1():
    check(*format_1_case())


def test_thousands_of_levels():
    X, signal = mixed(10_000, seed=4, n_wide=2500)
    X = X["wide", "narrow"]
    check(fit("bagged", X, signal, leaf_fraction=0.0), X)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_an_array_model_takes_one_matrix_and_breaks_ties_alike(dtype, train):
    X = train[0].to_numpy().astype(dtype)
    model = fit("bagged", X, train[1])
    proto = model.to_onnx()
    trees = {one.name: one for one in proto.graph.node[0].attribute}
    cuts = onnx.numpy_helper.to_array(trees["nodes_splits"].t).astype(dtype)
    near = np.concatenate([cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf)])
    rows = np.vstack([X] * 3)[: len(near)]
    rows[np.arange(len(near)), list(trees["nodes_featureids"].ints) * 3] = near
    assert_allclose(run(proto, {"X": rows.astype(np.float64)})[0], model.predict(rows), **CLOSE)


def test_integers_far_from_the_origin_do_not_wrap_round():
    model, X, _ = mixed_case("squared")
    check(model, X[:4].with_columns(large=pl.Series([2**63 - 1, 1 - 2**63, 0, 2**62 + 9])))


@pytest.mark.parametrize("kind", ["squared", "poisson"])
def test_offset(kind):
    model, _, rows = mixed_case(kind)
    proto, offset = model.to_onnx(offset=True), np.linspace(-2, 2, len(rows))
    (predicted,) = run(proto, feed(proto, rows) | {"offset": offset})
    assert_allclose(predicted, model.predict(rows, offset=offset), **CLOSE)


def test_single_leaves_among_other_trees():
    X = pl.DataFrame({"x": np.arange(12.0)})
    model = fit("bagged", X, 1.0 + (np.arange(12) == 0), n_bags=12)
    assert model.describe_trees()["n_leaves"].unique().sort().to_list() == [1, 2]
    check(model, X)


def test_column_names_may_be_anything():
    X, signal = mixed(200, seed=6)
    X = X["number", "narrow", "single", "pair"]
    X.columns = ["prediction", "", "offset", "constant_0"]
    model = fit("squared", X.with_columns(id=pl.int_range(200).cast(pl.String)), signal)
    check(model, X.with_columns(id=pl.lit("7")))
    graph = model.to_onnx(offset=True).graph
    names = [one.name for one in [*graph.input, *graph.output]]
    assert names == ["prediction", "_", "offset", "constant_0", "id", "offset_", "prediction_"]


@pytest.mark.parametrize("dtype", ["u1", "i2", "u8", "f4", "datetime64[D]"])
def test_labels_keep_their_type_and_dates_become_text(dtype):
    X, y = np.arange(40.0)[:, None], (np.arange(40) // 20).astype(dtype)
    model = groves.BaggedTreesClassifier(n_bags=3, random_state=0).fit(X, y)
    expected = model.predict(X)
    labels = run(model.to_onnx(), {"X": X})[0]
    assert_array_equal(labels, expected.astype(str) if y.dtype.kind == "M" else expected)


def test_no_rows():
    model, X, _ = mixed_case("multiclass")
    check(model, X[:0])


def test_the_file_holds_the_model(tmp_path):
    model, path = mixed_case("binary")[0], tmp_path / "model.onnx"
    path.write_text("earlier")
    proto = model.to_onnx(path)
    assert onnx.load(path) == proto
    assert list(tmp_path.iterdir()) == [path]
    assert [one.name for one in proto.graph.output] == ["label", "probabilities"]


def test_bad_input(tmp_path, monkeypatch):
    model = mixed_case("binary")[0]
    with pytest.raises(NotFittedError):
        groves.BaggedTreesRegressor().to_onnx()
    with pytest.raises(ValueError, match="offset=True is for regressors"):
        model.to_onnx(offset=True)
    with pytest.raises(FileNotFoundError, match="does not exist"):
        model.to_onnx(tmp_path / "absent" / "model.onnx")
    monkeypatch.setattr("groves.trees.onnx_export._MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="smaller n_bags"):
        model.to_onnx()
    monkeypatch.setitem(sys.modules, "onnx", None)
    for name in ("onnx_export", "onnx_graph"):
        monkeypatch.delitem(sys.modules, f"groves.trees.{name}")
    with pytest.raises(ImportError, match=r"groves\[onnx\]"):
        model.to_onnx()
