"""Evaluates a counted period, decides on a revision, and stores what that decision requires."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from psi_monitor import serialization
from psi_monitor.baselines.config_diff import find_missing_data_quality_checks
from psi_monitor.baselines.versioning import Approval
from psi_monitor.checks.policy import Policy
from psi_monitor.config.schema import Model
from psi_monitor.config.threshold_schedule import ThresholdScheduleEntry, build_threshold_schedule, get_effective_policy
from psi_monitor.domain.periods import Period
from psi_monitor.errors import ErrorMessage
from psi_monitor.history.store import HistoryStore
from psi_monitor.monitoring.pending_notifications import SendMode
from psi_monitor.monitoring.period_counts import CountedPeriod
from psi_monitor.monitoring.period_results import PeriodRunResult
from psi_monitor.monitoring.revisions import (
    RevisionDecision,
    StoredRevision,
    decide_revision,
    get_retained_policy,
    select_undated_row_count,
)
from psi_monitor.monitoring.runs import RunInput, RunMetadata, add_revision, evaluate_run, load_revision
from psi_monitor.records.provenance import join_sql_statements
from psi_monitor.records.runs import Notice, Run
from psi_monitor.runtime.durations import log_duration
from psi_monitor.workspace import Workspace

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunContext:
    """The values that all periods of one model's run share."""

    workspace: Workspace
    model: Model
    config_snapshot: dict[str, Any]
    send_mode: SendMode
    notices: Sequence[Notice] = ()
    approval: Approval = field(default_factory=Approval)


@dataclass(frozen=True)
class RecordedRun:
    """The result of a period's run. `run` is the effective revision, whether this run or an earlier run stored it."""

    run: Run
    result: PeriodRunResult


def record_run(context: RunContext, store: HistoryStore, counted_period: CountedPeriod) -> RecordedRun:
    latest_run = store.runs.find_latest_run(context.model.name, counted_period.period)
    stored = load_revision(store, latest_run) if latest_run else None
    run_input = _build_run_input(context, store, counted_period, stored)
    with log_duration(_logger, "evaluate", model=run_input.model, period=run_input.period):
        evaluation = evaluate_run(store, run_input)
    decision = decide_revision(stored, counted_period, evaluation)

    problems = _list_problems(counted_period)
    notices = _list_notices(context, counted_period)
    if decision is RevisionDecision.ADD_REVISION:
        metadata = _build_metadata(context, counted_period, latest_run, notices)
        run = add_revision(store, run_input, evaluation, metadata)
        store.outbox.reopen_notifications(run.model, run.period)
    else:
        assert latest_run is not None
        run = latest_run
    if decision is RevisionDecision.ADD_INCIDENT:
        store.incidents.add_incident(run, problems[0], context.workspace.get_current_time())
        if counted_period.counts.is_measured:
            problems.append(ErrorMessage("run.revision_kept_for_columns"))
        else:
            problems.append(ErrorMessage("run.revision_kept"))

    result = PeriodRunResult(
        model=run.model,
        period=run.period,
        status=run.status,
        revision=run.revision,
        is_new_revision=decision is RevisionDecision.ADD_REVISION,
        is_provisional=run.is_provisional,
        problems=problems,
        notices=notices,
        undated_row_count=counted_period.count_result.undated_row_count,
        sql_statements=counted_period.count_result.sql_statements,
    )
    return RecordedRun(run, result)


def serialize_effective_policy(
    model: Model, schedule: Sequence[ThresholdScheduleEntry], period: Period, retained_policy: Policy | None = None
) -> str:
    policy = get_effective_policy(schedule, period, retained_policy)
    return serialization.serialize_policy(policy.model_copy(update={"context_variables": model.context_variables}))


def _build_run_input(
    context: RunContext, store: HistoryStore, counted_period: CountedPeriod, stored: StoredRevision | None
) -> RunInput:
    model = context.model
    period = counted_period.period
    if counted_period.counts.is_measured:
        schedule = _record_threshold_entries(context, store, period)
    else:
        schedule = build_threshold_schedule(context.workspace.config, model)
    return RunInput(
        model=model.name,
        period=period,
        plan=counted_period.plan,
        counts=counted_period.counts,
        policy_json=serialize_effective_policy(model, schedule, period, get_retained_policy(stored, counted_period)),
        undated_row_count=select_undated_row_count(stored, counted_period),
        is_provisional=counted_period.is_provisional,
    )


def _record_threshold_entries(context: RunContext, store: HistoryStore, period: Period) -> list[ThresholdScheduleEntry]:
    """Store the configured entries that start in or before `period` and are not stored yet.

    Return all stored entries. A stored entry takes precedence over a configured entry, so that processes with different
    configurations apply the same thresholds.
    """
    model = context.model
    stored_entries = store.thresholds.list_threshold_entries(model.name)
    stored_keys = {(entry.first_period, entry.variable) for entry in stored_entries}
    new_entries = [
        entry
        for entry in build_threshold_schedule(context.workspace.config, model)
        if entry.first_period <= period and (entry.first_period, entry.variable) not in stored_keys
    ]
    store.thresholds.add_threshold_entries(model.name, new_entries, context.workspace.get_current_time())
    return stored_entries + new_entries


def _build_metadata(
    context: RunContext, counted_period: CountedPeriod, latest_run: Run | None, notices: list[Notice]
) -> RunMetadata:
    return RunMetadata(
        revision=latest_run.revision + 1 if latest_run else 1,
        recorded_at=context.workspace.get_current_time(),
        notices=notices,
        sql=join_sql_statements(counted_period.count_result.sql_statements),
        config_snapshot=context.config_snapshot,
        files=list(counted_period.count_result.file_metadata),
        reason=context.approval.reason,
        approved_by=context.approval.approved_by,
    )


def _list_problems(counted_period: CountedPeriod) -> list[str]:
    counts = counted_period.counts
    if not counted_period.counts.is_measured:
        return [counts.unmeasured_reason or ErrorMessage("run.no_rows")]
    problems = list(counts.errors.values())
    if key_error := counted_period.count_result.key_error:
        problems.append(key_error)
    return problems


def _list_notices(context: RunContext, counted_period: CountedPeriod) -> list[Notice]:
    count_result = counted_period.count_result
    notices = list(context.notices)
    notices += [Notice("contribution", error) for error in count_result.contribution_errors]
    if not counted_period.counts.is_measured:
        return notices
    if count_result.key_error:
        notices.append(Notice("key", count_result.key_error))
    if missing_checks := find_missing_data_quality_checks(context.model, counted_period.plan.frozen_baseline):
        notices.append(Notice("guards_lacking", ",".join(missing_checks)))
    return notices
