"""Converts an Airflow Connection to a SQLAlchemy URL, interpreting each field as the provider's hook does."""

import json
from base64 import b64encode
from collections.abc import Callable
from typing import Any, NamedTuple

import sqlalchemy as sa

from psi_monitor.errors import ConfigError, ErrorMessage

_AIRFLOW_ONLY_EXTRAS = {"cursor", "client", "sqlalchemy_scheme", "placeholder"}
# The extras whose values are mappings, and the prefix that their keys get in the URL query.
_KEY_PREFIX_BY_NESTED_EXTRA = {"sqlalchemy_query": "", "ssl": "ssl_"}
# The extras that select an authentication method which only the Airflow hook implements.
_SNOWFLAKE_HOOK_AUTH_EXTRAS = ("private_key_content", "refresh_token", "grant_type", "azure_conn_id")
_BIGQUERY_HOOK_AUTH_EXTRAS = (
    "impersonation_chain",
    "key_secret_name",
    "credential_config_file",
    "idp_issuer_url",
    "is_anonymous",
)
_SNOWFLAKE_DEFAULT_PORT = 443


class AirflowConnection(NamedTuple):
    connection_type: str
    host: str | None
    port: int | None
    login: str | None
    password: str | None
    schema: str | None
    extra: dict[str, Any]


def build_connection_url(connection: AirflowConnection) -> sa.URL:
    """Build the URL of `connection`.

    Extras are passed to the driver, which rejects unknown ones, so that no TLS setting is silently dropped.
    """
    extra = _normalize_extras(connection.extra)
    query = {
        key: value if isinstance(value, str) else json.dumps(value)
        for key, value in extra.items()
        if key not in _AIRFLOW_ONLY_EXTRAS
    }
    driver = extra.get("sqlalchemy_scheme", connection.connection_type)
    if driver in ("sqlite", "duckdb"):
        return sa.URL.create(driver, database=connection.host or connection.schema, query=query)
    database = _join_nonempty("/", query.pop("catalog", None), connection.schema) or None
    url = sa.URL.create(driver, connection.login, connection.password, connection.host, connection.port, database)
    build_url = _URL_BUILDER_BY_CONNECTION_TYPE.get(connection.connection_type, _build_generic_url)
    return build_url(url, query)


def extract_engine_arguments(url: sa.URL) -> tuple[sa.URL, dict[str, Any], dict[str, Any]]:
    """Remove the query parameters that the dialect can't read from a URL.

    Return the remaining URL, the options for `create_engine`, and the driver's `connect_args`.
    """
    engine_options: dict[str, Any] = {}
    connect_args: dict[str, Any] = {}
    if url.get_backend_name() == "snowflake":
        url, connect_args = _extract_parameters(url, "private_key_file", "private_key_file_pwd", "session_parameters")
        if "session_parameters" in connect_args:
            connect_args["session_parameters"] = json.loads(connect_args["session_parameters"])
    elif url.drivername == "oracle+oracledb":
        url, engine_options = _extract_oracle_engine_options(url)
    return url, engine_options, connect_args


def _extract_parameters(url: sa.URL, *names: str) -> tuple[sa.URL, dict[str, Any]]:
    """Return `url` without the query parameters `names`, and the removed values by name."""
    parameters = {name: url.query[name] for name in names if name in url.query}
    return url.difference_update_query(names), parameters


def _extract_oracle_engine_options(url: sa.URL) -> tuple[sa.URL, dict[str, Any]]:
    url, directories = _extract_parameters(url, "thick_mode_lib_dir", "thick_mode_config_dir")
    url, parameters = _extract_parameters(url, "thick_mode", "current_schema")
    engine_options: dict[str, Any] = {}
    if _is_enabled(parameters.get("thick_mode")):
        client_options = {name.removeprefix("thick_mode_"): path for name, path in directories.items()}
        engine_options["thick_mode"] = client_options or True
    if schema := parameters.get("current_schema"):

        def set_current_schema(dbapi_connection: Any, _connection_record: Any) -> None:
            dbapi_connection.current_schema = schema

        engine_options["pool_events"] = [(set_current_schema, "connect")]
    return url, engine_options


def _normalize_extras(raw_extra: dict[str, Any]) -> dict[str, Any]:
    """Drop blank values, strip legacy key prefixes, and flatten the nested extras."""
    extra = {}
    for key, value in raw_extra.items():
        # Airflow's forms also store the fields that were left blank.
        if value in (None, ""):
            continue
        # Older Airflow versions stored each key as "extra__<connection type>__<name>".
        name = key.split("__", 2)[-1] if key.startswith("extra__") else key
        extra[name] = value
    for name, key_prefix in _KEY_PREFIX_BY_NESTED_EXTRA.items():
        nested_extra = extra.pop(name, {})
        if isinstance(nested_extra, str):
            nested_extra = json.loads(nested_extra)
        extra |= {key_prefix + key: value for key, value in nested_extra.items()}
    return extra


def _join_nonempty(separator: str, *parts: str | None) -> str:
    return separator.join(part for part in parts if part)


def _is_enabled(value: str | None) -> bool:
    return (value or "false").lower() != "false"


def _reject_hook_auth_extras(query: dict[str, str], extra_names: tuple[str, ...], hint: ErrorMessage) -> None:
    """Raise ConfigError if `query` sets any of `extra_names`.

    If such an extra were ignored, the login would fail or would use a different identity than the configured one.
    """
    for name in extra_names:
        if _is_enabled(query.get(name)):
            raise ConfigError("connection.unsupported_authentication", extra=name, hint=hint)


def _build_generic_url(url: sa.URL, query: dict[str, str]) -> sa.URL:
    return url.set(query=query)


def _build_snowflake_url(url: sa.URL, query: dict[str, str]) -> sa.URL:
    _reject_hook_auth_extras(
        query, _SNOWFLAKE_HOOK_AUTH_EXTRAS, ErrorMessage("connection.snowflake_authentication_hint")
    )
    host = url.host
    port = url.port
    if "host" in query:
        host = query.pop("host")
        port = int(query.pop("port", _SNOWFLAKE_DEFAULT_PORT))
    elif "account" in query:
        host = _join_nonempty(".", query.pop("account"), query.pop("region", None))
        port = None

    schema = url.database
    path = _join_nonempty("/", query.pop("database", None), schema)
    if schema and "/" not in path:
        # The dialect would interpret a path with a single component as the database.
        path = ""
        query["schema"] = schema
    if not _is_enabled(query.get("insecure_mode")):
        query.pop("insecure_mode", None)

    password = url.password
    if password and "private_key_file" in query:
        query["private_key_file_pwd"] = password
        password = None
    if password and query.get("authenticator") == "programmatic_access_token":
        query["token"] = password
    return sa.URL.create(url.drivername, url.username, password, host, port, path or None, query)


def _build_bigquery_url(url: sa.URL, query: dict[str, str]) -> sa.URL:
    """Keep only the project, the credentials and the location.

    The other extras are for Google's operators, and the dialect would interpret some of them as query job settings.
    """
    hint = ErrorMessage("connection.bigquery_authentication_hint")
    _reject_hook_auth_extras(query, _BIGQUERY_HOOK_AUTH_EXTRAS, hint)
    parameters = {
        "credentials_path": query.get("key_path"),
        "credentials_base64": b64encode(query.get("keyfile_dict", "").encode()).decode(),
        "location": query.get("location"),
    }
    nonempty_parameters = {name: value for name, value in parameters.items() if value}
    return sa.URL.create("bigquery", host=query.get("project"), query=nonempty_parameters)


def _build_oracle_url(url: sa.URL, query: dict[str, str]) -> sa.URL:
    for name in ("module", "fetch_decimals", "fetch_lobs"):
        query.pop(name, None)
    sid = query.pop("sid", None)
    if sid and "service_name" in query:
        raise ConfigError("connection.sid_and_service_name")
    if url.database and not sid:
        parameter_name = "current_schema" if "service_name" in query else "service_name"
        query[parameter_name] = url.database

    host = url.host
    has_sid_or_service = bool(sid) or "service_name" in query
    if not host or not has_sid_or_service:
        # Without a SID or a service name, the dialect uses the host as the complete DSN.
        default_dsn = f"{host}:{url.port}" if url.port else host
        host = query.pop("dsn", default_dsn)
        sid = None
        query.pop("service_name", None)
    driver = "oracle+oracledb" if url.drivername == "oracle" else url.drivername
    return sa.URL.create(driver, url.username, url.password, host, url.port, sid, query)


def _build_mssql_url(url: sa.URL, query: dict[str, str]) -> sa.URL:
    has_odbc_driver = "driver" in query or "odbc_connect" in query
    if url.drivername == "mssql":
        url = url.set(drivername="mssql+pyodbc" if has_odbc_driver else "mssql+pymssql")
    # A host without a database or a port is the name of an ODBC data source, which specifies the driver.
    is_data_source_name = not url.database and not url.port
    if url.drivername == "mssql+pyodbc" and not has_odbc_driver and not is_data_source_name:
        raise ConfigError("connection.odbc_driver_missing")
    return url.set(query=query)


def _build_hive_url(url: sa.URL, query: dict[str, str]) -> sa.URL:
    query.pop("run_set_variable_statements", None)
    if "auth_mechanism" in query:
        query["auth"] = query.pop("auth_mechanism")
    # PyHive requires a service name with Kerberos, and rejects one with any other authentication method.
    service_name = query.pop("kerberos_service_name", "hive")
    if query.get("auth") == "KERBEROS":
        query["kerberos_service_name"] = service_name
    return url.set(query=query)


_URL_BUILDER_BY_CONNECTION_TYPE: dict[str, Callable[[sa.URL, dict[str, str]], sa.URL]] = {
    "snowflake": _build_snowflake_url,
    "google_cloud_platform": _build_bigquery_url,
    "gcpbigquery": _build_bigquery_url,
    "oracle": _build_oracle_url,
    "mssql": _build_mssql_url,
    "hiveserver2": _build_hive_url,
}
