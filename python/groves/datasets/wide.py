"""Designs that show what happens as features outnumber rows."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from groves import arguments
from groves.data.vectors import Floats
from groves.datasets.drawing import named, normal_columns


@dataclass(frozen=True, eq=False)
class Linear:
    """`data` has `x1`, `x2`, ... and `y`, and `coefficients` are the true ones, in that order."""

    data: pl.DataFrame
    coefficients: Floats


def fading(
    n_rows: int = 100,
    n_features: int = 250,
    *,
    decay: float = 1.0,
    noise: float = 1.0,
    random_state: arguments.RandomState = None,
) -> Linear:
    """A linear model in which every feature matters, and each less than those before.

    Features are standard normal. The k-th coefficient is drawn from a normal distribution with
    standard deviation k^−`decay`, and the noise from one with standard deviation `noise`.
    """
    decay = arguments.number("decay", decay, 0, 100)
    noise = arguments.number("noise", noise, 0, 1e6)
    generator, x = normal_columns(n_rows, n_features, random_state, "n_features")
    coefficients = generator.normal(0, np.arange(1.0, n_features + 1) ** -decay)
    y = generator.normal(x @ coefficients, noise)
    return Linear(pl.DataFrame(named(x) | {"y": y}), coefficients)


def ball(
    n_rows: int = 100, n_features: int = 250, *, random_state: arguments.RandomState = None
) -> pl.DataFrame:
    """Points spread evenly through the ball of radius 1, in columns `x1`, `x2`, ..."""
    generator, x = normal_columns(n_rows, n_features, random_state, "n_features")
    radii = generator.random(n_rows) ** (1 / n_features)
    return pl.DataFrame(named(x * (radii / np.linalg.norm(x, axis=1))[:, None]))
