"""Several effects at once, with intervals that hold for all of them together."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from scipy import special

from groves import arguments
from groves.causal.inference import Inference, covariance, critical_value, p_value
from groves.data.vectors import Floats
from groves.reportable import Reportable
from groves.text import aligned, html_table, p_text, quantity

if TYPE_CHECKING:
    from groves.causal.effect import CausalEffect

_N_DRAWS = 50_000


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class JointEffects(Reportable):
    """The effects of several treatments, or of one in several groups.

    `conf_int` covers all of them at once, and p-values are adjusted to match. A treatment's whole
    result is `effects[name]`.
    """

    __module__ = "groves"

    title: str
    # The first column names each effect.
    labels: pl.DataFrame
    # In the user's units. One that cannot be estimated is NaN, with an infinite error.
    inferences: Sequence[Inference]
    correlations: Floats
    effects: Mapping[str, "CausalEffect"] = field(default_factory=dict)  # noqa: UP037

    def __getitem__(self, treatment: str) -> "CausalEffect":  # noqa: UP037
        return self.effects[treatment]

    @cached_property
    def _known(self) -> list[int]:
        return [at for at, one in enumerate(self.inferences) if math.isfinite(one.std_error)]

    @cached_property
    def _least_p_values(self) -> Floats | None:
        """Simulated where no effect exists, from a fixed seed; None for independent effects."""
        correlations = self.correlations[np.ix_(self._known, self._known)]
        if not (correlations - np.diag(correlations.diagonal())).any():
            return None
        variances, axes = np.linalg.eigh(correlations)
        draws = np.random.default_rng(0).normal(size=(_N_DRAWS, len(axes)))
        largest = np.abs(draws @ (axes * np.sqrt(variances.clip(0))).T).max(axis=1)
        return np.asarray(special.erfc(largest / math.sqrt(2)))

    def _adjusted(self, found: Inference) -> float:
        """Šidák's bound is exact for independent effects, and resolves what draws cannot."""
        if math.isinf(found.std_error):
            return 1.0
        single = p_value(found.estimate, found.std_error, found.degrees_of_freedom)
        bound = -math.expm1(len(self._known) * math.log1p(-min(single, 1 - 1e-16)))
        if self._least_p_values is None:
            return bound
        return max(min(bound, (int(np.sum(self._least_p_values <= single)) + 1) / _N_DRAWS), single)

    def conf_int(self, level: float = 0.95, joint: bool = True) -> list[tuple[float, float]]:
        """With `joint=False`, each interval holds on its own."""
        tails = 1 - arguments.level(level)
        if joint and self._known:
            bound, draws = 1 - float(level) ** (1 / len(self._known)), self._least_p_values
            tails = bound if draws is None else np.clip(np.quantile(draws, tails), bound, tails)
        intervals = []
        for found in self.inferences:
            margin = critical_value(tails, found.degrees_of_freedom) * found.std_error
            centre = 0 if math.isinf(margin) else found.estimate
            intervals.append((centre - margin, centre + margin))
        return intervals

    @cached_property
    def p_value_equal(self) -> float | None:
        """Of a Wald test that all the effects are the same; None with too little to go by."""
        known = [self.inferences[at] for at in self._known]
        estimates, errors = (
            np.array([(one.estimate, one.std_error) for one in known]).reshape(-1, 2).T
        )
        if len(known) < 2 or not errors.any():
            return None
        estimates, errors = estimates / errors.max(), errors / errors.max()
        variances = self.correlations[np.ix_(self._known, self._known)] * np.outer(errors, errors)
        contrasts = np.diff(np.eye(len(known)), axis=0)
        gaps, count = contrasts @ estimates, len(contrasts)
        distance = gaps @ np.linalg.pinv(contrasts @ variances @ contrasts.T, hermitian=True) @ gaps
        freedom = 1 / np.mean([1 / (one.degrees_of_freedom or 1e12) for one in known])
        if self._least_p_values is None:
            # Welch's test, for variances that are estimated apart.
            scale, freedom = (
                count + 2 * count * (count - 1) / (count + 2) / freedom,
                (count + 2) * freedom / 3,
            )
        else:
            # Hotelling's, for one matrix that comes from shared clusters.
            scale, freedom = count * freedom / max(freedom - count + 1, 1), freedom - count + 1
        return (
            float(special.fdtrc(count, freedom, max(distance, 0) / scale)) if freedom >= 1 else None
        )

    @property
    def table(self) -> pl.DataFrame:
        """A row per effect, with its adjusted p-value and joint 95% interval."""
        low, high = zip(*self.conf_int(), strict=True)
        columns: dict[str, Any] = {
            "estimate": [
                None if math.isnan(one.estimate) else one.estimate for one in self.inferences
            ],
            "std_error": [one.std_error for one in self.inferences],
            "p_value": list(map(self._adjusted, self.inferences)),
            "conf_low": low,
            "conf_high": high,
        }
        return self.labels.hstack(
            [pl.Series(name, one, pl.Float64) for name, one in columns.items()]
        )

    def plot(self) -> Any:
        """An Altair forest plot."""
        from groves.report.causal import forest_chart

        table = self.table
        return forest_chart(
            table, table[:, 0].to_list(), self.title, "Estimate and joint 95% interval"
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain values, with None for what is unbounded."""
        rows = [
            {key: None if value in (math.inf, -math.inf) else value for key, value in row.items()}
            for row in self.table.iter_rows(named=True)
        ]
        return {"title": self.title, "table": rows, "p_value_equal": self.p_value_equal}

    def _lines(self) -> dict[str, str]:
        lines = {}
        for row in self.table.iter_rows(named=True):
            name, text = next(iter(row.values())), "no estimate: too little to compare"
            if math.isfinite(error := row["std_error"]):
                value, low, high = (
                    quantity(row[key], error) for key in ("estimate", "conf_low", "conf_high")
                )
                text = f"{value} ({low} to {high}), p-value {p_text(row['p_value'])}"
            lines[name] = text
        if not self.effects and self.p_value_equal is not None:
            lines["All equal?"] = f"p-value {p_text(self.p_value_equal)}"
        return lines

    def __repr__(self) -> str:
        return aligned(f"{self.title}, with joint 95% intervals", self._lines())

    def _repr_html_(self) -> str:
        return html_table(f"{self.title}, with joint 95% intervals", self._lines())


def correlations_of(variances: Floats) -> Floats:
    spreads = np.sqrt(variances.diagonal())
    spreads[spreads == 0] = 1
    return np.asarray(variances / np.outer(spreads, spreads))


def of_treatments(effects: Mapping[str, CausalEffect]) -> JointEffects:
    results = list(effects.values())
    evidence = [one.evidence for one in results if one.evidence is not None]
    influences = np.array([one.splits[0].influences for one in evidence]).T
    return JointEffects(
        title=f"Effects on {results[0].outcome!r}",
        labels=pl.DataFrame({"treatment": list(effects)}),
        inferences=[
            Inference(one.estimate, one.std_error, one.degrees_of_freedom) for one in results
        ],
        correlations=correlations_of(covariance(influences, evidence[0].ways)),
        effects=effects,
    )
