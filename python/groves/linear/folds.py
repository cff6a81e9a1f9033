"""The folds of cross-validation, from anything that scikit-learn accepts as `cv`."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from groves import arguments
from groves.data.classes import read_groups
from groves.data.folds import deal_folds, other_rows
from groves.linear.engine import Fold
from groves.linear.problem import Problem

_DEFAULT_FOLDS = 10


def make_folds(
    problem: Problem, cv: Any, groups: Any, random_state: arguments.RandomState
) -> list[Fold]:
    n_rows, is_logistic = len(problem.target), problem.classes is not None
    if cv is None and groups is None:
        folds = _shuffled(problem, arguments.seed(random_state))
    else:
        from sklearn.model_selection import check_cv

        codes = None if groups is None else read_groups(groups, n_rows)
        if isinstance(cv, Integral):
            arguments.whole_number("cv", cv, 2, max(2, n_rows))
        if cv is None or isinstance(cv, Integral):
            cv = _counted(problem, cv, codes)
        splits = cv
        if not arguments.is_list(cv):
            splitter = check_cv(cv, problem.target, classifier=is_logistic)
            splits = splitter.split(np.empty((n_rows, 0)), problem.target, codes)
        folds = [read_fold(split, n_rows) for split in splits]
    folds = [fold for fold in folds if problem.weights[fold[1]].any()]
    if not folds:
        raise ValueError("cv gives no fold with held-out rows.")
    _require_training_rows(problem, folds)
    return folds


def _shuffled(problem: Problem, seed: int) -> list[Fold]:
    rows = np.flatnonzero(problem.weights).astype(np.uint32)
    strata = None if problem.classes is None else problem.target[rows]
    return [(None, rows[fold]) for fold in deal_folds(len(rows), _DEFAULT_FOLDS, seed, strata)]


def _counted(problem: Problem, cv: Any, codes: NDArray[np.intp] | None) -> Any:
    """scikit-learn's folds, where it can make that many."""
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

    n_rows, is_logistic = len(problem.target), problem.classes is not None
    n_units = n_rows if codes is None else int(codes.max()) + 1
    n_folds = min(_DEFAULT_FOLDS, max(2, n_units)) if cv is None else int(cv)
    if n_units < n_folds:
        raise ValueError(f"{n_folds} folds of cv need as many groups, but groups has {n_units}.")
    if is_logistic and np.bincount(problem.target.astype(np.intp)).min() < n_folds:
        folds = deal_folds(n_rows, n_folds, 0, problem.target, codes)
        return [(other_rows(fold, n_rows), fold) for fold in folds]
    if codes is None:
        return n_folds
    return (StratifiedGroupKFold if is_logistic else GroupKFold)(n_folds)


def read_fold(split: Any, n_rows: int, argument: str = "cv") -> Fold:
    every_row = np.arange(n_rows, dtype=np.uint32)
    try:
        training, held_out = (every_row[np.asarray(rows) if len(rows) else []] for rows in split)
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            f"{argument} must give pairs of training and held-out rows: {error}"
        ) from None
    is_covered = np.zeros(n_rows, bool)
    is_covered[training] = is_covered[held_out] = True
    is_complement = len(training) + len(held_out) == n_rows and is_covered.all()
    return (None if is_complement else training), held_out


def _require_training_rows(problem: Problem, folds: list[Fold]) -> None:
    is_logistic = problem.classes is not None
    # 0 for a row of no weight, and otherwise 1 plus its class.
    kinds = (problem.weights > 0) * (1 + problem.target.astype(np.intp) if is_logistic else 1)
    totals = np.bincount(kinds, minlength=3)
    for number, (training, held_out) in enumerate(folds, 1):
        counts = np.bincount(kinds[held_out if training is None else training], minlength=3)
        counts = (totals - counts if training is None else counts)[1:]
        if counts.sum() <= 0:
            raise ValueError(f"Fold {number} of cv has no training row with weight.")
        if is_logistic and counts.min() <= 0:
            raise ValueError(
                f"Fold {number} of cv trains on only one class. "
                f"The classes have {totals[1]:,} and {totals[2]:,} rows in all."
            )
