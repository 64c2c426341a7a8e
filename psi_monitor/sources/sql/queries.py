"""Builds the counting queries. They have no bound parameters, so the stored SQL is exactly the SQL that ran."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from psi_monitor.domain.bins import BinEdge, Bins, IntArray, NumericBins
from psi_monitor.domain.counts import HistogramSpec
from psi_monitor.domain.values import FloatArray
from psi_monitor.sources.sql.dialects import DATETIME_COLUMN_TYPES, ColumnType, Dialect, patch_statement_compiler

Expression = sa.ColumnElement[Any]
Query = sa.Select[*tuple[Any, ...]]
RowFetcher = Callable[[Query], Sequence[Sequence[Any]]]
# Types whose values can be a mixture of numbers and text.
LOOSE_COLUMN_TYPES = (ColumnType.TEXT, ColumnType.ANY)
_SLOW_CAST_COLUMN_TYPES = (*LOOSE_COLUMN_TYPES, ColumnType.DECIMAL)
_FLOAT_COLUMN_TYPES = (ColumnType.DOUBLE, ColumnType.FLOAT32)
_NAN_CAPABLE_COLUMN_TYPES = (*_FLOAT_COLUMN_TYPES, ColumnType.DECIMAL, ColumnType.ANY)
_MAX_UNSPLIT_GROUPING_SETS = 3
# Some engines don't accept a bare TRUE or 1 as a condition.
_TRUE_CONDITION = sa.literal_column("1") == sa.literal_column("1")
# NULL text is replaced by a space, because Oracle treats '' as NULL. Trimming makes it the missing category.
_BLANK_LITERAL: Expression = sa.literal_column("' '")


@dataclass(frozen=True)
class SqlColumn:
    sql: str
    column_type: ColumnType

    @property
    def expression(self) -> Expression:
        return sa.literal_column(self.sql)


@dataclass(frozen=True)
class QueryScope:
    """The WHERE condition of a counting query, and its GROUP BY expressions by alias, in result column order."""

    condition: Expression
    group_keys: Mapping[str, Expression]


def strip_statement_terminator(query: str) -> str:
    """Remove trailing semicolons and any comments after them, so that `query` can be used as a subquery."""
    tokens = re.finditer(r"'[^']*'|--[^\n]*|/\*.*?\*/|\S", query, re.DOTALL)
    code_tokens = [token for token in tokens if not token[0].startswith(("--", "/*"))]
    end_index = len(query)
    while code_tokens and code_tokens[-1][0] == ";":
        end_index = code_tokens.pop().start()
    return query[:end_index].strip()


def parenthesize_condition(where: str) -> Expression:
    """Parenthesize a user's condition. If it may end in a line comment of any engine, add a newline first."""
    may_have_comment = re.search("--|#|//", where)
    return sa.literal_column(f"({where}\n)" if may_have_comment else f"({where})")


def estimate_aggregate_count(spec: HistogramSpec) -> int:
    return spec.bins.bin_count + len(spec.bins.missing_codes) + 1


class QueryBuilder:
    """A builder of queries on `relation_sql`, a FROM clause, filtered by the source's `where` condition."""

    def __init__(self, dialect: Dialect, sqlalchemy_dialect: sa.Dialect, relation_sql: str, where: str | None) -> None:
        self.dialect = dialect
        self.sqlalchemy_dialect = sqlalchemy_dialect
        self._relation_sql = relation_sql
        self._where = where
        self._from_clause = sa.text(relation_sql.replace(":", r"\:"))
        self._source_conditions = [parenthesize_condition(where)] if where else []

    def with_join(self, join_sql: str) -> QueryBuilder:
        return QueryBuilder(self.dialect, self.sqlalchemy_dialect, f"{self._relation_sql}\n{join_sql}", self._where)

    def render_sql(self, query: Query | Expression) -> str:
        compiler_class = patch_statement_compiler(self.sqlalchemy_dialect.statement_compiler)
        sql = str(compiler_class(self.sqlalchemy_dialect, query, compile_kwargs={"literal_binds": True}))
        # Add a line break after each generated alias, for readability.
        return re.sub(r"( AS [`\"]?(?:v\d+\w*|row_count|month_index|segment_\d)[`\"]?,) ", r"\1\n  ", sql)

    def build_select(self, *columns: Expression, apply_source_filter: bool = True) -> Query:
        query = sa.select(*columns).select_from(self._from_clause)
        return query.where(*self._source_conditions) if apply_source_filter else query

    def build_count_expression(self, argument: Expression | None = None) -> Expression:
        count_function: Callable[[Expression], Expression] = getattr(sa.func, self.dialect.count_function)
        return count_function(sa.literal_column("*") if argument is None else argument)

    def build_zero_row_query(self, column: Expression) -> Query:
        return self.build_select(column).where(sa.literal_column("1 = 0"))

    def build_text_expression(self, column: SqlColumn) -> Expression:
        """Cast `column` to text with a binary collation. Booleans become '1' and '0', and NaN becomes NULL."""
        if column.column_type is ColumnType.BOOLEAN:
            return _map_boolean_column(column, "'1'", "'0'")
        text = _fill_template(self.dialect.binary_collation_template, self._render_text_cast(column))
        if column.column_type in _FLOAT_COLUMN_TYPES and self.dialect.infinity_literal:
            return sa.case((column.expression <= sa.literal_column(self.dialect.infinity_literal), text))
        return text

    def build_category_expression(self, column: SqlColumn) -> Expression:
        """Cast `column` to text that is never NULL."""
        return sa.func.coalesce(self.build_text_expression(column), _BLANK_LITERAL)

    def build_key_expression(self, column: SqlColumn) -> Expression:
        """Cast `column` to normalized text, in which 1, 1.0, ' 1' and '01' are equal."""
        if column.column_type in (*_FLOAT_COLUMN_TYPES, ColumnType.DECIMAL):
            column = SqlColumn(f"CAST({column.sql} AS DECIMAL(38, 0))", ColumnType.INTEGER)
        text: Expression = sa.func.trim(sa.literal_column(self._render_text_cast(column)), type_=sa.String)
        if column.column_type in LOOSE_COLUMN_TYPES:
            text = self._strip_leading_zeros(_strip_zero_fraction(text))
        return _fill_template(self.dialect.binary_collation_template, self.render_sql(text))

    def build_number_expression(self, column: SqlColumn) -> Expression:
        """Cast `column` to a double. The result is NULL for text that the engine can't parse reliably."""
        dialect = self.dialect
        if column.column_type is ColumnType.DOUBLE:
            return column.expression
        if column.column_type is ColumnType.BOOLEAN:
            return _map_boolean_column(column, "1e0", "0e0")
        if column.column_type is ColumnType.DURATION:
            return _fill_template(dialect.duration_to_days_template, column.sql)
        if column.column_type in LOOSE_COLUMN_TYPES:
            value_sql = column.sql if column.column_type is ColumnType.ANY else self._render_text_cast(column)
            is_numeric = _fill_template(dialect.numeric_predicate_template or "1 = 0", value_sql)
            number = _fill_template(dialect.text_to_double_template or dialect.double_cast_template, value_sql)
            return sa.case((is_numeric, number))
        if column.column_type is ColumnType.DECIMAL and dialect.decimal_to_double_template:
            return _fill_template(dialect.decimal_to_double_template, column.sql)
        return _fill_template(dialect.double_cast_template, column.sql)

    def build_non_numeric_expression(self, column: SqlColumn) -> Expression:
        """Cast `column` to text in the rows where `build_number_expression` is NULL. Other rows are NULL."""
        return sa.case((self.build_number_expression(column).is_(None), self.build_text_expression(column)))

    def build_row_count_query(self, scope: QueryScope) -> Query:
        snapshot = self._build_snapshot(scope, {"placeholder": sa.literal_column("1")})
        keys = [snapshot.c[name] for name in scope.group_keys]
        return sa.select(*keys, self._build_row_count_column()).select_from(snapshot).group_by(*keys)

    def build_distinct_count_query(self, scope: QueryScope, column: SqlColumn) -> Query:
        value = self.build_text_expression(column) if column.column_type in LOOSE_COLUMN_TYPES else column.expression
        snapshot = self._build_snapshot(scope, {"v1": value})
        keys = [snapshot.c[name] for name in scope.group_keys]
        distinct_count = self.build_count_expression(snapshot.c.v1.distinct())
        return sa.select(*keys, distinct_count.label("row_count")).group_by(*keys)

    def build_sample_cardinality_query(
        self, condition: Expression, expressions: Sequence[Expression], sample_row_count: int
    ) -> Query:
        """Count the distinct values of each expression in the first `sample_row_count` rows that match `condition`."""
        columns = [expression.label(f"v{index}") for index, expression in enumerate(expressions, 1)]
        sample = self.build_select(*columns).where(condition).limit(sample_row_count).subquery("sampled_rows")
        return sa.select(*(sa.func.count(column.distinct()) for column in sample.c))

    def build_cumulative_count_query(
        self, scope: QueryScope, spec_columns: Sequence[tuple[HistogramSpec, SqlColumn]]
    ) -> Query:
        """Select the group keys, the row count, and each spec's aggregates for `parse_cumulative_counts`."""
        snapshot_columns: dict[str, Expression] = {}
        aggregates: list[Expression] = []
        for index, (spec, column) in enumerate(spec_columns, 1):
            alias = f"v{index}"
            snapshot_columns[alias] = self.build_number_expression(column)
            if column.column_type in LOOSE_COLUMN_TYPES:
                snapshot_columns[f"{alias}_raw"] = column.expression
            for suffix, sql in self._render_aggregates(spec, column.column_type, alias).items():
                aggregates.append(sa.literal_column(sql).label(f"{alias}_{suffix}"))
        has_slow_cast = any(column.column_type in _SLOW_CAST_COLUMN_TYPES for _, column in spec_columns)
        snapshot = self._build_snapshot(scope, snapshot_columns, use_optimization_fence=has_slow_cast)
        keys = [snapshot.c[name] for name in scope.group_keys]
        return sa.select(*keys, self._build_row_count_column(), *aggregates).select_from(snapshot).group_by(*keys)

    def parse_cumulative_counts(
        self, columns: Iterator[Any], row_counts: IntArray, spec: HistogramSpec, column_type: ColumnType
    ) -> tuple[IntArray, FloatArray | None]:
        """Consume one spec's aggregates from `columns`. Return the bin counts and the sum of each result row.

        The bin counts exclude the rows that `build_non_numeric_expression` selects.
        """
        bins = spec.bins
        assert isinstance(bins, NumericBins)
        if self.dialect.histogram_template:
            edges, _ = bins.get_edges_and_codes(is_float32=column_type is ColumnType.FLOAT32)
            *below_edge_counts, number_counts = _accumulate_histograms(next(columns), edges)
        else:
            number_counts, *below_edge_counts = np.array(list(islice(columns, 1 + len(bins.edges))), dtype=np.int64)
        code_columns = islice(columns, len(bins.bin_index_by_numeric_code))
        code_counts = [np.asarray(column, dtype=np.int64) for column in code_columns]
        non_missing_counts = number_counts
        if column_type in LOOSE_COLUMN_TYPES:
            non_missing_counts = np.asarray(next(columns), dtype=np.int64)
        value_sums = None
        if spec.is_summed:
            value_sums = np.nan_to_num(np.asarray(next(columns), dtype=float), posinf=np.inf, neginf=np.inf)
        missing_counts = row_counts - non_missing_counts
        return bins.compute_bin_counts(missing_counts, number_counts, below_edge_counts, code_counts), value_sums

    def build_bin_index_query(
        self,
        scope: QueryScope,
        bins: Bins,
        column: SqlColumn,
        pd_column: SqlColumn | None = None,
        value_expressions: Sequence[Expression] = (),
    ) -> Query:
        """Group the rows by bin index, which for 200 edges takes 8 comparisons per row instead of 200.

        The result has the group keys, the bin index or -1, the text to bin in Python (if the column can have any),
        one column for each of `value_expressions` (as in `build_value_count_query`), the row count, and the count
        and sum of the valid PDs. Set at most one of `pd_column` and `value_expressions`.
        """
        snapshot_columns: dict[str, Expression] = {}
        if isinstance(bins, NumericBins) and column.column_type not in DATETIME_COLUMN_TYPES:
            bin_index_sql = self._render_bin_index_sql(bins, column.column_type, "v1")
            snapshot_columns["v1"] = self.build_number_expression(column)
            if column.column_type in LOOSE_COLUMN_TYPES:
                snapshot_columns["bin_text"] = self.build_non_numeric_expression(column)
        else:
            bin_index_sql = "-1"
            snapshot_columns["bin_text"] = self.build_category_expression(column)
        expression_by_alias = {f"value_{index}": expression for index, expression in enumerate(value_expressions, 1)}
        snapshot_columns |= expression_by_alias

        pd_aggregates: list[Expression] = []
        if pd_column:
            snapshot_columns["v2"] = self.build_number_expression(pd_column)
            valid_pd_sql = "CASE WHEN v2 BETWEEN 0 AND 1 THEN v2 END"
            for function in (self.dialect.count_function, "sum"):
                pd_aggregates.append(sa.literal_column(f"{function}({valid_pd_sql})").label(f"v2_{function}"))

        source_columns = [column, pd_column] if pd_column else [column]
        has_slow_cast = any(source.column_type in _SLOW_CAST_COLUMN_TYPES for source in source_columns)
        snapshot = self._build_snapshot(scope, snapshot_columns, use_optimization_fence=has_slow_cast)
        other_columns = [snapshot.c[name] for name in (*scope.group_keys, *snapshot_columns) if name != "v1"]
        binned_rows = (
            sa.select(sa.literal_column(bin_index_sql).label("bin_number"), *other_columns)
            .select_from(snapshot)
            .subquery("binned_rows")
        )
        key_names = [*scope.group_keys, "bin_number"]
        if "bin_text" in snapshot_columns:
            key_names.append("bin_text")
        if expression_by_alias:
            return self._group_by_each_column(binned_rows, key_names, list(expression_by_alias))
        keys = [binned_rows.c[name] for name in key_names]
        return sa.select(*keys, self._build_row_count_column(), *pd_aggregates).group_by(*keys)

    def _render_bin_index_sql(self, bins: NumericBins, column_type: ColumnType, value_sql: str) -> str:
        """Render an expression for the bin index of the number `value_sql`. It is -1 for NULL and NaN."""
        dialect = self.dialect
        edges, codes = bins.get_edges_and_codes(is_float32=column_type is ColumnType.FLOAT32)
        code_branches = "".join(
            f"WHEN {value_sql} = {_render_double(code)} THEN {bin_index} "
            for code, bin_index in zip(codes, bins.bin_index_by_numeric_code.values(), strict=True)
        )
        if dialect.infinity_literal:
            is_number_sql = f"{value_sql} <= {dialect.infinity_literal}"
        else:
            is_number_sql = f"{value_sql} IS NOT NULL"
        if dialect.bin_search_template:
            lower_bounds = ", ".join(repr(edge.upper_bin_minimum) for edge in edges)
            search_sql = dialect.bin_search_template.format(value_sql, lower_bounds)
        else:
            search_sql = _render_binary_search(value_sql, edges, 0, len(edges))
        return f"CASE {code_branches}WHEN {is_number_sql} THEN {search_sql} ELSE -1 END"

    def build_value_count_query(self, scope: QueryScope, expressions: Sequence[Expression]) -> Query:
        """Count the rows for each value of each expression.

        The result has the group keys, one column for each expression, and the row count. Each result row belongs to
        one expression, and is NULL in the columns of the others.
        """
        expression_by_alias = {f"v{index}": expression for index, expression in enumerate(expressions, 1)}
        snapshot = self._build_snapshot(scope, expression_by_alias)
        return self._group_by_each_column(snapshot, list(scope.group_keys), list(expression_by_alias))

    def _group_by_each_column(self, rows: sa.Subquery, key_names: Sequence[str], aliases: Sequence[str]) -> Query:
        """Count `rows` by `key_names` and each of `aliases` in turn, in one scan."""
        if len(aliases) == 1:
            keys = [rows.c[name] for name in (*key_names, *aliases)]
            return sa.select(*keys, self._build_row_count_column()).group_by(*keys)
        if not self.dialect.has_grouping_sets:
            return self._build_unpivot_query(rows, key_names, aliases)
        if self.dialect.should_split_grouping_sets and len(aliases) > _MAX_UNSPLIT_GROUPING_SETS:
            union = sa.union_all(
                self._build_grouping_sets_query(rows, key_names, aliases, aliases[0::2]),
                self._build_grouping_sets_query(rows, key_names, aliases, aliases[1::2]),
            )
            return sa.select(union.subquery("grouping_set_union"))
        return self._build_grouping_sets_query(rows, key_names, aliases, aliases)

    def _build_grouping_sets_query(
        self, rows: sa.Subquery, key_names: Sequence[str], aliases: Sequence[str], grouped_aliases: Sequence[str]
    ) -> Query:
        """Count with one grouping set for each of `grouped_aliases`. The other `aliases` are selected as NULL."""
        grouping_sets = ", ".join(f"({', '.join([*key_names, alias])})" for alias in grouped_aliases)
        null_text_sql = self.dialect.text_cast_template.format("NULL")
        null_text = _fill_template(self.dialect.binary_collation_template, null_text_sql)
        keys = [rows.c[name] for name in key_names]
        values = [rows.c[alias] if alias in grouped_aliases else null_text.label(alias) for alias in aliases]
        query = sa.select(*keys, *values, self._build_row_count_column())
        return query.group_by(_fill_template("GROUPING SETS ({})", grouping_sets))

    def _build_unpivot_query(self, rows: sa.Subquery, key_names: Sequence[str], aliases: Sequence[str]) -> Query:
        """Emulate grouping sets: cross-join the rows with the column numbers, and group by number and value."""
        column_numbers: list[Expression] = [sa.literal_column(str(index)) for index in range(1, len(aliases) + 1)]
        number_table = sa.union_all(*(sa.select(number.label("column_number")) for number in column_numbers)).subquery(
            "column_numbers"
        )
        branches = [(number, rows.c[alias]) for number, alias in zip(column_numbers, aliases, strict=True)]
        value = sa.case(*branches, value=number_table.c.column_number).label("column_text")
        unpivoted_rows = (
            sa.select(*(rows.c[name] for name in key_names), number_table.c.column_number, value)
            .select_from(rows.join(number_table, _TRUE_CONDITION))
            .subquery("unpivoted")
        )
        keys = [unpivoted_rows.c[name] for name in key_names]
        pivoted_values = [
            sa.case((unpivoted_rows.c.column_number == number, unpivoted_rows.c.column_text)).label(alias)
            for number, alias in zip(column_numbers, aliases, strict=True)
        ]
        query = sa.select(*keys, *pivoted_values, self._build_row_count_column())
        return query.group_by(*keys, unpivoted_rows.c.column_number, unpivoted_rows.c.column_text)

    def _render_aggregates(self, spec: HistogramSpec, column_type: ColumnType, alias: str) -> dict[str, str]:
        """Render the aggregates of the snapshot column `alias`, keyed by the suffix of their result column.

        They are strings, because building and compiling thousands of expressions takes longer than many table scans.
        """
        assert isinstance(spec.bins, NumericBins)
        edges, codes = spec.bins.get_edges_and_codes(is_float32=column_type is ColumnType.FLOAT32)
        count_function = self.dialect.count_function
        # NaN is greater than infinity in some engines, and compares false in others. `<= infinity` excludes it in both.
        infinity = self.dialect.infinity_literal if column_type in _NAN_CAPABLE_COLUMN_TYPES else None
        aggregates = {}
        if self.dialect.histogram_template:
            upper_bounds = sorted({_get_lower_bin_maximum(edge) for edge in edges}) or [0.0]
            upper_bounds_sql = ", ".join(map(_render_double, upper_bounds))
            aggregates["up_to"] = self.dialect.histogram_template.format(alias, upper_bounds_sql)
        else:
            if infinity:
                aggregates["numbers"] = self._render_conditional_count(f"{alias} <= {infinity}")
            else:
                aggregates["numbers"] = f"{count_function}({alias})"
            for index, edge in enumerate(edges, 1):
                aggregates[f"below_{index}"] = self._render_conditional_count(_render_below_edge_condition(alias, edge))
        for index, code in enumerate(codes, 1):
            aggregates[f"code_{index}"] = self._render_conditional_count(f"{alias} = {_render_double(code)}")
        if column_type in LOOSE_COLUMN_TYPES:
            aggregates["not_null"] = f"{count_function}({alias}_raw)"
        if spec.is_summed:
            conditions = [f"abs({alias}) < {infinity}" if infinity else f"{alias} IS NOT NULL"]
            conditions += [f"{alias} <> {_render_double(code)}" for code in codes]
            aggregates["sum"] = f"sum(CASE WHEN {' AND '.join(conditions)} THEN {alias} END)"
        return aggregates

    def _render_conditional_count(self, condition_sql: str) -> str:
        if self.dialect.has_filter_clause:
            return f"{self.dialect.count_function}(*) FILTER (WHERE {condition_sql})"
        return f"{self.dialect.count_function}(CASE WHEN {condition_sql} THEN 1 END)"

    def _build_row_count_column(self) -> Expression:
        return self.build_count_expression().label("row_count")

    def _build_snapshot(
        self, scope: QueryScope, expression_by_alias: Mapping[str, Expression], *, use_optimization_fence: bool = False
    ) -> sa.Subquery:
        """Build the subquery that selects the group keys and the expressions from the rows in `scope`."""
        columns = [expression.label(alias) for alias, expression in {**scope.group_keys, **expression_by_alias}.items()]
        query = self.build_select(*columns).where(scope.condition)
        if use_optimization_fence and self.dialect.optimization_fence:
            query = query.suffix_with(self.dialect.optimization_fence)
        return query.subquery("snapshot_rows")

    def _render_text_cast(self, column: SqlColumn) -> str:
        template = self.dialect.number_to_text_templates.get(column.column_type, self.dialect.text_cast_template)
        return template.replace("{}", column.sql)

    def _strip_leading_zeros(self, text: Expression) -> Expression:
        """Remove leading zeros from numeric text. Few engines can trim zeros, so zeros are swapped for spaces."""
        text_sql = self.render_sql(text)
        stripped_sql = f"coalesce(nullif(replace(ltrim(replace({text_sql}, '0', ' ')), ' ', '0'), ''), '0')"
        is_numeric = _fill_template(self.dialect.numeric_predicate_template or "1 = 1", text_sql)
        is_zero_padded = sa.and_(text.like("0%"), is_numeric)
        return sa.case((is_zero_padded, sa.literal_column(stripped_sql)), else_=text)


def _strip_zero_fraction(text: Expression) -> Expression:
    """Remove a trailing ".0" from `text`, and convert empty text to NULL."""
    # The marker makes `replace` match ".0" only at the end of the text, without an engine-specific regular expression.
    end_marker = sa.literal_column("'|'", sa.String)
    marked_fraction = sa.literal_column("'.0|'", sa.String)
    empty_text = sa.literal_column("''", sa.String)
    marked_text = sa.func.replace(text + end_marker, marked_fraction, end_marker)
    return sa.func.nullif(sa.func.replace(marked_text, end_marker, empty_text), empty_text)


def _map_boolean_column(column: SqlColumn, true_sql: str, false_sql: str) -> Expression:
    return sa.case(
        (column.expression, sa.literal_column(true_sql)),
        (sa.not_(column.expression), sa.literal_column(false_sql)),
    )


def _fill_template(template: str, sql: str) -> Expression:
    return sa.literal_column(template.replace("{}", sql))


def _render_double(value: float) -> str:
    # Every engine parses a literal with an exponent as the same double. Without one, some parse it as a decimal.
    text = repr(value)
    return text if "e" in text else f"{text.removesuffix('.0')}e0"


def _render_below_edge_condition(value_sql: str, edge: BinEdge) -> str:
    operator = "<=" if edge.is_right_closed else "<"
    return f"{value_sql} {operator} {_render_double(edge.value)}"


def _render_binary_search(value_sql: str, edges: Sequence[BinEdge], first_index: int, last_index: int) -> str:
    """Render nested CASE expressions that select a bin index from `first_index` to `last_index`, inclusive."""
    if first_index == last_index:
        return str(first_index)
    middle_index = (first_index + last_index) // 2
    condition_sql = _render_below_edge_condition(value_sql, edges[middle_index])
    lower_sql = _render_binary_search(value_sql, edges, first_index, middle_index)
    upper_sql = _render_binary_search(value_sql, edges, middle_index + 1, last_index)
    return f"CASE WHEN {condition_sql} THEN {lower_sql} ELSE {upper_sql} END"


def _get_lower_bin_maximum(edge: BinEdge) -> float:
    return edge.value if edge.is_right_closed else math.nextafter(edge.value, -math.inf)


def _accumulate_histograms(histograms: pa.MapArray, edges: Sequence[BinEdge]) -> IntArray:
    """Convert the results of `Dialect.histogram_template` to cumulative counts, with one column for each histogram.

    Row `i` counts the numbers below `edges[i]`, and the last row counts all numbers.
    """
    bin_maximums = np.array([_get_lower_bin_maximum(edge) for edge in edges])
    bin_indices = np.searchsorted(bin_maximums, np.asarray(histograms.keys))
    entry_counts = np.diff(np.asarray(histograms.offsets))
    histogram_indices = np.repeat(np.arange(len(histograms)), entry_counts)
    bin_counts = np.zeros((len(edges) + 1, len(histograms)), dtype=np.int64)
    np.add.at(bin_counts, (bin_indices, histogram_indices), np.asarray(histograms.items).astype(np.int64))
    return bin_counts.cumsum(axis=0)
