"""Backward elimination: drops features for as long as held-out rows do not miss them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from groves import arguments
from groves.data.task import read_task
from groves.discovery.detection import MAX_FEATURES
from groves.discovery.display import Readable, Summary
from groves.discovery.dropping import Dropper, Step
from groves.discovery.products import hidden_features
from groves.discovery.ranking import Ranking, rank
from groves.discovery.scales import ERROR_NAMES, error_of, strength_of
from groves.discovery.subject import Subject, branch, start_run
from groves.progress import Progress
from groves.reportable import recorded
from groves.trees.training import Run

N_CANDIDATES = 50
_NUMBERS = dict.fromkeys(("strength", "std_error"), pl.Float64())
_TABLE = pl.Schema({"feature": pl.String(), "selected": pl.Boolean()} | _NUMBERS)
_TRACE = pl.Schema(
    {"features": pl.List(pl.String), "removed": pl.Boolean(), "n_left": pl.Int64()}
    | {"error": pl.Float64()}
    | _NUMBERS
)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Selection(Readable):
    """The features that survive backward elimination.

    `table` has each `feature`, whether it was `selected`, and the `strength` and `std_error` of
    its last trial alone: how much the held-out error rose without it. They are null if it had none.

    `trace` starts with all `candidates`, and then has a row for each trial: the `features` left
    out, whether they were `removed`, the `error` without them, and how many were then left.
    """

    __module__ = "groves"

    target: str
    loss: str
    table: pl.DataFrame
    trace: pl.DataFrame
    candidates: tuple[str, ...]
    ranking: Ranking

    @property
    def features(self) -> list[str]:
        """The survivors, from the most missed to the least."""
        rows = zip(self.table["feature"], self.table["selected"], strict=True)
        return [name for name, is_selected in rows if is_selected]

    def plot(self) -> Any:
        """An Altair chart of the held-out error at each trial."""
        from groves.report.discovery import trace_chart

        return trace_chart(self.trace, f"Held-out {ERROR_NAMES[self.loss]}")

    def _summaries(self) -> list[Summary]:
        n_selected, n_all = len(self.features), self.table.height
        title = f"Selected {n_selected} of {n_all:,} features of {self.target!r}"
        notes = [f"Strength is the rise in held-out {ERROR_NAMES[self.loss]} without the feature."]
        if n_selected == len(self.candidates) < n_all:
            notes += ["Every candidate survived; a larger max_features may find more."]
        # polars' drop hangs in a forked child.
        shown = self.table[:n_selected, [name for name in self.table.columns if name != "selected"]]
        return [Summary(title, shown, notes, MAX_FEATURES)]


@recorded
def select_features(
    data: Any,
    target: str,
    *,
    features: Collection[str] | None = None,
    keep: Collection[str] = (),
    max_features: int = N_CANDIDATES,
    loss: str = "auto",
    sample_weight: str | None = None,
    groups: str | None = None,
    offset: str | None = None,
    random_state: arguments.RandomState = None,
    n_jobs: int | None = None,
    progress: Progress = "auto",
) -> Selection:
    """Removes useless and redundant features, the least important first.

    Parameters
    ----------
    keep : list of names
        Features that are never removed.
    max_features : int
        How many of the features that `rank_features` puts first enter the elimination.
    data, target, features, loss, sample_weight, groups, offset, random_state, n_jobs, progress
        As in `detect_interactions`.
    """
    run = start_run(random_state, n_jobs, progress)
    task = read_task(data, target, features, loss, sample_weight, groups, offset)
    return select(Subject.of(task, run.n_threads), keep, max_features, run)


def select(subject: Subject, keep: Collection[str], max_features: int, run: Run) -> Selection:
    max_features = arguments.whole_number("max_features", max_features, 1, MAX_FEATURES)
    kept = [subject.names[feature] for feature in subject.positions(keep, "keep")]
    if len(kept) > max_features:
        raise ValueError(f"keep names {len(kept)} features, but max_features is {max_features}.")
    subject.require_evidence("Selecting features")
    ranking = rank(subject, run)
    ranked = ranking.features
    if len(ranked) > max_features:
        hidden = hidden_features(subject, ranked, max_features, branch(run, 2))
        ranked = list(dict.fromkeys([*hidden, *ranked]))
    others = [name for name in ranked if name not in kept][: max_features - len(kept)]
    pool = subject.select(subject.positions([*kept, *others], "features"))
    dropper = Dropper(pool, branch(run, 1))
    dropper.eliminate([pool.names.index(name) for name in reversed(others)])
    survivors = {pool.names[feature] for feature in dropper.features}
    return Selection(
        target=subject.target,
        loss=subject.task.loss,
        table=_table(pool, dropper.steps, ranking.features, survivors),
        trace=_trace(pool, dropper.steps),
        candidates=(*kept, *others),
        ranking=ranking,
    )


def _table(
    pool: Subject, steps: Sequence[Step], ranked: Sequence[str], survivors: Collection[str]
) -> pl.DataFrame:
    alone = {
        pool.names[step.features[0]]: strength_of(pool.rows.objective, step.gap)
        for step in steps
        if len(step.features) == 1
    }
    # The sort is stable, so the rest stay in the order of their ranks.
    rises = {name: alone.get(name, (float("inf"),))[0] for name in survivors}
    names = sorted(ranked, key=lambda name: (name not in survivors, -rises.get(name, 0)))
    rows = [(name, name in survivors, *alone.get(name, (None, None))) for name in names]
    return pl.DataFrame(rows, _TABLE, orient="row")


def _trace(pool: Subject, steps: Sequence[Step]) -> pl.DataFrame:
    objective = pool.rows.objective
    rows = [
        (
            [pool.names[feature] for feature in step.features],
            step.removed,
            step.n_left,
            error_of(objective, step.gap.worse),
            *(strength_of(objective, step.gap) if step.features else (None, None)),
        )
        for step in steps
    ]
    return pl.DataFrame(rows, _TRACE, orient="row")
