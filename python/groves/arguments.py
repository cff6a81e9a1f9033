"""Checks of scalar arguments. Errors name the argument, its value and what is allowed."""

import functools
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral, Real

import joblib
import numpy as np
from numpy.typing import NDArray

type RandomState = int | np.random.RandomState | np.random.Generator | None

_MAX_SEED = 2**64 - 1
_core_limit: ContextVar[int | None] = ContextVar("core_limit", default=None)


def choice(name: str, value: object, allowed: Collection[str]) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}; got {value!r}.")
    return value


def is_list(value: object) -> bool:
    is_scalar = isinstance(value, str | bytes | Mapping) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Collection) and not is_scalar


def is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def whole_number(name: str, value: object, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ValueError(f"{name} must be a whole number from {low:,} to {high:,}; got {value!r}.")
    return int(value)


def number(name: str, value: object, low: float, high: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise ValueError(f"{name} must be a number from {low:g} to {high:g}; got {value!r}.")
    return float(value)


def level(value: object) -> float:
    """Of a test or an interval."""
    if not 0 < (checked := number("level", value, 0, 1)) < 1:
        raise ValueError(f"level must lie strictly between 0 and 1; got {value!r}.")
    return checked


def numbers(name: str, values: Collection[object], low: float, high: float) -> NDArray[np.float64]:
    """Items are looked at one by one only if they are not all plain numbers in range."""
    is_array = isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "iuf"
    if is_array or set(map(type, values)) <= {int, float, np.float64}:
        array = np.array(values if is_array else list(values), np.float64)
        if ((low <= array) & (array <= high)).all():
            return array
    return np.array([number(name, value, low, high) for value in values])


def seed(random_state: RandomState) -> int:
    """The seed from which all of a call's random streams are derived."""
    if random_state is None:
        # scikit-learn's convention: `numpy.random.seed` makes unseeded estimators repeatable.
        return int.from_bytes(np.random.bytes(8))  # noqa: NPY002
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(8))
    return whole_number("random_state", random_state, 0, _MAX_SEED)


def derive_seed(seed: int, *path: int) -> int:
    return int(np.random.SeedSequence(seed, spawn_key=path).generate_state(1, np.uint64)[0])


@functools.cache
def _machine_cores() -> int:
    return int(joblib.cpu_count())


def _available_cores() -> int:
    return _core_limit.get() or _machine_cores()


@contextmanager
def cores_limited_to(count: int) -> Iterator[None]:
    """What "every core" means on this thread, while it runs one task of a shared worker."""
    token = _core_limit.set(count)
    try:
        yield
    finally:
        _core_limit.reset(token)


def thread_count(n_jobs: object) -> int:
    """None and -1 mean every core, -2 all but one, and so on."""
    if n_jobs is None:
        return _available_cores()
    count = whole_number("n_jobs", n_jobs, -4096, 4096)
    if count == 0:
        raise ValueError("n_jobs must not be 0; use None or -1 for all cores.")
    return count if count > 0 else max(1, _available_cores() + 1 + count)
