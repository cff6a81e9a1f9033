"""Functions whose interactions are known."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl
from numpy import arccos, arcsin, arctan, cos, exp, log, pi, sin, sinh, sqrt, tanh

from groves import arguments
from groves._core import MAX_ROWS
from groves.data.vectors import Floats
from groves.datasets.hooker import hooker

_Inputs = Mapping[int, Floats]


@dataclass(frozen=True)
class Interacting:
    data: pl.DataFrame
    # The largest sets of columns that interact. So does every part of one.
    sets: tuple[tuple[str, ...], ...]

    def interactions(self, order: int) -> set[tuple[str, ...]]:
        """All interacting sets of `order` columns, each in the order of the columns."""
        return {part for members in self.sets for part in combinations(members, order)}


def _f2(x: _Inputs) -> Floats:
    return np.asarray(
        pi ** (x[1] * x[2]) * sqrt(2 * abs(x[3]))
        - arcsin(x[4] / 2)
        + log(abs(x[3] + x[5]) + 1)
        - x[9] / (1 + abs(x[10])) * sqrt(abs(x[7]) / (1 + abs(x[8])))
        - x[2] * x[7]
    )


def _f3(x: _Inputs) -> Floats:
    return np.asarray(
        exp(abs(x[1] - x[2]))
        + abs(x[2] * x[3])
        - (x[3] ** 2) ** abs(x[4])
        + log(x[4] ** 2 + x[5] ** 2 + x[7] ** 2 + x[8] ** 2)
        + x[9]
        + 1 / (1 + x[10] ** 2)
    )


def _f4(x: _Inputs) -> Floats:
    return _f3(x) + (x[1] * x[4]) ** 2


def _f5(x: _Inputs) -> Floats:
    bump = 1 / (1 + x[1] ** 2 + x[2] ** 2 + x[3] ** 2)
    return np.asarray(bump + sqrt(exp(x[4] + x[5])) + abs(x[6] + x[7]) + x[8] * x[9] * x[10])


def _f6(x: _Inputs) -> Floats:
    return np.asarray(
        exp(abs(x[1] * x[2]) + 1)
        - exp(abs(x[3] + x[4]) + 1)
        + cos(x[5] + x[6] - x[8])
        + sqrt(x[8] ** 2 + x[9] ** 2 + x[10] ** 2)
    )


def _f7(x: _Inputs) -> Floats:
    return np.asarray(
        (arctan(x[1]) + arctan(x[2])) ** 2
        + np.maximum(x[3] * x[4] + x[6], 0)
        - 1 / (1 + (x[4] * x[5] * x[6] * x[7] * x[8]) ** 2)
        + (abs(x[7]) / (1 + abs(x[9]))) ** 5
        + sum(x.values())
    )


def _f8(x: _Inputs) -> Floats:
    return np.asarray(
        x[1] * x[2]
        + 2 ** (x[3] + x[5] + x[6])
        + 2 ** (x[3] + x[4] + x[5] + x[7])
        + sin(x[7] * sin(x[8] + x[9]))
        + arccos(0.9 * x[10])
    )


def _f9(x: _Inputs) -> Floats:
    return np.asarray(
        tanh(x[1] * x[2] + x[3] * x[4]) * sqrt(abs(x[5]))
        + exp(x[5] + x[6])
        + log((x[6] * x[7] * x[8]) ** 2 + 1)
        + x[9] * x[10]
        + 1 / (1 + abs(x[10]))
    )


def _f10(x: _Inputs) -> Floats:
    waves = cos(x[4] + x[5]) + 1 / cos(x[7] * x[9])
    return np.asarray(sinh(x[1] + x[2]) + arccos(tanh(x[3] + x[5] + x[7])) + waves)


_HOOKER_SETS = ((1, 2, 3), (2, 7), (3, 5), (7, 8, 9, 10))
_F3_SETS = ((1, 2), (2, 3), (3, 4), (4, 5, 7, 8))
_FUNCTIONS: dict[int, tuple[Callable[[_Inputs], Floats], tuple[tuple[int, ...], ...]]] = {
    2: (_f2, _HOOKER_SETS),
    3: (_f3, _F3_SETS),
    4: (_f4, (*_F3_SETS, (1, 4))),
    5: (_f5, ((1, 2, 3), (4, 5), (6, 7), (8, 9, 10))),
    6: (_f6, ((1, 2), (3, 4), (5, 6, 8), (8, 9, 10))),
    7: (_f7, ((1, 2), (3, 4, 6), (4, 5, 6, 7, 8), (7, 9))),
    8: (_f8, ((1, 2), (3, 5, 6), (3, 4, 5, 7), (7, 8, 9))),
    9: (_f9, ((1, 2, 3, 4, 5), (5, 6), (6, 7, 8), (9, 10))),
    10: (_f10, ((1, 2), (3, 5, 7), (4, 5), (7, 9))),
}


def interacting(
    function: int,
    n_rows: int = 1000,
    *,
    noise: float = 0.0,
    random_state: arguments.RandomState = None,
) -> Interacting:
    """One of the functions F1 to F10 of Tsang, Cheng and Liu (2018), with its interacting sets.

    The columns are `x1` to `x10` and `y`. F1 is `hooker`, and the others draw from U(−1, 1).
    `noise` is the standard deviation of Gaussian noise, as a multiple of the function's.
    """
    sets: tuple[tuple[int, ...], ...] = _HOOKER_SETS
    if arguments.whole_number("function", function, 1, 10) == 1:
        data = hooker(n_rows, noise=noise, random_state=random_state)
    else:
        n_rows = arguments.whole_number("n_rows", n_rows, 1, MAX_ROWS)
        generator = np.random.default_rng(arguments.seed(random_state))
        x = {i: generator.uniform(-1, 1, n_rows) for i in range(1, 11)}
        formula, sets = _FUNCTIONS[function]
        y = formula(x)
        y += arguments.number("noise", noise, 0, 1e6) * y.std() * generator.normal(size=n_rows)
        data = pl.DataFrame({f"x{i}": values for i, values in x.items()} | {"y": y})
    return Interacting(data, tuple(tuple(f"x{i}" for i in members) for members in sets))
