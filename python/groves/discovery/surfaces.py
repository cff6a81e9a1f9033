"""Adds smooth surfaces to the start for the pairs that its residuals point to.

A greedy tree finds a pair without effects of its own only by chance. And pairs with a feature in
common share splits: forbidding their other two features together would end that, and the cost
would pass for an interaction. Surfaces leave the trees neither job.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import special

from groves.data.vectors import Floats
from groves.discovery.additive import Additive
from groves.discovery.blas import one_thread
from groves.discovery.splines import make_basis
from groves.discovery.subject import Subject

_MAX_SURFACES, _MAX_ROWS, _PROBE_SIZE = 20, 50_000, 5
# The chance that any pair gets a surface from noise.
_LEVEL = 0.01
# Each round takes the pairs with this share of the best one's evidence, so that a strong pair is
# fitted before its proxies are judged.
_ROUND_SHARES = (0.2, 0.05, 0.0)


def with_surfaces(additive: Additive, subject: Subject, seed: int) -> Additive:
    """For pairs of the subject's features. The choice tests nothing, so it may use every row."""
    generator, features = np.random.default_rng(seed), range(len(subject.names))
    rows = generator.choice(subject.n_rows, min(subject.n_rows, _MAX_ROWS), replace=False)
    with one_thread():
        probes = [_probe(subject, feature, rows) for feature in features]
    pairs = list(zip(*(side.tolist() for side in np.triu_indices(len(features), 1)), strict=True))
    for share in _ROUND_SHARES:
        statistics, freedom = _score_tests(probes, (subject.weights * additive.residuals())[rows])
        excess = {
            pair: statistics[pair] - freedom[pair]
            for pair in pairs
            if pair not in additive.pairs
            and freedom[pair]
            and special.chdtrc(freedom[pair], statistics[pair]) < _LEVEL / len(pairs)
        }
        least = share * max(excess.values(), default=0)
        chosen = [
            pair for pair in sorted(excess, key=lambda one: -excess[one]) if excess[pair] >= least
        ]
        if not (chosen := chosen[: _MAX_SURFACES - len(additive.pairs)]):
            break
        additive = additive.with_pairs(subject, chosen)
    return additive


def _probe(subject: Subject, feature: int, rows: NDArray[np.intp]) -> Floats:
    """A few uncorrelated functions of the feature, each with a mean of 0."""
    basis = make_basis(subject.encoded(feature)[rows], subject.is_categorical(feature), _PROBE_SIZE)
    columns = basis.matrix[:, : basis.n_dense].toarray()
    columns -= columns.mean(axis=0)
    variances, directions = np.linalg.eigh(columns.T @ columns / len(rows))
    return np.asarray(columns @ directions[:, variances > 1e-9])


def _score_tests(probes: Sequence[Floats], pulls: Floats) -> tuple[Floats, Floats]:
    """By two features: the sum of the squared z of their probes' products, and their number."""
    widths = np.array([probe.shape[1] for probe in probes], np.float64)
    owners = np.repeat(np.eye(len(probes)), widths.astype(np.intp), axis=1)
    columns = np.hstack(probes)
    pulled = columns * pulls[:, None]
    with one_thread():
        variances = (pulled**2).T @ columns**2 + np.finfo(float).tiny
        statistics = owners @ ((pulled.T @ columns) ** 2 / variances) @ owners.T
    return statistics, np.outer(widths, widths)
