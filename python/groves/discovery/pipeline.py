"""Ranking, elimination, tests and effects in one call."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from groves import arguments
from groves.data.task import read_task
from groves.discovery.detection import Options
from groves.discovery.display import Readable, Summary
from groves.discovery.effects import FeatureEffect, feature_effect
from groves.discovery.elimination import N_CANDIDATES, Selection, select
from groves.discovery.interactions import Interactions, detect
from groves.discovery.models import Groves, fit_groves, frame_of
from groves.discovery.ranking import Ranking
from groves.discovery.subject import Subject, branch, start_run
from groves.progress import Progress, progress_bar
from groves.reportable import recorded
from groves.trees.training import Run

_MAX_CURVES, _MAX_SURFACES = 12, 6


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Discovery(Readable):
    """The results of each step of `discover`.

    `model` is groves fitted to the selected features, or None if none was selected. `effects` has
    its curves by feature and its surfaces by pair, for the strongest of each.
    """

    __module__ = "groves"

    selection: Selection
    interactions: Interactions
    model: Groves | None
    effects: Mapping[str | tuple[str, ...], FeatureEffect]

    @property
    def ranking(self) -> Ranking:
        return self.selection.ranking

    @property
    def features(self) -> list[str]:
        return self.selection.features

    @property
    def table(self) -> pl.DataFrame:
        """That of the interactions."""
        return self.interactions.table

    def plot(self) -> Any:
        """An Altair chart of the ranking, the interactions and every effect."""
        from groves.report.effects import overview_chart

        return overview_chart(self)

    def _summaries(self) -> list[Summary]:
        return self.selection._summaries() + self.interactions._summaries()


@recorded
def discover(
    data: Any,
    target: str,
    *,
    features: Collection[str] | None = None,
    keep: Collection[str] = (),
    max_features: int = N_CANDIDATES,
    max_order: int = 3,
    level: float = 0.05,
    max_sets: int = 60,
    loss: str = "auto",
    sample_weight: str | None = None,
    groups: str | None = None,
    offset: str | None = None,
    random_state: arguments.RandomState = None,
    n_jobs: int | None = None,
    progress: Progress = "auto",
) -> Discovery:
    """Ranks and selects features, tests which of them interact, and finds their effects.

    The arguments are those of `select_features` and `detect_interactions`.
    """
    options = Options(max_order, level, max_sets=max_sets)
    run = start_run(random_state, n_jobs, progress)
    task = read_task(data, target, features, loss, sample_weight, groups, offset)
    subject = Subject.of(task, run.n_threads)
    selection, interactions = select_and_detect(subject, keep, max_features, options, run)
    if not selection.features:
        return Discovery(selection=selection, interactions=interactions, model=None, effects={})
    subject = subject.select(subject.positions(selection.features, "features"))
    model, frame = fit_groves(subject, branch(run, 8)), frame_of(subject)
    pairs = [members for members in interactions.significant if len(members) == 2]
    shown = [*((name,) for name in selection.features[:_MAX_CURVES]), *pairs[:_MAX_SURFACES]]
    common: dict[str, Any] = {"interactions": interactions, "sample_weight": subject.rows.weights}
    common |= {"random_state": run.seed, "n_jobs": run.n_threads}
    effects: dict[str | tuple[str, ...], FeatureEffect] = {}
    with progress_bar(run.progress, "Finding effects", len(shown), "effects") as report:
        for names in shown:
            effect = replace(
                feature_effect(model, frame, *names, **common), scale=interactions.scale
            )
            effects[names if len(names) > 1 else names[0]] = effect
            report(len(effects))
    return Discovery(selection=selection, interactions=interactions, model=model, effects=effects)


def select_and_detect(
    subject: Subject, keep: Collection[str], max_features: int, options: Options, run: Run
) -> tuple[Selection, Interactions]:
    """Selection cannot spoil the error rate in either way that it might.

    It picks lucky features, so p-values allow for the sets of all that it chose from. And the
    survivors could stand in for a dropped feature by interacting, so the dropped candidates keep
    their additive effects.
    """
    selection = select(subject, keep, max_features, run)
    pool = subject.select(subject.positions(selection.candidates, "features"))
    survivors = pool.positions(selection.features, "features")
    return selection, detect(pool, survivors, len(subject.names), options, branch(run, 7))
