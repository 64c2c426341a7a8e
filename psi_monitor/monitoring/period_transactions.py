"""Stores a period's run, cohorts, configuration changes and pending notifications in one transaction."""

import logging
from dataclasses import replace

from psi_monitor.config.schema import Model
from psi_monitor.config.threshold_schedule import build_threshold_schedule
from psi_monitor.counting.results import CountResult
from psi_monitor.domain.counts import RETIRED_CAUSE_CODE, Counts
from psi_monitor.domain.periods import Period
from psi_monitor.domain.status import get_worst_status
from psi_monitor.errors import ErrorMessage
from psi_monitor.history.store import HistoryStore
from psi_monitor.monitoring.cohorts import CohortProcessor, CohortUpdate
from psi_monitor.monitoring.config_changes import ConfigChangeDetector, UnapprovedRestatementError
from psi_monitor.monitoring.pending_notifications import add_pending_notifications
from psi_monitor.monitoring.period_counts import CountedPeriod
from psi_monitor.monitoring.period_results import PeriodRunResult
from psi_monitor.monitoring.planning import PeriodPlan
from psi_monitor.monitoring.run_recording import RunContext, record_run, serialize_effective_policy
from psi_monitor.runtime.durations import log_duration

_logger = logging.getLogger(__name__)


def store_period(
    context: RunContext, counted_period: CountedPeriod, cohort_processor: CohortProcessor | None
) -> PeriodRunResult | None:
    """Store the period in one transaction. The transaction is rolled back if a restatement lacks approval.

    Return None if the period is empty and predates the model.
    """
    workspace = context.workspace
    model_name = context.model.name
    try:
        with (
            log_duration(_logger, "store", model=model_name, period=counted_period.period),
            workspace.begin_write() as store,
        ):
            return _record_period(context, store, counted_period, cohort_processor)
    except UnapprovedRestatementError as error:
        # The stored alerts remain effective, and may not have been sent yet.
        with workspace.begin_write() as store:
            add_pending_notifications(workspace.config, store, model_name, counted_period.period, context.send_mode)
        return PeriodRunResult(
            model_name,
            counted_period.period,
            error.status,
            error.revision,
            is_new_revision=False,
            problems=[error.message],
            is_config_error=True,
        )


def store_retired_period(
    context: RunContext, period: Period, cohort_processor: CohortProcessor
) -> PeriodRunResult | None:
    """Store the cohorts of a retired model that are evaluated in `period`.

    Cohorts are reported with a run, so an empty run is stored too if `period` has none.
    """
    config = context.workspace.config
    model = context.model
    with context.workspace.begin_write() as store:
        run = store.runs.find_latest_run(model.name, period)
        schedule = build_threshold_schedule(config, model)
        policy_json = run.policy_json if run else serialize_effective_policy(model, schedule, period)
        cohort_update = cohort_processor.record_cohorts(store, period, policy_json)
        if run:
            result = PeriodRunResult(model.name, period, run.status, run.revision, is_new_revision=False)
        elif cohort_update.has_new_revisions or cohort_update.problems:
            result = _record_retired_run(context, store, period)
        else:
            return None
        add_pending_notifications(
            config, store, model.name, period, context.send_mode, is_new_revision=result.is_new_revision
        )
        return _apply_cohort_update(store, result, cohort_update)


def predates_model(model: Model, period: Period) -> bool:
    """Return whether `period` precedes the development sample of a model that has no `live` setting."""
    return not model.live and period < (model.development.first or "")


def _record_period(
    context: RunContext, store: HistoryStore, counted_period: CountedPeriod, cohort_processor: CohortProcessor | None
) -> PeriodRunResult | None:
    """Record the period's run, cohorts, configuration changes and pending notifications."""
    model = context.model
    period = counted_period.period
    is_empty = not (counted_period.counts.row_count or counted_period.counts.has_failed)
    if is_empty and predates_model(model, period) and not store.runs.find_latest_run(model.name, period):
        return None
    change_detector = ConfigChangeDetector(
        context.workspace, store, model, period, context.config_snapshot, counted_period.plan.variables
    )
    recorded_run = record_run(context, store, counted_period)
    result = recorded_run.result
    cohort_update = CohortUpdate()
    if cohort_processor:
        cohort_update = cohort_processor.record_cohorts(store, period, recorded_run.run.policy_json)
    if model.outcomes:
        result = _apply_cohort_update(store, result, cohort_update)
    if result.is_new_revision or cohort_update.has_new_revisions:
        result = replace(result, changes=change_detector.record_changes(context.approval))
        store.update_lapsed_waivers(model.name)
    add_pending_notifications(
        context.workspace.config, store, model.name, period, context.send_mode, is_new_revision=result.is_new_revision
    )
    if recorded_run.run.policy.pooling:
        result = replace(result, pooled_results=store.runs.list_pooled_results(model.name, period))
    return result


def _record_retired_run(context: RunContext, store: HistoryStore, period: Period) -> PeriodRunResult:
    empty_plan = PeriodPlan(baseline=None, first_baseline=None, variables=())
    count_result = CountResult(Counts(unmeasured_reason=ErrorMessage(RETIRED_CAUSE_CODE)))
    counted_period = CountedPeriod(period, empty_plan, count_result, is_provisional=False)
    recorded_run = record_run(replace(context, notices=()), store, counted_period)
    return replace(recorded_run.result, problems=[])


def _apply_cohort_update(store: HistoryStore, result: PeriodRunResult, cohort_update: CohortUpdate) -> PeriodRunResult:
    """Add the cohorts' status and problems to `result`, and reopen the period's notifications if a cohort changed."""
    if cohort_update.has_new_revisions:
        store.outbox.reopen_notifications(result.model, result.period)
    performance_statuses = store.cohorts.get_statuses_by_period(result.model)
    status = get_worst_status(result.status, performance_statuses.get(result.period, result.status))
    return replace(result, status=status, problems=result.problems + cohort_update.problems)
