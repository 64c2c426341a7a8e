"""Load `monitor.yaml` into validated, immutable settings."""

from pathlib import Path

from psi_monitor.config.document import read_yaml_document
from psi_monitor.config.schema import Config
from psi_monitor.domain.settings import validate_settings
from psi_monitor.runtime.paths import parse_local_path


def load_config(path: str | Path) -> Config:
    path = parse_local_path(path, "--config")
    config = validate_settings(Config, read_yaml_document(path), path.name)
    config._file = path.absolute()
    return config
