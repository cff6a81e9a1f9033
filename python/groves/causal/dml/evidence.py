"""The scores behind a result, kept for what is asked after the estimate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from groves.causal.dml.instruments import FirstStage
from groves.causal.dml.scores import Score
from groves.causal.inference import Ways


@dataclass(frozen=True)
class Evidence:
    splits: Sequence[Score]
    ways: Ways
    # Which of the user's rows the scores have.
    kept: NDArray[np.bool_]
    # Takes an effect from standard units to the user's.
    unit: float
    # Whether each row is treated, or gets the instrument; None for a dose.
    arms: NDArray[np.bool_] | None
    first_stage: FirstStage | None
