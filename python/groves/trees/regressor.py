import warnings
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, Literal, Self, overload

import polars as pl
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from groves import arguments
from groves._core import Ensemble, Table
from groves.data.columns import Columns, read_columns
from groves.data.examples import Examples, read_examples
from groves.data.schema import Schema
from groves.data.vectors import Floats, Scaling
from groves.estimator import Estimator
from groves.progress import Progress
from groves.trees.engine import Rows
from groves.trees.fitted import FittedGroves, surface_rows
from groves.trees.settings import Settings
from groves.trees.training import Run, grow_bags, train


class AdditiveGrovesRegressor(RegressorMixin, Estimator):
    """Bagged groves: each a sum of regression trees, fitted by backfitting.

    Takes polars or pandas frames and NumPy arrays. Text, dates and missing values need no
    preparation.

    Parameters
    ----------
    n_trees : "auto", int or list of int
        N, the trees in a grove. With a list, held-out error picks among its values.
    leaf_fraction : "auto", float or list of float
        α, from 0 to 1: roughly the share of rows below which a node stays a leaf. Smaller values
        grow larger trees, and 0 grows full ones.
    n_bags : "auto" or int
        The groves that are averaged.
    training : "auto", "classical", "layered", "dynamic" or "randomized"
        One of the published modes, or "auto": layered training with shrinkage and random splits.
    shrinkage : "auto", float or list of float
        A node of w rows moves from its parent's value towards its own mean by w / (w + shrinkage).
        In the published modes "auto" means 0.
    forbid : list of sets of column names or positions, optional
        No tree uses every column of a set, so the model has no interaction among them all.
    effort : "fast", "balanced" or "best"
        How much time the automatic choices spend for accuracy.
    warm_start : bool
        Whether fitting again with a larger `n_bags` adds bags to the fitted model.
    random_state : int, generator or None
        The same number gives the same model for any `n_jobs`.
    n_jobs : int or None
        Threads; all cores by default.
    progress : "auto" or bool
        "auto" shows a bar in a terminal or notebook.

    Attributes
    ----------
    n_trees_, leaf_fraction_, shrinkage_, n_bags_
        The values in use.
    error_surface_ : polars.DataFrame
        The held-out error of every setting tried.
    n_features_in_, feature_names_in_, categories_
        The columns seen in `fit`.
    """

    __module__ = "groves"

    def __init__(
        self,
        *,
        n_trees: int | Sequence[int] | Literal["auto"] = "auto",
        leaf_fraction: float | Sequence[float] | Literal["auto"] = "auto",
        n_bags: int | Literal["auto"] = "auto",
        training: str = "auto",
        shrinkage: float | Sequence[float] | Literal["auto"] = "auto",
        forbid: Collection[Collection[str | int]] | None = None,
        effort: str = "balanced",
        warm_start: bool = False,
        random_state: arguments.RandomState = None,
        n_jobs: int | None = None,
        progress: Progress = "auto",
    ) -> None:
        self.n_trees = n_trees
        self.leaf_fraction = leaf_fraction
        self.n_bags = n_bags
        self.training = training
        self.shrinkage = shrinkage
        self.forbid = forbid
        self.effort = effort
        self.warm_start = warm_start
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, eval_set: Any = None) -> Self:
        """Fits the model. If this fails or is interrupted, an earlier fit stays in place.

        Only the ratios of `sample_weight` matter. `eval_set`, a pair (X, y) or a triple
        (X, y, sample_weight), replaces the rows that the search would hold out.
        """
        n_threads = arguments.thread_count(self.n_jobs)
        if arguments.flag("warm_start", self.warm_start) and self.__sklearn_is_fitted__():
            self._fit = self._add_bags(read_examples(self._match(X), y, sample_weight), n_threads)
            return self
        examples = read_examples(read_columns(X), y, sample_weight)
        settings = Settings.parse(vars(self), examples.columns.names)
        run = Run(arguments.seed(self.random_state), n_threads, self.progress)
        schema, scaling = (
            Schema.fit(examples.columns),
            Scaling.fit(examples.target, examples.weights),
        )
        rows = _bin(examples, schema, scaling, n_threads)
        evaluation = None
        if eval_set is not None:
            evaluation = _bin(
                self._read_eval_set(eval_set, schema), schema, scaling, n_threads, rows.table
            )
        plan, groves = train(rows, settings, run, evaluation)
        surface, ensemble = surface_rows(plan, scaling), Ensemble(rows.table, groves)
        self._fit = FittedGroves(
            schema, scaling, plan.recipe, settings.forbidden, run.seed, surface, ensemble
        )
        return self

    def _read_eval_set(self, eval_set: Any, schema: Schema) -> Examples:
        if isinstance(eval_set, list) and len(eval_set) == 1:
            eval_set = eval_set[0]
        if (
            not isinstance(eval_set, tuple | list)
            or len(eval_set) not in (2, 3)
            or isinstance(eval_set[0], tuple)
        ):
            raise ValueError("eval_set must be one pair (X, y) or triple (X, y, sample_weight).")
        try:
            return read_examples(schema.match(eval_set[0], type(self).__name__), *eval_set[1:])
        except (TypeError, ValueError) as error:
            raise type(error)(f"In eval_set: {error}") from None

    def _add_bags(self, examples: Examples, n_threads: int) -> FittedGroves:
        fit = self._groves
        settings = Settings.parse(vars(self), fit.schema.names)
        if changed := settings.conflict_with(fit.recipe, fit.forbidden):
            raise ValueError(
                f"warm_start only adds bags, but {changed} differs from the fitted model's. "
                "Set warm_start=False to fit anew."
            )
        groves = fit.ensemble.bags()
        if settings.n_bags == len(groves):
            warnings.warn(
                "Warm-start fitting without increasing n_bags does not fit new groves.",
                stacklevel=3,
            )
            return fit
        if settings.n_bags is None or settings.n_bags < len(groves):
            raise ValueError(
                f"warm_start needs n_bags above the {len(groves)} already fitted; "
                f"got {self.n_bags!r}."
            )
        rows = _bin(examples, fit.schema, fit.scaling, n_threads, fit.ensemble.empty_table())
        problem, run = (
            rows.problem(fit.forbidden, n_threads),
            Run(fit.seed, n_threads, self.progress),
        )
        groves += grow_bags(problem, fit.recipe, range(len(groves), settings.n_bags), run)
        return replace(fit, ensemble=Ensemble(rows.table, groves))

    @overload
    def predict(self, X: Any, return_std: Literal[False] = False) -> Floats: ...
    @overload
    def predict(self, X: Any, return_std: Literal[True]) -> tuple[Floats, Floats]: ...
    def predict(self, X: Any, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """The predictions, and with `return_std` also the standard deviation between bags."""
        fit = self._groves
        mean, variance = fit.predict(X, type(self).__name__, arguments.thread_count(self.n_jobs))
        predictions = fit.scaling.undo(mean)
        return (predictions, fit.scaling.undo_spread(variance**0.5)) if return_std else predictions

    def describe_trees(self) -> pl.DataFrame:
        """One row per tree: its `bag`, its number in the bag, `n_leaves` and its `features`."""
        return self._groves.tree_table()

    @property
    def n_trees_(self) -> int:
        return self._groves.recipe.tree_counts[-1]

    @property
    def leaf_fraction_(self) -> float:
        return self._groves.recipe.leaf_fractions[-1]

    @property
    def shrinkage_(self) -> float:
        return self._groves.recipe.shrinkage

    @property
    def n_bags_(self) -> int:
        return len(self._groves.ensemble.bags())

    @property
    def error_surface_(self) -> pl.DataFrame:
        return self._groves.surface_table()

    @property
    def _groves(self) -> FittedGroves:
        fit: FittedGroves = self._fitted()
        return fit

    def _match(self, X: Any) -> Columns:
        return self._schema.match(X, type(self).__name__)

    def _export_fit(self) -> tuple[dict[str, Any], bytes]:
        return self._groves.export()

    def _import_fit(self, state: dict[str, Any], payload: bytes) -> None:
        self._fit = FittedGroves.restore(state, payload)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _bin(
    examples: Examples, schema: Schema, scaling: Scaling, n_threads: int, like: Table | None = None
) -> Rows:
    table = schema.bin(examples.columns, n_threads, like)
    return Rows(table, scaling.apply(examples.target), examples.weights)
