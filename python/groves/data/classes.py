"""A target of two classes."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from groves.data.columns import listing
from groves.data.feature import kind_of
from groves.data.series import is_pandas
from groves.data.vectors import (
    Floats,
    finite_numbers,
    read_labelled,
    require_complete,
    require_length,
)


def read_classes(data: Any, weights: Floats) -> tuple[NDArray[Any], Floats]:
    """The two labels in order, and 1 for each row of the second."""
    if is_pandas(getattr(data, "dtype", None), "CategoricalDtype"):
        # As categories, numbers and booleans would be read as text.
        data = data.astype(object)
    values, label = read_labelled(data)
    require_length(values, label, len(weights))
    if kind_of(values, label) == "categories":
        require_complete(pl.Series(values).null_count(), len(values), label)
        labels = pl.Series(values).cast(pl.String).to_numpy()
    else:
        numbers = finite_numbers(values, label, len(weights))
        if isinstance(values, pl.Series) and values.dtype == pl.Int128:
            values = values.cast(pl.Int64)
        labels = values.to_numpy() if isinstance(values, pl.Series) else values
        if labels.dtype == object:
            labels = numbers
        if (numbers % 1).any():
            raise ValueError(f"Unknown label type: {label} holds continuous values, not classes.")
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) > 2:
        raise ValueError(
            f"Only binary classification is supported, but {label} has {len(classes):,} classes: "
            f"{listing(classes.tolist())}."
        )
    present = np.unique(codes[weights > 0])
    if len(present) == 1:
        among = "" if len(classes) == 1 else " among the rows that have weight"
        raise ValueError(f"{label} has only one class{among}: {classes.tolist()[present[0]]!r}.")
    return classes, codes.astype(np.float64)
