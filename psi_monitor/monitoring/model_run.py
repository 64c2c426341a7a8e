"""Runs one model's periods: plans them, counts them, stores each, and revises the later periods."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from psi_monitor.baselines.config_diff import diff_config_against_baseline
from psi_monitor.baselines.outdated_outcomes import find_outdated_outcomes
from psi_monitor.baselines.versioning import Approval
from psi_monitor.config.schema import Model
from psi_monitor.connections.redaction import redact_secrets
from psi_monitor.counting.results import CountResult
from psi_monitor.domain.counts import Counts
from psi_monitor.domain.periods import Period
from psi_monitor.domain.status import Status
from psi_monitor.errors import ConfigError, ErrorMessage
from psi_monitor.monitoring.cohorts import CohortProcessor
from psi_monitor.monitoring.config_changes import build_config_snapshot
from psi_monitor.monitoring.failures import report_error
from psi_monitor.monitoring.pending_notifications import SendMode, add_pending_notifications
from psi_monitor.monitoring.period_counts import CountedPeriod, count_planned_periods, has_only_historical_data
from psi_monitor.monitoring.period_results import PeriodRunResult
from psi_monitor.monitoring.period_transactions import predates_model, store_period, store_retired_period
from psi_monitor.monitoring.planning import (
    PeriodPlan,
    find_model_config_error,
    plan_period,
)
from psi_monitor.monitoring.reevaluation import revise_later_periods
from psi_monitor.monitoring.run_recording import RunContext
from psi_monitor.records.runs import Notice
from psi_monitor.runtime.durations import log_duration
from psi_monitor.workspace import Workspace

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _ModelPlan:
    """The work of one model's run.

    Attributes:
        period_plans: The plan of each period in the model's active range.
        retired_periods: The periods after the model's retirement in which a cohort is evaluated.
        last_complete_period: Read before counting, because the current period may end during the count.
        config_error: If set, no period is counted, and each period is stored as failed.
    """

    period_plans: dict[Period, PeriodPlan]
    retired_periods: list[Period]
    cohort_processor: CohortProcessor
    last_complete_period: Period
    notices: list[Notice]
    config_error: ConfigError | None


@dataclass(frozen=True)
class _CountedBatch:
    """Consecutive periods that share a plan, and were counted in one request."""

    counted_periods: list[CountedPeriod]
    is_config_error: bool
    has_only_historical_data: bool


def run_model(
    workspace: Workspace,
    model: Model,
    periods: Sequence[Period],
    send_mode: SendMode,
    approval: Approval | None = None,
    *,
    is_default_period: bool = False,
) -> list[PeriodRunResult]:
    """Count, evaluate and store the consecutive `periods` of `model`.

    A period outside the model's active range has no result, unless a retired model's last cohorts are evaluated in it.
    `is_default_period` is true if the user requested no period.
    """
    periods = [period for period in periods if model.is_active_in(period) or model.is_retired_in(period)]
    if not periods:
        return []
    with log_duration(_logger, "plan", model=model.name, period=_format_period_range(periods)):
        plan = _plan_model_run(workspace, model, periods)
    config_snapshot = build_config_snapshot(workspace, model)
    context = RunContext(workspace, model, config_snapshot, send_mode, plan.notices, approval or Approval())
    plan.cohort_processor.count_cohorts()

    results = []
    for _, batch_periods in groupby(plan.period_plans, key=plan.period_plans.get):
        batch = _count_batch(context, plan, list(batch_periods), is_default_period=is_default_period)
        if batch.has_only_historical_data:
            return [_build_no_recent_data_result(model, periods[0])]
        results += _store_batch(context, batch, plan.cohort_processor)
    for period in plan.retired_periods:
        if result := store_retired_period(context, period, plan.cohort_processor):
            results.append(result)

    with log_duration(_logger, "reevaluate", model=model.name, after=periods[0]), workspace.begin_write() as store:
        revise_later_periods(store, model.name, periods[0], workspace.get_current_time())
    return results


def record_unfinished_run(workspace: Workspace, model: Model, period: Period, send_mode: SendMode) -> None:
    """Store a failed run for `period` if its task was killed before it stored a result."""
    is_open = period > workspace.get_last_complete_period(period.frequency)
    with workspace.begin_write() as store:
        stored_run = store.runs.find_latest_run(model.name, period)
        plan = plan_period(store, model, store.baselines.list_baselines(model.name), period)
        if stored_run and (is_open or not stored_run.is_provisional):
            add_pending_notifications(workspace.config, store, model.name, period, send_mode)
            return
    if model.is_active_in(period) and not predates_model(model, period):
        context = RunContext(workspace, model, build_config_snapshot(workspace, model), send_mode)
        failure = _build_failed_count_result(ErrorMessage("run.task_ended"))
        store_period(context, CountedPeriod(period, plan, failure, is_provisional=is_open), cohort_processor=None)


def _plan_model_run(workspace: Workspace, model: Model, periods: Sequence[Period]) -> _ModelPlan:
    last_complete_period = workspace.get_last_complete_period(periods[0].frequency)
    active_periods = [period for period in periods if model.is_active_in(period)]
    with workspace.begin_write() as store:
        baselines = store.baselines.list_baselines(model.name)
        period_plans = {period: plan_period(store, model, baselines, period) for period in active_periods}
        config_error = find_model_config_error(workspace, store, model, baselines)
        # An open period evaluates no cohorts, because their labels are not due until it ends.
        complete_periods = [period for period in periods if period <= last_complete_period]
        cohort_processor = CohortProcessor(workspace, store, model, [] if config_error else complete_periods)

    notices = diff_config_against_baseline(workspace.config, model, baselines[-1].frozen_baseline) if baselines else []
    if active_periods and not config_error:
        notices += find_outdated_outcomes(workspace, model, baselines, min(max(active_periods), last_complete_period))
    retired_periods = [
        period for period in periods if period not in period_plans and cohort_processor.has_tasks(period)
    ]
    return _ModelPlan(period_plans, retired_periods, cohort_processor, last_complete_period, notices, config_error)


def _count_batch(
    context: RunContext, plan: _ModelPlan, periods: list[Period], *, is_default_period: bool
) -> _CountedBatch:
    """Count `periods`, which share a plan. If counting raises an error, every period gets a failed result."""
    workspace = context.workspace
    model = context.model
    period_plan = plan.period_plans[periods[0]]
    is_config_error = False
    is_data_historical = False
    try:
        if plan.config_error:
            raise plan.config_error
        with log_duration(_logger, "count", model=model.name, period=_format_period_range(periods)):
            count_results = count_planned_periods(workspace, model, period_plan, periods)
        if is_default_period:
            is_data_historical = has_only_historical_data(
                workspace, model, period_plan, periods[0], count_results[periods[0]]
            )
    except Exception as error:
        # After any error in one model, the other models still run and the recipients are still notified.
        failure = _build_failed_count_result(redact_secrets(report_error(error, is_counting=True)))
        count_results = dict.fromkeys(periods, failure)
        is_config_error = isinstance(error, ConfigError)
    counted_periods = [
        CountedPeriod(period, period_plan, count_results[period], is_provisional=period > plan.last_complete_period)
        for period in periods
    ]
    return _CountedBatch(counted_periods, is_config_error=is_config_error, has_only_historical_data=is_data_historical)


def _store_batch(context: RunContext, batch: _CountedBatch, cohort_processor: CohortProcessor) -> list[PeriodRunResult]:
    results = []
    for counted_period in batch.counted_periods:
        if result := store_period(context, counted_period, cohort_processor):
            results.append(replace(result, is_config_error=True) if batch.is_config_error else result)
    return results


def _format_period_range(periods: Sequence[Period]) -> str:
    return periods[0] if len(periods) == 1 else f"{periods[0]}..{periods[-1]}"


def _build_failed_count_result(reason: str) -> CountResult:
    return CountResult(Counts(unmeasured_reason=reason, has_failed=True))


def _build_no_recent_data_result(model: Model, period: Period) -> PeriodRunResult:
    return PeriodRunResult(
        model.name,
        period,
        Status.NO_DATA,
        revision=0,
        is_new_revision=False,
        problems=[ErrorMessage("run.no_recent_rows")],
    )
