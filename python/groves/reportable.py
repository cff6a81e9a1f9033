"""What lets a result write its own report: `to_html`, and the call that made it."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from typing import Any

import numpy as np

from groves import arguments
from groves.atomic import FilePath

# They do not change a result.
_UNRECORDED = ("data", "n_jobs", "progress")
# They hold a value for each row, unless they name a column.
_PER_ROW = ("folds", "predictions")
_LINE_WIDTH = 88


class Reportable:
    """`call` is the Python call that repeats the analysis, with the seed that it used."""

    call: str | None = None

    def to_html(
        self, path: FilePath, *, command: str | None = None, notes: Sequence[str] = ()
    ) -> None:
        """Writes a report as one HTML file that works offline. It needs the `plot` extra.

        `command` is shown in place of `call`, and `notes` on the data beside the diagnostics.
        """
        from groves.report.pages import page_of

        page_of(self).write(path, call=self.call, command=command, notes=notes)


def recorded[**P, R: Reportable](analysis: Callable[P, R]) -> Callable[P, R]:
    """Gives the analysis's result its `call`."""
    signature = inspect.signature(analysis)

    @functools.wraps(analysis)
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        if "random_state" in signature.parameters:
            given: Any = kwargs.get("random_state")
            kwargs["random_state"] = arguments.seed(given)
        result = analysis(*args, **kwargs)
        _label(result, _call(analysis.__name__, signature.bind(*args, **kwargs).arguments))
        return result

    return run


def _label(result: object, call: str) -> None:
    """The results within a result are reached from the same call."""
    if isinstance(result, Reportable):
        object.__setattr__(result, "call", call)
        for name, part in vars(result).items():
            _label(part, f"{call}.{name}")
    elif isinstance(result, Mapping):
        for key, part in result.items():
            _label(part, f"{call}[{key!r}]")


def _call(function: str, given: Mapping[str, object]) -> str:
    parts = ["data"]
    for name, value in given.items():
        if name not in _UNRECORDED:
            is_data = name in _PER_ROW and not isinstance(value, str | None)
            parts.append(f"{name}={name if is_data else _source(value, name)}")
    line = f"groves.{function}({', '.join(parts)})"
    if len(line) <= _LINE_WIDTH:
        return line
    return "".join([f"groves.{function}(\n", *(f"    {part},\n" for part in parts), ")"])


def _source(value: Any, name: str) -> str:
    """What has no short source stands as a variable with the argument's `name`."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str | int | float | None):
        return repr(value)
    if isinstance(value, Mapping):
        items = (f"{key!r}: {_source(one, f'{key}_{name}')}" for key, one in value.items())
        return f"{{{', '.join(items)}}}"
    if hasattr(value, "get_params"):
        text = " ".join(repr(value).split())
        return name if "..." in text else text
    if isinstance(value, Collection):
        members = sorted(value, key=str) if isinstance(value, Set) else value
        return f"[{', '.join(_source(one, name) for one in members)}]"
    return name
