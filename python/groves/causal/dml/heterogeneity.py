"""Which covariates change an effect: score tests on its per-row estimates.

A covariate is tested given the others that matter, so one that only correlates with a modifier is
not named. Pairs are tested too, because two covariates may matter only together.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy import special

from groves.causal.dml.profiles import Profile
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


@dataclass(frozen=True)
class Finding:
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

    def test(self, columns: Floats) -> Finding:
        """The variance is taken under the null, which keeps heavy tails from raising alarms."""
        weights, known = self.basis.weights[:, None], self.basis.values
        size = float(np.sum(weights * columns**2))
        columns = columns - known @ (known.T @ (weights * columns))
        variances, axes = np.linalg.eigh(columns.T @ (weights * columns))
        kept = variances > 1e-9 * size
        influences = columns @ (axes[:, kept] / np.sqrt(variances[kept])) * self.pulls[:, None]
        if not influences.any():
            return Finding(1.0, 0.0)
        totals, noise = influences.sum(axis=0), _ALLOWANCE * covariance(influences, self.ways)
        distance = totals @ np.linalg.lstsq(noise, totals)[0]
        strength = math.sqrt(max(totals @ totals - noise.trace(), 0))
        return Finding(float(special.chdtrc(len(totals), distance)), strength)

    def test_profile(self, profile: Profile) -> Finding:
        """A trend alone has more power where that is all there is, so it gets half the rate."""
        found = self.test(profile.shapes[profile.codes])
        if profile.trend is None or profile.shapes.shape[1] <= 1:
            return found
        trend = self.test(profile.trend[profile.codes, None])
        p_value = min(2 * found.p_value, 2 * trend.p_value, 1)
        return Finding(p_value, max(found.strength, trend.strength))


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
            at: replace(singles[at], p_value=min(singles[at].p_value * factor, 1)) for at in wanted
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
            examiner, rest = self._given(list(rivals)), set(range(len(profiles))) - set(rivals)
            found = {at: examiner.test_profile(profiles[at]) for at in sorted(rest)}
            ranked = sorted(found, key=lambda at: found[at].rank)
            ranked = [at for at in ranked if found[at].p_value * len(profiles) <= _ADMISSION]
            if not ranked or len(rivals) == _MAX_ADMITTED or examiner.basis.values.shape[1] > room:
                break
            rivals[ranked[0]] = ranked[1 : 1 + _N_RIVALS]
        for at, own in rivals.items():
            others = {*rivals, *(rival for rival in own if not self._is_copy(at, rival))} - {at}
            found[at] = self._given(sorted(others)).test_profile(profiles[at])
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
            found = {(a, b): examiner.test(trends[a] * trends[b]) for a, b in pairs}
            a, b = min(pairs, key=lambda pair: found[pair].rank)
            yield (a, b), Finding(min(found[a, b].p_value * factor, 1), found[a, b].strength)
            products.append(trends[a] * trends[b])
            # A pair that shows nothing will not once a stronger one is adjusted for.
            pairs = [pair for pair in pairs if found[pair].p_value * factor < _ADMISSION]
            pairs = [pair for pair in pairs if pair != (a, b)]
