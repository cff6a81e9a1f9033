"""The default test: restricted against unrestricted groves, cross-fitted and paired by row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from scipy import special

from groves._core import Grove
from groves.discovery import screening
from groves.discovery.crossfit import CrossFit, FeatureSet, Gap, Rival
from groves.discovery.terms import Start
from groves.progress import Report
from groves.scale_out import total_threads

# Bags in each fold, and the z that a set needs there to be given more.
_LOOKS = {3: 0.5, 6: 1.3, 12: 2.0, 24: 0.0}
# Sets are tested a few at a time, so that all threads have work and memory stays small.
_THREADS_PER_SET = 4
# Forbidding what the unrestricted model hardly does can cost nothing. So a set gets no groves of
# its own if its foreseen z is below the first, and this far below the critical one.
_NEGLIGIBLE_Z, _OUT_OF_REACH = 1.0, 2.0


@dataclass(frozen=True)
class PairedTest:
    crossfit: CrossFit
    full: Rival
    # The model behind its offsets.
    start: Start

    def suspicion(self, members: FeatureSet) -> float:
        """How much the unrestricted model joins the set outside its trees."""
        return self.start.weight(members)

    def unrestricted_groves(self) -> list[Grove]:
        self.crossfit.grow([self.full], screening.N_BAGS)
        return self.full.groves

    def gaps(self, sets: Sequence[FeatureSet], level: float, report: Report) -> list[Gap]:
        """What forbidding each set costs. `level` is the least that a p-value may have to reach."""
        critical_z = -float(special.stdtrit(self.crossfit.n_units - 1, level))
        size = max(1, total_threads(self.crossfit.run.n_threads) // _THREADS_PER_SET)
        gaps = self._negligible(sets, min(_NEGLIGIBLE_Z, critical_z - _OUT_OF_REACH))
        others = [members for members in sets if members not in gaps]

        def is_open(gap: Gap, n_bags: int) -> bool:
            return gap.z >= _LOOKS[n_bags] and gap.could_cross(critical_z)

        for first in range(0, len(others), size):
            batch = others[first : first + size]
            rivals = list(map(self._restricted, batch))
            settled = settle(self.crossfit, self.full, rivals, list(_LOOKS), is_open, tempers=True)
            gaps.update(zip(batch, settled, strict=True))
            report(len(gaps))
        report(len(sets))
        return [gaps[members] for members in sets]

    def _negligible(self, sets: Sequence[FeatureSet], most_z: float) -> dict[FeatureSet, Gap]:
        crossfit, free = self.crossfit, [one for one in sets if not self.start.holds(one)]
        if most_z <= 0 or not free:
            return {}
        groves, fit = self.unrestricted_groves(), crossfit.assess(self.full, screening.N_BAGS)
        variances = [0.0] * len(free)
        if fit.worth:
            quiet = replace(crossfit.run, progress=False)
            variances = screening.promise(crossfit.rows, groves, free, quiet).tolist()
        gaps = (crossfit.foreseen_gap(fit, variance) for variance in variances)
        return {one: gap for one, gap in zip(free, gaps, strict=True) if gap.z < most_z}

    def _restricted(self, members: FeatureSet) -> Rival:
        offsets = self.full.offsets
        if self.start.holds(members):
            offsets = self.start.without(members).model.offsets(self.crossfit.folds)
        return Rival(self.full.table, offsets, (members,))


def settle(
    crossfit: CrossFit,
    full: Rival,
    rivals: Sequence[Rival],
    bag_counts: Sequence[int],
    is_open: Callable[[Gap, int], bool],
    tempers: bool = False,
) -> list[Gap]:
    """Each rival's gap to `full`. It gets the next of `bag_counts` while that `is_open`."""
    gaps: dict[int, Gap] = {}
    unsettled = list(range(len(rivals)))
    compare = crossfit.tempered_gap if tempers else crossfit.gap
    for n_bags in bag_counts:
        # All rivals share the full model, so it can afford more bags.
        n_shared = min(2 * n_bags, bag_counts[-1])
        crossfit.grow([full], n_shared)
        crossfit.grow([rivals[index] for index in unsettled], n_bags)
        reference = crossfit.assess(full, n_shared)
        for index in unsettled:
            gaps[index] = compare(crossfit.assess(rivals[index], n_bags), reference)
        if not (unsettled := [index for index in unsettled if is_open(gaps[index], n_bags)]):
            break
    return [gaps[index] for index in range(len(rivals))]
