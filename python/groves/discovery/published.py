"""The test of Sorokina et al. (2008): one held-out part, and three deviations between seeds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from groves._core import Grove
from groves.discovery.crossfit import RESOLUTION, FeatureSet, Gap
from groves.discovery.subject import RowNumbers
from groves.progress import Report, progress_bar
from groves.trees.engine import Recipe, Rows
from groves.trees.training import Run, grow_bags

CRITICAL_Z = 3.0
_N_BASELINES, _N_BAGS = 10, 100


class PublishedTest:
    def __init__(self, rows: Rows, held_out: RowNumbers, recipe: Recipe, run: Run) -> None:
        self.rows, self.held_out, self.recipe = rows, held_out, recipe
        self.run, self.scored = replace(run, progress=False), rows.take(held_out)
        self.baselines = []
        with progress_bar(run.progress, "Growing baselines", _N_BASELINES, "models") as report:
            for number in range(_N_BASELINES):
                self._groves = self._grow((), number)
                self.baselines.append(self._deviance(self._groves))
                report(number + 1)

    def suspicion(self, members: FeatureSet) -> float:
        return 0.0

    def unrestricted_groves(self) -> list[Grove]:
        return self._groves

    def gaps(self, sets: Sequence[FeatureSet], level: float, report: Report) -> list[Gap]:
        """The rule has no `level`."""
        mean, spread = float(np.mean(self.baselines)), float(np.std(self.baselines))
        gaps = []
        for members in sets:
            restricted = self._deviance(self._grow((members,), _N_BASELINES))
            gaps.append(self._gap(restricted, mean, spread))
            report(len(gaps))
        return gaps

    def _gap(self, restricted: float, mean: float, spread: float) -> Gap:
        if self.rows.objective.loss == "squared":
            # The rule is stated in RMSE. This gap in its square has the same z.
            roots = np.sqrt(self.baselines)
            mean, spread = roots.mean() ** 2, roots.std() * (roots.mean() + np.sqrt(restricted))
        return Gap(restricted, float(mean), max(float(spread), RESOLUTION), _N_BASELINES - 1)

    def _grow(self, forbidden: tuple[FeatureSet, ...], number: int) -> list[Grove]:
        problem = self.rows.problem(forbidden, self.run.n_threads)
        indices = range(number * _N_BAGS, (number + 1) * _N_BAGS)
        return grow_bags(problem, self.recipe, indices, self.run, self.held_out)

    def _deviance(self, groves: Sequence[Grove]) -> float:
        rows = self.scored
        sums = rows.predict(groves, self.run.n_threads).mean(axis=0, dtype=np.float64)
        deviances = rows.objective.deviances(rows.target[None], rows.scores_without_trees() + sums)
        return float(np.average(deviances, weights=rows.weights))
