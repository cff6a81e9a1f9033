"""From a command's options to the library's arguments."""

from argparse import Namespace
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import polars as pl

from groves.data.columns import repeats
from groves.data.files import read_file
from groves.data.identifiers import identifier_doubt, identifier_kind
from groves.data.stored import note


def given(options: Namespace, names: Iterable[str]) -> dict[str, Any]:
    """An option that was not given leaves the library's default in place."""
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def read_input(options: Namespace, names: list[str], **choices: Any) -> pl.DataFrame:
    return read_file(
        options.file, names, sheet=options.sheet, attributes=options.attributes, **choices
    )


def read_table(
    options: Namespace,
    roles: Sequence[str | None],
    listed: list[str] | None,
    *,
    mentioned: Collection[str] = (),
    shared: Collection[str] = (),
) -> tuple[pl.DataFrame, list[str]]:
    """The file's columns that are in use, and the names of the features or covariates.

    Those are `listed`, or else all that have no role and are no identifiers. Another option has
    `mentioned` some, so they stay. The `shared` roles may be listed too.
    """
    taken = [name for name in roles if name is not None]
    wanted = [*(listed or ()), *(name for name in options.keep if name not in (listed or ()))]
    for name in taken:
        if name in options.drop or (name in wanted and name not in shared):
            raise ValueError(f"Column {name!r} already has a role, so do not list it again.")
    if repeated := repeats(wanted) or [name for name in wanted if name in options.drop]:
        raise ValueError(f"Column {repeated[0]!r} is listed twice.")
    frame = read_input(
        options, [*taken, *wanted], only=bool(listed), unwanted=options.drop, text=options.text
    )
    if frame.width and not frame.height:
        raise ValueError(f"Cannot use {options.file}: it has a header but no rows.")
    if listed:
        return frame, wanted
    exempt, used = {name.casefold() for name in (*wanted, *mentioned)}, []
    for column in frame:
        if column.name in taken and column.name not in wanted:
            continue
        if column.name.casefold() in exempt or _is_usable(column):
            used.append(column.name)
    return frame, used


def _is_usable(column: pl.Series) -> bool:
    if kind := identifier_kind(column):
        note("Left out %r, a row identifier: %s. To use it, add it to --keep.", column.name, kind)
    elif doubt := identifier_doubt(column):
        note("Using %r, but %s. If it is an identifier, add it to --drop.", column.name, doubt)
    return kind is None


def require_features(options: Namespace, features: list[str]) -> None:
    if not features:
        raise ValueError(f"Cannot predict {options.target!r}: {options.file} has no other feature.")
