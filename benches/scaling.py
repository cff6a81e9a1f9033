"""How a fit's time and memory follow threads and rows."""

import multiprocessing
import re
from argparse import Namespace
from pathlib import Path
from typing import Any

from benches.common import header, row, simulate, timed
from groves import AdditiveGrovesRegressor

_N_FEATURES = 50
_FIXED = {"n_trees": 4, "leaf_fraction": 0.01, "shrinkage": 8, "n_bags": 8}


def run(options: Namespace) -> None:
    header("Settings", "Rows", "One thread, s", "Two threads, s", "Ratio")
    sizes = (10_000, 100_000, 1_000_000)
    for name, settings, row_counts in (("fixed", _FIXED, sizes), ("default", {}, sizes[:2])):
        for n_rows in row_counts:
            x, y = simulate(n_rows, _N_FEATURES)
            repeats = 3 if name == "fixed" and n_rows < 10**6 else 1
            one, two = (
                timed(_model(settings, n_jobs).fit, x, y, repeats=repeats)[0] for n_jobs in (1, 2)
            )
            row(name, n_rows, one, two, one / two)
    if not Path("/proc/self/clear_refs").exists():
        print("Skipped memory: it is read from Linux's /proc.")
        return
    print()
    header("Input", "Its size, MB", "Peak beyond it, MB")
    for dtype in ("float64", "float32"):
        # A new process, whose allocator holds no freed memory to reuse.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            row(
                f"1,000,000 × {_N_FEATURES}, {dtype}",
                *pool.apply(_memory, (dtype, options.threads)),
            )


def _model(settings: dict[str, Any], n_jobs: int) -> AdditiveGrovesRegressor:
    return AdditiveGrovesRegressor(**settings, n_jobs=n_jobs, random_state=0, progress=False)


def _memory(dtype: str, n_jobs: int) -> tuple[float, float]:
    """The input's size, and how far a fit with a search raises resident memory."""

    def resident(field: str) -> int:
        return 1024 * int(
            re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]
        )

    x, y = simulate(1_000_000, _N_FEATURES)
    x = x.astype(dtype, order="C")
    # This resets the high-water mark.
    Path("/proc/self/clear_refs").write_text("5")
    before = resident("VmRSS")
    _model(_FIXED | {"leaf_fraction": (0.05, 0.01), "n_bags": 2}, n_jobs).fit(x, y)
    return x.nbytes / 1e6, (resident("VmHWM") - before) / 1e6
