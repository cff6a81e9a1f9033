"""The choice of a propensity model, and the one from Gradient Groves."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from groves import arguments
from groves.causal import selection
from groves.causal.arms import Arms
from groves.causal.propensity import Propensity
from groves.causal.tilting import DEFAULT_CLIP, Tilt
from groves.data.folds import deal_folds, other_rows
from groves.data.term_matrix import Positions
from groves.data.treatment import MIN_ARM, require_enough
from groves.data.vectors import Floats
from groves.progress import Progress, progress_bar

PROPENSITY_MODELS = ("logistic", "groves")

_N_FOLDS = 5
# Trees per grove and the leaf fraction, from stiff to flexible.
_SIZES = ((4, 0.5), (8, 0.2), (8, 0.05))
# Of more terms than this, the trees see those that differ most or that a lasso picks.
_MAX_TERMS = 24


def read_model(
    name: str, random_state: arguments.RandomState, n_jobs: int | None, progress: Progress
) -> Callable[[Arms, str], Propensity]:
    """What fits a propensity for arms and an estimand."""
    arguments.choice("propensity", name, PROPENSITY_MODELS)
    seed, n_threads = arguments.seed(random_state), arguments.thread_count(n_jobs)
    if name == "logistic":
        return lambda arms, _: Propensity.fit(arms)
    return functools.partial(_fit_groves, seed=seed, n_threads=n_threads, progress=progress)


def _fit_groves(
    arms: Arms, estimand: str, *, seed: int, n_threads: int, progress: Progress
) -> Propensity:
    """The size whose weights balance best, as boosted propensities are chosen (McCaffrey, Ridgeway
    and Morral, 2004): the best predictions need not give the best weights."""
    fits = [Propensity.fit(arms, scores) for scores in _cross_fit(arms, seed, n_threads, progress)]
    weights = [Tilt.of(arms, fit.log_odds, estimand, DEFAULT_CLIP).weights for fit in fits]
    distances = ks_distances(arms, weights).mean(axis=0)
    best = int(distances.argmin())
    n_trees, leaf_fraction = _SIZES[best]
    figures = {
        "n_trees": n_trees,
        "leaf_fraction": leaf_fraction,
        "mean_ks": float(distances[best]),
    }
    return replace(fits[best], figures=figures)


def _cross_fit(arms: Arms, seed: int, n_threads: int, progress: Progress) -> Floats:
    """Held-out log-odds, a row for each size."""
    # Imported late, because the other estimators have no need of the trees.
    from groves.trees.classifier import GradientGrovesClassifier

    matrix, clusters = arms.candidates.take(_columns(arms)).to_dense(), arms.study.clusters
    treatment, dealing = arms.study.treatment, arguments.derive_seed(seed, 0)
    require_enough(treatment, max(MIN_ARM, _N_FOLDS))
    folds = deal_folds(len(matrix), _N_FOLDS, dealing, treatment.values, clusters)
    scores = np.empty((len(_SIZES), len(matrix)))
    with progress_bar(progress, "Propensities", len(folds) * len(_SIZES), "fits") as report:
        for number, held_out in enumerate(folds):
            rows = other_rows(held_out, len(matrix))
            weights = None if arms.study.sample_weights is None else arms.weights[rows]
            training = (matrix[rows], arms.is_treated[rows], weights)
            for size, (n_trees, leaf_fraction) in enumerate(_SIZES):
                model = GradientGrovesClassifier(
                    n_trees=n_trees,
                    leaf_fraction=leaf_fraction,
                    n_bags=4,
                    shrinkage=8.0,
                    max_features=None,
                    random_state=arguments.derive_seed(seed, 1, number),
                    n_jobs=n_threads,
                    progress=False,
                ).fit(*training, groups=None if clusters is None else clusters[rows])
                scores[size, held_out] = model.decision_function(matrix[held_out])
                if clusters is not None:
                    # Whole clusters leave the folds uneven, so a model's level would give away
                    # how many of the treated it was not shown.
                    scores[size, held_out] -= arms.weights @ model.decision_function(matrix)
                report(number * len(_SIZES) + size + 1)
    return scores


def _columns(arms: Arms) -> Positions:
    if len(arms.terms.names) <= _MAX_TERMS:
        return np.arange(len(arms.terms.names))
    by_distance = np.argsort(-ks_distances(arms, [arms.even_weights])[:, 0])
    return selection.merge(arms.candidates.confounders, by_distance)[:_MAX_TERMS]


def ks_distances(arms: Arms, weights: Sequence[Floats]) -> Floats:
    """The arms' Kolmogorov-Smirnov distance: a row per term, and a column per set of weights."""
    signed, distances = np.array(weights) * np.where(arms.is_treated, 1, -1), []
    for column in arms.terms.matrix.T:
        order = np.argsort(column)
        ends = np.flatnonzero(np.diff(column[order]))
        distances.append(np.abs(signed[:, order].cumsum(axis=1)[:, ends]).max(axis=1))
    levels = np.array([arms.terms.columns.level_sums(one) for one in signed])
    return np.vstack([*distances, np.abs(levels.T)])
