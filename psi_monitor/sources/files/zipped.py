"""Finds and opens the single table in a zip archive."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from zipfile import ZipFile

from psi_monitor.errors import DataError

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".psv", ".dat")
_BINARY_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".sas7bdat", ".xpt", ".dta", ".gz", ".zip")
# Readme and license files, and the hidden files that macOS adds.
_IGNORED_MEMBER_PATTERN = re.compile(r"(^|/)(\.|read_?me|licen[cs]e\.)[^/]*$", re.IGNORECASE)
_MAX_LISTED_TABLE_COUNT = 5


def find_single_zip_table(path: Path) -> str:
    """Return the member name of the archive's only table, which must be delimited text."""
    with ZipFile(path) as archive:
        table_names = [name for name in archive.namelist() if _is_table_member(name)]
    if len(table_names) > 1:
        listed_names = ", ".join(table_names[:_MAX_LISTED_TABLE_COUNT])
        if len(table_names) > _MAX_LISTED_TABLE_COUNT:
            listed_names += ", …"
        raise DataError("file.zip_multiple_tables", file_name=path.name, table_names=listed_names)
    if not table_names or not table_names[0].lower().endswith(_TEXT_SUFFIXES):
        raise DataError("file.zip_no_table", file_name=path.name)
    return table_names[0]


def _is_table_member(member_name: str) -> bool:
    has_table_suffix = member_name.lower().endswith(_TEXT_SUFFIXES + _BINARY_SUFFIXES)
    return has_table_suffix and not _IGNORED_MEMBER_PATTERN.search(member_name)


@contextmanager
def open_zip_member(path: Path, member_name: str) -> Iterator[IO[bytes]]:
    with ZipFile(path) as archive:
        try:
            stream = archive.open(member_name)
        except NotImplementedError:
            raise DataError("file.zip_unsupported_compression", file_name=path.name) from None
        except RuntimeError:
            raise DataError("file.zip_encrypted", file_name=path.name) from None
        with stream:
            yield stream
