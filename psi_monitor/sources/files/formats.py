"""Selects the reader for a file from its signature and suffix."""

from collections.abc import Collection
from pathlib import Path

from psi_monitor.config.schema import FileOptions
from psi_monitor.errors import DataError
from psi_monitor.sources.files.delimited import DelimitedFile
from psi_monitor.sources.files.excel import ExcelFile
from psi_monitor.sources.files.parquet import ParquetFile
from psi_monitor.sources.files.statistical import STATISTICAL_FORMAT_BY_SUFFIX, StatisticalFile
from psi_monitor.sources.files.table import TableFile, translate_read_errors
from psi_monitor.sources.files.zipped import find_single_zip_table

_PARQUET_SIGNATURE = b"PAR1"
_SQLITE_SIGNATURE = b"SQLi"
_ZIP_SIGNATURE = b"PK\x03\x04"
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
_SIGNATURE_BYTES = 4


def open_table(path: Path, options: FileOptions, expected_names: Collection[str] = ()) -> TableFile:
    suffix = path.suffix.lower()
    with translate_read_errors(path):
        with path.open("rb") as stream:
            signature = stream.read(_SIGNATURE_BYTES)
        if signature == _PARQUET_SIGNATURE or suffix == ".parquet":
            return ParquetFile(path)
        if signature == _SQLITE_SIGNATURE or suffix == ".duckdb":
            raise DataError("file.is_database", file_name=path.name)
        if suffix in STATISTICAL_FORMAT_BY_SUFFIX:
            return StatisticalFile(path, options)
        # A workbook is also a zip archive, so only the suffix distinguishes them.
        if suffix == ".zip":
            return DelimitedFile(path, options, expected_names, find_single_zip_table(path))
        if signature in (_ZIP_SIGNATURE, _XLS_SIGNATURE):
            return ExcelFile(path, options, expected_names)
        return DelimitedFile(path, options, expected_names)
