"""Drains the outbox."""

import logging

from psi_monitor.errors import MonitorError
from psi_monitor.notifications.chat import post_chat_message
from psi_monitor.notifications.mail import MailRejectedError, SmtpClient
from psi_monitor.notifications.routing import index_subscriptions
from psi_monitor.publishing.context import PublishingContext
from psi_monitor.publishing.outbox import enqueue_follow_up
from psi_monitor.records.notifications import OutboxMessage
from psi_monitor.runtime.durations import log_duration

_logger = logging.getLogger(__name__)


class OutboxDispatcher:
    """The sender of pending messages. Each attempt is recorded in its own transaction, after the server replies."""

    def __init__(self, context: PublishingContext) -> None:
        self._context = context
        self._workspace = context.workspace
        self._subscriptions = index_subscriptions(context.workspace.config)
        self._smtp_client: SmtpClient | None = None
        # Once the SMTP server is unreachable, the remaining emails fail at once instead of each waiting for a timeout.
        self._smtp_error: str | None = None

    def drain_outbox(self) -> list[str]:
        """Attempt each pending message once, oldest first. Return the recipient of each delivered message."""
        if self._find_next_message(after_id=0) is None:
            return []
        recipients = []
        last_message_id = 0
        try:
            # A server may take minutes to reply, so the delivery lock is held instead of the write lock.
            with self._workspace.database.lock_delivery():
                while message := self._find_next_message(last_message_id):
                    last_message_id = message.id or 0
                    subscription = self._subscriptions.get((message.channel, message.recipient))
                    if subscription is None:
                        continue
                    with log_duration(_logger, "send", period=message.period, channel=message.channel, id=message.id):
                        error = self._deliver_message(message, subscription.recipient)
                    with self._workspace.begin_write() as store:
                        store.outbox.record_attempt(message, error, self._workspace.get_current_time())
                    if not error:
                        recipients.append(subscription.recipient)
        finally:
            if self._smtp_client:
                self._smtp_client.close()
        return recipients

    def _find_next_message(self, after_id: int) -> OutboxMessage | None:
        with self._workspace.begin_read() as store:
            messages = store.outbox.list_pending_messages(after_id, limit=1)
        return messages[0] if messages else None

    def _deliver_message(self, message: OutboxMessage, recipient: str) -> str | None:
        """Send `message`. Return the error text, or None if it was delivered."""
        config = self._workspace.config
        if message.channel == "email" and self._smtp_error:
            return self._smtp_error
        try:
            if message.channel == "chat":
                chat_settings = next(chat for chat in config.chat if chat.name == recipient)
                post_chat_message(chat_settings, message.subject, message.content.decode())
            else:
                if self._smtp_client is None:
                    self._smtp_client = SmtpClient.from_config(config, self._workspace.connections)
                self._smtp_client.send_mail(recipient, message.content)
        except MailRejectedError as rejection:
            with self._workspace.begin_write() as store:
                enqueue_follow_up(self._context, store, message, rejection)
            return rejection.message
        except MonitorError as error:
            if message.channel == "email":
                self._smtp_error = error.message
            return error.message
        return None
