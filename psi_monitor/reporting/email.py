"""Builds the notification for one recipient: an email with inline charts, or a chat message."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from psi_monitor.alerts.alert import Alert
from psi_monitor.alerts.notification_content import (
    NOTICE_COHORT_RECOUNTED,
    NOTICE_CONFIG_CHANGED,
    NOTICE_PROVISIONAL,
    NOTICE_RERUN_FAILED,
    NOTICE_SKIPPED_PERIODS,
    NotificationContent,
)
from psi_monitor.checks.registry import CHECKS
from psi_monitor.domain.periods import Period
from psi_monitor.records.notifications import EmailBody, NotifiedItem
from psi_monitor.reporting.charts import Chart, render_png
from psi_monitor.reporting.fallback import format_subject_line
from psi_monitor.reporting.names import get_page_path
from psi_monitor.reporting.rendering import TemplateRenderer
from psi_monitor.reporting.text.catalog import MessageCatalog, truncate_text
from psi_monitor.reporting.text.footnotes import format_change_notes, format_recount_notes, format_skipped_periods_note
from psi_monitor.reporting.text.summaries import SummaryBuilder
from psi_monitor.reporting.view_models.model import ModelView

# Gmail clips messages at about 102 KB.
MAX_EMAIL_HTML_BYTES = 78_000
_MAX_CHARTS = 3
_MAX_CHAT_MODELS = 5
_MAX_NAME_LENGTH = 60
_MAX_NAME_LIST_LENGTH = 600


@dataclass(frozen=True)
class _ContentLimits:
    """How many models get a detailed card in an email, and how many of the remaining models are listed by name."""

    max_cards: int
    max_model_names: int


_TEXT_LIMITS = _ContentLimits(max_cards=50, max_model_names=1000)
# Tried in order, until the HTML fits in MAX_EMAIL_HTML_BYTES.
_HTML_LIMITS = (
    _ContentLimits(max_cards=12, max_model_names=200),
    _ContentLimits(max_cards=6, max_model_names=200),
    _ContentLimits(max_cards=3, max_model_names=100),
    _ContentLimits(max_cards=_MAX_CHARTS, max_model_names=10),
    _ContentLimits(max_cards=1, max_model_names=0),
)

# The model, the segment, and either the variable or, for a model-level alert, the alarms.
type _SubjectKey = tuple[str, str | None, str | tuple[str, ...]]
type _ItemsBySubject = dict[_SubjectKey, NotifiedItem]


class InlineChart(NamedTuple):
    content_id: str
    chart: Chart
    subject_label: str


@dataclass(frozen=True)
class EmailBuilder:
    """The notification of one period. `report_html` is the single-file report to attach, if any."""

    renderer: TemplateRenderer
    period: Period
    views: list[ModelView]
    content: NotificationContent
    report_html: str | None = None
    is_for_operator: bool = False
    reports_url: str | None = None

    @property
    def catalog(self) -> MessageCatalog:
        return self.renderer.catalog.bind_frequency(self.period)

    @property
    def summary_builder(self) -> SummaryBuilder:
        return self.renderer.summary_builder.bind_frequency(self.period)

    @cached_property
    def _views_by_name(self) -> dict[str, ModelView]:
        return {view.name: view for view in self.views}

    @cached_property
    def model_alerts(self) -> list[tuple[ModelView, list[Alert]]]:
        """Each alerting model with its alerts. Models whose alerts are all waived come last."""
        alerts_by_model = defaultdict(list)
        for alert in self.content.alerts:
            alerts_by_model[alert.model].append(alert)
        alerting_views = [view for view in self.views if view.name in alerts_by_model]
        alerting_views.sort(key=lambda view: all(alert.waiver for alert in alerts_by_model[view.name]))
        return [(view, alerts_by_model[view.name]) for view in alerting_views]

    @property
    def report_url(self) -> str | None:
        if not self.reports_url:
            return None
        return f"{self.reports_url.rstrip('/')}/{get_page_path(self.period)}"

    @property
    def attachment_name(self) -> str:
        return f"psi-report-{self.period}.html"

    @property
    def subject(self) -> str:
        return format_subject_line(self.catalog, self.period, self.content, self.headline)

    @cached_property
    def headline(self) -> str:
        """The most severe unwaived alert, and the number of other alerting models."""
        catalog = self.catalog
        active_alerts = [alert for _, alerts in self.model_alerts for alert in alerts if not alert.waiver]
        if not active_alerts:
            return catalog(self._get_no_alert_headline_key())

        # Unmeasured statuses have the highest severity, but must not displace a breach from the headline.
        breaches = [alert for alert in active_alerts if alert.status.is_breach]
        primary_alert = max(breaches or active_alerts, key=lambda alert: alert.status.severity)
        headline = self._format_status_clause(primary_alert) + self._format_headline_detail(primary_alert)
        mentioned_models = {primary_alert.model}

        unmeasured_alert = next((alert for alert in active_alerts if alert.status.is_unmeasured), None)
        if breaches and unmeasured_alert:
            label = unmeasured_alert.variable if unmeasured_alert.model in mentioned_models else None
            headline += catalog("clause_separator") + self._format_status_clause(unmeasured_alert, label)
            mentioned_models.add(unmeasured_alert.model)

        other_models = {alert.model for alert in active_alerts} - mentioned_models
        if other_models:
            headline += catalog.format_plural("headline_more", len(other_models))
        return headline

    def _get_no_alert_headline_key(self) -> str:
        if self.content.new_change_ids:
            return "headline_changed"
        for notice_kind in (NOTICE_RERUN_FAILED, NOTICE_SKIPPED_PERIODS, NOTICE_COHORT_RECOUNTED):
            if self.content.has_notice(notice_kind):
                return f"headline_{notice_kind}"
        if self.model_alerts:
            return "headline_accepted"
        return "headline_clear_so_far" if self.content.has_notice(NOTICE_PROVISIONAL) else "headline_clear"

    def _format_status_clause(self, alert: Alert, label: str | None = None) -> str:
        """Format the status of `alert` after `label`, which defaults to the model's name."""
        catalog = self.catalog
        name = truncate_text(label or alert.model, _MAX_NAME_LENGTH)
        return catalog("headline", model=name, status=catalog(f"word_{alert.status}"))

    def _format_headline_detail(self, alert: Alert) -> str:
        """Format the subject of `alert` with its PSI or, for a cohort, with its alarms."""
        catalog = self.catalog
        subject = truncate_text(self.summary_builder.format_subject(alert.segment, alert.variable), _MAX_NAME_LENGTH)
        if alert.result and alert.psi is not None:
            psi = self._views_by_name[alert.model].format_psi(alert.result.effective_psi)
            return catalog("headline_detail", variable=subject, psi=psi)
        if alert.cohort and alert.alarms:
            detail = catalog("labelled", label=subject, text=catalog.format_alarms(alert.alarms))
            return catalog("named_values", values=detail)
        return ""

    @cached_property
    def status_change_lines(self) -> list[str]:
        """One line for each difference from the recipient's previous notification of this period."""
        if self.content.previous_items is None:
            return []
        lines = []
        was_provisional = any(NOTICE_PROVISIONAL in item.alarms for item in self.content.previous_items)
        if was_provisional and not self.content.has_notice(NOTICE_PROVISIONAL):
            lines.append(self.catalog("month_closed"))

        previous_items = _index_by_subject(self.content.previous_items)
        # A segment's alert stops being reportable once the overall population reaches the same status. It has not
        # cleared, so it stays among the current items.
        alerting_items = _index_by_subject([alert.to_notified_item() for alert in self.content.alerts])
        current_items = {key: item for key, item in alerting_items.items() if key in previous_items}
        current_items |= _index_by_subject(self.content.notified_items)

        for key, item in _find_changed_items(previous_items, current_items).items():
            line = self.catalog(
                "change",
                model=item.model,
                subject=self.summary_builder.format_subject(item.segment, item.variable),
                before=self._format_item_status(_get_effective_item(previous_items, key, item.model)),
                now=self._format_item_status(_get_effective_item(current_items, key, item.model)),
            )
            lines.append(line)
        return lines

    def _format_item_status(self, item: NotifiedItem | None) -> str:
        catalog = self.catalog
        if item is None:
            return catalog("no_alert")
        details = []
        if item.variable and item.value is not None:
            details.append(self._views_by_name[item.model].format_psi(item.value))
        if item.alarms:
            details.append(catalog.format_alarms(item.alarms))
        text = catalog(f"word_{item.status}")
        if details:
            text += catalog("named_values", values=catalog.format_list(details))
        return text

    def build_body(self) -> EmailBody:
        attachments = {self.attachment_name: self.report_html} if self.report_html else {}
        return EmailBody(self.subject, self.render_text(), *self.render_html(), attachments)

    def render_text(self) -> str:
        return self.renderer.render_template("email.txt.j2", **self._build_context(_TEXT_LIMITS))

    def render_html(self) -> tuple[str, dict[str, bytes]]:
        """Return the HTML body, and its PNG images by Content-ID."""
        import css_inline

        inliner = css_inline.CSSInliner(link_tags="remove")
        charts = self._build_inline_charts()
        for limits in _HTML_LIMITS:
            context = self._build_context(limits)
            html = inliner.inline(self.renderer.render_template("email.html.j2", charts=charts, **context))
            if len(html.encode()) <= MAX_EMAIL_HTML_BYTES:
                break
        visible_charts = [charts[view.name] for view, _ in self.model_alerts[: limits.max_cards] if view.name in charts]
        return html, {inline_chart.content_id: render_png(inline_chart.chart) for inline_chart in visible_charts}

    def _build_inline_charts(self) -> dict[str, InlineChart]:
        """Build the charts of the first alerting models, by model name. A model with one period gets no chart."""
        charts = {}
        for number, (view, alerts) in enumerate(self.model_alerts[:_MAX_CHARTS], 1):
            if len(view.periods) <= 1:
                continue
            if inline_chart := self._build_inline_chart(f"chart{number}", view, alerts):
                charts[view.name] = inline_chart
        return charts

    def _build_inline_chart(self, content_id: str, view: ModelView, alerts: list[Alert]) -> InlineChart | None:
        """Build a chart for the first alert that can be charted. `alerts` are sorted by descending severity."""
        for alert in alerts:
            if alert.cohort and not alert.segment:
                outcome_name = alert.cohort.cohort.outcome
                outcome = next((outcome for outcome in view.outcomes if outcome.name == outcome_name), None)
                if outcome and outcome.gini_chart:
                    return InlineChart(content_id, outcome.gini_chart, outcome.name)
            elif alert.result:
                chart = view.build_result_chart(alert.result)
                if chart:
                    subject = self.summary_builder.format_subject(alert.segment, alert.variable)
                    return InlineChart(content_id, chart, subject)
        return None

    def build_chat_message(self) -> str:
        catalog = self.catalog
        lines = []
        for _, alerts in self.model_alerts[:_MAX_CHAT_MODELS]:
            # Prefer an unwaived alert, and among those a breach.
            primary_alert = min(alerts, key=lambda alert: (bool(alert.waiver), not alert.status.is_breach))
            line = self._format_status_clause(primary_alert)
            if primary_alert.waiver:
                line += catalog("named_values", values=catalog("excepted"))
            lines.append(line)

        omitted_model_count = len(self.model_alerts) - _MAX_CHAT_MODELS
        if omitted_model_count > 0:
            lines.append(catalog.format_plural("more_models", omitted_model_count))
        if not lines:
            lines.append(self.headline)
        elif self.content.new_change_ids:
            lines.append(catalog("headline_changed"))
        lines.append(self.report_url or catalog("see_report"))
        return "\n".join(lines)

    def _build_notices(self, max_count: int) -> list[str]:
        """Build the notices that apply to every model, whether or not it has a card.

        Each kind is limited to `max_count` notices, except configuration changes, whose limit is `4 * max_count`.
        """
        notices = []
        if self.content.has_notice(NOTICE_PROVISIONAL):
            notices.append(self.catalog("provisional_note"))
        notices += self._build_change_notices(4 * max_count)
        notices += self._build_recount_notices()[:max_count]
        notices += self._build_skipped_period_notices(max_count)
        return notices

    def _build_change_notices(self, max_count: int) -> list[str]:
        catalog = self.catalog
        notices = []
        for view in self.views:
            new_changes = [change for change in view.period_report.changes if change.id in self.content.new_change_ids]
            for note in format_change_notes(catalog, new_changes):
                notices.append(catalog("labelled", label=view.name, text=note))
        if len(notices) <= max_count:
            return notices
        return [*notices[:max_count], catalog.format_plural("more_changes", len(notices) - max_count)]

    def _build_recount_notices(self) -> list[str]:
        catalog = self.catalog
        return [
            catalog("labelled", label=view.name, text=note)
            for view in self.views
            for note in format_recount_notes(catalog, view)
        ]

    def _build_skipped_period_notices(self, max_count: int) -> list[str]:
        """Build one notice for each distinct gap, listing the models that share it."""
        catalog = self.catalog
        model_names_by_gap = defaultdict(list)
        for view in self.views:
            if view.skipped_periods:
                model_names_by_gap[view.skipped_periods].append(truncate_text(view.name, _MAX_NAME_LENGTH))
        notices = []
        for gap, model_names in list(model_names_by_gap.items())[:max_count]:
            label = truncate_text(catalog.format_list(model_names), _MAX_NAME_LIST_LENGTH)
            notices.append(catalog("labelled", label=label, text=format_skipped_periods_note(catalog, gap)))
        return notices

    def _build_context(self, limits: _ContentLimits) -> dict[str, Any]:
        """Build the variables of the email templates."""
        max_notes = 2 * limits.max_cards
        max_table_rows = max(limits.max_cards, limits.max_model_names // 5)
        cards = self.model_alerts[: limits.max_cards]
        card_model_names = {view.name for view, _ in cards}
        other_views = [view for view in self.views if view.name not in card_model_names]

        other_names_by_status = defaultdict(list)
        for view in other_views[: limits.max_model_names]:
            other_names_by_status[view.status].append(truncate_text(view.name, _MAX_NAME_LENGTH))
        incident_views = []
        if self.is_for_operator:
            incident_views = [view for view in self.views if view.period_report.incidents]

        return {
            "email": self,
            "period": self.period,
            "status_counts": Counter(view.status for view in self.views),
            "cards": cards,
            "omitted_card_count": len(self.model_alerts) - len(cards),
            "other_names_by_status": other_names_by_status,
            "omitted_name_count": len(other_views[limits.max_model_names :]),
            "notices": self._build_notices(max_notes),
            "changes": self.status_change_lines[:max_notes],
            "omitted_change_count": len(self.status_change_lines[max_notes:]),
            "incident_models": incident_views[: limits.max_cards],
            "alerting_models": [view for view, _ in self.model_alerts[:max_table_rows]],
            "overdue_models": [view for view in other_views if view.overdue_acknowledgements][:max_notes],
            "overdue_count": sum(len(view.overdue_acknowledgements) for view in self.views),
        }


def _index_by_subject(items: list[NotifiedItem]) -> _ItemsBySubject:
    """Index `items` by subject, without the provisional and configuration change notices.

    A model can have several model-level alerts, so their alarms are part of the key.
    """
    return {
        (item.model, item.segment, item.variable or item.alarms): item
        for item in items
        if NOTICE_PROVISIONAL not in item.alarms and NOTICE_CONFIG_CHANGED not in item.alarms
    }


def _get_run_status_key(model: str) -> _SubjectKey:
    """Return the key of the item that reports a run's status, such as `FAILED`. It has no variable and no alarms."""
    return model, None, ()


def _find_changed_items(previous_items: _ItemsBySubject, current_items: _ItemsBySubject) -> _ItemsBySubject:
    all_items = current_items | previous_items
    models_with_model_level_alarms = {
        item.model for item in all_items.values() if not item.variable and CHECKS.keys() & item.alarms
    }
    changed_items = {}
    for key, item in all_items.items():
        if previous_items.get(key) == current_items.get(key):
            continue
        # Skip an added or removed run status if the model also has a model-level alarm. The alarm's line already
        # shows the run status as its previous or its current value.
        is_added_or_removed = key not in previous_items or key not in current_items
        if (
            key == _get_run_status_key(item.model)
            and is_added_or_removed
            and item.model in models_with_model_level_alarms
        ):
            continue
        changed_items[key] = item
    return changed_items


def _get_effective_item(items: _ItemsBySubject, key: _SubjectKey, model: str) -> NotifiedItem | None:
    """Return the item at `key`, or else the run status item of `model` if the run was not measured.

    Without this fallback, the subjects of an unmeasured model would be shown as having no alert.
    """
    if key in items:
        return items[key]
    run_item = items.get(_get_run_status_key(model))
    if run_item and run_item.status.is_unmeasured:
        return run_item
    return None
