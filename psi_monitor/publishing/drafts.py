"""Decides which recipients need a message for a period, and each message's content. Renders and stores nothing."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from psi_monitor.alerts.notification_content import NotificationContent
from psi_monitor.config.schema import Config
from psi_monitor.domain.periods import Period
from psi_monitor.history.store import HistoryStore
from psi_monitor.monitoring.pending_notifications import get_pending_notifications
from psi_monitor.notifications.routing import (
    Subscription,
    build_notification_content,
    index_subscriptions,
    should_send_notification,
)
from psi_monitor.publishing.views import build_period_views
from psi_monitor.records.notifications import NotifiedItem, PendingNotification
from psi_monitor.reporting.view_models.model import ModelView
from psi_monitor.workspace import Workspace


@dataclass(frozen=True)
class NotificationDraft:
    """A message before it is rendered. `views` has a view of each model that the recipient subscribes to."""

    period: Period
    subscription: Subscription
    views: list[ModelView]
    content: NotificationContent


def build_draft(
    period: Period, subscription: Subscription, views: list[ModelView], notified_items: list[NotifiedItem] | None
) -> NotificationDraft:
    """Build a draft.

    `notified_items` are the items in the recipient's previous message for `period`, or None if there was no message.
    """
    reports = [view.period_report for view in views]
    alerts_by_model = {view.name: view.alerts for view in views}
    content = build_notification_content(subscription, reports, alerts_by_model, notified_items)
    return NotificationDraft(period, subscription, views, content)


def generate_drafts(
    config: Config,
    store: HistoryStore,
    period: Period,
    views: list[ModelView],
    notifications: list[PendingNotification],
) -> Iterator[NotificationDraft]:
    """Yield a draft for each recipient of `notifications` who needs a message."""
    notifications_by_recipient = defaultdict(list)
    for notification in notifications:
        notifications_by_recipient[notification.channel, notification.recipient].append(notification)
    for recipient_key, subscription in index_subscriptions(config).items():
        recipient_notifications = notifications_by_recipient[recipient_key]
        subscribed_views = filter_subscribed_views(config, store, subscription, views)
        subscribed_models = {view.name for view in subscribed_views}
        pending_models = {notification.model for notification in recipient_notifications} & subscribed_models
        if not pending_models:
            continue
        if not any(notification.from_sending_run for notification in recipient_notifications):
            subscription = replace(subscription, receives_all_clear=False)
        notified_items = store.outbox.get_last_notified_items(period, *recipient_key, subscribed_models)
        draft = build_draft(period, subscription, subscribed_views, notified_items)
        reports = [view.period_report for view in subscribed_views]
        if should_send_notification(draft.content, subscription, reports, pending_models):
            yield draft


def filter_subscribed_views(
    config: Config, store: HistoryStore, subscription: Subscription, views: list[ModelView]
) -> list[ModelView]:
    """Return the views of the recipient's models.

    A model that was just removed from the configuration has no subscribers, so its previous recipients are used.
    """
    configured_models = {model.name for model in config.models}
    subscribed_views = []
    for view in views:
        is_removed = view.removal_change and view.name not in configured_models
        is_previous_recipient = is_removed and subscription.recipient_key in store.outbox.list_recipients(view.name)
        if view.name in subscription.min_level_by_model or is_previous_recipient:
            subscribed_views.append(view)
    return subscribed_views


def list_pending_message_models(workspace: Workspace, store: HistoryStore) -> list[Collection[str]]:
    """Return the model names of each undelivered message, including the messages that are not enqueued yet."""
    subscriptions = index_subscriptions(workspace.config)
    # A message, its fallbacks and a newer draft for the same period and recipient share a key, and count once.
    models_by_message: dict[object, Collection[str]] = {}
    for message in store.outbox.list_pending_messages():
        recipient_key = (message.channel, message.recipient)
        if recipient_key in subscriptions:
            models_by_message[message.period, recipient_key, message.rejected_message_id] = message.models
    batch = get_pending_notifications(workspace.config, store)
    for period in batch.get_periods():
        views = build_period_views(workspace, store, period)
        for draft in generate_drafts(workspace.config, store, period, views, batch.filter_by_period(period)):
            model_names = [view.name for view in draft.views]
            models_by_message[period, draft.subscription.recipient_key, None] = model_names
    return list(models_by_message.values())
