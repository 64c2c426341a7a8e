"""Selects a table's header row: `header_row` if it is set, else the detected row."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa

from psi_monitor.domain.values import BoolArray, parse_numbers
from psi_monitor.errors import DataError
from psi_monitor.sources import normalize_column_name
from psi_monitor.sources.files.layout import (
    HEAD_ROW_COUNT,
    count_matching_names,
    detect_header_index,
    find_first_data_row,
)


def resolve_header_index(
    file_name: str,
    rows: Sequence[Sequence[str]],
    row_numbers: Sequence[int],
    header_row: int | None,
    expected_names: Collection[str],
) -> int:
    """Return the header's index in `rows`. `row_numbers` has each row's first line number, or its sheet row number."""
    if header_row is not None:
        if header_row not in row_numbers or not "".join(rows[row_numbers.index(header_row)]).strip():
            raise DataError("file.empty_header_row", file_name=file_name, header_row=header_row)
        return row_numbers.index(header_row)
    header_index = detect_header_index(rows[:HEAD_ROW_COUNT], expected_names)
    normalized_names = set(map(normalize_column_name, expected_names))
    # Two expected names identify the header, whatever follows it.
    if count_matching_names(rows[header_index], normalized_names) > 1:
        return header_index
    has_units_row = find_first_data_row(rows, header_index) != header_index + 1
    if not has_units_row and _has_second_header_row(rows[header_index:HEAD_ROW_COUNT]):
        header_row_number = row_numbers[header_index]
        next_row_number = row_numbers[header_index + 1]
        raise DataError(
            "file.ambiguous_header_row", file_name=file_name, first_row=header_row_number, second_row=next_row_number
        )
    return header_index


def _has_second_header_row(rows: Sequence[Sequence[str]]) -> bool:
    """Return whether `rows[1]` has no number, and has text above every numeric column. `rows[0]` is the header."""
    if len(rows) < 3 or not rows[1]:
        return False
    candidate_row = rows[1]
    column_count = len(candidate_row)
    candidate_numbers, is_candidate_missing = parse_numbers(pa.array(candidate_row, pa.string()), "points")
    if not np.isnan(candidate_numbers).all():
        return False
    # A repeated header is not evidence of a column's type.
    data_rows = [row for row in rows[2:] if len(row) == column_count and row not in rows[:2]]
    # A category value recurs in its column, whereas a column name does not.
    for column_index, cell in enumerate(candidate_row):
        if cell.strip() and any(row[column_index] == cell for row in data_rows):
            return False
    is_numeric_column = _detect_numeric_columns(data_rows, column_count)
    return bool(is_numeric_column.any() and not is_candidate_missing[is_numeric_column].any())


def _detect_numeric_columns(rows: Sequence[Sequence[str]], column_count: int) -> BoolArray:
    """Return a mask of the columns that have at least one number, and otherwise only missing values."""
    cells = pa.array([cell for row in rows for cell in row], pa.string())
    numbers, is_missing = parse_numbers(cells, "points")
    is_number = ~np.isnan(numbers).reshape(-1, column_count)
    is_number_or_missing = is_number | is_missing.reshape(-1, column_count)
    return np.asarray(is_number.any(axis=0) & is_number_or_missing.all(axis=0))
