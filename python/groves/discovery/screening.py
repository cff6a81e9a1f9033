"""Orders sets of features by how far a fitted model is from additive in them.

The score is the mean square of the model's mixed difference (Liu and Owen 2006). It needs no
training, but it extrapolates where features are correlated, so it only decides what is tested.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import combinations

import numpy as np

from groves._core import Grove
from groves.data.vectors import Floats
from groves.discovery.crossfit import FeatureSet
from groves.progress import progress_bar
from groves.trees.engine import Rows
from groves.trees.training import Run

N_BAGS = 6
_N_ROWS, _SUBSETS_KEPT = 2048, 2048


def promise(rows: Rows, groves: Sequence[Grove], sets: Sequence[FeatureSet], run: Run) -> Floats:
    """For each set, the variance of the part of the groves' sum that needs all of it."""
    generator = np.random.default_rng(run.seed)
    chances = None if rows.weights is None else rows.weights / rows.weights.sum()
    sample = rows.take(generator.choice(len(rows.target), _N_ROWS, p=chances).astype(np.uint32))
    donors = generator.permutation(_N_ROWS).astype(np.uint32)

    @lru_cache(_SUBSETS_KEPT)
    def by_half(shuffled: FeatureSet) -> Floats:
        """The product of two halves of the bags is free of either one's noise."""
        mixed = replace(sample, table=sample.table.shuffle(shuffled, donors))
        sums = mixed.predict(groves[:N_BAGS], run.n_threads)
        return np.asarray(sums.reshape(2, -1, _N_ROWS).mean(axis=1, dtype=np.float64))

    scores = []
    with progress_bar(run.progress, "Screening", len(sets), "sets") as report:
        for members in sets:
            sizes = range(len(members) + 1)
            parts = (part for size in sizes for part in combinations(members, size))
            halves = np.sum([(-1) ** len(part) * by_half(part) for part in parts], axis=0)
            scores.append(np.mean(halves[0] * halves[1]) / 2 ** len(members))
            report(len(scores))
    return np.array(scores)
