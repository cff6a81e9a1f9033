"""Real clusters of two workers, in processes of their own and on loopback."""

import os
from functools import partial
from types import SimpleNamespace

import pytest
from distributed import Client, LocalCluster
from joblib import parallel_config
from joblib.externals.loky import get_reusable_executor

from groves.scale_out import clusters


@pytest.fixture(scope="package")
def dask_client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="package")
def on_dask(dask_client):
    return partial(parallel_config, backend="dask", client=dask_client)


@pytest.fixture(scope="package")
def on_loky():
    yield partial(parallel_config, backend="loky", n_jobs=2)
    get_reusable_executor(reuse=True).shutdown()


@pytest.fixture(scope="package")
def on_ray(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    # Without this file, Ray asks the clouds' metadata services where it is, usage reports or not.
    (home / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # On any system, this keeps Ray to loopback.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        ray = pytest.importorskip("ray")
        from ray.util.joblib import register_ray

        register_ray()
        ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=100_000_000)
    yield partial(parallel_config, backend="ray")
    ray.shutdown()


@pytest.fixture(scope="package", params=["dask", "loky", "ray"])
def on_cluster(request):
    return request.getfixturevalue(f"on_{request.param}")


@pytest.fixture
def traffic(monkeypatch, tmp_path):
    """The bytes of each parcel stored and each task sent, and every fetch by process and key."""
    log, stored, calls = tmp_path / "fetches", {}, []
    log.touch()

    def watch(kind):
        store, run = kind.store, kind.run

        def logged_store(self, key, data):
            fetch, discard = store(self, key, data)
            stored[key] = data

            def logged_fetch():
                with log.open("a") as file:
                    file.write(f"{os.getpid()} {key}\n")
                return fetch()

            return logged_fetch, discard

        def logged_run(self, orders):
            calls.append([order.call for order in orders])
            return run(self, orders)

        monkeypatch.setattr(kind, "store", logged_store)
        monkeypatch.setattr(kind, "run", logged_run)

    for kind in (clusters.DaskCluster, clusters.JoblibCluster, clusters.RayCluster):
        watch(kind)

    def fetches():
        return [tuple(line.split()) for line in log.read_text().splitlines()]

    return SimpleNamespace(stored=stored, rounds=calls, fetches=fetches)
