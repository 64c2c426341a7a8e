"""SAS, Stata and zip files and pandas periods produce the same bins as a plain CSV, or an error with the cause."""

import gzip
import io
import struct
import subprocess
import threading
import zipfile
from datetime import date, datetime

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from psi_monitor.config.schema import FileOptions
from psi_monitor.sources.files.source import FileSource
from tests.support.file_variants import CSV_TEXT, CSV_VARIANTS, FRAME, run_on_file
from tests.support.project import COMMAND, Project, make_scores
from tests.support.servers import ROOT

DAYS_SINCE_1960 = (FRAME.month - pd.Timestamp("1960-01-01")).dt.days
WRITER_BY_SUFFIX = {"xpt": pyreadstat.write_xport, "dta": pyreadstat.write_dta}
# Offsets within a zip archive's central directory header.
FLAGS_OFFSET = 8
COMPRESSION_METHOD_OFFSET = 10


@pytest.fixture(scope="module")
def expected_bins(tmp_path_factory):
    return run_on_file(Project(tmp_path_factory.mktemp("plain_csv")), CSV_TEXT)


def read_column(path, column, **options):
    source = FileSource(path.parent, path.name, FileOptions(**options))
    return source.fetch_rows([column], None).columns[column].to_pylist()


def create_zip(members, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize(("suffix", "display_format"), [("xpt", "MONYY7."), ("dta", "%td")])
def test_sas_and_stata_files_match_csv_across_batches(project, expected_bins, monkeypatch, suffix, display_format):
    monkeypatch.setattr("psi_monitor.sources.files.statistical._CELLS_PER_BATCH", 500)
    path = project.directory / f"data.{suffix}"
    WRITER_BY_SUFFIX[suffix](FRAME.assign(month=DAYS_SINCE_1960), path, variable_format={"month": display_format})
    assert run_on_file(project, None, path.name) == expected_bins


@pytest.mark.parametrize(
    ("suffix", "display_format", "stored_value", "expected"),
    [
        ("xpt", "DATE9.", 23_772, date(2025, 1, 31)),
        ("xpt", "YYMMN6.", 23_772, date(2025, 1, 31)),
        ("xpt", "YYQ6.", 23_772, date(2025, 1, 31)),
        ("xpt", "E8601DA10.", 23_772, date(2025, 1, 31)),
        ("xpt", "DATETIME20.", 2_053_900_860, "2025-01-31 00:01"),
        ("xpt", "DTDATE9.", 2_053_900_860, "2025-01-31 00:01"),
        ("xpt", "E8601DN.", 2_053_900_860, "2025-01-31 00:01"),
        ("xpt", "DATE9.", -1, date(1959, 12, 31)),
        ("xpt", "DATE9.", 1e15, None),
        ("xpt", "DOLLAR8.", 23_772, 23_772),
        ("xpt", "TIME8.", 60, 60),
        ("dta", "%tdDD/NN/CCYY", 23_772, date(2025, 1, 31)),
        ("dta", "%tc", 2_053_900_860_000, "2025-01-31 00:01"),
        ("dta", "%tw", 65 * 52 + 2, date(2025, 1, 15)),
        ("dta", "%tm", 65 * 12 + 1, date(2025, 2, 1)),
        ("dta", "%-tq", 65 * 4 + 1, date(2025, 4, 1)),
        ("dta", "%th", 65 * 2 + 1, date(2025, 7, 1)),
        ("dta", "%9.0g", 23_772, 23_772),
    ],
)
def test_display_format_determines_date_conversion(tmp_path, suffix, display_format, stored_value, expected):
    path = tmp_path / f"a.{suffix}"
    frame = pd.DataFrame({"x": [stored_value, np.nan], "y": 1.0})
    WRITER_BY_SUFFIX[suffix](frame, path, variable_format={"x": display_format})
    if isinstance(expected, str):
        expected = datetime.fromisoformat(expected)
    assert read_column(path, "x") == [expected, None]


@pytest.mark.parametrize(("suffix", "missing_code"), [("xpt", ".A"), ("xpt", "._"), ("dta", ".a")])
@pytest.mark.parametrize("is_special", [False, True])
def test_missing_code_counts_as_missing_unless_configured_as_special(project, suffix, missing_code, is_special):
    path = project.directory / f"data.{suffix}"
    frame = FRAME.assign(income=FRAME.income.fillna(1))
    # 0.5 is a placeholder, whose bytes are replaced with those of `missing_code`.
    frame.loc[[0, 1, 2, 400, 401], "income"] = 0.5
    frame.loc[3, "income"] = np.nan
    WRITER_BY_SUFFIX[suffix](frame, path)
    if suffix == "xpt":
        placeholder_bytes = b"\x40\x80".ljust(8, b"\0")
        code_bytes = missing_code[1].encode().ljust(8, b"\0")
    else:
        placeholder_bytes = struct.pack("<d", 0.5)
        code_bytes = struct.pack("<Q", 0x7FE0010000000000)
    content = path.read_bytes().replace(placeholder_bytes, code_bytes)
    variables = {"income": {"special": [missing_code] if is_special else []}}

    bins = run_on_file(project, content, path.name, variables=variables)

    counts_by_label = {label: (expected, actual) for variable, label, expected, actual in bins if variable == "income"}
    special_bin_counts = [counts for label, counts in counts_by_label.items() if missing_code in label]
    assert counts_by_label["Missing"] == ((1, 0) if is_special else (4, 2))
    assert special_bin_counts == ([(3, 2)] if is_special else [])


def test_stata_float32_is_binned_by_its_displayed_value(project):
    frame = FRAME.assign(income=np.resize(np.float32([0.7, 0.1]), len(FRAME)))
    frame.to_stata(project.directory / "data.dta", write_index=False, version=118)
    bins = run_on_file(project, None, "data.dta", variables={"income": {"edges": [0.7]}})
    assert ("income", "[0.7, inf)", 150, 100) in bins


def test_non_utf8_transport_file_requires_encoding_setting(project):
    path = project.directory / "data.xpt"
    pyreadstat.write_xport(FRAME.assign(channel="abcd"), path)
    content = path.read_bytes().replace(b"abcd", "网上".encode("gbk"))
    assert "Set `encoding`" in run_on_file(project, content, path.name, exit_code=1)
    assert set(read_column(path, "channel", encoding="gbk")) == {"网上"}
    message = run_on_file(project, None, path.name, exit_code=2, source_settings={"encoding": "klingon"})
    assert "is not an encoding" in message


@pytest.mark.parametrize(
    ("suffix", "corrupt_content", "expected_message"),
    [
        ("xpt", lambda content: content[:-1001], "corrupt, truncated"),
        ("dta", lambda content: content[:-1001], "corrupt, truncated"),
        ("xpt", lambda content: content + content[240:], "several data sets"),
        ("xpt", lambda content: b"**COMPRESSED** " * 16, "PROC CPORT"),
        ("xpt", lambda content: b"", "corrupt, truncated"),
    ],
)
def test_corrupt_sas_or_stata_file_reports_cause(project, suffix, corrupt_content, expected_message):
    path = project.directory / f"data.{suffix}"
    WRITER_BY_SUFFIX[suffix](FRAME, path)
    assert expected_message in run_on_file(project, corrupt_content(path.read_bytes()), path.name, exit_code=1)


def test_sas7bdat_written_by_sas_yields_dates_and_missing_codes(tmp_path):
    content = gzip.decompress((ROOT / "tests/fixtures/samples/datetime.sas7bdat.gz").read_bytes())
    path = tmp_path / "A.SAS7BDAT"
    path.write_bytes(content)
    assert read_column(path, "Date1") == [date(1677, 9, 22), date(1960, 1, 1), date(2016, 2, 29), date(2262, 4, 11)]
    assert str(read_column(path, "DateTime")[2]) == "2016-02-29 23:59:59"
    # Replace 2016-02-29 with the missing code .A.
    content = content.replace(struct.pack("<d", 20_513), bytes.fromhex("0000000000fdffff"))
    path.write_bytes(content)
    assert read_column(path, "Taiw")[1:3] == [date(1960, 1, 1), None]
    # Replace the column's date format with a currency format.
    path.write_bytes(content.replace(b"MINGUO", b"DOLLAR"))
    assert read_column(path, "Taiw")[1:3] == ["0", ".A"]


def test_text_file_with_sas7bdat_suffix_is_rejected(project):
    assert "corrupt, truncated" in run_on_file(project, CSV_TEXT, "data.sas7bdat", exit_code=1)


@pytest.mark.parametrize("variant", ["semicolons and decimal commas", "UTF-16", "GBK", "title rows"])
def test_zipped_csv_matches_plain_csv(project, expected_bins, variant):
    members = {
        "out/": "",
        "out/Scores.CSV": CSV_VARIANTS[variant],
        "__MACOSX/out/._Scores.CSV": "x",
        "README.txt": "Notes",
    }
    assert run_on_file(project, create_zip(members), "data.zip") == expected_bins


def replace_header_byte(content, offset, value):
    """Replace the byte at `offset` in the first central directory header of the zip archive `content`."""
    index = content.index(b"PK\x01\x02") + offset
    return content[:index] + bytes([value]) + content[index + 1 :]


UNCOMPRESSED_ZIP = create_zip({"a.csv": CSV_TEXT + "2025-02-28,1,1,Jane,1\n"}, zipfile.ZIP_STORED)


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (create_zip({"a.csv": CSV_TEXT, "b.txt": CSV_TEXT}), "contains several tables: a.csv, b.txt"),
        (create_zip({"a.csv": CSV_TEXT, "b.xlsx": "x"}), "contains several tables: a.csv, b.xlsx"),
        (create_zip({"notes.pdf": "x"}), "contains no CSV"),
        (create_zip({"a.sas7bdat": "x"}), "contains no CSV"),
        (create_zip({}), "contains no CSV"),
        (create_zip({"a.csv": ""}), "is empty"),
        (UNCOMPRESSED_ZIP[:-200], "corrupt, truncated"),
        (UNCOMPRESSED_ZIP.replace(b"Jane", b"Jano"), "corrupt, truncated"),
        (replace_header_byte(UNCOMPRESSED_ZIP, FLAGS_OFFSET, 1), "password-protected"),
        (replace_header_byte(UNCOMPRESSED_ZIP, COMPRESSION_METHOD_OFFSET, 9), "Deflate64"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_zip_reports_cause_without_row_data(project, content, expected_message):
    message = run_on_file(project, content, "data.zip", exit_code=1)
    assert expected_message in message
    assert "Jan" not in message


@pytest.mark.parametrize(
    ("pandas_frequency", "frequency"), [("M", "month"), ("D", "month"), ("Q", "quarter"), ("W", "week")]
)
@pytest.mark.parametrize("use_subprocess", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_pandas_periods_in_parquet_are_read_as_dates(project, monkeypatch, pandas_frequency, frequency, use_subprocess):
    """In a new process, pandas has not yet registered its period extension type with Arrow."""
    monkeypatch.chdir(project.directory)
    frame = pd.concat([make_scores("2025-01", 300), make_scores("2025-04", 200)], ignore_index=True)
    periods = pd.to_datetime(frame.month).dt.to_period(pandas_frequency)
    frame.assign(month=periods).to_parquet("a.parquet", row_group_size=70)
    if use_subprocess:
        subprocess.run([*COMMAND, "init", "a.parquet", "--period", frequency], check=True)
    else:
        project("init", "a.parquet", "--period", frequency)
    project("freeze")
    last_period = {"month": "2025-04", "quarter": "2025-Q2", "week": "2025-W14"}[frequency]
    project("run", "--period", last_period)
    assert project.query("SELECT sum(actual_count) FROM psi_bins WHERE variable = 'income'") == [(200,)]


def test_fiscal_quarter_is_read_as_its_first_day(tmp_path):
    pd.DataFrame({"x": pd.PeriodIndex(["2026Q1", None], freq="Q-MAR")}).to_parquet(tmp_path / "a.parquet")
    assert read_column(tmp_path / "a.parquet", "x") == [date(2025, 4, 1), None]


@pytest.mark.parametrize("development_period", ["2025-01", "2025-03"])
def test_init_accepts_glob_with_columns_added_in_later_files(project, monkeypatch, development_period):
    monkeypatch.chdir(project.directory)
    added_columns = {"age": np.arange(2000) % 50 + 20, "opened": "2024-05-17"}
    project.load(
        make_scores("2025-01"),
        make_scores("2025-02"),
        make_scores("2025-03", **added_columns),
        make_scores("2025-04", **added_columns),
    )
    project("init", "data/*.csv", "--from", development_period, "--to", development_period)
    config_text = project.config.read_text()
    if development_period == "2025-01":
        assert "# age is left out: data/2025-01.csv lacks it" in config_text
    else:
        assert "age: {type: numeric" in config_text
        assert "# opened is left out: a date" in config_text
    project("freeze")
    project("run", "--period", "2025-04")
    assert ("age" in project.get_results("2025-04")) == (development_period == "2025-03")


def test_init_reports_file_that_lacks_requested_column(project, monkeypatch):
    monkeypatch.chdir(project.directory)
    project.load(make_scores("2025-01"), make_scores("2025-02", points=1))
    for option in ("--score", "--period-column"):
        assert '2025-01.csv has no column "points"' in project("init", "data/*.csv", option, "points", code=1).err


@pytest.mark.parametrize("file_name", ["a.zip", "a.csv"])
def test_partially_read_file_leaves_no_thread(tmp_path, file_name):
    data_lines = CSV_TEXT.partition("\n")[2]
    content = (CSV_TEXT + data_lines * 2000).encode("gbk")
    if file_name == "a.zip":
        content = create_zip({"a.csv": content}, zipfile.ZIP_STORED)
    (tmp_path / file_name).write_bytes(content)
    threads_before = set(threading.enumerate())
    sample = FileSource(tmp_path, file_name, FileOptions()).fetch_rows(["score"], None, limit=10)
    assert sample.row_count < 2001 * len(FRAME)
    assert set(threading.enumerate()) <= threads_before
