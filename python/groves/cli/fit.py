"""`groves fit`"""

from argparse import Namespace
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.model_selection import KFold

from groves import arguments
from groves.cli.common import check_output, read_table, show, training_options
from groves.data.columns import listing
from groves.data.files import respelled
from groves.data.vectors import Scaling, read_target, read_weights
from groves.progress import progress_bar
from groves.text import aligned, quantity
from groves.trees.regressor import AdditiveGrovesRegressor


def run(options: Namespace) -> None:
    check_output(options.out, options.file)
    if options.weight == options.target:
        raise ValueError(f"Column {options.target!r} cannot be both the target and the weight.")
    frame, features = read_table(options, list(filter(None, [options.target, options.weight])))
    if not features:
        raise ValueError(f"{options.file} has no column to predict {options.target!r} from.")
    if options.cv is not None:
        arguments.whole_number("--cv", options.cv, 2, max(2, frame.height))
    table = pl.DataFrame([frame.get_column(name) for name in features])
    target = read_target(frame.get_column(options.target), frame.height, "The target")
    weights = None
    if options.weight:
        label = f"The weight {options.weight!r}"
        weights = read_weights(frame.get_column(options.weight), frame.height, label)
    names = ("n_trees", "leaf_fraction", "n_bags", "training")
    model = AdditiveGrovesRegressor(
        forbid=options.forbid and [respelled(members, features) for members in options.forbid],
        **{name: getattr(options, name) for name in names},
        **training_options(options),
    ).fit(table, target, weights)
    if options.out:
        model.save(options.out)

    fields = {"target": options.target, "n_rows": frame.height} | _describe(model)
    if options.cv:
        fields |= _cross_validate(model, table, target, weights, options.cv)
    show(options, fields | {"path": options.out}, _summary(fields, options))


def _describe(model: AdditiveGrovesRegressor) -> dict[str, Any]:
    names = ("n_trees_", "leaf_fraction_", "shrinkage_", "max_features_", "n_bags_")
    return {name: getattr(model, name) for name in names} | {
        "feature_names_in_": model.feature_names_in_.tolist(),
        "error_surface_": model.error_surface_.to_dicts(),
    }


def _cross_validate(
    model: AdditiveGrovesRegressor,
    table: pl.DataFrame,
    target: np.ndarray,
    weights: np.ndarray | None,
    n_folds: int,
) -> dict[str, float]:
    """Each fold repeats the whole fit, with its search."""
    folds = KFold(n_folds, shuffle=True, random_state=arguments.seed(model.random_state) % 2**32)
    predicted = np.empty(len(target))
    with progress_bar("auto", "Cross-validating", n_folds, "folds") as report:
        for done, (kept, held_out) in enumerate(folds.split(target), 1):
            fold_model = clone(model).set_params(progress=False)
            fold_model.fit(table[kept], target[kept], None if weights is None else weights[kept])
            predicted[held_out] = fold_model.predict(table[held_out])
            report(done)
    scaling = Scaling.fit(target, weights)
    squares = (scaling.apply(predicted) - scaling.apply(target)) ** 2
    relative = float(np.sqrt(np.average(squares, weights=weights)))
    return {"cv_rmse": relative * scaling.scale, "cv_relative_rmse": relative}


def _summary(fields: dict[str, Any], options: Namespace) -> str:
    def error(rmse: float, relative: float) -> str:
        return f"{quantity(rmse, rmse)} ({relative:.3f} of the target's SD)"

    lines = {
        "Rows": f"{fields['n_rows']:,}",
        "Features": listing(fields["feature_names_in_"]),
        "Model": "{n_bags_} bags of {n_trees_} trees, leaf fraction {leaf_fraction_:g}, "
        "shrinkage {shrinkage_:g}".format_map(fields),
    }
    if options.cv:
        lines[f"{options.cv}-fold RMSE"] = error(fields["cv_rmse"], fields["cv_relative_rmse"])
    elif chosen := [cell for cell in fields["error_surface_"] if cell["chosen"]]:
        rough = error(chosen[0]["rmse"], chosen[0]["relative_rmse"])
        lines["Search RMSE"] = f"{rough}; --cv 10 measures it in full"
    lines["Saved to"] = options.out or "nowhere; add --out to keep the model"
    return aligned(f"Additive Groves for {fields['target']!r}", lines)
