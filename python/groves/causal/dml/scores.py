"""Estimands as scores that are linear in the effect. All is in standard units."""

from dataclasses import dataclass, replace

import numpy as np

from groves.causal.dml.nuisance import own_arm
from groves.causal.inference import Inference, Ways, infer
from groves.causal.least_squares import Basis
from groves.data.vectors import Floats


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

    @property
    def estimate(self) -> float:
        return float(self.weights @ self.offset / (self.weights @ self.slope))

    @property
    def influences(self) -> Floats:
        errors = self.offset - self.estimate * self.slope
        return np.asarray(self.weights * errors / (self.weights @ self.slope))

    def solve(self, ways: Ways) -> Inference:
        return infer(self.estimate, self.influences, ways, self.weights * self.loadings)

    def of(self, rows: np.ndarray) -> "Score":
        parts = {name: values[rows] for name, values in vars(self).items() if values is not None}
        return Score(**parts)


def partially_linear(
    outcomes: Floats, doses: Floats, instruments: Floats, weights: Floats
) -> Score:
    """θ = Σz·y / Σz·d, of residuals. Without an instrument z is d; several are merged into the
    combination that best predicts d. `instruments` has a row for each."""
    (merged, *others) = instruments
    if others:
        merged = doses - Basis.fit(instruments.T, weights).residuals(doses)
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
        return partially_linear(residuals + doses * gains, doses, doses[None], weights)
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
