"""The result of a causal analysis."""

import html
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from statistics import NormalDist
from typing import Any

import polars as pl

from groves import arguments
from groves.data.columns import listing
from groves.data.treatment import Level
from groves.text import aligned, quantity


@dataclass(frozen=True, repr=False, eq=False)
class CausalEffect:
    """An estimated effect of `treatment` on `outcome`, in the outcome's units.

    With two arms it compares the level `treated` with `control`. For a dose both are None, and
    the effect is per unit. `diagnostics` holds summary figures, and `predictions` has each row's
    fold and cross-fitted predictions.
    """

    __module__ = "groves"

    estimate: float
    std_error: float
    estimand: str
    outcome: str
    treatment: str
    treated: Level | None
    control: Level | None
    covariates: tuple[str, ...]
    n_rows: int
    diagnostics: Mapping[str, Any]
    predictions: pl.DataFrame = field(repr=False)

    @property
    def p_value(self) -> float:
        """Two-sided, against no effect."""
        if self.std_error == 0:
            return float(self.estimate == 0)
        return math.erfc(abs(self.estimate / self.std_error) / math.sqrt(2))

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        if not 0 < arguments.number("level", level, 0, 1) < 1:
            raise ValueError(f"level must lie strictly between 0 and 1; got {level!r}.")
        margin = -NormalDist().inv_cdf((1 - float(level)) / 2) * self.std_error
        return self.estimate - margin, self.estimate + margin

    @property
    def table(self) -> pl.DataFrame:
        """One row, with the 95% interval."""
        names = ("treatment", "estimand", "estimate", "std_error", "p_value")
        low, high = self.conf_int()
        row = {name: getattr(self, name) for name in names}
        return pl.DataFrame([row | {"conf_low": low, "conf_high": high}])

    def to_dict(self) -> dict[str, Any]:
        """Everything but the per-row predictions, as plain values."""
        values = {item.name: getattr(self, item.name) for item in fields(self) if item.repr}
        return values | {"p_value": self.p_value, "conf_int": self.conf_int()}

    def _title(self) -> str:
        contrast = (
            "per unit" if self.treated is None else f"{self.treated!r} against {self.control!r}"
        )
        return f"Effect of {self.treatment!r} ({contrast}) on {self.outcome!r}"

    def _lines(self) -> dict[str, str]:
        low, high = self.conf_int()
        lines = {
            "Estimate": quantity(self.estimate, self.std_error),
            "Standard error": quantity(self.std_error, self.std_error),
            "95% interval": f"{quantity(low, self.std_error)} to {quantity(high, self.std_error)}",
            "p-value": f"{self.p_value:.2g}" if self.p_value > 1e-300 else "below 1e-300",
            "Estimand": self.estimand.replace("_", " "),
            "Rows": f"{self.n_rows:,}",
            "Adjusted for": listing(self.covariates),
            "Held-out R2": "outcome {outcome_r2:.3f}, treatment {treatment_r2:.3f}".format_map(
                self.diagnostics
            ),
        }
        if n_extreme := self.diagnostics.get("n_extreme_propensities"):
            lines["Overlap"] = f"{n_extreme:,} rows have a propensity below 0.01 or above 0.99"
        return lines

    def __repr__(self) -> str:
        return aligned(self._title(), self._lines())

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><th>{html.escape(name)}</th><td>{html.escape(text)}</td></tr>"
            for name, text in self._lines().items()
        )
        return f"<table><caption>{html.escape(self._title())}</caption>{rows}</table>"
