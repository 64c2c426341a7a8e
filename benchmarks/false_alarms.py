"""Prints the false alarm rates and power in docs/method.md, by passing simulated counts to `evaluate_period`."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import brentq

from benchmarks.measure import print_header, print_row
from psi_monitor.checks.context import PriorPeriods
from psi_monitor.checks.policy import Policy
from psi_monitor.domain.baseline import FrozenBaseline, FrozenVariable
from psi_monitor.domain.bins import BinEdge, NumericBins
from psi_monitor.domain.counts import Counts, Histogram
from psi_monitor.domain.periods import FREQUENCIES
from psi_monitor.domain.segments import Segment
from psi_monitor.evaluation.inputs import EvaluationInput
from psi_monitor.evaluation.period import evaluate_period

VARIABLES = [f"v{index}" for index in range(20)]
SCORE_VARIABLE = VARIABLES[0]
DRIFTING_VARIABLE_INDEX = 1
SEGMENT_VARIABLE = VARIABLES[-1]
BINS = NumericBins(edges=tuple(BinEdge(value, is_right_closed=False) for value in range(1, 10)))
# Ten bins, then Missing and Unseen.
UNIFORM_SHARES = np.array([0.1] * 10 + [0, 0])
SKEWED_SHARES = np.array([0.4, 0.25, 0.15, 0.08, 0.04, 0.02, 0.006, 0.003, 0.0009, 0.0001, 0.05, 0])
SHARES_BY_LABEL = {"even": UNIFORM_SHARES, "rare": SKEWED_SHARES}
DEVELOPMENT_ROW_COUNT = 20_000
MONTH_COUNT = 120


def shift_shares(shares, psi):
    """Tilt `shares` exponentially toward the upper bins, until the true PSI equals `psi`."""
    is_nonzero = shares > 0

    def apply_tilt(slope):
        weights = shares * np.exp(slope * np.arange(len(shares)))
        return weights / weights.sum()

    def compute_psi(slope):
        expected = shares[is_nonzero]
        actual = apply_tilt(slope)[is_nonzero]
        return (actual - expected) @ np.log(actual / expected)

    return apply_tilt(brentq(lambda slope: compute_psi(slope) - psi, 0, 1))


@dataclass
class SimulatedModel:
    """A 20-variable model with an independent development sample. The first variable is a score with a cut-off."""

    shares: np.ndarray
    row_count: int
    seed: int
    segment_count: int = 0
    cutoff: float | None = 3

    def __post_init__(self):
        self.generator = np.random.default_rng([self.seed, self.row_count])
        variables = dict.fromkeys(VARIABLES, FrozenVariable(BINS))
        counts = self.sample_counts(DEVELOPMENT_ROW_COUNT, self.shares)
        segment_columns = (SEGMENT_VARIABLE,) if self.segment_count else ()
        self.baseline = FrozenBaseline(variables, counts, SCORE_VARIABLE, self.cutoff, "above", segment_columns)

    def sample_counts(self, row_count, drifting_variable_shares):
        partition_count = max(self.segment_count, 1)
        partition_sizes = self.generator.multinomial(row_count, [1 / partition_count] * partition_count)
        shares = [self.shares] * len(VARIABLES)
        shares[DRIFTING_VARIABLE_INDEX] = drifting_variable_shares
        # Each table has a row for each variable and a column for each bin.
        tables = [self.generator.multinomial(size, shares) for size in partition_sizes]
        segment_tables = {}
        for index in range(self.segment_count):
            # All of a segment's rows are in one bin of the segment variable.
            tables[index][-1] = np.where(np.arange(BINS.bin_count) == index, partition_sizes[index], 0)
            segment_tables[Segment(SEGMENT_VARIABLE, str(index))] = tables[index]
        tables_by_segment = {None: sum(tables)} | segment_tables
        bin_counts = np.array(list(tables_by_segment.values()))
        histograms = {("bins", name): Histogram(bin_counts[:, index]) for index, name in enumerate(VARIABLES)}
        if self.cutoff:
            # Below the cut-off, above it, Missing and Unseen.
            histograms["cutoff", SCORE_VARIABLE] = Histogram(np.add.reduceat(bin_counts[:, 0], [0, 3, 10, 11], axis=1))
        return Counts({segment: int(table[0].sum()) for segment, table in tables_by_segment.items()}, histograms)

    def evaluate_periods(self, true_psis, *, pooling=True, frequency_name="month"):
        """Yield the evaluations of consecutive periods, in which the drifting variable has each of `true_psis`."""
        period = FREQUENCIES[frequency_name].get_period(0)
        prior_counts = []
        prior_statuses = []
        for psi in true_psis:
            counts = self.sample_counts(self.row_count, shift_shares(self.shares, psi) if psi else self.shares)
            prior_row_counts = [self.row_count] * len(prior_counts)
            prior_periods = PriorPeriods(dict(enumerate(prior_counts, 1)), prior_row_counts, prior_statuses)
            evaluation = evaluate_period(
                EvaluationInput(self.baseline, VARIABLES, counts, Policy(pooling=pooling), prior_periods, period=period)
            )
            prior_counts = [counts, *prior_counts[: period.frequency.max_pooled_periods - 2]]
            prior_statuses = [evaluation.status, *prior_statuses]
            yield evaluation


def simulate_false_alarm_rates(shares, row_count, segment_count, seed):
    """Return the share of months that breach by PSI thresholds alone, by status, and by status or any alarm."""
    flags = []
    for evaluation in SimulatedModel(shares, row_count, seed, segment_count).evaluate_periods([0] * MONTH_COUNT):
        exceeds_threshold = any(result.level is not None and result.level.is_breach for result in evaluation.results)
        is_breach = evaluation.status.is_breach
        flags.append((exceeds_threshold, is_breach, is_breach or bool(evaluation.alarms)))
    return np.mean(flags, axis=0)


def simulate_annual_alert_count(row_count, frequency_name, seed):
    year_count = 2
    period_count = year_count * FREQUENCIES[frequency_name].periods_per_year
    model = SimulatedModel(UNIFORM_SHARES, row_count, seed)
    evaluations = model.evaluate_periods([0] * period_count, frequency_name=frequency_name)
    return sum(evaluation.status.is_breach for evaluation in evaluations) / year_count


def simulate_detection_rates(shares, row_count, seed, *, pooling):
    """Simulate six stable months, then six with drift.

    Return the share of the latter detected by PSI thresholds alone, the share by status, and whether any was by status.
    """
    model = SimulatedModel(shares, row_count, seed)
    evaluations = list(model.evaluate_periods([0] * 6 + [0.25] * 6, pooling=pooling))
    results = [list(evaluation.results)[DRIFTING_VARIABLE_INDEX] for evaluation in evaluations[6:]]
    level_breaches = [result.level is not None and result.level.is_breach for result in results]
    status_breaches = [result.status.is_breach for result in results]
    return np.mean(level_breaches), np.mean(status_breaches), any(status_breaches)


def simulate_agreement_rate(row_count, seed):
    """Return the share of results without alarms whose `status` equals their `level`."""
    model = SimulatedModel(UNIFORM_SHARES, row_count, seed, cutoff=None)
    matches = []
    for evaluation in model.evaluate_periods(np.linspace(0, 0.3, 13)):
        matches += [result.status == result.level for result in evaluation.results if not result.alarms]
    return np.mean(matches)


def average_trials(pool, run_trial, trial_count=100):
    """Return the mean of each value that `run_trial(seed)` returns."""
    return np.atleast_1d(np.mean(list(pool.map(run_trial, range(trial_count))), axis=0))


def format_rates(rates):
    return [f"{rate:.2%}" for rate in rates]


def print_false_alarm_table(pool):
    print_header("No drift: months with an alert", "Rows", "Bins", "Segments", "Plain rule", "Ours", "With the notice")
    for row_count, segment_count in ((50, 0), (100, 0), (200, 0), (400, 0), (1000, 0), (100_000, 0), (1000, 5)):
        # The false alarm rate is highest at 50 rows, so that case gets more trials.
        trial_count = 120 if row_count == 50 else 30
        for label, shares in SHARES_BY_LABEL.items():
            run_trial = partial(simulate_false_alarm_rates, shares, row_count, segment_count)
            rates = average_trials(pool, run_trial, trial_count)
            print_row(f"{row_count:,}", label, segment_count, *format_rates(rates))


def print_frequency_table(pool):
    print_header("No drift: alerts a year", "Rows a period", "By month", "By week")
    for row_count in (100, 200, 400, 5000):
        cells = []
        for frequency_name in ("month", "week"):
            (alert_count,) = average_trials(pool, partial(simulate_annual_alert_count, row_count, frequency_name))
            cells.append(f"{alert_count:.3f}")
        print_row(f"{row_count:,}", *cells)


def print_power_table(pool):
    columns = ("Rows", "Bins", "Pooling", "Plain rule", "Ours", "Within six months")
    print_header("A true PSI of 0.25 in one variable", *columns)
    for row_count, pooling in ((50, False), (50, True), (100, True), (200, False)):
        for label, shares in SHARES_BY_LABEL.items():
            rates = average_trials(pool, partial(simulate_detection_rates, shares, row_count, pooling=pooling))
            print_row(f"{row_count:,}", label, "yes" if pooling else "no", *format_rates(rates))


def print_agreement_table(pool):
    print_header("Ten even bins, true PSI from 0 to 0.3, no alarm", "Rows", "`status` equals `level`")
    for row_count in (1000, 100_000):
        rates = average_trials(pool, partial(simulate_agreement_rate, row_count))
        print_row(f"{row_count:,}", *format_rates(rates))


def main():
    pool = ProcessPoolExecutor()
    print_false_alarm_table(pool)
    print_frequency_table(pool)
    print_power_table(pool)
    print_agreement_table(pool)


if __name__ == "__main__":
    main()
