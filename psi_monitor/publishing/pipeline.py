"""Runs the steps from stored results to delivered messages: write pages, fill the outbox, and drain it."""

from collections.abc import Collection
from dataclasses import dataclass, field

from psi_monitor.domain.periods import Period
from psi_monitor.errors import ErrorMessage
from psi_monitor.monitoring.failures import report_error
from psi_monitor.monitoring.pending_notifications import get_pending_notifications, reroute_notifications
from psi_monitor.notifications.routing import index_subscriptions
from psi_monitor.publishing.dispatch import OutboxDispatcher
from psi_monitor.publishing.outbox import enqueue_notifications
from psi_monitor.publishing.site import SitePublisher
from psi_monitor.publishing.views import build_period_views
from psi_monitor.reporting.view_models.model import ModelView


@dataclass
class DeliveryResult:
    """The result of a delivery. `sent` lists recipients, and `owed` is the number of messages that remain pending."""

    sent: list[str] = field(default_factory=list)
    owed: int = 0
    problems: list[str] = field(default_factory=list)


def publish_period(site: SitePublisher, period: Period, changed_models: Collection[str] = ()) -> list[ModelView]:
    """Write the period's pages, and enqueue the messages of its pending notifications.

    Both happen under one write lock, so that two runs cannot enqueue the same notification. The pages are written
    first. If the process crashes while writing them, the notifications are still pending, so `send` writes the
    pages again.
    """
    workspace = site.context.workspace
    with workspace.begin_write() as store:
        views = build_period_views(workspace, store, period)
        notifications = get_pending_notifications(workspace.config, store).filter_by_period(period)
        pending_models = {notification.model for notification in notifications}
        site.write_pages(store, period, views, {*changed_models, *pending_models})
        enqueue_notifications(site.context, store, period, views, notifications)
    return views


def send_pending_notifications(site: SitePublisher) -> DeliveryResult:
    """Publish every period that has pending notifications, and then drain the outbox."""
    context = site.context
    workspace = context.workspace
    with workspace.begin_write() as store:
        periods = reroute_notifications(workspace.config, store).get_periods()
    failed_period_count = 0
    for period in periods:
        try:
            publish_period(site, period)
        except Exception as error:
            # A corrupt period must not block the messages of other periods. Its notifications stay pending.
            context.problems.append(ErrorMessage("mail.enqueue_failed", period=period, cause=report_error(error)))
            failed_period_count += 1

    recipients = OutboxDispatcher(context).drain_outbox()
    subscriptions = index_subscriptions(workspace.config)
    with workspace.begin_read() as store:
        pending_messages = [
            message
            for message in store.outbox.list_pending_messages()
            if (message.channel, message.recipient) in subscriptions
        ]
    delivery_errors = [message.last_error for message in pending_messages if message.last_error]
    unique_problems = list(dict.fromkeys([*context.problems, *delivery_errors]))
    # A message and its fallbacks count as one notification.
    pending_count = len({message.fallback_for_message_id or message.id for message in pending_messages})
    return DeliveryResult(sent=recipients, owed=pending_count + failed_period_count, problems=unique_problems)
