"""Which features carry the same information."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import DTypeLike, NDArray

from groves.blas import one_thread
from groves.data.ranks import centred_ranks
from groves.data.vectors import Floats
from groves.discovery.subject import Subject

# Correlations come from a sample of this many cells, but of no fewer than `_MIN_ROWS` rows.
_MAX_CELLS, _MIN_ROWS = 1_000_000, 2000
MAX_FEATURES = 2000
_MAX_LEVELS = 20
_SCHEMA = pl.Schema({"feature": pl.String, "other": pl.String, "correlation": pl.Float64})


def correlated_pairs(
    subject: Subject, features: Sequence[int], least: float, seed: int
) -> pl.DataFrame:
    """Spearman's correlation, the correlation ratio if one is categorical, and Cramér's V if both.

    All three are the root of the squared products of the features' standardised columns.
    """
    n_rows = min(subject.n_rows, max(_MAX_CELLS // len(features), _MIN_ROWS))
    rows = np.sort(np.random.default_rng(seed).choice(subject.n_rows, n_rows, replace=False))
    weights = subject.weights[rows] / subject.weights[rows].sum()
    numbers = [one for one in features if not subject.is_categorical(one)]
    ranks = iter(standard_ranks(subject, numbers, rows, weights)[:, None])
    blocks = [
        _levels(subject.encoded(one)[rows], weights) if subject.is_categorical(one) else next(ranks)
        for one in features
    ]
    widths = np.array([len(block) for block in blocks])
    columns, starts = np.vstack(blocks) * np.sqrt(weights), np.cumsum(widths) - widths
    with one_thread():
        products = columns @ columns.T
    shared = products**2
    if len(columns) > len(features):
        shared = np.add.reduceat(np.add.reduceat(shared, starts, axis=0), starts, axis=1)
        shared /= np.maximum(np.minimum.outer(widths, widths) - 1, 1)
    first, second = np.nonzero(np.triu(shared >= least**2, 1))
    sizes = np.sqrt(shared[first, second]).clip(0, 1)
    is_signed = (widths[first] == 1) & (widths[second] == 1)
    signs = np.where(is_signed, np.sign(products[starts[first], starts[second]]), 1)
    names = np.array([subject.names[one] for one in features], object)
    order = np.argsort(-sizes, kind="stable")
    values = (names[first], names[second], signs * sizes)
    return pl.DataFrame([column[order].tolist() for column in values], _SCHEMA, orient="col")


def standard_ranks(
    subject: Subject,
    features: Sequence[int],
    rows: NDArray[np.intp],
    weights: Floats,
    dtype: DTypeLike = np.float64,
) -> NDArray[Any]:
    """By feature and row, with a variance of 1. A missing value has the middle rank."""
    results, size = np.empty((len(features), len(rows)), dtype), max(_MAX_CELLS // len(rows), 1)
    for first in range(0, len(features), size):
        values = np.array([subject.encoded(one)[rows] for one in features[first : first + size]])
        ranks = centred_ranks(values, weights)
        spreads = np.sqrt(np.sum(weights * ranks**2, axis=1, keepdims=True))
        results[first : first + size] = ranks / np.maximum(spreads, np.finfo(float).tiny)
    return results


def _levels(codes: Floats, weights: Floats) -> Floats:
    """Rare levels count as one."""
    positions = np.unique_inverse(codes)[1]
    places = np.argsort(np.argsort(-np.bincount(positions, weights), kind="stable"))
    positions = np.minimum(places[positions], _MAX_LEVELS)
    shares = np.bincount(positions, weights)[:, None]
    return np.asarray(((positions == np.arange(len(shares))[:, None]) - shares) / np.sqrt(shares))


def distinct_features(
    subject: Subject, preferred: Sequence[int] = ()
) -> tuple[list[int], dict[str, str]]:
    """The features that vary and split rows unlike any earlier one; and each copy's original."""
    originals: dict[bytes, int] = {}
    copies = {}
    for feature in sorted(range(len(subject.names)), key=lambda one: one not in preferred):
        values = subject.encoded(feature)
        _, first_rows, codes = np.unique(values, return_index=True, return_inverse=True)
        if len(first_rows) < 2:
            continue
        if subject.is_categorical(feature) or len(first_rows) == 2:
            codes = first_rows[codes]
        else:
            # A decreasing function of a feature is a copy too.
            reversed_codes = np.unique(-values, return_inverse=True)[1]
            codes = codes if codes.tobytes() < reversed_codes.tobytes() else reversed_codes
        original = originals.setdefault(blake2b(codes.tobytes()).digest(), feature)
        if original != feature:
            copies[subject.names[feature]] = subject.names[original]
    return list(originals.values()), copies
