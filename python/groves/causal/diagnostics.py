"""How alike the arms are, before and after weighting."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from groves.data.term_matrix import TermMatrix
from groves.data.vectors import Floats, effective_size

_EXTREME_PROPENSITY = 0.01


@dataclass(frozen=True)
class Moments:
    """Of terms: a row for the controls and one for the treated."""

    means: Floats
    variances: Floats

    @classmethod
    def of(cls, arms: Sequence[tuple[TermMatrix, Floats]]) -> Moments:
        """From each arm's matrix, and its weights that sum to 1."""
        means = np.array([weights @ matrix for matrix, weights in arms])
        squares = np.array([matrix.mean_squares(weights) for matrix, weights in arms])
        return cls(means, np.maximum(squares - means**2, 0))

    @property
    def differences(self) -> Floats:
        return np.asarray(self.means[1] - self.means[0])

    @property
    def spreads(self) -> Floats:
        """The root of the arms' mean variance; the unit of a standardised difference."""
        return np.asarray(np.sqrt(self.variances.mean(axis=0) + 1e-12 * self.differences**2))

    def total_variances(self, share_treated: float) -> Floats:
        within = [1 - share_treated, share_treated] @ self.variances
        return np.asarray(within + self._between(share_treated))

    def explained(self, share_treated: float) -> Floats:
        """Each column's squared correlation with the treatment."""
        return self._between(share_treated) / self.total_variances(share_treated)

    def _between(self, share_treated: float) -> Floats:
        return share_treated * (1 - share_treated) * self.differences**2


def arm_sizes(is_treated: NDArray[np.bool_]) -> dict[str, int]:
    return {"n_treated": int(is_treated.sum()), "n_control": int((~is_treated).sum())}


def propensity_counts(raw: Floats, clipped: Floats) -> dict[str, int]:
    return {
        "n_clipped_propensities": int((raw != clipped).sum()),
        "n_extreme_propensities": int((np.minimum(raw, 1 - raw) < _EXTREME_PROPENSITY).sum()),
    }


def balance_table(names: list[str], moments: Moments, differences: Floats) -> pl.DataFrame:
    """Standardised differences, treated less control. `differences` are the weighted ones."""
    spreads = moments.spreads
    return pl.DataFrame(
        {"term": names, "before": moments.differences / spreads, "after": differences / spreads}
    )


def weight_figures(
    weights: Floats, is_treated: NDArray[np.bool_], balance: pl.DataFrame
) -> dict[str, Any]:
    figures = {
        "effective_treated": effective_size(weights * is_treated),
        "effective_control": effective_size(weights * ~is_treated),
        "max_weight": float(np.abs(weights).max()),
    }
    if balance.is_empty():
        return figures
    before, after = (np.abs(balance[name].to_numpy()) for name in ("before", "after"))
    return figures | {
        "max_imbalance_before": float(before.max()),
        "max_imbalance": float(after.max()),
        "least_balanced": balance["term"][int(after.argmax())],
    }
