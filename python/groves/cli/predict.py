"""`groves predict`"""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import polars as pl

from groves.atomic import replace_file
from groves.cli.common import check_output, read_input, show
from groves.data.files import PARQUET_SUFFIXES, is_binary
from groves.estimator import load
from groves.trees.regressor import AdditiveGrovesRegressor


def run(options: Namespace) -> None:
    check_output(options.out, options.model, options.file)
    is_parquet = Path(options.out or "").suffix.lower() in PARQUET_SUFFIXES
    if options.out and is_binary(options.out) and not is_parquet:
        raise ValueError(f"--out writes CSV or Parquet, so it cannot be named {options.out}.")
    model = load(options.model).set_params(n_jobs=options.jobs)
    # A model fitted on an array has no names, and takes the file's columns in order.
    names = list(getattr(model, "feature_names_in_", []))
    frame = read_input(options, names, only=bool(names), labels=model.categories_)
    result = _predictions(model, frame, options.std)
    if options.out:
        with replace_file(options.out) as file:
            (result.write_parquet if is_parquet else result.write_csv)(file)
        summary = f"Wrote {result.height:,} predictions to {options.out}"
        show(options, {"n_rows": result.height, "path": options.out}, summary)
    elif options.json:
        show(options, result.to_dict(as_series=False), "")
    else:
        sys.stdout.write(result.write_csv())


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
