"""Selects periods in SQL with range conditions on the uncast period column, so that indexes and partitions apply."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from functools import partial
from itertools import groupby
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from psi_monitor import limits
from psi_monitor.counting.arrays import to_arrow
from psi_monitor.domain.bins import IntArray
from psi_monitor.domain.periods import EPOCH, Period
from psi_monitor.errors import DataError
from psi_monitor.sources.dates import UNDATED, DateOptions, DateParser, get_valid_day_range
from psi_monitor.sources.sql.dialects import DATETIME_COLUMN_TYPES, ColumnType
from psi_monitor.sources.sql.queries import Expression, QueryBuilder, QueryScope, RowFetcher, SqlColumn
from psi_monitor.sources.sql.timezone_validation import TimezoneValidator, build_instant_literal, convert_to_utc


@dataclass(frozen=True)
class PeriodFilter:
    """A builder of SQL conditions on a date column. Days are numbered from 1970-01-01."""

    build_day_range_condition: Callable[[range], Expression]
    # Matches the rows that belong to no period. None if the column is known to have no such rows.
    undated_condition: Expression | None
    # Returns period ordinals that include the earliest and the latest.
    fetch_period_ordinals: Callable[[], list[int]]
    date_parser: DateParser
    column: SqlColumn
    # Matches the non-null values that `date_parser` rejects.
    invalid_date_condition: Expression | None = None
    # Only for text and number columns: the days that occur.
    distinct_days: Collection[int] | None = None
    # Only for text and number columns: builds an expression that maps each value in a range of days to its day.
    build_day_expression: Callable[[range], Expression] | None = None
    timezone_validator: TimezoneValidator | None = None
    # Only for date and timestamp columns.
    build_before_day_condition: Callable[[int], Expression] | None = None

    def may_contain_day(self, day: int) -> bool:
        return self.distinct_days is None or day in self.distinct_days

    def build_period_range_condition(self, first: Period, last: Period) -> Expression:
        """Validate the time zone of the periods from `first` to `last`, and build a condition for their rows."""
        if self.timezone_validator:
            self.timezone_validator.validate_periods(first, last)
        self.date_parser.validate_timezone(range(first.ordinal, last.ordinal + 1))
        return self.build_day_range_condition(range(first.epoch_days.start, last.epoch_days.stop))

    def build_scope(self, periods: Sequence[Period], period_indices: range) -> QueryScope:
        """Build the scope of the periods at `period_indices`, grouped by period if there are several."""
        selected_periods = periods[period_indices.start : period_indices.stop]
        condition = self.build_period_range_condition(selected_periods[0], selected_periods[-1])
        group_keys = {}
        if len(selected_periods) > 1:
            group_keys["month_index"] = self.build_period_index_expression(selected_periods)
        return QueryScope(condition, group_keys)

    def build_period_index_expression(self, periods: Sequence[Period]) -> Expression:
        """Build an expression for each row's index into `periods`. It is NULL for rows of other periods."""
        branches = [
            (self.build_day_range_condition(period.epoch_days), sa.literal(index))
            for index, period in enumerate(periods)
        ]
        return sa.case(*branches)


@dataclass(frozen=True)
class _ValueRange:
    """An inclusive range of a column's values, in the warehouse's sort order."""

    low: Any
    high: Any


@dataclass(frozen=True)
class _DatedValueRange(_ValueRange):
    """A range of values that all parse to `day`."""

    day: int


def build_period_filter(
    column: SqlColumn,
    column_name: str,
    query_builder: QueryBuilder,
    fetch_rows: RowFetcher,
    date_options: DateOptions,
    column_alias: SqlColumn | None = None,
    parser_type: type[DateParser] = DateParser,
) -> PeriodFilter:
    """Build the filter for `column`. Set `column_alias` if the conditions must refer to it by another name."""
    filter_column = column_alias or column
    if column.column_type not in DATETIME_COLUMN_TYPES:
        value_ranges = _fetch_value_ranges(column, column_name, query_builder, fetch_rows)
        # The driver may return dates although its type code is unrecognized, so check the type of one value.
        # Both ends are tried, because NULL sorts either first or last.
        sample_value = (value_ranges[-1].low or value_ranges[0].low) if value_ranges else None
        if not isinstance(sample_value, date):
            parser = parser_type(column_name, date_options, lambda: (value_range.low for value_range in value_ranges))
            return _build_parsed_value_filter(filter_column, value_ranges, parser)
        column_type = ColumnType.INSTANT if getattr(sample_value, "tzinfo", None) else ColumnType.DATE
        filter_column = replace(filter_column, column_type=column_type)
    return _build_datetime_filter(filter_column, query_builder, fetch_rows, DateParser(column_name, date_options))


def parse_fetched_days(values: pa.Array, column: SqlColumn, parser: DateParser) -> IntArray:
    """Convert the values that the driver returned for a date column to days since 1970."""
    if column.column_type is ColumnType.INSTANT:
        values = convert_to_utc(values)
    distinct_days, codes = parser.parse_distinct_days(values)
    return distinct_days[codes]


def _build_datetime_filter(
    column: SqlColumn, query_builder: QueryBuilder, fetch_rows: RowFetcher, parser: DateParser
) -> PeriodFilter:
    """Build the filter for a date or timestamp column, which is compared with literals of its type."""
    valid_days = get_valid_day_range(parser.current_year)

    def build_midnight_literal(day: int) -> Expression:
        calendar_date = EPOCH + timedelta(day)
        if column.column_type is ColumnType.DATE:
            return sa.literal_column(query_builder.dialect.date_literal_template.format(calendar_date))
        midnight = datetime.combine(calendar_date, time(), ZoneInfo(parser.timezone or "UTC"))
        return build_instant_literal(query_builder, midnight)

    def build_before_day_condition(day: int) -> Expression:
        return column.expression < build_midnight_literal(day)

    def build_day_range_condition(days: range) -> Expression:
        return sa.and_(column.expression >= build_midnight_literal(days.start), build_before_day_condition(days.stop))

    def fetch_period_ordinals() -> list[int]:
        query = query_builder.build_select(sa.func.min(column.expression), sa.func.max(column.expression))
        min_and_max = fetch_rows(query.where(build_day_range_condition(valid_days)))[0]
        days = parse_fetched_days(to_arrow(list(min_and_max)), column, parser)
        return [int(ordinal) for ordinal in parser.convert_days_to_ordinals(days)]

    undated_condition = sa.or_(
        column.expression.is_(None),
        build_before_day_condition(valid_days.start),
        column.expression >= build_midnight_literal(valid_days.stop),
    )
    timezone_validator = None
    if column.column_type is ColumnType.INSTANT and not parser.timezone:
        timezone_validator = TimezoneValidator(parser.column_name, column, query_builder, fetch_rows)
    return PeriodFilter(
        build_day_range_condition=build_day_range_condition,
        undated_condition=undated_condition,
        fetch_period_ordinals=fetch_period_ordinals,
        date_parser=parser,
        column=column,
        timezone_validator=timezone_validator,
        build_before_day_condition=build_before_day_condition,
    )


def _build_parsed_value_filter(
    column: SqlColumn, value_ranges: Sequence[_ValueRange], parser: DateParser
) -> PeriodFilter:
    """Build the filter for a text or number column, whose distinct values are parsed in Python."""
    valid_days = get_valid_day_range(parser.current_year)
    dated_ranges = [
        _DatedValueRange(value_range.low, value_range.high, parser.parse_day(value_range.low))
        for value_range in value_ranges
        if value_range.low is not None
    ]
    days = [dated_range.day for dated_range in dated_ranges]
    invalid_literals = [_build_literal(dated_range.low) for dated_range in dated_ranges if dated_range.day == UNDATED]

    undated_condition = None
    has_nulls = len(dated_ranges) < len(value_ranges)
    if has_nulls or not all(day in valid_days for day in days):
        is_valid_day = _build_value_range_condition(column, dated_ranges, valid_days)
        undated_condition = sa.or_(column.expression.is_(None), sa.not_(sa.Grouping(is_valid_day)))
    return PeriodFilter(
        build_day_range_condition=partial(_build_value_range_condition, column, dated_ranges),
        undated_condition=undated_condition,
        fetch_period_ordinals=lambda: parser.convert_days_to_ordinals(np.array(days, dtype=int)).tolist(),
        date_parser=parser,
        column=column,
        invalid_date_condition=column.expression.in_(invalid_literals) if invalid_literals else None,
        distinct_days=set(days),
        build_day_expression=partial(_build_value_day_expression, column, dated_ranges),
    )


def _build_value_range_condition(
    column: SqlColumn, dated_ranges: Sequence[_DatedValueRange], days: range
) -> Expression:
    """Build a condition for the values that parse to one of `days`.

    `dated_ranges` is in the warehouse's sort order, so consecutive matches can be merged into one BETWEEN regardless
    of the date format and the collation.
    """
    conditions: list[Expression] = []
    single_literals = []
    for is_match, group in groupby(dated_ranges, lambda dated_range: dated_range.day in days):
        if not is_match:
            continue
        merged_range = _merge_ranges(list(group))
        if merged_range.low == merged_range.high:
            single_literals.append(_build_literal(merged_range.low))
        else:
            conditions.append(_build_between_condition(column, merged_range))
    if single_literals:
        conditions.append(column.expression.in_(single_literals))
    return sa.or_(*conditions) if conditions else sa.literal_column("1 = 0")


def _build_value_day_expression(column: SqlColumn, dated_ranges: Sequence[_DatedValueRange], days: range) -> Expression:
    """Build an expression that maps each value to its day, if that is one of `days`."""
    branches = []
    # Timestamps have many values for each day, so consecutive values share a branch.
    for day, group in groupby(dated_ranges, lambda dated_range: dated_range.day):
        if day not in days:
            continue
        merged_range = _merge_ranges(list(group))
        if merged_range.low == merged_range.high:
            branches.append((column.expression == _build_literal(merged_range.low), day))
        else:
            branches.append((_build_between_condition(column, merged_range), day))
    return sa.case(*branches) if branches else _build_literal(UNDATED)


def _fetch_value_ranges(
    column: SqlColumn, column_name: str, query_builder: QueryBuilder, fetch_rows: RowFetcher
) -> list[_ValueRange]:
    """Fetch the column's distinct values in sort order. If there are too many text values, group them by day."""
    max_value_count = limits.MAX_DISTINCT_PERIOD_VALUES
    query = (
        query_builder.build_select(column.expression, apply_source_filter=False)
        .group_by(column.expression)
        .order_by(column.expression)
    )
    value_ranges = [_ValueRange(value, value) for (value,) in fetch_rows(query.limit(max_value_count + 1))]
    # The type is read from a middle value, since NULL sorts either first or last.
    middle_index = max_value_count // 2
    if len(value_ranges) > max_value_count and isinstance(value_ranges[middle_index].low, str):
        low = sa.func.min(column.expression)
        high = sa.func.max(column.expression)
        query = (
            query_builder.build_select(low, high, apply_source_filter=False)
            .group_by(_build_date_prefix_expression(column, query_builder))
            .order_by(low)
        )
        value_ranges = [_ValueRange(*row) for row in fetch_rows(query.limit(max_value_count + 1))]
    if len(value_ranges) > max_value_count and not isinstance(value_ranges[middle_index].low, date):
        raise DataError("date.too_many_values", column=column_name, max_value_count=max_value_count)
    return value_ranges


def _build_date_prefix_expression(column: SqlColumn, query_builder: QueryBuilder) -> Expression:
    """Build an expression that truncates ISO 8601 timestamps to their date.

    Timestamps with a time zone are not truncated, because converting them can move them to another period.
    """
    substring = getattr(sa.func, query_builder.dialect.substring_function)
    # The time starts at character 12. It has a time zone if it contains "+", "-", "Z" or the "U" of "UTC".
    time_part = substring(column.expression, 12, 40)
    has_timezone = sa.or_(*(time_part.like(f"%{character}%") for character in "+-ZU"))
    is_naive_timestamp = sa.and_(column.expression.like("____-__-__%"), sa.not_(has_timezone))
    return sa.case((is_naive_timestamp, substring(column.expression, 1, 10)), else_=column.expression)


def _merge_ranges(consecutive_ranges: Sequence[_ValueRange]) -> _ValueRange:
    return _ValueRange(consecutive_ranges[0].low, consecutive_ranges[-1].high)


def _build_between_condition(column: SqlColumn, value_range: _ValueRange) -> Expression:
    return column.expression.between(_build_literal(value_range.low), _build_literal(value_range.high))


def _build_literal(value: object) -> Expression:
    return sa.literal(value) if isinstance(value, str) else sa.literal_column(str(value))
