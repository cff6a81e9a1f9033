import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
from scipy.special import expit, log_expit, log_softmax, softmax

from groves import arguments
from groves.data.examples import Examples
from groves.data.vectors import Floats
from groves.progress import Progress
from groves.trees.base import Classes, TreeClassifier
from groves.trees.fitting import GrovesEstimator
from groves.trees.objective import Objective
from groves.trees.settings import Settings


class GradientGrovesClassifier(TreeClassifier, GrovesEstimator):
    """Bagged groves whose trees add up to log-odds, fitted by backfitting on the likelihood.

    Takes polars or pandas frames and NumPy arrays, and two or more classes of any type. The
    probabilities are calibrated on held-out rows as part of the fit.

    Parameters
    ----------
    n_trees : "auto", int or list of int
        N, the trees in a grove. More than two classes have N each.
    max_score : "auto", float or list of float
        Γ. Each leaf is capped so that log-odds stay within ±2Γ, and scores are then not
        calibrated. "auto" picks among 1, 2, 5 and 10 in the published modes; automatic training
        needs no cap.
    class_weight : None, "balanced" or dict
        Multiplies each row's weight. Probabilities are then those of the reweighted population.
    leaf_fraction, n_bags, training, shrinkage, max_features, forbid, effort, warm_start, \
random_state, n_jobs, progress
        As in `AdditiveGrovesRegressor`. `forbid` rules out interactions in the log-odds.

    Attributes
    ----------
    classes_
        The labels, in the order of `predict_proba`'s columns.
    n_trees_, leaf_fraction_, shrinkage_, max_features_, max_score_, n_bags_
        The values in use.
    error_surface_ : polars.DataFrame
        The held-out log loss of every setting tried.
    feature_importances_
        Corrected multiple counts, which sum to 1.
    n_features_in_, feature_names_in_, categories_
        The columns seen in `fit`.
    """

    __module__ = "groves"

    def __init__(
        self,
        *,
        n_trees: int | Sequence[int] | Literal["auto"] = "auto",
        leaf_fraction: float | Sequence[float] | Literal["auto"] = "auto",
        n_bags: int | Literal["auto"] = "auto",
        max_score: float | Sequence[float] | Literal["auto"] = "auto",
        training: str = "auto",
        shrinkage: float | Sequence[float] | Literal["auto"] = "auto",
        max_features: float | str | Sequence[float | str] | None = "auto",
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        forbid: Collection[Collection[str | int]] | None = None,
        effort: str = "balanced",
        warm_start: bool = False,
        random_state: arguments.RandomState = None,
        n_jobs: int | None = None,
        progress: Progress = "auto",
    ) -> None:
        self.n_trees = n_trees
        self.leaf_fraction = leaf_fraction
        self.n_bags = n_bags
        self.max_score = max_score
        self.training = training
        self.shrinkage = shrinkage
        self.max_features = max_features
        self.class_weight = class_weight
        self.forbid = forbid
        self.effort = effort
        self.warm_start = warm_start
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, eval_set: Any = None
    ) -> Self:
        """Fits the model. The arguments are as in `AdditiveGrovesRegressor.fit`."""
        self._fit = self._fit_groves(X, y, sample_weight, None, groups, eval_set)
        return self

    def _objective(self, examples: Examples, classes: Classes, settings: Settings) -> Objective:
        is_capped = settings.training != "auto" or settings.max_scores is not None
        return Objective.for_classes(examples, len(np.asarray(classes)), from_zero=is_capped)

    def decision_function(self, X: Any) -> Floats:
        """The log-odds of the second of two classes, or each class's score before the softmax."""
        scores = self._trees.raw_scores(self._sums(X)[0])
        return np.asarray(scores[0] if len(scores) == 1 else scores.T)

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each of `classes_`."""
        scores = self.decision_function(X)
        return np.asarray(expit(_both_ways(scores)) if scores.ndim == 1 else softmax(scores, 1))

    def predict_log_proba(self, X: Any) -> Floats:
        scores = self.decision_function(X)
        return np.asarray(
            log_expit(_both_ways(scores)) if scores.ndim == 1 else log_softmax(scores, 1)
        )

    @property
    def max_score_(self) -> float:
        return self._trees.recipe.max_score or math.inf


def _both_ways(log_odds: Floats) -> Floats:
    return np.outer(log_odds, [-1.0, 1.0])
