"""Tests which features interact."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from groves import arguments
from groves.data.columns import listing
from groves.data.task import read_task
from groves.discovery.correlations import distinct_features
from groves.discovery.crossfit import FeatureSet
from groves.discovery.detection import MAX_FEATURES, Options, prepare, read_sets
from groves.discovery.display import Readable, Summary
from groves.discovery.hierarchy import Finding, Hierarchy
from groves.discovery.scales import ERROR_NAMES, scale_of, strength_of
from groves.discovery.subject import Subject, branch, start_run
from groves.discovery.twins import find_twins
from groves.progress import Progress
from groves.reportable import recorded
from groves.trees.training import Run

_SCHEMA = pl.Schema(
    {"features": pl.List(pl.String)}
    | dict.fromkeys(("strength", "std_error", "p_value"), pl.Float64())
    | {"significant": pl.Boolean()}
)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Interactions(Readable):
    """Which sets of features interact, on the stated `scale`.

    `table` has a row for each set tested, the significant and strong first: its `features`, its
    `strength` with a `std_error`, its adjusted `p_value`, and whether it is `significant`.
    Strength is how much the held-out error rises when no tree may use the whole set.

    `copies` maps each feature that was left out as a copy, or nearly one, to the one that stands
    for it. `near_copies` are remaining pairs so alike that one can hide the other's interactions.
    """

    __module__ = "groves"

    target: str
    loss: str
    scale: str
    test: str
    level: float
    table: pl.DataFrame
    # Sets that the screen put beyond `max_sets`.
    n_screened_out: int = 0
    # None if there was nothing to test.
    n_trees: int | None = None
    leaf_fraction: float | None = None
    copies: Mapping[str, str] = field(default_factory=dict)
    near_copies: tuple[tuple[str, str], ...] = ()

    @property
    def significant(self) -> list[tuple[str, ...]]:
        """The significant sets, strongest first."""
        rows = zip(self.table["features"].to_list(), self.table["significant"], strict=True)
        return [tuple(features) for features, is_significant in rows if is_significant]

    def plot(self, max_sets: int = 25) -> Any:
        """An Altair chart of the first `max_sets` strengths, with two standard errors."""
        from groves.report.discovery import bar_chart

        shown = self.table.head(arguments.whole_number("max_sets", max_sets, 1, 1000))
        labels = pl.Series("feature", map(" × ".join, shown["features"].to_list()), pl.String)
        axis = f"Rise in {ERROR_NAMES[self.loss]} without the interaction"
        title = f"Interactions in {self.scale}"
        return bar_chart(shown.with_columns(labels), "strength", axis, title, "significant")

    def _summaries(self) -> list[Summary]:
        rule = f"a family-wise level of {self.level:g}" if self.test == "paired" else "3 SD"
        found = len(self.significant)
        title = f"Interactions in {self.scale}: {found} of {self.table.height} sets at {rule}"
        notes = [f"Strength is the rise in held-out {ERROR_NAMES[self.loss]} without the set."]
        if self.n_screened_out:
            notes += [f"{self.n_screened_out:,} less promising sets were not tested."]
        notes += [
            f"{other!r} also stands for its copy {one!r}." for one, other in self.copies.items()
        ]
        if self.near_copies:
            notes += [
                f"Near copies can hide each other's interactions: {listing(self.near_copies)}. "
                "Try leaving out one of each pair."
            ]
        return [Summary(title, self.table, notes, min(found, 50) + 3)]


@recorded
def detect_interactions(
    data: Any,
    target: str,
    *,
    features: Collection[str] | None = None,
    sets: Collection[Collection[str]] | None = None,
    max_order: int = 3,
    level: float = 0.05,
    test: str = "paired",
    max_sets: int = 60,
    n_trees: int | None = None,
    leaf_fraction: float | None = None,
    loss: str = "auto",
    sample_weight: str | None = None,
    groups: str | None = None,
    offset: str | None = None,
    random_state: arguments.RandomState = None,
    n_jobs: int | None = None,
    progress: Progress = "auto",
) -> Interactions:
    """Tests whether groves predict worse when no tree may use a whole set of features.

    Parameters
    ----------
    data, target, features
        A polars or pandas frame, and its columns. By default every other column is a feature.
    sets : list of sets of names, optional
        Test only these. Otherwise all pairs are, and larger sets whose parts all passed.
    max_order, level
        The largest sets, and the chance of any false discovery.
    test : "paired" or "published"
        The cross-fitted test, or the 3σ rule, which has no level and no p-values.
    max_sets : int
        The most sets of each order to test. Beyond it, a screen picks the most promising.
    n_trees, leaf_fraction
        The groves' size; chosen from the data by default.
    loss : "auto", "squared", "logistic" or "poisson"
        Additivity is meant in the target, its log-odds or the logarithm of its mean. "auto" is
        logistic for a target of two values, and otherwise squared.
    sample_weight, groups, offset : str, optional
        Columns of weights, of labels for rows that are not independent, and of known scores.
    random_state, n_jobs, progress
        As in `AdditiveGrovesRegressor`.
    """
    options = Options(max_order, level, test, max_sets, n_trees, leaf_fraction)
    run = start_run(random_state, n_jobs, progress)
    task = read_task(data, target, features, loss, sample_weight, groups, offset)
    return detect_all(Subject.of(task, run.n_threads), options, run, sets)


def detect_all(subject: Subject, options: Options, run: Run, sets: Any = None) -> Interactions:
    """Every feature may interact, but for constants and copies that no set names."""
    if not 2 <= len(subject.names) <= MAX_FEATURES:
        raise ValueError(
            f"Testing interactions takes 2 to {MAX_FEATURES} features; the data has "
            f"{len(subject.names):,}. `discover` takes any number, and selects among them first."
        )
    named = None if sets is None else read_sets(sets, subject, "sets")
    subject.require_evidence("Testing interactions")
    wanted = sorted({feature for members in named or () for feature in members})
    distinct, copies = distinct_features(subject, wanted)
    features = sorted({*distinct, *wanted})
    return detect(subject, features, len(features), options, run, named, copies)


def detect(
    subject: Subject,
    features: Sequence[int],
    n_offered: int,
    options: Options,
    run: Run,
    named: Sequence[FeatureSet] | None = None,
    copies: Mapping[str, str] | None = None,
) -> Interactions:
    """Tests sets of `features`, which were chosen from among `n_offered`."""
    common: dict[str, Any] = {"target": subject.target, "loss": subject.task.loss}
    common |= {"scale": scale_of(subject), "test": options.test, "level": float(options.level)}
    copies = dict(copies or {})
    if len(features) < 2 or named == []:
        return Interactions(**common, table=_table(subject, []), copies=copies)
    wanted = {subject.names[feature] for members in named or () for feature in members}
    setup = prepare(subject, subject.select(features), options, run, wanted)
    splittable, recipe, stand_ins = setup.subject, setup.recipe, setup.stand_ins
    copies = {one: stand_ins.get(other, other) for one, other in copies.items()} | stand_ins
    hierarchy = Hierarchy(setup.test, splittable.rows, options.level, branch(run, 3))
    if named is None:
        hierarchy.climb(options.max_order, options.max_sets, n_offered)
    else:
        hierarchy.test_named(
            [tuple(splittable.names.index(subject.names[at]) for at in one) for one in named]
        )
    return Interactions(
        **common,
        table=_table(splittable, hierarchy.findings.values()),
        n_screened_out=hierarchy.n_screened_out,
        n_trees=recipe.tree_counts[-1],
        leaf_fraction=recipe.leaf_fractions[-1],
        copies=copies,
        near_copies=tuple(find_twins(splittable, run.seed)),
    )


def _table(subject: Subject, findings: Collection[Finding]) -> pl.DataFrame:
    rows = [
        (
            subject.named(finding.members),
            *strength_of(subject.rows.objective, finding.gap),
            finding.p_value,
            finding.significant,
        )
        for finding in findings
    ]
    rows.sort(key=lambda row: (not row[4], -row[1]))
    return pl.DataFrame(rows, _SCHEMA, orient="row")
