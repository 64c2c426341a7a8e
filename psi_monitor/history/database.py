"""Provide transactions on the history database, with automatic migration and an exclusive write lock."""

import logging
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from importlib import import_module
from pathlib import Path

import sqlalchemy as sa

from psi_monitor.connections.engines import create_database_engine
from psi_monitor.connections.redaction import redact_secrets
from psi_monitor.connections.urls import is_file_database
from psi_monitor.errors import ConfigError, MonitorError
from psi_monitor.history.mappers import CORRUPT_RECORD_ERRORS
from psi_monitor.history.store import HistoryStore
from psi_monitor.history.watchdog import enforce_statement_timeout
from psi_monitor.runtime.assets import get_asset_directory
from psi_monitor.runtime.timeouts import POLL_INTERVAL_SECONDS, CallTimeoutError, DriverThread, raise_if_interrupted

MIGRATIONS_DIRECTORY = Path(__file__).parent / "migrations"
# Differs from Alembic's default name, so that the history can share a database with Airflow.
VERSION_TABLE = "monitor_schema_version"

# The keys of PostgreSQL advisory locks.
_WRITE_LOCK_KEY = 0x5053_494D
_DELIVERY_LOCK_KEY = 0x5053_4944
_LOCK_TIMEOUT_SECONDS = 900
# Shorter waits are not logged, because the models of one run routinely contend for the lock.
_LOCK_WARNING_DELAY_SECONDS = 3
_MIN_LOCK_RETRY_DELAY_SECONDS = 0.001
# The low byte of an extended SQLite result code is the primary result code.
_SQLITE_PRIMARY_CODE_MASK = 0xFF

_logger = logging.getLogger(__name__)
# Alembic's context is process-global, so only one thread may run a migration at a time.
_migration_lock = threading.Lock()


class HistoryDatabase:
    """A history in a SQLite file or a PostgreSQL database.

    `timeout_seconds` limits each request to a PostgreSQL server. It does not limit the wait for a lock, which
    consists of many short requests and ends after `_LOCK_TIMEOUT_SECONDS`.
    """

    def __init__(self, url: sa.URL, timeout_seconds: int = 3600) -> None:
        self.url = url
        self._timeout_seconds = timeout_seconds
        self._is_sqlite = url.get_backend_name() == "sqlite"
        is_supported = is_file_database(url) if self._is_sqlite else url.get_backend_name() == "postgresql"
        if not is_supported:
            raise ConfigError("history.unsupported_database")
        self._engine = self._create_engine()
        self._is_migrated = False

    @property
    def _sqlite_path(self) -> Path:
        return Path(self.url.database or "")

    @property
    def _redacted_url(self) -> str:
        return redact_secrets(repr(self.url))

    def exists(self) -> bool:
        """Return whether the history exists, without modifying it. Raise ConfigError if its schema is too new."""
        if self._is_sqlite and not self._sqlite_path.exists():
            return False
        if self._is_migrated:
            return True
        with self._begin_transaction(write=False) as connection:
            version = _read_schema_version(connection)
        if version == list_schema_versions()[-1]:
            self._is_migrated = True
        return version is not None

    def is_schema_current(self) -> bool:
        with self._begin_transaction(write=False) as connection:
            return _has_latest_schema(connection)

    def preload_alembic(self) -> None:
        """Import Alembic. Call this before starting threads.

        Some SQLAlchemy dialects also import Alembic, and concurrent imports from two threads can deadlock.
        """
        if not self._is_migrated:
            import_module("alembic.command")

    @contextmanager
    def begin_read(self) -> Iterator[HistoryStore]:
        if not self._is_migrated and not self.exists():
            raise ConfigError("history.not_found", url=self._redacted_url)
        self._migrate_schema()
        with self._begin_transaction(write=False) as connection:
            yield HistoryStore(connection)

    @contextmanager
    def begin_write(self) -> Iterator[HistoryStore]:
        """Begin a transaction that holds the write lock. The database releases the lock if the process terminates."""
        self._migrate_schema()
        with self._begin_transaction(write=True) as connection:
            yield HistoryStore(connection)

    @contextmanager
    def lock_delivery(self) -> Iterator[None]:
        """Hold the exclusive delivery lock, which does not block writers and is released if the process terminates."""
        if self._is_sqlite:
            # SQLite has one lock for each file, so the delivery lock needs a separate file.
            lock_file = Path(f"{self.url.database}-delivery")
            if not lock_file.exists():
                lock_file.touch()
                shutil.copymode(self._sqlite_path, lock_file)
            lock_database = HistoryDatabase(self.url.set(database=str(lock_file)))
            with lock_database._begin_transaction(write=True):
                yield
        else:
            with self._begin_transaction(write=True, lock_key=_DELIVERY_LOCK_KEY) as connection:
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
                yield

    def _create_engine(self) -> sa.Engine:
        # SQLite's busy timeout cannot be interrupted, so it is disabled and `_wait_for_lock` polls instead.
        connect_args = {"timeout": 0, "isolation_level": None} if self._is_sqlite else {}
        return create_database_engine(self.url, poolclass=sa.NullPool, connect_args=connect_args)

    @contextmanager
    def _begin_transaction(self, *, write: bool, lock_key: int = _WRITE_LOCK_KEY) -> Iterator[sa.Connection]:
        if self._is_sqlite:
            transaction = self._begin_sqlite_transaction(write=write)
        else:
            transaction = self._begin_postgresql_transaction(write=write, lock_key=lock_key)
        try:
            with transaction as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            first_line = str(error.orig).strip().split("\n")[0]
            raise MonitorError(
                "history.database_error", url=self._redacted_url, driver_message=redact_secrets(first_line)
            ) from None
        except CallTimeoutError:
            # Replace the engine. If its first connection attempt was abandoned, that attempt still holds a lock inside
            # the engine, which would block all later attempts.
            self._engine = self._create_engine()
            raise MonitorError(
                "history.timeout", url=self._redacted_url, timeout_seconds=self._timeout_seconds
            ) from None

    @contextmanager
    def _begin_sqlite_transaction(self, *, write: bool) -> Iterator[sa.Connection]:
        with self._engine.begin() as connection:
            if write:
                self._wait_for_lock(lambda: _try_execute_on_sqlite(connection, "BEGIN IMMEDIATE"))
            else:
                connection.exec_driver_sql("BEGIN")
                # The first read acquires the shared lock, so later reads cannot fail with SQLITE_BUSY.
                self._wait_for_lock(lambda: _try_execute_on_sqlite(connection, "SELECT count(*) FROM sqlite_master"))
            yield connection
            # A writer's COMMIT fails with SQLITE_BUSY until all readers have released their shared locks.
            self._wait_for_lock(lambda: _try_execute_on_sqlite(connection, "COMMIT"))

    @contextmanager
    def _begin_postgresql_transaction(self, *, write: bool, lock_key: int) -> Iterator[sa.Connection]:
        with closing(DriverThread()) as thread:
            connection = thread.call(self._engine.connect, self._timeout_seconds)
        with connection, enforce_statement_timeout(connection, self._timeout_seconds), connection.begin():
            if write:
                # Override the server's default isolation level, so that the previous lock holder's writes are visible.
                connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
                # Poll, because a blocking lock call would be indistinguishable from an unresponsive server.
                lock_sql = f"SELECT pg_try_advisory_xact_lock({lock_key})"
                self._wait_for_lock(lambda: bool(connection.exec_driver_sql(lock_sql).scalar()))
            else:
                connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    def _wait_for_lock(self, try_acquire_lock: Callable[[], bool]) -> None:
        start_time = time.monotonic()
        has_warned = False
        while not try_acquire_lock():
            elapsed_seconds = time.monotonic() - start_time
            if elapsed_seconds >= _LOCK_TIMEOUT_SECONDS:
                raise MonitorError(
                    "history.lock_timeout", url=self._redacted_url, timeout_seconds=_LOCK_TIMEOUT_SECONDS
                )
            if elapsed_seconds >= _LOCK_WARNING_DELAY_SECONDS and not has_warned:
                _logger.warning(
                    "The history at %s is locked. Waiting for up to %d seconds.",
                    self._redacted_url,
                    _LOCK_TIMEOUT_SECONDS,
                )
                has_warned = True
            # Back off exponentially, because most locks are held only briefly.
            time.sleep(min(elapsed_seconds + _MIN_LOCK_RETRY_DELAY_SECONDS, POLL_INTERVAL_SECONDS))
            raise_if_interrupted()

    def _migrate_schema(self) -> None:
        if self._is_migrated:
            return
        if self._is_sqlite:
            self._sqlite_path.parent.mkdir(parents=True, exist_ok=True)
        if not self.is_schema_current():
            with _migration_lock, self._begin_transaction(write=True) as connection:
                # Another writer may have migrated the schema before this one acquired the lock.
                if not _has_latest_schema(connection):
                    _upgrade_schema(connection)
        self._is_migrated = True


def _try_execute_on_sqlite(connection: sa.Connection, sql: str) -> bool:
    """Execute `sql` on SQLite. Return False if it fails with SQLITE_BUSY."""
    try:
        connection.exec_driver_sql(sql).close()
    except sa.exc.OperationalError as error:
        extended_code = getattr(error.orig, "sqlite_errorcode", 0)
        if extended_code & _SQLITE_PRIMARY_CODE_MASK == sqlite3.SQLITE_BUSY:
            return False
        raise
    return True


def list_schema_versions() -> list[str]:
    migration_files = (MIGRATIONS_DIRECTORY / "versions").glob("[0-9]*.py")
    return sorted(path.name.split("_")[0] for path in migration_files)


def _has_latest_schema(connection: sa.Connection) -> bool:
    return _read_schema_version(connection) == list_schema_versions()[-1]


def _read_schema_version(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return None
    version: str | None = connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
    if version is not None and version not in list_schema_versions():
        raise ConfigError("history.newer_schema", version=version, latest_version=list_schema_versions()[-1])
    return version


def _upgrade_schema(connection: sa.Connection) -> None:
    """Run the pending migrations, then rebuild the views and all derived data."""
    view_files = _list_view_files(connection.dialect.name)
    for view_file in reversed(view_files):
        connection.exec_driver_sql(f"DROP VIEW IF EXISTS {_get_view_name(view_file)}")
    _run_migrations(connection)
    store = HistoryStore(connection)
    store.rebuild_derived_tables()
    for view_file in view_files:
        connection.exec_driver_sql(view_file.read_text("utf-8"), execution_options={"no_parameters": True})
    for model in store.inventory.list_models():
        # A corrupt record must not fail the migration. The audit command reports it.
        with suppress(*CORRUPT_RECORD_ERRORS):
            store.update_lapsed_waivers(model)


def _run_migrations(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    # Alembic applies ConfigParser interpolation to option values, so "%" must be escaped.
    config.set_main_option("script_location", str(MIGRATIONS_DIRECTORY).replace("%", "%%"))
    command.upgrade(config, "head")


def _list_view_files(dialect_name: str) -> list[Path]:
    """List the files `<order>_<view>.sql` and `<order>_<view>.<dialect_name>.sql`, in creation order."""
    all_files = (get_asset_directory("sql") / "views").glob("*.sql")
    return sorted(path for path in all_files if path.suffixes in ([".sql"], [f".{dialect_name}", ".sql"]))


def _get_view_name(view_file: Path) -> str:
    numbered_name = view_file.name.split(".")[0]
    return numbered_name.split("_", 1)[1]
