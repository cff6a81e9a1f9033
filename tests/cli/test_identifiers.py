import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from groves.data.identifiers import identifier_kind

RANDOM = np.random.default_rng(0)
SPARSE = RANDOM.choice(np.arange(100_000, 900_000), 500, replace=False)
DAYS = [datetime.date(2000, 1, 1) + datetime.timedelta(days) for days in range(5000)]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n", range(1, 501)),
        ("case", RANDOM.permutation(500) + 1001),
        ("A", np.arange(500.0)),
        ("filtered", np.sort(RANDOM.choice(2000, 500, replace=False))),
        ("Unnamed: 0", [*range(250)] * 2),
        *((name, SPARSE) for name in ("id", "CustomerID", "order_no", "userid", "Invoice #")),
        ("patient_id", [None, *SPARSE, SPARSE[0]]),
        ("id", [2**62 + n * 3 for n in range(500)]),
        ("who", [f"P{n}" for n in SPARSE]),
        ("who", pl.Series([f"P{n}" for n in SPARSE], dtype=pl.Categorical)),
    ],
)
def test_identifiers_are_found(name, values):
    assert identifier_kind(pl.Series(name, values, strict=False))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, SPARSE) for name in ("price", "paid", "number_of_visitors", "price_index")),
        ("price", np.sort(SPARSE)),
        ("id", RANDOM.normal(size=500)),
        ("x", np.linspace(0, 1, 500)),
        ("dose", range(0, 500, 10)),
        ("when", DAYS),
        ("when", [int(f"{day:%Y%m%d}") for day in DAYS]),
        ("Jahr", range(1950, 2020)),
        ("age", range(18, 90)),
        ("day_number", range(365)),
        ("site_id", [*range(50)] * 10),
        ("town", [f"T{n}" for n in range(250)] * 2),
        ("few", range(5)),
        ("empty", [None] * 50),
        ("unknown", [float("nan")] * 50),
    ],
)
def test_features_are_kept(name, values):
    assert identifier_kind(pl.Series(name, values)) is None


@given(st.integers(30, 3000), st.floats(0, 18), st.floats(0.05, 2), st.booleans(), st.integers(0))
def test_measured_whole_numbers_are_kept(n_rows, centre, spread, is_sorted, seed):
    values = np.random.default_rng(seed).lognormal(centre, spread, n_rows).astype(np.int64)
    assert identifier_kind(pl.Series("x", np.sort(values) if is_sorted else values)) is None
