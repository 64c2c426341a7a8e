"""Reads the outcome labels of a file's rows, from the same file or from a label source that is held in memory."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from psi_monitor.counting.arrays import decode_dictionary, factorize_values
from psi_monitor.counting.batches import RowBatch, require_array
from psi_monitor.counting.labels import (
    DEFAULTED,
    IN_DEFAULT,
    INVALID_DATE,
    LABELLED,
    MULTIPLE_MATCHES,
    NO_DEFAULT,
    OUTSIDE_WHERE,
    UNMATCHED,
    LabelMapper,
    OutcomeDefinition,
)
from psi_monitor.domain.bins import IntArray
from psi_monitor.domain.periods import add_months
from psi_monitor.domain.values import BoolArray, to_string_array
from psi_monitor.errors import DataError
from psi_monitor.sources.dates import UNDATED, DateOptions, DateParser
from psi_monitor.sources.default_dates import get_default_date_parser_type
from psi_monitor.sources.files.where import RowFilter

# A joined label's key ID, period ordinal and default date are packed into one integer sort key:
#   (key_id * _PERIOD_RADIX + period_ordinal) * _DAY_RADIX + _DAY_BIAS + day
# The product with _DAY_RADIX is called the base. _DAY_BIAS makes days before 1970 non-negative.
# All labels of one key and period are in the range from base to base + _DAY_RADIX.
_PERIOD_RADIX = 1 << 12
_DAY_RADIX = 1 << 18
_DAY_BIAS = 1 << 16
# The base for a missing key or period. It stays negative when a day is added.
_INVALID_BASE = -2 * _DAY_RADIX
# The day for an unparsable default date, which sorts before every valid day.
_INVALID_DAY = -_DAY_BIAS
# Each label's value equals its index.
_DEFAULT_DATE_LABELS = pa.array([NO_DEFAULT, INVALID_DATE, DEFAULTED, IN_DEFAULT])


@dataclass(frozen=True)
class _RowLabels:
    """The labels of a batch. For each row, `states` has its state and `codes` has its index into `distinct_labels`."""

    states: IntArray
    distinct_labels: pa.Array
    codes: IntArray


class FileLabelReader:
    """A classifier of file rows by outcome. `get_all_values` returns the distinct values of a named column."""

    def __init__(
        self,
        outcome_definition: OutcomeDefinition,
        date_options: DateOptions,
        get_all_values: Callable[[str], set[object]],
    ) -> None:
        self.outcome_definition = outcome_definition
        self.outcome = outcome_definition.outcome
        self.label_mapper = LabelMapper(outcome_definition)
        self._row_filter = RowFilter(self.outcome.where) if self.outcome.where else None
        date_options = replace(date_options, timezone=date_options.timezone or "UTC", use_period_end=True)
        self._label_index: _LabelIndex | None = None
        if outcome_definition.label_source and outcome_definition.should_read_labels:
            self._label_index = _LabelIndex(outcome_definition, date_options)
        self._default_date_parser = _DefaultDateRangeParser(
            outcome_definition, date_options, partial(get_all_values, self.outcome.label_column)
        )
        self.where_columns = list(self._row_filter.identifiers) if self._row_filter else []
        self.required_columns = self.where_columns.copy()
        if self._label_index:
            self.required_columns.append(outcome_definition.key_column or "")
        elif outcome_definition.should_read_labels:
            self.required_columns.append(self.outcome.label_column)

    def classify_rows(self, batch: RowBatch) -> IntArray:
        """Return each row's outcome class."""
        labels = self._read_labels(batch, batch.require_days())
        states = labels.states
        if self._row_filter:
            states = np.where(self.evaluate_where(batch), states, OUTSIDE_WHERE)
        return self.label_mapper.classify_rows(states, labels.distinct_labels, labels.codes, batch.period_indices, 1)

    def evaluate_where(self, batch: RowBatch) -> BoolArray:
        """Return whether each row satisfies the outcome's `where`."""
        if not self._row_filter:
            return np.ones(batch.row_count, dtype=bool)
        columns = {name: batch.columns[name] for name in self._row_filter.identifiers}
        # An identifier that is not a column name, such as a SQL keyword, has an error instead of values.
        readable_columns = {name: values for name, values in columns.items() if not isinstance(values, DataError)}
        return self._row_filter.compute_mask(readable_columns, batch.row_count)

    def _read_labels(self, batch: RowBatch, days: IntArray) -> _RowLabels:
        states = np.full(batch.row_count, LABELLED, dtype=np.int8)
        if not self.outcome_definition.should_read_labels:
            return _RowLabels(states, pa.nulls(1), codes=np.zeros_like(states))
        if self._label_index:
            keys = require_array(batch.columns[self.outcome_definition.key_column or ""])
            return self._label_index.find_labels(keys, days)
        values = require_array(batch.columns[self.outcome.label_column])
        if self.outcome.column:
            distinct_labels, codes = factorize_values(values)
            return _RowLabels(states, distinct_labels, codes)
        first_default_days, last_default_days = self._default_date_parser.parse_day_ranges(values)
        has_invalid_date = last_default_days == _INVALID_DAY
        window_end_days = add_months(days, self.outcome.window)
        codes = _select_default_date_labels(
            self.outcome_definition,
            has_prior_default=~has_invalid_date & (last_default_days <= days),
            has_default_in_window=(last_default_days > days) & (first_default_days <= window_end_days),
            has_invalid_date=has_invalid_date,
        )
        return _RowLabels(states, _DEFAULT_DATE_LABELS, codes)


def _select_default_date_labels(
    outcome_definition: OutcomeDefinition,
    *,
    has_prior_default: BoolArray,
    has_default_in_window: BoolArray,
    has_invalid_date: BoolArray,
) -> IntArray:
    """Return each row's index into `_DEFAULT_DATE_LABELS`. Version 1 of the label rules ignores prior defaults."""
    is_in_default = has_prior_default & (outcome_definition.rules_version > 1)
    return np.select(
        [is_in_default, has_default_in_window, has_invalid_date], [IN_DEFAULT, DEFAULTED, INVALID_DATE], NO_DEFAULT
    )


class _DefaultDateRangeParser:
    """A parser of default dates into the range of days that each can mean."""

    def __init__(
        self,
        outcome_definition: OutcomeDefinition,
        date_options: DateOptions,
        get_all_values: Callable[[], set[object]],
    ) -> None:
        parser_type = get_default_date_parser_type(outcome_definition.rules_version)
        column_name = outcome_definition.outcome.label_column
        get_cached_values = cache(get_all_values)
        self._last_day_parser = parser_type(column_name, date_options, get_cached_values)
        # In version 1 of the label rules, a month always means its last day.
        first_day_options = replace(date_options, use_period_end=outcome_definition.rules_version == 1)
        self._first_day_parser = parser_type(column_name, first_day_options, get_cached_values)

    def parse_day_ranges(self, values: pa.Array) -> tuple[IntArray, IntArray]:
        """Return the first and the last day that each value can mean. They differ if it has no day of month."""
        distinct_values, codes = factorize_values(values)

        def parse_days(parser: DateParser) -> IntArray:
            distinct_days, day_codes = parser.parse_distinct_days(distinct_values)
            distinct_days = np.where(distinct_days == UNDATED, _INVALID_DAY, distinct_days)
            return distinct_days[day_codes][codes]

        return parse_days(self._first_day_parser), parse_days(self._last_day_parser)


class _LabelIndex:
    """The rows of a separate label source, sorted in memory for a join by binary search."""

    def __init__(self, outcome_definition: OutcomeDefinition, date_options: DateOptions) -> None:
        import pandas as pd

        outcome = outcome_definition.outcome
        label_source = outcome_definition.label_source
        assert label_source is not None
        assert outcome.source is not None
        self._outcome_definition = outcome_definition
        period_column = outcome.source.period_column
        column_names = [name for name in (outcome_definition.key_column, outcome.label_column, period_column) if name]
        columns = label_source.fetch_rows(list(dict.fromkeys(column_names)), None).columns

        def get_distinct_values(column_name: str) -> set[object]:
            return set(pc.unique(columns[column_name]).to_pylist())

        encoded_keys = normalize_keys(columns[outcome_definition.key_column or ""]).dictionary_encode()
        self._distinct_keys = pd.Index(encoded_keys.dictionary.to_numpy(zero_copy_only=False), dtype=object)
        key_ids = np.asarray(encoded_keys.indices.fill_null(-1))
        has_rows = len(key_ids) > 0

        self._period_parser: DateParser | None = None
        period_ordinals: IntArray | int = 0
        if period_column:
            self._period_parser = DateParser(period_column, date_options, partial(get_distinct_values, period_column))
            if has_rows:
                period_ordinals = self._period_parser.parse_period_ordinals(columns[period_column])
        bases = _compute_sort_key_bases(key_ids, period_ordinals)

        # `_sort_keys` contains the last day that each default date can mean, and `_first_day_sort_keys` the first.
        label_values = columns[outcome.label_column]
        sort_keys = bases
        self._first_day_sort_keys = bases[:0]
        if outcome.default_date and has_rows:
            get_all_values = partial(get_distinct_values, outcome.label_column)
            parser = _DefaultDateRangeParser(outcome_definition, date_options, get_all_values)
            first_days, last_days = parser.parse_day_ranges(label_values)
            self._first_day_sort_keys = np.sort((bases + first_days + _DAY_BIAS)[bases >= 0])
            sort_keys = bases + last_days + _DAY_BIAS
        sort_order = np.argsort(sort_keys)
        sort_order = sort_order[sort_keys[sort_order] >= 0]
        self._sort_keys = sort_keys[sort_order]

        if outcome.column and has_rows:
            self._distinct_labels, codes = factorize_values(label_values)
        else:
            self._distinct_labels = pa.nulls(1)
            codes = np.zeros_like(key_ids)
        # The search for an unmatched row can return the index past the last label, so one code is appended.
        self._sorted_codes = np.pad(codes[sort_order], (0, 1))

    def find_labels(self, keys: pa.Array, days: IntArray) -> _RowLabels:
        """Look up the labels of the scored rows that have these `keys` and `days`."""
        outcome = self._outcome_definition.outcome
        key_ids = self._distinct_keys.get_indexer(normalize_keys(keys).to_numpy(zero_copy_only=False))
        period_ordinals = self._period_parser.convert_days_to_ordinals(days) if self._period_parser else 0
        bases = _compute_sort_key_bases(key_ids, period_ordinals)
        match_start = np.searchsorted(self._sort_keys, bases)
        match_end = np.searchsorted(self._sort_keys, bases + _DAY_RADIX)
        states = np.where(match_end == match_start, UNMATCHED, LABELLED)
        if outcome.column:
            states = np.where(match_end - match_start > 1, MULTIPLE_MATCHES, states)
            return _RowLabels(states, self._distinct_labels, self._sorted_codes[match_start])

        # A row's matches are in this order: invalid dates, prior defaults, defaults in the window, later defaults.
        # Each `*_end` is the index after the last match of that kind.
        day_zero_keys = bases + _DAY_BIAS
        window_end_days = add_months(days, outcome.window)
        invalid_end = np.searchsorted(self._sort_keys, day_zero_keys + _INVALID_DAY, "right")
        prior_end = np.searchsorted(self._sort_keys, day_zero_keys + days, "right")
        window_end = np.searchsorted(self._first_day_sort_keys, day_zero_keys + window_end_days, "right")
        codes = _select_default_date_labels(
            self._outcome_definition,
            has_prior_default=prior_end > invalid_end,
            has_default_in_window=window_end > prior_end,
            has_invalid_date=invalid_end > match_start,
        )
        return _RowLabels(states, _DEFAULT_DATE_LABELS, codes)


def _compute_sort_key_bases(key_ids: IntArray, period_ordinals: IntArray | int) -> IntArray:
    is_valid = (key_ids >= 0) & (np.asarray(period_ordinals) != UNDATED)
    bases = (key_ids.astype(np.int64) * _PERIOD_RADIX + period_ordinals) * _DAY_RADIX
    return np.where(is_valid, bases, _INVALID_BASE)


def normalize_keys(values: pa.Array) -> pa.Array:
    """Convert join keys to canonical strings. A blank key becomes null, which matches nothing.

    1, 1.0, ' 1' and '01' are the same key. Leading zeros are ignored, because spreadsheets drop them.
    """
    values = decode_dictionary(values)
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_finite(values), values, None).cast(pa.int64(), safe=False)
    if pa.types.is_integer(values.type):
        return values.cast(pa.string())
    trimmed_keys = pc.utf8_trim_whitespace(to_string_array(values).cast(pa.string()))
    canonical_keys = pc.replace_substring_regex(trimmed_keys, r"^0*(-?\d+)(?:\.0+)?$", r"\1")
    return pc.if_else(pc.equal(canonical_keys, ""), None, canonical_keys)
