"""Converts raw column values to normalized categories and to numbers."""

import re
import string
import unicodedata
from decimal import Decimal
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

FloatArray = NDArray[np.floating]
BoolArray = NDArray[np.bool_]
PercentScale = Literal["points", "fraction"]

_SAS_MISSING_TOKENS = [".", "._", *(f".{letter}" for letter in string.ascii_lowercase)]
# These apply to numeric columns only, because "n/a" and "None" can be real categories.
_MISSING_TOKENS = [
    "", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "none", "null", "(null)", "missing", "-", "--", "\\n",
    *_SAS_MISSING_TOKENS,
]  # fmt: skip
_CATEGORY_BY_BOOLEAN_TEXT = {"true": "1", "True": "1", "TRUE": "1", "false": "0", "False": "0", "FALSE": "0"}

# Matches numbers as SQL engines format them: "1.0", "1.0E5", "1e+20" and "0E0".
# It doesn't match category codes such as "01" and "1E5".
_ENGINE_NUMBER_PATTERN = re.compile(r"-?0(E0)?|-?(0|[1-9]\d*)(\.\d+([eE][-+]?\d{1,3})?|[eE][-+]\d{1,3})", re.ASCII)
_PLAIN_NUMBER_PATTERN = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?|inf|infinity)$"
# Matches "1,234,567.8", the Indian grouping "12,34,567", and groups separated by spaces or apostrophes.
_THOUSANDS_SEPARATED_PATTERN = r"^[-+]?[1-9]\d{0,2}((,\d{2,3})*,\d{3}|([ '’]\d{3})+)(\.\d*)?$"
# The time part has a separate sign: pandas formats minus six hours as "-1 days +18:00:00".
_DURATION_PATTERN = (
    r"^(?P<days>-?\d+) days?(?:,? (?P<sign>[-+]?)(?P<hours>\d+):(?P<minutes>\d\d):(?P<seconds>\d\d(?:\.\d+)?))?$"
)
# Regex substitutions that convert a formatted number to a plain one, in the order that they are applied.
_NUMBER_SUBSTITUTIONS = (
    ("−", "-"),  # The Unicode minus sign.
    (r"^\((.*)\)$", r"-\1"),  # A negative number in parentheses.
    (r"^([-+]?)[$€£¥] ?| ?[%$€£¥]$", r"\1"),  # A currency or percent sign.
    (r"^([\d.,]+)-$", r"-\1"),  # A trailing minus sign.
    ("^true$", "1"),
    ("^false$", "0"),
)

_CAST_PROBE_ROW_COUNT = 64
_SECONDS_PER_DAY = 86_400
_TICKS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
# The memory layout of Arrow's month_day_nano_interval.
_INTERVAL_DTYPE = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])
# The lengths that PostgreSQL and DuckDB use for intervals.
_DAYS_PER_YEAR = 365.25
_DAYS_PER_MONTH = 30


def normalize_category(value: object) -> str:
    """Return the canonical text that `value` is compared by, or an empty string for None and NaN."""
    if value is None or value != value:
        return ""
    text = unicodedata.normalize("NFC", str(value).rstrip("\0").strip())
    if _ENGINE_NUMBER_PATTERN.fullmatch(text):
        return _normalize_number_text(text)
    return _CATEGORY_BY_BOOLEAN_TEXT.get(text, text)


def _normalize_number_text(text: str) -> str:
    """Return `text` in fixed-point notation, without trailing zeros."""
    # SQL Server and Oracle format a double with 17 significant digits and a 3-digit exponent. Use its shortest form.
    if re.search(r"\.\d{16}[eE][-+]\d{3}$", text):
        text = repr(float(text))
    fixed_point_text = f"{Decimal(text):f}"
    if "." in fixed_point_text:
        fixed_point_text = fixed_point_text.rstrip("0").rstrip(".")
    return "0" if fixed_point_text == "-0" else fixed_point_text


def is_text_type(data_type: pa.DataType) -> bool:
    return bool(pa.types.is_string(data_type) or pa.types.is_large_string(data_type))


def is_duration_type(data_type: pa.DataType) -> bool:
    return bool(pa.types.is_duration(data_type) or pa.types.is_interval(data_type))


def is_numeric_type(data_type: pa.DataType) -> bool:
    """Return whether `data_type` holds numbers. A duration counts as a number of days."""
    return bool(
        pa.types.is_integer(data_type)
        or pa.types.is_floating(data_type)
        or pa.types.is_decimal(data_type)
        or is_duration_type(data_type)
    )


def to_string_array(values: pa.Array) -> pa.Array:
    """Cast `values` to strings, with null in place of NaN."""
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
    return values if is_text_type(values.type) else values.cast(pa.string())


def try_cast_to_floats(values: pa.Array) -> FloatArray | None:
    """Cast `values` to floats with NaN for null, or return None if they need `parse_numbers`."""
    if is_duration_type(values.type):
        return _convert_durations_to_days(values)
    if pa.types.is_decimal(values.type):
        # Cast through text, because a direct cast of a decimal such as 0.7 can be one ULP off the nearest double.
        values = values.cast(pa.string())
    if is_text_type(values.type):
        # A failing cast is much slower than a successful one, so test the first rows before casting.
        is_number = pc.match_substring_regex(values[:_CAST_PROBE_ROW_COUNT], _PLAIN_NUMBER_PATTERN, ignore_case=True)
        if not pc.all(is_number, min_count=0).as_py():
            return None
        try:
            values = values.cast(pa.float64())
        except pa.ArrowInvalid:
            return None
    elif not (is_numeric_type(values.type) or pa.types.is_boolean(values.type) or pa.types.is_null(values.type)):
        return None
    if values.type not in (pa.float32(), pa.float64()):
        values = values.cast(pa.float64(), safe=False)
    return np.asarray(values.to_numpy(zero_copy_only=False))


def _convert_durations_to_days(values: pa.Array) -> FloatArray:
    """Convert an Arrow duration or interval array to fractional days, with NaN for null."""
    if pa.types.is_duration(values.type):
        ticks = values.cast(pa.int64()).to_numpy(zero_copy_only=False)
        return np.asarray(ticks / (_SECONDS_PER_DAY * _TICKS_PER_SECOND[values.type.unit]))
    # Arrow has no compute function that extracts the fields of an interval, so read its data buffer.
    data_buffer = values.buffers()[1] or b""
    byte_offset = _INTERVAL_DTYPE.itemsize * values.offset
    intervals = np.frombuffer(data_buffer, _INTERVAL_DTYPE, len(values), byte_offset)
    years = np.trunc(intervals["months"] / 12)
    months = intervals["months"] - 12 * years
    days = _DAYS_PER_YEAR * years + _DAYS_PER_MONTH * months + intervals["days"]
    seconds = days * _SECONDS_PER_DAY + intervals["nanoseconds"] / 1e9
    return np.asarray(np.where(np.asarray(values.is_null()), np.nan, seconds / _SECONDS_PER_DAY))


def widen_float32(numbers: FloatArray) -> FloatArray:
    """Convert float32 to float64 through its shortest decimal text, so that 0.7 stays 0.7."""
    if numbers.dtype != np.float32:
        return numbers
    return np.asarray(pa.array(numbers).cast(pa.string()).cast(pa.float64()))


def parse_numbers(texts: pa.Array, percent_scale: PercentScale) -> tuple[FloatArray, BoolArray]:
    """Return the number that each text represents, or NaN, and a mask of the texts that denote a missing value."""
    texts = texts.cast(pa.string()).fill_null("")
    numbers = _parse_plain_numbers(texts)
    is_missing = np.zeros(len(texts), dtype=bool)
    unparsed_rows = np.flatnonzero(np.isnan(numbers))
    if len(unparsed_rows):
        normalized_texts = pc.utf8_normalize(texts.take(unparsed_rows), "NFKC")
        normalized_texts = pc.utf8_lower(pc.utf8_trim_whitespace(normalized_texts))
        is_missing[unparsed_rows] = np.asarray(pc.is_in(normalized_texts, pa.array(_MISSING_TOKENS)))
        numbers[unparsed_rows] = _parse_formatted_numbers(normalized_texts, percent_scale)
        is_duration = pc.match_substring_regex(normalized_texts, _DURATION_PATTERN)
        duration_rows = unparsed_rows[np.asarray(is_duration)]
        numbers[duration_rows] = _parse_durations(normalized_texts.filter(is_duration))
    return numbers, is_missing


def _parse_durations(texts: pa.Array) -> FloatArray:
    """Parse texts that match `_DURATION_PATTERN` as fractional days."""
    matches = pc.extract_regex(texts, _DURATION_PATTERN)

    def parse_group(name: str) -> FloatArray:
        return np.nan_to_num(_parse_plain_numbers(matches.field(name)))

    time_signs = np.where(np.asarray(pc.equal(matches.field("sign"), "-")), -1, 1)
    time_seconds = 3600 * parse_group("hours") + 60 * parse_group("minutes") + parse_group("seconds")
    return np.asarray((parse_group("days") * _SECONDS_PER_DAY + time_signs * time_seconds) / _SECONDS_PER_DAY)


def _parse_plain_numbers(texts: pa.Array) -> FloatArray:
    """Parse the texts that match `_PLAIN_NUMBER_PATTERN`, and return NaN for the others."""
    number_texts = pc.if_else(pc.match_substring_regex(texts, _PLAIN_NUMBER_PATTERN), texts, None)
    return np.array(number_texts.cast(pa.float64()).to_numpy(zero_copy_only=False))


def _parse_formatted_numbers(texts: pa.Array, percent_scale: PercentScale) -> FloatArray:
    """Parse lowercase texts such as "$1,200", "(15)", "13.5%" and "true", and return NaN for the others."""
    is_percentage = pc.ends_with(texts, "%")
    for pattern, replacement in _NUMBER_SUBSTITUTIONS:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    has_separators = pc.match_substring_regex(texts, _THOUSANDS_SEPARATED_PATTERN)
    texts = pc.if_else(has_separators, pc.replace_substring_regex(texts, "[, '’]", ""), texts)
    if percent_scale == "fraction":
        # Appending an exponent gives the correctly rounded result. Dividing by 100 doesn't.
        texts = pc.if_else(is_percentage, pc.binary_join_element_wise(texts, "e-2", ""), texts)
    return _parse_plain_numbers(texts)
