"""The result of a causal analysis."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import polars as pl

from groves import arguments
from groves.causal import inference, summary
from groves.causal.dml.evidence import Evidence
from groves.causal.dml.groups import group_effects
from groves.causal.dml.instruments import FirstStage
from groves.causal.dml.joint import JointEffects
from groves.causal.dml.sensitivity import Sensitivity
from groves.data.strata import MAX_STRATA, stratify
from groves.data.treatment import Level
from groves.data.vectors import Floats, read_vector, require_length
from groves.reportable import Reportable
from groves.text import aligned, html_table


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class CausalEffect(Reportable):
    """An estimated effect of `treatment` on `outcome`, in the outcome's units.

    With two arms it compares the level `treated` with `control`. For a dose both are None, and
    the effect is per unit. `scope` says whether the interval is for the effect in the
    "population" that the rows came from, or in this "sample" of them. Where the arms do not
    overlap, `std_error` is infinite and so is the interval.

    `diagnostics` holds summary figures, and `predictions` what the method found for each row.
    `balance` has each term's standardised difference `before` and `after` weighting.
    """

    __module__ = "groves"

    estimate: float
    std_error: float
    # Of Student's t; None for the normal distribution.
    degrees_of_freedom: float | None = None
    method: str
    estimand: str
    scope: str = "population"
    outcome: str
    # If so, the effect is a difference in risk.
    has_binary_outcome: bool = False
    treatment: str
    treated: Level | None
    control: Level | None
    instruments: tuple[str, ...] = ()
    covariates: tuple[str, ...]
    n_rows: int
    diagnostics: Mapping[str, Any]
    predictions: pl.DataFrame = field(repr=False)
    balance: pl.DataFrame | None = field(default=None, repr=False)
    # The scores of `double_ml`, for the methods that follow it.
    evidence: Evidence | None = field(default=None, repr=False)

    @property
    def p_value(self) -> float:
        """Two-sided, against no effect."""
        if self._first_stage is not None:
            return self._first_stage.p_value(self._inference)
        return inference.p_value(self.estimate, self.std_error, self.degrees_of_freedom)

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        """With an instrument it need not be symmetric, and a very weak one leaves it unbounded."""
        level = arguments.level(level)
        if self._first_stage is not None:
            return self._first_stage.interval(self._inference, level)
        margin = inference.critical_value(1 - level, self.degrees_of_freedom) * self.std_error
        return self.estimate - margin, self.estimate + margin

    @property
    def _inference(self) -> inference.Inference:
        return inference.Inference(self.estimate, self.std_error, self.degrees_of_freedom)

    @property
    def _first_stage(self) -> FirstStage | None:
        return None if self.evidence is None else self.evidence.first_stage

    @property
    def table(self) -> pl.DataFrame:
        """One row, with the 95% interval."""
        names = ("treatment", "estimand", "estimate", "std_error", "p_value")
        low, high = self.conf_int()
        row = {name: getattr(self, name) for name in names}
        return pl.DataFrame([row | {"conf_low": low, "conf_high": high}])

    @property
    def weights(self) -> Floats:
        """One per row of the data. They sum to 1 in each arm."""
        self._require_balance()
        return self.predictions["weight"].to_numpy()

    def group_effects(self, groups: Any, n_ranges: int = 5) -> JointEffects:
        """The effect in each group, with joint intervals. `groups` has a value for each row, which
        the treatment does not change. Numbers with more values are cut into `n_ranges`."""
        evidence = self._require_evidence("group effects")
        if isinstance(groups, str):
            raise TypeError(f"groups must be the column itself, such as data[{groups!r}].")
        values, name = read_vector(groups, "groups"), getattr(groups, "name", None) or "group"
        require_length(values, "groups", len(evidence.kept))
        count = arguments.whole_number("n_ranges", n_ranges, 2, MAX_STRATA)
        strata = stratify(values[np.flatnonzero(evidence.kept)], name, count)
        return group_effects(evidence, strata, f"{summary.title(self)}, by {name!r}")

    def sensitivity(
        self,
        outcome_share: float = 0.03,
        treatment_share: float = 0.03,
        *,
        correlation: float = 1.0,
        level: float = 0.95,
        null: float = 0.0,
    ) -> Sensitivity:
        """Bounds on the effect, if a confounder was left out that would explain these shares of
        what the covariates leave unexplained. A `correlation` of 1 is the worst case."""
        evidence = self._require_evidence("sensitivity analysis")
        if self.instruments:
            raise ValueError("The bounds for an omitted confounder do not cover instruments.")
        return Sensitivity(
            title=f"{summary.title(self)}, if a confounder is missing",
            outcome_share=arguments.number("outcome_share", outcome_share, 0, 1),
            treatment_share=arguments.number("treatment_share", treatment_share, 0, 0.999),
            correlation=arguments.number("correlation", correlation, -1, 1),
            level=arguments.number("level", level, 0.5, 1 - 1e-12),
            null=arguments.number("null", null, -1e300, 1e300),
            evidence=evidence,
        )

    def _require_evidence(self, wanted: str) -> Evidence:
        if self.evidence is None:
            raise ValueError(f"A result of {self.method} has no {wanted}; use double_ml.")
        if math.isinf(self.std_error):
            raise ValueError(f"The arms do not overlap, so there can be no {wanted}.")
        return self.evidence

    def plot(self, max_terms: int = 25) -> Any:
        """An Altair love plot of the `max_terms` least balanced terms."""
        from groves.report.causal import love_chart

        count = arguments.whole_number("max_terms", max_terms, 1, 1000)
        return love_chart(self._require_balance(), count)

    def plot_overlap(self) -> Any:
        """An Altair chart of each arm's score of treatment, before and after weighting."""
        from groves.report.causal import overlap_chart

        self._require_balance()
        return overlap_chart(self.predictions)

    def _require_balance(self) -> pl.DataFrame:
        if self.balance is None:
            raise AttributeError("Only a comparison of two arms has weights and a balance table.")
        return self.balance

    def to_dict(self) -> dict[str, Any]:
        """Everything but the tables, as plain values. Without overlap, inference is None."""
        values = {item.name: getattr(self, item.name) for item in fields(self) if item.repr}
        if math.isinf(self.std_error):
            return values | dict.fromkeys(("std_error", "p_value", "conf_int"))
        interval = self.conf_int()
        return values | {
            "p_value": self.p_value,
            "conf_int": None if math.inf in interval else interval,
        }

    def __repr__(self) -> str:
        return aligned(summary.title(self), summary.lines(self))

    def _repr_html_(self) -> str:
        return html_table(summary.title(self), summary.lines(self))
