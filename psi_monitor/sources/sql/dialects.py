"""The SQL syntax, session settings and type mappings that differ between engines."""

import re
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

from sqlalchemy.sql.compiler import SQLCompiler

from psi_monitor.errors import ConfigError, format_suggestion


class ColumnType(Enum):
    """The storage type of a column. INSTANT is a timestamp with a time zone, and ANY is dynamically typed."""

    DOUBLE = auto()
    FLOAT32 = auto()
    INTEGER = auto()
    DECIMAL = auto()
    BOOLEAN = auto()
    DATE = auto()
    INSTANT = auto()
    DURATION = auto()
    TEXT = auto()
    ANY = auto()


DATETIME_COLUMN_TYPES = (ColumnType.DATE, ColumnType.INSTANT)
# The number formats that are cast in SQL. Other formats are fetched as distinct values and parsed in Python.
NUMBER_PATTERN = "'^[-+]?[0-9]{1,30}([.][0-9]{1,30})?([eE][-+]?[0-9]{1,2})?$'"
# The first pattern that matches applies.
_TYPE_NAME_PATTERNS = {
    ColumnType.DURATION: r"^interval( day.*)?$",
    ColumnType.INSTANT: r"timestamp(local)?tz|time zone|timestamp_l?tz|datetimeoffset",
    ColumnType.DATE: r"date|timestamp",
    ColumnType.BOOLEAN: r"bool",
    ColumnType.INTEGER: r"\bu?(tiny|small|medium|big|huge)?int(eger|\d+)?\b",
    ColumnType.DOUBLE: r"double|float(8|64)",
    ColumnType.FLOAT32: r"float|real",
    ColumnType.DECIMAL: r"decimal|numeric|number|money",
}


@dataclass(frozen=True)
class Dialect:
    """The settings of one SQL engine. The defaults generate portable SQL.

    In templates, `{}` is a column or a literal. `is_tested` means that the test suite runs on the real engine.
    """

    is_tested: bool = False
    double_cast_template: str = "CAST({} AS DOUBLE PRECISION)"
    decimal_to_double_template: str | None = None
    # For engines that may evaluate the cast even on rows where `numeric_predicate_template` is false.
    text_to_double_template: str | None = None
    text_cast_template: str = "CAST({} AS VARCHAR(4000))"
    # For column types whose default text cast loses digits or has a nonstandard format.
    number_to_text_templates: dict[ColumnType, str] = field(default_factory=dict)
    duration_to_days_template: str = "CAST(EXTRACT(EPOCH FROM {}) AS DOUBLE PRECISION) / 86400e0"
    # Makes comparisons bytewise, regardless of the column's collation and padding.
    binary_collation_template: str = "{}"
    numeric_predicate_template: str | None = None
    infinity_literal: str | None = None
    date_literal_template: str = "DATE '{}'"
    instant_literal_template: str = "TIMESTAMP '{}+00:00'"
    substring_function: str = "substr"
    count_function: str = "count"
    has_filter_clause: bool = False
    has_grouping_sets: bool = False
    # For engines that run grouping sets in one process, but run the branches of a UNION ALL in parallel.
    should_split_grouping_sets: bool = False
    # Takes a value and a list of upper bounds. Maps each bound to the row count in (previous bound, bound].
    histogram_template: str | None = None
    # Takes a value and a sorted list. Returns the number of items that are less than or equal to the value.
    bin_search_template: str | None = None
    # A suffix that prevents a subquery from being inlined, so its casts run once per row instead of once per edge.
    optimization_fence: str | None = None
    max_aggregates: int = 900
    setup_statements: tuple[str, ...] = ()
    # Returns each column's name and type. Takes the query as `{sql}`, or as `{quoted}` inside a string literal.
    describe_template: str | None = None
    # For a driver shared by two engines: a statement that only this engine accepts, and the dialect to use if it fails.
    probe_and_fallback: tuple[str, str] | None = None
    column_types_by_code: dict[Any, ColumnType] = field(default_factory=dict)
    column_types_by_name: dict[str, ColumnType] = field(default_factory=dict)
    connect_args: dict[str, Any] = field(default_factory=dict)

    @property
    def has_instant_literals(self) -> bool:
        return "+00:00" in self.instant_literal_template or "UTC" in self.instant_literal_template

    def resolve_column_type(self, type_code: Any, dbapi_module: Any) -> ColumnType:
        """Map a driver-specific `type_code` from `cursor.description` to a column type. The default is TEXT."""
        if isinstance(type_code, int | None) and type_code in self.column_types_by_code:
            return self.column_types_by_code[type_code]
        if type_code is float:
            return ColumnType.DOUBLE
        type_name = getattr(type_code, "__name__", str(type_code)).lower().removesuffix("_type")
        type_name = re.sub(r"^((nullable|lowcardinality)\()+", "", type_name)
        for prefix, column_type in self.column_types_by_name.items():
            if re.match(rf"{prefix}\b", type_name):
                return column_type
        if not isinstance(type_code, int):
            return _resolve_type_name(type_name)
        if self.column_types_by_code:
            return ColumnType.TEXT
        return _resolve_dbapi_type_code(type_code, dbapi_module)


def _resolve_type_name(type_name: str) -> ColumnType:
    # The name of an enum or a nested type can contain the name of a scalar type.
    if re.match(r"enum|struct|row|map|array|.*\]$", type_name):
        return ColumnType.TEXT
    for column_type, pattern in _TYPE_NAME_PATTERNS.items():
        if re.search(pattern, type_name):
            return column_type
    return ColumnType.TEXT


def _resolve_dbapi_type_code(type_code: int, dbapi_module: Any) -> ColumnType:
    """Compare `type_code` with the driver's standard DB-API type objects."""
    if type_code == getattr(dbapi_module, "NUMBER", None):
        return ColumnType.DECIMAL
    if type_code == getattr(dbapi_module, "DATETIME", None):
        return ColumnType.DATE
    return ColumnType.TEXT


def _index_types_by_code(**codes_by_type_name: tuple[int, ...]) -> dict[Any, ColumnType]:
    return {code: ColumnType[type_name.upper()] for type_name, codes in codes_by_type_name.items() for code in codes}


_POSTGRESQL_TYPES_BY_CODE = _index_types_by_code(
    double=(701,),
    float32=(700,),
    integer=(20, 21, 23),
    decimal=(1700,),
    boolean=(16,),
    date=(1082, 1114),
    instant=(1184,),
    duration=(1186,),
)
_HIVE = Dialect(
    double_cast_template="CAST({} AS DOUBLE)",
    text_cast_template="CAST({} AS STRING)",
    numeric_predicate_template=f"{{}} RLIKE {NUMBER_PATTERN}",
    infinity_literal="CAST('Infinity' AS DOUBLE)",
    instant_literal_template="CAST('{} UTC' AS TIMESTAMP WITH LOCAL TIME ZONE)",
    has_grouping_sets=True,
    max_aggregates=600,
    # By default, Hive prefixes each result column's name with the table name.
    setup_statements=(
        "SET hive.resultset.use.unique.column.names = false",
        "SET hive.query.timeout.seconds = {seconds}",
    ),
)
_SPARK = replace(
    _HIVE,
    is_tested=True,
    duration_to_days_template="CAST(CAST(CAST({} AS INTERVAL SECOND) AS DECIMAL(38, 6)) AS DOUBLE) / 86400e0",
    instant_literal_template=Dialect.instant_literal_template,
    setup_statements=("SET spark.sql.thriftServer.queryTimeout = {seconds}s",),
    # `cursor.description` has the same type for timestamps with and without a time zone.
    describe_template="DESCRIBE QUERY {sql}",
    probe_and_fallback=("DESCRIBE QUERY SELECT 1", "hive"),
    column_types_by_name={"timestamp": ColumnType.INSTANT},
)
_MARIADB = Dialect(
    is_tested=True,
    double_cast_template="CAST({} AS DOUBLE)",
    text_cast_template="CONVERT({} USING utf8mb4)",
    binary_collation_template="{} COLLATE utf8mb4_nopad_bin",
    numeric_predicate_template=f"{{}} REGEXP {NUMBER_PATTERN}",
    instant_literal_template="TIMESTAMP '{}'",
    optimization_fence="LIMIT 18446744073709551615",
    max_aggregates=1500,
    setup_statements=(
        "SET SESSION time_zone = '+00:00', max_statement_time = {seconds}",
        "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
    ),
    column_types_by_code=_index_types_by_code(
        double=(5,),
        float32=(4,),
        integer=(1, 2, 3, 8, 9, 13),
        decimal=(0, 246),
        boolean=(16,),
        date=(10, 12),
        instant=(7,),
    ),
    connect_args={"connect_timeout": 30},
)
DIALECTS = {
    "portable": Dialect(),
    "sqlite": Dialect(
        is_tested=True,
        double_cast_template="CAST({} AS REAL)",
        text_cast_template="CAST({} AS TEXT)",
        binary_collation_template="{} COLLATE BINARY",
        numeric_predicate_template=f"(typeof({{}}) IN ('integer', 'real') "
        f"OR typeof({{}}) = 'text' AND {{}} REGEXP {NUMBER_PATTERN})",
        infinity_literal="9e999",
        has_filter_clause=True,
        optimization_fence="LIMIT -1 OFFSET 0",
        max_aggregates=1500,
        setup_statements=("PRAGMA query_only = ON", "BEGIN"),
        column_types_by_code={None: ColumnType.ANY},
    ),
    "duckdb": Dialect(
        is_tested=True,
        double_cast_template="CAST({} AS DOUBLE)",
        # A direct cast of a wide decimal can differ by one ULP from the double that its text parses to.
        decimal_to_double_template="CAST(CAST({} AS VARCHAR) AS DOUBLE)",
        text_cast_template="CAST({} AS VARCHAR)",
        binary_collation_template='{} COLLATE "binary"',
        numeric_predicate_template=f"regexp_matches({{}}, {NUMBER_PATTERN})",
        infinity_literal="'Infinity'::DOUBLE",
        instant_literal_template="TIMESTAMPTZ '{}+00:00'",
        has_grouping_sets=True,
        histogram_template="histogram(nullif({}, 'NaN'::DOUBLE), [{}])",
        max_aggregates=800,
        setup_statements=("SET autoinstall_known_extensions = false", "SET enable_progress_bar = false"),
    ),
    "postgresql": Dialect(
        is_tested=True,
        text_cast_template="CAST({} AS TEXT)",
        binary_collation_template='{} COLLATE "C"',
        numeric_predicate_template=f"{{}} ~ {NUMBER_PATTERN}",
        infinity_literal="'Infinity'::float8",
        instant_literal_template="TIMESTAMPTZ '{}+00:00'",
        has_filter_clause=True,
        has_grouping_sets=True,
        should_split_grouping_sets=True,
        bin_search_template="width_bucket({}, '{{{}}}'::float8[])",
        optimization_fence="OFFSET 0",
        max_aggregates=1500,
        # JIT compilation of hundreds of aggregates takes several times as long as running them.
        setup_statements=(
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY",
            "SET LOCAL jit = off",
            # The planner assumes that a bin index has the column's cardinality, and would group by sorting all rows.
            "SET LOCAL enable_sort = off",
            "SET LOCAL statement_timeout = '{seconds}s'",
        ),
        column_types_by_code=_POSTGRESQL_TYPES_BY_CODE,
        connect_args={"connect_timeout": 30},
    ),
    "mariadb": _MARIADB,
    "mysql": replace(
        _MARIADB,
        binary_collation_template="{} COLLATE utf8mb4_0900_bin",
        setup_statements=(
            "SET SESSION time_zone = '+00:00', max_execution_time = {seconds}000",
            _MARIADB.setup_statements[1],
        ),
    ),
    "trino": Dialect(
        is_tested=True,
        double_cast_template="CAST({} AS DOUBLE)",
        decimal_to_double_template="CAST(CAST({} AS VARCHAR) AS DOUBLE)",
        text_cast_template="CAST({} AS VARCHAR)",
        numeric_predicate_template=f"regexp_like({{}}, {NUMBER_PATTERN})",
        duration_to_days_template="to_milliseconds({}) / 86400000e0",
        infinity_literal="infinity()",
        instant_literal_template="TIMESTAMP '{} UTC'",
        has_grouping_sets=True,
        max_aggregates=600,
        setup_statements=("SET SESSION query_max_run_time = '{seconds}s'",),
    ),
    "spark": _SPARK,
    "hive": _HIVE,
    "databricks": replace(
        _SPARK, is_tested=False, setup_statements=("SET STATEMENT_TIMEOUT = {seconds}",), probe_and_fallback=None
    ),
    "clickhouse": Dialect(
        is_tested=True,
        # CAST fails on NULL, and parses text with a fast but inexact algorithm.
        double_cast_template="toFloat64({})",
        decimal_to_double_template="toFloat64(toString({}))",
        text_cast_template="toString({})",
        text_to_double_template="toFloat64OrNull({})",
        numeric_predicate_template=f"match({{}}, {NUMBER_PATTERN})",
        infinity_literal="inf",
        date_literal_template="toDate32('{}')",
        instant_literal_template="toDateTime64('{}', 0, 'UTC')",
        has_grouping_sets=True,
        setup_statements=(
            # Without the first two settings, unmatched rows get 0 or '' instead of NULL.
            "SET join_use_nulls = 1, group_by_use_nulls = 1, precise_float_parsing = 1, max_query_size = 20000000, "
            "max_ast_elements = 1000000, max_execution_time = {seconds}",
        ),
        # ClickHouse stores every datetime as an instant.
        column_types_by_name={"datetime": ColumnType.INSTANT, "datetime64": ColumnType.INSTANT},
    ),
    "redshift": Dialect(
        text_cast_template="CAST({} AS VARCHAR(65535))",
        binary_collation_template="COLLATE({}, 'case_sensitive')",
        numeric_predicate_template=f"{{}} ~ {NUMBER_PATTERN}",
        infinity_literal="'Infinity'::float8",
        instant_literal_template="'{}+00:00'::TIMESTAMPTZ",
        substring_function="substring",
        setup_statements=("SET statement_timeout TO {seconds}000",),
        column_types_by_code=_POSTGRESQL_TYPES_BY_CODE,
    ),
    "starrocks": Dialect(
        double_cast_template="CAST({} AS DOUBLE)",
        text_cast_template="CAST({} AS STRING)",
        numeric_predicate_template=f"{{}} REGEXP {NUMBER_PATTERN}",
        date_literal_template="CAST('{}' AS DATE)",
        instant_literal_template="CAST('{}' AS DATETIME)",
        has_grouping_sets=True,
        setup_statements=("SET query_timeout = {seconds}",),
        # StarRocks has no timestamp type with a time zone.
        column_types_by_code=_MARIADB.column_types_by_code | {7: ColumnType.DATE},
    ),
    "teradata": Dialect(double_cast_template="CAST({} AS FLOAT)", binary_collation_template="({} (CASESPECIFIC))"),
    "snowflake": Dialect(
        infinity_literal="'inf'::FLOAT",
        instant_literal_template="'{} +00:00'::TIMESTAMP_TZ",
        setup_statements=("ALTER SESSION SET STATEMENT_TIMEOUT_IN_SECONDS = {seconds}",),
        column_types_by_code=_index_types_by_code(
            decimal=(0,), double=(1,), date=(3, 4, 8), instant=(6, 7), boolean=(13,)
        ),
    ),
    "bigquery": Dialect(
        double_cast_template="CAST({} AS FLOAT64)",
        text_cast_template="CAST({} AS STRING)",
        infinity_literal="CAST('inf' AS FLOAT64)",
        column_types_by_name={"float": ColumnType.DOUBLE, "timestamp": ColumnType.INSTANT},
    ),
    "mssql": Dialect(
        text_cast_template="CAST({} AS NVARCHAR(4000))",
        binary_collation_template="{} COLLATE Latin1_General_BIN2",
        date_literal_template="CAST('{}' AS DATE)",
        instant_literal_template="CAST('{} +00:00' AS DATETIMEOFFSET)",
        number_to_text_templates={ColumnType.DOUBLE: "CONVERT(NVARCHAR(40), {}, 3)"},
        substring_function="substring",
        count_function="count_big",
        # pyodbc describes a REAL column as a double, and pymssql describes a DATE column as binary.
        describe_template=(
            "SELECT name, system_type_name FROM sys.dm_exec_describe_first_result_set(N'{quoted}', NULL, 0) "
            "ORDER BY column_ordinal"
        ),
        column_types_by_name={"float": ColumnType.DOUBLE, "bit": ColumnType.INTEGER},
    ),
    "oracle": Dialect(
        double_cast_template="CAST({} AS BINARY_DOUBLE)",
        text_cast_template="TO_CHAR({})",
        number_to_text_templates={ColumnType.DECIMAL: "TO_CHAR({}, 'TME')"},
        setup_statements=("ALTER SESSION SET NLS_NUMERIC_CHARACTERS = '.,'",),
        infinity_literal="BINARY_DOUBLE_INFINITY",
        instant_literal_template="TIMESTAMP '{} +00:00'",
    ),
}


_DIALECT_NAME_BY_SQLALCHEMY_NAME = {"hive": "spark", "clickhousedb": "clickhouse", "teradatasql": "teradata"}


def get_dialect(name: str) -> Dialect:
    if name not in DIALECTS:
        raise ConfigError(
            "warehouse.unknown_dialect", name=name, hint=format_suggestion(name, DIALECTS), dialects=", ".join(DIALECTS)
        )
    return DIALECTS[name]


def detect_dialect(sqlalchemy_dialect: Any) -> Dialect:
    """Return the dialect that matches a SQLAlchemy dialect, or the portable dialect if there is none."""
    name = "mariadb" if getattr(sqlalchemy_dialect, "is_mariadb", False) else sqlalchemy_dialect.name
    if isinstance(name, bytes):
        name = name.decode()
    name = _DIALECT_NAME_BY_SQLALCHEMY_NAME.get(name, name)
    return DIALECTS.get(name, DIALECTS["portable"])


def patch_statement_compiler(compiler_class: type[SQLCompiler]) -> type[SQLCompiler]:
    if compiler_class.__module__.startswith("pyhive"):
        # PyHive parses any expression with two dots as schema.table.column, and removes the text before the first.
        return type("Compiler", (compiler_class,), {"visit_column": SQLCompiler.visit_column})
    return compiler_class
