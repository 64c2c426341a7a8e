"""Parses the values of a date column, in any supported format, into days since 1970 and period ordinals."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import get_args
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from psi_monitor.config.schema import DateOrder
from psi_monitor.counting.arrays import factorize_values
from psi_monitor.domain.bins import IntArray
from psi_monitor.domain.periods import EPOCH, MONTHLY_FREQUENCY, WEEKLY_FREQUENCY, Frequency, Period, add_months
from psi_monitor.domain.values import is_text_type, to_string_array
from psi_monitor.errors import DataError
from psi_monitor.runtime.clock import get_system_time
from psi_monitor.sources.timezones import get_snapshot_frequency, restore_original_offset

# The sentinel for a missing or unparsable date, both as a day number and as a period ordinal.
UNDATED = -(10**6)
# Dates in other years are treated as unparsable.
SUPPORTED_YEARS = range(1901, 2200)
FIRST_VALID_DAY = (date(1971, 1, 1) - EPOCH).days

_MONTH_NAMES = "january february march april may june july august september october november december".split()  # noqa: SIM905
# The keys are the full names and their abbreviations to three and four letters.
_MONTH_NUMBERS = {name[:length]: number for number, name in enumerate(_MONTH_NAMES, 1) for length in (3, 4, 9)}
_OPTIONAL_TIME = r"(?:[ t:_]+\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)?)?"
_UNAMBIGUOUS_DATE_PATTERNS = [
    re.compile(pattern + _OPTIONAL_TIME, re.ASCII)
    for pattern in (
        r"(?P<year>\d{4}) ?[-/._年] ?(?P<month>\d\d?) ?[-/._月] ?(?P<day>\d\d?)日?",
        # 2018.1 must not match: it may be 2018.10 stored as a number.
        r"(?P<year>\d{4})(?: ?[-/_m年] ?|\.(?=\d\d))(?P<month>\d\d?)月?份?",
        r"(?P<year>\d{4})(?P<month>\d\d)(?:(?P<day>\d\d)(?:t?\d\d){0,3})?(?:\.0*)?",
        r"(?P<month>\d\d?)[-/.](?P<year>\d{4})",
        r"(?:(?P<day>\d\d?)[-/. ]*)?(?P<month>[a-z]{3,9})[-/.,' ]*(?P<year>\d\d|\d{4})",
        r"(?P<month>[a-z]{3,9})[-. ]+(?P<day>\d\d?)[-, ]+(?P<year>\d{4})",
        r"(?P<year>\d{4})[-/ ]?(?P<month>[a-z]{3,9})(?:[-/ ](?P<day>\d\d?))?",
    )
]
# Three numbers whose order of day, month and year is unknown, such as 01/02/03.
_AMBIGUOUS_DATE_PATTERN = re.compile(rf"(\d\d?)[-/.](\d\d?)[-/.](\d\d|\d{{4}}){_OPTIONAL_TIME}", re.ASCII)
_AWARE_DATETIME_PATTERN = re.compile(r"\d{4}-\d\d-\d\d[ t][\d:.]+ ?(z|utc|[-+]\d\d(:?\d\d)?)", re.ASCII)
# The strptime directives that determine a day within the month.
_DAY_DIRECTIVE_PATTERN = re.compile("%[cdjuwx]")
_MAX_OFFSET_SAMPLE_SIZE = 500

# By `date_format`, the date that serial number 0 stands for, as days since 1970.
_SERIAL_EPOCH_DAYS = {"sas": (date(1960, 1, 1) - EPOCH).days, "excel": (date(1899, 12, 30) - EPOCH).days}
_VALID_SERIAL_DAYS = range(1, 110_000)
# The Excel serial numbers of 1990 to 2099, which are recognized without `date_format`. Smaller numbers may be SAS
# dates, which have a different epoch.
_DETECTED_EXCEL_SERIAL_DAYS = range(32_874, 73_051)
# A SAS serial number at least this large is a datetime in seconds. As a day count, it would be eight centuries.
_MIN_SAS_DATETIME_SECONDS = 300_000
_SECONDS_PER_DAY = 86_400


@dataclass(frozen=True)
class DateOptions:
    """The format and time zone of a model's dates, and the frequency of its periods."""

    timezone: str | None = "UTC"
    order: DateOrder | None = None
    format: str | None = None
    frequency: Frequency = MONTHLY_FREQUENCY
    # Whether a value without a day, such as 2026-03, means the period's last day instead of its first. Default dates
    # use this, so that a default comes after the rows scored in the same month.
    use_period_end: bool = False
    # Dates after the end of `current_year + 1` are treated as undated. A workspace sets this field from its clock.
    current_year: int = field(default_factory=lambda: get_system_time().year)


@dataclass(frozen=True)
class _OffsetGroup:
    """The periods of an aware timestamp, in its original UTC offset and in UTC."""

    original_ordinal: int
    utc_ordinal: int
    changes_snapshot_in_utc: bool


class DateParser:
    """A parser for the values of one date column.

    `get_all_values` returns every value of the column. It is called only to infer the order of day, month and year.

    If `date_options.timezone` is None, aware timestamps are converted to UTC, and the periods that they have in their
    original offsets are recorded for `validate_timezone`.
    """

    def __init__(
        self, column_name: str, date_options: DateOptions, get_all_values: Callable[[], Iterable[object]] = list
    ) -> None:
        self.column_name = column_name
        self.get_all_values = get_all_values
        self.timezone = date_options.timezone
        self.order = date_options.order
        self.format = date_options.format
        self.frequency = date_options.frequency
        self.current_year = date_options.current_year
        self._use_period_end = date_options.use_period_end
        self._row_counts_by_offset_group: defaultdict[_OffsetGroup, float] = defaultdict(float)

    def parse_period_ordinals(self, values: pa.Array) -> IntArray:
        distinct_days, codes = self.parse_distinct_days(values)
        return self.convert_days_to_ordinals(distinct_days)[codes]

    def parse_period_ordinal(self, value: object) -> int:
        days = np.array([self.parse_day(value)])
        return int(self.convert_days_to_ordinals(days)[0])

    def convert_days_to_ordinals(self, days: IntArray) -> IntArray:
        """Return each day's period ordinal, or `UNDATED` for a day outside `get_valid_day_range`."""
        valid_days = get_valid_day_range(self.current_year)
        is_valid = (days >= valid_days.start) & (days < valid_days.stop)
        return np.where(is_valid, self.frequency.get_ordinals(days), UNDATED)

    def list_spanned_periods(self, ordinals: Iterable[int]) -> list[Period]:
        """Return every period from the smallest of `ordinals` to the largest, ignoring `UNDATED`."""
        valid_ordinals = [ordinal for ordinal in ordinals if ordinal != UNDATED]
        if not valid_ordinals:
            return []
        return [self.frequency.get_period(ordinal) for ordinal in range(min(valid_ordinals), max(valid_ordinals) + 1)]

    def build_parse_error(self, source_name: str) -> DataError:
        """Build the error for a column in which no value parses as a date."""
        if self.format:
            return DataError(
                "date.format_mismatch", column=self.column_name, source=source_name, date_format=self.format
            )
        return DataError(
            "date.unparsable",
            column=self.column_name,
            source=source_name,
            frequency=self.frequency.name,
            example=self.frequency.example,
        )

    def parse_distinct_days(self, values: pa.Array) -> tuple[IntArray, IntArray]:
        """Return the distinct `values` as days since 1970, and each row's index into them."""
        distinct_values, codes = factorize_values(self._remove_time_of_day(values))
        texts = to_string_array(distinct_values).to_pylist()
        if is_text_type(distinct_values.type):
            row_counts = np.bincount(codes, minlength=len(texts)).tolist()
        else:
            row_counts = [1] * len(texts)
        distinct_days = list(map(self.parse_day, texts, row_counts, strict=True))
        return np.array(distinct_days, dtype=np.int32), codes

    def _remove_time_of_day(self, values: pa.Array) -> pa.Array:
        """Truncate timestamps to local dates, which leaves few distinct values to parse."""
        if pa.types.is_timestamp(values.type):
            if values.type.tz:
                if not self.timezone:
                    self._record_sampled_offsets(values)
                local_type = pa.timestamp(values.type.unit, self.timezone or "UTC")
                values = pc.local_timestamp(values.cast(local_type))
            return values.cast(pa.date32())
        format_has_time = "%H" in (self.format or "")
        if is_text_type(values.type) and not format_has_time and len(values) and ":" in (values[0].as_py() or ""):
            return pc.replace_substring_regex(values, r"[ T]\d\d?:[\d:.]+$", "")
        return values

    def is_context_independent(self, date_options: DateOptions) -> bool:
        """Return whether no result depended on other rows, through an inferred date order or recorded UTC offsets."""
        return self.order == date_options.order and not self._row_counts_by_offset_group

    def validate_timezone(self, ordinal_range: range) -> None:
        """Raise DataError if conversion to UTC moves most rows of `ordinal_range` to another snapshot period.

        This happens to month-end timestamps from the Americas when `timezone` is not set.
        """
        row_counts = {
            group: row_count
            for group, row_count in self._row_counts_by_offset_group.items()
            if group.original_ordinal in ordinal_range or group.utc_ordinal in ordinal_range
        }
        moved_row_count = sum(row_count for group, row_count in row_counts.items() if group.changes_snapshot_in_utc)
        if 2 * moved_row_count > sum(row_counts.values()):
            period_name = get_snapshot_frequency(self.frequency).name
            raise DataError("date.timezone_required", column=self.column_name, frequency=period_name)

    def _record_sampled_offsets(self, timestamps: pa.Array) -> None:
        # `validate_timezone` only tests for a majority, so an evenly spaced sample is enough.
        stride = len(timestamps) // _MAX_OFFSET_SAMPLE_SIZE + 1
        sample_indices = np.arange(0, len(timestamps), stride)
        for timestamp in timestamps.take(sample_indices).drop_null().to_pylist():
            self.record_offset(timestamp, len(timestamps) / len(sample_indices))

    def record_offset(self, timestamp: datetime, row_count: float) -> None:
        """Record for `validate_timezone` that `row_count` rows have the aware `timestamp`."""
        original_date = restore_original_offset(timestamp, self.frequency).date()
        utc_date = timestamp.astimezone(UTC).date()
        snapshot_frequency = get_snapshot_frequency(self.frequency)
        changes_snapshot = snapshot_frequency.get_ordinal(original_date) != snapshot_frequency.get_ordinal(utc_date)
        group = _OffsetGroup(
            original_ordinal=self.frequency.get_ordinal(original_date),
            utc_ordinal=self.frequency.get_ordinal(utc_date),
            changes_snapshot_in_utc=changes_snapshot,
        )
        self._row_counts_by_offset_group[group] += row_count

    def parse_day(self, value: object, row_count: int = 1) -> int:
        """Return `value` as days since 1970, or `UNDATED`. `row_count` is the number of rows that have this value.

        A value that names only a period means its first day, or its last if `use_period_end` is set.
        """
        text = _normalize_text(value)
        if self.format:
            day = self._parse_with_format(text, self.format, row_count)
            if day is not None:
                return day
        if ":" in text and (timestamp := parse_aware_datetime(text)):
            return self._convert_to_local_day(timestamp, row_count)
        # ISO dates are accepted even if they don't match `format`, because a column with a date type yields them.
        if self.format and not re.match(r"\d{4}-\d\d-\d\d", text):
            return UNDATED
        return self._parse_without_format(text)

    def _parse_without_format(self, text: str) -> int:
        if self.frequency is not MONTHLY_FREQUENCY and (period := self.frequency.try_parse_period(text)):
            return period.epoch_days[-1] if self._use_period_end else period.epoch_days[0]
        if match := _AMBIGUOUS_DATE_PATTERN.fullmatch(text):
            if not self.order:
                self.order = self._infer_date_order()
            return _parse_ambiguous_date(match, self.order, self.current_year)
        if re.fullmatch(r"\d{5}(\.\d*)?", text, re.ASCII) and int(text[:5]) in _DETECTED_EXCEL_SERIAL_DAYS:
            return int(text[:5]) + _SERIAL_EPOCH_DAYS["excel"]
        for pattern in _UNAMBIGUOUS_DATE_PATTERNS:
            if match := pattern.fullmatch(text):
                return self._parse_unambiguous_date(match)
        return UNDATED

    def _parse_unambiguous_date(self, match: re.Match[str]) -> int:
        month_text = match["month"]
        month = int(month_text) if month_text.isdigit() else _MONTH_NUMBERS.get(month_text, 0)
        if day_of_month := match.groupdict().get("day"):
            return _compute_epoch_day(match["year"], month, int(day_of_month), self.current_year)
        return self._select_day_in_month(_compute_epoch_day(match["year"], month, 1, self.current_year))

    def _select_day_in_month(self, first_day: int) -> int:
        """Return the day that represents a value with no day of month, given the month's `first_day`."""
        # A month does not identify a week.
        if first_day == UNDATED or self.frequency is WEEKLY_FREQUENCY:
            return UNDATED
        if not self._use_period_end:
            return first_day
        next_month_first_day = int(add_months(np.array([first_day]), 1)[0])
        return next_month_first_day - 1

    def _convert_to_local_day(self, timestamp: datetime, row_count: int) -> int:
        if not self.timezone:
            self.record_offset(timestamp, row_count)
        local_date = timestamp.astimezone(ZoneInfo(self.timezone or "UTC")).date()
        return (local_date - EPOCH).days

    def _parse_with_format(self, text: str, date_format: str, row_count: int) -> int | None:
        """Return None if `text` does not match `date_format`, and `UNDATED` if it matches but can't be used."""
        if date_format in _SERIAL_EPOCH_DAYS:
            return _parse_serial_date(text, date_format)
        example = date(2026, 11, 23).strftime(date_format)
        if example.isdigit() and (match := re.fullmatch(r"(\d+)(\.0*)?", text, re.ASCII)):
            # A date such as 050705 loses its leading zero when it is stored as a number.
            text = match[1].zfill(len(example))
        try:
            timestamp = datetime.strptime(text.upper(), date_format)  # noqa: DTZ007
        except ValueError:
            return None
        if timestamp.tzinfo:
            day = self._convert_to_local_day(timestamp, row_count)
        else:
            day = _compute_epoch_day(str(timestamp.year), timestamp.month, timestamp.day, self.current_year)
        if _DAY_DIRECTIVE_PATTERN.search(date_format):
            return day
        return self._select_day_in_month(day)

    def _infer_date_order(self) -> DateOrder:
        """Return the first order in which all of the column's dates are valid.

        Raise DataError if no order is valid, or if two valid orders assign a date to different periods.
        """
        all_orders: tuple[DateOrder, ...] = get_args(DateOrder)
        days_by_text = self._parse_in_each_order(all_orders)
        valid_orders = [
            order
            for order in all_orders
            if all(day_by_order[order] != UNDATED for day_by_order in days_by_text.values())
        ]
        for text, day_by_order in days_by_text.items():
            candidate_days = np.array([day_by_order[order] for order in valid_orders], dtype=int)
            candidate_ordinals = set(self.convert_days_to_ordinals(candidate_days))
            if not valid_orders:
                raise DataError("date.inconsistent_order", column=self.column_name)
            if len(candidate_ordinals) > 1:
                raise DataError("date.ambiguous_order", column=self.column_name, example=text)
        return valid_orders[0]

    def _parse_in_each_order(self, orders: Sequence[DateOrder]) -> dict[str, dict[DateOrder, int]]:
        """Map each ambiguous date in the column to its day in each of `orders`. Omit dates that are valid in none."""
        days_by_text = {}
        for value in self.get_all_values():
            match = _AMBIGUOUS_DATE_PATTERN.fullmatch(_normalize_text(value))
            if not match:
                continue
            day_by_order = {order: _parse_ambiguous_date(match, order, self.current_year) for order in orders}
            if any(day != UNDATED for day in day_by_order.values()):
                days_by_text[match[0]] = day_by_order
        return days_by_text


def convert_pandas_periods_to_dates(ordinals: pa.Array, frequency: str) -> pa.Array:
    """Return the first day of each pandas period. `frequency` is a pandas frequency alias."""
    import pandas as pd

    # Before pandas 2.2, the alias for a year was "A".
    frequency = re.sub("^A", "Y", frequency)
    try:
        periods = pd.PeriodIndex.from_ordinals(np.asarray(ordinals.fill_null(0)), freq=frequency)
        first_days = periods.asfreq("D", "START")
    except ValueError:
        raise DataError("date.unsupported_pandas_frequency", frequency=frequency) from None
    epoch_days = np.asarray(first_days.astype("int64"), np.int32)
    return pa.array(epoch_days, pa.date32(), mask=np.asarray(ordinals.is_null()))


def get_valid_day_range(current_year: int) -> range:
    """Return the days from 1971 to the end of the year after `current_year`.

    A date outside this range, such as 1970-01-01 or 2099-12-31, is a placeholder for a missing value.
    """
    stop_date = date(current_year + 2, 1, 1)
    return range(FIRST_VALID_DAY, (stop_date - EPOCH).days)


def parse_aware_datetime(value: object) -> datetime | None:
    """Parse an ISO timestamp that has a UTC offset. Return None for any other `value`."""
    text = _normalize_text(value)
    if not _AWARE_DATETIME_PATTERN.fullmatch(text):
        return None
    iso_text = re.sub(r" ?(z|utc)$", "+00", text).upper()
    try:
        timestamp = datetime.fromisoformat(iso_text)
    except ValueError:
        return None
    return timestamp if timestamp.year in SUPPORTED_YEARS else None


def _normalize_text(value: object) -> str:
    if value is None:
        return ""
    return unicodedata.normalize("NFKC", str(value)).strip(" \t\r\n'").lower()


def _parse_serial_date(text: str, date_format: str) -> int | None:
    """Convert a SAS or Excel serial number to days since 1970. Return None if `text` is not such a number."""
    if not re.fullmatch(r"\d{1,10}(\.\d*)?(e\+?0?\d)?", text, re.ASCII):
        return None
    serial_number = int(float(text))
    if date_format == "sas" and serial_number >= _MIN_SAS_DATETIME_SECONDS:
        serial_number //= _SECONDS_PER_DAY
    if serial_number not in _VALID_SERIAL_DAYS:
        return UNDATED
    return serial_number + _SERIAL_EPOCH_DAYS[date_format]


def _parse_ambiguous_date(match: re.Match[str], order: DateOrder, current_year: int) -> int:
    """Interpret the three groups of an `_AMBIGUOUS_DATE_PATTERN` match in `order`."""
    day_text, month_text, year_text = (match[order.index(letter) + 1] for letter in "dmy")
    if len(day_text) > 2 or len(year_text) < 2:
        return UNDATED
    return _compute_epoch_day(year_text, int(month_text), int(day_text), current_year)


def _compute_epoch_day(year_text: str, month: int, day_of_month: int, current_year: int) -> int:
    """Return a date as days since 1970, or `UNDATED` if it is invalid.

    A two-digit `year_text` is valid only if it denotes a year from 1970 to `current_year + 1`.
    """
    year = int(year_text)
    if len(year_text) == 2:
        year += 1900 if year >= 70 else 2000
        if year > current_year + 1:
            return UNDATED
    if year not in SUPPORTED_YEARS:
        return UNDATED
    try:
        return (date(year, month, day_of_month) - EPOCH).days
    except ValueError:
        return UNDATED
