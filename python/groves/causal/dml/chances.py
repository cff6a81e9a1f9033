"""From a learner's predictions of a binary driver to propensities that can be divided by."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from groves import arguments
from groves.causal.dml.nuisance import Nuisance
from groves.data.vectors import Floats, effective_size
from groves.trees.calibration import calibrate
from groves.trees.objective import Objective

# What DoubleML clips at.
_CUSTOMARY_CLIP = 0.01
_MAX_CLIP, _LEAST_CHANCE = 0.05, 1e-12
# Whether an estimand divides by the chance of treatment, and by its complement.
_DIVIDES = {"ate": (True, True), "late": (True, True), "att": (False, True), "atc": (True, False)}


@dataclass(frozen=True)
class Adjustment:
    """None stands for "auto"."""

    calibrates: bool | None = None
    clip: float | None = None

    @classmethod
    def read(cls, calibrate: object, clip: object) -> Adjustment:
        return cls(
            None
            if arguments.is_auto(calibrate)
            else arguments.flag("calibrate, unless 'auto',", calibrate),
            None
            if arguments.is_auto(clip)
            else arguments.number("clip, unless 'auto',", clip, 0, 0.5),
        )

    def apply(
        self, predicted: Floats, driver: Nuisance, estimand: str, is_ours: bool
    ) -> tuple[Floats, Floats]:
        """The propensities before and after clipping."""
        if is_ours if self.calibrates is None else self.calibrates:
            predicted = _calibrated(predicted, driver)
        divides, bounds = _DIVIDES.get(estimand), (self.clip or 0.0,) * 2
        if self.clip is None and divides is None:
            return predicted, predicted
        if self.clip is None and divides is not None:
            bounds = _bounds(driver, divides) if is_ours else (_CUSTOMARY_CLIP,) * 2
        low, high = (max(bound, _LEAST_CHANCE) for bound in bounds)
        return predicted, predicted.clip(low, 1 - high)


def log_odds(chances: Floats) -> Floats:
    return np.asarray(logit(chances.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)))


def _bounds(driver: Nuisance, divides: tuple[bool, bool]) -> tuple[float, float]:
    """5 / (√n·log n), after Gruber and others (2022), in proportion to each arm's share.

    Clipping a chance that is not divided by would only add bias. The bound may be far wider than
    that of `tilting`: here the outcome's model stands in for the weight that a row loses.
    """
    size, share = max(effective_size(driver.weights), 2), float(driver.weights @ driver.values)
    bound = min(5 / (math.sqrt(size) * math.log(size)), _MAX_CLIP)
    return 2 * bound * share * divides[0], 2 * bound * (1 - share) * divides[1]


def _calibrated(predicted: Floats, driver: Nuisance) -> Floats:
    """A logistic regression on the log-odds. No sample shows a chance to be below 1 / n."""
    size = effective_size(driver.weights)
    scores = log_odds(predicted.clip(0.5 / size, 1 - 0.5 / size))[None]
    starts = np.full_like(scores, log_odds(np.asarray(driver.weights @ driver.values)))
    objective, evidence = Objective("logistic"), driver.weights * size
    calibration = calibrate(objective, driver.values[None], starts, scores - starts, evidence)
    return np.asarray(expit(calibration.apply(starts, scores - starts)[0]))
