"""Prints the tables of shuffled data and injected faults in docs/method.md. Each trial runs a complete monitor."""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, contextmanager
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from benchmarks.measure import print_header, print_row
from psi_monitor import Monitor
from psi_monitor.domain.periods import MONTHLY_FREQUENCY
from psi_monitor.domain.status import Status
from tests.support.project import SHARED_DATA, Project

PERIODS = MONTHLY_FREQUENCY.parse_period_range("2022-01", "2024-12")
REAL_DATASETS = {
    "Lending Club": ("lendingclub_2018.csv", "utf-8", ["issue_d"]),
    "SBA loans": ("sba_loans.csv", "utf-8", ["ApprovalDate"]),
    "Share prices": ("600519.csv", "gbk", ["日期"]),
}
AMOUNT_COLUMNS = ["annual_inc", "installment", "revol_bal", "avg_cur_bal", "bc_util"]


@cache
def load_real_dataset(name):
    file_name, encoding, date_columns = REAL_DATASETS[name]
    frame = pd.read_csv(SHARED_DATA / file_name, encoding=encoding, dtype=str, keep_default_na=False)
    return frame.drop(columns=date_columns)


def sample_zipf_categories(generator, category_count, row_count):
    weights = 1 / np.arange(1, category_count + 1)
    return np.char.add("v", generator.choice(category_count, row_count, p=weights / weights.sum()).astype(str))


def generate_synthetic_dataset(generator, row_count):
    return pd.DataFrame(
        {
            "lognormal": generator.lognormal(8, 2, row_count).round(2),
            "pareto": generator.pareto(1.1, row_count).round(4),
            "student": generator.standard_t(2, row_count).round(4),
            "mostly_zero": generator.lognormal(5, 1.5, row_count).round() * (generator.random(row_count) < 0.07),
            "rarely_one": (generator.random(row_count) < 0.005).astype(int),
            "events": generator.poisson(0.3, row_count),
            "sparse": np.where(generator.random(row_count) < 0.9, np.nan, generator.normal(size=row_count).round(3)),
            "purpose": sample_zipf_categories(generator, 30, row_count),
            "employer": sample_zipf_categories(generator, 20_000, row_count),
        }
    )


def sample_months(generator, dataset, mean_row_counts):
    """Assign random rows of `dataset` to random days of consecutive months, whose sizes are Poisson-distributed."""
    row_counts = generator.poisson(mean_row_counts)
    if dataset == "Seeded":
        frame = generate_synthetic_dataset(generator, sum(row_counts))
    else:
        frame = load_real_dataset(dataset).sample(sum(row_counts), random_state=generator)
    days = [generator.choice(period.epoch_days, count) for period, count in zip(PERIODS, row_counts, strict=False)]
    postcodes = sample_zipf_categories(generator, 800, len(frame))
    return frame.assign(postcode=postcodes, day=np.concatenate(days).astype("datetime64[D]")).reset_index(drop=True)


@contextmanager
def create_temporary_project():
    """Yield an empty project, whose directory is the working directory."""
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        yield Project(Path(directory))


def run_shuffle_trial(dataset, development_row_count, row_count, seed):
    """Return the share of twelve months that breach by PSI thresholds alone, and the share by status."""
    generator = np.random.default_rng([seed, development_row_count, row_count])
    frame = sample_months(generator, dataset, [development_row_count / 6] * 6 + [row_count] * 12)
    with create_temporary_project() as project:
        frame.to_parquet("rows.parquet")
        project("init", "rows.parquet", "--period-column", "day", "--from", PERIODS[0], "--to", PERIODS[5])
        monitor = Monitor.from_file(project.config)
        monitor.freeze()
        for run_result in monitor.measure_periods(PERIODS[6:18]):
            assert not run_result.problems
        results = monitor.history(include_alarms=True)
    if development_row_count != 6 * row_count:
        # The monthly volume differs from that of the development sample, so volume alarms are true positives.
        results = results[~results.alarms.isin(["volume", "volume_trend"])]
    return [
        results[results[column].isin([status.value for status in Status if status.is_breach])].period.nunique() / 12
        for column in ("level", "status")
    ]


def make_column_fault(transform, is_eligible=lambda values: True):
    """Return a fault that applies `transform(values, uniform_draws)` to a random eligible amount column."""

    def apply_fault(frame, generator):
        column = generator.choice([name for name in AMOUNT_COLUMNS if is_eligible(frame[name])])
        return frame.assign(**{column: transform(frame[column], generator.random(len(frame)))})

    return apply_fault


FAULTS = {
    "A tenth become −999": make_column_fault(lambda values, draws: values.mask(draws < 0.1, -999)),
    "A tenth become 0": make_column_fault(
        lambda values, draws: values.mask(draws < 0.1, 0), is_eligible=lambda values: (values == 0).mean() < 0.01
    ),
    "8% become 999999999": make_column_fault(lambda values, draws: values.mask(draws < 0.08, 999_999_999)),
    "The top tenth × 1,000": make_column_fault(
        lambda values, _: values.mask(values > values.quantile(0.9), values * 1000)
    ),
    "92% zeros; the rest rise by 90": lambda frame, _: frame.assign(arrears=frame.arrears + 90 * (frame.arrears > 0)),
    "92% zeros; the rest × 100": lambda frame, _: frame.assign(arrears=frame.arrears * 100),
    "92% zeros; the rest ÷ 100": lambda frame, _: frame.assign(arrears=frame.arrears / 100),
    "Every row is loaded twice": lambda frame, _: pd.concat([frame[::2]] * 2),
    "60% are loaded twice": lambda frame, generator: pd.concat([frame, frame.sample(frac=0.6, random_state=generator)]),
    "The load stops on the 16th": lambda frame, _: frame[frame.day.dt.day <= 16],
    "40% are dated 1970-01-01": lambda frame, _: frame.assign(day=frame.day.mask(frame.index % 5 < 2, pd.Timestamp(0))),
    "A channel of 1% vanishes": lambda frame, _: frame[frame.channel != "partner"],
    "A flag of 0.5% sticks": lambda frame, _: frame.assign(flag="N"),
    "No fault": lambda frame, _: frame,
}


def sample_loans(generator, mean_row_counts):
    frame = sample_months(generator, "Lending Club", mean_row_counts)
    row_count = len(frame)
    return frame.assign(
        **{name: pd.to_numeric(frame[name], errors="coerce") for name in AMOUNT_COLUMNS},
        loan=np.arange(row_count),
        arrears=generator.integers(1, 30, row_count) * (generator.random(row_count) < 0.08),
        channel=generator.choice(["branch", "web", "partner"], row_count, p=[0.5, 0.49, 0.01]),
        flag=np.where(generator.random(row_count) < 0.005, "Y", "N"),
    )


def build_loan_model_settings(development_month_count):
    (settings,) = yaml.safe_load((SHARED_DATA / "lendingclub.yaml").read_text())["models"]
    settings["variables"] |= {name: {} for name in ("arrears", "channel", "flag")}
    development = {"from": str(PERIODS[0]), "to": str(PERIODS[development_month_count - 1])}
    return settings | {"source": {"file": "*.parquet"}, "period_column": "day", "development": development}


def run_fault_trial(row_count, seed):
    """Return, for each fault, whether PSI thresholds alone detect it, and whether the run's status does."""
    generator = np.random.default_rng([seed, row_count])
    development_month_count = 6 if row_count <= 1000 else 3
    loans = sample_loans(generator, [row_count] * (development_month_count + 2))
    *development_months, first_month, second_month = (frame for _, frame in loans.groupby(loans.day.dt.to_period("M")))
    settings = build_loan_model_settings(development_month_count)
    detections = {}
    with create_temporary_project() as project:
        pd.concat(development_months).to_parquet("development.parquet")
        # Only the partial duplicate load uses `key`. A complete duplicate load must be detected without it.
        project.configure(settings, settings | {"name": "keyed", "key": "loan"})
        monitor = Monitor.from_file(project.config)
        monitor.freeze()
        history_path = project.directory / "history.db"

        def record_detection(fault_name, frames, period_index, history_snapshot):
            history_path.write_bytes(history_snapshot)
            pd.concat(frames).to_parquet("later.parquet")
            periods = PERIODS[period_index : period_index + len(frames)]
            model_name = "keyed" if fault_name == "60% are loaded twice" else settings["name"]
            run_results = monitor.measure_periods(periods, model_name)
            levels = monitor.history(model_name, start=periods[0]).level
            has_status_breach = any(result.status.is_breach for result in run_results)
            detections[fault_name] = (
                levels.isin([status.value for status in Status if status.is_breach]).any(),
                has_status_breach,
            )

        # These faults start in the first monitored month.
        period_index = development_month_count
        snapshot = history_path.read_bytes()
        partial_month = first_month.sample(frac=0.12, random_state=generator)
        record_detection("The first month has 12% of the rows", [partial_month], period_index, snapshot)
        declining_row_counts = [row_count * 0.75**month for month in range(1, 13)]
        declining_loans = sample_loans(generator, [0] * development_month_count + declining_row_counts)
        declining_months = [frame for _, frame in declining_loans.groupby(declining_loans.day.dt.month)]
        record_detection("Volume falls 25% a month for a year", declining_months, period_index, snapshot)

        # The other faults follow one valid month.
        history_path.write_bytes(snapshot)
        first_month.to_parquet("later.parquet")
        monitor.measure_periods([PERIODS[period_index]])
        period_index += 1
        snapshot = history_path.read_bytes()
        repeated_month = first_month.assign(day=generator.choice(second_month.day, len(first_month)))
        record_detection("The month is a copy of the last", [repeated_month], period_index, snapshot)
        for fault_name, apply_fault in FAULTS.items():
            record_detection(fault_name, [apply_fault(second_month, generator)], period_index, snapshot)
    return detections


def print_shuffle_table(pool):
    cases = list(product(["Seeded"], (500, 3000, 20_000), (100, 500, 100_000)))
    if SHARED_DATA.is_dir():
        cases += [("Lending Club", *sizes) for sizes in ((600, 100), (500, 2000), (6000, 1000), (20_000, 800))]
        cases += [("SBA loans", 600, 100), ("Share prices", 1200, 200)]
    print_header("Shuffled: months with an alert", "Table", "Development rows", "Rows a month", "Plain rule", "Ours")
    for dataset, development_row_count, row_count in cases:
        trial_count = 20 if row_count > 10_000 else 40
        trials = pool.map(partial(run_shuffle_trial, dataset, development_row_count, row_count), range(trial_count))
        rates = np.mean(list(trials), axis=0)
        print_row(dataset, f"{development_row_count:,}", f"{row_count:,}", *(f"{rate:.1%}" for rate in rates))


def print_fault_table(pool):
    print_header("Broken feeds: the share caught", "Fault", "1,000 rows: plain", "Ours", "5,000 rows: plain", "Ours")
    trials_by_size = [list(pool.map(partial(run_fault_trial, row_count), range(60))) for row_count in (1000, 5000)]
    for fault_name in trials_by_size[0][0]:
        rates = []
        for trials in trials_by_size:
            rates.extend(np.mean([detections[fault_name] for detections in trials], axis=0))
        print_row(fault_name, *(f"{rate:.0%}" for rate in rates))


def main(table_names):
    pool = ProcessPoolExecutor()
    if "shuffle" in table_names:
        print_shuffle_table(pool)
    if "break" in table_names and SHARED_DATA.is_dir():
        print_fault_table(pool)


if __name__ == "__main__":
    main(sys.argv[1:] or ["shuffle", "break"])
