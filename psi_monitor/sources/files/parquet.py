"""Reads a Parquet file in batches of columns."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as parquet

from psi_monitor.domain.values import is_text_type
from psi_monitor.sources.dates import convert_pandas_periods_to_dates
from psi_monitor.sources.files.table import ColumnsByIndex, PushdownFilter, log_read, translate_read_errors

_CELLS_PER_BATCH = 13_000_000
_MIN_BATCH_ROW_COUNT = 10_000
_MAX_BATCH_ROW_COUNT = 1 << 19
_READ_BUFFER_BYTES = 1 << 18
# The widest range of a row group's dates that is enumerated from its statistics instead of being read.
_MAX_STATISTICS_RANGE_DAYS = 366
_TICKS_PER_DAY = {"day": 1, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
_PARQUET_INTERVAL_DTYPE = np.dtype([("months", "i4"), ("days", "i4"), ("time", "u4")])
_ARROW_INTERVAL_DTYPE = np.dtype([("months", "i4"), ("days", "i4"), ("time", "i8")])
_NANOSECONDS_PER_MILLISECOND = 1_000_000


class ParquetFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._schema = parquet.read_schema(path)
        self.column_names = list(self._schema.names)

    @log_read
    def iter_batches(
        self, column_indices: Sequence[int], pushdown_filter: PushdownFilter | None = None
    ) -> Iterator[ColumnsByIndex]:
        names = [self.column_names[index] for index in column_indices]
        text_column_names = [name for name in names if is_text_type(self._schema.field(name).type)]
        batch_size = _CELLS_PER_BATCH // max(len(names), 1)
        batch_size = max(_MIN_BATCH_ROW_COUNT, min(_MAX_BATCH_ROW_COUNT, batch_size))
        with (
            translate_read_errors(self.path),
            parquet.ParquetFile(
                self.path,
                read_dictionary=text_column_names,
                pre_buffer=False,
                buffer_size=_READ_BUFFER_BYTES,
                # In nanoseconds, a placeholder such as 9999-12-31 overflows.
                coerce_int96_timestamp_unit="us",
            ) as file,
        ):
            interval_column_names = {column.path for column in file.schema if str(column.logical_type) == "Interval"}
            for row_group in self._select_row_groups(file, pushdown_filter, batch_size):
                for batch in file.iter_batches(batch_size, [row_group], names):
                    columns: ColumnsByIndex = {}
                    for index, name in zip(column_indices, names, strict=True):
                        if name in interval_column_names:
                            columns[index] = _decode_intervals(batch[name])
                        else:
                            columns[index] = _read_column(file, batch, name)
                    yield columns

    def _select_row_groups(
        self, file: parquet.ParquetFile, pushdown_filter: PushdownFilter | None, batch_size: int
    ) -> list[int]:
        if not pushdown_filter:
            return list(range(file.num_row_groups))
        column_name = self.column_names[pushdown_filter.column_index]
        row_groups = []
        for row_group in range(file.num_row_groups):
            value_batches = _iter_possible_values(file, row_group, column_name, batch_size)
            if any(map(pushdown_filter.should_read, value_batches)):
                row_groups.append(row_group)
        return row_groups


def _iter_possible_values(
    file: parquet.ParquetFile, row_group: int, column_name: str, batch_size: int
) -> Iterator[pa.Array]:
    """Yield the values that a column may have in `row_group`, from its statistics if possible, else by reading it."""
    day_range = _get_day_range_from_statistics(file, row_group, column_name)
    if day_range is not None:
        yield pa.array(day_range, pa.date32())
        return
    for batch in file.iter_batches(batch_size, [row_group], [column_name]):
        yield _read_column(file, batch, column_name)


def _get_day_range_from_statistics(file: parquet.ParquetFile, row_group: int, column_name: str) -> range | None:
    """Return the days that a date or naive timestamp column spans in `row_group`.

    Return None if the column has another type, no statistics or nulls, or spans more than `_MAX_STATISTICS_RANGE_DAYS`.
    """
    data_type = file.schema_arrow.field(column_name).type
    is_naive_timestamp = pa.types.is_timestamp(data_type) and not data_type.tz and not _is_int96(file, column_name)
    if not (pa.types.is_date32(data_type) or is_naive_timestamp):
        return None
    column_index = [column.path for column in file.schema].index(column_name)
    statistics = file.metadata.row_group(row_group).column(column_index).statistics
    if not statistics or not statistics.has_min_max or statistics.null_count != 0:
        return None
    ticks_per_day = _TICKS_PER_DAY[getattr(data_type, "unit", "day")]
    first_day = statistics.min_raw // ticks_per_day
    last_day = statistics.max_raw // ticks_per_day
    if last_day - first_day > _MAX_STATISTICS_RANGE_DAYS:
        return None
    return range(first_day, last_day + 1)


def _is_int96(file: parquet.ParquetFile, column_name: str) -> bool:
    return any(column.path == column_name and column.physical_type == "INT96" for column in file.schema)


def _is_written_by_spark(file: parquet.ParquetFile) -> bool:
    return any(key.startswith(b"org.apache.spark.") for key in file.metadata.metadata or ())


def _read_column(file: parquet.ParquetFile, batch: pa.RecordBatch, column_name: str) -> pa.Array:
    """Return a column of `batch`, with Spark's timestamps in UTC and pandas periods converted to dates."""
    field = batch.schema.field(column_name)
    values = batch[column_name]
    # INT96 declares no time zone. Spark stores UTC instants in it, whereas Impala stores local times.
    if pa.types.is_timestamp(field.type) and _is_written_by_spark(file) and _is_int96(file, column_name):
        return values.cast(pa.timestamp(field.type.unit, "UTC"))
    if getattr(field.type, "extension_name", "") == "pandas.period":
        return convert_pandas_periods_to_dates(values.storage, field.type.freq)
    # Until pandas has registered its extension type with Arrow, periods are integers with field metadata.
    if (field.metadata or {}).get(b"ARROW:extension:name") == b"pandas.period":
        frequency = json.loads(field.metadata[b"ARROW:extension:metadata"])["freq"]
        return convert_pandas_periods_to_dates(values, frequency)
    return values


def _decode_intervals(values: pa.Array) -> pa.Array:
    """Decode Parquet intervals, which Arrow returns as the raw bytes of months, days and milliseconds."""
    byte_offset = _PARQUET_INTERVAL_DTYPE.itemsize * values.offset
    raw_intervals = np.frombuffer(values.buffers()[1], _PARQUET_INTERVAL_DTYPE, len(values), byte_offset)
    intervals = raw_intervals.astype(_ARROW_INTERVAL_DTYPE)
    intervals["time"] *= _NANOSECONDS_PER_MILLISECOND
    validity_buffer = values.is_valid().buffers()[1]
    data_buffer = pa.py_buffer(intervals.tobytes())
    return pa.Array.from_buffers(pa.month_day_nano_interval(), len(values), [validity_buffer, data_buffer])
