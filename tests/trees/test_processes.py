"""Signals and forks, each in an interpreter of its own."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and fork")

INTERRUPT = """
import os, signal, threading
import groves

signal.signal(signal.SIGINT, signal.default_int_handler)
data = groves.datasets.hooker(5000, noise=0.5, random_state=0)
X, y = data.drop("y"), data["y"]
quick = {"n_trees": 2, "leaf_fraction": 0.1, "shrinkage": 0, "n_bags": 2}
model = groves.AdditiveGrovesRegressor(**quick, random_state=0).fit(X, y)
expected = model.predict(X)

# Left alone, the search and the bags would each take many minutes.
for n_trees in [[5000, 10_000], 10_000]:
    model.set_params(n_trees=n_trees, leaf_fraction=0, n_bags=10_000)
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    try:
        model.fit(X, y)
    except KeyboardInterrupt:
        print("interrupted")
    assert (model.predict(X) == expected).all()
assert (model.set_params(**quick).fit(X, y).predict(X) == expected).all()
"""

FORK = """
import os, signal
import numpy as np, pandas as pd, polars as pl
import groves

rows = np.arange(3000)
stamps = (2**60 + rows).astype("M8[ns]")
columns = {"float": rows / 7, "int": rows, "text": (rows % 300).astype(str), "time": stamps}
tables = [
    rows[:, None],
    pl.DataFrame(columns).with_columns(category=pl.col("text").cast(pl.Categorical)),
    pd.DataFrame(columns).assign(
        category=pd.Categorical(rows % 5),
        nullable=pd.array([None, *rows[1:]], "Int64"),
        zoned=pd.to_datetime(stamps, utc=True),
    ),
]

def results():
    model = groves.AdditiveGrovesRegressor(
        n_trees=[1, 2], leaf_fraction=0.1, n_bags=2, n_jobs=2, random_state=0
    )
    return [
        (model.fit(X, np.sin(rows), rows).predict(X).tolist(), model.error_surface_.rows())
        for X in tables
    ]

expected = results()
pl.Series(rows[::-1]).sort()  # Starts polars' threads, which the child then lacks.
if os.fork() == 0:
    signal.alarm(60)  # Ends a child that hangs.
    os._exit(results() != expected)
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


def run(script):
    process = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120
    )
    assert process.returncode == 0, process.stderr
    return process.stdout.split()


def test_ctrl_c_stops_a_fit_and_leaves_the_estimator_usable():
    assert run(INTERRUPT) == ["interrupted", "interrupted"]


def test_a_forked_child_fits_as_its_parent_did():
    assert run(FORK) == ["0"]
