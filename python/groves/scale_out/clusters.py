"""For each kind of backend: where parcels are stored, and how orders are run.

joblib chooses the cluster, but Dask and Ray get their tasks directly. Through `joblib.Parallel`,
Dask never reports a task that kills its workers and cancels nothing; Ray starts new processes for
every round, retries nothing, and reports no progress.
"""

import os
import tempfile
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

import joblib
from joblib.parallel import LokyBackend, MultiprocessingBackend

from groves import arguments
from groves.scale_out.worker import Fetch, Order, carry_out

# How a worker gets a parcel, and how the client discards it.
type Stored = tuple[Fetch, Callable[[], None]]
type Finished = Generator[tuple[int, Any]]

# Only a cancelled task can ask for a parcel that is gone.
_MISSING_PARCEL_SECONDS = 5
# Those of `ray_remote_args` that apply to tasks as they do to actors.
_RAY_OPTIONS = (
    "accelerator_type",
    "label_selector",
    "memory",
    "num_cpus",
    "num_gpus",
    "resources",
    "runtime_env",
    "scheduling_strategy",
)


class Cluster(Protocol):
    # Equal for as long as stored parcels stay within reach.
    name: str
    # How many tasks run at once, and the threads of each.
    n_slots: int
    n_threads: int

    def store(self, key: str, data: bytes) -> Stored: ...

    def run(self, orders: Sequence[Order]) -> Finished:
        """Each order's index and result, as they come. Closing it cancels the rest."""


class JoblibCluster:
    """Processes on this machine, which read parcels from files; or a backend of unknown reach."""

    def __init__(self, backend: Any, n_jobs: int | None) -> None:
        self._backend, self._n_jobs = backend, n_jobs or -1
        self._is_local = isinstance(backend, LokyBackend | MultiprocessingBackend)
        self.name = "files" if self._is_local else "inline"
        self.n_slots = int(backend.effective_n_jobs(self._n_jobs))
        share = arguments.thread_count(None) // max(self.n_slots, 1) if self._is_local else 1
        self.n_threads = int(backend.inner_max_num_threads or max(share, 1))

    def store(self, key: str, data: bytes) -> Stored:
        if not self._is_local:
            return partial(bytes, data), lambda: None
        handle, name = tempfile.mkstemp(prefix=key, dir=os.environ.get("JOBLIB_TEMP_FOLDER"))
        discard = partial(Path(name).unlink, missing_ok=True)
        try:
            with open(handle, "wb") as file:
                file.write(data)
        except BaseException:
            discard()
            raise
        return Path(name).read_bytes, discard

    def run(self, orders: Sequence[Order]) -> Finished:
        form = "generator_unordered" if self._backend.supports_return_generator else "list"
        parallel = joblib.Parallel(self._n_jobs, return_as=form, batch_size=1)
        yield from parallel(map(joblib.delayed(carry_out), orders))


class DaskCluster:
    """The scheduler holds the parcels. Scattered data would be lost with its worker, and Dask
    drops a worker's copy whenever no task is waiting for it."""

    n_threads = 1

    def __init__(self, backend: Any) -> None:
        self._client, self._options = backend.client, backend.submit_kwargs
        self.name, self.n_slots = str(self._client.id), int(backend.effective_n_jobs(-1))

    def store(self, key: str, data: bytes) -> Stored:
        from distributed import Variable
        from distributed.protocol import to_serialize

        variable = Variable(key, self._client)
        try:
            # Unwrapped, the bytes would count against the size limit of a message.
            variable.set(to_serialize(data))
        except BaseException:
            variable.delete()
            raise
        return partial(_from_dask_scheduler, key), variable.delete

    def run(self, orders: Sequence[Order]) -> Finished:
        from distributed import as_completed

        futures, options = [], self._options | {"pure": False}
        try:
            for order in orders:
                futures.append(self._client.submit(_groves_task, order, **options))
            for future in as_completed(futures, loop=self._client.loop):
                yield future.result()
        finally:
            # Dask cancels a task that no client wants.
            for future in futures:
                future.release()


def _from_dask_scheduler(key: str) -> bytes:
    from distributed import Variable, get_client

    data: bytes = Variable(key, get_client()).get(_MISSING_PARCEL_SECONDS)
    return data


def _groves_task(order: Order) -> tuple[int, Any]:
    """Dask cannot stop a running task, so the task looks out for its own cancellation."""
    from distributed import get_worker

    worker = get_worker()
    task = worker.state.tasks.get(worker.get_current_task())

    def check() -> None:
        if task is not None and task.state == "cancelled":
            raise CancelledError

    return carry_out(order, check)


class RayCluster:
    def __init__(self, backend: Any, n_jobs: int | None) -> None:
        import ray

        if not ray.is_initialized():
            ray.init()
        given = backend.ray_remote_args or {}
        self._options = {name: given[name] for name in _RAY_OPTIONS if name in given}
        self._max_running = n_jobs if n_jobs and n_jobs > 0 else None
        context = ray.get_runtime_context()
        self.name = f"{context.get_node_id()}-{context.get_job_id()}"
        self.n_threads = max(int(self._options.get("num_cpus") or 1), 1)
        n_cores = int(ray.cluster_resources().get("CPU", 0))
        self.n_slots = self._max_running or max(n_cores // self.n_threads, 1)

    def store(self, key: str, data: bytes) -> Stored:
        """Ray frees an object when its last reference goes."""
        import ray

        return partial(ray.get, ray.put(data)), lambda: None

    def run(self, orders: Sequence[Order]) -> Finished:
        import ray

        task = ray.remote(carry_out).options(**self._options)
        waiting, running = iter(orders), list[Any]()
        try:
            for order in islice(waiting, self._max_running):
                running.append(task.remote(order))
            while running:
                (done,), running = ray.wait(running)
                running += map(task.remote, islice(waiting, 1))
                yield ray.get(done)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        finally:
            for reference in running:
                ray.cancel(reference)
