"""Every estimator on LaLonde's data, and its error and coverage on simulations."""

from argparse import Namespace
from collections import defaultdict
from functools import partial

import numpy as np
import polars as pl
from scipy.special import expit

from benches import designs
from benches.balance_accuracy import score, summarise
from benches.common import header, row
from benches.designs import ROLES
from groves import compare_estimators, datasets


def few_covariates(random_state: int) -> datasets.Simulation:
    """A logistic assignment and a linear outcome in 1,000 rows, so every method's model holds."""
    generator = np.random.default_rng(random_state)
    x = generator.normal(size=(1000, 5))
    is_treated = generator.random(1000) < expit(x @ [0.6, -0.4, 0.3, 0, 0] - 0.7)
    effects, noise = 1 + x[:, 0], generator.normal(size=1000) * (1 + is_treated)
    outcome = x @ [2, -1, 0, 1, 0] + effects * is_treated + noise
    frame = pl.DataFrame(x).with_columns(treatment=is_treated, outcome=outcome)
    # The mean of x₁ among the treated, by quadrature over the index, whose variance is 0.61.
    index = np.linspace(-8, 8, 321)
    shift = np.average(index, weights=expit(index - 0.7) * np.exp(-(index**2) / 1.22))
    return datasets.Simulation(frame, effects[is_treated].mean(), 1 + shift * 0.6 / 0.61)


_DESIGNS = {
    "1,000 × 5": few_covariates,
    "Two clusters, 500 × 200": partial(datasets.two_clusters, 500, 200),
}
_OTHER_ESTIMANDS = ("overlap_weighting", "partially_linear_double_ml", "biased_iterated_ml")


def run(options: Namespace) -> None:
    compare = partial(compare_estimators, **ROLES, n_jobs=options.threads, progress=False)
    cells = defaultdict(list)
    frames = {
        name: frame for name in ("cps", "psid") if (frame := designs.lalonde(name)) is not None
    }
    for frame in frames.values():
        for name, effect in compare(frame, random_state=0).effects.items():
            cells[name].append(f"{effect.estimate:,.0f} ({effect.std_error:,.0f})")
    for design in _DESIGNS.values():
        scores = defaultdict(list)
        for seed in range(options.replications):
            sample = design(random_state=seed)
            for name, effect in compare(sample.data, random_state=seed).effects.items():
                scores[name].append(score(effect, sample))
        for name, found in scores.items():
            # The truth is known for the effect on the treated.
            cells[name].append("" if name in _OTHER_ESTIMANDS else ", ".join(summarise(found)))
    header("Method", *(f"LaLonde {name.upper()}" for name in frames), *_DESIGNS)
    for name, texts in cells.items():
        row(f"`{name}`", *texts)
