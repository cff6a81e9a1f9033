"""TreeExtra's data: tab-separated rows, whose columns an attribute file names and types."""

import codecs
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from groves.data.cells import parse_labels
from groves.data.columns import listing, repeats
from groves.data.delimited import read_grid
from groves.data.grid import is_filled
from groves.data.numerals import plain_numbers
from groves.data.stored import Stored, note

# A name cannot end in a space, or matching a long run of them would take quadratic time.
_COLUMN = re.compile(
    r"(?P<name>[^:]*[^:\s])\s*:\s*(?P<type>cont(inuous)?|0\s*,\s*1|nom(inal)?)"
    r"(?P<markers>([\s.]*\((class|weight|split)\))*)\s*\.?"
)
_NEVER = re.compile(r"(?P<name>.*\S)\s+never\.?")


@dataclass
class _Attributes:
    path: Path
    types: dict[str, str] = field(default_factory=dict)
    weights: list[str] = field(default_factory=list)
    never: list[str] = field(default_factory=list)


def read_tree_extra(content: bytes, attribute_path: Path) -> Stored:
    attributes = _read_attributes(attribute_path)
    content = content.removeprefix(codecs.BOM_UTF8).lstrip(b"\r\n")
    if not content.strip():
        raise ValueError("It is empty.")
    grid = read_grid(content, "\t", "\n", quote=None)
    filled = is_filled(grid)
    grid, names = grid.filter(filled), list(attributes.types)
    # A tab at the end of each line adds no column.
    while grid.width > len(names) and not is_filled(grid[:, -1:]).any():
        grid = grid[:, :-1]
    if grid.width != len(names):
        raise ValueError(
            f"It has {grid.width} tab-separated columns, but {attribute_path} lists {len(names)}."
        )
    grid.columns = names
    for column in grid:
        if column.has_nulls():
            row = filled.arg_true()[column.is_null().arg_true()[0]] + 1
            raise ValueError(f"Row {row} has nothing in column {column.name!r}. Write ? there.")
    return _Declared(grid, attributes)


def _read_attributes(path: Path) -> _Attributes:
    found, names, is_listing = _Attributes(path), [], True
    # Bytes that are not UTF-8 can only be in names, where their replacement is plain to see.
    lines = path.read_text(encoding="utf-8-sig", errors="replace").strip().splitlines()
    for line in map(str.strip, lines):
        if not line or re.fullmatch(r"contexts\s*:?", line):
            is_listing = False
        elif is_listing and (column := _COLUMN.fullmatch(line)):
            names.append(column["name"])
            found.types[column["name"]] = column["type"]
            if "weight" in column["markers"]:
                found.weights.append(column["name"])
        elif never := _NEVER.fullmatch(line):
            found.never.append(never["name"])
        else:
            expected = "'name: cont.', with cont, 0,1 or nom," if is_listing else "'name never'"
            raise ValueError(f"Expected {expected} in {path}, but found {line!r}.")
    if repeated := repeats(names):
        raise ValueError(f"In {path}, more than one column is named {listing(repeated)}.")
    if unknown := [name for name in found.never if name not in found.types]:
        raise ValueError(f"{path} marks {listing(unknown)} as never, but lists no such column.")
    return found


class _Declared(Stored):
    def __init__(self, frame: pl.DataFrame, attributes: _Attributes) -> None:
        super().__init__(frame)
        self.attributes, self.unused = attributes, set(attributes.never)

    def announce(self, unmentioned: Collection[str]) -> None:
        path = self.attributes.path
        if never := [name for name in unmentioned if name in self.unused]:
            note("Left out %s, marked as never in %s.", listing(never), path)
        if weights := [name for name in self.attributes.weights if name in unmentioned]:
            note("%s marks %s as weights. Name it so, or it is a feature.", path, listing(weights))

    def typed(self, column: pl.Series, is_fitted: bool) -> pl.Series:
        declared = self.attributes.types[column.name]
        if declared.startswith("nom"):
            return self.as_labels(column, ())
        cells = column.alias("").str.replace_all(" ", "", literal=True).replace("?", None)
        numbers = plain_numbers(cells)
        values = cells.cast(pl.Float64, strict=False)
        is_valid = values.is_not_null() if declared.startswith("cont") else values.is_in([0.0, 1.0])
        odd = cells.filter(~is_valid.fill_null(False)).drop_nulls()
        if numbers is None or len(odd):
            raise ValueError(
                f"Column {column.name!r} is {declared} in {self.attributes.path}, but holds "
                f"{odd[0]!r}."
            )
        return numbers

    def as_labels(self, column: pl.Series, known: Collection[str]) -> pl.Series:
        cells = column.alias("").str.strip_chars().replace("?", None)
        return parse_labels(cells.alias(column.name), known)
