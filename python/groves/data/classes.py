"""Labels: the classes of a target, and the groups that rows belong to."""

import datetime
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from groves import arguments
from groves.conformance import require
from groves.data.columns import listing
from groves.data.feature import kind_of
from groves.data.series import Values, is_pandas
from groves.data.vectors import (
    Floats,
    finite_numbers,
    read_labelled,
    read_vector,
    require_complete,
    require_length,
)

# Time and the model's size grow in proportion to the classes.
MAX_CLASSES = 500


def read_classes(data: Any, weights: Floats, max_classes: int = 2) -> tuple[NDArray[Any], Floats]:
    """The labels in order, and each row's position among them."""
    classes, codes, label = _read_target_labels(data, len(weights))
    if len(classes) > max_classes:
        limit = (
            "Only binary classification is"
            if max_classes == 2
            else f"Up to {max_classes} classes are"
        )
        raise ValueError(
            f"{limit} supported, but {label} has {len(classes):,} classes: {_listing(classes)}."
        )
    require_two_classes(classes, codes, weights, label)
    return classes, codes.astype(np.float64)


def require_two_classes(
    classes: NDArray[Any], codes: NDArray[Any], weights: Floats, label: str
) -> None:
    present = codes if (kept := weights > 0).all() else codes[kept]
    if len(present) and present.min() == present.max():
        among = " among the rows that have weight" if np.ptp(codes) else ""
        raise ValueError(
            f"{label} has only one class{among}: {_listing(classes[[int(present[0])]])}."
        )


def read_known_classes(
    data: Any, n_rows: int, classes: NDArray[Any], strict: bool = True
) -> Floats:
    """Each row's position among `classes`. Unless `strict`, that of another label is −1."""
    found, codes, label = _read_target_labels(data, n_rows)
    positions = _positions(found, classes)
    if strict and positions.min() < 0:
        raise ValueError(
            f"{label} has the class {_listing(found[positions < 0])}, but the model's are "
            f"{_listing(classes)}."
        )
    return positions[codes].astype(np.float64)


def as_labels(label: object) -> NDArray[Any]:
    """One label, in the form that it would have as a class."""
    return class_codes(read_vector([label], "A label"), "A label", 1)[0]


def _positions(labels: NDArray[Any], classes: NDArray[Any]) -> NDArray[np.intp]:
    if labels.dtype.kind in "mM" and labels.dtype.kind == classes.dtype.kind:
        unit = np.promote_types(labels.dtype, classes.dtype)
        labels, classes = labels.astype(unit), classes.astype(unit)
    known = {label: position for position, label in enumerate(classes.tolist())}
    return np.array([known.get(label, -1) for label in labels.tolist()], np.intp)


def _listing(labels: NDArray[Any]) -> str:
    return listing((labels.astype(str) if labels.dtype.kind in "mM" else labels).tolist())


def read_groups(data: Any, n_rows: int, label: str = "groups") -> NDArray[np.intp]:
    return class_codes(read_vector(data, label), label, n_rows)[1]


def class_weights(choice: object, classes: NDArray[Any], codes: Floats, weights: Floats) -> Floats:
    """Each row's weight times its class's, up to a common factor."""
    if choice is None:
        return weights
    rows = codes.astype(np.intp)
    weights = np.asarray(weights / weights.max())
    if isinstance(choice, str) and choice == "balanced":
        totals = np.bincount(rows, weights)[rows]
        return weights / np.where(totals > 0, totals, 1)
    if not isinstance(choice, Mapping):
        raise ValueError(
            f"class_weight must be None, 'balanced' or a dict from class to weight; got {choice!r}."
        )
    positions = {key: int(_positions(as_labels(key), classes)[0]) for key in choice}
    unknown = [key for key, position in positions.items() if position < 0]
    # A fold of a cross-validation may lack a class, so unknown keys pass if they mask no typo.
    if unknown and len(choice) - len(unknown) < len(classes):
        raise ValueError(
            f"class_weight names {listing(unknown)}, but the classes are {_listing(classes)}."
        )
    factors = np.ones(len(classes) + 1)
    for key, position in positions.items():
        factors[position] = arguments.number("class_weight", choice[key], 0, 1e300)
    weights *= factors[rows]
    if not weights.any():
        raise ValueError(f"class_weight leaves no row with weight: {choice!r}.")
    return weights


def classes_to_json(classes: NDArray[Any]) -> dict[str, Any]:
    if isinstance(classes[0], datetime.time):
        return {"dtype": "time", "values": [time.isoformat() for time in classes]}
    plain = classes.astype(np.int64) if classes.dtype.kind in "mM" else classes
    return {"dtype": classes.dtype.str, "values": plain.tolist()}


def classes_from_json(state: dict[str, Any]) -> NDArray[Any]:
    if state["dtype"] == "time":
        return np.array([datetime.time.fromisoformat(text) for text in state["values"]])
    # A type of text or records could make each label as large as it liked.
    dtype, values = np.dtype(state["dtype"]), state["values"]
    are_scalars = isinstance(values, list) and all(
        isinstance(one, str | int | float) for one in values
    )
    require(dtype.kind in "biufmMO" and are_scalars, "classes")
    return np.array(values, dtype)


def _read_target_labels(data: Any, n_rows: int) -> tuple[NDArray[Any], NDArray[np.intp], str]:
    if is_pandas(data, "DataFrame") and data.shape[1] == 1:
        data = data.iloc[:, 0]
    dtype: Any = getattr(data, "dtype", None)
    # As categories, numbers, booleans and dates would be read as text.
    if is_pandas(dtype, "CategoricalDtype") and dtype.categories.dtype.kind in "biufmM":
        data = data.astype(object)
    elif is_pandas(data, "Categorical"):
        data = sys.modules["pandas"].Series(data)
    values, label = read_labelled(data)
    classes, codes = class_codes(values, label, n_rows)
    if classes.dtype.kind == "f" and (classes % 1).any():
        raise ValueError(f"Unknown label type: {label} holds continuous values, not classes.")
    return classes, codes, label


def class_codes(values: Values, label: str, n_rows: int) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The distinct values in order, and each row's position among them."""
    require_length(values, label, n_rows)
    kind = kind_of(values, label)
    if kind == "numbers":
        numbers = finite_numbers(values, label, n_rows)
        if isinstance(values, np.ndarray):
            return _distinct(values)
        if values.dtype.is_decimal():
            return np.unique(numbers, return_inverse=True)
        if values.dtype in (pl.Int128, pl.UInt128):
            fits = np.abs(numbers).max() < 2**62
            return np.unique(
                np.array(values.to_list(), np.int64 if fits else object), return_inverse=True
            )
        return _distinct(values.to_numpy())
    series = pl.Series(values)
    require_complete(series.null_count(), n_rows, label)
    if kind not in ("categories", "times"):
        return np.unique(series.to_numpy(), return_inverse=True)
    # Sorting the distinct labels alone is far quicker than sorting Python's strings for all rows.
    texts = (series if kind == "times" else series.cast(pl.String)).to_list()
    positions = {text: position for position, text in enumerate(sorted(set(texts)))}
    return np.array(list(positions), object), np.fromiter(map(positions.get, texts), np.intp)


def _distinct(numbers: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Two values, the commonest case, need no sort."""
    if len(numbers) and (low := numbers.min()) < (high := numbers.max()):
        is_high = numbers == high
        if (is_high | (numbers == low)).all():
            return np.array([low, high]), is_high.astype(np.intp)
    return np.unique(numbers, return_inverse=True)
