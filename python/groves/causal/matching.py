"""Nearest-neighbour matching on the log-odds of treatment."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from groves import arguments
from groves._core import match_pools
from groves.causal.arms import ESTIMANDS, Arm, Arms, UnsuitableError
from groves.causal.conclusion import Estimate, conclude
from groves.causal.diagnostics import propensity_counts
from groves.causal.effect import CausalEffect
from groves.causal.least_squares import Basis
from groves.causal.propensity import Propensity
from groves.causal.propensity_models import read_model
from groves.causal.reading import read_comparable
from groves.causal.tilting import Tilt
from groves.data.study import Roles
from groves.data.term_matrix import take_rows
from groves.data.treatment import MIN_ARM, Level
from groves.data.vectors import Floats
from groves.progress import Progress
from groves.reportable import recorded

_MAX_RATIO = 100
# Log-odds closer than this differ only by the rounding of their fit, and are tied.
_RESOLUTION = 1e-10
_MAX_KNOTS = 12


@dataclass(frozen=True)
class Rule:
    ratio: int = 1
    # In standard deviations of the log-odds.
    caliper: float | None = None
    replaces: bool = True


@recorded
def propensity_matching(
    data: Any,
    *,
    outcome: str,
    treatment: str,
    covariates: Collection[str] | None = None,
    estimand: str = "att",
    ratio: int = 1,
    caliper: float | None = None,
    replace: bool = True,
    propensity: str = "logistic",
    expand: bool = False,
    treated: Level | None = None,
    clusters: str | None = None,
    random_state: arguments.RandomState = None,
    n_jobs: int | None = None,
    progress: Progress = "auto",
) -> CausalEffect:
    """The effect of a two-armed `treatment`, from each row's nearest rows of the other arm.

    Equally near rows share the weight. The standard error allows for rows that are used many
    times, and for the propensity being estimated (Abadie and Imbens, 2006 and 2016).

    Parameters
    ----------
    ratio : int
        Matches per row.
    caliper : float, optional
        The greatest distance of a match, in standard deviations of the log-odds; 0.2 is usual.
        Rows with no match are left out of the estimand, and counted in the result.
    replace : bool
        Whether a row may be the match of several. If not, the hardest to match choose first.

    The other arguments are those of `propensity_weighting`.
    """
    arguments.choice("estimand", estimand, ESTIMANDS)
    rule = Rule(
        arguments.whole_number("ratio", ratio, 1, _MAX_RATIO),
        None if caliper is None else arguments.number("caliper", caliper, 0, 1e6),
        arguments.flag("replace", replace),
    )
    if estimand == "ate" and not rule.replaces:
        raise ValueError(
            "estimand='ate' matches both arms to each other, so it needs replace=True."
        )
    model = read_model(propensity, random_state, n_jobs, progress)
    arms = read_comparable(
        data, Roles(outcome, treatment, covariates, treated, clusters), estimand, expand
    )
    return match_arms(model(arms, estimand), estimand, rule)


def match_arms(propensity: Propensity, estimand: str, rule: Rule) -> CausalEffect:
    arms, scores = propensity.arms, propensity.log_odds
    if arms.study.sample_weights is not None:
        raise UnsuitableError("Matching takes no sample weights.")
    is_matched, uses = np.zeros(len(scores), bool), np.zeros(len(scores))
    donors, n_wanted = arms.to_adjust(estimand), int(np.count_nonzero(arms.target(estimand)))
    for arm in donors:
        seekers = arms.both[arm.sign < 0].rows
        is_matched[seekers], uses[arm.rows] = _match(arms, scores, seekers, arm, rule)
    n_matched = int(is_matched.sum())
    if n_matched < MIN_ARM:
        raise UnsuitableError(
            f"Only {n_matched} of {n_wanted:,} rows have a match within caliper={rule.caliper:g}, "
            "so the arms do not overlap."
        )
    target, weights = is_matched / n_matched, (is_matched + uses) / n_matched
    signs = np.where(arms.is_treated, 1.0, -1.0)
    value = float((signs * weights) @ arms.outcomes)

    # Each row's error about its arm's mean at its score, and the effect at that score.
    errors, effects, bias = np.zeros(len(scores)), np.zeros(len(scores)), 0.0
    for arm in arms.both:
        rows = arm.rows[weights[arm.rows] > 0]
        predictions, errors[rows] = _smooth(arms, scores, rows)
        effects += arm.sign * predictions
        # Matches that are far apart in score differ in their expected outcomes too.
        bias += arm.sign * float(weights[rows] @ predictions[rows] - target @ predictions)
    influences = signs * weights * errors + target * (effects - target @ effects)
    # Matches move with the propensity as inverse weights would, though not smoothly.
    slopes = signs * weights * errors * Tilt.of(arms, scores, estimand, 0.0).slopes
    estimate = Estimate(
        value=value,
        influences=influences + propensity.influences(slopes),
        weights=weights,
        target=target,
        is_trimmed=n_matched < n_wanted,
        loadings=weights,
        bias=bias,
        held_out_scores=propensity.held_out_scores,
        figures={"n_unmatched": n_wanted - n_matched}
        | propensity_counts(propensity.chances, propensity.chances)
        | propensity.figures,
        columns={"propensity": propensity.chances, "raw_propensity": propensity.chances},
    )
    name = "matching" if propensity.held_out_scores is None else "groves_matching"
    return conclude(arms, name, estimand, estimate)


def _match(
    arms: Arms, scores: Floats, seekers: NDArray[np.intp], donors: Arm, rule: Rule
) -> tuple[NDArray[np.bool_], Floats]:
    """Which seekers found a match, and how many seekers' worth each donor stands for."""
    needed = rule.ratio * (1 if rule.replaces or rule.caliper is not None else len(seekers))
    if len(donors.rows) < needed:
        raise UnsuitableError(
            f"ratio={rule.ratio} with replace={rule.replaces} needs {needed:,} {donors.name} rows, "
            f"and there are {len(donors.rows):,}."
        )
    spread = math.sqrt(np.mean([scores[arm.rows].var(ddof=1) for arm in arms.both]))
    caliper = math.inf if rule.caliper is None else rule.caliper * spread
    # The core serves the highest scores first, and controls are hardest to match at the lowest.
    seeking, seeker_pools = _pools(-donors.sign * scores[seekers])
    offered, donor_pools = _pools(-donors.sign * scores[donors.rows])
    left, right, amounts = match_pools(
        seeking, offered, rule.ratio, caliper, rule.replaces, _RESOLUTION
    )
    found = np.bincount(left, amounts, len(seeking[0]))
    uses = np.bincount(right, amounts / found[left] * seeking[1][left], len(offered[0]))
    return (found > 0)[seeker_pools], (uses / offered[1])[donor_pools]


def _pools(scores: Floats) -> tuple[tuple[Floats, Floats], NDArray[np.intp]]:
    """The distinct scores with their counts, and each row's position among them."""
    distinct, positions = np.unique(scores, return_inverse=True)
    is_first = np.diff(distinct, prepend=-np.inf) > _RESOLUTION
    pools = (np.cumsum(is_first) - 1)[positions]
    return (distinct[is_first], np.bincount(pools).astype(np.float64)), pools


def _smooth(arms: Arms, scores: Floats, rows: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """A linear spline of these rows' outcomes in the score: its values, and their errors."""
    n_knots = min(round(len(rows) ** (1 / 3) / 1.5), _MAX_KNOTS)
    knots = np.quantile(scores[rows], np.arange(n_knots) / n_knots)
    floors = np.append(-np.inf, knots[1:])[: len(rows) // 4, None]
    columns = np.maximum(scores.round(9), floors.round(9)).T
    basis, outcomes = Basis.fit(take_rows(columns, rows), np.ones(len(rows))), arms.outcomes[rows]
    clusters = None if arms.study.clusters is None else arms.study.clusters[rows]
    return basis.predict(outcomes, columns), basis.errors(outcomes, clusters)
