"""Population stability monitoring for credit models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from psi_monitor.api.baseline import Baseline
    from psi_monitor.api.results import PsiResult
    from psi_monitor.api.samples import psi, psi_from_counts
    from psi_monitor.errors import ConfigError, DataError, MonitorError
    from psi_monitor.monitor import Monitor

__version__ = "0.3.0"
__all__ = ["Baseline", "ConfigError", "DataError", "Monitor", "MonitorError", "PsiResult", "psi", "psi_from_counts"]
_MODULE_BY_NAME = {
    "Baseline": "api.baseline",
    "ConfigError": "errors",
    "DataError": "errors",
    "Monitor": "monitor",
    "MonitorError": "errors",
    "PsiResult": "api.results",
    "psi": "api.samples",
    "psi_from_counts": "api.samples",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `--help` and DAG parsing don't pay for pandas and SQLAlchemy.
    if name not in __all__:
        raise AttributeError(f"module 'psi_monitor' has no attribute {name!r}")
    return getattr(import_module(f"psi_monitor.{_MODULE_BY_NAME[name]}"), name)
