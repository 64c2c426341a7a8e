"""The row source for a warehouse table or query. Counting runs inside the warehouse."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from psi_monitor.counting.arrays import factorize_values
from psi_monitor.counting.labels import LabelMapper, OutcomeDefinition
from psi_monitor.counting.request import (
    CountRequest,
)
from psi_monitor.counting.results import CountResult
from psi_monitor.counting.spill_buffer import SpillBuffer
from psi_monitor.domain.bins import IntArray
from psi_monitor.domain.periods import Period
from psi_monitor.errors import ConfigError, DataError
from psi_monitor.sources import RowSample
from psi_monitor.sources.dates import DateOptions
from psi_monitor.sources.sql.counter import SqlCounter
from psi_monitor.sources.sql.dialects import ColumnType
from psi_monitor.sources.sql.labels import LabelExpressions, build_label_expressions
from psi_monitor.sources.sql.period_filter import PeriodFilter, parse_fetched_days
from psi_monitor.sources.sql.queries import (
    QueryBuilder,
    SqlColumn,
    strip_statement_terminator,
)
from psi_monitor.sources.sql.relation import Relation
from psi_monitor.sources.sql.session import QueryError, Warehouse, WarehouseSession
from psi_monitor.sources.sql.unique_keys import select_unique_rows


@dataclass(frozen=True)
class SqlSource:
    """A `RowSource` for either `table` or `query`. Each method opens a new session."""

    warehouse: Warehouse
    table: str | None
    query: str | None
    period_column: str = ""
    where: str | None = None
    date_options: DateOptions = field(default_factory=DateOptions)

    @property
    def name(self) -> str:
        return self.table or "the query"

    def list_columns(self) -> list[str]:
        with self.open_relation() as relation:
            return relation.column_resolver.names

    def list_periods(self) -> list[Period]:
        with self.open_relation() as relation:
            period_filter = relation.build_period_filter()
            return period_filter.date_parser.list_spanned_periods(period_filter.fetch_period_ordinals())

    def count(self, request: CountRequest) -> list[CountResult]:
        with self.open_relation() as relation:
            period_filter = relation.build_period_filter() if request.periods else None
            labels = None
            if definition := request.outcome_definition:
                column_names = request.list_columns(request.histograms)
                labels = _build_labels(relation, definition, period_filter, request.periods or (), column_names)
            return SqlCounter(relation, request, period_filter, labels).count()

    def fetch_rows(
        self,
        columns: Sequence[str],
        periods: Sequence[Period] | None,
        limit: int | None = None,
        outcome_definition: OutcomeDefinition | None = None,
        on_progress: Callable[[int], None] | None = None,
    ) -> RowSample:
        if outcome_definition and not periods and outcome_definition.requires_row_dates:
            periods = self.list_periods()
        label_mapper = LabelMapper(outcome_definition) if outcome_definition else None
        with self.open_relation() as relation:
            sql_columns = [relation.get_column(name) for name in columns]
            period_filter = relation.build_period_filter() if periods else None
            sql = _render_fetch_sql(relation, columns, period_filter, periods or (), limit, outcome_definition)
            collector = _RowCollector(columns, sql_columns, period_filter, label_mapper, on_progress)
            try:
                relation.session.stream_batches(sql, collector.add_batch)
            except QueryError as error:
                failing_column = relation.find_failing_column(columns)
                raise (error.with_context(failing_column) if failing_column else error) from None
            undated_row_count = relation.count_undated_rows(period_filter) if period_filter else 0
        if period_filter and periods:
            period_filter.date_parser.validate_timezone(range(periods[0].ordinal, periods[-1].ordinal + 1))
        if label_mapper:
            label_mapper.validate_labels()
        days = np.concatenate(collector.day_batches) if collector.day_batches else None
        outcome_classes = np.concatenate(collector.class_batches) if collector.class_batches else None
        sample = RowSample(
            collector.buffer.finalize_columns(),
            collector.buffer.row_count,
            days,
            undated_row_count,
            outcome_classes,
            self.date_options.frequency,
        )
        return sample.with_label_counts(label_mapper)

    @contextmanager
    def open_relation(self) -> Iterator[Relation]:
        with self.warehouse.open_session() as session:
            yield self.create_relation(session)

    def create_relation(self, session: WarehouseSession) -> Relation:
        if self.table:
            relation_sql = session.quote_table_name(self.table)
        else:
            relation_sql = f"(\n{strip_statement_terminator(self.query or '')}\n) source_query"
        query_builder = QueryBuilder(session.dialect, session.sqlalchemy_dialect, relation_sql, self.where)
        return Relation(self.name, session, query_builder, self.period_column, self.date_options)


def _build_labels(
    relation: Relation,
    definition: OutcomeDefinition,
    period_filter: PeriodFilter | None,
    periods: Sequence[Period],
    column_names: Sequence[str],
) -> LabelExpressions:
    """Build the label expressions, on deduplicated rows if `definition` requires that."""
    label_relation = None
    if definition.should_read_labels and definition.label_source is not None:
        if not isinstance(definition.label_source, SqlSource):
            raise ConfigError("label.file_source")
        label_relation = definition.label_source.create_relation(relation.session)
    labels = build_label_expressions(relation, label_relation, definition, period_filter, periods)
    return select_unique_rows(relation, labels, definition, period_filter, periods, column_names)


def _render_fetch_sql(
    relation: Relation,
    column_names: Sequence[str],
    period_filter: PeriodFilter | None,
    periods: Sequence[Period],
    limit: int | None,
    definition: OutcomeDefinition | None,
) -> str:
    """Render the query for `fetch_rows`.

    It selects `column_names`, then the label state and the label if `definition` is set, then the date if
    `period_filter` is set.
    """
    builder = relation.query_builder
    expressions = [relation.build_fetch_expression(relation.get_column(name)) for name in column_names]
    if definition:
        labels = _build_labels(relation, definition, period_filter, periods, column_names)
        builder = labels.query_builder
        expressions += [labels.state, labels.label]
    conditions = []
    if period_filter:
        expressions.append(period_filter.column.expression)
        conditions.append(period_filter.build_period_range_condition(periods[0], periods[-1]))
    query = builder.build_select(*(expression.label(f"v{index}") for index, expression in enumerate(expressions)))
    return builder.render_sql(query.where(*conditions).limit(limit))


class _RowCollector:
    """A collector of the result batches of a query from `_render_fetch_sql`."""

    def __init__(
        self,
        column_names: Sequence[str],
        sql_columns: Sequence[SqlColumn],
        period_filter: PeriodFilter | None,
        label_mapper: LabelMapper | None,
        on_progress: Callable[[int], None] | None,
    ) -> None:
        self.buffer = SpillBuffer(column_names)
        self.day_batches: list[IntArray] = []
        self.class_batches: list[IntArray] = []
        self._column_names = column_names
        self._sql_columns = sql_columns
        self._period_filter = period_filter
        self._label_mapper = label_mapper
        self._on_progress = on_progress

    def add_batch(self, arrays: list[pa.Array]) -> None:
        columns = {
            name: _restore_column_type(name, column, values)
            for name, column, values in zip(self._column_names, self._sql_columns, arrays, strict=False)
        }
        self.buffer.add_batch(columns, len(arrays[0]))
        if period_filter := self._period_filter:
            self.day_batches.append(parse_fetched_days(arrays[-1], period_filter.column, period_filter.date_parser))
        if self._label_mapper:
            column_count = len(self._sql_columns)
            states = np.asarray(arrays[column_count], dtype=int)
            distinct_labels, codes = factorize_values(arrays[column_count + 1])
            classes = self._label_mapper.classify_rows(
                states, distinct_labels, codes, period_indices=None, row_counts=1
            )
            self.class_batches.append(classes)
        if self._on_progress:
            self._on_progress(self.buffer.row_count)


def _restore_column_type(name: str, column: SqlColumn, values: pa.Array) -> pa.Array:
    """Cast boolean and float32 columns, which are fetched as doubles, back to their stored type."""
    if column.column_type is ColumnType.BOOLEAN:
        return values.cast(pa.bool_())
    if column.column_type is not ColumnType.FLOAT32:
        return values
    float64_values = values.cast(pa.float64())
    float32_values = float64_values.cast(pa.float32())
    rounding_errors = pc.abs(pc.subtract(float32_values.cast(pa.float64()), float64_values))
    if pc.any(pc.greater(rounding_errors, 0)).as_py():
        raise DataError("count.float_type_mismatch", column=name)
    return float32_values
