"""Detects stray quotes in a CSV. Arrow accepts them, and merges the rows that follow into one field."""

import codecs
import re

import numpy as np
from numpy.typing import NDArray

from psi_monitor import limits
from psi_monitor.errors import DataError

_QUOTED_FIELD = rb'"[^"]*+(?:""[^"]*+)*+"'
_SINGLE_LINE_QUOTED_FIELD = rb'"[^"\r\n]*+(?:""[^"\r\n]*+)*+"'
_UNQUOTED_FIELD = rb'(?!")[^,\r\n]*+'
_NUMERIC_FIELD_PATTERN = re.compile(rb'"?[-+]?\d[\d.,/:-]*"?')


class QuoteValidator:
    """An incremental validator of the CSV records that span lines."""

    def __init__(self, file_name: str, delimiter: str, field_count: int) -> None:
        self._file_name = file_name
        self._delimiter = delimiter
        self._field_count = field_count
        # The bytes of the last incomplete record, and the number of its first line.
        self._pending_bytes = b""
        self._line_number = 1
        # As in Arrow, only a quote at the start of a field opens it, and text may follow the closing quote.
        self._record_pattern = _compile_record_pattern(_QUOTED_FIELD + rb"[^,\r\n]*+", delimiter)
        # In a strict record, only spaces may follow the closing quote.
        self._strict_record_pattern = _compile_record_pattern(_QUOTED_FIELD + rb" *+", delimiter)
        # This matches up to the first opening quote that is not closed on the same line.
        self._single_line_prefix_pattern = _compile_pattern(
            rb'(?:[^"]++|(?<=[^,\r\n])"|%b)*+' % _SINGLE_LINE_QUOTED_FIELD, delimiter
        )
        # This captures each field of one line. A field with an unclosed quote ends at the next delimiter.
        self._field_pattern = _compile_pattern(rb"(?:^|,)(%b(?![^,])|[^,]*)" % _SINGLE_LINE_QUOTED_FIELD, delimiter)

    def feed(self, block: bytes, *, is_last: bool = False) -> memoryview:
        """Validate the next `block` of the file's UTF-8 bytes, and return the records that it completes."""
        data = self._pending_bytes + block
        if self._line_number == 1:
            data = data.removeprefix(codecs.BOM_UTF8)
        if is_last:
            end = len(data)
        else:
            # A final CR may be the first half of a CRLF.
            search_end = len(data) - 1 if data.endswith(b"\r") else len(data)
            end = _find_line_start(data, 0, search_end)
        has_quote = data.find(b'"', 0, end) >= 0
        if has_quote and not _has_only_single_line_records(data, end, self._delimiter):
            end = self._validate_records(data, end, is_last=is_last)
        self._line_number += _count_line_ends(data, end)
        self._pending_bytes = data[end:]
        return memoryview(data)[:end]

    def _validate_records(self, data: bytes, end: int, *, is_last: bool) -> int:
        """Validate the complete records in `data[:end]`, and return the offset at which they end."""
        offset = 0
        while True:
            prefix = self._single_line_prefix_pattern.match(data, offset, end)
            if not prefix or prefix.end() >= end:
                return end
            start = _find_line_start(data, offset, prefix.end())
            strict_record = self._strict_record_pattern.match(data, start, end)
            record = strict_record or self._record_pattern.match(data, start, end)
            if not record and not is_last and end - start <= limits.MAX_CSV_RECORD_BYTES:
                return start
            if not record:
                raise DataError(
                    "file.unclosed_quote",
                    file_name=self._file_name,
                    line_number=self._line_number + _count_line_ends(data, start),
                )
            if not strict_record or self._contains_table_rows(record[0]):
                first_line = self._line_number + _count_line_ends(data, start)
                last_line = first_line + len(record[0].splitlines()) - 1
                raise DataError(
                    "file.quote_merges_rows", file_name=self._file_name, first_line=first_line, last_line=last_line
                )
            offset = record.end()

    def _contains_table_rows(self, record: bytes) -> bool:
        """Return whether most lines of `record` are complete rows, as they are between two stray quotes.

        Free text can have the header's field count by chance, so a row must also have a number in a column where the
        first line has one.
        """
        # Two complete rows need at least this many delimiters.
        if record.count(ord(self._delimiter)) < 2 * (self._field_count - 1):
            return False
        lines = record.splitlines()
        first_fields = self._field_pattern.findall(lines[0])
        if len(first_fields) != self._field_count:
            return False
        numeric_indices = [index for index, field in enumerate(first_fields) if _NUMERIC_FIELD_PATTERN.fullmatch(field)]
        rows = [fields for fields in map(self._field_pattern.findall, lines) if len(fields) == self._field_count]
        if numeric_indices:
            rows = [fields for fields in rows if _has_numeric_field(fields, numeric_indices)]
        return 2 * len(rows) > len(lines)


def _compile_pattern(pattern: bytes, delimiter: str) -> re.Pattern[bytes]:
    """Compile `pattern` with each comma replaced by `delimiter`."""
    return re.compile(pattern.replace(b",", b"\\x%02x" % ord(delimiter)))


def _compile_record_pattern(quoted_field: bytes, delimiter: str) -> re.Pattern[bytes]:
    """Compile the pattern of a complete record, each of whose fields is unquoted or matches `quoted_field`."""
    field = quoted_field + b"|" + _UNQUOTED_FIELD
    return _compile_pattern(rb"(?:%b)(?:,(?:%b))*+(?![^\r\n])" % (field, field), delimiter)


def _has_numeric_field(fields: list[bytes], indices: list[int]) -> bool:
    return any(_NUMERIC_FIELD_PATTERN.fullmatch(fields[index]) for index in indices)


def _has_only_single_line_records(data: bytes, end: int, delimiter: str) -> bool:
    """Return True only if each quoted field in `data[:end]` closes on the line where it opens. False is inconclusive.

    This works on bit masks of 64 bytes per word, because a regular expression is slower than parsing the CSV.
    """
    byte_values = np.frombuffer(data, np.uint8, end)
    quotes = _create_bit_mask(byte_values, '"')
    line_ends = _create_bit_mask(byte_values, "\n") | _create_bit_mask(byte_values, "\r")
    # A prefix XOR sets the bits from each opening quote up to its closing quote: within words, then across them.
    inside_quotes = quotes.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        inside_quotes ^= inside_quotes << shift
    inside_quotes[1:] ^= -np.bitwise_xor.accumulate(inside_quotes >> 63)[:-1]
    # `inside_quotes` is correct only if each opening quote starts a field, or is the second half of an escaped quote.
    boundaries = quotes | line_ends | _create_bit_mask(byte_values, delimiter)
    after_boundary = boundaries << 1 | np.insert(boundaries[:-1] >> 63, 0, 1)
    mid_field_quotes = quotes & ~after_boundary
    ends_inside_quotes = inside_quotes[-1] >> 63
    return not (ends_inside_quotes or np.any(inside_quotes & (line_ends | mid_field_quotes)))


def _create_bit_mask(byte_values: NDArray[np.uint8], character: str) -> NDArray[np.uint64]:
    """Return one bit for each of `byte_values`, set where it equals `character`, packed into 64-bit words."""
    bits = np.packbits(byte_values == ord(character), bitorder="little")
    return np.pad(bits, (0, -len(bits) % 8)).view("<u8")


def _find_line_start(data: bytes, start: int, end: int) -> int:
    """Return the offset at which the last line of `data[start:end]` starts."""
    after_line_feed = max(start, data.rfind(b"\n", start, end) + 1)
    return max(after_line_feed, data.rfind(b"\r", after_line_feed, end) + 1)


def _count_line_ends(data: bytes, end: int) -> int:
    """Count the line feeds in `data[:end]`, or the carriage returns if there are none."""
    # NumPy is several times faster than bytes.count, and it releases the GIL.
    byte_values = np.frombuffer(data, np.uint8, end)
    return int(np.count_nonzero(byte_values == ord("\n")) or np.count_nonzero(byte_values == ord("\r")))
