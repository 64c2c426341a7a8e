"""Prints the tables of docs/outcomes.md. Each trial runs a monitor with PSI, data quality checks and an outcome."""

from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from benchmarks.feeds import PERIODS, create_temporary_project, sample_zipf_categories
from benchmarks.measure import print_header, print_row
from psi_monitor import Monitor
from psi_monitor.domain.status import Status
from tests.support.project import make_model_settings

GINI = 0.5
BAD_RATE = 0.05
# Bads in a cohort -> (trial count, months in each trial). A large cohort's status depends mostly on the sampling error
# of the development sample, so it gets more trials of fewer months.
TRIAL_SIZES = {10: (40, 12), 30: (40, 12), 100: (40, 12), 1000: (160, 3), 10_000: (200, 1)}
DEVELOPMENT_SCENARIOS = {
    "1,000 bads": {},
    "100 bads": {"development_bad_count": 100},
    "1,000 bads, and a PD": {"pd_column": "chance"},
    "1,000 bads, and one good in ten": {"get_sampling_rates": lambda frame: np.where(frame.bad, 1, 0.1)},
    "1,000 bads; the safer half sampled one in five": {
        "get_sampling_rates": lambda frame: np.where(frame.score > 600, 0.2, 1)
    },
}
STATUS_COLUMNS = ["status", "performance_status", "gini_status", "calibration_status"]


def compute_default_probability(risk, loading):
    return ndtr((loading * risk + ndtri(BAD_RATE)) / np.sqrt(1 - loading**2))


@cache
def find_factor_loading(gini):
    """Return the loading on the risk factor at which the score has this `gini`."""
    risk = ndtri((np.arange(20_000) + 0.5) / 20_000)

    def compute_gini(loading):
        bads = compute_default_probability(risk, loading)
        goods = 1 - bads
        return 2 * bads @ (np.cumsum(goods) - goods / 2) / bads.sum() / goods.sum() - 1

    return brentq(lambda loading: compute_gini(loading) - gini, 0.01, 0.99)


def generate_applications(generator, period, bad_count, gini=GINI, bad_rate_multiplier=1.0):
    """Generate one period. `gini` and `bad_rate_multiplier` affect only the labels, so PSI detects neither."""
    row_count = generator.poisson(bad_count / BAD_RATE)
    risk = generator.normal(size=row_count)
    true_probability = bad_rate_multiplier * compute_default_probability(risk, find_factor_loading(gini))
    return pd.DataFrame(
        {
            "day": generator.choice(period.epoch_days, row_count).astype("datetime64[D]"),
            "score": (600 - 50 * risk).round(),
            "income": np.exp(10 - 0.2 * risk + 0.5 * generator.normal(size=row_count)).round(),
            "purpose": sample_zipf_categories(generator, 12, row_count),
            "chance": compute_default_probability(risk, find_factor_loading(GINI)),
            "bad": generator.random(row_count) < true_probability,
        }
    )


def simulate_alert_rates(
    seed, bad_count, month_count, development_bad_count=1000, pd_column=None, get_sampling_rates=None, **drift
):
    """Return, for each of `STATUS_COLUMNS`, the share of the `month_count` cohort evaluations that breach."""
    generator = np.random.default_rng(seed)
    development = generate_applications(generator, PERIODS[0], development_bad_count)
    development_settings = {"source": {"file": "development.parquet"}}
    if get_sampling_rates:
        development = development.assign(weight=1 / get_sampling_rates(development))
        development = development[generator.random(len(development)) * development.weight < 1]
        development_settings["weight"] = "weight"
    settings = make_model_settings(
        source={"file": "current.parquet"},
        period_column="day",
        development=development_settings,
        variables=["income", "purpose"],
        outcomes=[{"column": "bad", "window": 1, "lag": 0, "pd": pd_column}],
    )
    periods = PERIODS[1 : month_count + 2]
    with create_temporary_project() as project:
        development.to_parquet("development.parquet")
        frames = (generate_applications(generator, period, bad_count, **drift) for period in periods)
        pd.concat(frames).to_parquet("current.parquet")
        project.configure(settings)
        monitor = Monitor.from_file(project.config)
        monitor.freeze()
        for result in monitor.measure_periods(periods):
            assert not result.problems
        # The first run has no mature cohort.
        runs = project.query("SELECT status, performance_status FROM psi_runs ORDER BY period")[1:]
        cohorts = project.query("SELECT gini_status, calibration_status FROM psi_performance WHERE bads IS NOT NULL")
    assert len(runs) == len(cohorts) == month_count
    return np.isin(np.hstack([runs, cohorts]), [status.value for status in Status if status.is_breach]).mean(axis=0)


def simulate_no_drift(scenario, bad_count, seed):
    _, month_count = TRIAL_SIZES[bad_count]
    seeds = [seed, bad_count, list(DEVELOPMENT_SCENARIOS).index(scenario)]
    return simulate_alert_rates(seeds, bad_count, month_count, **DEVELOPMENT_SCENARIOS[scenario])


def main():
    pool = ProcessPoolExecutor()
    columns = [f"{bad_count:,} bads" for bad_count in TRIAL_SIZES]
    print_header("No change: months with any alert (with one on performance)", "Development", *columns)
    for scenario in DEVELOPMENT_SCENARIOS:
        trials_by_column = [
            pool.map(partial(simulate_no_drift, scenario, bad_count), range(trial_count))
            for bad_count, (trial_count, _) in TRIAL_SIZES.items()
        ]
        print_row(scenario, *("{:.1%} ({:.1%})".format(*np.mean(list(trials), axis=0)) for trials in trials_by_column))
    print_header("Caught in the first cohort, with 1,000 bads on each side", "Change", "Caught")
    for label, status_column, drift in (
        ("The Gini falls 30%", "gini_status", {"gini": 0.7 * GINI}),
        ("Bads × 1.5", "calibration_status", {"bad_rate_multiplier": 1.5}),
    ):
        trials = list(pool.map(partial(simulate_alert_rates, bad_count=1000, month_count=1, **drift), range(300)))
        detection_rate = np.mean(trials, axis=0)[STATUS_COLUMNS.index(status_column)]
        print_row(label, f"{detection_rate:.1%}")


if __name__ == "__main__":
    main()
