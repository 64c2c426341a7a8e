"""Reads a job as JSON, and prints each peer tool's seconds and PSI values. Runs in `.tools/peers`."""

import json
import sys
import time
import warnings
from functools import partial

import adbc_driver_postgresql.dbapi as adbc
import duckdb
import numpy as np
import pandas as pd
import sqlalchemy as sa
import toad
from evidently.legacy.calculations.stattests import psi_stat_test
from evidently.legacy.core import ColumnType

warnings.simplefilter("ignore")
job = json.load(sys.stdin)
edges = job["edges"]
variables = job["variables"]
query = f"SELECT {', '.join(variables)} FROM {job['table']}"
development = pd.read_parquet(job["development"], columns=variables)


def time_function(function):
    """Return the shorter wall time of two calls, and the last result."""
    durations = []
    for _ in range(2):
        start_time = time.perf_counter()
        result = function()
        durations.append(time.perf_counter() - start_time)
    return min(durations), result


def compute_shares(frame, name):
    if name not in edges:
        return frame[name].value_counts(dropna=False).sort_index().to_numpy() / len(frame)
    counts = np.histogram(frame[name].to_numpy(), [-np.inf, *edges[name], np.inf])[0]
    return np.append(counts, len(frame) - counts.sum()) / len(frame)


def compute_numpy_psi(frame):
    psi_by_variable = {}
    for name in variables:
        expected, actual = np.maximum([expected_shares[name], compute_shares(frame, name)], 1e-6)
        psi_by_variable[name] = float(((actual - expected) * np.log(actual / expected)).sum())
    return psi_by_variable


def compute_toad_psi(frame):
    return toad.metrics.PSI(combiner.transform(frame), binned_development).to_dict()


def run_evidently_test(frame):
    """Run the PSI test without a report. Evidently fits different bins, so its values are not returned."""
    for name in variables:
        column_type = ColumnType.Numerical if name in edges else ColumnType.Categorical
        psi_stat_test(development[name].dropna(), frame[name].dropna(), column_type, 0.1)


def fit_toad_bins():
    return toad.transform.Combiner().fit(development[list(edges)], method="quantile", n_bins=10)


def read_parquet():
    return pd.read_parquet(job["parquet"], columns=variables)


def read_with_adbc():
    with adbc.connect(job["url"].replace("+psycopg", "")) as connection, connection.cursor() as cursor:
        cursor.execute(query)
        return cursor.fetch_df()


# As for psi-monitor, the baseline is not timed. toad uses psi-monitor's bin edges, and does not bin categories.
expected_shares = {name: compute_shares(development, name) for name in variables}
combiner = toad.transform.Combiner().load({name: [*values, np.nan] for name, values in edges.items()})
binned_development = combiner.transform(development)
# Each reader's key is a suffix for the peer's name. A DataFrame is already in memory, so it has no reader to time.
readers = {
    "frame": {"": None},
    "parquet": {"": read_parquet},
    "duckdb": {"": lambda: duckdb.connect(job["url"].removeprefix("duckdb:///"), read_only=True).sql(query).df()},
    "postgresql": {"": lambda: pd.read_sql(query, sa.create_engine(job["url"])), " by ADBC": read_with_adbc},
}[job["source_type"]]
peers = {"toad": compute_toad_psi, "script": compute_numpy_psi}
if job["include_evidently"]:
    peers["evidently"] = run_evidently_test
results = {}
for suffix, read_frame in readers.items():
    read_seconds, frame = time_function(read_frame) if read_frame else (0, read_parquet())
    for name, compute_psi in peers.items():
        seconds, psi_values = time_function(partial(compute_psi, frame))
        results[name + suffix] = read_seconds + seconds, psi_values
    del frame
fit_seconds, _ = time_function(fit_toad_bins)
print(json.dumps({"results": results, "fit_seconds": fit_seconds}))
