"""One measurement, in a process of its own that can be stopped."""

import contextlib
import multiprocessing
import os
import signal
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from tempfile import TemporaryDirectory
from typing import Any

from threadpoolctl import threadpool_limits

from benches.board.calls import CALLS
from benches.board.tables import SHAPES, Table
from benches.common import peak_growth, timed

# A quicker call is timed again, now that its imports and caches are warm, up to so many times.
_QUICK, _REPEATS, _TICK = 0.5, 7, 0.001
_SETTLING = 0.3
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    ["benches.board.trial", "groves.discovery.pipeline", "groves.causal.comparison", "pandas"]
)


@dataclass(frozen=True)
class Outcome:
    seconds: float
    megabytes: float = 0.0
    python_share: float = 0.0
    # "done", "stopped" after `seconds`, "refused", or "failed".
    status: str = "done"


def measure(call: str, side: str, shape: str, n_threads: int, limit: float) -> Outcome:
    receiver, sender = _CONTEXT.Pipe(duplex=False)
    with TemporaryDirectory() as folder:
        process = _CONTEXT.Process(
            target=_serve, args=(sender, folder, call, side, shape, n_threads)
        )
        process.start()
        sender.close()
        try:
            receiver.recv()
            return receiver.recv() if receiver.poll(limit) else Outcome(limit, status="stopped")
        except EOFError:
            return Outcome(0.0, status="failed")
        finally:
            # With its workers, if it has any.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.join()


def _serve(sender: Connection, folder: str, call: str, side: str, shape: str, n: int) -> None:
    os.setpgrp()
    os.chdir(folder)
    warnings.simplefilter("ignore")
    job = getattr(CALLS[call], side)
    if side == "theirs":
        # A first call starts workers or compiles, and the peer could be stopped for that alone.
        job(Table(replace(SHAPES[shape], n_rows=200, n_columns=5)), n)()
    work = job(Table(SHAPES[shape]), n)
    threadpool_limits(n)
    # That starts BLAS's threads, which spin for a while and would take a core from either side.
    time.sleep(_SETTLING)
    sender.send("ready")
    try:
        outcome = _observe(work)
        if outcome.seconds < _QUICK:
            repeats = min(int(_QUICK / outcome.seconds), _REPEATS)
            outcome = Outcome(timed(work, repeats=repeats)[0], outcome.megabytes)
    except ValueError, MemoryError:
        outcome = Outcome(0.0, status="refused")
    sender.send(outcome)


def _observe(work: Callable[[], Any]) -> Outcome:
    """Python handles a signal only between its own instructions, so the ticks that it handles
    bound its share from above: short library calls count as Python's."""
    ticks = []
    signal.signal(signal.SIGALRM, lambda *_: ticks.append(_TICK))
    signal.setitimer(signal.ITIMER_REAL, _TICK, _TICK)
    start = time.perf_counter()
    megabytes = peak_growth(work)
    seconds = time.perf_counter() - start
    signal.setitimer(signal.ITIMER_REAL, 0)
    return Outcome(seconds, megabytes, sum(ticks) / seconds)
