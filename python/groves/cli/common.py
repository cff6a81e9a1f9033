"""What the commands share."""

import json
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from groves.atomic import writable_path
from groves.data.columns import repeats
from groves.data.files import read_file


def read_input(options: Namespace, names: list[str], **choices: Any) -> pl.DataFrame:
    return read_file(
        options.file, names, sheet=options.sheet, attributes=options.attributes, **choices
    )


def read_table(options: Namespace, roles: list[str]) -> tuple[pl.DataFrame, list[str]]:
    """The file's columns that are in use, and the names of those besides `roles`."""
    if clashes := [name for name in roles if name in [*options.drop, *(options.columns or [])]]:
        raise ValueError(f"Column {clashes[0]!r} already has a role, so do not list it again.")
    names = [*roles, *(options.columns or [])]
    if repeated := repeats(options.columns or []):
        raise ValueError(f"Column {repeated[0]!r} is listed twice.")
    frame = read_input(
        options, names, only=bool(options.columns), unwanted=options.drop, text=options.text
    )
    return frame, options.columns or [name for name in frame.columns if name not in roles]


def training_options(options: Namespace) -> dict[str, Any]:
    return {"effort": options.effort, "random_state": options.seed, "n_jobs": options.jobs}


def check_output(path: str | None, *inputs: str) -> None:
    """Fails before any work is done."""
    if path is not None and (target := writable_path(path)).exists():
        for name in inputs:
            if target.samefile(Path(name).expanduser()):
                raise ValueError(f"--out would overwrite the input {name}.")


def show(options: Namespace, fields: Mapping[str, Any], text: str) -> None:
    print(json.dumps(fields, allow_nan=False) if options.json else text)
