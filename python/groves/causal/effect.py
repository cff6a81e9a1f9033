"""The result of a causal analysis."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import polars as pl
from scipy import special

from groves import arguments
from groves.causal import summary
from groves.data.treatment import Level
from groves.data.vectors import Floats
from groves.text import aligned, html_table


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class CausalEffect:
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
    treatment: str
    treated: Level | None
    control: Level | None
    covariates: tuple[str, ...]
    n_rows: int
    diagnostics: Mapping[str, Any]
    predictions: pl.DataFrame = field(repr=False)
    balance: pl.DataFrame | None = field(default=None, repr=False)

    @property
    def p_value(self) -> float:
        """Two-sided, against no effect."""
        if self.std_error == 0:
            return float(self.estimate == 0)
        size = abs(self.estimate / self.std_error)
        if self.degrees_of_freedom is None:
            return math.erfc(size / math.sqrt(2))
        return float(2 * special.stdtr(self.degrees_of_freedom, -size))

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        if not 0 < arguments.number("level", level, 0, 1) < 1:
            raise ValueError(f"level must lie strictly between 0 and 1; got {level!r}.")
        tail, freedom = (1 - float(level)) / 2, self.degrees_of_freedom
        quantile = special.ndtri(tail) if freedom is None else special.stdtrit(freedom, tail)
        margin = -float(quantile) * self.std_error
        return self.estimate - margin, self.estimate + margin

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
            raise AttributeError(f"A result of {self.method} has no weights or balance table.")
        return self.balance

    def to_dict(self) -> dict[str, Any]:
        """Everything but the tables, as plain values. Without overlap, inference is None."""
        values = {item.name: getattr(self, item.name) for item in fields(self) if item.repr}
        if math.isinf(self.std_error):
            return values | dict.fromkeys(("std_error", "p_value", "conf_int"))
        return values | {"p_value": self.p_value, "conf_int": self.conf_int()}

    def __repr__(self) -> str:
        return aligned(summary.title(self), summary.lines(self))

    def _repr_html_(self) -> str:
        return html_table(summary.title(self), summary.lines(self))
