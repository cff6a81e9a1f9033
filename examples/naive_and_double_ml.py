"""The effect of a confounded dose: a learner put into a regression, against double ML."""

from functools import partial

import polars as pl

import groves
import sampling
from files import save

EFFECT = 0.5
ESTIMATORS: dict[str, sampling.Estimator] = {
    "Naive, forest": partial(groves.biased_iterated_ml, learner="forest", random_state=0),
    "Naive, lasso": partial(groves.biased_iterated_ml, learner="lasso", random_state=0),
    "Double ML, forest": partial(groves.double_ml, learner="forest", n_repeats=1, random_state=0),
    "Double ML, lasso": partial(groves.double_ml, learner="lasso", n_repeats=1, random_state=0),
    "Double ML, default": partial(groves.double_ml, random_state=0),
}


def study(n_samples: int = 100) -> pl.DataFrame:
    samples = (
        groves.datasets.observational("dose", 1000, 20, effect=EFFECT, random_state=seed)
        for seed in range(n_samples)
    )
    return sampling.errors(ESTIMATORS, samples, EFFECT)


if __name__ == "__main__":
    result = study()
    print(sampling.summarise(result))
    title = "An effect of 0.5, from 1,000 rows and 20 covariates"
    save(sampling.draw(result, title), "naive_and_double_ml")
