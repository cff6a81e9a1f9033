from typing import Any

from groves.linear.base import AtOnePenalty, CrossValidated, Logistic, Squared


class ElasticNet(Squared, AtOnePenalty):
    """Ridge, lasso or elastic net at one penalty, with scikit-learn's objective:

        mean((y − b − Xβ)²) / 2 + alpha · Σ factor · (l1_ratio·|β| + (1 − l1_ratio)·β² / 2)

    Takes polars or pandas frames, NumPy arrays and SciPy sparse matrices. Categories and missing
    values become indicator columns, which `coef_table_` names.

    Parameters
    ----------
    alpha : float
        The strength of the penalty; 0 for none.
    l1_ratio : float
        0 for ridge, 1 for the lasso.
    penalty_factor : list or dict, optional
        One factor per column, or factors by column name. 0 leaves a column unpenalised.
    fit_intercept : bool
    standardize : bool
        Whether the penalty applies to standardised columns. `coef_` is in the input's units.
    relax : bool
        Whether to refit the selected terms without the L1 part of the penalty.
    tol : float
        How far the objective may be above its minimum, as a share of it.
    n_jobs : int or None
        Threads; all cores by default.

    Attributes
    ----------
    coef_, intercept_, coef_table_, alpha_, kkt_residual_
    """

    __module__ = "groves"

    # Only the default penalty differs from the classifier's, for which 1 would zero every term.
    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        penalty_factor: Any = None,
        fit_intercept: bool = True,
        standardize: bool = True,
        relax: bool = False,
        tol: float = 1e-6,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            alpha,
            l1_ratio=l1_ratio,
            penalty_factor=penalty_factor,
            fit_intercept=fit_intercept,
            standardize=standardize,
            relax=relax,
            tol=tol,
            n_jobs=n_jobs,
        )


class ElasticNetCV(Squared, CrossValidated):
    """`ElasticNet` with its penalty chosen by cross-validation. Each fold standardises by itself.

    Parameters
    ----------
    l1_ratio : float or list of float
        With a list, the best is chosen too.
    alphas : int or list of float
        The penalties, or how many to try from the largest useful one down to `eps` times it.
    cv : None, int, splitter, list of splits, or "loo"
        None is ten shuffled folds, and "loo" approximate leave-one-out from a single path.
        The rest mean what they do in scikit-learn.
    rule : "min" or "1se"
        The least loss, or the largest penalty within one standard error of it.
    keep_predictions : bool
        Whether to keep `cv_predictions_`.
    random_state : int, generator or None
        Shuffles the default folds.
    penalty_factor, fit_intercept, standardize, relax, tol, n_jobs
        As in `ElasticNet`.

    Attributes
    ----------
    alpha_, alpha_min_, alpha_1se_, alphas_, l1_ratio_, cv_table_, path_, cv_predictions_
        And those of `ElasticNet`.
    """

    __module__ = "groves"


class LogisticNet(Logistic, AtOnePenalty):
    """Penalised logistic regression for two classes: `ElasticNet` with the mean log loss."""

    __module__ = "groves"


class LogisticNetCV(Logistic, CrossValidated):
    """`LogisticNet` with its penalty chosen as in `ElasticNetCV`, on stratified folds."""

    __module__ = "groves"
