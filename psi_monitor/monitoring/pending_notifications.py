"""Decides which recipients have a notification pending for a model's period."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from psi_monitor.config.schema import Config
from psi_monitor.domain.periods import Period
from psi_monitor.domain.status import Status
from psi_monitor.history.store import HistoryStore
from psi_monitor.notifications.routing import Subscription, build_subscriptions, index_subscriptions
from psi_monitor.records.notifications import NotificationChannel, PendingNotification


class SendMode(Enum):
    """The effect of a run on notifications. A run in mode SEND is called a sending run."""

    SEND = auto()
    # Sends nothing, but leaves pending the alerts that a sending run would have sent.
    CATCH_UP = auto()
    NO_SEND = auto()

    @classmethod
    def from_flag(cls, *, send: bool | None) -> SendMode:
        if send is None:
            return cls.CATCH_UP
        return cls.SEND if send else cls.NO_SEND


@dataclass
class PendingNotificationBatch:
    """The pending notifications of one configuration.

    `rerouted_notifications` are addressed to recipients who are no longer subscribed. `pending_notifications` includes
    their replacements, which are addressed to the current subscribers.
    """

    pending_notifications: list[PendingNotification] = field(default_factory=list)
    rerouted_notifications: list[PendingNotification] = field(default_factory=list)

    def get_periods(self) -> list[Period]:
        return sorted({notification.period for notification in self.pending_notifications})

    def filter_by_period(self, period: Period) -> list[PendingNotification]:
        return [notification for notification in self.pending_notifications if notification.period == period]


def add_pending_notifications(
    config: Config,
    store: HistoryStore,
    model_name: str,
    period: Period,
    send_mode: SendMode,
    *,
    is_new_revision: bool = False,
) -> None:
    """Add a pending notification for each of the model's subscribers, if `send_mode` requires it.

    Call in the transaction that stores the results, so that a crash cannot store results without their notifications.
    """
    if send_mode is SendMode.NO_SEND:
        return
    is_sending_run = send_mode is SendMode.SEND
    if not is_sending_run and not _is_missed_period(store, model_name, period, is_new_revision=is_new_revision):
        return
    notifications = [
        subscription.build_pending_notification(model_name, period, from_sending_run=is_sending_run)
        for subscription in build_subscriptions(config)
        if model_name in subscription.min_level_by_model
    ]
    store.outbox.upsert_notifications(notifications, is_pending=True)
    store.inventory.assign_notification_period(model_name, period)


def _is_missed_period(store: HistoryStore, model_name: str, period: Period, *, is_new_revision: bool) -> bool:
    """Return whether `period` follows the model's last sending run, or fills a gap between two sending runs."""
    sending_periods = store.outbox.list_sending_periods(model_name)
    if not sending_periods or period in sending_periods:
        return False
    return period > max(sending_periods) or (is_new_revision and period > min(sending_periods))


def get_pending_notifications(config: Config, store: HistoryStore) -> PendingNotificationBatch:
    """Return the pending notifications of `config`, excluding other configurations that share the history."""
    subscriptions = index_subscriptions(config)
    configured_models = {model.name for model in config.models}
    batch = PendingNotificationBatch()
    undeliverable_notifications: list[tuple[PendingNotification, Status]] = []
    for notification in store.outbox.list_pending_notifications():
        subscription = subscriptions.get((notification.channel, notification.recipient))
        if subscription and (
            notification.model in subscription.min_level_by_model or _reports_model_removal(store, notification)
        ):
            batch.pending_notifications.append(notification)
        elif notification.model in configured_models:
            undeliverable_notifications.append((notification, _load_period_status(store, notification)))
    undeliverable_notifications += _find_unreported_alerts(store, set(subscriptions))

    for notification, status in undeliverable_notifications:
        replacements = [
            replace(notification, channel=channel, recipient=recipient)
            for (channel, recipient), subscription in subscriptions.items()
            if _is_subscribed(subscription, notification.model, status)
            or (subscription.includes_all_models and _reports_model_removal(store, notification))
        ]
        if replacements:
            batch.pending_notifications += replacements
            batch.rerouted_notifications.append(notification)
    return batch


def reroute_notifications(config: Config, store: HistoryStore) -> PendingNotificationBatch:
    """Store and return the result of `get_pending_notifications`, so that each notification is rerouted once."""
    batch = get_pending_notifications(config, store)
    if batch.rerouted_notifications:
        store.outbox.delete_notifications(batch.rerouted_notifications)
        store.outbox.upsert_notifications(batch.pending_notifications, is_pending=True)
    return batch


def _load_period_status(store: HistoryStore, notification: PendingNotification) -> Status:
    summaries = store.reports.load_period_summaries(notification.model, notification.period.frequency)
    summary = summaries.get(notification.period)
    return summary.status if summary else Status.STABLE


def _is_subscribed(subscription: Subscription, model_name: str, status: Status) -> bool:
    if model_name not in subscription.min_level_by_model:
        return False
    severity = status.severity
    if severity < Status.WATCH.severity:
        # A notification without an alert is a notice, such as a configuration change. Treating it as critical routes
        # it to every recipient except the operators.
        severity = Status.CRITICAL.severity
    return severity >= subscription.min_level_by_model[model_name].severity


def _reports_model_removal(store: HistoryStore, notification: PendingNotification) -> bool:
    changes = store.inventory.list_changes(notification.model, notification.period)
    return any(change.is_model_removal for change in changes)


def _find_unreported_alerts(
    store: HistoryStore, recipient_keys: set[tuple[NotificationChannel, str]]
) -> Iterator[tuple[PendingNotification, Status]]:
    """Yield the alerts that are queued for a recipient outside `recipient_keys`, and that no recipient has received."""
    for message in store.outbox.list_pending_messages():
        if (message.channel, message.recipient) in recipient_keys:
            continue
        notifications_by_model = {
            notification.model: notification for notification in store.outbox.list_notifications(message)
        }
        if not notifications_by_model:
            continue
        undelivered_items = set(message.notified_items) - store.outbox.list_delivered_items(message.period)
        for item in undelivered_items:
            if item.model in notifications_by_model:
                yield notifications_by_model[item.model], item.status
