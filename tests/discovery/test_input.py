import os
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import groves

ANALYSES = ["rank_features", "select_features", "detect_interactions", "white_box", "discover"]


@pytest.mark.parametrize("analysis", ANALYSES)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "Y"}, "no column 'Y'. Did you mean 'y'"),
        ({"target": "b"}, "The target 'b' is missing"),
        ({"target": "kind"}, "The target 'kind' has 3 classes"),
        ({"target": "y", "loss": "poisson"}, "The target 'y' is negative"),
        ({"target": "y", "features": ["a", "y"]}, "'y' is the target"),
        ({"target": "y", "features": []}, "no features"),
        ({"target": "y", "groups": "y"}, "both the target and the groups"),
        ({"target": "y", "sample_weight": "a"}, "The weight 'a' is negative"),
        ({"target": "label", "offset": "a"}, "offset is for numbers and counts"),
    ],
)
def test_bad_roles_are_named(mixed, analysis, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(groves, analysis)(mixed, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sets": ("a", "b")}, "sets must be a list of sets"),
        ({"sets": [("a", "c")]}, "sets names an unknown column"),
        ({"sets": [("a", "a")]}, "sets names 'a' more than once"),
        ({"level": 1}, "level must lie strictly between"),
        ({"max_order": 1}, "max_order must be"),
        ({"features": ["a"]}, "2 to 100 features"),
        ({"groups": "kind"}, "at least 10 groups; the data has 3"),
    ],
)
def test_bad_tests_are_refused(plain, options, message):
    with pytest.raises(ValueError, match=message):
        groves.detect_interactions(plain, "y", **options)


def test_too_little_evidence_is_refused(plain):
    with pytest.raises(ValueError, match="at least 50 rows; the data has 20"):
        groves.discover(plain.head(20), "y")
    with pytest.raises(ValueError, match="at least 10 rows outside the commonest value of 'y'"):
        groves.discover(plain.with_columns(y=pl.int_range(pl.len()) < 3), "y")
    with pytest.raises(ValueError, match="'y' is 1 in every row"):
        groves.rank_features(plain.with_columns(y=1), "y")


def test_pandas_ranks_as_polars_does(plain):
    frames = (plain, pd.DataFrame(plain.to_dict(as_series=False)))
    ours, theirs = (groves.rank_features(one, "y", random_state=0).table for one in frames)
    assert ours.equals(theirs)


_CELLS = [
    st.floats(),
    st.sampled_from(["a", "b"]),
    st.dates(),
    st.booleans(),
    st.integers(0, 2**62),
]
_COLUMN = st.one_of(st.lists(st.none() | cell, min_size=1, max_size=8) for cell in _CELLS)


@settings(max_examples=12)
@given(
    st.lists(_COLUMN, min_size=2, max_size=3),
    st.sampled_from(["auto", "poisson"]),
    st.integers(2, 5),
)
def test_odd_columns_give_finite_results(pools, loss, n_values):
    generator = np.random.default_rng(0)
    columns = {
        f"x{index}": pl.Series(pool)[generator.integers(len(pool), size=60)]
        for index, pool in enumerate(pools)
    }
    data = pl.DataFrame(columns | {"y": generator.integers(n_values, size=60)})
    found = groves.discover(data, "y", keep=list(columns), loss=loss, random_state=0)
    assert np.isfinite(found.table.drop("features", "significant").to_numpy()).all()
    assert all(effect.table["effect"].is_finite().all() for effect in found.effects.values())


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_ctrl_c_stops_a_test_that_would_take_hours():
    script = """
import os, signal, threading
from groves import datasets, detect_interactions

signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
detect_interactions(datasets.hooker(5000), "y", n_trees=10_000, leaf_fraction=0)
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert process.stderr.endswith(b"KeyboardInterrupt\n")
