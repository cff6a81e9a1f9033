import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from groves import AdditiveGrovesRegressor

CELLS = [
    (pl.Float64, st.floats()),
    (pl.Float32, st.floats(width=32)),
    (pl.Int64, st.integers(-(2**63), 2**63 - 1)),
    (pl.UInt64, st.integers(0, 2**64 - 1)),
    (pl.Int128, st.integers(-(2**127), 2**127 - 1)),
    (pl.Boolean, st.booleans()),
    (pl.String, st.text(max_size=2)),
    (pl.Categorical, st.sampled_from("abcd")),
    (pl.Enum(list("dcba")), st.sampled_from("abcd")),
    (pl.Decimal(12, 2), st.decimals(-(10**9), 10**9, places=2)),
    (pl.Date, st.dates()),
    (pl.Datetime("us"), st.datetimes()),
    (pl.Duration("us"), st.timedeltas(dt.timedelta(-(10**6)), dt.timedelta(10**6))),
    (pl.Time, st.times()),
    (pl.Null, st.none()),
]
ODD_CELLS = [st.integers(), st.timedeltas(), st.datetimes(timezones=st.just(dt.UTC)), st.binary()]


@st.composite
def problems(draw):
    n_rows = draw(st.integers(1, 16))

    def column(cells):
        return draw(st.lists(cells, min_size=n_rows, max_size=n_rows))

    types = draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=4))
    columns = {
        f"c{index}": pl.Series(column(cells | st.none()), dtype=dtype)
        for index, (dtype, cells) in enumerate(types)
    }
    y = column(st.floats(allow_nan=False, allow_infinity=False))
    weights = column(st.floats(0, 1e300)) if draw(st.booleans()) else None
    return pl.DataFrame(columns), y, weights if weights and any(weights) else None


@settings(max_examples=150)
@given(problems(), st.booleans())
def test_any_typed_table_fits_and_predicts_each_row_alike(small, problem, searches):
    X, y, weights = problem
    model = AdditiveGrovesRegressor(effort="fast", random_state=0) if searches else small()
    predictions, spread = model.fit(X, y, weights).predict(X, return_std=True)
    assert np.isfinite(predictions).all()
    assert np.isfinite(spread).all()
    restored = pickle.loads(pickle.dumps(model))
    assert_array_equal([restored.predict(row)[0] for row in X.iter_slices(1)], predictions)


@settings(max_examples=150)
@given(st.data())
def test_any_objects_are_used_or_refused_by_name(small, data):
    kinds = st.sampled_from([cells for _, cells in CELLS] + ODD_CELLS)

    def table():
        cells = st.one_of(data.draw(st.lists(kinds, min_size=1, max_size=2))) | st.none()
        values = data.draw(st.lists(cells, min_size=4, max_size=4))
        return pd.DataFrame({"odd": pd.Series(values, dtype=object)})

    first, second = table(), table()
    try:
        is_sound = np.isfinite(small().fit(first, np.arange(4)).predict(second)).all()
    except (TypeError, ValueError) as error:
        is_sound = "Column 'odd'" in str(error)
    assert is_sound
