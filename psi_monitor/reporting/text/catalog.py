"""Loads one language's messages from `templates/messages/`, and formats values with them."""

import re
from collections.abc import Sequence
from copy import copy
from datetime import date
from functools import lru_cache
from pathlib import Path
from string import Formatter
from typing import Any

import yaml

from psi_monitor.domain.bins import SPECIAL_LABEL_PREFIX, BinKind, Bins
from psi_monitor.domain.periods import FREQUENCIES, MONTHLY_FREQUENCY, Frequency, Period
from psi_monitor.domain.results import BinResult
from psi_monitor.domain.segments import Segment
from psi_monitor.domain.status import Status
from psi_monitor.errors import ConfigError
from psi_monitor.records.runs import Notice
from psi_monitor.reporting.text.errors import translate_error_message
from psi_monitor.runtime.assets import get_asset_directory

_PERIOD_MESSAGE_KEYS = [f"{name}{suffix}" for name in FREQUENCIES for suffix in ("", "_short")]
_PERIOD_PLACEHOLDERS = ("year", "name", "short", "yy", "number", "day")
# In the order of the "|"-separated fields of a `units_*` message, such as "month|months|Month|this month".
_UNIT_PLACEHOLDERS = ("unit", "units", "Unit", "this")
# Matches a label such as "[20, 35)". The groups are the left bracket, both bounds and the right bracket.
_INTERVAL_PATTERN = re.compile(r"([\[(])(-inf|-?\d[\d.e+-]*), (inf|-?\d[\d.e+-]*)([\])])")
_MAX_BIN_LABEL_LENGTH = 60


@lru_cache(maxsize=8)
def _parse_catalog(content: bytes) -> Any:
    """Parse a message file. The cache key is `content`, so an edited file is parsed again. Do not mutate the result."""
    return yaml.load(content, getattr(yaml, "CBaseLoader", yaml.BaseLoader)) or {}


class MessageCatalog:
    """The built-in messages of `language`, with those in `override_directory` applied. Call it to format a message."""

    def __init__(self, language: str, override_directory: Path | None = None) -> None:
        self.language = language
        self.messages: dict[str, str] = {}
        self._load_messages(get_asset_directory("templates"))
        if override_directory:
            self._load_messages(override_directory)
        self.frequency: Frequency = MONTHLY_FREQUENCY
        # Pages format the same few periods thousands of times.
        self._period_name_cache: dict[tuple[Period, str], str] = {}

    def _load_messages(self, directory: Path) -> None:
        path = directory / "messages" / f"{self.language}.yaml"
        if not path.is_file():
            return
        try:
            self.messages |= _parse_catalog(path.read_bytes())
            is_valid = all(isinstance(text, str) for text in self.messages.values())
        except yaml.YAMLError, TypeError, ValueError:
            is_valid = False
        if not is_valid:
            raise ConfigError("report.invalid_message_file", path=path)

    def bind_frequency(self, period: Period) -> MessageCatalog:
        """Return a catalog that fills `{unit}` and the other unit placeholders from the frequency of `period`."""
        if period.frequency is self.frequency:
            return self
        bound_catalog = copy(self)
        bound_catalog.frequency = period.frequency
        return bound_catalog

    def __call__(self, key: str, /, **placeholders: object) -> str:
        try:
            text = self.messages[key]
            if "{" not in text:
                return text
            unit_names = self.messages[f"units_{self.frequency.name}"].split("|")
            unit_placeholders = dict(zip(_UNIT_PLACEHOLDERS, unit_names, strict=True))
            return text.format(**unit_placeholders | placeholders)
        except (KeyError, IndexError, ValueError, AttributeError) as error:
            raise ConfigError("report.invalid_message", key=key, cause=error) from None

    def validate_placeholders(self) -> None:
        """Raise `ConfigError` if an overridden message uses a placeholder that is not supplied to it.

        Every override is checked in advance, because an error in a rarely used message would otherwise go unnoticed.
        """
        builtin_messages = MessageCatalog(self.language).messages
        for key, text in self.messages.items():
            if key not in builtin_messages or text == builtin_messages[key]:
                continue
            allowed_names = [name for _, name, _, _ in Formatter().parse(builtin_messages[key]) if name]
            if key.endswith("_one") or key.startswith(("running_", "since")):
                allowed_names.append("count")
            if key in _PERIOD_MESSAGE_KEYS:
                allowed_names += _PERIOD_PLACEHOLDERS
            self(key, **dict.fromkeys(allowed_names, ""))

    def format_plural(self, key: str, count: int) -> str:
        return self(f"{key}_one" if count == 1 else key, count=f"{count:,}")

    def format_status(self, status: str) -> str:
        return self("not_monitored" if status == Status.ABSENT else status)

    def format_period(self, period: Period, style: str = "month") -> str:
        """Return the localized name of `period`. `style` is "month" or "month_short", whatever the frequency."""
        cache_key = period, style
        if cache_key not in self._period_name_cache:
            self._period_name_cache[cache_key] = self._build_period_name(period, style)
        return self._period_name_cache[cache_key]

    def _build_period_name(self, period: Period, style: str) -> str:
        year = period[:4]
        month_name = self._get_month_name(period.first_day)
        return self(
            style.replace("month", period.frequency.name),
            year=year,
            name=month_name,
            short=month_name[:3],
            yy=year[2:],
            number=int(period[5:].lstrip("QW")),
            day=period.first_day.day,
        )

    def _get_month_name(self, day: date) -> str:
        return self("month_names").split()[day.month - 1]

    def format_day(self, day: date) -> str:
        return self("day", day=day.day, name=self._get_month_name(day))

    def format_conjunction(self, items: list[str]) -> str:
        """Join `items` as in "a, b and c"."""
        if len(items) == 1:
            return items[0]
        return self("both", some=self.format_list(items[:-1]), last=items[-1])

    def format_list(self, items: list[str]) -> str:
        return self("list_separator").join(items)

    def format_alarms(self, alarms: tuple[str, ...]) -> str:
        return self.format_list([self(f"alarm_{alarm}") for alarm in alarms])

    def format_notice(self, notice: Notice) -> str:
        subject = notice.subject
        if notice.kind in ("contribution", "key"):
            subject = self.translate_error(subject)
        elif notice.kind == "guards_lacking":
            subject = self.format_alarms(tuple(subject.split(",")))
        return self(f"notice_{notice.kind}", subject=subject)

    def translate_error(self, message: str) -> str:
        return translate_error_message(message, self.language)

    def format_period_range(self, first_period: Period, last_period: Period) -> str:
        if first_period == last_period:
            return self.format_period(last_period)
        return self("month_range", first=self.format_period(first_period), last=self.format_period(last_period))

    def format_segment(self, segment: Segment) -> str:
        value = self("bin_missing") if segment.is_missing else segment.value
        return self("segment_name", column=segment.column, value=value)

    def format_bin(self, bin_result: BinResult) -> str:
        if bin_result.kind == "regular":
            return self.format_interval(bin_result.label)
        return self._format_special_bin(bin_result.label, bin_result.kind)

    def format_bins(self, bins: Bins, indices: Sequence[int]) -> str:
        """List the bins at `indices`, with adjacent numeric intervals merged into one."""
        is_interval = [bins.type == "numeric" and kind == "regular" for kind in bins.kinds]
        groups: list[list[int]] = []
        for index in indices:
            if groups and is_interval[index] and groups[-1][-1] == index - 1:
                groups[-1].append(index)
            else:
                groups.append([index])

        descriptions = []
        for group in groups:
            first_index = group[0]
            label = bins.labels[first_index]
            if is_interval[first_index]:
                descriptions.append(self.format_interval(_merge_interval_labels(label, bins.labels[group[-1]])))
                continue
            if bins.kinds[first_index] != "regular":
                label = self._format_special_bin(label, bins.kinds[first_index])
            descriptions.append(truncate_text(label, _MAX_BIN_LABEL_LENGTH))
        return self.format_conjunction(descriptions)

    def format_interval(self, label: str) -> str:
        """Format an interval as text: "[20, 35)" becomes "20 to under 35". Return any other label unchanged."""
        match = _INTERVAL_PATTERN.fullmatch(label)
        if not match:
            return label
        left_bracket, lower_bound, upper_bound, right_bracket = match.groups()
        if lower_bound == upper_bound:
            return lower_bound
        lower_kind = "from" if left_bracket == "[" else "over"
        if lower_bound == "-inf":
            lower_kind = "open"
        upper_kind = "to" if right_bracket == "]" else "under"
        if upper_bound == "inf":
            upper_kind = "open"
        return self(
            f"range_{lower_kind}_{upper_kind}",
            low=_add_thousands_separators(lower_bound),
            high=_add_thousands_separators(upper_bound),
        )

    def _format_special_bin(self, label: str, kind: BinKind) -> str:
        return self(f"bin_{kind}", code=label.removeprefix(SPECIAL_LABEL_PREFIX))


def _merge_interval_labels(first_label: str, last_label: str) -> str:
    """Return the interval that spans both labels. A label without a comma is a single value."""
    lower_part = first_label.partition(",")[0] if "," in first_label else f"[{first_label}"
    upper_part = last_label.partition(",")[2] if "," in last_label else f" {last_label}]"
    return f"{lower_part},{upper_part}"


def _add_thousands_separators(number: str) -> str:
    """Group the integer part of `number` if it has five digits or more. A four-digit number may be a year."""
    return re.sub(r"^-?\d{5,}", lambda match: f"{int(match[0]):,}", number)


def format_detail_value(value: int | float | str) -> str:
    """Format a value from a check violation's details, where an int is a count and a float is a share."""
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return format_percent(value)
    return value


def format_percent(share: float | None, digits: int = 1) -> str:
    """Format `share` with `digits` decimals. A positive share that would round to zero is shown as in "<0.1%"."""
    if share is None:
        return "–"
    resolution = 10 ** -(digits + 2)
    if 0 < share < resolution / 2:
        return f"<{resolution:.{digits}%}"
    return f"{share:.{digits}%}"


def format_score(value: float, *, signed: bool = False, scale: float | None = None) -> str:
    """Format a score or a change in one. The magnitude of `scale`, by default `value`, sets the number of decimals."""
    magnitude = abs(value if scale is None else scale)
    if magnitude >= 1:
        decimals = 1
    elif magnitude >= 0.1:
        decimals = 3
    else:
        decimals = 4
    sign = "+" if signed else ""
    return f"{value:{sign}z,.{decimals}f}"


def truncate_text(text: str, max_length: int) -> str:
    """Collapse the whitespace in `text`, and shorten it to `max_length` characters with an ellipsis."""
    text = " ".join(text.split())
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"
