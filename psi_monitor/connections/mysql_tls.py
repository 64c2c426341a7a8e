"""Translates the TLS settings of a MySQL URL into PyMySQL arguments.

PyMySQL has no `ssl_mode`, verifies no certificate unless it is given a CA, and treats the string "false" as true.
"""

import ssl
from typing import Any

import sqlalchemy as sa

from psi_monitor.errors import ConfigError

# In ascending order of strictness.
_SSL_MODES = ("DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY")
_BOOLEAN_SETTINGS = ("ssl_disabled", "ssl_check_hostname", "ssl_verify_cert", "ssl_verify_identity")
_SSL_CONTEXT_SETTINGS = ("ssl_ca", "ssl_capath", "ssl_cert", "ssl_key", "ssl_key_password", "ssl_cipher")
_TLS_SETTINGS = ("ssl_mode", *_BOOLEAN_SETTINGS, *_SSL_CONTEXT_SETTINGS)
_TRUE_VALUES = ("true", "yes", "on", "1")
_FALSE_VALUES = ("false", "no", "off", "0")
_MIN_PYMYSQL_VERSION = (1, 2)


def extract_tls_arguments(url: sa.URL) -> tuple[sa.URL, dict[str, Any]]:
    """Return `url` without its TLS settings, and the equivalent PyMySQL arguments."""
    settings = {
        name: values[-1] for name, values in url.normalized_query.items() if name in _TLS_SETTINGS and values[-1]
    }
    url = url.difference_update_query(_TLS_SETTINGS)
    ssl_mode = _resolve_ssl_mode(settings)
    if ssl_mode in ("DISABLED", "PREFERRED"):
        return url, {"ssl_disabled": ssl_mode == "DISABLED"}
    import pymysql  # type: ignore[import-untyped]

    if pymysql.VERSION[:2] < _MIN_PYMYSQL_VERSION:
        raise ConfigError("connection.pymysql_outdated")
    try:
        return url, {"ssl": _create_ssl_context(ssl_mode, settings)}
    except OSError as error:
        raise ConfigError("connection.invalid_tls_files", cause=error) from None


def _resolve_ssl_mode(settings: dict[str, str]) -> str:
    """Return the strictest mode that any of the `settings` requests."""
    configured_mode = settings.get("ssl_mode", "PREFERRED").upper()
    if configured_mode not in _SSL_MODES:
        raise ConfigError("connection.invalid_ssl_mode", modes=", ".join(_SSL_MODES))
    flags = {name: _parse_boolean(name, settings[name]) for name in _BOOLEAN_SETTINGS if name in settings}
    hostname_flags = (flags.get("ssl_check_hostname"), flags.get("ssl_verify_identity"))

    requested_modes = {configured_mode}
    if any(hostname_flags):
        requested_modes.add("VERIFY_IDENTITY")
    if flags.get("ssl_verify_cert"):
        requested_modes.add("VERIFY_CA")
    if configured_mode == "DISABLED" or flags.get("ssl_disabled"):
        if requested_modes - {"DISABLED", "PREFERRED"}:
            raise ConfigError("connection.conflicting_tls_settings")
        return "DISABLED"
    if settings.keys() & {*_SSL_CONTEXT_SETTINGS, "ssl_check_hostname"}:
        requested_modes.add("REQUIRED")
    if settings.keys() & {"ssl_ca", "ssl_capath"}:
        # As in PyMySQL, a CA also enables host name verification,
        # unless `ssl_mode` is set or a host name flag is false.
        is_hostname_check_overridden = "ssl_mode" in settings or False in hostname_flags
        requested_modes.add("VERIFY_CA" if is_hostname_check_overridden else "VERIFY_IDENTITY")
    return max(requested_modes, key=_SSL_MODES.index)


def _parse_boolean(setting_name: str, value: str) -> bool:
    if value.lower() in _TRUE_VALUES:
        return True
    if value.lower() in _FALSE_VALUES:
        return False
    raise ConfigError("connection.invalid_boolean", setting=setting_name)


def _create_ssl_context(ssl_mode: str, settings: dict[str, str]) -> ssl.SSLContext:
    ca_file = settings.get("ssl_ca")
    ca_directory = settings.get("ssl_capath")
    context = ssl.create_default_context(cafile=ca_file, capath=ca_directory)
    # The certificates that MySQL generates automatically fail Python's strict RFC 5280 checks.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    # Anyone can obtain a certificate from a system CA, so with those CAs, VERIFY_CA must also check the host name.
    uses_system_cas = not ca_file and not ca_directory
    context.check_hostname = ssl_mode == "VERIFY_IDENTITY" or (ssl_mode == "VERIFY_CA" and uses_system_cas)
    if ssl_mode == "REQUIRED":
        context.verify_mode = ssl.CERT_NONE
    if "ssl_cert" in settings:
        context.load_cert_chain(settings["ssl_cert"], settings.get("ssl_key"), settings.get("ssl_key_password", ""))
    if "ssl_cipher" in settings:
        context.set_ciphers(settings["ssl_cipher"])
    return context
