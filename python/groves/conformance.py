"""Whether values that were read from a file have the types that their dataclasses declare."""

import dataclasses
import functools
import math
import typing
from typing import Any


def require(condition: object, part: str) -> None:
    if not condition:
        raise ValueError(f"its {part} cannot be right")


def require_declared_types(instance: Any) -> None:
    """Also of the dataclasses within it."""
    kind: type = type(instance)
    for name, hint in _hints(kind).items():
        require(_conforms(getattr(instance, name), hint), name)


_hints = functools.cache(typing.get_type_hints)


def _conforms(value: Any, hint: Any) -> bool:
    if isinstance(hint, typing.TypeAliasType):
        return _conforms(value, hint.__value__)
    if hint is float:
        # NumPy would hold a larger integer as an object.
        return (
            math.isfinite(value)
            if type(value) is float
            else _conforms(value, int) and abs(value) < 2**63
        )
    if hint in (str, int, bool):
        return type(value) is hint
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Union:
        return any(_conforms(value, part) for part in parts)
    if origin is typing.Literal:
        return value in parts
    if origin in (tuple, list):
        return isinstance(value, origin) and all(_conforms(item, parts[0]) for item in value)
    # Arrays are typed by their layout.
    if not isinstance(origin or hint, type):
        return True
    if dataclasses.is_dataclass(value):
        require_declared_types(value)
    return isinstance(value, origin or hint)
