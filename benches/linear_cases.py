"""The linear problems. Columns are standardised, so that all tools share one objective."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import expit

from benches.common import data_file

N_ALPHAS, N_FOLDS = 100, 10
NAMES = ("small", "riboflavin", "wide", "tall", "logistic", "sparse", "mixed", "square")


@dataclass(frozen=True)
class Case:
    title: str
    x: Any
    y: np.ndarray
    # The last penalty over the first.
    eps: float
    l1_ratio: float = 1.0
    logistic: bool = False

    @property
    def alphas(self) -> np.ndarray:
        largest = np.abs(self.x.T @ (self.y - self.y.mean())).max() / len(self.y) / self.l1_ratio
        return np.geomspace(largest, largest * self.eps, N_ALPHAS)

    @property
    def folds(self) -> np.ndarray:
        return np.random.default_rng(0).permutation(len(self.y)) % N_FOLDS

    def objectives(self, coefs: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
        scores, y = self.x @ coefs + intercepts, self.y[:, None]
        losses = np.logaddexp(0, scores) - y * scores if self.logistic else (y - scores) ** 2 / 2
        penalties = self.l1_ratio * np.abs(coefs) + (1 - self.l1_ratio) * coefs**2 / 2
        return losses.mean(axis=0) + self.alphas * penalties.sum(axis=0)


def _standard(values: np.ndarray) -> np.ndarray:
    return np.asfortranarray((values - values.mean(axis=0)) / values.std(axis=0))


def _dense(n_rows: int, n_features: int, correlation: float, n_true: int) -> tuple[np.ndarray, ...]:
    """Features, a signal of unit variance, and a target with noise of a third of that variance."""
    generator = np.random.default_rng(0)
    shared = np.sqrt(correlation) * generator.normal(size=(n_rows, 1))
    x = _standard(shared + np.sqrt(1 - correlation) * generator.normal(size=(n_rows, n_features)))
    signal = _standard(x[:, :n_true] @ generator.normal(size=n_true))
    return x, signal, _standard(signal + generator.normal(size=n_rows) / np.sqrt(3))


def make(name: str) -> Case | None:
    generator = np.random.default_rng(1)
    if name == "riboflavin":
        if not (path := data_file(name)):
            return None
        frame = pl.read_parquet(path).cast(pl.Float64)
        return Case(
            "riboflavin, 71 × 4,088",
            _standard(frame.drop("y").to_numpy()),
            _standard(frame["y"].to_numpy()),
            0.01,
        )
    if name == "sparse":
        x = sparse.random_array(
            (10_000, 20_000), density=0.002, rng=generator, data_sampler=generator.normal
        ).tocsc()
        x = (x / np.sqrt((x * x).mean(axis=0) - x.mean(axis=0) ** 2)).tocsc()
        signal = _standard(x[:, :100] @ generator.normal(size=100))
        y = _standard(signal + generator.normal(size=10_000) / np.sqrt(3))
        return Case("sparse, 10,000 × 20,000", sparse.csc_matrix(x), y, 0.02)
    if name == "logistic":
        x, signal, _ = _dense(10_000, 500, 0.3, 50)
        y = (generator.random(len(x)) < expit(2 * signal)).astype(float)
        return Case("logistic, 10,000 × 500", x, y, 1e-3, logistic=True)
    title, shape, eps, l1_ratio = {
        "small": ("100 × 250", (100, 250, 0.0, 10), 0.01, 1.0),
        "wide": ("1,000 × 10,000, correlated", (1000, 10_000, 0.5, 50), 0.01, 1.0),
        "tall": ("100,000 × 200", (100_000, 200, 0.3, 50), 1e-4, 1.0),
        "mixed": ("300 × 3,000, l1 ratio 0.2", (300, 3000, 0.2, 30), 0.01, 0.2),
        "square": ("2,000 × 1,500, l1 ratio 0.5", (2000, 1500, 0.2, 100), 0.01, 0.5),
    }[name]
    x, _, y = _dense(*shape)
    return Case(title, x, y, eps, l1_ratio)
