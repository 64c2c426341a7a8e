"""Pending notifications, and the messages of the outbox."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from psi_monitor.domain.periods import Period
from psi_monitor.domain.segments import Segment
from psi_monitor.domain.status import Status

NotificationChannel = Literal["email", "chat"]
# In decreasing size: "full" attaches the report, "light" omits it, and "plain" has only the statuses.
MessageVariant = Literal["full", "light", "plain"]


@dataclass(frozen=True)
class NotifiedItem:
    """One item of a notification. Two messages with equal items are duplicates.

    Attributes:
        value: A variable's rounded PSI, the id of a `ConfigChange`, or a count of skipped periods or incidents,
            depending on `alarms`.
    """

    model: str
    segment: Segment | None
    variable: str | None
    status: Status
    alarms: tuple[str, ...]
    value: float | None = None


@dataclass(frozen=True)
class PendingNotification:
    """A recipient for whom the current results of a model's period have not yet been processed.

    Processing either queues a message or determines that none is needed.

    Attributes:
        from_sending_run: Whether a run with sending enabled created this record. If False, the record can't trigger
            an all-clear message.
    """

    model: str
    period: Period
    channel: NotificationChannel
    recipient: str
    from_sending_run: bool = True


@dataclass(frozen=True)
class EmailBody:
    """The content of an email. `images` is keyed by Content-ID, and `attachments` by file name."""

    subject: str
    text: str
    html: str | None = None
    images: dict[str, bytes] = field(default_factory=dict)
    attachments: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class OutboxMessage:
    """A queued or sent message to one recipient about one period.

    Attributes:
        rejected_message_id: Set if this message notifies an operator that the message with this id was rejected.
        fallback_for_message_id: The id of a rejected message that has the same items in a larger variant.
    """

    period: Period
    channel: NotificationChannel
    recipient: str
    models: list[str]
    notified_items: list[NotifiedItem]
    subject: str
    content: bytes
    queued_at: datetime
    variant: MessageVariant = "full"
    rejected_message_id: int | None = None
    fallback_for_message_id: int | None = None
    sent_at: datetime | None = None
    attempt_count: int = 0
    last_error: str | None = None
    id: int | None = None
