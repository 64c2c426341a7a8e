"""Validates SAS transport files, because ReadStat accepts truncation and reads a second data set as more rows."""

import mmap
import re
from pathlib import Path

from psi_monitor.errors import DataError

_RECORD_BYTES = 80
_CPORT_SIGNATURE = b"**COMPRESSED**"
_MEMBER_HEADER = b"HEADER RECORD*******MEMB"
# The header that precedes the rows. In version 8 it may contain the row count, whereas version 5 writes zeros.
_ROWS_HEADER_PATTERN = re.compile(rb"HEADER RECORD\*{7}OBS(?:V8|  )   HEADER RECORD!{7}( *\d{1,15}(?!\d))?")


def validate_transport_structure(path: Path) -> None:
    """Raise DataError unless `path` is an XPORT file of complete records with at most one data set."""
    file_bytes = path.stat().st_size
    with path.open("rb") as stream:
        if stream.read(len(_CPORT_SIGNATURE)) == _CPORT_SIGNATURE:
            raise DataError("file.cport", file_name=path.name)
        if not file_bytes or file_bytes % _RECORD_BYTES:
            raise DataError("file.corrupt", path=path)
        with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if content.find(_MEMBER_HEADER, 0) != content.rfind(_MEMBER_HEADER, 0):
                raise DataError("file.multiple_data_sets", file_name=path.name)


def validate_transport_length(path: Path, row_bytes: int) -> None:
    """Raise DataError unless the data is complete rows of `row_bytes` bytes, blank-padded to a record boundary."""
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        header = _ROWS_HEADER_PATTERN.search(content)
        if row_bytes and header:
            data_bytes = len(content) - header.start() - _RECORD_BYTES
            row_count, padding_bytes = divmod(data_bytes, row_bytes)
            padding = content[len(content) - padding_bytes :]
            has_valid_padding = padding_bytes < _RECORD_BYTES and not padding.strip(b" \0")
            declared_row_count = int(header[1] or 0)
            if has_valid_padding and row_count >= declared_row_count:
                return
    raise DataError("file.corrupt", path=path)
