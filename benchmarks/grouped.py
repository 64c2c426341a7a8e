"""Benchmarks `Monitor.run` by month and segment, against Polars tools and against raw read and query times."""

import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet

from benchmarks.data import (
    DEVELOPMENT_MONTH,
    MAX_ROW_GROUP_ROWS,
    MONTH,
    WORK_DIRECTORY,
    Shape,
    cache_parquet,
    create_empty_project,
)
from benchmarks.measure import measure_min_seconds, print_header, print_row
from psi_monitor import Monitor
from psi_monitor.domain.periods import MONTHLY_FREQUENCY
from tests.support.project import make_model_settings
from tests.support.servers import TOOLS

SEGMENT_CARDINALITIES = {"channel": 8, "region": 30}
# Only its columns are used.
SHAPE = Shape(row_count=0)


@dataclass(frozen=True)
class Dataset:
    """Consecutive months of `row_count` rows each, cached on disk."""

    periods: list[str]
    row_count: int

    def ensure_parquet(self):
        file_name = f"grouped_{self.periods[0]}_{len(self.periods)}_{self.row_count}.parquet"
        return cache_parquet(file_name, generate_segmented_table(1, MONTH, 0).schema, self._generate_row_groups())

    def ensure_duckdb(self):
        parquet_path = self.ensure_parquet()
        path = parquet_path.with_suffix(".duckdb")
        if not path.exists():
            temporary_path = WORK_DIRECTORY / "temporary.duckdb"
            temporary_path.unlink(missing_ok=True)
            with duckdb.connect(temporary_path) as connection:
                connection.read_parquet(str(parquet_path)).create("scores")
            temporary_path.rename(path)
        return path

    def _generate_row_groups(self):
        for period in self.periods:
            for offset in range(0, self.row_count, MAX_ROW_GROUP_ROWS):
                yield generate_segmented_table(min(MAX_ROW_GROUP_ROWS, self.row_count - offset), period, offset)


def generate_segmented_table(row_count, period, offset):
    seed = offset + int(period.replace("-", ""))
    table = SHAPE.generate_table(row_count, period, seed)
    generator = np.random.default_rng([seed, 0, 1])
    for name, cardinality in SEGMENT_CARDINALITIES.items():
        values = pa.array([f"{name}_{index}" for index in range(cardinality)])
        table = table.append_column(name, values.take(generator.integers(0, cardinality, row_count)))
    return table


@dataclass(frozen=True)
class RunMeasurement:
    seconds: float
    edges: dict[str, list[float]]
    sql_statements: list[str]
    bin_counts: dict[tuple, int]
    added_history_bytes: int


def measure_run(dataset, development, segments, warehouse=None):
    project = create_empty_project("grouped")
    settings = make_model_settings(
        source={"table": "scores"} if warehouse else {"file": str(dataset.ensure_parquet())},
        development={"source": {"file": str(development.ensure_parquet())}},
        score=None,
        variables=SHAPE.variables,
        segments=segments,
    )
    project.configure(settings, warehouse=warehouse)
    monitor = Monitor.from_file(project.config)
    variables = monitor.freeze()[0].baseline_record.frozen_baseline.variables
    history_path = project.directory / "history.db"
    initial_history = history_path.read_bytes()
    results = []

    def reset_project():
        history_path.write_bytes(initial_history)
        shutil.rmtree(project.directory / "reports", ignore_errors=True)

    def run_monitor():
        results.append(monitor.run(start=dataset.periods[0], end=dataset.periods[-1]))

    # The first of the three repeats also loads the lazy imports.
    seconds = measure_min_seconds(run_monitor, setup=reset_project)
    for result in results:
        assert result.ok, result.problems
        assert all(outcome.is_new_revision for outcome in result.outcomes), "the history was not reset"
    return RunMeasurement(
        seconds,
        edges={
            name: [edge.upper_bin_minimum for edge in variables[name].bins.edges] for name in SHAPE.numeric_variables
        },
        sql_statements=list(dict.fromkeys(sql for outcome in results[-1].outcomes for sql in outcome.sql_statements)),
        bin_counts=load_bin_counts(project),
        added_history_bytes=history_path.stat().st_size - len(initial_history),
    )


def load_bin_counts(project):
    """Return the counts of non-empty bins. A numeric range is keyed by its 0-based index, other bins by label."""
    rows = project.query("SELECT period, segment, variable, bin_number, label, actual_count FROM psi_bins")
    first_bin_number = min(bin_number for _, _, _, bin_number, _, _ in rows)
    text_variables = set(SHAPE.text_variables)
    bin_counts = {}
    for period, segment, variable, bin_number, label, row_count in rows:
        if row_count and variable not in SEGMENT_CARDINALITIES:
            bin_key = label if variable in text_variables or label == "Missing" else bin_number - first_bin_number
            bin_counts[period, segment or "", variable, bin_key] = row_count
    return bin_counts


def run_peer(environment, job):
    command = [TOOLS / environment / "bin" / "python", "-P", Path(__file__).with_name("polars_peers.py"), environment]
    return json.loads(subprocess.check_output(command, input=json.dumps(job), text=True))


def time_parquet_read(dataset, segments):
    path = dataset.ensure_parquet()
    columns = ["month", *SHAPE.variables, *segments]
    text_columns = [*SHAPE.text_variables, *segments]
    return measure_min_seconds(lambda: pa.parquet.read_table(path, columns=columns, read_dictionary=text_columns))


def time_duckdb_queries(dataset, queries):
    with duckdb.connect(dataset.ensure_duckdb(), read_only=True) as connection:
        return measure_min_seconds(lambda: [connection.execute(sql).to_arrow_table() for sql in queries])


def print_comparison_row(label, dataset, development, segments, *, include_polars_ds=False):
    """Print the timings for `dataset`, and return the measurement of the run on Parquet."""
    parquet_run = measure_run(dataset, development, segments)
    duckdb_run = measure_run(dataset, development, segments, f"duckdb:///{dataset.ensure_duckdb()}")
    job = {
        "parquet": str(dataset.ensure_parquet()),
        "development": str(development.ensure_parquet()),
        "edges": parquet_run.edges,
        "text_variables": SHAPE.text_variables,
        "segments": segments,
    }
    polars_result = run_peer("polars", job)
    polars_counts = {tuple(key): row_count for *key, row_count in polars_result["counts"]}
    assert polars_counts == parquet_run.bin_counts, "the Polars script's counts differ from the run on Parquet"
    assert polars_counts == duckdb_run.bin_counts, "the Polars script's counts differ from the run on DuckDB"
    query_seconds = time_duckdb_queries(dataset, duckdb_run.sql_statements)

    def format_peer_seconds(seconds):
        return f"{seconds:.2f} ({seconds / parquet_run.seconds:.2f}×)"

    print_row(
        label,
        parquet_run.seconds,
        format_peer_seconds(polars_result["seconds"]),
        format_peer_seconds(run_peer("polars-ds", job)["seconds"]) if include_polars_ds else "",
        time_parquet_read(dataset, segments),
        f"{duckdb_run.seconds:.2f} ({duckdb_run.seconds / query_seconds:.1f} times the queries)",
        query_seconds,
    )
    return parquet_run


def benchmark_grouped_runs(scale=1.0):
    development = Dataset([DEVELOPMENT_MONTH], round(200_000 * scale))
    month = Dataset([MONTH], round(2_000_000 * scale))
    year = Dataset(MONTHLY_FREQUENCY.parse_period_range("2025-02", "2026-01"), round(200_000 * scale))
    segments = list(SEGMENT_CARDINALITIES)
    segmented_label = f"The same, {sum(SEGMENT_CARDINALITIES.values())} segments"
    columns = ("Parquet", "Polars script", "polars-ds", "Just reading", "DuckDB", "Its bare queries")
    print_header("The whole run, on 40 numeric and 10 text columns", "Work", *columns)
    print_comparison_row(f"One month, {month.row_count:,} rows", month, development, [], include_polars_ds=True)
    added_bytes = print_comparison_row(segmented_label, month, development, segments).added_history_bytes
    print_comparison_row(f"Twelve months, {12 * year.row_count:,} rows", year, development, [])
    print_comparison_row(segmented_label, year, development, segments)
    print(f"\nOne month with its segments adds {added_bytes:,} bytes to a SQLite history.")
