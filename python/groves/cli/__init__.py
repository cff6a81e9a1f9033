"""The `groves` command: thin over the public API."""

import errno
import gc
import io
import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, redirect_stdout
from importlib import import_module

from groves.cli.messages import explained, noting, tell
from groves.cli.parser import parse

_FAILED, _INTERRUPTED, _PIPE_CLOSED = 1, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    # Held back, so that a failure to print is told apart from a failure to read or save.
    printed = io.StringIO()
    try:
        try:
            with redirect_stdout(printed):
                return _run(sys.argv[1:] if argv is None else argv, owns_process=argv is None)
        finally:
            # UTF-8 in any locale, as files are read.
            sys.stdout.buffer.write(printed.getvalue().encode(errors="backslashreplace"))
            sys.stdout.flush()
    except KeyboardInterrupt:
        tell("interrupted")
        return _INTERRUPTED
    except OSError as error:
        # Python flushes again at exit, which would fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # Windows reports a closed pipe as an invalid argument.
        if error.errno in (errno.EPIPE, errno.EINVAL):
            return _PIPE_CLOSED
        tell(f"error: Cannot print the result: {error.strerror}.")
        return _FAILED


def _run(argv: Sequence[str], owns_process: bool) -> int:
    options = parse(argv)
    options.command_line = shlex.join(["groves", *argv])
    try:
        with noting(options) as options.notes:
            # Imported late, so that help and usage errors do not wait for the libraries.
            with _uncollected() if owns_process else nullcontext():
                command = import_module(f"groves.cli.{options.command}")
            command.run(options)
    except (OSError, TypeError, ValueError, ImportError, MemoryError) as error:
        tell(f"error: {explained(error, options)}")
        return _FAILED
    return 0


@contextmanager
def _uncollected() -> Iterator[None]:
    """Modules live until exit, so searching them for garbage, then or before, only takes time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
