"""Verifies the generated SQL on the user's engine, by comparing its counts with those of the NumPy counter."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from psi_monitor.counting.arrays import to_arrow
from psi_monitor.counting.numpy_counter import count_columns
from psi_monitor.counting.request import CountRequest, build_segment_dimensions
from psi_monitor.domain.bins import BinEdge, Bins, CategoricalBins, NumericBins
from psi_monitor.domain.counts import Counts, HistogramRole, HistogramSpec
from psi_monitor.domain.periods import MONTHLY_FREQUENCY, Period
from psi_monitor.errors import DataError
from psi_monitor.sources import RowSample
from psi_monitor.sources.dates import UNDATED, DateOptions
from psi_monitor.sources.sql.dialects import Dialect
from psi_monitor.sources.sql.period_filter import PeriodFilter, parse_fetched_days
from psi_monitor.sources.sql.session import QueryError
from psi_monitor.sources.sql.source import SqlSource

_SAMPLE_ROW_COUNT = 2000
_MAX_VERIFIED_PERIODS = 12

_EDGE_VALUES = (0.1, 0.7, 123456.789012345)
_NUMERIC_BINS = NumericBins(
    edges=tuple(BinEdge(value, is_right_closed=False) for value in _EDGE_VALUES), special_codes=("999",)
)
_CATEGORICAL_BINS = CategoricalBins(groups=tuple((text,) for text in ("0.1", "0.5", "1", "1234.5678", "a", "A", "01")))
# The categorical bins are used twice, because the query for several categorical columns has a different structure.
_BINS_BY_ROLE: dict[HistogramRole, Bins] = {
    "bins": _NUMERIC_BINS,
    "first": _CATEGORICAL_BINS,
    "cutoff": _CATEGORICAL_BINS,
}

# In `_BOUNDARY_TIMEZONE`, the dates and the instants are the end of February, the start and end of March, and the start
# of April. `_BOUNDARY_ROW_COUNTS` has the expected row count of each month.
_BOUNDARY_TIMEZONE = "Asia/Shanghai"
_BOUNDARY_DATES = ("2026-02-28", "2026-03-01", "2026-03-31", "2026-04-01")
_BOUNDARY_UTC_INSTANTS = ("2026-02-28 15:59:59", "2026-02-28 16:00:00", "2026-03-31 15:59:59", "2026-03-31 16:00:00")
_BOUNDARY_ROW_COUNTS = [1, 2, 1]


@dataclass(frozen=True)
class _EdgeCaseColumn:
    """A column of SQL literals and their expected values. If `is_optional`, some engines can't represent them."""

    name: str
    literals: list[str]
    expected_values: pa.Array
    is_optional: bool = False


def verify_period_filter(source: SqlSource) -> None:
    """Raise DataError if SQL and Python assign sampled rows to different periods.

    The sample is not filtered by period, so a condition that wrongly excludes rows is also detected.
    """
    with source.open_relation() as relation:
        period_filter = relation.build_period_filter()
        builder = relation.query_builder
        date_column = period_filter.column.expression.label("v0")
        rows = relation.fetch_rows(builder.build_select(date_column).limit(_SAMPLE_ROW_COUNT))
        distinct_ordinals = set(_parse_period_ordinals(rows, period_filter)) - {UNDATED}
        verified_ordinals = sorted(distinct_ordinals)[-_MAX_VERIFIED_PERIODS:]
        if not verified_ordinals:
            return
        periods = [source.date_options.frequency.get_period(ordinal) for ordinal in verified_ordinals]
        index_column = period_filter.build_period_index_expression(periods).label("v1")
        rows = relation.fetch_rows(builder.build_select(date_column, index_column).limit(_SAMPLE_ROW_COUNT))
        row_ordinals = _parse_period_ordinals(rows, period_filter)
    index_by_ordinal = {ordinal: index for index, ordinal in enumerate(verified_ordinals)}
    expected_indices = [index_by_ordinal.get(ordinal) for ordinal in row_ordinals]
    actual_indices = [row[1] for row in rows]
    if actual_indices != expected_indices:
        raise DataError("command.verification_wrong_period", column=source.period_column)


def _parse_period_ordinals(rows: Sequence[Sequence[Any]], period_filter: PeriodFilter) -> list[int]:
    """Parse the first column of `rows` to period ordinals. Return an empty list if all of its values are null."""
    values = to_arrow([row[0] for row in rows])
    if values.null_count == len(values):
        return []
    days = parse_fetched_days(values, period_filter.column, period_filter.date_parser)
    ordinals: list[int] = period_filter.date_parser.convert_days_to_ordinals(days).tolist()
    return ordinals


def verify_sql_counts(
    source: SqlSource,
    sample: RowSample,
    periods: Sequence[Period] | None,
    histogram_specs: Sequence[HistogramSpec],
    segment_columns: Sequence[str] = (),
) -> None:
    """Raise DataError if the counts of `source` differ from those of `sample`.

    `sample` must have all rows of `periods`, or all rows of the source if `periods` is None.
    """
    if periods and sample.period_ordinals is not None:
        # The first and last buckets count the fetched rows before and after `periods`, and must be empty.
        bucket_count = len(periods) + 2
        bucket_indices = np.clip(sample.period_ordinals - periods[0].ordinal + 1, 0, bucket_count - 1)
        fetched_row_counts = np.bincount(bucket_indices, minlength=bucket_count).tolist()
        if fetched_row_counts != [0, *_count_rows_by_period(source, periods), 0]:
            raise DataError("command.verification_period_counts", column=source.period_column)
    request = CountRequest(histogram_specs, build_segment_dimensions(segment_columns), periods, pool_periods=True)
    sql_counts = source.count(request)[0].counts
    numpy_counts = count_columns(sample.columns, sample.row_count, histogram_specs, segment_columns)
    _verify_counts_match(sql_counts, numpy_counts, histogram_specs)


def _count_rows_by_period(source: SqlSource, periods: Sequence[Period]) -> list[int]:
    return [result.counts.row_count for result in source.count(CountRequest(periods=periods))]


def _verify_counts_match(sql_counts: Counts, numpy_counts: Counts, specs: Sequence[HistogramSpec]) -> None:
    for name, message in sql_counts.errors.items():
        if name not in numpy_counts.errors:
            raise DataError("command.verification_query_failed", column=name, cause=message)

    _verify_row_counts_match(sql_counts, numpy_counts)
    for spec in specs:
        sql_histogram = sql_counts.histograms.get((spec.role, spec.variable))
        numpy_histogram = numpy_counts.histograms.get((spec.role, spec.variable))
        if not (sql_histogram and numpy_histogram):
            continue
        mismatches = np.argwhere(sql_histogram.counts != numpy_histogram.counts)
        if mismatches.size:
            segment_index, bin_index = mismatches[0]
            raise DataError(
                "command.verification_bin_count",
                column=spec.column,
                label=spec.bins.labels[bin_index],
                sql_count=sql_histogram.counts[segment_index, bin_index],
                fetched_count=numpy_histogram.counts[segment_index, bin_index],
            )


def _verify_row_counts_match(sql_counts: Counts, numpy_counts: Counts) -> None:
    if sql_counts.row_count != numpy_counts.row_count:
        raise DataError(
            "command.verification_row_count", sql_count=sql_counts.row_count, fetched_count=numpy_counts.row_count
        )
    differing_items = sql_counts.row_count_by_segment.items() ^ numpy_counts.row_count_by_segment.items()
    differing_segments = {segment for segment, _ in differing_items if segment}
    if differing_segments:
        # The error omits the segment's value, which could be a rare value that identifies a customer.
        raise DataError("command.verification_segment_counts", column=min(differing_segments).column)


def verify_edge_case_values(source: SqlSource) -> None:
    """Raise DataError if the engine miscounts edge case literals, such as NaN or a value on a bin edge.

    The queries write nothing, and read none of the source's rows.
    """
    with source.open_relation() as relation:
        dialect = relation.session.dialect
        builder = relation.query_builder
        # Some engines require a FROM clause. An aggregate over zero rows returns exactly one row in all of them.
        single_row_sql = builder.render_sql(builder.build_zero_row_query(builder.build_count_expression().label("n")))

    def build_literal_source(name: str, literals: Sequence[str], date_options: DateOptions) -> SqlSource:
        selects = [f"SELECT {literal} AS {name} FROM ({single_row_sql}) one_row" for literal in literals]
        query = "\nUNION ALL\n".join(selects)
        return replace(source, table=None, query=query, where=None, period_column=name, date_options=date_options)

    for column in _iter_edge_case_columns(dialect):
        literal_source = build_literal_source(column.name, column.literals, DateOptions())
        if not column.is_optional or _can_represent_values(literal_source, column):
            _verify_edge_case_column(literal_source, column)

    literals_by_name = {"date_values": [dialect.date_literal_template.format(text) for text in _BOUNDARY_DATES]}
    # If the instant template has no time zone, the engine has no literal for a time-zone-aware type.
    if dialect.has_instant_literals:
        literals_by_name["instant_values"] = [
            dialect.instant_literal_template.format(text) for text in _BOUNDARY_UTC_INSTANTS
        ]
    periods = MONTHLY_FREQUENCY.parse_period_range("2026-02", "2026-04")
    for name, literals in literals_by_name.items():
        literal_source = build_literal_source(name, literals, DateOptions(_BOUNDARY_TIMEZONE))
        if _count_rows_by_period(literal_source, periods) != _BOUNDARY_ROW_COUNTS:
            raise DataError("command.verification_period_boundary", column=name)


def _iter_edge_case_columns(dialect: Dialect) -> Iterator[_EdgeCaseColumn]:
    doubles = []
    for edge_value in _EDGE_VALUES:
        doubles += [math.nextafter(edge_value, 0), edge_value]
    doubles += [0.5, 999, 1234.5678]
    double_texts = [f"{value:.17e}" for value in doubles]
    non_finite_texts = ["'NaN'", "'Infinity'", "'-Infinity'"]
    decimal_texts = ["0.1", "0.5", "0.7", "1234.5678"]
    yield _build_column("double_values", dialect.double_cast_template, double_texts, pa.float64())
    yield _build_column("nan_values", dialect.double_cast_template, non_finite_texts, pa.float64(), is_optional=True)
    yield _build_column("real_values", "CAST({} AS REAL)", ["0.1", "0.5", "0.7"], pa.float32(), is_optional=True)
    yield _build_column("decimal_values", "CAST({} AS DECIMAL(12, 4))", decimal_texts, pa.float64(), is_optional=True)
    yield _build_column("integer_values", "{}", ["0", "1", "999"], pa.int64())
    yield _build_column("text_values", "{}", ["'a'", "'A'", "'a '", "'01'", "'1'", "'0.7'", "'n/a'"], pa.string())


def _build_column(
    name: str, template: str, texts: Sequence[str], data_type: pa.DataType, *, is_optional: bool = False
) -> _EdgeCaseColumn:
    """Build a column with one literal for each of `texts`, followed by NULL."""
    literals = [template.replace("{}", text) for text in (*texts, "NULL")]
    unquoted_texts = [text.strip("'") for text in texts]
    expected_values = pa.array([*unquoted_texts, None]).cast(data_type)
    return _EdgeCaseColumn(name, literals, expected_values, is_optional)


def _can_represent_values(literal_source: SqlSource, column: _EdgeCaseColumn) -> bool:
    """Return whether the literals remain distinct. Some engines reject them, and others convert them to 0 or NULL."""
    try:
        with literal_source.open_relation() as relation:
            query = relation.query_builder.build_select(relation.get_column(column.name).expression)
            rows = relation.fetch_rows(query)
    except QueryError:
        return False
    return len({str(row[0]) for row in rows}) == len(column.expected_values)


def _verify_edge_case_column(literal_source: SqlSource, column: _EdgeCaseColumn) -> None:
    specs = [HistogramSpec(role, column.name, column.name, bins) for role, bins in _BINS_BY_ROLE.items()]
    try:
        sql_counts = literal_source.count(CountRequest(specs, isolate_errors=False))[0].counts
    except QueryError as error:
        raise DataError("command.verification_query_failed", column=column.name, cause=error) from None
    numpy_counts = count_columns({column.name: column.expected_values}, len(column.expected_values), specs)
    _verify_counts_match(sql_counts, numpy_counts, specs)
