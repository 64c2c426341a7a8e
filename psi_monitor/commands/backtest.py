"""Replays past periods under each binning strategy, and simulates its false alarm rate and power. Stores nothing."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import product
from statistics import median
from typing import Any, get_args

import numpy as np
from scipy.special import ndtri

from psi_monitor.baselines.development_sample import (
    compute_chi_merge_classes,
    get_chi_merge_outcome_definition,
    load_development_rows,
)
from psi_monitor.baselines.fitting import fit_baseline_from_columns
from psi_monitor.binning.fitting import coerce_numeric_text, extract_regular_numbers, infer_variable_type
from psi_monitor.checks.policy import Policy
from psi_monitor.config.schema import Model
from psi_monitor.config.threshold_schedule import build_threshold_schedule, get_effective_policy
from psi_monitor.counting.numpy_counter import THREAD_COUNT
from psi_monitor.counting.request import CountRequest
from psi_monitor.domain.baseline import FrozenBaseline
from psi_monitor.domain.bins import IntArray, NumericBins
from psi_monitor.domain.counts import Counts, Histogram
from psi_monitor.domain.options import BinningMethod, BinningOptions
from psi_monitor.domain.periods import Period
from psi_monitor.domain.results import VariableResult
from psi_monitor.domain.segments import Segment
from psi_monitor.domain.status import Status
from psi_monitor.domain.values import FloatArray
from psi_monitor.errors import ConfigError, DataError, MonitorError
from psi_monitor.evaluation.inputs import EvaluationInput
from psi_monitor.evaluation.period import evaluate_period, evaluate_simulated_periods
from psi_monitor.limits import MAX_BINS
from psi_monitor.sources import RowSample, RowSource
from psi_monitor.workspace import Workspace

_MIN_BIN_COUNT = 2
# The shift at which power is measured, in standard deviations. For a normal variable, its PSI is about 0.25.
SIMULATED_SHIFT = 0.5
TARGET_POWER = 0.8
SIMULATION_COUNT = 200
_MAX_DEFAULT_PERIOD_COUNT = 24
_DEFAULT_METHOD = "equal_frequency"
_DEFAULT_BIN_COUNT = 10


@dataclass(frozen=True)
class _Candidate:
    """A binning method and bin count, with the baseline that they produce."""

    method: str
    bin_count: int
    baseline: FrozenBaseline

    def qualify_name(self, variable: str) -> str:
        """Return a name for `variable` that is unique among candidates, so that one scan can count them all."""
        return f"{self.method}/{self.bin_count}/{variable}"

    def evaluate_counts(self, counts: Counts, period: Period, policy: Policy) -> list[VariableResult]:
        """Evaluate this candidate's histograms in `counts`, which are keyed by `qualify_name`."""
        names = list(self.baseline.variables)
        candidate_counts = replace(
            counts, histograms={("bins", name): counts.histograms["bins", self.qualify_name(name)] for name in names}
        )
        evaluation_input = EvaluationInput(
            self.baseline, names, candidate_counts, policy, period=period, approximate_p_values=True
        )
        return list(evaluate_period(evaluation_input).results)


@dataclass(frozen=True)
class _SimulationResult:
    """A candidate's alert rates without a shift (`false_alarm_rate`) and with one (`power`)."""

    candidate: _Candidate
    false_alarm_rate: float
    power: float


def backtest_models(
    workspace: Workspace, models: Sequence[Model], start: str | None, end: str | None, bin_counts: Sequence[int]
) -> list[dict[str, Any]]:
    """Return the rows of each of `models` for the periods from `start` to `end`, by default the latest periods."""
    if not bin_counts or not all(_MIN_BIN_COUNT <= bin_count <= MAX_BINS for bin_count in bin_counts):
        raise ConfigError(
            "system.bin_count_out_of_range", min_count=_MIN_BIN_COUNT, max_count=MAX_BINS, bin_counts=list(bin_counts)
        )
    if end and not start:
        raise ConfigError("run.range_without_start")
    rows = []
    for model in models:
        periods = None
        if start:
            range_end = end or workspace.get_last_complete_period(model.frequency)
            periods = model.frequency.parse_period_range(start, range_end)
        try:
            rows += _backtest_model(workspace, model, periods, sorted(set(bin_counts)))
        except MonitorError as error:
            raise error.with_context(model.name) from None
    return rows


def _backtest_model(
    workspace: Workspace, model: Model, periods: Sequence[Period] | None, bin_counts: Sequence[int]
) -> list[dict[str, Any]]:
    """Return a row for each binning method, bin count and period. `periods` defaults to the most recent ones."""
    source = workspace.create_source(model)
    options = {
        name: variable_options
        for name, variable_options in model.monitored_variables.items()
        if not (variable_options.edges or variable_options.groups)
    }
    sample = _load_sample(workspace, model, list(options))
    options = {name: options[name] for name in options if _is_numeric(sample, name, options[name])}
    if not options:
        raise ConfigError("command.backtest_no_variables")
    if periods is None:
        periods = _list_default_periods(workspace, model, source)

    classes = compute_chi_merge_classes(model, sample)
    candidates = [
        _fit_candidate(sample, options, method, bin_count, classes)
        for method, bin_count in product(get_args(BinningMethod), bin_counts)
    ]
    counts_by_period = _count_periods(source, candidates, periods)
    schedule = build_threshold_schedule(workspace.config, model)
    typical_row_count = int(median(counts.row_count for counts in counts_by_period.values()))
    last_period = max(counts_by_period)
    simulator = _Simulator(sample, typical_row_count, last_period, get_effective_policy(schedule, last_period))
    simulations = []
    with ThreadPoolExecutor(THREAD_COUNT) as executor:
        for simulation in executor.map(simulator.simulate_candidate, candidates):
            simulations.append(simulation)
            workspace.report_progress(f"{model.name}: {simulation.candidate.method}", len(simulations), len(candidates))

    recommended_candidate = _recommend_candidate(simulations)
    rows = []
    for simulation in simulations:
        candidate = simulation.candidate
        for period, counts in counts_by_period.items():
            results = candidate.evaluate_counts(counts, period, get_effective_policy(schedule, period))
            worst_result = max(results, key=lambda result: (result.status.is_breach, result.psi or 0))
            rows.append(
                {
                    "model": model.name,
                    "method": candidate.method,
                    "bins": candidate.bin_count,
                    "period": period,
                    "worst_variable": worst_result.variable,
                    "psi": worst_result.psi,
                    "status": worst_result.status.value,
                    "alerts": sum(result.status.is_breach for result in results),
                    "false_alarm_rate": simulation.false_alarm_rate,
                    "power": simulation.power,
                    "recommended": candidate is recommended_candidate,
                }
            )
    return rows


def _load_sample(workspace: Workspace, model: Model, variables: list[str]) -> RowSample:
    """Load the development rows of `variables` and of the target, with numeric text converted to numbers."""
    if not variables:
        return RowSample({}, 0)
    columns = [*variables, model.target] if model.target else variables
    sample = load_development_rows(workspace, model, columns, get_chi_merge_outcome_definition(workspace, model))
    if model.development.weight:
        raise ConfigError("command.backtest_weighted_sample")
    return replace(sample, columns={name: coerce_numeric_text(values) for name, values in sample.columns.items()})


def _is_numeric(sample: RowSample, name: str, options: BinningOptions) -> bool:
    variable_type = options.type or infer_variable_type(sample.columns[name], options)
    return variable_type == "numeric"


def _list_default_periods(workspace: Workspace, model: Model, source: RowSource) -> list[Period]:
    """Return the most recent complete periods after the development window."""
    last_complete_period = workspace.get_last_complete_period(model.frequency)
    last_development_period = model.development.last or ""
    periods = [period for period in source.list_periods() if last_development_period < period <= last_complete_period]
    return periods[-_MAX_DEFAULT_PERIOD_COUNT:]


def _fit_candidate(
    sample: RowSample, options: Mapping[str, BinningOptions], method: str, bin_count: int, classes: IntArray | None
) -> _Candidate:
    overrides = {"method": method, "bins": bin_count, "type": "numeric", "contribution": None}
    candidate_options = {name: options[name].model_copy(update=overrides) for name in options}
    fit_result = fit_baseline_from_columns(
        sample.columns, sample.row_count, candidate_options, classes=classes, fit_outlier_bounds=False
    )
    return _Candidate(method, bin_count, fit_result.require_complete_baseline())


def _count_periods(
    source: RowSource, candidates: Sequence[_Candidate], periods: Sequence[Period]
) -> dict[Period, Counts]:
    """Count the bins of all `candidates` together, and return the counts of the `periods` that have rows."""
    specs = []
    for candidate in candidates:
        for spec in candidate.baseline.build_histogram_specs(candidate.baseline.variables):
            specs.append(replace(spec, variable=candidate.qualify_name(spec.variable)))
    results = source.count(CountRequest(specs, periods=periods)) if periods else []
    counts_by_period = {
        period: result.counts for period, result in zip(periods, results, strict=True) if result.counts.row_count
    }
    if not counts_by_period:
        raise DataError("command.backtest_no_rows")
    for counts in counts_by_period.values():
        if counts.errors:
            raise DataError(next(iter(counts.errors.values())))
    return counts_by_period


def _recommend_candidate(simulations: Sequence[_SimulationResult]) -> _Candidate:
    """Return the candidate with the fewest false alarms among those that reach `TARGET_POWER`.

    If no candidate reaches `TARGET_POWER`, only the candidates with the highest power qualify. Ties go to the higher
    power, then to the default method and bin count.
    """
    required_power = min(TARGET_POWER, max(simulation.power for simulation in simulations))

    def get_sort_key(simulation: _SimulationResult) -> tuple[bool, float, float, bool]:
        candidate = simulation.candidate
        is_default = candidate.method == _DEFAULT_METHOD and candidate.bin_count == _DEFAULT_BIN_COUNT
        return simulation.power >= required_power, -simulation.false_alarm_rate, simulation.power, is_default

    return max(simulations, key=get_sort_key).candidate


def _compute_shrunk_shares(counts_by_period: FloatArray) -> FloatArray:
    """Return each period's bin shares, shrunk toward the overall shares to remove their sampling variance.

    Drawing from the observed shares would include that variance twice.
    """
    row_counts = counts_by_period.sum(axis=1, keepdims=True)
    shares = counts_by_period / row_counts
    overall_shares = counts_by_period.sum(axis=0) / row_counts.sum()
    is_populated = overall_shares > 0
    deviations = (shares - overall_shares)[:, is_populated]
    chi_square = float(np.sum(row_counts * deviations**2 / overall_shares[is_populated]))
    degrees_of_freedom = (len(counts_by_period) - 1) * (np.count_nonzero(is_populated) - 1)
    # Sampling alone gives an expected `chi_square` of `degrees_of_freedom`. The weight keeps only the excess variance.
    observed_weight = np.sqrt(1 - degrees_of_freedom / chi_square) if chi_square > degrees_of_freedom else 0.0
    return np.asarray(observed_weight * shares + (1 - observed_weight) * overall_shares)


def _compute_shift_weights(numbers: FloatArray) -> FloatArray:
    """Return row weights that raise the mean normal score of `numbers` by `SIMULATED_SHIFT` (exponential tilting).

    The weights depend only on ranks, so the shift is comparable across distributions.
    """
    is_present = ~np.isnan(numbers)
    weights = np.ones(len(numbers))
    if is_present.any():
        _, value_indices, value_counts = np.unique(numbers[is_present], return_inverse=True, return_counts=True)
        mid_quantiles = (np.cumsum(value_counts) - value_counts / 2) / value_counts.sum()
        tilt_factors = np.exp(SIMULATED_SHIFT * ndtri(mid_quantiles))[value_indices]
        weights[is_present] = tilt_factors / tilt_factors.mean()
    return weights


class _Simulator:
    """A generator of periods with `row_count` rows, drawn from the development `sample` with and without a shift."""

    def __init__(self, sample: RowSample, row_count: int, period: Period, policy: Policy) -> None:
        self._sample = sample
        self._row_count = row_count
        self._period = period
        self._policy = policy
        if sample.period_ordinals is None:
            self._period_indices = np.zeros(sample.row_count, dtype=np.intp)
        else:
            _, self._period_indices = np.unique(sample.period_ordinals, return_inverse=True)
        # Both caches are keyed by variable and shared by all candidates.
        self._numbers_cache: dict[str, FloatArray] = {}
        self._shift_weights_cache: dict[str, FloatArray] = {}

    def simulate_candidate(self, candidate: _Candidate) -> _SimulationResult:
        generator = np.random.default_rng(0)
        baseline = candidate.baseline
        unshifted_draws = {}
        shifted_draws = {}
        for variable_index, name in enumerate(baseline.variables):
            counts_by_period, shifted_counts = self._count_sample(baseline, name)
            period_indices = np.arange(SIMULATION_COUNT) % len(counts_by_period)
            shares = _compute_shrunk_shares(counts_by_period)[period_indices]
            unshifted_draws[name] = generator.multinomial(self._row_count, shares)

            # Each simulation shifts one variable. The other variables have no rows in it, so they can't alert.
            simulation_indices = np.arange(variable_index, SIMULATION_COUNT, len(baseline.variables))
            shifted_shares = shifted_counts / shifted_counts.sum()
            shifted_draws[name] = np.zeros_like(unshifted_draws[name])
            shifted_draws[name][simulation_indices] = generator.multinomial(
                self._row_count, shifted_shares, len(simulation_indices)
            )
        return _SimulationResult(
            candidate,
            false_alarm_rate=self._compute_alert_rate(baseline, unshifted_draws),
            power=self._compute_alert_rate(baseline, shifted_draws),
        )

    def _compute_alert_rate(self, baseline: FrozenBaseline, draws: Mapping[str, IntArray]) -> float:
        """Return the share of simulations in `draws` with a status of watch or worse.

        To vectorize the evaluation, each simulation is evaluated as a segment, and gets the entire error budget.
        """
        segments: list[Segment | None] = [
            None,
            *(Segment("simulation", str(index)) for index in range(1, SIMULATION_COUNT)),
        ]
        overall_indices = np.zeros(SIMULATION_COUNT, dtype=int)
        expected_counts = Counts(
            dict.fromkeys(segments, baseline.counts.row_count),
            {key: histogram.take_segments(overall_indices) for key, histogram in baseline.counts.histograms.items()},
        )
        actual_counts = Counts(
            dict.fromkeys(segments, self._row_count),
            {("bins", name): Histogram(counts) for name, counts in draws.items()},
        )
        evaluation_input = EvaluationInput(
            replace(baseline, counts=expected_counts),
            list(draws),
            actual_counts,
            self._policy,
            period=self._period,
            approximate_p_values=True,
        )
        worst_severities = evaluate_simulated_periods(evaluation_input, segments)
        return float(np.mean(worst_severities >= Status.WATCH.severity))

    def _count_sample(self, baseline: FrozenBaseline, name: str) -> tuple[FloatArray, FloatArray]:
        """Return the development counts of the variable `name` by period and bin, and its shifted counts by bin."""
        bins = baseline.variables[name].bins
        assert isinstance(bins, NumericBins)
        if name not in self._numbers_cache:
            self._numbers_cache[name] = extract_regular_numbers(self._sample.columns[name], bins)
        numbers = self._numbers_cache[name]
        if name not in self._shift_weights_cache:
            self._shift_weights_cache[name] = _compute_shift_weights(numbers)

        bin_indices = bins.assign_number_bins(numbers)
        cell_count = (self._period_indices.max() + 1) * bins.bin_count
        cell_counts = np.bincount(self._period_indices * bins.bin_count + bin_indices, minlength=cell_count)
        counts_by_period = cell_counts.reshape(-1, bins.bin_count).astype(float)
        shifted_counts = np.bincount(bin_indices, self._shift_weights_cache[name], bins.bin_count).astype(float)

        # Special codes and text are NaN in `numbers`, so they were counted as missing. Distribute that count over
        # the irregular bins in their development proportions.
        irregular_bins = slice(bins.regular_bin_count, None)
        irregular_row_count = max(int(np.isnan(numbers).sum()), 1)
        irregular_shares = np.array(baseline.get_expected_counts(name)[irregular_bins]) / irregular_row_count
        counts_by_period[:, irregular_bins] = counts_by_period[:, [bins.missing_bin_index]] * irregular_shares
        shifted_counts[irregular_bins] = shifted_counts[bins.missing_bin_index] * irregular_shares
        return counts_by_period, shifted_counts
