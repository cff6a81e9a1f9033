"""What errors and scores are called under each loss."""

import math

from groves.discovery.crossfit import Gap
from groves.discovery.subject import Subject
from groves.trees.objective import Objective

ERROR_NAMES = {"squared": "standardised RMSE", "logistic": "log loss", "poisson": "deviance"}


def scale_name(loss: str, target: str, positive: object = None) -> str:
    """The quantity that the models add up to, and so the one in which additivity is meant."""
    if loss == "logistic":
        return f"log-odds of {target} = {positive}"
    return f"log of mean {target}" if loss == "poisson" else target


def scale_of(subject: Subject) -> str:
    classes = subject.task.classes
    return scale_name(subject.task.loss, subject.target, None if classes is None else classes[1])


def error_of(objective: Objective, deviance: float) -> float:
    """A mean deviance of the engine's, as the error that `ERROR_NAMES` names."""
    root = math.sqrt(max(deviance, 0))
    return root if objective.loss == "squared" else objective.describe_error(root).popitem()[1]


def strength_of(objective: Objective, gap: Gap) -> tuple[float, float]:
    """The difference in error and its standard error, whose ratio is still the gap's plain z."""
    strength = error_of(objective, gap.worse) - error_of(objective, gap.better)
    if strength:
        return strength, strength / gap.plain_z
    level = max(gap.better, 0)
    return 0.0, error_of(objective, level + gap.std_error) - error_of(objective, level)
