"""Sums the partial counts of the SQL and NumPy counters, and validates that each row is in exactly one bin.

A *partition* is one stratum of one period, and its index is `period_index * stratum_count + stratum_index`. A *cell* is
a group of rows that have the same partition and the same values in some segment columns. A *slot* is one segment (or
the overall population) in one partition. The counters count by cell, and the accumulator sums cells to slots.
In this module, *segment* also covers each value of a `ValueDimension`.
"""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, repeat
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from psi_monitor import limits
from psi_monitor.counting.labels import LabelMapper
from psi_monitor.counting.request import (
    ColumnDimension,
    CountRequest,
)
from psi_monitor.counting.results import CountResult, LabelSummary
from psi_monitor.domain.bins import CategoricalBins, IntArray, NumericBins
from psi_monitor.domain.counts import MIN_DISCLOSURE_ROW_COUNT, Counts, Histogram, HistogramRole, HistogramSpec
from psi_monitor.domain.segments import Segment
from psi_monitor.domain.values import FloatArray, normalize_category
from psi_monitor.errors import DataError, ErrorMessage

_MAX_TOP_UNSEEN_VALUES = 5
_MAX_UNSEEN_VALUE_CHARACTERS = 40
_ROW_COUNTS_KEY = "row_counts"

# The fields of `Histogram` that hold a sum for each bin.
type BinSumName = Literal["pd_sums", "weight_sums", "squared_weight_sums"]
type _HistogramsByRoleAndVariable = dict[tuple[HistogramRole, str], Histogram]


@dataclass(frozen=True)
class EncodedSegmentColumn:
    """A dictionary-encoded segment column. `codes` has an index into `labels` for each row or cell."""

    labels: Sequence[Segment]
    codes: IntArray


@dataclass(frozen=True)
class CellMapping:
    """The mapping from cells to slots. A cell can contribute to several slots.

    `partition_indices` has one item for each cell. `cell_indices` lists the cells grouped by slot: the cells of
    slot `slot_indices[i]` start at `slot_offsets[i]`.
    """

    partition_indices: IntArray
    contributes_to_overall: bool
    slot_indices: IntArray
    slot_offsets: IntArray
    cell_indices: IntArray

    def __len__(self) -> int:
        return len(self.partition_indices)


class HistogramAccumulator:
    """Thread-safe running sums for `request`, in arrays with one row for each slot."""

    def __init__(self, request: CountRequest) -> None:
        self.request = request
        self._requested_specs_by_merged_spec = _merge_specs_by_column(request)
        self.histogram_specs = list(self._requested_specs_by_merged_spec)
        self._stratum_count = request.stratum_count
        self._partition_count = request.period_count * request.stratum_count
        # The next two are keyed by period index. They are empty unless the request has `key_column` or `closing_days`.
        self.distinct_key_counts: dict[int, int] = {}
        self._closing_row_counts: Counter[int] = Counter()
        self.key_error: str | None = None
        self.segment_errors: dict[str, str] = {}
        self._index_by_segment: dict[Segment | None, int] = {None: 0}
        self._running_sums: dict[object, NDArray[Any]] = {}
        self._unseen_value_counts: defaultdict[tuple[HistogramSpec, int], Counter[str]] = defaultdict(Counter)
        self._partition_errors: dict[HistogramSpec, dict[int, str]] = {spec: {} for spec in self.histogram_specs}
        self._bin_index_caches: dict[HistogramSpec, dict[str | None, int]] = {spec: {} for spec in self.histogram_specs}
        self._lock = threading.RLock()

    @property
    def has_rows(self) -> bool:
        return bool(np.any(self._running_sums.get(_ROW_COUNTS_KEY, 0)))

    def get_partition_indices(self, period_indices: range) -> range:
        return range(period_indices.start * self._stratum_count, period_indices.stop * self._stratum_count)

    def build_cell_mapping(
        self,
        partition_indices: IntArray,
        segment_columns: Sequence[EncodedSegmentColumn],
        *,
        contributes_to_overall: bool,
    ) -> CellMapping:
        """Map cells to slots. `partition_indices` and each column's `codes` have one item for each cell."""
        cell_count = len(partition_indices)
        with self._lock:
            segment_indices = [self._register_segments(column.labels)[column.codes] for column in segment_columns]
        if contributes_to_overall:
            segment_indices.append(np.zeros(cell_count, dtype=int))
        slot_indices = np.concatenate(
            [indices * self._partition_count + partition_indices for indices in segment_indices]
        )
        sort_order = np.argsort(slot_indices, kind="stable")
        distinct_slot_indices, slot_offsets = np.unique(slot_indices[sort_order], return_index=True)
        # `slot_indices` concatenates blocks of `cell_count` items, so the remainder is the cell index.
        cell_indices = sort_order % max(cell_count, 1)
        return CellMapping(partition_indices, contributes_to_overall, distinct_slot_indices, slot_offsets, cell_indices)

    def add_row_counts(self, cells: CellMapping, row_counts: IntArray) -> None:
        self._add_cell_values(_ROW_COUNTS_KEY, cells, row_counts)

    def add_closing_row_count(self, period_index: int, row_count: int) -> None:
        with self._lock:
            self._closing_row_counts[period_index] += row_count

    def add_bin_counts(
        self,
        spec: HistogramSpec,
        cells: CellMapping,
        bin_counts: IntArray,
        value_sums: FloatArray | None = None,
        bin_sums: Mapping[BinSumName, FloatArray] | None = None,
    ) -> None:
        """Add counts and sums from arrays that have one row for each cell."""
        self._add_cell_values(spec, cells, bin_counts)
        for name, sums in (bin_sums or {}).items():
            self._add_cell_values((spec, name), cells, sums)
        if value_sums is not None:
            self._add_cell_values((spec, "value_sums"), cells, value_sums)

    def add_value_counts(
        self,
        spec: HistogramSpec,
        cells: CellMapping,
        distinct_texts: pa.Array,
        cell_indices: IntArray,
        codes: IntArray,
        row_counts: IntArray,
    ) -> None:
        """Bin and add value counts: `row_counts[i]` rows of cell `cell_indices[i]` hold `distinct_texts[codes[i]]`."""
        bins = spec.bins
        bin_indices, numbers = self._assign_text_bins(spec, distinct_texts)
        flat_indices = cell_indices * bins.bin_count + bin_indices[codes]
        flat_counts = np.bincount(flat_indices, row_counts, len(cells) * bins.bin_count)
        value_sums = None
        if spec.is_summed and numbers is not None:
            is_summable = (bin_indices < bins.regular_bin_count) & np.isfinite(numbers)
            summands = np.where(is_summable, numbers, 0.0)
            value_sums = np.bincount(cell_indices, summands[codes] * row_counts, len(cells)).astype(float)
        self.add_bin_counts(spec, cells, flat_counts.astype(np.int64).reshape(-1, bins.bin_count), value_sums)

        if not cells.contributes_to_overall:
            return
        is_unseen = bin_indices[codes] == bins.unseen_bin_index
        if is_unseen.any():
            self._add_unseen_values(
                spec,
                cells.partition_indices[cell_indices[is_unseen]],
                distinct_texts.take(codes[is_unseen]),
                row_counts[is_unseen],
            )

    def record_error(self, spec: HistogramSpec, partition_indices: Iterable[int], message: str) -> None:
        """Mark `spec` as failed in the partitions. Only the first message of each partition is stored."""
        for partition_index in partition_indices:
            self._partition_errors[spec].setdefault(partition_index, message)

    def has_failed(self, spec: HistogramSpec, partition_indices: Iterable[int]) -> bool:
        """Return whether `spec` has an error in all of the partitions."""
        return all(partition_index in self._partition_errors[spec] for partition_index in partition_indices)

    def record_segment_error(self, dimension: ColumnDimension, message: str | None = None) -> None:
        """Mark a column dimension as failed. The default message reports too many distinct values."""
        if not message:
            message = ErrorMessage(
                "count.too_many_segment_values", column=dimension.column, limit=dimension.max_value_count
            )
        self.segment_errors[dimension.column] = message

    def build_results(
        self, label_mapper: LabelMapper | None = None, undated_row_count: int = 0, sql_statements: Sequence[str] = ()
    ) -> list[CountResult]:
        """Build one result for each period. If the rows were classified by outcome, pass their `label_mapper`."""
        segment_labels = self._list_segment_labels()
        results = []
        for period_index in range(self.request.period_count):
            partition_indices = self.get_partition_indices(range(period_index, period_index + 1))
            counts = replace(
                self._build_counts(partition_indices, segment_labels),
                distinct_key_count=self.distinct_key_counts.get(period_index),
                closing_row_count=self._closing_row_counts.get(period_index),
            )
            counts_by_stratum = [counts]
            if self.request.stratum_dimension:
                counts_by_stratum = [
                    self._build_counts(range(index, index + 1), segment_labels) for index in partition_indices
                ]
            contribution_errors = tuple(
                message for spec, message in self._iter_errors(partition_indices) if spec.role == "contribution"
            )
            result = CountResult(
                counts,
                contribution_errors,
                undated_row_count,
                tuple(sql_statements),
                self.key_error,
                counts_by_stratum=counts_by_stratum,
                labels=label_mapper.build_summary(period_index) if label_mapper else LabelSummary(),
            )
            results.append(result)
        return results

    def _list_segment_labels(self) -> list[Segment]:
        """Return the sorted labels of the column dimensions that have not failed."""
        failed_columns = {
            dimension.segment_column
            for dimension in self.request.column_dimensions
            if dimension.column in self.segment_errors
        }
        return sorted(segment for segment in self._index_by_segment if segment and segment.column not in failed_columns)

    def _register_segments(self, labels: Sequence[Segment]) -> IntArray:
        """Return the segment index of each label, allocating one if it is new. The caller must hold `_lock`."""
        indices = [self._index_by_segment.setdefault(label, len(self._index_by_segment)) for label in labels]
        return np.array(indices, dtype=int)

    def _assign_text_bins(self, spec: HistogramSpec, texts: pa.Array) -> tuple[IntArray, FloatArray | None]:
        """Return the bin index of each text and, for numeric bins, its parsed number.

        Salted bins hash each value, so their results are cached across batches. The cache is here and not in the
        bins because bins are pickled.
        """
        bins = spec.bins
        if not (isinstance(bins, CategoricalBins) and bins.salt):
            return bins.assign_text_bins(texts)
        cache = self._bin_index_caches[spec]
        values = texts.to_pylist()
        bin_indices = np.fromiter(map(cache.get, values, repeat(-1)), np.intp, len(values))
        uncached_indices = np.flatnonzero(bin_indices < 0)
        uncached_texts = texts.take(uncached_indices)
        bin_indices[uncached_indices] = bins.assign_text_bins(uncached_texts)[0]
        if len(cache) < limits.MAX_CATEGORIES:
            cache.update(zip(uncached_texts.to_pylist(), bin_indices[uncached_indices].tolist(), strict=True))
        return bin_indices, None

    def _add_cell_values(self, key: object, cells: CellMapping, cell_values: NDArray[Any]) -> None:
        if len(cells) == 0:
            return
        slot_values = np.add.reduceat(cell_values[cells.cell_indices], cells.slot_offsets)
        with self._lock:
            running_sums = self._get_running_sums(key, cell_values.shape[1:], cell_values.dtype)
            running_sums[cells.slot_indices] += slot_values

    def _get_running_sums(self, key: object, row_shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        """Return the sums stored under `key`, extended with zeros to cover every registered segment."""
        slot_count = len(self._index_by_segment) * self._partition_count
        sums = self._running_sums.get(key)
        if sums is None:
            sums = np.zeros((slot_count, *row_shape), dtype=dtype)
        elif len(sums) < slot_count:
            padding = np.zeros((slot_count - len(sums), *row_shape), dtype=dtype)
            sums = np.concatenate([sums, padding])
        self._running_sums[key] = sums
        return sums

    def _add_unseen_values(
        self, spec: HistogramSpec, partition_indices: IntArray, texts: pa.Array, row_counts: IntArray
    ) -> None:
        values = map(normalize_category, texts.to_pylist())
        entries = zip(partition_indices.tolist(), values, row_counts.tolist(), strict=True)
        with self._lock:
            for partition_index, value, row_count in entries:
                if partition_index in self._partition_errors[spec]:
                    continue
                value_counts = self._unseen_value_counts[spec, partition_index]
                value_counts[value] += row_count
                if len(value_counts) > limits.MAX_CATEGORIES:
                    message = ErrorMessage("count.too_many_values", column=spec.column, limit=limits.MAX_CATEGORIES)
                    self.record_error(spec, [partition_index], message)
                    value_counts.clear()

    def _find_error(self, merged_spec: HistogramSpec, partition_indices: range) -> str | None:
        errors = self._partition_errors[merged_spec]
        return next((errors[index] for index in partition_indices if index in errors), None)

    def _iter_errors(self, partition_indices: range) -> Iterator[tuple[HistogramSpec, str]]:
        """Yield each requested spec that failed in any of the partitions, with its message."""
        for merged_spec, requested_specs in self._requested_specs_by_merged_spec.items():
            if message := self._find_error(merged_spec, partition_indices):
                yield from zip(requested_specs, repeat(message))

    def _build_counts(self, partition_indices: range, segment_labels: Sequence[Segment]) -> Counts:
        """Build the total counts of the partitions, which belong to one period."""
        # The overall population comes first and is always included. Segments with no rows are omitted.
        all_segments = (None, *segment_labels)
        segment_indices = np.array([self._index_by_segment[segment] for segment in all_segments])
        slot_indices = np.add.outer(segment_indices * self._partition_count, partition_indices)
        row_counts = self._sum_slots(_ROW_COUNTS_KEY, slot_indices, (), np.int64)
        is_included = row_counts > 0
        is_included[0] = True
        slot_indices = slot_indices[is_included]
        row_counts = row_counts[is_included]

        histograms: _HistogramsByRoleAndVariable = {}
        for merged_spec, requested_specs in self._requested_specs_by_merged_spec.items():
            if self._find_error(merged_spec, partition_indices):
                continue
            merged_histogram = self._build_histogram(merged_spec, partition_indices, slot_indices)
            self._validate_bin_counts(merged_spec, partition_indices, merged_histogram.counts, row_counts)
            if row_counts[0]:
                for spec in requested_specs:
                    histograms |= _derive_histograms(self.request, spec, merged_spec, merged_histogram)
        variable_errors = {
            spec.variable: message
            for spec, message in self._iter_errors(partition_indices)
            if spec.role not in ("contribution", "first")
        }
        row_count_by_segment = dict(zip(compress(all_segments, is_included), row_counts.tolist(), strict=True))
        return Counts(row_count_by_segment, histograms, self.segment_errors | variable_errors)

    def _sum_slots(
        self, key: object, slot_indices: IntArray, row_shape: tuple[int, ...], dtype: DTypeLike
    ) -> NDArray[Any]:
        """Return the sums under `key` by segment. `slot_indices` is indexed by segment and partition."""
        running_sums = self._get_running_sums(key, row_shape, dtype)
        if slot_indices.shape[1] == 1:
            return np.asarray(running_sums[slot_indices[:, 0]])
        return np.asarray(running_sums[slot_indices].sum(axis=1))

    def _build_histogram(self, spec: HistogramSpec, partition_indices: range, slot_indices: IntArray) -> Histogram:
        row_shape = (spec.bins.bin_count,)

        def get_bin_sums(name: BinSumName) -> FloatArray:
            return self._sum_slots((spec, name), slot_indices, row_shape, float)

        value_sums = None
        if spec.is_summed:
            value_sums = self._sum_slots((spec, "value_sums"), slot_indices, (), float)
            value_sums = np.where(np.isfinite(value_sums), value_sums, np.nan)
        unseen_value_counts: Counter[str] = Counter()
        for partition_index in partition_indices:
            unseen_value_counts.update(self._unseen_value_counts.get((spec, partition_index)))
        is_weighted = self.request.weight_column is not None
        return Histogram(
            self._sum_slots(spec, slot_indices, row_shape, np.int64),
            value_sums,
            _select_top_values(unseen_value_counts),
            pd_sums=get_bin_sums("pd_sums") if spec.pd_column else None,
            weight_sums=get_bin_sums("weight_sums") if is_weighted else None,
            squared_weight_sums=get_bin_sums("squared_weight_sums") if is_weighted else None,
        )

    def _validate_bin_counts(
        self, spec: HistogramSpec, partition_indices: range, bin_counts: IntArray, row_counts: IntArray
    ) -> None:
        if (bin_counts.sum(axis=1) == row_counts).all() and bin_counts.min() >= 0:
            return
        parameters = {"column": spec.column, "binned_count": bin_counts[0].sum(), "row_count": row_counts[0]}
        if self.request.is_pooled or not self.request.periods:
            raise DataError("count.sample_row_count_mismatch", **parameters)
        period = self.request.periods[partition_indices.start // self._stratum_count]
        raise DataError("count.period_row_count_mismatch", period=period, **parameters)


def _merge_specs_by_column(request: CountRequest) -> dict[HistogramSpec, list[HistogramSpec]]:
    """Merge the numeric specs of a column whose bins differ only in their edges, so that the column is counted once.

    Return the requested specs by merged spec.
    """
    spec_groups: defaultdict[object, list[HistogramSpec]] = defaultdict(list)
    for spec in request.histograms:
        if isinstance(spec.bins, NumericBins) and not request.is_counted_by_bin_index(spec):
            spec_groups[spec.column, replace(spec.bins, edges=())].append(spec)
        else:
            spec_groups[spec].append(spec)
    return {_merge_specs(group): group for group in spec_groups.values()}


def _merge_specs(specs: Sequence[HistogramSpec]) -> HistogramSpec:
    """Return a spec whose bins have the union of the edges of `specs`."""
    first_spec = specs[0]
    if not isinstance(first_spec.bins, NumericBins):
        return first_spec
    edges = {edge for spec in specs if isinstance(spec.bins, NumericBins) for edge in spec.bins.edges}
    merged_bins = replace(first_spec.bins, edges=tuple(sorted(edges)))
    return replace(first_spec, bins=merged_bins, is_summed=any(spec.is_summed for spec in specs))


def _derive_histograms(
    request: CountRequest, spec: HistogramSpec, merged_spec: HistogramSpec, merged_histogram: Histogram
) -> _HistogramsByRoleAndVariable:
    """Derive the histograms that `spec` requests from the histogram of `merged_spec`."""
    key = (spec.role, spec.variable)
    bins = spec.bins
    merged_bins = merged_spec.bins
    is_counted_by_bin_index = request.is_counted_by_bin_index(spec)
    if not is_counted_by_bin_index and isinstance(bins, NumericBins) and isinstance(merged_bins, NumericBins):
        # Each of `bins` is the sum of consecutive merged bins. These are the indices at which each sum starts.
        start_indices = [
            0,
            *(merged_bins.edges.index(edge) + 1 for edge in bins.edges),
            *range(merged_bins.regular_bin_count, merged_bins.bin_count),
        ]
        bin_counts = np.add.reduceat(merged_histogram.counts, start_indices, axis=1)
        value_sums = merged_histogram.sums if spec.is_summed else None
        return {key: Histogram(bin_counts, value_sums, merged_histogram.top_unseen_values)}

    histograms = {key: merged_histogram}
    if isinstance(bins, CategoricalBins) and bins.is_open_ended:
        # Open-ended bins count unseen values in the last regular bin. The "unseen" histogram has their row count.
        bin_counts = merged_histogram.counts
        unseen_counts = bin_counts[:, bins.unseen_bin_index].copy()
        bin_counts[:, bins.regular_bin_count - 1] += unseen_counts
        bin_counts[:, bins.unseen_bin_index] = 0
        if spec.role == "bins" and not is_counted_by_bin_index:
            seen_counts = bin_counts.sum(axis=1) - unseen_counts
            histograms["unseen", spec.variable] = Histogram(np.column_stack([seen_counts, unseen_counts]))
    return histograms


def _select_top_values(value_counts: Counter[str]) -> tuple[tuple[str, int], ...]:
    """Return the most frequent values and their row counts, omitting those below the disclosure threshold."""
    disclosable_values = [value for value, row_count in value_counts.items() if row_count >= MIN_DISCLOSURE_ROW_COUNT]
    disclosable_values.sort(key=lambda value: (-value_counts[value], value))
    return tuple((_truncate_value(value), value_counts[value]) for value in disclosable_values[:_MAX_TOP_UNSEEN_VALUES])


def _truncate_value(value: str) -> str:
    if len(value) <= _MAX_UNSEEN_VALUE_CHARACTERS:
        return value
    return f"{value[: _MAX_UNSEEN_VALUE_CHARACTERS - 1]}…"
