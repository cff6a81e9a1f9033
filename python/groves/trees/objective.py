"""What trees are fitted to: a loss, and the target in the units that the engine works in.

Scores are arrays with a row for each output: one, or one for each of more than two classes.
"""

import math
import sys
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import expit, logsumexp, softmax, xlogy

from groves._core import ORDINARY_CURVATURE
from groves.data.examples import Examples
from groves.data.vectors import Floats, Scaling, finite_numbers

type Loss = Literal["squared", "logistic", "poisson"]

# Shrinkage counts a row with this quantile of the positive counts as one draw.
_SMALL_COUNT_QUANTILE = 0.1
# Counts are single precision in the engine, and so are their sums.
_MAX_SCALED_COUNT = 1e15
# The engine's exponentials are single precision.
_MAX_OFFSET_RANGE = 50
_LARGEST = sys.float_info.max


@dataclass(frozen=True)
class Objective:
    loss: Loss = "squared"
    # Each output's score before any tree.
    baselines: tuple[float, ...] = (0.0,)
    scaling: Scaling = Scaling(0.0, 1.0)  # noqa: RUF009
    # Taken off Poisson offsets, so that the mean exposure is 1.
    offset_center: float = 0.0

    @classmethod
    def for_numbers(cls, examples: Examples) -> Objective:
        return cls(scaling=Scaling.fit(_net_target(examples), examples.weights))

    @classmethod
    def for_counts(cls, examples: Examples) -> Objective:
        """Counts are rescaled, so that shrinkage means the same in any unit."""
        counts, weights, offsets = _counts(examples), examples.weights, examples.offsets
        if not counts.any():
            raise ValueError("Poisson loss needs a positive count, but y is 0 in every row.")
        small = float(np.quantile(counts[counts > 0], _SMALL_COUNT_QUANTILE, method="lower"))
        scale = min(max(small / ORDINARY_CURVATURE, counts.max() / _MAX_SCALED_COUNT), _LARGEST)
        mean = float(np.average(counts / scale, weights=weights))
        center = 0.0
        if offsets is not None:
            shares = 1 / len(offsets) if weights is None else weights / weights.sum()
            center = float(logsumexp(offsets, b=shares))
        return cls("poisson", (math.log(mean),), Scaling(0.0, float(scale)), center)

    @classmethod
    def for_classes(cls, examples: Examples, n_classes: int, from_zero: bool) -> Objective:
        """Scores start from the classes' shares, or `from_zero` as published."""
        totals = np.bincount(examples.target.astype(np.intp), examples.weights, n_classes)
        # A class whose rows all have zero weight is all but ruled out.
        logs = np.log(np.maximum(totals / totals.sum(), 1e-12)) * (not from_zero)
        return cls("logistic", tuple((np.diff(logs) if n_classes == 2 else logs).tolist()))

    @property
    def n_outputs(self) -> int:
        return len(self.baselines)

    def encode(self, examples: Examples) -> tuple[Floats, Floats | None]:
        """The engine's target and offsets."""
        if self.loss != "poisson":
            return self.scaling.apply(_net_target(examples)), None
        target = _counts(examples) / self.scaling.scale
        if examples.offsets is None:
            return target, None
        low, high = float(examples.offsets.min()), float(examples.offsets.max())
        if max(high, self.offset_center) - min(low, self.offset_center) > _MAX_OFFSET_RANGE:
            raise ValueError(
                f"offset runs from {low:g} to {high:g}, and must lie within {_MAX_OFFSET_RANGE} of "
                f"{self.offset_center:g}, that of the mean exposure in training. It is the "
                "logarithm of the exposure, not the exposure."
            )
        return target, examples.offsets - self.offset_center

    def observed(self, target: Floats) -> Floats:
        """The target in the shape of scores."""
        if self.n_outputs == 1:
            return target[None]
        return np.asarray(target == np.arange(self.n_outputs)[:, None], np.float64)

    def means(self, scores: Floats) -> Floats:
        """The loss's gradient in the scores is these less the observed."""
        if self.loss == "squared":
            return scores
        if self.loss == "poisson":
            return np.exp(np.minimum(scores, math.log(_LARGEST)))
        return np.asarray(expit(scores) if self.n_outputs == 1 else softmax(scores, axis=0))

    def curvatures(self, means: Floats) -> Floats:
        """The loss's second derivative in each score."""
        if self.loss == "squared":
            return np.ones_like(means)
        return means if self.loss == "poisson" else means * (1 - means)

    def curvature_along(self, means: Floats, steps: Floats) -> Floats:
        """Each row's second derivative when its scores all move by `steps`."""
        if self.n_outputs == 1:
            return np.asarray(self.curvatures(means)[0] * steps[0] ** 2)
        moved = means * steps
        return np.asarray(np.maximum((moved * steps).sum(axis=0) - moved.sum(axis=0) ** 2, 0))

    def deviances(self, observed: Floats, scores: Floats) -> Floats:
        """Twice each row's loss above a perfect score's: for squared loss, the squared error."""
        if self.loss == "squared":
            halves = (observed - scores) ** 2 / 2
        elif self.loss == "poisson":
            halves = xlogy(observed, observed) - observed * (scores + 1) + self.means(scores)
        elif self.n_outputs == 1:
            halves = np.logaddexp(0, (1 - 2 * observed) * scores)
        else:
            halves = observed * (logsumexp(scores, axis=0) - scores)
        return np.asarray(np.maximum(2 * halves.sum(axis=0), 0))

    def dispersion(self, observed: Floats, scores: Floats, weights: Floats) -> float:
        """The targets' variance over the likelihood's. Counts can have any, and in any unit."""
        if self.loss != "poisson":
            return 1.0
        means = self.means(scores)
        return max(float(np.sum(weights * (observed - means) ** 2) / np.sum(weights * means)), 1e-6)

    def describe_error(self, root_deviance: float) -> dict[str, float]:
        """An error of the engine's, under its usual name and in the target's units."""
        if self.loss == "logistic":
            return {"log_loss": root_deviance**2 / 2}
        if self.loss == "poisson":
            return {"deviance": min(root_deviance**2 * self.scaling.scale, _LARGEST)}
        rmse = min(root_deviance * self.scaling.scale, _LARGEST)
        return {"rmse": rmse, "relative_rmse": root_deviance}

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, state: dict[str, Any]) -> Objective:
        parts: dict[str, Any] = {
            "baselines": tuple(state["baselines"]),
            "scaling": Scaling(**state["scaling"]),
        }
        return cls(**state | parts)


def _net_target(examples: Examples) -> Floats:
    if examples.offsets is None:
        return examples.target
    with np.errstate(over="ignore"):
        return finite_numbers(
            examples.target - examples.offsets, "y less the offset", len(examples.target)
        )


def _counts(examples: Examples) -> Floats:
    if n_negative := int((examples.target < 0).sum()):
        raise ValueError(
            f"Poisson loss needs counts, but y is negative in {n_negative:,} of "
            f"{len(examples.target):,} rows."
        )
    return examples.target
