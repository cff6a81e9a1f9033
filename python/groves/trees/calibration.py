"""Rescales a likelihood's scores so that they match what held-out rows show.

The mean of several groves' scores is biased: for counts it is a geometric mean, and for classes it
is too sure or too shy depending on the trees' size. A slope and a shift per output repair both,
and the model stays a plain sum of trees.
"""

from dataclasses import dataclass

import numpy as np

from groves.data.vectors import Floats
from groves.trees.objective import Objective

# Precisions of normal priors around no change, which hold where held-out rows say little.
_SLOPE_PRECISION = 1 / 0.2**2
_SHIFT_PRECISION = 1 / 0.3**2
_SLOPE_RANGE = (0.1, 3.0)
_MAX_STEP = 0.5
_MAX_ITERATIONS = 12
_CLOSE_ENOUGH = 0.01


@dataclass(frozen=True)
class Calibration:
    """A score is its baseline and offset, plus a shift, plus `slope` times the trees' sum."""

    slope: float = 1.0
    shifts: tuple[float, ...] = (0.0,)

    def apply(self, starts: Floats, sums: Floats) -> Floats:
        return np.asarray(starts + np.array(self.shifts)[:, None] + self.slope * sums)


def calibrate(
    objective: Objective,
    observed: Floats,
    starts: Floats,
    sums: Floats,
    weights: Floats,
    noise: Floats | float = 0.0,
) -> Calibration:
    """The most probable calibration, by Newton steps. `weights` count the evidence in each row.

    `noise` is the variance that `sums` have from few bags and the final model will not. It adds
    slope²·curvature·noise/2 to the loss and would flatten the slope, so that term is taken out.
    """
    slope, shifts = 1.0, np.zeros(len(sums))
    # Around their mean under the curvature, a change of slope needs no change of shift.
    masses = objective.curvatures(objective.means(starts + sums)) * weights
    centers = (masses * sums).sum(axis=1) / (masses.sum(axis=1) + _SHIFT_PRECISION)
    centered = sums - centers[:, None]
    for _ in range(_MAX_ITERATIONS):
        means = objective.means(starts + shifts[:, None] + slope * sums)
        curvatures = objective.curvatures(means) * weights
        bends = curvatures if objective.loss == "poisson" else curvatures * (1 - 2 * means)
        pulls = (observed - means) * weights + slope**2 / 2 * bends * noise
        shift_pulls = pulls.sum(axis=1) - _SHIFT_PRECISION * shifts
        shift_curvatures = curvatures.sum(axis=1) + _SHIFT_PRECISION
        slope_pull = (
            (pulls * sums + slope * curvatures * noise).sum()
            - _SLOPE_PRECISION * (slope - 1)
            - centers @ shift_pulls
        )
        slope_curvature = (
            (objective.curvature_along(means, centered) * weights).sum()
            + _SLOPE_PRECISION
            + _SHIFT_PRECISION * centers @ centers
        )
        step = np.clip(slope_pull / slope_curvature, -_MAX_STEP, _MAX_STEP)
        step = np.clip(slope + step, *_SLOPE_RANGE) - slope
        # Classes compete for each row, so their shifts are solved for together.
        hessian = -(means * weights) @ means.T
        np.fill_diagonal(hessian, shift_curvatures)
        shift_steps = np.linalg.solve(hessian, shift_pulls)
        shift_steps *= _MAX_STEP / max(_MAX_STEP, np.abs(shift_steps).max())
        slope, shifts = slope + float(step), shifts + shift_steps - step * centers
        if max(abs(step), np.abs(shift_steps).max()) < _CLOSE_ENOUGH:
            break
    return Calibration(slope, tuple(shifts.tolist()))
