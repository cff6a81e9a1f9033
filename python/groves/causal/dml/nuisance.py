"""What a learner is asked to predict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from groves.causal.dml.splits import Fold
from groves.data.vectors import Floats, is_zero_or_one


@dataclass(frozen=True, kw_only=True)
class Nuisance:
    """A column to be predicted from the covariates, in the user's units.

    The drivers are the treatment, or else the instruments. The other columns respond to them.
    """

    # "outcome", "treatment" or "instrument", which chooses its learner.
    role: str
    # Its column among the result's predictions.
    name: str
    values: Floats
    folds: Sequence[Fold]
    seed: int
    # They sum to 1, and are 0 for rows that neither train nor score a model.
    weights: Floats
    # For a response: each driver in standard units, and its residuals.
    drivers: Sequence[tuple[Floats, Floats]] = ()
    # A binary driver, if the response is wanted under each of its arms.
    arms: Floats | None = None

    @property
    def is_binary(self) -> bool:
        return is_zero_or_one(self.values)

    def within(self, arm: int) -> Nuisance:
        """The same column, learnt from one arm alone."""
        is_in = np.asarray(self.arms == arm)
        return replace(
            self,
            name=f"{self.name}_{arm}",
            folds=[Fold(fold.training[is_in[fold.training]], fold.held_out) for fold in self.folds],
            weights=self.weights * is_in / (self.weights @ is_in),
            drivers=(),
            arms=None,
        )


def own_arm(predicted: Floats, arms: Floats | None) -> Floats:
    """Each row's prediction in the arm that it is in. Learners give a row per arm, or just one."""
    return np.asarray(predicted[0] if arms is None else np.where(arms, predicted[1], predicted[0]))
