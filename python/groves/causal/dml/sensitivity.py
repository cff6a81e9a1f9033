"""How far an omitted confounder could move an effect (Chernozhukov, Cinelli and others, 2022).

The bias is at most |ρ|·√(C_y·C_d / (1 − C_d))·σ·ν, where σ² is the outcome's unexplained variance
and ν² the mean square of the weights that the estimand puts on outcomes.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from groves.causal.dml.evidence import Evidence
from groves.causal.dml.scores import Score
from groves.causal.inference import Inference, critical_value, infer, pool
from groves.data.vectors import Floats
from groves.text import aligned, html_table, quantity

_NEARLY_ALL = 1 - 1e-9


def strength(outcome_share: Any, treatment_share: Any, correlation: float) -> Any:
    """The bias in units of σ·ν."""
    return abs(correlation) * (outcome_share * treatment_share / (1 - treatment_share)) ** 0.5


def _scale(score: Score) -> tuple[float, Floats]:
    """σ·ν, and each row's influence on it."""
    weights, slope = score.weights, score.weights @ score.slope
    errors, squares = score.residuals**2, (score.loadings / slope) ** 2
    # 2·m(α) − α² has the mean of α², without its first-order error. With wild weights it can be
    # negative, and the plain square stands in.
    doubled = 2 / slope if score.responses is None else 2 * score.responses / slope**2
    squares = doubled - squares if weights @ (doubled - squares) > 0 else squares
    noise, spread = weights @ errors, weights @ squares
    scale = math.sqrt(noise * spread)
    changes = noise * (squares - spread) + spread * (errors - noise)
    return scale, weights * changes / (2 * scale or 1)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Sensitivity:
    """What a confounder could do that explains `outcome_share` of the outcome's unexplained
    variance and `treatment_share` of the treatment's, with this `correlation` of its two parts.
    """

    __module__ = "groves"

    title: str
    outcome_share: float
    treatment_share: float
    correlation: float
    level: float
    null: float
    evidence: Evidence = field(repr=False)

    @cached_property
    def _parts(self) -> list[tuple[Inference, Floats, float, Floats]]:
        ways = self.evidence.ways
        return [(one.solve(ways), one.influences, *_scale(one)) for one in self.evidence.splits]

    def _end(self, shift: float, side: int = 0) -> float:
        """The effect moved by `shift` times σ·ν, and to its one-sided limit on a `side` of ±1."""
        moved = []
        for found, influences, scale, changes in self._parts:
            bound = infer(
                found.estimate + shift * scale, influences + shift * changes, self.evidence.ways
            )
            moved.append(Inference(bound.estimate, bound.std_error, found.degrees_of_freedom))
        pooled = pool(moved)
        margin = critical_value(2 * (1 - self.level), pooled.degrees_of_freedom) * pooled.std_error
        return (pooled.estimate + side * margin) * self.evidence.unit

    @property
    def _strength(self) -> float:
        return float(strength(self.outcome_share, self.treatment_share, self.correlation))

    @cached_property
    def estimate(self) -> float:
        return self._end(0.0)

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest effect."""
        return self._end(-self._strength), self._end(self._strength)

    @cached_property
    def conf_bounds(self) -> tuple[float, float]:
        """The bounds' own one-sided confidence limits at `level`."""
        return self._end(-self._strength, -1), self._end(self._strength, 1)

    @cached_property
    def robustness_value(self) -> float:
        """The share of both at which a confounder could move the effect to `null`."""
        return self._share_to_reach_null(False)

    @cached_property
    def conf_robustness_value(self) -> float:
        """The share at which it could move a confidence limit there."""
        return self._share_to_reach_null(True)

    def _share_to_reach_null(self, with_margin: bool) -> float:
        from scipy.optimize import brentq

        side = 1 if self.estimate < self.null else -1

        def overshoot(share: float) -> float:
            shift = side * strength(share, share, self.correlation)
            return side * (self._end(shift, side * with_margin) - self.null) / self.evidence.unit

        if overshoot(0.0) >= 0:
            return 0.0
        return 1.0 if overshoot(_NEARLY_ALL) <= 0 else float(brentq(overshoot, 0, _NEARLY_ALL))

    @property
    def table(self) -> pl.DataFrame:
        names = ("outcome_share", "treatment_share", "estimate")
        ends = zip(
            ("low", "high", "conf_low", "conf_high"), self.bounds + self.conf_bounds, strict=True
        )
        values = {
            name: getattr(self, name) for name in ("robustness_value", "conf_robustness_value")
        }
        return pl.DataFrame([{name: getattr(self, name) for name in names} | dict(ends) | values])

    def plot(self) -> Any:
        """An Altair chart of contours of the bound that faces `null`."""
        from groves.report.sensitivity import contour_chart

        side = 1 if self.estimate < self.null else -1
        return contour_chart(self, self._end(side * abs(self.correlation)) - self.estimate)

    def _lines(self) -> dict[str, str]:
        precision = self._parts[0][0].std_error * self.evidence.unit

        def span(ends: tuple[float, float]) -> str:
            return " to ".join(quantity(end, precision) for end in ends)

        return {
            "Estimate": quantity(self.estimate, precision),
            "A confounder of": f"{self.outcome_share:.1%} of the outcome and "
            f"{self.treatment_share:.1%} of the treatment",
            "Bounds": span(self.bounds),
            f"Their {self.level:.0%} limits": span(self.conf_bounds),
            "Robustness value": f"{self.robustness_value:.1%} of both could make the effect "
            f"{self.null:g}; {self.conf_robustness_value:.1%} could bring its limit there",
        }

    def __repr__(self) -> str:
        return aligned(self.title, self._lines())

    def _repr_html_(self) -> str:
        return html_table(self.title, self._lines())
