"""Counts, evaluates and stores a run's cohorts: an estimate for its own period, and the cohorts that have matured."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from psi_monitor import serialization
from psi_monitor.baselines.config_diff import get_frozen_outcome_settings
from psi_monitor.baselines.outcome_definitions import build_outcome_definition
from psi_monitor.config.schema import Model, OutcomeSettings
from psi_monitor.connections.redaction import redact_secrets
from psi_monitor.counting.labels import OutcomeDefinition
from psi_monitor.counting.request import CountRequest, OutcomeDimension, build_segment_dimensions
from psi_monitor.counting.results import CountResult
from psi_monitor.domain.baseline import FrozenBaseline
from psi_monitor.domain.cohorts import BAD, GOOD, PENDING, CohortCounts
from psi_monitor.domain.counts import MIN_DISCLOSURE_ROW_COUNT, Counts, HistogramSpec
from psi_monitor.domain.periods import Period
from psi_monitor.domain.segments import Segment
from psi_monitor.domain.status import Status
from psi_monitor.errors import DataError, ErrorMessage, is_same_cause
from psi_monitor.evaluation.cohort import PerformanceResult, estimate_performance, evaluate_cohort, get_cohort_status
from psi_monitor.history.store import HistoryStore
from psi_monitor.metrics.information_value import InformationValue, compute_information_values
from psi_monitor.monitoring.failures import report_error
from psi_monitor.records.baselines import BaselineRecord
from psi_monitor.records.cohorts import Cohort
from psi_monitor.records.provenance import join_sql_statements
from psi_monitor.runtime.durations import log_duration
from psi_monitor.workspace import Workspace, format_software_versions

_logger = logging.getLogger(__name__)

# Labels arrive late, so a mature cohort is recounted by the runs of this many later months.
_RECOUNT_MONTHS = 3


@dataclass(frozen=True)
class CohortUpdate:
    """The effect of one period's run on the stored cohorts. `problems` describes each unmeasured cohort."""

    has_new_revisions: bool = False
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _BatchKey:
    """Cohorts with the same key are counted in one request to the source."""

    outcome_name: str
    baseline_id: int | None
    is_mature: bool


@dataclass(frozen=True)
class _CohortTask:
    """One cohort to count for one outcome. `baseline` is None if the outcome is not frozen."""

    settings: OutcomeSettings
    cohort_period: Period
    baseline: BaselineRecord | None
    is_mature: bool
    is_newly_mature: bool = False

    @property
    def batch_key(self) -> _BatchKey:
        baseline_id = self.baseline.id if self.baseline else None
        return _BatchKey(self.settings.display_name, baseline_id, self.is_mature)


@dataclass(frozen=True)
class _CohortCountResult:
    """A cohort's counts, or the error that prevented them. Both are None if the source has no rows for it."""

    counts: CohortCounts | None = None
    error: str | None = None
    sql_statements: tuple[str, ...] = ()


class CohortProcessor:
    """The cohort step of one model's run.

    Each cohort is counted once, without the history's write lock, even if several of `periods` evaluate it.
    """

    def __init__(self, workspace: Workspace, store: HistoryStore, model: Model, periods: Sequence[Period]) -> None:
        self.workspace = workspace
        self.model = model
        self._baselines = store.baselines.list_baselines(model.name) if model.outcomes else []
        self._tasks_by_period: dict[Period, list[_CohortTask]] = {}
        if self._baselines:
            self._tasks_by_period = {period: self._plan_tasks(store, period) for period in periods}
        self._count_results: dict[tuple[_BatchKey, Period], _CohortCountResult] = {}

    def count_cohorts(self) -> None:
        for batch_key, tasks in self._group_tasks_into_batches().items():
            cohort_periods = [task.cohort_period for task in tasks]
            periods = min(cohort_periods).list_periods_through(max(cohort_periods))
            try:
                with log_duration(
                    _logger,
                    "cohorts",
                    model=self.model.name,
                    outcome=batch_key.outcome_name,
                    period=f"{periods[0]}..{periods[-1]}",
                ):
                    results = self._count_batch(tasks[0], periods)
            except Exception as error:
                # After any error in an outcome, the PSI is still stored and the recipients are still notified.
                failure = _CohortCountResult(error=redact_secrets(report_error(error)))
                results = dict.fromkeys(periods, failure)
            for period, result in results.items():
                self._count_results[batch_key, period] = result

    def has_tasks(self, period: Period) -> bool:
        return bool(self._tasks_by_period.get(period))

    def record_cohorts(self, store: HistoryStore, period: Period, policy_json: str) -> CohortUpdate:
        """Evaluate and store the cohorts of the run of `period`. Call after `count_cohorts`."""
        has_new_revisions = False
        problems: list[str] = []
        for task in self._tasks_by_period.get(period, ()):
            count_result = self._get_count_result(store, task)
            is_stored, problem = self._record_cohort(store, period, policy_json, task, count_result)
            has_new_revisions |= is_stored
            if problem:
                problems.append(
                    ErrorMessage(
                        "run.cohort_problem",
                        outcome=task.settings.display_name,
                        period=task.cohort_period,
                        cause=problem,
                    )
                )
        return CohortUpdate(has_new_revisions, problems)

    def _plan_tasks(self, store: HistoryStore, period: Period) -> list[_CohortTask]:
        stored_cohorts = store.cohorts.list_cohorts_evaluated_in(self.model.name, period)
        attempted_outcomes = {cohort.outcome for cohort in stored_cohorts}
        tasks = []
        for settings in self.model.outcomes:
            was_attempted = settings.display_name in attempted_outcomes
            tasks += self._plan_outcome_tasks(settings, period, was_attempted=was_attempted)
        return [
            task
            for task in tasks
            if self.model.is_active_in(task.cohort_period) or (not task.baseline and self.model.is_active_in(period))
        ]

    def _plan_outcome_tasks(
        self, settings: OutcomeSettings, period: Period, *, was_attempted: bool
    ) -> list[_CohortTask]:
        """Plan one outcome's tasks. `was_attempted` is true if an earlier run of `period` stored a cohort for it."""
        outcome_name = settings.display_name
        count_periods = period.frequency.count_periods_in_months
        baselines = [baseline for baseline in self._baselines if outcome_name in baseline.frozen_baseline.outcomes]
        if not baselines:
            newly_mature_period = period.shift(-count_periods(settings.window + settings.lag))
            return [_CohortTask(settings, newly_mature_period, baseline=None, is_mature=True, is_newly_mature=True)]

        # A baseline amendment that adds an outcome normally applies from its `first_period`. If `was_attempted`, it
        # also applies to an earlier `period`, so that a rerun can measure the cohort that failed.
        baselines_by_version = {
            baseline.version: baseline for baseline in baselines if baseline.first_period <= period or was_attempted
        }
        tasks = []
        if effective_baseline := baselines_by_version.get(self._get_effective_version(period)):
            tasks.append(_CohortTask(settings, period, effective_baseline, is_mature=False))
        for version, baseline in baselines_by_version.items():
            window_months = baseline.frozen_baseline.outcomes[outcome_name].window
            newly_mature_period = period.shift(-count_periods(window_months + settings.lag))
            first_recount_period = newly_mature_period.shift(-count_periods(_RECOUNT_MONTHS))
            # A period of the development sample is skipped, because it would be compared with itself.
            last_development_period = baseline.frozen_baseline.sample_info.development.get("last", "")
            for cohort_period in first_recount_period.list_periods_through(newly_mature_period):
                if cohort_period > last_development_period and self._get_effective_version(cohort_period) == version:
                    is_newly_mature = cohort_period == newly_mature_period
                    tasks.append(
                        _CohortTask(settings, cohort_period, baseline, is_mature=True, is_newly_mature=is_newly_mature)
                    )
        return tasks

    def _get_effective_version(self, period: Period) -> int:
        """Return the baseline version that is effective in `period`, or 0 if there is none."""
        return max((baseline.version for baseline in self._baselines if baseline.first_period <= period), default=0)

    def _group_tasks_into_batches(self) -> dict[_BatchKey, list[_CohortTask]]:
        batches = defaultdict(list)
        for tasks in self._tasks_by_period.values():
            for task in tasks:
                if task.baseline:
                    batches[task.batch_key].append(task)
        return batches

    def _count_batch(self, task: _CohortTask, periods: Sequence[Period]) -> dict[Period, _CohortCountResult]:
        """Count the cohorts of `periods` with the outcome, baseline and maturity of `task`."""
        assert task.baseline is not None
        baseline = task.baseline.frozen_baseline
        outcome = baseline.outcomes[task.settings.display_name]
        settings = get_frozen_outcome_settings(task.settings, outcome)
        definition = build_outcome_definition(self.workspace, self.model, settings, baseline, outcome)
        if task.is_mature:
            return self._count_outcome(baseline, periods, definition, settings.pd)
        return self._count_pending_cohorts(baseline, periods, definition, settings.pd)

    def _count_pending_cohorts(
        self, baseline: FrozenBaseline, periods: Sequence[Period], definition: OutcomeDefinition, pd_column: str | None
    ) -> dict[Period, _CohortCountResult]:
        """Count immature cohorts, whose labels and PD may not exist yet.

        If counting fails, retry without the labels, and then without both the labels and `pd_column`.
        """
        definition_with_labels = replace(definition, is_mature=False)
        definition_without_labels = replace(definition_with_labels, has_labels=False)
        candidate_definitions = []
        if definition_with_labels.should_read_labels:
            candidate_definitions.append(definition_with_labels)
        if pd_column:
            candidate_definitions.append(definition_without_labels)
        for candidate in candidate_definitions:
            with suppress(DataError):
                results = self._count_outcome(baseline, periods, candidate, pd_column)
                if not any(result.error for result in results.values()):
                    return results
        return self._count_outcome(baseline, periods, definition_without_labels, pd_column=None)

    def _count_outcome(
        self, baseline: FrozenBaseline, periods: Sequence[Period], definition: OutcomeDefinition, pd_column: str | None
    ) -> dict[Period, _CohortCountResult]:
        outcome = baseline.outcomes[definition.outcome.display_name]
        score_variable = baseline.score_variable or ""
        specs = [HistogramSpec("fine", score_variable, score_variable, outcome.bins, pd_column=pd_column)]
        if definition.is_mature and outcome.development_counts:
            specs += [
                HistogramSpec("bins", variable, variable, baseline.variables[variable].bins)
                for variable in outcome.development_counts.counts_by_variable
            ]
        source = self.workspace.create_source(self.model)
        dimensions = [OutcomeDimension(definition), *build_segment_dimensions(baseline.segment_columns)]
        source_results = source.count(CountRequest(specs, dimensions, periods))
        results = {}
        for period, source_result in zip(periods, source_results, strict=True):
            try:
                counts = build_cohort_counts(source_result, specs, baseline.counts, is_mature=definition.is_mature)
                results[period] = _CohortCountResult(counts, sql_statements=source_result.sql_statements)
            except DataError as error:
                results[period] = _CohortCountResult(error=error.message)
        return results

    def _get_count_result(self, store: HistoryStore, task: _CohortTask) -> _CohortCountResult:
        result = self._count_results.get((task.batch_key, task.cohort_period))
        if result is None:
            return _CohortCountResult(error=ErrorMessage("run.outcome_not_frozen"))
        is_empty = not (result.counts or result.error)
        if task.is_newly_mature and is_empty and _has_measured_run(store, self.model.name, task.cohort_period):
            return _CohortCountResult(error=ErrorMessage("run.cohort_rows_removed"))
        return result

    def _record_cohort(
        self,
        store: HistoryStore,
        period: Period,
        policy_json: str,
        task: _CohortTask,
        count_result: _CohortCountResult,
    ) -> tuple[bool, str | None]:
        """Store a revision of the cohort if one is needed. Return whether it was stored, and any problem to report."""
        revisions = store.cohorts.list_revisions(self.model.name, task.settings.display_name, task.cohort_period)
        mature_revisions = [revision for revision in revisions if revision.kind != "estimate"]
        estimates = [revision for revision in revisions if revision.kind == "estimate"]
        comparable_revisions = mature_revisions if task.is_mature else estimates
        last_counted_revision = next((revision for revision in reversed(comparable_revisions) if revision.counts), None)

        # A failure never replaces stored counts, and is stored only by the run in which the cohort matures.
        can_store_failure = count_result.error and task.is_newly_mature and not last_counted_revision
        if not count_result.counts and not can_store_failure:
            return False, count_result.error
        # An estimate is not revised after the cohort has matured.
        if mature_revisions and estimates and not task.is_mature:
            return False, None

        period_revisions = [revision for revision in revisions if revision.evaluated_in == period]
        reference_revision = (
            period_revisions[-1] if period_revisions and not count_result.counts else last_counted_revision
        )
        # An unchanged result is not stored again, except once in the period in which the cohort matures.
        if (
            reference_revision
            and reference_revision.counts == count_result.counts
            and is_same_cause(reference_revision.error, count_result.error)
        ):
            if period_revisions:
                return False, count_result.error or _describe_problem(reference_revision)
            if not task.is_newly_mature:
                return False, None

        earlier_statuses = [revision.status for revision in mature_revisions if revision.evaluated_in < period]
        cohort = Cohort(
            model=self.model.name,
            period=task.cohort_period,
            outcome=task.settings.display_name,
            evaluated_in=period,
            kind=_classify_revision(task, count_result.counts, last_counted_revision),
            is_newly_mature=task.is_newly_mature,
            status=Status.FAILED,
            previous_status=earlier_statuses[-1] if earlier_statuses else None,
            error=count_result.error,
            baseline_id=task.baseline.id if task.baseline else None,
            outcome_count=len(self.model.outcomes),
            counts_json=serialization.serialize_cohort_counts(count_result.counts) if count_result.counts else "",
            policy_json=policy_json,
            sql=join_sql_statements(count_result.sql_statements),
            software_version=format_software_versions(),
            recorded_at=self.workspace.get_current_time(),
        )
        baselines_by_id = {baseline.id: baseline for baseline in self._baselines}
        results, information_values = evaluate_cohort_record(cohort, store, baselines_by_id)
        cohort = replace(cohort, status=get_cohort_status(results), information_values=information_values)
        store.cohorts.add_cohort(cohort, results)
        return True, _describe_problem(cohort)


def evaluate_cohort_record(
    cohort: Cohort, store: HistoryStore, baselines_by_id: Mapping[int | None, BaselineRecord]
) -> tuple[list[PerformanceResult], list[InformationValue]]:
    """Evaluate `cohort` from stored counts only, so that an audit reproduces the results with the same code."""
    if not cohort.counts:
        return [PerformanceResult(None, Status.FAILED)], []
    baseline = baselines_by_id[cohort.baseline_id]
    outcome = baseline.frozen_baseline.outcomes[cohort.outcome]
    policy = serialization.deserialize_policy(cohort.policy_json)
    if cohort.kind == "estimate":
        return estimate_performance(outcome, cohort.counts), []
    same_version_ids = [record.id for record in baselines_by_id.values() if record.version == baseline.version]
    earlier_counts = store.cohorts.list_poolable_counts(cohort, same_version_ids) if policy.pooling else []
    results = evaluate_cohort(outcome, cohort.counts, policy, cohort.outcome_count, earlier_counts)
    if results[0].status == Status.NO_DATA or not outcome.development_counts:
        return results, []
    information_values = compute_information_values(
        outcome.development_counts.counts_by_variable, cohort.counts.counts_by_variable
    )
    return results, information_values


def build_cohort_counts(
    source_result: CountResult, specs: Sequence[HistogramSpec], development_counts: Counts, *, is_mature: bool
) -> CohortCounts | None:
    """Combine the counts of each outcome class, or return None if there are no rows.

    `specs[0]` describes the score's fine bins, and each other spec describes one variable's PSI bins.
    """
    score_spec, *variable_specs = specs
    errors_by_variable = source_result.counts.errors
    if error := source_result.labels.error or errors_by_variable.get(score_spec.variable):
        raise DataError(error)

    if not source_result.counts.row_count:
        return None
    disclosable_segments = [
        segment
        for segment, row_count in source_result.counts.row_count_by_segment.items()
        if segment and (segment in development_counts.row_count_by_segment or row_count >= MIN_DISCLOSURE_ROW_COUNT)
    ]
    segments = (None, *sorted(disclosable_segments))

    pd_sums = None
    if score_spec.pd_column:
        pd_sums = _sum_pd(source_result, score_spec, segments, is_mature=is_mature)
    # Variables need only the overall population (index 0), and only its goods and bads (the first two classes).
    counts_by_variable = {
        spec.variable: source_result.stack_strata(spec, [None])[0, :, :2].astype(float)
        for spec in variable_specs
        if spec.variable not in errors_by_variable
    }
    return CohortCounts(
        segments=segments,
        class_counts=source_result.stack_strata(score_spec, segments).astype(float),
        pd_sums=pd_sums,
        counts_by_variable=counts_by_variable,
        unknown_label_counts=source_result.labels.unknown_label_counts,
        in_default_row_count=source_result.labels.in_default_row_count,
    )


def _sum_pd(
    source_result: CountResult, score_spec: HistogramSpec, segments: Sequence[Segment | None], *, is_mature: bool
) -> np.ndarray | None:
    """Return the sum of the PD by segment and fine bin.

    If a PD is invalid, raise DataError if `is_mature`, and otherwise return None.
    """
    pd_sums_by_class = source_result.stack_strata(score_spec, segments, lambda histogram: histogram.pd_sums)
    outcome_classes = [GOOD, BAD] if is_mature else [PENDING]
    pd_sums: np.ndarray = pd_sums_by_class[..., outcome_classes].sum(axis=-1, dtype=float)
    # The bins after the regular bins hold the rows without a score, which need no PD.
    pd_sums[:, score_spec.bins.regular_bin_count :] = 0
    if not np.isnan(pd_sums).any():
        return pd_sums
    if is_mature:
        raise DataError("run.invalid_pd", column=score_spec.pd_column)
    return None


def _classify_revision(
    task: _CohortTask, counts: CohortCounts | None, last_counted_revision: Cohort | None
) -> Literal["estimate", "first", "update", "restatement", "unmeasured"]:
    """Return the `kind` of a new revision with `counts`.

    `last_counted_revision` is the cohort's latest revision that has counts.
    """
    if not counts:
        return "unmeasured"
    if not task.is_mature:
        return "estimate"
    if not last_counted_revision:
        return "first"
    if last_counted_revision.counts and counts.is_late_label_update_of(last_counted_revision.counts):
        return "update"
    return "restatement"


def _has_measured_run(store: HistoryStore, model_name: str, period: Period) -> bool:
    run = store.runs.find_latest_run(model_name, period)
    return run is not None and run.is_measured


def _describe_problem(cohort: Cohort) -> str | None:
    """Return the reason why `cohort` could not be evaluated, or None if it was."""
    if cohort.status == Status.NO_DATA and cohort.counts:
        return ErrorMessage("run.low_label_coverage", coverage=cohort.counts.compute_coverage() or 0)
    return cohort.error
