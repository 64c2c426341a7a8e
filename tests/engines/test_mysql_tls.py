"""The effect of each TLS setting on a connection to a real MariaDB server."""

from urllib.parse import urlencode

import pymysql
import pytest
import sqlalchemy as sa
import trustme

from psi_monitor import ConfigError, DataError
from psi_monitor.connections.urls import resolve_database_url
from psi_monitor.sources.sql.session import Warehouse
from tests.conftest import skip_if_not_installed
from tests.support import servers

pytestmark = [pytest.mark.xdist_group("mariadb"), pytest.mark.slow]


@pytest.fixture(scope="module")
def tls_server(tmp_path_factory):
    """Start a server with a certificate for 127.0.0.1 only, from a private CA. Yield its port and the CA file."""
    directory = tmp_path_factory.mktemp("tls")
    ca_path = directory / "ca.pem"
    certificate_path = directory / "server.pem"
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca_path)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(certificate_path)
    server_options = [f"--ssl-cert={certificate_path}", f"--ssl-key={certificate_path}"]
    with skip_if_not_installed("mariadb"), servers.start_mariadb(*server_options) as url:
        yield sa.make_url(url).port, str(ca_path)


def is_encrypted(port, scheme="mysql", host="127.0.0.1", *, via_airflow=True, **extra):
    uri = f"{scheme}://root@{host}:{port}/test?{urlencode(extra)}"
    url = resolve_database_url("airflow://warehouse" if via_airflow else uri, None, lambda _: uri)
    with Warehouse(url, 30).open_session() as session:
        return bool(session.fetch_rows("SHOW SESSION STATUS LIKE 'Ssl_cipher'")[0][1])


VERIFYING_SETTINGS = [
    {"ssl_mode": "VERIFY_IDENTITY"},
    {"ssl_mode": "verify_ca"},
    {"ssl_mode": "VERIFY_IDENTITY", "scheme": "mariadb"},
    {"ssl_mode": "VERIFY_IDENTITY", "via_airflow": False},
    {"ssl": '{"check_hostname": true}'},
    {"ssl_verify_identity": "true"},
    {"ssl_verify_cert": "true"},
]


@pytest.mark.parametrize("settings", VERIFYING_SETTINGS, ids=str)
def test_verification_rejects_unknown_ca_and_accepts_configured_ca(tls_server, settings):
    port, ca_file = tls_server
    with pytest.raises(DataError, match="CERTIFICATE_VERIFY_FAILED"):
        is_encrypted(port, **settings)
    assert is_encrypted(port, ssl_ca=ca_file, **settings)


@pytest.mark.parametrize("settings", VERIFYING_SETTINGS, ids=str)
def test_system_ca_requires_matching_host_name(tls_server, monkeypatch, settings):
    port, ca_file = tls_server
    monkeypatch.setenv("SSL_CERT_FILE", ca_file)
    assert is_encrypted(port, **settings)
    with pytest.raises(DataError, match="mismatch"):
        is_encrypted(port, host="localhost", **settings)


def test_only_verify_ca_accepts_host_name_mismatch_with_configured_ca(tls_server):
    port, ca_file = tls_server
    assert is_encrypted(port, host="localhost", ssl_ca=ca_file, ssl_mode="VERIFY_CA")
    for settings in ({"ssl_mode": "VERIFY_IDENTITY"}, {"ssl_verify_identity": "true"}, {}):
        with pytest.raises(DataError, match="mismatch"):
            is_encrypted(port, host="localhost", ssl_ca=ca_file, **settings)


@pytest.mark.parametrize("scheme", ["mysql", "mariadb"])
def test_non_verifying_modes_accept_any_certificate(tls_server, scheme):
    port, _ = tls_server
    modes = ("REQUIRED", "PREFERRED", "DISABLED")
    assert [is_encrypted(port, scheme, ssl_mode=mode) for mode in modes] == [True, True, False]
    assert is_encrypted(port, scheme, ssl_mode="REQUIRED", ssl_disabled="false")


def test_server_without_tls_is_rejected_unless_mode_is_preferred(server):
    port = sa.make_url(server("mariadb")).port
    for settings in ({"ssl_mode": "REQUIRED"}, *VERIFYING_SETTINGS):
        with pytest.raises(DataError, match="SSL is required"):
            is_encrypted(port, **settings)
    assert not is_encrypted(port, ssl_mode="PREFERRED")


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({"ssl_mode": "VERIFY_FULL"}, "VERIFY_IDENTITY"),
        ({"ssl_verify_cert": "maybe"}, "true or false"),
        ({"ssl_mode": "VERIFY_CA", "ssl_disabled": "true"}, "both"),
        ({"ssl_mode": "VERIFY_CA", "ssl_ca": "absent.pem"}, "No such file"),
    ],
)
def test_invalid_settings_are_rejected(settings, expected_message):
    with pytest.raises(ConfigError, match=expected_message):
        is_encrypted(servers.find_free_port(), **settings)


def test_pymysql_version_with_plaintext_fallback_is_rejected(monkeypatch):
    monkeypatch.setattr(pymysql, "VERSION", (1, 1, 2, "final", 1))
    with pytest.raises(ConfigError, match=r"PyMySQL 1\.2"):
        is_encrypted(servers.find_free_port(), ssl_mode="REQUIRED")
