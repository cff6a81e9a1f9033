"""The effect of a treatment, from 100 rows and 250 covariates."""

from functools import partial

import polars as pl

import groves
import sampling
from files import save

ESTIMATORS: dict[str, sampling.Estimator] = {
    "Difference in means": partial(groves.difference_in_means, covariates=[]),
    "Inverse weighting": groves.propensity_weighting,
    "Double selection": groves.double_selection,
    "Residual balancing, published": partial(
        groves.residual_balance, version="published", random_state=0
    ),
    "Residual balancing, default": groves.residual_balance,
}


def study(n_samples: int = 200) -> pl.DataFrame:
    studies = [groves.datasets.two_stage(100, 250, random_state=seed) for seed in range(n_samples)]
    return sampling.errors(ESTIMATORS, (one.data for one in studies), studies[0].population_effect)


if __name__ == "__main__":
    result = study()
    print(sampling.summarise(result))
    title = "An effect of 0.5, from 100 rows and 250 covariates"
    save(sampling.draw(result, title), "residual_balancing")
