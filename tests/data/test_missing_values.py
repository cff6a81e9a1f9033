import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from groves.data.columns import read_columns
from groves.data.design import Encoding

VALUES = [0, 1, None] * 50
Y = np.array([0.0, 1.0, 5.0] * 50)
FLOATS = np.array(VALUES, float)[:, None]


def objects(zero, one, missing):
    return np.array([zero, one, missing] * 50, object)[:, None]


TABLES = {
    **{
        f"polars {dtype}": pl.DataFrame({"a": VALUES}).cast(dtype)
        for dtype in [pl.Float32, pl.Int64, pl.Boolean, pl.Decimal(5, 2), pl.Date, pl.Duration]
    },
    **{
        f"pandas {dtype}": pd.DataFrame({"a": pd.array(VALUES, "Int64")}).astype(dtype)
        for dtype in ["Int8", "UInt64", "Float32", "boolean", "object"]
    },
    "polars NaN": pl.DataFrame(FLOATS),
    "NaT": objects(0, 1, "NaT").astype("M8[s]"),
    "masked": np.ma.masked_invalid(FLOATS),
    "object NaN": objects(False, True, np.nan),
    "object decimal": objects(Decimal(0), Decimal(1), Decimal("NaN")),
    "object NaT": objects(dt.date(2020, 1, 1), dt.date(2020, 1, 2), pd.NaT),
}


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_every_kind_of_null_is_missing(small, table):
    assert_array_equal(small().fit(table, Y).predict(table), small().fit(FLOATS, Y).predict(FLOATS))


@pytest.mark.parametrize(
    "present", [np.arange(100.0).tolist(), [7] * 100, ["a"] * 100, list("abcd") * 25]
)
def test_missing_or_not_is_one_split(small, present):
    frame, y = pl.DataFrame({"a": present + [None] * 100}), np.repeat([0.0, 1.0], 100)
    model = small(n_trees=1, leaf_fraction=0.5).fit(frame, y)
    assert model.describe_trees()["n_leaves"].max() == 2
    # Categorical splits give up the few thousandths of their gain that could be chance.
    assert_allclose(model.predict(frame), y, atol=0.01)


@pytest.mark.parametrize("cut", [20, 80])
def test_a_null_never_seen_follows_the_heavier_child(small, cut):
    x = np.arange(100.0)
    model = small(n_trees=1).fit(x[:, None], x > cut)
    assert model.predict([[np.nan]]) == model.predict([[50]])


@pytest.mark.parametrize("dtype", [pl.Int64, pl.String, pl.Date])
@pytest.mark.parametrize(
    "row",
    [pl.DataFrame({"a": [None]}), pd.DataFrame({"a": [None]}), pd.DataFrame({"a": [np.nan]})],
    ids=["polars", "None", "NaN"],
)
def test_a_lone_null_needs_no_type(small, dtype, row):
    frame = pl.DataFrame({"a": VALUES}).cast(dtype)
    model = small().fit(frame, Y)
    assert model.predict(row) == model.predict(frame)[2]


def test_a_column_that_was_empty_at_fit_is_ignored(small):
    frame = pl.DataFrame({"a": VALUES, "b": None})
    model = small().fit(frame, Y)
    assert_array_equal(model.predict(frame.with_columns(b=pl.lit("text"))), model.predict(frame))


@pytest.mark.parametrize("n_rows", range(5, 25))
def test_the_largest_doubles_fill_a_gap_with_their_own_value(n_rows):
    largest = np.finfo(float).max
    columns = read_columns(pl.DataFrame({"x": [None, *[largest] * (n_rows - 1)]}))
    (fill,) = Encoding.fit(columns, np.random.default_rng(0).dirichlet(np.ones(n_rows))).fills
    assert fill == pytest.approx(largest)
