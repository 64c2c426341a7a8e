"""Read and append cohort records and their performance results."""

from collections import defaultdict
from collections.abc import Sequence

import sqlalchemy as sa

from psi_monitor.domain.cohorts import CohortCounts
from psi_monitor.domain.periods import Period
from psi_monitor.domain.segments import Segment, parse_optional_segment
from psi_monitor.domain.status import Status, parse_status
from psi_monitor.evaluation.cohort import PerformanceResult
from psi_monitor.history import mappers
from psi_monitor.history.tables import cohorts, performance
from psi_monitor.records.cohorts import Cohort

# A view of the last record of each cohort, outcome and evaluation period. It omits a last record for which
# `Cohort.is_reportable` is false.
_reportable_cohorts = sa.table(
    "psi_cohort_news",
    *(sa.column(name, cohorts.c[name].type) for name in ("id", "model", "judged_in", "outcome", "is_due", "severity")),
)


class CohortRepository:
    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection

    def add_cohort(self, cohort: Cohort, results: Sequence[PerformanceResult]) -> None:
        cohort_row = mappers.cohort_to_row(cohort) | {
            "seal": cohort.compute_checksum(),
            "severity": cohort.status.severity,
        }
        cohort_id = self._connection.execute(cohorts.insert().returning(cohorts.c.id), cohort_row).scalar_one()
        result_rows = [
            mappers.performance_to_row(result) | {"cohort_id": cohort_id, "result_number": index}
            for index, result in enumerate(results)
        ]
        self._connection.execute(performance.insert(), result_rows)

    def list_revisions(self, model: str, outcome: str, period: Period) -> list[Cohort]:
        """List all records of one cohort, oldest first."""
        return self._list_cohorts(model, cohorts.c.outcome == outcome, cohorts.c.period == period)

    def list_cohorts_evaluated_in(self, model: str, period: Period) -> list[Cohort]:
        return self._list_cohorts(model, cohorts.c.judged_in == period)

    def get_latest_ids(self, model: str, first_period: Period) -> dict[Period, int]:
        """Return the id of the last record, excluding estimates, of each evaluation period from `first_period` on."""
        query = (
            sa.select(cohorts.c.judged_in, sa.func.max(cohorts.c.id).label("id"))
            .where(cohorts.c.model == model, cohorts.c.judged_in >= first_period, cohorts.c.kind != "estimate")
            .group_by(cohorts.c.judged_in)
        )
        return {row.judged_in: row.id for row in self._connection.execute(query)}

    def list_cohorts_as_of(self, model: str, period: Period, max_cohort_count: int) -> list[Cohort]:
        """List each outcome's estimate for `period` and its last `max_cohort_count` evaluated cohorts, oldest first.

        Each cohort is represented by its latest record as of the run of `period`.
        """
        query = (
            sa.select(cohorts.c.id, cohorts.c.outcome, cohorts.c.period)
            .where(
                cohorts.c.model == model,
                cohorts.c.judged_in <= period,
                (cohorts.c.kind != "estimate") | (cohorts.c.period == period),
            )
            .order_by(cohorts.c.judged_in, cohorts.c.id)
        )
        latest_ids_by_outcome: defaultdict[str, dict[Period, int]] = defaultdict(dict)
        for cohort_id, outcome, cohort_period in self._connection.execute(query):
            latest_ids_by_outcome[outcome][cohort_period] = cohort_id

        max_period_count = max_cohort_count + 1  # The extra period is the estimate for `period`.
        selected_ids = []
        for ids_by_period in latest_ids_by_outcome.values():
            recent_periods = sorted(ids_by_period)[-max_period_count:]
            selected_ids += [ids_by_period[cohort_period] for cohort_period in recent_periods]
        if not selected_ids:
            return []
        return sorted(self._list_cohorts(model, cohorts.c.id.in_(selected_ids)), key=lambda cohort: cohort.period)

    def list_poolable_counts(
        self, cohort: Cohort, baseline_ids: Sequence[int | None]
    ) -> list[tuple[Period, CohortCounts]]:
        """List the counts of the earlier evaluated cohorts in the year that ends with `cohort`, newest first.

        If `cohort` is already stored, later records are ignored, to reproduce the input of its original evaluation.
        """
        first_period = cohort.period.shift(1 - cohort.period.frequency.periods_per_year)
        conditions = [
            cohorts.c.outcome == cohort.outcome,
            cohorts.c.period.between(first_period, cohort.period.shift(-1)),
            cohorts.c.baseline_id.in_(baseline_ids),
            cohorts.c.kind != "estimate",
        ]
        if cohort.id:
            conditions.append(cohorts.c.id < cohort.id)
        latest_record_by_period = {record.period: record for record in self._list_cohorts(cohort.model, *conditions)}
        return [
            (period, record.counts)
            for period, record in sorted(latest_record_by_period.items(), reverse=True)
            if record.counts and record.status not in (Status.PENDING, Status.NO_DATA)
        ]

    def list_results(self, cohort: Cohort, *, overall_only: bool = False) -> list[PerformanceResult]:
        query = sa.select(performance).where(performance.c.cohort_id == cohort.id).order_by(performance.c.result_number)
        if overall_only:
            query = query.limit(1)  # The overall result is stored first.
        return [mappers.performance_from_row(row) for row in self._connection.execute(query).mappings()]

    def get_statuses_by_period(self, model: str) -> dict[Period, Status]:
        """Return the worst cohort status of each evaluation period. Periods that have only estimates are omitted."""
        view = _reportable_cohorts
        query = (
            sa.select(view.c.judged_in, sa.func.max(view.c.severity))
            .where(view.c.model == model, view.c.severity >= 0)
            .group_by(view.c.judged_in)
        )
        return {period: Status.from_severity(severity) for period, severity in self._connection.execute(query)}

    def get_alert_history(
        self, model: str, last_period: Period
    ) -> dict[tuple[Segment | None, str], dict[Period, Status]]:
        """Return the alerting statuses of newly mature cohorts, by (segment, outcome) and evaluation period."""
        view = _reportable_cohorts
        query = (
            sa.select(performance.c.segment, view.c.outcome, view.c.judged_in, performance.c.status)
            .join_from(view, performance, performance.c.cohort_id == view.c.id)
            .where(view.c.model == model, view.c.is_due, view.c.judged_in <= last_period)
        )
        alert_history: defaultdict[tuple[Segment | None, str], dict[Period, Status]] = defaultdict(dict)
        for segment, outcome, period, status_text in self._connection.execute(query):
            status = parse_status(status_text)
            if status.is_alerting:
                alert_history[parse_optional_segment(segment), outcome][period] = status
        return dict(alert_history)

    def _list_cohorts(self, model: str, *conditions: sa.ColumnElement[bool]) -> list[Cohort]:
        query = sa.select(cohorts).where(cohorts.c.model == model, *conditions).order_by(cohorts.c.id)
        return [mappers.cohort_from_row(row) for row in self._connection.execute(query).mappings()]
