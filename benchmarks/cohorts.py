"""Benchmarks one cohort's Gini, KS and calibration against pandas with scikit-learn and SciPy."""

import json
import math
import subprocess
from pathlib import Path

import numpy as np
import psycopg
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

from benchmarks.data import MAX_ROW_GROUP_ROWS, cache_parquet, create_empty_project
from benchmarks.measure import measure_command, measure_min_seconds, print_header, print_row
from psi_monitor import Monitor
from psi_monitor.domain.periods import Period
from tests.support.project import make_model_settings
from tests.support.servers import TOOLS

DEVELOPMENT_PERIOD = Period("2025-01")
COHORT_PERIOD = Period("2025-02")
EVALUATION_PERIOD = Period("2025-03")
MAX_PEER_ROWS = 2_000_000


def generate_scores(period, row_count, seed=0):
    generator = np.random.default_rng([int(period.replace("-", "")), seed])
    risk = generator.normal(size=row_count)
    default_probability = 1 / (1 + np.exp(3.3 - risk))
    labels = (generator.random(row_count) < default_probability).astype(np.int32)
    days = generator.choice(period.epoch_days, row_count).astype("datetime64[D]")
    return pa.table({"month": days, "score": 600 - 50 * risk, "chance": default_probability, "bad": labels})


def generate_row_groups(row_count):
    for offset in range(0, row_count, MAX_ROW_GROUP_ROWS):
        yield generate_scores(COHORT_PERIOD, min(MAX_ROW_GROUP_ROWS, row_count - offset), seed=offset)
    # The evaluation period is small, so that its PSI takes negligible time.
    yield generate_scores(EVALUATION_PERIOD, 100)


def load_postgresql(url, path):
    with psycopg.connect(url.replace("+psycopg", ""), autocommit=True) as connection:
        connection.execute(f"CREATE UNLOGGED TABLE {path.stem} (month date, score float8, chance float8, bad integer)")
        with connection.cursor().copy(f"COPY {path.stem} FROM STDIN (FORMAT csv)") as copy:
            for batch in pa.parquet.ParquetFile(path).iter_batches():
                buffer = pa.BufferOutputStream()
                pa.csv.write_csv(batch, buffer, pa.csv.WriteOptions(include_header=False))
                copy.write(buffer.getvalue().to_pybytes())
        connection.execute(f"CREATE INDEX ON {path.stem} (month)")
        connection.execute(f"VACUUM ANALYZE {path.stem}")


def print_comparison_row(row_count, url):
    """Benchmark a cohort of `row_count` rows in PostgreSQL, or in Parquet if `url` is None."""
    project = create_empty_project("cohort")
    schema = generate_scores(COHORT_PERIOD, 1).schema
    path = cache_parquet(f"cohort_{row_count}.parquet", schema, generate_row_groups(row_count))
    pa.parquet.write_table(generate_scores(DEVELOPMENT_PERIOD, 200_000), project.directory / "development.parquet")
    if url:
        load_postgresql(url, path)
    settings = make_model_settings(
        source={"table": path.stem} if url else {"file": str(path)},
        development={"source": {"file": "development.parquet"}},
        variables=[],
        outcomes=[{"column": "bad", "window": 1, "lag": 0, "pd": "chance"}],
    )
    project.configure(settings, warehouse=url)
    monitor = Monitor.from_file(project.config)
    edges = monitor.freeze()[0].baseline_record.frozen_baseline.variables["score"].bins.edges
    history_path = project.directory / "history.db"
    initial_history = history_path.read_bytes()

    def reset_history():
        history_path.write_bytes(initial_history)

    seconds = measure_min_seconds(lambda: monitor.measure_periods([EVALUATION_PERIOD]), setup=reset_history)
    reset_history()
    peak_megabytes = measure_command(project, "run", "--period", EVALUATION_PERIOD).peak_megabytes
    (metrics,) = project.query("SELECT auc, ks, expected_bads FROM psi_performance WHERE auc IS NOT NULL")
    job = {
        "url": url,
        "table": path.stem,
        "parquet": str(path),
        "date_range": [f"{COHORT_PERIOD}-01", f"{EVALUATION_PERIOD}-01"],
        "edges": [-math.inf, *(edge.value for edge in edges), math.inf],
    }

    def measure_peer(*, use_adbc):
        if row_count > MAX_PEER_ROWS or (use_adbc and not url):
            return ""
        command = [TOOLS / "peers" / "bin" / "python", "-P", Path(__file__).with_name("cohort_peer.py")]
        peer_result = json.loads(
            subprocess.check_output(command, input=json.dumps(job | {"adbc": use_adbc}), text=True)
        )
        assert metrics == pytest.approx([peer_result[name] for name in ("auc", "ks", "expected_bads")], rel=0.002)
        return f"{peer_result['seconds']:.2f} ({peer_result['seconds'] / seconds:.1f}×)"

    peer_cells = [measure_peer(use_adbc=False), measure_peer(use_adbc=True)]
    print_row("PostgreSQL" if url else "Parquet", f"{row_count:,}", seconds, *peer_cells, f"{peak_megabytes:.0f}")


def benchmark_cohort_metrics(postgresql_url, row_counts=(2_000_000, 20_000_000)):
    peer_columns = ("pandas, scikit-learn and SciPy", "The same, read with ADBC")
    print_header("One cohort's Gini, KS and calibration", "Source", "Rows", "Ours", *peer_columns, "Our peak MB")
    for url in (None, postgresql_url):
        for row_count in row_counts:
            print_comparison_row(row_count, url)
