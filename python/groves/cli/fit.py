"""`groves fit`"""

from argparse import Namespace
from typing import Any

import numpy as np
import polars as pl

from groves import arguments
from groves.cli.inputs import given, read_table, require_features
from groves.cli.outputs import check_outputs, show
from groves.cli.validation import Data, Model, cross_validate
from groves.data.classes import MAX_CLASSES, read_classes, read_groups
from groves.data.columns import listing, repeats
from groves.data.feature import kind_of
from groves.data.files import respelled
from groves.data.vectors import read_target, read_weights
from groves.text import aligned, quantity
from groves.trees.classifier import GradientGrovesClassifier
from groves.trees.regressor import AdditiveGrovesRegressor

# For each task, the model's name, and its error's name in results and in text.
_TASKS = {
    "numbers": ("Additive Groves", "rmse", "RMSE"),
    "counts": ("Poisson groves", "deviance", "deviance"),
    "classes": ("Gradient Groves", "log_loss", "log loss"),
}
_PASSED_ON = ("n_trees", "leaf_fraction", "n_bags", "training", "effort", "random_state", "n_jobs")


def run(options: Namespace) -> None:
    check_outputs(options)
    roles = [options.target, options.sample_weight, options.groups]
    if repeated := repeats(filter(None, roles)):
        raise ValueError(
            f"Column {repeated[0]!r} can be only one of --target, --weight and --groups."
        )
    forbidden = [name for members in options.forbid or () for name in members]
    frame, features = read_table(options, roles, options.features, mentioned=forbidden)
    require_features(options, features)
    if options.cv is not None:
        arguments.whole_number("--cv", options.cv, 2, max(2, frame.height))
    data = _read(frame, features, options)
    model = data.fit(_model(data.task, features, options), frame.get_column(options.target))
    if options.out:
        model.save(options.out)

    fields = {"target": options.target, "task": data.task, "n_rows": frame.height}
    fields |= _describe(model)
    validation = cross_validate(model, data, options.cv) if options.cv else None
    if validation is not None:
        fields |= {f"cv_{name}": error for name, error in validation.errors.items()}
    title, lines = f"{_TASKS[data.task][0]} for {options.target!r}", _lines(fields, options)

    def to_html(path: str, **origin: Any) -> None:
        from groves.report.pages.fit import Fit, fit_page

        held_out = (validation.predicted, validation.observed) if validation else None
        errors = validation.errors if validation else _search_errors(fields)
        described = Fit(
            model=model,
            target=options.target,
            features=data.table,
            values=data.target,
            weights=data.weights,
            errors=errors,
            baseline=data.baseline_errors(),
            held_out=held_out,
        )
        fit_page(described, title, lines).write(path, **origin)

    saved = {"Saved to": options.out or "nowhere; add --out to keep the model"}
    show(options, fields | {"path": options.out}, aligned(title, lines | saved), to_html)


def _read(frame: pl.DataFrame, features: list[str], options: Namespace) -> Data:
    column, n_rows, task = frame.get_column(options.target), frame.height, options.task
    if task == "auto":
        has_labels = column.dtype == pl.Boolean or kind_of(column, "The target") == "categories"
        task = "classes" if has_labels else "numbers"
    weights = groups = None
    if options.sample_weight:
        label = f"The weight {options.sample_weight!r}"
        weights = read_weights(frame.get_column(options.sample_weight), n_rows, label)
    if options.groups:
        groups = read_groups(frame.get_column(options.groups), n_rows)
    if task == "classes":
        target = read_classes(column, np.ones(n_rows), MAX_CLASSES)[1]
    else:
        target = read_target(column, n_rows, "The target")
    table = pl.DataFrame([frame.get_column(name) for name in features])
    return Data(task, table, target, weights, groups)


def _model(task: str, features: list[str], options: Namespace) -> Model:
    settings = given(options, _PASSED_ON)
    forbid = options.forbid and [respelled(members, features) for members in options.forbid]
    if task == "classes":
        return GradientGrovesClassifier(forbid=forbid, **settings)
    loss = "poisson" if task == "counts" else "squared"
    return AdditiveGrovesRegressor(loss=loss, forbid=forbid, **settings)


def _describe(model: Model) -> dict[str, Any]:
    names = ("n_trees_", "leaf_fraction_", "shrinkage_", "max_features_", "n_bags_")
    fields = {name: getattr(model, name) for name in names} | {
        "feature_names_in_": model.feature_names_in_.tolist(),
        "feature_importances_": model.feature_importances_,
        "error_surface_": model.error_surface_.to_dicts(),
    }
    if isinstance(model, GradientGrovesClassifier):
        fields["classes_"] = model.classes_.astype(str).tolist()
    return fields


def _search_errors(fields: dict[str, Any]) -> dict[str, float]:
    """Empty if no setting was left to search for."""
    return next((cell for cell in fields["error_surface_"] if cell["chosen"]), {})


def _lines(fields: dict[str, Any], options: Namespace) -> dict[str, str]:
    _, key, error_name = _TASKS[fields["task"]]

    def error(values: dict[str, Any], prefix: str = "") -> str:
        relative = values.get(f"{prefix}relative_rmse")
        share = "" if relative is None else f" ({relative:.3f} of the target's SD)"
        return quantity(values[prefix + key], values[prefix + key]) + share

    lines = {"Rows": f"{fields['n_rows']:,}", "Features": listing(fields["feature_names_in_"])}
    if "classes_" in fields:
        lines["Classes"] = listing(fields["classes_"])
    lines["Model"] = (
        "{n_bags_} bags of {n_trees_} trees, leaf fraction {leaf_fraction_:g}, "
        "shrinkage {shrinkage_:g}".format_map(fields)
    )
    if options.cv:
        lines[f"{options.cv}-fold {error_name}"] = error(fields, "cv_")
    elif chosen := _search_errors(fields):
        lines[f"Search {error_name}"] = f"{error(chosen)}; --cv 10 measures it in full"
    if "cv_accuracy" in fields:
        lines[f"{options.cv}-fold accuracy"] = f"{fields['cv_accuracy']:.1%}"
    return lines
