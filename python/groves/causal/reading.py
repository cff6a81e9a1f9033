"""Reads a study of two arms, and keeps the rows that its covariates leave comparable."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from groves import arguments
from groves.causal import selection
from groves.causal.arms import Arms
from groves.causal.cohort import Cohort
from groves.causal.copies import refuse_copied_terms
from groves.data.study import Roles, read_study

# Past chance, a larger share of rows without counterparts is a lack of overlap, and reported so.
_MAX_EXCESS = 0.25
# In each arm. With fewer, the levels are too small to compare within.
_MIN_LEFT = 50


def read_arms(data: Any, roles: Roles, estimand: str | None, expand: object = False) -> Arms:
    """`estimand` is None where nothing is adjusted for, and then there may be no covariates."""
    expands = arguments.flag("expand", expand)
    study = read_study(data, roles, estimand is not None)
    if not study.treatment.has_arms:
        raise ValueError(
            f"The {study.treatment} has more than two values, and this method compares two arms. "
            "Keep the rows of two, or use double_ml for a dose."
        )
    arms = Arms.of(Cohort.prepare(study, expands))
    refuse_copied_terms(arms.study, arms.terms, arms.moments.explained(arms.share))
    if estimand in (None, "ato") or not (is_alone := _alone(arms, estimand)).any():
        return arms
    kept = arms.kept.copy()
    kept[kept] = ~is_alone
    cohort = Cohort.prepare(arms.study.rows(np.flatnonzero(~is_alone)))
    return replace(Arms.of(cohort), kept=kept, n_alone=int(is_alone.sum()))


def _alone(arms: Arms, estimand: str) -> NDArray[np.bool_]:
    """The target's rows in rare levels that the other arm lacks, where levels sway the outcome.

    Such a level's own effect cannot be told from the treatment's. It is no average level either,
    if levels sway the treatment too, so to fill in the mean would bias the estimate.
    """
    columns, is_alone = arms.terms.columns, np.zeros(len(arms.weights), bool)
    if not columns.n_levels:
        return is_alone
    target, indices = arms.target(estimand), arms.is_treated.astype(np.intp)
    residuals = arms.within_arms(arms.outcomes)
    for category in range(len(columns.codes)):
        levels = columns.columns(columns.n_dense + np.flatnonzero(columns.owners == category))
        if not selection.explains(levels, residuals, arms.weights):
            continue
        sizes = np.ones(len(target)) @ levels
        is_lone = (levels @ (arms.study.treatment.values @ levels % sizes == 0) > 0) & (target > 0)
        # A row is alone by chance if all others of its level share its arm.
        odds = [levels @ np.mean(indices == arm) ** (sizes - 1) for arm in (0, 1)]
        expected = target @ np.choose(indices, odds)
        n_left = np.bincount(indices, ~(is_alone | is_lone), 2).min()
        if target @ is_lone - expected < _MAX_EXCESS * (1 - expected) and n_left >= _MIN_LEFT:
            is_alone |= is_lone
    return is_alone
