"""The shapes in which a covariate may change an effect."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import batched

import numpy as np

from groves.data.columns import Columns
from groves.data.feature import Feature
from groves.data.ranks import centred_ranks
from groves.data.schema import Schema
from groves.data.series import Values
from groves.data.strata import Strata, cut_ranges, stratify
from groves.data.vectors import Floats, Scaling

_N_RANGES, _DEGREE, _N_KNOTS = 32, 3, 7
# The most levels that are tested and that are adjusted for, and the rows that each needs.
_TESTED_LEVELS, _ADJUSTED_LEVELS = (100, 30), (500, 10)
_MAX_CELLS = 50_000_000
# Covariates are handled together up to this many cells, which repays the calls and fits the cache.
BATCH_CELLS = 2**18


@dataclass(frozen=True)
class Profile:
    """`trend` and `shapes` have a row for each of the covariate's ranges or levels."""

    name: str
    values: Values
    codes: np.ndarray
    # Its rank, from −1 to 1; None for a category of several levels.
    trend: Floats | None
    shapes: Floats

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


def read_profiles(columns: Columns) -> list[Profile]:
    """Numbers are cut many at a time, and those whose ranges are as full share their shapes."""
    schema, profiles, shapes_of = Schema.fit(columns), dict[int, Profile](), cache(_shapes)

    def add(at: int, codes: np.ndarray, is_ordered: bool, has_missing: bool) -> None:
        shapes = shapes_of(np.bincount(codes).tobytes(), is_ordered, has_missing)
        profiles[at] = Profile(columns.names[at], columns.values[at], codes, *shapes)

    for at, feature in enumerate(schema.features):
        if feature.kind == "categories":
            strata = _stratify(feature.name, columns.values[at], *_TESTED_LEVELS)
            add(at, strata.codes.astype(np.uint8), False, strata.has_missing)
    ordered = [at for at in range(len(columns.names)) if at not in profiles]
    for batch in batched(ordered, max(BATCH_CELLS // columns.n_rows, 1), strict=False):
        numbers = np.array([schema.features[at].encode(columns.values[at]) for at in batch])
        codes, gaps = cut_ranges(numbers, _N_RANGES).astype(np.uint8), np.isnan(numbers).any(axis=1)
        for at, own, has_missing in zip(batch, codes, gaps.tolist(), strict=True):
            add(at, own, True, has_missing)
    return [profiles[at] for at in range(len(profiles))]


def lay_out(profiles: Sequence[Profile], with_trends: bool) -> tuple[Floats, Floats | None]:
    """Shapes of one width, and perhaps the trends, by profile, column and row."""
    sizes = np.array([len(one.shapes) for one in profiles])
    codes = np.array([one.codes for one in profiles]) + (sizes.cumsum() - sizes)[:, None]
    shapes = np.concatenate([one.shapes for one in profiles]).T.take(codes, axis=1)
    trends = [one.trend for one in profiles if with_trends and one.trend is not None]
    return shapes.swapaxes(0, 1), np.concatenate(trends)[codes][:, None] if trends else None


def _shapes(packed: bytes, is_ordered: bool, has_missing: bool) -> tuple[Floats | None, Floats]:
    """A profile's trend and shapes, from the bytes of its ranges' or levels' counts."""
    counts = np.frombuffer(packed, np.intp)
    is_present = np.arange(len(counts)) < len(counts) - has_missing
    present = np.where(is_present, np.arange(len(counts)), np.nan)
    ranks = 2 * centred_ranks(present, counts / max(int(counts @ is_present), 1))
    levels = np.eye(len(counts))[:, 1:]
    if not is_ordered or len(counts) <= _DEGREE + 1:
        return ranks if is_ordered or len(counts) == 2 else None, levels
    gaps = levels[:, len(counts) - 1 - has_missing :]
    return ranks, np.hstack([ranks[:, None] ** np.arange(1, _DEGREE + 1), gaps])


def _stratify(name: str, values: Values, most: int, rows_each: int) -> Strata:
    return stratify(values, name, _N_RANGES, max(min(len(values) // rows_each, most), 2))
