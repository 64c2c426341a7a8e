"""Builds the SQL that selects each row's label, from the same relation or by a join that can't duplicate rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import sqlalchemy as sa

from psi_monitor.counting.labels import (
    DEFAULTED,
    IN_DEFAULT,
    INVALID_DATE,
    LABELLED,
    MULTIPLE_MATCHES,
    NO_DEFAULT,
    OUTSIDE_WHERE,
    UNMATCHED,
    OutcomeDefinition,
)
from psi_monitor.domain.periods import Period, add_months
from psi_monitor.sources.default_dates import CORRUPT_DAY_RANGE, get_default_date_parser_type
from psi_monitor.sources.sql.dialects import ColumnType
from psi_monitor.sources.sql.period_filter import PeriodFilter
from psi_monitor.sources.sql.queries import Expression, Query, QueryBuilder, SqlColumn, parenthesize_condition
from psi_monitor.sources.sql.relation import Relation

# The columns of the joined subquery.
_JOINED_LABEL = "psi_labels.psi_label"
_JOINED_MATCH_COUNT = "psi_labels.psi_matches"
_JOINED_KEY = "psi_labels.psi_key"
_JOINED_PERIOD = "psi_labels.psi_period"
# A default date that specifies only a period spans at most a quarter.
_MAX_PERIOD_DAYS = 92

# The condition and the result of one WHEN clause.
type _CaseBranch = tuple[Expression, Expression]


@dataclass(frozen=True)
class LabelExpressions:
    """Each row's `state` and `label`. Select them with `query_builder`, whose FROM clause has any required join."""

    query_builder: QueryBuilder
    state: Expression
    label: Expression


@dataclass(frozen=True)
class _OutcomeWindow:
    """The window of the rows that match `row_condition`. It runs from `row_day` to `end_day`, as days since 1970."""

    row_condition: Expression
    row_day: int
    end_day: int


def build_label_expressions(
    scored_relation: Relation,
    label_relation: Relation | None,
    definition: OutcomeDefinition,
    period_filter: PeriodFilter | None,
    periods: Sequence[Period],
) -> LabelExpressions:
    """Build the state and label expressions. `label_relation` is None if the labels are in `scored_relation`."""
    outcome = definition.outcome
    builder = scored_relation.query_builder
    state = _build_integer_literal(LABELLED)
    label: Expression
    if not definition.should_read_labels:
        label = sa.literal_column("' '")
    elif label_relation:
        builder = _join_label_relation(scored_relation, label_relation, definition, period_filter, periods)
        label = sa.literal_column(_JOINED_LABEL)
        match_count: Expression = sa.literal_column(_JOINED_MATCH_COUNT)
        state = sa.case(
            (match_count.is_(None), _build_integer_literal(UNMATCHED)),
            (match_count > _build_integer_literal(1), _build_integer_literal(MULTIPLE_MATCHES)),
            else_=state,
        )
    elif outcome.column:
        label = _build_stored_label(builder, scored_relation.get_column(outcome.column))
    else:
        assert period_filter is not None
        label = _build_default_date_label(period_filter, scored_relation, definition, periods)
    if outcome.where:
        state = sa.case((parenthesize_condition(outcome.where), state), else_=_build_integer_literal(OUTSIDE_WHERE))
    return LabelExpressions(builder, state, label)


def build_row_day_expression(
    period_filter: PeriodFilter, periods: Sequence[Period], month_offset: int = 0
) -> Expression:
    """Build an expression for each row's date plus `month_offset` months, as days since 1970.

    It has one CASE branch for each day, which avoids engine-specific date arithmetic and supports any date format.
    """
    windows = _list_windows(period_filter, periods, month_offset)
    if not windows:
        return sa.literal_column("CASE WHEN 1 = 0 THEN 0 END")
    return sa.case(*((window.row_condition, _build_integer_literal(window.end_day)) for window in windows))


def _build_integer_literal(value: int) -> Expression:
    return sa.literal_column(str(value))


def _build_stored_label(builder: QueryBuilder, column: SqlColumn) -> Expression:
    return column.expression if column.column_type is ColumnType.INTEGER else builder.build_text_expression(column)


def _list_windows(period_filter: PeriodFilter, periods: Sequence[Period], month_count: int) -> list[_OutcomeWindow]:
    """List a window of `month_count` months for each day that may have rows.

    A `row_condition` may also match all earlier days, so the conditions must be evaluated in order, and only on the
    rows of `periods`.
    """
    days = np.arange(periods[0].epoch_days.start, periods[-1].epoch_days.stop)
    windows = []
    for day, end_day in zip(days.tolist(), add_months(days, month_count).tolist(), strict=True):
        if not period_filter.may_contain_day(day):
            continue
        if period_filter.build_before_day_condition:
            row_condition = period_filter.build_before_day_condition(day + 1)
        else:
            row_condition = period_filter.build_day_range_condition(range(day, day + 1))
        windows.append(_OutcomeWindow(row_condition, day, end_day))
    return windows


def _build_default_date_label(
    period_filter: PeriodFilter,
    label_relation: Relation,
    definition: OutcomeDefinition,
    periods: Sequence[Period],
    column_alias: SqlColumn | None = None,
) -> Expression:
    """Build a label by comparing each row's date with its default date in `label_relation`.

    Set `column_alias` if the query refers to the default date column by another name.
    """
    outcome = definition.outcome
    has_exclusions = definition.rules_version > 1
    build_default_filter = partial(
        label_relation.build_date_filter,
        outcome.label_column,
        column_alias,
        parser_type=get_default_date_parser_type(definition.rules_version),
    )
    default_filter = build_default_filter(use_period_end=True)
    windows = _list_windows(period_filter, periods, outcome.window)
    branches: list[_CaseBranch] = [(default_filter.column.expression.is_(None), _build_integer_literal(NO_DEFAULT))]
    if default_filter.invalid_date_condition is not None:
        branches.append((default_filter.invalid_date_condition, _build_integer_literal(INVALID_DATE)))

    if default_filter.build_before_day_condition:
        branches += _build_typed_date_branches(
            default_filter.build_before_day_condition, windows, has_exclusions=has_exclusions
        )
    elif windows and default_filter.build_day_expression:
        # The default dates are text or numbers. Listing a window's values in each day's branch would make the query
        # too long, so both dates are converted to days since 1970 and compared.
        start_day = windows[0].row_day
        stop_day = windows[-1].end_day + 1
        row_day = build_row_day_expression(period_filter, periods)
        window_end_day = build_row_day_expression(period_filter, periods, outcome.window)
        if has_exclusions:
            # A default date may be a period. Its last day determines IN_DEFAULT, and its first day DEFAULTED.
            is_before_periods = default_filter.build_day_range_condition(range(CORRUPT_DAY_RANGE.stop, start_day))
            last_default_day = default_filter.build_day_expression(range(start_day, windows[-1].row_day + 1))
            is_on_or_before_row_day = last_default_day.between(_build_integer_literal(start_day), row_day)
            branches.append((is_before_periods, _build_integer_literal(IN_DEFAULT)))
            branches.append((is_on_or_before_row_day, _build_integer_literal(IN_DEFAULT)))

            build_first_day_expression = build_default_filter(use_period_end=False).build_day_expression
            assert build_first_day_expression is not None
            earliest_day = start_day - _MAX_PERIOD_DAYS
            first_default_day = build_first_day_expression(range(earliest_day, stop_day))
            is_in_window = first_default_day.between(_build_integer_literal(earliest_day), window_end_day)
        else:
            default_day = default_filter.build_day_expression(range(start_day, stop_day))
            is_in_window = default_day.between(row_day + _build_integer_literal(1), window_end_day)
        branches.append((is_in_window, _build_integer_literal(DEFAULTED)))
    return sa.case(*branches, else_=_build_integer_literal(NO_DEFAULT))


def _build_typed_date_branches(
    build_before_day_condition: Callable[[int], Expression], windows: Sequence[_OutcomeWindow], *, has_exclusions: bool
) -> list[_CaseBranch]:
    """Build the CASE branches for a default date column that has a date or timestamp type."""
    branches: list[_CaseBranch] = []
    if has_exclusions:
        branches.append((build_before_day_condition(CORRUPT_DAY_RANGE.start), _build_integer_literal(NO_DEFAULT)))
        branches.append((build_before_day_condition(CORRUPT_DAY_RANGE.stop), _build_integer_literal(INVALID_DATE)))
    prior_default_label = IN_DEFAULT if has_exclusions else NO_DEFAULT
    for window in windows:
        label = sa.case(
            (build_before_day_condition(window.row_day + 1), _build_integer_literal(prior_default_label)),
            (build_before_day_condition(window.end_day + 1), _build_integer_literal(DEFAULTED)),
            else_=_build_integer_literal(NO_DEFAULT),
        )
        branches.append((window.row_condition, label))
    return branches


def _join_label_relation(
    scored_relation: Relation,
    label_relation: Relation,
    definition: OutcomeDefinition,
    period_filter: PeriodFilter | None,
    periods: Sequence[Period],
) -> QueryBuilder:
    """Return a builder for the scored rows, left-joined to a subquery with at most one label for each row."""
    outcome = definition.outcome
    assert outcome.source is not None
    builder = scored_relation.query_builder
    key_name = definition.key_column or ""
    scored_key, label_key = _build_join_keys(
        builder, scored_relation.get_column(key_name), label_relation.get_column(key_name)
    )
    is_same_key = scored_key == sa.literal_column(_JOINED_KEY)
    join_keys = {"psi_key": label_key}
    join_conditions = [is_same_key]
    if outcome.source.period_column:
        assert period_filter is not None
        label_period_filter = label_relation.build_date_filter(outcome.source.period_column)
        join_keys["psi_period"] = label_period_filter.build_period_index_expression(periods)
        scored_period_index = period_filter.build_period_index_expression(periods)
        join_conditions.append(scored_period_index == sa.literal_column(_JOINED_PERIOD))

    label_column = label_relation.get_column(outcome.label_column)
    stored_label = _build_stored_label(builder, label_column) if outcome.column else label_column.expression
    label_rows = label_relation.query_builder.build_select(
        *(key.label(name) for name, key in join_keys.items()), stored_label.label("psi_label")
    )
    if outcome.column:
        unique_labels = _aggregate_labels(label_rows, list(join_keys), builder.build_count_expression())
        return _add_left_join(builder, unique_labels, join_conditions)

    # Whether a default is in the window depends on the row's date, so the labels are also grouped by that date.
    assert period_filter is not None
    row_date = period_filter.column.expression
    column_alias = SqlColumn(_JOINED_LABEL, label_column.column_type)
    label = _build_default_date_label(period_filter, label_relation, definition, periods, column_alias)
    matched_rows = (
        _add_left_join(builder, label_rows, join_conditions)
        .build_select(scored_key.label("psi_key"), row_date.label("psi_period"), label.label("psi_label"))
        .where(
            period_filter.build_period_range_condition(periods[0], periods[-1]),
            sa.literal_column(_JOINED_KEY).is_not(None),
        )
    )
    unique_labels = _aggregate_labels(matched_rows, ["psi_key", "psi_period"], _build_integer_literal(1))
    return _add_left_join(builder, unique_labels, [is_same_key, row_date == sa.literal_column(_JOINED_PERIOD)])


def _build_join_keys(builder: QueryBuilder, left: SqlColumn, right: SqlColumn) -> tuple[Expression, Expression]:
    """Return the two columns as comparable expressions: unchanged if both are integers, or else as normalized text."""
    if left.column_type is right.column_type is ColumnType.INTEGER:
        return left.expression, right.expression
    return builder.build_key_expression(left), builder.build_key_expression(right)


def _aggregate_labels(label_rows: Query, key_names: Sequence[str], match_count: Expression) -> Query:
    """Reduce `label_rows` to one row for each key, with the highest label and `match_count`."""
    subquery = label_rows.subquery("psi_label_rows")
    keys = [subquery.c[name] for name in key_names]
    highest_label = sa.func.max(subquery.c.psi_label)
    return sa.select(*keys, highest_label.label("psi_label"), match_count.label("psi_matches")).group_by(*keys)


def _add_left_join(builder: QueryBuilder, label_rows: Query, join_conditions: Sequence[Expression]) -> QueryBuilder:
    subquery_sql = builder.render_sql(label_rows)
    condition_sql = builder.render_sql(sa.and_(*join_conditions))
    return builder.with_join(f"LEFT JOIN ({subquery_sql}) psi_labels ON {condition_sql}")
