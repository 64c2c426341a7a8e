"""Selects one row for each key and period from a file scan, in the order that `OutcomeDefinition` documents."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from psi_monitor.binning.fitting import extract_regular_numbers
from psi_monitor.counting.arrays import decode_dictionary
from psi_monitor.counting.batches import RowBatch, require_array
from psi_monitor.domain.bins import IntArray, NumericBins
from psi_monitor.domain.values import BoolArray, to_string_array
from psi_monitor.errors import DataError
from psi_monitor.sources.files.labels import FileLabelReader, normalize_keys


def scan_unique_rows(
    scan: Callable[[Sequence[str]], Iterator[RowBatch]], column_names: Sequence[str], label_reader: FileLabelReader
) -> Iterator[RowBatch]:
    """Scan `column_names`, keeping the first row of each key and period. The row order of `scan` must be repeatable."""
    definition = label_reader.outcome_definition
    if not definition.key_column or not definition.sort_columns:
        return scan(column_names)
    batches = list(scan([definition.key_column, *definition.sort_columns, *label_reader.where_columns]))
    row_mask = _find_first_rows(batches, definition.key_column, label_reader) if batches else None
    if row_mask is None:
        return scan(column_names)
    return _filter_rows(scan(column_names), row_mask)


def _find_first_rows(batches: Sequence[RowBatch], key_column: str, label_reader: FileLabelReader) -> BoolArray | None:
    """Return a mask of the first row of each key and period, or None if no key is repeated within a period."""
    key_chunks = [normalize_keys(require_array(batch.columns[key_column])) for batch in batches]
    group_ids = _compute_group_ids(key_chunks, batches)
    if len(pc.unique(group_ids)) == len(group_ids):
        return None

    is_outside_where = np.concatenate([~label_reader.evaluate_where(batch) for batch in batches])
    days = np.concatenate([batch.require_days() for batch in batches])
    sort_keys: list[np.ndarray] = [group_ids, is_outside_where, days]
    # Numbers sort in descending order for even keys, because keeping every key's lowest score would bias the cohort.
    is_even_key = np.concatenate(
        [pc.match_substring_regex(chunk, "[02468]$").fill_null(fill_value=False) for chunk in key_chunks]
    )
    signs = np.where(is_even_key, -1, 1)
    for column_name in label_reader.outcome_definition.sort_columns:
        chunks = [_get_values_or_nulls(batch, column_name) for batch in batches]
        numbers = np.concatenate([extract_regular_numbers(chunk, NumericBins(edges=())) for chunk in chunks])
        sort_keys.append(signs * numbers)
        sort_keys.append(_rank_texts(map(to_string_array, chunks)))

    # np.lexsort takes the primary key last.
    sort_order = np.lexsort(sort_keys[::-1])
    is_first_row = np.ones(len(group_ids), dtype=bool)
    is_first_row[sort_order[1:]] = np.diff(group_ids[sort_order]) != 0
    return is_first_row


def _compute_group_ids(key_chunks: Sequence[pa.Array], batches: Sequence[RowBatch]) -> IntArray:
    """Return an integer for each row that identifies its key and period. A row without a key gets a unique ID."""
    key_ranks = _rank_texts(key_chunks)
    period_indices = np.concatenate([_get_period_indices(batch) for batch in batches])
    period_count = int(period_indices.max()) + 1
    unique_negative_ids = -1 - np.arange(len(period_indices))
    return np.where(key_ranks < 0, unique_negative_ids, key_ranks * period_count + period_indices)


def _get_period_indices(batch: RowBatch) -> IntArray:
    return np.zeros(batch.row_count, dtype=int) if batch.period_indices is None else batch.period_indices


def _get_values_or_nulls(batch: RowBatch, column_name: str) -> pa.Array:
    """Return a column's values, or nulls if it is unreadable. The scan that counts the rows reports that error."""
    values = batch.columns[column_name]
    if isinstance(values, DataError):
        return pa.nulls(batch.row_count, pa.string())
    return decode_dictionary(values)


def _rank_texts(chunks: Iterable[pa.Array]) -> IntArray:
    """Return each text's dense rank in byte order, or -1 for null."""
    encoded_texts = pa.concat_arrays([chunk.cast(pa.large_string()) for chunk in chunks]).dictionary_encode()
    ranks = pc.rank(encoded_texts.dictionary).cast(pa.int64())
    return np.asarray(ranks.take(encoded_texts.indices).fill_null(-1))


def _filter_rows(batches: Iterator[RowBatch], row_mask: BoolArray) -> Iterator[RowBatch]:
    """Yield the rows where `row_mask`, which spans all batches, is true."""
    offset = 0
    for batch in batches:
        row_indices = np.flatnonzero(row_mask[offset : offset + batch.row_count])
        offset += batch.row_count
        if len(row_indices):
            yield batch.take_rows(row_indices)
    if offset != len(row_mask):
        raise DataError("count.source_changed", first_count=len(row_mask), second_count=offset)
