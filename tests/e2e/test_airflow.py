"""Tests of the DAGs in a real Airflow, installed in a subdirectory of its DAG directory.

`make airflows` runs them on each supported Airflow version.
"""

import ast
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

from tests.support.airflows import AIRFLOW_ENVIRONMENT, PYTHON, Airflow
from tests.support.clock import get_last_complete_month
from tests.support.mailbox import get_text_body
from tests.support.project import make_model_settings, make_scores
from tests.support.servers import ROOT, find_free_port

pytestmark = pytest.mark.xdist_group("airflow")
FEBRUARY_CONF = {"month": "2025-02"}
NO_WAIT_SCHEDULE = {"retries": 0, "wait_hours": 0}
WAIT_TIMEOUT_SECONDS = 120


@pytest.fixture(scope="module")
def shared_airflow(tmp_path_factory):
    instance = Airflow(tmp_path_factory.mktemp("airflow"))
    yield instance
    instance.stop()


@pytest.fixture
def airflow(shared_airflow, project):
    return shared_airflow.use(project)


def wrap_python(airflow, directory, setup_command, shell="sh"):
    """Replace the child process's interpreter with a script that runs `setup_command` first."""
    script = directory / "python"
    script.write_text(f'#!/bin/{shell}\n{setup_command}\nexec "{airflow.python}" "$@"\n')
    script.chmod(0o755)
    airflow.environment["PSI_MONITOR_PYTHON"] = str(script)


def test_run_with_drift_succeeds_and_rerun_sends_no_duplicate_email(project, mailbox, airflow):
    airflow.environment["AIRFLOW_CONN_MAIL"] = f"smtp://127.0.0.1:{mailbox.port}?disable_tls=true&disable_ssl=true"
    email = {"connection": "mail", "sender": "monitor@example.com", "to": "committee@example.com"}
    project.configure(make_model_settings(), make_model_settings("other"), email=email, schedule=NO_WAIT_SCHEDULE)
    project.load(make_scores("2025-01"), make_scores("2025-02", shift=1))
    airflow.run("psi_freeze")
    assert "loans: baseline 1" in airflow.log
    for _ in range(2):
        run = airflow.run(date=datetime(2025, 2, 1, 6, tzinfo=UTC))
    assert project.query("SELECT model, period, status, revision FROM psi_runs ORDER BY model") == [
        ("loans", "2025-02", "critical", 1),
        ("other", "2025-02", "critical", 1),
    ]
    (message,) = mailbox.messages
    assert "February 2025: loans is critical" in message["Subject"]
    (token,) = project.query("SELECT token FROM monitor_markers ORDER BY recorded_at")[-1]
    assert sorted(filter(None, run["xcom"]), key=repr) == sorted(["2025-02", ["loans", "other"], token], key=repr)
    assert run["events"] == [{"month": "2025-02", "models": ["loans", "other"]}]


def test_one_failing_model_fails_the_run_and_other_models_are_reported(project, mailbox, airflow):
    project.start(
        make_model_settings(), make_model_settings("broken"), email=mailbox.build_settings(), schedule=NO_WAIT_SCHEDULE
    )
    project.configure(make_model_settings(), make_model_settings("broken", source={"file": "gone.csv"}))
    project.load(make_scores("2025-02", shift=1))
    airflow.run(conf=FEBRUARY_CONF, state="failed")
    assert project.query("SELECT status FROM psi_runs ORDER BY model") == [("failed",), ("critical",)]
    (message,) = mailbox.messages
    assert "broken: Failed" in get_text_body(message)
    assert "loans: Critical" in get_text_body(message)


def test_manual_run_without_date_uses_last_complete_month(project, airflow):
    project.start(make_model_settings(), make_model_settings("other"), schedule=NO_WAIT_SCHEDULE)
    last_complete_period = get_last_complete_month()
    project.load(make_scores(last_complete_period))
    airflow.run(conf={"models": ["other"]})
    assert project.query("SELECT model, period FROM psi_runs") == [("other", last_complete_period)]


def test_unknown_model_fails_the_run(project, airflow):
    project.configure(schedule=NO_WAIT_SCHEDULE)
    airflow.run(conf=FEBRUARY_CONF | {"models": ["laons"]}, state="failed")
    assert 'Did you mean "loans"?' in airflow.log


def test_model_count_above_max_map_length_fails_the_run(project, airflow):
    project.configure(*map(make_model_settings, "abcd"), schedule=NO_WAIT_SCHEDULE)
    airflow.run(conf=FEBRUARY_CONF, state="failed")
    assert "This run has 4 models, and Airflow maps at most 3 tasks. Raise max_map_length" in airflow.log


def test_period_starts_at_midnight_in_configured_timezone(project, airflow):
    project.start(timezone="Asia/Shanghai", schedule=NO_WAIT_SCHEDULE | {"hour": 0})
    project.load(make_scores("2025-03"))
    period_start_utc = datetime(2025, 3, 1, tzinfo=ZoneInfo("Asia/Shanghai")).astimezone(UTC)
    airflow.run(date=period_start_utc)
    assert period_start_utc.month == 2
    assert project.query("SELECT period FROM psi_runs") == [("2025-03",)]


def test_data_missing_at_deadline_is_reported_without_retry(project, mailbox, airflow):
    project.start(
        make_model_settings(ready={"min_rows": 1000}),
        email=mailbox.build_settings(),
        schedule=NO_WAIT_SCHEDULE | {"retries": 1},
    )
    project.load(make_scores("2025-02", 400))
    assert ["measure", "failed", 1] in airflow.run(conf=FEBRUARY_CONF, state="failed")["tasks"]
    assert project.query("SELECT status FROM psi_runs") == [("no_data",)]
    assert "the month's data was not ready" in get_text_body(mailbox.messages[0])


def test_sensor_waits_for_late_data_without_holding_a_worker(project, mailbox, airflow):
    project.start(
        make_model_settings(ready={"min_rows": 1000}), email=mailbox.build_settings(), schedule={"retries": 0}
    )
    project.load(make_scores("2025-02", 400))
    project.load(make_scores("2025-02", shift=1), directory="late")
    late_file = project.directory / "late" / "2025-02.csv"
    data_directory = project.directory / "data"
    run = airflow.run(date=datetime.now(UTC), conf=FEBRUARY_CONF, late=(late_file, data_directory))
    assert run["waits"] == [pytest.approx(30 * 60, abs=30)]
    assert project.query('SELECT "rows", revision FROM psi_runs') == [(2000, 1)]
    assert ["critical" in message["Subject"] for message in mailbox.messages] == [True]


def test_dag_parsing_needs_no_secrets_and_opens_no_database(project, airflow):
    project.configure(make_model_settings(source={"table": "t"}), warehouse="${ABSENT}", history="${ABSENT}")
    parsed = airflow.request("parse")
    assert parsed["errors"] == ""
    assert parsed["dags"] == {
        "psi_monthly": {
            "params": ["approved_by", "models", "month", "reason", "send"],
            "cron": "0 6 1 * *",
            "outlets": ["psi_history"],
        },
        "psi_freeze": {"params": ["approved_by", "from", "models", "reason"], "cron": None, "outlets": []},
    }
    assert [path.name for path in project.directory.iterdir()] == ["monitor.yaml"]


def test_each_frequency_has_a_dag_that_runs_only_its_models(project, airflow):
    development_rows = make_scores("2025-01").assign(day="2025-01-06")
    monitored_rows = make_scores("2025-05").assign(day="2025-05-06")
    date_settings = {"period_column": "day"}
    weekly = make_model_settings(
        "fast", period="week", development={"from": "2025-W02", "to": "2025-W02"}, **date_settings
    )
    quarterly = make_model_settings(
        "small", period="quarter", development={"from": "2025-Q1", "to": "2025-Q1"}, **date_settings
    )
    project.start(
        make_model_settings(),
        weekly,
        quarterly,
        development=development_rows,
        schedule=NO_WAIT_SCHEDULE | {"weekday": 2},
    )
    project.load(monitored_rows)
    airflow.run("psi_weekly", date=datetime(2025, 5, 6, 6, tzinfo=UTC))
    airflow.run("psi_quarterly", date=datetime(2025, 4, 1, 6, tzinfo=UTC))
    assert project.query("SELECT model, period FROM psi_runs ORDER BY 1") == [
        ("fast", "2025-W19"),
        ("small", "2025-Q2"),
    ]
    assert airflow.request("parse")["dags"]["psi_weekly"]["cron"] == "0 6 * * 2"


def test_connections_are_passed_to_child_process_only_through_environment(project, airflow, tmp_path):
    secret = "Tr0ub4dor3"
    warehouse_by_model = {
        "down": "${RISK_DB}",
        "absent": "airflow://absent",
        "mistyped": f"airflow://monitor:{secret}@127.0.0.1",
    }
    airflow.request("connect", name="risk-db", uri=f"postgres://monitor:{secret}@127.0.0.1:{find_free_port()}/risk")
    project.start(*map(make_model_settings, warehouse_by_model), schedule=NO_WAIT_SCHEDULE)
    models = [
        make_model_settings(name, source={"table": "t"}, warehouse=warehouse)
        for name, warehouse in warehouse_by_model.items()
    ]
    project.configure(*models)
    airflow.environment["RISK_DB"] = "airflow://risk-db"
    record_command = f'echo "$@" >> {tmp_path}/argv; echo "$PSI_MONITOR_CONNECTIONS" >> {tmp_path}/connections'
    wrap_python(airflow, tmp_path, record_command)
    run = airflow.run(conf=FEBRUARY_CONF, state="failed")
    for expected in ("Connection refused", 'absent, 2025-02: Airflow gave no Connection "absent"', "but got a URL"):
        assert expected in airflow.log.replace('\\"', '"')
    assert project.query("SELECT status FROM psi_runs") == [("failed",)] * 3
    # Only the `measure` task of the model "down" receives the connection.
    assert (tmp_path / "connections").read_text().count(secret) == 1
    assert run["rendered"]
    assert secret not in airflow.log + json.dumps(run) + (tmp_path / "argv").read_text()


def test_child_process_defaults_to_airflow_interpreter(project, airflow):
    project.configure()
    del airflow.environment["PSI_MONITOR_PYTHON"]
    parsed = airflow.request("parse")
    if AIRFLOW_ENVIRONMENT:
        airflow.run("psi_freeze", state="failed")
        assert "No module named 'psi_monitor'" in airflow.log
        assert "PSI_MONITOR_PYTHON must name a Python in which psi-monitor is installed" in airflow.log
    else:
        assert parsed["errors"] == ""
        assert len(parsed["dags"]) == 2


def test_airflow_pythonpath_is_not_passed_to_separate_environment(project, airflow, tmp_path):
    project.configure()
    (tmp_path / "pydantic.py").write_text("raise ImportError('one of the pins of Airflow')")
    airflow.environment["PYTHONPATH"] = str(tmp_path)
    assert sorted(airflow.request("parse")["dags"]) == ["psi_freeze", "psi_monthly"]


@pytest.mark.parametrize("fault", ["configuration", "interpreter"])
def test_dags_are_defined_and_fail_with_cause_when_plan_is_unreadable(project, airflow, fault):
    project.configure(schedule={"day": 40})
    expected = "schedule.day"
    if fault == "interpreter":
        airflow.environment["PSI_MONITOR_PYTHON"] = str(project.directory / "python")
        expected = "python: No such file or directory. PSI_MONITOR_PYTHON must name"
    parsed = airflow.request("parse")
    assert parsed["errors"] == ""
    assert sorted(parsed["dags"]) == ["psi_freeze", "psi_monthly", "psi_quarterly", "psi_weekly"]
    assert parsed["dags"]["psi_monthly"]["cron"] == "0 6 1 * *"
    airflow.run(conf=FEBRUARY_CONF, state="failed")
    assert re.search(f"Error.*{expected}", airflow.log)


def test_workers_with_separate_history_copies_fail_with_cause(project, mailbox, airflow, tmp_path):
    project.start(email=mailbox.build_settings(), schedule=NO_WAIT_SCHEDULE)
    project.load(make_scores("2025-02", shift=1))
    other_worker = shutil.copytree(project.directory, tmp_path / "other_worker")
    # Rewrite only the `publish` request to use the other worker's directory.
    sed_script = f'/"task": "publish"/s#{project.directory}#{other_worker}#'
    wrap_python(airflow, tmp_path, f"exec < <(sed -u '{sed_script}' 2>/dev/null)", shell="bash")
    airflow.run(conf=FEBRUARY_CONF, state="failed")
    assert "is not the history that this DAG run started with" in airflow.log
    assert not mailbox.messages


def test_connection_lookup_that_times_out_is_retried(project, mailbox, airflow):
    with closing(sqlite3.connect(project.directory / "warehouse.db")) as warehouse:
        pd.concat([make_scores("2025-01"), make_scores("2025-02")]).to_sql("scores", warehouse)
    project.start(
        make_model_settings(source={"table": "scores"}),
        warehouse="sqlite:///warehouse.db",
        email=mailbox.build_settings(),
    )
    project.configure(warehouse="airflow://risk", schedule=NO_WAIT_SCHEDULE | {"retries": 1})
    airflow.environment["AIRFLOW_CONN_RISK"] = "sqlite:///warehouse.db"
    assert ["measure", "success", 2] in airflow.run(conf=FEBRUARY_CONF, timed_out_connection="risk")["tasks"]
    assert project.query("SELECT status FROM psi_runs") == [("stable",)]
    assert not mailbox.messages


def test_restatement_that_lowers_an_alert_needs_the_approval_parameters(project, airflow):
    project.start(schedule=NO_WAIT_SCHEDULE)
    project.run(make_scores("2025-02", shift=1))
    project.load(make_scores("2025-02"))
    airflow.run(conf=FEBRUARY_CONF, state="failed")
    assert "would lower score from critical" in airflow.log
    airflow.run(conf=FEBRUARY_CONF | {"reason": "Wrong extract", "approved_by": "CRO"})
    assert project.query("SELECT status, approved_by FROM psi_revisions WHERE is_latest") == [("stable", "CRO")]


def wait_until(condition):
    deadline = time.monotonic() + WAIT_TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def is_process_running(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        # A zombie process (state Z) has already exited.
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    return False


def configure_blocking_query(project, airflow, directory):
    """Configure a `query_file` that is a FIFO, so that reading it blocks.

    Returns:
        The path of the FIFO, and the path of a file that contains the process id of the last child process.
    """
    query_fifo = project.directory / "query.sql"
    os.mkfifo(query_fifo)
    project.configure(make_model_settings(source={"query_file": "query.sql"}), warehouse="sqlite:///warehouse.db")
    pid_file = directory / "pid"
    wrap_python(airflow, directory, f"echo $$ > {pid_file}")
    return query_fifo, pid_file


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_task_timeout_terminates_child_process(project, airflow, tmp_path):
    _, pid_file = configure_blocking_query(project, airflow, tmp_path)
    airflow.run("psi_freeze", timeout=4, state="failed")
    assert "AirflowTaskTimeout" in airflow.log
    assert not is_process_running(int(pid_file.read_text()))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_killing_a_task_terminates_its_child_process(project, tmp_path):
    airflow = Airflow(tmp_path / "airflow").use(project)
    writer_descriptors = []

    def try_open_fifo_writer():
        # A non-blocking open for writing succeeds only after the child process has opened the FIFO for reading.
        with suppress(OSError):
            writer_descriptors.append(os.open(query_fifo, os.O_WRONLY | os.O_NONBLOCK))
        return bool(writer_descriptors)

    try:
        query_fifo, pid_file = configure_blocking_query(project, airflow, tmp_path)
        airflow.start("run", name="psi_freeze", date=None, conf=None)
        wait_until(try_open_fifo_writer)
        child_pid = int(pid_file.read_text())
        assert is_process_running(child_pid)
        airflow.process.kill()
        wait_until(lambda: not is_process_running(child_pid))
    finally:
        airflow.stop()
        for descriptor in writer_descriptors:
            os.close(descriptor)


@pytest.mark.skipif(not AIRFLOW_ENVIRONMENT, reason="make airflows runs it")
def test_airflow_environment_passes_pip_check():
    result = subprocess.run([PYTHON, "-I", "-m", "pip", "check"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_protocol_mismatch_error_suggests_dags_command():
    command = [sys.executable, "-m", "psi_monitor.cli.tasks"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, cwd=ROOT) as child:
        child.stdin.write(b'{"protocol": 0}\n')
        assert "Run `psi-monitor dags` again" in json.loads(child.stdout.read())["error"]


def test_dag_file_imports_only_airflow_and_standard_library():
    (path,) = (ROOT / "dags").glob("*.py")
    nodes = list(ast.walk(ast.parse(path.read_text(), feature_version=(3, 9))))
    module_names = []
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            module_names.append(node.module)
        elif isinstance(node, ast.Import):
            module_names += [alias.name for alias in node.names]
    package_names = {name.partition(".")[0] for name in module_names}
    assert package_names - sys.stdlib_module_names == {"airflow"}
