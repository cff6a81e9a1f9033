"""Reads a study of two arms."""

from typing import Any

from groves import arguments
from groves.causal.arms import Arms
from groves.causal.cohort import Cohort
from groves.causal.copies import refuse_copied_terms
from groves.causal.small_levels import comparable
from groves.data.study import Roles, read_study


def read_arms(
    data: Any, roles: Roles, expand: object = False, needs_covariates: bool = True
) -> Arms:
    expands = arguments.flag("expand", expand)
    study = read_study(data, roles, needs_covariates)
    if not study.treatment.has_arms:
        raise ValueError(
            f"The {study.treatment} has more than two values, and this method compares two arms. "
            "Keep the rows of two, or use double_ml for a dose."
        )
    arms = Arms.of(Cohort.prepare(study, expands))
    refuse_copied_terms(arms.study, arms.terms, arms.moments.explained(arms.share))
    return arms


def read_comparable(data: Any, roles: Roles, estimand: str, expand: object) -> Arms:
    """For an estimator that adjusts."""
    return comparable(read_arms(data, roles, expand), estimand)
