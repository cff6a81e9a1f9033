"""`groves predict`"""

import sys
from argparse import Namespace
from pathlib import Path

import polars as pl

from groves.atomic import replace_file
from groves.cli.common import check_output, show
from groves.data.files import PARQUET_SUFFIXES, read_file
from groves.estimator import load


def run(options: Namespace) -> None:
    check_output(options.out, options.model, options.file)
    model = load(options.model).set_params(n_jobs=options.jobs)
    # A model fitted on an array has no names, and takes the file's columns in order.
    names = list(getattr(model, "feature_names_in_", []))
    frame = read_file(options.file, names, only=bool(names), labels=model.categories_)
    mean, spread = model.predict(frame, return_std=True)
    result = pl.DataFrame({"prediction": mean} | ({"std": spread} if options.std else {}))
    if options.out:
        is_parquet = Path(options.out).suffix.lower() in PARQUET_SUFFIXES
        with replace_file(options.out) as file:
            (result.write_parquet if is_parquet else result.write_csv)(file)
        summary = f"Wrote {result.height:,} predictions to {options.out}"
        show(options, {"n_rows": result.height, "path": options.out}, summary)
    elif options.json:
        show(options, result.to_dict(as_series=False), "")
    else:
        sys.stdout.write(result.write_csv())
