"""Finds the cluster that the caller has configured, and maps tasks over it."""

from collections.abc import Callable, Sequence
from contextlib import closing

from joblib.parallel import get_active_backend

from groves.scale_out.clusters import Cluster, DaskCluster, JoblibCluster, RayCluster
from groves.scale_out.parcels import Packer
from groves.scale_out.worker import Slot


def active_cluster() -> Cluster | None:
    """None where work stays in this process: by default, and inside any backend's worker."""
    # The hint gives threads unless a backend was named.
    backend, n_jobs = get_active_backend(prefer="threads")
    if getattr(backend, "uses_threads", False) or backend.nesting_level or n_jobs == 1:
        return None
    kinds = {kind.__name__ for kind in type(backend).__mro__}
    if "DaskDistributedBackend" in kinds:
        return None if _is_dask_task() else DaskCluster(backend)
    if "RayBackend" in kinds:
        return RayCluster(backend, n_jobs)
    cluster = JoblibCluster(backend, n_jobs)
    return cluster if cluster.n_slots > 1 else None


def _is_dask_task() -> bool:
    """Dask's backend, unlike the others, does not count its nesting."""
    from distributed import get_worker

    try:
        get_worker()
    except ValueError:
        return False
    return True


def total_threads(n_threads: int) -> int:
    """How many bags can grow at once, given `n_threads` in this process."""
    cluster = active_cluster()
    return n_threads if cluster is None else cluster.n_slots * cluster.n_threads


def run_on[Task, Result](
    cluster: Cluster,
    work: Callable[[Task, Slot], Result],
    tasks: Sequence[Task],
    on_done: Callable[[Task], None] = lambda task: None,
) -> list[Result]:
    """Results in the order of `tasks`. A task may run twice, and must not change what it reads.

    Tables and long arrays in the tasks go to each worker once, for as long as they exist here.
    """
    results: dict[int, Result] = {}
    with closing(cluster.run(Packer(cluster).orders(work, tasks))) as finished:
        for index, result in finished:
            results[index] = result
            on_done(tasks[index])
    return [results[index] for index in range(len(tasks))]
