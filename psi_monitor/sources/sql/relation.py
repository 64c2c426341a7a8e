"""A warehouse table or query in an open session."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from psi_monitor.sources import ColumnResolver
from psi_monitor.sources.dates import DateOptions, DateParser, get_valid_day_range
from psi_monitor.sources.sql.dialects import ColumnType
from psi_monitor.sources.sql.period_filter import PeriodFilter, build_period_filter
from psi_monitor.sources.sql.queries import (
    Expression,
    Query,
    QueryBuilder,
    SqlColumn,
)
from psi_monitor.sources.sql.session import QueryError, WarehouseSession

_MAX_PROBED_COLUMNS = 50
_TYPES_FETCHED_AS_DOUBLE = (
    ColumnType.DOUBLE,
    ColumnType.FLOAT32,
    ColumnType.DECIMAL,
    ColumnType.BOOLEAN,
    ColumnType.DURATION,
)


class Relation:
    """A source's table or query in an open session, with its column names and types."""

    def __init__(
        self,
        name: str,
        session: WarehouseSession,
        query_builder: QueryBuilder,
        period_column: str,
        date_options: DateOptions,
    ) -> None:
        self.session = session
        self.query_builder = query_builder
        self._period_column = period_column
        self._date_options = date_options
        schema_query = self.query_builder.build_zero_row_query(sa.literal_column("*"))
        self._schema = session.describe_columns(self.query_builder.render_sql(schema_query))
        self.column_resolver = ColumnResolver((column_name for column_name, _ in self._schema), name)

    def get_column(self, name: str) -> SqlColumn:
        stored_name, column_type = self._schema[self.column_resolver.get_index(name)]
        return SqlColumn(self.session.quote_identifier(stored_name), column_type)

    def build_fetch_expression(self, column: SqlColumn) -> Expression:
        if column.column_type in _TYPES_FETCHED_AS_DOUBLE:
            return self.query_builder.build_number_expression(column)
        if column.column_type in (ColumnType.INTEGER, ColumnType.ANY):
            return column.expression
        return self.query_builder.build_text_expression(column)

    def find_failing_column(self, column_names: Sequence[str]) -> str | None:
        """Return the first of `column_names` that can't be selected, or None if all can."""
        for name in column_names[:_MAX_PROBED_COLUMNS]:
            try:
                expression = self.build_fetch_expression(self.get_column(name))
                self.fetch_rows(self.query_builder.build_zero_row_query(expression))
            except QueryError:
                return name
        return None

    def fetch_rows(self, query: Query) -> Sequence[Sequence[Any]]:
        return self.session.fetch_rows(self.query_builder.render_sql(query))

    def build_period_filter(self) -> PeriodFilter:
        """Build the filter for the source's period column. Raise DataError if none of its values is a valid date."""
        period_filter = self.build_date_filter(self._period_column)
        days = period_filter.distinct_days
        valid_days = get_valid_day_range(self._date_options.current_year)
        if days and not any(day in valid_days for day in days):
            raise period_filter.date_parser.build_parse_error("the source")
        return period_filter

    def build_date_filter(
        self,
        column_name: str,
        column_alias: SqlColumn | None = None,
        *,
        use_period_end: bool = False,
        parser_type: type[DateParser] = DateParser,
    ) -> PeriodFilter:
        date_options = replace(self._date_options, use_period_end=use_period_end)
        column = self.get_column(column_name)
        return build_period_filter(
            column, column_name, self.query_builder, self.fetch_rows, date_options, column_alias, parser_type
        )

    def count_undated_rows(self, period_filter: PeriodFilter) -> int:
        if period_filter.undated_condition is None:
            return 0
        query = self.query_builder.build_select(self.query_builder.build_count_expression())
        return int(self.fetch_rows(query.where(period_filter.undated_condition))[0][0])
