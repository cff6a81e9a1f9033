"""Pools the levels of a category that has too many to read, by their effects.

A row that helped to place its own level would make the pools seem further apart than they are. So
the model is fitted to the pools that levels would be in without each row's fold.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from groves.data.columns import Columns
from groves.data.feature import Feature
from groves.data.series import Values
from groves.data.vectors import Floats
from groves.discovery.additive import Additive
from groves.discovery.detection import MAX_FEATURES
from groves.discovery.subject import Subject

_MANY_LEVELS = 100
# Twelve pools miss under 2% of the variance of effects that are normally distributed.
_N_POOLS, _N_ROUNDS = 12, 50
# A level with this share of the rows stays itself, so that it can also have slopes of its own.
_OWN_SHARE = 0.01
_SCHEMA = pl.Schema(dict.fromkeys(("feature", "level", "pool"), pl.String()))


@dataclass(frozen=True)
class Pooling:
    """Of one category."""

    feature: Feature
    labels: tuple[str | None, ...]
    # The position of each code's label. Code 0 is for levels that were not seen, or only once.
    places: NDArray[np.intp]

    def column(self, values: Values, places: NDArray[np.intp] | None = None) -> pl.Series:
        """A missing value stays missing."""
        places = self.places[self.feature.encode(values)] if places is None else places
        return pl.Series([*self.labels, None], dtype=pl.String)[
            np.where(_is_missing(values), -1, places)
        ]


@dataclass(frozen=True)
class Pools:
    poolings: tuple[Pooling, ...]

    @classmethod
    def fit(cls, subject: Subject, seed: int) -> tuple[Pools, Columns]:
        """Also the subject's columns, with held-out pools in place of levels."""
        names = [one.name for one in subject.schema.features if len(one.levels) > _MANY_LEVELS]
        columns = subject.columns
        if not names:
            return cls(()), columns
        if len(subject.names) > MAX_FEATURES:
            subject = subject.select(subject.positions(names, "features"))
        additive, folds = Additive.fit(subject), subject.deal(seed)
        solutions = [additive.coefficients_without(fold) for fold in folds]
        poolings, pooled = [], {}
        for name in names:
            feature, held_out = subject.names.index(name), np.empty(subject.n_rows)
            for fold, solution in zip(folds, solutions, strict=True):
                held_out[fold] = additive.effect(feature, solution)[fold]
            effects = additive.effect(feature, additive.coefficients)
            pooling, places = _pool(subject, feature, effects, held_out)
            poolings.append(pooling)
            pooled[name] = pooling.column(columns[name], places)
        return cls(tuple(poolings)), _with_values(columns, pooled)

    def apply(self, columns: Columns) -> Columns:
        named = {one.feature.name: one for one in self.poolings}
        return _with_values(columns, {name: named[name].column(columns[name]) for name in named})

    def table(self) -> pl.DataFrame:
        rows = [
            (one.feature.name, level, one.labels[place])
            for one in self.poolings
            for level, place in zip(("(other)", *one.feature.levels), one.places, strict=True)
        ]
        return pl.DataFrame(rows, _SCHEMA, orient="row")


def _is_missing(values: Values) -> NDArray[np.bool_]:
    """pandas gives a column that is all missing as floats."""
    series = pl.Series(values)
    return np.isnan(series.to_numpy()) if series.dtype.is_float() else series.is_null().to_numpy()


def _with_values(columns: Columns, new: Mapping[str, Values]) -> Columns:
    return replace(columns, values=list(map(new.get, columns.names, columns.values, strict=True)))


def _pool(
    subject: Subject, position: int, effects: Floats, held_out: Floats
) -> tuple[Pooling, NDArray[np.intp]]:
    """From each row's effect, as fitted and as held out. Also each row's held-out place."""
    feature, codes = subject.schema.features[position], subject.encoded(position)
    masses = np.bincount(codes, subject.weights, len(feature.levels) + 1)
    by_code = np.zeros(len(masses))
    by_code[codes] = np.where(codes > 0, effects, 0)
    own = 1 + np.flatnonzero(masses[1:] >= _OWN_SHARE * masses.sum())
    is_pooled = ~np.isin(codes, own)
    is_placed = is_pooled & ~_is_missing(subject.columns[feature.name])
    edges = _edges(held_out[is_placed], subject.weights[is_placed])
    places = np.searchsorted(edges, by_code)
    places[own] = len(edges) + 1 + np.arange(len(own))
    labels = [f"(pool {number:02})" for number in range(1, len(edges) + 2)]
    pooling = Pooling(feature, (*labels, *(feature.levels[code - 1] for code in own)), places)
    return pooling, np.where(is_pooled, np.searchsorted(edges, held_out), places[codes])


def _edges(values: Floats, weights: Floats) -> Floats:
    """Between the pools, by Lloyd's algorithm. Its even start isolates rare, large effects."""
    if not len(values):
        return np.empty(0)
    order = np.argsort(values)
    ordered, totals = values[order], np.zeros((2, len(values) + 1))
    totals[:, 1:] = np.cumsum([weights[order], weights[order] * ordered], axis=1)
    edges = np.linspace(ordered[0], ordered[-1], _N_POOLS + 1)[1:-1]
    for round_ in range(_N_ROUNDS):
        masses, sums = np.diff(totals[:, [0, *np.searchsorted(ordered, edges, "right"), -1]])
        centres = np.unique(sums[masses > 0] / masses[masses > 0])
        edges = (centres[:-1] + centres[1:]) / 2
        if len(centres) < _N_POOLS and round_ < _N_ROUNDS // 2:
            # Far values leave pools empty, so the one with the most scatter is split at its centre.
            places = np.searchsorted(edges, ordered)
            scatters = np.bincount(places, weights[order] * (ordered - centres[places]) ** 2)
            edges = np.union1d(edges, [centres[scatters.argmax()]])
    return edges
