"""`groves predict`"""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import polars as pl

from groves.atomic import replace_file
from groves.cli.inputs import read_input
from groves.cli.outputs import check_outputs, show
from groves.data.files import PARQUET_SUFFIXES, is_binary
from groves.data.stored import note
from groves.estimator import load
from groves.trees.regressor import AdditiveGrovesRegressor

# A spreadsheet runs such a cell, unless it is a plain number or only signs.
_FORMULA, _HARMLESS = r"^(\s*[=+\-@]|[\t\r])", r"^([+-]+|[+-]\d*\.?\d+)$"


def run(options: Namespace) -> None:
    check_outputs(options, options.model)
    suffix = Path(options.out or "").suffix.lower()
    is_parquet = suffix in PARQUET_SUFFIXES
    if options.out and is_binary(options.out) and not is_parquet:
        raise ValueError(f"--out writes CSV, TSV or Parquet, so it cannot be named {options.out}.")
    model = load(options.model).set_params(n_jobs=options.n_jobs)
    # A model fitted on an array has no names, and takes the file's columns in order.
    names = list(getattr(model, "feature_names_in_", []))
    frame = read_input(options, names, only=bool(names), labels=model.categories_)
    result = _predictions(model, frame, options.std)
    if options.out:
        with replace_file(options.out) as file:
            if is_parquet:
                result.write_parquet(file)
            else:
                _inert(result).write_csv(file, separator="\t" if suffix == ".tsv" else ",")
        summary = f"Wrote {result.height:,} predictions to {options.out}"
        show(options, {"n_rows": result.height, "path": options.out}, summary)
    elif options.json:
        show(options, result.to_dict(as_series=False), "")
    else:
        sys.stdout.write(_inert(result).write_csv())


def _inert(result: pl.DataFrame) -> pl.DataFrame:
    """An apostrophe keeps a label as text in a spreadsheet. Our headers start with a letter."""
    labels = result["prediction"]
    if labels.dtype != pl.String:
        return result
    is_formula = labels.str.contains(_FORMULA) & ~labels.str.contains(_HARMLESS)
    if is_formula.any():
        note(
            "Labels such as %r start with an apostrophe, so that a spreadsheet does not run them. "
            "Parquet and --json keep them as they are.",
            labels.filter(is_formula)[0],
        )
    return result.with_columns(prediction=("'" + labels).zip_with(is_formula, labels))


def _predictions(model: Any, frame: pl.DataFrame, with_std: bool) -> pl.DataFrame:
    if with_std:
        if not isinstance(model, AdditiveGrovesRegressor):
            raise ValueError(f"--std needs Additive Groves; this is a {type(model).__name__}.")
        mean, spread = model.predict(frame, return_std=True)
        return pl.DataFrame({"prediction": mean, "std": spread})
    if not hasattr(model, "classes_"):
        return pl.DataFrame({"prediction": model.predict(frame)})
    probabilities, classes = model.predict_proba(frame), model.classes_
    labels = pl.Series(classes.tolist() if classes.dtype.kind in "biuf" else classes.astype(str))
    columns = {
        f"probability_{label}": one for label, one in zip(labels, probabilities.T, strict=True)
    }
    return pl.DataFrame({"prediction": labels[probabilities.argmax(axis=1)]} | columns)
