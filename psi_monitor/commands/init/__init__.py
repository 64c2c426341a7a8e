"""Writes an initial configuration for a table or a file, with a comment that explains each suggested setting."""

import re
from pathlib import Path

from psi_monitor.commands.init.arguments import InitArguments, SourceSettings
from psi_monitor.commands.init.profiling import profile_source
from psi_monitor.commands.init.rendering import render_config
from psi_monitor.errors import ConfigError
from psi_monitor.runtime.atomic_writes import write_atomically
from psi_monitor.runtime.paths import parse_local_path


def write_initial_config(path: Path, arguments: InitArguments) -> None:
    """Profile `arguments.source`, and write a configuration to `path`, which must not exist."""
    source = arguments.source
    if not source.warehouse:
        parse_local_path(source.location, "SOURCE")
    if parse_local_path(path, "--config").exists():
        raise ConfigError("command.config_exists", path=path)
    profile = profile_source(arguments)
    config_directory = path.absolute().parent
    text = render_config(profile, arguments.model_name or _infer_model_name(source), config_directory)
    config_directory.mkdir(parents=True, exist_ok=True)
    write_atomically(path, text.encode())


def _infer_model_name(settings: SourceSettings) -> str:
    if settings.warehouse:
        return settings.location.split(".")[-1]
    return re.sub(r"[*?]", "", Path(settings.location).stem) or "model"
