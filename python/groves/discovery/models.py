"""Ordinary estimators, fitted to the table under analysis."""

from typing import Any

import numpy as np
import polars as pl

from groves.data.vectors import Floats
from groves.discovery.subject import Subject
from groves.trees.classifier import GradientGrovesClassifier
from groves.trees.regressor import AdditiveGrovesRegressor
from groves.trees.training import Run

type Groves = AdditiveGrovesRegressor | GradientGrovesClassifier


def frame_of(subject: Subject) -> pl.DataFrame:
    return pl.DataFrame(dict(zip(subject.names, subject.columns.values, strict=True)))


def fit_groves(subject: Subject, run: Run) -> Groves:
    """With default settings. It predicts in the target's own units or labels."""
    examples, classes = subject.examples, subject.task.classes
    common: dict[str, Any] = {"random_state": run.seed, "n_jobs": run.n_threads}
    common |= {"progress": run.progress}
    frame, weights, groups = frame_of(subject), examples.weights, subject.rows.groups
    if classes is not None:
        labels = classes[examples.target.astype(np.intp)]
        return GradientGrovesClassifier(**common).fit(frame, labels, weights, groups=groups)
    model = AdditiveGrovesRegressor(loss=subject.task.loss, **common)
    return model.fit(frame, examples.target, weights, offset=examples.offsets, groups=groups)


def groves_scores(model: Groves, subject: Subject) -> Floats:
    """Predictions, log-odds or logarithms of means, before any offset."""
    return np.asarray(model._trees.raw_scores(model._sums(frame_of(subject))[0])[0])
