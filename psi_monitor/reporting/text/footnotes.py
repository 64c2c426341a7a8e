"""Formats the notes under a model's status: errors, configuration changes, restatements and acknowledgements."""

from collections.abc import Callable

from psi_monitor.alerts.acknowledgements import AcknowledgementState
from psi_monitor.alerts.timeline import PeriodGap
from psi_monitor.domain.periods import Period
from psi_monitor.domain.segments import Segment
from psi_monitor.records.changes import ConfigChange
from psi_monitor.reporting.text.catalog import MessageCatalog, truncate_text
from psi_monitor.reporting.view_models.model import ModelView

_MAX_ERROR_NOTES = 5
_MAX_UNKNOWN_LABELS = 5
_MAX_SETTING_LENGTH = 120


def format_skipped_periods_note(catalog: MessageCatalog, gap: PeriodGap) -> str:
    return catalog("skipped", months=catalog.format_period_range(gap.first_period, gap.last_period))


def format_change_note(catalog: MessageCatalog, change: ConfigChange) -> str:
    placeholders = {"subject": change.subject, "status": catalog(f"word_{change.last_status}")}
    if change.is_model_removal:
        placeholders["last"] = catalog.format_period(Period(change.before))
        placeholders["first"] = catalog.format_period(Period(change.after))
    else:
        placeholders["before"] = truncate_text(change.before, _MAX_SETTING_LENGTH) or catalog("unset")
        placeholders["after"] = truncate_text(change.after, _MAX_SETTING_LENGTH) or catalog("unset")
    note = catalog(f"changed_{change.kind}", **placeholders)
    return note + _format_reason_suffix(catalog, change.reason, change.approved_by)


def _format_reason_suffix(catalog: MessageCatalog, reason: str | None, approved_by: str | None) -> str:
    if not reason:
        return ""
    key = "because_approved" if approved_by else "because"
    return catalog("sentence_separator") + catalog(key, reason=reason.rstrip(".。"), approver=approved_by)


def format_change_notes(catalog: MessageCatalog, changes: list[ConfigChange]) -> list[str]:
    unique_changes = {change.comparison_key: change for change in changes}
    return [format_change_note(catalog, change) for change in unique_changes.values()]


def format_recount_notes(catalog: MessageCatalog, view: ModelView) -> list[str]:
    """Format a note for each recounted cohort whose previous or current status is watch or worse."""
    notes = []
    for evaluated_cohort in view.period_report.reportable_cohorts:
        cohort = evaluated_cohort.cohort
        if cohort.is_newly_mature or not cohort.previous_status:
            continue
        if not (cohort.status.is_alerting or cohort.previous_status.is_alerting):
            continue
        note = catalog(
            "recounted",
            outcome=cohort.outcome,
            month=catalog.format_period(cohort.period),
            before=catalog(f"word_{cohort.previous_status}"),
            now=catalog(f"word_{cohort.status}"),
        )
        notes.append(note)
    return notes


def format_period_notes(catalog: MessageCatalog, view: ModelView) -> list[str]:
    """Format the notes on recounted cohorts, on an in-sample or provisional period, and on skipped periods."""
    notes = format_recount_notes(catalog, view)
    run = view.period_report.run
    if run and run.is_in_sample:
        notes.append(catalog("in_sample_note"))
    if view.is_provisional:
        notes.append(catalog("provisional_note"))
    if view.skipped_periods:
        notes.append(format_skipped_periods_note(catalog, view.skipped_periods))
    return notes


def format_acknowledgement_note(
    catalog: MessageCatalog, state: AcknowledgementState, format_subject: Callable[[Segment | None, str | None], str]
) -> str:
    acknowledgement = state.acknowledgement
    description = catalog(
        "response",
        month=catalog.format_period(acknowledgement.period),
        subject=format_subject(acknowledgement.segment, acknowledgement.variable),
        owner=acknowledgement.owner,
        note=acknowledgement.note,
    )
    return " · ".join([description, *format_acknowledgement_state(catalog, state)])


def format_acknowledgement_state(catalog: MessageCatalog, state: AcknowledgementState) -> list[str]:
    """Format the state of the acknowledgement's action and of its waiver, where it has them."""
    acknowledgement = state.acknowledgement
    parts = []
    if acknowledgement.closes_actions:
        parts.append(catalog("closed"))
    elif acknowledgement.due_date:
        parts.append(catalog("overdue" if state.is_overdue else "due", date=acknowledgement.due_date))
    if state.waiver_state and acknowledgement.waived_until:
        last_period = catalog.format_period(acknowledgement.waived_until)
        key = f"exception_{state.waiver_state}"
        parts.append(catalog(key, approver=acknowledgement.approved_by, month=last_period))
    return parts


def format_error_notes(catalog: MessageCatalog, view: ModelView) -> list[str]:
    """Format the errors that prevented the period, a variable or a cohort from being measured."""
    report = view.period_report
    run_errors: list[str | None] = []
    if not report.counts.is_retired:
        run_errors.append(report.counts.unmeasured_reason)
    run_errors += report.counts.errors.values()
    errors = [error for error in dict.fromkeys(run_errors) if error]
    errors += [evaluated.cohort.error for evaluated in report.reportable_cohorts if evaluated.cohort.error]
    return [
        catalog("labelled", label=catalog("cause"), text=catalog.translate_error(error))
        for error in errors[:_MAX_ERROR_NOTES]
    ]


def format_run_notes(catalog: MessageCatalog, view: ModelView) -> list[str]:
    report = view.period_report
    run = report.run
    if run is None:
        return []
    notes = format_error_notes(catalog, view) + _format_unknown_label_notes(catalog, view)
    if report.reported_status:
        restatement = catalog("restated", revision=run.revision, status=catalog(report.reported_status))
        notes.append(restatement + _format_reason_suffix(catalog, run.reason, run.approved_by))
    if report.incidents:
        notes.append(catalog("labelled", label=catalog("incident"), text=catalog.translate_error(report.incidents[-1])))
    if run.undated_row_count:
        notes.append(catalog.format_plural("undated", run.undated_row_count))
    notes += [catalog.format_notice(notice) for notice in run.notices]
    if view.cleared_variables:
        notes.append(catalog("labelled", label=catalog("cleared"), text=catalog.format_list(view.cleared_variables)))
    return notes


def _format_unknown_label_notes(catalog: MessageCatalog, view: ModelView) -> list[str]:
    notes = []
    for evaluated_cohort in view.period_report.reportable_cohorts:
        cohort = evaluated_cohort.cohort
        if not cohort.counts or not cohort.counts.unknown_label_counts:
            continue
        labels = [
            label + catalog("named_values", values=f"{row_count:,}")
            for label, row_count in cohort.counts.unknown_label_counts.items()
        ]
        label_list = catalog.format_list(labels[:_MAX_UNKNOWN_LABELS])
        notes.append(catalog("unknown_labels", outcome=cohort.outcome, labels=label_list))
    return notes
