"""Trees see only order, so on its training rows any ordered type must act as its ranks do."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

RANKS = np.arange(200) % 10
Y = np.sin(RANKS)
NANOSECONDS = 1_700_000_000 * 10**9 + RANKS
STAMPS = pd.Series(NANOSECONDS.astype("M8[ns]"))
DAYS = (19_000 + RANKS).astype("M8[D]")


def each(make):
    return [make(rank) for rank in RANKS.tolist()]


def objects(make):
    return pd.Series(each(make), dtype=object)


def table(column):
    return column[:, None] if isinstance(column, np.ndarray) else column.to_frame("a")


COLUMNS = {
    "subnormal": RANKS * 5e-324,
    "tiny": RANKS * 1e-300,
    "huge": (RANKS - 4.5) * 3.9e307,
    "adjacent doubles": 1 + RANKS * 2.0**-52,
    "infinite": np.select([RANKS == 0, RANKS == 9], [-np.inf, np.inf], RANKS),
    "int64": np.iinfo(np.int64).min + RANKS,
    "uint64": np.uint64(2**64 - 10) + RANKS.astype(np.uint64),
    "int128": pl.Series(each(lambda rank: 2**100 + rank), dtype=pl.Int128),
    "int128 range": pl.Series(each(lambda rank: (2 * rank - 9) * 2**123), dtype=pl.Int128),
    "uint128": pl.Series(each(lambda rank: rank * (2**128 // 10)), dtype=pl.UInt128),
    "Python integers": objects(lambda rank: 10 ** (10 * rank)),
    "decimal": pl.Series(each(lambda rank: Decimal(rank) / 1000)),
    "Python decimals": objects(lambda rank: Decimal(rank) / 1000),
    "polars date": pl.Series(DAYS),
    "polars time": pl.Series(RANKS).cast(pl.Time),
    **{
        f"polars {kind.__name__} {unit}": pl.Series(NANOSECONDS).cast(kind(unit))
        for kind in (pl.Datetime, pl.Duration)
        for unit in ("ms", "us", "ns")
    },
    **{dtype: RANKS.astype(dtype) for dtype in ["M8[Y]", "M8[s]", "M8[10ns]", ">M8[us]", "m8[h]"]},
    "picoseconds": (RANKS * 1000).astype("m8[ps]"),
    "pandas timestamps": STAMPS,
    "pandas zoned": STAMPS.dt.tz_localize("UTC"),
    "pandas periods": pd.Series(DAYS).dt.to_period("D"),
    "Timestamp objects": STAMPS.astype(object),
    "zoned Timestamp objects": STAMPS.dt.tz_localize("UTC").astype(object),
    "Timedelta objects": pd.Series(RANKS.astype("m8[ns]")).astype(object),
    "datetime64 objects": objects(lambda rank: np.datetime64(rank, "D")),
    "timedelta64 objects": objects(lambda rank: np.timedelta64(rank, "D")),
    "Python dates": objects(lambda rank: (dt.date, dt.datetime)[rank % 2](1 + 1000 * rank, 1, 1)),
    "Python offsets": objects(
        lambda rank: dt.datetime(2020, 1, 1, tzinfo=dt.timezone(dt.timedelta(hours=-rank)))
    ),
    "Python durations": objects(lambda rank: dt.timedelta(microseconds=rank)),
    "Python times": objects(lambda rank: dt.time(rank)),
}


@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
def test_order_is_kept(small, column):
    expected = small().fit(table(RANKS), Y).predict(table(RANKS))
    assert_array_equal(small().fit(table(column), Y).predict(table(column)), expected)


@pytest.mark.parametrize(
    ("values", "placeholder"), [(RANKS, -(2**63)), (NANOSECONDS, 0)], ids=["small", "large"]
)
def test_a_frequent_placeholder_does_not_blur_the_other_integers(small, values, placeholder):
    y = np.r_[Y, np.zeros(300)]
    ranks, column = np.r_[RANKS, np.full(300, -1)], np.r_[values, np.full(300, placeholder)]
    expected = small().fit(table(ranks), y).predict(table(ranks))
    assert_array_equal(small().fit(table(column), y).predict(table(column)), expected)


def test_large_integers_may_return_as_doubles(small):
    # Doubles of this size are multiples of 256.
    column = 2**60 + 100 + 40 * RANKS
    model = small().fit(table(column), Y)
    shared = table(2**60 + 256 * np.arange(3))
    assert_array_equal(model.predict(shared.astype(float)), model.predict(shared))


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_dates_match_across_units_and_libraries(small, unit):
    model = small().fit(table(pl.Series(DAYS)), Y)
    other = pd.Series(DAYS.astype(f"M8[{unit}]"))
    assert_array_equal(model.predict(table(other)), model.predict(table(pl.Series(DAYS))))


def test_zoned_dates_match_as_instants(small):
    utc = pl.Series(NANOSECONDS).cast(pl.Datetime("ns", "UTC"))
    model = small().fit(table(utc), Y)
    shifted = STAMPS.dt.tz_localize("UTC").dt.tz_convert(dt.timezone(dt.timedelta(hours=9)))
    for column in (utc.dt.convert_time_zone("Asia/Tokyo"), shifted, shifted.astype(object)):
        assert_array_equal(model.predict(table(column)), model.predict(table(utc)))


def test_values_beyond_the_training_range_act_as_its_ends(small):
    model = small().fit(table(RANKS), Y)
    assert_array_equal(model.predict([[-np.inf], [np.inf]]), model.predict([[0], [9]]))


@pytest.mark.parametrize(
    ("scale", "shift"), [(1e-310, 0), (1e-30, 0), (1e30, 0), (1.7e308, 0), (1, 1e9)]
)
def test_the_targets_units_do_not_matter(small, scale, shift):
    X = table(RANKS)
    predictions = small().fit(X, Y * scale + shift).predict(X)
    # The engine holds the standardised target in single precision.
    assert_allclose((predictions - shift) / scale, small().fit(X, Y).predict(X), atol=1e-5)


def test_predictions_beyond_the_largest_double_stay_finite(small):
    X = np.tile([[0, 0], [0, 1], [1, 0]], (50, 1))
    largest = np.finfo(float).max
    model = small(forbid=[(0, 1)]).fit(X, np.tile([0, largest, largest], 50))
    assert model.predict([[1, 1]]).tolist() == [largest]
