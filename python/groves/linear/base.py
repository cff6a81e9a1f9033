"""What the four linear estimators share: the fit, the cross-validated fit, and the two losses."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit, log_expit
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from groves import arguments
from groves.data.schema import Schema
from groves.data.vectors import Floats
from groves.estimator import Estimator, Regressor
from groves.linear.fitted import FittedLinear
from groves.linear.folds import make_folds
from groves.linear.path import SolutionPath
from groves.linear.problem import Problem, read_options
from groves.linear.selection import fold_curves, fold_scores, left_out_curves


class LinearModel(Estimator):
    _is_logistic: ClassVar[bool]

    @property
    def _linear(self) -> FittedLinear:
        fit: FittedLinear = self._fitted()
        return fit

    @property
    def _schema(self) -> Schema:
        """A plain matrix has no names or categories, so its many columns go undescribed."""
        return self._linear.encoding.table_schema or Schema((), named=False)

    @property
    def n_features_in_(self) -> int:
        return self._linear.encoding.n_features

    @property
    def alpha_(self) -> float:
        return float(self._linear.path.alphas[self._linear.chosen])

    @property
    def l1_ratio_(self) -> float:
        return self._linear.l1_ratio

    @property
    def kkt_residual_(self) -> float:
        """The largest violation of the optimality conditions, on standardised features and y."""
        return float(self._linear.path.kkt_residuals[self._linear.chosen])

    @property
    def coef_table_(self) -> pl.DataFrame:
        """One row per entry of `coef_`: its `term`, the `feature` it comes from, and its value."""
        fit = self._linear
        names = fit.schema.names
        return pl.DataFrame(
            {
                "term": [name for _, name in fit.encoding.terms],
                "feature": [names[position] for position, _ in fit.encoding.terms],
                "coefficient": fit.coefficients,
            }
        )

    def _scores(self, X: Any, offset: Any) -> Floats:
        return self._linear.scores(X, offset, type(self).__name__)

    def _export_fit(self) -> tuple[dict[str, Any], bytes]:
        return self._linear.export()

    def _import_fit(self, state: dict[str, Any], payload: bytes) -> None:
        self._fit = FittedLinear.restore(state, payload)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


class Squared(Regressor, LinearModel):
    _is_logistic = False

    def predict(self, X: Any, offset: Any = None) -> Floats:
        return self._scores(X, offset)

    @property
    def coef_(self) -> Floats:
        return self._linear.coefficients

    @property
    def intercept_(self) -> float:
        return float(self._linear.path.intercepts[self._linear.chosen])


class Logistic(ClassifierMixin, LinearModel):
    _is_logistic = True

    def decision_function(self, X: Any, offset: Any = None) -> Floats:
        """The log-odds of the second class."""
        return self._scores(X, offset)

    def predict(self, X: Any, offset: Any = None) -> NDArray[Any]:
        return np.asarray(self.classes_[(self._scores(X, offset) > 0).astype(np.intp)])

    def predict_proba(self, X: Any, offset: Any = None) -> Floats:
        return np.asarray(expit(np.outer(self._scores(X, offset), [-1, 1])))

    def predict_log_proba(self, X: Any, offset: Any = None) -> Floats:
        return np.asarray(log_expit(np.outer(self._scores(X, offset), [-1, 1])))

    @property
    def classes_(self) -> NDArray[Any]:
        return np.asarray(self._linear.classes)

    @property
    def coef_(self) -> Floats:
        """One row, as in scikit-learn's classifiers."""
        return self._linear.coefficients[None]

    @property
    def intercept_(self) -> Floats:
        return self._linear.path.intercepts[[self._linear.chosen]]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class AtOnePenalty(LinearModel):
    def __init__(
        self,
        alpha: float = 0.01,
        *,
        l1_ratio: float = 0.5,
        penalty_factor: Any = None,
        fit_intercept: bool = True,
        standardize: bool = True,
        relax: bool = False,
        tol: float = 1e-6,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.relax = relax
        self.tol = tol
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> Self:
        """`offset` is added to each row's linear score, with no coefficient."""
        options, n_threads = read_options(vars(self)), arguments.thread_count(self.n_jobs)
        problem = Problem.read(X, y, sample_weight, offset, self._is_logistic)
        centres, ((path,),) = problem.solve(options, self.penalty_factor, [], n_threads)
        self._fit = FittedLinear(
            problem.encoding,
            problem.term_means(centres, options),
            problem.classes,
            offset is not None,
            options.l1_ratios[0],
            path,
            0,
            {},
        )
        return self


class CrossValidated(LinearModel):
    def __init__(
        self,
        *,
        l1_ratio: float | Sequence[float] = 0.5,
        alphas: int | Sequence[float] | Floats = 100,
        eps: float = 1e-3,
        cv: Any = None,
        rule: str = "min",
        keep_predictions: bool = False,
        penalty_factor: Any = None,
        fit_intercept: bool = True,
        standardize: bool = True,
        relax: bool = False,
        tol: float = 1e-6,
        random_state: arguments.RandomState = None,
        n_jobs: int | None = None,
    ) -> None:
        self.l1_ratio = l1_ratio
        self.alphas = alphas
        self.eps = eps
        self.cv = cv
        self.rule = rule
        self.keep_predictions = keep_predictions
        self.penalty_factor = penalty_factor
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.relax = relax
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, groups: Any = None
    ) -> Self:
        """`offset` is added to each row's linear score. No fold splits one of the `groups`."""
        options, n_threads = read_options(vars(self), True), arguments.thread_count(self.n_jobs)
        rule = arguments.choice("rule", self.rule, ("min", "1se"))
        keeps = arguments.flag("keep_predictions", self.keep_predictions)
        leaves_one_out = isinstance(self.cv, str) and arguments.choice("cv", self.cv, ["loo"])
        if leaves_one_out and (groups is not None or options.relax):
            raise ValueError('cv="loo" cannot allow for groups or for relax=True. Use folds.')
        problem = Problem.read(X, y, sample_weight, offset, self._is_logistic)
        if np.count_nonzero(problem.weights) < 2:
            raise ValueError(
                "Cross-validation needs at least two rows; X has 1 sample with weight."
            )
        folds = [] if leaves_one_out else make_folds(problem, self.cv, groups, self.random_state)
        centres, paths = problem.solve(options, self.penalty_factor, folds, n_threads)
        if leaves_one_out:
            curves, scores = left_out_curves(problem, paths, self.penalty_factor, options)
        else:
            curves = fold_curves(problem, paths, folds)
        ratio, positions = curves.choose()

        scaling = problem.scaling(options)
        unit = 1.0 if scaling is None else scaling.scale
        with np.errstate(over="ignore"):
            validation = {
                "l1_ratios": np.array(options.l1_ratios),
                "grids": np.array([group[0].alphas for group in paths]),
                "losses": curves.losses * unit * unit,
                "std_errors": curves.std_errors * unit * unit,
                "choice": np.array([ratio, positions["min"], positions["1se"]]),
            }
        if keeps:
            kept = scores[ratio] if leaves_one_out else fold_scores(problem, paths[ratio], folds)
            kept = kept[:, positions[rule]].copy()
            validation["predictions"] = expit(kept) if self._is_logistic else kept
        self._fit = FittedLinear(
            problem.encoding,
            problem.term_means(centres, options),
            problem.classes,
            offset is not None,
            options.l1_ratios[ratio],
            paths[ratio][0],
            positions[rule],
            validation,
        )
        return self

    @property
    def alphas_(self) -> Floats:
        return self._linear.path.alphas

    @property
    def alpha_min_(self) -> float:
        return float(self.alphas_[self._linear.validation["choice"][1]])

    @property
    def alpha_1se_(self) -> float:
        return float(self.alphas_[self._linear.validation["choice"][2]])

    @property
    def path_(self) -> SolutionPath:
        """The path on all rows, at `l1_ratio_`."""
        fit = self._linear
        return SolutionPath(fit.path, fit.encoding, len(fit.means))

    @property
    def cv_table_(self) -> pl.DataFrame:
        """`l1_ratio`, `alpha`, the held-out `loss`, its `std_error`, and which was `chosen`."""
        found = self._linear.validation
        chosen = np.zeros(found["grids"].shape, bool)
        chosen[found["choice"][0], self._linear.chosen] = True
        columns = {
            "l1_ratio": np.repeat(found["l1_ratios"], len(self.alphas_)),
            "alpha": found["grids"],
            "loss": found["losses"],
            "std_error": found["std_errors"],
            "chosen": chosen,
        }
        return pl.DataFrame({name: values.ravel() for name, values in columns.items()})

    @property
    def cv_predictions_(self) -> Floats:
        """Each row's out-of-fold prediction at `alpha_`; for classes, the second one's chance."""
        if "predictions" not in self._linear.validation:
            raise AttributeError("Fit with keep_predictions=True to keep out-of-fold predictions.")
        return self._linear.validation["predictions"]

    def plot(self) -> Any:
        """An Altair chart of the held-out loss. `path_.plot()` shows the coefficients."""
        from groves.report.linear import validation_chart

        loss = "log loss" if self._is_logistic else "mean squared error"
        return validation_chart(self.cv_table_, f"Held-out {loss}")
