"""Loads an Airflow Connection from its URI."""

import json
import os
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from psi_monitor.connections.providers import AirflowConnection
from psi_monitor.connections.redaction import register_secret
from psi_monitor.errors import ConfigError

# Maps the id of an Airflow Connection to its URI.
ConnectionResolver = Callable[[str], str]


def get_connection_uri_from_environment(connection_id: str) -> str:
    variable_name = f"AIRFLOW_CONN_{connection_id.upper()}"
    if variable_name not in os.environ:
        raise ConfigError("connection.variable_not_set", connection_id=connection_id, variable_name=variable_name)
    return os.environ[variable_name]


def load_airflow_connection(connection_id: str, resolve_connection: ConnectionResolver) -> AirflowConnection:
    if "://" in connection_id or re.search(":.*@", connection_id):
        raise ConfigError("connection.id_is_url")
    uri = resolve_connection(connection_id)
    try:
        connection = _parse_connection_uri(uri)
    except ValueError:
        raise ConfigError("connection.invalid_uri", connection_id=connection_id) from None
    register_secret(connection.password)
    return connection


def _parse_connection_uri(uri: str) -> AirflowConnection:
    """Parse the URI form of an Airflow Connection, or raise ValueError."""
    # If the Connection's host includes a scheme, the URI has two schemes, as in "trino://https://host". Keep the first.
    parts = urlsplit(re.sub(r"^([\w+.-]+://)\w+://", r"\1", uri))
    if not parts.scheme:
        raise ValueError("The URI has no scheme.")
    extra: dict[str, Any] = dict(parse_qsl(parts.query))
    if "__extra__" in extra:
        extra = json.loads(extra["__extra__"])
    host_and_port = parts.netloc.rpartition("@")[2]
    host = host_and_port.removesuffix(f":{parts.port}").strip("[]")
    return AirflowConnection(
        connection_type=parts.scheme.replace("-", "_"),
        host=_decode_uri_component(host),
        port=parts.port,
        login=_decode_uri_component(parts.username),
        password=_decode_uri_component(parts.password),
        schema=_decode_uri_component(parts.path[1:]),
        extra=extra,
    )


def _decode_uri_component(component: str | None) -> str | None:
    return unquote(component) if component else None
