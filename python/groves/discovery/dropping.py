"""The trials of backward elimination."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from groves.discovery.additive import Additive
from groves.discovery.crossfit import CrossFit, Fit, Gap, Rival
from groves.discovery.paired import settle
from groves.discovery.subject import Subject, branch
from groves.discovery.tuning import choose_recipe, enough_folds
from groves.progress import progress_bar
from groves.trees.training import Run

# Features stay if their loss has this z. So that small losses do not add up, they also stay if
# the model without them is this far behind the best so far.
KEEP_Z, _BEHIND_Z = 1.65, 3.0
# So they do if the loss rises by this share, and the root of the loss has this z.
_MATERIAL, _ROOT_Z = 0.02, 2.0
_BAG_COUNTS = (3, 6, 12)
# Below this, a trial gets no more bags.
_PROMISING_Z = 0.5
# No restriction is involved, so fewer trees do than in the test of interactions.
_N_TREES = 16


@dataclass(frozen=True)
class Step:
    features: Sequence[int]
    removed: bool
    n_left: int
    gap: Gap


def trial(crossfit: CrossFit, current: Rival, smaller: Rival) -> Gap:
    def is_open(gap: Gap, _: int) -> bool:
        return gap.z >= _PROMISING_Z and gap.could_cross(KEEP_Z)

    return settle(crossfit, current, [smaller], _BAG_COUNTS, is_open)[0]


class Dropper:
    def __init__(self, subject: Subject, run: Run) -> None:
        self.rows, self.run, self.additive = subject.rows, run, Additive.fit(subject)
        started = replace(self.rows, offsets=self.additive.fitted())
        recipe = choose_recipe(started, branch(run, 0), n_trees=_N_TREES)
        folds = enough_folds(subject.deal(branch(run, 1).seed), recipe)
        self.crossfit = CrossFit(self.rows, folds, recipe, branch(run, 2))
        self.features = list(range(len(subject.names)))
        self.current = self._rival(self.features)
        self.crossfit.grow([self.current], 2 * _BAG_COUNTS[0])
        self.best = self.crossfit.assess(self.current, len(self.current.sums))
        self.steps = [Step((), True, len(self.features), self.crossfit.gap(self.best, self.best))]

    def eliminate(self, order: Sequence[int]) -> None:
        """Tries features in this order, until a whole round removes none.

        The first round tries them in blocks, which halve when they turn out to matter.
        """
        size, refused = max(1, len(order) // 3), set[int]()
        with progress_bar(self.run.progress, "Eliminating", None, "trials") as report:
            waiting = list(order)
            while waiting:
                block = waiting[:size]
                if self._try_without(block):
                    waiting, refused = waiting[size:], set()
                    size = max(1, min(size, len(waiting) // 2))
                elif len(block) > 1:
                    size = len(block) // 2
                else:
                    refused.add(waiting.pop(0))
                report(len(self.steps))
                waiting = waiting or [
                    one for one in order if one in self.features and one not in refused
                ]

    def _try_without(self, block: Sequence[int]) -> bool:
        rest = [feature for feature in self.features if feature not in block]
        rival = self._rival(rest)
        gap = trial(self.crossfit, self.current, rival)
        fit = self.crossfit.assess(rival, len(rival.sums))
        removed = gap.z < KEEP_Z and self.crossfit.gap(fit, self.best).z < _BEHIND_Z
        if removed and self._hurts_most_rows(gap, fit, len(rival.sums)):
            removed = False
        if removed:
            self.features, self.current = rest, rival
            self.best = min(self.best, fit, key=lambda one: one.mean)
        self.steps.append(Step(block, removed, len(self.features), gap))
        return removed

    def _hurts_most_rows(self, gap: Gap, fit: Fit, n_bags: int) -> bool:
        """Where a few rows make most of the loss, z stays near 1 however much is lost. The root of
        each row's loss does not have that fault."""
        if gap.worse <= gap.better * (1 + _MATERIAL):
            return False
        roots = []
        for one in (fit, self.crossfit.assess(self.current, n_bags)):
            values = np.sqrt(one.deviances.clip(0))
            roots.append(
                Fit(values, np.zeros_like(one.swings), float(self.crossfit.weights @ values))
            )
        return self.crossfit.gap(*roots).z > _ROOT_Z

    def _rival(self, features: Sequence[int]) -> Rival:
        offsets = self.additive.select(features).offsets(self.crossfit.folds)
        # A table needs a feature, so a model of none has one that it may not use.
        return Rival(self.rows.table.select(features or [0]), offsets, () if features else ((0,),))
