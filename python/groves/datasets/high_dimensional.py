"""Athey, Imbens and Wager's designs for residual balancing. All have standard normal noise."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

from groves import arguments
from groves.data.vectors import Floats
from groves.datasets.drawing import correlate_neighbours, named, normal_columns

_N_CENTRES = 20
# A coefficient by its column's position, from 1.
_SHAPES: dict[str, Callable[[Floats], Floats]] = {
    "dense": lambda j: j**-0.5,
    "harmonic": lambda j: 1 / (j + 9),
    "inverse": lambda j: 1 / j,
    "inverse_square": lambda j: j**-2.0,
    "moderately_sparse": lambda j: 9.0 * (j <= 10) + (j <= 100),
    "sparse": lambda j: 1.0 * (j <= 10),
}


@dataclass(frozen=True, eq=False)
class Simulation:
    """`data` has `x1`, `x2`, ..., `treatment` and `outcome`. The effects are on the treated."""

    data: pl.DataFrame
    sample_effect: float
    population_effect: float


def two_clusters(
    n_rows: int = 500,
    n_covariates: int = 2000,
    *,
    coefficients: str = "sparse",
    shift: str = "sparse",
    random_state: arguments.RandomState = None,
) -> Simulation:
    """Two hidden groups, treated with chances 0.2 and 0.8.

    With `shift="dense"` they differ a little in every covariate, and with "sparse" ten times as
    much in every tenth.
    """
    generator, x = normal_columns(n_rows, n_covariates, random_state)
    is_dense = arguments.choice("shift", shift, ("dense", "sparse")) == "dense"
    group = generator.random(n_rows) < 0.5
    x[group, :: 1 if is_dense else 10] += (4 if is_dense else 40) / np.sqrt(n_rows)
    baseline = x @ _coefficients("coefficients", coefficients, n_covariates, 2)
    return _finish(generator, x, 0.2 + 0.6 * group, baseline, np.ones(n_rows), 1.0)


def many_clusters(
    n_rows: int = 800,
    n_covariates: int = 4000,
    *,
    coefficients: str = "sparse",
    overlap: float = 0.25,
    random_state: arguments.RandomState = None,
) -> Simulation:
    """Twenty hidden groups with effects of their own, treated with chance `overlap` or 1 − it."""
    generator, x = normal_columns(n_rows, n_covariates, random_state)
    overlap = arguments.number("overlap", overlap, 0, 1)
    chances = np.resize([overlap, 1 - overlap], _N_CENTRES)
    effects, group = generator.exponential(size=_N_CENTRES), generator.choice(_N_CENTRES, n_rows)
    x += generator.normal(size=(_N_CENTRES, n_covariates))[group]
    baseline = x @ _coefficients("coefficients", coefficients, n_covariates, 3 * _N_CENTRES**0.5)
    population_effect = float(np.average(effects, weights=chances))
    return _finish(generator, x, chances[group], baseline, effects[group], population_effect)


def two_stage(
    n_rows: int = 1000,
    n_covariates: int = 2000,
    *,
    assignment: str = "inverse_square",
    assignment_strength: float = 1.0,
    outcome_strength: float = 1.0,
    random_state: arguments.RandomState = None,
) -> Simulation:
    """Neighbouring covariates correlate by 0.5, and both stages are linear. The effect is 0.5."""
    generator, x = normal_columns(n_rows, n_covariates, random_state)
    correlate_neighbours(x)
    first = arguments.number("assignment_strength", assignment_strength, 0, 1e6)
    second = arguments.number("outcome_strength", outcome_strength, 0, 1e6)
    index = x @ _coefficients("assignment", assignment, n_covariates, first)
    chances = expit(-index - generator.normal(size=n_rows))
    baseline = x @ _coefficients("", "inverse_square", n_covariates, second)
    return _finish(generator, x, chances, baseline, np.full(n_rows, 0.5), 0.5)


def misspecified(
    n_rows: int = 400, n_covariates: int = 100, *, random_state: arguments.RandomState = None
) -> Simulation:
    """The effect and the chance of treatment rise together, and neither is linear in `x1`."""
    generator, x = normal_columns(n_rows, n_covariates, random_state)

    def effect_and_chance(x1: Floats) -> tuple[Floats, Floats]:
        effects = np.logaddexp(0, -2 - 2 * x1) / 0.915
        return effects, -np.expm1(-effects)

    grid = np.linspace(-8, 8, 321)
    effects, chances = effect_and_chance(grid)
    population_effect = float(np.average(effects, weights=chances * np.exp(-(grid**2) / 2)))
    effects, chances = effect_and_chance(x[:, 0])
    baseline = x[:, :10].sum(axis=1) - effects / 2
    return _finish(generator, x, chances, baseline, effects, population_effect)


def _coefficients(argument: str, shape: str, count: int, norm: float) -> Floats:
    values = _SHAPES[arguments.choice(argument, shape, _SHAPES)](np.arange(1.0, count + 1))
    return np.asarray(norm * values / np.linalg.norm(values))


def _finish(
    generator: np.random.Generator,
    x: Floats,
    chances: Floats,
    baseline: Floats,
    effects: Floats,
    population_effect: float,
) -> Simulation:
    is_treated = generator.random(len(x)) < chances
    outcome = baseline + effects * is_treated + generator.normal(size=len(x))
    data = pl.DataFrame(named(x) | {"treatment": is_treated.astype(np.int64), "outcome": outcome})
    sample_effect = float(effects[is_treated].mean()) if is_treated.any() else np.nan
    return Simulation(data, sample_effect, population_effect)
