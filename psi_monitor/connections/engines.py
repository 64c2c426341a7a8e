"""Creates the SQLAlchemy engine of a resolved URL."""

from typing import Any

import sqlalchemy as sa

from psi_monitor.connections.mysql_tls import extract_tls_arguments
from psi_monitor.connections.providers import extract_engine_arguments
from psi_monitor.connections.redaction import redact_secrets
from psi_monitor.errors import ConfigError, ErrorMessage

_PACKAGE_EXTRA_BY_DRIVER = {
    "postgresql+psycopg": "postgresql",
    "mysql+pymysql": "mysql",
    "mariadb+pymysql": "mysql",
    "trino": "trino",
    "hive": "spark",
    "clickhousedb": "clickhouse",
}


def create_database_engine(url: sa.URL, **options: Any) -> sa.Engine:
    try:
        url, engine_options, connect_args = extract_engine_arguments(url)
        if url.drivername.endswith("+pymysql"):
            url, connect_args = extract_tls_arguments(url)
        options["connect_args"] = options.get("connect_args", {}) | connect_args
        return sa.create_engine(url, hide_parameters=True, **options, **engine_options)
    except (ImportError, sa.exc.NoSuchModuleError) as error:
        hint = _get_driver_installation_hint(url.drivername)
        raise ConfigError("connection.driver_missing", driver=url.drivername, cause=error, hint=hint) from None
    except ConfigError:
        raise
    except (sa.exc.ArgumentError, ValueError, TypeError) as error:
        cause = redact_secrets(str(error))
        raise ConfigError("connection.invalid_url", driver=url.drivername, cause=cause) from None


def _get_driver_installation_hint(driver_name: str) -> ErrorMessage:
    if package_extra := _PACKAGE_EXTRA_BY_DRIVER.get(driver_name):
        return ErrorMessage("connection.install_extra_hint", extra=package_extra)
    return ErrorMessage("connection.install_dialect_hint")
