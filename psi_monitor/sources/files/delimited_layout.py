"""Detects the encoding, delimiter, header and decimal separators of a delimited file from its first bytes."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice, zip_longest
from typing import Any

import pyarrow as pa

from psi_monitor import limits
from psi_monitor.config.schema import FileOptions
from psi_monitor.errors import DataError
from psi_monitor.sources.files.header import resolve_header_index
from psi_monitor.sources.files.layout import (
    HEAD_ROW_COUNT,
    DecimalSeparatorNormalizer,
    find_first_data_row,
    find_table_column_indices,
)
from psi_monitor.sources.files.quoting import QuoteValidator
from psi_monitor.sources.files.table import (
    normalize_encoding_name,
)

# The head of a file is the part from which its encoding and layout are detected.
HEAD_BYTES = 1 << 20
_MAX_HEAD_RECORD_COUNT = 2000
_CANDIDATE_ENCODINGS = ("utf_8", "utf_16", "gb18030", "cp1252")
# In order of preference on a tie. The comma is last, because numbers also contain commas.
_CANDIDATE_DELIMITERS = "\x01\t;|,"
_LINE_PATTERN = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")


@dataclass(frozen=True)
class DelimitedLayout:
    """What the head of a file shows about its format. `table_indices` are the columns that belong to the table."""

    encoding: str
    delimiter: str
    skipped_line_count: int
    has_no_rows: bool
    column_names: list[str]
    table_indices: list[int]
    decimal_normalizer: DecimalSeparatorNormalizer


# One command opens a file several times, and for a small file detection takes longer than counting.
@lru_cache(maxsize=16)
def detect_layout(head: bytes, file_name: str, options: FileOptions, expected_names: frozenset[str]) -> DelimitedLayout:
    encoding = normalize_encoding_name(options.encoding) if options.encoding else _detect_encoding(head, file_name)
    text = head.decode(encoding).removeprefix("\ufeff")
    if not text.strip():
        raise DataError("file.empty", file_name=file_name)
    is_entire_file = len(head) < HEAD_BYTES
    delimiter = options.delimiter or _detect_delimiter(text)

    rows, last_line_numbers = _parse_head_rows(text, delimiter)
    first_line_numbers = [1, *(line_number + 1 for line_number in last_line_numbers[:-1])]
    header_index = resolve_header_index(file_name, rows, first_line_numbers, options.header_row, expected_names)
    first_data_index = find_first_data_row(rows, header_index)
    data_rows = [row for row in rows[first_data_index:] if row]
    column_names = _build_column_names(rows[header_index], data_rows)

    # A stray quote in the head corrupts the layout, so it is reported before any column is looked up.
    QuoteValidator(file_name, delimiter, len(column_names)).feed(text.encode(), is_last=is_entire_file)
    first_non_empty_row: list[str] = next(filter(any, data_rows), [])

    # The extra row of nulls ensures that there is an array for every column.
    null_row = [None] * len(column_names)
    sample_columns = [pa.array(cells, pa.string()) for cells in zip_longest(*data_rows, null_row)]
    default_separator = "." if delimiter == "," else None
    return DelimitedLayout(
        encoding=encoding,
        delimiter=delimiter,
        skipped_line_count=last_line_numbers[first_data_index - 1],
        has_no_rows=not data_rows and is_entire_file and len(rows) < _MAX_HEAD_RECORD_COUNT,
        column_names=column_names,
        table_indices=find_table_column_indices(column_names, first_non_empty_row),
        decimal_normalizer=DecimalSeparatorNormalizer(sample_columns, column_names, options.decimal, default_separator),
    )


def _detect_encoding(content: bytes, file_name: str) -> str:
    from charset_normalizer import from_bytes

    match = from_bytes(content, cp_isolation=list(_CANDIDATE_ENCODINGS), threshold=1.0).best()
    if match is None:
        raise DataError("file.undetected_encoding", file_name=file_name)
    return match.encoding


def _create_csv_reader(text: str, delimiter: str) -> Any:
    # With the default limit, an unclosed quote would raise csv.Error before its line number could be reported.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_CSV_RECORD_BYTES))
    # Lines are split lazily, because io.StringIO would copy all of `text` for each candidate delimiter.
    lines = (match[0] for match in _LINE_PATTERN.finditer(text))
    return csv.reader(lines, delimiter=delimiter)


def _parse_head_rows(text: str, delimiter: str) -> tuple[list[list[str]], list[int]]:
    """Return the first rows of `text`, and the number of the line on which each row ends."""
    reader = _create_csv_reader(text, delimiter)
    rows = []
    last_line_numbers = []
    for row in islice(reader, _MAX_HEAD_RECORD_COUNT):
        rows.append(row)
        last_line_numbers.append(reader.line_num)
    return rows, last_line_numbers


def _build_column_names(header: Sequence[str], data_rows: Sequence[Sequence[str]]) -> list[str]:
    """Return the names in `header`.

    If `header` and `data_rows` differ only by trailing delimiters, pad or truncate the names to the rows' field count.
    """
    names = [name.strip() for name in header]
    if not data_rows:
        return names
    field_count, _ = Counter(map(len, data_rows)).most_common(1)[0]
    has_extra_names = any(names[field_count:])
    has_extra_values = any(cell.strip() for row in data_rows for cell in row[len(names) :])
    if has_extra_names or has_extra_values:
        return names
    padded_names = names + [""] * field_count
    return padded_names[:field_count]


def _detect_delimiter(text: str) -> str:
    return max(_CANDIDATE_DELIMITERS, key=partial(_count_consistent_rows, text))


def _count_consistent_rows(text: str, delimiter: str) -> int:
    """Return the largest number of rows that `delimiter` splits into the same number of fields, at least two."""
    try:
        rows = list(islice(_create_csv_reader(text, delimiter), HEAD_ROW_COUNT))
    except csv.Error:
        return 0
    multi_field_rows = [row for row in rows if len(row) > 1]
    # Lines such as "13,5" under a header with one name are one column, not two.
    has_letters = any(re.search(r"[^\W\d]", "".join(row)) for row in multi_field_rows)
    if not has_letters:
        return 0
    return max(Counter(map(len, multi_field_rows)).values())
