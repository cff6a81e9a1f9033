"""The `groves` command: thin over the public API."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from groves.cli.parser import build_parser

_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(argv)
    try:
        # Imported late, so that help and usage errors do not wait for the libraries.
        import_module(f"groves.cli.{options.command}").run(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("groves: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes again at exit, which would fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (OSError, TypeError, ValueError, MemoryError) as error:
        print(f"groves: error: {str(error) or 'out of memory'}", file=sys.stderr)
        return 1
    return 0
