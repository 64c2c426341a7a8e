"""A file's `where` selects the same rows as DuckDB does on the typed table, for any format and batch size."""

import os
import subprocess
import sys
from datetime import date, datetime

import duckdb
import pyarrow as pa
import pytest

from psi_monitor import DataError
from psi_monitor.sources.files.where import RowFilter
from tests.support.project import make_model_settings, make_scores

TABLE = pa.table(
    {
        "a": [9, 10, -30, None, 100, 7],
        "b": [10.5, 9.0, 2.0, 1.0, None, 7.0],
        "id": [2**60 + number for number in range(6)],
        "code": ["01", "1", "10", "010", None, "A"],
        "other": ["1", "1", "010", "010", "2", "NA"],
        "version": ["1.1", "1.10", "2", None, "1E5", "1.1"],
        "flag": [True, False, None, True, False, True],
        "opened": [date(2025, 1, 9), date(2025, 1, 10), None, date(2024, 12, 31), date(2025, 2, 1), None],
        "closed": [date(2025, 3, 1), date(2025, 1, 10), date(2025, 1, 1), None, date(2025, 2, 2), None],
        "seen": [datetime.fromisoformat(f"2025-01-10 {hour:02}:00") for hour in range(5)] + [None],
        'Net "pay"': [5, 50, 500, 6, None, 60],
    }
)
CONDITIONS = [
    "a > b",
    "a = b",
    "A <= snapshot.B",
    "a IS DISTINCT FROM b",
    "a > '9'",
    "a IS NULL",
    "1 = 1",
    "abs(a) > 9",
    "abs(a) > b",
    "coalesce(a, b) < 8",
    "coalesce(a, 0) < b",
    "greatest(a, b) > 10",
    "nullif(a, 10) > b",
    "round(b) = a",
    "a + b > 18",
    "-a > b",
    "a // 2 = 4",
    "a & 1 = 1",
    "a / b > 1",
    "id % 2 = 1",
    f"id = {2**60 + 1}",
    "a BETWEEN b AND 50",
    "9.5 BETWEEN a AND b",
    "a IN (b, 100)",
    "a NOT IN (9, 10)",
    "a IN (SELECT 9)",
    "CASE WHEN flag THEN a ELSE b END > 8",
    "CASE code WHEN '01' THEN a > b WHEN '1' THEN a > 9 END",
    "if(a > b, code, other) = '1'",
    "flag",
    "NOT flag",
    "flag = true",
    "flag = 'true'",
    "flag = 1",
    "flag IS NOT TRUE",
    "coalesce(flag, true)",
    "opened < closed",
    "closed - opened > 30",
    "opened >= '2025-1-10'",
    "opened >= DATE '2025-01-10'",
    "year(opened) = 2025",
    "opened + INTERVAL 1 MONTH < closed",
    "opened + 1 = closed",
    "seen > opened",
    "date_diff('day', opened, closed) > 0",
    "strftime(opened, '%d') = '09'",
    "hour(seen) > 2",
    "date_trunc('month', opened) = DATE '2025-01-01'",
    "coalesce(closed, opened) < DATE '2025-01-05'",
    "code = '01'",
    "code = '1'",
    "code IN ('010', '1')",
    "code = other",
    "code <> other",
    "code LIKE '1%'",
    "length(code) = 2",
    "substr(code, 1, 1) = '1'",
    "code || other = '011'",
    "other = 'NA'",
    "other <> '1'",
    "coalesce(code, 'none') = 'none'",
    "split_part(code, '0', 1) = '1'",
    "TRY_CAST(code AS INT) = 10",
    "lower(code) = 'a' OR a > b",
    "CAST(a AS VARCHAR) LIKE '1%'",
    "code < other",
    "version = '1.1'",
    "b = '10.5'",
    "b > '9.5'",
    "CAST(a AS VARCHAR) LIKE '1%' AND a > b",
    "year(opened) = 2025 OR year(closed) = 2025 OR abs(a) > b",
    "seen < TIMESTAMP '2025-01-10 02:00'",
    "a /* units */ > 9",
    "code = '01' -- not code > 5",
    '"Net ""pay""" > a',
    "code <> 'a > 1'",
    "'01' = code",
    "code NOT IN ('1', 'A')",
    "coalesce(code, '00') = '01'",
    "version::VARCHAR = '1.10'",
    "a = -30",
    "closed -1 > opened",
    "CAST(closed - opened AS DOUBLE) > 30",
    "CAST(flag AS INT) = 1",
    "CASE WHEN flag THEN other ELSE code END = '01'",
]


def evaluate_where(where, table, batch_size=6):
    """Return whether each row of `table` satisfies `where`, evaluated in batches of `batch_size` rows."""
    row_filter = RowFilter(where)
    names_by_lowercase = {name.lower(): name for name in table.column_names}
    row_mask = []
    for batch in table.to_batches(batch_size):
        columns = {
            identifier: batch[names_by_lowercase[identifier.lower()]]
            for identifier in row_filter.identifiers
            if identifier.lower() in names_by_lowercase
        }
        row_mask += row_filter.compute_mask(columns, len(batch)).tolist()
    return row_mask


@pytest.mark.parametrize("where", CONDITIONS)
@pytest.mark.slow
def test_where_on_text_columns_matches_duckdb_on_typed_columns(where):
    relation = duckdb.from_arrow(TABLE).query("snapshot", f"SELECT ({where}\n) IS TRUE FROM snapshot")
    expected = [is_match for (is_match,) in relation.fetchall()]
    text_table = pa.table({name: TABLE[name].cast(pa.string()) for name in TABLE.column_names})
    assert evaluate_where(where, TABLE) == expected
    assert evaluate_where(where, text_table) == expected
    assert evaluate_where(where, text_table, batch_size=1) == expected


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("a > 5", [True, True, False, False, True]),
        ("abs(a) > b", [True, False, False, False, True]),
        ("a + 0 > b", [True, False, False, False, True]),
    ],
)
def test_formatted_numbers_are_parsed_and_other_text_is_null(where, expected):
    table = pa.table({"a": ["1,200", " 13.5% ", "n/a", "error", "007"], "b": ["900", "20", "1", "1", "1"]})
    assert evaluate_where(where, table) == expected


def test_missing_value_marker_is_null_when_compared_with_number_or_date():
    assert evaluate_where("a > b", pa.table({"a": ["n/a", "1,200"], "b": ["1", "900"]})) == [False, True]
    assert evaluate_where("a > b", pa.table({"a": ["NA"], "b": ["2025-01-01"]})) == [False]


@pytest.mark.parametrize(
    ("where", "values"),
    [
        ("a > b", ["9", "secret"]),
        ("a > b", ["9", "2025-01-01"]),
        ("a = b", ["10.0", "secret"]),
        ("a // 2 = 4", ["9", "9.5"]),
        (f"a = {2**60}", [str(2**60 + 1), "0.5"]),
    ],
)
def test_result_that_depends_on_other_rows_is_rejected(where, values):
    with pytest.raises(DataError, match=r'values in a have mixed types.*CAST\("a" AS DOUBLE\)') as error:
        evaluate_where(where, pa.table({"a": values, "b": ["10", "10"]}))
    assert "secret" not in str(error.value)


@pytest.mark.parametrize("batch_size", [1, 4])
@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("CAST(a AS DOUBLE) > b", [False, True, False, False]),
        ("CAST(a AS VARCHAR) > b", [True, False, True, True]),
        ("CAST(a AS VARCHAR) > CAST(b AS VARCHAR)", [True, False, True, True]),
        ("TRY_CAST(a AS DATE) > DATE '2025-01-01'", [False, False, False, True]),
    ],
)
def test_cast_resolves_mixed_types(where, expected, batch_size):
    table = pa.table({"a": ["9", "1,200", "error", "2025-01-02"], "b": ["10", "10", "10", "10"]})
    assert evaluate_where(where, table, batch_size) == expected


@pytest.mark.parametrize("batch_size", [1, 4])
@pytest.mark.parametrize("where", ["TRY_CAST(a AS DOUBLE) > 10", "try_cast(a as decimal(9, 2)) > 10", "a::INT > 10"])
def test_numeric_cast_parses_formatted_numbers_among_other_text(where, batch_size):
    table = pa.table({"a": ["1,200", "NA", "13.5%", "error"]})
    assert evaluate_where(where, table, batch_size) == [True, False, True, False]


def test_column_that_is_also_used_without_numeric_cast_keeps_its_text():
    where = "TRY_CAST(a AS INT) = 1 OR a LIKE 'A%'"
    assert evaluate_where(where, pa.table({"a": ["1", "2", "A1"]})) == [True, False, True]


@pytest.mark.parametrize("batch_size", [1, 3])
@pytest.mark.parametrize(
    ("where", "expected"), [("a = 'true'", [True, False, False]), ("a <> 'true'", [False, True, False])]
)
def test_missing_value_marker_is_null_when_compared_with_quoted_boolean(where, expected, batch_size):
    assert evaluate_where(where, pa.table({"a": ["TRUE", "FALSE", "NA"]}), batch_size) == expected


@pytest.mark.parametrize(
    ("where", "values"), [("a > '10%'", ["7%", "13.5%"]), ("a BETWEEN '1,000' AND '5,000'", ["200", "1,200"])]
)
def test_formatted_number_literal_does_not_order_numbers_as_text(where, values):
    with pytest.raises(DataError, match="where: "):
        evaluate_where(where, pa.table({"a": values}))


def test_column_name_keeps_its_non_ascii_case():
    assert evaluate_where("Ärger > 9", pa.table({"Ärger": ["9", "10"]})) == [False, True]


def test_keyword_does_not_take_type_of_column_with_same_name():
    table = pa.table({"month": ["2025-01"], "a": ["2025-01-01"], "b": ["2025-03-01"]})
    assert evaluate_where("a + INTERVAL 1 MONTH < b", table) == [True]


def test_column_compared_with_both_text_and_number_is_rejected():
    with pytest.raises(DataError, match="Compare each column with one type"):
        evaluate_where("a <> 'error' AND a > 5", pa.table({"a": ["error", "6"]}))


def test_error_does_not_quote_values():
    with pytest.raises(DataError, match="TRY_CAST") as error:
        evaluate_where("strptime(a, '%Y') IS NULL", pa.table({"a": ["secret"]}))
    assert "secret" not in str(error.value)


def test_condition_cannot_read_files(tmp_path):
    (tmp_path / "a.csv").write_text("a\n9\n")
    with pytest.raises(DataError, match="Permission"):
        evaluate_where(f"a IN (SELECT * FROM read_csv('{tmp_path}/a.csv'))", TABLE)


def test_identifiers_exclude_functions_literals_and_comments():
    assert set(RowFilter("abs(a) > 1 AND \"b c\" = 'd' -- e").identifiers) == {"a", "b c"}


@pytest.mark.parametrize(
    ("where", "expected_message"),
    [("a >", "syntax error"), ("absent > 1", "absent"), ("nope(a)", "nope"), ("true); SELECT (1", "one condition")],
)
def test_invalid_condition_reports_cause(where, expected_message):
    with pytest.raises(DataError, match=f"where: .*{expected_message}"):
        evaluate_where(where, TABLE)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_run_compares_two_columns_as_numbers(project, suffix):
    frame = make_scores("2025-01", owed=[9, 10, 200, 30] * 500, allowed=[10, 9, 1000, 100] * 500)
    getattr(frame, f"to_{suffix}")(project.directory / f"scores.{suffix}", index=False)
    project.configure(make_model_settings(source={"file": f"scores.{suffix}"}, where="owed > allowed"))
    project("freeze")
    project("run", "--period", "2025-01")
    assert project.query('SELECT "rows" FROM psi_runs') == [(500,)]


@pytest.mark.parametrize("condition", ["wait::INTERVAL > INTERVAL 3 DAY", "wait > 3"])
def test_duration_compares_as_interval_or_day_count(condition):
    columns = {"wait": pa.array(["2 days 03:00:00", "5 days"])}
    assert list(RowFilter(condition).compute_mask(columns, 2)) == [False, True]


@pytest.mark.parametrize("date_text", ["31.05.2021", "5/31/21", "31MAY2021", "31-May-21 10:00", "May 31, 2021"])
@pytest.mark.parametrize(
    "where", ["a >= '2022-01-01'", "a = '2021-05-31'", "a BETWEEN b AND b", "a < b", "a >= '01.01.2022'"]
)
def test_non_iso_dates_that_would_compare_as_text_are_rejected(date_text, where):
    with pytest.raises(DataError, match=r"where: the dates in .a. are not .*strptime"):
        evaluate_where(where, pa.table({"a": [date_text], "b": ["2022-01-01"]}))


@pytest.mark.parametrize("date_text", ["2022.01.01", "2022年1月1日"])
def test_year_first_date_that_duckdb_cannot_parse_is_rejected(date_text):
    with pytest.raises(DataError, match="strptime"):
        evaluate_where("a <= '2022-06-30'", pa.table({"a": [date_text]}))


@pytest.mark.parametrize(
    "where",
    ["strptime(a, '%d.%m.%Y') < '2022-01-01'", "a = '31.05.2021'", "a = a", "a LIKE '%2021'", "b > '2021.01.01'"],
)
def test_non_iso_dates_support_strptime_and_same_format_comparison(where):
    assert evaluate_where(where, pa.table({"a": ["31.05.2021"], "b": ["2021.05.31"]})) == [True]


def test_aware_timestamps_are_compared_in_utc_in_any_system_time_zone():
    script = """
import pyarrow as pa
from psi_monitor.sources.files.where import RowFilter
print(RowFilter("hour(seen) = 0").compute_mask({"seen": pa.array([0], pa.timestamp("us", "UTC"))}, 1)[0])
"""
    environment = os.environ | {"TZ": "Asia/Shanghai"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "True\n"
