"""A worker's side: it fetches each parcel once, and keeps it while its client has a use for it."""

import io
import pickle
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from joblib import parallel_config

from groves import arguments
from groves._core import __version__

# Gets a parcel's bytes from where its cluster stores them.
type Fetch = Callable[[], bytes]


@dataclass(frozen=True)
class Slot:
    """A task's share of a worker."""

    n_threads: int
    # Raises once the client no longer wants the result.
    check: Callable[[], None]


@dataclass(frozen=True, kw_only=True)
class Order:
    """One task as it travels."""

    index: int
    # A function and its task, pickled with a key in place of each parcel.
    call: bytes
    fetches: Mapping[str, Fetch]
    n_threads: int
    client: str
    # All of the client's parcels. A worker drops the rest at once, and these after idling.
    live: frozenset[str]
    idle_seconds: float
    version: str


class _Shelf:
    """One client's parcels, unpacked. The worker's threads share them."""

    def __init__(self) -> None:
        self.contents: dict[str, Any] = {}
        self._lock = threading.RLock()
        self._n_users = 0
        self._expiry: threading.Timer | None = None

    @contextmanager
    def used_for(self, order: Order) -> Iterator[None]:
        with self._lock:
            self._n_users += 1
            if self._expiry is not None:
                self._expiry.cancel()
            for key in self.contents.keys() - order.live:
                del self.contents[key]
        try:
            yield
        finally:
            with self._lock:
                self._n_users -= 1
                if not self._n_users:
                    self._expiry = threading.Timer(order.idle_seconds, self._expire)
                    self._expiry.daemon = True
                    self._expiry.start()

    def _expire(self) -> None:
        with self._lock:
            if not self._n_users:
                self.contents.clear()

    def get(self, key: str, fetches: Mapping[str, Fetch]) -> Any:
        with self._lock:
            if key not in self.contents:
                self.contents[key] = _Unpickler(fetches[key](), self, fetches).load()
            return self.contents[key]


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, shelf: _Shelf, fetches: Mapping[str, Fetch]) -> None:
        super().__init__(io.BytesIO(data))
        self._shelf, self._fetches = shelf, fetches

    def persistent_load(self, key: str) -> Any:
        return self._shelf.get(key, self._fetches)


_shelves: dict[str, _Shelf] = {}


def carry_out(order: Order, check: Callable[[], None] = lambda: None) -> tuple[int, Any]:
    if order.version != __version__:
        raise RuntimeError(
            f"A worker has groves {__version__}, but its client has {order.version}. "
            "Install the same version on both."
        )
    shelf = _shelves.setdefault(order.client, _Shelf())
    with (
        shelf.used_for(order),
        parallel_config(backend="sequential"),
        arguments.cores_limited_to(order.n_threads),
    ):
        work, task = _Unpickler(order.call, shelf, order.fetches).load()
        return order.index, work(task, Slot(order.n_threads, check))
