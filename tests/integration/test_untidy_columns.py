"""Real-world columns and sheets: durations, identifiers, amounts that resemble dates, and adjacent summary tables."""

from datetime import timedelta

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from psi_monitor import Baseline, DataError, psi, psi_from_counts
from psi_monitor.domain.values import parse_numbers, try_cast_to_floats
from psi_monitor.sources.column_roles import is_date_column, is_identifier_column
from tests.support.project import make_scores, run_cli


def make_durations(seed):
    hours = np.random.default_rng(seed).integers(-48, 2000, 1000)
    return pd.Series(pd.to_timedelta(hours, unit="h"))


def compare_frames(directory, expected, actual, suffix="csv", **write_options):
    """Write both frames to files, run `compare` on them, and return its rows by variable."""
    paths = [directory / f"expected.{suffix}", directory / f"actual.{suffix}"]
    write_method = "to_excel" if suffix == "xlsx" else f"to_{suffix}"
    for frame, path in zip((expected, actual), paths, strict=True):
        getattr(frame, write_method)(path, index=False, **write_options)
    return {row["variable"]: row for row in run_cli("compare", *paths, "--format", "json").rows}


DURATION_CONVERTERS = {
    "pandas": lambda values: values,
    "nanoseconds": lambda values: values.astype("timedelta64[ns]"),
    "Python": lambda values: [value.to_pytimedelta() for value in values],
    "interval": lambda values: pa.array([(0, 0, value.value) for value in values], pa.month_day_nano_interval()),
    "text": lambda values: values.astype(str),
}


@pytest.mark.parametrize("convert_durations", DURATION_CONVERTERS.values(), ids=list(DURATION_CONVERTERS))
def test_duration_is_binned_in_days(convert_durations):
    expected = make_durations(1)
    actual = make_durations(2)
    result_in_days = psi(expected / timedelta(days=1), actual / timedelta(days=1))
    assert psi(convert_durations(expected), convert_durations(actual)).bins == result_in_days.bins


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_duration_without_drift_in_file_has_low_psi(tmp_path, suffix):
    results = compare_frames(tmp_path, make_durations(1).to_frame("wait"), make_durations(2).to_frame("wait"), suffix)
    assert results["wait"]["psi"] < 0.05


def test_duration_text_formats_are_parsed_as_days():
    texts = ["5 days 03:00:00", "-1 days +18:00:00", "1 day, 6:00:00", "7 days", "0 days 00:00:00.864", "days"]
    days, _ = parse_numbers(pa.array(texts), "points")
    assert days == pytest.approx([5.125, -0.25, 1.25, 7, 1e-5, np.nan], nan_ok=True)


def test_interval_length_in_days_matches_duckdb():
    relation = duckdb.sql(
        "SELECT wait::INTERVAL AS wait, epoch(wait::INTERVAL) / 86400 AS days "
        "FROM (VALUES ('1 day'), ('14 months 2 days 3 hours'), ('-14 months'), (NULL)) AS waits (wait)"
    )
    # Slicing gives the arrays a non-zero offset.
    intervals, expected_days = (column.combine_chunks()[1:] for column in pa.table(relation).columns)
    np.testing.assert_array_equal(try_cast_to_floats(intervals), expected_days.to_numpy(zero_copy_only=False))


def test_duration_with_groups_is_counted_as_categories():
    values = pa.array([5, 7] * 50, pa.duration("s"))
    assert list(psi(values, values, groups=[["5"], ["7"]]).table.actual_count) == [50, 50, 0, 0]


def make_loans_with_identifiers(period, first_id):
    ids = first_id + 7 * np.arange(600)
    return make_scores(period, 600).assign(ID_CLIENTE=ids, ListingNumber=ids + 1, SK_ID_CURR=ids + 2)


def test_compare_and_init_skip_identifiers(project):
    expected = make_loans_with_identifiers("2025-01", 100_000)
    actual = make_loans_with_identifiers("2025-02", 900_000)
    assert set(compare_frames(project.directory, expected, actual)) == set(make_scores("2025-01")) - {"month"}
    project("init", project.directory / "expected.csv")
    for name in ("ID_CLIENTE", "ListingNumber", "SK_ID_CURR"):
        assert f"# {name} is left out: it looks like an identifier" in project.config.read_text()


@pytest.mark.parametrize("name", ["number_of_loans", "NoEmp", "NumberOfTrades", "DAYS_ID_PUBLISH", "paid", "PAID"])
def test_quantity_is_not_detected_as_identifier(name):
    assert not is_identifier_column(name, pa.array(np.random.default_rng(0).integers(0, 3000, 1000)))


def test_text_identifier_repeated_across_snapshots_is_skipped(tmp_path):
    frame = make_scores("2025-01", 900).assign(AccountID=[f"A{row % 300}" for row in range(900)])
    assert "AccountID" not in compare_frames(tmp_path, frame, frame)


def test_baseline_fit_skips_dates_and_identifiers(caplog):
    frame = make_loans_with_identifiers("2025-01", 100_000).assign(
        opened=pd.date_range("1950-01-01", periods=600), holder=[f"person {row}" for row in range(600)]
    )
    frame_with_durations = frame.assign(wait=make_durations(1)[:600])
    baseline = Baseline.fit(frame_with_durations.assign(cohort=pd.Period("2025-01")))
    date_reasons = dict.fromkeys(["month", "opened", "cohort"], "it holds dates")
    identifier_reasons = dict.fromkeys(["ID_CLIENTE", "ListingNumber", "SK_ID_CURR"], "it looks like an identifier")
    assert baseline.left_out == date_reasons | identifier_reasons
    assert all(name in caplog.text for name in baseline.left_out)

    statuses = baseline.compare(frame_with_durations).set_index("variable").status
    assert statuses["holder"] == "failed"
    assert statuses["wait"] == "stable"
    assert "opened" not in statuses
    with pytest.raises(DataError, match="opened is left out: it holds dates"):
        baseline.result(frame, "opened")
    assert list(Baseline.fit(frame, ["ID_CLIENTE"]).compare(frame).variable) == ["ID_CLIENTE"]
    with pytest.raises(DataError, match="only dates and identifiers"):
        Baseline.fit(frame[["opened", "ID_CLIENTE"]])


@pytest.mark.parametrize(
    "name", ["monthly_income", "income_per_month", "income_month", "IncomeToDate", "lifetime_value", "月收入"]
)
def test_amount_with_date_term_in_name_is_not_detected_as_date(tmp_path, name):
    expected = pd.DataFrame({name: np.random.default_rng(0).normal(50_000, 4000, 500).round(), "age": 40})
    assert compare_frames(tmp_path, expected, expected / 2)[name]["status"] == "critical"


def test_amounts_with_missing_token_in_first_row_are_not_detected_as_dates():
    assert not is_date_column("income", pa.array(["NA", *map(str, range(45_000, 45_100))]))


@pytest.mark.parametrize("name", ["month", "ReportMonth", "ApprovalDate", "date_opened", "issue_d", "opendate", "日期"])
def test_day_numbers_with_date_column_name_are_detected_as_dates(name):
    assert is_date_column(name, pa.array(range(45_000, 45_100)))


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("columns", [["income", "age", "channel"], ["channel", "region"], ["income"]], ids="+".join)
@pytest.mark.parametrize(
    ("is_summary_left", "blank_column_count", "summary_first_row", "summary_row_count"),
    [
        (False, 1, 4, 3),
        (False, 0, 4, 3),
        (True, 1, 4, 3),
        (True, 0, 4, 3),
        (False, 1, 4, 70),
        (True, 1, 58, 9),
        (False, 0, 1, 3),
    ],
)
@pytest.mark.slow
def test_summary_table_beside_data_is_ignored(
    tmp_path, suffix, columns, is_summary_left, blank_column_count, summary_first_row, summary_row_count
):
    def make_table(shift):
        row_indices = np.arange(60)
        values_by_column = {
            "income": row_indices * 10 + shift,
            "age": row_indices % 7,
            "channel": np.resize(["web", "shop", "web" if shift else "post"], 60),
            "region": np.resize(["N", "S"], 60),
        }
        return pd.DataFrame(values_by_column)[columns]

    def add_summary(table):
        data_cells = pd.DataFrame([columns, *table.to_numpy().tolist()])
        measure_rows = [[f"m{index}", index] for index in range(summary_row_count - 2)]
        summary_cells = pd.DataFrame(
            [["Measure", "Value"], *measure_rows, ["Total", 9]],
            index=range(summary_first_row, summary_first_row + summary_row_count),
        )
        blocks = [data_cells, pd.DataFrame(columns=range(blank_column_count)), summary_cells]
        if is_summary_left:
            blocks.reverse()
        return pd.concat(blocks, axis=1).sort_index()

    expected = make_table(shift=0)
    actual = make_table(shift=500)
    results_without_summary = compare_frames(tmp_path, expected, actual, suffix)
    results = compare_frames(tmp_path, add_summary(expected), add_summary(actual), suffix, header=False)
    assert results == results_without_summary


def test_row_with_only_index_cell_counts_as_missing(tmp_path):
    path = tmp_path / "indexed.csv"
    pd.DataFrame({"income": [1, None, 3, None]}).to_csv(path)
    assert run_cli("compare", path, path, "--format", "json").rows[0]["missing_rate"] == 0.5


@pytest.mark.parametrize("label", ["Missing", "MISSING", "(missing)", "NaN", "null", "N/A", None, np.nan])
def test_count_labelled_missing_raises_missing_rate_alarm(label):
    result = psi_from_counts([4850, 300, 4850], [4550, 900, 4550], ["low", label, "high"])
    assert (result.missing_rate, result.alarms, result.status) == (0.09, ("missing_rate",), "watch")
    assert result.psi == pytest.approx(0.06 * np.log(3) + 0.06 * np.log(97 / 91))
    assert list(result.table.actual_count) == [4550, 900, 4550]
    assert list(result.table.label) == ["low", label if isinstance(label, str) else "Missing", "high"]


def test_nan_key_takes_precedence_over_na_text_as_missing_bin():
    expected = pd.Series(["n/a"] * 900 + [None] * 20).value_counts(dropna=False)
    actual = pd.Series(["n/a"] * 900 + [None] * 100).value_counts(dropna=False)
    assert psi_from_counts(expected, actual).missing_rate == 0.1


def test_count_labelled_unseen_raises_unseen_alarm():
    result = psi_from_counts([0, 5000, 5000], [600, 4700, 4700], ["Unseen", "a", "b"])
    result_from_rows = psi(["a", "b"] * 5000, ["a", "b"] * 4700 + ["c"] * 600)
    assert result.alarms == result_from_rows.alarms != ()
    assert list(result.table.label) == ["Unseen", "a", "b"]


def run_init(project, monthly_row_counts, *flags):
    """Run `init` on consecutive months from 2024-01, and return the configuration that it writes."""
    periods = pd.period_range("2024-01", periods=len(monthly_row_counts), freq="M")
    frames = [
        make_scores(str(period), row_count)
        for period, row_count in zip(periods, monthly_row_counts, strict=True)
        if row_count
    ]
    pd.concat(frames).to_csv(project.directory / "loans.csv", index=False)
    project("init", project.directory / "loans.csv", *flags)
    return project.config.read_text()


@pytest.mark.parametrize(
    ("monthly_row_counts", "flags", "expected_window"),
    [
        ([1, 0, 2, 1200, 1200, 1200], [], "2024-04, to: 2024-04"),
        ([1, 2, *[300] * 9], [], "2024-03, to: 2024-06"),
        ([50] * 12, [], "2024-01, to: 2024-06"),
        ([600] * 9, [], "2024-01, to: 2024-03"),
        ([500, 500, 500, 500, 20_000], [], "2024-01, to: 2024-02"),
        ([1, 2, *[600] * 4], ["--from", "2024-01"], "2024-01, to: 2024-04"),
        ([1, 2, *[600] * 4], ["--to", "2024-05"], "2024-03, to: 2024-05"),
        ([20, 20, *[600] * 4], ["--to", "2024-02"], "2024-01, to: 2024-02"),
    ],
)
def test_init_selects_development_window_with_enough_rows(project, monthly_row_counts, flags, expected_window):
    assert f"development: {{from: {expected_window}}}" in run_init(project, monthly_row_counts, *flags)


def test_duckdb_interval_in_parquet_is_read_as_days(tmp_path):
    expected_path = tmp_path / "expected.parquet"
    actual_path = tmp_path / "actual.parquet"
    intervals = duckdb.sql("SELECT to_days(range::INT) + INTERVAL 6 HOUR AS wait FROM range(500) UNION ALL SELECT NULL")
    intervals.write_parquet(str(expected_path))
    pd.DataFrame({"wait": [*(np.arange(500) + 0.25), None]}).to_parquet(actual_path)
    assert run_cli("compare", expected_path, actual_path, "--format", "json").rows[0]["psi"] == 0


@pytest.mark.parametrize("id_template", ["{}", "A{}"])
def test_init_selects_first_identifier_unique_in_each_period_as_key(project, id_template):
    account_ids = [id_template.format(7 * row) for row in range(600)]
    columns = {
        "holder": [f"person {row}" for row in range(600)],
        "customer_id": np.arange(600) // 2 * 3,
        "AccountNo": account_ids,
        "card_id": account_ids,
    }
    frame = pd.concat(make_scores(f"2025-0{month}", 600).assign(**columns) for month in range(1, 7))
    frame.to_csv(project.directory / "loans.csv", index=False)
    project("init", project.directory / "loans.csv")
    assert "\n    key: AccountNo  # " in project.config.read_text()


def test_init_writes_no_key_without_identifier_column(project):
    assert "key:" not in run_init(project, [600] * 3)
