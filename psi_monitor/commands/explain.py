"""Finds the root cause of a variable's drift by recounting it in its source, by other columns and by day."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np

from psi_monitor import limits
from psi_monitor.checks.registry import get_checks
from psi_monitor.config.schema import Model
from psi_monitor.counting.crosstab import Crosstab, build_crosstab_request, read_crosstab
from psi_monitor.domain.baseline import FrozenBaseline
from psi_monitor.domain.bins import Bins, IntArray
from psi_monitor.domain.counts import HistogramSpec
from psi_monitor.domain.periods import EPOCH, Period
from psi_monitor.domain.results import VariableResult
from psi_monitor.domain.status import Status
from psi_monitor.errors import ConfigError, DataError, MonitorError, format_suggestion
from psi_monitor.evaluation.root_cause import (
    BinShift,
    GroupContribution,
    compute_group_contribution,
    find_main_shifts,
    find_shift_day_range,
)
from psi_monitor.history.store import HistoryStore
from psi_monitor.metrics.significance import compute_asymptotic_g_test_p_value
from psi_monitor.records.baselines import BaselineRecord
from psi_monitor.reporting.text.catalog import MessageCatalog
from psi_monitor.reporting.text.root_cause import RootCauseAnalysis, format_root_cause
from psi_monitor.sources import ColumnResolver, RowSource, normalize_column_name
from psi_monitor.workspace import Workspace

_SHIFT_ALPHA = 0.01


@dataclass(frozen=True)
class Explanation:
    """The root cause of a variable's drift.

    `splits` has a row for each grouping column, most explanatory first, and is empty if there is no significant
    shift. `against` names the reference: "development", a period, or "frozen counts".
    """

    sentence: str
    splits: list[dict[str, Any]]
    against: str


def explain_drift(workspace: Workspace, model: Model, variable: str, period: Period, by: Sequence[str]) -> Explanation:
    """Explain the drift of `variable` in `period` by the columns in `by`, which defaults to all eligible columns."""
    with workspace.begin_read() as store:
        baseline_record = _load_effective_baseline(store, model, variable, period)
        stored_result = _find_overall_result(store, model, variable, period)
        stable_period = store.reports.find_last_stable_period(model.name, variable, period, baseline_record.version)
    baseline = baseline_record.frozen_baseline
    spec = _select_histogram_spec(baseline, variable, stored_result)
    source = workspace.create_source(model)
    actual = _count_crosstab(source, spec, _select_group_columns(source, model, baseline, variable, by), [period])
    if not actual.row_count:
        raise DataError("command.explain_no_rows", source=source.name, period=period)
    for name in by:
        if name not in actual.counts_by_column:
            raise DataError("command.explain_invalid_group_column", column=name, limit=limits.MAX_CROSSTAB_VALUES)
    group_columns = list(actual.counts_by_column)
    expected, reference = _load_reference(workspace, model, baseline, spec, group_columns, stable_period)

    expected_counts = expected.overall_counts[0]
    actual_counts = actual.overall_counts[0]
    alarm_bin_index = _find_alarm_bin_index(spec.bins, stored_result, expected_counts + actual_counts)
    main_shifts = find_main_shifts(expected_counts, actual_counts, alarm_bin_index)
    shift = main_shifts.primary
    contributions = _compute_group_contributions(expected, actual, shift)
    root_cause = contributions[0] if contributions and contributions[0].is_root_cause else None
    has_shifted = root_cause is not None or _differ_significantly(expected_counts, actual_counts)
    date_range = _find_shift_dates(source, spec, period, expected, shift, root_cause) if has_shifted else None

    analysis = RootCauseAnalysis(
        variable=variable,
        period=period,
        bins=spec.bins,
        primary_shift=shift,
        offsetting_decrease=main_shifts.offsetting_decrease,
        expected_counts=expected_counts,
        actual_counts=actual_counts,
        has_shifted=has_shifted,
        group_contributions=contributions,
        date_range=date_range,
        reference=reference,
    )
    catalog = MessageCatalog(workspace.config.language, workspace.config.templates_directory).bind_frequency(period)
    rows = [_build_contribution_row(contribution) for contribution in contributions] if has_shifted else []
    return Explanation(format_root_cause(catalog, analysis), rows, reference)


def _count_crosstab(
    source: RowSource,
    spec: HistogramSpec,
    columns: Sequence[str],
    periods: Sequence[Period] | None,
    *,
    by_day: bool = False,
) -> Crosstab:
    request = build_crosstab_request(spec, columns, periods, by_day=by_day)
    (result,) = source.count(request)
    return read_crosstab(request, result)


def _load_effective_baseline(store: HistoryStore, model: Model, variable: str, period: Period) -> BaselineRecord:
    """Return the latest baseline that has `variable` and starts in or before `period`."""
    baseline_records = store.baselines.list_baselines(model.name)
    for record in reversed(baseline_records):
        if record.first_period <= period and variable in record.frozen_baseline.variables:
            return record
    if any(variable in record.frozen_baseline.outcomes for record in baseline_records):
        raise ConfigError("command.explain_outcome", name=variable)
    variable_names = baseline_records[-1].frozen_baseline.variables if baseline_records else ()
    suggestion = format_suggestion(variable, variable_names)
    raise ConfigError(
        "command.explain_unknown_variable", model=model.name, variable=variable, period=period, suggestion=suggestion
    )


def _find_overall_result(store: HistoryStore, model: Model, variable: str, period: Period) -> VariableResult | None:
    run = store.runs.find_latest_run(model.name, period)
    results = store.runs.list_results(run) if run else []
    return next((result for result in results if result.variable == variable and not result.segment), None)


def _select_histogram_spec(baseline: FrozenBaseline, variable: str, result: VariableResult | None) -> HistogramSpec:
    """Return the spec of the PSI bins, or a violated check's histogram spec if the PSI bins don't show the shift."""
    spec_by_role = {spec.role: spec for spec in baseline.build_histogram_specs([variable])}
    if result and result.level == Status.STABLE:
        for check in get_checks(result.alarms):
            role = check.required_counts.histogram_role
            if role and check.is_invisible_in_psi_bins:
                return spec_by_role[role]
    return spec_by_role["bins"]


def _select_group_columns(
    source: RowSource, model: Model, baseline: FrozenBaseline, variable: str, requested_columns: Sequence[str]
) -> list[str]:
    """Return the validated `requested_columns`, or by default all columns that could be categorical groups."""
    resolver = ColumnResolver(source.list_columns(), source.name)
    for name in requested_columns:
        try:
            resolver.get_index(name)
        except DataError as error:
            raise ConfigError(error.message) from None
    if requested_columns:
        return list(requested_columns)

    excluded_columns = [variable, model.period_column, model.key, model.target]
    for name, frozen_variable in baseline.variables.items():
        excluded_columns.append(frozen_variable.contribution_column)
        if frozen_variable.bins.type == "numeric":
            excluded_columns.append(name)
    for outcome in model.outcomes:
        excluded_columns += [outcome.label_column, outcome.pd]
    excluded_names = {normalize_column_name(name) for name in excluded_columns if name}
    return [name for name in resolver.names if normalize_column_name(name) not in excluded_names]


def _load_reference(
    workspace: Workspace,
    model: Model,
    baseline: FrozenBaseline,
    spec: HistogramSpec,
    group_columns: Sequence[str],
    stable_period: Period | None,
) -> tuple[Crosstab, str]:
    """Return the expected crosstab, and the name of its reference.

    In order of preference: the development sample, `stable_period`, a development sample that has only some of
    `group_columns`, and the frozen counts, which have no groups.
    """
    development_crosstab = _compute_development_crosstab(workspace, model, baseline, spec, group_columns)
    if development_crosstab:
        has_all_columns = len(development_crosstab.counts_by_column) == len(group_columns)
        if has_all_columns or not model.development.source:
            return development_crosstab, "development"
    if stable_period:
        stable_crosstab = _count_crosstab(workspace.create_source(model), spec, group_columns, [stable_period])
        if stable_crosstab.row_count:
            return stable_crosstab, stable_period
    if development_crosstab and development_crosstab.counts_by_column:
        return development_crosstab, "development"
    frozen_counts = baseline.counts.histograms[spec.role, spec.variable].counts_for_shares[:1]
    frozen_crosstab = Crosstab(frozen_counts, {column: {} for column in group_columns})
    return frozen_crosstab, "frozen counts"


def _compute_development_crosstab(
    workspace: Workspace, model: Model, baseline: FrozenBaseline, spec: HistogramSpec, group_columns: Sequence[str]
) -> Crosstab | None:
    """Count the development sample, or return None if it is weighted, unreadable or has lost over half its rows."""
    if not model.development.has_sample or model.development.weight:
        return None
    with suppress(MonitorError):
        source = workspace.create_development_source(model)
        crosstab = _count_crosstab(source, spec, group_columns, model.development.periods)
        if 2 * crosstab.row_count >= baseline.counts.row_count:
            return crosstab
    return None


def _find_alarm_bin_index(bins: Bins, result: VariableResult | None, combined_counts: IntArray) -> int | None:
    """Return the index of the first bin that has rows and that a violated check of `result` examines."""
    if not result:
        return None
    for check in get_checks(result.alarms):
        if check.bin_index is not None and combined_counts[check.bin_index]:
            # `check.bin_index` may be negative, counting from the last bin.
            return check.bin_index % bins.bin_count
    return None


def _differ_significantly(expected_counts: IntArray, actual_counts: IntArray) -> bool:
    p_value = compute_asymptotic_g_test_p_value(expected_counts, actual_counts)
    return bool(p_value <= _SHIFT_ALPHA)


def _compute_group_contributions(expected: Crosstab, actual: Crosstab, shift: BinShift) -> list[GroupContribution]:
    """Return the contribution to `shift` of each column in both crosstabs, root causes first."""
    groups_by_column = {
        column: list(counts_by_group)
        for column, counts_by_group in actual.counts_by_column.items()
        if column in expected.counts_by_column
    }
    test_count = sum(map(len, groups_by_column.values()))
    zero_counts = np.zeros_like(actual.overall_counts)

    def stack_group_counts(crosstab: Crosstab, column: str) -> IntArray:
        counts_by_group = crosstab.counts_by_column[column]
        return np.array([counts_by_group.get(group, zero_counts)[0] for group in groups_by_column[column]])

    contributions = []
    for column, groups in groups_by_column.items():
        contribution = compute_group_contribution(
            column,
            groups,
            shift.count_shifted_and_total(stack_group_counts(expected, column)),
            shift.count_shifted_and_total(stack_group_counts(actual, column)),
            shift.count_shifted_and_total(expected.overall_counts[0]),
            shift,
            test_count,
        )
        if contribution:
            contributions.append(contribution)
    return sorted(contributions, key=lambda contribution: (not contribution.is_root_cause, -contribution.concentration))


def _find_shift_dates(
    source: RowSource,
    spec: HistogramSpec,
    period: Period,
    expected: Crosstab,
    shift: BinShift,
    root_cause: GroupContribution | None,
) -> tuple[date, date] | None:
    """Return the first and last date of `shift` within `period`, using only the groups of `root_cause` if given."""
    group_columns = [root_cause.column] if root_cause else []
    daily_crosstab = _count_crosstab(source, spec, group_columns, [period], by_day=True)
    daily_counts = daily_crosstab.overall_counts
    expected_share = shift.compute_bin_share(shift.count_shifted_and_total(expected.overall_counts[0])) or 0.0
    if root_cause:
        counts_by_group = daily_crosstab.counts_by_column[root_cause.column]
        zero_counts = np.zeros_like(daily_counts)
        daily_counts = np.sum([counts_by_group.get(group, zero_counts) for group in root_cause.groups], axis=0)
        if root_cause.expected_share is not None:
            expected_share = root_cause.expected_share
    if not shift.is_increase:
        expected_share = 1 - expected_share

    day_indices = find_shift_day_range(shift.count_shifted_and_total(daily_counts), expected_share)
    if not day_indices:
        return None
    epoch_days = period.epoch_days[day_indices.start : day_indices.stop]
    if not epoch_days:
        return None
    return EPOCH + timedelta(days=epoch_days[0]), EPOCH + timedelta(days=epoch_days[-1])


def _build_contribution_row(contribution: GroupContribution) -> dict[str, Any]:
    return {
        "column": contribution.column,
        "groups": ", ".join(group or "(missing)" for group in contribution.groups),
        "share_of_move": contribution.shift_share,
        "share_of_rows": contribution.row_share,
        "then": contribution.expected_share,
        "now": contribution.actual_share,
        "elsewhere": contribution.other_groups_share,
        "mix": contribution.mix_effect,
        "stands_out": contribution.is_root_cause,
    }
