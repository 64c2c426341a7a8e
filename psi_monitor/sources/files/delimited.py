"""Reads a delimited text file, such as a CSV, in batches of string columns."""

import io
import re
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv as arrow_csv

from psi_monitor.config.schema import FileOptions
from psi_monitor.errors import DataError
from psi_monitor.sources.files.delimited_layout import HEAD_BYTES, detect_layout
from psi_monitor.sources.files.layout import (
    TOTAL_LABEL_PATTERN,
    filter_data_rows,
)
from psi_monitor.sources.files.quoting import QuoteValidator
from psi_monitor.sources.files.table import (
    ColumnsByIndex,
    PushdownFilter,
    log_read,
    select_columns_to_read,
    translate_read_errors,
)
from psi_monitor.sources.files.zipped import open_zip_member

_BLOCK_BYTES = 1 << 22
# This bounds the memory used on a file that has no line breaks.
_MAX_READS_PER_RECORD = 3
# The footer that SQL clients print after a query has completed. Other footers are not ignored, because they may be
# the message of an error that ended the export.
_ROW_COUNT_MESSAGE_PATTERN = re.compile(r"\(?\d[\d,]* (row|record)s?\b|Completion time: ")


class DelimitedFile:
    """A reader for delimited text. If `path` is a zip archive, `member_name` is the table's name within it."""

    def __init__(
        self, path: Path, options: FileOptions, expected_names: Collection[str], member_name: str | None = None
    ) -> None:
        self.path = path
        self._member_name = member_name
        self._layout = detect_layout(_read_file_head(path, member_name), path.name, options, frozenset(expected_names))
        self.column_names = list(self._layout.column_names)

    @log_read
    def iter_batches(
        self, column_indices: Sequence[int], pushdown_filter: PushdownFilter | None = None
    ) -> Iterator[ColumnsByIndex]:
        read_indices = select_columns_to_read(self._layout.table_indices, column_indices)
        names = [self.column_names[index] for index in read_indices]
        for batch in filter_data_rows(self._parse_batches(read_indices), names):
            yield {
                column_index: self._layout.decimal_normalizer.normalize_column(
                    column_index, batch.column(batch_index), self.path.name
                )
                for batch_index, column_index in enumerate(read_indices)
            }

    def _parse_batches(self, column_indices: Sequence[int]) -> Iterator[pa.RecordBatch]:
        if self._layout.has_no_rows:
            return
        invalid_rows: list[arrow_csv.InvalidRow] = []

        def handle_invalid_row(row: arrow_csv.InvalidRow) -> str:
            if self._is_ignorable_line(row.text):
                return "skip"
            invalid_rows.append(row)
            return "error"

        # Arrow is given indices as names, because the header's names may be blank or repeated.
        arrow_names = [str(index) for index in range(len(self.column_names))]
        read_options = arrow_csv.ReadOptions(
            skip_rows=self._layout.skipped_line_count, column_names=arrow_names, use_threads=False
        )
        parse_options = arrow_csv.ParseOptions(
            delimiter=self._layout.delimiter,
            newlines_in_values=True,
            ignore_empty_lines=len(arrow_names) > 1,
            invalid_row_handler=handle_invalid_row,
        )
        # Read strings, because a column's type is fixed by the baseline and must not be inferred for each block.
        convert_options = arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(arrow_names, pa.string()),
            include_columns=[arrow_names[index] for index in column_indices],
            null_values=["", "\\N"],
            strings_can_be_null=True,
        )
        with translate_read_errors(self.path):
            try:
                for block in self._read_record_blocks():
                    read_options.block_size = block.size
                    table = arrow_csv.read_csv(pa.BufferReader(block), read_options, parse_options, convert_options)
                    read_options.skip_rows = 0
                    yield from table.to_batches()
            except pa.ArrowInvalid:
                if not invalid_rows:
                    raise
                raise self._build_field_count_error(invalid_rows[0]) from None

    def _read_record_blocks(self) -> Iterator[pa.Buffer]:
        """Yield the file as UTF-8 blocks of complete records. A thread reads the next block while one is parsed.

        Arrow is given no Python stream or bytes, because its own threads would need the GIL to use or release them,
        which aborts an interpreter that is finalizing.
        """
        validator = QuoteValidator(self.path.name, self._layout.delimiter, len(self.column_names))
        with self._open_as_utf8() as stream, ThreadPoolExecutor(1) as executor:
            next_block = executor.submit(self._read_record_block, stream, validator)
            while (block := next_block.result()) is not None:
                next_block = executor.submit(self._read_record_block, stream, validator)
                yield block

    def _read_record_block(self, stream: Any, validator: QuoteValidator) -> pa.Buffer | None:
        """Return at least one complete record in memory that Arrow owns, or None at the end of `stream`."""
        for _ in range(_MAX_READS_PER_RECORD):
            content = stream.read(_BLOCK_BYTES)
            if records := validator.feed(content, is_last=not content):
                block = pa.allocate_buffer(len(records))
                pa.FixedSizeBufferWriter(block).write(records)
                return block
            if not content:
                return None
        raise DataError("file.corrupt", path=self.path)

    def _is_ignorable_line(self, line: str) -> bool:
        """Return whether a `line` with the wrong field count is blank, a totals row or a SQL client's footer."""
        is_blank = not line.strip(f" \t\x1a`{self._layout.delimiter}")
        first_cell = line.split(self._layout.delimiter)[0].strip('"')
        return bool(
            is_blank or TOTAL_LABEL_PATTERN.fullmatch(first_cell) or _ROW_COUNT_MESSAGE_PATTERN.match(line.strip())
        )

    def _build_field_count_error(self, row: arrow_csv.InvalidRow) -> DataError:
        return DataError(
            "file.field_count",
            file_name=self.path.name,
            line_number=self._find_line_number(row.text),
            actual_count=row.actual_columns,
            expected_count=len(self.column_names),
            delimiter=repr(self._layout.delimiter),
        )

    @contextmanager
    def _open_as_utf8(self) -> Iterator[Any]:
        with _open_binary_stream(self.path, self._member_name) as stream:
            yield pa.transcoding_input_stream(pa.input_stream(stream), self._layout.encoding, "utf-8")

    def _find_line_number(self, record: str) -> int:
        """Find the line on which `record` starts. Arrow's row number omits blank lines and quoted line breaks."""
        first_line = re.split(r"[\r\n]", record, maxsplit=1)[0]
        with _open_binary_stream(self.path, self._member_name) as stream:
            numbered_lines = enumerate(io.TextIOWrapper(stream, self._layout.encoding, errors="replace"), 1)
            data_lines = islice(numbered_lines, self._layout.skipped_line_count, None)
            return next(line_number for line_number, line in data_lines if line.rstrip("\n") == first_line)


def _open_binary_stream(path: Path, member_name: str | None) -> AbstractContextManager[Any]:
    return open_zip_member(path, member_name) if member_name else pa.input_stream(path)


def _read_file_head(path: Path, member_name: str | None) -> bytes:
    """Read `HEAD_BYTES` bytes and the rest of the last line."""
    with _open_binary_stream(path, member_name) as raw_stream, io.BufferedReader(raw_stream) as stream:
        head = stream.read(HEAD_BYTES) + stream.readline(HEAD_BYTES)
        # A UTF-16 line feed has a second byte.
        if stream.peek(1)[:1] == b"\0":
            head += stream.read(1)
    return head
