"""Cross-fitted predictions of one variable from the covariates."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from groves._core import Table
from groves.data.vectors import Floats, Scaling
from groves.trees.engine import Rows
from groves.trees.settings import Effort, Settings
from groves.trees.training import Run, predict_held_out


def cross_fit_groves(
    table: Table, values: Floats, folds: Sequence[NDArray[np.uint32]], effort: Effort, run: Run
) -> Floats:
    """Groves a little more flexible than would predict best.

    An effect's bias is the covariance of the errors of two such models. What both smooth away is
    shared and stays as confounding, whereas their noise is independent and averages out.
    """
    scaling = Scaling.fit(values)
    settings = Settings(
        tree_counts=(16,), shrinkages=(8.0,), feature_counts=(table.n_features,), effort=effort
    )
    rows = Rows(table, scaling.apply(values))
    return scaling.undo(predict_held_out(rows, folds, settings, run, extra_layers=1))
