"""Runs the commands as real processes. An abort during interpreter finalization is invisible to in-process tests."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import duckdb
import pandas as pd
import pyreadstat
import pytest
from typer.main import get_command

from psi_monitor.cli.commands import app
from tests.support.project import COMMAND, make_model_settings, make_scores

FILE_WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    # SAS and Stata share one reader.
    "xpt": pyreadstat.write_xport,
}
# In the order in which they are run. `init` and `compare` take the source as an argument.
SOURCE_COMMANDS = {
    "freeze": [],
    "check": [],
    "run": ["--period", "2025-02"],
    "backtest": ["--bins", "5"],
    "explain": ["--model", "loans", "--variable", "score", "--period", "2025-02"],
}
HISTORY_COMMANDS = {
    "history": [],
    "report": [],
    "ack": ["--model", "loans", "--period", "2025-02", "--owner", "Data team", "--note", "Feed outage"],
    "send": [],
    "status": [],
    "audit": ["--model", "loans", "--period", "2025-02"],
}


def create_source(project, source_type, where="channel <> 'test'"):
    """Write two months to a source of `source_type`, configure it, and return its arguments for `init`."""
    frame = pd.concat([make_scores("2025-01", 600), make_scores("2025-02", 600, shift=1)], ignore_index=True)
    path = project.directory / f"loans_data.{source_type}"
    if source_type in FILE_WRITERS:
        FILE_WRITERS[source_type](frame, path)
        project.configure(make_model_settings(source={"file": path.name}, where=where))
        return [path.name]
    if source_type == "duckdb":
        with duckdb.connect(path) as connection:
            connection.from_df(frame).create("loans")
    else:
        with closing(sqlite3.connect(path)) as connection:
            frame.to_sql("loans", connection, index=False)
    url = f"{source_type}:///{path}"
    project.configure(make_model_settings(source={"table": "loans"}, where=where), warehouse=url)
    return ["loans", "--warehouse", url]


def assert_exit_code(project, arguments, expected_code=0):
    process = subprocess.run([*COMMAND, *arguments], cwd=project.directory, capture_output=True, text=True, check=False)
    assert process.returncode == expected_code, f"{arguments}: {process.stderr}"


@pytest.mark.parametrize("source_type", [*FILE_WRITERS, "duckdb", "sqlite"])
def test_commands_that_read_a_source_exit_zero(project, source_type):
    source_arguments = create_source(project, source_type)
    for command, arguments in SOURCE_COMMANDS.items():
        assert_exit_code(project, [command, *arguments])
    assert_exit_code(project, ["init", *source_arguments, "--score", "score", "--config", "new.yaml"])
    if source_type in FILE_WRITERS:
        assert_exit_code(project, ["compare", *source_arguments, *source_arguments])


def test_commands_that_read_no_source_exit_normally(project):
    create_source(project, "duckdb")
    project("freeze")
    project("run", "--period", "2025-02")
    for command, arguments in HISTORY_COMMANDS.items():
        # `status` reports that the periods after February 2025 are overdue.
        expected_code = 1 if command == "status" else 0
        assert_exit_code(project, [command, *arguments], expected_code)
    assert_exit_code(project, ["dags", "dags"])


def test_demo_exits_zero(project):
    assert_exit_code(project, ["demo", "demo"])


@pytest.mark.parametrize("source_type", ["csv", "duckdb"])
def test_failed_command_keeps_its_exit_code(project, source_type):
    create_source(project, source_type, where="no_such_column > 1")
    assert_exit_code(project, ["freeze"], expected_code=1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_script_exits_while_a_csv_reader_is_suspended(tmp_path, encoding):
    """An uncaught exception's traceback keeps a reader alive in the same way."""
    (tmp_path / "a.csv").write_text("score,channel\n" + f"600,{'web' * 40}\n" * 1_000_000, encoding)
    script = """
from pathlib import Path
from psi_monitor.config.schema import FileOptions
from psi_monitor.sources.files.source import FileSource
batches = FileSource(Path(), "a.csv", FileOptions()).iter_batches(["score"])
next(batches)
"""
    process = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, timeout=60, check=False)
    assert process.returncode == 0


def test_every_command_is_run_as_a_process():
    assert set(get_command(app).commands) == {*SOURCE_COMMANDS, *HISTORY_COMMANDS, "init", "compare", "dags", "demo"}
