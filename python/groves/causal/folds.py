"""The folds of cross-fitting."""

import numpy as np
from numpy.typing import NDArray

from groves.data.folds import deal_folds
from groves.data.study import Study
from groves.data.treatment import Treatment

MIN_ARM = 5


def split_rows(study: Study, n_folds: int, seed: int) -> list[NDArray[np.uint32]]:
    """Each fold's rows, dealt in order of treatment so that each gets its share of each arm.

    Clusters are dealt whole, so there are no more folds than clusters.
    """
    require_enough(study.treatment, max(MIN_ARM, n_folds))
    n_rows = study.covariates.n_rows
    return deal_folds(n_rows, n_folds, seed, study.treatment.values, study.clusters)


def require_enough(treatment: Treatment, minimum: int) -> None:
    n_rows = len(treatment.values)
    if treatment.has_arms:
        n_treated = int(treatment.values.sum())
        if min(n_treated, n_rows - n_treated) < minimum:
            raise ValueError(
                f"The {treatment} has {n_treated:,} treated ({treatment.treated!r}) and "
                f"{n_rows - n_treated:,} control ({treatment.control!r}) rows; "
                f"each arm needs at least {minimum}."
            )
        return
    n_varied = n_rows - int(np.unique_counts(treatment.values).counts.max())
    if n_rows < 2 * minimum or n_varied < minimum:
        raise ValueError(
            f"The {treatment} differs from its commonest value in {n_varied:,} of {n_rows:,} "
            f"rows; at least {minimum} of {2 * minimum} are needed."
        )
