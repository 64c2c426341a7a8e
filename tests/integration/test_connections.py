"""An Airflow Connection is interpreted as its provider's hook does. No test here connects to a server."""

import json
from base64 import b64decode
from types import SimpleNamespace
from unittest.mock import MagicMock
from urllib.parse import urlencode

import pytest
import sqlalchemy as sa

from psi_monitor.connections.engines import create_database_engine
from psi_monitor.connections.redaction import redact_secrets
from psi_monitor.connections.urls import resolve_database_url
from psi_monitor.errors import ConfigError


def resolve_connection_url(uri, **extra):
    """Resolve `uri` with `extra` as JSON in `__extra__`, which is Airflow's format unless all values are strings."""
    query = "?" + urlencode({"__extra__": json.dumps(extra)}) if extra else ""
    return resolve_database_url("airflow://warehouse", None, lambda _: uri + query)


@pytest.fixture
def get_engine_arguments(monkeypatch):
    def get_arguments(url):
        monkeypatch.setattr(sa, "create_engine", lambda url, **options: (url, options))
        return create_database_engine(url)

    return get_arguments


@pytest.mark.parametrize("prefix", ["", "extra__snowflake__"])
def test_snowflake_url_keeps_database_and_schema(prefix):
    extra = {"account": "xy123", "region": "eu-west-1", "database": "RISK", "warehouse": "WH", "role": ""}
    extra |= {"insecure_mode": False, "private_key_content": None}
    url = resolve_connection_url("snowflake://u:p@/SCORES", **{prefix + key: value for key, value in extra.items()})
    assert url == sa.make_url("snowflake://u:p@xy123.eu-west-1/RISK/SCORES?warehouse=WH")


def test_snowflake_schema_without_database_becomes_query_parameter():
    assert resolve_connection_url("snowflake://u:p@/SCORES", account="xy123") == sa.make_url(
        "snowflake://u:p@xy123?schema=SCORES"
    )


def test_snowflake_password_is_private_key_passphrase(get_engine_arguments):
    extra = {"account": "xy123", "private_key_file": "/keys/k.p8", "session_parameters": {"QUERY_TAG": "psi"}}
    url, options = get_engine_arguments(resolve_connection_url("snowflake://u:phrase@", **extra))
    assert url == sa.make_url("snowflake://u@xy123")
    assert options["connect_args"] == {
        "private_key_file": "/keys/k.p8",
        "private_key_file_pwd": "phrase",
        "session_parameters": {"QUERY_TAG": "psi"},
    }


def test_snowflake_password_is_used_as_access_token():
    url = resolve_connection_url("snowflake://u:t0ken@", account="xy123", authenticator="programmatic_access_token")
    assert url.query["token"] == "t0ken"


@pytest.mark.parametrize("connection_type", ["google-cloud-platform", "gcpbigquery"])
@pytest.mark.parametrize("prefix", ["", "extra__google_cloud_platform__"])
def test_google_connection_types_map_to_bigquery(connection_type, prefix):
    extra = {"project": "risk", "key_path": "/k.json", "location": "EU", "num_retries": 5, "use_legacy_sql": False}
    url = resolve_connection_url(f"{connection_type}:///", **{prefix + key: value for key, value in extra.items()})
    assert url == sa.make_url("bigquery://risk?credentials_path=/k.json&location=EU")


@pytest.mark.parametrize("serialize", [dict, json.dumps])
def test_google_inline_key_is_passed_and_redacted(serialize):
    key = {"type": "service_account", "private_key": "n0t-a-key"}
    encoded = resolve_connection_url("gcpbigquery:///", project="risk", keyfile_dict=serialize(key)).query[
        "credentials_base64"
    ]
    assert json.loads(b64decode(encoded)) == key
    assert redact_secrets(f"bad key {encoded}") == "bad key ***"


@pytest.mark.parametrize(
    ("uri", "extra_name"),
    [
        ("google-cloud-platform:///", "impersonation_chain"),
        ("gcpbigquery:///", "key_secret_name"),
        ("snowflake://u@", "private_key_content"),
        ("snowflake://u@", "refresh_token"),
    ],
)
def test_hook_only_authentication_is_rejected(uri, extra_name):
    with pytest.raises(ConfigError, match=extra_name) as exception_info:
        resolve_connection_url(uri, **{extra_name: "s3cret"})
    assert "s3cret" not in str(exception_info.value)


@pytest.fixture
def connect_to_oracle():
    """Return a function that connects to a URL through SQLAlchemy's real dialect and a mock driver."""
    driver = MagicMock(version="3.0.0", __version__="3.0.0", paramstyle="named")
    driver.makedsn = lambda host, port, **options: (host, port, options)
    driver.connect = lambda **options: SimpleNamespace(connect_args=options, rollback=lambda: None, close=lambda: None)

    def connect(url):
        return create_database_engine(url, module=driver, _initialize=False).raw_connection().dbapi_connection

    connect.driver = driver
    return connect


@pytest.mark.parametrize(
    ("address", "extra", "dsn", "schema"),
    [
        ("h:1522/RISK", {"service_name": "PDB1", "module": "etl"}, ("h", 1522, {"service_name": "PDB1"}), "RISK"),
        ("h/PDB1", {}, ("h", 1521, {"service_name": "PDB1"}), None),
        ("h/RISK", {"sid": "ORCL", "thick_mode": False}, ("h", 1521, {"sid": "ORCL"}), None),
        ("h", {"dsn": "risk_high"}, "risk_high", None),
        ("h:1522", {}, "h:1522", None),
    ],
)
def test_oracle_schema_maps_to_service_name_or_current_schema(connect_to_oracle, address, extra, dsn, schema):
    url = resolve_connection_url(f"oracle://u:p@{address}", **extra)
    session = connect_to_oracle(url)
    assert session.connect_args == {"user": "u", "password": "p", "dsn": dsn}
    assert url.drivername == "oracle+oracledb"
    assert getattr(session, "current_schema", None) == schema


def test_oracle_thick_mode_loads_client_library(connect_to_oracle):
    connect_to_oracle(resolve_connection_url("oracle://u:p@h/PDB1", thick_mode=True, thick_mode_lib_dir="/opt/client"))
    assert connect_to_oracle.driver.init_oracle_client.call_args.kwargs["lib_dir"] == "/opt/client"


def test_sql_server_uses_pymssql_unless_odbc_driver_is_set():
    assert resolve_connection_url("mssql://u:p@h:1433/risk") == sa.make_url("mssql+pymssql://u:p@h:1433/risk")
    url = resolve_connection_url("mssql://u:p@h:1433/risk", driver="ODBC Driver 18 for SQL Server")
    positional_args, _ = url.get_dialect()().create_connect_args(url)
    assert positional_args[0].startswith("DRIVER={ODBC Driver 18 for SQL Server};")
    with pytest.raises(ConfigError, match="names no ODBC driver"):
        resolve_connection_url("mssql://u:p@h:1433/risk", sqlalchemy_scheme="mssql+pyodbc")


@pytest.mark.parametrize(
    ("extra", "expected_query"),
    [
        ({"auth_mechanism": "LDAP", "kerberos_service_name": "hive"}, {"auth": "LDAP"}),
        ({"auth_mechanism": "KERBEROS"}, {"auth": "KERBEROS", "kerberos_service_name": "hive"}),
        ({"auth": "NOSASL", "run_set_variable_statements": False}, {"auth": "NOSASL"}),
    ],
)
def test_hive_auth_mechanism_maps_to_pyhive_parameter(extra, expected_query):
    url = resolve_connection_url("hiveserver2://u@h:10000/risk", **extra)
    assert url.drivername == "hive"
    assert dict(url.query) == expected_query
