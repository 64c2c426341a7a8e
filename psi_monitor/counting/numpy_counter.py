"""Counts histograms of in-memory columns with NumPy. `accumulator` defines the terms *partition* and *cell*."""

import math
import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import batched
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from psi_monitor import limits
from psi_monitor.binning.fitting import extract_regular_numbers
from psi_monitor.counting.accumulator import BinSumName, CellMapping, EncodedSegmentColumn, HistogramAccumulator
from psi_monitor.counting.arrays import (
    factorize_values,
)
from psi_monitor.counting.batches import ColumnsByName, RowBatch, require_array
from psi_monitor.counting.distinct_keys import DistinctKeyCounter
from psi_monitor.counting.request import (
    ColumnDimension,
    CountRequest,
    DayDimension,
    OutcomeDimension,
    build_segment_dimensions,
)
from psi_monitor.counting.results import CountResult
from psi_monitor.counting.spill_buffer import SpillBuffer
from psi_monitor.domain.bins import Bins, CategoricalBins, IntArray, NumericBins
from psi_monitor.domain.counts import Counts, HistogramSpec
from psi_monitor.domain.segments import Segment
from psi_monitor.domain.values import FloatArray, normalize_category, to_string_array, try_cast_to_floats
from psi_monitor.errors import DataError, ErrorMessage

# Segment columns are counted in one pass if their combinations average at least this many rows.
_MIN_ROWS_PER_CELL = 32
# Each grouping holds two integers for each row, and a request can have hundreds of column dimensions.
_MAX_GROUPINGS_IN_MEMORY = 5
_CARDINALITY_PREFIX_ROWS = 1 << 13
THREAD_COUNT = min(4, os.cpu_count() or 1)


@dataclass(frozen=True)
class _PartitionCodes:
    """The partitions that have rows in a batch.

    `codes` has each row's index into `distinct_indices`. It is None if there is only one partition.
    """

    distinct_indices: list[int]
    codes: IntArray | None = None

    @classmethod
    def from_indices(cls, partition_indices: IntArray | None) -> _PartitionCodes:
        if partition_indices is None:
            return cls([0])
        has_rows = np.bincount(partition_indices) > 0
        distinct_indices = np.flatnonzero(has_rows).tolist()
        if len(distinct_indices) == 1:
            return cls(distinct_indices)
        code_by_index = np.cumsum(has_rows) - 1
        return cls(distinct_indices, code_by_index[partition_indices])


class _RowGrouping:
    """The assignment of a batch's rows to `cells`. `cell_indices` is None if all rows are in one cell."""

    def __init__(self, cells: CellMapping, cell_indices: IntArray | None) -> None:
        self.cells = cells
        self.cell_indices = cell_indices
        self._offsets_by_code_count: dict[int, IntArray] = {}

    def count_rows(self, batch_row_count: int) -> IntArray:
        """Return the number of rows in each cell."""
        if self.cell_indices is None:
            return np.array([batch_row_count])
        return np.bincount(self.cell_indices, minlength=len(self.cells))

    def count_codes(self, code_count: int, codes: IntArray) -> Any:
        """Return the number of rows as a matrix indexed by cell and code."""
        return self.count_flat_indices(code_count, self.flatten_codes(code_count, codes))

    def flatten_codes(self, code_count: int, codes: IntArray) -> IntArray:
        """Return each row's index into a flattened matrix of cells and codes."""
        if self.cell_indices is None:
            return codes
        if code_count not in self._offsets_by_code_count:
            self._offsets_by_code_count[code_count] = self.cell_indices * code_count
        return self._offsets_by_code_count[code_count] + codes

    def count_flat_indices(self, code_count: int, flat_indices: IntArray, summands: FloatArray | None = None) -> Any:
        """Return the number of rows, or the sum of their `summands`, as a matrix indexed by cell and code."""
        return np.bincount(flat_indices, summands, len(self.cells) * code_count).reshape(-1, code_count)

    def sum_numbers(self, numbers: FloatArray) -> Any:
        """Return the sum of `numbers` in each cell."""
        if self.cell_indices is None:
            return numbers.sum(keepdims=True)
        return np.bincount(self.cell_indices, numbers, len(self.cells))


def count_columns(
    columns: ColumnsByName,
    row_count: int,
    histogram_specs: Sequence[HistogramSpec],
    segment_columns: Sequence[str] = (),
) -> Counts:
    """Count all rows as one sample, regardless of their periods."""
    return count_batches(_iter_column_chunks(columns, row_count), histogram_specs, segment_columns)


def _iter_column_chunks(columns: ColumnsByName, row_count: int) -> Iterator[RowBatch]:
    if isinstance(columns, SpillBuffer):
        for batch_columns, batch_row_count in columns.iter_batches():
            yield from RowBatch(batch_columns, batch_row_count).iter_chunks()
    else:
        yield from RowBatch(columns, row_count).iter_chunks()


def count_batches(
    batches: Iterator[RowBatch], histogram_specs: Sequence[HistogramSpec], segment_columns: Sequence[str] = ()
) -> Counts:
    """Count all batches as one sample."""
    request = CountRequest(histogram_specs, build_segment_dimensions(segment_columns))
    return count_sample(request, batches).counts


def count_sample(request: CountRequest, batches: Iterator[RowBatch]) -> CountResult:
    """Count rows that are already in memory. `request` must be pooled."""
    accumulator = HistogramAccumulator(request)
    NumpyCounter(accumulator, accumulator.histogram_specs).add_batches(batches)
    (result,) = accumulator.build_results()
    return result


def assign_bins(values: pa.Array, bins: Bins) -> IntArray:
    """Return each row's bin index."""
    if isinstance(bins, NumericBins):
        numbers = try_cast_to_floats(values)
        if numbers is not None:
            return bins.assign_number_bins(numbers)
    distinct_values, codes = factorize_values(values)
    bin_indices = bins.assign_text_bins(to_string_array(distinct_values))[0]
    if isinstance(bins, CategoricalBins) and bins.is_open_ended:
        bin_indices[bin_indices == bins.unseen_bin_index] = bins.regular_bin_count - 1
    return bin_indices[codes]


def encode_segment_column(dimension: ColumnDimension, values: pa.Array) -> EncodedSegmentColumn | None:
    """Encode `values` as segment labels. Return None if the distinct count exceeds `max_raw_value_count`."""
    max_value_count = dimension.max_raw_value_count
    # A short prefix is enough to reject an identifier column, which is slow to encode.
    can_exceed_limit = max_value_count < _CARDINALITY_PREFIX_ROWS < len(values)
    if can_exceed_limit and len(pc.unique(values[:_CARDINALITY_PREFIX_ROWS])) > max_value_count:
        return None
    distinct_values, codes = factorize_values(values)
    codes = codes.astype(np.intp)
    used_codes = np.flatnonzero(np.bincount(codes))
    if len(used_codes) > max_value_count:
        return None
    texts = to_string_array(distinct_values.take(used_codes)).to_pylist()
    # Several values can normalize to the same label.
    labels = [dimension.create_segment(normalize_category(text)) for text in texts]
    index_by_label = {label: index for index, label in enumerate(dict.fromkeys(labels))}
    if len(index_by_label) == len(distinct_values):
        return EncodedSegmentColumn(labels, codes)
    label_index_by_code = np.zeros(len(distinct_values), dtype=np.intp)
    label_index_by_code[used_codes] = [index_by_label[label] for label in labels]
    return EncodedSegmentColumn(list(index_by_label), label_index_by_code[codes])


def _extract_probabilities(values: pa.Array) -> FloatArray:
    """Return `values` as floats, with NaN for each value outside the range [0, 1]."""
    numbers = extract_regular_numbers(values, NumericBins(edges=(), percent_scale="fraction"))
    return np.where((numbers >= 0) & (numbers <= 1), numbers, np.nan)


def _describe_column_error(column: str, error: Exception) -> str:
    if isinstance(error, DataError):
        return error.message
    return ErrorMessage("count.unsupported_values", column=column)


class NumpyCounter:
    """A counter that bins row batches and adds their counts to `accumulator`.

    If several counters share an accumulator, each with a subset of its specs, set `should_count_rows` on only one.
    That counter also counts the distinct keys and the closing rows.
    """

    def __init__(
        self,
        accumulator: HistogramAccumulator,
        histogram_specs: Sequence[HistogramSpec],
        *,
        should_count_rows: bool = True,
    ) -> None:
        self.accumulator = accumulator
        self.request = accumulator.request
        self._should_count_rows = should_count_rows
        self._key_counter = DistinctKeyCounter()
        self._segment_labels_by_column: defaultdict[str, set[Segment]] = defaultdict(set)
        self._specs_by_column: defaultdict[str, list[HistogramSpec]] = defaultdict(list)
        for spec in histogram_specs:
            self._specs_by_column[spec.column].append(spec)

    def add_batches(self, batches: Iterator[RowBatch]) -> None:
        """Count `batches` in parallel. Each thread reads and counts one batch at a time, so memory use is bounded."""
        read_lock = threading.Lock()
        stop_event = threading.Event()

        def consume_batches(_thread_index: int) -> None:
            while not stop_event.is_set():
                with read_lock:
                    batch = next(batches, None)
                if batch is None:
                    return
                self._add_batch(batch)

        with ThreadPoolExecutor(THREAD_COUNT) as pool:
            try:
                list(pool.map(consume_batches, range(THREAD_COUNT)))
            finally:
                stop_event.set()
        if self._should_count_rows and not self.accumulator.key_error:
            self.accumulator.distinct_key_counts = self._key_counter.count_by_period()

    def _add_batch(self, batch: RowBatch) -> None:
        period_indices = None if self.request.is_pooled else batch.period_indices
        partitions = _PartitionCodes.from_indices(self._compute_partition_indices(batch, period_indices))
        if self._should_count_rows:
            self._count_keys_and_closing_rows(batch, period_indices)
        weights = None
        if self.request.weight_column:
            weight_values = require_array(batch.columns[self.request.weight_column])
            weights = extract_regular_numbers(weight_values, NumericBins(edges=()))
        for groupings in batched(self._iter_groupings(batch, partitions), _MAX_GROUPINGS_IN_MEMORY, strict=False):
            if self._should_count_rows:
                for grouping in groupings:
                    self.accumulator.add_row_counts(grouping.cells, grouping.count_rows(batch.row_count))
            for column in self._specs_by_column:
                self._count_column(column, batch, partitions.distinct_indices, groupings, weights)

    def _compute_partition_indices(self, batch: RowBatch, period_indices: IntArray | None) -> IntArray | None:
        """Return each row's partition index, or None if the request has only one partition."""
        match self.request.stratum_dimension:
            case OutcomeDimension():
                assert batch.outcome_classes is not None
                stratum_indices = batch.outcome_classes
            case DayDimension(epoch_days):
                stratum_indices = batch.require_days() - epoch_days.start
            case None:
                return period_indices
        if period_indices is None:
            return stratum_indices
        return period_indices * self.request.stratum_count + stratum_indices

    def _count_keys_and_closing_rows(self, batch: RowBatch, period_indices: IntArray | None) -> None:
        for period_index, closing_days in self.request.closing_days_by_period_index.items():
            days = batch.require_days()
            is_closing_day = (days >= closing_days.start) & (days < closing_days.stop)
            self.accumulator.add_closing_row_count(period_index, int(np.count_nonzero(is_closing_day)))
        if self.request.key_column:
            keys = batch.columns[self.request.key_column]
            if isinstance(keys, DataError):
                self.accumulator.key_error = keys.message
            else:
                self._key_counter.add_keys(keys, period_indices)

    def _count_column(
        self,
        column: str,
        batch: RowBatch,
        distinct_partition_indices: list[int],
        groupings: Sequence[_RowGrouping],
        weights: FloatArray | None,
    ) -> None:
        """Count each spec of `column`. On failure, record the error for every spec that is not yet counted."""
        pending_specs = [
            spec
            for spec in self._specs_by_column[column]
            if not self.accumulator.has_failed(spec, distinct_partition_indices)
        ]
        try:
            values = require_array(batch.columns[column])
            has_numeric_bins = any(
                spec.bins.type == "numeric" and not self.request.is_counted_by_bin_index(spec) for spec in pending_specs
            )
            numbers = try_cast_to_floats(values) if has_numeric_bins else None
            while pending_specs:
                spec = pending_specs[-1]
                if self.request.is_counted_by_bin_index(spec):
                    self._count_bin_indices(spec, values, batch, groupings, weights)
                elif numbers is not None and isinstance(spec.bins, NumericBins):
                    self._count_numbers(spec, spec.bins, numbers, groupings)
                else:
                    self._count_distinct_values(spec, values, groupings)
                pending_specs.pop()
        except (DataError, pa.ArrowException) as error:
            message = _describe_column_error(column, error)
            if not self.request.isolate_errors:
                raise DataError(message) from None
            for spec in pending_specs:
                self.accumulator.record_error(spec, distinct_partition_indices, message)

    def _iter_groupings(self, batch: RowBatch, partitions: _PartitionCodes) -> Iterator[_RowGrouping]:
        """Combine the segment columns into as few groupings as possible, since each takes a pass over every column."""
        columns: list[EncodedSegmentColumn] = []
        is_first_grouping = True
        for dimension in self.request.column_dimensions:
            new_column = self._try_encode_segment_column(dimension, batch.columns[dimension.column])
            if new_column is None:
                continue
            label_counts = [len(column.labels) for column in (*columns, new_column)]
            cell_count = len(partitions.distinct_indices) * math.prod(label_counts)
            # Single-valued columns add no cells, but each adds an axis to an array, which can have at most 64.
            is_full = cell_count * _MIN_ROWS_PER_CELL > batch.row_count or len(columns) == limits.MAX_SEGMENT_COLUMNS
            if columns and is_full:
                yield self._build_grouping(partitions, columns, contributes_to_overall=is_first_grouping)
                columns = []
                is_first_grouping = False
            columns.append(new_column)
        yield self._build_grouping(partitions, columns, contributes_to_overall=is_first_grouping)

    def _build_grouping(
        self,
        partitions: _PartitionCodes,
        segment_columns: list[EncodedSegmentColumn],
        *,
        contributes_to_overall: bool,
    ) -> _RowGrouping:
        """Assign the rows to cells, with one cell for each combination of a partition and the columns' labels."""
        cell_indices = partitions.codes
        for column in segment_columns:
            cell_indices = column.codes if cell_indices is None else cell_indices * len(column.labels) + column.codes

        grid_shape = [len(partitions.distinct_indices), *(len(column.labels) for column in segment_columns)]
        partition_codes, *segment_codes = np.indices(grid_shape).reshape(len(grid_shape), -1)
        cell_segment_columns = [
            EncodedSegmentColumn(column.labels, codes)
            for column, codes in zip(segment_columns, segment_codes, strict=True)
        ]
        cell_partition_indices = np.array(partitions.distinct_indices)[partition_codes]
        cells = self.accumulator.build_cell_mapping(
            cell_partition_indices, cell_segment_columns, contributes_to_overall=contributes_to_overall
        )
        return _RowGrouping(cells, cell_indices)

    def _try_encode_segment_column(
        self, dimension: ColumnDimension, values: pa.Array | DataError
    ) -> EncodedSegmentColumn | None:
        """Encode a column dimension. If it is unreadable or has too many values, record an error and return None."""
        if isinstance(values, DataError):
            self.accumulator.record_segment_error(dimension, values.message)
        if dimension.column in self.accumulator.segment_errors:
            return None
        try:
            column = encode_segment_column(dimension, values)
        except (DataError, pa.ArrowException) as error:
            self.accumulator.record_segment_error(dimension, _describe_column_error(dimension.column, error))
            return None
        seen_labels = self._segment_labels_by_column[dimension.column]
        if column is not None:
            seen_labels.update(column.labels)
        if column is None or len(seen_labels) > dimension.max_value_count:
            self.accumulator.record_segment_error(dimension)
            return None
        return column

    def _count_numbers(
        self, spec: HistogramSpec, bins: NumericBins, numbers: FloatArray, groupings: Sequence[_RowGrouping]
    ) -> None:
        is_single_cell = groupings[0].cell_indices is None
        bin_indices = None if is_single_cell else bins.assign_number_bins(numbers)
        summands = bins.zero_irregular_values(numbers) if spec.is_summed else None
        for grouping in groupings:
            if bin_indices is None:
                bin_counts = bins.count_numbers(numbers)[np.newaxis]
            else:
                bin_counts = grouping.count_codes(bins.bin_count, bin_indices)
            value_sums = None if summands is None else grouping.sum_numbers(summands)
            self.accumulator.add_bin_counts(spec, grouping.cells, bin_counts, value_sums)

    def _count_bin_indices(
        self,
        spec: HistogramSpec,
        values: pa.Array,
        batch: RowBatch,
        groupings: Sequence[_RowGrouping],
        weights: FloatArray | None,
    ) -> None:
        """Count the rows, and sum the PDs and `weights`, by bin index. With `weights`, `value_sums` is weighted."""
        bins = spec.bins
        bin_indices = assign_bins(values, bins)
        summands_by_name: dict[BinSumName, FloatArray] = {}
        if spec.pd_column:
            summands_by_name["pd_sums"] = _extract_probabilities(require_array(batch.columns[spec.pd_column]))
        if weights is not None:
            summands_by_name["weight_sums"] = weights
            summands_by_name["squared_weight_sums"] = weights**2
        numbers = None
        if spec.is_summed and isinstance(bins, NumericBins):
            numbers = bins.zero_irregular_values(extract_regular_numbers(values, bins))
            if weights is not None:
                numbers = weights * numbers
        for grouping in groupings:
            flat_indices = grouping.flatten_codes(bins.bin_count, bin_indices).astype(np.intp, copy=False)
            bin_counts = grouping.count_flat_indices(bins.bin_count, flat_indices)
            bin_sums = {
                name: grouping.count_flat_indices(bins.bin_count, flat_indices, summands)
                for name, summands in summands_by_name.items()
            }
            value_sums = None if numbers is None else grouping.sum_numbers(numbers)
            self.accumulator.add_bin_counts(spec, grouping.cells, bin_counts, value_sums, bin_sums)

    def _count_distinct_values(self, spec: HistogramSpec, values: pa.Array, groupings: Sequence[_RowGrouping]) -> None:
        distinct_values, codes = factorize_values(values)
        value_count = len(distinct_values)
        # Reject an identifier column before its values are normalized individually. The accumulator applies the
        # exact limit.
        max_value_count = 3 * limits.MAX_CATEGORIES
        if value_count > max_value_count and not isinstance(spec.bins, NumericBins):
            is_single_partition = len(set(groupings[0].cells.partition_indices)) == 1
            if is_single_partition and np.count_nonzero(np.bincount(codes)) > max_value_count:
                raise DataError("count.too_many_values", column=spec.column, limit=limits.MAX_CATEGORIES)

        distinct_texts = to_string_array(distinct_values)
        for grouping in groupings:
            # A pair key is `cell_index * value_count + code`. Use a dense table if it has at most one item per row.
            if len(grouping.cells) * value_count <= len(codes):
                dense_counts = grouping.count_codes(value_count, codes).ravel()
                pair_keys = np.flatnonzero(dense_counts)
                row_counts = dense_counts[pair_keys]
            else:
                row_keys = codes if grouping.cell_indices is None else grouping.cell_indices * value_count + codes
                pair_keys, row_counts = np.unique(row_keys, return_counts=True)
            cell_indices, pair_codes = np.divmod(pair_keys.astype(np.intp), value_count)
            self.accumulator.add_value_counts(
                spec, grouping.cells, distinct_texts, cell_indices, pair_codes, row_counts
            )
