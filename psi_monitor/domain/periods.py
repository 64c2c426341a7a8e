"""`Period` and `Frequency`: parsing and date arithmetic for months, quarters and weeks."""

import re
from abc import ABC, abstractmethod
from datetime import date, datetime, timedelta
from functools import cache, lru_cache
from typing import Any, Literal, Self, cast
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from psi_monitor import limits
from psi_monitor.errors import ConfigError, ErrorMessage

EPOCH = date(1970, 1, 1)
FrequencyName = Literal["month", "quarter", "week"]
_IntArray = NDArray[np.integer]
# `EPOCH` is a Thursday, three days after the start of its ISO week.
_EPOCH_WEEKDAY = EPOCH.weekday()
_MESSAGE_CODE_BY_FREQUENCY = {"month": "period.month", "quarter": "period.quarter", "week": "period.week"}
_PARSE_CACHE_SIZE = 4096


class Period(str):
    """A month, quarter or week. It is a string such as `2026-03`, the form that users type, query and receive.

    `Frequency.get_period` sets `frequency` and `ordinal` on creation, so reading them requires no parsing.
    Periods of one frequency sort chronologically as strings. Across frequencies, compare their days or `sort_key`.
    """

    __slots__ = ("frequency", "ordinal")

    frequency: Frequency
    # The number of periods since the one that contains `EPOCH`.
    ordinal: int

    def __new__(cls, text: str) -> Self:
        """Parse stored `text`, which may be a sentinel. User input goes through `parse_period`."""
        return cast(Self, _SENTINEL_BY_TEXT[text] if text in _SENTINEL_BY_TEXT else parse_period(text))

    def __reduce__(self) -> tuple[Any, ...]:
        if self in _SENTINEL_BY_TEXT:
            return Period, (str(self),)
        return _create_period, (self.frequency, self.ordinal)

    @property
    def first_day(self) -> date:
        return self.frequency.get_first_day(self.ordinal)

    @property
    def exclusive_end(self) -> date:
        """The first day of the next period."""
        return self.frequency.get_first_day(self.ordinal + 1)

    @property
    def epoch_days(self) -> range:
        """The days of this period, as days since `EPOCH`."""
        return range((self.first_day - EPOCH).days, (self.exclusive_end - EPOCH).days)

    @property
    def sort_key(self) -> tuple[date, int]:
        """A key that orders periods of any frequency by end date. On a tie, the shorter period sorts last."""
        return self.exclusive_end, self.frequency.periods_per_year

    def shift(self, period_count: int) -> Period:
        return self.frequency.get_period(self.ordinal + period_count)

    def count_periods_since(self, earlier_period: Period) -> int:
        return self.ordinal - earlier_period.ordinal

    def list_periods_through(self, last_period: Period) -> list[Period]:
        """Return the periods from this one to `last_period` inclusive, or [] if `last_period` is earlier."""
        return [self.frequency.get_period(ordinal) for ordinal in range(self.ordinal, last_period.ordinal + 1)]


class Frequency(ABC):
    """A division of time into periods. The period that contains `EPOCH` has ordinal 0."""

    name: FrequencyName
    example: str
    periods_per_year: int
    max_pooled_periods: int

    @abstractmethod
    def try_parse_period(self, text: str) -> Period | None:
        """Parse `text` as a period of this frequency, or return None."""

    @abstractmethod
    def format_period(self, ordinal: int) -> str: ...

    @abstractmethod
    def get_first_day(self, ordinal: int) -> date: ...

    @abstractmethod
    def get_ordinal(self, day: date) -> int:
        """Return the ordinal of the period that contains `day`."""

    @abstractmethod
    def get_ordinals(self, epoch_days: _IntArray) -> _IntArray:
        """Return `get_ordinal` of each day in an array of days since `EPOCH`."""

    @abstractmethod
    def format_cron_expression(self, *, hour: int, day: int, weekday: int) -> str:
        """Return a schedule that fires once in each period, on `day` of its first month or on the ISO `weekday`."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle and copy by name, because frequencies are compared by identity."""
        return _get_frequency, (self.name,)

    def get_period(self, ordinal: int) -> Period:
        return _create_period(self, ordinal)

    @property
    def alpha_factor(self) -> float:
        """The multiplier of every test's alpha. It caps the yearly false alert rate at that of monthly periods."""
        return min(1.0, 12 / self.periods_per_year)

    def count_periods_in_months(self, month_count: int) -> int:
        """Return the number of periods in `month_count` months, rounded up."""
        return -(-month_count * self.periods_per_year // 12)

    def get_first_period_from(self, range_start: Period) -> Period:
        """Return the first period of this frequency in a range that begins with `range_start`.

        A range includes the shorter periods that end within it, and the longer periods that it fully contains.
        """
        period = self._get_period_of_day(range_start.first_day)
        is_longer = self.periods_per_year < range_start.frequency.periods_per_year
        if is_longer and period.first_day < range_start.first_day:
            return period.shift(1)
        return period

    def get_last_period_until(self, range_end: Period) -> Period:
        """Return the last period of this frequency that ends no later than `range_end` does."""
        return self.get_period(self.get_ordinal(range_end.exclusive_end) - 1)

    def parse_period_range(self, first: object, last: object) -> list[Period]:
        """Return this frequency's periods from `first` to `last`, which may be periods of any frequency."""
        start = parse_period(first)
        end = parse_period(last)
        if end.exclusive_end <= start.first_day:
            raise ConfigError("period.reversed_range", first=start, last=end)
        month_span = MONTHLY_FREQUENCY.get_ordinal(end.first_day) - MONTHLY_FREQUENCY.get_ordinal(start.first_day)
        if month_span >= limits.MAX_MONTHS_IN_RANGE:
            raise ConfigError(
                "period.range_too_long", first=start, last=end, max_month_count=limits.MAX_MONTHS_IN_RANGE
            )
        return self.get_first_period_from(start).list_periods_through(self.get_last_period_until(end))

    def validate_period(self, period: Period, model_name: str | None = None) -> Period:
        """Return `period` if it has this frequency. Otherwise raise a `ConfigError` that names `model_name`."""
        if period.frequency is self:
            return period
        parameters = self._build_mismatch_parameters(period)
        if model_name:
            raise ConfigError("period.model_frequency_mismatch", model=model_name, **parameters)
        raise ConfigError("period.frequency_mismatch", **parameters)

    def _build_mismatch_parameters(self, period: Period) -> dict[str, str]:
        return {
            "period": period,
            "frequency": ErrorMessage(_MESSAGE_CODE_BY_FREQUENCY[self.name]),
            "actual_frequency": ErrorMessage(_MESSAGE_CODE_BY_FREQUENCY[period.frequency.name]),
            "example": self._get_period_of_day(period.first_day),
        }

    def get_period_containing(self, timestamp: datetime, timezone: str) -> Period:
        return self._get_period_of_day(timestamp.astimezone(ZoneInfo(timezone)).date())

    def resolve_dag_run_period(
        self, requested_period: str | None, logical_date: datetime | None, current_time: datetime, timezone: str
    ) -> Period:
        """Return `requested_period`, or else the period of `logical_date`, capped at the last complete period.

        A scheduled run's `logical_date` is inside its period. A manually triggered run's may be today or None.
        """
        if requested_period:
            period = parse_period(requested_period)
            if period.frequency is not self:
                raise ConfigError("period.dag_frequency_mismatch", **self._build_mismatch_parameters(period))
            return period
        last_complete_period = self.get_period_containing(current_time, timezone).shift(-1)
        if logical_date is None:
            return last_complete_period
        return min(self.get_period_containing(logical_date, timezone), last_complete_period)

    def _get_period_of_day(self, day: date) -> Period:
        return self.get_period(self.get_ordinal(day))


class _MonthlyFrequency(Frequency):
    name = "month"
    example = "2026-03"
    periods_per_year = 12
    max_pooled_periods = 6

    def try_parse_period(self, text: str) -> Period | None:
        # Matches "2026-03", "2026/03", "202603" and "2026-3", with an optional day as in "2026-03-31".
        match = re.fullmatch(r"([12]\d{3})(?:[-/]?(\d\d)|[-/](\d))(?:-(\d\d))?", text)
        if not match:
            return None
        year, two_digit_month, one_digit_month, day = match.groups()
        try:
            return self._get_period_of_day(date(int(year), int(two_digit_month or one_digit_month), int(day or 1)))
        except ValueError:
            return None

    def format_period(self, ordinal: int) -> str:
        year_offset, month_index = divmod(ordinal, 12)
        return f"{EPOCH.year + year_offset}-{month_index + 1:02}"

    def get_first_day(self, ordinal: int) -> date:
        year_offset, month_index = divmod(ordinal, 12)
        return date(EPOCH.year + year_offset, month_index + 1, 1)

    def get_ordinal(self, day: date) -> int:
        return (day.year - EPOCH.year) * 12 + day.month - 1

    def get_ordinals(self, epoch_days: _IntArray) -> _IntArray:
        return epoch_days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int32)

    def format_cron_expression(self, *, hour: int, day: int, weekday: int) -> str:
        return f"0 {hour} {day} * *"


class _QuarterlyFrequency(Frequency):
    name = "quarter"
    example = "2026-Q1"
    periods_per_year = 4
    max_pooled_periods = 4

    def try_parse_period(self, text: str) -> Period | None:
        match = re.fullmatch(r"([12]\d{3})[-/ ]?q([1-4])", text, re.IGNORECASE)
        if not match:
            return None
        year, quarter = match.groups()
        return self._get_period_of_day(date(int(year), 3 * int(quarter) - 2, 1))

    def format_period(self, ordinal: int) -> str:
        year_offset, quarter_index = divmod(ordinal, 4)
        return f"{EPOCH.year + year_offset}-Q{quarter_index + 1}"

    def get_first_day(self, ordinal: int) -> date:
        return MONTHLY_FREQUENCY.get_first_day(3 * ordinal)

    def get_ordinal(self, day: date) -> int:
        return MONTHLY_FREQUENCY.get_ordinal(day) // 3

    def get_ordinals(self, epoch_days: _IntArray) -> _IntArray:
        return MONTHLY_FREQUENCY.get_ordinals(epoch_days) // 3

    def format_cron_expression(self, *, hour: int, day: int, weekday: int) -> str:
        return f"0 {hour} {day} 1,4,7,10 *"


class _WeeklyFrequency(Frequency):
    """ISO 8601 weeks, which start on Monday."""

    name = "week"
    example = "2026-W09"
    periods_per_year = 52
    max_pooled_periods = 26

    def try_parse_period(self, text: str) -> Period | None:
        match = re.fullmatch(r"([12]\d{3})[-/ ]?w(\d\d?)", text, re.IGNORECASE)
        if not match:
            return None
        year, week = match.groups()
        try:
            return self._get_period_of_day(date.fromisocalendar(int(year), int(week), 1))
        except ValueError:
            return None

    def format_period(self, ordinal: int) -> str:
        year, week, _ = self.get_first_day(ordinal).isocalendar()
        return f"{year}-W{week:02}"

    def get_first_day(self, ordinal: int) -> date:
        return EPOCH + timedelta(days=7 * ordinal - _EPOCH_WEEKDAY)

    def get_ordinal(self, day: date) -> int:
        return ((day - EPOCH).days + _EPOCH_WEEKDAY) // 7

    def get_ordinals(self, epoch_days: _IntArray) -> _IntArray:
        return (epoch_days + _EPOCH_WEEKDAY) // 7

    def format_cron_expression(self, *, hour: int, day: int, weekday: int) -> str:
        return f"0 {hour} * * {weekday % 7}"


MONTHLY_FREQUENCY = _MonthlyFrequency()
QUARTERLY_FREQUENCY = _QuarterlyFrequency()
WEEKLY_FREQUENCY = _WeeklyFrequency()
FREQUENCIES: dict[str, Frequency] = {
    frequency.name: frequency for frequency in (MONTHLY_FREQUENCY, QUARTERLY_FREQUENCY, WEEKLY_FREQUENCY)
}


def _get_frequency(name: FrequencyName) -> Frequency:
    return FREQUENCIES[name]


@cache
def _create_period(frequency: Frequency, ordinal: int) -> Period:
    period = str.__new__(Period, frequency.format_period(ordinal))
    period.frequency = frequency
    # `ordinal` may be a NumPy integer, which `timedelta` rejects.
    period.ordinal = int(ordinal)
    return period


def _create_sentinel(text: str) -> Period:
    sentinel = str.__new__(Period, text)
    sentinel.frequency = MONTHLY_FREQUENCY
    return sentinel


# Sentinels that sort before and after every real period. They have no `ordinal`, and so no date arithmetic.
MIN_PERIOD = _create_sentinel("")
MAX_PERIOD = _create_sentinel("9999")
_SENTINEL_BY_TEXT: dict[str, Period] = {MIN_PERIOD: MIN_PERIOD, MAX_PERIOD: MAX_PERIOD}


@lru_cache(_PARSE_CACHE_SIZE)
def try_parse_period(text: str) -> Period | None:
    """Parse `text` as a period of any frequency, or return None."""
    for frequency in FREQUENCIES.values():
        if period := frequency.try_parse_period(text):
            return period
    return None


def parse_period(value: object) -> Period:
    """Parse user input as a period of any frequency, or raise `ConfigError`."""
    if period := try_parse_period(str(value).strip()):
        return period
    raise ConfigError("period.invalid", value=str(value))


def add_months(epoch_days: _IntArray, month_count: int) -> _IntArray:
    """Add `month_count` months to each day, keeping the day of the month.

    The result is the target month's last day if the input is a month's last day, or the target month is too short.
    """
    months = epoch_days.astype("datetime64[D]").astype("datetime64[M]")

    def get_first_days(month_offset: int) -> _IntArray:
        return np.asarray((months + np.timedelta64(month_offset, "M")).astype("datetime64[D]").astype(int))

    is_last_day = epoch_days == get_first_days(1) - 1
    target_days = get_first_days(month_count) + epoch_days - get_first_days(0)
    target_last_days = get_first_days(month_count + 1) - 1
    return np.asarray(np.where(is_last_day, target_last_days, np.minimum(target_days, target_last_days)))
