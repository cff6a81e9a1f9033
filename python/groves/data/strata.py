"""A column of any kind as a few groups of rows: its levels, or ranges of about equal size."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from groves.data.feature import Feature
from groves.data.ranks import tie_bounds
from groves.data.series import Values

MAX_STRATA = 100


@dataclass(frozen=True)
class Strata:
    """No group is empty. Missing values make the last."""

    codes: NDArray[np.intp]
    # Called only on demand: labels take longer than all the rest.
    make_labels: Callable[[], list[str]]
    is_ordered: bool
    has_missing: bool
    # For numbers, each range's median.
    centres: list[float | None] | None = None

    @property
    def labels(self) -> list[str]:
        return self.make_labels()


def stratify(values: Values, name: str, n_ranges: int, max_levels: int = MAX_STRATA) -> Strata:
    """Levels past the commonest `max_levels` are merged."""
    feature = Feature.fit(name, values)
    encoded = feature.encode(values)
    if feature.kind != "categories":
        return _ranges(values, encoded, n_ranges, feature.kind == "numbers" and not feature.origin)
    counts = np.bincount(encoded, minlength=len(feature.levels) + 1)[1:]
    kept = np.sort(np.argsort(-counts, kind="stable")[:max_levels])
    by_level = np.full(len(counts) + 1, len(kept))
    by_level[kept + 1] = np.arange(len(kept))
    is_missing = pl.Series(values).is_null().to_numpy()
    present, codes = np.unique_inverse(np.where(is_missing, len(kept) + 1, by_level[encoded]))
    labels = [*(feature.levels[level] for level in kept), "(other)", "(missing)"]
    return Strata(codes, lambda: [labels[code] for code in present], False, bool(is_missing.any()))


def cut_ranges(numbers: np.ndarray, n_ranges: int) -> NDArray[np.intp]:
    """The codes of each row of `numbers`, which is a variable."""
    order = np.argsort(numbers)
    codes = np.empty(numbers.shape, np.intp)
    is_first = _openings(np.take_along_axis(numbers, order, axis=1), n_ranges)
    np.put_along_axis(codes, order, is_first.cumsum(axis=1) - 1, axis=1)
    return codes


def _openings(ordered: np.ndarray, n_ranges: int) -> NDArray[np.bool_]:
    """Where each range, and the missing values, begin in each sorted row."""
    places = np.arange(ordered.shape[1])
    n_present = np.count_nonzero(~np.isnan(ordered), axis=1, keepdims=True)
    starts, ends = tie_bounds(ordered)
    is_first = (starts == places) & (places < n_present)
    many = np.flatnonzero(is_first.sum(axis=1) > n_ranges)[:, None]
    # Ties stay together, so each cut moves to the nearest change of value.
    cuts = np.arange(1, n_ranges) * n_present[many, 0] / n_ranges
    low, high = (bounds[many, np.ceil(cuts).astype(np.intp) - 1] for bounds in (starts, ends))
    is_low = ((cuts - low < high - cuts) | (high == n_present[many, 0])) & (low > 0)
    is_first[many[:, 0], 1:] = False
    is_first[many, np.where(is_low, low, high)] = True
    return np.asarray(is_first | (places == n_present))


def _ranges(values: Values, numbers: np.ndarray, n_ranges: int, is_plain: bool) -> Strata:
    order, codes = np.argsort(numbers), np.empty(len(numbers), np.intp)
    ordered = numbers[order]
    (is_first,) = _openings(ordered[None], n_ranges)
    codes[order] = is_first.cumsum() - 1
    order = order[: np.count_nonzero(~np.isnan(numbers))]
    starts = np.flatnonzero(is_first[: len(order)])
    ends = np.append(starts[1:], len(order))[: len(starts)]
    centres: list[float | None] = ordered[(starts + ends - 1) // 2].astype(float).tolist()
    if has_missing := len(order) < len(numbers):
        centres.append(None)
    edges = order[np.column_stack([starts, ends - 1])]

    def labels() -> list[str]:
        ranges = [[values[row] for row in pair] for pair in edges.tolist()]
        return _labels(ranges) + ["(missing)"] * has_missing

    return Strata(codes, labels, True, has_missing, centres if is_plain else None)


def _labels(ranges: list[list[object]]) -> list[str]:
    """With the fewest digits, from four, that tell all the ends apart."""
    n_ends = len({end for ends in ranges for end in ends})

    def text(end: object, digits: int) -> str:
        if not isinstance(end, float | np.floating):
            return str(end)
        return f"{end:.0f}" if 10**digits <= abs(float(end)) < 1e15 else f"{end:.{digits}g}"

    for digits in range(4, 18):
        texts = [[text(end, digits) for end in ends] for ends in ranges]
        if len({end for ends in texts for end in ends}) >= n_ends:
            break
    return [" to ".join(dict.fromkeys(ends)) for ends in texts]
