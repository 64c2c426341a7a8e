"""Timeouts and interrupts with unresponsive servers, and with a history that another connection has locked."""

import signal
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
import sqlalchemy as sa

from psi_monitor import DataError, MonitorError
from psi_monitor.history import database
from psi_monitor.history.database import HistoryDatabase
from psi_monitor.runtime import timeouts
from psi_monitor.sources.sql.session import Warehouse
from tests.support.project import COMMAND, make_model_settings, make_scores
from tests.support.relay import Relay
from tests.support.servers import ROOT, execute_sql

SERVERS = [
    pytest.param(server_name, marks=pytest.mark.xdist_group(server_name)) for server_name in ("postgresql", "mariadb")
]
SIGINT_EXIT_CODE = 130


@pytest.fixture(autouse=True)
def short_timeouts(monkeypatch):
    monkeypatch.setattr(timeouts, "CANCEL_GRACE_SECONDS", 0.1)
    monkeypatch.setattr(database, "_LOCK_WARNING_DELAY_SECONDS", 0.05)


@contextmanager
def start_cli_process(project, *arguments):
    command = [*COMMAND, *arguments, "--config", project.config]
    # If pytest runs as a shell's background job, SIGINT is ignored, and the child would inherit that.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        signal.signal(signal.SIGINT, previous_handler)
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("server_name", SERVERS)
@pytest.mark.parametrize("hang_trigger", [b"", b"READ ONLY", b"AS asked", b"answered"], ids=str)
def test_unresponsive_warehouse_times_out(server, server_name, hang_trigger):
    with (
        Relay(server(server_name), hang_trigger) as relay,
        pytest.raises(DataError, match="query_timeout"),
        Warehouse(relay.url, 1).open_session() as session,
    ):
        session.stream_batches("SELECT concat(repeat('x', 500000), 'ans', 'wered') AS asked", print)


@pytest.mark.parametrize("url", ["trino://test@127.0.0.1/memory", "hive://127.0.0.1/default"])
def test_unresponsive_warehouse_times_out_when_driver_cannot_cancel(url):
    with (
        Relay(url, b"") as relay,
        pytest.raises(DataError, match="query_timeout"),
        Warehouse(relay.url, 1).open_session() as session,
    ):
        session.fetch_rows("SELECT 1")


@pytest.mark.parametrize("server_name", SERVERS)
def test_hang_during_rollback_times_out_and_hang_during_close_is_ignored(server, server_name):
    with Relay(server(server_name)) as relay, Warehouse(relay.url, 1).open_session() as session:
        relay.stall_trigger = b"ROLLBACK"
        with pytest.raises(DataError, match="query_timeout"):
            session.fetch_rows("SELECT absent")
    with Relay(server(server_name)) as relay, Warehouse(relay.url, 1).open_session() as session:
        assert session.fetch_rows("SELECT 1") == [(1,)]
        relay.stall_trigger = b""


def test_run_on_unresponsive_warehouse_stores_failure_and_exits(project, server):
    project.start()
    with Relay(server("postgresql"), b"scores") as relay:
        project.configure(make_model_settings(source={"table": "scores"}), warehouse=str(relay.url), query_timeout=1)
        with start_cli_process(project, "run", "--period", "2025-02") as process:
            assert process.wait(40) == 1
            assert "query_timeout" in process.stderr.read()
    assert project.get_results("2025-02")["score"]["status"] == "failed"


def test_sigint_aborts_query_without_storing_failure(project, server):
    project.start()
    with Relay(server("postgresql"), b"scores") as relay:
        project.configure(make_model_settings(source={"table": "scores"}), warehouse=str(relay.url))
        with start_cli_process(project, "run", "--period", "2025-02") as process:
            wait_until(relay.stall_event.is_set)
            process.send_signal(signal.SIGINT)
            assert process.wait(20) == SIGINT_EXIT_CODE
    assert not project.query("SELECT * FROM monitor_runs")


@pytest.mark.parametrize("hang_trigger", [b"", b"version()", b"advisory", b"asked", b"COMMIT\0"], ids=str)
def test_unresponsive_history_times_out(new_postgresql, hang_trigger):
    url = new_postgresql()
    with HistoryDatabase(sa.make_url(url)).begin_write():
        pass
    with Relay(url, hang_trigger) as relay:
        history = HistoryDatabase(relay.url, 1)
        with pytest.raises(MonitorError, match=r"history .* query_timeout"), history.begin_write() as store:
            store._connection.exec_driver_sql("SELECT 1 AS asked")
        relay.resume()
        assert history.is_schema_current()


def test_history_hang_during_rollback_times_out(new_postgresql):
    with Relay(new_postgresql()) as relay:

        def execute_failing_statement():
            with HistoryDatabase(relay.url, 1).begin_write() as store:
                relay.stall_trigger = b"ROLLBACK"
                store._connection.exec_driver_sql("SELECT absent")

        with pytest.raises(MonitorError, match=r"history .* query_timeout"):
            execute_failing_statement()


@pytest.mark.parametrize(("timeout_seconds", "expected_exit_code"), [(1, 1), (3600, SIGINT_EXIT_CODE)])
def test_run_on_unresponsive_history_exits_on_timeout_or_sigint(
    project, new_postgresql, timeout_seconds, expected_exit_code
):
    url = new_postgresql()
    project.start(history=url)
    with Relay(url, b"advisory") as relay:
        project.configure(history=str(relay.url), query_timeout=timeout_seconds)
        with start_cli_process(project, "run", "--period", "2025-02") as process:
            wait_until(relay.stall_event.is_set)
            if expected_exit_code == SIGINT_EXIT_CODE:
                process.send_signal(signal.SIGINT)
            assert process.wait(20) == expected_exit_code


def create_table(history):
    with history.begin_write() as store:
        store._connection.exec_driver_sql("CREATE TABLE written (one integer)")


def test_lock_wait_and_hold_may_exceed_query_timeout(new_history, caplog):
    url = new_history()
    history = HistoryDatabase(sa.make_url(url), 1)
    with ThreadPoolExecutor() as pool, history.begin_write():
        write_future = pool.submit(create_table, history)
        wait_until(lambda: "Waiting" in caplog.text)
        time.sleep(1.5)
        assert not write_future.done()
    write_future.result()
    assert execute_sql(url, "SELECT * FROM written") == []
    assert [record.levelname for record in caplog.records if record.name.startswith("psi_")] == ["WARNING"]


def test_lock_wait_times_out_if_lock_is_never_released(new_history, monkeypatch):
    monkeypatch.setattr(database, "_LOCK_TIMEOUT_SECONDS", 0.2)
    history = HistoryDatabase(sa.make_url(new_history()))
    with history.begin_write(), pytest.raises(MonitorError, match="still locked"):
        create_table(history)


@pytest.mark.parametrize("locking_sql", ["BEGIN EXCLUSIVE", "BEGIN; SELECT * FROM monitor_runs"])
def test_sqlite_logs_lock_wait_on_read_and_on_commit(project, caplog, locking_sql):
    project.start()
    path = project.directory / "history.db"
    with ThreadPoolExecutor() as pool, closing(sqlite3.connect(path, isolation_level=None)) as locking_connection:
        locking_connection.executescript(locking_sql)
        write_future = pool.submit(create_table, HistoryDatabase(sa.make_url(f"sqlite:///{path}")))
        wait_until(lambda: "Waiting" in caplog.text)
    write_future.result()
    assert project.query("SELECT * FROM written") == []


@pytest.mark.parametrize("command", [["send"], ["run", "--period", "2025-02"]], ids=["main thread", "workers"])
def test_locked_history_logs_wait_and_exits_on_sigint(project, new_history, command):
    url = new_history()
    project.start(make_model_settings("a"), make_model_settings("b"), make_model_settings("c"), history=url)
    project.load(make_scores("2025-02"))
    with HistoryDatabase(sa.make_url(url)).begin_write(), start_cli_process(project, *command) as process:
        assert "Waiting" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == SIGINT_EXIT_CODE
        assert "Traceback" not in process.stderr.read()
