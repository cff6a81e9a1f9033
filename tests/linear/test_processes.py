"""Signals, in an interpreter of their own."""

import os
import subprocess
import sys

import pytest

INTERRUPT = """
import os, signal, threading
import numpy as np
import groves
from groves.linear import problem

signal.signal(signal.SIGINT, signal.default_int_handler)
rng = np.random.default_rng(0)
X, y = rng.normal(size=(1000, 1500)), rng.random(1000) < 0.5
solve = problem.fit_linear

def interrupted_solve(*arguments):
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    return solve(*arguments)

for kind in groves.ElasticNetCV, groves.LogisticNetCV:
    model = kind(alphas=[0.1], cv=2).fit(X, y)
    expected = model.coef_.copy()
    # Left alone, this would take many minutes.
    model.set_params(alphas=100, cv=300, l1_ratio=np.linspace(0.1, 1, 30))
    problem.fit_linear = interrupted_solve
    try:
        model.fit(X, y)
    except KeyboardInterrupt:
        print("interrupted")
    problem.fit_linear = solve
    assert (model.coef_ == expected).all()
    assert (model.set_params(alphas=[0.1], cv=2, l1_ratio=0.5).fit(X, y).coef_ == expected).all()
"""


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_ctrl_c_stops_a_fit_and_leaves_the_estimator_usable():
    process = subprocess.run(
        [sys.executable, "-c", INTERRUPT], capture_output=True, text=True, timeout=60
    )
    assert process.returncode == 0, process.stderr
    assert process.stdout.split() == ["interrupted", "interrupted"]
