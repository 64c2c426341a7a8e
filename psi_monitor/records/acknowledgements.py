"""An acknowledgement of alerts, and the alerts that it waives."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

from psi_monitor.domain.periods import Period
from psi_monitor.domain.segments import Segment
from psi_monitor.domain.status import Status


@dataclass(frozen=True)
class WaivedAlert:
    """A snapshot of an alert at the time that it was waived."""

    segment: Segment | None
    variable: str | None
    status: Status
    alarms: Sequence[str]
    psi: float | None
    row_count: int | None


@dataclass(frozen=True)
class Acknowledgement:
    model: str
    period: Period
    segment: Segment | None
    variable: str | None
    owner: str
    note: str
    due_date: date | None
    closes_actions: bool
    waived_alerts: list[WaivedAlert]
    waived_until: Period | None
    approved_by: str | None
    recorded_at: datetime
    id: int | None = None

    def applies_to(self, segment: Segment | None, variable: str | None) -> bool:
        if self.variable is None and self.segment is None:
            return True  # The acknowledgement applies to the entire model.
        return segment == self.segment and self.variable in (None, variable)
