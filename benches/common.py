"""Data, timing and output."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

TARGETS = {
    "california_housing": "medianHouseValue",
    "elevators": "Goal",
    "kin8nm": "y",
    "cpu_act": "usr",
    "stock": "company1",
}

PEAK_RESET = Path("/proc/self/clear_refs")


def data_file(name: str) -> Path | None:
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    path = Path(os.environ.get("GROVES_DATA", default)) / f"{name}.parquet"
    if not path.is_file():
        print(f"Skipped {name}: it is not in the folder that GROVES_DATA names.")
        return None
    return path


def real_sets(names: Iterable[str] = TARGETS) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    for name in names:
        if path := data_file(name):
            frame = pl.read_parquet(path).cast(pl.Float64)
            yield name, frame.drop(TARGETS[name]).to_numpy(), frame[TARGETS[name]].to_numpy()


def simulate(n_rows: int, n_features: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Continuous features, which fill every bin; eight carry the signal."""
    generator = np.random.default_rng(seed)
    x = generator.random((n_features, n_rows), np.float32).T
    signal = np.sin(3 * x[:, 0] * x[:, 1]) + 2 * (x[:, 2] - 0.5) ** 2 + x[:, 3] * x[:, 4]
    signal += 0.5 * x[:, 5] + np.abs(x[:, 6] - x[:, 7])
    return x, signal + 0.2 * generator.normal(size=n_rows)


def timed[Result](
    work: Callable[..., Result], *arguments: Any, repeats: int = 1
) -> tuple[float, Result]:
    """The least wall-clock seconds of `repeats` calls, and the last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work(*arguments)
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def peak_growth(work: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    """By how many megabytes the call raises resident memory."""

    def resident(field: str) -> float:
        status = Path("/proc/self/status").read_text()
        return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) * 1024 / 1e6

    # This resets the high-water mark.
    PEAK_RESET.write_text("5")
    before = resident("VmRSS")
    work(*arguments, **options)
    return resident("VmHWM") - before


def rmse(predicted: np.ndarray, target: np.ndarray) -> float:
    return float(np.sqrt(np.mean((predicted - target) ** 2)))


def header(*names: str) -> None:
    row(*names)
    row(*["---"] * len(names))


def row(*cells: object) -> None:
    def text(cell: object) -> str:
        if isinstance(cell, float):
            return f"{cell:.3g}" if cell < 100 else f"{cell:,.0f}"
        return f"{cell:,}" if isinstance(cell, int) else str(cell)

    print(f"| {' | '.join(map(text, cells))} |", flush=True)
