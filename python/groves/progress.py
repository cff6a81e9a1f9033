"""A progress bar on standard error, updated only from the calling thread."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from groves import arguments

type Progress = bool | Literal["auto"]
type Report = Callable[[int], None]

# Calls quicker than this show no bar unless one was asked for.
_DELAY_SECONDS = 0.5


def _has_audience() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def progress_bar(progress: Progress, task: str, total: int | None, unit: str) -> Iterator[Report]:
    """Yields a function that takes the number of units done so far."""
    automatic = arguments.is_auto(progress)
    if not (_has_audience() if automatic else arguments.flag("progress", progress)):
        yield lambda done: None
        return
    from tqdm.auto import tqdm

    delay = _DELAY_SECONDS if automatic else 0
    with tqdm(desc=task, total=total, unit=f" {unit}", leave=False, delay=delay) as bar:

        def report(done: int) -> None:
            bar.update(done - bar.n)

        yield report
