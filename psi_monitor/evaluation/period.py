"""Evaluates one period of a model: every variable, overall and in each segment, within one error budget."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from psi_monitor.checks.context import OVERALL_INDEX, CheckContext
from psi_monitor.checks.definition import Check, ConfiguredCheck, Metric
from psi_monitor.checks.policy import Policy
from psi_monitor.checks.registry import CHECKS, allocate_alphas
from psi_monitor.domain.baseline import FrozenBaseline
from psi_monitor.domain.bins import IntArray
from psi_monitor.domain.counts import Counts
from psi_monitor.domain.results import CheckCategory, CheckViolation, ResultMatrix, VariableResult, build_bin_results
from psi_monitor.domain.segments import Segment
from psi_monitor.domain.status import Status, get_worst_status
from psi_monitor.domain.values import BoolArray, FloatArray
from psi_monitor.evaluation.inputs import EvaluationInput
from psi_monitor.evaluation.psi_status import evaluate_psi
from psi_monitor.metrics.psi import compute_psi_components

ERROR_BUDGET = 0.01


@dataclass(frozen=True)
class Evaluation:
    """The result of one period. `status` is the worse of `data_status` (quality) and `population_status` (drift)."""

    status: Status
    data_status: Status
    population_status: Status
    results: ResultMatrix
    violations: list[CheckViolation] = field(default_factory=list)
    typical_row_count: float | None = None

    @property
    def alarms(self) -> tuple[str, ...]:
        """The names of the violated model-level checks."""
        return tuple(violation.check_name for violation in self.violations if violation.variable is None)

    @property
    def alarm_categories(self) -> tuple[CheckCategory, ...]:
        """The category of each of `alarms`."""
        return tuple(CHECKS[check_name].category for check_name in self.alarms)

    @property
    def alarm_status(self) -> Status | None:
        if not self.alarms:
            return None
        return get_worst_status(*(CHECKS[check_name].min_status for check_name in self.alarms))

    @property
    def detailed_violations(self) -> list[CheckViolation]:
        return [violation for violation in self.violations if violation.details]


def evaluate_period(inputs: EvaluationInput) -> Evaluation:
    if inputs.counts.unmeasured_reason or not inputs.counts.row_count:
        return _build_unmeasured_evaluation(inputs)
    variable_index_by_segment = _map_segments_to_variable_indices(inputs)
    segments = [None, *variable_index_by_segment]
    context = inputs.build_check_context(segments, _split_error_budget(len(variable_index_by_segment)))
    is_selected = _select_cells(context, variable_index_by_segment)
    _record_variable_errors(context)
    _record_incomparable_segments(context, variable_index_by_segment, is_selected)
    evaluate_psi(inputs, context, is_selected)
    _apply_checks(inputs, context, CHECKS.values())
    _record_alert_categories(context.results, _find_missing_value_breaches(context))
    return Evaluation(
        status=context.status,
        data_status=_compute_data_status(inputs, context),
        population_status=_compute_population_status(inputs, context),
        results=context.results,
        violations=context.violations,
        typical_row_count=inputs.typical_row_count,
    )


def evaluate_simulated_periods(inputs: EvaluationInput, segments: Sequence[Segment | None]) -> IntArray:
    """Return the worst severity in each of `segments`. Each is a simulated period with the full `ERROR_BUDGET`."""
    context = inputs.build_check_context(segments, np.full(len(segments), ERROR_BUDGET))
    evaluate_psi(inputs, context, np.ones((len(segments), len(inputs.variables)), dtype=bool))
    _apply_checks(inputs, context, [check for check in CHECKS.values() if check.is_backtested])
    return np.asarray(context.results.status_severities.max(axis=1))


def _configure_check(check: Check, inputs: EvaluationInput, error_budgets: FloatArray) -> ConfiguredCheck:
    variable_rules = inputs.variable_rules if check.is_per_variable else []
    return ConfiguredCheck(
        name=check.name,
        model_limit=inputs.policy.rules.get_limit(check),
        variable_limits=np.array([rules.get_limit(check) or np.nan for rules in variable_rules]),
        alphas=allocate_alphas(check, error_budgets, len(inputs.variables)) * inputs.frequency.alpha_factor,
    )


def _apply_checks(inputs: EvaluationInput, context: CheckContext, checks: Iterable[Check]) -> None:
    """Run `checks` in order, record their violations in `context`, and escalate the affected statuses."""
    context.status = _aggregate_model_status(context.results, context.results.status_severities)
    for check in checks:
        configured_check = _configure_check(check, inputs, context.error_budgets)
        # Exhaust the generator first, because it reads the state that this loop modifies.
        violations = list(check.find_violations(configured_check, context))
        for violation in violations:
            context.violations.append(violation)
            if violation.variable not in inputs.policy.context_variables:
                context.status = get_worst_status(context.status, check.min_status)
            if violation.variable is not None:
                context.results.escalate_status(violation, check.min_status)


def attach_bin_results(
    result: VariableResult, baseline: FrozenBaseline, counts: Counts, policy: Policy
) -> VariableResult:
    expected = baseline.counts.get_bin_counts(result.variable, result.segment)
    actual = counts.get_bin_counts(result.variable, result.segment)
    if result.psi is None or not expected or not actual:
        return result
    rules = policy.get_variable_rules(result.variable)
    components = compute_psi_components(np.array([expected]), np.array([actual]), rules.smoothing, rules.epsilon)
    bins = baseline.variables[result.variable].bins
    return result._replace(bins=build_bin_results(bins, expected, actual, components.contributions[0].tolist()))


def _build_unmeasured_evaluation(inputs: EvaluationInput) -> Evaluation:
    counts = inputs.counts
    if counts.has_failed:
        status = Status.FAILED
    elif counts.is_retired:
        status = Status.RETIRED
    else:
        status = Status.NO_DATA
    results = ResultMatrix([None], inputs.variables)
    results.status_severities[:] = status.severity
    results.psi_severities[:] = status.severity
    results.errors[:] = counts.unmeasured_reason
    results.metrics["rows"][:] = np.nan if counts.has_failed else counts.row_count
    _record_alert_categories(results, np.zeros(results.psi_severities.shape, dtype=bool))
    return Evaluation(status=status, data_status=status, population_status=status, results=results)


def _map_segments_to_variable_indices(inputs: EvaluationInput) -> dict[Segment, int]:
    """Map each expected or actual segment to the index of its segment column in `inputs.variables`."""
    variable_index_by_segment = {}
    for column in inputs.baseline.segment_columns:
        if column not in inputs.variables or column in inputs.counts.errors:
            continue
        expected_segments = inputs.baseline.counts.get_column_segments(column)
        actual_segments = inputs.counts.get_column_segments(column)
        for segment in sorted({*expected_segments, *actual_segments}):
            variable_index_by_segment[segment] = inputs.variables.index(column)
    return variable_index_by_segment


def _split_error_budget(segment_count: int) -> FloatArray:
    """Return the error budgets: half for the overall population, then equal parts for the segments."""
    if not segment_count:
        return np.array([ERROR_BUDGET])
    half_budget = ERROR_BUDGET / 2
    return np.array([half_budget] + [half_budget / segment_count] * segment_count)


def _build_failure_mask(context: CheckContext) -> BoolArray:
    """Return, for each variable, whether counting it failed."""
    return np.array([variable in context.actual.errors for variable in context.variables], dtype=bool)


def _select_cells(context: CheckContext, variable_index_by_segment: dict[Segment, int]) -> BoolArray:
    """Return a (segment, variable) mask that excludes the failed variables and each segment's defining column."""
    is_selected = np.tile(~_build_failure_mask(context), (len(context.segments), 1))
    for segment_index, variable_index in enumerate(variable_index_by_segment.values(), start=1):
        is_selected[segment_index, variable_index] = False
    return is_selected


def _record_variable_errors(context: CheckContext) -> None:
    errors = context.actual.errors
    context.results.status_severities[OVERALL_INDEX, _build_failure_mask(context)] = Status.FAILED.severity
    context.results.errors[OVERALL_INDEX] = [errors.get(variable) for variable in context.variables]


def _record_incomparable_segments(
    context: CheckContext, variable_index_by_segment: dict[Segment, int], is_selected: BoolArray
) -> None:
    """Set the results of the segments that have no actual rows or no expected rows."""
    results = context.results
    for segment_index, (segment, variable_index) in enumerate(variable_index_by_segment.items(), start=1):
        row_count = context.actual.row_count_by_segment[segment]
        if not row_count:
            # The overall result of the segment column determines whether an empty segment is a breach.
            results.status_severities[segment_index, is_selected[segment_index]] = Status.NO_DATA.severity
            results.metrics["rows"][segment_index] = 0
        elif not context.expected.row_count_by_segment[segment]:
            results.status_severities[segment_index, variable_index] = Status.INCONCLUSIVE.severity
            results.metrics["rows"][segment_index] = row_count


def _record_alert_categories(results: ResultMatrix, is_missing_value_breach: BoolArray) -> None:
    """Set `results.categories` for each breach, and for each variable that could not be measured overall."""
    severities = results.status_severities
    for variable_index in np.flatnonzero(severities[OVERALL_INDEX] >= Status.NO_DATA.severity).tolist():
        results.categories[None, results.variables[variable_index]] = ("data",)

    is_drift = _is_breach(results.psi_severities) & ~is_missing_value_breach
    is_alert = _is_breach(severities) & results.affects_model_status(severities)
    for segment_index, variable_index in np.argwhere(is_alert).tolist():
        key = results.segments[segment_index], results.variables[variable_index]
        categories = {CHECKS[alarm].category for alarm in results.alarms.get(key, ())}
        if is_drift[segment_index, variable_index]:
            categories.add("population")
        results.categories[key] = tuple(sorted(categories))


def _is_breach(severities: IntArray) -> BoolArray:
    return (severities >= Status.WATCH.severity) & (severities <= Status.CRITICAL.severity)


def _compute_data_status(inputs: EvaluationInput, context: CheckContext) -> Status:
    psi_severities = context.results.psi_severities
    is_data_fault = (psi_severities == Status.FAILED.severity) | _find_missing_value_breaches(context)
    psi_status = _aggregate_model_status(context.results, np.where(is_data_fault, psi_severities, 0))
    return get_worst_status(psi_status, *_list_violation_statuses(inputs, context, "data"))


def _compute_population_status(inputs: EvaluationInput, context: CheckContext) -> Status:
    results = context.results
    is_failed = results.psi_severities == Status.FAILED.severity
    is_missing_value_breach = _find_missing_value_breaches(context)
    is_entirely_missing = is_missing_value_breach & np.isnan(results.metrics["psi_present"])
    severities = results.psi_severities.copy()
    severities[is_missing_value_breach] = Status.STABLE.severity
    # Drift can't be ruled out in a column that is unreadable or has only missing values.
    severities[is_failed | is_entirely_missing] = Status.INCONCLUSIVE.severity
    psi_status = _aggregate_model_status(results, severities)
    return get_worst_status(psi_status, *_list_violation_statuses(inputs, context, "population"))


def _list_violation_statuses(inputs: EvaluationInput, context: CheckContext, category: CheckCategory) -> list[Status]:
    """Return the minimum status of each violation in `category`, except for those of context variables."""
    statuses = []
    for violation in context.violations:
        check = CHECKS[violation.check_name]
        if check.category == category and violation.variable not in inputs.policy.context_variables:
            statuses.append(check.min_status)
    return statuses


def _find_missing_value_breaches(context: CheckContext) -> BoolArray:
    """Return a mask of the PSI breaches caused only by missing values. They count as data faults, not as drift."""
    results = context.results
    is_missing_value_breach = np.zeros(results.psi_severities.shape, dtype=bool)
    for violation in context.violations:
        if CHECKS[violation.check_name].metric is not Metric.MISSING_RATE:
            continue
        variable_index = context.variables.index(violation.variable or "")
        cell = (context.segments.index(violation.segment), variable_index)
        watch_threshold = context.watch_thresholds[variable_index]
        is_psi_breach = results.psi_severities[cell] >= Status.WATCH.severity
        # If all values are missing, `psi_present` is NaN and this comparison is false.
        has_non_missing_drift = results.metrics["psi_present"][cell] >= watch_threshold
        is_missing_value_breach[cell] = is_psi_breach and not has_non_missing_drift
    return is_missing_value_breach


def _aggregate_model_status(results: ResultMatrix, severities: IntArray) -> Status:
    """Return the worst status among the overall results and the segments' breaches.

    A segment that is empty, or too small to be conclusive, does not affect the status.
    """
    severities = severities * results.affects_model_status(severities)
    worst_severity = max(severities[OVERALL_INDEX].max(), severities[_is_breach(severities)].max(initial=0))
    return Status.from_severity(int(worst_severity))
