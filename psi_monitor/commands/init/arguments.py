"""Defines the arguments of `init`."""

from dataclasses import dataclass
from pathlib import Path

from psi_monitor.config.schema import FileOptions
from psi_monitor.connections.airflow import get_connection_uri_from_environment
from psi_monitor.connections.urls import resolve_database_url
from psi_monitor.domain.periods import Period
from psi_monitor.sources import RowSource
from psi_monitor.sources.dates import DateOptions
from psi_monitor.sources.files.source import FileSource
from psi_monitor.sources.sql.session import Warehouse
from psi_monitor.sources.sql.source import SqlSource

_QUERY_TIMEOUT_SECONDS = 3600


@dataclass(frozen=True)
class SourceSettings:
    """The arguments that locate and parse the source. `location` is a table if `warehouse` is set, else a path."""

    location: str
    warehouse: str | None
    file_options: FileOptions
    date_options: DateOptions

    def create_source(self, period_column: str) -> RowSource:
        if not self.warehouse:
            return FileSource(Path.cwd(), self.location, self.file_options, period_column, None, self.date_options)
        url = resolve_database_url(self.warehouse, Path.cwd().joinpath, get_connection_uri_from_environment)
        warehouse = Warehouse(url, _QUERY_TIMEOUT_SECONDS)
        return SqlSource(warehouse, self.location, None, period_column, None, self.date_options)


@dataclass(frozen=True, kw_only=True)
class InitArguments:
    """The source to profile, and the settings that the user chose. A setting that is None is inferred."""

    source: SourceSettings
    model_name: str | None = None
    period_column: str | None = None
    score_column: str | None = None
    first_development_period: Period | None = None
    last_development_period: Period | None = None
