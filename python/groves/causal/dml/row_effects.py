"""Each row's effect, from a model of its doubly robust score (Kennedy, 2023)."""

import numpy as np

from groves import arguments
from groves.blas import one_thread
from groves.causal.dml.cross_fitting import CrossFit
from groves.causal.dml.scores import Score
from groves.causal.dml.task import Task
from groves.data.vectors import Floats, Scaling
from groves.trees.objective import Objective

# A dose's residual counts as at least this share of their typical size, so none is divided by 0.
_LEAST_RESIDUAL = 0.1


def row_scores(score: Score, fit: CrossFit) -> tuple[Floats, Floats]:
    """Noisy estimates of each row's effect, and weights in proportion to their precision."""
    if fit.estimand == "ate":
        # Clipping biases a score by the outcome model's error. The weights make it needless.
        least = 0.1 / len(score.weights)
        chances = fit.columns["raw_propensity"].clip(least, 1 - least)
        precisions, gains = chances * (1 - chances), score.offset - score.loadings * score.residuals
        scores = gains + ((score.loadings > 0) - chances) * score.residuals / precisions
    else:
        precisions = np.maximum(score.slope, _LEAST_RESIDUAL**2 * (score.weights @ score.slope))
        scores = score.estimate + score.loadings * score.residuals / precisions
    weights = score.weights * precisions
    return scores, weights / weights.sum()


@one_thread()
def fit_row_effects(fit: CrossFit, scores: Floats, weights: Floats) -> dict[str, Floats]:
    """The mean of all folds' models, and the prediction of the one that never saw the row."""
    scaling, seed = Scaling.fit(scores, weights), arguments.derive_seed(fit.seed, 1, 0)
    task = Task(scaling.apply(scores), Objective(), fit.folds, seed, weights)
    stack = fit.learners.workshop.fit("auto", task)
    everyone = [np.arange(len(scores), dtype=np.uint32)] * len(fit.folds)
    return {
        "effect": scaling.undo(np.mean(stack.scores(everyone), axis=0)),
        "held_out_effect": scaling.undo(np.add(*stack.held_out())[0]),
    }
