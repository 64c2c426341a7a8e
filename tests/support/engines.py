"""Creates the same table in any engine."""

import uuid

import pytest
import sqlalchemy as sa

from psi_monitor.counting.request import CountRequest, OutcomeDimension, build_segment_dimensions
from psi_monitor.domain.counts import HistogramSpec
from psi_monitor.domain.periods import Period
from psi_monitor.sources.sql.session import Warehouse
from psi_monitor.sources.sql.source import SqlSource
from tests.support.servers import execute_sql

ONLY_MARCH = [Period("2026-03")]
ENGINES = ["sqlite", "duckdb", "postgresql", "mariadb", "mysql", "clickhouse", "trino", "spark"]
_TYPE_OVERRIDES = {
    "double": {"postgresql": "DOUBLE PRECISION"},
    "real": {"mariadb": "FLOAT", "spark": "FLOAT"},
    "text": {"mariadb": "VARCHAR(200)", "trino": "VARCHAR", "spark": "STRING"},
    "timestamp": {"mariadb": "DATETIME(3)", "spark": "TIMESTAMP_NTZ"},
    "timestamptz": {"mariadb": "TIMESTAMP(3) NULL", "trino": "TIMESTAMP WITH TIME ZONE", "spark": "TIMESTAMP"},
}


_STORAGE_CLAUSES = {"spark": " USING parquet", "clickhouse": " ENGINE = Memory"}
_CLICKHOUSE_TYPES = {"date": "Date32", "timestamptz": "DateTime64(3, 'UTC')", "char(8)": "String"}


class Engine:
    def __init__(self, name, url):
        # MySQL uses the same DDL and literals as MariaDB.
        self.name = "mariadb" if name == "mysql" else name
        self.url = url

    def execute(self, *statements):
        return execute_sql(self.url, *statements)

    def quote(self, name):
        quote_character = "`" if self.name in ("mariadb", "spark") else '"'
        return f"{quote_character}{name.replace(quote_character, 2 * quote_character)}{quote_character}"

    def create_table(self, columns, name=None, **extra_columns):
        """Create a table and return its name. Each column is (type, *values as text); a single value is repeated."""
        columns = columns | extra_columns
        if self.name == "clickhouse" and any(column_type == "timestamp" for column_type, *_ in columns.values()):
            pytest.skip("ClickHouse has no timestamp type without a time zone")
        name = name or f"t_{uuid.uuid4().hex}"
        row_count = max(len(values) for _, *values in columns.values())
        definitions = []
        literals_by_column = []
        for column, (column_type, *values) in columns.items():
            definitions.append(f"{self.quote(column)} {self._get_sql_type(column_type)}")
            literals = [self._format_literal(column_type, value) for value in values]
            literals_by_column.append(literals * (row_count // len(values)))
        rows = ", ".join(f"({', '.join(row)})" for row in zip(*literals_by_column, strict=True))
        statements = []
        if self.name == "mariadb":
            statements.append("SET time_zone = '+00:00'")
        statements.append(f"CREATE TABLE {name} ({', '.join(definitions)}){_STORAGE_CLAUSES.get(self.name, '')}")
        if self.name == "clickhouse":
            statements.append("SET precise_float_parsing = 1")
        self.execute(*statements, f"INSERT INTO {name} VALUES {rows}")
        return name

    def create_source(self, table=None, query=None, timeout=120, **options):
        return SqlSource(Warehouse(sa.make_url(self.url), timeout), table, query, "month", **options)

    def _get_sql_type(self, column_type):
        if self.name == "clickhouse":
            return f"Nullable({_CLICKHOUSE_TYPES.get(column_type, column_type.upper())})"
        return _TYPE_OVERRIDES.get(column_type, {}).get(self.name, column_type.upper())

    def _format_literal(self, column_type, value):
        if value is None:
            return "NULL"
        if column_type == "boolean":
            return value
        if self.name == "sqlite" and value.endswith("Infinity"):
            return value.replace("Infinity", "9e999")
        uses_backslash_escapes = self.name in ("mariadb", "spark", "clickhouse")
        text = value.replace("\\", "\\\\").replace("'", "\\'") if uses_backslash_escapes else value.replace("'", "''")
        if self.name == "clickhouse":
            # The ClickHouse driver converts %% to %, even without parameters.
            text = text.removesuffix("+00:00") if column_type == "timestamptz" else text.replace("%", "\\x25")
        if self.name == "mariadb":
            return f"'{text.removesuffix('+00:00') if column_type == 'timestamptz' else text}'"
        return f"'{text}'" if self.name == "sqlite" else f"CAST('{text}' AS {self._get_sql_type(column_type)})"


def make_histogram_specs(**bins):
    return [HistogramSpec("bins", name, name, column_bins) for name, column_bins in bins.items()]


def get_bin_counts(count_results, period="2026-03"):
    counts = count_results[period].counts
    assert not counts.errors, counts.errors
    return {name: counts.get_bin_counts(name) for role, name in counts.histograms if role == "bins"}


def count_by_period(source, specs, segment_columns, periods, definition=None, **options):
    """Return the result of each of `periods`. With `definition`, its strata are the outcome classes."""
    dimensions = build_segment_dimensions(segment_columns)
    if definition:
        dimensions.append(OutcomeDimension(definition))
    request = CountRequest(specs, dimensions, periods, count_undated_rows=not definition, **options)
    return dict(zip(periods, source.count(request), strict=True))
