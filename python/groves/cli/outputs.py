"""Where a command's result goes: standard output, and any files."""

import json
import math
import tempfile
from argparse import Namespace
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from groves.atomic import writable_path
from groves.cli.messages import tell


def check_outputs(options: Namespace, *inputs: str) -> None:
    """Fails before any work is done. The data file need not be among the `inputs`."""
    sources = [Path(name).expanduser() for name in inputs]
    if "file" in options:
        data = Path(options.file).expanduser()
        sources += [
            data,
            Path(options.attributes or data.parent / f"{data.stem}.attr").expanduser(),
        ]
    paths = {flag: getattr(options, flag[2:], None) for flag in ("--out", "--report")}
    targets = {flag: writable_path(path) for flag, path in paths.items() if path is not None}
    if len(set(targets.values())) < len(targets):
        raise ValueError("--out and --report name the same file.")
    for flag, target in targets.items():
        for source in sources:
            if target.exists() and source.exists() and target.samefile(source):
                raise ValueError(f"Cannot write {flag}: it would overwrite the input {source}.")
        try:
            tempfile.TemporaryFile(dir=target.parent).close()
        except OSError as error:
            raise OSError(f"Cannot write {paths[flag]}: {error.strerror}.") from None
    if "--report" in targets:
        import_module("groves.report.page")


def show(
    options: Namespace, values: object, text: str, to_html: Callable[..., None] | None = None
) -> None:
    """A report that fails must not lose the result."""
    try:
        if to_html is not None and options.report is not None:
            to_html(options.report, command=options.command_line, notes=options.notes)
            tell(f"wrote the report to {options.report}")
    finally:
        print(json.dumps(plain(values), allow_nan=False, default=str) if options.json else text)


def public_fields(result: Any, *, without: tuple[str, ...] = ()) -> dict[str, Any]:
    names = [one.name for one in fields(result) if one.repr and one.name not in without]
    return {name: getattr(result, name) for name in names}


def plain(value: Any) -> Any:
    """As JSON holds it: a table is a list of rows, and what is not finite is null."""
    if isinstance(value, np.generic | np.ndarray):
        return plain(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, Mapping):
        return {key: plain(one) for key, one in value.items()}
    if isinstance(value, pl.DataFrame):
        return plain(value.to_dicts())
    if is_dataclass(value):
        return plain(value.to_dict() if hasattr(value, "to_dict") else public_fields(value))
    return value
