"""Detects the layout of a table in a CSV or a sheet: its header, its decimal separator and its non-data rows."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import pyarrow as pa
import pyarrow.compute as pc

from psi_monitor.domain.values import is_text_type
from psi_monitor.errors import DataError
from psi_monitor.sources import normalize_column_name

# The number of leading rows from which the layout is detected.
HEAD_ROW_COUNT = 100
TOTAL_LABEL_PATTERN = re.compile(r"\s*((grand )?totals?|sum|summe|gesamt|合计|总计)\s*[:：]?\s*", re.IGNORECASE)
# The number of rows searched for the blank row that ends a preamble, from the first row that fills the table's width.
_MAX_PREAMBLE_ROW_COUNT = 10
# A cell of the row under a header: a unit such as (EUR) or %, or an underline.
_UNIT_PATTERN = re.compile(r"[(\[].*[)\]]|[%$€£¥]|[-=+]+")
# The next four patterns use Arrow's RE2 syntax.
_NUMBER_PREFIX = r"^\s*[-+−(]?[$€£¥]? ?"
_NUMBER_SUFFIX = r"[ \x{a0}]?[%$€£¥)]?\s*$"
_DECIMAL_COMMA_NUMBER = (
    _NUMBER_PREFIX + r"(\d+|[1-9]\d{0,2}([. '\x{a0}\x{202f}]\d{3})+)(,\d+([eE][-+]?\d+)?)?" + _NUMBER_SUFFIX
)
_DECIMAL_POINT_NUMBER = (
    _NUMBER_PREFIX + r"(\d*|[1-9]\d{0,2}([, '\x{a0}\x{202f}]\d{3})+)(\.\d+([eE][-+]?\d+)?)?" + _NUMBER_SUFFIX
)


def count_matching_names(row: Sequence[str], normalized_names: set[str]) -> int:
    """Return how many of `normalized_names` occur in `row`."""
    return len(normalized_names.intersection(map(normalize_column_name, row)))


def detect_header_index(rows: Sequence[Sequence[str]], expected_names: Collection[str]) -> int:
    """Return the index of the row with the most `expected_names` if it has at least two, else detect it by shape."""
    normalized_names = set(map(normalize_column_name, expected_names))
    if normalized_names:
        match_counts = [count_matching_names(row, normalized_names) for row in rows]
        if max(match_counts) > 1:
            return match_counts.index(max(match_counts))
    return _detect_header_by_shape(rows)


def _detect_header_by_shape(rows: Sequence[Sequence[str]]) -> int:
    """Return the index of the first row that fills the table's width, unless nearby rows indicate another header."""
    filled_cell_counts = [sum(1 for cell in row if cell.strip()) for row in rows]
    width = max(filled_cell_counts)
    full_row_indices = [index for index, row in enumerate(rows) if _is_full_row(row, filled_cell_counts[index], width)]
    first_full_index = full_row_indices[0]
    for index in range(first_full_index):
        if _is_header_of_narrower_table(rows[index:], first_full_index - index):
            return index

    if first_full_index > 0 and _contains_number(rows[first_full_index]):
        # The header has several blank names, so the first full row is already data.
        for index in reversed(range(first_full_index)):
            if filled_cell_counts[index] > width / 2 and not _contains_number(rows[index]):
                return index
        return first_full_index

    if width == 2 and 0 in filled_cell_counts[first_full_index : first_full_index + _MAX_PREAMBLE_ROW_COUNT]:
        # Preamble lines such as "Exported,2026-03-01" also fill two columns. A blank row and the header follow them.
        blank_row_index = filled_cell_counts.index(0, first_full_index)
        next_full_index = next((index for index in full_row_indices if index > blank_row_index), None)
        if next_full_index is not None and _is_text_row_above_numbers(rows[next_full_index:]):
            return next_full_index
    return first_full_index


def _is_full_row(row: Sequence[str], filled_cell_count: int, width: int) -> bool:
    if filled_cell_count == width:
        return True
    # The first name may be blank, as it is above an exported index.
    return width > 1 and filled_cell_count == width - 1 and not row[0].strip()


def _is_text_row_above_numbers(rows: Sequence[Sequence[str]]) -> bool:
    return not _contains_number(rows[0]) and any(map(_contains_number, rows))


def _is_header_of_narrower_table(rows: Sequence[Sequence[str]], widest_row_index: int) -> bool:
    """Return whether `rows[0]` is a header whose data continues through the row at `widest_row_index`.

    The row at `widest_row_index` is then wider only because other cells, such as a summary, are beside the table.
    """
    named_indices = {index for index, cell in enumerate(rows[0]) if cell.strip()}
    table_rows = [_select_cells(row, sorted(named_indices)) for row in rows]
    intermediate_indices = [
        index for index in range(1, widest_row_index) if any(table_rows[index]) and not _is_units_row(table_rows[index])
    ]
    if _is_data_row(table_rows, 0):
        return False
    if not all(_is_data_row(table_rows, index) for index in [*intermediate_indices, widest_row_index]):
        return False
    # If `rows[0]` is only a title, the columns under it and the other columns are one table, and are filled in the
    # same rows. More than one mismatched row means that the other cells are outside the table.
    mismatched_row_count = 0
    for row, table_row in zip(rows[1:], table_rows[1:], strict=True):
        has_other_cells = any(cell.strip() for index, cell in enumerate(row) if index not in named_indices)
        if any(table_row) != has_other_cells:
            mismatched_row_count += 1
    return mismatched_row_count > 1


def _select_cells(row: Sequence[str], column_indices: Sequence[int]) -> list[str]:
    """Return the stripped cells at `column_indices`, with an empty string for an index past the end of `row`."""
    return [row[index].strip() if index < len(row) else "" for index in column_indices]


def _is_data_row(rows: Sequence[Sequence[str]], row_index: int) -> bool:
    """Return whether a row contains a number, or a value that recurs lower in its column."""
    row = rows[row_index]
    if _contains_number(row):
        return True
    for later_row in rows[row_index + 1 :]:
        # Category values recur, whereas column names recur only when the entire header is repeated.
        if later_row == row:
            continue
        if any(cell and cell == later_cell for cell, later_cell in zip(row, later_row, strict=True)):
            return True
    return False


def find_table_column_indices(column_names: Sequence[str], first_row: Sequence[str]) -> list[int]:
    """Return the indices of the named columns, and of an exported index before them. Other columns are not data."""
    named_indices = [index for index, name in enumerate(column_names) if name]
    if not named_indices:
        return list(range(len(column_names)))
    first_named_index = named_indices[0]
    has_exported_index = all(cell.strip() for cell in first_row[:first_named_index])
    if has_exported_index:
        return [*range(first_named_index), *named_indices]
    return named_indices


def find_first_data_row(rows: Sequence[Sequence[str]], header_index: int) -> int:
    """Return the index of the row after the header, skipping a units row."""
    next_index = header_index + 1
    if next_index < len(rows) and _is_units_row(rows[next_index]):
        return next_index + 1
    return next_index


def _is_units_row(row: Sequence[str]) -> bool:
    cells = [cell.strip() for cell in row if cell.strip()]
    # A single dash may be a missing value.
    if not cells or cells == ["-"]:
        return False
    # A cell with a number, such as (5) or [0, inf), is data.
    return all(_UNIT_PATTERN.fullmatch(cell) and not re.search(r"\d|inf", cell) for cell in cells)


def _contains_number(row: Sequence[str]) -> bool:
    return any(re.fullmatch(r"[-+]?\d[\d.,/ :%-]*", cell.strip()) for cell in row)


@dataclass(frozen=True)
class _SeparatorEvidence:
    """The separators in a column's sampled values."""

    # A separator is included if some value is a valid number only with that decimal separator.
    decimal_separators: tuple[str, ...] = ()
    # The separator of the first value, such as 1,234, in which it could be either decimal or thousands.
    ambiguous_separator: str | None = None


class DecimalSeparatorNormalizer:
    """A converter of decimal commas to decimal points.

    A column's decimal separator is, in order of precedence: `configured_separator`; the separator detected in the
    column's sample, if unique; `default_separator`; the separator detected across `sample_columns`, if unique.
    """

    def __init__(
        self,
        sample_columns: Sequence[pa.Array],
        column_names: Sequence[str],
        configured_separator: str | None,
        default_separator: str | None,
    ) -> None:
        self.column_names = column_names
        self.configured_separator = configured_separator
        self._evidence_by_column = [] if configured_separator else list(map(_detect_separators, sample_columns))
        self._fallback_separator = default_separator
        file_separators: set[str] = set()
        for evidence in self._evidence_by_column:
            file_separators.update(evidence.decimal_separators)
        if not default_separator and len(file_separators) == 1:
            self._fallback_separator = file_separators.pop()

    def normalize_column(self, column_index: int, values: pa.Array, file_name: str) -> pa.Array | DataError:
        """Return `values` with decimal points, or an error if the column's separator is ambiguous."""
        separator = self.configured_separator
        if not separator:
            evidence = self._evidence_by_column[column_index]
            if len(evidence.decimal_separators) == 1:
                separator = evidence.decimal_separators[0]
            else:
                separator = self._fallback_separator
            if not separator and evidence.ambiguous_separator:
                return DataError(
                    "file.ambiguous_decimal_separator",
                    file_name=file_name,
                    column=self.column_names[column_index],
                    separator=evidence.ambiguous_separator,
                )
        if separator != "," or not is_text_type(values.type):
            return values
        ungrouped_values = pc.replace_substring(values, ".", "")
        converted_values = pc.replace_substring(ungrouped_values, ",", ".")
        return pc.if_else(pc.match_substring_regex(values, _DECIMAL_COMMA_NUMBER), converted_values, values)


def _detect_separators(values: pa.Array) -> _SeparatorEvidence:
    if not is_text_type(values.type):
        return _SeparatorEvidence()
    values_with_separator = values.filter(pc.match_substring_regex(values, r"[.,]\d"))
    matches_comma = pc.match_substring_regex(values_with_separator, _DECIMAL_COMMA_NUMBER)
    matches_point = pc.match_substring_regex(values_with_separator, _DECIMAL_POINT_NUMBER)
    decimal_separators = []
    if pc.any(pc.and_not(matches_comma, matches_point)).as_py():
        decimal_separators.append(",")
    if pc.any(pc.and_not(matches_point, matches_comma)).as_py():
        decimal_separators.append(".")
    ambiguous_values = values_with_separator.filter(pc.and_(matches_comma, matches_point))
    ambiguous_separator = None
    if len(ambiguous_values):
        ambiguous_separator = "," if "," in ambiguous_values[0].as_py() else "."
    return _SeparatorEvidence(tuple(decimal_separators), ambiguous_separator)


def filter_data_rows(batches: Iterable[pa.RecordBatch], header: Sequence[str]) -> Iterator[pa.RecordBatch]:
    """Yield `batches` without blank rows, repetitions of `header`, and a final totals row."""
    header_predicates = [partial(_equals_text, text=name) for name in header]
    # The last two batches are concatenated, because a totals row is detected by comparison with the other rows of its
    # batch, and the last batch can have a single row.
    pending_batches: list[pa.RecordBatch] = []
    for batch in batches:
        # In a file with one column, a blank line is a missing value.
        if batch.num_columns != 1:
            batch = _drop_matching_rows(batch, [pc.is_null] * batch.num_columns)
        batch = _drop_matching_rows(batch, header_predicates)
        if not batch.num_rows:
            continue
        if len(pending_batches) == 2:
            yield pending_batches.pop(0)
        pending_batches.append(batch)
    if pending_batches:
        last_batch = pending_batches[0] if len(pending_batches) == 1 else pa.concat_batches(pending_batches)
        pending_batches.clear()
        yield last_batch.slice(0, last_batch.num_rows - _count_footer_rows(last_batch))


def _equals_text(column: pa.Array, text: str) -> pa.Array:
    if is_text_type(column.type):
        return pc.equal(column.fill_null(""), text)
    return pa.repeat(value=False, size=len(column))


def _drop_matching_rows(batch: pa.RecordBatch, predicates: Sequence[Callable[[pa.Array], pa.Array]]) -> pa.RecordBatch:
    """Drop the rows in which every column satisfies its corresponding predicate."""
    # Fast path: in most batches, no row matches in the first column, so the other columns need no check.
    first_column_mask = predicates[0](batch.column(0))
    if not pc.any(first_column_mask).as_py():
        return batch
    column_masks = (predicate(column) for predicate, column in zip(predicates, batch.columns, strict=True))
    return batch.filter(pc.invert(reduce(pc.and_, column_masks)))


def _count_footer_rows(batch: pa.RecordBatch) -> int:
    """Count the non-data rows at the end of `batch`: a totals row and, if there is one column, blank lines."""
    if batch.num_columns == 1:
        filled_indices = pc.indices_nonzero(pc.is_valid(batch.column(0)))
        if len(filled_indices):
            filled_length = int(filled_indices[-1].as_py()) + 1
            blank_row_count = int(batch.num_rows) - filled_length
            if blank_row_count:
                return blank_row_count + _count_footer_rows(batch.slice(0, filled_length))
    return 1 if any(map(_ends_with_total_label, batch.columns)) else 0


def _ends_with_total_label(column: pa.Array) -> bool:
    last_value = column[-1].as_py()
    if not isinstance(last_value, str) or not TOTAL_LABEL_PATTERN.fullmatch(last_value):
        return False
    # A real category with that name would also occur in other rows.
    return bool(pc.sum(pc.equal(column, last_value)).as_py() == 1)
