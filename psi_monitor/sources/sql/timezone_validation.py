"""Detects time-zone-aware snapshot dates that UTC would assign to the wrong period, when `timezone` is not set."""

from datetime import UTC, datetime, time

import pyarrow as pa
import sqlalchemy as sa

from psi_monitor.counting.arrays import to_arrow
from psi_monitor.domain.periods import Period
from psi_monitor.sources.dates import DateOptions, DateParser
from psi_monitor.sources.sql.queries import Expression, QueryBuilder, RowFetcher, SqlColumn
from psi_monitor.sources.timezones import (
    MAX_EAST_OFFSET,
    MAX_WEST_OFFSET,
    get_snapshot_frequency,
    restore_original_offset,
)

# Snapshot rows share a few instants, so those instants are among the most frequent.
_MAX_INSTANTS_PER_BOUNDARY = 20


class TimezoneValidator:
    """A validator that fetches the instants near period boundaries, which the counting queries don't return."""

    def __init__(
        self, column_name: str, column: SqlColumn, query_builder: QueryBuilder, fetch_rows: RowFetcher
    ) -> None:
        self._column_name = column_name
        self._column = column
        self._query_builder = query_builder
        self._fetch_rows = fetch_rows
        self._validated_periods: set[Period] = set()

    def validate_periods(self, first: Period, last: Period) -> None:
        """Raise DataError if conversion to UTC moves most rows from `first` to `last` into another period."""
        periods = first.list_periods_through(last)
        if self._validated_periods.issuperset(periods):
            return
        if row_count_by_instant := self._count_boundary_rows(first, last):
            start = _get_start_instant(first)
            end = _get_start_instant(last.shift(1))
            other_row_count = self._count_rows(start, end)
            parser = DateParser(self._column_name, DateOptions(None, frequency=first.frequency))
            for instant, row_count in row_count_by_instant.items():
                parser.record_offset(instant, row_count)
                if start <= instant < end:
                    other_row_count -= row_count
            # The remaining rows don't change period in UTC, so they are recorded at `start`, which doesn't either.
            parser.record_offset(start, other_row_count)
            parser.validate_timezone(range(first.ordinal, last.ordinal + 1))
        self._validated_periods.update(periods)

    def _count_rows(self, start: datetime, end: datetime) -> int:
        query = self._query_builder.build_select(self._query_builder.build_count_expression())
        return int(self._fetch_rows(query.where(self._build_range_condition(start, end)))[0][0])

    def _count_boundary_rows(self, first: Period, last: Period) -> dict[datetime, int]:
        """Count the rows at each instant that is a period boundary in a time zone other than UTC."""
        frequency = get_snapshot_frequency(first.frequency)
        first_snapshot_period = frequency.get_first_period_from(first)
        last_snapshot_period = frequency.get_last_period_until(last).shift(1)
        boundaries = map(_get_start_instant, first_snapshot_period.list_periods_through(last_snapshot_period))
        conditions = [
            self._build_range_condition(boundary - MAX_EAST_OFFSET, boundary + MAX_WEST_OFFSET)
            for boundary in boundaries
        ]
        column = self._column.expression
        row_count = self._query_builder.build_count_expression().label("row_count")
        query = (
            self._query_builder.build_select(column.label("v0"), row_count)
            .where(sa.or_(*conditions))
            .group_by(column)
            .order_by(row_count.desc())
            .limit(_MAX_INSTANTS_PER_BOUNDARY * len(conditions))
        )
        rows = self._fetch_rows(query)
        instants = convert_to_utc(to_arrow([row[0] for row in rows])).to_pylist()
        return {
            instant: int(row[1])
            for instant, row in zip(instants, rows, strict=True)
            if restore_original_offset(instant, frequency).utcoffset()
        }

    def _build_range_condition(self, start: datetime, end: datetime) -> Expression:
        return sa.and_(
            self._column.expression >= build_instant_literal(self._query_builder, start),
            self._column.expression < build_instant_literal(self._query_builder, end),
        )


def build_instant_literal(query_builder: QueryBuilder, instant: datetime) -> Expression:
    utc_text = f"{instant.astimezone(UTC):%Y-%m-%d %H:%M:%S}"
    return sa.literal_column(query_builder.dialect.instant_literal_template.format(utc_text))


def convert_to_utc(instants: pa.Array) -> pa.Array:
    """Convert fetched instants to UTC. Their time zone is the session's, not the one they were written in.

    MariaDB and Spark return instants without a time zone.
    """
    if not getattr(instants.type, "tz", None):
        instants = instants.cast(pa.timestamp("us"))
    return instants.cast(pa.timestamp(instants.type.unit, "UTC"))


def _get_start_instant(period: Period) -> datetime:
    return datetime.combine(period.first_day, time(), UTC)
