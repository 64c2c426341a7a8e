"""The generated SQL, its query plans, and its behaviour under concurrent writes."""

from datetime import date
from decimal import Decimal
from types import SimpleNamespace

import pytest
import sqlalchemy as sa
from sqlalchemy.dialects import mssql, oracle
from sqlalchemy.engine.default import DefaultDialect

from psi_monitor import DataError
from psi_monitor.domain.bins import BinEdge, CategoricalBins, NumericBins
from psi_monitor.domain.periods import MONTHLY_FREQUENCY
from psi_monitor.domain.values import normalize_category
from psi_monitor.sources.dates import DateOptions
from psi_monitor.sources.sql.dialects import DIALECTS, ColumnType, Dialect, detect_dialect
from psi_monitor.sources.sql.period_filter import build_period_filter
from psi_monitor.sources.sql.queries import QueryBuilder, QueryScope, SqlColumn
from psi_monitor.sources.sql.session import WarehouseSession
from tests.support.engines import ONLY_MARCH, Engine, count_by_period, get_bin_counts, make_histogram_specs
from tests.support.project import make_model_settings

NUMERIC_BINS = NumericBins(edges=(BinEdge(0.5, is_right_closed=False),))
CATEGORICAL_BINS = CategoricalBins(groups=(("a",),))
MARCH_AND_APRIL = MONTHLY_FREQUENCY.parse_period_range("2026-03", "2026-04")


@pytest.fixture
def postgresql(new_postgresql):
    return Engine("postgresql", new_postgresql())


def fetch_query_plans(engine, explain_command):
    specs = make_histogram_specs(x=NUMERIC_BINS, y=CATEGORICAL_BINS)
    result = count_by_period(engine.create_source("scores"), specs, [], ONLY_MARCH)["2026-03"]
    assert result.counts.row_count
    query_plans = []
    for sql in result.sql_statements:
        plan_rows = engine.execute(f"{explain_command} {sql}")
        query_plans.append("\n".join(line for (line,) in plan_rows))
    return query_plans


@pytest.mark.parametrize(
    "period_sql", ["day::date", "day::timestamp", "day", "to_char(day, 'YYYYMMDD')::int", "to_char(day, 'YYYY-MM')"]
)
def test_postgresql_period_filter_uses_index(postgresql, period_sql):
    days = "generate_series('2020-01-01'::timestamptz, '2026-12-31', '1 hour') day"
    postgresql.execute(
        f"CREATE TABLE scores AS SELECT {period_sql} AS month, 1.0 AS x, 'a' AS y FROM {days}",
        "CREATE INDEX by_month ON scores (month)",
        "ANALYZE scores",
    )
    assert all("by_month" in plan and "Seq Scan" not in plan for plan in fetch_query_plans(postgresql, "EXPLAIN"))


def test_postgresql_prunes_partitions(postgresql):
    postgresql.execute(
        "CREATE TABLE scores (month date, x float8, y text) PARTITION BY RANGE (month)",
        "CREATE TABLE march PARTITION OF scores FOR VALUES FROM ('2026-03-01') TO ('2026-04-01')",
        "CREATE TABLE others PARTITION OF scores DEFAULT",
        "INSERT INTO scores VALUES ('2026-03-05', 1, 'a'), ('2026-04-05', 1, 'a')",
    )
    assert all("on march" in plan and "others" not in plan for plan in fetch_query_plans(postgresql, "EXPLAIN"))


@pytest.mark.xdist_group("spark")
def test_spark_prunes_text_partitions(server):
    spark = Engine("spark", server("spark"))
    spark.execute(
        "CREATE TABLE scores (x DOUBLE, y STRING, month STRING) USING parquet PARTITIONED BY (month)",
        "INSERT INTO scores VALUES (1, 'a', '2026-03'), (1, 'a', '2026-04')",
    )
    for plan in fetch_query_plans(spark, "EXPLAIN FORMATTED"):
        partition_filters = plan.partition("PartitionFilters")[2].partition("\n")[0]
        assert "= 2026-03" in partition_filters


def test_variables_segments_and_periods_share_three_scans(postgresql):
    numeric_names = [f"x{index}" for index in range(40)]
    text_names = [f"y{index}" for index in range(10)]
    columns = dict.fromkeys(numeric_names, ("double", "1")) | dict.fromkeys(text_names, ("text", "a"))
    table = postgresql.create_table(columns, month=("date", "2026-03-01", "2026-04-01"))
    specs = make_histogram_specs(
        **dict.fromkeys(numeric_names, NUMERIC_BINS), **dict.fromkeys(text_names, CATEGORICAL_BINS)
    )
    results = count_by_period(postgresql.create_source(table), specs, text_names[:2], MARCH_AND_APRIL)
    assert len(results["2026-03"].sql_statements) <= 3


def count_with_concurrent_inserts(monkeypatch, engine):
    table = engine.create_table({"month": ("date", "2026-03-01"), "x": ("double", "1"), "y": ("text", "a")})
    original_fetch_columns = WarehouseSession.fetch_columns

    def fetch_then_insert(session, sql):
        columns = original_fetch_columns(session, sql)
        engine.execute(f"INSERT INTO {table} SELECT * FROM {table} LIMIT 1")
        return columns

    monkeypatch.setattr(WarehouseSession, "fetch_columns", fetch_then_insert)
    return count_by_period(
        engine.create_source(table), make_histogram_specs(x=NUMERIC_BINS, y=CATEGORICAL_BINS), [], ONLY_MARCH
    )


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in ("postgresql", "mariadb")]
)
def test_snapshot_isolation_hides_concurrent_inserts(name, server, monkeypatch):
    results = count_with_concurrent_inserts(monkeypatch, Engine(name, server(name)))
    assert get_bin_counts(results) == {"x": [0, 1, 0, 0], "y": [1, 0, 0]}


def test_concurrent_inserts_without_snapshot_isolation_raise_error(postgresql, monkeypatch):
    monkeypatch.setitem(DIALECTS, "postgresql", Dialect())
    with pytest.raises(DataError, match="being loaded"):
        count_with_concurrent_inserts(monkeypatch, postgresql)


def test_portable_dialect_counts_correctly(postgresql, monkeypatch):
    monkeypatch.setitem(DIALECTS, "postgresql", Dialect())
    columns = {"x": ("double", "0", "1", None), "y": ("text", "a", "b", None), "z": ("text", "0.1", "oops", "n/a")}
    source = postgresql.create_source(postgresql.create_table(columns, month=("date", "2026-03-01")))
    results = count_by_period(
        source, make_histogram_specs(x=NUMERIC_BINS, y=CATEGORICAL_BINS, z=NUMERIC_BINS), [], ONLY_MARCH
    )
    assert get_bin_counts(results) == {"x": [1, 1, 1, 0], "y": [1, 1, 1], "z": [1, 0, 1, 1]}


# sqlglot accepts almost any SQL in any dialect, so the engine-specific syntax is also asserted: the decimal-to-double
# cast, the number-to-text cast, and the infinity, date and instant literals.
EXPECTED_SQL_FRAGMENTS = {
    "redshift": ["COLLATE(CAST(text_column AS VARCHAR(65535)), 'case_sensitive')", "00:00:00+00:00'::TIMESTAMPTZ"],
    "starrocks": ["CAST(decimal_column AS DOUBLE)", ">= CAST('2026-03-01' AS DATE)", " REGEXP "],
    "teradata": ["CAST(decimal_column AS FLOAT)", "(CASESPECIFIC)"],
    "hive": ["CAST(decimal_column AS DOUBLE)", "<= CAST('Infinity' AS DOUBLE)", "WITH LOCAL TIME ZONE"],
    "databricks": [
        "CAST(decimal_column AS DOUBLE)",
        "<= CAST('Infinity' AS DOUBLE)",
        "TIMESTAMP '2026-03-01 00:00:00+00:00'",
    ],
    "snowflake": [
        "CAST(decimal_column AS DOUBLE PRECISION)",
        "CAST(integer_column AS VARCHAR(4000))",
        "<= 'inf'::FLOAT",
        ">= DATE '2026-03-01'",
        ">= '2026-03-01 00:00:00 +00:00'::TIMESTAMP_TZ",
    ],
    "bigquery": [
        "CAST(decimal_column AS FLOAT64)",
        "CAST(integer_column AS STRING)",
        "<= CAST('inf' AS FLOAT64)",
        ">= DATE '2026-03-01'",
        ">= TIMESTAMP '2026-03-01 00:00:00+00:00'",
    ],
    "mssql": [
        "CAST(decimal_column AS DOUBLE PRECISION)",
        "CAST(integer_column AS NVARCHAR(4000)) COLLATE Latin1_General_BIN2",
        # SQL Server can't store infinity or NaN.
        "count_big(v1) AS v1_numbers",
        "count_big(*)",
        "CONVERT(NVARCHAR(40), double_column, 3)",
        ">= CAST('2026-03-01' AS DATE)",
        ">= CAST('2026-03-01 00:00:00 +00:00' AS DATETIMEOFFSET)",
    ],
    "oracle": [
        "CAST(decimal_column AS BINARY_DOUBLE)",
        "TO_CHAR(decimal_column, 'TME')",
        "ON 1 = 1",
        "<= BINARY_DOUBLE_INFINITY",
        ">= DATE '2026-03-01'",
        ">= TIMESTAMP '2026-03-01 00:00:00 +00:00'",
    ],
}


def render_queries(name, dialect):
    """Yield the counting queries of `dialect`, compiled by the SQLAlchemy dialect of the engine `name`."""
    sqlalchemy_dialect_class = {"mssql": mssql.dialect, "oracle": oracle.dialect}.get(name, DefaultDialect)
    builder = QueryBuilder(dialect, sqlalchemy_dialect_class(), "scores", "channel <> 'test'")
    columns = [
        SqlColumn(f"{column_type.name.lower()}_column", column_type)
        for column_type in (ColumnType.DOUBLE, ColumnType.DECIMAL, ColumnType.INTEGER, ColumnType.TEXT)
    ]
    (spec,) = make_histogram_specs(x=NUMERIC_BINS)
    spec_columns = [(spec, column) for column in columns]
    category_expressions = [builder.build_category_expression(column) for column in columns]
    for date_type in (ColumnType.DATE, ColumnType.INSTANT):
        date_column = SqlColumn("snapshot_date", date_type)
        period_filter = build_period_filter(date_column, "snapshot_date", builder, None, DateOptions())
        group_keys = {"month_index": period_filter.build_period_index_expression(MARCH_AND_APRIL)}
        scope = QueryScope(period_filter.build_period_range_condition(*MARCH_AND_APRIL), group_keys)
        yield builder.render_sql(builder.build_row_count_query(scope).limit(10))
        yield builder.render_sql(builder.build_cumulative_count_query(scope, spec_columns))
        yield builder.render_sql(builder.build_value_count_query(scope, category_expressions).limit(10))


def find_missing_fragments(name, dialect):
    sql = "\n".join(render_queries(name, dialect))
    return [fragment for fragment in EXPECTED_SQL_FRAGMENTS[name] if fragment not in sql]


@pytest.mark.parametrize("name", EXPECTED_SQL_FRAGMENTS)
def test_dialect_sql_has_expected_fragments_and_parses(name):
    import sqlglot

    dialect = DIALECTS[name]
    assert not find_missing_fragments(name, dialect)
    for sql in render_queries(name, dialect):
        # sqlglot doesn't support Teradata's parenthesized column attribute.
        sql = sql.replace(" (CASESPECIFIC)", "")
        assert isinstance(sqlglot.parse_one(sql, {"mssql": "tsql"}.get(name, name)), sqlglot.exp.Select)


@pytest.mark.parametrize("name", EXPECTED_SQL_FRAGMENTS)
def test_expected_fragments_match_only_their_dialect(name):
    # Spark is omitted because it generates the same SQL as Databricks.
    dialects = {dialect_name: dialect for dialect_name, dialect in DIALECTS.items() if dialect_name != "spark"}
    matching_names = [
        dialect_name for dialect_name, dialect in dialects.items() if not find_missing_fragments(name, dialect)
    ]
    assert matching_names == [name]


def test_duckdb_memory_limit_can_be_set_in_url(tmp_path):
    engine = Engine("duckdb", f"duckdb:///{tmp_path / 'risk.duckdb'}?memory_limit=3GiB")
    engine.execute("SELECT 1")
    with engine.create_source("any").warehouse.open_session() as session:
        assert session.fetch_rows("SELECT current_setting('memory_limit')") == [("3.0 GiB",)]


def test_warehouse_session_is_read_only(postgresql):
    postgresql.execute("CREATE SEQUENCE numbers")
    source = postgresql.create_source(query="SELECT DATE '2026-03-01' AS month WHERE nextval('numbers') > 0")
    with pytest.raises(DataError, match="read-only"):
        count_by_period(source, [], [], ONLY_MARCH)


def test_failed_cast_affects_one_column_and_redacts_row_value(postgresql):
    table = postgresql.create_table(
        {"month": ("date", "2026-03-01"), "x": ("double", "1"), "name": ("text", "Jane Doe")}
    )
    source = postgresql.create_source(query=f"SELECT month, x, name::float8 AS z FROM {table}")
    counts = count_by_period(source, make_histogram_specs(x=NUMERIC_BINS, z=NUMERIC_BINS), [], ONLY_MARCH)[
        "2026-03"
    ].counts
    assert counts.get_bin_counts("x")
    assert "invalid input syntax" in counts.errors["z"]
    assert "Jane" not in counts.errors["z"]


def test_missing_driver_error_names_its_extra(project, monkeypatch):
    original_create_engine = sa.create_engine

    def create_engine_without_driver(url, **options):
        if url.host:
            raise ImportError("No module named 'pymysql'")
        return original_create_engine(url, **options)

    project.configure(make_model_settings(source={"table": "scores"}), warehouse="mysql://127.0.0.1/risk")
    monkeypatch.setattr(sa, "create_engine", create_engine_without_driver)
    assert 'Install the "mysql" extra' in project("freeze", code=2).err


@pytest.mark.parametrize(
    ("name", "type_codes", "expected_type_names"),
    [
        ("redshift", (1082, 1184, 701), "DATE INSTANT DOUBLE"),
        ("starrocks", (10, 12, 5, 4), "DATE DATE DOUBLE FLOAT32"),
        ("teradatasql", (float, date, Decimal), "DOUBLE DATE DECIMAL"),
        ("mssql", ("real", "float", "bit", "datetimeoffset(7)", "datetime2(7)"), "FLOAT32 DOUBLE INTEGER INSTANT DATE"),
        (
            "clickhousedb",
            ("Nullable(DateTime)", "LowCardinality(Nullable(Int32))", "Enum8('date' = 1)"),
            "INSTANT INTEGER TEXT",
        ),
    ],
)
def test_driver_type_codes_resolve_to_column_types(name, type_codes, expected_type_names):
    dialect = detect_dialect(SimpleNamespace(name=name))
    assert " ".join(dialect.resolve_column_type(code, None).name for code in type_codes) == expected_type_names


def test_sql_server_and_oracle_number_formats_are_normalized():
    formatted_numbers = ("1.0000000000000001e-001", "5E-01", "1E+02", "0E+00", "1.2345678000000000E+003")
    assert list(map(normalize_category, formatted_numbers)) == ["0.1", "0.5", "100", "0", "1234.5678"]


def test_failed_spark_probe_falls_back_to_hive(postgresql, monkeypatch):
    monkeypatch.setitem(DIALECTS, "postgresql", DIALECTS["spark"])
    with postgresql.create_source("any").warehouse.open_session() as session:
        assert session.dialect is DIALECTS["hive"]
