"""Evaluates, loads and stores one revision of a period. `run`, reevaluation and `audit` share these functions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any, Self

from psi_monitor import serialization
from psi_monitor.checks.context import PriorPeriods
from psi_monitor.checks.policy import Policy
from psi_monitor.domain.counts import Counts
from psi_monitor.domain.periods import Period
from psi_monitor.evaluation.inputs import EvaluationInput
from psi_monitor.evaluation.period import Evaluation, evaluate_period
from psi_monitor.history.store import HistoryStore
from psi_monitor.monitoring.planning import PeriodPlan
from psi_monitor.monitoring.revisions import StoredRevision
from psi_monitor.records.baselines import BaselineRecord
from psi_monitor.records.runs import Notice, Run
from psi_monitor.workspace import format_software_versions

type BaselinesById = Mapping[int | None, BaselineRecord]


@dataclass(frozen=True)
class RunInput:
    """The values that determine a revision's results, together with the earlier periods in the history."""

    model: str
    period: Period
    plan: PeriodPlan
    counts: Counts
    policy_json: str
    undated_row_count: int
    is_provisional: bool

    @classmethod
    def from_stored_run(cls, run: Run, counts: Counts, baselines_by_id: BaselinesById) -> Self:
        plan = PeriodPlan(
            baseline=baselines_by_id.get(run.baseline_id),
            first_baseline=baselines_by_id.get(run.first_baseline_id),
            variables=tuple(run.variables),
        )
        return cls(
            model=run.model,
            period=run.period,
            plan=plan,
            counts=counts,
            policy_json=run.policy_json,
            undated_row_count=run.undated_row_count,
            is_provisional=run.is_provisional,
        )

    @cached_property
    def policy(self) -> Policy:
        return serialization.deserialize_policy(self.policy_json)


@dataclass(frozen=True)
class RunMetadata:
    """The fields of a `Run` that affect no result."""

    revision: int
    recorded_at: datetime
    notices: list[Notice]
    sql: str
    config_snapshot: dict[str, Any]
    files: list[dict[str, Any]]
    reason: str | None
    approved_by: str | None


def evaluate_run(store: HistoryStore, run_input: RunInput, *, before_run_id: int | None = None) -> Evaluation:
    """Evaluate `run_input` against the earlier periods.

    The latest revision of each earlier period is used. If `before_run_id` is set, only revisions with a lower id are
    considered.
    """
    plan = run_input.plan
    prior_periods = PriorPeriods()
    if plan.baseline and run_input.counts.is_measured:
        prior_periods = store.runs.load_prior_periods(
            run_input.model,
            run_input.period,
            plan.baseline.version,
            pooling=run_input.policy.pooling,
            row_count=run_input.counts.row_count,
            before_run_id=before_run_id,
        )
    evaluation_input = EvaluationInput(
        baseline=plan.frozen_baseline,
        variables=plan.variables,
        counts=run_input.counts,
        policy=run_input.policy,
        prior_periods=prior_periods,
        first_baseline=plan.first_frozen_baseline,
        undated_row_count=run_input.undated_row_count,
        is_provisional=run_input.is_provisional,
        period=run_input.period,
    )
    return evaluate_period(evaluation_input)


def load_revision(store: HistoryStore, run: Run) -> StoredRevision:
    return StoredRevision(run, store.runs.load_counts(run.id), store.runs.list_results(run))


def add_revision(store: HistoryStore, run_input: RunInput, evaluation: Evaluation, metadata: RunMetadata) -> Run:
    """Store and return a revision with the results of `evaluation`."""
    serialized_counts = serialization.SerializedCounts.from_counts(run_input.counts)
    run = _build_run(run_input, evaluation, metadata, serialized_counts.summary_json)
    store.runs.add_run(run, run_input.plan.frozen_baseline, run_input.counts, serialized_counts, evaluation.results)
    return run


def _build_run(run_input: RunInput, evaluation: Evaluation, metadata: RunMetadata, counts_json: str) -> Run:
    plan = run_input.plan
    counts = run_input.counts
    run = Run(
        model=run_input.model,
        period=run_input.period,
        revision=metadata.revision,
        is_measured=counts.is_measured,
        is_provisional=run_input.is_provisional,
        row_count=None if counts.has_failed else counts.row_count,
        status=evaluation.status,
        data_status=evaluation.data_status,
        population_status=evaluation.population_status,
        alarms=evaluation.alarms,
        alarm_categories=evaluation.alarm_categories,
        alarm_status=evaluation.alarm_status,
        violations=evaluation.detailed_violations,
        typical_row_count=evaluation.typical_row_count,
        undated_row_count=run_input.undated_row_count,
        baseline_id=plan.baseline.id if plan.baseline else None,
        first_baseline_id=plan.first_baseline.id if plan.first_baseline else None,
        variables=list(plan.variables),
        counts_json=counts_json,
        policy_json=run_input.policy_json,
        notices=metadata.notices,
        sql=metadata.sql,
        software_version=format_software_versions(),
        recorded_at=metadata.recorded_at,
        is_in_sample=plan.frozen_baseline.sample_info.contains_period(run_input.period),
        config_snapshot=metadata.config_snapshot,
        files=metadata.files,
        reason=metadata.reason,
        approved_by=metadata.approved_by,
    )
    baseline_hash = plan.baseline.content_hash if plan.baseline else ""
    return replace(run, checksum=run.compute_checksum(baseline_hash))
