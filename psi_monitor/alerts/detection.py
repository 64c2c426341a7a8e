"""Builds the alerts of a model's period, with their durations and waivers."""

from collections.abc import Iterator
from dataclasses import replace

from psi_monitor.alerts.alert import Alert
from psi_monitor.alerts.timeline import get_alert_statuses
from psi_monitor.alerts.waivers import find_covering_waiver, get_waiver_state
from psi_monitor.checks.registry import CHECKS, has_segment_scope
from psi_monitor.records.acknowledgements import Acknowledgement
from psi_monitor.records.cohorts import EvaluatedCohort
from psi_monitor.records.reports import ModelPeriodReport

# A segment whose PSI is at least this multiple of the overall PSI is not explained by the overall drift.
_MIN_SEGMENT_PSI_RATIO = 1.5


def build_alerts(report: ModelPeriodReport) -> list[Alert]:
    """Return the period's alerts, most severe first. Segment alerts that the overall drift explains come last."""
    if report.run is None:
        return []
    active_waivers = [waiver for waiver in report.acknowledgements if get_waiver_state(report, waiver) == "in_force"]
    alerts = [_annotate_alert(report, alert, active_waivers) for alert in _iter_model_alerts(report)]
    overall_alerts: dict[str | None, Alert] = {}
    # Both iterators yield an overall alert before the alerts of its segments.
    for alert in (*_iter_variable_alerts(report), *_iter_outcome_alerts(report)):
        if alert.segment is None:
            overall_alerts.setdefault(alert.variable, _annotate_alert(report, alert, active_waivers))
            alerts.append(overall_alerts[alert.variable])
        elif alert.status.is_breach:
            segment_alert = _link_parent_alert(alert, overall_alerts.get(alert.variable))
            alerts.append(_annotate_alert(report, segment_alert, active_waivers))
    return sorted(alerts, key=_get_alert_sort_key)


def _iter_model_alerts(report: ModelPeriodReport) -> Iterator[Alert]:
    run = report.run
    if run is None:
        return
    for alarm, category in zip(run.alarms, run.alarm_categories, strict=True):
        status = CHECKS[alarm].min_status
        yield Alert(report.model, segment=None, variable=None, status=status, alarms=(alarm,), categories=(category,))
    if not run.is_measured and run.status.is_unmeasured:
        yield Alert(report.model, segment=None, variable=None, status=run.status, categories=("data",))


def _iter_variable_alerts(report: ModelPeriodReport) -> Iterator[Alert]:
    if report.run is None or not report.run.is_measured:
        return
    for result in report.results:
        if result.status.is_alerting:
            yield Alert(
                model=report.model,
                segment=result.segment,
                variable=result.variable,
                status=result.status,
                alarms=result.alarms,
                result=result,
                categories=result.categories,
            )


def _iter_outcome_alerts(report: ModelPeriodReport) -> Iterator[Alert]:
    for cohort in report.reportable_cohorts:
        for performance in cohort.results:
            if performance.status.is_alerting:
                yield Alert(
                    model=report.model,
                    segment=performance.segment,
                    variable=format_cohort_name(cohort),
                    status=performance.status,
                    alarms=performance.alarms,
                    cohort=cohort,
                    performance=performance,
                    categories=("performance",),
                )


def _link_parent_alert(segment_alert: Alert, overall_alert: Alert | None) -> Alert:
    """Set `overall_alert` as the parent of `segment_alert`, unless the segment is new or its status is worse."""
    if overall_alert is None or has_segment_scope(segment_alert.alarms):
        return segment_alert
    if segment_alert.status.severity > overall_alert.status.severity:
        return segment_alert
    return replace(segment_alert, parent_alert=overall_alert)


def _get_alert_sort_key(alert: Alert) -> tuple[bool, int, bool, float]:
    psi = alert.psi or 0
    is_explained_by_parent = (
        alert.parent_alert is not None
        and not alert.is_reportable
        and psi < _MIN_SEGMENT_PSI_RATIO * (alert.parent_alert.psi or 0)
    )
    return is_explained_by_parent, -alert.status.severity, bool(alert.segment), -psi


def _annotate_alert(report: ModelPeriodReport, alert: Alert, active_waivers: list[Acknowledgement]) -> Alert:
    """Return `alert` with `consecutive_period_count` and `waiver` set."""
    status_by_period = get_alert_statuses(report, alert.segment, alert.variable)
    period_count = 1
    while report.period.shift(-period_count) in status_by_period:
        period_count += 1
    return replace(
        alert,
        consecutive_period_count=period_count,
        waiver=find_covering_waiver(report, alert, active_waivers),
    )


def format_cohort_name(evaluated_cohort: EvaluatedCohort) -> str:
    cohort = evaluated_cohort.cohort
    return cohort.outcome if cohort.is_newly_mature else f"{cohort.outcome} {cohort.period}"
