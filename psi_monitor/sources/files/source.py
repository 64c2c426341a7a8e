"""Implements `RowSource` for a file or a glob of files."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from psi_monitor.config.schema import FileOptions
from psi_monitor.counting.accumulator import HistogramAccumulator
from psi_monitor.counting.batches import RowBatch, require_array
from psi_monitor.counting.labels import OutcomeDefinition
from psi_monitor.counting.numpy_counter import NumpyCounter
from psi_monitor.counting.request import (
    CountRequest,
)
from psi_monitor.counting.results import CountResult
from psi_monitor.counting.spill_buffer import SpillBuffer
from psi_monitor.domain.bins import IntArray
from psi_monitor.domain.counts import HistogramSpec
from psi_monitor.domain.periods import Period
from psi_monitor.domain.values import BoolArray
from psi_monitor.errors import DataError
from psi_monitor.sources import ColumnResolver, RowSample
from psi_monitor.sources.dates import UNDATED, DateOptions, DateParser
from psi_monitor.sources.files.excel import ExcelFile
from psi_monitor.sources.files.formats import open_table
from psi_monitor.sources.files.globbing import find_files
from psi_monitor.sources.files.index import FileIndex, FileIndexEntry, get_file_fingerprint
from psi_monitor.sources.files.labels import FileLabelReader
from psi_monitor.sources.files.parquet import ParquetFile
from psi_monitor.sources.files.table import ColumnsByIndex, PushdownFilter, TableFile
from psi_monitor.sources.files.unique_keys import scan_unique_rows
from psi_monitor.sources.files.where import RowFilter

# A column that can't be read is represented by its error, so that the other columns can still be counted.
_ColumnsByName = dict[str, "pa.Array | DataError"]
# Each open Parquet column holds megabytes of buffers. Extra passes are cheap, because each reads different variables.
_MAX_PARQUET_COLUMNS_PER_PASS = 56


@dataclass(frozen=True)
class _ResolvedColumns:
    """The requested columns of one file, keyed by requested name and grouped by where their values come from."""

    file_indices: dict[str, int] = field(default_factory=dict)
    partition_values: dict[str, str] = field(default_factory=dict)
    errors: dict[str, DataError] = field(default_factory=dict)


class FileSource:
    """The rows of the files that `pattern` matches in `directory`.

    `expected_columns` helps to detect the sheet and the header row. `date_columns` names the columns besides
    `period_column` that are parsed as dates.
    """

    def __init__(
        self,
        directory: Path,
        pattern: str,
        options: FileOptions,
        period_column: str = "",
        where: str | None = None,
        date_options: DateOptions | None = None,
        expected_columns: Sequence[str] = (),
        date_columns: Sequence[str] = (),
    ) -> None:
        self.directory = directory
        self.name = pattern
        self.options = options
        self.where = where
        self.period_column = period_column
        self.expected_columns = expected_columns
        self._date_columns = {period_column, *date_columns}
        self._date_options = date_options or DateOptions()
        self._period_parser = DateParser(period_column, self._date_options, self._read_distinct_period_values)
        self._cached_path: Path | None = None
        self._cached_table: TableFile | None = None
        # `_scan_batches` resets the next three attributes.
        self._undated_row_count = 0
        self._parsed_date_count = 0
        # The files that contain rows of each requested period. The inner dictionaries are ordered sets.
        self._paths_by_period_index: defaultdict[int, dict[Path, None]] = defaultdict(dict)

    def list_columns(self) -> list[str]:
        """Return the column names of the last file, including its partition columns."""
        last_path = self._find_paths()[-1]
        return [name for name in self._list_file_columns(last_path) if name]

    def find_missing_columns(self, column_names: Sequence[str]) -> dict[str, list[str]]:
        """Map each of `column_names` that some files lack to the paths of those files."""
        paths_by_column = defaultdict(list)
        for path in self._find_paths():
            resolver = self._create_column_resolver(path)
            for name in column_names:
                if name not in resolver:
                    paths_by_column[name].append(self._get_relative_path(path).as_posix())
        return dict(paths_by_column)

    def list_periods(self) -> list[Period]:
        ordinals = map(self._period_parser.parse_period_ordinal, self._read_distinct_period_values())
        return self._period_parser.list_spanned_periods(ordinals)

    def count(self, request: CountRequest) -> list[CountResult]:
        accumulator = HistogramAccumulator(request)
        definition = request.outcome_definition
        label_reader = self._create_label_reader(definition) if definition else None
        for pass_index, specs in enumerate(self._plan_passes(request, accumulator.histogram_specs)):
            is_first_pass = pass_index == 0
            column_names = request.list_columns(specs)
            if is_first_pass and request.key_column:
                column_names.append(request.key_column)
            batches = self._scan_classified_rows(
                column_names, request.periods, label_reader, pool_periods=request.is_pooled
            )
            counter = NumpyCounter(accumulator, specs, should_count_rows=is_first_pass)
            counter.add_batches(chunk for batch in batches for chunk in batch.iter_chunks())

        label_mapper = label_reader.label_mapper if label_reader else None
        undated_row_count = self._undated_row_count if request.count_undated_rows else 0
        results = accumulator.build_results(label_mapper, undated_row_count)
        if request.is_pooled:
            return results
        return [
            replace(result, file_metadata=tuple(map(self._read_file_metadata, self._paths_by_period_index[index])))
            for index, result in enumerate(results)
        ]

    def fetch_rows(
        self,
        columns: Sequence[str],
        periods: Sequence[Period] | None,
        limit: int | None = None,
        outcome_definition: OutcomeDefinition | None = None,
        on_progress: Callable[[int], None] | None = None,
    ) -> RowSample:
        buffer = SpillBuffer(columns)
        # np.concatenate requires at least one array.
        day_chunks: list[IntArray] = [np.zeros(0, dtype=np.int32)]
        class_chunks: list[IntArray] = [np.zeros(0, dtype=np.int32)]
        label_reader = self._create_label_reader(outcome_definition) if outcome_definition else None
        if outcome_definition and not periods and outcome_definition.requires_row_dates:
            periods = self.list_periods()
        for batch in self._scan_classified_rows(columns, periods, label_reader, pool_periods=True):
            buffer.add_batch({name: require_array(batch.columns[name]) for name in columns}, batch.row_count)
            if periods:
                day_chunks.append(batch.require_days())
            if batch.outcome_classes is not None:
                class_chunks.append(batch.outcome_classes)
            if on_progress:
                on_progress(buffer.row_count)
            if limit and buffer.row_count >= limit:
                break
        if label_reader:
            label_reader.label_mapper.validate_labels()
        sample = RowSample(
            columns=buffer.finalize_columns(),
            row_count=buffer.row_count,
            days=np.concatenate(day_chunks) if periods else None,
            undated_row_count=self._undated_row_count,
            outcome_classes=np.concatenate(class_chunks) if label_reader else None,
            frequency=self._date_options.frequency,
        )
        return sample.with_label_counts(label_reader.label_mapper if label_reader else None)

    def iter_batches(self, columns: Sequence[str], periods: Sequence[Period] | None = None) -> Iterator[RowBatch]:
        """Iterate over the rows in `periods`, or over all rows if it is None."""
        return (chunk for batch in self._scan_batches(columns, periods) for chunk in batch.iter_chunks())

    def _plan_passes(self, request: CountRequest, specs: Sequence[HistogramSpec]) -> list[Sequence[HistogramSpec]]:
        """Split `specs` into passes over the files. An outcome request has one pass, so labels are counted once."""
        if len(specs) <= _MAX_PARQUET_COLUMNS_PER_PASS or request.outcome_definition:
            return [specs]
        if not isinstance(self._open_table(self._find_paths()[-1]), ParquetFile):
            return [specs]
        return list(batched(specs, _MAX_PARQUET_COLUMNS_PER_PASS, strict=False))

    def _scan_classified_rows(
        self,
        column_names: Sequence[str],
        periods: Sequence[Period] | None,
        label_reader: FileLabelReader | None,
        *,
        pool_periods: bool,
    ) -> Iterator[RowBatch]:
        """Scan `column_names`. With `label_reader`, deduplicate keys within each period, and classify the rows."""
        scan = partial(self._scan_batches, periods=periods)
        if not label_reader:
            yield from scan(column_names)
            return
        column_names = [*column_names, *label_reader.required_columns]
        batches = scan_unique_rows(scan, column_names, label_reader) if periods else scan(column_names)
        for batch in batches:
            counted_batch = replace(batch, period_indices=None) if pool_periods else batch
            yield replace(counted_batch, outcome_classes=label_reader.classify_rows(counted_batch))

    def _scan_batches(self, column_names: Sequence[str], periods: Sequence[Period] | None) -> Iterator[RowBatch]:
        """Yield the rows that are in `periods` and satisfy `where`, with their days since 1970."""
        row_filter = RowFilter(self.where) if self.where else None
        ordinal_range = range(periods[0].ordinal, periods[-1].ordinal + 1) if periods else None
        self._undated_row_count = 0
        self._parsed_date_count = 0
        self._paths_by_period_index.clear()
        paths = self._find_paths()
        file_index = self._load_file_index(column_names) if ordinal_range and len(paths) > 1 else None
        index_entries = {}
        for path in paths:
            fingerprint = get_file_fingerprint(path)
            entry = file_index.get_entry(path, fingerprint) if file_index else None
            if entry and ordinal_range and not any(ordinal in ordinal_range for ordinal in entry.period_ordinals):
                index_entries[path] = entry
                self._undated_row_count += entry.undated_row_count
                self._parsed_date_count += len(entry.period_ordinals)
                continue
            previous_undated_row_count = self._undated_row_count
            ordinals = yield from self._scan_file(path, column_names, ordinal_range, row_filter)
            # Skipped Parquet row groups and skipped partitions leave `ordinals` incomplete, so neither is indexed.
            if ordinals and not isinstance(self._open_table(path), ParquetFile):
                undated_row_count = self._undated_row_count - previous_undated_row_count
                index_entries[path] = FileIndexEntry(fingerprint, sorted(ordinals - {UNDATED}), undated_row_count)
        if self._undated_row_count and not self._parsed_date_count:
            raise self._period_parser.build_parse_error(self.name)
        if ordinal_range:
            self._period_parser.validate_timezone(ordinal_range)
        if file_index:
            is_cacheable = self._period_parser.is_context_independent(self._date_options)
            file_index.replace_entries(index_entries if is_cacheable else {})

    def _scan_file(
        self, path: Path, column_names: Sequence[str], ordinal_range: range | None, row_filter: RowFilter | None
    ) -> Generator[RowBatch, None, set[int]]:
        """Yield one file's matching rows with their days. Return the period ordinals of all rows that were read."""
        file_ordinals: set[int] = set()
        resolver = self._create_column_resolver(path)
        filter_columns = [name for name in row_filter.identifiers if name in resolver] if row_filter else []
        required_columns = [*column_names, *filter_columns]
        if ordinal_range:
            required_columns.append(self.period_column)
        for columns, row_count in self._read_batches(path, required_columns, ordinal_range):
            row_mask = np.ones(row_count, dtype=bool)
            # Each row's day is `distinct_days[day_codes]`, which is 0 if no periods were requested.
            distinct_days: IntArray = np.zeros(1, dtype=np.int32)
            day_codes: IntArray = np.zeros(row_count, dtype=np.int32)
            if row_filter:
                filter_values = {name: require_array(columns[name]) for name in filter_columns}
                row_mask = row_filter.compute_mask(filter_values, row_count)
            if ordinal_range:
                period_values = require_array(columns[self.period_column])
                distinct_days, day_codes = self._period_parser.parse_distinct_days(period_values)
                day_ordinals = self._period_parser.convert_days_to_ordinals(distinct_days)
                file_ordinals.update(day_ordinals.tolist())
                self._record_date_counts(day_ordinals, day_codes, row_mask)
                is_day_in_range = _is_in_range(day_ordinals, ordinal_range)
                if not is_day_in_range.all():
                    row_mask = row_mask & is_day_in_range[day_codes]
            selected_columns = {name: columns[name] for name in column_names}
            if not row_mask.all():
                selected_columns = _filter_columns(selected_columns, row_mask)
                day_codes = day_codes[row_mask]
            if not len(day_codes):
                continue
            period_indices = None
            if ordinal_range and len(ordinal_range) > 1:
                period_indices = (day_ordinals - ordinal_range.start)[day_codes]
            self._record_path(path, period_indices)
            yield RowBatch(selected_columns, len(day_codes), period_indices, distinct_days[day_codes])
        return file_ordinals

    def _record_date_counts(self, day_ordinals: IntArray, day_codes: IntArray, row_mask: BoolArray) -> None:
        """Count the undated rows within `row_mask`, and the distinct dates that were parsed."""
        is_undated = day_ordinals == UNDATED
        if is_undated.any():
            self._undated_row_count += int(np.count_nonzero(row_mask & is_undated[day_codes]))
        self._parsed_date_count += int(np.count_nonzero(~is_undated))

    def _record_path(self, path: Path, period_indices: IntArray | None) -> None:
        """Record that `path` contains rows of `period_indices`, which is None if at most one period was requested."""
        distinct_indices = [0] if period_indices is None else np.flatnonzero(np.bincount(period_indices)).tolist()
        for period_index in distinct_indices:
            self._paths_by_period_index[period_index][path] = None

    def _read_batches(
        self, path: Path, column_names: Sequence[str], ordinal_range: range | None
    ) -> Iterator[tuple[_ColumnsByName, int]]:
        """Yield each batch's columns and row count. Partitions and row groups outside `ordinal_range` are skipped."""
        table = self._open_table(path)
        resolved = self._resolve_columns(path, column_names)
        pushdown_filter = None
        if ordinal_range:
            should_read = partial(self._should_read_period_values, ordinal_range=ordinal_range)
            if self.period_column in resolved.errors:
                raise resolved.errors[self.period_column]
            if self.period_column in resolved.file_indices:
                pushdown_filter = PushdownFilter(resolved.file_indices[self.period_column], should_read)
            elif not should_read(pa.array([resolved.partition_values[self.period_column]])):
                return

        if self.period_column in column_names:
            # At least one column must be read to get the row count.
            column_indices = sorted(set(resolved.file_indices.values()) or {0})
        else:
            # Without the period column, all columns are needed to distinguish blank rows from rows with missing values.
            column_indices = list(range(len(table.column_names)))
        for batch in table.iter_batches(column_indices, pushdown_filter):
            row_count = _count_batch_rows(batch)
            columns = {name: batch[index] for name, index in resolved.file_indices.items()}
            if isinstance(table, ExcelFile):
                columns = self._convert_excel_dates(table, columns)
            if row_count:
                partitions = {name: pa.repeat(value, row_count) for name, value in resolved.partition_values.items()}
                yield {**columns, **resolved.errors, **partitions}, row_count

    def _should_read_period_values(self, period_values: pa.Array, ordinal_range: range) -> bool:
        """Return whether any of `period_values` is in `ordinal_range`, or is undated and so must be counted."""
        ordinals = self._period_parser.parse_period_ordinals(period_values)
        self._parsed_date_count += int(np.count_nonzero(ordinals != UNDATED))
        return bool(np.any(_is_in_range(ordinals, ordinal_range) | (ordinals == UNDATED)))

    def _convert_excel_dates(self, table: ExcelFile, columns: _ColumnsByName) -> _ColumnsByName:
        converted_columns = dict(columns)
        for name in self._date_columns.intersection(columns):
            values = columns[name]
            if not isinstance(values, DataError):
                converted_columns[name] = table.convert_day_numbers(values, self._date_options.format)
        return converted_columns

    def _resolve_columns(self, path: Path, column_names: Sequence[str]) -> _ResolvedColumns:
        """Look up each of `column_names` in the file, and then in the partitions of its path."""
        partitions = self._parse_partitions(path)
        file_resolver = ColumnResolver(self._open_table(path).column_names, path.name)
        partition_resolver = ColumnResolver(partitions, path.name)
        resolved = _ResolvedColumns()
        for name in column_names:
            try:
                if name in partition_resolver and name not in file_resolver:
                    partition_index = partition_resolver.get_index(name)
                    resolved.partition_values[name] = list(partitions.values())[partition_index]
                else:
                    resolved.file_indices[name] = file_resolver.get_index(name)
            except DataError as error:
                resolved.errors[name] = error
        return resolved

    def _read_distinct_period_values(self) -> set[object]:
        return self._read_distinct_values(self.period_column)

    def _read_distinct_values(self, column_name: str) -> set[object]:
        column_names = list(dict.fromkeys([self.period_column, column_name]))
        distinct_values: set[object] = set()
        for path in self._find_paths():
            for columns, _ in self._read_batches(path, column_names, None):
                distinct_values.update(pc.unique(require_array(columns[column_name])).to_pylist())
        return distinct_values

    def _create_label_reader(self, outcome_definition: OutcomeDefinition) -> FileLabelReader:
        return FileLabelReader(outcome_definition, self._date_options, self._read_distinct_values)

    def _load_file_index(self, column_names: Sequence[str]) -> FileIndex:
        date_settings = vars(self._date_options) | {"frequency": self._date_options.frequency.name}
        column_key = (self.period_column, sorted(set(column_names)), self.expected_columns)
        return FileIndex((self.directory.resolve(), self.name, self.options, self.where, date_settings, column_key))

    def _find_paths(self) -> list[Path]:
        return find_files(self.directory, self.name)

    def _open_table(self, path: Path) -> TableFile:
        """Return the reader for `path`. Only the most recently opened reader is cached."""
        if self._cached_table is None or self._cached_path != path:
            self._cached_table = open_table(path, self.options, self.expected_columns)
            self._cached_path = path
        return self._cached_table

    def _list_file_columns(self, path: Path) -> list[str]:
        return [*self._open_table(path).column_names, *self._parse_partitions(path)]

    def _create_column_resolver(self, path: Path) -> ColumnResolver:
        return ColumnResolver(self._list_file_columns(path), path.name)

    def _parse_partitions(self, path: Path) -> dict[str, str]:
        """Return the Hive partition values in the directory names of `path`, such as `month=2026-03`."""
        partitions = {}
        for directory_name in self._get_relative_path(path).parts[:-1]:
            if "=" in directory_name:
                column_name, value = unquote(directory_name).split("=", 1)
                partitions[column_name] = value.replace("__HIVE_DEFAULT_PARTITION__", "")
        return partitions

    def _get_relative_path(self, path: Path) -> Path:
        return path.relative_to(self.directory) if path.is_relative_to(self.directory) else path

    def _read_file_metadata(self, path: Path) -> dict[str, Any]:
        file_stat = path.stat()
        return {
            "file": self._get_relative_path(path).as_posix(),
            "bytes": file_stat.st_size,
            "modified": datetime.fromtimestamp(file_stat.st_mtime, UTC).isoformat(timespec="seconds"),
        }


def _count_batch_rows(batch: ColumnsByIndex) -> int:
    """Return the length of the first readable column. If there are no rows, raise the first column error, if any."""
    row_count = next((len(values) for values in batch.values() if not isinstance(values, DataError)), 0)
    if not row_count:
        for values in batch.values():
            if isinstance(values, DataError):
                raise values
    return row_count


def _filter_columns(columns: _ColumnsByName, row_mask: BoolArray) -> _ColumnsByName:
    row_indices = pa.array(np.flatnonzero(row_mask))
    return {
        name: values if isinstance(values, DataError) else values.take(row_indices) for name, values in columns.items()
    }


def _is_in_range(numbers: IntArray, bounds: range) -> BoolArray:
    return (numbers >= bounds.start) & (numbers < bounds.stop)
