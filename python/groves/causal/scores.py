"""Estimands as scores that are linear in the effect."""

from dataclasses import dataclass

import numpy as np

from groves.causal.inference import Inference, infer
from groves.data.vectors import Floats


@dataclass(frozen=True)
class Score:
    """Per row, ψ(θ) = `offset` − θ·`slope`. Its mean is zero at the true effect."""

    offset: Floats
    slope: Floats

    def solve(self) -> Inference:
        total_slope = self.slope.sum()
        estimate = self.offset.sum() / total_slope
        return infer(float(estimate), (self.offset - estimate * self.slope) / total_slope)


def partially_linear(outcome_residuals: Floats, treatment_residuals: Floats) -> Score:
    """θ = Σv·w / Σv², for treatment residuals v and outcome residuals w."""
    return Score(treatment_residuals * outcome_residuals, treatment_residuals**2)


def rough_effect(outcomes: Floats, doses: Floats, dose_residuals: Floats) -> float:
    """A first θ that needs no model of the outcome: the residuals instrument the centred doses."""
    # Σv·d and Σv² agree for a perfect treatment model. The floor guards against a poor one.
    relevance = max(np.sum(dose_residuals * doses), np.sum(dose_residuals**2) / 2)
    return float(np.sum(dose_residuals * outcomes) / relevance)
