"""Reevaluates the later periods that a run has made stale, and revises those whose results change."""

from dataclasses import dataclass, replace
from datetime import datetime

from psi_monitor.domain.periods import Period
from psi_monitor.evaluation.cohort import PerformanceResult, get_cohort_status
from psi_monitor.history.store import HistoryStore
from psi_monitor.monitoring.cohorts import evaluate_cohort_record
from psi_monitor.monitoring.revisions import RevisionDecision, decide_later_revision, find_stale_periods, is_same_metric
from psi_monitor.monitoring.runs import BaselinesById, RunInput, RunMetadata, add_revision, evaluate_run, load_revision
from psi_monitor.records.cohorts import Cohort
from psi_monitor.workspace import format_software_versions

_REVISION_REASON = "An earlier period was stored or restated."


@dataclass(frozen=True)
class _ReevaluationContext:
    """The values that all revisions of one reevaluation share."""

    store: HistoryStore
    model_name: str
    baselines_by_id: BaselinesById
    recorded_at: datetime


def revise_later_periods(store: HistoryStore, model_name: str, first_period: Period, recorded_at: datetime) -> None:
    """Reevaluate each period after `first_period` whose latest revision is older than an earlier period's.

    Pooling and the volume checks read earlier periods, so results would otherwise depend on the order of the runs.
    """
    stale_run_periods = find_stale_periods(store.runs.get_latest_run_ids(model_name, first_period))
    stale_cohort_periods = find_stale_periods(store.cohorts.get_latest_ids(model_name, first_period))
    if not (stale_run_periods or stale_cohort_periods):
        return
    baselines_by_id = {baseline.id: baseline for baseline in store.baselines.list_baselines(model_name)}
    context = _ReevaluationContext(store, model_name, baselines_by_id, recorded_at)
    changed_periods = set()
    for period in stale_run_periods:
        if _revise_run(context, period) is RevisionDecision.ADD_REVISION:
            changed_periods.add(period)
    changed_periods |= _revise_cohorts(context, stale_cohort_periods)
    for period in changed_periods:
        store.outbox.reopen_notifications(model_name, period)
    store.update_lapsed_waivers(model_name)


def _revise_run(context: _ReevaluationContext, period: Period) -> RevisionDecision:
    """Reevaluate the stored counts of `period`, and store a revision if the results change."""
    store = context.store
    run = store.runs.list_revisions(context.model_name, period)[-1]
    stored = load_revision(store, run)
    run_input = RunInput.from_stored_run(run, stored.counts, context.baselines_by_id)
    evaluation = evaluate_run(store, run_input)
    decision = decide_later_revision(stored, evaluation)
    if decision is not RevisionDecision.KEEP_STORED:
        metadata = RunMetadata(
            revision=run.revision + 1,
            recorded_at=context.recorded_at,
            notices=run.notices,
            sql=run.sql,
            config_snapshot=run.config_snapshot,
            files=run.files,
            reason=_REVISION_REASON,
            approved_by=None,
        )
        add_revision(store, run_input, evaluation, metadata)
    return decision


def _revise_cohorts(context: _ReevaluationContext, stale_periods: list[Period]) -> set[Period]:
    """Revise the mature cohorts that were evaluated in `stale_periods`. Return the periods whose status is affected."""
    cohort_keys = set()
    for period in stale_periods:
        for cohort in context.store.cohorts.list_cohorts_evaluated_in(context.model_name, period):
            if cohort.kind != "estimate":
                cohort_keys.add((cohort.period, cohort.outcome))
    changed_periods = set()
    for cohort_period, outcome_name in sorted(cohort_keys):
        revisions = context.store.cohorts.list_revisions(context.model_name, outcome_name, cohort_period)
        mature_revisions = [revision for revision in revisions if revision.kind != "estimate"]
        changed_periods |= _revise_cohort_history(context, mature_revisions, stale_periods)
    return changed_periods


def _revise_cohort_history(
    context: _ReevaluationContext, revisions: list[Cohort], stale_periods: list[Period]
) -> set[Period]:
    """Revise one cohort in each of `stale_periods` that evaluated it. Return the periods whose status is affected."""
    changed_periods = set()
    newest_revision = revisions[-1]
    is_newest_superseded = False
    latest_revision_by_period = {revision.evaluated_in: revision for revision in revisions}
    previous_status = None
    for period, stored_cohort in sorted(latest_revision_by_period.items()):
        revised_cohort = stored_cohort
        if period in stale_periods:
            updated_cohort = replace(stored_cohort, previous_status=previous_status)
            revised_cohort = _revise_cohort(context, stored_cohort, updated_cohort)
        if revised_cohort is not stored_cohort:
            is_newest_superseded = stored_cohort.counts_json != newest_revision.counts_json
            is_status_changed = revised_cohort.status != stored_cohort.status
            if is_status_changed or revised_cohort.is_reportable != stored_cohort.is_reportable:
                changed_periods.add(period)
        if stored_cohort is newest_revision:
            newest_revision = revised_cohort
        previous_status = revised_cohort.status
    if is_newest_superseded:
        # The revision that was added last has outdated counts. Store `newest_revision` again, because a cohort's last
        # stored revision must have its most recent counts.
        _add_cohort_revision(context, newest_revision)
    return changed_periods


def _revise_cohort(context: _ReevaluationContext, stored_cohort: Cohort, updated_cohort: Cohort) -> Cohort:
    """Store and return a revision from `updated_cohort`, or return `stored_cohort` itself if nothing changed."""
    new_results, _ = evaluate_cohort_record(replace(updated_cohort, id=None), context.store, context.baselines_by_id)
    if updated_cohort.previous_status == stored_cohort.previous_status:
        result_pairs = zip(context.store.cohorts.list_results(stored_cohort), new_results, strict=True)
        if all(_is_same_performance(stored_result, new_result) for stored_result, new_result in result_pairs):
            return stored_cohort
    return _add_cohort_revision(context, updated_cohort)


def _is_same_performance(stored_result: PerformanceResult, new_result: PerformanceResult) -> bool:
    return (
        stored_result.status == new_result.status
        and stored_result.pooled_from == new_result.pooled_from
        and is_same_metric(stored_result.pooled_gini, new_result.pooled_gini)
    )


def _add_cohort_revision(context: _ReevaluationContext, cohort: Cohort) -> Cohort:
    cohort = replace(cohort, id=None, software_version=format_software_versions(), recorded_at=context.recorded_at)
    results, information_values = evaluate_cohort_record(cohort, context.store, context.baselines_by_id)
    cohort = replace(cohort, status=get_cohort_status(results), information_values=information_values)
    context.store.cohorts.add_cohort(cohort, results)
    return cohort
