"""Default settings against the published figures."""

from argparse import Namespace
from collections.abc import Iterator

import numpy as np
from sklearn.model_selection import KFold

from benches.common import header, real_sets, rmse, row
from groves import AdditiveGrovesRegressor
from groves.datasets import hooker

# Sorokina, Caruana and Riedewald (2007).
PUBLISHED = {
    "california_housing": 0.380,
    "elevators": 0.309,
    "kin8nm": 0.364,
    "cpu_act": 0.117,
    "stock": 0.097,
    "Hooker, no noise": 0.087,
    "Hooker, noise": 0.483,
}

# Training features and target, test features and target, and the target's SD.
type Split = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, float]


def _designs() -> Iterator[tuple[str, list[Split]]]:
    for name, x, y in real_sets():
        folds = KFold(10, shuffle=True, random_state=1).split(x)
        yield name, [(x[train], y[train], x[test], y[test], y.std()) for train, test in folds]
    for name, noise in (("Hooker, no noise", 0.0), ("Hooker, noise", 0.5)):
        samples = [hooker(26_000, noise=noise, random_state=100 + run) for run in range(10)]
        pairs = [(sample.drop("y").to_numpy(), sample["y"].to_numpy()) for sample in samples]
        yield name, [(x[:1000], y[:1000], x[1000:], y[1000:], y.std()) for x, y in pairs]


def run(options: Namespace) -> None:
    common = {"random_state": 0, "n_jobs": options.threads, "progress": False}
    models = [AdditiveGrovesRegressor(effort=effort, **common) for effort in ("balanced", "fast")]
    header("Data", "Published", "Default", '`effort="fast"`')
    for name, splits in _designs():
        errors = [
            [rmse(model.fit(x, y).predict(new_x), new_y) / spread for model in models]
            for x, y, new_x, new_y, spread in splits
        ]
        row(name, *(f"{error:.3f}" for error in (PUBLISHED[name], *np.mean(errors, axis=0))))
