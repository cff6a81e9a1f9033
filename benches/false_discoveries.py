"""How often `detect_interactions` reports a set that does not interact."""

from argparse import Namespace
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit

import groves
from benches.common import header, row

_N_FEATURES = 6


@dataclass(frozen=True)
class Case:
    x: Any
    y: np.ndarray
    extra: dict[str, np.ndarray] = field(default_factory=dict)
    options: dict[str, str] = field(default_factory=dict)
    true_sets: tuple[tuple[str, ...], ...] = ()

    def frame(self) -> pl.DataFrame:
        columns = {f"x{index}": values for index, values in enumerate(self.x, 1)}
        return pl.DataFrame(columns | self.extra | {"y": self.y}, nan_to_null=True)


def _normal(generator: np.random.Generator, n_rows: int, correlation: float) -> np.ndarray:
    own = generator.normal(size=(_N_FEATURES, n_rows))
    return np.sqrt(correlation) * generator.normal(size=n_rows) + np.sqrt(1 - correlation) * own


def _additive(x: np.ndarray) -> np.ndarray:
    return np.sin(2 * x[0]) + np.abs(x[1]) + x[2] ** 2 / 2 + (x[3] > 0.3)


def _noisy(generator: np.random.Generator, signal: np.ndarray) -> np.ndarray:
    """Each data set draws its noise: none, or up to the signal's own spread."""
    spread = generator.choice([0, 0.1, 0.3, 1]) * signal.std()
    return signal + spread * generator.normal(size=len(signal))


def independent(generator: np.random.Generator, n_rows: int) -> Case:
    x = _normal(generator, n_rows, 0)
    return Case(x, _noisy(generator, _additive(x)))


def correlated(generator: np.random.Generator, n_rows: int) -> Case:
    x = _normal(generator, n_rows, generator.choice([0.6, 0.9, 0.98]))
    return Case(x, _noisy(generator, _additive(x)))


def missing_quadrant(generator: np.random.Generator, n_rows: int) -> Case:
    x = generator.uniform(-10, 10, (_N_FEATURES, 2 * n_rows))
    x = x[:, (x[0] < 0) | (x[1] < 0)][:, :n_rows]
    return Case(x, _noisy(generator, x[0] ** 3 + x[1] ** 3))


def uneven_noise(generator: np.random.Generator, n_rows: int) -> Case:
    """The noise is skewed, and its size has an interaction."""
    x = _normal(generator, n_rows, 0.5)
    noise = (generator.exponential(size=n_rows) - 1) * (0.1 + np.abs(x[0] * x[1]))
    return Case(x, _additive(x) + noise)


def classes(generator: np.random.Generator, n_rows: int) -> Case:
    x = _normal(generator, n_rows, 0.6)
    log_odds = generator.choice([1, 3]) * (_additive(x) - generator.choice([1.5, 3]))
    return Case(x, generator.random(n_rows) < expit(log_odds))


def counts(generator: np.random.Generator, n_rows: int) -> Case:
    """Overdispersed, with an exposure."""
    x, offset = _normal(generator, n_rows, 0.6), generator.normal(size=n_rows) / 2
    means = np.exp(offset + _additive(x) / 2) * generator.gamma(4, 1 / 4, n_rows)
    options = {"loss": "poisson", "offset": "offset"}
    return Case(x, generator.poisson(means), {"offset": offset}, options)


def untidy(generator: np.random.Generator, n_rows: int) -> Case:
    """Categories, weights, and nulls whose effect is their own."""
    x = _normal(generator, n_rows, 0.6)
    levels = np.clip(np.round(3 * x[4]), -6, 6).astype(int) + 6
    is_missing = generator.random(n_rows) < expit(x[1] - 1)
    signal = _additive(x) + generator.normal(size=13)[levels] + np.where(is_missing, 1, x[5])
    features = [*x[:4], levels.astype(str), np.where(is_missing, np.nan, x[5])]
    weights = {"w": generator.lognormal(size=n_rows)}
    return Case(features, _noisy(generator, signal), weights, {"sample_weight": "w"})


def grouped(generator: np.random.Generator, n_rows: int) -> Case:
    """Three features and some of the noise are the same throughout a group."""
    groups = generator.integers(n_rows // 25, size=n_rows)
    x = _normal(generator, n_rows, 0.3)
    x[:3] = x[:3, groups]
    y = _noisy(generator, _additive(x)) + generator.normal(size=n_rows)[groups]
    return Case(x, y, {"site": groups}, {"groups": "site"})


def many_levels(generator: np.random.Generator, n_rows: int) -> Case:
    """A label, as text or as a number, has a level for every twenty rows."""
    x, levels = _normal(generator, n_rows, 0.3), generator.integers(n_rows // 20, size=n_rows)
    signal = _additive(x) + generator.normal(size=n_rows)[levels]
    return Case([*x[:4], levels.astype(generator.choice(["U", "f"]))], _noisy(generator, signal))


def repeated_rows(generator: np.random.Generator, n_rows: int) -> Case:
    case, rows = independent(generator, n_rows), generator.integers(n_rows, size=n_rows)
    return Case(case.x[:, rows], case.y[rows])


def beside_a_true_pair(generator: np.random.Generator, n_rows: int) -> Case:
    """The other features are proxies of the two that interact."""
    x = _normal(generator, n_rows, generator.choice([0.6, 0.9]))
    signal = _additive(x) + 2 * np.tanh(x[4]) * np.sin(2 * x[5])
    return Case(x, _noisy(generator, signal), true_sets=(("x5", "x6"),))


def three_pairs(generator: np.random.Generator, n_rows: int) -> Case:
    x = generator.uniform(-1, 1, (4, n_rows))
    y = _noisy(generator, x[0] * x[1] + x[1] * x[2] + x[0] * x[2])
    return Case(x, y, true_sets=(("x1", "x2"), ("x2", "x3"), ("x1", "x3")))


def three_correlated_pairs(generator: np.random.Generator, n_rows: int) -> Case:
    x = _normal(generator, n_rows, generator.choice([0.5, 0.8]))[:4]
    signal = np.tanh(x[0] * x[1]) + np.abs(x[1] - x[2]) + (x[0] > 0) * np.sin(2 * x[2])
    return Case(x, _noisy(generator, signal), true_sets=(("x1", "x2"), ("x2", "x3"), ("x1", "x3")))


def start_and_end(generator: np.random.Generator, n_rows: int) -> Case:
    """The difference or the ratio of two near copies interacts with a third feature."""
    start, length = generator.uniform(20, 100, n_rows), generator.exponential(2, n_rows)
    x = np.vstack([start, start + length, generator.normal(size=(2, n_rows))])
    change = length if generator.random() < 0.5 else np.log(x[1] / x[0])
    return Case(x, _noisy(generator, change * x[2]), true_sets=(("x1", "x3"), ("x2", "x3")))


def skewed_proxy(generator: np.random.Generator, n_rows: int) -> Case:
    """A feature with a long tail interacts, and has a close correlate that does not."""
    x = _normal(generator, n_rows, generator.choice([0.8, 0.93]))
    x = np.vstack([np.exp(x[:2]), generator.normal(size=n_rows)])
    slopes = np.minimum(x[0], generator.choice([12, np.inf])) ** generator.uniform(0.5, 2)
    y = slopes * x[2] + generator.normal(size=n_rows) / 2
    return Case(x, y, true_sets=(("x1", "x3"),))


_DESIGNS = {
    design.__name__: design
    for design in (
        *(independent, correlated, missing_quadrant, uneven_noise, classes, counts, untidy),
        *(grouped, beside_a_true_pair, three_pairs, many_levels, repeated_rows),
        *(three_correlated_pairs, start_and_end, skewed_proxy),
    )
}
# Rows, and the share of `--replications` that each design gets at that size.
_SIZES = {300: 0.3, 3000: 0.3, 50_000: 0.04}


def run(options: Namespace) -> None:
    header("Design", "Rows", "Data sets", "With a false set", "True sets found", "Largest false z")
    for name in options.cases or _DESIGNS:
        design, number = _DESIGNS[name], list(_DESIGNS).index(name)
        for n_rows, share in _SIZES.items():
            seeds = range(max(1, round(share * options.replications)))
            cases = (design(np.random.default_rng([number, n_rows, one]), n_rows) for one in seeds)
            outcomes = [_outcome(*pair, options.threads) for pair in zip(cases, seeds, strict=True)]
            is_wrong, n_found, n_true, largest = zip(*outcomes, strict=True)
            found = f"{sum(n_found)} of {sum(n_true)}" if sum(n_true) else ""
            row(name.replace("_", " "), n_rows, len(seeds), sum(is_wrong), found, max(largest))


def _outcome(case: Case, seed: int, n_threads: int) -> tuple[bool, int, int, float]:
    result = groves.detect_interactions(
        case.frame(), "y", **case.options, random_state=seed, n_jobs=n_threads, progress=False
    )
    found = set(result.significant)
    false_z = [
        strength / error
        for names, strength, error, *_ in result.table.iter_rows()
        if tuple(names) not in case.true_sets
    ]
    n_true = len(found.intersection(case.true_sets))
    return len(found) > n_true, n_true, len(case.true_sets), max(false_z, default=0.0)
