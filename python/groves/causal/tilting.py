"""Weights from propensities: a row's is e^a·(1 − e)^b over the chance of its own arm."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from groves.causal.arms import Arms
from groves.data.vectors import Floats

DEFAULT_CLIP = 0.001
_POWERS = {"ate": (0, 0), "att": (1, 0), "atc": (0, 1), "ato": (1, 1)}


@dataclass(frozen=True)
class Tilt:
    # They include the sample weights, and sum to 1 in each arm.
    weights: Floats
    # The derivative of each weight's logarithm in its log-odds, before normalising.
    slopes: Floats
    # The propensities after clipping.
    chances: Floats

    @classmethod
    def of(cls, arms: Arms, log_odds: Floats, estimand: str, clip: float) -> Tilt:
        """Only a chance that is divided by is clipped: raising the others would add bias."""
        a, b = _POWERS[estimand]
        own, other = a - arms.is_treated, b - ~arms.is_treated
        floor = logit(clip)
        clipped = np.clip(
            log_odds, np.where(own < 0, floor, -np.inf), np.where(other < 0, -floor, np.inf)
        )
        # log e = min(z, 0) − log(1 + exp(−|z|)) for the log-odds z, and log(1 − e) = log e − z.
        log_chances = np.minimum(clipped, 0) - np.log1p(np.exp(-np.abs(clipped)))
        chances, logs = expit(clipped), (own + other) * log_chances - other * clipped
        weights = np.empty(len(logs))
        for arm in arms.both:
            relative = arm.weights * np.exp(logs[arm.rows] - logs[arm.rows].max())
            weights[arm.rows] = relative / relative.sum()
        slopes = (own * (1 - chances) - other * chances) * (clipped == log_odds)
        return cls(weights, slopes, chances)
