"""Expands `${NAME}` references in configured SQL. The history stores the reference and a hash, never the value."""

import hashlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from psi_monitor.config.document import ENV_REFERENCE_PATTERN, SQL_KEYS, expand_env_references
from psi_monitor.connections.redaction import register_secret
from psi_monitor.errors import ConfigError

# A shorter value is not treated as a secret, because it would match unrelated parts of a statement or a message.
_MIN_SECRET_LENGTH = 4
_HASH_HEX_DIGITS = 8
_references_by_value: dict[str, str] = {}

# Converts an SQL template with references to the text that is stored.
type SqlRenderer = Callable[[str], str]


def expand_sql(template: str | None) -> str | None:
    """Return the SQL to execute, and register its values for `restore_references` and `redact_secrets`."""
    if template is None:
        return None
    sql = expand_env_references(template, _register_value).strip()
    if not sql:
        raise ConfigError("connection.sql_empty", template=template)
    return sql


def restore_references(sql: str) -> str:
    """Replace each expanded value in `sql` by its `${NAME}`."""
    values = sorted(_references_by_value, key=len, reverse=True)
    if not values:
        return sql
    pattern = "|".join(map(re.escape, values))
    return re.sub(pattern, lambda match: _references_by_value[match[0]], sql)


def add_value_hash(template: str) -> str:
    """Append a hash of the referenced values, if there are any, so that a changed value changes the text."""
    variable_names = ENV_REFERENCE_PATTERN.findall(template)
    if not variable_names:
        return template
    value_hashes = b"".join(_hash_value(name, os.environ.get(name, "")) for name in variable_names)
    digest = hashlib.sha256(value_hashes).hexdigest()[:_HASH_HEX_DIGITS]
    return f"{template} #{digest}"


def remove_value_hash(hashed_template: str) -> str:
    """Reverse `add_value_hash`, or raise ConfigError if a referenced value has changed since."""
    if not ENV_REFERENCE_PATTERN.search(hashed_template):
        return hashed_template
    template = hashed_template.rpartition(" #")[0]
    if add_value_hash(template) != hashed_template:
        raise ConfigError("connection.sql_reference_changed", template=template)
    return template


def add_value_hashes(settings: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of the nested `settings` with `add_value_hash` applied to the values of `SQL_KEYS`."""
    hashed_settings = dict(settings)
    for key, value in settings.items():
        if isinstance(value, dict):
            hashed_settings[key] = add_value_hashes(value)
        elif key in SQL_KEYS:
            hashed_settings[key] = add_value_hash(value)
    return hashed_settings


def _try_expand_references(template: str) -> str:
    """Expand the references in `template`, or return it unchanged if a referenced variable is not set."""
    with suppress(ConfigError):
        return expand_env_references(template).strip()
    return template


def matches_stored_sql(stored_value: object, render_setting: Callable[[SqlRenderer], object]) -> bool:
    """Return whether `stored_value` equals a configured setting, in any of the forms in which SQL has been stored.

    The forms are the template, the template with its hash, and the expanded SQL. `render_setting` returns the setting
    as it would be stored, with its SQL converted by the given `SqlRenderer`.
    """
    renderers = (str, add_value_hash, _try_expand_references)
    return any(render_setting(render_sql) == stored_value for render_sql in renderers)


def is_same_setting(stored_value: Any, configured_value: Any) -> bool:
    """Compare nested settings, with `matches_stored_sql` for each string."""
    if isinstance(stored_value, dict) and isinstance(configured_value, dict):
        if stored_value.keys() != configured_value.keys():
            return False
        return all(is_same_setting(stored_value[key], configured_value[key]) for key in stored_value)
    if isinstance(configured_value, str):
        return matches_stored_sql(stored_value, lambda render_sql: render_sql(configured_value))
    return bool(stored_value == configured_value)


def _register_value(reference: re.Match[str], value: str) -> str:
    """Register the `value` of `reference` as a secret, and return it unchanged."""
    secret = value.strip()
    if len(secret) >= _MIN_SECRET_LENGTH:
        _references_by_value[secret] = reference[0]
        register_secret(secret)
    return value


@cache
def _hash_value(variable_name: str, value: str) -> bytes:
    # A slow hash, because the result is shown on pages and the value may be a short password.
    return hashlib.scrypt(os.fsencode(value), salt=variable_name.encode(), n=2**14, r=8, p=1)
