import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import groves
from groves import ElasticNet, LogisticNet
from groves.data.feature import Feature

# Fits with tol=1e-12 are within about 1e-8 of coefficients of size 1.
CLOSE = {"rtol": 1e-6, "atol": 1e-6}


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    size = rng.normal(5, 1, 90)
    return pl.DataFrame(
        {
            "size": pl.Series(size).scatter(range(0, 90, 7), None),
            "colour": ["red", "green", "red", "blue", None] * 18,
            "shape": pl.Series(["round", "round", "flat"] * 30, dtype=pl.Enum(["round", "flat"])),
            "day": [dt.date(2020, 1, 1) + dt.timedelta(int(n)) for n in rng.integers(99, size=90)],
            "flag": rng.random(90) < 0.5,
        }
    )


@pytest.fixture
def target(table, logistic):
    y = table["size"].fill_null(7).to_numpy() + 2 * (table["shape"] == "flat").to_numpy()
    y = y + np.random.default_rng(1).normal(size=90)
    return np.where(y > 6, "yes", "no") if logistic else y


def test_a_frame_equals_its_encoding_by_hand(model, table, target):
    size, colour, shape = pl.col("size"), pl.col("colour"), pl.col("shape")
    terms = {
        "size": size.fill_null(size.mean()),
        "size is missing": size.is_null(),
        **{f"colour={level}": colour.eq_missing(level) for level in ("blue", "green", "red")},
        "colour is missing": colour.is_null(),
        **{f"shape={level}": shape == level for level in ("flat", "round")},
        "day": pl.col("day").to_physical(),
        "flag": pl.col("flag"),
    }
    matrix = table.select(**terms).cast(pl.Float64).to_numpy()
    expected = model.set_params(tol=1e-12).fit(matrix, target).coef_.ravel()
    found = model.fit(table, target).coef_table_
    assert found["term"].to_list() == list(terms)
    assert found["feature"].unique(maintain_order=True).to_list() == table.columns
    assert_allclose(found["coefficient"], expected, **CLOSE)


def test_libraries_and_column_orders_agree(model, table, target, scores):
    frame = pd.DataFrame(table.to_dict(as_series=False))
    frame = frame.astype({"size": "Float64", "colour": "category", "flag": "boolean"})
    expected = scores(model.fit(table.lazy(), target), table)
    assert_array_equal(scores(model.fit(frame, target), table[:, ::-1]), expected)


def test_a_factor_by_name_covers_all_of_a_columns_terms(single, table, target):
    for factors in ({"colour": 0}, [1, 0, 1, 1, 1], pd.Series({"colour": 0, "size": 1})):
        found = single(100, penalty_factor=factors).fit(table, target).coef_table_
        assert set(found.filter(pl.col("coefficient") != 0)["feature"]) == {"colour"}


def test_an_unseen_category_is_missing(model, table, target, scores):
    model.fit(table, target)
    unseen, missing = (table.with_columns(colour=pl.lit(v, pl.String)) for v in ("pink", None))
    assert_array_equal(scores(model, unseen), scores(model, missing))


@pytest.mark.parametrize("fit_intercept", [False, True])
def test_what_was_never_missing_scores_as_the_average(single, table, target, scores, fit_intercept):
    weights = 1 + np.arange(90) % 2
    model = single(0.01, l1_ratio=0, fit_intercept=fit_intercept).fit(table, target, weights)
    expected = np.average(scores(model, table), weights=weights)
    for blank in ({"shape": pl.lit("oval")}, {"day": None}, {"flag": None}):
        found = scores(model, table.with_columns(**blank))
        assert_allclose(np.average(found, weights=weights), expected, **CLOSE)


def test_nan_in_a_matrix_is_missing(model, data, scores):
    X, y = data
    holed = X.copy()
    holed[::5, 1] = np.nan
    model.fit(X, y)
    assert_allclose(
        scores(model, holed), scores(model, np.nan_to_num(holed, nan=X[:, 1].mean())), **CLOSE
    )
    assert model.fit(holed, y).coef_table_["term"][1:3].to_list() == ["x1", "x1 is missing"]
    assert_array_equal(scores(model, holed), scores(model.fit(pl.DataFrame(holed), y), holed))


def test_many_levels_give_their_means():
    codes = np.arange(900) % 300
    table, y = pl.DataFrame({"id": codes.astype(str)}), np.random.default_rng(0).normal(size=900)
    model = ElasticNet(0).fit(table, y)
    assert_allclose(model.predict(table), (np.bincount(codes, y) / 3)[codes], **CLOSE)
    assert_allclose(model.predict(pl.DataFrame({"id": ["new"]})), y.mean(), **CLOSE)


def test_times_are_in_days():
    seconds = np.arange(60)
    table = pl.DataFrame({"at": np.datetime64("2024-05-01", "ns") + seconds.astype("m8[s]")})
    # A double resolves this date to 3e-7 seconds.
    assert_allclose(ElasticNet(0).fit(table, seconds).coef_, 86_400, rtol=1e-6)


def test_numbers_in_place_of_categories_are_an_error(model, table, target):
    with pytest.raises(TypeError, match=r"'colour' held categories.* now holds numbers"):
        model.fit(table, target).predict(table.with_columns(colour=1))


@pytest.mark.parametrize("kind", ["frame", "C", "F", "float32", "sparse"])
def test_a_row_scores_alike_alone_in_a_batch_and_reloaded(
    model, table, target, scores, kind, tmp_path
):
    X = table
    if kind != "frame":
        X = (
            np.random.default_rng(0).normal(size=(90, 9))
            + (table["shape"] == "flat").to_numpy()[:, None]
        )
        X = np.asarray(X, np.float32 if kind == "float32" else None, "F" if kind == "F" else "C")
        X = sparse.csr_array(X) if kind == "sparse" else X
    expected = scores(model.fit(X, target), X)
    assert_array_equal([scores(model, X[row : row + 1])[0] for row in range(90)], expected)
    assert model.predict(X[:0]).shape == (0,)
    model.save(tmp_path / "model")
    for copy in (groves.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert repr(copy) == repr(model)
        assert_array_equal(scores(copy, X), expected)
        assert_array_equal(copy.predict(X), model.predict(X), strict=True)
        assert copy.coef_table_.equals(model.coef_table_)
    assert b"groves.linear" not in pickle.dumps(model)


def test_a_saved_search_keeps_its_results_and_parameters(validated, table, target, tmp_path):
    model = validated(
        l1_ratio=np.array([0.5, 1]), penalty_factor={"day": 2}, keep_predictions=True, cv=3
    )
    model.fit(table, target, offset=np.ones(90)).save(tmp_path / "model")
    copy = groves.load(tmp_path / "model")
    with pytest.raises(ValueError, match="fitted with an offset"):
        copy.predict(table)
    assert_array_equal(copy.cv_predictions_, model.cv_predictions_)
    assert copy.cv_table_.equals(model.cv_table_)
    assert copy.path_.table.equals(model.path_.table)
    assert copy.fit(table, target, offset=np.ones(90)).cv_table_.equals(model.cv_table_)


@pytest.mark.parametrize("labels", [[-1, 1], [False, True], ["a", "b"], [1.0, 2.0]], ids=str)
@pytest.mark.parametrize(
    "container",
    [
        list,
        pl.Series,
        pd.Categorical,
        lambda y: pd.Series(y, dtype="category"),
        lambda y: np.array(y, object),
    ],
)
def test_predictions_are_the_labels_given(simulate, labels, container):
    X, codes = simulate(logistic=True)
    model = LogisticNet().fit(X, container([labels[code] for code in codes]))
    assert repr(model.classes_.tolist()) == repr(labels)
    assert_array_equal(model.predict(X), model.classes_[LogisticNet().fit(X, codes).predict(X)])


@pytest.mark.parametrize("dtype", [np.float64, np.int8, np.int64, bool, ">f8"])
def test_a_matrix_needs_no_work_per_column(monkeypatch, dtype):
    X = np.random.default_rng(0).integers(2, size=(30, 200))
    expected = ElasticNet(0.1, tol=1e-12).fit(1.0 * X, X[:, 0]).predict(1.0 * X)
    monkeypatch.delattr(Feature, "__init__")
    model = ElasticNet(0.1, penalty_factor=np.ones(200), tol=1e-12).fit(X.astype(dtype), X[:, 0])
    assert model.n_features_in_ == 200
    assert not hasattr(model, "feature_names_in_")
    assert_allclose(model.predict(X.astype(dtype)), expected, **CLOSE)


def test_integer_weights_equal_repeated_rows(single, table, target, scores):
    counts = (1 + np.arange(90) % 2) * table["colour"].is_in(["red", "green"]).fill_null(
        False
    ).to_numpy()
    rows = np.repeat(np.arange(90), counts)
    weighted = single(0.02, tol=1e-12).fit(table, target, counts)
    repeated = single(0.02, tol=1e-12).fit(table[rows], target[rows])
    assert weighted.coef_table_["term"].equals(repeated.coef_table_["term"])
    assert_allclose(scores(weighted, table), scores(repeated, table), **CLOSE)
