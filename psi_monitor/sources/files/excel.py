"""Reads the table in a workbook, which is loaded into memory in full."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from psi_monitor import limits
from psi_monitor.config.schema import FileOptions
from psi_monitor.domain.values import normalize_category, to_string_array
from psi_monitor.errors import DataError, format_suggestion
from psi_monitor.sources import normalize_column_name
from psi_monitor.sources.files.header import resolve_header_index
from psi_monitor.sources.files.layout import (
    HEAD_ROW_COUNT,
    DecimalSeparatorNormalizer,
    count_matching_names,
    filter_data_rows,
    find_first_data_row,
    find_table_column_indices,
)
from psi_monitor.sources.files.table import ColumnsByIndex, PushdownFilter, log_read, select_columns_to_read
from psi_monitor.sources.files.workbook_metadata import (
    uses_1904_dates,
    validate_no_ods_merged_rows,
    validate_sheet_range,
)

# The difference between the epochs of Excel's 1900 and 1904 date systems.
_DATE_SYSTEM_OFFSET_DAYS = 1462
_MAX_DECIMAL_SAMPLE_ROW_COUNT = 10_000
# calamine's format: the zero-based row and column of the first cell and of the last.
_CellRange = tuple[tuple[int, int], tuple[int, int]]


@dataclass(frozen=True)
class _Worksheet:
    """A loaded sheet and the ranges of its merged cells."""

    calamine_sheet: Any
    merged_ranges: list[_CellRange]

    @property
    def first_row_number(self) -> int:
        """The one-based number of the first non-empty row."""
        return int(self.calamine_sheet.start[0]) + 1

    def read_rows(self, row_limit: int | None = None) -> list[list[Any]]:
        """Return the rows, with each merged value repeated down its first column.

        A value is not repeated across columns, because that would make a merged title look like a header.
        """
        rows: list[list[Any]] = self.calamine_sheet.to_python(nrows=row_limit)
        row_offset, column_offset = self.calamine_sheet.start or (0, 0)
        for (first_row, first_column), (last_row, _) in self.merged_ranges:
            row_index = first_row - row_offset
            column_index = first_column - column_offset
            if not (0 <= row_index < len(rows) and 0 <= column_index < self.calamine_sheet.width):
                continue
            value = rows[row_index][column_index]
            for row in rows[row_index + 1 : last_row - row_offset + 1]:
                row[column_index] = value
        return rows

    def read_text_rows(self, row_limit: int) -> list[list[str]]:
        return [list(map(normalize_category, row)) for row in self.read_rows(row_limit)]


class ExcelFile:
    def __init__(self, path: Path, options: FileOptions, expected_names: Collection[str]) -> None:
        if path.stat().st_size > limits.MAX_EXCEL_BYTES:
            raise DataError("file.workbook_too_large", file_name=path.name, max_bytes=limits.MAX_EXCEL_BYTES)
        self.path = path
        sheets = _load_sheets(path, options.sheet)
        head_row_count = HEAD_ROW_COUNT + (options.header_row or 0)
        head_rows_by_sheet = {name: sheet.read_text_rows(head_row_count) for name, sheet in sheets.items()}
        sheet_name = self._select_sheet(head_rows_by_sheet, expected_names)
        self._sheet = sheets[sheet_name]

        head_rows = head_rows_by_sheet[sheet_name]
        row_numbers = range(self._sheet.first_row_number, self._sheet.first_row_number + len(head_rows))
        header_index = resolve_header_index(path.name, head_rows, row_numbers, options.header_row, expected_names)
        self.column_names = head_rows[header_index]
        self._uses_1904_dates = uses_1904_dates(path)
        self._first_data_index = find_first_data_row(head_rows, header_index)
        self._decimal_separator = options.decimal
        first_non_empty_row: list[str] = next(filter(any, head_rows[self._first_data_index :]), [])
        self._table_indices = find_table_column_indices(self.column_names, first_non_empty_row)

    def _select_sheet(self, head_rows_by_sheet: dict[str, list[list[str]]], expected_names: Collection[str]) -> str:
        """Return the name of the non-empty sheet with the highest score. Raise DataError on a tie."""
        normalized_names = set(map(normalize_column_name, expected_names))
        scores = {
            name: _score_sheet(head_rows, normalized_names)
            for name, head_rows in head_rows_by_sheet.items()
            if any(map(any, head_rows))
        }
        if not scores:
            raise DataError("file.empty", file_name=self.path.name)
        best_score = max(scores.values())
        best_names = [name for name, score in scores.items() if score == best_score]
        if len(best_names) > 1:
            raise DataError("file.ambiguous_sheet", file_name=self.path.name, sheet_names=", ".join(best_names))
        return best_names[0]

    @log_read
    def iter_batches(
        self, column_indices: Sequence[int], pushdown_filter: PushdownFilter | None = None
    ) -> Iterator[ColumnsByIndex]:
        rows = self._sheet.read_rows()[self._first_data_index :]
        read_indices = select_columns_to_read(self._table_indices, column_indices)
        columns = [_convert_cells_to_array([row[index] for row in rows]) for index in read_indices]
        names = [self.column_names[index] for index in read_indices]
        sample_columns = [column[:_MAX_DECIMAL_SAMPLE_ROW_COUNT] for column in columns]
        normalizer = DecimalSeparatorNormalizer(sample_columns, names, self._decimal_separator, default_separator=None)
        for batch in filter_data_rows([pa.record_batch(columns, names=names)], names):
            yield {
                column_index: normalizer.normalize_column(batch_index, batch.column(batch_index), self.path.name)
                for batch_index, column_index in enumerate(read_indices)
            }

    def convert_day_numbers(self, values: pa.Array, date_format: str | None) -> pa.Array:
        """Return a date column with its serial numbers in the 1900 date system, which `DateParser` assumes."""
        if not self._uses_1904_dates or date_format not in (None, "excel"):
            return values
        return pa.array(map(_convert_1904_serial_number, to_string_array(values).to_pylist()), pa.string())


def _load_sheets(path: Path, sheet_name: str | None) -> dict[str, _Worksheet]:
    """Load the sheet `sheet_name`, or all visible sheets if it is not set."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as workbook:
            if not sheet_name:
                names = [sheet.name for sheet in workbook.sheets_metadata if str(sheet.visible).endswith(".Visible")]
            elif sheet_name in workbook.sheet_names:
                names = [sheet_name]
            else:
                hint = format_suggestion(sheet_name, workbook.sheet_names)
                raise DataError("file.sheet_not_found", file_name=path.name, sheet_name=sheet_name, hint=hint)
            return {name: _load_sheet(path, workbook, name) for name in names}
    except CalamineError as error:
        raise DataError("file.invalid_workbook", file_name=path.name, cause=error) from None


def _load_sheet(path: Path, workbook: Any, sheet_name: str) -> _Worksheet:
    from python_calamine import MergedCellsNotSupported

    validate_sheet_range(path, sheet_name)
    try:
        sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=True)
    except MergedCellsNotSupported:
        validate_no_ods_merged_rows(path)
        return _Worksheet(workbook.get_sheet_by_name(sheet_name, load_merged_cells=False), merged_ranges=[])
    return _Worksheet(sheet, sheet.merged_cell_ranges)


def _score_sheet(head_rows: list[list[str]], normalized_names: set[str]) -> tuple[int, bool]:
    """Return a sort key: the highest count of `normalized_names` in one row, then whether the sheet has a table."""
    matching_name_count = max(count_matching_names(row, normalized_names) for row in head_rows)
    multi_cell_rows = [row for row in head_rows if sum(map(bool, row)) > 1]
    has_table = len(multi_cell_rows) > 1
    return matching_name_count, has_table


def _convert_1904_serial_number(text: str | None) -> str | None:
    match = re.fullmatch(r"(\d{5})(\.\d*)?", text or "", re.ASCII)
    if not match:
        return text
    return str(int(match[1]) + _DATE_SYSTEM_OFFSET_DAYS)


def _convert_cells_to_array(cells: list[Any]) -> pa.Array:
    """Return a float array if every non-empty cell is a number, else a string array."""
    cells = [None if cell == "" else cell for cell in cells]
    if set(map(type, cells)) <= {float, int, type(None)}:
        return pa.array(cells, pa.float64())
    return pa.array([None if cell is None else _format_cell(cell) for cell in cells], pa.string())


def _format_cell(cell: object) -> str:
    if isinstance(cell, str) and "." in cell:
        # `normalize_category` would shorten the text 46.460 to 46.46, which implies a decimal point where the dot may
        # be a thousands separator.
        return cell.strip()
    if _resembles_grouped_integer(cell):
        # The exponent prevents the number 1.234 from being parsed as 1234 with a thousands separator.
        return f"{cell:.16e}"
    return normalize_category(cell)


def _resembles_grouped_integer(cell: object) -> bool:
    """Return whether `cell` is a float with one to three integer digits and exactly three decimals."""
    return isinstance(cell, float) and 1 <= abs(cell) < 1000 and repr(cell)[-4:-3] == "."
