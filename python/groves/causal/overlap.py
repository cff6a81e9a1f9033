"""Whether the rows whose effect is wanted have counterparts in the other arm.

A row has none if it lies beyond that arm's range, on one term or on a score that combines them.
With many columns some combination parts any two samples, so the score uses only a few.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from groves.causal.arms import Arm, Arms
from groves.causal.least_squares import Basis
from groves.data.vectors import Floats

# The arms do not overlap if this share of the target lies this many of the other arm's standard
# deviations beyond its range. The second margin also defines the share that is reported.
_MARGINS = np.array([0.0, 0.25, 2.0])
_SHARES = np.array([0.9, 0.25, 0.05])
_POOR_SHARE = 0.05
# The chance that identical arms show rows outside on any column.
_FALSE_ALARM = 0.01
_MAX_SCORE_TERMS = 100
_ROWS_PER_SCORE_TERM = 20


@dataclass(frozen=True)
class Overlap:
    # "good", "poor" or "none".
    verdict: str
    share_outside: float
    # The term on which that is so, or None for the score.
    term: str | None


def linear_score(arms: Arms) -> Floats:
    """The least-squares prediction of the treatment from the terms that differ most.

    Where one arm is much narrower, the distance from its mean counts too: it may sit in a gap.
    """
    smaller, shifts = min(len(arm.rows) for arm in arms.both), arms.distances
    limit = min(max(smaller // _ROWS_PER_SCORE_TERM, 3), _MAX_SCORE_TERMS)
    logs = np.log(arms.moments.variances + 1e-12)
    stretches = np.abs(logs[1] - logs[0]) / (math.sqrt(2) * arms.noise)
    threshold = math.sqrt(2 * math.log(2 * len(shifts)))
    n_shifted = len(shifts) if len(shifts) <= limit else max(np.sum(shifts > threshold), 1)
    stretched = np.flatnonzero((stretches > 2 * threshold) & ~arms.terms.is_binary)
    stretched = stretched[np.argsort(-stretches[stretched])[: max(limit // 3, 1)]]
    shifted = np.union1d(np.argsort(-shifts)[: min(n_shifted, limit)], stretched)
    centres = arms.moments.means[logs[:, stretched].argmin(axis=0), stretched]
    columns = np.hstack([arms.candidates(shifted), np.abs(arms.candidates(stretched) - centres)])
    treatment = arms.study.treatment.values
    return treatment - Basis.fit(columns, arms.even_weights).residuals(treatment)


def assess(arms: Arms, scores: Floats, target: Floats) -> Overlap:
    """`scores` has a column for each score, and `target` is each row's share of the estimand."""
    n_terms, own_scores = len(arms.terms.names), [arm.of(scores) for arm in arms.both]
    shares = np.zeros((len(_MARGINS), n_terms + scores.shape[1]))
    own_terms = list(arms.own_terms.values())
    for blocks, part in ((own_terms, shares[:, :n_terms]), (own_scores, shares[:, n_terms:])):
        for arm in arms.both:
            if target[arm.rows].any():
                part += _shares_outside(arms, arm, blocks, target, shares.shape[1])
    severities = (shares / _SHARES[:, None]).max(axis=0)
    is_none = severities.max() > 1
    # A term that accounts for it says more to the reader than the score does.
    is_cause = severities > 1 if is_none else shares[1] > _POOR_SHARE
    by_term = shares[1, :n_terms] * is_cause[:n_terms] + is_cause[:n_terms]
    worst = int(
        by_term.argmax() if by_term.any() else (severities if is_none else shares[1]).argmax()
    )
    share = float(shares[0 if shares[0, worst] > _SHARES[0] else 1 :, worst].max())
    verdict = "none" if is_none else "poor" if is_cause.any() else "good"
    term = arms.terms.names[worst] if worst < n_terms and share > 0 else None
    return Overlap(verdict, min(share, 1.0), term)


def assess_trimmed(arms: Arms, scores: Floats, target: Floats) -> Overlap:
    """For a target that keeps to where the arms meet, which they may do only at a boundary."""
    whole = assess(arms, scores, arms.even_weights / 2)
    return whole if whole.share_outside > _SHARES[0] else assess(arms, scores, target)


def _shares_outside(
    arms: Arms, arm: Arm, blocks: list[Floats], target: Floats, n_tests: int
) -> Floats:
    """A row per margin. Columns on which chance explains the rows outside count as zero."""
    own, other = blocks[arm.index], blocks[1 - arm.index]
    # The allowance keeps rounding from parting equal rows.
    low, high = other.min(axis=0) - 1e-9, other.max(axis=0) + 1e-9
    outside = ((own < low) | (own > high)).sum(axis=0, dtype=np.int32) / len(own)
    alarm = math.log(_FALSE_ALARM / n_tests)
    suspects = np.flatnonzero(_log_chances(outside, len(own), len(other)) < alarm)
    own, spreads = own[:, suspects], other[:, suspects].std(axis=0)
    distances = np.maximum(low[suspects] - own, own - high[suspects])
    shares = np.zeros((len(_MARGINS), len(low)))
    shares[:, suspects] = [target[arm.rows] @ (distances > margin * spreads) for margin in _MARGINS]
    if (clusters := arms.study.clusters) is not None:
        counts = [len(np.unique(clusters[one.rows])) for one in (arm, arms.both[1 - arm.index])]
        # Where whole clusters are assigned, a few of them lie outside by chance.
        if sum(counts) == len(np.unique(clusters)):
            shares[1:] *= _log_chances(outside, *counts) < alarm
    return shares


def _log_chances(shares: Floats, n_own: int, n_other: int) -> Floats:
    """That this much of one arm fills the two ends of the pooled order, if the arms are alike."""
    counts, n_all = shares * n_own, n_own + n_other
    own = gammaln(n_own + 1) - gammaln(n_own - counts + 1)
    return np.asarray(np.log1p(counts) + own - gammaln(n_all + 1) + gammaln(n_all - counts + 1))
