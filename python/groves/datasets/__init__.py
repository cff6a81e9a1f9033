"""Simulated designs with known truth."""

from groves.datasets.confounded import confounded
from groves.datasets.hooker import hooker

__all__ = ["confounded", "hooker"]
