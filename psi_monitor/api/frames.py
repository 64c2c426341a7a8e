"""Reads the columns of data frames, Arrow streams and mappings."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa

from psi_monitor.counting.arrays import to_arrow
from psi_monitor.counting.batches import ColumnsByName, RowBatch
from psi_monitor.counting.numpy_counter import THREAD_COUNT, count_batches
from psi_monitor.domain.counts import Counts, HistogramSpec
from psi_monitor.errors import DataError
from psi_monitor.sources import ColumnResolver


def is_arrow_stream(frame: Any) -> bool:
    """Return whether to read `frame` as an Arrow stream, as for Polars, Arrow tables and readers, and DuckDB.

    A pandas frame is excluded, because its stream interface copies the data.
    """
    return (
        hasattr(frame, "__arrow_c_stream__")
        and not type(frame).__module__.startswith("pandas")
        and getattr(frame, "ndim", 2) == 2
    )


def count_stream(reader: pa.RecordBatchReader, specs: Sequence[HistogramSpec]) -> Counts:
    """Count the record batches of `reader` one at a time, without copying them."""
    resolver = ColumnResolver(reader.schema.names, "the frame")
    index_by_column = {}
    error_by_column = {}
    for spec in specs:
        try:
            index_by_column[spec.column] = resolver.get_index(spec.column)
        except DataError as error:
            error_by_column[spec.column] = error
    if error_by_column and not index_by_column:
        raise next(iter(error_by_column.values()))

    def iter_chunks() -> Iterator[RowBatch]:
        for record_batch in reader:
            arrays = {name: record_batch.column(index) for name, index in index_by_column.items()}
            yield from RowBatch(arrays | error_by_column, record_batch.num_rows).iter_chunks()

    return count_batches(iter_chunks(), specs)


def get_column_keys(frame: Any) -> list[Any]:
    """Return the keys that index the columns of `frame`. They need not be strings."""
    keys = getattr(frame, "column_names", None)
    if not keys:
        default_keys = frame if isinstance(frame, Mapping) else None
        keys = getattr(frame, "columns", default_keys)
    if keys is None:
        raise DataError("api.unsupported_frame", type_name=type(frame).__name__)
    return list(keys)


def read_columns(frame: Any, names: Collection[str]) -> tuple[ColumnsByName, int]:
    """Return each of the columns `names` as an Arrow array or a `DataError`, and the row count."""
    keys = get_column_keys(frame)
    resolver = ColumnResolver(map(str, keys), "the frame")

    def read_column(name: str) -> pa.Array | DataError:
        try:
            key = keys[resolver.get_index(name)]
            return to_arrow(frame[key])
        except DataError as error:
            return error

    with ThreadPoolExecutor(THREAD_COUNT) as executor:
        columns = dict(zip(names, executor.map(read_column, names), strict=True))
    lengths = {len(values) for values in columns.values() if not isinstance(values, DataError)}
    if len(lengths) > 1:
        raise DataError("api.column_length_mismatch", min_length=min(lengths), max_length=max(lengths))
    return columns, max(lengths, default=0)


def get_column_errors(columns: ColumnsByName) -> list[DataError]:
    return [column for column in columns.values() if isinstance(column, DataError)]
