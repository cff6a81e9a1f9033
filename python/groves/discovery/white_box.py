"""A readable model with the detected interactions built in."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit

from groves import arguments
from groves.data.columns import read_columns
from groves.data.examples import read_offsets
from groves.data.folds import other_rows
from groves.data.task import read_task
from groves.data.vectors import Floats
from groves.discovery.crossfit import FeatureSet
from groves.discovery.detection import Options, read_sets
from groves.discovery.display import Readable, Summary
from groves.discovery.elimination import N_CANDIDATES
from groves.discovery.glm import MAX_LEVELS, Glm
from groves.discovery.interactions import Interactions
from groves.discovery.models import fit_groves, groves_scores
from groves.discovery.pipeline import Discovery, select_and_detect
from groves.discovery.pools import Pools
from groves.discovery.scales import ERROR_NAMES, error_of, scale_of
from groves.discovery.subject import Subject, branch, start_run
from groves.progress import Progress
from groves.reportable import recorded
from groves.trees.training import Run

_KINDS = {"squared": "Linear", "logistic": "Logistic", "poisson": "Poisson"}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class WhiteBox(Readable):
    """A lasso model of the stated `scale`, with a product for each of `interactions`.

    `table` has each `term` and its `coefficient`; with one model for each level of the feature
    `by`, also the `level`. In a product, a number counts from its value in `centers`.

    A category of over 100 levels enters as up to 12 pools of levels with like effects, from the
    lowest. `pools` has each such `feature`, `level` and its `pool`; "(other)" stands for the rest.

    `scores` has the held-out `error` of this `model`, of one without interactions, and of groves.
    """

    __module__ = "groves"

    target: str
    loss: str
    scale: str
    features: tuple[str, ...]
    interactions: tuple[tuple[str, ...], ...]
    by: str | None
    table: pl.DataFrame
    pools: pl.DataFrame
    centers: Mapping[str, float]
    scores: pl.DataFrame
    _glm: Glm = field(repr=False)

    def predict(self, data: Any, offset: Any = None) -> Floats:
        """The target's mean in each row: for two classes, the second one's probability."""
        columns = read_columns(data, self.features)
        scores = self._glm.scores(columns)
        if offset is not None:
            scores += read_offsets(offset, columns.n_rows)
        if self.loss == "squared":
            return scores
        return np.asarray(expit(scores) if self.loss == "logistic" else np.exp(scores))

    def plot(self) -> Any:
        """An Altair chart of the held-out errors."""
        from groves.report.discovery import bar_chart

        axis = f"Held-out {ERROR_NAMES[self.loss]}"
        return bar_chart(self.scores.rename({"model": "feature"}), "error", axis, self._title)

    @property
    def _title(self) -> str:
        each = "" if self.by is None else f" for each {self.by!r}"
        return f"{_KINDS[self.loss]} model of {self.scale}{each}"

    def _summaries(self) -> list[Summary]:
        used = np.flatnonzero(self.table["coefficient"].to_numpy())
        centers = ", ".join(
            f"{name} {'-' if value > 0 else '+'} {abs(value):.6g}"
            for name, value in self.centers.items()
        )
        notes = [f"In products, read {centers}."] if centers else []
        notes += [
            f"The levels of {name!r} are pooled by their effects; `pools` lists them."
            for name in dict.fromkeys(self.pools["feature"].to_list())
        ]
        if n_unused := self.table.height - len(used):
            notes += [f"Terms with a coefficient of 0: {n_unused:,}."]
        errors = Summary(f"Held-out {ERROR_NAMES[self.loss]}", self.scores)
        return [Summary(self._title, self.table[used], notes, 60), errors]


@recorded
def white_box(
    data: Any,
    target: str,
    *,
    features: Collection[str] | None = None,
    interactions: Interactions | Discovery | Collection[Collection[str]] | None = None,
    by: str | None = "auto",
    loss: str = "auto",
    sample_weight: str | None = None,
    groups: str | None = None,
    offset: str | None = None,
    random_state: arguments.RandomState = None,
    n_jobs: int | None = None,
    progress: Progress = "auto",
) -> WhiteBox:
    """Fits a linear, logistic or Poisson model with interactions, and scores it beside groves.

    The scores come from a fifth of the rows, which play no part in finding the interactions. The
    coefficients are then fitted to all rows.

    Parameters
    ----------
    interactions : Interactions or list of sets of names, optional
        By default, features are selected and interactions detected as in `discover`.
    by : str, "auto" or None
        A feature of at most 12 values, each of which gets its own model. "auto" takes one that is
        in most of the interacting pairs, if there are several.
    data, target, features, loss, sample_weight, groups, offset, random_state, n_jobs, progress
        As in `detect_interactions`.
    """
    run = start_run(random_state, n_jobs, progress)
    task = read_task(data, target, features, loss, sample_weight, groups, offset)
    subject = Subject.of(task, run.n_threads)
    named = [] if by is None or by == "auto" else [_read_by(subject, by)]
    subject.require_evidence("A white-box model", 2)
    held_out = subject.deal(run.seed)[0]
    training = other_rows(held_out, subject.n_rows)
    if interactions is None:
        selection, interactions = select_and_detect(
            subject.take(training), named, N_CANDIDATES, Options(), run
        )
        kept = selection.features or selection.ranking.features[:1]
        if len(kept) > len(named):
            subject = subject.select(subject.positions(kept, "features"))
    if isinstance(interactions, Discovery):
        interactions = interactions.interactions
    listed = interactions.significant if isinstance(interactions, Interactions) else interactions
    sets = read_sets(listed, subject, "interactions")
    shared = _shared(subject, sets) if by == "auto" else None
    position = subject.names.index(named[0]) if named else shared
    glm = Glm.fit(subject, Pools.fit(subject, run.seed), sets, position, run)
    return WhiteBox(
        target=target,
        loss=task.loss,
        scale=scale_of(subject),
        features=tuple(subject.named(range(len(subject.names)))),
        interactions=tuple(tuple(subject.named(members)) for members in sets),
        by=None if position is None else subject.names[position],
        table=_table(glm),
        pools=glm.pools.table(),
        centers=glm.formula.centred,
        scores=_scores(subject.take(training), subject.take(held_out), sets, position, run),
        _glm=glm,
    )


def _n_values(subject: Subject, feature: int) -> int:
    return len(np.unique(subject.encoded(feature)))


def _read_by(subject: Subject, by: str) -> str:
    (feature,) = subject.positions([by], "by")
    if (n_values := _n_values(subject, feature)) > MAX_LEVELS:
        raise ValueError(
            f"by names {by!r}, which has {n_values:,} values, and the limit is {MAX_LEVELS}. "
            "Cut or merge them first."
        )
    if len(subject.names) == 1:
        raise ValueError(f"by names {by!r}, and there is no other feature.")
    return by


def _shared(subject: Subject, sets: Sequence[FeatureSet]) -> int | None:
    pairs = [members for members in sets if len(members) == 2]
    for feature, count in Counter(one for members in pairs for one in members).most_common():
        if count > max(len(pairs) / 2, 1) and _n_values(subject, feature) <= MAX_LEVELS:
            return feature
    return None


def _table(glm: Glm) -> pl.DataFrame:
    terms = ["(intercept)", *glm.formula.names]
    if glm.levels is None:
        return pl.DataFrame({"term": terms, "coefficient": glm.coefficients[0]})
    labels = glm.levels.labels
    columns = {"level": [one for one in labels for _ in terms], "term": terms * len(labels)}
    return pl.DataFrame({**columns, "coefficient": glm.coefficients[:-1].ravel()})


def _scores(
    training: Subject, held_out: Subject, sets: Sequence[FeatureSet], by: int | None, run: Run
) -> pl.DataFrame:
    pooled = Pools.fit(training, run.seed)
    plain = Glm.fit(training, pooled, [], None, run)
    full = Glm.fit(training, pooled, sets, by, run) if sets or by is not None else plain
    scores = {
        "white box": full.scores(held_out.columns),
        "without interactions": plain.scores(held_out.columns),
        "groves": groves_scores(fit_groves(training, branch(run, 9)), held_out),
    }
    errors = [_error(held_out, values) for values in scores.values()]
    return pl.DataFrame({"model": list(scores), "error": errors})


def _error(subject: Subject, scores: Floats) -> float:
    """`scores` are in the target's units, and the rows in the engine's."""
    rows, objective = subject.rows, subject.rows.objective
    if subject.examples.offsets is not None and objective.loss == "poisson":
        scores = scores + subject.examples.offsets
    if objective.loss == "squared":
        scores = objective.scaling.apply(scores)
    else:
        scores = scores - np.log(objective.scaling.scale)
    deviances = objective.deviances(rows.target[None], scores[None])
    return error_of(objective, float(np.average(deviances, weights=rows.weights)))
