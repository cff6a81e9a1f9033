"""One small run of each kind of call. As a script, it interrupts each and repeats it in a fork."""

import faulthandler
import os
import signal
import sys

import numpy as np
import polars as pl

import groves

RNG = np.random.default_rng(0)
A, B, NOISE = RNG.normal(size=(3, 200))
X = pl.DataFrame({"a": A, "b": B, "c": (np.arange(200) % 3).astype(str)})
Y = A * B + A + NOISE / 4
TASK = {"data": X.with_columns(y=Y), "target": "y", "random_state": 0}
STUDY = {
    "data": X.with_columns(y=Y, d=A + 2 * RNG.normal(size=200) > 0),
    "outcome": "y",
    "treatment": "d",
    "random_state": 0,
}
SMALL = {"n_trees": 2, "leaf_fraction": 0.1, "n_bags": 2, "random_state": 0}

ANALYSES = {
    "classifier": lambda: (
        groves.GradientGrovesClassifier(**SMALL).fit(X, Y > 0).predict_proba(X).tolist()
    ),
    "bagged": lambda: groves.BaggedTreesRegressor(random_state=0).fit(X, Y).predict(X).tolist(),
    "linear": lambda: groves.LogisticNetCV(random_state=0).fit(X, Y > 0).coef_table_.rows(),
    "enet_path": lambda: groves.enet_path(X, Y).table.rows(),
    "balancing_weights": lambda: groves.balancing_weights(np.c_[A, B], [0.5, 0]).weights.tolist(),
    "discover": lambda: repr(groves.discover(**TASK)),
    "white_box": lambda: groves.white_box(**TASK).table.rows(),
    "compare_estimators": lambda: groves.compare_estimators(**STUDY).table.rows(),
    "effect_modifiers": lambda: groves.effect_modifiers(**STUDY).table.rows(),
}


def count_calls(analysis, interrupt_at=None):
    """Python's calls in the package. Counting them places Ctrl-C mid-way without a clock."""
    count = 0

    def trace(frame, *_):
        nonlocal count
        count += frame.f_globals.get("__name__", "").startswith("groves.")
        if count == interrupt_at:
            signal.raise_signal(signal.SIGINT)

    sys.settrace(trace)
    try:
        return analysis(), count
    finally:
        sys.settrace(None)


def main():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    X.sort("a")  # Starts polars' threads, which a child then lacks.
    for name, analysis in ANALYSES.items():
        expected, n_calls = count_calls(analysis)
        try:
            count_calls(analysis, interrupt_at=n_calls // 3)
            continue
        except KeyboardInterrupt:
            pass
        if os.fork() == 0:
            # Ends a child that hangs, and shows where.
            faulthandler.register(signal.SIGALRM, chain=True)
            signal.alarm(60)
            os._exit(analysis() != expected)
        if os.wait()[1] == 0:
            print(name, flush=True)


if __name__ == "__main__":
    main()
