"""Determines which alerts a waiver covers, and when the waiver lapses."""

import math
from typing import Literal

from psi_monitor.alerts.alert import Alert
from psi_monitor.alerts.timeline import get_alert_statuses
from psi_monitor.checks.registry import get_checks
from psi_monitor.domain.periods import MIN_PERIOD
from psi_monitor.domain.results import VariableResult
from psi_monitor.domain.segments import Segment
from psi_monitor.records.acknowledgements import Acknowledgement, WaivedAlert
from psi_monitor.records.reports import ModelPeriodReport

WaiverState = Literal["in_force", "expired", "lapsed"]
# Two drifts have the same direction if the cosine similarity of their bin shifts is at least this value.
_MIN_SAME_DIRECTION_COSINE = 0.2
# A waiver lapses if the PSI exceeds both this multiple of the waived PSI and `_MIN_LAPSING_PSI`.
_MAX_WAIVED_PSI_RATIO = 2
_MIN_LAPSING_PSI = 0.1
# A waiver of a volume alarm lapses if the row count changes by more than this factor in either direction.
_MAX_WAIVED_VOLUME_RATIO = 2


def build_waived_alert(report: ModelPeriodReport, alert: Alert) -> WaivedAlert:
    """Return the snapshot of `alert` that a waiver stores, for comparison with later periods."""
    if alert.variable is None and report.run:
        return WaivedAlert(None, None, alert.status, report.run.alarms, None, report.run.row_count)
    return WaivedAlert(alert.segment, alert.variable, alert.status, alert.alarms, alert.psi, None)


def get_waiver_state(report: ModelPeriodReport, waiver: Acknowledgement) -> WaiverState | None:
    """Return the state of `waiver` in `report.period`, or None if it waives nothing or starts later.

    Reports and alert suppression both use this state, so they always agree. The entire waiver lapses if any one of
    its alerts exceeds what was waived.
    """
    if waiver.waived_until is None or report.period < waiver.period:
        return None
    has_approver = bool((waiver.approved_by or "").strip())
    if not has_approver or any(_has_status_worsened(report, waiver, alert) for alert in waiver.waived_alerts):
        return "lapsed"
    if report.period > waiver.waived_until:
        return "expired"
    if any(_exceeds_waived_alert(report, waiver, alert) for alert in waiver.waived_alerts):
        return "lapsed"
    return "in_force"


def find_covering_waiver(
    report: ModelPeriodReport, alert: Alert, active_waivers: list[Acknowledgement]
) -> Acknowledgement | None:
    if not alert.status.is_breach:
        return None
    return next((waiver for waiver in active_waivers if _is_covered_by_waiver(report, alert, waiver)), None)


def _is_covered_by_waiver(report: ModelPeriodReport, alert: Alert, waiver: Acknowledgement) -> bool:
    for waived_alert in waiver.waived_alerts:
        if (waived_alert.segment, waived_alert.variable) == (alert.segment, alert.variable):
            # An outcome alert is covered only if it has no new alarms.
            return alert.performance is None or set(alert.alarms) <= set(waived_alert.alarms)
    if alert.parent_alert is None or alert.parent_alert.waiver != waiver:
        return False
    if alert.result is None:
        return set(alert.alarms) <= set(alert.parent_alert.alarms)
    # A segment inherits the overall waiver if its current result doesn't exceed a breach recorded when the waiver was
    # approved. That breach may be the segment's or the overall population's.
    waived_results = report.results_by_waiver_id[waiver.id]
    for segment in (alert.segment, None):
        waived_result = _find_result(waived_results, segment, alert.variable)
        if waived_result is None or not waived_result.status.is_breach:
            continue
        if not _exceeds_waived_result(waived_result, alert.result):
            return True
    return False


def _find_result(results: list[VariableResult], segment: Segment | None, variable: str | None) -> VariableResult | None:
    return next((result for result in results if result.variable == variable and result.segment == segment), None)


def _has_status_worsened(report: ModelPeriodReport, waiver: Acknowledgement, waived_alert: WaivedAlert) -> bool:
    """Return whether any period of `waiver` has a worse breach status than `waived_alert`.

    Every period is checked, so that a lapsed waiver stays lapsed. An unmeasured period doesn't count as worse.
    """
    status_by_period = get_alert_statuses(report, waived_alert.segment, waived_alert.variable)
    last_period = waiver.waived_until or MIN_PERIOD
    return any(
        status.is_breach and status.severity > waived_alert.status.severity
        for period, status in status_by_period.items()
        if waiver.period <= period <= last_period
    )


def _exceeds_waived_alert(report: ModelPeriodReport, waiver: Acknowledgement, waived_alert: WaivedAlert) -> bool:
    """Return whether the alert in `report.period` differs materially from `waived_alert`, apart from its status.

    Comparing statuses is not sufficient, because a critical alert can worsen without a change in status.
    """
    if waived_alert.variable is None:
        return _exceeds_waived_model_alert(report, waived_alert)
    waived_results = report.results_by_waiver_id.get(waiver.id, [])
    waived_result = _find_result(waived_results, waived_alert.segment, waived_alert.variable)
    current_result = _find_result(report.results, waived_alert.segment, waived_alert.variable)
    if waived_result is None or current_result is None:
        return False
    return _exceeds_waived_result(waived_result, current_result)


def _exceeds_waived_model_alert(report: ModelPeriodReport, waived_alert: WaivedAlert) -> bool:
    """Return whether the run has a new model-level alarm, or a volume alarm at a very different row count."""
    run = report.run
    if run is None:
        return False
    checks = [check for check in get_checks(run.alarms) if not check.is_informational]
    if any(check.name not in waived_alert.alarms for check in checks):
        return True
    is_bound_to_row_count = any(check.is_waiver_bound_to_row_count for check in checks)
    if not is_bound_to_row_count or not waived_alert.row_count or not run.row_count:
        return False
    volume_ratio = run.row_count / waived_alert.row_count
    return not 1 / _MAX_WAIVED_VOLUME_RATIO <= volume_ratio <= _MAX_WAIVED_VOLUME_RATIO


def _exceeds_waived_result(waived_result: VariableResult, current_result: VariableResult) -> bool:
    """Return whether `current_result` has a much higher PSI, a new alarm, or a breach in a different direction."""
    max_psi = max(_MAX_WAIVED_PSI_RATIO * (waived_result.psi or 0), _MIN_LAPSING_PSI)
    if (current_result.psi or 0) > max_psi:
        return True
    if set(current_result.alarms) - set(waived_result.alarms):
        return True
    return current_result.status.is_breach and _has_direction_changed(waived_result, current_result)


def _has_direction_changed(waived_result: VariableResult, current_result: VariableResult) -> bool:
    """Return whether the two results shifted towards different bins. Return False if their bins differ."""
    waived_labels = [bin_result.label for bin_result in waived_result.bins]
    current_labels = [bin_result.label for bin_result in current_result.bins]
    if not waived_labels or waived_labels != current_labels:
        return False
    waived_shifts = _compute_bin_shifts(waived_result)
    current_shifts = _compute_bin_shifts(current_result)
    dot_product = sum(waived * current for waived, current in zip(waived_shifts, current_shifts, strict=True))
    return dot_product < _MIN_SAME_DIRECTION_COSINE * math.hypot(*waived_shifts) * math.hypot(*current_shifts)


def _compute_bin_shifts(result: VariableResult) -> list[float]:
    # The square root gives every bin's share approximately the same sampling variance.
    return [math.sqrt(bin_result.actual_share) - math.sqrt(bin_result.expected_share) for bin_result in result.bins]
