"""The rows of `groves fit`, and a model's error on those that it did not see."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from groves import arguments
from groves.data.folds import deal_folds, other_rows
from groves.data.vectors import Floats, Scaling
from groves.progress import progress_bar
from groves.trees.classifier import GradientGrovesClassifier
from groves.trees.objective import Objective
from groves.trees.regressor import AdditiveGrovesRegressor

type Model = AdditiveGrovesRegressor | GradientGrovesClassifier


@dataclass(frozen=True)
class Data:
    task: str
    table: pl.DataFrame
    # Numbers, or each row's position among the classes.
    target: Floats
    weights: Floats | None
    groups: Any

    def fit(self, model: Model, y: Any, rows: Any = slice(None)) -> Model:
        weights, groups = (one if one is None else one[rows] for one in (self.weights, self.groups))
        return model.fit(self.table[rows], y[rows], weights, groups=groups)

    def mean(self, values: Floats) -> float:
        return float(np.average(values, weights=self.weights))

    def errors(self, predicted: Floats) -> dict[str, float]:
        """For classes, `predicted` is the probability of each row's own."""
        if self.task == "classes":
            # A class that a fold never saw has no probability at all.
            deviances = -2 * np.log(np.maximum(predicted, np.finfo(float).eps))
            return Objective("logistic").describe_error(self.mean(deviances) ** 0.5)
        if self.task == "counts":
            scaling = Scaling(0.0, self.mean(self.target))
            objective, scores = (
                Objective("poisson", scaling=scaling),
                np.log(scaling.apply(predicted)),
            )
        else:
            scaling = Scaling.fit(self.target, self.weights)
            objective, scores = Objective(scaling=scaling), scaling.apply(predicted)
        deviances = objective.deviances(scaling.apply(self.target)[None], scores[None])
        return objective.describe_error(self.mean(deviances) ** 0.5)

    def baseline_errors(self) -> dict[str, float]:
        """Of the same prediction for every row."""
        if self.task != "classes":
            return self.errors(np.full(len(self.target), self.mean(self.target)))
        codes = self.target.astype(np.intp)
        totals = np.bincount(codes, self.weights)
        return self.errors((totals / totals.sum())[codes])


@dataclass(frozen=True)
class Validation:
    """For classes, `predicted` is the likeliest one's chance, and `observed` whether it came."""

    errors: dict[str, float]
    predicted: Floats
    observed: Floats


def cross_validate(model: Model, data: Data, n_folds: int) -> Validation:
    """Each fold repeats the whole fit, with its search."""
    target, has_classes = data.target, data.task == "classes"
    seed, strata = arguments.seed(model.random_state), target if has_classes else None
    folds = deal_folds(len(target), n_folds, seed, strata, data.groups)
    predicted, own, is_right = np.empty((3, len(target)))
    with progress_bar("auto", "Cross-validating", len(folds), "folds") as report:
        for done, held_out in enumerate(folds, 1):
            kept = other_rows(held_out, len(target))
            fitted = data.fit(clone(model).set_params(progress=False), target, kept)
            if isinstance(fitted, GradientGrovesClassifier):
                chances = fitted.predict_proba(data.table[held_out])
                is_own = fitted.classes_ == target[held_out, None]
                own[held_out], predicted[held_out] = (chances * is_own).sum(1), chances.max(1)
                is_right[held_out] = fitted.classes_[chances.argmax(1)] == target[held_out]
            else:
                predicted[held_out] = fitted.predict(data.table[held_out])
            report(done)
    if has_classes:
        return Validation(data.errors(own) | {"accuracy": data.mean(is_right)}, predicted, is_right)
    return Validation(data.errors(predicted), predicted, target)
