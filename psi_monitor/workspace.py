"""Creates the history store and the row sources of a configuration, and holds its clock."""

import platform
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from datetime import UTC, date, datetime
from functools import cached_property
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from psi_monitor import __version__
from psi_monitor.config.schema import Config, LabelSourceSettings, Model, OutcomeSettings, SourceSettings
from psi_monitor.connections.airflow import ConnectionResolver
from psi_monitor.connections.sql_references import expand_sql
from psi_monitor.connections.urls import resolve_database_url
from psi_monitor.domain.periods import Frequency, Period
from psi_monitor.errors import ConfigError, MonitorError, format_suggestion
from psi_monitor.history.database import HistoryDatabase
from psi_monitor.history.store import HistoryStore
from psi_monitor.runtime.clock import Clock, get_system_time
from psi_monitor.runtime.timeouts import current_interrupt_event

if TYPE_CHECKING:
    from psi_monitor.counting.labels import OutcomeDefinition
    from psi_monitor.sources import RowSource
    from psi_monitor.sources.sql.session import Warehouse

# Called with the name of the step that just finished, the number of completed steps, and the total number of steps.
ProgressCallback = Callable[[str, int, int], None]


def format_software_versions() -> str:
    import numpy as np

    return f"psi-monitor {__version__}, Python {platform.python_version()}, numpy {np.__version__}"


class Workspace:
    """A configuration, with access to its history, its sources and the clock."""

    def __init__(
        self,
        config: Config,
        connections: ConnectionResolver,
        progress: ProgressCallback | None = None,
        clock: Clock = get_system_time,
    ) -> None:
        self.config = config
        self.connections = connections
        self.report_progress = progress or (lambda *_: None)
        self._clock = clock

    def get_current_time(self) -> datetime:
        """Return the clock's time in UTC, in which the history stores every timestamp."""
        return self._clock().astimezone(UTC)

    def get_current_date(self) -> date:
        """Return the date in the configured time zone."""
        return self.get_current_time().astimezone(ZoneInfo(self.config.timezone)).date()

    def get_last_complete_period(self, frequency: Frequency) -> Period:
        return frequency.get_period_containing(self.get_current_time(), self.config.timezone).shift(-1)

    @cached_property
    def database(self) -> HistoryDatabase:
        url = resolve_database_url(self.config.history.get_secret_value(), self.config.resolve_path, self.connections)
        return HistoryDatabase(url, self.config.query_timeout)

    def begin_read(self) -> AbstractContextManager[HistoryStore]:
        return self.database.begin_read()

    def begin_write(self) -> AbstractContextManager[HistoryStore]:
        return self.database.begin_write()

    def validate_model_names(self, store: HistoryStore, model_names: Sequence[str]) -> list[str]:
        """Return `model_names`. Raise ConfigError if a name is in neither the configuration nor the history."""
        if not model_names:
            return []
        known_names = [model.name for model in self.config.models]
        known_names += store.inventory.list_models()
        for name in model_names:
            if name not in known_names:
                raise ConfigError("run.unknown_model", name=name, suggestion=format_suggestion(name, known_names))
        return list(model_names)

    def get_frequencies(self) -> dict[str, Frequency]:
        """Return each model's frequency by name. A frozen baseline's frequency overrides the configured frequency."""
        configured_frequencies = {model.name: model.frequency for model in self.config.models}
        if not self.database.exists():
            return configured_frequencies
        with self.begin_read() as store:
            return configured_frequencies | store.inventory.get_model_frequencies()

    def map_models[T](self, models: Sequence[Model], function: Callable[[Model], T]) -> list[T]:
        """Call `function` for each of `models` in up to `config.parallel` threads. Return the results in order."""
        # An error from opening the history is ignored here. Each call of `function` gets the same error, and
        # reports it for its own model.
        with suppress(MonitorError):
            self.database.preload_alembic()
        results: list[T] = []
        interrupt_event = threading.Event()
        executor = ThreadPoolExecutor(
            self.config.parallel, initializer=current_interrupt_event.set, initargs=(interrupt_event,)
        )
        try:
            for model, result in zip(models, executor.map(function, models), strict=True):
                results.append(result)
                self.report_progress(model.name, len(results), len(models))
        except Exception:
            # After an error in one model, the running models finish before `interrupt_event` is set. Only a
            # BaseException such as KeyboardInterrupt skips this block and interrupts their blocking calls.
            executor.shutdown(cancel_futures=True)
            raise
        finally:
            interrupt_event.set()
            executor.shutdown(cancel_futures=True)
        return results

    def create_warehouse(self, model: Model) -> Warehouse:
        from psi_monitor.sources.sql.session import Warehouse

        address = model.warehouse or self.config.warehouse
        assert address is not None
        url = resolve_database_url(address.get_secret_value(), self.config.resolve_path, self.connections)
        # The top-level `dialect` applies only to the top-level `warehouse`.
        default_dialect = None if model.warehouse else self.config.dialect
        return Warehouse(url, self.config.query_timeout, model.dialect or default_dialect)

    def load_source_query(self, source: SourceSettings) -> str | None:
        """Return the content of `query_file`, or else `query` with its references expanded."""
        if not source.query_file:
            return expand_sql(source.query)
        try:
            query = self.config.resolve_path(source.query_file).read_text("utf-8-sig")
        except OSError as error:
            raise ConfigError("run.query_file_unreadable", path=source.query_file, reason=error.strerror) from None
        except UnicodeError:
            raise ConfigError("run.query_file_not_utf8", path=source.query_file) from None
        if not query.strip():
            raise ConfigError("run.query_file_empty", path=source.query_file)
        return query

    def create_source(self, model: Model) -> RowSource:
        return self._create_row_source(model, model.source, model.where)

    def create_development_source(self, model: Model) -> RowSource:
        source = model.development.source or model.source
        where = model.development.where or model.where
        return self._create_row_source(model, source, where)

    def create_outcome_definition(self, model: Model, outcome: OutcomeSettings) -> OutcomeDefinition:
        from psi_monitor.counting.labels import OutcomeDefinition

        outcome = outcome.model_copy(update={"where": expand_sql(outcome.where)})
        if not outcome.source:
            return OutcomeDefinition(outcome)
        expected_columns = [model.key or "", outcome.label_column]
        label_source = self._create_row_source(model, outcome.source, where=None, expected_columns=expected_columns)
        return OutcomeDefinition(outcome, model.key, label_source)

    def _create_row_source(
        self, model: Model, source: SourceSettings, where: str | None, expected_columns: Sequence[str] = ()
    ) -> RowSource:
        # Imported here, so that a command that only reads the history does not import pyarrow's readers.
        from psi_monitor.sources.dates import DateOptions
        from psi_monitor.sources.files.source import FileSource
        from psi_monitor.sources.sql.source import SqlSource

        date_options = DateOptions(
            self.config.explicit_timezone,
            model.date_order,
            model.date_format,
            model.frequency,
            current_year=self.get_current_time().year,
        )
        expanded_where = expand_sql(where)
        if not source.file:
            warehouse = self.create_warehouse(model)
            query = self.load_source_query(source)
            return SqlSource(warehouse, source.table, query, model.period_column, expanded_where, date_options)
        date_columns = [outcome.default_date for outcome in model.outcomes if outcome.default_date]
        if isinstance(source, LabelSourceSettings) and source.period_column:
            date_columns.append(source.period_column)
        return FileSource(
            self.config.resolve_path(""),
            source.file,
            source,
            model.period_column,
            expanded_where,
            date_options,
            expected_columns or [model.period_column, *model.monitored_variables],
            date_columns,
        )
