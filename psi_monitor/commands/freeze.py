"""Freezes the baselines of the selected models."""

from collections.abc import Sequence
from pathlib import Path

from psi_monitor.baselines.versioning import Approval, FreezeResult, freeze_baselines
from psi_monitor.config.schema import Model
from psi_monitor.domain.periods import Period
from psi_monitor.errors import ConfigError
from psi_monitor.runtime.paths import parse_local_path
from psi_monitor.workspace import Workspace


def freeze_models(
    workspace: Workspace,
    models: Sequence[Model],
    *,
    first_period: Period | None,
    approved_by: str | None,
    reason: str | None,
    bin_paths: Sequence[str | Path],
) -> list[FreezeResult]:
    """Freeze each of `models`. `bin_paths` are bin files to import, and require a single model."""
    if bin_paths and len(models) > 1:
        raise ConfigError("system.bins_require_one_model", model_count=len(models))
    bin_files = [str(parse_local_path(path, "--bins").absolute()) for path in bin_paths]
    return freeze_baselines(workspace, models, Approval(first_period, approved_by, reason), bin_files)
