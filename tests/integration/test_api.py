"""The Python API, and the `compare` command that is built on it."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from psi_monitor import Baseline, ConfigError, DataError, Monitor, psi, psi_from_counts
from tests.support.project import make_scores, run_cli

EXPECTED_VALUES = [1] * 50 + [9] * 50
ACTUAL_VALUES = [1] * 25 + [9] * 25 + [None] * 50


@pytest.mark.parametrize(
    "dtype", ["float64", "float32", "Int64", "Float64", "object", "category", "int64[pyarrow]", "string", "str"]
)
def test_psi_is_independent_of_pandas_dtype(dtype):
    expected = pd.Series(EXPECTED_VALUES, dtype="Int64").astype(dtype)
    actual = pd.Series(ACTUAL_VALUES, dtype="Int64").astype(dtype)
    assert psi(expected, actual).psi == pytest.approx(6.907742)


@pytest.mark.parametrize(
    "make_container",
    [
        tuple,
        pa.array,
        lambda values: np.array(values, dtype=float),
        lambda values: np.array(values, dtype=object),
        lambda values: pa.chunked_array([values[:30], values[30:]]),
        lambda values: np.ma.masked_invalid(np.array(values, dtype=float)),
        lambda values: pd.Index(values),
    ],
)
def test_psi_is_independent_of_container_type(make_container):
    assert psi(make_container(EXPECTED_VALUES), make_container(ACTUAL_VALUES)).psi == pytest.approx(6.907742)


def test_psi_accepts_prebinned_values():
    expected = pd.cut(EXPECTED_VALUES, [0, 5, 10])
    actual = pd.cut(pd.Series(ACTUAL_VALUES), [0, 5, 10])
    assert psi(expected, actual).psi == pytest.approx(6.907742)


def test_value_counts_are_matched_by_label():
    float_counts = pd.Series(ACTUAL_VALUES, dtype=float).value_counts(dropna=False)
    integer_counts = pd.Series(ACTUAL_VALUES, dtype="Int64").value_counts(dropna=False)
    assert psi_from_counts(float_counts, integer_counts).psi == 0
    assert psi_from_counts(pd.Series({"a": 80, "b": 20}), pd.Series({"b": 20, "a": 80})).psi == 0


@pytest.mark.parametrize(
    ("call_api", "error_type", "expected_message"),
    [
        (lambda: psi_from_counts([0.5, 0.5], [0.2, 0.8]), DataError, "Multiply shares"),
        (lambda: psi_from_counts([1, 2], [1]), DataError, "2 expected counts, 1 actual"),
        (lambda: psi([], [1]), DataError, "no rows"),
        (lambda: psi(np.ones((3, 2)), [1]), DataError, "one column"),
        (lambda: psi(EXPECTED_VALUES, ACTUAL_VALUES, bins=1), ConfigError, "bins"),
        (lambda: psi(EXPECTED_VALUES, ACTUAL_VALUES, egdes=[1]), ConfigError, 'Did you mean "edges"'),
        (lambda: psi(pd.Series(["13.5%", "0.5%"]), ["1%"], edges=[0.1, 0.2]), ConfigError, "Set percent"),
        (lambda: Baseline.fit([1, 2]), DataError, "Expected a DataFrame"),
    ],
)
def test_invalid_arguments_raise_descriptive_error(call_api, error_type, expected_message):
    with pytest.raises(error_type, match=expected_message):
        call_api()


def test_baseline_compare_reports_status_or_error_of_each_variable():
    development = make_scores("2025-01", customer=[f"c{number}" for number in range(2000)]).drop(columns="month")
    actual = make_scores("2025-02", shift=1).drop(columns="income")
    table = Baseline.fit(development).compare(actual).set_index("variable")
    assert table.status.to_dict() == {
        "score": "critical",
        "income": "failed",
        "channel": "stable",
        "customer": "failed",
    }
    assert "identifier" in table.error["customer"]


def test_repr_html_renders_escaped_table():
    html = psi(["<b>"] * 20, ["<b>"] * 10 + ["<i>"] * 10)._repr_html_()
    assert "<table" in html
    assert "<i>" not in html
    assert "<table" in Baseline.fit(make_scores("2025-01"))._repr_html_()


def test_monitor_history_matches_cli_history(project):
    project.configure()
    project.load(make_scores("2025-01"), make_scores("2025-02", shift=1))
    monitor = Monitor.from_file(project.config)
    monitor.freeze()
    assert monitor.run("2025-02").ok
    history = monitor.history(model="loans")
    assert list(history.columns) == list(project.query_history()[0])
    assert history.set_index("variable").status.to_dict() == {
        "channel": "stable",
        "income": "stable",
        "score": "critical",
    }


def test_compare_command_uses_columns_shared_by_both_files(tmp_path):
    expected = make_scores("2025-01", acct_id=range(2000))
    actual = make_scores("2025-02", shift=1, acct_id=range(2000), extra=1)
    expected_path = tmp_path / "expected.csv"
    actual_path = tmp_path / "actual.parquet"
    expected.to_csv(expected_path, index=False)
    actual.to_parquet(actual_path)
    output = run_cli("compare", expected_path, actual_path, "--format=json", "--fail-on=watch", code=3)
    assert {row["variable"]: row["psi"] for row in output.rows} == {
        name: psi(expected[name], actual[name]).psi for name in ("score", "income", "channel")
    }
    assert "In only one file: extra.\nLeft out as dates or identifiers: month, acct_id." in output.err


def test_polars_frames_and_arrow_streams_are_counted_without_copying():
    development = make_scores("2025-01", 200_000).drop(columns="month")
    actual = make_scores("2025-02", 200_000, shift=1).drop(columns="month")
    actual.loc[:999, "channel"] = None
    expected_comparison = Baseline.fit(development).compare(actual)
    baseline = Baseline.fit(pl.from_pandas(development))
    table = pa.table(actual)
    polars_frame = pl.from_pandas(actual)
    categorical_frame = polars_frame.with_columns(pl.col("channel").cast(pl.Categorical))
    for frame in (polars_frame, categorical_frame, table, table.to_reader(30_000), duckdb.from_arrow(table)):
        pd.testing.assert_frame_equal(baseline.compare(frame), expected_comparison)

    allocated_bytes = []

    def iter_copied_batches():
        for _ in range(30):
            allocated_bytes.append(pa.total_allocated_bytes())
            yield from table.take(np.arange(len(table))).to_batches()

    reader = pa.RecordBatchReader.from_batches(table.schema, iter_copied_batches())
    assert baseline.compare(reader).rows.max() == 6_000_000
    assert max(allocated_bytes) - allocated_bytes[0] < 8 * table.nbytes
    assert list(baseline.compare(polars_frame.drop("income")).status) == ["critical", "failed", "stable"]
