"""Whether the rows whose effect is wanted have counterparts in the other arm.

A row has none if it lies beyond that arm's range, on one term or on a score that combines them.
With many columns some combination parts any two samples, so the score uses only a few. Ranges miss
two cases, which have checks of their own: stray values, and categories of many small levels.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from groves.causal.arms import Arm, Arms
from groves.causal.fixed_effects import Regression
from groves.data.term_matrix import TermMatrix
from groves.data.treatment import MIN_ARM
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
# Of each arm, the most that the score is fitted to.
_SCORE_ROWS = 20_000
# A value this many standard deviations from its arm's mean may be all that stretches the range.
_STRAY = 4.5
# The quantiles between which most of an arm lies.
_BULK = (0.1, 0.9)
# The allowance that keeps rounding from parting equal rows.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Overlap:
    # "good", "poor" or "none".
    verdict: str
    share_outside: float
    # The term or category on which that is so, or None for the score.
    term: str | None


def linear_score(arms: Arms) -> Floats:
    """The least-squares prediction of the treatment from the terms that differ most.

    Where one arm is much narrower, the distance from its mean counts too: it may sit in a gap.
    """
    if not arms.terms.names:
        return np.zeros(len(arms.weights))
    smaller, shifts = min(len(arm.rows) for arm in arms.both), arms.candidates.distances
    limit = min(max(smaller // _ROWS_PER_SCORE_TERM, 3), _MAX_SCORE_TERMS)
    logs = np.log(arms.moments.variances + 1e-12)
    stretches = np.abs(logs[1] - logs[0]) / (math.sqrt(2) * arms.noise)
    threshold = math.sqrt(2 * math.log(2 * len(shifts)))
    n_shifted = len(shifts) if len(shifts) <= limit else max(np.sum(shifts > threshold), 1)
    stretched = np.flatnonzero((stretches > 2 * threshold) & ~arms.terms.is_binary)
    stretched = stretched[np.argsort(-stretches[stretched])[: max(limit // 3, 1)]]
    shifted = np.union1d(np.argsort(-shifts)[: min(n_shifted, limit)], stretched)
    centres = arms.moments.means[logs[:, stretched].argmin(axis=0), stretched]
    columns = arms.candidates.take(shifted).with_dense(
        np.abs(arms.terms.matrix[:, stretched] - centres)
    )
    rows = np.concatenate([arm.rows[:: len(arm.rows) // _SCORE_ROWS + 1] for arm in arms.both])
    treatment, weights = arms.study.treatment.values[rows], arms.weights[rows]
    weights /= np.where(treatment, weights @ treatment, weights @ (1 - treatment))
    return Regression.fit(columns.rows(rows), weights).predict(treatment, columns)


def assess(arms: Arms, scores: Floats, target: Floats) -> Overlap:
    """`scores` has a column for each score, and `target` is each row's share of the estimand."""
    categories, n_tests = arms.terms.of_categories, len(arms.terms.names) + scores.shape[1]
    names = [*arms.terms.names, *(arms.study.covariates.names[source] for source in categories)]
    n_terms, alarm = len(names), math.log(_FALSE_ALARM / n_tests)
    shares = np.zeros((len(_MARGINS), n_tests + len(categories)))
    for arm in arms.both:
        if target[arm.rows].any():
            side = _Side(arms, arm, target[arm.rows], alarm)
            parts = side.on_terms(), side.on_levels(), side.on_scores(scores)
            shares += np.hstack(parts)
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
    term = names[worst] if worst < n_terms and share > 0 else None
    if verdict == "good" and arms.left_out and arms.left_out.share > _POOR_SHARE:
        return Overlap("poor", arms.left_out.share, arms.left_out.category)
    return Overlap(verdict, min(share, 1.0), term)


def assess_trimmed(arms: Arms, scores: Floats, target: Floats) -> Overlap:
    """For a target that keeps to where the arms meet, which they may do only at a boundary."""
    whole = assess(arms, scores, arms.even_weights / 2)
    return whole if whole.share_outside > _SHARES[0] else assess(arms, scores, target)


@dataclass(frozen=True)
class _Side:
    """The shares of the target that are in `arm` and have no counterpart in the other.

    They have a row per margin. Columns on which chance explains them count as zero.
    """

    arms: Arms
    arm: Arm
    # For the rows of `arm`.
    target: Floats
    # The logarithm of the chance below which a finding counts.
    alarm: float

    @property
    def other(self) -> Arm:
        return self.arms.both[1 - self.arm.index]

    @cached_property
    def n_units(self) -> tuple[int, int]:
        """What was assigned to this arm and to the other: whole clusters, or else rows."""
        if (clusters := self.arms.study.clusters) is not None:
            own, other = (len(np.unique(clusters[arm.rows])) for arm in (self.arm, self.other))
            if own + other == len(np.unique(clusters)):
                return own, other
        return len(self.arm.rows), len(self.other.rows)

    def on_scores(self, scores: Floats) -> Floats:
        other = self.other.of(scores)
        return self._beyond(self.arm.of(scores), other, other.min(axis=0), other.max(axis=0))

    def on_terms(self) -> Floats:
        """A rare level counts only if it holds much of the target, or of the other arm."""
        own, other = self.arms.own_terms[self.arm], self.arms.own_terms[self.other]
        moments = self.arms.moments
        means, variances = moments.means[self.other.index], moments.variances[self.other.index]
        is_large = (own.level_sums(self.target) > _POOR_SHARE / 2) | (means[own.n_dense :] > 0.5)
        terms = np.flatnonzero(np.append(np.ones(own.n_dense, bool), is_large))
        mine, theirs = (
            (one.columns(terms) if is_large.any() else TermMatrix(one.dense)).to_dense()
            for one in (own, other)
        )
        low, high = theirs.min(axis=0), theirs.max(axis=0)
        found = self._beyond(mine, theirs, low, high)
        reaches = np.maximum(high - means[terms], means[terms] - low)
        for at in np.flatnonzero(reaches > _STRAY * np.sqrt(variances[terms]) + _ROUNDING):
            found[:2, at] = found[:2, at].clip(self._deserted(mine[:, at], theirs[:, at]))
        shares = np.zeros((len(_MARGINS), len(means)))
        shares[:, terms] = found
        return shares

    def on_levels(self) -> Floats:
        """The rows whose level the other arm lacks, less those that chance would put there."""
        categories = self.arms.terms.of_categories
        shares, (n_own, n_other) = np.zeros((len(_MARGINS), len(categories))), self.n_units
        units_per_row = (n_own + n_other) / len(self.arms.weights)
        for position, terms in enumerate(categories.values()):
            own, other = (
                self.arms.own_terms[arm].indicators(terms) for arm in (self.arm, self.other)
            )
            in_own, in_other = (np.ones(len(one.dense)) @ one for one in (own, other))
            sizes = np.maximum((in_own + in_other) * units_per_row, 1)
            is_lone, logs = in_other == 0, sizes * math.log(n_own / (n_own + n_other))
            found, rates = sizes @ is_lone, np.geomspace(0.01, 10, 16)[:, None]
            # Chernoff's bound on the chance of finding so many.
            cumulants = np.logaddexp(np.log1p(-np.exp(logs)), logs + rates * sizes)
            if (cumulants.sum(axis=1) - rates[:, 0] * found).min() < self.alarm:
                excess = 1 - sizes @ np.exp(logs) / found
                shares[:2, position] = excess * ((self.target @ own) @ is_lone)
        return shares

    def _beyond(self, own: Floats, other: Floats, low: Floats, high: Floats) -> Floats:
        low, high = low - _ROUNDING, high + _ROUNDING
        outside = ((own < low) | (own > high)).sum(axis=0, dtype=np.int32) / len(own)
        suspects = np.flatnonzero(_log_chances(outside, len(own), len(other)) < self.alarm)
        own, spreads = own[:, suspects], other[:, suspects].std(axis=0)
        distances = np.maximum(low[suspects] - own, own - high[suspects])
        shares = np.zeros((len(_MARGINS), len(low)))
        shares[:, suspects] = [self.target @ (distances > margin * spreads) for margin in _MARGINS]
        if self.arms.study.clusters is not None:
            # Where whole clusters are assigned, a few of them lie outside by chance.
            shares[1:] *= _log_chances(outside, *self.n_units) < self.alarm
        return shares

    def _deserted(self, own: Floats, other: Floats) -> float:
        """The largest stretch of a term that holds too few rows of the other arm to make one.

        It is sought at both ends, and in the bulk of this arm, which strays may lie far beyond.
        """
        n_strays = min(MIN_ARM - 1, len(other) // 4)
        ordered, others = np.sort(own), np.sort(other)
        core = others[n_strays:-n_strays]
        margin = _MARGINS[1] * core.std() + _ROUNDING
        bulk = [ordered[math.ceil(share * len(own)) - 1] for share in _BULK]
        share, n_all = 0.0, sum(self.n_units)
        for low, high in (bulk, (-np.inf, core[0] - margin), (core[-1] + margin, np.inf)):
            n_inside, n_met = (
                int(values.searchsorted(high, "right") - values.searchsorted(low))
                for values in (ordered, others)
            )
            n_run = n_inside / len(own) * self.n_units[0]
            # A bound on the chance of such a run in the pooled order, if the arms are alike.
            places = math.log(n_all) + n_met * math.log1p(n_run)
            if n_met < MIN_ARM and places + n_run * math.log(self.n_units[0] / n_all) < self.alarm:
                share = max(share, float(self.target @ ((low <= own) & (own <= high))))
        return share


def _log_chances(shares: Floats, n_own: int, n_other: int) -> Floats:
    """That this much of one arm fills the two ends of the pooled order, if the arms are alike."""
    counts, n_all = shares * n_own, n_own + n_other
    own = gammaln(n_own + 1) - gammaln(n_own - counts + 1)
    return np.asarray(np.log1p(counts) + own - gammaln(n_all + 1) + gammaln(n_all - counts + 1))
