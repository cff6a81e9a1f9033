"""The shapes in which a covariate may change an effect."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from groves.data.feature import Feature
from groves.data.series import Values
from groves.data.strata import Strata, stratify
from groves.data.vectors import Floats, Scaling

_N_RANGES, _DEGREE, _N_KNOTS = 32, 3, 7
# The most levels that are tested and that are adjusted for, and the rows that each needs.
_TESTED_LEVELS, _ADJUSTED_LEVELS = (100, 30), (500, 10)
_MAX_CELLS = 50_000_000


@dataclass(frozen=True)
class Profile:
    """`trend` and `shapes` have a row for each of the covariate's ranges or levels."""

    name: str
    values: Values
    codes: np.ndarray
    # Its rank, from −1 to 1; None for a category of several levels.
    trend: Floats | None
    shapes: Floats

    @classmethod
    def of(cls, name: str, values: Values) -> Profile:
        strata = _stratify(name, values, *_TESTED_LEVELS)
        codes, counts = strata.codes.astype(np.uint8), np.bincount(strata.codes)
        is_present = np.arange(len(counts)) < len(counts) - strata.has_missing
        shares = counts * is_present / max(int(counts @ is_present), 1)
        ranks, levels = (2 * shares.cumsum() - shares - 1) * is_present, np.eye(len(counts))[:, 1:]
        if not strata.is_ordered or len(counts) <= _DEGREE + 1:
            return cls(
                name,
                values,
                codes,
                ranks if strata.is_ordered or len(counts) == 2 else None,
                levels,
            )
        gaps = levels[:, len(counts) - 1 - strata.has_missing :]
        return cls(
            name,
            values,
            codes,
            ranks,
            np.hstack([ranks[:, None] ** np.arange(1, _DEGREE + 1), gaps]),
        )

    @cached_property
    def adjustment(self) -> Floats:
        """More shapes than are tested, row by row, so that little is left for its correlates."""
        if self.trend is None:
            most, rows_each = _ADJUSTED_LEVELS
            most = min(most, _MAX_CELLS // len(self.codes))
            codes = _stratify(self.name, self.values, most, rows_each).codes
            return np.eye(codes.max() + 1)[codes, 1:]
        if len(self.trend) <= _DEGREE + 1:
            return np.asarray(self.shapes[self.codes])
        ranks = self.trend[self.codes, None]
        hinges = np.maximum(ranks - np.linspace(-1, 1, _N_KNOTS + 1, endpoint=False), 0)
        # Ranks flatten a long tail, so the numbers themselves get a slope, and one in each tail.
        numbers = Feature.fit(self.name, self.values).encode(self.values).astype(np.float64)
        numbers = np.where(np.isfinite(numbers), numbers, 0)
        numbers = Scaling.fit(numbers).apply(numbers)[:, None]
        tails = [numbers * (ranks == end) for end in (self.trend.min(), self.trend.max())]
        return np.hstack([self.shapes[self.codes], hinges, numbers, *tails])


def _stratify(name: str, values: Values, most: int, rows_each: int) -> Strata:
    return stratify(values, name, _N_RANGES, max(min(len(values) // rows_each, most), 2))
