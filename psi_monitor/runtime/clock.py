"""The only module that reads the system's date and time."""

from collections.abc import Callable
from datetime import UTC, datetime

# Returns the current time, with a time zone.
type Clock = Callable[[], datetime]


def get_system_time() -> datetime:
    return datetime.now(UTC)
