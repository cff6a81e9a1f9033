"""Inference that holds however weak an instrument is (Anderson and Rubin, 1949)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from groves.causal.dml.scores import Score
from groves.causal.inference import Inference, Ways, covariance, critical_value, p_value

# Staiger and Stock's rule of thumb.
_WEAK_F = 10.0


@dataclass(frozen=True)
class FirstStage:
    """An effect is rejected if the score's mean there is far from zero by its own standard error.

    At t standard errors from the estimate, that is 1 + 2·t·r·s + t²·s² times the estimate's
    variance, with s the relative error of the score's slope and r their correlation.
    """

    relative_error: float
    correlation: float
    n_instruments: int
    is_jackknifed: bool

    @classmethod
    def of(
        cls, splits: Sequence[Score], ways: Ways, n_instruments: int = 1, is_jackknifed: bool = True
    ) -> FirstStage:
        figures = []
        for score in splits:
            weights = score.weights
            slopes = weights * (score.slope / (weights @ score.slope) - 1)
            (own, shared), (_, other) = covariance(np.array([score.influences, slopes]).T, ways)
            figures.append((math.sqrt(other), shared / (math.sqrt(own * other) or 1)))
        relative_error, correlation = np.median(figures, axis=0).tolist()
        return cls(relative_error, correlation, n_instruments, is_jackknifed)

    @property
    def f_statistic(self) -> float:
        return 1 / max(self.relative_error**2 * self.n_instruments, 1e-300)

    @property
    def is_weak(self) -> bool:
        return self.f_statistic < _WEAK_F

    @property
    def _freedom(self) -> int:
        """Several weak instruments are merged mostly by chance; Scheffé's bound allows for it."""
        needed = _WEAK_F * (1 if self.is_jackknifed else self.n_instruments)
        return self.n_instruments if self.f_statistic < needed else 1

    def interval(self, found: Inference, level: float) -> tuple[float, float]:
        """The whole line, if the effects that are not rejected are unbounded."""
        tails = float(special.chdtrc(1, special.chdtri(self._freedom, 1 - level)))
        square = critical_value(tails, found.degrees_of_freedom) ** 2
        bend = 1 - square * self.relative_error**2
        if bend <= 0 or math.isinf(found.std_error):
            return -math.inf, math.inf
        lean = square * self.correlation * self.relative_error
        reach = math.sqrt(lean**2 + bend * square)
        low, high = (
            found.estimate - found.std_error * (lean + end) / bend for end in (reach, -reach)
        )
        return low, high

    def p_value(self, found: Inference) -> float:
        if math.isinf(found.std_error):
            return 1.0
        shift = found.estimate * self.relative_error
        across = shift * math.sqrt(max(1 - self.correlation**2, 0))
        std_error = math.hypot(found.std_error + self.correlation * shift, across)
        single = p_value(found.estimate, std_error, found.degrees_of_freedom)
        return float(special.chdtrc(self._freedom, special.chdtri(1, single)))
