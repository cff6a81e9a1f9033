"""Which covariates change an effect: score tests on its per-row estimates.

A covariate is tested given the others that matter, so one that only correlates with a modifier is
not named. Pairs are tested too, because two covariates may matter only together.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, combinations
from typing import NamedTuple

import numpy as np
from scipy import special

from groves.causal.dml.profiles import BATCH_CELLS, Profile, lay_out
from groves.causal.inference import Ways, covariance
from groves.causal.least_squares import Basis
from groves.data.vectors import Floats, effective_size

# A covariate is adjusted for if its p-value, times the number of covariates, is below this.
_ADMISSION = 0.25
_MAX_ADMITTED, _MAX_PAIRED, _N_RIVALS = 12, 24, 2
# The share of variance that makes a near copy.
_COPY = 0.95
# The share of the error rate that goes to pairs.
_PAIR_SHARE = 0.15
# Rows' scores share their models' errors, which adds about this much variance on 1,000 rows.
_ALLOWANCE = 1.15


class Finding(NamedTuple):
    p_value: float
    # The standard deviation of the part of the effect that it accounts for.
    strength: float

    @property
    def rank(self) -> tuple[float, float]:
        """Strength orders the p-values that underflow."""
        return self.p_value, -self.strength


class _Examiner:
    """Tests columns against what `adjusted` leaves of the scores."""

    def __init__(self, scores: Floats, weights: Floats, ways: Ways, adjusted: list[Floats]) -> None:
        self.basis = Basis.fit(np.hstack([np.empty((len(scores), 0)), *adjusted]), weights)
        self.pulls, self.ways = self.basis.weights * self.basis.residuals(scores), ways

    def test(self, columns: Floats) -> Floats:
        """The p-values and the strengths of candidates, given by candidate, column and row.

        The variance is taken under the null, which keeps heavy tails from raising alarms.
        """
        weights, known = self.basis.weights, self.basis.values
        flat = columns.reshape(-1, len(weights))
        shared = (flat * weights) @ known
        columns = (flat - shared @ known.T).reshape(columns.shape)
        variances, axes = np.linalg.eigh((columns * weights) @ columns.mT)
        sizes = variances.sum(axis=1) + (shared**2).reshape(len(columns), -1).sum(axis=1)
        kept = variances > 1e-9 * sizes[:, None]
        influences = (axes / np.sqrt(np.where(kept, variances, np.inf))[:, None]).mT @ columns
        influences *= self.pulls
        totals, noise = influences.sum(axis=2), _ALLOWANCE * self._covariances(influences)
        distances = np.vecdot(totals, np.matvec(np.linalg.pinv(noise, hermitian=True), totals))
        p_values = special.chdtrc(np.maximum(kept.sum(axis=1), 1), np.maximum(distances, 0))
        excess = np.vecdot(totals, totals) - np.linalg.trace(noise)
        return np.array([p_values, np.sqrt(np.maximum(excess, 0))])

    def _covariances(self, influences: Floats) -> Floats:
        if self.ways:
            return np.array([covariance(one.T, self.ways) for one in influences])
        return np.asarray(influences @ influences.mT)

    def in_batches[T](self, items: Sequence[T], width: int) -> Iterator[tuple[T, ...]]:
        return batched(items, max(BATCH_CELLS // (width * len(self.pulls)), 1), strict=False)

    def test_profiles(self, profiles: Sequence[Profile]) -> list[Finding]:
        """A trend alone has more power where that is all there is, so it gets half the rate."""
        alike: dict[tuple[int, bool], list[int]] = {}
        for at, profile in enumerate(profiles):
            if width := profile.shapes.shape[1]:
                alike.setdefault((width, profile.trend is not None and width > 1), []).append(at)
        results = np.array([np.ones(len(profiles)), np.zeros(len(profiles))])
        for (width, has_trend), positions in alike.items():
            for batch in self.in_batches(positions, width):
                shapes, trends = lay_out([profiles[at] for at in batch], has_trend)
                found = self.test(shapes)
                if trends is not None:
                    p_values, strengths = np.stack([found, self.test(trends)], axis=1)
                    found[:] = np.minimum(2 * p_values.min(axis=0), 1), strengths.max(axis=0)
                results[:, batch] = found
        return list(map(Finding, *results.tolist(), strict=True))


@dataclass(frozen=True)
class Inquiry:
    profiles: Sequence[Profile]
    scores: Floats
    weights: Floats
    ways: Ways

    def run(self, wanted: Sequence[int]) -> list[Finding]:
        """With p-values that hold for all the `wanted` together, by Bonferroni's bound."""
        admitted, singles = self._singles()
        ranked = sorted(singles, key=lambda at: singles[at].p_value)
        paired = [at for at in ranked if self.profiles[at].trend is not None][:_MAX_PAIRED]
        factor = len(wanted) / (1 - _PAIR_SHARE * (len(paired) > 1))
        found = {
            at: Finding(min(singles[at].p_value * factor, 1), singles[at].strength) for at in wanted
        }
        for pair, joint in self._pairs(admitted, paired):
            for at in found.keys() & pair if joint.p_value < _ADMISSION else ():
                strength = math.hypot(joint.strength, singles[at].strength)
                found[at] = Finding(min(joint.p_value, found[at].p_value), strength)
        return list(found.values())

    def _given(self, positions: Sequence[int], *others: Floats) -> _Examiner:
        adjusted = [*(self.profiles[at].adjustment for at in positions), *others]
        return _Examiner(self.scores, self.weights, self.ways, adjusted)

    def _singles(self) -> tuple[list[int], dict[int, Finding]]:
        """Admits covariates one by one. Each is then tested given the rest of those, and given the
        rivals that it beat: otherwise chance would pick between a modifier and its correlate."""
        profiles, room = self.profiles, effective_size(self.weights) / 4
        rivals: dict[int, list[int]] = {}
        while True:
            examiner = self._given(list(rivals))
            rest = {at: one for at, one in enumerate(profiles) if at not in rivals}
            found = dict(zip(rest, examiner.test_profiles(list(rest.values())), strict=True))
            ranked = [at for at in rest if found[at].p_value * len(profiles) <= _ADMISSION]
            ranked.sort(key=lambda at: found[at].rank)
            if not ranked or len(rivals) == _MAX_ADMITTED or examiner.basis.values.shape[1] > room:
                break
            rivals[ranked[0]] = ranked[1 : 1 + _N_RIVALS]
        for at, own in rivals.items():
            others = {*rivals, *(rival for rival in own if not self._is_copy(at, rival))} - {at}
            (found[at],) = self._given(sorted(others)).test_profiles([profiles[at]])
        return list(rivals), found

    def _is_copy(self, position: int, other: int) -> bool:
        """Of two that cannot be told apart, naming one is more use than naming neither."""
        profile, basis = self.profiles[position], self._given([other]).basis
        shapes = (profile.shapes if profile.trend is None else profile.trend[:, None])[
            profile.codes
        ]
        shapes = shapes - basis.weights @ shapes
        explained = np.sum((basis.values.T @ (basis.weights[:, None] * shapes)) ** 2)
        return bool(explained > _COPY * np.sum(basis.weights @ shapes**2))

    def _pairs(
        self, admitted: list[int], paired: list[int]
    ) -> Iterator[tuple[tuple[int, int], Finding]]:
        """Products of trends, the strongest first, each given those before it."""
        trends = {
            at: trend[self.profiles[at].codes, None]
            for at in paired
            if (trend := self.profiles[at].trend) is not None
        }
        pairs, products = list(combinations(sorted(paired), 2)), list[Floats]()
        factor = len(pairs) / _PAIR_SHARE
        while pairs and len(products) < _MAX_ADMITTED:
            examiner = self._given(admitted, *products)
            found: dict[tuple[int, int], Finding] = {}
            for batch in examiner.in_batches(pairs, 1):
                results = examiner.test(np.array([(trends[a] * trends[b]).T for a, b in batch]))
                found.update(zip(batch, map(Finding, *results.tolist(), strict=True), strict=True))
            a, b = min(pairs, key=lambda pair: found[pair].rank)
            yield (a, b), Finding(min(found[a, b].p_value * factor, 1), found[a, b].strength)
            products.append(trends[a] * trends[b])
            # A pair that shows nothing will not once a stronger one is adjusted for.
            pairs = [pair for pair in pairs if found[pair].p_value * factor < _ADMISSION]
            pairs = [pair for pair in pairs if pair != (a, b)]
