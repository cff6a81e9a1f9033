"""A target and its features, read from one frame by their names."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from groves import arguments
from groves.data.classes import class_codes, read_groups, require_two_classes
from groves.data.columns import listing, read_columns
from groves.data.examples import Examples, make_examples
from groves.data.feature import kind_of
from groves.data.roles import read_names, read_roles, require_frame
from groves.data.series import Values
from groves.data.vectors import Floats, finite_numbers, read_weights

LOSSES = ("auto", "squared", "logistic", "poisson")


@dataclass(frozen=True)
class Task:
    examples: Examples
    roles: dict[str, str]
    # Never "auto".
    loss: str
    classes: NDArray[Any] | None


def read_task(
    data: Any,
    target: str,
    features: Collection[str] | None,
    loss: str,
    sample_weight: str | None,
    groups: str | None,
    offset: str | None,
) -> Task:
    loss = arguments.choice("loss", loss, LOSSES)
    optional = {"sample_weight": sample_weight, "groups": groups, "offset": offset}
    roles = read_roles({"target": target}, optional)
    names = None if features is None else read_names(features, "feature", roles)
    columns = read_columns(data, None if names is None else [*roles.values(), *names])
    require_frame(columns)
    n_rows, label = columns.n_rows, f"The target {target!r}"
    weights, codes, offsets = None, None, None
    if sample_weight is not None:
        weights = read_weights(columns[sample_weight], n_rows, f"The weight {sample_weight!r}")
    if groups is not None:
        codes = read_groups(columns[groups], n_rows, f"The groups column {groups!r}")
    if offset is not None:
        offsets = finite_numbers(columns[offset], f"The offset {offset!r}", n_rows)
    values, loss, classes = _read_target(columns[target], label, loss, weights)
    if offset is not None and classes is not None:
        raise ValueError(f"offset is for numbers and counts, but {target!r} has two classes.")
    others = [name for name in columns.names if name not in roles.values()]
    if not others:
        raise ValueError(f"There are no features to explain {target!r} by; give at least one.")
    examples = make_examples(columns.select(others), values, weights, offsets, codes)
    if examples.target.min() == examples.target.max():
        raise ValueError(f"{label} is {examples.target[0]:g} in every row that has weight.")
    return Task(examples, roles, loss, classes)


def _read_target(
    values: Values, label: str, loss: str, weights: Floats | None
) -> tuple[Floats, str, NDArray[Any] | None]:
    n_rows = len(values)
    if loss in ("squared", "poisson") or kind_of(values, label) != "categories":
        numbers = finite_numbers(values, label, n_rows)
        if loss == "poisson" and (n_negative := int((numbers < 0).sum())):
            raise ValueError(
                f"{label} is negative in {n_negative:,} of {n_rows:,} rows, so it is no count."
            )
        if loss == "auto":
            loss = "logistic" if len(np.unique(numbers)) == 2 else "squared"
        if loss != "logistic":
            return numbers, loss, None
    classes, codes = class_codes(values, label, n_rows)
    if len(classes) > 2:
        raise ValueError(
            f"{label} has {len(classes):,} classes: {listing(classes.tolist())}. "
            "Make a column that tells one class from the rest."
        )
    require_two_classes(classes, codes, np.ones(n_rows) if weights is None else weights, label)
    return codes.astype(np.float64), "logistic", classes
