"""Selects one row for each key and period in SQL, in the order that `OutcomeDefinition` documents."""

from collections.abc import Sequence

import sqlalchemy as sa

from psi_monitor.counting.labels import OUTSIDE_WHERE, OutcomeDefinition
from psi_monitor.domain.periods import Period
from psi_monitor.sources.sql.dialects import DATETIME_COLUMN_TYPES, ColumnType
from psi_monitor.sources.sql.labels import LabelExpressions, build_row_day_expression
from psi_monitor.sources.sql.period_filter import PeriodFilter
from psi_monitor.sources.sql.queries import Expression, QueryBuilder, SqlColumn
from psi_monitor.sources.sql.relation import Relation


def select_unique_rows(
    relation: Relation,
    labels: LabelExpressions,
    definition: OutcomeDefinition,
    period_filter: PeriodFilter | None,
    periods: Sequence[Period],
    column_names: Sequence[str],
) -> LabelExpressions:
    """Restrict `labels` to the first row of each key and period. The result exposes only `column_names`."""
    if not (definition.key_column and definition.sort_columns and period_filter):
        return labels
    builder = labels.query_builder
    key_column = relation.get_column(definition.key_column)
    key_text = builder.build_key_expression(key_column)
    key = key_column.expression if key_column.column_type is ColumnType.INTEGER else key_text
    period_index = period_filter.build_period_index_expression(periods)
    partition_keys = [key.label("psi_row_key"), period_index.label("psi_row_period")]
    is_in_periods = period_filter.build_period_range_condition(periods[0], periods[-1])
    # Ranking adds a sort to every counting query, so it is skipped if no key is repeated.
    if not _has_duplicates(relation, partition_keys, is_in_periods):
        return labels

    sort_columns = _get_existing_columns(relation, definition.sort_columns)
    selected_columns = [period_filter.column, *sort_columns, *_get_existing_columns(relation, column_names)]
    is_even_key = sa.or_(*(key_text.like(f"%{digit}") for digit in "02468"))
    sort_sign = sa.case((is_even_key, sa.literal_column("-1")), else_=sa.literal_column("1"))
    labelled_rows = builder.build_select(
        *(column.expression for column in dict.fromkeys(selected_columns)),
        *partition_keys,
        sort_sign.label("psi_row_sign"),
        labels.state.label("psi_row_state"),
        labels.label.label("psi_row_label"),
    ).where(is_in_periods)

    sort_keys: list[Expression] = [
        sa.literal_column(f"CASE WHEN psi_row_state = {OUTSIDE_WHERE} THEN 1 ELSE 0 END"),
        build_row_day_expression(period_filter, periods),
    ]
    for column in sort_columns:
        sort_keys += _build_sort_keys(builder, column)
    window_sql = f"PARTITION BY psi_row_key, psi_row_period ORDER BY {', '.join(map(builder.render_sql, sort_keys))}"
    ranked_rows_sql = (
        f"(SELECT psi_rows.*, ROW_NUMBER() OVER ({window_sql}) AS psi_row_rank\n"
        f"FROM ({builder.render_sql(labelled_rows)}) psi_rows) psi_ranked_rows"
    )
    unique_row_builder = QueryBuilder(
        builder.dialect, builder.sqlalchemy_dialect, ranked_rows_sql, "psi_row_rank = 1 OR psi_row_key IS NULL"
    )
    return LabelExpressions(unique_row_builder, sa.literal_column("psi_row_state"), sa.literal_column("psi_row_label"))


def _get_existing_columns(relation: Relation, column_names: Sequence[str]) -> list[SqlColumn]:
    """Return the columns that exist. The counting queries report the missing ones."""
    return [relation.get_column(name) for name in column_names if name in relation.column_resolver]


def _has_duplicates(relation: Relation, partition_keys: Sequence[Expression], condition: Expression) -> bool:
    builder = relation.query_builder
    key_rows = builder.build_select(*partition_keys).where(condition).subquery("psi_keys")
    duplicate_keys = (
        sa.select(*key_rows.c)
        .where(key_rows.c.psi_row_key.is_not(None))
        .group_by(*key_rows.c)
        .having(builder.build_count_expression() > sa.literal_column("1"))
        .subquery("psi_duplicates")
    )
    count_query = sa.select(builder.build_count_expression()).select_from(duplicate_keys)
    return bool(relation.fetch_rows(count_query)[0][0])


def _build_sort_keys(builder: QueryBuilder, column: SqlColumn) -> list[Expression]:
    """Order by number, then by text. Non-numbers are put last explicitly, since engines sort NULL differently."""
    text = builder.build_category_expression(column)
    if column.column_type in DATETIME_COLUMN_TYPES:
        return [text]
    number = builder.build_number_expression(column)
    is_not_number = sa.case((number.is_(None), sa.literal_column("1")), else_=sa.literal_column("0"))
    signed_number: Expression = sa.literal_column(f"psi_row_sign * ({builder.render_sql(number)})")
    return [is_not_number, signed_number, text]
