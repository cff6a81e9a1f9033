"""What every estimator made of trees shares."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from groves import arguments
from groves._core import Table
from groves.atomic import FilePath, replace_file
from groves.data.classes import (
    MAX_CLASSES,
    class_weights,
    read_classes,
    read_known_classes,
    require_two_classes,
)
from groves.data.columns import Columns, read_columns
from groves.data.examples import Examples, make_examples, take_groups
from groves.data.schema import Schema, require_trainable
from groves.data.vectors import Floats, read_target, read_weights
from groves.estimator import Estimator
from groves.resources import require_memory
from groves.trees import shap_export
from groves.trees.engine import Rows
from groves.trees.fitted import FittedTrees
from groves.trees.objective import Objective

type Classes = NDArray[Any] | None


class TreeEstimator(Estimator):
    n_jobs: int | None

    def describe_trees(self) -> pl.DataFrame:
        """One row per tree: its `bag`, its number in the bag, `n_leaves` and its `features`.

        With more than two classes, `output` is the position of the tree's class in `classes_`.
        """
        return self._trees.tree_table()

    def encode(self, X: Any) -> Floats:
        """X as the matrix that the model from `to_shap` reads, with one column per feature.

        A category is its position in `categories_` plus 1, or 0 if it is missing or unseen.
        """
        return shap_export.encode(self._trees, self._match(X))

    def to_shap(self, X: Any) -> dict[str, Any]:
        """The model for `shap.TreeExplainer`, with its nodes weighted by the rows of X.

        Give the explainer `encode(rows)`, or plain numbers as they are. A model with very many
        splits on categories is refused, and `explain` gives its values.
        """
        n_threads = arguments.thread_count(self.n_jobs)
        return shap_export.tree_model(self._trees, self._match(X), n_threads)

    def explain(self, X: Any, background: Any = None) -> Any:
        """The SHAP values of X's rows, as a `shap.Explanation`. They add up to the raw score.

        They are those of `shap.TreeExplainer(model.to_shap(background))`. `background` is X by
        default, so pass the training rows to explain only a few.
        """
        columns, n_threads = self._match(X), arguments.thread_count(self.n_jobs)
        try:
            reference = columns if background is None else self._match(background)
        except ValueError as error:
            raise ValueError(f"background does not match the model. {error}") from None
        return shap_export.explanation(self._trees, columns, reference, n_threads)

    def to_onnx(self, path: FilePath | None = None, *, offset: bool = False) -> Any:
        """The model as an `onnx.ModelProto`, which is also written to `path`, atomically.

        With `offset`, a regressor's graph takes each row's offset as a further input.
        """
        from groves.trees.onnx_export import onnx_model

        n_threads = arguments.thread_count(self.n_jobs)
        model = onnx_model(self._trees, arguments.flag("offset", offset), n_threads)
        if path is not None:
            with replace_file(path) as file:
                file.write(model.SerializeToString())
        return model

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the corrected multiple counts, as in `rank_features`."""
        if self._trees.importances is None:
            raise AttributeError("The model was saved without feature importances; fit it again.")
        return np.array(self._trees.importances)

    @property
    def n_bags_(self) -> int:
        return len(self._trees.ensemble.bags())

    @property
    def max_features_(self) -> int:
        return self._trees.recipe.max_features or self.n_features_in_

    @property
    def _trees(self) -> FittedTrees:
        fit: FittedTrees = self._fitted()
        return fit

    def _match(self, X: Any) -> Columns:
        return self._schema.match(X, type(self).__name__)

    def _sums(self, X: Any) -> tuple[Floats, Floats]:
        return self._trees.sums(X, type(self).__name__, arguments.thread_count(self.n_jobs))

    def _read(
        self, X: Any, y: Any, sample_weight: Any, offset: Any = None, groups: Any = None
    ) -> tuple[Examples, Classes]:
        columns, groups = take_groups(read_columns(X), groups)
        return self._read_examples(columns, None, y, sample_weight, offset, groups)

    def _read_examples(
        self,
        columns: Columns,
        classes: Classes,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        groups: Any = None,
    ) -> tuple[Examples, Classes]:
        """`classes` are those already known, if any."""
        require_trainable(columns, "X")
        weights = read_weights(sample_weight, columns.n_rows)
        target, weights, classes = self._read_target(y, columns.n_rows, weights, classes)
        return make_examples(columns, target, weights, offset, groups), classes

    def _read_target(
        self, y: Any, n_rows: int, weights: Floats | None, classes: Classes
    ) -> tuple[Floats, Floats | None, Classes]:
        return read_target(y, n_rows), weights, None

    def _export_fit(self) -> tuple[dict[str, Any], bytes]:
        return self._trees.export()

    def _import_fit(self, state: dict[str, Any], payload: bytes) -> None:
        self._fit = FittedTrees.restore(state, payload)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class TreeClassifier(ClassifierMixin, TreeEstimator):
    class_weight: Any

    def predict_proba(self, X: Any) -> Floats:
        raise NotImplementedError

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class of each row."""
        positions = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[positions])

    def predict_log_proba(self, X: Any) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose class is predicted right."""
        positions = self.predict_proba(X).argmax(axis=1)
        codes = read_known_classes(y, len(positions), self.classes_, strict=False)
        return float(
            np.average(positions == codes, weights=read_weights(sample_weight, len(codes)))
        )

    @property
    def classes_(self) -> NDArray[Any]:
        return np.array(self._trees.classes)

    def _read_target(
        self, y: Any, n_rows: int, weights: Floats | None, classes: Classes
    ) -> tuple[Floats, Floats | None, Classes]:
        weights = np.ones(n_rows) if weights is None else weights
        if classes is not None:
            codes = read_known_classes(y, n_rows, classes)
            return codes, class_weights(self.class_weight, classes, codes, weights), classes
        classes, codes = read_classes(y, weights, MAX_CLASSES)
        weights = class_weights(self.class_weight, classes, codes, weights)
        require_two_classes(classes, codes, weights, "With this class_weight, y")
        return codes, weights, classes


def bin_examples(
    examples: Examples,
    schema: Schema,
    objective: Objective,
    n_threads: int,
    like: Table | None = None,
) -> Rows:
    n_rows, n_outputs = examples.columns.n_rows, objective.n_outputs
    # The least that a fit holds: a byte for each bin, and a few doubles for each score.
    require_memory(
        n_rows * (len(schema.features) + 24 * n_outputs),
        f"Fitting {n_rows:,} rows of X" + f" to {n_outputs} classes" * (n_outputs > 1),
        "Fit on a sample.",
    )
    target, offsets = objective.encode(examples)
    table = schema.bin(examples.columns, n_threads, like)
    return Rows(table, target, examples.weights, offsets, examples.groups, objective)
