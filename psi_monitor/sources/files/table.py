"""Defines the interface and the helper functions that all file readers share."""

import codecs
import csv
import logging
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Protocol, cast
from zipfile import BadZipFile

import pyarrow as pa

from psi_monitor.errors import ConfigError, DataError

_logger = logging.getLogger(__name__)
# A column that can't be read is represented by its error.
ColumnsByIndex = dict[int, "pa.Array | DataError"]


@dataclass(frozen=True)
class PushdownFilter:
    """A predicate on one column. A reader may skip a group of rows if `should_read` is false for its values."""

    column_index: int
    should_read: Callable[[pa.Array], bool]


class TableFile(Protocol):
    """A reader for the table in one file."""

    path: Path
    column_names: list[str]

    def iter_batches(
        self, column_indices: Sequence[int], pushdown_filter: PushdownFilter | None = None
    ) -> Iterator[ColumnsByIndex]: ...


def log_read[**P](iter_batches: Callable[P, Iterator[ColumnsByIndex]]) -> Callable[P, Iterator[ColumnsByIndex]]:
    """Decorate `TableFile.iter_batches` to log the row count and the duration, which includes the caller's time."""

    @wraps(iter_batches)
    def iter_logged_batches(*args: P.args, **kwargs: P.kwargs) -> Iterator[ColumnsByIndex]:
        table = cast("TableFile", args[0])
        start_time = time.monotonic()
        row_count = 0
        try:
            for batch in iter_batches(*args, **kwargs):
                row_count += next((len(values) for values in batch.values() if not isinstance(values, DataError)), 0)
                yield batch
        finally:
            _logger.info("Read %d rows from %s in %.3f s", row_count, table.path, time.monotonic() - start_time)

    return iter_logged_batches


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Replace library exceptions with DataError, because their messages quote rows, which must not be logged."""
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError, csv.Error, BadZipFile, zlib.error, EOFError) as error:
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise DataError("file.invalid_encoding", file_name=path.name) from None
        if cause := getattr(error, "strerror", None):
            raise DataError("file.os_error", path=path, cause=cause) from None
        raise DataError("file.corrupt", path=path) from None


def normalize_encoding_name(name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError:
        raise ConfigError("file.unknown_encoding", encoding=name) from None


def select_columns_to_read(table_indices: Sequence[int], requested_indices: Sequence[int]) -> list[int]:
    """Return the table's first column, which labels a totals row, and the `requested_indices` within the table.

    Columns outside `table_indices` are omitted, because their cells would make blank rows look like data.
    """
    return sorted({*table_indices[:1], *requested_indices}.intersection(table_indices))
