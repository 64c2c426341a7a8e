"""Validates user-supplied paths."""

import re
from pathlib import Path

from psi_monitor.errors import ConfigError

# A single slash matches, because Path collapses "s3://" to "s3:/". A one-letter scheme is a Windows drive.
_URL_SCHEME_PATTERN = re.compile(r"([a-z][a-z0-9+.:-]+):[/\\]", re.IGNORECASE)


def parse_local_path(value: str | Path, name: str = "") -> Path:
    """Return `value` as a Path, or raise ConfigError if it is a URL. `name` identifies the setting in the message."""
    match = _URL_SCHEME_PATTERN.match(str(value))
    if not match:
        return Path(value)
    # Only the scheme is reported, because the rest of the URL may contain credentials.
    if name:
        raise ConfigError("system.named_path_is_url", name=name, scheme=match[1])
    raise ConfigError("system.path_is_url", scheme=match[1])
