"""Benchmarks CLI commands end to end, each in a new process."""

import os
import subprocess
import sys
import time
from unittest.mock import patch

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.data import DEVELOPMENT_MONTH, MONTH, Shape, create_empty_project
from benchmarks.measure import (
    Measurement,
    measure_command,
    measure_min_seconds,
    measure_process,
    print_header,
    print_row,
)
from psi_monitor import Monitor
from psi_monitor.domain.periods import MONTHLY_FREQUENCY
from psi_monitor.sources.files.index import MIN_FILE_AGE_SECONDS
from psi_monitor.sources.files.source import FileSource
from tests.support.mailbox import Mailbox
from tests.support.project import COMMAND, make_model_settings
from tests.support.servers import ROOT

DAG_PARSE_SCRIPT = """
import time
from airflow.sdk import dag, task
task.sensor
start = time.perf_counter()
import psi_dags
print(time.perf_counter() - start)
"""


def write_table(table, path):
    frame = table.to_pandas().round(4)
    if path.suffix == ".xlsx":
        frame.to_excel(path, index=False, engine="xlsxwriter")
    else:
        pa.csv.write_csv(pa.Table.from_pandas(frame), path)


def measure_all_commands(shape, suffix, mailbox):
    project = create_empty_project("commands")
    file_names = []
    for period in (DEVELOPMENT_MONTH, MONTH):
        file_names.append(f"{period}{suffix}")
        write_table(shape.generate_table(shape.row_count, period), project.directory / file_names[-1])
    measurements = {
        "--help": measure_process(*COMMAND, "--help"),
        "init": measure_command(project, "init", file_names[0]),
    }

    # The small drift changes the pass rate at this cut-off, so `send` has an alert to deliver.
    score = {"column": "x0", "cutoff": 0, "pass": "above"}
    settings = make_model_settings(
        source={"file": f"*{suffix}"}, score=score, variables=shape.variables[1:], alarms={"pass_rate": 0.01}
    )
    project.configure(settings, email=mailbox.build_settings())
    arguments_by_command = {
        "check": [],
        "freeze": [],
        "run": ["--period", MONTH],
        "history": ["--query", "trend"],
        "report": [],
        "send": [],
        "compare": file_names,
        "backtest": [],
        "ack": ["--period", MONTH, "--owner", "-", "--note", "-"],
        "audit": ["--period", MONTH],
    }
    for command, arguments in arguments_by_command.items():
        measurements[command] = measure_command(project, command, *arguments)
    environment = os.environ | {"PSI_MONITOR_CONFIG": str(project.config), "AIRFLOW_HOME": str(project.directory)}
    output = subprocess.check_output([sys.executable, "-c", DAG_PARSE_SCRIPT], cwd=ROOT / "dags", env=environment)
    measurements["DAG parsing, once Airflow is imported"] = Measurement(float(output.split()[-1]))
    return measurements


def benchmark_each_command():
    cases = [
        (Shape(10_000, 14, 6), ".csv"),
        (Shape(1_000_000, 24, 6), ".csv"),
        (Shape(10_000, 400, 100), ".csv"),
        (Shape(100_000, 14, 6), ".xlsx"),
    ]
    with Mailbox() as mailbox:
        columns = [measure_all_commands(shape, suffix, mailbox) for shape, suffix in cases]
    labels = (f"{suffix[1:].upper()}, {shape.row_count:,} × {len(shape.variables)}" for shape, suffix in cases)
    print_header("Commands, on two monthly files of this size", "Command", *labels)
    for command in columns[0]:
        print_row(command, *(column[command].seconds for column in columns))
    print_row("Peak MB of `run`", *(round(column["run"].peak_megabytes) for column in columns))
    demo_seconds = measure_process(*COMMAND, "demo", create_empty_project("demo").directory).seconds
    print_row("demo", demo_seconds, "", "", "")


def freeze_portfolio(project, shape, source_path):
    """Configure and freeze 100 identical models, and return their monitor."""
    development = {"source": {"file": str(shape.ensure_development_parquet())}}
    settings = {"source": {"file": str(source_path)}, "development": development, "score": None}
    models = [make_model_settings(f"model_{index}", variables=shape.variables, **settings) for index in range(100)]
    project.configure(*models)
    monitor = Monitor.from_file(project.config)
    monitor.freeze()
    return monitor


def benchmark_many_files():
    project = create_empty_project("files")
    shape = Shape(300_000, 24, 6)
    periods = MONTHLY_FREQUENCY.parse_period_range("2023-01", "2025-12")
    for period in periods:
        write_table(shape.generate_table(shape.row_count, period), project.directory / f"{period}.csv")
    time.sleep(MIN_FILE_AGE_SECONDS)
    development = {"source": {"file": f"{periods[0]}.csv"}}
    for model_name, pattern in (("one", f"{periods[-1]}.csv"), ("all", "*.csv")):
        settings = make_model_settings(
            model_name, source={"file": pattern}, development=development, score=None, variables=shape.variables
        )
        project.configure(settings)
        measure_command(project, "freeze")
        durations = [measure_command(project, "run", "--period", periods[-1]).seconds for _ in range(3)]
        print(f"One month of {pattern}: {durations[0]:.2f} s at first, then {min(durations[1:]):.2f} s")


def print_portfolio_row(shape):
    project = create_empty_project("portfolio")
    freeze_portfolio(project, shape, shape.ensure_parquet())
    count_durations = []
    original_count = FileSource.count

    def count_with_timing(*arguments, **options):
        start_time = time.perf_counter()
        result = original_count(*arguments, **options)
        count_durations.append(time.perf_counter() - start_time)
        return result

    # Models run serially, so that the timed intervals do not overlap.
    project.configure(parallel=1)
    monitor = Monitor.from_file(project.config)
    with patch.object(FileSource, "count", count_with_timing):
        total_seconds = measure_min_seconds(lambda: monitor.run(MONTH), repeat_count=1)
    print_row(f"{shape.row_count:,}", total_seconds, f"{sum(count_durations) / total_seconds:.0%}")


def benchmark_portfolio():
    print_header("100 models of 50 variables, from Parquet", "Rows a model", "Whole run", "Of which counting")
    for row_count in (20_000, 200_000):
        print_portfolio_row(Shape(row_count))


def benchmark_long_history():
    columns = ("Months", "`report`", "One trend", "One model's trends")
    print_header("100 models of 50 variables, as the history grows", *columns)
    project = create_empty_project("history")
    shape = Shape(1000)
    periods = MONTHLY_FREQUENCY.parse_period_range("2020-01", "2024-12")
    source_path = project.directory / "months.parquet"
    tables = [shape.generate_table(shape.row_count, period, seed=int(period[:4])) for period in periods]
    pa.parquet.write_table(pa.concat_tables(tables), source_path)
    monitor = freeze_portfolio(project, shape, source_path)
    trend_command = ("history", "--query", "trend", "--model", "model_7")
    commands = (("report",), (*trend_command, "--variable", "x1"), trend_command)
    for new_periods in (periods[:12], periods[12:]):
        monitor.measure_periods(new_periods)
        durations = [min(measure_command(project, *command).seconds for _ in range(2)) for command in commands]
        print_row(periods.index(new_periods[-1]) + 1, *durations)
