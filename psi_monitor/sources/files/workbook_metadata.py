"""Reads what calamine does not expose: a workbook's date system, and a sheet's range before it is loaded."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

from psi_monitor import limits
from psi_monitor.errors import DataError

_XLSX_WORKBOOK = "xl/workbook.xml"
_XLSB_WORKBOOK = "xl/workbook.bin"
_XLSB_PROPERTIES_RECORD = 153
_ODS_1904_DATES_PATTERN = re.compile(rb"""<table:null-date[^>]*date-value=["']1904-01-01""")
_ODS_MERGED_ROWS_PATTERN = re.compile(rb"""table:number-rows-spanned=["'](?!1["'])""")
_BLOCK_BYTES = 1 << 20
# The BOF record of the workbook globals, then the first Date1904 record (id 0x22, 2 bytes).
_XLS_DATE_SYSTEM_PATTERN = re.compile(
    rb"\x09\x08[\x08\x10]\x00\x00[\x05\x06]\x05\x00.*?\x22\x00\x02\x00([\0\1])\x00", re.DOTALL
)
# Captures the last column and row of the sheet's declared range.
_DIMENSION_PATTERN = re.compile(rb"""<(?:\w+:)?dimension\s+ref=["'][A-Z]+\d+:([A-Z]+)(\d+)""")
# Captures the column and row of a non-empty cell element. A cell with only a style is empty, and calamine ignores it.
_FILLED_CELL_PATTERN = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]+)(\d+)[^>]*+(?<!/)>(?!</)""")


def uses_1904_dates(path: Path) -> bool:
    if not is_zipfile(path):
        record = _XLS_DATE_SYSTEM_PATTERN.search(path.read_bytes())
        return record is not None and record[1] == b"\1"
    with ZipFile(path) as archive:
        if _XLSX_WORKBOOK in archive.namelist():
            properties = ElementTree.fromstring(archive.read(_XLSX_WORKBOOK)).find("{*}workbookPr")
            return properties is not None and properties.get("date1904") in ("1", "true")
        if _XLSB_WORKBOOK in archive.namelist():
            return _has_xlsb_1904_flag(io.BytesIO(archive.read(_XLSB_WORKBOOK)))
    return _search_ods_content(path, _ODS_1904_DATES_PATTERN)


def validate_no_ods_merged_rows(path: Path) -> None:
    """Reject an ODS file with cells merged across rows, because calamine does not report their ranges."""
    if _search_ods_content(path, _ODS_MERGED_ROWS_PATTERN):
        raise DataError("file.ods_merged_cells", file_name=path.name)


def _search_ods_content(path: Path, pattern: re.Pattern[bytes]) -> bool:
    with ZipFile(path) as archive, archive.open("content.xml") as stream:
        return any(map(pattern.search, _read_blocks(stream)))


def _has_xlsb_1904_flag(stream: IO[bytes]) -> bool:
    """Read the first bit of the BrtWbProp record. Each record is its type, its size and its content."""
    while record_type := _read_varint(stream):
        content = stream.read(_read_varint(stream))
        if record_type == _XLSB_PROPERTIES_RECORD:
            return bool(content[0] & 1)
    return False


def _read_varint(stream: IO[bytes]) -> int:
    """Read a little-endian integer with seven bits in each byte, whose high bit is set if another byte follows."""
    byte = int.from_bytes(stream.read(1))
    if byte < 0x80:
        return byte
    return (byte & 0x7F) + (_read_varint(stream) << 7)


def validate_sheet_range(path: Path, sheet_name: str) -> None:
    """Reject a large, nearly empty XLSX sheet, because calamine allocates every cell up to the last filled one."""
    if not is_zipfile(path):
        return
    with ZipFile(path) as archive:
        if _XLSX_WORKBOOK not in archive.namelist():
            return
        try:
            part_name = _find_sheet_part(archive, sheet_name)
        except KeyError, StopIteration, ElementTree.ParseError:
            raise DataError("file.corrupt", path=path) from None
        with archive.open(part_name) as stream:
            last_cell = _find_sparse_range_end(stream)
    if last_cell:
        raise DataError(
            "file.sparse_sheet",
            file_name=path.name,
            sheet_name=sheet_name,
            last_cell=last_cell,
            max_cell_count=limits.MAX_EXCEL_SPARSE_CELLS,
            min_fill_ratio=limits.MIN_EXCEL_FILL_RATIO,
        )


def _find_sheet_part(archive: ZipFile, sheet_name: str) -> str:
    """Return the name of the archive member that contains the cells of `sheet_name`."""
    sheets = ElementTree.fromstring(archive.read(_XLSX_WORKBOOK)).iterfind("{*}sheets/{*}sheet")
    attributes = next(sheet.attrib for sheet in sheets if sheet.get("name") == sheet_name)
    relationship_id = next(value for name, value in attributes.items() if name.endswith("}id"))
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(element.attrib["Target"] for element in relationships if element.get("Id") == relationship_id)
    # Part names are case-insensitive.
    part_name = "xl/" + target.lower().lstrip("/").removeprefix("xl/")
    members_by_part_name = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
    return members_by_part_name[part_name]


def _find_sparse_range_end(stream: IO[bytes]) -> str | None:
    """Return the reference of the filled range's bottom right cell if the range exceeds the limit, else None."""
    declared_cell_count = None
    filled_cell_count = 0
    last_row = 0
    last_column = b""
    for block in _read_blocks(stream):
        if not filled_cell_count and (dimension := _DIMENSION_PATTERN.search(block)):
            column_letters, row_digits = dimension.groups()
            declared_cell_count = _parse_column_number(column_letters) * int(row_digits)
        # The declared range is optional and includes empty styled cells, so it can accept a sheet but not reject it.
        if declared_cell_count and _is_within_limit(declared_cell_count, filled_cell_count):
            return None
        if cells := _FILLED_CELL_PATTERN.findall(block):
            filled_cell_count += len(cells)
            _, row_digits = cells[-1]
            last_row = max(last_row, int(row_digits))
            columns = {letters for letters, _ in cells}
            last_column = max(columns | {last_column}, key=_parse_column_number)
    if _is_within_limit(_parse_column_number(last_column) * last_row, filled_cell_count):
        return None
    return f"{last_column.decode()}{last_row}"


def _is_within_limit(cell_count: int, filled_cell_count: int) -> bool:
    return cell_count <= limits.MAX_EXCEL_SPARSE_CELLS or filled_cell_count >= limits.MIN_EXCEL_FILL_RATIO * cell_count


def _read_blocks(stream: IO[bytes]) -> Iterator[bytes]:
    """Yield blocks that end between two XML tags."""
    remainder = b""
    while block := stream.read(_BLOCK_BYTES):
        complete_tags, separator, last_tag = (remainder + block).rpartition(b"<")
        remainder = separator + last_tag
        yield complete_tags


def _parse_column_number(letters: bytes) -> int:
    """Return the column's number: 1 for A, 27 for AA."""
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
