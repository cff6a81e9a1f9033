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

__all__ = [
    "Simulation",
    "confounded",
    "hooker",
    "many_clusters",
    "misspecified",
    "two_clusters",
    "two_stage",
]
