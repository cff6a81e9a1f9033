"""An estimator's parameters, as a model file holds them."""

import datetime
import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from groves.data.classes import as_labels, classes_from_json, classes_to_json

_MOMENTS = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


def to_json(value: object) -> Any:
    """A parameter as JSON. Objects such as generators and splitters are not kept."""
    if isinstance(value, _MOMENTS):
        return {"label": classes_to_json(as_labels(value))}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and math.isinf(value):
        return {"float": str(value)}
    if isinstance(value, tuple):
        return {"tuple": [to_json(item) for item in value]}
    if isinstance(value, Mapping):
        return {"pairs": [[to_json(key), to_json(item)] for key, item in value.items()]}
    if isinstance(value, Collection) and not isinstance(value, str):
        return [to_json(item) for item in value]
    return value if isinstance(value, str | int | float) else None


def from_json(value: Any) -> Any:
    if isinstance(value, dict) and "label" in value:
        return classes_from_json(value["label"])[0]
    if isinstance(value, dict) and "float" in value:
        return float(value["float"])
    if isinstance(value, dict) and "pairs" in value:
        return {from_json(key): from_json(item) for key, item in value["pairs"]}
    # Format 1 had only text keys.
    if isinstance(value, dict) and "dict" in value:
        return {key: from_json(item) for key, item in value["dict"].items()}
    if isinstance(value, dict):
        return tuple(map(from_json, value["tuple"]))
    return list(map(from_json, value)) if isinstance(value, list) else value
