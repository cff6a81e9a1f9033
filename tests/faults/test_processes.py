"""Every kind of analysis in threads, in a forked child, and after Ctrl-C."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from groves.blas import one_thread

from .analyses import ANALYSES


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_calls_from_threads_give_the_bits_that_they_give_alone():
    alone = [analysis() for analysis in ANALYSES.values()]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda analysis: analysis(), ANALYSES.values())) == alone


def test_overlapping_calls_keep_one_blas_thread_until_the_last_ends():
    with threadpool_limits(2, "blas"):
        before, first, second = blas_threads(), one_thread(), one_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() <= {1}
        second.__exit__(None, None, None)
        assert blas_threads() == before


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and fork")
def test_every_analysis_repeats_itself_after_ctrl_c_and_in_a_forked_child():
    process = subprocess.run(
        [sys.executable, "-m", "faults.analyses"],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
    )
    assert process.stdout.split() == list(ANALYSES), process.stderr
