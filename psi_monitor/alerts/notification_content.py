"""The content of a notification: the alerts that reach a recipient's level, and the notices."""

from dataclasses import dataclass

from psi_monitor.alerts.alert import Alert
from psi_monitor.checks.registry import get_checks
from psi_monitor.domain.status import Status
from psi_monitor.records.notifications import NotifiedItem

# The kinds of notice that a notification can contain besides alerts. They are stored in `NotifiedItem.alarms`.
NOTICE_RERUN_FAILED = "repeat_failed"
NOTICE_SKIPPED_PERIODS = "skipped"
NOTICE_PROVISIONAL = "provisional"
NOTICE_COHORT_RECOUNTED = "recounted"
NOTICE_CONFIG_CHANGED = "changed"


@dataclass(frozen=True)
class NotificationContent:
    """The content of one recipient's notification for a period."""

    alerts: list[Alert]
    notified_items: list[NotifiedItem]
    # The items of the recipient's previous notification, or None if there was none.
    previous_items: list[NotifiedItem] | None = None

    def has_notice(self, notice_kind: str) -> bool:
        return any(notice_kind in item.alarms for item in self.notified_items)

    @property
    def new_change_ids(self) -> set[float | None]:
        """The IDs of the configuration changes that the previous notification did not include."""
        new_items = set(self.notified_items) - set(self.previous_items or ())
        return {item.value for item in new_items if NOTICE_CONFIG_CHANGED in item.alarms}


def meets_notification_level(alert: Alert, level: Status) -> bool:
    if alert.status.severity >= level.severity:
        return True
    # An informational alarm is sent at every level except `no_data` and `failed`: operators receive only failures.
    return not level.is_unmeasured and any(check.is_informational for check in get_checks(alert.alarms))
