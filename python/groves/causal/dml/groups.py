"""An effect within each group of rows."""

import math
from dataclasses import replace

import numpy as np
import polars as pl
from scipy import sparse

from groves.causal.dml.evidence import Evidence
from groves.causal.dml.instruments import FirstStage
from groves.causal.dml.joint import JointEffects, correlations_of
from groves.causal.inference import Inference, covariance, pool
from groves.data.strata import Strata
from groves.data.treatment import MIN_ARM

_UNKNOWN = Inference(math.nan, math.inf, None)


def group_effects(evidence: Evidence, strata: Strata, title: str) -> JointEffects:
    """The estimand's own score, solved on each group's rows."""
    codes = strata.codes
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    inferences, influences = [], np.zeros(len(codes))
    for rows in members:
        found = _within(evidence, rows)
        if math.isfinite(found.std_error):
            influences[rows] = evidence.splits[0].of(rows).influences
        unit = evidence.unit
        inferences.append(
            replace(found, estimate=found.estimate * unit, std_error=found.std_error * unit)
        )
    by_group = sparse.csr_array((influences, codes, np.arange(len(codes) + 1)))
    labels = {"group": strata.labels, "n_rows": list(map(len, members))}
    return JointEffects(
        title=title,
        labels=pl.DataFrame(labels | ({} if strata.centres is None else {"value": strata.centres})),
        inferences=inferences,
        correlations=correlations_of(covariance(by_group, evidence.ways)),
    )


def _within(evidence: Evidence, rows: np.ndarray) -> Inference:
    """A group needs both arms and several clusters: a model alone says nothing of its own error."""
    ways = tuple(way[rows] for way in evidence.ways)
    splits = [score.of(rows) for score in evidence.splits]
    n_treated = len(rows) // 2 if evidence.arms is None else int(evidence.arms[rows].sum())
    if min(n_treated, len(rows) - n_treated) < MIN_ARM or any(np.ptp(way) == 0 for way in ways):
        return _UNKNOWN
    splits = [replace(score, weights=score.weights / score.weights.sum()) for score in splits]
    if not all(score.weights @ score.slope for score in splits):
        return _UNKNOWN
    if evidence.first_stage is not None and FirstStage.of(splits, ways).is_weak:
        return _UNKNOWN
    return pool([score.solve(ways) for score in splits])
