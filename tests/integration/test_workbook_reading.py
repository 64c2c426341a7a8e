"""Merged cells, the 1904 date system and the limit on a sheet's range."""

import gzip
import re
import zipfile
from datetime import date

import openpyxl
import pandas as pd
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from psi_monitor.config.schema import FileOptions
from psi_monitor.errors import DataError
from psi_monitor.sources.dates import DateOptions
from psi_monitor.sources.files.source import FileSource
from psi_monitor.sources.files.workbook_metadata import uses_1904_dates
from tests.support.project import Project, make_labelled_scores, make_model_settings
from tests.support.servers import ROOT

EPOCH_1904 = date(1904, 1, 1)


def create_workbook(rows, first_row=1, first_column=1):
    workbook = openpyxl.Workbook()
    for row_number, row in enumerate(rows, first_row):
        for column_number, value in enumerate(row, first_column):
            workbook.active.cell(row_number, column_number, value)
    return workbook


def create_source(directory, workbook, **settings):
    workbook.save(directory / "a.xlsx")
    return FileSource(directory, "a.xlsx", FileOptions(), **settings)


def read_column(source, column):
    return source.fetch_rows([column], None).columns[column].to_pylist()


def list_period_names(source):
    return [str(period) for period in source.list_periods()]


@pytest.mark.parametrize(("first_row", "first_column"), [(1, 1), (4, 3)])
def test_merged_value_is_read_in_each_row(tmp_path, first_row, first_column):
    channels = ["web"] * 150 + [None] + ["branch"] * 49
    rows = [("score", "channel"), *enumerate(channels)]
    workbook = create_workbook(rows, first_row, first_column)
    channel_column = first_column + 1
    for start_offset, end_offset in ((1, 150), (152, 200)):
        workbook.active.merge_cells(
            start_row=first_row + start_offset,
            end_row=first_row + end_offset,
            start_column=channel_column,
            end_column=channel_column,
        )
    assert read_column(create_source(tmp_path, workbook), "channel") == channels


def test_merged_header_of_two_rows_is_not_data(tmp_path):
    workbook = create_workbook([("channel", "Applicant"), (None, "score", "income"), ("web", 1, 2), ("web", 3, 4)])
    workbook.active.merge_cells("A1:A2")
    workbook.active.merge_cells("B1:C1")
    source = create_source(tmp_path, workbook)
    assert source.list_columns() == ["channel", "score", "income"]
    assert read_column(source, "score") == [1, 3]


def test_merged_ranges_outside_the_data_add_no_rows(tmp_path):
    workbook = create_workbook([("score", "income"), (1, 2), (3, 4)], first_row=3, first_column=2)
    for cell_range in ("A1:A9", "B1:B2", "F3:F5", "B20:B30"):
        workbook.active.merge_cells(cell_range)
    assert read_column(create_source(tmp_path, workbook), "score") == [1, 3]


@pytest.mark.parametrize("date_format", [None, "excel"])
def test_serial_numbers_follow_1904_date_system(tmp_path, date_format):
    serial_number = (date(2025, 1, 31) - EPOCH_1904).days
    rows = [("month", "income"), (serial_number, serial_number), (serial_number + 1.5, 1), (date(2025, 3, 31), 2)]
    workbook = create_workbook(rows)
    workbook.epoch = CALENDAR_MAC_1904
    source = create_source(tmp_path, workbook, period_column="month", date_options=DateOptions(format=date_format))
    assert list_period_names(source) == ["2025-01", "2025-02", "2025-03"]
    assert read_column(source, "income") == [serial_number, 1, 2]


@pytest.mark.parametrize(
    ("value", "date_format", "expected"), [(202501, None, "2025-01"), (50705, "%y%m%d", "2005-07")]
)
def test_other_numeric_dates_ignore_date_system(tmp_path, value, date_format, expected):
    workbook = create_workbook([("month", "income"), (value, 1), (value, 2)])
    workbook.epoch = CALENDAR_MAC_1904
    source = create_source(tmp_path, workbook, period_column="month", date_options=DateOptions(format=date_format))
    assert list_period_names(source) == [expected]


@pytest.mark.parametrize("date_system", [1900, 1904])
def test_xls_date_system_and_merged_cells_are_applied(tmp_path, date_system):
    """LibreOffice wrote the samples: the serial number of 31 January 2025 in each row, and B2:B3 merged."""
    sample_path = ROOT / "tests" / "fixtures" / "samples" / f"dates_{date_system}.xls.gz"
    (tmp_path / "a.xls").write_bytes(gzip.decompress(sample_path.read_bytes()))
    source = FileSource(tmp_path, "a.xls", FileOptions(), "month")
    assert list_period_names(source) == ["2025-01"]
    assert read_column(source, "channel") == ["web", "web", "branch"]


@pytest.mark.parametrize(("flags", "expected"), [(0x20, False), (0x21, True)])
def test_xlsb_date_system_is_read_from_flags(tmp_path, flags, expected):
    # BrtBeginBook, a BrtFileVersion of 130 bytes, and BrtWbProp.
    records = b"\x83\x01\x00" + b"\x80\x01\x82\x01" + b"\x99\x01" * 65 + b"\x99\x01\x0c" + bytes([flags, *[0] * 11])
    with zipfile.ZipFile(tmp_path / "a.xlsb", "w") as archive:
        archive.writestr("xl/workbook.bin", records)
    assert uses_1904_dates(tmp_path / "a.xlsb") is expected


def create_ods_source(directory, spanned_row_count):
    """Write a column `month` with one cell: 31 January 2025 as a serial number in the 1904 date system."""
    content = f"""<office:document-content><office:body><office:spreadsheet>
        <table:calculation-settings><table:null-date table:date-value="1904-01-01"/></table:calculation-settings>
        <table:table table:name="Sheet"><table:table-row><table:table-cell office:value-type="string"
        ><text:p>month</text:p></table:table-cell></table:table-row><table:table-row><table:table-cell
        table:number-rows-spanned="{spanned_row_count}" office:value-type="float" office:value="44226"
        /></table:table-row></table:table></office:spreadsheet></office:body></office:document-content>"""
    with zipfile.ZipFile(directory / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", content)
    return FileSource(directory, "a.ods", FileOptions(), "month")


def test_ods_serial_numbers_follow_1904_date_system(tmp_path):
    assert list_period_names(create_ods_source(tmp_path, spanned_row_count=1)) == ["2025-01"]


def test_ods_with_merged_rows_is_rejected(tmp_path):
    with pytest.raises(DataError, match="has merged cells"):
        create_ods_source(tmp_path, spanned_row_count=2).list_periods()


@pytest.mark.parametrize("has_label_source", [False, True])
def test_default_dates_follow_1904_date_system(tmp_path, has_label_source):
    frame = make_labelled_scores("2025-01", 600)
    serial_number = (date(2025, 3, 15) - EPOCH_1904).days
    frame["defaulted"] = pd.Series([serial_number if is_bad else None for is_bad in frame.bad], dtype=object)
    workbook = create_workbook([frame.columns, *frame.itertuples(index=False)])
    workbook.epoch = CALENDAR_MAC_1904
    project = Project(tmp_path)
    workbook.save(tmp_path / "a.xlsx")
    outcome = {"default_date": "defaulted", "window": 6}
    if has_label_source:
        outcome["source"] = {"file": "a.xlsx"}
    project.configure(make_model_settings(source={"file": "a.xlsx"}, key="id", outcomes=[outcome]))
    assert f"only {frame.bad.sum()} development bads" in project("freeze").err


@pytest.mark.parametrize("dimension", ["declared", "absent", "A1"])
def test_distant_cell_is_rejected_before_the_sheet_is_loaded(tmp_path, dimension):
    workbook = create_workbook([("score", "income"), (1, 2), (3, 4)])
    workbook.active["Z1048576"] = "x"
    workbook.save(tmp_path / "original.xlsx")
    replacement = {"declared": rb"\g<0>", "absent": b"", "A1": b'<dimension ref="A1"/>'}[dimension]
    with zipfile.ZipFile(tmp_path / "original.xlsx") as original, zipfile.ZipFile(tmp_path / "a.xlsx", "w") as edited:
        for name in original.namelist():
            edited.writestr(name, re.sub(rb"<dimension [^>]*>", replacement, original.read(name)))
    with pytest.raises(DataError, match=r"extends to Z1048576.*limit of 2,000,000 cells"):
        FileSource(tmp_path, "a.xlsx", FileOptions()).list_columns()


def test_missing_sheet_part_is_rejected(tmp_path):
    create_workbook([("score", "income"), (1, 2)]).save(tmp_path / "original.xlsx")
    with zipfile.ZipFile(tmp_path / "original.xlsx") as original, zipfile.ZipFile(tmp_path / "a.xlsx", "w") as edited:
        for name in set(original.namelist()) - {"xl/worksheets/sheet1.xml"}:
            edited.writestr(name, original.read(name))
    with pytest.raises(DataError, match="corrupt, truncated"):
        FileSource(tmp_path, "a.xlsx", FileOptions()).list_columns()


def test_distant_formatted_empty_cell_is_ignored(tmp_path):
    workbook = create_workbook([("score", "income"), (1, 2), (3, 4)])
    workbook.active["Z1048576"].number_format = "0.00"
    assert read_column(create_source(tmp_path, workbook), "score") == [1, 3]


def test_dense_sheet_may_exceed_the_sparse_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("psi_monitor.limits.MAX_EXCEL_SPARSE_CELLS", 10)
    workbook = create_workbook([("score", "income"), *((index, index) for index in range(100))])
    assert len(read_column(create_source(tmp_path, workbook), "score")) == 100


def test_distant_cell_on_unselected_sheet_is_ignored(tmp_path):
    workbook = create_workbook([("score", "income"), (1, 2), (3, 4)])
    workbook.create_sheet("Notes")["A1"] = "x"
    workbook["Notes"]["Z1048576"] = "x"
    workbook.save(tmp_path / "a.xlsx")
    assert read_column(FileSource(tmp_path, "a.xlsx", FileOptions(sheet="Sheet")), "score") == [1, 3]


def test_text_with_dot_as_thousands_separator_keeps_trailing_zeros(tmp_path):
    workbook = create_workbook([("score", "income"), ("693,2", "39.189"), ("656,9", "46.460"), ("537,6", "35.000")])
    assert read_column(create_source(tmp_path, workbook), "income") == ["39189", "46460", "35000"]
