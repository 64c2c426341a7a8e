"""Load the data for reports: the results of a model's period, with its trends and alert history."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from psi_monitor.domain.counts import Counts
from psi_monitor.domain.periods import Frequency, Period
from psi_monitor.domain.results import VariableResult, is_pooled_test_significant
from psi_monitor.domain.segments import Segment, parse_optional_segment, parse_segment
from psi_monitor.domain.status import Status, parse_status
from psi_monitor.evaluation.period import attach_bin_results
from psi_monitor.history.repositories.acknowledgements import AcknowledgementRepository
from psi_monitor.history.repositories.baselines import BaselineRepository
from psi_monitor.history.repositories.cohorts import CohortRepository
from psi_monitor.history.repositories.incidents import IncidentRepository
from psi_monitor.history.repositories.inventory import InventoryRepository
from psi_monitor.history.repositories.runs import RunRepository
from psi_monitor.history.repositories.thresholds import ThresholdRepository
from psi_monitor.history.tables import baselines, changes, cohorts, results, runs, segment_summaries
from psi_monitor.records.acknowledgements import Acknowledgement
from psi_monitor.records.baselines import BaselineRecord
from psi_monitor.records.cohorts import EvaluatedCohort
from psi_monitor.records.reports import (
    TREND_PERIOD_COUNT,
    ModelPeriodReport,
    PeriodSummary,
    SegmentTrendPoint,
    TrendPoint,
)
from psi_monitor.records.runs import Run, get_reported_revision

# In the order of the positional arguments of `TrendPoint`.
_TREND_COLUMNS = ("psi", "status", "noise_floor", "watch", "warning", "critical")


class ReportRepository:
    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection
        self._acknowledgements = AcknowledgementRepository(connection)
        self._baselines = BaselineRepository(connection)
        self._cohorts = CohortRepository(connection)
        self._incidents = IncidentRepository(connection)
        self._inventory = InventoryRepository(connection)
        self._runs = RunRepository(connection)
        self._thresholds = ThresholdRepository(connection)

    def load_period_summaries(self, model: str, frequency: Frequency) -> dict[Period, PeriodSummary]:
        """Load a summary of the latest revision of each stored period, oldest first."""
        query = (
            sa.select(runs.c.period, runs.c.id, runs.c.status, runs.c.alarms, runs.c.provisional, baselines.c.version)
            .outerjoin_from(runs, baselines, runs.c.baseline_id == baselines.c.id)
            .where(runs.c.model == model)
            .order_by(runs.c.period, runs.c.revision)
        )
        latest_row_by_period = {
            row.period: row for row in self._connection.execute(query) if row.period.frequency is frequency
        }
        performance_statuses = self._cohorts.get_statuses_by_period(model)
        return {
            period: PeriodSummary(
                run_id=row.id,
                run_status=parse_status(row.status),
                alarms=row.alarms,
                is_provisional=row.provisional,
                baseline_version=row.version,
                performance_status=performance_statuses.get(period),
            )
            for period, row in latest_row_by_period.items()
        }

    def load_model_period_report(
        self, model: str, period: Period, trend_period_count: int = TREND_PERIOD_COUNT
    ) -> ModelPeriodReport:
        report = self._load_report_without_run(model, period, trend_period_count)
        if period not in report.period_summaries:
            return report
        revisions = self._runs.list_revisions(model, period)
        if not revisions:
            return report
        run = revisions[-1]
        reported_run = get_reported_revision(revisions)

        periods_by_run_id = {summary.run_id: run_period for run_period, summary in report.period_summaries.items()}
        trend_periods_by_run_id = {
            run_id: run_period
            for run_id, run_period in periods_by_run_id.items()
            if run_period >= report.first_trend_period
        }
        counts = self._runs.load_counts(run.id)
        baselines_by_id = {record.id: record for record in self._baselines.list_baselines(model)}
        baseline = baselines_by_id.get(run.baseline_id)
        report_results = self._load_report_results(run, baseline, counts)
        overall_trends = self._load_trends(trend_periods_by_run_id, results.c.segment.is_(None))
        return replace(
            report,
            run=run,
            counts=counts,
            results=report_results,
            baseline=baseline,
            trends={variable: points for (_, variable), points in overall_trends.items()},
            segment_trends=self._load_breached_segment_trends(trend_periods_by_run_id, report_results),
            segment_summary_trends=self._load_segment_summary_trends(trend_periods_by_run_id),
            alert_history=self._load_alert_history(periods_by_run_id) | self._cohorts.get_alert_history(model, period),
            threshold_entries=[
                entry for entry in self._thresholds.list_threshold_entries(model) if entry.first_period <= period
            ],
            results_by_waiver_id={
                waiver.id: self._load_results_at_approval(waiver, baselines_by_id)
                for waiver in report.acknowledgements
                if waiver.waived_until and period <= waiver.waived_until
            },
            incidents=self._incidents.list_incidents(run),
            reported_status=None if reported_run is run else reported_run.status,
            cohorts=self._load_evaluated_cohorts(model, period, trend_period_count, baselines_by_id),
            predecessor_last_period=self._find_predecessor_last_period(run.config_snapshot.get("replaces"), period),
        )

    def _load_report_without_run(self, model: str, period: Period, trend_period_count: int) -> ModelPeriodReport:
        """Load the fields of the report that exist even if `period` has no run."""
        all_summaries = self.load_period_summaries(model, period.frequency)
        summaries = {run_period: summary for run_period, summary in all_summaries.items() if run_period <= period}
        acknowledgements = [
            acknowledgement
            for acknowledgement in self._acknowledgements.list_acknowledgements(model)
            if acknowledgement.period <= period
        ]
        first_stored_period = min(summaries, default=period)
        return ModelPeriodReport(
            model,
            period,
            period_summaries=summaries,
            acknowledgements=acknowledgements,
            changes=self._inventory.list_changes(model, period),
            first_trend_period=max(first_stored_period, period.shift(1 - trend_period_count)),
        )

    def _load_report_results(self, run: Run, baseline: BaselineRecord | None, counts: Counts) -> list[VariableResult]:
        """Load the overall results, all breaches, and each segment's worst result.

        Only the overall results and the breaches get per-bin results.
        """
        severity = sa.case({status: status.severity for status in Status}, value=results.c.status)
        worst_first_order = (severity.desc(), results.c.psi.desc(), results.c.result_number)
        rank = sa.func.row_number().over(partition_by=results.c.segment, order_by=worst_first_order).label("rank")
        ranked_results = sa.select(results.c.result_number, rank).where(results.c.run_id == run.id).subquery()
        worst_result_numbers = sa.select(ranked_results.c.result_number).where(ranked_results.c.rank == 1)
        is_report_result = (
            results.c.segment.is_(None)
            | results.c.status.in_([status for status in Status if status.is_breach])
            | results.c.result_number.in_(worst_result_numbers)
        )
        report_results = []
        for stored_result in self._runs.list_results(run, is_report_result):
            result = _resolve_segment_column(stored_result, baseline)
            needs_bin_results = result.segment is None or result.status.is_breach
            if baseline and needs_bin_results:
                report_results.append(attach_bin_results(result, baseline.frozen_baseline, counts, run.policy))
            else:
                report_results.append(result)
        return report_results

    def _load_results_at_approval(
        self, waiver: Acknowledgement, baselines_by_id: dict[int | None, BaselineRecord]
    ) -> list[VariableResult]:
        """Load the results of the latest revision as of `waiver.recorded_at`, or of the first if all are later."""
        revisions = self._runs.list_revisions(waiver.model, waiver.period)
        earlier_revisions = [run for run in revisions if run.recorded_at <= waiver.recorded_at]
        run = earlier_revisions[-1] if earlier_revisions else revisions[0]
        return self._load_report_results(run, baselines_by_id.get(run.baseline_id), self._runs.load_counts(run.id))

    def _load_trends(
        self, periods_by_run_id: dict[int, Period], *conditions: sa.ColumnElement[bool]
    ) -> dict[tuple[Segment | None, str], dict[Period, TrendPoint]]:
        """Load the trends of the results that match `conditions`, keyed by (segment, variable)."""
        column_names = ("run_id", "segment", "variable", "pooled_p_value", "alpha", "pooled_psi", *_TREND_COLUMNS)
        columns = (results.c[name] for name in column_names)
        query = sa.select(*columns).where(results.c.run_id.in_(periods_by_run_id), *conditions)
        rows = self._connection.execute(query).all()
        trends: defaultdict[tuple[Segment | None, str], dict[Period, TrendPoint]] = defaultdict(dict)
        for run_id, segment, variable, pooled_p_value, alpha, pooled_psi, psi, status, *other_fields in rows:
            is_pooled = is_pooled_test_significant(pooled_p_value, alpha)
            reported_psi = pooled_psi if is_pooled else psi
            trends[parse_optional_segment(segment), variable][periods_by_run_id[run_id]] = TrendPoint._make(
                (reported_psi, parse_status(status), *other_fields, is_pooled)
            )
        return dict(trends)

    def _load_breached_segment_trends(
        self, periods_by_run_id: dict[int, Period], report_results: Sequence[VariableResult]
    ) -> dict[tuple[Segment | None, str], dict[Period, TrendPoint]]:
        """Load the trend of every combination of the segments and variables that have a segment-level breach."""
        breaches = [result for result in report_results if result.segment and result.status.is_breach]
        if not breaches:
            return {}
        segments = {result.segment for result in breaches}
        variables = {result.variable for result in breaches}
        return self._load_trends(periods_by_run_id, results.c.segment.in_(segments), results.c.variable.in_(variables))

    def _load_segment_summary_trends(
        self, periods_by_run_id: dict[int, Period]
    ) -> dict[Segment | None, dict[Period, SegmentTrendPoint]]:
        query = sa.select(segment_summaries).where(segment_summaries.c.run_id.in_(periods_by_run_id))
        trends: defaultdict[Segment | None, dict[Period, SegmentTrendPoint]] = defaultdict(dict)
        for run_id, segment, row_count, status, *metrics in self._connection.execute(query).all():
            trends[parse_optional_segment(segment)][periods_by_run_id[run_id]] = SegmentTrendPoint._make(
                (row_count, parse_status(status), *metrics)
            )
        return dict(trends)

    def _load_alert_history(
        self, periods_by_run_id: dict[int, Period]
    ) -> dict[tuple[Segment | None, str], dict[Period, Status]]:
        alert_statuses = [status for status in Status if status.is_alerting]
        query = sa.select(results.c.run_id, results.c.segment, results.c.variable, results.c.status)
        query = query.where(results.c.run_id.in_(periods_by_run_id), results.c.status.in_(alert_statuses))
        alert_history: defaultdict[tuple[Segment | None, str], dict[Period, Status]] = defaultdict(dict)
        for run_id, segment, variable, status in self._connection.execute(query).all():
            alert_history[parse_optional_segment(segment), variable][periods_by_run_id[run_id]] = parse_status(status)
        return dict(alert_history)

    def _load_evaluated_cohorts(
        self,
        model: str,
        period: Period,
        max_cohort_count: int,
        baselines_by_id: dict[int | None, BaselineRecord],
    ) -> list[EvaluatedCohort]:
        """Load the latest cohorts as of `period`. Only cohorts evaluated in `period` get per-segment results."""
        evaluated_cohorts = []
        for cohort in self._cohorts.list_cohorts_as_of(model, period, max_cohort_count):
            cohort_results = self._cohorts.list_results(cohort, overall_only=cohort.evaluated_in != period)
            baseline = baselines_by_id[cohort.baseline_id].frozen_baseline if cohort.baseline_id else None
            evaluated_cohorts.append(EvaluatedCohort(cohort, cohort_results, baseline))
        return evaluated_cohorts

    def _find_predecessor_last_period(self, predecessor: str | None, period: Period) -> Period | None:
        """Return the last non-retired period of the model `predecessor` that does not end after `period`."""
        if not predecessor:
            return None
        query = sa.select(runs.c.period).where(runs.c.model == predecessor, runs.c.status != Status.RETIRED).distinct()
        run_periods: Sequence[Period] = self._connection.scalars(query).all()
        earlier_periods = [run_period for run_period in run_periods if run_period.exclusive_end <= period.exclusive_end]
        return max(earlier_periods, default=None)

    def load_statuses_by_period(self) -> dict[Period, dict[str, Status]]:
        """Load the status of each non-retired model in each stored period, oldest period first."""
        statuses_by_period: dict[Period, dict[str, Status]] = {period: {} for period in self._inventory.list_periods()}
        for model, period, status in self._connection.execute(sa.text("SELECT model, period, status FROM psi_runs")):
            if status != Status.RETIRED:
                statuses_by_period[period][model] = parse_status(status)
        return statuses_by_period

    def count_records(self) -> dict[str, dict[Period, int]]:
        """Count the runs, cohort records and configuration changes of each model and period.

        These tables are append-only, so any update to a period increases its count.
        """
        records = sa.union_all(
            sa.select(runs.c.model, runs.c.period),
            sa.select(cohorts.c.model, cohorts.c.judged_in),
            sa.select(changes.c.model, changes.c.period),
        ).subquery()
        query = sa.select(records, sa.func.count()).group_by(*records.c)
        record_counts: defaultdict[str, dict[Period, int]] = defaultdict(dict)
        for model, period, record_count in self._connection.execute(query):
            record_counts[model][period] = record_count
        return dict(record_counts)

    def find_last_stable_period(
        self, model: str, variable: str, before_period: Period, baseline_version: int
    ) -> Period | None:
        """Return the last period before `before_period` in which `variable` was stable against `baseline_version`."""
        summaries = self.load_period_summaries(model, before_period.frequency)
        periods_by_run_id = {
            summary.run_id: period
            for period, summary in summaries.items()
            if period < before_period and summary.baseline_version == baseline_version
        }
        query = (
            sa.select(results.c.run_id)
            .filter_by(variable=variable, segment=None, level=Status.STABLE, alarms=())
            .where(results.c.run_id.in_(periods_by_run_id), results.c.status.in_((Status.STABLE, Status.CONTEXT)))
        )
        stable_periods = [periods_by_run_id[run_id] for run_id in self._connection.scalars(query)]
        return max(stable_periods, default=None)


def _resolve_segment_column(result: VariableResult, baseline: BaselineRecord | None) -> VariableResult:
    """Parse the segment's label again with the baseline's column names, which may contain "="."""
    if not result.segment or not baseline:
        return result
    return result._replace(segment=parse_segment(result.segment, baseline.frozen_baseline.segment_columns))
