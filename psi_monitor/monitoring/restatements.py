"""Finds alerts whose severity a restatement lowers.

These need approval, unless the cause is late data, a corrected feed or a change in an earlier period.
"""

from collections.abc import Sequence

import numpy as np

from psi_monitor.alerts.alert import Alert
from psi_monitor.alerts.detection import build_alerts
from psi_monitor.checks.registry import CHECKS
from psi_monitor.domain.counts import Counts
from psi_monitor.domain.status import Status
from psi_monitor.monitoring.revisions import StoredRevision
from psi_monitor.records.reports import ModelPeriodReport

# The segment, and the name of the variable, outcome or model-wide alarm.
_AlertKey = tuple[str | None, str]


def find_alert_needing_approval(
    stored_report: ModelPeriodReport,
    restated_report: ModelPeriodReport,
    revisions: Sequence[StoredRevision],
    *,
    is_config_changed: bool,
) -> Alert | None:
    """Return the most severe alert of `stored_report` that `restated_report` lowers and that no exemption covers.

    `revisions` are the period's measured, non-provisional revisions, oldest first. The last is `stored_report.run`.
    """
    restated_severities = {
        key: alert.status.severity for key, alert in _build_breach_alerts_by_key(restated_report).items()
    }
    for key, alert in _build_breach_alerts_by_key(stored_report).items():
        restated_severity = restated_severities.get(key, Status.INCONCLUSIVE.severity)
        if restated_severity >= alert.status.severity:
            continue
        if alert.cohort:
            # Labels arrive late, so a recount may lower a cohort's status.
            is_exempt = not is_config_changed
        elif _has_missing_counts(stored_report, restated_report.counts):
            is_exempt = False
        elif _has_same_inputs(stored_report, restated_report):
            # The inputs are unchanged, so a change in an earlier period lowered the alert.
            is_exempt = True
        elif is_config_changed:
            is_exempt = False
        else:
            originating_revision = _find_originating_revision(alert, restated_severity, revisions)
            is_late_data = _is_late_data(originating_revision.counts, restated_report.counts)
            is_exempt = is_late_data or _has_data_quality_violation(originating_revision, alert.variable)
        if not is_exempt:
            return alert
    return None


def _build_breach_alerts_by_key(report: ModelPeriodReport) -> dict[_AlertKey, Alert]:
    alerts = [alert for alert in build_alerts(report) if alert.status.is_breach]
    return {(alert.segment, alert.variable or alert.alarms[0]): alert for alert in alerts}


def _find_originating_revision(
    alert: Alert, restated_severity: int, revisions: Sequence[StoredRevision]
) -> StoredRevision:
    """Return the revision in which the severity of `alert` last rose above `restated_severity`.

    The search goes backward through `revisions`, and stops early at an approved revision. If only the last revision
    were compared, storing a truncated load first would make any restatement look like late data.
    """
    originating_revision = revisions[-1]
    for earlier_revision in reversed(revisions[:-1]):
        if originating_revision.run.approved_by or _get_severity(earlier_revision, alert) <= restated_severity:
            break
        originating_revision = earlier_revision
    return originating_revision


def _get_severity(revision: StoredRevision, alert: Alert) -> int:
    """Return the severity in `revision` for the segment and the variable of `alert`."""
    for result in revision.results:
        if result.segment == alert.segment and result.variable == alert.variable:
            return result.status.severity
    return Status.STABLE.severity


def _has_data_quality_violation(revision: StoredRevision, variable: str | None) -> bool:
    """Return whether a data quality check failed for `variable` or model-wide."""
    alarms = list(revision.run.alarms)
    for result in revision.results:
        if result.variable == variable:
            alarms += result.alarms
    return any(CHECKS[alarm].category == "data" for alarm in alarms)


def _has_missing_counts(stored_report: ModelPeriodReport, restated_counts: Counts) -> bool:
    """Return whether `restated_counts` lacks a check's input that `stored_report` has.

    A missing input would clear the check's alarm even though the data was not corrected.
    """
    assert stored_report.run is not None
    stored_counts = stored_report.counts
    # Earlier releases counted the keys even if no enabled check required them.
    is_key_count_missing = (
        any(required_counts.needs_distinct_keys for required_counts in stored_report.run.policy.list_required_counts())
        and stored_counts.distinct_key_count is not None
        and restated_counts.distinct_key_count is None
    )
    is_histogram_missing = any(key not in restated_counts.histograms for key in stored_counts.histograms)
    return is_key_count_missing or is_histogram_missing


def _has_same_inputs(stored_report: ModelPeriodReport, restated_report: ModelPeriodReport) -> bool:
    assert stored_report.run is not None
    assert restated_report.run is not None
    return (
        stored_report.run.policy == restated_report.run.policy
        and stored_report.run.undated_row_count == restated_report.run.undated_row_count
        and stored_report.counts == restated_report.counts
    )


def _is_late_data(stored_counts: Counts, restated_counts: Counts) -> bool:
    """Return whether every bin of every segment has at least as many rows in `restated_counts`."""
    restated_histograms = restated_counts.reindex_segments(list(stored_counts.row_count_by_segment)).histograms
    return all(
        key in restated_histograms and np.all(restated_histograms[key].counts >= stored_histogram.counts)
        for key, stored_histogram in stored_counts.histograms.items()
    )
