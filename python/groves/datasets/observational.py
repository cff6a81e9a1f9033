"""Observational studies that are hard for double machine learning, each in its own way."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit, ndtr

from groves import arguments
from groves.data.vectors import Floats
from groves.datasets.drawing import MAX_CELLS, correlate_neighbours, named, normal_columns

_CLUSTER_SIZE = 10
_Columns = dict[str, Any]


def observational(
    design: str,
    n_rows: int = 1000,
    n_covariates: int = 20,
    *,
    effect: float = 0.5,
    random_state: arguments.RandomState = None,
) -> pl.DataFrame:
    """Normal covariates `x1`, `x2`, ..., a `treatment`, and an `outcome` that it raises by `effect`
    on average. Neighbouring covariates correlate by 0.5.

    The designs:

    - "dose": a dose, with smooth confounding by `x1` and `x2`.
    - "sparse": every covariate confounds, by 1/j². It is meant for more covariates than rows.
    - "weak_overlap": about one row in seven has a propensity below 0.05 or above 0.95.
    - "clusters": the ten rows of a `cluster` share covariates, noise and a lean to treatment.
    - "uneven_noise": the noise depends on `x1` and on the arm, and the effect on `x2`.
    - "instrument": a hidden cause drives uptake. The binary `instrument` is random given `x1`.
    - "steps", "waves": the confounding is made of thresholds, or of sines.
    - "friedman": a dose, confounded by Friedman's function of five covariates.
    """
    draw = _DESIGNS[arguments.choice("design", design, _DESIGNS)]
    n_rows = arguments.whole_number("n_rows", n_rows, 1, MAX_CELLS // 4)
    n_covariates = arguments.whole_number(
        "n_covariates", n_covariates, 5 if design == "friedman" else 4, MAX_CELLS // n_rows
    )
    effect = arguments.number("effect", effect, -1e12, 1e12)
    generator, x = normal_columns(n_rows, n_covariates, random_state)
    correlate_neighbours(x)
    columns = draw(generator, x.T)
    columns["outcome"] += effect * columns["treatment"]
    return pl.DataFrame(named(x) | columns)


def _assign(generator: np.random.Generator, log_odds: Floats) -> Any:
    return (generator.logistic(size=len(log_odds)) < log_odds).astype(np.int64)


def _dose(generator: np.random.Generator, x: Floats) -> _Columns:
    first, second = generator.normal(size=(2, x.shape[1]))
    return {
        "treatment": x[0] + expit(x[1]) / 4 + first,
        "outcome": expit(x[0]) + x[1] / 4 + second,
    }


def _sparse(generator: np.random.Generator, x: Floats) -> _Columns:
    index = np.arange(1.0, len(x) + 1) ** -2 @ x
    treatment = _assign(generator, 0.7 * index)
    return {"treatment": treatment, "outcome": generator.normal(index)}


def _weak_overlap(generator: np.random.Generator, x: Floats) -> _Columns:
    treatment = _assign(generator, 1.4 * x[0] + 0.9 * x[1])
    baseline = x[0] + np.tanh(x[1]) + 0.5 * np.abs(x[2])
    return {"treatment": treatment, "outcome": generator.normal(baseline)}


def _clusters(generator: np.random.Generator, x: Floats) -> _Columns:
    cluster = np.arange(x.shape[1]) // _CLUSTER_SIZE
    lean, shock, gain, *shared = generator.normal(size=(5, cluster[-1] + 1))[:, cluster]
    x[:2] = shared
    treatment = _assign(generator, 0.6 * x[0] + 0.6 * np.sin(x[2]) + 1.5 * lean)
    baseline = x[0] + 0.5 * x[1] ** 2 + np.maximum(x[2], 0) + 0.7 * shock + 0.3 * gain * treatment
    return {"cluster": cluster, "treatment": treatment, "outcome": generator.normal(baseline)}


def _uneven_noise(generator: np.random.Generator, x: Floats) -> _Columns:
    treatment = _assign(generator, 0.8 * x[0] + (x[1] > 0) - 1.0)
    baseline = x[0] + (x[1] > 0) + 0.5 * x[2] * x[3] + treatment * x[1]
    spreads = np.exp(0.4 * x[0]) * (0.6 + 0.8 * treatment)
    return {"treatment": treatment, "outcome": generator.normal(baseline, spreads)}


def _instrument(generator: np.random.Generator, x: Floats) -> _Columns:
    hidden, instrument = generator.normal(size=x.shape[1]), _assign(generator, 0.7 * x[0])
    treatment = _assign(generator, 3.5 * instrument + 0.5 * x[1] + 1.5 * hidden - 2)
    outcome = generator.normal(x[0] + np.abs(x[1]) + hidden)
    return {"instrument": instrument, "treatment": treatment, "outcome": outcome}


def _steps(generator: np.random.Generator, x: Floats) -> _Columns:
    risk = 1.3 * (x[0] > 0) * (x[1] > 0.3) - (x[2] > 0.8) + 0.8 * (np.abs(x[3]) < 0.5) - 0.5
    return {"treatment": _assign(generator, risk), "outcome": generator.normal(1.2 * risk + x[-1])}


def _waves(generator: np.random.Generator, x: Floats) -> _Columns:
    risk = np.sin(2 * x[0] + x[1]) + 0.5 * np.cos(3 * x[2])
    return {"treatment": _assign(generator, risk), "outcome": generator.normal(risk + x[3] / 2)}


def _friedman(generator: np.random.Generator, x: Floats) -> _Columns:
    u = ndtr(x[:5])
    risk = 2 * np.sin(np.pi * u[0] * u[1]) + 4 * (u[2] - 0.5) ** 2 + 2 * u[3] + u[4]
    return {"treatment": generator.normal(risk), "outcome": generator.normal(2 * risk)}


_DESIGNS: dict[str, Callable[[np.random.Generator, Floats], _Columns]] = {
    "dose": _dose,
    "sparse": _sparse,
    "weak_overlap": _weak_overlap,
    "clusters": _clusters,
    "uneven_noise": _uneven_noise,
    "instrument": _instrument,
    "steps": _steps,
    "waves": _waves,
    "friedman": _friedman,
}
