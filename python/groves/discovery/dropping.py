"""The trials of backward elimination."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from groves.data.vectors import Floats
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
# A p-value in one fold that the others could not overturn.
_NO_DOUBT = 1e-6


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
        subject, dealt = subject.deal_enough(branch(run, 1).seed)
        self.rows, self.run, self.additive = subject.rows, run, Additive.fit(subject)
        started = replace(self.rows, offsets=self.additive.fitted())
        recipe = choose_recipe(started, branch(run, 0), n_trees=_N_TREES)
        folds = enough_folds(dealt, recipe)
        self.crossfit = CrossFit(self.rows, folds, recipe, branch(run, 2))
        self.first_fold = CrossFit(self.rows, folds[:1], recipe, branch(run, 2))
        self.features = list(range(len(subject.names)))
        self.current = self._rival(
            self.features, self.additive.select(self.features).offsets(folds)
        )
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
        additive, folds = self.additive.select(rest), self.crossfit.folds
        offsets = additive.offsets(folds[:1])
        if len(folds) > 1 and (gap := self._plain_loss(self._rival(rest, offsets))):
            self.steps.append(Step(block, False, len(self.features), gap))
            return False
        rival = self._rival(rest, offsets + additive.offsets(folds[1:]))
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

    def _plain_loss(self, rival: Rival) -> Gap | None:
        """The gap, if the first fold alone leaves no doubt. Trees are grown only if the starts
        leave none either."""
        crossfit, own = self.first_fold, self.current
        sums = [bag[: len(crossfit.scored)] for bag in own.sums]
        current = Rival(own.table, own.offsets[:1], sums=sums)
        if crossfit.gap(*map(crossfit.assess_start, (rival, current))).p_value > _NO_DOUBT:
            return None
        crossfit.grow([rival], _BAG_COUNTS[0])
        gap = crossfit.gap(*(crossfit.assess(one, len(one.sums)) for one in (rival, current)))
        if gap.p_value > _NO_DOUBT:
            return None
        # The trace's errors must be comparable, so they count from that in all folds.
        level = self.crossfit.assess(own, len(own.sums)).mean
        return replace(gap, worse=level + gap.worse - gap.better, better=level)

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

    def _rival(self, features: Sequence[int], offsets: Sequence[Floats]) -> Rival:
        # A table needs a feature, so a model of none has one that it may not use.
        return Rival(self.rows.table.select(features or [0]), offsets, () if features else ((0,),))
