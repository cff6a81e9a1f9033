"""The same values give the same model, whatever holds them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

NAMES = ["a", "b", "c"]
X = np.random.default_rng(0).integers(0, 20, (200, 3)).astype(float)
Y = X[:, 0] * X[:, 1] + X[:, 2]
FRAME = pl.DataFrame(X, NAMES)

TABLES = {
    "polars": lambda x: pl.DataFrame(x, NAMES, orient="row"),
    "lazy": lambda x: pl.LazyFrame(x, NAMES, orient="row"),
    "chunked": lambda x: pl.concat(pl.DataFrame(x, NAMES, orient="row").iter_slices(7)),
    "pandas": lambda x: pd.DataFrame(x, columns=NAMES, index=np.arange(len(x))[::-1]),
    "pandas nullable": lambda x: pd.DataFrame(x, columns=NAMES).convert_dtypes(),
    "pandas object": lambda x: pd.DataFrame(x, columns=NAMES, dtype=object),
    "Fortran order": np.asfortranarray,
    "negative strides": lambda x: x[::-1].copy()[::-1],
    "read-only": lambda x: np.broadcast_to(x, x.shape),
    "lists": np.ndarray.tolist,
    **{
        dtype: lambda x, dtype=dtype: x.astype(dtype)
        for dtype in ["float16", "float32", "longdouble", ">f8", "int8", "uint64", ">i4", "object"]
    },
}


@pytest.mark.parametrize("convert", TABLES.values(), ids=TABLES)
def test_tables_agree_at_fit_and_at_predict(small, convert):
    reference = small().fit(FRAME, Y)
    expected = reference.predict(FRAME)
    assert_array_equal(small().fit(convert(X), Y).predict(X), expected)
    assert_array_equal(reference.predict(convert(X)), expected, strict=True)


@pytest.mark.parametrize("convert", [np.asarray, pl.DataFrame, pd.DataFrame, np.ndarray.tolist])
def test_booleans_are_zeros_and_ones(small, convert):
    flags = X > 9
    expected = small().fit(flags * 1.0, Y).predict(flags * 1.0)
    assert_array_equal(small().fit(convert(flags), Y).predict(convert(flags)), expected)


@pytest.mark.parametrize(
    "y",
    [
        Y.tolist(),
        Y.astype(int),
        Y.astype(object),
        pl.Series(Y).cast(pl.Decimal(9, 2)),
        pl.DataFrame({"y": Y}),
        pl.LazyFrame({"y": Y}),
        pd.Series(Y, dtype="Int64"),
        pd.DataFrame({"name": Y}),
    ],
    ids=lambda y: type(y).__name__,
)
def test_targets_agree(small, y):
    assert_array_equal(small().fit(X, y).predict(X), small().fit(X, Y).predict(X))


def test_mixed_tables_agree(small):
    columns = {
        "number": [None if value == 3 else value for value in X[:, 0].tolist()],
        "text": [None if value == 3 else f"level {value % 5}" for value in X[:, 1]],
        "date": X[:, 2].astype(int).astype("M8[D]").tolist(),
    }
    frame = pd.DataFrame(columns).astype({"date": "M8[ns]"})
    tables = [pl.DataFrame(columns), frame, frame.to_numpy(), pl.DataFrame(columns).rows()]
    expected = small().fit(tables[0], Y).predict(tables[0])
    for fitted_on in tables:
        model = small().fit(fitted_on, Y)
        for table in tables:
            assert_array_equal(model.predict(table), expected)


@pytest.mark.parametrize("library", [pl.DataFrame, pl.LazyFrame, pd.DataFrame])
def test_columns_match_by_name_and_others_are_not_read(small, library):
    model = small().fit(FRAME, Y)
    shuffled = {"c": X[:, 2], "unreadable": [[1]] * len(X), "a": X[:, 0], "b": X[:, 1]}
    assert_array_equal(model.predict(library(shuffled)), model.predict(FRAME))
    assert model.feature_names_in_.tolist() == NAMES


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Int64, pl.String, pl.Date])
def test_names_are_not_patterns(small, dtype):
    frame = FRAME.cast(pl.Int64).cast(dtype)
    odd = pl.DataFrame(dict(zip(["*", "^a$", ""], frame, strict=True))).lazy()
    predictions = small().fit(odd, pl.Series("^y$", Y)).predict(odd)
    assert_array_equal(predictions, small().fit(frame, Y).predict(frame))


@pytest.mark.parametrize(
    "empty",
    [
        pl.DataFrame(schema={"a": pl.Float64, "b": pl.String}),
        pl.LazyFrame({"a": [], "b": []}),
        pd.DataFrame({"a": [], "b": []}),
        np.empty((0, 2)),
    ],
    ids=["polars", "untyped", "pandas", "numpy"],
)
def test_no_rows_give_no_predictions(small, empty):
    model = small().fit(FRAME.select("a", pl.col("b").cast(pl.String)), Y)
    for result in model.predict(empty, return_std=True):
        assert_array_equal(result, np.empty(0), strict=True)


def test_inputs_are_left_as_they_were(small):
    masked, y, weights = np.ma.masked_greater(X, 17), Y.copy(), Y % 3
    small().fit(masked, y, weights).predict(masked)
    assert_array_equal(masked.data, FRAME.to_numpy())
    assert_array_equal(y, Y)
    assert_array_equal(weights, Y % 3)


def test_converting_in_batches_changes_nothing(small, monkeypatch):
    tall = FRAME.with_columns(pl.col("b").cast(pl.String))[np.arange(20_000) % len(X)]
    expected = small().fit(tall[: len(X)], Y).predict(tall)
    monkeypatch.setattr("groves.data.schema._BATCH_CELLS", 1)
    assert_array_equal(small(n_jobs=1).fit(tall[: len(X)], Y).predict(tall), expected)
