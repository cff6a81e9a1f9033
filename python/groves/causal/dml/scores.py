"""Estimands as scores that are linear in the effect. All is in standard units."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from groves.causal.dml.nuisance import own_arm
from groves.causal.inference import Clusters, Inference, Ways, infer
from groves.causal.least_squares import Basis
from groves.data.vectors import Floats, effective_size

# Below this first-stage F, a jackknifed score is far from normal.
_JACKKNIFED_F = 5.0


@dataclass(frozen=True, kw_only=True)
class Score:
    """Per row, ψ(θ) = `offset` − θ·`slope`. Its mean under `weights` is zero at the true effect."""

    offset: Floats
    slope: Floats
    weights: Floats
    # What multiplies the outcome in `offset`, and the outcome's error given all that was seen.
    loadings: Floats
    residuals: Floats
    # The estimand applied to `loadings` in place of the outcome's model, row by row.
    responses: Floats | None = None
    # The size of a binary outcome's event, if the variance is to allow for rare ones.
    event: float = 0.0

    @property
    def estimate(self) -> float:
        return float(self.weights @ self.offset / (self.weights @ self.slope))

    @property
    def influences(self) -> Floats:
        errors = self.offset - self.estimate * self.slope
        return np.asarray(self.weights * errors / (self.weights @ self.slope))

    def solve(self, ways: Ways) -> Inference:
        """An arm with no events shows no variance, so each is credited with one more."""
        loadings = self.weights * self.loadings / (self.weights @ self.slope)
        arms = (loadings[loadings > 0], loadings[loadings < 0]) if self.event else ()
        unseen = self.event * math.sqrt(sum(np.mean(arm**2) for arm in arms if len(arm)))
        return infer(self.estimate, self.influences, ways, loadings, unseen)

    def of(self, rows: np.ndarray) -> Score:
        arrays = {name: one for name, one in vars(self).items() if isinstance(one, np.ndarray)}
        parts: dict[str, Any] = {name: values[rows] for name, values in arrays.items()}
        return replace(self, **parts)


def merge_instruments(
    instruments: Floats, doses: Floats, weights: Floats, clusters: Clusters, jackknifes: bool
) -> Floats:
    """The combination of the rows of `instruments` that best predicts the doses.

    Fitted to a row's own dose, many weak ones bring back the confounding. A jackknife does not.
    """
    if len(instruments) == 1:
        return np.asarray(instruments[0])
    basis = Basis.fit(instruments.T, weights)
    residuals = basis.residuals(doses)
    gain = (
        (weights @ doses**2 - weights @ residuals**2) * effective_size(weights) / len(instruments)
    )
    is_strong = gain > _JACKKNIFED_F * (weights @ residuals**2)
    return doses - (basis.errors(doses, clusters, 1.0) if jackknifes and is_strong else residuals)


def partially_linear(
    outcomes: Floats, doses: Floats, weights: Floats, instrument: Floats | None = None
) -> Score:
    """θ = Σz·y / Σz·d, of residuals. Without an instrument z is d."""
    merged = doses if instrument is None else instrument
    offset, slope = merged * outcomes, merged * doses
    score = Score(offset=offset, slope=slope, weights=weights, loadings=merged, residuals=outcomes)
    return replace(score, residuals=outcomes - score.estimate * doses)


def interactive(
    estimand: str,
    outcomes: Floats,
    predicted: Floats,
    arms: Floats,
    chances: Floats,
    weights: Floats,
) -> Score:
    """The predicted gain from treatment, corrected by inversely weighted residuals.

    `predicted` has a row for each arm.
    """
    gains, residuals = predicted[1] - predicted[0], outcomes - own_arm(predicted, arms)
    if estimand == "ato":
        doses = arms - chances
        return partially_linear(residuals + doses * gains, doses, weights)
    # Who is in the estimand's group, and their chance of that given the covariates.
    members, shares = {
        "ate": (np.ones(len(arms)), np.ones(len(arms))),
        "att": (arms, chances),
        "atc": (1 - arms, 1 - chances),
    }[estimand]
    if_treated, if_control = shares / chances, -shares / (1 - chances)
    loadings = np.where(arms, if_treated, if_control)
    return Score(
        offset=members * gains + loadings * residuals,
        slope=members,
        weights=weights,
        loadings=loadings,
        residuals=residuals,
        responses=members * (if_treated - if_control),
    )


def local(on_outcome: Score, on_treatment: Score) -> Score:
    """The ratio of an instrument's two average effects."""
    return replace(on_outcome, slope=on_treatment.offset)
