"""Parses the date on which a loan defaulted, distinguishing no default from an invalid value."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, timedelta

import pyarrow as pa

from psi_monitor.domain.periods import EPOCH
from psi_monitor.domain.values import normalize_category, parse_numbers
from psi_monitor.sources.dates import FIRST_VALID_DAY, SUPPORTED_YEARS, UNDATED, DateOptions, DateParser

# A day in 2243, which is after every outcome window.
NO_DEFAULT_DAY = 100_000
# An epoch such as 1970-01-01 or 1960-01-01 results from a failed conversion, so the row may have defaulted.
CORRUPT_DAY_RANGE = range((date(1901, 1, 1) - EPOCH).days, FIRST_VALID_DAY)
_MONTH_NAME = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# Date formats whose first group is the year. In order: year first with separators; YYYYMMDD with an optional time;
# year last with separators or a month name; and digits only, with a sentinel year first or last.
_YEAR_PATTERNS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(\d{4})(?:[-/_年]\w|\.\d\d?\.\d).*",
        r"(\d{4})(?:0\d|1[0-2])(?:[0-2]\d|3[01])(?:\d{6})?",
        rf"(?:(?:\d\d?[-/.]){{2}}|\d\d?[-/]|(?:\d\d?[-/. ]?)?{_MONTH_NAME}[-/. ]?(?:\d\d?,? )?)(\d{{4}})(?:[ t:].*)?",
        r"(9999|1900|0001)\d\d",
        r"\d{3,4}(9999|1900|0001)",
    )
]
# Values that mean no default: all zeros; all nines; 9999-12-31 as a SAS or Excel serial number; and 9999-12-31,
# 1900-01-01 and 0001-01-01 with the two-digit year of Oracle and SAS.
_SENTINEL_PATTERN = re.compile(r"0[-0/.: t]*|9{4}[-9/]*|2936547|2958465|31-?dec-?99|01-?jan-?0[01]")
# Epoch seconds are not parsed, because SAS datetimes have as many digits and start from 1960.
_EPOCH_MILLISECONDS_PATTERN = re.compile(r"-\d{13,14}|\d{13}|\d{15}", re.ASCII)
_MILLISECONDS_PER_DAY = 86_400_000
# A trailing time in Oracle's default format, such as " 11.59.59.000000 pm".
_ORACLE_TIME_PATTERN = re.compile(r" \d\d?\.\d\d\.\d\d(?:[.,]\d+)?(?: ?[ap]m)?$", re.ASCII)


class DefaultDateParser(DateParser):
    """A parser that returns `NO_DEFAULT_DAY` for a blank or a sentinel value, and `UNDATED` for an invalid one."""

    def __init__(
        self, column_name: str, date_options: DateOptions, get_all_values: Callable[[], Iterable[object]] = list
    ) -> None:
        super().__init__(column_name, date_options, lambda: map(_normalize_text, get_all_values()))

    def parse_day(self, value: object, row_count: int = 1) -> int:
        text = _normalize_text(value)
        if _SENTINEL_PATTERN.fullmatch(text):
            return NO_DEFAULT_DAY
        # Try the raw value first, because `date_format` may describe the text that normalization removes.
        day = super().parse_day(value, row_count) if self.format else UNDATED
        if day == UNDATED:
            day = super().parse_day(text, row_count)
        if day == UNDATED and _EPOCH_MILLISECONDS_PATTERN.fullmatch(text):
            day = self._parse_epoch_milliseconds(int(text))
        if day == UNDATED:
            return NO_DEFAULT_DAY if _has_sentinel_year(text) or _is_blank(text) else UNDATED
        return UNDATED if day < CORRUPT_DAY_RANGE.stop else day

    def _parse_epoch_milliseconds(self, milliseconds: int) -> int:
        utc_day = milliseconds // _MILLISECONDS_PER_DAY
        if not CORRUPT_DAY_RANGE.start <= utc_day < NO_DEFAULT_DAY:
            return NO_DEFAULT_DAY
        timestamp = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=milliseconds)
        return self._convert_to_local_day(timestamp, row_count=0)


class _Version1DefaultDateParser(DateParser):
    """The parser for version 1 of the label rules. Unparsable text with digits such as 9999 means no default."""

    def parse_day(self, value: object, row_count: int = 1) -> int:
        day = super().parse_day(value, row_count)
        text = "" if value is None else str(value)
        if day == UNDATED and (_is_blank(text) or re.search(r"9999|^0+$|0000|0001|1899|1900", text)):
            return NO_DEFAULT_DAY
        return day


def get_default_date_parser_type(rules_version: int) -> type[DateParser]:
    return _Version1DefaultDateParser if rules_version == 1 else DefaultDateParser


def _normalize_text(value: object) -> str:
    return _ORACLE_TIME_PATTERN.sub("", normalize_category(value).lower())


def _has_sentinel_year(text: str) -> bool:
    """Return whether `text` is a date outside `SUPPORTED_YEARS`, such as 1900-01-01 or 5999-12-31."""
    matches = (pattern.fullmatch(text) for pattern in _YEAR_PATTERNS)
    return any(match and int(match[1]) not in SUPPORTED_YEARS for match in matches)


def _is_blank(text: str) -> bool:
    _, is_missing = parse_numbers(pa.array([text], pa.string()), "points")
    return bool(is_missing[0])
