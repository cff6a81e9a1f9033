"""Ranks features by multiple counting on bagged trees, or by permutation."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from groves import arguments
from groves.data.task import read_task
from groves.data.vectors import Floats, mean_and_error
from groves.discovery.correlations import MAX_FEATURES, correlated_pairs
from groves.discovery.display import Readable, Summary
from groves.discovery.permutation import permutation_scores
from groves.discovery.scales import ERROR_NAMES
from groves.discovery.subject import Subject, branch, start_run
from groves.progress import Progress
from groves.reportable import recorded
from groves.trees.engine import Recipe
from groves.trees.settings import MAX_BAGS, MAX_TREES
from groves.trees.training import Run, grow_bags

_METHODS = {
    "corrected": "multiple counting, corrected for chance",
    "counts": "multiple counting",
    "permutation": "the rise in held-out {} when shuffled",
}
# One tree reaches a weak feature only in nodes too small to show it. So by default a bag has
# several small trees, each fitted to what the others leave.
_N_TREES, _SHRINKAGE = 8, 4.0
# α is this for each tree of a bag, up to the second.
_LEAF_FRACTION, _MAX_LEAF_FRACTION = 0.01, 0.05
# Time is in proportion to trees times cells, so the bags have this many, within the range.
_BUDGET, _TREE_RANGE = 400_000_000, (32, 256)
# More rows make each tree's counts steadier, so the trees need not see more than this in all.
_TOTAL_ROWS = 4_000_000
_CORRELATED = 0.7


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Ranking(Readable):
    """Features from the most important to the least.

    `table` has each `feature`, its `score`, and that score's `std_error` between bags or shuffles.
    `correlations` has each `feature` and `other` whose `correlation` is at least 0.7 in size.
    """

    __module__ = "groves"

    target: str
    loss: str
    method: str
    table: pl.DataFrame
    correlations: pl.DataFrame

    @property
    def features(self) -> list[str]:
        return self.table["feature"].to_list()

    def plot(self, max_features: int = 25) -> Any:
        """An Altair chart of the first `max_features`."""
        from groves.report.discovery import bar_chart

        count = arguments.whole_number("max_features", max_features, 1, 1000)
        return bar_chart(self.table.head(count), "score", "Score", self._title)

    @property
    def _title(self) -> str:
        method = _METHODS[self.method].format(ERROR_NAMES[self.loss])
        return f"Features of {self.target!r} by {method}"

    def _summaries(self) -> list[Summary]:
        shared = Summary("Correlated features, which share their scores", self.correlations, (), 5)
        return [Summary(self._title, self.table), *[shared] * (self.correlations.height > 0)]


@recorded
def rank_features(
    data: Any,
    target: str,
    *,
    features: Collection[str] | None = None,
    method: str = "corrected",
    n_trees: int | None = None,
    leaf_fraction: float | None = None,
    n_bags: int | None = None,
    loss: str = "auto",
    sample_weight: str | None = None,
    groups: str | None = None,
    offset: str | None = None,
    random_state: arguments.RandomState = None,
    n_jobs: int | None = None,
    progress: Progress = "auto",
) -> Ranking:
    """Ranks features by how many rows bagged trees split on each.

    Parameters
    ----------
    method : "corrected", "counts" or "permutation"
        "counts" is the published score: the rows of all nodes that split on a feature, as a share
        of the table. "corrected" weights each node by the part of its gain that chance does not
        explain. "permutation" is the rise in held-out error when the feature is shuffled.
    n_trees, leaf_fraction, n_bags
        The trees in a bag, their size, and the bags. By default a bag has one tree for "counts",
        as published, and otherwise eight, which reach weaker features.
    data, target, features, loss, sample_weight, groups, offset, random_state, n_jobs, progress
        As in `detect_interactions`.
    """
    method = arguments.choice("method", method, _METHODS)
    if n_trees is not None:
        n_trees = arguments.whole_number("n_trees", n_trees, 1, MAX_TREES)
    if leaf_fraction is not None:
        leaf_fraction = arguments.number("leaf_fraction", leaf_fraction, 0, 1)
    if n_bags is not None:
        n_bags = arguments.whole_number("n_bags", n_bags, 2, MAX_BAGS)
    run = start_run(random_state, n_jobs, progress)
    task = read_task(data, target, features, loss, sample_weight, groups, offset)
    return rank(Subject.of(task, run.n_threads), run, method, n_trees, leaf_fraction, n_bags)


def rank(
    subject: Subject,
    run: Run,
    method: str = "corrected",
    n_trees: int | None = None,
    leaf_fraction: float | None = None,
    n_bags: int | None = None,
) -> Ranking:
    n_trees = n_trees or (1 if method == "counts" else _N_TREES)
    if leaf_fraction is None:
        leaf_fraction = min(_LEAF_FRACTION * n_trees, _MAX_LEAF_FRACTION)
    recipe = Recipe(
        mode="classical",
        leaf_fractions=(leaf_fraction,),
        tree_counts=(n_trees,),
        shrinkage=_SHRINKAGE,
        jitter="coarse",
        max_sweeps=1,
        newton=subject.task.loss != "squared",
    )
    affordable = min(_BUDGET // len(subject.names), _TOTAL_ROWS) // subject.n_rows
    n_bags = n_bags or max(int(np.clip(affordable, *_TREE_RANGE)) // n_trees, 2)
    if method == "permutation":
        draws = permutation_scores(subject, recipe, n_bags, run)
    else:
        draws = _counts(subject, recipe, n_bags, run)[:, int(method == "corrected")] / n_trees
    scores, errors = mean_and_error(draws.T)
    order = np.argsort(-scores, kind="stable")
    names = [subject.names[feature] for feature in order]
    leading = order[:MAX_FEATURES].tolist()
    return Ranking(
        target=subject.target,
        loss=subject.task.loss,
        method=method,
        table=pl.DataFrame({"feature": names, "score": scores[order], "std_error": errors[order]}),
        correlations=correlated_pairs(subject, leading, _CORRELATED, branch(run, 0).seed),
    )


def _counts(subject: Subject, recipe: Recipe, n_bags: int, run: Run) -> Floats:
    """By bag, kind of count and feature."""
    problem = subject.rows.problem((), run.n_threads)
    groves = grow_bags(problem, recipe, range(n_bags), run)
    return np.array(problem.count_splits(groves, run.n_threads))
