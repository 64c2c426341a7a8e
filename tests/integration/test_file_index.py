"""The file index skips unchanged files that contain only other periods."""

import os
from dataclasses import dataclass

import pandas as pd
import pytest

from psi_monitor.config.schema import FileOptions
from psi_monitor.domain.periods import MONTHLY_FREQUENCY
from psi_monitor.sources.dates import DateOptions
from psi_monitor.sources.files import index, source
from tests.support.project import make_scores


@dataclass(frozen=True)
class ScanResult:
    row_count: int
    # The stems of the files that were opened.
    opened_files: set[str]
    undated_row_count: int = 0


ALL_FILES = {"1", "2", "3"}


@pytest.fixture
def scan_files(tmp_path, monkeypatch):
    """Write 1.csv, 2.csv and 3.csv with one month each, and return a function that scans them for one period."""
    monkeypatch.setattr(index, "MIN_FILE_AGE_SECONDS", 0)
    for month in (1, 2, 3):
        make_scores(f"2025-0{month}", 100 * month).to_csv(tmp_path / f"{month}.csv", index=False)
    opened_files = set()
    original_open_table = source.open_table

    def record_open_table(path, *arguments):
        opened_files.add(path.stem)
        return original_open_table(path, *arguments)

    monkeypatch.setattr(source, "open_table", record_open_table)

    def scan_period(period="2025-03", period_column="month", where=None, **date_settings):
        opened_files.clear()
        date_options = DateOptions(**date_settings)
        file_source = source.FileSource(tmp_path, "*.csv", FileOptions(), period_column, where, date_options)
        sample = file_source.fetch_rows(["score"], MONTHLY_FREQUENCY.parse_period_range(period, period))
        return ScanResult(sample.row_count, set(opened_files), sample.undated_row_count)

    return scan_period


def test_later_scans_open_only_files_of_requested_period(scan_files):
    assert scan_files() == ScanResult(300, ALL_FILES)
    assert scan_files() == ScanResult(300, {"3"})
    assert scan_files("2025-01") == ScanResult(100, {"1"})
    assert scan_files("2025-04") == ScanResult(0, set())


def test_file_rewritten_with_same_size_and_mtime_is_reread(scan_files, tmp_path):
    scan_files()
    path = tmp_path / "1.csv"
    original_stat = path.stat()
    path.write_bytes(path.read_bytes().replace(b"2025-01", b"2025-03"))
    os.utime(path, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))
    assert scan_files() == ScanResult(400, {"1", "3"})


def test_file_below_minimum_age_is_not_indexed(scan_files, monkeypatch):
    """A file system with coarse timestamps could hide a second change."""
    monkeypatch.setattr(index, "MIN_FILE_AGE_SECONDS", 3600)
    scan_files()
    assert scan_files() == ScanResult(300, ALL_FILES)


def test_undated_row_count_of_skipped_file_is_cached_per_where(scan_files, tmp_path):
    frame = make_scores("2025-01", 100)
    frame.assign(month=frame.month.mask(frame.index < 7, "soon")).to_csv(tmp_path / "1.csv", index=False)
    assert scan_files() == ScanResult(300, ALL_FILES, undated_row_count=7)
    assert scan_files() == ScanResult(300, {"3"}, undated_row_count=7)
    assert scan_files(where="month <> 'soon'") == ScanResult(300, ALL_FILES, undated_row_count=0)


def test_different_period_column_or_format_uses_separate_index(scan_files, tmp_path):
    for month in (1, 2, 3):
        path = tmp_path / f"{month}.csv"
        pd.read_csv(path).assign(due="2025-03").to_csv(path, index=False)
    scan_files()
    assert scan_files(period_column="due") == ScanResult(600, ALL_FILES)
    assert scan_files(format="%Y-%m") == ScanResult(300, ALL_FILES)


def test_files_are_not_indexed_when_date_order_is_inferred(scan_files, tmp_path):
    for stem, date_text in (("1", "01/03/2025"), ("2", "03/02/2025"), ("3", "31/03/2025")):
        make_scores("2025-01", 100).assign(month=date_text).to_csv(tmp_path / f"{stem}.csv", index=False)
    assert scan_files() == ScanResult(200, ALL_FILES)
    make_scores("2025-01", 50).assign(month="03/31/2025").to_csv(tmp_path / "3.csv", index=False)
    assert scan_files() == ScanResult(150, ALL_FILES)
    assert scan_files(order="mdy").opened_files == ALL_FILES
    assert scan_files(order="mdy").opened_files == {"2", "3"}


def test_corrupt_or_unwritable_index_falls_back_to_full_scan(scan_files, tmp_path, monkeypatch):
    monkeypatch.setenv("PSI_MONITOR_CACHE", str(tmp_path / "cache"))
    scan_files()
    (index_path,) = (tmp_path / "cache").iterdir()
    index_path.write_text("[")
    assert scan_files() == ScanResult(300, ALL_FILES)
    monkeypatch.setenv("PSI_MONITOR_CACHE", str(index_path / "below_a_file"))
    assert scan_files() == ScanResult(300, ALL_FILES)
    assert scan_files() == ScanResult(300, ALL_FILES)
