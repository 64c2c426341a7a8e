"""Plans and runs the counting queries, covering many periods, segments and variables in few table scans."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from psi_monitor import limits
from psi_monitor.connections.sql_references import restore_references
from psi_monitor.counting.accumulator import BinSumName, CellMapping, EncodedSegmentColumn, HistogramAccumulator
from psi_monitor.counting.arrays import factorize_values, to_arrow
from psi_monitor.counting.labels import LabelMapper
from psi_monitor.counting.numpy_counter import assign_bins, encode_segment_column
from psi_monitor.counting.request import (
    ColumnDimension,
    CountRequest,
    DayDimension,
    SegmentDimension,
    ValueDimension,
)
from psi_monitor.counting.results import CountResult
from psi_monitor.domain.bins import IntArray, NumericBins
from psi_monitor.domain.counts import HistogramSpec
from psi_monitor.domain.values import BoolArray, FloatArray
from psi_monitor.errors import ColumnNotFoundError, DataError, ErrorMessage, add_context
from psi_monitor.sources.sql.dialects import DATETIME_COLUMN_TYPES, ColumnType
from psi_monitor.sources.sql.labels import LabelExpressions
from psi_monitor.sources.sql.period_filter import PeriodFilter
from psi_monitor.sources.sql.queries import Expression, Query, QueryScope, SqlColumn, estimate_aggregate_count
from psi_monitor.sources.sql.relation import Relation
from psi_monitor.sources.sql.session import QueryError

# If the segment columns have more combinations than this, each column is scanned separately.
_MAX_SEGMENT_COMBINATIONS = 500
_MAX_TEXT_COLUMNS_PER_QUERY = 40
_MAX_RESULT_ROWS = 1_000_000
_CARDINALITY_SAMPLE_ROWS = 5 * limits.MAX_CROSSTAB_VALUES
_TEMPORAL_COLUMN_TYPES = (*DATETIME_COLUMN_TYPES, ColumnType.DURATION)


@dataclass(frozen=True)
class _Scan:
    """A range of periods grouped by `segments`. Exactly one scan of each period has `contributes_to_overall`."""

    period_indices: range
    segments: Sequence[SegmentDimension]
    contributes_to_overall: bool


@dataclass(frozen=True)
class _EncodedLabels:
    """The label state of each result row, and its index into `distinct_labels`."""

    states: IntArray
    distinct_labels: pa.Array
    codes: IntArray


@dataclass(frozen=True)
class _QueryResult:
    """A result's decoded group keys, and its remaining columns."""

    partition_indices: IntArray
    segment_columns: list[EncodedSegmentColumn]
    value_columns: list[Any]
    labels: _EncodedLabels | None = None


@dataclass(frozen=True)
class _BinnedResult:
    """A decoded result of `build_bin_index_query`. `pd_sums` is NaN for a group in which any row has no valid PD."""

    groups: _QueryResult
    bin_indices: IntArray
    row_counts: IntArray
    pd_sums: FloatArray | None = None

    def select_grouping_set(self, row_mask: BoolArray, column: EncodedSegmentColumn) -> _BinnedResult:
        """Return the rows in `row_mask`, whose values of one column dimension are in `column`."""
        groups = _QueryResult(self.groups.partition_indices[row_mask], [column], [])
        return _BinnedResult(groups, self.bin_indices[row_mask], self.row_counts[row_mask])


class SqlCounter:
    """A counter that runs the aggregate queries for `request` on `relation`.

    `period_filter` is required if the request has periods, and `labels` if it has an outcome definition.
    """

    def __init__(
        self,
        relation: Relation,
        request: CountRequest,
        period_filter: PeriodFilter | None,
        labels: LabelExpressions | None,
    ) -> None:
        self.relation = relation
        self.request = request
        self.query_builder = labels.query_builder if labels else relation.query_builder
        self.accumulator = HistogramAccumulator(request)
        self._period_filter = period_filter
        self._labels = labels
        definition = request.outcome_definition
        self._label_mapper = LabelMapper(definition) if definition else None
        self._segments = [dimension for dimension in request.dimensions if isinstance(dimension, SegmentDimension)]
        self._value_dimensions = [
            dimension for dimension in request.dimensions if isinstance(dimension, ValueDimension)
        ]
        self._overall_scan = _Scan(range(request.period_count), (), contributes_to_overall=True)
        self._executed_statements: list[str] = []
        self._column_by_spec: dict[HistogramSpec, SqlColumn] = {}
        self._specs_with_non_numeric_values: set[HistogramSpec] = set()
        # A separate row count query is needed to plan segment scans, to count labels, or to check that several queries
        # read the same rows. If the request needs none of these, the row counts are derived from the histogram.
        self._should_derive_row_counts = (
            request.group_by_bin_index and len(request.histograms) == 1 and not self._segments and not labels
        )
        if request.weight_column:
            raise ValueError("weight_column is not supported in SQL. Fetch the rows and count them in memory.")
        if self._value_dimensions and not self._should_derive_row_counts:
            raise ValueError("A ValueDimension requires group_by_bin_index, one histogram, and no segment or outcome.")

    def count(self) -> list[CountResult]:
        if self._should_derive_row_counts:
            self._count_single_histogram(self.accumulator.histogram_specs[0])
        else:
            self._count_histograms()
        if self.accumulator.has_rows:
            self._count_closing_rows()
            self._count_distinct_keys()
        undated_row_count = 0
        if self.request.count_undated_rows and self._period_filter:
            undated_row_count = self.relation.count_undated_rows(self._period_filter)
        return self.accumulator.build_results(self._label_mapper, undated_row_count, self._executed_statements)

    def _count_histograms(self) -> None:
        scans = self._plan_scans()
        if not self.accumulator.has_rows:
            return
        self._resolve_columns()
        bin_index_specs = []
        numeric_specs = []
        categorical_specs = []
        for spec, column in self._column_by_spec.items():
            if self.request.is_counted_by_bin_index(spec):
                bin_index_specs.append(spec)
            elif isinstance(spec.bins, NumericBins) and column.column_type not in DATETIME_COLUMN_TYPES:
                numeric_specs.append(spec)
            else:
                categorical_specs.append(spec)

        for scan in scans:
            for spec in bin_index_specs:
                self._count_with_bisection(self._count_bin_indices, scan, [spec])
            for numeric_batch in _batch_specs(numeric_specs, self.query_builder.dialect.max_aggregates):
                self._count_with_bisection(self._count_numbers, scan, numeric_batch)
            # `_count_numbers` omits the values that SQL can't cast, so those values are counted as text.
            mixed_specs = [spec for spec in numeric_specs if spec in self._specs_with_non_numeric_values]
            for text_batch in batched(categorical_specs + mixed_specs, _MAX_TEXT_COLUMNS_PER_QUERY, strict=False):
                self._count_with_bisection(self._count_texts, scan, text_batch)

    def _count_single_histogram(self, spec: HistogramSpec) -> None:
        """Count `spec` by each value dimension. The first successful dimension also supplies the overall counts."""
        self._column_by_spec[spec] = self.relation.get_column(spec.column)
        dimensions = [dimension for dimension in self._value_dimensions if self._check_column_type(dimension)]
        for dimension_batch in batched(dimensions, _MAX_TEXT_COLUMNS_PER_QUERY, strict=False):
            self._count_grouping_sets(spec, dimension_batch)
        if not self.accumulator.has_rows:
            self._count_bin_indices(self._overall_scan, [spec])

    def _count_closing_rows(self) -> None:
        days_by_period_index = self.request.closing_days_by_period_index
        if not days_by_period_index:
            return
        assert self._period_filter is not None
        is_closing_day = sa.or_(*map(self._period_filter.build_day_range_condition, days_by_period_index.values()))
        scope = replace(self._build_scope(self._overall_scan), condition=is_closing_day)
        row_counts = self._fetch_counts_by_period(self.query_builder.build_row_count_query(scope))
        for period_index in days_by_period_index:
            self.accumulator.add_closing_row_count(period_index, row_counts.get(period_index, 0))

    def _count_distinct_keys(self) -> None:
        if not self.request.key_column:
            return
        try:
            key_column = self.relation.get_column(self.request.key_column)
            query = self.query_builder.build_distinct_count_query(self._build_scope(self._overall_scan), key_column)
            self.accumulator.distinct_key_counts = self._fetch_counts_by_period(query)
        except (QueryError, ColumnNotFoundError) as error:
            self.accumulator.key_error = error.message

    def _resolve_columns(self) -> None:
        """Fill `_column_by_spec`. Record an error instead for each spec whose column or PD column can't be resolved."""
        for spec in self.accumulator.histogram_specs:
            try:
                column = self.relation.get_column(spec.column)
                if spec.pd_column:
                    self.relation.get_column(spec.pd_column)
            except DataError as error:
                if not self.request.isolate_errors:
                    raise
                partition_indices = self.accumulator.get_partition_indices(self._overall_scan.period_indices)
                self.accumulator.record_error(spec, partition_indices, error.message)
            else:
                self._column_by_spec[spec] = column

    def _fetch_counts_by_period(self, query: Query) -> dict[int, int]:
        result = self._execute_query(self._overall_scan, query)
        assert result is not None
        counts = np.asarray(result.value_columns[0], dtype=int)
        return dict(zip(result.partition_indices.tolist(), counts.tolist(), strict=True))

    def _plan_scans(self) -> list[_Scan]:
        """Choose the scans, and count the rows of each segment. Every histogram must later sum to these row counts."""
        if self._segments:
            combined_scan = replace(self._overall_scan, segments=self._segments)
            if self._try_count_rows(combined_scan, _MAX_SEGMENT_COMBINATIONS):
                return [combined_scan]
        scans: list[_Scan] = []
        for segment in self._segments:
            scan = replace(self._overall_scan, segments=[segment], contributes_to_overall=not scans)
            # Several raw values can normalize to one label, so the query allows 10 times `max_value_count`.
            if self._try_count_rows(scan, 10 * segment.max_value_count):
                scans.append(scan)
        if scans:
            return scans
        self._try_count_rows(self._overall_scan, 1)
        return [self._overall_scan]

    def _try_count_rows(self, scan: _Scan, max_cells_per_period: int) -> bool:
        """Add the scan's row counts. Return False if its segment columns fail or have too many values."""
        # SQL groups by label, and several labels can belong to one outcome class.
        max_groups_per_cell = limits.MAX_OUTCOME_LABELS if self._labels else self.request.stratum_count
        max_rows = max_cells_per_period * len(scan.period_indices) * max_groups_per_cell
        try:
            query = self.query_builder.build_row_count_query(self._build_scope(scan))
            result = self._execute_query(scan, query, max_rows)
        except (QueryError, ColumnNotFoundError) as error:
            if not scan.segments:
                raise
            if len(scan.segments) == 1:
                self.accumulator.record_segment_error(scan.segments[0], error.message)
            return False
        if result is None and self._label_mapper and not scan.segments:
            label_column = self._label_mapper.outcome.label_column
            raise DataError("label.too_many_labels", column=label_column, limit=limits.MAX_OUTCOME_LABELS)
        if result is None or any(map(_has_too_many_values, scan.segments, result.segment_columns, strict=True)):
            if len(scan.segments) == 1:
                self.accumulator.record_segment_error(scan.segments[0])
            return False
        self._add_row_counts(scan, result)
        return True

    def _add_row_counts(self, scan: _Scan, result: _QueryResult) -> None:
        for segment in scan.segments:
            self.accumulator.segment_errors.pop(segment.column, None)
        row_counts = np.asarray(result.value_columns[0], dtype=np.int64)
        self.accumulator.add_row_counts(self._map_rows_to_cells(scan, result), row_counts)
        labels = result.labels
        if self._label_mapper and labels and scan.contributes_to_overall:
            # This is the only call that passes row counts, so the mapper counts each invalid label once.
            period_indices = result.partition_indices // self.request.stratum_count
            self._label_mapper.classify_rows(
                labels.states, labels.distinct_labels, labels.codes, period_indices, row_counts
            )

    def _count_with_bisection(
        self, count_specs: Callable[[_Scan, Sequence[HistogramSpec]], None], scan: _Scan, specs: Sequence[HistogramSpec]
    ) -> None:
        """Call `count_specs`. On QueryError, bisect the specs and then the periods to isolate those that fail."""
        try:
            count_specs(scan, specs)
        except QueryError as error:
            if not self.request.isolate_errors:
                raise
            if len(specs) > 1:
                for spec_subset in _split_in_half(specs):
                    self._count_with_bisection(count_specs, scan, spec_subset)
            elif len(scan.period_indices) > 1:
                for period_indices in _split_in_half(scan.period_indices):
                    self._count_with_bisection(count_specs, replace(scan, period_indices=period_indices), specs)
            else:
                partition_indices = self.accumulator.get_partition_indices(scan.period_indices)
                self.accumulator.record_error(specs[0], partition_indices, add_context(specs[0].column, error.message))

    def _count_numbers(self, scan: _Scan, specs: Sequence[HistogramSpec]) -> None:
        """Count the values that the engine can cast to a number, and flag the specs that also have other values."""
        spec_columns = [(spec, self._column_by_spec[spec]) for spec in specs]
        query = self.query_builder.build_cumulative_count_query(self._build_scope(scan), spec_columns)
        result = self._execute_query(scan, query)
        if result is None:
            raise QueryError("count.segment_values_changed")
        cells = self._map_rows_to_cells(scan, result)
        value_columns = iter(result.value_columns)
        row_counts = np.asarray(next(value_columns), dtype=np.int64)
        for spec, column in spec_columns:
            bin_counts, value_sums = self.query_builder.parse_cumulative_counts(
                value_columns, row_counts, spec, column.column_type
            )
            if bin_counts.sum() < row_counts.sum():
                self._specs_with_non_numeric_values.add(spec)
            self.accumulator.add_bin_counts(spec, cells, bin_counts, value_sums)

    def _count_bin_indices(self, scan: _Scan, specs: Sequence[HistogramSpec]) -> None:
        (spec,) = specs
        self._add_binned_result(scan, spec, self._fetch_binned_result(scan, spec))

    def _count_grouping_sets(self, spec: HistogramSpec, dimensions: Sequence[ValueDimension]) -> None:
        """Count `spec` by each of `dimensions` in one query. On QueryError, bisect them to isolate those that fail."""
        try:
            counted_dimensions = self._select_low_cardinality_dimensions(dimensions)
            if not counted_dimensions:
                return
            result = self._fetch_binned_result(self._overall_scan, spec, counted_dimensions)
        except QueryError as error:
            if len(dimensions) == 1:
                self.accumulator.record_segment_error(dimensions[0], error.message)
            else:
                for dimension_subset in _split_in_half(dimensions):
                    self._count_grouping_sets(spec, dimension_subset)
            return
        for dimension, texts in zip(counted_dimensions, map(to_arrow, result.groups.value_columns), strict=True):
            column = encode_segment_column(dimension, texts.drop_null())
            if column is None or _has_too_many_values(dimension, column):
                self.accumulator.record_segment_error(dimension)
            elif column.labels:
                scan = replace(self._overall_scan, contributes_to_overall=not self.accumulator.has_rows)
                self._add_binned_result(scan, spec, result.select_grouping_set(np.asarray(texts.is_valid()), column))

    def _check_column_type(self, dimension: ValueDimension) -> bool:
        """Return whether the column exists and is not temporal. Otherwise record an error."""
        try:
            column = self.relation.get_column(dimension.column)
        except ColumnNotFoundError as error:
            self.accumulator.record_segment_error(dimension, error.message)
            return False
        if column.column_type in _TEMPORAL_COLUMN_TYPES:
            message = ErrorMessage("count.unsupported_values", column=dimension.column)
            self.accumulator.record_segment_error(dimension, message)
            return False
        return True

    def _select_low_cardinality_dimensions(self, dimensions: Sequence[ValueDimension]) -> list[ValueDimension]:
        """Return the dimensions within `max_raw_value_count` in a sample of rows. Record an error for the others.

        Grouping by an identifier column would cost more than grouping by all other columns together.
        """
        query = self.query_builder.build_sample_cardinality_query(
            self._build_period_scope(self._overall_scan).condition,
            [self._build_dimension_expression(dimension) for dimension in dimensions],
            _CARDINALITY_SAMPLE_ROWS,
        )
        selected_dimensions = []
        for dimension, cardinality in zip(dimensions, self.relation.fetch_rows(query)[0], strict=True):
            if cardinality <= dimension.max_raw_value_count:
                selected_dimensions.append(dimension)
            else:
                self.accumulator.record_segment_error(dimension)
        return selected_dimensions

    def _fetch_binned_result(
        self, scan: _Scan, spec: HistogramSpec, dimensions: Sequence[ValueDimension] = ()
    ) -> _BinnedResult:
        """Count `spec` by bin index. The result's `groups.value_columns` has one column for each of `dimensions`."""
        pd_column = self.relation.get_column(spec.pd_column) if spec.pd_column else None
        query = self.query_builder.build_bin_index_query(
            self._build_scope(scan),
            spec.bins,
            self._column_by_spec[spec],
            pd_column,
            [self._build_dimension_expression(dimension) for dimension in dimensions],
        )
        result = self._execute_query(scan, query, _MAX_RESULT_ROWS)
        if result is None:
            raise QueryError("count.too_many_query_values", limit=limits.MAX_CATEGORIES)

        # The columns are: bin index, text (optional), dimensions, row count, valid PD count and PD sum (optional).
        columns = list(result.value_columns)
        pd_sums = None
        if pd_column:
            pd_sums = np.asarray(columns.pop(), dtype=float)
            valid_pd_counts = np.asarray(columns.pop(), dtype=float)
        row_counts = np.asarray(columns.pop(), dtype=np.int64)
        if pd_sums is not None:
            pd_sums = np.where(valid_pd_counts == row_counts, pd_sums, np.nan)
        sql_bin_indices = np.asarray(columns.pop(0), dtype=np.intp)
        texts = pa.nulls(len(row_counts), pa.string())
        if len(columns) > len(dimensions):
            texts = to_arrow(columns.pop(0)).cast(pa.string())
        bin_indices = np.where(sql_bin_indices < 0, assign_bins(texts, spec.bins), sql_bin_indices).astype(np.intp)
        return _BinnedResult(replace(result, value_columns=columns), bin_indices, row_counts, pd_sums)

    def _add_binned_result(self, scan: _Scan, spec: HistogramSpec, result: _BinnedResult) -> None:
        bin_count = spec.bins.bin_count
        cells, cell_indices = self._group_rows_into_cells(scan, result.groups)
        flat_indices = cell_indices * bin_count + result.bin_indices

        def sum_by_cell_and_bin(values: Any) -> Any:
            return np.bincount(flat_indices, values, len(cells) * bin_count).reshape(-1, bin_count)

        bin_counts = sum_by_cell_and_bin(result.row_counts).astype(np.int64)
        bin_sums: dict[BinSumName, FloatArray] = {}
        if result.pd_sums is not None:
            bin_sums["pd_sums"] = sum_by_cell_and_bin(result.pd_sums).astype(float)
        self.accumulator.add_bin_counts(spec, cells, bin_counts, bin_sums=bin_sums)
        if self._should_derive_row_counts:
            self.accumulator.add_row_counts(cells, bin_counts.sum(axis=1))

    def _count_texts(self, scan: _Scan, specs: Sequence[HistogramSpec]) -> None:
        """Count the rows for each distinct text in SQL, and bin the texts in Python."""
        expressions = [self._build_text_expression(spec) for spec in specs]
        query = self.query_builder.build_value_count_query(self._build_scope(scan), expressions)
        result = self._execute_query(scan, query, _MAX_RESULT_ROWS)
        if result is None and len(specs) == len(scan.period_indices) == 1:
            # The cardinality limit applies to the column's values, not to their combinations with segments. So check
            # the cardinality without segments, and if it is within the limit, rerun `query` without a row limit.
            unsegmented_scan = replace(scan, segments=())
            unsegmented_scope = self._build_scope(unsegmented_scan)
            unsegmented_query = self.query_builder.build_value_count_query(unsegmented_scope, expressions)
            if self._execute_query(unsegmented_scan, unsegmented_query, 3 * limits.MAX_CATEGORIES) is not None:
                result = self._execute_query(scan, query)
        if result is None:
            raise QueryError("count.too_many_query_values", limit=limits.MAX_CATEGORIES)
        cells, cell_indices = self._group_rows_into_cells(scan, result)
        row_counts = np.asarray(result.value_columns[-1], dtype=np.int64)
        for spec, texts in zip(specs, map(to_arrow, result.value_columns), strict=False):
            has_text = np.asarray(texts.is_valid())
            distinct_texts, codes = factorize_values(texts.drop_null())
            self.accumulator.add_value_counts(
                spec, cells, distinct_texts, cell_indices[has_text], codes, row_counts[has_text]
            )

    def _build_text_expression(self, spec: HistogramSpec) -> Expression:
        column = self._column_by_spec[spec]
        if spec in self._specs_with_non_numeric_values:
            return self.query_builder.build_non_numeric_expression(column)
        return self.query_builder.build_category_expression(column)

    def _map_rows_to_cells(self, scan: _Scan, result: _QueryResult) -> CellMapping:
        """Build a mapping in which each result row is one cell."""
        return self.accumulator.build_cell_mapping(
            result.partition_indices, result.segment_columns, contributes_to_overall=scan.contributes_to_overall
        )

    def _group_rows_into_cells(self, scan: _Scan, result: _QueryResult) -> tuple[CellMapping, IntArray]:
        """Group the result rows by partition and segments. Return the cells, and each row's cell index."""
        cell_keys = result.partition_indices
        for column in result.segment_columns:
            cell_keys = cell_keys * len(column.labels) + column.codes
        _, first_row_indices, cell_indices = np.unique(cell_keys, return_index=True, return_inverse=True)
        segment_columns = [
            EncodedSegmentColumn(column.labels, column.codes[first_row_indices]) for column in result.segment_columns
        ]
        cells = self.accumulator.build_cell_mapping(
            result.partition_indices[first_row_indices],
            segment_columns,
            contributes_to_overall=scan.contributes_to_overall,
        )
        return cells, cell_indices

    def _build_dimension_expression(self, dimension: ColumnDimension) -> Expression:
        return self.query_builder.build_category_expression(self.relation.get_column(dimension.column))

    def _build_period_scope(self, scan: _Scan) -> QueryScope:
        periods = self.request.periods
        if not (periods and self._period_filter):
            return QueryScope(sa.literal_column("1 = 1"), {})
        if self.request.is_pooled:
            return QueryScope(self._period_filter.build_period_range_condition(periods[0], periods[-1]), {})
        return self._period_filter.build_scope(periods, scan.period_indices)

    def _build_scope(self, scan: _Scan) -> QueryScope:
        period_scope = self._build_period_scope(scan)
        group_keys = dict(period_scope.group_keys)
        if self._labels:
            group_keys["label_state"] = self._labels.state
            group_keys["label_value"] = self._labels.label
        elif isinstance(self.request.stratum_dimension, DayDimension):
            assert self._period_filter is not None
            days = self.request.stratum_dimension.epoch_days
            group_keys["day_index"] = _build_day_index_expression(self._period_filter, days)
        for index, segment in enumerate(scan.segments, 1):
            group_keys[f"segment_{index}"] = self._build_dimension_expression(segment)
        return QueryScope(period_scope.condition, group_keys)

    def _execute_query(self, scan: _Scan, query: Query, max_rows: int | None = None) -> _QueryResult | None:
        """Run `query`, and decode the group keys that `_build_scope` defines.

        Return None if there are more than `max_rows` rows, or if a segment column has too many values to encode.
        """
        if max_rows is not None:
            query = query.limit(max_rows + 1)
        sql = self.query_builder.render_sql(query)
        columns = self.relation.session.fetch_columns(sql)
        row_count = len(columns[0])
        if len(scan.period_indices) > 1:
            period_offsets = np.asarray(columns.pop(0), dtype=np.intp)
        else:
            period_offsets = np.zeros(row_count, dtype=np.intp)
        partition_indices = (period_offsets + scan.period_indices.start) * self.request.stratum_count

        labels = None
        if self._label_mapper:
            states = np.asarray(columns.pop(0), dtype=np.intp)
            distinct_labels, codes = factorize_values(to_arrow(columns.pop(0)))
            labels = _EncodedLabels(states, distinct_labels, codes)
            partition_indices += self._label_mapper.classify_rows(
                states, distinct_labels, codes, period_indices=None, row_counts=0
            )
        elif isinstance(self.request.stratum_dimension, DayDimension):
            partition_indices += np.asarray(columns.pop(0), dtype=np.intp)
        segment_columns = [encode_segment_column(segment, to_arrow(columns.pop(0))) for segment in scan.segments]
        if (max_rows is not None and row_count > max_rows) or None in segment_columns:
            return None
        self._executed_statements.append(restore_references(sql))
        return _QueryResult(partition_indices, list(filter(None, segment_columns)), columns, labels)


def _has_too_many_values(dimension: ColumnDimension, column: EncodedSegmentColumn) -> bool:
    return len(column.labels) > dimension.max_value_count


def _build_day_index_expression(period_filter: PeriodFilter, days: range) -> Expression:
    branches = [
        (period_filter.build_day_range_condition(range(day, day + 1)), index)
        for index, day in enumerate(days)
        if period_filter.may_contain_day(day)
    ]
    return sa.case(*branches)


def _split_in_half(items: Sequence[Any]) -> tuple[Any, Any]:
    middle = len(items) // 2
    return items[:middle], items[middle:]


def _batch_specs(specs: Sequence[HistogramSpec], max_aggregates: int) -> Iterator[list[HistogramSpec]]:
    """Split `specs` into batches of at most `max_aggregates` aggregates. A spec over the limit is its own batch."""
    batch: list[HistogramSpec] = []
    batch_aggregate_count = 0
    for spec in specs:
        aggregate_count = estimate_aggregate_count(spec)
        if batch and batch_aggregate_count + aggregate_count > max_aggregates:
            yield batch
            batch = []
            batch_aggregate_count = 0
        batch.append(spec)
        batch_aggregate_count += aggregate_count
    if batch:
        yield batch
