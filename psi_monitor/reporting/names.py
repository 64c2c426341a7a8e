"""Converts the names of models, segments and variables to file paths and anchors."""

import hashlib
import re
from functools import lru_cache

_SAFE_NAME_PATTERN = re.compile(r"[a-z0-9][a-z0-9_-]{0,79}")
_WINDOWS_RESERVED_NAME_PATTERN = re.compile(r"con|prn|aux|nul|(com|lpt)\d")
_MAX_PREFIX_LENGTH = 40
_DIGEST_LENGTH = 10


@lru_cache(maxsize=4096)
def slugify_name(name: str) -> str:
    """Return a file name that is valid and unique to `name` on every file system, including case-insensitive ones."""
    if _SAFE_NAME_PATTERN.fullmatch(name) and not _WINDOWS_RESERVED_NAME_PATTERN.fullmatch(name):
        return name
    prefix = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:_MAX_PREFIX_LENGTH] or "model"
    digest = hashlib.sha256(name.encode()).hexdigest()[:_DIGEST_LENGTH]
    return f"{prefix}-{digest}"


def get_page_path(period: str, model: str | None = None) -> str:
    """Return the path of the page of `model`, or of the portfolio page, relative to the reports directory."""
    return f"{period}/models/{slugify_name(model)}.html" if model else f"{period}/index.html"
