"""Run the default history query, or a named query from `sql/queries/`, with the user's filters."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from psi_monitor.domain.periods import MIN_PERIOD, Period
from psi_monitor.errors import ConfigError, format_suggestion
from psi_monitor.history.tables import (
    acknowledgements,
    baselines,
    cohorts,
    performance,
    results,
    runs,
    threshold_entries,
)
from psi_monitor.runtime.assets import get_asset_directory

OVERALL_SEGMENT_FILTER = "none"
HISTORY_COLUMNS = (
    'model, period, segment, variable, psi, level, status, alarms, pooled_months, p_value, "rows", missing_rate, '
    "baseline_version, revision, provisional"
)
# The table columns that underlie the `_ViewSpec.period_column` of each view.
_PERIOD_COLUMNS = (
    runs.c.period,
    cohorts.c.period,
    acknowledgements.c.period,
    baselines.c.first_period,
    threshold_entries.c.first_period,
)


@dataclass(frozen=True)
class _ViewSpec:
    """The columns of a view that filters apply to. A column is None if the view does not support that filter.

    `revisions_view` is the name of the view that has the same data for all revisions, if one exists.
    """

    period_column: str = "period"
    variable_column: str | None = "variable"
    segment_column: str | None = "segment"
    revisions_view: str | None = None


_VIEW_SPEC_BY_NAME = {
    "psi_history": _ViewSpec(revisions_view="psi_results"),
    "psi_alarms": _ViewSpec(revisions_view="psi_alarm_revisions"),
    "psi_bins": _ViewSpec(),
    "psi_actions": _ViewSpec(),
    "psi_performance": _ViewSpec(variable_column="outcome"),
    "psi_scores": _ViewSpec(variable_column=None),
    "psi_approvals": _ViewSpec(period_column="first_period", variable_column=None, segment_column=None),
}


@dataclass(frozen=True)
class HistoryFilters:
    models: Sequence[str] = ()
    variable: str | None = None
    segment: str | None = None
    first_period: Period | None = None
    last_period: Period | None = None
    as_reported: bool = False


def load_named_queries() -> dict[str, str]:
    query_files = sorted((get_asset_directory("sql") / "queries").glob("*.sql"))
    return {path.stem: path.read_text("utf-8") for path in query_files}


def query_history(
    connection: sa.Connection, query_name: str | None, filters: HistoryFilters, *, include_alarms: bool = False
) -> tuple[list[str], Sequence[Sequence[Any]]]:
    """Run the query `query_name`, or the default query, and return its column names and rows.

    Each view in the query is replaced by a CTE that applies `filters`, so the files in `sql/queries/` need no
    placeholders and can also be run directly.
    """
    sql = _load_named_query(query_name) if query_name else _build_default_query(include_alarms=include_alarms)
    parameters: dict[str, Any] = {}
    periods = _list_matching_periods(connection, filters)
    ctes = []
    for view_name in _VIEW_SPEC_BY_NAME:
        if re.search(rf"\b{view_name}\b", sql):
            ctes.append(f"narrow_{view_name} AS ({_build_filtered_select(view_name, filters, periods, parameters)})")
    sql = re.sub(rf"\b({'|'.join(_VIEW_SPEC_BY_NAME)})\b", r"narrow_\1", sql)

    result = connection.execute(sa.text(f"WITH {', '.join(ctes)}\n{sql}"), parameters)
    column_names = list(result.keys())
    rows = result.all()
    if not rows:
        reads_outcomes = "psi_performance" in sql or "psi_actions" in sql
        _validate_filter_values(connection, filters, reads_outcomes=reads_outcomes)
    return column_names, rows


def _build_default_query(*, include_alarms: bool) -> str:
    union_sql = "UNION ALL SELECT * FROM psi_alarms" if include_alarms else ""
    return f"SELECT * FROM psi_history {union_sql} ORDER BY model, period, segment NULLS FIRST, variable NULLS FIRST"


def _load_named_query(name: str) -> str:
    queries = load_named_queries()
    sql = queries.get(name.replace("-", "_"))
    if not sql:
        raise ConfigError(
            "history.unknown_query",
            name=name,
            suggestion=format_suggestion(name, queries),
            query_names=", ".join(queries),
        )
    return sql


def _build_filtered_select(
    view_name: str, filters: HistoryFilters, periods: Sequence[Period] | None, parameters: dict[str, Any]
) -> str:
    """Build a SELECT of the view's rows that match `filters` and `periods`, and add bind values to `parameters`."""
    _validate_filters_supported(view_name, filters)
    view = _VIEW_SPEC_BY_NAME[view_name]
    if view.revisions_view:
        select_sql = f"SELECT {HISTORY_COLUMNS} FROM {view.revisions_view}"
        conditions = ["is_reported" if filters.as_reported else "is_latest"]
    else:
        select_sql = f"SELECT * FROM {view_name}"
        conditions = ["1 = 1"]

    if filters.models:
        placeholders = [_bind_parameter(parameters, model) for model in filters.models]
        conditions.append(f"model IN ({', '.join(placeholders)})")
    if filters.variable:
        conditions.append(f"{view.variable_column} = {_bind_parameter(parameters, filters.variable)}")
    if filters.segment == OVERALL_SEGMENT_FILTER:
        conditions.append("segment IS NULL")
    elif filters.segment:
        conditions.append(f"segment = {_bind_parameter(parameters, filters.segment)}")
    if periods is not None:
        placeholders = [_bind_parameter(parameters, period) for period in periods]
        # PostgreSQL rejects an empty list, and NULL matches no row.
        conditions.append(f"{view.period_column} IN ({', '.join(placeholders) or 'NULL'})")
    return f"{select_sql} WHERE {' AND '.join(conditions)}"


def _list_matching_periods(connection: sa.Connection, filters: HistoryFilters) -> list[Period] | None:
    """Return the stored periods in the range of `filters`, or None if `filters` sets no range.

    The range is applied in Python, because SQL compares periods as text, which misorders different frequencies.
    """
    if not filters.first_period and not filters.last_period:
        return None
    stored_periods = connection.scalars(sa.union(*(sa.select(column) for column in _PERIOD_COLUMNS)))
    return [period for period in stored_periods if period != MIN_PERIOD and _is_in_range(period, filters)]


def _is_in_range(period: Period, filters: HistoryFilters) -> bool:
    frequency = period.frequency
    if filters.first_period and period < frequency.get_first_period_from(filters.first_period):
        return False
    return not filters.last_period or period <= frequency.get_last_period_until(filters.last_period)


def _bind_parameter(parameters: dict[str, Any], value: str) -> str:
    """Add `value` to `parameters` under a new name, and return its placeholder."""
    name = f"value_{len(parameters)}"
    parameters[name] = value
    return f":{name}"


def _validate_filters_supported(view_name: str, filters: HistoryFilters) -> None:
    view = _VIEW_SPEC_BY_NAME[view_name]
    supports_as_reported = view.revisions_view is not None or view_name == "psi_performance"
    if filters.variable and not view.variable_column:
        unsupported_option = "--variable"
    elif filters.segment and not view.segment_column:
        unsupported_option = "--segment"
    elif filters.as_reported and not supports_as_reported:
        unsupported_option = "--as-reported"
    else:
        return
    raise ConfigError("history.unsupported_filter", option=unsupported_option, view_name=view_name)


def _validate_filter_values(connection: sa.Connection, filters: HistoryFilters, *, reads_outcomes: bool) -> None:
    """Reject a variable or segment that is not in the history. An empty result would be mistaken for no breaches."""

    def contains_value(column: sa.Column[str], value: str) -> bool:
        return connection.scalar(sa.select(column).where(column == value).limit(1)) is not None

    variable = filters.variable
    if variable and not contains_value(results.c.variable, variable):
        if not contains_value(cohorts.c.outcome, variable):
            raise ConfigError("history.unknown_variable", variable=variable)
        if not reads_outcomes:
            raise ConfigError("history.variable_is_outcome", variable=variable)

    segment = filters.segment
    if not segment or segment == OVERALL_SEGMENT_FILTER:
        return
    if not (contains_value(results.c.segment, segment) or contains_value(performance.c.segment, segment)):
        raise ConfigError("history.unknown_segment", segment=segment)
