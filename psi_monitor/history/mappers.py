"""Map records to table rows and back.

Column names and the element order of JSON arrays are a released format and must not change. The records' field names
may change. A `*_to_row` function omits the generated `id`, and its key order is the key order of the audit export.
"""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from psi_monitor import serialization
from psi_monitor.config.threshold_schedule import ThresholdScheduleEntry
from psi_monitor.domain.results import VariableResult
from psi_monitor.domain.segments import parse_optional_segment
from psi_monitor.domain.status import parse_optional_status, parse_status
from psi_monitor.evaluation.cohort import PerformanceResult
from psi_monitor.records.acknowledgements import Acknowledgement, WaivedAlert
from psi_monitor.records.baselines import BaselineRecord
from psi_monitor.records.changes import ConfigChange
from psi_monitor.records.cohorts import Cohort
from psi_monitor.records.notifications import NotifiedItem, OutboxMessage, PendingNotification
from psi_monitor.records.runs import Notice, Run

# The exceptions that deserializing a corrupt record can raise.
CORRUPT_RECORD_ERRORS = (ValueError, LookupError, TypeError)


def baseline_to_row(baseline: BaselineRecord) -> dict[str, Any]:
    return {
        "model": baseline.model,
        "version": baseline.version,
        "amendment": baseline.amendment,
        "first_period": baseline.first_period,
        "content": baseline.content,
        "content_hash": baseline.content_hash,
        "approved_by": baseline.approved_by,
        "reason": baseline.reason,
        "recorded_at": baseline.recorded_at,
        "software": baseline.software_version,
        "calendar": baseline.frequency,
    }


def baseline_from_row(row: sa.RowMapping) -> BaselineRecord:
    return BaselineRecord(
        model=row["model"],
        version=row["version"],
        amendment=row["amendment"],
        first_period=row["first_period"],
        content=row["content"],
        content_hash=row["content_hash"],
        approved_by=row["approved_by"],
        reason=row["reason"],
        recorded_at=row["recorded_at"],
        software_version=row["software"],
        frequency=row["calendar"],
        id=row["id"],
    )


def threshold_entry_to_row(entry: ThresholdScheduleEntry) -> dict[str, Any]:
    return {
        "first_period": entry.first_period,
        "variable": entry.variable,
        "settings": entry.settings,
        "approved_by": entry.approved_by,
        "reason": entry.reason,
    }


def threshold_entry_from_row(row: sa.RowMapping) -> ThresholdScheduleEntry:
    return ThresholdScheduleEntry(
        first_period=row["first_period"],
        variable=row["variable"],
        settings=row["settings"],
        approved_by=row["approved_by"],
        reason=row["reason"],
    )


def run_to_row(run: Run) -> dict[str, Any]:
    return {
        "model": run.model,
        "period": run.period,
        "revision": run.revision,
        "measured": run.is_measured,
        "provisional": run.is_provisional,
        "rows": run.row_count,
        "status": run.status,
        "data_status": run.data_status,
        "population_status": run.population_status,
        "alarms": run.alarms,
        "alarm_categories": run.alarm_categories,
        "alarm_status": run.alarm_status,
        "facts": serialization.serialize_violations(run.violations),
        "usual_rows": run.typical_row_count,
        "undated_rows": run.undated_row_count,
        "baseline_id": run.baseline_id,
        "first_baseline_id": run.first_baseline_id,
        "variables": run.variables,
        "counts_json": run.counts_json,
        "policy_json": run.policy_json,
        "notices": [[notice.kind, notice.subject] for notice in run.notices],
        "sql": run.sql,
        "software": run.software_version,
        "recorded_at": run.recorded_at,
        "in_sample": run.is_in_sample,
        "setup": run.config_snapshot,
        "files": run.files,
        "reason": run.reason,
        "approved_by": run.approved_by,
        "seal": run.checksum,
    }


def run_from_row(row: sa.RowMapping) -> Run:
    return Run(
        model=row["model"],
        period=row["period"],
        revision=row["revision"],
        is_measured=row["measured"],
        is_provisional=row["provisional"],
        row_count=row["rows"],
        status=parse_status(row["status"]),
        data_status=parse_status(row["data_status"]),
        population_status=parse_status(row["population_status"]),
        alarms=row["alarms"],
        alarm_categories=row["alarm_categories"],
        alarm_status=parse_optional_status(row["alarm_status"]),
        violations=serialization.deserialize_violations(row["facts"]),
        typical_row_count=row["usual_rows"],
        undated_row_count=row["undated_rows"],
        baseline_id=row["baseline_id"],
        first_baseline_id=row["first_baseline_id"],
        variables=row["variables"],
        counts_json=row["counts_json"],
        policy_json=row["policy_json"],
        notices=_notices_from_row(row),
        sql=row["sql"],
        software_version=row["software"],
        recorded_at=row["recorded_at"],
        is_in_sample=row["in_sample"],
        config_snapshot=row["setup"],
        files=row["files"],
        reason=row["reason"],
        approved_by=row["approved_by"],
        checksum=row["seal"],
        id=row["id"],
    )


def notice_codes_to_json(notices: Sequence[Notice]) -> list[dict[str, Any] | None] | None:
    """Return the value of `coded_notices`, which has one item for each notice, or None if no subject has a code."""
    coded_subjects = [serialization.serialize_cause(notice.subject) for notice in notices]
    return coded_subjects if any(coded_subjects) else None


def _notices_from_row(row: sa.RowMapping) -> list[Notice]:
    coded_subjects = row["coded_notices"] or [None] * len(row["notices"])
    return [
        Notice(kind=kind, subject=serialization.deserialize_cause(subject, coded_subject))
        for (kind, subject), coded_subject in zip(row["notices"], coded_subjects, strict=True)
    ]


def results_from_rows(rows: Sequence[Sequence[Any]]) -> list[VariableResult]:
    """Build results from rows of `RESULT_COLUMNS`. Arguments are positional because results are read in bulk."""
    return [
        VariableResult(
            variable,
            parse_optional_segment(segment),
            parse_status(status),
            row_count,
            psi,
            parse_optional_status(level),
            parse_optional_status(psi_status),
            *other_fields,
        )
        for variable, segment, status, row_count, psi, level, psi_status, *other_fields in rows
    ]


def histograms_from_rows(rows: Sequence[Sequence[Any]]) -> list[serialization.HistogramRow]:
    return [
        serialization.HistogramRow(role=role, variable=variable, counts=counts, totals=totals, unseen=unseen)
        for role, variable, counts, totals, unseen in rows
    ]


def change_to_row(change: ConfigChange) -> dict[str, Any]:
    return {
        "model": change.model,
        "period": change.period,
        "kind": change.kind,
        "subject": change.subject,
        "before": change.before,
        "after": change.after,
        "last_status": change.last_status,
        "recorded_at": change.recorded_at,
        "reason": change.reason,
        "approved_by": change.approved_by,
    }


def change_from_row(row: sa.RowMapping) -> ConfigChange:
    return ConfigChange(
        model=row["model"],
        period=row["period"],
        kind=row["kind"],
        subject=row["subject"],
        before=row["before"],
        after=row["after"],
        last_status=parse_status(row["last_status"]),
        recorded_at=row["recorded_at"],
        reason=row["reason"],
        approved_by=row["approved_by"],
        id=row["id"],
    )


def cohort_to_row(cohort: Cohort) -> dict[str, Any]:
    return {
        "model": cohort.model,
        "period": cohort.period,
        "outcome": cohort.outcome,
        "judged_in": cohort.evaluated_in,
        "kind": cohort.kind,
        "is_due": cohort.is_newly_mature,
        "status": cohort.status,
        "previous_status": cohort.previous_status,
        "error": cohort.error,
        "coded_error": serialization.serialize_cause(cohort.error),
        "baseline_id": cohort.baseline_id,
        "outcomes": cohort.outcome_count,
        "counts_json": cohort.counts_json,
        "policy_json": cohort.policy_json,
        "sql": cohort.sql,
        "software": cohort.software_version,
        "recorded_at": cohort.recorded_at,
        "variables": serialization.serialize_information_values(cohort.information_values),
        "seal": cohort.checksum,
    }


def cohort_from_row(row: sa.RowMapping) -> Cohort:
    return Cohort(
        model=row["model"],
        period=row["period"],
        outcome=row["outcome"],
        evaluated_in=row["judged_in"],
        kind=row["kind"],
        is_newly_mature=row["is_due"],
        status=parse_status(row["status"]),
        previous_status=parse_optional_status(row["previous_status"]),
        error=serialization.deserialize_cause(row["error"], row["coded_error"]),
        baseline_id=row["baseline_id"],
        outcome_count=row["outcomes"],
        counts_json=row["counts_json"],
        policy_json=row["policy_json"],
        sql=row["sql"],
        software_version=row["software"],
        recorded_at=row["recorded_at"],
        information_values=serialization.deserialize_information_values(row["variables"]),
        checksum=row["seal"],
        id=row["id"],
    )


def performance_to_row(performance: PerformanceResult) -> dict[str, Any]:
    return {
        "segment": performance.segment,
        "status": performance.status,
        "alarms": performance.alarms,
        "rows": performance.row_count,
        "bads": performance.bad_count,
        "unscored_rows": performance.unscored_row_count,
        "coverage": performance.coverage,
        "excluded_share": performance.excluded_share,
        "auc": performance.auc,
        "gini": performance.gini,
        "gini_margin": performance.gini_margin,
        "ks": performance.ks,
        "ks_margin": performance.ks_margin,
        "binning_error": performance.binning_error,
        "gini_development": performance.gini_development,
        "gini_expected": performance.gini_expected,
        "gini_expected_margin": performance.gini_expected_margin,
        "gini_p_value": performance.gini_p_value,
        "ecb_p_value": performance.ecb_p_value,
        "gini_status": performance.gini_status,
        "expected_bads": performance.expected_bad_count,
        "expected_bads_margin": performance.expected_bad_count_margin,
        "calibration_p_value": performance.calibration_p_value,
        "jeffreys_p_value": performance.jeffreys_p_value,
        "calibration_status": performance.calibration_status,
        "pooled_from": performance.pooled_from,
        "pooled_gini": performance.pooled_gini,
        "pooled_ratio": performance.pooled_ratio,
        "bands": tuple(serialization.serialize_bands(performance.bands)),
    }


def performance_from_row(row: sa.RowMapping) -> PerformanceResult:
    return PerformanceResult(
        segment=parse_optional_segment(row["segment"]),
        status=parse_status(row["status"]),
        alarms=row["alarms"],
        row_count=row["rows"],
        bad_count=row["bads"],
        unscored_row_count=row["unscored_rows"],
        coverage=row["coverage"],
        excluded_share=row["excluded_share"],
        auc=row["auc"],
        gini=row["gini"],
        gini_margin=row["gini_margin"],
        ks=row["ks"],
        ks_margin=row["ks_margin"],
        binning_error=row["binning_error"],
        gini_development=row["gini_development"],
        gini_expected=row["gini_expected"],
        gini_expected_margin=row["gini_expected_margin"],
        gini_p_value=row["gini_p_value"],
        ecb_p_value=row["ecb_p_value"],
        gini_status=parse_optional_status(row["gini_status"]),
        expected_bad_count=row["expected_bads"],
        expected_bad_count_margin=row["expected_bads_margin"],
        calibration_p_value=row["calibration_p_value"],
        jeffreys_p_value=row["jeffreys_p_value"],
        calibration_status=parse_optional_status(row["calibration_status"]),
        pooled_from=row["pooled_from"],
        pooled_gini=row["pooled_gini"],
        pooled_ratio=row["pooled_ratio"],
        bands=serialization.deserialize_bands(row["bands"]),
    )


def acknowledgement_to_row(acknowledgement: Acknowledgement) -> dict[str, Any]:
    return {
        "model": acknowledgement.model,
        "period": acknowledgement.period,
        "segment": acknowledgement.segment,
        "variable": acknowledgement.variable,
        "owner": acknowledgement.owner,
        "note": acknowledgement.note,
        "due": acknowledgement.due_date,
        "closes": acknowledgement.closes_actions,
        "accepted": _waived_alerts_to_json(acknowledgement.waived_alerts),
        "accepted_until": acknowledgement.waived_until,
        "approved_by": acknowledgement.approved_by,
        "recorded_at": acknowledgement.recorded_at,
    }


def acknowledgement_from_row(row: sa.RowMapping) -> Acknowledgement:
    return Acknowledgement(
        model=row["model"],
        period=row["period"],
        segment=parse_optional_segment(row["segment"]),
        variable=row["variable"],
        owner=row["owner"],
        note=row["note"],
        due_date=row["due"],
        closes_actions=row["closes"],
        waived_alerts=_waived_alerts_from_json(row["accepted"]),
        waived_until=row["accepted_until"],
        approved_by=row["approved_by"],
        recorded_at=row["recorded_at"],
        id=row["id"],
    )


def _waived_alerts_to_json(alerts: Sequence[WaivedAlert]) -> list[list[Any]]:
    return [[alert.segment, alert.variable, alert.status, alert.alarms, alert.psi, alert.row_count] for alert in alerts]


def _waived_alerts_from_json(stored: list[list[Any]]) -> list[WaivedAlert]:
    return [
        WaivedAlert(
            segment=parse_optional_segment(segment),
            variable=variable,
            status=parse_status(status),
            alarms=alarms,
            psi=psi,
            row_count=row_count,
        )
        for segment, variable, status, alarms, psi, row_count in stored
    ]


def notification_to_row(notification: PendingNotification) -> dict[str, Any]:
    return {
        "model": notification.model,
        "period": notification.period,
        "channel": notification.channel,
        "recipient": notification.recipient,
        "from_sending_run": notification.from_sending_run,
    }


def notification_from_row(row: sa.RowMapping) -> PendingNotification:
    return PendingNotification(
        model=row["model"],
        period=row["period"],
        channel=row["channel"],
        recipient=row["recipient"],
        from_sending_run=row["from_sending_run"],
    )


def message_to_row(message: OutboxMessage) -> dict[str, Any]:
    return {
        "period": message.period,
        "channel": message.channel,
        "recipient": message.recipient,
        "models": message.models,
        "findings": _notified_items_to_json(message.notified_items),
        "subject": message.subject,
        "content": message.content,
        "queued_at": message.queued_at,
        "form": message.variant,
        "refusal_of": message.rejected_message_id,
        "fallback_of": message.fallback_for_message_id,
        "sent_at": message.sent_at,
        "attempts": message.attempt_count,
        "last_error": message.last_error,
    }


def message_from_row(row: sa.RowMapping) -> OutboxMessage:
    return OutboxMessage(
        period=row["period"],
        channel=row["channel"],
        recipient=row["recipient"],
        models=row["models"],
        notified_items=notified_items_from_json(row["findings"]),
        subject=row["subject"],
        content=row["content"],
        queued_at=row["queued_at"],
        variant=row["form"],
        rejected_message_id=row["refusal_of"],
        fallback_for_message_id=row["fallback_of"],
        sent_at=row["sent_at"],
        attempt_count=row["attempts"],
        last_error=row["last_error"],
        id=row["id"],
    )


def _notified_items_to_json(items: Sequence[NotifiedItem]) -> list[list[Any]]:
    return [[item.model, item.segment, item.variable, item.status, item.alarms, item.value] for item in items]


def notified_items_from_json(stored: list[list[Any]]) -> list[NotifiedItem]:
    return [
        NotifiedItem(
            model=model,
            segment=parse_optional_segment(segment),
            variable=variable,
            status=parse_status(status),
            alarms=tuple(alarms),
            value=value,
        )
        for model, segment, variable, status, alarms, value in stored
    ]
