"""Ticks that show log-odds as chances, and logarithms as means."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, logit

_N_TICKS, _MAX_DIGITS = 7, 9


def chance_ticks(low: float, high: float) -> dict[str, Any]:
    """Properties of an axis or legend that runs from `low` to `high` in log-odds."""

    def rounded(place: float, digits: int) -> float:
        rarer = float(f"{expit(-abs(place)):.{digits}g}")
        return float(np.copysign(logit(rarer), place))

    values = _round_places(max(low, -16), min(high, 16), rounded)
    return {"values": values, "labelExpr": "format(1 / (1 + exp(-datum.value)), '.10~p')"}


def mean_ticks(low: float, high: float) -> dict[str, Any]:
    """The same for logarithms."""

    def rounded(place: float, digits: int) -> float:
        return float(np.log(float(f"{np.exp(place):.{digits}g}")))

    values = _round_places(max(low, -700), min(high, 700), rounded)
    return {"values": values, "labelExpr": "format(exp(datum.value), ',.10~r')"}


def _round_places(low: float, high: float, rounded: Callable[[float, int], float]) -> list[float]:
    """Even steps, moved to the roundest values that still spread over the range."""
    for digits in range(1, _MAX_DIGITS + 1):
        places: list[float] = []
        for place in (rounded(even, digits) for even in np.linspace(low, high, _N_TICKS).tolist()):
            is_apart = not places or place - places[-1] > (high - low) / (2 * _N_TICKS)
            if is_apart and low <= place <= high:
                places.append(place)
        if len(places) > _N_TICKS // 2 and places[-1] - places[0] > 0.65 * (high - low):
            break
    return places
