"""Infers the time zone in which timestamps were recorded."""

from collections.abc import Sequence
from datetime import UTC, datetime, time, timedelta, timezone
from zoneinfo import ZoneInfo, available_timezones

from psi_monitor.domain.periods import MONTHLY_FREQUENCY, QUARTERLY_FREQUENCY, Frequency

# Many zones have identical offsets and daylight saving transitions, so these common ones are tried first.
_PREFERRED_TIMEZONES = (
    "America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles", "America/Sao_Paulo",
    "Europe/London", "Europe/Paris", "Europe/Athens", "Asia/Dubai", "Asia/Kolkata", "Asia/Shanghai", "Asia/Tokyo",
    "Australia/Sydney",
)  # fmt: skip
# The range and the granularity of real UTC offsets.
MAX_EAST_OFFSET = timedelta(hours=14)
MAX_WEST_OFFSET = timedelta(hours=12)
_OFFSET_STEP = timedelta(minutes=15)


def get_snapshot_frequency(frequency: Frequency) -> Frequency:
    """Return the frequency at which snapshots are taken. A quarter may contain three monthly snapshots."""
    return MONTHLY_FREQUENCY if frequency is QUARTERLY_FREQUENCY else frequency


def restore_original_offset(timestamp: datetime, frequency: Frequency) -> datetime:
    """Return `timestamp` in its original UTC offset.

    A UTC timestamp is converted to another offset if it is the first instant or the last second of a period there:
    16:00:00 UTC on a month's last day is the next month's first instant at +08:00. 04:59:59 UTC on its first day is
    the previous month's last second at -05:00.
    """
    # Placeholders such as 9999-12-31 would overflow below.
    if timestamp.utcoffset() or not 1900 < timestamp.year < 2200:
        return timestamp
    snapshot_frequency = get_snapshot_frequency(frequency)
    latest_local_date = (timestamp + MAX_EAST_OFFSET).date()
    period = snapshot_frequency.get_period(snapshot_frequency.get_ordinal(latest_local_date))
    boundary = datetime.combine(period.first_day, time(), UTC)
    if timestamp < boundary:
        offset = boundary - timestamp
    else:
        next_second = timestamp.replace(microsecond=0) + timedelta(seconds=1)
        offset = boundary - next_second
    if offset % _OFFSET_STEP or offset < -MAX_WEST_OFFSET:
        return timestamp
    return timestamp.astimezone(timezone(offset))


def infer_timezone(timestamps: Sequence[datetime], frequency: Frequency) -> str | None:
    """Return a zone that matches every timestamp's original offset, or None if all are in UTC or no zone matches."""
    local_timestamps = [restore_original_offset(timestamp, frequency) for timestamp in timestamps]
    if not any(timestamp.utcoffset() for timestamp in local_timestamps):
        return None
    candidate_names = [*_PREFERRED_TIMEZONES, *sorted(available_timezones())]
    declared_zone = timestamps[0].tzinfo
    if isinstance(declared_zone, ZoneInfo):
        candidate_names.insert(0, str(declared_zone))
    for name in candidate_names:
        zone = ZoneInfo(name)
        if all(_has_zone_offset(timestamp, zone) for timestamp in local_timestamps):
            return name
    return None


def _has_zone_offset(timestamp: datetime, zone: ZoneInfo) -> bool:
    return timestamp.astimezone(UTC).astimezone(zone).utcoffset() == timestamp.utcoffset()
