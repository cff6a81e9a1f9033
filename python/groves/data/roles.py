"""The names by which an analysis is told what each column is for."""

from collections.abc import Collection, Mapping

from groves.data.columns import Columns, listing, repeats
from groves.data.schema import require_trainable


def read_roles(required: Mapping[str, str], optional: Mapping[str, str | None]) -> dict[str, str]:
    """The column of each role that has one."""
    roles = {**required, **{role: name for role, name in optional.items() if name is not None}}
    for role, name in roles.items():
        if not isinstance(name, str):
            raise TypeError(f"{role} must be the name of a column; got a {type(name).__name__}.")
    for name in repeats(roles.values()):
        first, second, *_ = (role for role in roles if roles[role] == name)
        raise ValueError(f"Column {name!r} cannot be both the {first} and the {second}.")
    return roles


def read_names(
    given: Collection[str], noun: str, roles: Mapping[str, str], argument: str = ""
) -> list[str]:
    """Distinct columns that have no role. The `argument` is the `noun`'s plural by default."""
    argument = argument or f"{noun}s"
    listed = [given] if isinstance(given, str) else given
    if not isinstance(listed, Collection) or not all(isinstance(name, str) for name in listed):
        raise TypeError(f"{argument} must be a list of column names.")
    # A set's order differs between runs, and the order of columns affects the random draws.
    names = sorted(listed) if isinstance(listed, set | frozenset) else list(map(str, listed))
    for role, name in roles.items():
        if name in names:
            raise ValueError(f"Column {name!r} is the {role}, so it cannot be a {noun} too.")
    if repeated := repeats(names):
        raise ValueError(f"{argument} names {listing(repeated)} more than once.")
    return names


def one_or_more(argument: str, given: object, limit: int) -> list[str]:
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        kind = type(given).__name__
        raise TypeError(f"{argument} must be the name of a column, or a list; got a {kind}.")
    if not 1 <= len(names) <= limit:
        raise ValueError(f"{argument} must name from 1 to {limit:,} columns; got {len(names):,}.")
    if repeated := repeats(names):
        raise ValueError(f"{argument} names {listing(repeated)} more than once.")
    return list(names)


def require_frame(columns: Columns) -> None:
    if not columns.named:
        raise TypeError("data must be a polars or pandas frame, whose columns have names.")
    require_trainable(columns, "data")
