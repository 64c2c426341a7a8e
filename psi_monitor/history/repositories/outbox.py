"""Store the transactional outbox: each recipient's notification state, and the queued and sent messages."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from psi_monitor.domain.periods import Period
from psi_monitor.history import mappers
from psi_monitor.history.tables import notification_states, outbox
from psi_monitor.records.notifications import NotifiedItem, OutboxMessage, PendingNotification

# This syntax is valid in both SQLite and PostgreSQL.
_UPSERT_NOTIFICATION_SQL = (
    "INSERT INTO monitor_dues (period, model, channel, recipient, pending, from_sending_run) "
    "VALUES (:period, :model, :channel, :recipient, :pending, :from_sending_run) "
    "ON CONFLICT (period, model, channel, recipient) DO UPDATE SET pending = excluded.pending, "
    "from_sending_run = monitor_dues.from_sending_run OR excluded.from_sending_run"
)


class OutboxRepository:
    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection

    def upsert_notifications(self, notifications: Iterable[PendingNotification], *, is_pending: bool) -> None:
        rows = [mappers.notification_to_row(notification) | {"pending": is_pending} for notification in notifications]
        if rows:
            self._connection.execute(sa.text(_UPSERT_NOTIFICATION_SQL), rows)

    def reopen_notifications(self, model: str, period: Period) -> None:
        """Mark all notifications of `model` and `period` as pending, so that their recipients get a correction."""
        self._connection.execute(
            notification_states.update().filter_by(model=model, period=period).values(pending=True)
        )

    def delete_notifications(self, notifications: Iterable[PendingNotification]) -> None:
        for notification in notifications:
            row = mappers.notification_to_row(notification)
            primary_key = {column.name: row[column.name] for column in notification_states.primary_key}
            self._connection.execute(notification_states.delete().filter_by(**primary_key))

    def list_pending_notifications(self) -> list[PendingNotification]:
        query = sa.select(notification_states).where(notification_states.c.pending)
        return [mappers.notification_from_row(row) for row in self._connection.execute(query).mappings()]

    def list_notifications(self, message: OutboxMessage) -> list[PendingNotification]:
        """List the notifications, pending or not, for the period and recipient of `message`."""
        query = sa.select(notification_states).filter_by(
            period=message.period, channel=message.channel, recipient=message.recipient
        )
        return [mappers.notification_from_row(row) for row in self._connection.execute(query).mappings()]

    def list_sending_periods(self, model: str) -> set[Period]:
        """Return the periods for which a run with sending enabled created a notification about `model`."""
        query = sa.select(notification_states.c.period).filter_by(model=model, from_sending_run=True).distinct()
        return set(self._connection.scalars(query))

    def list_delivered_items(self, period: Period) -> set[NotifiedItem]:
        query = sa.select(outbox.c.findings).where(outbox.c.period == period, outbox.c.sent_at.is_not(None))
        delivered_items: set[NotifiedItem] = set()
        for stored_items in self._connection.scalars(query):
            delivered_items.update(mappers.notified_items_from_json(stored_items))
        return delivered_items

    def list_recipients(self, model: str) -> set[tuple[str, str]]:
        """Return each (channel, recipient) that has a notification about `model` for any period."""
        query = sa.select(notification_states.c.channel, notification_states.c.recipient)
        query = query.filter_by(model=model).distinct()
        return {(channel, recipient) for channel, recipient in self._connection.execute(query)}

    def add_message(self, message: OutboxMessage) -> None:
        self._connection.execute(outbox.insert(), mappers.message_to_row(message))

    def get_last_notified_items(
        self, period: Period, channel: str, recipient: str, models: Collection[str], *, delivered_only: bool = False
    ) -> list[NotifiedItem] | None:
        """Return the items of the last message to `recipient` about any of `models`, or None if there is none.

        Queued messages are included unless `delivered_only` is set, because a crash may have prevented a delivery
        from being recorded.
        """
        query = (
            sa.select(outbox.c.models, outbox.c.findings)
            .filter_by(period=period, channel=channel, recipient=recipient, refusal_of=None)
            .order_by(outbox.c.id.desc())
        )
        if delivered_only:
            query = query.where(outbox.c.sent_at.is_not(None))
        for row in self._connection.execute(query).all():
            if _has_common_model(row.models, models):
                return mappers.notified_items_from_json(row.findings)
        return None

    def list_pending_messages(self, after_id: int = 0, limit: int | None = None) -> list[OutboxMessage]:
        """List the unsent messages that are not superseded, oldest first."""
        is_unsent = sa.and_(outbox.c.sent_at.is_(None), outbox.c.id > after_id)
        superseded_ids = self._find_superseded_ids(is_unsent)
        query = sa.select(outbox).where(is_unsent, outbox.c.id.not_in(superseded_ids))
        return self._fetch_messages(query.order_by(outbox.c.id).limit(limit))

    def _find_superseded_ids(self, condition: sa.ColumnElement[bool]) -> set[int]:
        """Return the ids of the messages that match `condition` and that a delivered message makes obsolete.

        Each message contains the complete state of its period. A delivered message therefore supersedes:
        - the earlier messages with the same period and recipient and a model in common;
        - the rejection notices about those messages, or about the delivered message itself;
        - the fallback messages that were queued for the delivered message.
        """
        # `original` is the message itself or, for a rejection notice, the rejected message.
        original = outbox.alias("news")
        delivered = outbox.alias("later")
        query = sa.select(outbox.c.id, original.c.models, delivered.c.models).where(
            condition,
            original.c.id == sa.func.coalesce(outbox.c.refusal_of, outbox.c.id),
            delivered.c.period == original.c.period,
            delivered.c.channel == original.c.channel,
            delivered.c.recipient == original.c.recipient,
            delivered.c.id >= sa.func.coalesce(original.c.fallback_of, original.c.id),
            delivered.c.refusal_of.is_(None),
            delivered.c.sent_at.is_not(None),
        )
        return {
            message_id
            for message_id, models, delivered_models in self._connection.execute(query)
            if _has_common_model(models, delivered_models)
        }

    def has_follow_up(self, message: OutboxMessage) -> bool:
        """Return whether a later message replaces `message` or notifies the operators of its rejection."""
        is_replacement = sa.and_(
            outbox.c.period == message.period,
            outbox.c.channel == message.channel,
            outbox.c.recipient == message.recipient,
            outbox.c.refusal_of.is_(None),
        )
        is_rejection_notice = outbox.c.refusal_of == message.id
        query = sa.select(outbox.c.models).where(outbox.c.id > message.id, is_replacement | is_rejection_notice)
        return any(_has_common_model(models, message.models) for models in self._connection.scalars(query).all())

    def record_attempt(self, message: OutboxMessage, error: str | None, attempted_at: datetime) -> None:
        """Record a delivery attempt. Without an `error`, the message is marked as sent."""
        result_values = {"last_error": error} if error else {"sent_at": attempted_at}
        statement = outbox.update().filter_by(id=message.id).values(attempts=message.attempt_count + 1, **result_values)
        self._connection.execute(statement)

    def list_model_messages(self, model: str, period: Period) -> list[OutboxMessage]:
        query = sa.select(outbox).filter_by(period=period).order_by(outbox.c.id)
        return [message for message in self._fetch_messages(query) if model in message.models]

    def _fetch_messages(self, query: sa.Select[*tuple[Any, ...]]) -> list[OutboxMessage]:
        return [mappers.message_from_row(row) for row in self._connection.execute(query).mappings()]


def _has_common_model(models: Collection[str], other_models: Collection[str]) -> bool:
    """Return whether two messages have a model in common.

    Configurations that share a history can send messages about different models to the same recipient.
    """
    return not set(models).isdisjoint(other_models)
