"""Categories of many levels, of which some hold few rows of an arm, or none."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from groves.causal.arms import Arms, LeftOut
from groves.causal.cohort import Cohort
from groves.causal.inference import Ways
from groves.data.feature import MANY_LEVELS
from groves.data.study import Codes
from groves.data.vectors import Floats

# Shares of the target in levels that the other arm lacks. Up to the first they are left out on
# suspicion alone. Past chance by the second, they are a lack of overlap and are reported so.
_FEW, _MAX_EXCESS = 0.1, 0.25
# In standard errors.
_CONFOUNDS = 1.5
# In each arm. With fewer, the levels are too small to compare within.
_MIN_LEFT = 50
# With no more rows of an arm than this, a level's residuals say too little of its noise.
_SMALL = 3


def comparable(arms: Arms, estimand: str) -> Arms:
    """Without the target's rows whose level the other arm lacks, if levels sway the outcome.

    Such a level's own effect cannot be told from the treatment's. It is no average level either,
    if levels sway the treatment too, so to fill in the mean would bias the estimate.
    """
    is_alone, names = np.zeros(len(arms.weights), bool), []
    if not (many := _many(arms)):
        return arms
    target = arms.weights if estimand == "ato" else arms.target(estimand)
    for source, codes in many.items():
        _refuse_clusters(arms, source, codes)
        is_lone = _lone(arms, source, codes, target)
        if (
            is_lone is not None
            and np.bincount(arms.is_treated, ~(is_alone | is_lone)).min() >= _MIN_LEFT
        ):
            is_alone |= is_lone
            names.append(arms.study.covariates.names[source])
    if not is_alone.any():
        return arms
    kept = arms.kept.copy()
    kept[kept] = ~is_alone
    # Overlap weights never meant to cover such rows.
    share = 0.0 if estimand == "ato" else float(target @ is_alone)
    left_out = LeftOut(int(is_alone.sum()), share, names[0])
    expands = bool((arms.terms.sources < 0).any())
    cohort = Cohort.prepare(arms.study.rows(np.flatnonzero(~is_alone)), expands)
    return replace(Arms.of(cohort), kept=kept, left_out=left_out)


def ways_of(arms: Arms) -> Ways:
    """The study's clusters, and each small level as one: its rows share the error of its fit."""
    ways, most = arms.study.ways, 0
    for codes in _many(arms).values():
        counts = [np.bincount(codes[arm.rows], minlength=codes.max() + 1) for arm in arms.both]
        is_small = ((np.minimum(*counts) <= _SMALL) & (np.minimum(*counts) > 0))[codes] & (
            codes > 0
        )
        if (n_rows := int(is_small.sum())) > most:
            way = np.where(is_small, codes, codes.max() + 1 + np.arange(len(codes)))
            ways, most = (*arms.study.ways, way), n_rows
    return ways


def _many(arms: Arms) -> dict[int, Codes]:
    sources = [at for at, terms in arms.terms.of_categories.items() if len(terms) > MANY_LEVELS]
    return {source: arms.categories[source] for source in sources}


def _refuse_clusters(arms: Arms, source: int, codes: Codes) -> None:
    """Fitted levels would absorb the noise of the clusters, which is all that the effect has."""
    if (clusters := arms.study.clusters) is None:
        return
    labels, some = 2 * clusters + arms.is_treated, np.zeros(codes.max() + 1, np.intp)
    some[codes] = labels
    if ((some[codes] == labels) | (codes == 0)).all():
        raise ValueError(
            f"Each level of covariate {arms.study.covariates.names[source]!r} lies in one cluster "
            f"of {arms.study.roles.clusters!r} and determines the {arms.study.treatment}. Remove "
            "it from the covariates."
        )


def _lone(arms: Arms, source: int, codes: Codes, target: Floats) -> NDArray[np.bool_] | None:
    """The rows to leave out for this category, if any."""
    # A level seen once has the code of a missing one.
    is_single = (codes == 0) & pl.Series(
        arms.study.covariates.values[source]
    ).is_not_null().to_numpy()
    sizes, treated = np.bincount(codes), np.bincount(codes, arms.is_treated)
    is_pure = (treated % np.maximum(sizes, 1) == 0)[codes] & (codes > 0)
    is_lone = (is_pure | is_single) & (target > 0)
    is_identifier = is_single.mean() > 0.5
    if is_identifier or not is_lone.any():
        return None
    if not np.isin(arms.terms.of_categories[source], arms.candidates.for_outcome).all():
        return None
    # A row is alone by chance if all others of its level share its arm.
    rate = arms.is_treated.mean()
    chances = np.where(arms.is_treated, rate, 1 - rate) ** (sizes[codes] - 1)
    share, expected = target @ is_lone, target @ np.where(codes > 0, chances, is_single)
    if share - expected >= _MAX_EXCESS * (1 - expected):
        return None
    return is_lone if share <= _FEW or _confounds(arms, codes) else None


def _confounds(arms: Arms, codes: Codes) -> bool:
    """Whether a row's residual goes with the treatment of the others in its level."""
    residuals = arms.weights * arms.candidates.outcome_lasso[1]
    doses = arms.weights * (arms.is_treated - arms.share)
    sums = [
        np.bincount(codes, one)[1:] for one in (residuals, doses, residuals * doses, arms.weights)
    ]
    pairs = (sums[0] * sums[1] - sums[2]) / sums[3]
    return bool(abs(pairs.sum()) > _CONFOUNDS * np.linalg.norm(pairs))
