"""Resolves a configured database URL to a SQLAlchemy URL."""

import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

import sqlalchemy as sa

from psi_monitor.config.document import expand_env_references
from psi_monitor.connections.airflow import ConnectionResolver, load_airflow_connection
from psi_monitor.connections.providers import build_connection_url
from psi_monitor.connections.redaction import register_secret
from psi_monitor.errors import ConfigError

_AIRFLOW_URL_PREFIX = "airflow://"
_DEFAULT_DRIVER_BY_SCHEME = {
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mariadb+pymysql",
    "hiveserver2": "hive",
    "spark_sql": "hive",
}
_SECRET_PARAMETER_PATTERN = re.compile("pass|pwd|token|secret|key|credential|odbc_connect", re.IGNORECASE)


def resolve_database_url(
    url_template: str, resolve_path: Callable[[str], Path], resolve_connection: ConnectionResolver
) -> sa.URL:
    """Turn a configured URL into a SQLAlchemy URL with a driver and a resolved file path, and register its secrets."""
    url = _parse_database_url(_expand_url_references(url_template), resolve_connection)
    if "@" in (url.host or ""):
        raise ConfigError("connection.unescaped_password")
    register_secret(url.password)
    for name, value in url.query.items():
        if _SECRET_PARAMETER_PATTERN.search(name):
            register_secret(str(value))
    url = url.set(drivername=_DEFAULT_DRIVER_BY_SCHEME.get(url.drivername, url.drivername))
    if is_file_database(url):
        url = url.set(database=str(resolve_path(url.database or "")))
    return url


def is_file_database(url: sa.URL) -> bool:
    """Return whether `url` names a SQLite or DuckDB database by a plain file path."""
    if url.get_backend_name() not in ("sqlite", "duckdb") or not url.database:
        return False
    # These prefixes denote an in-memory database, MotherDuck, and a SQLite URI.
    return not url.database.startswith((":", "md:", "file:"))


def _expand_url_references(url_template: str) -> str:
    """Expand each `${NAME}`, and percent-encode the values that are part of the user name or the password."""

    def encode_value(reference: re.Match[str], value: str) -> str:
        is_in_credentials = "://" in url_template[: reference.start()] and "@" in url_template[reference.end() :]
        return quote(value, safe="") if is_in_credentials else value

    return expand_env_references(url_template, encode_value)


def _parse_database_url(url_text: str, resolve_connection: ConnectionResolver) -> sa.URL:
    if url_text.startswith(_AIRFLOW_URL_PREFIX):
        connection_id = url_text.removeprefix(_AIRFLOW_URL_PREFIX)
        return build_connection_url(load_airflow_connection(connection_id, resolve_connection))
    try:
        return sa.make_url(url_text)
    except sa.exc.ArgumentError, ValueError:
        raise ConfigError("connection.malformed_url") from None
