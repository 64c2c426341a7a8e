"""The conformance suite: every SQL engine must return the same counts."""

import math
import random
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from psi_monitor import DataError
from psi_monitor.config.schema import FileOptions
from psi_monitor.counting.numpy_counter import count_columns
from psi_monitor.domain.bins import BinEdge, CategoricalBins, NumericBins
from psi_monitor.domain.counts import HistogramSpec
from psi_monitor.domain.periods import MONTHLY_FREQUENCY
from psi_monitor.domain.profiles import OutlierBounds
from psi_monitor.sources.dates import DateOptions
from psi_monitor.sources.files.source import FileSource
from psi_monitor.sources.sql import counter
from psi_monitor.sources.sql.verification import verify_edge_case_values
from tests.support.engines import ONLY_MARCH, count_by_period, get_bin_counts, make_histogram_specs
from tests.support.project import make_model_settings, make_scores

MARCH_COLUMN = {"month": ("date", "2026-03-31")}
FEBRUARY_TO_APRIL = MONTHLY_FREQUENCY.parse_period_range("2026-02", "2026-04")


def make_numeric_bins(*edges, is_right_closed=False, **codes):
    return NumericBins(edges=tuple(BinEdge(float(edge), is_right_closed) for edge in edges), **codes)


def make_categorical_bins(*categories):
    return CategoricalBins(groups=tuple((category,) for category in categories))


def count_march(source, bins_by_column, segment_columns=()):
    return count_by_period(source, make_histogram_specs(**bins_by_column), segment_columns, ONLY_MARCH)


def count_table_bins(engine, columns, bins_by_column):
    """Create a table of March rows, and return the bin counts of each column."""
    source = engine.create_source(engine.create_table(MARCH_COLUMN | columns))
    return get_bin_counts(count_march(source, bins_by_column))


def test_nan_is_missing_and_infinities_are_in_outer_bins(engine):
    # MariaDB can store neither infinity nor NaN, and SQLite can't store NaN.
    low, high = ("-1e30", "1e30") if engine.name == "mariadb" else ("-Infinity", "Infinity")
    nan = None if engine.name in ("mariadb", "sqlite") else "NaN"
    values = (low, "1.5", high, high, None, nan)
    columns = {"a": ("double", *values), "b": ("real", *values)}
    actual = count_table_bins(engine, columns, dict.fromkeys(columns, make_numeric_bins(0, 2)))
    assert actual == {name: [1, 1, 2, 2, 0] for name in columns}


@pytest.mark.parametrize(("is_right_closed", "expected"), [(False, [1, 3, 2, 0, 0]), (True, [2, 3, 1, 0, 0])])
def test_edge_value_has_same_bin_in_every_column_type(engine, is_right_closed, expected):
    values = ("0.09", "0.1", "0.11", "0.69", "0.7", "0.71")
    sql_types = {"a": "double", "b": "real", "c": "decimal(10,2)", "d": "decimal(38,20)", "e": "text"}
    columns = {name: (sql_type, *values) for name, sql_type in sql_types.items()}
    bins = dict.fromkeys(sql_types, make_numeric_bins(0.1, 0.7, is_right_closed=is_right_closed))
    assert count_table_bins(engine, columns, bins) == dict.fromkeys(sql_types, expected)


def test_edge_literals_preserve_full_double_precision(engine):
    generator = random.Random(1)
    edges = sorted(generator.uniform(0, 10 ** generator.randint(-3, 9)) for _ in range(99))
    values = [repr(value) for edge in edges for value in (math.nextafter(edge, 0), edge)]
    assert count_table_bins(engine, {"a": ("double", *values)}, {"a": make_numeric_bins(*edges)}) == {
        "a": [1, *[2] * 98, 1, 0, 0]
    }


def test_true_equals_one_in_every_column_type(engine):
    columns = {
        "a": ("boolean", "true", "true", "false", None),
        "b": ("integer", "1", "1", "0", None),
        "c": ("double", "1", "1", "0", None),
        "d": ("decimal(5,2)", "1", "1", "0", None),
        "e": ("text", "1.0", "true", "0", ""),
    }
    source = engine.create_source(engine.create_table(MARCH_COLUMN | columns))
    for bins in (make_categorical_bins("0", "1"), make_numeric_bins(0.5)):
        results = count_march(source, dict.fromkeys(columns, bins))
        assert get_bin_counts(results) == {name: [1, 2, 1, 0] for name in columns}


def test_collation_and_padding_do_not_affect_categories(engine):
    values = ("a", "A", "a ", " a", "á", "a\u0301", "01", "1", "中", "  ", "o'x\\", "😀")
    bins = make_categorical_bins("a", "A", "á", "01", "中", "o'x\\", "😀")
    columns = {"a": ("text", *values), "b": ("char(8)", *values)}
    assert count_table_bins(engine, columns, dict.fromkeys("ab", bins)) == {
        name: [3, 1, 2, 1, 1, 1, 1, 1, 1] for name in "ab"
    }


def test_numeric_bins_parse_text_column(engine):
    values = ("5", " 15 ", "1,234.5", "13.5%", "999", "999.0", "n/a", "Gone", "", None, "oops", "1e3")
    bins = make_numeric_bins(10, special_codes=("999",), missing_codes=("Gone",))
    assert count_table_bins(engine, {"a": ("text", *values)}, {"a": bins}) == {"a": [1, 4, 2, 4, 1]}


def test_special_identifiers_are_quoted_in_table_view_and_query(engine):
    names = ["select", "Mixed Case", "年龄", "50% :x ?", "it's", 'say "hi"', "a`b", "{}"]
    schema = "main" if engine.name == "sqlite" else "risk"
    if engine.name != "sqlite":
        engine.execute(f"CREATE {'DATABASE' if engine.name == 'clickhouse' else 'SCHEMA'} risk")
    columns = MARCH_COLUMN | dict.fromkeys(names, ("integer", "1", "2", "2"))
    table = engine.create_table(columns, f"{schema}.{engine.quote('order')}")
    engine.execute(f"CREATE VIEW {schema}.scores_view AS SELECT * FROM {table}")
    query = f"SELECT * FROM {table} WHERE 'a:b%' LIKE 'a%' -- a comment\n;"
    sources = [
        engine.create_source(f"{schema}.order"),
        engine.create_source(f"{schema}.scores_view"),
        engine.create_source(query=query),
    ]
    for source in sources:
        for bins in (make_numeric_bins(2), make_categorical_bins("1", "2")):
            results = count_march(source, dict.fromkeys(names, bins))
            assert get_bin_counts(results) == {name: [1, 2, 0, 0] for name in names}


@pytest.mark.parametrize(
    "column",
    [
        ("date", "2026-02-28", "2026-03-01", "2026-03-31", "2026-04-01"),
        ("timestamp", "2026-02-28 23:59:59.999", "2026-03-01 00:00:00", "2026-03-31 23:59:59.9", "2026-04-01 00:00:00"),
        (
            "timestamptz",
            "2026-02-28 15:59:59+00:00",
            "2026-02-28 16:00:00+00:00",
            "2026-03-31 15:59:59+00:00",
            "2026-03-31 16:00:00+00:00",
        ),
        ("integer", "202602", "202603", "202603", "202604"),
        ("bigint", "20260228", "20260301", "20260331", "20260401"),
        ("text", "2026-02", "2026-03", "2026-03", "2026-04"),
        ("text", "2026/2/28", "2026/3/1", "2026/3/31", "2026/4/1"),
        ("text", "28.02.2026", "01.03.2026", "31.03.2026", "01.04.2026"),
    ],
    ids=lambda column: f"{column[0]} {column[1]}",
)
def test_period_column_is_parsed_in_each_type_and_format(engine, column):
    table = engine.create_table({"month": (*column, None)})
    source = engine.create_source(table, date_options=DateOptions("Asia/Shanghai"))
    results = count_by_period(source, [], [], FEBRUARY_TO_APRIL)
    assert [results[period].counts.row_count for period in FEBRUARY_TO_APRIL] == [1, 2, 1]
    assert results["2026-03"].undated_row_count == 1
    assert source.list_periods() == FEBRUARY_TO_APRIL


ROWS_STRATEGY = st.lists(
    st.tuples(
        st.sampled_from(["2026-02-01", "2026-03-31", "2026-04-15"]),
        st.none() | st.sampled_from([0.1, 0.7, 999.0, 0.0]) | st.floats(-1e6, 1e6).map(lambda value: round(value, 9)),
        st.none() | st.integers(-100, 100).map(lambda value: Decimal(value) / 100),
        st.none() | st.text("aA é.01-%,", max_size=4),
        st.sampled_from([None, "", "web", "web ", "Web"]),
    ),
    min_size=20,
    max_size=60,
)


def test_sql_counts_equal_numpy_counts(engine):
    @settings(max_examples=3 if engine.name in ("spark", "trino") else 25, suppress_health_check=list(HealthCheck))
    @given(ROWS_STRATEGY, st.sets(st.sampled_from([-1.0, 0.0, 0.1, 0.7, 10.0, 999.0]), min_size=1), st.booleans())
    def assert_counts_match(rows, edges, is_right_closed):
        dates, doubles, decimals, texts, channels = zip(*rows, strict=True)
        decimal_array = pa.array(decimals, pa.decimal128(5, 2))
        sql_types = {"a": "double", "b": "real", "c": "decimal(5,2)", "d": "text", "channel": "text"}
        arrays = {
            "a": pa.array(doubles, pa.float64()),
            "b": decimal_array.cast(pa.string()).cast(pa.float32()),
            "c": decimal_array,
            "d": pa.array(texts, pa.string()),
            "channel": pa.array(channels, pa.string()),
        }
        numeric_bins = make_numeric_bins(
            *sorted(edges), is_right_closed=is_right_closed, special_codes=("999",), missing_codes=("0.7",)
        )
        categorical_bins = make_categorical_bins("a", "0", "0.1", "é", "1")
        specs = [
            *make_histogram_specs(**dict.fromkeys("abcd", numeric_bins), channel=make_categorical_bins("web")),
            *(HistogramSpec("first", name, name, categorical_bins) for name in "bcd"),
        ]
        columns = {name: (sql_types[name], *values.cast(pa.string()).to_pylist()) for name, values in arrays.items()}
        table = engine.create_table(columns, month=("date", *dates))
        results = count_by_period(engine.create_source(table), specs, ["channel"], FEBRUARY_TO_APRIL)
        for period in FEBRUARY_TO_APRIL:
            is_in_period = pa.array([date.startswith(period) for date in dates])
            period_arrays = {name: values.filter(is_in_period) for name, values in arrays.items()}
            assert results[period].counts == count_columns(period_arrays, len(period_arrays["a"]), specs, ["channel"])

    assert_counts_match()


@pytest.mark.slow
def test_thousand_variables_are_batched_into_few_queries(engine):
    table = engine.create_table(MARCH_COLUMN, x=("double", "0.5", "8.5"), y=("text", "a", "b"))
    numeric_names = [f"c{index}" for index in range(900)]
    categorical_names = [f"c{index}" for index in range(900, 1000)]
    select_list = [f"x AS {name}" for name in numeric_names] + [f"y AS {name}" for name in categorical_names]
    bins_by_column = dict.fromkeys(numeric_names, make_numeric_bins(*range(1, 10)))
    bins_by_column |= dict.fromkeys(categorical_names, make_categorical_bins("a"))
    source = engine.create_source(query=f"SELECT month, {', '.join(select_list)} FROM {table}")
    results = count_march(source, bins_by_column)
    assert list(get_bin_counts(results).values()) == [[1, *[0] * 7, 1, 0, 0, 0]] * 900 + [[1, 0, 1]] * 100
    assert len(results["2026-03"].sql_statements) < 30


def test_data_quality_counts_match_numpy(engine, tmp_path):
    generator = np.random.default_rng(0)
    # The last days of March have no rows.
    day_offsets = generator.choice([*range(48), *range(59, 89)], 300)
    dates = pd.to_datetime("2026-02-01") + pd.to_timedelta(day_offsets, "D")
    frame = pd.DataFrame({"month": dates.strftime("%Y-%m-%d")})
    frame["x"] = generator.choice([0, -0.0, -7, 0.1, 3, 900, np.nan], 300)
    keys = [f"{letter}{number}" for letter in "aA" for number in range(40)]
    frame["key"] = generator.choice([*keys, None], 300)
    frame["code"] = generator.choice(list("abcdef"), 300)
    frame.loc[:9, "month"] = "1970-01-01"
    frame.to_csv(tmp_path / "rows.csv", index=False)
    open_ended_bins = CategoricalBins(groups=(("a",),), rare_keys=("b",), is_open_ended=True)
    specs = [
        *make_histogram_specs(x=make_numeric_bins(1), code=open_ended_bins),
        HistogramSpec("tails", "x", "x", OutlierBounds((-5.0, 0.1), (3.0,)).build_bins(make_numeric_bins())),
    ]
    options = {"key_column": "key", "closing_days": [period.epoch_days[-7:] for period in FEBRUARY_TO_APRIL]}
    file_source = FileSource(tmp_path, "rows.csv", FileOptions(), "month")
    file_results = count_by_period(file_source, specs, [], FEBRUARY_TO_APRIL, **options)

    march_rows = frame[frame.month.str.startswith("2026-03")]
    counts = file_results["2026-03"].counts
    assert counts.distinct_key_count == march_rows.key.nunique()
    assert counts.closing_row_count == 0
    expected_tail_counts = [(march_rows.x == value).sum() for value in (-7, -1, 0, 0.05)]
    expected_tail_counts += [march_rows.x.between(0.1, 3).sum(), (march_rows.x == 900).sum()]
    assert counts.get_bin_counts("x", role="tails")[:6] == expected_tail_counts
    assert counts.get_bin_counts("code", role="unseen")[1] == (march_rows.code > "b").sum()

    for date_type, time_suffix in (("date", ""), ("text", ""), ("timestamptz", " 12:00:00+00:00")):
        table_frame = frame.assign(month=frame.month + time_suffix)
        columns = {}
        for name, sql_type in {"month": date_type, "x": "double", "key": "text", "code": "text"}.items():
            texts = [None if pd.isna(value) else str(value) for value in table_frame[name]]
            columns[name] = (sql_type, *texts)
        source = engine.create_source(engine.create_table(columns))
        sql_results = count_by_period(source, specs, [], FEBRUARY_TO_APRIL, **options)
        for period, expected in file_results.items():
            actual = sql_results[period]
            assert actual.counts == expected.counts
            assert actual.undated_row_count == 10
            assert actual.counts.distinct_key_count == expected.counts.distinct_key_count
            assert actual.counts.closing_row_count == expected.counts.closing_row_count
        sample = source.fetch_rows(["x"], FEBRUARY_TO_APRIL)
        assert sorted(sample.days) == sorted((dates[10:] - pd.Timestamp(0)).days)


def test_duration_is_converted_to_days(engine):
    if engine.name in ("sqlite", "mariadb", "clickhouse"):
        pytest.skip("the engine has no interval type")
    table = engine.create_table(MARCH_COLUMN, hours=("integer", "12", "36", "48", None))
    source = engine.create_source(query=f"SELECT month, hours * INTERVAL '1' HOUR AS waited FROM {table}")
    results = count_march(source, {"waited": make_numeric_bins(1, 2)})
    assert get_bin_counts(results) == {"waited": [1, 1, 1, 1, 0]}
    assert set(source.fetch_rows(["waited"], None).columns["waited"].to_pylist()) == {0.5, 1.5, 2, None}


def test_missing_column_does_not_fail_other_columns(engine):
    source = engine.create_source(engine.create_table(MARCH_COLUMN, utilisation=("double", "1")))
    bins_by_column = dict.fromkeys(["utilisation", "utilization"], make_numeric_bins(0))
    counts = count_march(source, bins_by_column)["2026-03"].counts
    assert counts.get_bin_counts("utilisation") == [0, 1, 0, 0]
    assert 'Did you mean "utilisation"?' in counts.errors["utilization"]


def create_cross_join(engine, table_count):
    """Create a table of 100 rows, and return a FROM clause that cross-joins `table_count` aliases of it."""
    table = engine.create_table(MARCH_COLUMN, x=("integer", *map(str, range(100))))
    return " CROSS JOIN ".join(f"{table} t{index}" for index in range(table_count))


def test_identifier_is_rejected_as_variable_and_as_segment(engine):
    columns = "t0.month AS month, t0.x AS x, t0.x * 10000 + t1.x * 100 + t2.x AS id"
    query = f"SELECT {columns} FROM {create_cross_join(engine, 3)} WHERE t0.x < 12"
    source = engine.create_source(query=query)
    counts = count_march(source, {"x": make_numeric_bins(6), "id": make_categorical_bins("1")})["2026-03"].counts
    assert "more than 50,000 distinct values" in counts.errors["id"]
    assert counts.get_bin_counts("x") == [60_000, 60_000, 0, 0]
    assert (
        "more than 100 distinct values"
        in count_by_period(source, [], ["id"], ONLY_MARCH)["2026-03"].counts.errors["id"]
    )


def test_cardinality_limit_ignores_segment_combinations(engine, monkeypatch):
    if engine.name != "duckdb":
        monkeypatch.setattr(counter, "_MAX_RESULT_ROWS", 500)
    code_count = 2000 if engine.name == "duckdb" else 20
    query = f"SELECT t0.month AS month, t0.x AS branch, t1.x * 100 + t2.x AS code FROM {create_cross_join(engine, 3)}"
    source = engine.create_source(query=query, where=f"code < {code_count}")
    counts = count_march(source, {"code": make_categorical_bins("7")}, ["branch"])["2026-03"].counts
    assert counts.errors == {}
    assert counts.get_bin_counts("code", "branch=5") == [1, 0, code_count - 1]


@pytest.mark.slow
def test_slow_query_times_out(engine):
    sum_sql = " + ".join(f"t{index}.x" for index in range(7))
    query = f"SELECT t0.month AS month FROM {create_cross_join(engine, 7)} WHERE ({sum_sql}) % 7 = 3"
    if engine.name == "spark":
        # A cancelled Spark task finishes its loop, which would block the other tests.
        slow_condition = "reflect('java.lang.Thread', 'sleep', 100L * x) = ''"
        query = f"SELECT month FROM {create_cross_join(engine, 1)} WHERE {slow_condition}"
    source = engine.create_source(query=query, timeout=2)
    with pytest.raises(DataError, match="query_timeout"):
        count_by_period(source, [], [], ONLY_MARCH)


def test_table_run_matches_file_run(engine, project):
    frames = [make_scores("2025-01", 600), make_scores("2025-02", 300, shift=1)]
    project.load(*frames)
    values = {name: [str(value) for frame in frames for value in frame[name]] for name in frames[0]}
    sql_types = {"month": "text", "score": "real", "income": "decimal(12,2)", "channel": "text"}
    table = engine.create_table({name: (sql_type, *values[name]) for name, sql_type in sql_types.items()})
    common_settings = {
        "segments": ["channel"],
        "where": "income > 9000",
        "score": {"column": "score", "cutoff": 580.1, "pass": "above"},
    }
    project.configure(
        make_model_settings("file", **common_settings),
        make_model_settings("table", source={"table": table}, **common_settings),
        warehouse=engine.url,
    )
    project("freeze")
    assert "SELECT" in project("run", "--period", "2025-02", "--show-sql").err
    file_rows = [row | {"model": ""} for row in project.query_history("--model", "file")]
    table_rows = [row | {"model": ""} for row in project.query_history("--model", "table")]
    assert file_rows == table_rows
    assert np.isfinite([row["psi"] for row in table_rows]).sum() == 9


def test_edge_case_verification_passes(engine):
    if engine.name == "sqlite":
        pytest.skip("SQLite has no date literal")
    verify_edge_case_values(engine.create_source(engine.create_table(MARCH_COLUMN)))
