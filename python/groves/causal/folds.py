"""The folds of cross-fitting."""

import numpy as np
from numpy.typing import NDArray

from groves.data.folds import deal_folds
from groves.data.study import Study

MIN_ARM = 5


def split_rows(study: Study, n_folds: int, seed: int) -> list[NDArray[np.uint32]]:
    """Each fold's rows, dealt in order of treatment so that each gets its share of each arm.

    Clusters are dealt whole, so there are no more folds than clusters.
    """
    require_enough(study, max(MIN_ARM, n_folds))
    n_rows = study.covariates.n_rows
    return deal_folds(n_rows, n_folds, seed, study.treatment.values, study.clusters)


def require_enough(study: Study, minimum: int) -> None:
    treatment, n_rows = study.treatment, study.covariates.n_rows
    label = f"The treatment {study.treatment_name!r}"
    if treatment.treated is not None:
        n_treated = int(treatment.values.sum())
        if min(n_treated, n_rows - n_treated) < minimum:
            raise ValueError(
                f"{label} has {n_treated:,} treated ({treatment.treated!r}) and "
                f"{n_rows - n_treated:,} control ({treatment.control!r}) rows; "
                f"each arm needs at least {minimum}."
            )
        return
    n_varied = n_rows - int(np.unique_counts(treatment.values).counts.max())
    if n_rows < 2 * minimum or n_varied < minimum:
        raise ValueError(
            f"{label} differs from its commonest value in {n_varied:,} of {n_rows:,} rows; "
            f"at least {minimum} of {2 * minimum} are needed."
        )
