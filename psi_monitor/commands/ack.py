"""Records the acknowledgement of an alert, with an optional waiver."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from psi_monitor.alerts.alert import Alert
from psi_monitor.alerts.detection import build_alerts
from psi_monitor.alerts.waivers import build_waived_alert
from psi_monitor.domain.segments import Segment
from psi_monitor.errors import ConfigError, ErrorMessage
from psi_monitor.history.store import HistoryStore
from psi_monitor.records.acknowledgements import Acknowledgement
from psi_monitor.records.reports import ModelPeriodReport
from psi_monitor.workspace import Workspace

_MAX_LISTED_ALERTS = 20


@dataclass(frozen=True)
class _AlertSubject:
    """The segment and variable of an alert. Both are None for an alert on the model itself."""

    segment: Segment | None = None
    variable: str | None = None


def record_acknowledgements(
    workspace: Workspace, acknowledgement: Acknowledgement, variables: Sequence[str | None]
) -> list[Acknowledgement]:
    """Store a copy of `acknowledgement` for each of `variables`, in one transaction."""
    approved_by = (acknowledgement.approved_by or "").strip()
    acknowledgement = replace(acknowledgement, approved_by=approved_by or None)
    _validate_fields(workspace, acknowledgement)
    with workspace.begin_write() as store:
        workspace.validate_model_names(store, [acknowledgement.model])
        report = store.reports.load_model_period_report(acknowledgement.model, acknowledgement.period)
        resolved_acknowledgements = [
            _resolve_acknowledgement(store, report, replace(acknowledgement, variable=variable))
            for variable in dict.fromkeys(variables)
        ]
        for resolved_acknowledgement in resolved_acknowledgements:
            store.acknowledgements.add_acknowledgement(resolved_acknowledgement)
        store.update_lapsed_waivers(acknowledgement.model)
    return resolved_acknowledgements


def _validate_fields(workspace: Workspace, acknowledgement: Acknowledgement) -> None:
    period = acknowledgement.period
    waived_until = acknowledgement.waived_until
    if not (acknowledgement.owner.strip() and acknowledgement.note.strip()):
        raise ConfigError("command.ack_owner_and_note_required")
    if bool(waived_until) != bool(acknowledgement.approved_by):
        raise ConfigError("command.ack_incomplete_waiver")
    if frequency := workspace.get_frequencies().get(acknowledgement.model):
        for period_argument in filter(None, (period, waived_until)):
            frequency.validate_period(period_argument, acknowledgement.model)
    if waived_until and waived_until < period:
        raise ConfigError("command.ack_waiver_ends_before_alert", waived_until=waived_until, period=period)


def _resolve_acknowledgement(
    store: HistoryStore, report: ModelPeriodReport, acknowledgement: Acknowledgement
) -> Acknowledgement:
    """Return `acknowledgement` with the alerts that it waives. Raise ConfigError if it refers to no alert."""
    alerts = build_alerts(report)
    matching_alerts = [alert for alert in alerts if acknowledgement.applies_to(alert.segment, alert.variable)]
    if not matching_alerts and not _refers_to_earlier_alert(store, report, acknowledgement):
        raise _build_unknown_alert_error(acknowledgement, alerts)
    if not acknowledgement.waived_until:
        return acknowledgement
    if not matching_alerts:
        raise ConfigError("command.ack_superseded_alert")
    # A segment alert that only repeats an overall alert is not reportable. The overall alert's waiver covers it.
    waived_alerts = [
        build_waived_alert(report, alert)
        for alert in matching_alerts
        if alert.status.is_breach and (acknowledgement.segment or alert.is_reportable)
    ]
    if not waived_alerts:
        raise ConfigError("command.ack_status_not_waivable")
    return replace(acknowledgement, waived_alerts=waived_alerts)


def _build_unknown_alert_error(acknowledgement: Acknowledgement, alerts: Sequence[Alert]) -> ConfigError:
    model = acknowledgement.model
    period = acknowledgement.period
    subjects = [_format_subject(alert) for alert in alerts[:_MAX_LISTED_ALERTS]] or [
        ErrorMessage("command.ack_no_alerts")
    ]
    listed_alerts = reduce(
        lambda first, second: ErrorMessage("command.list_items", first=first, second=second), subjects
    )
    if variable := acknowledgement.variable:
        return ConfigError(
            "command.ack_unknown_variable_alert", model=model, variable=variable, period=period, alerts=listed_alerts
        )
    return ConfigError("command.ack_unknown_alert", model=model, period=period, alerts=listed_alerts)


def _format_subject(alert: Alert) -> str:
    subject = alert.variable or ErrorMessage("command.ack_model_subject")
    if alert.segment:
        return ErrorMessage("command.ack_segment_subject", subject=subject, segment=alert.segment)
    return subject


def _refers_to_earlier_alert(store: HistoryStore, report: ModelPeriodReport, acknowledgement: Acknowledgement) -> bool:
    """Return whether `acknowledgement` closes an existing action, or matches an alert in any revision of the period."""
    if acknowledgement.closes_actions:
        acknowledged_subjects = {_AlertSubject(record.segment, record.variable) for record in report.acknowledgements}
        if _AlertSubject(acknowledgement.segment, acknowledgement.variable) in acknowledged_subjects:
            return True
    return any(
        acknowledgement.applies_to(subject.segment, subject.variable) for subject in _iter_alert_subjects(store, report)
    )


def _iter_alert_subjects(store: HistoryStore, report: ModelPeriodReport) -> Iterator[_AlertSubject]:
    """Yield the subject of each alert in the period, including those in superseded revisions."""
    for run in store.runs.list_revisions(report.model, report.period):
        if run.alarms or run.status.is_unmeasured:
            yield _AlertSubject()
        if not run.is_measured:
            continue
        for result in store.runs.list_results(run):
            if result.status.is_alerting:
                yield _AlertSubject(result.segment, result.variable)
    for cohort in store.cohorts.list_cohorts_evaluated_in(report.model, report.period):
        for performance in store.cohorts.list_results(cohort):
            if performance.status.is_alerting:
                yield _AlertSubject(performance.segment, cohort.outcome)
