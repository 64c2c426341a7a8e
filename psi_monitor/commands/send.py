"""Delivers the pending notifications."""

from psi_monitor.publishing.context import PublishingContext
from psi_monitor.publishing.pipeline import DeliveryResult, send_pending_notifications
from psi_monitor.publishing.site import SitePublisher
from psi_monitor.workspace import Workspace


def send_notifications(workspace: Workspace) -> DeliveryResult:
    """Deliver the pending notifications. If the history does not exist, do not create it."""
    if not workspace.database.exists():
        return DeliveryResult()
    return send_pending_notifications(SitePublisher(PublishingContext(workspace)))
