"""Finds features that act only through a product, which a tree's first split cannot see."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from groves.blas import one_thread
from groves.discovery.additive import Additive
from groves.discovery.correlations import MAX_FEATURES, standard_ranks
from groves.discovery.grouping import product_z
from groves.discovery.subject import Subject
from groves.trees.training import Run

_MAX_CELLS = 40_000_000
# The chance that any useless pair is offered.
_LEVEL = 0.2


def hidden_features(subject: Subject, ranked: Sequence[str], room: int, run: Run) -> list[str]:
    """Members of the pairs whose product of ranks explains what the first `room` features leave.

    They take up half of the room at most. Elimination decides whether they matter.
    """
    subject = subject.deal_enough(run.seed)[0]
    leaders = subject.select(subject.positions(ranked[:room], "features"))
    residuals = Additive.fit(leaders).residuals()
    features = subject.positions(ranked[:MAX_FEATURES], "features")
    features = [one for one in features if len(subject.schema.features[one].levels) <= 2]
    if len(features) < 2:
        return []
    n_rows = min(subject.n_rows, _MAX_CELLS // len(features))
    sample = np.random.default_rng(run.seed).choice(subject.n_rows, n_rows, replace=False)
    weights = subject.weights[sample] / subject.weights[sample].sum()
    ranks = standard_ranks(subject, features, sample, weights, np.float32)
    with one_thread():
        every_z = product_z(ranks, weights * residuals[sample], np.arange(n_rows))
    first, second = np.triu_indices(len(features), 1)
    z = np.abs(every_z[first, second])
    clear = np.flatnonzero(z > -special.ndtri(_LEVEL / 2 / len(z)))
    names: dict[str, None] = {}
    for pair in clear[np.argsort(-z[clear], kind="stable")]:
        if len(names) + 2 > room / 2:
            break
        names |= dict.fromkeys(subject.names[features[one[pair]]] for one in (first, second))
    return list(names)
