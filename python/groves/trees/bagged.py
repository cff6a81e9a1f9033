"""Bagged trees and random forests: groves of one tree."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np

from groves import arguments
from groves._core import Ensemble, Grove
from groves.data.examples import Examples
from groves.data.schema import Schema
from groves.data.vectors import Floats
from groves.estimator import Regressor
from groves.progress import Progress
from groves.trees.base import Classes, TreeClassifier, TreeEstimator, bin_examples
from groves.trees.calibration import Calibration
from groves.trees.engine import Bag, Problem, Recipe, Rows
from groves.trees.fitted import FittedTrees
from groves.trees.importance import importances
from groves.trees.objective import Objective
from groves.trees.settings import MAX_BAGS, feature_count
from groves.trees.training import Run, grow_bags

# Bags are scored a few at a time, up to this many scores.
_BATCH_SCORES = 2**23


class _BaggedTrees(TreeEstimator):
    def __init__(
        self,
        *,
        leaf_fraction: float = 0.0,
        n_bags: int = 100,
        max_features: float | str | None = 1.0,
        oob_score: bool = True,
        random_state: arguments.RandomState = None,
        n_jobs: int | None = None,
        progress: Progress = "auto",
    ) -> None:
        self.leaf_fraction = leaf_fraction
        self.n_bags = n_bags
        self.max_features = max_features
        self.oob_score = oob_score
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Fits the model. With `groups`, a bootstrap draws whole groups.

        `groups` has a label for each row, or names a column of X, which is then no feature.
        """
        examples, classes = self._read(X, y, sample_weight, groups=groups)
        recipe = self._recipe(len(examples.columns.names))
        n_bags = arguments.whole_number("n_bags", self.n_bags, 1, MAX_BAGS)
        scores_out_of_bag = arguments.flag("oob_score", self.oob_score)
        n_threads = arguments.thread_count(self.n_jobs)
        run = Run(arguments.seed(self.random_state), n_threads, self.progress)
        schema, objective = Schema.fit(examples.columns), _objective(examples, classes)
        rows = bin_examples(examples, schema, objective, n_threads)
        problem = rows.problem((), n_threads)
        groves = grow_bags(problem, recipe, range(n_bags), run)
        fit = FittedTrees(
            schema=schema,
            objective=objective,
            calibration=Calibration(),
            classes=classes,
            recipe=recipe,
            forbidden=(),
            seed=run.seed,
            surface=[],
            ensemble=Ensemble(rows.table, groves, objective.n_outputs),
            importances=importances(problem, groves, n_threads),
        )
        if scores_out_of_bag:
            sums = _out_of_bag_sums(problem, rows, recipe, groves, run)
            fit = replace(fit, out_of_bag_score=_score(rows, sums, classes))
            if examples.kept is not None:
                sums = _with_dropped_rows(sums, examples.kept, fit, X, n_threads)
            fit = replace(fit, out_of_bag=fit.raw_scores(sums))
        self._fit = fit
        return self

    def _recipe(self, n_features: int) -> Recipe:
        return Recipe(
            mode="classical",
            leaf_fractions=(arguments.number("leaf_fraction", self.leaf_fraction, 0, 1),),
            tree_counts=(1,),
            max_features=feature_count("max_features", self.max_features, n_features),
        )

    @property
    def oob_score_(self) -> float:
        self._out_of_bag()
        score = self._trees.out_of_bag_score
        return np.nan if score is None else score

    def _out_of_bag(self) -> Floats:
        if self._trees.out_of_bag is None:
            raise AttributeError("The model was fitted with oob_score=False.")
        return self._trees.out_of_bag


class BaggedTreesRegressor(Regressor, _BaggedTrees):
    """The mean of regression trees, each grown on a bootstrap sample.

    Parameters
    ----------
    leaf_fraction : float
        α, from 0 to 1, as in `AdditiveGrovesRegressor`. 0 grows full trees.
    n_bags : int
        The number of trees.
    max_features : int, float, "sqrt", "log2" or None
        How many features, or what share, each node draws to choose from. Fewer than all make a
        random forest.
    oob_score : bool
        Whether to predict each training row from the trees that did not see it.
    random_state, n_jobs, progress
        As in `AdditiveGrovesRegressor`.

    Attributes
    ----------
    oob_prediction_
        Out-of-bag predictions; NaN for a row that every tree saw.
    oob_score_
        Their weighted R².
    """

    __module__ = "groves"

    def predict(self, X: Any) -> Floats:
        return np.asarray(self._trees.raw_scores(self._sums(X)[0])[0])

    @property
    def oob_prediction_(self) -> Floats:
        return np.array(self._out_of_bag()[0])


class BaggedTreesClassifier(TreeClassifier, _BaggedTrees):
    """The mean of classification trees' class shares, each grown on a bootstrap sample.

    With more than two classes a bag has one tree for each, which tells it from the rest.

    Parameters
    ----------
    class_weight : None, "balanced" or dict
        Multiplies each row's weight.
    leaf_fraction, n_bags, max_features, oob_score, random_state, n_jobs, progress
        As in `BaggedTreesRegressor`.

    Attributes
    ----------
    classes_
        The labels, in the order of `predict_proba`'s columns.
    oob_decision_function_
        Out-of-bag probabilities; NaN for a row that every tree saw.
    oob_score_
        Their weighted accuracy.
    """

    __module__ = "groves"

    def __init__(
        self,
        *,
        leaf_fraction: float = 0.0,
        n_bags: int = 100,
        max_features: float | str | None = 1.0,
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        oob_score: bool = True,
        random_state: arguments.RandomState = None,
        n_jobs: int | None = None,
        progress: Progress = "auto",
    ) -> None:
        super().__init__(
            leaf_fraction=leaf_fraction,
            n_bags=n_bags,
            max_features=max_features,
            oob_score=oob_score,
            random_state=random_state,
            n_jobs=n_jobs,
            progress=progress,
        )
        self.class_weight = class_weight

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each of `classes_`."""
        return _probabilities(self._sums(X)[0])

    @property
    def oob_decision_function_(self) -> Floats:
        return _probabilities(self._out_of_bag())


def _objective(examples: Examples, classes: Classes) -> Objective:
    """Squared error on a class's indicator splits as the Gini index does."""
    if classes is None:
        return Objective.for_numbers(examples)
    return Objective(baselines=(0.0,) * (1 if len(classes) == 2 else len(classes)))


def _probabilities(shares: Floats) -> Floats:
    shares = np.clip(shares, 0, 1)
    if len(shares) == 1:
        return np.vstack([1 - shares, shares]).T
    # A row that no class's tree claims is shared evenly.
    shares = shares + (shares.sum(axis=0) == 0)
    return np.asarray((shares / shares.sum(axis=0)).T)


def _out_of_bag_sums(
    problem: Problem, rows: Rows, recipe: Recipe, groves: Sequence[Grove], run: Run
) -> Floats:
    totals = np.zeros((rows.objective.n_outputs, rows.table.n_rows))
    counts = np.zeros(rows.table.n_rows)
    size = max(_BATCH_SCORES // totals.size, run.n_threads)
    tasks = [
        (Bag(**vars(recipe), seed=run.seed, index=index), grove)
        for index, grove in enumerate(groves)
    ]
    for start in range(0, len(tasks), size):
        batch = tasks[start : start + size]
        for unseen, sums in problem.core.predict_out_of_bag(batch, run.n_threads):
            unseen = unseen.astype(np.intp)
            for total, values in zip(totals, sums.reshape(len(totals), -1), strict=True):
                total[unseen] += values
            counts[unseen] += 1
    return np.divide(totals, counts, out=np.full_like(totals, np.nan), where=counts > 0)


def _with_dropped_rows(sums: Floats, kept: Any, fit: FittedTrees, X: Any, n_threads: int) -> Floats:
    """No tree saw a row of zero weight, so all of them predict it."""
    everywhere = fit.sums(X, "the model", n_threads)[0]
    everywhere[:, kept] = sums
    return everywhere


def _score(rows: Rows, sums: Floats, classes: Classes) -> float | None:
    """Accuracy or R², over the rows that have a prediction."""
    known = np.flatnonzero(~np.isnan(sums[0]))
    if len(known) == 0:
        return None
    target, weights = rows.target[known], None if rows.weights is None else rows.weights[known]
    if classes is not None:
        return float(
            np.average(_probabilities(sums[:, known]).argmax(axis=1) == target, weights=weights)
        )
    total = np.average((target - np.average(target, weights=weights)) ** 2, weights=weights)
    return (
        float(1 - np.average((target - sums[0, known]) ** 2, weights=weights) / total)
        if total
        else None
    )
