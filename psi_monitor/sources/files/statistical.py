"""Reads a SAS or Stata file in batches of columns."""

from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from psi_monitor.config.schema import FileOptions
from psi_monitor.errors import DataError
from psi_monitor.sources.files.statistical_dates import convert_statistical_dates
from psi_monitor.sources.files.table import ColumnsByIndex, PushdownFilter, log_read, normalize_encoding_name
from psi_monitor.sources.files.transport import validate_transport_length, validate_transport_structure

STATISTICAL_FORMAT_BY_SUFFIX = {".sas7bdat": "sas7bdat", ".xpt": "xport", ".dta": "dta"}
# This limits memory use, because each cell is a Python object until it is converted to Arrow.
_CELLS_PER_BATCH = 4_000_000


class StatisticalFile:
    def __init__(self, path: Path, options: FileOptions) -> None:
        self.path = path
        self._file_format = STATISTICAL_FORMAT_BY_SUFFIX[path.suffix.lower()]
        self._encoding = options.encoding
        if self._encoding:
            # ReadStat uses iconv, whose encoding names have hyphens.
            self._encoding = normalize_encoding_name(self._encoding).replace("_", "-")
        if self._file_format == "xport":
            validate_transport_structure(path)
        _, self._metadata = self._parse_file(metadataonly=True)
        if self._file_format == "xport":
            row_bytes = sum(self._metadata.variable_storage_width.values())
            validate_transport_length(path, row_bytes)
        self.column_names: list[str] = self._metadata.column_names

    @log_read
    def iter_batches(
        self, column_indices: Sequence[int], pushdown_filter: PushdownFilter | None = None
    ) -> Iterator[ColumnsByIndex]:
        names_by_index = {index: self.column_names[index] for index in column_indices}
        batch_size = max(1, _CELLS_PER_BATCH // len(names_by_index))
        for row_offset in count(0, batch_size):
            cells_by_name, batch_metadata = self._parse_file(
                usecols=list(names_by_index.values()), row_offset=row_offset, row_limit=batch_size
            )
            batch: ColumnsByIndex = {}
            for index, name in names_by_index.items():
                has_missing_codes = name in batch_metadata.missing_user_values
                batch[index] = self._convert_column(name, cells_by_name.pop(name), has_missing_codes=has_missing_codes)
            yield batch
            if batch_metadata.number_rows < batch_size:
                return

    def _parse_file(self, **parser_options: Any) -> tuple[dict[str, list[Any]], Any]:
        """Return the cells of each column, and pyreadstat's metadata."""
        from pyreadstat import PyreadstatError, ReadstatError

        # All of pyreadstat's readers call this function. Its `read_xport` has no option for special missing values.
        from pyreadstat._readstat_parser import parser_entry_point

        try:
            return parser_entry_point(  # type: ignore[no-any-return]
                str(self.path),
                self._file_format,
                encoding=self._encoding,
                user_missing=True,
                # pyreadstat recognizes few date formats, and no monthly ones.
                disable_datetime_conversion=True,
                output_format="dict",
                **parser_options,
            )
        except (ReadstatError, PyreadstatError, UnicodeError) as error:
            if isinstance(error, UnicodeError) or "encoding" in str(error) or "character set" in str(error):
                raise DataError("file.invalid_encoding", file_name=self.path.name) from None
            raise DataError("file.corrupt", path=self.path) from None

    def _convert_column(self, name: str, cells: list[Any], *, has_missing_codes: bool) -> pa.Array:
        """Convert `cells` to Arrow. In a numeric column, a string cell is a special missing value such as .A."""
        storage_type = self._metadata.readstat_variable_types[name]
        if storage_type == "string":
            return pa.array([cell or None for cell in cells], pa.string())
        numeric_cells = cells
        if has_missing_codes:
            numeric_cells = [None if isinstance(cell, str) else cell for cell in cells]
        numbers = pa.array(numeric_cells, pa.float32() if storage_type == "float" else pa.float64())
        display_format = self._metadata.original_variable_types[name] or ""
        dates = convert_statistical_dates(numbers, display_format)
        if dates is not None:
            return dates
        if not has_missing_codes:
            return numbers
        # Return strings, so that the codes have the same form as in an exported CSV.
        missing_codes = pa.array([f".{cell}" if isinstance(cell, str) else None for cell in cells], pa.string())
        return pc.coalesce(missing_codes, numbers.cast(pa.string()))
