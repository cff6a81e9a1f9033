"""Where tasks run, what they may use, and how they end."""

import gc
import os
import signal
import threading
import time

import numpy as np
import pytest
from joblib import Parallel, delayed, parallel_config
from joblib.parallel import ThreadingBackend
from numpy.testing import assert_array_equal
from sklearn import config_context, get_config
from sklearn.linear_model import Ridge

import groves
from groves import arguments, scale_out
from groves.scale_out import parcels, worker
from groves.trees import engine, training

DATA = groves.datasets.hooker(2000, noise=0.5, random_state=0)
X, Y = DATA.drop("y"), DATA["y"]
STUDY = groves.datasets.confounded(300, random_state=0)


def fit(**settings):
    quick = {"n_trees": 2, "leaf_fraction": 0.1, "shrinkage": 0, "n_bags": 4, "random_state": 0}
    return groves.AdditiveGrovesRegressor(**quick | settings).fit(X, Y).predict(X)


def run(work, tasks):
    return scale_out.run_on(scale_out.active_cluster(), work, tasks)


def wait_until(condition):
    """The deadline only turns a hang into a failure."""
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    "config",
    [
        {},
        {"n_jobs": 2},
        {"prefer": "processes"},
        {"backend": "threading", "n_jobs": 2},
        {"backend": "sequential"},
        {"backend": "loky", "n_jobs": 1},
        {"backend": "loky", "n_jobs": 2, "require": "sharedmem"},
    ],
)
def test_work_stays_local_unless_workers_are_asked_for(config):
    with parallel_config(**config):
        assert scale_out.active_cluster() is None
        assert scale_out.total_threads(3) == 3


def test_a_fit_inside_a_joblib_worker_does_not_fan_out(on_cluster):
    def is_local():
        return scale_out.active_cluster() is None

    with on_cluster():
        assert not is_local()
        assert Parallel(2)(delayed(is_local)() for _ in range(2)) == [True, True]


def test_a_task_gets_its_share_of_a_worker_and_no_cluster(on_cluster):
    def inspect(_, slot):
        return slot.n_threads, arguments.thread_count(None), scale_out.active_cluster()

    with on_cluster():
        share = scale_out.active_cluster().n_threads
        assert run(inspect, [0]) == [(share, share, None)]
    assert share <= max(1, arguments.thread_count(None) // 2)


def test_interaction_tests_are_batched_for_the_cluster(on_dask, monkeypatch):
    monkeypatch.setattr("groves.discovery.paired._THREADS_PER_SET", 1)
    # These do interact. A set that the model hardly joins would get no groves of its own.
    sets = [("x1", "x2"), ("x2", "x3"), ("x1", "x3")]
    options = {"features": ["x1", "x2", "x3"], "sets": sets, "n_jobs": 1}
    sizes = {"n_trees": 2, "leaf_fraction": 0.3, "random_state": 0}
    data, widths, train = groves.datasets.hooker(2000, random_state=0), [], engine.train_groves

    def count_sets(tasks, *rest):
        widths.append(len({problem.forbidden for problem, _ in tasks}))
        return train(tasks, *rest)

    monkeypatch.setattr("groves.discovery.crossfit.train_groves", count_sets)
    with on_dask():
        groves.detect_interactions(data, "y", **options, **sizes)
    # One thread alone would test one set at a time.
    assert max(widths) > 1


def test_progress_counts_the_layers_that_workers_finish(on_cluster, monkeypatch):
    totals, reports = [], []

    class Recorder:
        def __init__(self, progress, task, total, unit):
            totals.append(total)

        def __enter__(self):
            return lambda done: reports.append((done, threading.current_thread()))

        def __exit__(self, *error):
            pass

    monkeypatch.setattr(training, "progress_bar", Recorder)
    with on_cluster():
        fit(n_bags=64)
    counts, threads = zip(*reports, strict=True)
    assert len(counts) > 1
    assert list(counts) == sorted(set(counts))
    assert [counts[-1]] == totals
    assert set(threads) == {threading.current_thread()}


def test_a_learners_error_arrives_as_it_would_locally(on_dask):
    with on_dask(), pytest.raises(ValueError, match="'alpha' parameter of Ridge") as caught:
        groves.double_ml(STUDY, outcome="outcome", treatment="treatment", learner=Ridge(-1))
    assert type(caught.value).__name__ == "InvalidParameterError"
    assert caught.value.__notes__[0].startswith("Raised by Ridge on fold")


def test_learners_see_the_callers_scikit_learn_settings(on_dask):
    class Strict(Ridge):
        def fit(self, X, y):
            raise LookupError(get_config()["working_memory"])

    with on_dask(), config_context(working_memory=77), pytest.raises(LookupError, match="77"):
        groves.double_ml(STUDY, outcome="outcome", treatment="treatment", learner=Strict())


def test_a_worker_of_another_version_is_refused(on_dask, monkeypatch):
    monkeypatch.setattr(parcels, "__version__", "0.0.1")
    with on_dask(), pytest.raises(RuntimeError, match=r"its client has 0\.0\.1"):
        fit()


def test_an_array_changed_in_place_is_sent_again(on_dask):
    values = np.zeros(10_000)
    with on_dask():
        for level in (1, 2):
            values[:] = level
            assert run(lambda array, _: array.max(), [values] * 4) == [level] * 4


def test_a_backend_of_unknown_reach_gets_the_data_in_its_tasks(traffic):
    class Foreign(ThreadingBackend):
        uses_threads = False

    with parallel_config(backend=Foreign(), n_jobs=2):
        assert scale_out.active_cluster().name == "inline"
        found = fit()
    assert traffic.rounds
    assert_array_equal(found, fit())


def test_nothing_outlasts_a_fit(on_dask, dask_client, monkeypatch):
    def n_held():
        return sum(len(shelf.contents) for shelf in worker._shelves.values())

    def on_scheduler(dask_scheduler):
        return len(dask_scheduler.extensions["variables"].variables)

    gc.collect()
    with on_dask():
        fit()
        # The next task tells its worker what is gone.
        assert run(lambda *_: n_held(), [0]) == [0]
        wait_until(lambda: not dask_client.run_on_scheduler(on_scheduler))
        # Without a next task, idleness does.
        dask_client.run(lambda: worker._shelves.clear())
        monkeypatch.setattr(parcels, "_IDLE_SECONDS", 0.2)
        assert run(lambda *_: n_held(), [np.zeros(10_000)]) == [1]
    wait_until(lambda: not any(dask_client.run(n_held).values()))


def test_a_parcels_file_goes_with_its_array(on_loky, monkeypatch, tmp_path):
    monkeypatch.setenv("JOBLIB_TEMP_FOLDER", str(tmp_path))
    values = np.ones(10_000)
    with on_loky():
        assert run(lambda array, _: array.sum(), [values]) == [10_000]
    assert len(list(tmp_path.glob("groves-*"))) == 1
    del values
    assert not list(tmp_path.glob("groves-*"))


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_ctrl_c_stops_a_fit_and_frees_the_workers(on_cluster, traffic):
    def interrupt():
        wait_until(traffic.fetches)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with on_cluster():
            threading.Thread(target=interrupt).start()
            # Left alone, these bags would hold every worker for hours.
            endless = {"n_trees": 10_000, "leaf_fraction": 0, "shrinkage": 0, "n_bags": 1000}
            with pytest.raises(KeyboardInterrupt):
                groves.AdditiveGrovesRegressor(**endless).fit(X[1:], Y[1:])
            assert run(lambda number, _: -number, [1, 2]) == [-1, -2]
    finally:
        signal.signal(signal.SIGINT, earlier)
    if client := on_cluster.keywords.get("client"):
        wait_until(
            lambda: not any(client.run(lambda dask_worker: dask_worker.active_keys).values())
        )


# Last, because loky replaces its workers after an error, and new ones are slow to import a model.
def test_an_error_keeps_its_type_and_notes(on_cluster):
    def fail(number, _):
        error = LookupError(number)
        error.add_note("A note.")
        raise error

    with on_cluster(), pytest.raises(LookupError) as caught:
        run(fail, [7])
    error = caught.value
    assert (type(error), error.args, error.__notes__) == (LookupError, (7,), ["A note."])
