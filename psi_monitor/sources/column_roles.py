"""Detects identifier, date and outcome columns from their names and values. They are not monitored as variables."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from psi_monitor.binning.fitting import extract_regular_numbers, infer_variable_type
from psi_monitor.counting.arrays import decode_dictionary
from psi_monitor.domain.bins import NumericBins
from psi_monitor.domain.options import BinningOptions
from psi_monitor.domain.values import is_duration_type, is_numeric_type, is_text_type, to_string_array
from psi_monitor.sources.dates import UNDATED, DateOptions, DateParser

SCORE_NAME_PATTERN = re.compile(r"^(score|评分|分数|模型分|信用评分)$", re.IGNORECASE)
# An outcome column's name has an `_OUTCOME_EVENT`, and otherwise only `_OUTCOME_QUALIFIER` words. A name with any other
# word, or with a plural event, describes the applicant's past: prior_defaults, default_last_12m, num_bad_accounts.
_OUTCOME_EVENT = (
    "target|label|outcome|bad|default(ed)?|dflt|charged? ?off|writ(e|ten) ?off|fpd|serious dlq ?in|(loan|mis) status"
    r"|ever( dpd)? \d+( dpd)? mob"
)
_OUTCOME_QUALIFIER = (
    r"is|has|will|went|go|good|loan|payment|status|flag|flg|ind|indicator|yn|within|in|next|at|mob|dpd|\d+"
    "|[dmy]|days?|mths?|months?|yrs?|years?"
)
_OUTCOME_NAME_PATTERN = re.compile(
    rf"(({_OUTCOME_QUALIFIER}) )*({_OUTCOME_EVENT})( ({_OUTCOME_QUALIFIER}|{_OUTCOME_EVENT}))*"
    "|y|是否违约|违约标志|好坏标签"
)
# Entities that have keys. After one of these, a key suffix needs no separator: systemloanid, ACCOUNTNO.
_ENTITY = (
    "loan|account|acct|customer|cust|client|member|borrower|user|person|party|application|app|contract|agreement"
    "|facility|card|case|order|transaction|txn|record|row"
)
# The next three patterns are matched against the result of `_separate_words`.
# "Number" indicates a key only as the last word: number_of_loans is a quantity.
_KEY_NAME_PATTERN = re.compile(
    rf"^(id|uuid)\b|\b(id|no|nr|nbr|key|number|uuid)$|({_ENTITY}) ?(id|no|nr|nbr|key|num|number)$|号码?$"
)
# A key word in any position, or the suffix "id". The lookbehinds exclude names that end in "paid" or "bid".
_POSSIBLE_KEY_NAME_PATTERN = re.compile(r"\b(id|nr|key|uuid)\b|(?<!pa)(?<!b)id$")
# The lookbehinds exclude names that end in "to date", "todate" or "update", such as paid_to_date.
_DATE_NAME_PATTERN = re.compile(
    r"^(date|dt|fecha)\b|(?<!to )(?<!to)(?<!up)(date|datum|timestamp|datetime)( key| id)?$|\b(dt|ds|ym)$| d$|yyyy"
    r"|(日期|时间|月份|年月|^月)$"
)
# `_PERIOD_WORDS` indicate a date only if all other words of the name are `_PERIOD_QUALIFIERS`: report_month is a date,
# and income_per_month is not.
_PERIOD_WORDS = {"period", "snapshot", "month", "yearmonth", "time"}
_PERIOD_QUALIFIERS = set("report reporting observation obs data as of year start end id key".split())  # noqa: SIM905

# pandas stores an unnamed index in a column with this prefix.
_PANDAS_INDEX_PREFIX = "__index_level_"
_MIN_DISTINCT_KEY_COUNT = 100
_MIN_INTEGER_KEY_COUNT = 20
_MIN_CONSECUTIVE_KEY_COUNT = 1000
_MAX_KEY_SAMPLE_SIZE = 100_000
_MAX_DATE_SAMPLE_SIZE = 200
_MIN_PARSED_DATE_RATIO = 0.9
# The lengths of YYYYMM and YYYYMMDD.
_COMPACT_DATE_DIGIT_COUNTS = {6, 8}


def is_outcome_name(name: str) -> bool:
    """Return whether `name` is typical of a label column, such as bad_ind or has_default_within_12_months."""
    tokens = re.findall(r"\d+|[^\d ]+", _separate_words(name))
    return bool(_OUTCOME_NAME_PATTERN.fullmatch(" ".join(tokens)))


def is_identifier_column(name: str, values: pa.Array) -> bool:
    """Return whether a column is a key.

    If `name` is key-like, the column is a key if it has many distinct codes or integers. Otherwise it is a key only
    if its values are unique, consecutive integers.
    """
    if name.startswith(_PANDAS_INDEX_PREFIX) and not is_date_column(name, values):
        return True
    values = decode_dictionary(values)
    words = _separate_words(name)
    has_key_name = bool(_KEY_NAME_PATTERN.search(words))
    has_possible_key_name = bool(_POSSIBLE_KEY_NAME_PATTERN.search(words))
    is_text = is_text_type(values.type)
    if has_key_name and is_text and infer_variable_type(values, BinningOptions()) == "categorical":
        return _count_distinct(values) >= max(_MIN_DISTINCT_KEY_COUNT, len(values) / 20)
    if not (is_numeric_type(values.type) or is_text) or is_duration_type(values.type):
        return False
    if is_text and not (has_key_name or has_possible_key_name):
        # Parsing text as numbers is slow, so first rule out duplicates, which consecutive integers can't have.
        leading_values = values[:_MIN_CONSECUTIVE_KEY_COUNT]
        if _count_distinct(leading_values) < _MIN_CONSECUTIVE_KEY_COUNT:
            return False
    return _has_integer_keys(values, has_key_name=has_key_name, has_possible_key_name=has_possible_key_name)


def _count_distinct(values: pa.Array) -> int:
    return int(pc.count_distinct(values).as_py())


def _has_integer_keys(values: pa.Array, *, has_key_name: bool, has_possible_key_name: bool) -> bool:
    """Return whether `values` are integers with enough distinct values to be keys.

    The minimum distinct ratio is 1% with `has_key_name`, and 99% with only `has_possible_key_name`. With neither
    flag, the values must be unique and consecutive.
    """
    sampled_values = values if has_key_name else values[:_MAX_KEY_SAMPLE_SIZE]
    numbers = extract_regular_numbers(sampled_values, NumericBins(edges=()))
    finite_numbers = numbers[np.isfinite(numbers)]
    if len(finite_numbers) < _MIN_INTEGER_KEY_COUNT or np.any(finite_numbers % 1):
        return False
    distinct_numbers = np.unique(finite_numbers)
    distinct_count = len(distinct_numbers)
    sample_size = len(numbers)
    if has_key_name:
        return distinct_count >= max(min(_MIN_DISTINCT_KEY_COUNT, sample_size), sample_size / 100)
    if has_possible_key_name:
        return distinct_count >= max(_MIN_DISTINCT_KEY_COUNT, 0.99 * sample_size)
    if distinct_count != sample_size or sample_size < _MIN_CONSECUTIVE_KEY_COUNT:
        return False
    return bool(distinct_numbers[-1] - distinct_numbers[0] < distinct_count)


def is_date_column(name: str, values: pa.Array) -> bool:
    """Return whether a column has a date type, or its first non-null values parse as dates."""
    sample = decode_dictionary(values.drop_null()[:_MAX_DATE_SAMPLE_SIZE])
    data_type = sample.type
    if not len(sample) or is_duration_type(data_type):
        return False
    if not (is_numeric_type(data_type) or is_text_type(data_type)):
        is_pandas_period = getattr(data_type, "extension_name", "") == "pandas.period"
        return bool(is_pandas_period or pa.types.is_date(data_type) or pa.types.is_timestamp(data_type))
    parsed_ratio = max(_compute_parsed_date_ratio(name, sample, DateOptions(order=order)) for order in ("dmy", "mdy"))
    if parsed_ratio < _MIN_PARSED_DATE_RATIO:
        return False
    # A plain number is ambiguous: 43000 is an income more often than it is an Excel date.
    digit_counts = _count_integer_digits(sample)
    is_mostly_non_numeric = len(digit_counts) < len(sample) / 2
    has_only_compact_dates = parsed_ratio == 1 and set(digit_counts) <= _COMPACT_DATE_DIGIT_COUNTS
    return is_mostly_non_numeric or has_only_compact_dates or _is_date_name(name)


def _compute_parsed_date_ratio(name: str, values: pa.Array, date_options: DateOptions) -> float:
    distinct_days, codes = DateParser(name, date_options).parse_distinct_days(values)
    return float(np.mean(distinct_days[codes] != UNDATED))


def _count_integer_digits(values: pa.Array) -> list[int]:
    """Return the number of digits before the decimal point, for each value that is an unsigned number."""
    matches = [re.fullmatch(r"\s*(\d+)(\.\d*)?\s*", text or "") for text in to_string_array(values).to_pylist()]
    return [len(match[1]) for match in matches if match]


def _is_date_name(name: str) -> bool:
    words = _separate_words(name)
    if _DATE_NAME_PATTERN.search(words):
        return True
    non_qualifier_words = set(words.split()) - _PERIOD_QUALIFIERS
    return bool(non_qualifier_words) and non_qualifier_words <= _PERIOD_WORDS


def _separate_words(name: str) -> str:
    """Convert a name such as ListingNumber or LISTING_NUMBER to "listing number"."""
    spaced_name = re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced_name.lower()))
