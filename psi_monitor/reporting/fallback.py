"""Builds plain status messages without templates, for use when a template or a custom message fails."""

from collections.abc import Sequence
from html import escape

from psi_monitor.alerts.notification_content import NOTICE_PROVISIONAL, NotificationContent
from psi_monitor.domain.periods import Period
from psi_monitor.records.notifications import EmailBody, OutboxMessage
from psi_monitor.reporting.text.catalog import MessageCatalog, truncate_text
from psi_monitor.reporting.text.footnotes import format_change_notes, format_skipped_periods_note
from psi_monitor.reporting.view_models.model import ModelView

_MAX_ALERTS_PER_MODEL = 5
_MAX_NAME_LENGTH = 60


def format_subject_line(catalog: MessageCatalog, period: Period, content: NotificationContent, headline: str) -> str:
    period_name = catalog.format_period(period)
    if content.has_notice(NOTICE_PROVISIONAL):
        period_name = catalog("provisional_month", month=period_name)
    key = "subject" if content.previous_items is None else "subject_update"
    return catalog(key, month=period_name, headline=headline)


def build_fallback_mail(
    catalog: MessageCatalog, period: Period, views: Sequence[ModelView], content: NotificationContent
) -> EmailBody:
    """Build a text-only email. `views` must be sorted by descending severity."""
    worst_view = next(view for view in views if view.period_report.run or view.removal_change)
    model_name = truncate_text(worst_view.name, _MAX_NAME_LENGTH)
    headline = catalog("headline", model=model_name, status=catalog(f"word_{worst_view.status}"))
    subject = format_subject_line(catalog, period, content, headline)
    return EmailBody(subject, _format_statuses(catalog, period, views))


def build_fallback_page(catalog: MessageCatalog, period: Period, views: Sequence[ModelView]) -> str:
    """Build a plain page to replace one that failed to render, so that an earlier revision does not stay published."""
    text = escape(_format_statuses(catalog, period, views))
    return f'<!DOCTYPE html>\n<meta charset="utf-8">\n<pre style="white-space:pre-wrap">{text}</pre>\n'


def build_rejection_mail(catalog: MessageCatalog, rejected_message: OutboxMessage, cause: str) -> EmailBody:
    placeholders = {"recipient": rejected_message.recipient, "month": catalog.format_period(rejected_message.period)}
    return EmailBody(catalog("subject_refused", **placeholders), catalog("mail_refused", cause=cause, **placeholders))


def _format_statuses(catalog: MessageCatalog, period: Period, views: Sequence[ModelView]) -> str:
    catalog = catalog.bind_frequency(period)
    lines = [f"{catalog('title')} · {catalog.format_period(period)}", catalog("plain_note"), ""]
    for view in views:
        lines.append(catalog("labelled", label=view.name, text=catalog(view.status)))
        lines += [f"- {note}" for note in _format_model_notes(catalog, view)]
    return "\n".join(lines)


def _format_model_notes(catalog: MessageCatalog, view: ModelView) -> list[str]:
    notes = []
    for alert in view.alerts[:_MAX_ALERTS_PER_MODEL]:
        parts = [alert.variable, alert.segment, catalog(f"word_{alert.status}"), catalog.format_alarms(alert.alarms)]
        notes.append(catalog.format_list([part for part in parts if part]))
    notes += format_change_notes(catalog, view.period_report.changes)
    if view.is_provisional:
        notes.append(catalog("provisional_note"))
    if view.skipped_periods:
        notes.append(format_skipped_periods_note(catalog, view.skipped_periods))
    return notes
