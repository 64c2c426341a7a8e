"""Reads a job as JSON, and prints the seconds and any bin counts. Runs in `.tools/NAME`, with NAME as its argument."""

import json
import sys
import time
from collections import Counter
from itertools import pairwise

import polars as pl

job = json.load(sys.stdin)
edges = job["edges"]
text_variables = job["text_variables"]
segments = job["segments"]


def time_function(function):
    """Return the shortest wall time of three calls, and the last result."""
    durations = []
    for _ in range(3):
        start_time = time.perf_counter()
        result = function()
        durations.append(time.perf_counter() - start_time)
    return min(durations), result


def count_groups():
    scan = pl.scan_parquet(job["parquet"])
    group_keys = ["month", *segments]
    cumulative_counts = [
        (pl.col(name) < edge).sum().alias(f"{name} {index}") for name in edges for index, edge in enumerate(edges[name])
    ]
    numeric_counts = scan.group_by(group_keys).agg(pl.len(), pl.col(list(edges)).count(), *cumulative_counts)
    return pl.collect_all([numeric_counts, *(scan.group_by(*group_keys, name).len() for name in text_variables)])


def aggregate_bin_counts(numeric_counts, *category_counts):
    """Sum the groups' counts for each segment and overall. This step is not timed."""
    bin_counts = Counter()

    def add_count(group, variable, bin_key, row_count):
        for segment in ("", *(f"{name}={group[name]}" for name in segments)):
            bin_counts[group["month"].isoformat()[:7], segment, variable, bin_key] += row_count

    for group in numeric_counts.iter_rows(named=True):
        for name in edges:
            cumulative_counts = [0, *(group[f"{name} {index}"] for index in range(len(edges[name]))), group[name]]
            for bin_index, (lower_count, upper_count) in enumerate(pairwise(cumulative_counts)):
                add_count(group, name, bin_index, upper_count - lower_count)
            add_count(group, name, "Missing", group["len"] - group[name])
    for name, frame in zip(text_variables, category_counts, strict=True):
        for group in frame.iter_rows(named=True):
            add_count(group, name, group[name], group["len"])
    return [[*key, row_count] for key, row_count in bin_counts.items() if row_count]


def benchmark_polars():
    seconds, frames = time_function(count_groups)
    return {"seconds": seconds, "counts": aggregate_bin_counts(*frames)}


def benchmark_polars_ds():
    """Time polars-ds on psi-monitor's bin edges. It excludes missing numbers, so its PSI values are not compared."""
    import polars_ds

    development = pl.read_parquet(job["development"])

    def compute_psi():
        numeric_psis = [
            polars_ds.psi_w_breakpoints(name, development[name], edges[name]).struct.field("psi_bin").sum().alias(name)
            for name in edges
        ]
        category_psis = [polars_ds.psi_discrete(name, development[name]).alias(name) for name in text_variables]
        return pl.scan_parquet(job["parquet"]).select(*numeric_psis, *category_psis).collect()

    seconds, _ = time_function(compute_psi)
    return {"seconds": seconds}


run_benchmark = {"polars": benchmark_polars, "polars-ds": benchmark_polars_ds}[sys.argv[1]]
print(json.dumps(run_benchmark()))
