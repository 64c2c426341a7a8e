"""Compares a period with earlier ones: when each alert was active, what has cleared, and what was skipped."""

from dataclasses import dataclass

from psi_monitor.checks.registry import get_checks
from psi_monitor.domain.periods import Period
from psi_monitor.domain.segments import Segment
from psi_monitor.domain.status import Status, get_worst_status
from psi_monitor.records.cohorts import EvaluatedCohort
from psi_monitor.records.reports import ModelPeriodReport


@dataclass(frozen=True)
class PeriodGap:
    """A range of consecutive periods that were never run after they ended."""

    first_period: Period
    last_period: Period


def find_cleared_cohorts(report: ModelPeriodReport, level: Status = Status.WATCH) -> list[EvaluatedCohort]:
    """Return the earlier cohorts whose status was at least `level` and is now below it."""
    cleared_cohorts = []
    for evaluated_cohort in report.reportable_cohorts:
        cohort = evaluated_cohort.cohort
        if cohort.is_newly_mature or not cohort.previous_status:
            continue
        # A pending cohort ranks as stable.
        current_severity = get_worst_status(cohort.status, Status.STABLE).severity
        if current_severity < level.severity <= cohort.previous_status.severity:
            cleared_cohorts.append(evaluated_cohort)
    return cleared_cohorts


def find_cleared_variables(report: ModelPeriodReport) -> list[str]:
    """Return the variables whose overall status was a breach in the previous period and is stable in this one."""
    if report.run and report.run.is_provisional:
        return []
    previous_period = report.period.shift(-1)
    cleared_variables = []
    for result in report.results:
        if result.segment is None and result.status == Status.STABLE:
            previous_status = get_alert_statuses(report, None, result.variable).get(previous_period)
            if previous_status and previous_status.is_breach:
                cleared_variables.append(result.variable)
    return cleared_variables


def find_alerting_start_period(report: ModelPeriodReport) -> Period | None:
    """Return the first period of the current streak of statuses of watch or worse.

    A period that was never run doesn't end the streak.
    """
    start_period = None
    for period, summary in reversed(report.period_summaries.items()):
        if summary.status.severity < Status.WATCH.severity:
            break
        start_period = period
    return start_period


def find_skipped_periods(report: ModelPeriodReport) -> PeriodGap | None:
    """Return the gap between the last period with a non-provisional run and `report.period`, or None."""
    run = report.run
    earlier_periods = [period for period in report.period_summaries if period < report.period]
    if not earlier_periods or run is None or run.is_provisional or run.status == Status.RETIRED:
        return None
    final_periods = [period for period in earlier_periods if not report.period_summaries[period].is_provisional]
    first_skipped_period = max(final_periods).shift(1) if final_periods else min(earlier_periods)
    if first_skipped_period >= report.period:
        return None
    return PeriodGap(first_skipped_period, report.period.shift(-1))


def get_alert_statuses(
    report: ModelPeriodReport, segment: Segment | None, variable: str | None
) -> dict[Period, Status]:
    """Return the status of each period in which `variable` had an alert in `segment`.

    If `variable` is None, return the statuses of the model-level alerts.
    """
    if variable is not None:
        return report.alert_history.get((segment, variable), {})
    status_by_period = {}
    for period, summary in report.period_summaries.items():
        alarm_statuses = [check.min_status for check in get_checks(summary.alarms) if not check.is_informational]
        if alarm_statuses:
            status_by_period[period] = get_worst_status(*alarm_statuses)
        elif summary.run_status.is_unmeasured:
            status_by_period[period] = summary.run_status
    return status_by_period
