"""Replaces the system clock, and finds the periods that depend on the real one."""

from datetime import UTC, datetime

from psi_monitor.domain.periods import MONTHLY_FREQUENCY


class ShiftedClock:
    """A `datetime` substitute that starts at `start_time`. It advances, to keep timestamps in order."""

    def __init__(self, start_time):
        self._offset = start_time - datetime.now(UTC)

    def now(self, timezone):
        return datetime.now(timezone) + self._offset


def get_last_complete_month():
    return MONTHLY_FREQUENCY.get_period_containing(datetime.now(UTC), "UTC").shift(-1)
