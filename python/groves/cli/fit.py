"""`groves fit`"""

from argparse import Namespace
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.special import xlogy
from sklearn.base import clone

from groves import arguments
from groves.cli.common import check_output, read_table, show, training_options
from groves.data.classes import MAX_CLASSES, read_classes, read_groups
from groves.data.columns import listing, repeats
from groves.data.feature import kind_of
from groves.data.files import respelled
from groves.data.folds import deal_folds
from groves.data.vectors import Floats, Scaling, read_target, read_weights
from groves.progress import progress_bar
from groves.text import aligned, quantity
from groves.trees.classifier import GradientGrovesClassifier
from groves.trees.regressor import AdditiveGrovesRegressor

Model = AdditiveGrovesRegressor | GradientGrovesClassifier

# For each task, the model's name, and its error's name in results and in text.
_TASKS = {
    "numbers": ("Additive Groves", "rmse", "RMSE"),
    "counts": ("Poisson groves", "deviance", "deviance"),
    "classes": ("Gradient Groves", "log_loss", "log loss"),
}


@dataclass(frozen=True)
class _Data:
    task: str
    table: pl.DataFrame
    # Numbers, or each row's position among the classes.
    target: Floats
    weights: Floats | None
    groups: Any

    def fit(self, model: Model, y: Any, rows: Any = slice(None)) -> Model:
        weights, groups = (one if one is None else one[rows] for one in (self.weights, self.groups))
        return model.fit(self.table[rows], y[rows], weights, groups=groups)


def run(options: Namespace) -> None:
    check_output(options.out, options.file)
    roles = list(filter(None, [options.target, options.weight, options.groups]))
    if repeated := repeats(roles):
        raise ValueError(
            f"Column {repeated[0]!r} cannot be both the target and the weight or the groups, "
            "nor both of those."
        )
    frame, features = read_table(options, roles)
    if not features:
        raise ValueError(f"{options.file} has no column to predict {options.target!r} from.")
    if options.cv is not None:
        arguments.whole_number("--cv", options.cv, 2, max(2, frame.height))
    data = _read(frame, features, options)
    model = data.fit(_model(data.task, features, options), frame.get_column(options.target))
    if options.out:
        model.save(options.out)

    fields = {"target": options.target, "task": data.task, "n_rows": frame.height} | _describe(
        model
    )
    if options.cv:
        fields |= _cross_validate(model, data, options.cv)
    show(options, fields | {"path": options.out}, _summary(fields, options))


def _read(frame: pl.DataFrame, features: list[str], options: Namespace) -> _Data:
    column, n_rows, task = frame.get_column(options.target), frame.height, options.task
    if task == "auto":
        has_labels = column.dtype == pl.Boolean or kind_of(column, "The target") == "categories"
        task = "classes" if has_labels else "numbers"
    weights = groups = None
    if options.weight:
        label = f"The weight {options.weight!r}"
        weights = read_weights(frame.get_column(options.weight), n_rows, label)
    if options.groups:
        groups = read_groups(frame.get_column(options.groups), n_rows)
    if task == "classes":
        target = read_classes(column, np.ones(n_rows), MAX_CLASSES)[1]
    else:
        target = read_target(column, n_rows, "The target")
    table = pl.DataFrame([frame.get_column(name) for name in features])
    return _Data(task, table, target, weights, groups)


def _model(task: str, features: list[str], options: Namespace) -> Model:
    names = ("n_trees", "leaf_fraction", "n_bags", "training")
    settings = {name: getattr(options, name) for name in names} | training_options(options)
    forbid = options.forbid and [respelled(members, features) for members in options.forbid]
    if task == "classes":
        return GradientGrovesClassifier(forbid=forbid, **settings)
    loss = "poisson" if task == "counts" else "squared"
    return AdditiveGrovesRegressor(loss=loss, forbid=forbid, **settings)


def _describe(model: Model) -> dict[str, Any]:
    names = ("n_trees_", "leaf_fraction_", "shrinkage_", "max_features_", "n_bags_")
    fields = {name: getattr(model, name) for name in names} | {
        "feature_names_in_": model.feature_names_in_.tolist(),
        "error_surface_": model.error_surface_.to_dicts(),
    }
    if isinstance(model, GradientGrovesClassifier):
        fields["classes_"] = model.classes_.astype(str).tolist()
    return fields


def _cross_validate(model: Model, data: _Data, n_folds: int) -> dict[str, float]:
    """Each fold repeats the whole fit, with its search."""
    target, has_classes = data.target, data.task == "classes"
    seed, strata = arguments.seed(model.random_state), target if has_classes else None
    folds = deal_folds(len(target), n_folds, seed, strata, data.groups)
    # For classes, the probability of the row's own.
    predicted = np.empty(len(target))
    with progress_bar("auto", "Cross-validating", len(folds), "folds") as report:
        for done, held_out in enumerate(folds, 1):
            kept = np.delete(np.arange(len(target)), held_out)
            fitted = data.fit(clone(model).set_params(progress=False), target, kept)
            if isinstance(fitted, GradientGrovesClassifier):
                is_own = fitted.classes_ == target[held_out, None]
                predicted[held_out] = (fitted.predict_proba(data.table[held_out]) * is_own).sum(1)
            else:
                predicted[held_out] = fitted.predict(data.table[held_out])
            report(done)
    return {f"cv_{name}": error for name, error in _errors(data, predicted).items()}


def _errors(data: _Data, predicted: Floats) -> dict[str, float]:
    def mean(values: Floats) -> float:
        return float(np.average(values, weights=data.weights))

    target = data.target
    if data.task == "classes":
        # A class that a fold never saw has no probability at all.
        return {"log_loss": mean(-np.log(np.maximum(predicted, np.finfo(float).eps)))}
    if data.task == "counts":
        return {"deviance": 2 * mean(xlogy(target, target / predicted) - target + predicted)}
    scaling = Scaling.fit(target, data.weights)
    relative = mean((scaling.apply(predicted) - scaling.apply(target)) ** 2) ** 0.5
    return {"rmse": relative * scaling.scale, "relative_rmse": relative}


def _summary(fields: dict[str, Any], options: Namespace) -> str:
    title, key, error_name = _TASKS[fields["task"]]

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
    elif chosen := [cell for cell in fields["error_surface_"] if cell["chosen"]]:
        lines[f"Search {error_name}"] = f"{error(chosen[0])}; --cv 10 measures it in full"
    lines["Saved to"] = options.out or "nowhere; add --out to keep the model"
    return aligned(f"{title} for {fields['target']!r}", lines)
