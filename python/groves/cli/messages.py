"""The library's errors and notes, in the words of the command line. It imports no library."""

import logging
import re
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from groves.cli.parser import flag_of

# A quoted value or a path is the user's own text, which stays as it is.
_QUOTED = r"""(?<!\w)(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
_ARGUMENT = re.compile(
    rf"(?<![\w./\\-])(?P<set>\w+)=(?P<value>{_QUOTED}|\w+(?:[.+-]\d+)*)"
    rf"|{_QUOTED}|`(?P<cited>\w+)`"
    r"|(?<![\w./\\-])(?P<bare>[a-z]+(?:_[a-z]+)+(?![\w/\\-]|\.\w)"
    r"|(?:^|(?<=[,.] ))[a-z]+(?= (?:must|names|needs|applies|is for|has only)\b))"
)
# Python's `method` takes other values than the flag; the rest are options without a flag.
_NOT_FLAGS = ("method", "command", "file", "command_line", "notes")
_PHRASES = {
    "list it as text": "add it to --text",
    "list the column as text": "add the column to --text",
    "name the attribute file": "give --attributes",
    "Unknown label type: y": "The target",
    "use None or -1": "use -1",
    "Compare the column with the level that counts as 1": "Write its values as 0 and 1",
    "but y is": "but the target is",
    "combined with folds": "combined with --folds",
    "Each of methods": "Each of --methods",
    "use difference_in_means": "use --method difference_in_means",
    "use double_ml": "use --method double_ml",
    "Use double_selection": "Use --method double_selection",
}


def reworded(message: str, options: Namespace) -> str:
    """Python arguments become the command's flags."""

    def flagged(match: re.Match[str]) -> str:
        name, value = match["set"] or match["cited"] or match["bare"], match["value"]
        if name not in vars(options) or name in _NOT_FLAGS:
            return match[0]
        flag = flag_of(name)
        if value in ("True", "False"):
            return flag if value == "True" else f"--no-{flag[2:]}"
        return flag if value is None else " ".join([flag, value.strip("'")])

    if not message.startswith("Cannot "):
        message = _ARGUMENT.sub(flagged, message)
    for phrase, replacement in _PHRASES.items():
        message = message.replace(phrase, replacement)
    return message


def explained(error: Exception, options: Namespace) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}."
    return "Out of memory." if isinstance(error, MemoryError) else reworded(str(error), options)


def tell(message: str) -> None:
    print(f"groves: {message}", file=sys.stderr)


@contextmanager
def noting(options: Namespace) -> Iterator[list[str]]:
    """Prints the library's notes and warnings as they come, and collects them for the report."""
    notes: list[str] = []

    def keep(message: object, *_: object) -> None:
        notes.append(reworded(str(message), options))
        tell(f"note: {notes[-1]}")

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            keep(record.getMessage())

    logger, handler = logging.getLogger("groves"), Handler()
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = keep  # type: ignore[assignment]
            yield notes
    finally:
        logger.removeHandler(handler)
