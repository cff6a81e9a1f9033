"""Simulated designs with known truth."""

from groves.datasets.confounded import confounded
from groves.datasets.high_dimensional import (
    Simulation,
    many_clusters,
    misspecified,
    two_clusters,
    two_stage,
)
from groves.datasets.hooker import hooker
from groves.datasets.interacting import Interacting, interacting
from groves.datasets.observational import observational
from groves.datasets.wide import Linear, ball, fading

__all__ = [
    "Interacting",
    "Linear",
    "Simulation",
    "ball",
    "confounded",
    "fading",
    "hooker",
    "interacting",
    "many_clusters",
    "misspecified",
    "observational",
    "two_clusters",
    "two_stage",
]
