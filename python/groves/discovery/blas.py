"""How BLAS rounds depends on its threads, so discovery gives it one."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

# SciPy has a BLAS of its own, which must be loaded before the controller looks for libraries.
import scipy.linalg  # noqa: F401
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


def one_thread() -> AbstractContextManager[Any]:
    limit: AbstractContextManager[Any] = _controller().limit(limits=1, user_api="blas")
    return limit
