"""Runs tasks on the workers of the backend that `joblib.parallel_config` names."""

from groves.scale_out.dispatch import active_cluster, run_on, total_threads
from groves.scale_out.worker import Slot

__all__ = ["Slot", "active_cluster", "run_on", "total_threads"]
