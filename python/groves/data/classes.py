"""Labels: the classes of a target, and the groups that rows belong to."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from groves import arguments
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
            f"{limit} supported, but {label} has {len(classes):,} classes: "
            f"{listing(classes.tolist())}."
        )
    present = np.flatnonzero(np.bincount(codes[weights > 0]))
    if len(present) == 1:
        among = "" if len(classes) == 1 else " among the rows that have weight"
        raise ValueError(f"{label} has only one class{among}: {classes.tolist()[present[0]]!r}.")
    return classes, codes.astype(np.float64)


def read_known_classes(data: Any, n_rows: int, classes: NDArray[Any]) -> Floats:
    """Each row's position among `classes`."""
    found, codes, label = _read_target_labels(data, n_rows)
    # NumPy's scalars compare dates across units, which their hashes may not.
    matches = [
        np.flatnonzero([one == known for known in classes]) for one in found[: MAX_CLASSES + 1]
    ]
    if unknown := [
        one for one, match in zip(found.tolist(), matches, strict=False) if not len(match)
    ]:
        raise ValueError(
            f"{label} has the class {listing(unknown)}, but the model's are "
            f"{listing(classes.tolist())}."
        )
    return np.concatenate(matches)[codes].astype(np.float64)


def read_groups(data: Any, n_rows: int) -> NDArray[np.intp]:
    return _distinct(read_vector(data, "groups"), "groups", n_rows)[1]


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
    labels = classes.tolist()
    unknown = [label for label in choice if label not in labels]
    # A fold of a cross-validation may lack a class, so unknown keys pass if they mask no typo.
    if unknown and any(label not in choice for label in labels):
        raise ValueError(
            f"class_weight names {listing(unknown)}, but the classes are {listing(labels)}."
        )
    factors = [arguments.number("class_weight", choice.get(label, 1), 0, 1e300) for label in labels]
    weights *= np.array(factors)[rows]
    if np.count_nonzero(np.bincount(rows, weights)) < 2:
        raise ValueError(f"class_weight leaves fewer than two classes with weight: {choice!r}.")
    return weights


def classes_to_json(classes: NDArray[Any]) -> dict[str, Any]:
    plain = classes.astype(np.int64) if classes.dtype.kind in "mM" else classes
    return {"dtype": classes.dtype.str, "values": plain.tolist()}


def classes_from_json(state: dict[str, Any]) -> NDArray[Any]:
    return np.array(state["values"], state["dtype"])


def _read_target_labels(data: Any, n_rows: int) -> tuple[NDArray[Any], NDArray[np.intp], str]:
    if is_pandas(getattr(data, "dtype", None), "CategoricalDtype"):
        # As categories, numbers and booleans would be read as text.
        data = data.astype(object)
    values, label = read_labelled(data)
    classes, codes = _distinct(values, label, n_rows)
    if classes.dtype.kind == "f" and (classes % 1).any():
        raise ValueError(f"Unknown label type: {label} holds continuous values, not classes.")
    return classes, codes, label


def _distinct(values: Values, label: str, n_rows: int) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The distinct values in order, and each row's position among them."""
    require_length(values, label, n_rows)
    kind = kind_of(values, label)
    if kind == "numbers":
        numbers = finite_numbers(values, label, n_rows)
        if isinstance(values, np.ndarray):
            return np.unique(values, return_inverse=True)
        if values.dtype.is_decimal():
            return np.unique(numbers, return_inverse=True)
        if values.dtype in (pl.Int128, pl.UInt128):
            fits = np.abs(numbers).max() < 2**62
            return np.unique(
                np.array(values.to_list(), np.int64 if fits else object), return_inverse=True
            )
        return np.unique(values.to_numpy(), return_inverse=True)
    series = pl.Series(values)
    require_complete(series.null_count(), n_rows, label)
    if kind not in ("categories", "times"):
        return np.unique(series.to_numpy(), return_inverse=True)
    # Sorting the distinct labels alone is far quicker than sorting Python's strings for all rows.
    texts = series.cast(pl.String).to_list()
    positions = {text: position for position, text in enumerate(sorted(set(texts)))}
    return np.array(list(positions), object), np.fromiter(map(positions.get, texts), np.intp)
