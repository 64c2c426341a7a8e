"""Builds a `ModelView` for each model that was in the portfolio in a period."""

from collections.abc import Sequence
from datetime import date
from zoneinfo import ZoneInfo

from psi_monitor.domain.periods import Period
from psi_monitor.domain.status import Status
from psi_monitor.history.store import HistoryStore
from psi_monitor.records.reports import ModelPeriodReport
from psi_monitor.reporting.view_models.model import ModelView, sort_views_by_severity
from psi_monitor.workspace import Workspace


def build_period_views(workspace: Workspace, store: HistoryStore, period: Period) -> list[ModelView]:
    """Build a view of each model that was in the portfolio in `period`, most severe first."""
    model_names = list_portfolio_models(workspace, store, period)
    reports = [store.reports.load_model_period_report(model_name, period) for model_name in model_names]
    as_of_date = _get_as_of_date(workspace, store, period, reports)
    return sort_views_by_severity([ModelView(report, as_of_date) for report in reports if _is_displayed(report)])


def list_portfolio_models(workspace: Workspace, store: HistoryStore, period: Period) -> list[str]:
    """Return the models in the portfolio of `period`.

    Each was run or expected to be run in it, was active in it and removed later, or has a change reported in it.
    """
    active_ranges = store.inventory.get_active_ranges()
    frequency_by_model = store.inventory.get_model_frequencies()
    first_run_time = store.inventory.get_first_run_time(period) or workspace.get_current_time()
    frozen_models = store.inventory.list_models_frozen_before(first_run_time)

    expected_models = []
    for model in workspace.config.models:
        frequency = frequency_by_model.get(model.name, model.frequency)
        if not model.is_active_in(period) or frequency is not period.frequency:
            continue
        is_ready_to_run = model.name in frozen_models and period > (model.development.last or "")
        has_started = model.name in active_ranges and active_ranges[model.name].first_period <= period
        if is_ready_to_run or has_started:
            expected_models.append(model.name)

    later_removed_models = []
    for change in store.inventory.list_changes():
        if not change.is_model_removal or Period(change.after).frequency is not period.frequency:
            continue
        if active_ranges[change.model].first_period <= period < change.after:
            later_removed_models.append(change.model)

    changed_models = [change.model for change in store.inventory.list_changes(reported_in=period)]
    models_with_runs = store.inventory.list_models(period)
    return list(dict.fromkeys([*expected_models, *models_with_runs, *later_removed_models, *changed_models]))


def _get_as_of_date(
    workspace: Workspace, store: HistoryStore, period: Period, reports: Sequence[ModelPeriodReport]
) -> date:
    """Return the date that decides which actions are overdue.

    This is the current date until the period after `period` has been run. From then on, it is the date of the latest
    run in `reports`.
    """
    next_period_run_time = store.inventory.get_first_run_time(period.shift(1))
    run_times = [report.run.recorded_at for report in reports if report.run]
    if next_period_run_time and run_times:
        return max(run_times).astimezone(ZoneInfo(workspace.config.timezone)).date()
    return workspace.get_current_date()


def _is_displayed(report: ModelPeriodReport) -> bool:
    """Return False for a retired model that has no cohort or configuration change to report."""
    is_retired = report.run is not None and report.run.status == Status.RETIRED
    return not is_retired or bool(report.reportable_cohorts or report.changes)
