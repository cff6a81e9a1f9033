"""What every call owes: a result with no NaN, or a refusal in its own words."""

import dataclasses
import dis
import re
import traceback
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl

import groves

PACKAGE = Path(groves.__file__).parent
_WORDED_BY_THE_CORE = "The unpenalised columns separate the classes"
# NumPy has no null, so these mark with NaN a row that no model could predict: one that every bag
# drew, or one of no weight.
_MAY_LACK_ROWS = (
    "oob_score_",
    "oob_prediction_",
    "oob_decision_function_",
    "EffectModifiers.effects",
)
# A quoted column, a file, or an argument.
_NAMED = re.compile(
    r"'.*'|\.attr|\b(alpha|X|y|data|target|covariates?|features?|sample_weight|groups|clusters|offset|cv|"
    r"learner|outcome|treatment|instrument|caliper|tolerance|ratio|arms|[a-z]+_[a-z_]+)\b"
)


def is_clear_refusal(error):
    """Whether the package itself raised `error`, and said what it is about."""
    if not isinstance(error, ValueError | TypeError):
        return False
    last = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    code = last.tb_frame.f_code
    is_raised = dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    is_raised |= str(error).startswith(_WORDED_BY_THE_CORE)
    is_ours = Path(code.co_filename).is_relative_to(PACKAGE)
    return is_raised and is_ours and bool(_NAMED.search(str(error)))


def describe(error):
    """The error, and the package's last line before it."""
    frames = traceback.extract_tb(error.__traceback__)
    last = ([one for one in frames if Path(one.filename).is_relative_to(PACKAGE)] or frames)[-1]
    place = "/".join(Path(last.filename).parts[-2:])
    return f"{place}:{last.lineno} {type(error).__name__}: {str(error)[:200]!r}"


def require_no_nan(value, name="result"):
    """Looks through containers, and the public fields and properties of results."""
    if name.rstrip("]").endswith(_MAY_LACK_ROWS):
        return
    if isinstance(value, pl.DataFrame):
        value = value.to_dict()
    if isinstance(value, pl.Series):
        value = value.drop_nulls().to_numpy() if value.dtype.is_float() else None
    if isinstance(value, float | np.floating | np.ndarray):
        assert not np.any(value != value), f"NaN in {name}"
    elif isinstance(value, Mapping):
        for key, item in value.items():
            require_no_nan(item, f"{name}[{key}]")
    elif isinstance(value, list | tuple):
        for item in value:
            require_no_nan(item, name)
    elif dataclasses.is_dataclass(value) and type(value).__name__ in groves.__all__:
        for text in (repr(value), getattr(value, "_repr_html_", str)()):
            assert not re.search(r"\bnan\b", text), f"NaN in the text of {type(value).__name__}"
        for key in dir(value):
            if not key.startswith("_"):
                require_no_nan(getattr(value, key, None), f"{type(value).__name__}.{key}")


def use_model(model, X, **options):
    """Everything that a fitted model gives without further packages."""
    found = {name: getattr(model, name) for name in dir(model) if re.fullmatch("[a-z].*_", name)}
    for name in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
        if hasattr(model, name):
            found[name] = getattr(model, name)(X, **options)
    if hasattr(model, "describe_trees"):
        found["trees"] = model.describe_trees()
    return found
