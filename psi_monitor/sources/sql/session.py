"""Runs read-only queries on a warehouse, with a timeout for each query and redacted error messages."""

import logging
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from psi_monitor.connections.engines import create_database_engine
from psi_monitor.connections.redaction import redact_secrets
from psi_monitor.connections.sql_references import restore_references
from psi_monitor.connections.urls import is_file_database
from psi_monitor.counting.arrays import to_arrow
from psi_monitor.errors import DataError, MonitorError
from psi_monitor.runtime.timeouts import CallTimeoutError, DriverThread
from psi_monitor.sources.sql.dialects import DIALECTS, ColumnType, Dialect, detect_dialect, get_dialect

_logger = logging.getLogger(__name__)

_CLOSE_TIMEOUT_SECONDS = 10
_VALUES_PER_FETCH = 500_000
_MIN_ROWS_PER_FETCH = 1000
_ARROW_FETCH_SIZE_FACTOR = 8
_DUCKDB_MEGABYTES_PER_CPU = 128
_MAX_ERROR_CHARACTERS = 400
_MAX_LOGGED_SQL_CHARACTERS = 200
# In order of preference. Embedded engines have no timeout setting, but can be interrupted. psycopg's `cancel`,
# unlike its `cancel_safe`, blocks all threads while it waits for the server.
_CANCEL_METHOD_NAMES = ("interrupt", "cancel_safe", "cancel")


class QueryError(DataError):
    """An error in one query, after which the session is still usable."""


class Warehouse:
    """A factory of sessions for `url`. `dialect_name` overrides the dialect that is detected from the connection."""

    def __init__(self, url: sa.URL, timeout_seconds: int, dialect_name: str | None = None) -> None:
        self.url = url
        self.timeout_seconds = timeout_seconds
        self._dialect_override = get_dialect(dialect_name) if dialect_name else None
        self.engine = create_database_engine(url, poolclass=sa.NullPool, connect_args=_build_connect_args(url))

    @contextmanager
    def open_session(self) -> Iterator[WarehouseSession]:
        if is_file_database(self.url) and not Path(self.url.database or "").is_file():
            raise DataError("warehouse.file_not_found", path=self.url.database)
        with closing(DriverThread()) as thread:
            try:
                connection = thread.call(self.engine.connect, self.timeout_seconds)
            except CallTimeoutError:
                raise DataError("warehouse.connection_timeout", timeout_seconds=self.timeout_seconds) from None
            except Exception as error:  # Drivers raise transport errors that are not DB-API exceptions.
                raise DataError("warehouse.connection_failed", cause=_format_driver_error(error)) from None
            try:
                connection = connection.execution_options(no_parameters=True)
                yield WarehouseSession(connection, self.timeout_seconds, thread, self._dialect_override)
            finally:
                # After an abandoned call, `close` stays queued until that call returns. Errors are ignored, because
                # they don't invalidate the results.
                close_future = thread.submit(connection.close)
                wait_seconds = 0 if thread.is_abandoned else min(self.timeout_seconds, _CLOSE_TIMEOUT_SECONDS)
                with suppress(Exception):
                    close_future.result(wait_seconds)


def _build_connect_args(url: sa.URL) -> dict[str, Any]:
    backend_name = url.get_backend_name()
    default_args = DIALECTS.get(backend_name, Dialect()).connect_args
    connect_args = {name: value for name, value in default_args.items() if name not in url.query}
    if backend_name == "duckdb" and is_file_database(url):
        connect_args["read_only"] = True
        if "memory_limit" not in url.query:
            # By default, DuckDB caches everything that it reads, up to most of the machine's memory.
            megabytes = _DUCKDB_MEGABYTES_PER_CPU * max(os.cpu_count() or 1, 2)
            connect_args["config"] = {"memory_limit": f"{megabytes}MB"}
    if backend_name == "trino" and "protocol" in url.query:
        connect_args["http_scheme"] = url.query["protocol"]
    return connect_args


class WarehouseSession:
    """An open connection, whose queries run on `thread` so that they can time out."""

    def __init__(
        self, connection: sa.Connection, timeout_seconds: int, thread: DriverThread, dialect_override: Dialect | None
    ) -> None:
        self._connection = connection
        self._timeout_seconds = timeout_seconds
        self._thread = thread
        self._cancel_query = _find_cancel_method(connection.connection.driver_connection)
        self._needs_setup = True
        self.dialect = dialect_override or detect_dialect(connection.dialect)
        # With the "named" parameter style, the compiler doesn't escape percent signs.
        self.sqlalchemy_dialect: sa.Dialect = type(connection.dialect)(paramstyle="named")  # type: ignore[call-arg]
        if not dialect_override and self.dialect.probe_and_fallback:
            self._probe_dialect(*self.dialect.probe_and_fallback)

    def quote_identifier(self, name: str) -> str:
        # The preparer's `quote_identifier` is not used, because in PyHive it escapes the wrong character.
        preparer = self.sqlalchemy_dialect.identifier_preparer
        escaped_name = name.replace(preparer.final_quote, 2 * preparer.final_quote)
        return f"{preparer.initial_quote}{escaped_name}{preparer.final_quote}"

    def quote_table_name(self, name: str) -> str:
        """Quote each part of `catalog.schema.table`. A dot inside double quotes or backticks is not a separator."""
        preparer = self.sqlalchemy_dialect.identifier_preparer
        parts = re.findall(r'["`]([^"`]+)["`]|([^.]+)', name)
        return ".".join(
            self.quote_identifier(quoted_part) if quoted_part else preparer.quote(unquoted_part)
            for quoted_part, unquoted_part in parts
        )

    def fetch_rows(self, sql: str) -> Sequence[Sequence[Any]]:
        return self._execute_with_timeout(sql, lambda result: result.fetchall())

    def describe_columns(self, sql: str) -> list[tuple[str, ColumnType]]:
        """Return the name and the type of each result column of `sql`."""

        def read_description(result: sa.CursorResult[Any]) -> Sequence[Sequence[Any]]:
            description = list(result.cursor.description)
            result.fetchall()
            return description

        dbapi_module = self._connection.dialect.loaded_dbapi
        description: Sequence[Sequence[Any]] = []
        if template := self.dialect.describe_template:
            description = self.fetch_rows(template.format(sql=sql, quoted=sql.replace("'", "''")))
        # SQL Server describes an invalid query as one unnamed column. Running the query raises the actual error.
        if not description or not all(column[0] for column in description):
            description = self._execute_with_timeout(sql, read_description)
        return [(column[0], self.dialect.resolve_column_type(column[1], dbapi_module)) for column in description]

    def stream_batches(self, sql: str, on_batch: Callable[[list[pa.Array]], None]) -> None:
        """Run `sql`, and call `on_batch` with the columns of each batch of rows."""

        def read_batches(result: sa.CursorResult[Any]) -> None:
            rows_per_fetch = max(_VALUES_PER_FETCH // len(result.keys()), _MIN_ROWS_PER_FETCH)
            if hasattr(result.cursor, "to_arrow_reader"):
                for batch in result.cursor.to_arrow_reader(_ARROW_FETCH_SIZE_FACTOR * rows_per_fetch):
                    on_batch([to_arrow(column) for column in batch.columns])
            else:
                for rows in result.partitions(rows_per_fetch):
                    on_batch([to_arrow(column) for column in zip(*rows, strict=True)])

        # Without a server-side cursor, most drivers buffer the entire result. DuckDB has none, and streams anyway.
        self._execute_with_timeout(sql, read_batches, stream_results=self._connection.dialect.name != "duckdb")

    def fetch_columns(self, sql: str) -> list[Any]:
        """Fetch a short but possibly wide result by column: as Arrow arrays if the driver supports them, or tuples."""

        def read_columns(result: sa.CursorResult[Any]) -> list[Any]:
            if hasattr(result.cursor, "to_arrow_table"):
                return [column.combine_chunks() for column in result.cursor.to_arrow_table().columns]
            column_count = len(result.keys())
            rows = result.fetchall()
            return list(zip(*rows, strict=True)) if rows else [()] * column_count

        return self._execute_with_timeout(sql, read_columns)

    def _probe_dialect(self, probe_sql: str, fallback_dialect_name: str) -> None:
        """Switch to the fallback dialect if `probe_sql` fails. The probe runs without the setup statements."""
        self._needs_setup = False
        try:
            self.fetch_rows(probe_sql)
        except QueryError:
            self.dialect = get_dialect(fallback_dialect_name)
        self._needs_setup = True

    def _execute_with_timeout[T](self, sql: str, read_result: Callable[[sa.CursorResult[Any]], T], **options: Any) -> T:
        start_time = time.monotonic()
        try:
            return self._thread.call(
                lambda: self._execute_sql(sql, read_result, options), self._timeout_seconds, self._cancel_query
            )
        except CallTimeoutError:
            raise DataError("warehouse.query_timeout", timeout_seconds=self._timeout_seconds) from None
        finally:
            if _logger.isEnabledFor(logging.INFO):
                _logger.info("Query took %.3f s: %s", time.monotonic() - start_time, _format_sql_for_log(sql))

    def _execute_sql[T](self, sql: str, read_result: Callable[[sa.CursorResult[Any]], T], options: dict[str, Any]) -> T:
        start_time = time.monotonic()
        try:
            if self._needs_setup:
                self._run_setup_statements()
            return read_result(self._connection.exec_driver_sql(sql, execution_options=options))
        except MonitorError:
            raise
        except Exception as error:
            if time.monotonic() - start_time >= self._timeout_seconds:
                raise CallTimeoutError from None
            if self._needs_setup or self._connection.invalidated:
                raise DataError("warehouse.session_failed", cause=_format_driver_error(error)) from None
            # The rollback discards the settings that are scoped to the transaction.
            self._needs_setup = True
            with suppress(Exception):
                self._connection.rollback()
            message = _redact_row_values(_format_driver_error(error), redact_secrets(sql))
            raise QueryError("warehouse.query_failed", cause=message) from None

    def _run_setup_statements(self) -> None:
        for statement in self.dialect.setup_statements:
            result = self._connection.exec_driver_sql(statement.format(seconds=self._timeout_seconds))
            if result.returns_rows:
                result.fetchall()
        self._needs_setup = False


def _find_cancel_method(driver_connection: Any) -> Any:
    for name in _CANCEL_METHOD_NAMES:
        if method := getattr(driver_connection, name, None):
            return method
    return None


def _format_sql_for_log(sql: str) -> str:
    # Redaction comes first, because a reformatted or truncated secret would no longer match.
    redacted_sql = redact_secrets(restore_references(sql))
    single_line = " ".join(redacted_sql.split())
    if len(single_line) > _MAX_LOGGED_SQL_CHARACTERS:
        return single_line[:_MAX_LOGGED_SQL_CHARACTERS] + "…"
    return single_line


def _format_driver_error(error: Exception) -> str:
    """Return the first line of the server's error message, with secrets redacted."""
    driver_error = getattr(error, "orig", None) or error
    message = str(_extract_server_message(driver_error))
    first_line = message.strip().split("\n")[0]
    first_line = re.sub(r"^(org\.apache\S+: |Error running query: )+", "", first_line)
    return redact_secrets(first_line or type(driver_error).__name__)[:_MAX_ERROR_CHARACTERS]


def _extract_server_message(driver_error: BaseException) -> object:
    # Trino
    if message := getattr(driver_error, "message", None):
        return message
    last_argument = driver_error.args[-1] if driver_error.args else None
    # PyHive
    thrift_status = getattr(last_argument, "status", None)
    if message := getattr(thrift_status, "errorMessage", None):
        return message
    # PyMySQL, whose arguments are the error code and the message
    if len(driver_error.args) == 2 and isinstance(last_argument, str):
        return last_argument
    return str(driver_error)


def _redact_row_values(message: str, sql: str) -> str:
    """Redact the quoted strings and long numbers in `message` that don't occur in `sql`.

    The message of a failed cast includes the value, which may be customer data.
    """

    def redact_quoted_string(match: re.Match[str]) -> str:
        unqualified_name = re.split(r"[.`]+", match[0][1:-1].lower())[-1]
        is_in_query = len(unqualified_name) > 1 and unqualified_name in sql.lower()
        return match[0] if is_in_query else "'…'"

    def redact_number(match: re.Match[str]) -> str:
        return match[0] if match[0] in sql else "…"

    # The lookarounds keep an apostrophe within a word from being read as a quote.
    message = re.sub(r"""(?<!\w)(["']).*?\1(?!\w)""", redact_quoted_string, message)
    return re.sub(r"(?<![\w.])\d[\d.]{4,}", redact_number, message)
