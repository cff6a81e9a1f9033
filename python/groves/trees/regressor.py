from collections.abc import Collection, Sequence
from typing import Any, Literal, Self, overload

import numpy as np
from sklearn.utils import Tags

from groves import arguments
from groves.data.examples import Examples, read_offsets
from groves.data.vectors import Floats
from groves.estimator import Regressor
from groves.progress import Progress
from groves.trees.base import Classes
from groves.trees.fitting import GrovesEstimator
from groves.trees.objective import Objective
from groves.trees.settings import Settings


class AdditiveGrovesRegressor(Regressor, GrovesEstimator):
    """Bagged groves: each a sum of regression trees, fitted by backfitting.

    Takes polars or pandas frames and NumPy arrays. Text, dates and missing values need no
    preparation.

    Parameters
    ----------
    loss : "squared" or "poisson"
        Poisson is for counts and rates: the trees add up to the logarithm of the mean.
    n_trees : "auto", int or list of int
        N, the trees in a grove. With a list, held-out error picks among its values.
    leaf_fraction : "auto", float or list of float
        α, from 0 to 1: roughly the share of rows below which a node stays a leaf. Smaller values
        grow larger trees, and 0 grows full ones.
    n_bags : "auto" or int
        The groves that are averaged.
    training : "auto", "classical", "layered", "dynamic" or "randomized"
        One of the published modes, or "auto": layered training with shrinkage and random splits.
    shrinkage : "auto", float or list of float
        A node of w rows moves from its parent's value towards its own mean by w / (w + shrinkage).
        In the published modes "auto" means 0.
    max_features : "auto", int, float, "sqrt", "log2" or a list of them
        How many features, or what share, each node draws to choose from. In the published modes
        "auto" means all.
    forbid : list of sets of column names or positions, optional
        No tree uses every column of a set, so the model has no interaction among them all.
    effort : "fast", "balanced" or "best"
        How much time the automatic choices spend for accuracy.
    warm_start : bool
        Whether fitting again with a larger `n_bags` adds bags to the fitted model.
    random_state : int, generator or None
        The same number gives the same model for any `n_jobs`.
    n_jobs : int or None
        Threads; all cores by default.
    progress : "auto" or bool
        "auto" shows a bar in a terminal or notebook.

    Attributes
    ----------
    n_trees_, leaf_fraction_, shrinkage_, max_features_, n_bags_
        The values in use.
    error_surface_ : polars.DataFrame
        The held-out error of every setting tried.
    feature_importances_
        Corrected multiple counts, which sum to 1.
    n_features_in_, feature_names_in_, categories_
        The columns seen in `fit`.
    """

    __module__ = "groves"

    def __init__(
        self,
        *,
        loss: str = "squared",
        n_trees: int | Sequence[int] | Literal["auto"] = "auto",
        leaf_fraction: float | Sequence[float] | Literal["auto"] = "auto",
        n_bags: int | Literal["auto"] = "auto",
        training: str = "auto",
        shrinkage: float | Sequence[float] | Literal["auto"] = "auto",
        max_features: float | str | Sequence[float | str] | None = "auto",
        forbid: Collection[Collection[str | int]] | None = None,
        effort: str = "balanced",
        warm_start: bool = False,
        random_state: arguments.RandomState = None,
        n_jobs: int | None = None,
        progress: Progress = "auto",
    ) -> None:
        self.loss = loss
        self.n_trees = n_trees
        self.leaf_fraction = leaf_fraction
        self.n_bags = n_bags
        self.training = training
        self.shrinkage = shrinkage
        self.max_features = max_features
        self.forbid = forbid
        self.effort = effort
        self.warm_start = warm_start
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        groups: Any = None,
        eval_set: Any = None,
    ) -> Self:
        """Fits the model. If this fails or is interrupted, an earlier fit stays in place.

        Only the ratios of `sample_weight` matter. `offset` is a known part of each row's score:
        for counts, the logarithm of the exposure. Rows with the same label in `groups` are held
        out together; it may name a column of X, which is then no feature. `eval_set`, a tuple
        (X, y[, sample_weight[, offset]]), replaces the rows that the search would hold out.
        """
        self._fit = self._fit_groves(X, y, sample_weight, offset, groups, eval_set)
        return self

    def _objective(self, examples: Examples, classes: Classes, settings: Settings) -> Objective:
        if arguments.choice("loss", self.loss, ("squared", "poisson")) == "poisson":
            return Objective.for_counts(examples)
        return Objective.for_numbers(examples)

    @overload
    def predict(
        self, X: Any, return_std: Literal[False] = False, *, offset: Any = None
    ) -> Floats: ...
    @overload
    def predict(
        self, X: Any, return_std: Literal[True], *, offset: Any = None
    ) -> tuple[Floats, Floats]: ...
    def predict(
        self, X: Any, return_std: bool = False, *, offset: Any = None
    ) -> Floats | tuple[Floats, Floats]:
        """The predictions, and with `return_std` also the standard deviation between bags.

        Without `offset` it is 0, so counts are predicted per unit of exposure.
        """
        fit, (sums, variance) = self._trees, self._sums(X)
        (scores,) = fit.raw_scores(sums)
        if offset is not None:
            scores = scores + read_offsets(offset, len(scores))
        predictions = fit.objective.means(scores)
        if not return_std:
            return predictions
        spread = np.sqrt(variance[0])
        if fit.objective.loss == "poisson":
            return predictions, predictions * fit.calibration.slope * spread
        return predictions, fit.objective.scaling.undo_spread(spread)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags
