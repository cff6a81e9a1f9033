"""Prediction against LightGBM on one thread, from raw features, at equal trees and leaves."""

from argparse import Namespace

import lightgbm

from benches.common import header, row, simulate, timed
from benches.trees import LEAF_FRACTIONS, lightgbm_parameters
from groves import AdditiveGrovesRegressor

_N_TREES, _N_BAGS = 16, 16


def run(options: Namespace) -> None:
    header("Features", "Leaves", "Rows", "groves, ns", "LightGBM, ns", "Ratio")
    for n_features in (8, 50, 500):
        x, y = simulate(20_000, n_features)
        new_x = simulate(100_000, n_features, seed=1)[0].copy(order="C")
        for leaf_fraction in LEAF_FRACTIONS:
            model = AdditiveGrovesRegressor(
                n_trees=_N_TREES,
                leaf_fraction=leaf_fraction,
                n_bags=_N_BAGS,
                shrinkage=8,
                random_state=0,
                progress=False,
            )
            leaves = model.fit(x, y).set_params(n_jobs=1).describe_trees()["n_leaves"]
            n_leaves = round(leaves.mean())
            parameters = lightgbm_parameters(n_leaves) | {"learning_rate": 0.05}
            booster = lightgbm.train(parameters, lightgbm.Dataset(x, y), len(leaves))
            for batch in (new_x[:1], new_x[:1000], new_x):
                repeats = 2 if len(batch) > 1000 else 30
                ours = timed(model.predict, batch, repeats=repeats)[0]
                theirs = timed(
                    lambda b, rows: b.predict(rows, num_threads=1), booster, batch, repeats=repeats
                )[0]
                unit = 1e9 / len(batch) / len(leaves)
                row(n_features, n_leaves, len(batch), ours * unit, theirs * unit, theirs / ours)
