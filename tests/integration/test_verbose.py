"""Steps are logged with their durations, and are printed only with `--verbose` or in an Airflow task."""

import json
import logging
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pandas as pd
import pytest
import typer.main

from psi_monitor import Monitor
from psi_monitor.cli.commands import app
from psi_monitor.cli.tasks import PROTOCOL
from psi_monitor.cli.verbose import print_log_records
from tests.support.project import make_labelled_scores, make_model_settings, make_scores

LOG_LINE_PATTERN = re.compile(r"^\d\d:\d\d:\d\d psi_monitor\.\S+: .*\n", re.MULTILINE)


def list_logged_steps(log):
    return re.findall(r"psi_monitor\.\S+: (.*) took \d+\.\d{3} s", log)


def test_every_command_except_dags_takes_verbose():
    commands = typer.main.get_command(app).commands
    names = [name for name, command in commands.items() if "verbose" not in [option.name for option in command.params]]
    assert names == ["dags"]


def test_verbose_adds_only_log_lines_to_standard_error(project):
    project.start()
    project.load(make_scores("2025-02"))
    verbose = project("run", "--period", "2025-02", "--verbose")
    default = project("run", "--period", "2025-02")
    assert (verbose.out, LOG_LINE_PATTERN.sub("", verbose.err)) == (default.out, default.err)
    steps = list_logged_steps(verbose.err)
    for step in ("plan", "count", "evaluate", "store"):
        assert f"{step} model=loans period=2025-02" in steps
    assert "pages period=2025-02" in steps


def test_log_has_every_step_and_no_secret(project, mailbox, monkeypatch, caplog):
    monkeypatch.setenv("EXCLUDED_CHANNEL", "hunter2-channel")
    monkeypatch.setenv("WAREHOUSE_FILE", "hunter2.db")
    with closing(sqlite3.connect(project.directory / "hunter2.db")) as connection:
        frames = [make_labelled_scores("2025-01", 3000), make_labelled_scores("2025-02", 3000, shift=1)]
        pd.concat(frames).to_sql("scores", connection, index=False)
    model = make_model_settings(
        source={"table": "scores"},
        where="channel <> '${EXCLUDED_CHANNEL}'",
        score={"column": "score", "risk": "low"},
        outcomes=[{"column": "bad", "window": 1}],
    )
    project.configure(model, warehouse="sqlite:///${WAREHOUSE_FILE}", email=mailbox.build_settings())
    log = project("freeze", "--verbose").err + project("run", "--period", "2025-02", "--verbose").err
    step_names = {step.split()[0] for step in list_logged_steps(log)}
    assert step_names >= {"freeze", "plan", "count", "evaluate", "store", "cohorts", "pages", "send"}
    # `caplog` has the records as a Python caller's own handler would receive them.
    assert "hunter2" not in log + caplog.text


def test_control_characters_in_a_record_are_replaced(capsys):
    with print_log_records():
        logging.getLogger("psi_monitor.example").info("model=%s", "a\x1b[2J\nb")
    assert capsys.readouterr().err.endswith("psi_monitor.example: model=a [2J b\n")


def test_python_api_configures_no_handler(project, capsys):
    project.start()
    Monitor.from_file(project.config).freeze()
    logger = logging.getLogger("psi_monitor")
    assert (logger.handlers, logger.level, capsys.readouterr().err) == ([], logging.NOTSET, "")


@pytest.mark.slow
def test_airflow_task_logs_steps_to_standard_error(project):
    project.start()
    request = {"protocol": PROTOCOL, "config": str(project.config), "task": "freeze", "arguments": {"models": None}}
    command = [sys.executable, "-m", "psi_monitor.cli.tasks"]
    environment = os.environ | {"PSI_MONITOR_CONNECTIONS": "{}"}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=environment, text=True, **pipes) as child:
        # The task exits when standard input closes, so `communicate` can't be used.
        print(json.dumps(request), file=child.stdin, flush=True)
        assert "freeze model=loans" in list_logged_steps(child.stderr.read())
        assert json.loads(child.stdout.read()) == {"result": None}
