"""Fitting, the same for Additive and Gradient Groves."""

import warnings
from dataclasses import replace
from typing import Any

import polars as pl

from groves import arguments
from groves._core import Ensemble
from groves.data.columns import read_columns
from groves.data.examples import Examples, take_groups
from groves.data.schema import Schema
from groves.progress import Progress
from groves.trees.base import Classes, TreeEstimator, bin_examples
from groves.trees.engine import Rows
from groves.trees.fitted import FittedTrees
from groves.trees.importance import importances
from groves.trees.objective import Objective
from groves.trees.settings import Settings
from groves.trees.surface import make_surface, surface_table
from groves.trees.training import Run, grow_bags, train


class GrovesEstimator(TreeEstimator):
    warm_start: bool
    random_state: arguments.RandomState
    progress: Progress

    @property
    def n_trees_(self) -> int:
        return self._trees.recipe.tree_counts[-1]

    @property
    def leaf_fraction_(self) -> float:
        return self._trees.recipe.leaf_fractions[-1]

    @property
    def shrinkage_(self) -> float:
        return self._trees.recipe.shrinkage

    @property
    def error_surface_(self) -> pl.DataFrame:
        return surface_table(self._trees.surface, self._trees.objective)

    def _objective(self, examples: Examples, classes: Classes, settings: Settings) -> Objective:
        raise NotImplementedError

    def _fit_groves(
        self, X: Any, y: Any, sample_weight: Any, offset: Any, groups: Any, eval_set: Any
    ) -> FittedTrees:
        n_threads = arguments.thread_count(self.n_jobs)
        if arguments.flag("warm_start", self.warm_start) and self.__sklearn_is_fitted__():
            fit = self._trees
            groups = take_groups(read_columns(X), groups)[1] if isinstance(groups, str) else groups
            columns = self._match(X)
            examples, _ = self._read_examples(
                columns, fit.classes, y, sample_weight, offset, groups
            )
            return self._add_bags(examples, n_threads)
        examples, classes = self._read(X, y, sample_weight, offset, groups)
        settings = Settings.parse(vars(self), examples.columns.names)
        run = Run(arguments.seed(self.random_state), n_threads, self.progress)
        schema, objective = (
            Schema.fit(examples.columns),
            self._objective(examples, classes, settings),
        )
        rows, evaluation = bin_examples(examples, schema, objective, n_threads), None
        if eval_set is not None:
            evaluation = self._bin_eval_set(eval_set, schema, classes, rows, offset is not None)
        plan, groves = train(rows, settings, run, evaluation)
        return FittedTrees(
            schema=schema,
            objective=objective,
            calibration=plan.calibration,
            classes=classes,
            recipe=plan.recipe,
            forbidden=settings.forbidden,
            seed=run.seed,
            surface=make_surface(plan, objective, len(schema.features)),
            ensemble=Ensemble(rows.table, groves, objective.n_outputs),
            importances=importances(rows.problem((), n_threads), groves, n_threads),
        )

    def _bin_eval_set(
        self, eval_set: Any, schema: Schema, classes: Classes, rows: Rows, has_offset: bool
    ) -> Rows:
        if isinstance(eval_set, list) and len(eval_set) == 1:
            eval_set = eval_set[0]
        is_one = isinstance(eval_set, tuple | list) and not all(
            isinstance(part, tuple) for part in eval_set
        )
        if has_offset and not (is_one and len(eval_set) == 4 and eval_set[3] is not None):
            raise ValueError("With an offset, eval_set must be (X, y, sample_weight, offset).")
        if not has_offset and not (is_one and len(eval_set) in (2, 3)):
            raise ValueError("eval_set must be one pair (X, y) or triple (X, y, sample_weight).")
        try:
            columns = schema.match(eval_set[0], type(self).__name__)
            examples, _ = self._read_examples(columns, classes, *eval_set[1:])
            n_threads = arguments.thread_count(self.n_jobs)
            return bin_examples(examples, schema, rows.objective, n_threads, rows.table)
        except (TypeError, ValueError) as error:
            raise type(error)(f"In eval_set: {error}") from None

    def _add_bags(self, examples: Examples, n_threads: int) -> FittedTrees:
        fit = self._trees
        settings = Settings.parse(vars(self), fit.schema.names)
        changed = settings.conflict_with(fit.recipe, fit.forbidden, self.n_features_in_)
        if vars(self).get("loss", fit.objective.loss) != fit.objective.loss:
            changed = "loss"
        if changed:
            raise ValueError(
                f"warm_start only adds bags, but {changed} differs from the fitted model's. "
                "Set warm_start=False to fit anew."
            )
        groves = fit.ensemble.bags()
        if settings.n_bags == len(groves):
            warnings.warn(
                "Warm-start fitting without increasing n_bags does not fit new groves.",
                stacklevel=4,
            )
            return fit
        if settings.n_bags is None or settings.n_bags < len(groves):
            raise ValueError(
                f"warm_start needs n_bags above the {len(groves)} already fitted; "
                f"got {self.n_bags!r}."
            )
        like = fit.ensemble.empty_table()
        rows = bin_examples(examples, fit.schema, fit.objective, n_threads, like)
        problem = rows.problem(fit.forbidden, n_threads)
        run = Run(fit.seed, n_threads, self.progress)
        groves += grow_bags(problem, fit.recipe, range(len(groves), settings.n_bags), run)
        ensemble = Ensemble(rows.table, groves, fit.objective.n_outputs)
        return replace(fit, ensemble=ensemble, importances=importances(problem, groves, n_threads))
