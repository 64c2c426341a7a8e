"""Benchmarks counting and evaluating one month: time against other tools, peak memory, and scaling."""

import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow.parquet
import pytest

from benchmarks.data import MONTH, Shape, create_empty_project
from benchmarks.measure import measure_command, measure_min_seconds, print_header, print_row
from psi_monitor import Baseline, Monitor
from tests.support.project import make_model_settings
from tests.support.servers import TOOLS, execute_sql

SOURCE_LABELS = {"frame": "DataFrame", "parquet": "Parquet", "duckdb": "DuckDB", "postgresql": "PostgreSQL"}


def prepare_source(shape, source_type, postgresql_url):
    """Create the data, and return the model's `source` setting and the warehouse URL, which is None for a file."""
    if source_type == "duckdb":
        return {"table": shape.name}, shape.ensure_duckdb()
    if source_type == "postgresql":
        return {"table": shape.name}, shape.load_postgresql(postgresql_url)
    return {"file": str(shape.ensure_parquet())}, None


class BenchmarkCase:
    """A frozen baseline, and one month to count from one type of source."""

    def __init__(self, shape, source_type, postgresql_url):
        self.shape = shape
        self.source_type = source_type
        source, self.url = prepare_source(shape, source_type, postgresql_url)
        self.project = create_empty_project("case")
        development = {"source": {"file": str(shape.ensure_development_parquet())}}
        settings = make_model_settings(source=source, development=development, score=None, variables=shape.variables)
        self.project.configure(settings, warehouse=self.url)
        self.monitor = Monitor.from_file(self.project.config)
        self.frozen_baseline = self.monitor.freeze()[0].baseline_record.frozen_baseline
        self._initial_history = (self.project.directory / "history.db").read_bytes()

    def reset_history(self):
        (self.project.directory / "history.db").write_bytes(self._initial_history)

    def time_monitor(self, repeat_count=3):
        return measure_min_seconds(lambda: self.monitor.measure_periods([MONTH]), repeat_count, self.reset_history)

    def measure_psi(self):
        """Return the seconds and the PSI by variable. Except for a DataFrame, the time includes storing results."""
        if self.source_type == "frame":
            baseline = Baseline.fit(pd.read_parquet(self.shape.ensure_development_parquet()), self.shape.variables)
            frame = pd.read_parquet(self.shape.ensure_parquet())
            seconds = measure_min_seconds(lambda: baseline.compare(frame))
            results = baseline.compare(frame)
        else:
            seconds = self.time_monitor()
            results = self.monitor.history()
        return seconds, dict(results[["variable", "psi"]].values)

    def time_read_only(self):
        """Return the seconds needed to scan the data without binning it."""
        shape = self.shape
        path = shape.ensure_parquet()
        if self.source_type == "frame":
            frame = pd.read_parquet(path, columns=shape.numeric_variables)
            return measure_min_seconds(lambda: [frame[name].to_numpy().max() for name in frame])
        if self.source_type == "parquet":
            return measure_min_seconds(lambda: pyarrow.parquet.read_table(path, read_dictionary=shape.text_variables))
        # DuckDB would compute count() from its statistics, without a scan.
        aggregate_template = "count({})" if self.source_type == "postgresql" else "min(hash({}))"
        query = f"SELECT {', '.join(map(aggregate_template.format, shape.variables))} FROM {shape.name}"
        return measure_min_seconds(lambda: execute_sql(self.url, query))

    def run_peers(self, *, include_evidently):
        variables = self.frozen_baseline.variables
        job = {
            "source_type": self.source_type,
            "url": self.url,
            "table": self.shape.name,
            "variables": self.shape.variables,
            "edges": {
                name: [edge.upper_bin_minimum for edge in variables[name].bins.edges]
                for name in self.shape.numeric_variables
            },
            "development": str(self.shape.ensure_development_parquet()),
            "parquet": str(self.shape.ensure_parquet()),
            "include_evidently": include_evidently,
        }
        command = [TOOLS / "peers" / "bin" / "python", "-P", Path(__file__).with_name("peers.py")]
        environment = os.environ | {"DO_NOT_TRACK": "1"}
        return json.loads(subprocess.check_output(command, input=json.dumps(job), text=True, env=environment))


def print_comparison_row(label, case, *, include_evidently=False):
    """Print the timings of `case`, and return the seconds that toad takes to fit its bins."""
    seconds, psi_by_variable = case.measure_psi()
    read_seconds = case.time_read_only()
    peer_output = case.run_peers(include_evidently=include_evidently)
    peer_timings = []
    for name, (peer_seconds, peer_psi) in peer_output["results"].items():
        assert peer_psi is None or peer_psi == pytest.approx(psi_by_variable, abs=1e-9), f"PSI from {name} differs"
        peer_timings.append(f"{name} {peer_seconds:.2f} ({peer_seconds / seconds:.1f}×)")
    print_row(label, seconds, read_seconds, ", ".join(peer_timings))
    return peer_output["fit_seconds"]


def benchmark_against_peers(postgresql_url):
    print_header("40 numeric and 10 text columns", "Source", "Ours", "Just reading", "Peers, reading included")
    for source_type, label in SOURCE_LABELS.items():
        shape = Shape(500_000 if source_type == "postgresql" else 2_000_000)
        toad_seconds = print_comparison_row(
            f"{label}, {shape.row_count:,} rows",
            BenchmarkCase(shape, source_type, postgresql_url),
            include_evidently=source_type == "frame",
        )
    development = pd.read_parquet(shape.ensure_development_parquet(), columns=shape.variables)
    fit_seconds = measure_min_seconds(lambda: Baseline.fit(development))
    toad_timing = f"toad, numeric columns only {toad_seconds:.2f} ({toad_seconds / fit_seconds:.1f}×)"
    print_row("Fitting, 200,000 rows", fit_seconds, "", toad_timing)


def benchmark_other_shapes(postgresql_url):
    print_header("Other shapes", "Table", "Ours", "Just reading", "Peers, reading included")
    shapes = {
        "narrow: 4 + 1 columns": Shape(4_000_000, 4, 1),
        "wide: 640 + 160 columns": Shape(40_000, 640, 160),
        "70% null: 40 + 10 columns": Shape(800_000, nullable_column_share=1, null_share=0.7),
        "text-heavy: 5 + 45 columns": Shape(800_000, 5, 45),
    }
    for name, shape in shapes.items():
        for source_type, label in SOURCE_LABELS.items():
            row_count = shape.row_count // 4 if source_type == "postgresql" else shape.row_count
            case = BenchmarkCase(replace(shape, row_count=row_count), source_type, postgresql_url)
            print_comparison_row(f"{label}, {name}, {row_count:,} rows", case)


def benchmark_scaling(postgresql_url):
    print_header("Ten times the rows, or the variables", "Source", "From", "To", "Seconds", "Ratio", "Peak MB of `run`")
    for source_type, *shapes in (
        ("parquet", Shape(2_000_000), Shape(20_000_000)),
        ("parquet", Shape(200_000), Shape(200_000, 400, 100)),
        ("duckdb", Shape(2_000_000), Shape(20_000_000)),
        ("duckdb", Shape(200_000), Shape(200_000, 400, 100)),
        ("postgresql", Shape(2_000_000, 8, 2), Shape(20_000_000, 8, 2)),
        ("postgresql", Shape(100_000), Shape(100_000, 400, 100)),
    ):
        durations = []
        peak_megabytes = []
        for shape in shapes:
            case = BenchmarkCase(shape, source_type, postgresql_url)
            peak_megabytes.append(measure_command(case.project, "run", "--period", MONTH).peak_megabytes)
            durations.append(case.time_monitor(repeat_count=2))
        print_row(
            SOURCE_LABELS[source_type],
            *(f"{shape.row_count:,} × {len(shape.variables)}" for shape in shapes),
            "{:.2f} → {:.2f}".format(*durations),
            f"{durations[1] / durations[0]:.1f}",
            "{:.0f} → {:.0f}".format(*peak_megabytes),
        )


def benchmark_freeze(postgresql_url):
    print_header("`freeze` on 20,000,000 rows of 8 numeric and 2 text columns", "Source", "Seconds", "Peak MB")
    shape = Shape(20_000_000, 8, 2)
    content_hashes = set()
    for source_type in ("parquet", "postgresql"):
        project = create_empty_project("case")
        source, url = prepare_source(shape, source_type, postgresql_url)
        settings = {"development": {"from": MONTH, "to": MONTH}, "score": None, "variables": shape.variables}
        project.configure(make_model_settings(source=source, **settings), warehouse=url)
        measurement = measure_command(project, "freeze")
        print_row(SOURCE_LABELS[source_type], measurement.seconds, round(measurement.peak_megabytes))
        content_hashes.add(project.query("SELECT content_hash FROM monitor_baselines")[0])
    assert len(content_hashes) == 1, "the Parquet and PostgreSQL baselines have different content hashes"
