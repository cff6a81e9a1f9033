"""The client's side: tables and long arrays leave their tasks, and are stored once as parcels.

A parcel lasts as long as the object that it was made from, so an analysis needs no set-up or
clean-up of its own, however many rounds it has.
"""

import hashlib
import io
import os
import uuid
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle
import numpy as np

from groves._core import Table, __version__
from groves.scale_out.clusters import Cluster
from groves.scale_out.worker import Fetch, Order

# Anything smaller is cheaper to repeat than to fetch.
_MIN_ARRAY_BYTES = 16_000
# No message reaches every worker of every backend, so the last parcels have to expire.
_IDLE_SECONDS = 60.0
_TOKEN = uuid.uuid4().hex


class _Parcel:
    def __init__(self, cluster: Cluster, data: bytes, parts: Sequence[_Parcel]) -> None:
        self.key, self.parts = f"groves-{uuid.uuid4().hex}", parts
        self.fetch, discard = cluster.store(self.key, data)
        weakref.finalize(self, _discard_if_own, discard, os.getpid())


def _discard_if_own(discard: Callable[[], None], owner: int) -> None:
    """A forked child has copies of its parent's parcels."""
    if os.getpid() == owner:
        discard()


def _fetches(parcels: Sequence[_Parcel]) -> dict[str, Fetch]:
    fetches: dict[str, Fetch] = {}
    for parcel in parcels:
        fetches |= {parcel.key: parcel.fetch} | _fetches(parcel.parts)
    return fetches


# By client and digest, and by client and the `id` of each object that keeps a parcel alive.
_by_content: weakref.WeakValueDictionary[tuple[str, bytes], _Parcel] = weakref.WeakValueDictionary()
_by_object: dict[tuple[str, int], _Parcel] = {}


class Packer:
    """Packs one round of tasks."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._client = cluster, f"{_TOKEN}-{os.getpid()}-{cluster.name}"
        # Holding each object keeps its `id` from being reused.
        self._seen: dict[int, tuple[object, _Parcel]] = {}

    def orders(self, work: Callable[..., Any], tasks: Sequence[Any]) -> list[Order]:
        calls = [self._pickle((work, task)) for task in tasks]
        parcels = [one for (client, _), one in _by_object.copy().items() if client == self._client]
        live = frozenset(_fetches(parcels))
        return [
            Order(
                index=index,
                call=call,
                fetches=_fetches(parts),
                n_threads=self._cluster.n_threads,
                client=self._client,
                live=live,
                idle_seconds=_IDLE_SECONDS,
                version=__version__,
            )
            for index, (call, parts) in enumerate(calls)
        ]

    def _pickle(self, value: object) -> tuple[bytes, list[_Parcel]]:
        pickler = _Pickler(file := io.BytesIO(), self, value)
        pickler.dump(value)
        return file.getvalue(), pickler.parts

    def parcel_of(self, value: object) -> _Parcel:
        if id(value) not in self._seen:
            # A table cannot have changed since an earlier round, but an array can.
            known = _by_object.get((self._client, id(value))) if type(value) is Table else None
            self._seen[id(value)] = value, known or self._pack(value)
        return self._seen[id(value)][1]

    def _pack(self, value: object) -> _Parcel:
        data, parts = self._pickle(value)
        content, holder = (self._client, hashlib.sha256(data).digest()), (self._client, id(value))
        parcel = _by_content.get(content) or _Parcel(self._cluster, data, parts)
        if holder not in _by_object:
            weakref.finalize(value, _by_object.pop, holder, None)
        _by_content[content] = _by_object[holder] = parcel
        return parcel


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, packer: Packer, root: object) -> None:
        super().__init__(file)
        self._packer, self._root = packer, root
        self.parts: list[_Parcel] = []

    def persistent_id(self, value: object) -> str | None:
        if value is self._root or not _is_bulky(value):
            return None
        self.parts.append(self._packer.parcel_of(value))
        return self.parts[-1].key


def _is_bulky(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.nbytes >= _MIN_ARRAY_BYTES and not value.dtype.hasobject
    return isinstance(value, Table)
