"""Our own learners: a lasso, trees, or trees on what the lasso leaves."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from groves._core import Table
from groves.blas import one_thread
from groves.causal.cohort import Cohort
from groves.causal.dml import smooth, trees
from groves.causal.dml.lasso import LinearFits, fit_lasso
from groves.causal.dml.levels import add_levels, level_means
from groves.causal.dml.nuisance import Nuisance
from groves.causal.dml.splits import gather
from groves.causal.dml.stack import Stack
from groves.causal.dml.task import Task
from groves.causal.dml.trees import Budget, TreeFits
from groves.data.schema import Schema
from groves.data.vectors import Floats, Scaling
from groves.trees.objective import Loss, Objective

KINDS = ("auto", "groves", "forest", "lasso")

# Groves see no more covariates than the rows can bear: the rest offer only chance splits.
_MIN_FEATURES, _MAX_FEATURES, _ROWS_PER_FEATURE = 20, 200, 50
_FEW_LEVELS = 12


@dataclass(frozen=True)
class Workshop:
    """Fits any of the `KINDS` to any column, on covariates that are binned once."""

    cohort: Cohort
    budget: Budget
    n_threads: int

    @cached_property
    def _table(self) -> Table:
        covariates = self.cohort.study.covariates
        return Schema.fit(covariates).bin(covariates, self.n_threads)

    @one_thread()
    def predict(self, kind: str, nuisance: Nuisance) -> Floats:
        """Held-out predictions."""
        values, weights = nuisance.values, nuisance.weights

        def task_for(target: Floats, loss: Loss = "squared") -> Task:
            return Task(
                target, Objective(loss), nuisance.folds, nuisance.seed, weights, nuisance.arms
            )

        def cross_fit(task: Task) -> Floats:
            stack = self.fit(kind, task, bool(nuisance.drivers))
            if nuisance.drivers:
                return stack.stretched([residuals for _, residuals in nuisance.drivers])
            return np.asarray(np.add(*stack.held_out()))

        if kind != "forest" and _suits_logistic_loss(nuisance):
            return np.asarray(expit(cross_fit(task_for(values, "logistic"))))
        scaling = Scaling.fit(values, weights)
        known, expected = _rough_effects(target := scaling.apply(values), nuisance)
        if nuisance.drivers and nuisance.arms is None:
            # What a linear model takes off the response can no longer confound that estimate.
            fits, parts = (
                self._linear(kind, task_for(target - known), True),
                [one.held_out for one in nuisance.folds],
            )
            residuals = target - known - gather(nuisance.folds, fits.scores(parts))
            more, also = _rough_effects(residuals, nuisance)
            known, expected = known + more, expected + also
        net = Scaling.fit(target - known, weights)
        return scaling.undo(net.undo(cross_fit(task_for(net.apply(target - known)))) + expected)

    def _linear(self, kind: str, task: Task, is_response: bool) -> LinearFits:
        cohort, matrix = self.cohort, self.cohort.with_logarithms
        many = {at: codes for at, codes in cohort.categories.items() if codes.max() > _FEW_LEVELS}
        categories = list(many.values())
        # Levels fitted ahead of everything else would take on the effects of what differs by level.
        if kind not in ("auto", "lasso") and not many:
            return LinearFits.constant(task)
        if many:
            # Zeroed and not dropped, so that columns keep their positions.
            is_own = np.isin(cohort.terms.sources, list(many))
            others = np.delete(matrix, np.flatnonzero(is_own), axis=1)
            matrix = np.vstack([matrix.T, *level_means(others, task, categories)]).T
            matrix[:, np.flatnonzero(is_own)] = 0
        fits = fit_lasso(matrix, task, self.n_threads, may_sample=kind != "lasso")
        return add_levels(fits, task, categories, is_response)

    def fit(self, kind: str, task: Task, is_response: bool = False) -> Stack:
        linear, clusters = self._linear(kind, task, is_response), self.cohort.study.clusters
        if kind == "lasso":
            return Stack(task, linear, TreeFits((), None, self.n_threads))
        screened = self._screen(task, linear)
        tables = [self._table.select(one) for one in screened] or [self._table] * len(task.folds)
        empty = TreeFits(tables, task.arms, self.n_threads)
        n_features = empty.tables[0].n_features + (task.arms is not None)
        recipe = (
            trees.forest_recipe(task, n_features)
            if kind == "forest"
            else trees.groves_recipe(task, n_features, self.budget, clusters is not None)
        )
        n_bags = self.budget.n_bags(task, recipe.tree_counts[0])
        groups = None if clusters is None else np.unique_inverse(clusters)[1].astype(np.uint32)
        stack = Stack(task, linear, trees.fit_trees(empty, linear, task, recipe, n_bags, groups))
        # One good model of the two removes the bias, and a response's numbers show the most.
        may_smooth = kind == "auto" and is_response and not task.is_logistic
        if may_smooth and stack.trees.blend.any() and len(task.target) <= smooth.MAX_ROWS:
            return smooth.smoothed(stack, self.cohort.terms.matrix, self._uses(stack, screened))
        return stack

    def _uses(self, stack: Stack, screened: list[list[int]]) -> Floats:
        """By term: how much trees split on its covariate, if it is the first term of a number."""
        counts, sources = np.zeros(self._table.n_features), self.cohort.terms.sources
        for number in range(len(stack.task.folds)):
            own = stack.trees.uses(number, stack.task, stack.linear.everywhere(number))
            counts[screened[number] if screened else slice(None)] += own
        counts[list(self.cohort.categories)] = 0
        return np.where(np.diff(sources, prepend=-1) > 0, counts[sources], 0)

    def _screen(self, task: Task, linear: LinearFits) -> list[list[int]]:
        """For each fold, the lasso's covariates and those that its residuals follow or bend on.

        Empty if the covariates are few enough for all to stay.
        """
        table, terms = self._table, self.cohort.terms
        count = min(max(len(task.target) // _ROWS_PER_FEATURE, _MIN_FEATURES), _MAX_FEATURES)
        if table.n_features <= count:
            return []
        pulls = np.zeros((len(task.folds), len(task.target)))
        for number, rows in enumerate(fold.training for fold in task.folds):
            residuals, weights = (
                task.residuals(linear.everywhere(number))[0][rows],
                task.weights[rows],
            )
            pulls[number, rows] = weights * (residuals - np.average(residuals, weights=weights))
        strengths = np.maximum(*(np.abs(pulls @ one) / spreads for one, spreads in self._shapes()))
        chosen = []
        for number, by_term in enumerate(strengths):
            # Those in the lasso rank with the better half of the rest.
            support = linear.support(number)
            by_term[support[support < len(by_term)]] += np.sort(by_term)[-count // 2 :][0]
            by_feature = np.zeros(table.n_features + 1)
            np.maximum.at(by_feature, terms.sources, by_term)
            chosen.append(np.sort(np.argsort(-by_feature[:-1])[:count]).tolist())
        return chosen

    def _shapes(self) -> Iterator[tuple[Floats, Floats]]:
        """The terms and their sizes, each with its spreads."""
        matrix = self.cohort.terms.matrix
        for shapes in (matrix, np.abs(matrix)):
            squares = np.vecdot(shapes.T, shapes.T) / len(shapes)
            yield shapes, np.sqrt(np.maximum(squares - shapes.mean(axis=0) ** 2, 0)) + 1e-9


def _suits_logistic_loss(nuisance: Nuisance) -> bool:
    """A response that has a driver's effect taken off it is no longer binary."""
    if not nuisance.is_binary or (nuisance.drivers and nuisance.arms is None):
        return False
    arms = np.zeros(len(nuisance.values)) if nuisance.arms is None else nuisance.arms
    cells = (2 * arms + nuisance.values).astype(np.intp)
    n_cells = 2 if nuisance.arms is None else 4
    return all(np.bincount(cells[fold.training], None, n_cells).all() for fold in nuisance.folds)


def _rough_effects(responses: Floats, nuisance: Nuisance) -> tuple[Floats, Floats]:
    """The drivers' part of each response, by a first estimate of their effects θ; and what to add
    back to predictions of the rest.

    E[y | x] = θ·E[d | x] + E[y − θ·d | x] for any θ. With θ near the truth, the noise of the
    driver's model cancels from the estimate instead of pulling it towards zero.
    """
    known, expected = np.zeros(len(responses)), np.zeros((1, len(responses)))
    for doses, residuals in nuisance.drivers:
        weighted = nuisance.weights * residuals
        # Σv·d and Σv² agree for a perfect model of d. The floor guards against a poor one.
        effect = weighted @ (responses - known) / max(weighted @ doses, weighted @ residuals / 2)
        known += effect * doses
        is_plain = nuisance.arms is None
        settings = doses - residuals if is_plain else np.array([[doses.min()], [doses.max()]])
        expected = expected + effect * settings
    return known, expected
