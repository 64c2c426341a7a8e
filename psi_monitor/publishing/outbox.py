"""Fills the outbox. Call each function inside a write transaction."""

from dataclasses import replace

from psi_monitor.domain.periods import Period
from psi_monitor.history.store import HistoryStore
from psi_monitor.notifications.mail import MailRejectedError
from psi_monitor.notifications.routing import build_subscriptions, index_subscriptions
from psi_monitor.publishing.context import PublishingContext
from psi_monitor.publishing.drafts import NotificationDraft, build_draft, filter_subscribed_views, generate_drafts
from psi_monitor.publishing.messages import MESSAGE_VARIANTS, MessageRenderer
from psi_monitor.publishing.views import build_period_views
from psi_monitor.records.notifications import OutboxMessage, PendingNotification
from psi_monitor.reporting.view_models.model import ModelView


def enqueue_notifications(
    context: PublishingContext,
    store: HistoryStore,
    period: Period,
    views: list[ModelView],
    notifications: list[PendingNotification],
) -> None:
    """Enqueue the messages that `notifications` require, and mark the notifications as no longer pending."""
    renderer = MessageRenderer(context)
    for draft in generate_drafts(context.workspace.config, store, period, views, notifications):
        _enqueue_message(store, draft, renderer.render_message(draft))
    store.outbox.upsert_notifications(notifications, is_pending=False)


def enqueue_follow_up(
    context: PublishingContext, store: HistoryStore, rejected_message: OutboxMessage, rejection: MailRejectedError
) -> None:
    """Enqueue the next smaller variant of `rejected_message`, or else a notice to the operators."""
    if rejected_message.rejected_message_id or store.outbox.has_follow_up(rejected_message):
        return
    if rejection.is_content_rejection and rejected_message.variant != "plain":
        _enqueue_fallback_message(context, store, rejected_message)
    elif rejection.is_permanent:
        _enqueue_rejection_notices(context, store, rejected_message, rejection.message)


def _enqueue_fallback_message(context: PublishingContext, store: HistoryStore, rejected_message: OutboxMessage) -> None:
    """Enqueue the next smaller variant of `rejected_message`, rendered from the current results."""
    workspace = context.workspace
    period = rejected_message.period
    subscription = index_subscriptions(workspace.config)[rejected_message.channel, rejected_message.recipient]
    period_views = build_period_views(workspace, store, period)
    views = filter_subscribed_views(workspace.config, store, subscription, period_views)
    if not any(view.name in rejected_message.models for view in views):
        # The message belongs to another configuration that shares the history.
        return
    delivered_items = store.outbox.get_last_notified_items(
        period, *subscription.recipient_key, rejected_message.models, delivered_only=True
    )
    draft = build_draft(period, subscription, views, delivered_items)
    # Delivery of the original message cancels the fallbacks that refer to it. Set the reference only if both have the
    # same items, because a restatement may have changed the alerts in `draft`.
    original_message_id = None
    if draft.content.notified_items == rejected_message.notified_items:
        original_message_id = rejected_message.fallback_for_message_id or rejected_message.id
    smaller_variant = MESSAGE_VARIANTS[MESSAGE_VARIANTS.index(rejected_message.variant) + 1]
    message = MessageRenderer(context).render_message(draft, smaller_variant)
    _enqueue_message(store, draft, replace(message, fallback_for_message_id=original_message_id))


def _enqueue_rejection_notices(
    context: PublishingContext, store: HistoryStore, rejected_message: OutboxMessage, reason: str
) -> None:
    """Enqueue a notice of the rejection for each operator except the recipient of `rejected_message`."""
    renderer = MessageRenderer(context)
    rejected_recipient_key = (rejected_message.channel, rejected_message.recipient)
    for subscription in build_subscriptions(context.workspace.config):
        if subscription.is_operator and subscription.recipient_key != rejected_recipient_key:
            store.outbox.add_message(renderer.render_rejection_notice(subscription, rejected_message, reason))


def _enqueue_message(store: HistoryStore, draft: NotificationDraft, message: OutboxMessage) -> None:
    store.outbox.add_message(message)
    # Record a notification for every model in the message, so that a restatement of any of them sends a correction.
    notifications = [
        draft.subscription.build_pending_notification(view.name, draft.period, from_sending_run=False)
        for view in draft.views
        if view.period_report.run
    ]
    store.outbox.upsert_notifications(notifications, is_pending=False)
