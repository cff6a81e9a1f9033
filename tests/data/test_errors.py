"""Each error names the column or argument at fault."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

X = pl.DataFrame({"age": [1.0, 2.0, 3.0, 4.0], "city": list("abab")})
Y = [1.0, 2.0, 3.0, 4.0]


def column(*values):
    return pd.DataFrame({"odd": pd.Series([*values, *[None] * (4 - len(values))], dtype=object)})


@pytest.mark.parametrize(
    ("table", "error", "message"),
    [
        (pl.DataFrame({"odd": [[1]] * 4}), TypeError, "'odd' has type List"),
        (pl.DataFrame({"odd": [b"a"] * 4}), TypeError, "'odd' has type Binary"),
        (column({}), TypeError, "'odd' holds a dict"),
        (column(1, "a"), TypeError, "'odd' mixes numbers and text"),
        (column(dt.datetime.now(), dt.datetime.now(dt.UTC)), TypeError, "'odd' mixes .* time zone"),
        (column(10**400), ValueError, "'odd' .* too large"),
        (column("\ud800"), ValueError, "'odd' .* cannot be read"),
        (column(dt.timedelta.max), ValueError, "'odd' .* out of range"),
        (column(dt.datetime.max, pd.Timestamp(1)), ValueError, "'odd' .* out of range"),
        (pd.DataFrame({"odd": [1j] * 4}), ValueError, "'odd' holds complex"),
        (pd.DataFrame(np.eye(4), columns=list("abac")), ValueError, "one column named 'a'"),
        (X.clear(), ValueError, "X has no rows"),
        (pl.DataFrame(), ValueError, "X has 0 feature"),
        (X["age"], ValueError, "X is a single series"),
        (np.ones(4), ValueError, r"X must have rows and columns; got shape \(4,\)"),
        ([[1], [1, 2], [1], [1]], ValueError, "X cannot be read"),
        ("data.csv", TypeError, "X must be .* got a str"),
        (sparse.eye(4), TypeError, "X is sparse"),
    ],
)
def test_bad_tables(small, table, error, message):
    with pytest.raises(error, match=message):
        small().fit(table, Y)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "y is None"),
        ([1, None, np.nan, 4], "y is missing .* 2 of 4 rows"),
        (pl.Series("price", [1, None, None, None]), "'price'.* missing .* 3 of 4 rows"),
        (pd.Series([1, None, 3, 4], dtype="Int64", name="price"), "'price'.* 1 of 4 rows"),
        ([1, np.inf, 3, 4], "y is infinite in 1 of 4 rows"),
        ([1, 2, 3], "y has 3 values, but the table has 4 rows"),
        (X["city"], "'city'.* must hold numbers"),
        (X, "y must be one column"),
        ([[1], [1, 2], 3, 4], "y cannot be read"),
    ],
)
def test_bad_targets(small, y, message):
    with pytest.raises(ValueError, match=message):
        small().fit(X, y)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1, 1, 1], "is negative in 1 of 4 rows"),
        ([0, 0, 0, 0], "is zero in every row"),
        ([1, None, 1, 1], "is missing"),
        ([1, np.inf, 1, 1], "is infinite"),
        ([1, 1], "has 2 values"),
    ],
)
def test_bad_weights(small, weights, message):
    with pytest.raises(ValueError, match=f"sample_weight {message}"):
        small().fit(X, Y, weights)


@pytest.mark.parametrize(
    ("table", "error", "message"),
    [
        (X.with_columns(city=1), TypeError, "'city' held categories .* now holds numbers"),
        (np.ones((1, 2)), TypeError, "'city' held categories .* now holds numbers"),
        (X.cast(pl.String), TypeError, "'age' held numbers .* now holds categories"),
        (X.with_columns(age=dt.date.min), TypeError, "'age' held numbers .* now holds dates"),
        (X.rename({"age": "Age"}), ValueError, "no column 'age'. Did you mean 'Age'"),
        (X.lazy().drop("age"), ValueError, "no column 'age'. The columns are 'city'"),
        (pd.DataFrame(), ValueError, "no column 'age', 'city'. It has no columns"),
        (np.ones((1, 3)), ValueError, "X has 3 features, but .* expecting 2"),
    ],
)
def test_tables_unlike_the_training_one(small, table, error, message):
    model = small().fit(X, Y)
    with pytest.raises(error, match=message):
        model.predict(table)


def test_dates_with_and_without_a_zone_do_not_match(small):
    model = small().fit(X.with_columns(age=pl.col("age").cast(pl.Datetime)), Y)
    with pytest.raises(TypeError, match=r"'age' held dates .* now holds dates with a time zone"):
        model.predict(X.with_columns(age=dt.datetime.now(dt.UTC)))
