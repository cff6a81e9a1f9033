"""The folds of cross-fitting: dealt at random, or the user's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from groves import arguments
from groves.causal.cohort import Cohort
from groves.data.classes import read_groups
from groves.data.folds import deal_folds
from groves.data.study import Codes, Study
from groves.data.treatment import MIN_ARM, require_enough
from groves.data.vectors import Floats, is_zero_or_one
from groves.linear.engine import Rows
from groves.linear.folds import read_fold

MAX_FOLDS = 100
# Five random folds keep a level of two rows whole once in 5 times, and one of five once in 625.
_SMALL_LEVEL, _FINE_SHARE = 4, 0.02
# Fewer rows than this must be dealt evenly, or some fold might train on none.
_RARE = 30


@dataclass(frozen=True)
class Fold:
    training: Rows
    held_out: Rows


def make_split(cohort: Cohort, given: Any, n_folds: int, seed: int) -> list[Fold]:
    """Every row is held out once. `given` is the user's `folds`, unless that names a column."""
    study = cohort.study
    for way, name in _named_ways(study):
        if way.min() == way.max():
            raise ValueError(f"All rows are in one cluster of {name!r}; at least two are needed.")
    nested = _nested_category(cohort)
    if study.folds is None and given is None:
        spread = _fine_category(cohort) if nested is None else nested
        folds = _deal(study, n_folds, seed, None if spread is None else cohort.categories[spread])
    else:
        folds = _labelled(study.folds) if study.folds is not None else _read(given, cohort)
        _require_independence(study, folds, keeps_clusters=nested is None)
        if nested is not None:
            _require_levels(study.covariates.names[nested], cohort.categories[nested], folds)
    _require_variety(study, folds)
    return folds


def gather(folds: Sequence[Fold], parts: Sequence[Any]) -> Floats:
    """One value per row, from those of each fold's held-out rows."""
    values = np.empty(sum(len(fold.held_out) for fold in folds))
    for fold, part in zip(folds, parts, strict=True):
        values[fold.held_out] = part
    return values


def _named_ways(study: Study) -> Iterator[tuple[Codes, str | None]]:
    return zip(study.ways, (study.roles.clusters, study.roles.crossed_clusters), strict=False)


def _rows(is_in: Any) -> Rows:
    return np.flatnonzero(is_in).astype(np.uint32)


def _nested_category(cohort: Cohort) -> int | None:
    """The finest categorical covariate whose levels mostly lie within single clusters, as a panel's
    units do. A model that was kept from whole clusters would never have seen those levels."""
    by_size = sorted(cohort.categories.items(), key=lambda pair: -pair[1].max())
    for (position, codes), way in product(by_size, cohort.study.ways):
        some_cluster = np.zeros(codes.max() + 1, np.intp)
        some_cluster[codes] = way
        is_lone = np.bincount(codes, some_cluster[codes] != way) == 0
        if 2 * np.sum(is_lone[codes] & (codes > 0)) > max(np.sum(codes > 0), len(codes) / 2):
            return position
    return None


def _fine_category(cohort: Cohort) -> int | None:
    """The categorical covariate with most rows in levels so small that a fold could hold one whole,
    which would leave it unadjusted for. Clusters, and a rare arm or event, come first."""
    study = cohort.study
    columns = (study.treatment.values, study.outcome, *(one.values for one in study.instruments))
    flags = filter(is_zero_or_one, columns)
    if study.ways or any(min(one.sum(), len(one) - one.sum()) < _RARE for one in flags):
        return None
    counts = {}
    for position, codes in cohort.categories.items():
        sizes = np.bincount(codes)[1:]
        counts[position] = sizes[(sizes > 1) & (sizes <= _SMALL_LEVEL)].sum()
    finest = max(counts, key=counts.__getitem__, default=None)
    return None if finest is None or counts[finest] < _FINE_SHARE * len(study.outcome) else finest


def _deal(study: Study, n_folds: int, seed: int, levels: Codes | None) -> list[Fold]:
    """Stratified by instrument, treatment and a binary outcome. With two ways of clustering, a
    fold is a cell of both, and trains on the rows that share neither (Chiang and others, 2022).

    With `levels`, the rows of each are spread over the folds instead.
    """
    treatments, n_rows = [*study.instruments[:1], study.treatment], len(study.outcome)
    require_enough(treatments[0], max(MIN_ARM, n_folds))
    strata = treatments[0].values
    if treatments[0].has_arms:
        flags = [one.values for one in treatments if one.has_arms]
        flags += [study.outcome] if is_zero_or_one(study.outcome) else []
        strata = 0.5 ** np.arange(len(flags)) @ np.array(flags)
    memberships, ways = [], study.ways
    if levels is not None:
        strata, ways = 2.0 * levels + (strata if treatments[0].has_arms else 0), ()
    for number, way in enumerate(ways or (None,)):
        parts = deal_folds(n_rows, n_folds, arguments.derive_seed(seed, number), strata, way)
        memberships.append([np.bincount(part, minlength=n_rows) > 0 for part in parts])
    cells = map(np.array, product(*memberships))
    folds = (Fold(_rows(~cell.any(axis=0)), _rows(cell.all(axis=0))) for cell in cells)
    return [fold for fold in folds if len(fold.held_out)]


def _require_count(count: int) -> None:
    if not 2 <= count <= MAX_FOLDS:
        raise ValueError(f"folds must make from 2 to {MAX_FOLDS} folds; got {count:,}.")


def _labelled(labels: Codes) -> list[Fold]:
    _require_count(len(distinct := np.unique(labels)))
    return [Fold(_rows(labels != label), _rows(labels == label)) for label in distinct]


def _read(given: Any, cohort: Cohort) -> list[Fold]:
    kept = cohort.kept
    if not arguments.is_list(given) or not len(given):
        raise TypeError(
            "folds must name a column, give a label for each row, or list pairs of training and "
            f"held-out rows; got {given!r}."
        )
    if not arguments.is_list(next(iter(given))):
        return _labelled(read_groups(given, len(kept), "folds")[kept])
    _require_count(len(given))
    folds, counts = [], np.zeros(len(kept), np.intp)
    for training, held_out in (read_fold(split, len(kept), "folds") for split in given):
        counts += (is_held := np.bincount(held_out, minlength=len(kept)))
        is_used = is_held == 0 if training is None else np.bincount(training, None, len(kept))
        folds.append(Fold(_rows(is_used[kept]), _rows(is_held[kept])))
    if n_wrong := int(np.sum(counts[kept] != 1)):
        raise ValueError(f"folds must hold out each row once, but do not for {n_wrong:,} rows.")
    return [fold for fold in folds if len(fold.held_out)]


def _require_independence(study: Study, folds: Sequence[Fold], keeps_clusters: bool) -> None:
    units = [(way, f"cluster of {name!r}") for way, name in _named_ways(study) if keeps_clusters]
    for codes, unit in units or [(np.arange(len(study.outcome)), "row")]:
        for number, fold in enumerate(folds, 1):
            if np.isin(codes[fold.held_out], codes[fold.training]).any():
                raise ValueError(f"Fold {number} of folds trains on a {unit} that it holds out.")


def _require_levels(name: str, codes: Codes, folds: Sequence[Fold]) -> None:
    is_seen = gather(folds, [np.isin(codes[one.held_out], codes[one.training]) for one in folds])
    if is_seen.mean() < 0.5:
        raise ValueError(
            f"folds hold out whole levels of the covariate {name!r}, so it cannot be adjusted for. "
            "Spread each level's rows over the folds."
        )


def _require_variety(study: Study, folds: Sequence[Fold]) -> None:
    for number, fold in enumerate(folds, 1):
        for treatment in study.instruments or (study.treatment,):
            seen = treatment.values[fold.training]
            if not len(seen) or seen.min() == seen.max():
                raise ValueError(
                    f"The {treatment} does not vary among the {len(seen):,} rows that fold "
                    f"{number} trains on. Each arm must reach several folds and clusters."
                )
