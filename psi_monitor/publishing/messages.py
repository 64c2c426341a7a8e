"""Renders drafts and rejection notices as outbox messages."""

from pathlib import Path
from typing import get_args

from psi_monitor.domain.periods import Period
from psi_monitor.domain.status import Status
from psi_monitor.errors import ErrorMessage, MonitorError
from psi_monitor.notifications.mail import MAX_MAIL_BYTES, build_mail
from psi_monitor.notifications.routing import Subscription
from psi_monitor.publishing.context import PublishingContext
from psi_monitor.publishing.drafts import NotificationDraft, build_draft
from psi_monitor.records.notifications import EmailBody, MessageVariant, NotifiedItem, OutboxMessage
from psi_monitor.reporting.email import EmailBuilder
from psi_monitor.reporting.fallback import build_fallback_mail, build_rejection_mail
from psi_monitor.reporting.pages import build_report_context
from psi_monitor.reporting.rendering import wrap_render_errors
from psi_monitor.reporting.view_models.model import ModelView
from psi_monitor.runtime.atomic_writes import write_atomically

# From the largest to the smallest.
MESSAGE_VARIANTS: tuple[MessageVariant, ...] = get_args(MessageVariant)


class MessageRenderer:
    """The renderer of the messages of one transaction.

    Do not reuse it in another transaction: the results may change, and its cached attachments would be stale.
    """

    def __init__(self, context: PublishingContext) -> None:
        self._context = context
        self._workspace = context.workspace
        self._config = context.workspace.config
        # Keyed by the period, followed by the model names.
        self._attachment_cache: dict[tuple[str, ...], str] = {}

    def render_message(self, draft: NotificationDraft, largest_variant: MessageVariant = "full") -> OutboxMessage:
        """Render the first variant, from `largest_variant` down, that is smaller than MAX_MAIL_BYTES.

        After a rendering error, use the "plain" variant.
        """
        if largest_variant == "full" and self._config.email and not self._config.email.attach:
            largest_variant = "light"
        for variant in MESSAGE_VARIANTS[MESSAGE_VARIANTS.index(largest_variant) :]:
            try:
                body = self._render_body(draft, variant)
            except MonitorError as error:
                self._context.problems.append(error.message)
                variant = "plain"
                body = self._render_body(draft, variant)
            content = self._encode_body(draft.subscription, body)
            if len(content) < MAX_MAIL_BYTES:
                break
        channel, recipient = draft.subscription.recipient_key
        return OutboxMessage(
            period=draft.period,
            channel=channel,
            recipient=recipient,
            models=[view.name for view in draft.views],
            notified_items=draft.content.notified_items,
            subject=body.subject,
            content=content,
            queued_at=self._workspace.get_current_time(),
            variant=variant,
        )

    def render_rejection_notice(
        self, operator: Subscription, rejected_message: OutboxMessage, reason: str
    ) -> OutboxMessage:
        body = build_rejection_mail(self._context.builtin_catalog, rejected_message, reason)
        channel, recipient = operator.recipient_key
        return OutboxMessage(
            period=rejected_message.period,
            channel=channel,
            recipient=recipient,
            models=rejected_message.models,
            notified_items=[],
            subject=body.subject,
            content=self._encode_body(operator, body),
            queued_at=self._workspace.get_current_time(),
            variant="plain",
            rejected_message_id=rejected_message.id,
        )

    def _render_body(self, draft: NotificationDraft, variant: MessageVariant) -> EmailBody:
        if variant == "plain":
            return build_fallback_mail(self._context.builtin_catalog, draft.period, draft.views, draft.content)
        is_email = draft.subscription.channel == "email"
        with wrap_render_errors(ErrorMessage("report.message_subject")):
            attachment = None
            if is_email and variant == "full":
                attachment = self._render_attachment(draft.period, draft.views)
            builder = EmailBuilder(
                self._context.renderer,
                draft.period,
                draft.views,
                draft.content,
                attachment,
                draft.subscription.is_operator,
                self._config.reports_url,
            )
            if is_email:
                return builder.build_body()
            return EmailBody(builder.subject, builder.build_chat_message())

    def _render_attachment(self, period: Period, views: list[ModelView]) -> str:
        cache_key = (period, *(view.name for view in views))
        if cache_key not in self._attachment_cache:
            context = build_report_context(views, period)
            self._attachment_cache[cache_key] = self._context.renderer.render_template("report.html.j2", **context)
        return self._attachment_cache[cache_key]

    def _encode_body(self, subscription: Subscription, body: EmailBody) -> bytes:
        if subscription.channel == "chat":
            return body.text.encode()
        sender = self._config.email.sender if self._config.email else "model-risk@example.com"
        return build_mail(sender, subscription.recipient, body, self._workspace.get_current_time())


def write_email_preview(
    context: PublishingContext,
    period: Period,
    views: list[ModelView],
    path: Path,
    notified_items: list[NotifiedItem] | None = None,
) -> None:
    """Write the email that a subscriber to all of `views` would receive. Enqueue nothing."""
    subscription = Subscription("email", "preview@example.com", {view.name: Status.STABLE for view in views})
    draft = build_draft(period, subscription, views, notified_items)
    write_atomically(path, MessageRenderer(context).render_message(draft).content)
