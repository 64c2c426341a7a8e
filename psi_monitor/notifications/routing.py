"""Determines each recipient's subscription, the content of their notification, and whether to send it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from psi_monitor.alerts.alert import Alert
from psi_monitor.alerts.detection import format_cohort_name
from psi_monitor.alerts.notification_content import (
    NOTICE_COHORT_RECOUNTED,
    NOTICE_CONFIG_CHANGED,
    NOTICE_PROVISIONAL,
    NOTICE_RERUN_FAILED,
    NOTICE_SKIPPED_PERIODS,
    NotificationContent,
    meets_notification_level,
)
from psi_monitor.alerts.timeline import find_cleared_cohorts, find_skipped_periods
from psi_monitor.config.schema import Config, EmailSettings
from psi_monitor.domain.periods import Period
from psi_monitor.domain.status import Status
from psi_monitor.records.notifications import NotificationChannel, NotifiedItem, PendingNotification
from psi_monitor.records.reports import ModelPeriodReport

_FAILURES_ONLY_LEVEL = Status.NO_DATA
# The level for a model that the subscription does not list, such as one that was removed from the configuration.
_DEFAULT_LEVEL = Status.WATCH


@dataclass(frozen=True)
class Subscription:
    """The models that one recipient is notified about, each with the minimum status that is reported."""

    channel: NotificationChannel
    recipient: str
    min_level_by_model: dict[str, Status] = field(default_factory=dict)
    is_operator: bool = False
    receives_all_clear: bool = False
    # Whether the subscription also covers models that have been removed from the configuration.
    includes_all_models: bool = False

    @property
    def recipient_key(self) -> tuple[NotificationChannel, str]:
        """The key that identifies the recipient in the history database."""
        return self.channel, self.recipient.lower()

    def build_pending_notification(
        self, model: str, period: Period, *, from_sending_run: bool = True
    ) -> PendingNotification:
        return PendingNotification(model, period, *self.recipient_key, from_sending_run=from_sending_run)


def build_subscriptions(config: Config) -> list[Subscription]:
    """Return the email subscriptions, followed by the chat subscriptions."""
    subscriptions = _build_email_subscriptions(config, config.email) if config.email else []
    all_model_names = [model.name for model in config.models]
    for chat in config.chat:
        min_level_by_model = dict.fromkeys(chat.models or all_model_names, Status(chat.level))
        subscriptions.append(Subscription("chat", chat.name, min_level_by_model, includes_all_models=not chat.models))
    return subscriptions


def index_subscriptions(config: Config) -> dict[tuple[NotificationChannel, str], Subscription]:
    """Return the subscriptions by `recipient_key`."""
    return {subscription.recipient_key: subscription for subscription in build_subscriptions(config)}


def build_notification_content(
    subscription: Subscription,
    reports: Sequence[ModelPeriodReport],
    alerts_by_model: Mapping[str, Sequence[Alert]],
    previous_items: Sequence[NotifiedItem] | None,
) -> NotificationContent:
    """Select the alerts and notices for `subscription`.

    `previous_items` are the items of the recipient's last message for this period, or None if there was none.
    """
    min_level_by_model = {
        report.model: subscription.min_level_by_model.get(report.model, _DEFAULT_LEVEL) for report in reports
    }
    alerts: list[Alert] = []
    for model, min_level in min_level_by_model.items():
        alerts += [alert for alert in alerts_by_model[model] if meets_notification_level(alert, min_level)]
    items = [alert.to_notified_item() for alert in alerts if alert.is_reportable]
    for report in reports:
        items.extend(_build_notices(subscription, report, min_level_by_model[report.model]))
    if previous_items is None:
        return NotificationContent(alerts, items, None)
    return NotificationContent(alerts, items, [item for item in previous_items if item.model in min_level_by_model])


def should_send_notification(
    content: NotificationContent,
    subscription: Subscription,
    reports: Sequence[ModelPeriodReport],
    pending_models: Collection[str],
) -> bool:
    """Return whether to send `content`.

    `content` covers all subscribed models, but only the items of `pending_models` can trigger a message.
    """
    current_items = {item for item in content.notified_items if item.model in pending_models}
    triggering_items = {item for item in current_items if NOTICE_PROVISIONAL not in item.alarms}
    if content.previous_items is not None:
        previous_items = {item for item in content.previous_items if item.model in pending_models}
        added_items = triggering_items - previous_items
        removed_items = previous_items - current_items
        return bool(added_items or removed_items)

    # A waived alert is listed in any message that is sent, but does not trigger one.
    waived_items = {alert.to_notified_item() for alert in content.alerts if alert.waiver}
    if triggering_items - waived_items:
        return True
    are_runs_final = all(report.run and not report.run.is_provisional for report in reports if not report.changes)
    return subscription.receives_all_clear and are_runs_final


def _build_email_subscriptions(config: Config, email: EmailSettings) -> list[Subscription]:
    operator_addresses = {address.lower() for address in email.operators}
    all_model_addresses = {recipient.address.lower() for recipient in email.to}
    return [
        Subscription(
            "email",
            address,
            min_level_by_model,
            is_operator=address.lower() in operator_addresses,
            receives_all_clear=email.all_clear and not _is_failures_only(min_level_by_model),
            includes_all_models=address.lower() in all_model_addresses,
        )
        for address, min_level_by_model in _collect_min_levels_by_address(config, email).items()
    ]


def _collect_min_levels_by_address(config: Config, email: EmailSettings) -> dict[str, dict[str, Status]]:
    """Return the lowest level that each address has for each model.

    Addresses that differ only in case are merged, under the spelling that occurs first.
    """
    canonical_addresses: dict[str, str] = {}
    min_levels_by_address: defaultdict[str, dict[str, Status]] = defaultdict(dict)
    for model in config.models:
        address_levels = [
            (recipient.address, Status(recipient.level or email.level)) for recipient in (*email.to, *model.to)
        ]
        address_levels += [(address, _FAILURES_ONLY_LEVEL) for address in email.operators]
        for address, level in address_levels:
            canonical_address = canonical_addresses.setdefault(address.lower(), address)
            min_level_by_model = min_levels_by_address[canonical_address]
            current_level = min_level_by_model.get(model.name, level)
            min_level_by_model[model.name] = min(level, current_level, key=lambda status: status.severity)
    return min_levels_by_address


def _is_failures_only(min_level_by_model: Mapping[str, Status]) -> bool:
    return set(min_level_by_model.values()) == {_FAILURES_ONLY_LEVEL}


def _build_notices(subscription: Subscription, report: ModelPeriodReport, min_level: Status) -> Iterator[NotifiedItem]:
    """Yield the items of `report` that are not alerts."""
    model = report.model
    if gap := find_skipped_periods(report):
        skipped_period_count = gap.last_period.count_periods_since(gap.first_period) + 1
        yield NotifiedItem(model, None, None, Status.NO_DATA, (NOTICE_SKIPPED_PERIODS,), skipped_period_count)
    for cohort in find_cleared_cohorts(report, min_level):
        yield NotifiedItem(model, None, format_cohort_name(cohort), Status.STABLE, (NOTICE_COHORT_RECOUNTED,))
    if not _is_failures_only(subscription.min_level_by_model):
        for change in report.changes:
            yield NotifiedItem(model, None, None, change.last_status, (NOTICE_CONFIG_CHANGED,), change.id)
    if subscription.is_operator and report.incidents:
        yield NotifiedItem(model, None, None, Status.FAILED, (NOTICE_RERUN_FAILED,), len(report.incidents))
    if report.run and report.run.is_provisional:
        yield NotifiedItem(model, None, None, Status.INCONCLUSIVE, (NOTICE_PROVISIONAL,))
