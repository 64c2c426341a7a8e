"""Each file format and CSV variant produces the same bins as a plain CSV, or an error with the cause."""

import gzip

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from psi_monitor.config.schema import FileOptions
from psi_monitor.sources.files.source import FileSource
from tests.support.engines import ONLY_MARCH
from tests.support.file_variants import CSV_TEXT, CSV_VARIANTS, FRAME, format_dates, run_on_file
from tests.support.project import SHARED_DATA, Project, make_model_settings, make_scores, needs_shared_data, run_cli


@pytest.fixture(scope="module")
def expected_bins(tmp_path_factory):
    bins = run_on_file(Project(tmp_path_factory.mktemp("plain_csv")), CSV_TEXT)
    branch_bins = [(label, expected, actual) for variable, label, expected, actual in bins if variable == "branch"]
    assert branch_bins[:3] == [("001", 100, 67), ("01", 100, 67), ("1", 100, 66)]
    return bins


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_variant_matches_plain_csv(project, expected_bins, variant):
    assert run_on_file(project, CSV_VARIANTS[variant]) == expected_bins


def test_gzip_matches_plain_csv(project, expected_bins):
    assert run_on_file(project, gzip.compress(CSV_TEXT.encode()), "data.csv.gz") == expected_bins


def test_excel_with_cover_sheet_title_and_totals_matches_plain_csv(project, expected_bins):
    with pd.ExcelWriter(project.directory / "data.xlsx", engine="xlsxwriter") as writer:
        writer.book.add_worksheet("Cover").write(0, 0, "Confidential")
        FRAME.to_excel(writer, sheet_name="Scores", index=False, startrow=3, startcol=1)
        writer.sheets["Scores"].write(0, 0, "Scoring snapshot")
        writer.sheets["Scores"].write_row(len(FRAME) + 4, 1, ["Total", 300_000])
    assert run_on_file(project, None, "data.xlsx") == expected_bins


@pytest.mark.parametrize("is_partitioned", [False, True])
def test_parquet_matches_plain_csv(project, expected_bins, is_partitioned):
    frame = FRAME.astype({"score": "float32", "channel": "category"})
    if is_partitioned:
        frame = frame.assign(month=frame.month.dt.strftime("%Y%m"))
        frame.to_parquet(project.directory / "data", partition_cols=["month"])
    else:
        frame.to_parquet(project.directory / "data", row_group_size=70)
    assert run_on_file(project, None, "data/*/*.parquet" if is_partitioned else "data") == expected_bins


def test_wide_parquet_counts_are_equal_across_passes(project):
    income_copies = [FRAME.income.rename(f"v{index}") for index in range(130)]
    wide_frame = pd.concat([FRAME, *income_copies], axis=1)
    wide_frame.to_parquet(project.directory / "data.parquet")
    bins = run_on_file(project, None, "data.parquet", variables=list(wide_frame.columns[5:]), segments=["branch"])
    bin_table = pd.DataFrame(bins, columns=["variable", "label", "expected_count", "actual_count"])
    counts_by_variable = bin_table.groupby("variable")["actual_count"].agg(lambda counts: tuple(sorted(counts)))
    assert counts_by_variable.filter(like="v").value_counts().tolist() == [130]
    assert sum(counts_by_variable["v129"]) == 2 * 200


def test_glob_of_mixed_formats_matches_plain_csv(project, expected_bins):
    FRAME[:350].to_csv(project.directory / "data1.csv", index=False, sep=";", decimal=",", encoding="gbk")
    FRAME[350:].iloc[:, ::-1].to_excel(project.directory / "data2.xlsx", index=False, engine="xlsxwriter")
    assert run_on_file(project, None, "data*") == expected_bins


def test_ambiguous_dates_require_date_order(project, expected_bins):
    assert "date_order" in run_on_file(project, format_dates("01/{:%m/%Y}"), exit_code=1)
    assert run_on_file(project, None, date_order="dmy") == expected_bins


def test_ambiguous_decimal_separator_requires_decimal_setting(project):
    text = "month;score\n" + "2025-01;1,234\n2025-02;1,234\n" * 50
    assert "Set decimal" in run_on_file(project, text, exit_code=1, variables=[])
    assert ("score", "1.234", 50, 50) in run_on_file(project, None, source_settings={"decimal": ","}, variables=[])


def test_undated_rows_are_reported(project, expected_bins):
    assert run_on_file(project, CSV_TEXT + "soon,600,1,x,1\n,600,1,x,1\n") == expected_bins
    assert "for an unreadable period: 2" in project("freeze").err
    assert "2 rows of the source have no readable period" in project.read_page("2025-02/index.html")


def test_column_type_is_fixed_by_baseline(project):
    project.start(
        make_model_settings(variables=["branch"]),
        development=make_scores("2025-01", branch=["01", "02", "10", "x"] * 500),
    )
    project.run(make_scores("2025-02", branch=["10", "01"] * 1000, score=["error"] + ["600"] * 1999))
    query = "SELECT label, actual_count FROM psi_bins WHERE actual_count IN (1, 1000) ORDER BY variable, bin_number"
    assert project.query(query) == [("01", 1000), ("10", 1000), ("Unseen", 1)]


@pytest.mark.parametrize(
    ("content", "file_name", "expected_message"),
    [
        (CSV_TEXT + "2025-02-28,Jane Doe", "data.csv", "2 fields, where the header has 5"),
        ("", "data.csv", "is empty"),
        (CSV_TEXT.partition("\n")[0], "data.csv", "no development rows"),
        (CSV_TEXT.replace("income", "score", 1), "data.csv", '2 columns named "score"'),
        (CSV_TEXT.replace("2025-", "Q"), "data.csv", "can be parsed as a date"),
        (b"PAR1 cut short", "data.parquet", "corrupt, truncated"),
        (b"PK\x03\x04 cut short", "data.xlsx", "as a workbook"),
        (np.random.default_rng(0).bytes(3000), "data.csv", "data.csv"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "bytes",
)
def test_unreadable_file_reports_cause_without_row_data(project, content, file_name, expected_message):
    message = run_on_file(project, content, file_name, exit_code=1)
    assert expected_message in message
    assert "Jane" not in message
    assert not (project.directory / "history.db").exists()


@needs_shared_data
def test_real_gbk_export_matches_parquet_copy(tmp_path):
    csv_path = SHARED_DATA / "600519.csv"
    pd.read_csv(csv_path, encoding="gbk", na_values="None").to_parquet(tmp_path / "clean.parquet")
    rows = run_cli("compare", tmp_path / "clean.parquet", csv_path, "--format", "json", code=None).rows
    psi_by_variable = {row["variable"]: row["psi"] for row in rows if row["psi"] is not None}
    assert {"收盘价", "涨跌幅", "成交量"} < set(psi_by_variable)
    assert set(psi_by_variable.values()) == {0}


@pytest.mark.parametrize("data_type", [pa.date32(), pa.date64(), *map(pa.timestamp, ("s", "ms", "us", "ns"))], ids=str)
@pytest.mark.parametrize("write_options", [{}, {"use_deprecated_int96_timestamps": True}, {"coerce_timestamps": "ms"}])
def test_pushdown_filter_keeps_every_row_group_of_period(tmp_path, data_type, write_options):
    dates = pa.array(pd.date_range("2026-02-25", "2026-04-05").date).cast(data_type)
    pa.parquet.write_table(pa.table({"month": dates}), tmp_path / "a.parquet", row_group_size=3, **write_options)
    source = FileSource(tmp_path, "a.parquet", FileOptions(), "month")
    assert source.fetch_rows(["month"], ONLY_MARCH).row_count == 31
