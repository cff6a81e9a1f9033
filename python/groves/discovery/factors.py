"""The functions of single features that the start's products are made of."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray

from groves.data.ranks import centred_ranks
from groves.data.vectors import Floats
from groves.discovery.additive import with_lone_levels
from groves.discovery.correlations import correlated_pairs
from groves.discovery.crossfit import FeatureSet
from groves.discovery.subject import Subject

# Polynomials have this many degrees in all, and for each feature within the range.
_TOTAL_DEGREE, _DEGREE_RANGE = 300, (3, 10)
_N_LEVELS = 16
# A number this well correlated with its rank needs no spreading out, which the knots do.
_EVEN, _N_KNOTS = 0.99, 17
# Polynomials' values are clipped this share of the distance between these quantiles beyond them.
_BULK, _MARGIN = (0.01, 0.99), 0.5
# A tail that reaches this many standard deviations bends where these shares of the rows lie beyond.
_LONG_TAIL, _TAIL_SHARES, _ROWS_PER_TAIL = 5, 0.1 / 2.0 ** np.arange(10), 3
# A combination of features that has less than this share of their variance.
_DEPENDENT = 0.5
_ALIKE, _MAX_DIFFERENCES = 0.9, 20


@dataclass(frozen=True)
class Factors:
    """Each has a mean of 0 and a variance of 1."""

    # By factor and row.
    values: NDArray[np.float32]
    # Its feature, or the two whose difference it is.
    features: Sequence[FeatureSet]
    # How plausible it is beforehand: these sum to about 1 for each feature.
    shares: Floats

    @classmethod
    def of(cls, subject: Subject, seed: int) -> Factors:
        n_features = len(subject.names)
        degree = int(np.clip(_TOTAL_DEGREE // n_features, *_DEGREE_RANGE))
        values, features, shares = [], [], []
        offered: list[tuple[FeatureSet, Iterator[tuple[Floats, float]]]] = [
            ((one,), _levels(codes) if subject.is_categorical(one) else _curves(codes, degree))
            for one in range(n_features)
            for codes in [with_lone_levels(subject, one)]
        ]
        offered += [(pair, _differences(subject, pair)) for pair in _alike(subject, seed)]
        for members, columns in offered:
            own = []
            for column, odds in columns:
                if np.ptp(column) > 0:
                    values.append(_standardised(column).astype(np.float32))
                    own.append(odds)
            features += [members] * len(own)
            shares += [odds / sum(own) for odds in own]
        stacked = np.empty((len(values), subject.n_rows), np.float32)
        # Each is let go as it is copied.
        for row in stacked[::-1]:
            row[:] = values.pop()
        return cls(stacked, features, np.array(shares))

    @cached_property
    def leading(self) -> list[int]:
        """Each feature's most plausible factor."""
        best = {self.features[one]: one for one in np.argsort(self.shares, kind="stable").tolist()}
        return sorted(one for members, one in best.items() if len(members) == 1)

    @cached_property
    def are_dependent(self) -> bool:
        columns = self.values[self.leading]
        return bool(np.any(np.linalg.eigvalsh(columns @ columns.T) < _DEPENDENT * columns.shape[1]))


def _standardised(values: Floats) -> Floats:
    # Scaling first keeps the squares finite.
    values = values / (np.abs(values).max() or 1)
    return np.asarray((values - values.mean()) / (values.std() or 1))


def _levels(codes: Floats) -> Iterator[tuple[Floats, float]]:
    levels, counts = np.unique_counts(codes)
    commonest = np.argsort(-counts, kind="stable")[: _N_LEVELS if len(levels) > 2 else 1]
    return (((codes == levels[one]).astype(np.float64), float(counts[one])) for one in commonest)


def _curves(encoded: Floats, degree: int) -> Iterator[tuple[Floats, float]]:
    """Orthogonal polynomials, of the rank where the values are uneven. They are 0 where missing."""
    present = ~np.isnan(encoded)
    yield present.astype(np.float64), 0.5
    if not np.isfinite(encoded).any():
        return

    def spread(values: Floats) -> Floats:
        column = np.zeros(len(encoded))
        column[present] = values - values.mean()
        return column

    numbers = encoded[present].astype(np.float64)
    whole, values = (_standardised(_clipped(numbers, margin)) for margin in (np.inf, _MARGIN))
    if not np.array_equal(whole, values):
        yield from ((spread(column), odds) for column, odds in _tails(whole))
    distinct, counts = np.unique_counts(values)
    if len(distinct) < 2:
        return
    knots = np.unique(np.quantile(values, np.linspace(0, 1, _N_KNOTS), method="nearest"))
    ranks = np.interp(values, knots, np.interp(knots, distinct, centred_ranks(distinct, counts)))
    if np.corrcoef(values, ranks)[0, 1] < _EVEN:
        yield spread(values), 1.0
        values = ranks
    unit = 2 * (values - values.min()) / np.ptp(values) - 1
    polynomials = legvander(unit, min(degree, len(distinct) - 1))
    for power, column in enumerate(np.linalg.qr(polynomials)[0].T[1:], 1):
        yield spread(column), power**-2.0


def _tails(values: Floats) -> Iterator[tuple[Floats, float]]:
    """A broken line through a long tail. Without one, correlates of the feature would stand in for
    its shape there, and seem to interact."""
    yield values, 1.0
    yield values * np.abs(values), 0.25
    shares = _TAIL_SHARES[_TAIL_SHARES * len(values) >= _ROWS_PER_TAIL]
    for side in (values, -values):
        if side.max() > _LONG_TAIL:
            for knot in np.unique(np.quantile(side, 1 - shares)):
                yield np.maximum(side - knot, 0), 0.1


def _clipped(values: Floats, margin: float) -> Floats:
    """Over the largest in size. Infinities come to lie just past the finite values."""
    finite = values[np.isfinite(values)]
    finite = finite / (scale := np.abs(finite).max() or 1)
    low, high = np.quantile(finite, _BULK)
    width = high - low or 4
    least = max(low - margin * width, finite.min() - _MARGIN * width)
    most = min(high + margin * width, finite.max() + _MARGIN * width)
    return np.asarray(np.clip(values / scale, least, most))


def _alike(subject: Subject, seed: int) -> list[FeatureSet]:
    numbers = [one for one in range(len(subject.names)) if not subject.is_categorical(one)]
    if len(numbers) < 2:
        return []
    pairs = correlated_pairs(subject, numbers, _ALIKE, seed).head(_MAX_DIFFERENCES)
    names = zip(pairs["feature"], pairs["other"], strict=True)
    return [tuple(map(subject.names.index, pair)) for pair in names]


def _differences(subject: Subject, pair: FeatureSet) -> Iterator[tuple[Floats, float]]:
    """What a line through one leaves of the other, such as a duration; in logarithms, a ratio.

    It is a sum of a function of each, so its product with a third feature holds no interaction of
    the two. Neither one's own factors would show that product, as they nearly cancel.
    """
    both = np.array([subject.encoded(one) for one in pair], np.float64)
    known = np.isfinite(both)
    if not (complete := known.all(axis=0)).any():
        return
    for values in [both, np.log(both)] if (both[known] > 0).all() else [both]:
        sides = np.zeros_like(both)
        for side, column, is_known in zip(sides, values, known, strict=True):
            side[is_known] = _standardised(column[is_known])
        first, second = sides[:, complete] - sides[:, complete].mean(axis=1, keepdims=True)
        slope = first @ second / max(first @ first, np.finfo(float).tiny)
        yield sides[1] - slope * sides[0], 1.0
