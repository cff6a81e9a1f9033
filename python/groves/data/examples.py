"""Features, target, weights, offsets and groups, checked against each other."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from groves.data.classes import read_groups
from groves.data.columns import Columns, require_columns
from groves.data.vectors import Floats, finite_numbers, read_vector, require_headroom

# The engine rounds a weight up to about this share of the total. A row far lighter than ordinary
# ones is dropped instead, or an extreme target that its weight was meant to mute would count.
_NEGLIGIBLE = 1e-9
# Keeps a weight positive in single precision.
_MIN_WEIGHT = 1e-30
_MAX_GROUP_SHARE = 0.9


@dataclass(frozen=True)
class Examples:
    columns: Columns
    # Numbers, or each row's position among the classes.
    target: Floats
    # Positive, with a maximum of 1; None if all are equal.
    weights: Floats | None = None
    offsets: Floats | None = None
    # Numbered from 0, in order of first appearance.
    groups: NDArray[np.uint32] | None = None
    # Whether each row of the input is here; None if all are.
    kept: NDArray[np.bool_] | None = None


def make_examples(
    columns: Columns, target: Floats, weights: Floats | None, offset: Any = None, groups: Any = None
) -> Examples:
    """Rows of zero weight are dropped here, so that they shape neither bins nor samples."""
    n_rows, kept = columns.n_rows, None
    offsets = None if offset is None else read_offsets(offset, n_rows)
    if groups is not None:
        groups = read_groups(groups, n_rows)
    if weights is not None:
        ordinary = np.quantile(weights[weights > 0], 0.9, method="lower")
        if not (is_heavy := weights > _NEGLIGIBLE * ordinary).all():
            kept, columns = is_heavy, columns.rows(np.flatnonzero(is_heavy))
            target, weights = target[kept], weights[kept]
            offsets = None if offsets is None else offsets[kept]
            groups = None if groups is None else groups[kept]
        is_even = weights.min() == weights.max()
        weights = None if is_even else np.maximum(weights / weights.max(), _MIN_WEIGHT)
    groups = None if groups is None else _renumbered(groups)
    return Examples(columns, target, weights, offsets, groups, kept)


def read_offsets(offset: Any, n_rows: int) -> Floats:
    offsets = finite_numbers(read_vector(offset, "offset"), "offset", n_rows)
    return require_headroom(offsets, "offset")


def take_groups(columns: Columns, groups: Any) -> tuple[Columns, Any]:
    """If `groups` names a column, the other columns and that one."""
    if not isinstance(groups, str):
        return columns, groups
    if not columns.named:
        raise ValueError(f"groups names the column {groups!r}, but X has no column names.")
    require_columns([groups], columns.names, "groups")
    return columns.select([name for name in columns.names if name != groups]), columns[groups]


def _renumbered(groups: NDArray[np.intp]) -> NDArray[np.uint32]:
    """The result does not depend on how groups were spelled."""
    _, first_rows, codes, sizes = np.unique_all(groups)
    if len(first_rows) < 2:
        raise ValueError("groups has only one value; holding rows out takes at least two groups.")
    if sizes.max() > _MAX_GROUP_SHARE * len(groups):
        raise ValueError(
            f"One of the groups has {sizes.max():,} of {len(groups):,} rows, which leaves too few "
            "to hold out. Use finer groups, or none."
        )
    return np.argsort(np.argsort(first_rows))[codes].astype(np.uint32)
