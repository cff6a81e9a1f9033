"""What keeps a large call from taking the process with it: a check of memory, and Ctrl-C."""

import contextvars
import functools
import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# A container's limit, in each version of Linux's control groups.
_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
# Multiplications that take too little time to repay a thread.
_QUICK = 10**8
_WATCH_SECONDS = 0.05


@functools.cache
def memory_bytes() -> float:
    """Infinite where the system does not say."""
    limits = [math.inf]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for name in _LIMIT_FILES:
        with suppress(ValueError, OSError):
            limits.append(int(Path(name).read_text()))
    return min(limit for limit in limits if limit > 0)


def require_memory(n_bytes: float, what: str, advice: str) -> None:
    """The system would otherwise end the process, and perhaps only after hours."""
    if n_bytes > memory_bytes():
        raise ValueError(
            f"{what} would take about {n_bytes / 1e9:,.1f} GB, and this machine has "
            f"{memory_bytes() / 1e9:,.1f} GB of memory. {advice}"
        )


def interruptible[T](work: Callable[[], T], n_products: float) -> T:
    """BLAS and LAPACK cannot be stopped, so Ctrl-C leaves a long step to end on its own thread.

    `work` must change nothing but its result. `n_products` counts its multiplications, roughly.
    """
    if n_products < _QUICK:
        return work()
    pool = ThreadPoolExecutor(1)
    try:
        future = pool.submit(contextvars.copy_context().run, work)
        # On Windows, a wait without a timeout ignores Ctrl-C.
        while not future.done():
            wait([future], _WATCH_SECONDS)
        return future.result()
    finally:
        pool.shutdown(wait=False)


def thin_svd(matrices: NDArray[np.float64]) -> Any:
    """Of a matrix or a stack of them, and `interruptible`."""
    n_products = 10 * matrices.size * min(matrices.shape[-2:])
    return interruptible(lambda: np.linalg.svd(matrices, full_matrices=False), n_products)
