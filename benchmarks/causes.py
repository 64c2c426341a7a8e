"""Measures how often `explain` finds an injected fault, and how often it attributes a uniform shift to one group."""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import sqlalchemy as sa
import yaml

from benchmarks.measure import print_header, print_row
from psi_monitor import Monitor
from psi_monitor.domain.periods import Period
from tests.support.project import COMMAND

# The number of groups in each of ten columns, none of which is declared in the configuration.
GROUP_COUNTS = (2, 3, 4, 5, 8, 10, 12, 20, 30, 50)
FAULTS = {
    "missing values": lambda values: np.full_like(values, np.nan),
    "sentinel value": lambda values: np.full_like(values, 999),
    "unit change": lambda values: values * 100,
    "one standard deviation": lambda values: values + 1,
}
TRIAL_COUNT = 100


def sample_group_parameters(generator):
    """Return, for each grouping column, its groups' row shares and their effects on `x`."""
    return [(generator.dirichlet(np.full(count, 5)), generator.normal(0, 0.15, count)) for count in GROUP_COUNTS]


def generate_period(generator, period, row_count, group_parameters):
    """Generate rows in which each group's effect shifts both the mean and the missing rate of `x`."""
    days = generator.choice(Period(period).epoch_days, row_count)
    frame = pd.DataFrame({"day": pd.to_datetime(days, unit="D").date})
    values = generator.normal(size=row_count)
    log_missing_ratios = np.zeros(row_count)
    for index, (shares, effects) in enumerate(group_parameters):
        groups = generator.choice(len(shares), row_count, p=shares)
        frame[f"c{index}"] = pd.Categorical.from_codes(groups, [f"g{group}" for group in range(len(shares))])
        values += effects[groups]
        log_missing_ratios += effects[groups]
    is_missing = generator.random(row_count) < 0.03 * np.exp(log_missing_ratios)
    return frame.assign(x=np.where(is_missing, np.nan, values))


def create_frozen_monitor(directory, source, variables=("x",), development_end="2025-01", **settings):
    model = {"name": "m", "source": source, "period_column": "day", "variables": list(variables)}
    model["development"] = {"from": "2025-01", "to": development_end}
    (directory / "monitor.yaml").write_text(yaml.safe_dump({"models": [model], **settings}))
    monitor = Monitor.from_file(directory / "monitor.yaml")
    monitor.freeze()
    return monitor


def run_trial(seed, row_count, *, is_uniform):
    """Return whether the faulty group ranks first, and whether the first group is reported as the root cause."""
    generator = np.random.default_rng([seed, int(is_uniform)])
    group_parameters = sample_group_parameters(generator)
    development = generate_period(generator, "2025-01", row_count, group_parameters)
    current = generate_period(generator, "2025-08", row_count, group_parameters)
    column = f"c{seed % len(GROUP_COUNTS)}"
    group = generator.choice(current[column].unique().tolist())
    apply_fault = list(FAULTS.values())[seed // len(GROUP_COUNTS) % len(FAULTS)]
    if is_uniform:
        is_faulty = generator.random(row_count) < generator.choice([0.05, 0.3, 1])
    else:
        is_faulty = current[column] == group
    current.loc[is_faulty, "x"] = apply_fault(current.x[is_faulty].to_numpy())
    with tempfile.TemporaryDirectory() as directory:
        pd.concat([development, current]).to_parquet(Path(directory) / "rows.parquet")
        monitor = create_frozen_monitor(Path(directory), {"file": "rows.parquet"})
        monitor.measure_periods(["2025-08"])
        splits = monitor.explain("m", "x", "2025-08").splits
    if not splits:
        return False, False
    top_split = splits[0]
    return (top_split["column"], top_split["groups"]) == (column, group), top_split["stands_out"]


def count_trial_results(row_count, *, is_uniform):
    return np.sum([run_trial(seed, row_count, is_uniform=is_uniform) for seed in range(TRIAL_COUNT)], axis=0)


def time_command(directory, *arguments):
    start_time = time.perf_counter()
    subprocess.run([*COMMAND, *arguments, "--period", "2025-07"], cwd=directory, check=True, capture_output=True)
    return time.perf_counter() - start_time


def print_timing_row(source_type, row_count, variable_count):
    """Time `run` and `explain` with six months of development data, which only `explain` reads."""
    generator = np.random.default_rng(0)
    group_parameters = sample_group_parameters(generator)
    extra_variables = [f"v{index}" for index in range(variable_count - 1)]
    periods = Period("2025-01").list_periods_through(Period("2025-07"))
    frames = [generate_period(generator, period, row_count, group_parameters) for period in periods]
    frames[-1].loc[frames[-1].c4 == "g1", "x"] = np.nan
    extra_columns = {name: generator.normal(size=len(frames) * row_count) for name in extra_variables}
    frame = pd.concat(frames).assign(**extra_columns)
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        frame.to_parquet(directory / "rows.parquet", row_group_size=row_count)
        source = {"file": "rows.parquet"}
        settings = {}
        if source_type == "DuckDB":
            source = {"table": "scores"}
            settings["warehouse"] = f"duckdb:///{directory / 'w.duckdb'}"
            with sa.create_engine(settings["warehouse"], poolclass=sa.NullPool).begin() as connection:
                connection.exec_driver_sql(f"CREATE TABLE scores AS FROM '{directory / 'rows.parquet'}'")
        create_frozen_monitor(directory, source, ["x", *extra_variables], "2025-06", **settings)
        run_seconds = time_command(directory, "run")
        explain_seconds = time_command(directory, "explain", "--variable", "x")
    ratio = explain_seconds / run_seconds
    print_row(source_type, f"{row_count:,}", variable_count, run_seconds, explain_seconds, f"{ratio:.1f}")


def main():
    print_header("Of 100 trials", "Rows", "Ranked first", "Said to stand out", "Even shift: a group is blamed")
    for row_count in (5_000, 20_000, 200_000):
        ranked_first_count, root_cause_count = count_trial_results(row_count, is_uniform=False)
        _, false_positive_count = count_trial_results(row_count, is_uniform=True)
        print_row(f"{row_count:,}", ranked_first_count, root_cause_count, false_positive_count)
    print_header("Seconds", "Source", "Rows a month", "Variables", "run", "explain", "Ratio")
    for source_type in ("Parquet", "DuckDB"):
        for row_count, variable_count in ((20_000, 20), (500_000, 20), (500_000, 1)):
            print_timing_row(source_type, row_count, variable_count)


if __name__ == "__main__":
    main()
