"""One thread for BLAS. Its rounding depends on their number, and idle ones slow the core's."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

# SciPy has a BLAS of its own, which must be loaded before the controller looks for libraries.
import scipy.linalg  # noqa: F401
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


class _Limit:
    """It is the whole process's, so calls from several threads share it until the last ends."""

    def __init__(self) -> None:
        self.lock, self.n_users = threading.Lock(), 0
        self.earlier: Any = None


_limit = _Limit()
if hasattr(os, "register_at_fork"):
    # Another thread of the parent may have held the lock.
    os.register_at_fork(after_in_child=lambda: setattr(_limit, "lock", threading.Lock()))


@contextmanager
def one_thread() -> Iterator[None]:
    with _limit.lock:
        if not _limit.n_users:
            _limit.earlier = _controller().limit(limits=1, user_api="blas")
        _limit.n_users += 1
    try:
        yield
    finally:
        with _limit.lock:
            _limit.n_users -= 1
            if not _limit.n_users:
                _limit.earlier.restore_original_limits()
