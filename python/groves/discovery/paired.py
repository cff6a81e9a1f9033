"""The default test: restricted against unrestricted groves, cross-fitted and paired by row."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, combinations

import numpy as np
from scipy import special

from groves._core import Grove
from groves.discovery import screening
from groves.discovery.additive import Additive
from groves.discovery.correlations import correlated_pairs
from groves.discovery.crossfit import CrossFit, FeatureSet, Gap, Rival
from groves.discovery.subject import Subject
from groves.progress import Report

# Bags in each fold, and the z that a set needs there to be given more.
_LOOKS = {3: 0.5, 6: 1.3, 12: 2.0, 24: 0.0}
# Sets are tested a few at a time, so that all threads have work and memory stays small.
_THREADS_PER_SET = 4
_MAX_SURFACES = 20
# A pair is strong if it has this share of the best one's promise.
_STRONG_SHARE = 0.05
_CORRELATED = 0.3

_Gaps = Iterator[tuple[FeatureSet, Gap]]


@dataclass(frozen=True)
class PairedTest:
    crossfit: CrossFit
    full: Rival
    # The features of its table, and the model behind its offsets.
    subject: Subject
    additive: Additive

    def unrestricted_groves(self) -> list[Grove]:
        self.crossfit.grow([self.full], screening.N_BAGS)
        return self.full.groves

    def gaps(self, sets: Sequence[FeatureSet], level: float, report: Report) -> list[Gap]:
        """What forbidding each set costs. `level` is the least that a p-value may have to reach."""
        critical_z = -float(special.stdtrit(self.crossfit.n_units - 1, level))
        gaps: dict[FeatureSet, Gap] = {}
        for members, gap in chain(
            self._test_pairs([one for one in sets if len(one) == 2], critical_z),
            self._test_larger([one for one in sets if len(one) > 2], critical_z),
        ):
            gaps[members] = gap
            report(len(gaps))
        return [gaps[one] for one in sets]

    def _test_pairs(self, pairs: list[FeatureSet], critical_z: float) -> _Gaps:
        """Strong pairs go first, and those that pass join the start of the weaker ones.

        Left to the trees, pairs with a feature in common share splits. Forbidding their other two
        features together would end that, and the cost would pass for an interaction.
        """
        strong = pairs
        if len(pairs) > 1:
            groves = self.unrestricted_groves()
            scores = screening.promise(self.subject.rows, groves, pairs, self.crossfit.run)
            order = np.argsort(-scores, kind="stable")
            strong = [pairs[one] for one in order if scores[one] >= _STRONG_SHARE * scores.max()]
        gaps = {}
        for pair, gap in self._test(self.full, strong, critical_z):
            gaps[pair] = gap
            yield pair, gap
        passed = [pair for pair in strong if gaps[pair].z >= critical_z]
        for pair in [pair for pair in passed if self._may_be_borrowed(pair, passed)]:
            others = [other for other in passed if other != pair]
            ((_, gap),) = self._test(self._above(others), [pair], critical_z)
            if gap.z < critical_z:
                passed = others
                yield pair, gap
        if weak := [pair for pair in pairs if pair not in strong]:
            yield from self._test(self._above(passed) if passed else self.full, weak, critical_z)

    def _may_be_borrowed(self, pair: FeatureSet, passed: list[FeatureSet]) -> bool:
        """Whether two correlated features both interact with a third. Trees then need them together
        to fit those interactions, so the pair is tested again from a start that has them."""
        first, second = ({*chain(*(one for one in passed if member in one))} for member in pair)
        if not (first & second) - set(pair):
            return False
        return bool(
            correlated_pairs(self.subject, pair, _CORRELATED, self.crossfit.run.seed).height
        )

    def _test_larger(self, sets: list[FeatureSet], critical_z: float) -> _Gaps:
        """Trees fit several pairs better together than apart, so the start has the sets' pairs."""
        counts = Counter(pair for members in sets for pair in combinations(members, 2))
        if counts:
            full = self._above([pair for pair, _ in counts.most_common()])
            yield from self._test(full, sets, critical_z)

    def _above(self, pairs: Sequence[FeatureSet]) -> Rival:
        start = self.additive.with_surfaces(self.subject, pairs[:_MAX_SURFACES])
        return Rival(self.full.table, start.offsets(self.crossfit.folds))

    def _test(self, full: Rival, sets: Sequence[FeatureSet], critical_z: float) -> _Gaps:
        def is_open(gap: Gap, n_bags: int) -> bool:
            return gap.z >= _LOOKS[n_bags] and gap.could_cross(critical_z)

        size = max(1, self.crossfit.run.n_threads // _THREADS_PER_SET)
        for start in range(0, len(sets), size):
            batch = sets[start : start + size]
            rivals = [Rival(full.table, full.offsets, (one,)) for one in batch]
            settled = settle(self.crossfit, full, rivals, list(_LOOKS), is_open)
            yield from zip(batch, settled, strict=True)


def settle(
    crossfit: CrossFit,
    full: Rival,
    rivals: Sequence[Rival],
    bag_counts: Sequence[int],
    is_open: Callable[[Gap, int], bool],
) -> list[Gap]:
    """Each rival's gap to `full`. It gets the next of `bag_counts` while that `is_open`."""
    gaps: dict[int, Gap] = {}
    unsettled = list(range(len(rivals)))
    for n_bags in bag_counts:
        # All rivals share the full model, so it can afford more bags.
        n_shared = min(2 * n_bags, bag_counts[-1])
        crossfit.grow([full], n_shared)
        crossfit.grow([rivals[index] for index in unsettled], n_bags)
        reference = crossfit.assess(full, n_shared)
        for index in unsettled:
            gaps[index] = crossfit.gap(crossfit.assess(rivals[index], n_bags), reference)
        if not (unsettled := [index for index in unsettled if is_open(gaps[index], n_bags)]):
            break
    return [gaps[index] for index in range(len(rivals))]
