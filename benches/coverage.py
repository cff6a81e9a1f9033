"""The coverage and error of `double_ml` on simulated studies, beside DoubleML's."""

from argparse import Namespace

import numpy as np
import polars as pl

from benches.common import header, rmse, row
from benches.studies import EFFECT, OTHER_STUDIES, STUDIES, peer_effect
from groves import double_ml

# Forests are so slow that they get only this share of the replications.
_SHARES = {"LightGBM": 1.0, "forests": 0.1}


def run(options: Namespace) -> None:
    titles = [f"{peer}: {title}" for peer in _SHARES for title in ("covers", "RMSE over ours")]
    header("Design", "Bias", "RMSE", "Covers", *titles)
    for name, draw in (STUDIES | OTHER_STUDIES).items():
        if options.cases and not any(case in name for case in options.cases):
            continue
        seeds = range(options.replications)
        found = [_ours(draw(random_state=seed), seed, options.threads) for seed in seeds]
        estimates, covers = np.array(found).T
        cells = [
            f"{estimates.mean() - EFFECT:+.3f}",
            rmse(estimates, EFFECT),
            f"{covers.mean():.1%}",
        ]
        for peer, share in _SHARES.items() if name in STUDIES else ():
            some = seeds[: max(round(share * len(seeds)), 1)]
            theirs, errors = np.array(
                [peer_effect(draw(random_state=seed), peer, seed) for seed in some]
            ).T
            cells.append(f"{np.mean(np.abs(theirs - EFFECT) < 1.96 * errors):.0%}")
            cells.append(f"{rmse(theirs, EFFECT) / rmse(estimates[some], EFFECT):.2f}")
        row(name, *cells, *[""] * (3 + len(titles) - len(cells)))


def _ours(frame: pl.DataFrame, seed: int, n_jobs: int) -> tuple[float, bool]:
    roles = {"clusters": "cluster", "instrument": "instrument"}
    effect = double_ml(
        frame,
        outcome="outcome",
        treatment="treatment",
        **{role: name for role, name in roles.items() if name in frame},
        random_state=seed,
        n_jobs=n_jobs,
        progress=False,
    )
    low, high = effect.conf_int()
    return effect.estimate, low <= EFFECT <= high
