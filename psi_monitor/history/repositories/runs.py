"""Read and append runs, with their counts and results."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from psi_monitor import serialization
from psi_monitor.checks.context import PriorPeriods
from psi_monitor.checks.registry import SAME_SIZE_PERIOD_COUNT
from psi_monitor.domain.baseline import FrozenBaseline
from psi_monitor.domain.counts import Counts
from psi_monitor.domain.periods import Period
from psi_monitor.domain.results import RESULT_COLUMNS, ResultMatrix, VariableResult
from psi_monitor.domain.status import Status, parse_status
from psi_monitor.history import mappers, tables
from psi_monitor.history.bulk_insert import insert_rows
from psi_monitor.history.derived_rows import (
    build_result_columns,
    build_segment_summary_rows,
    serialize_contributions_by_variable,
)
from psi_monitor.history.tables import results, run_histograms, runs, segment_summaries
from psi_monitor.records.baselines import BaselineRecord
from psi_monitor.records.runs import Run

_EMPTY_JSON_ARRAY = "[]"


class RunRepository:
    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection

    def list_revisions(self, model: str, period: Period) -> list[Run]:
        """List the revisions of `period`, oldest first."""
        columns = (column for column in runs.c if column is not runs.c.populations)
        query = sa.select(*columns).where(runs.c.model == model, runs.c.period == period).order_by(runs.c.revision)
        return [mappers.run_from_row(row) for row in self._connection.execute(query).mappings()]

    def find_latest_run(self, model: str, period: Period) -> Run | None:
        revisions = self.list_revisions(model, period)
        return revisions[-1] if revisions else None

    def find_previous_run(self, model: str, period: Period, *, measured_only: bool = False) -> Run | None:
        """Return the latest revision of the last period before `period` in which `model` was not retired."""
        conditions = [runs.c.model == model, runs.c.period < period, runs.c.status != Status.RETIRED]
        if measured_only:
            conditions.append(runs.c.measured)
        earlier_periods = [
            run_period for run_period in self._list_periods(*conditions) if run_period.frequency is period.frequency
        ]
        previous_period = max(earlier_periods, default=None)
        return self.find_latest_run(model, previous_period) if previous_period else None

    def get_latest_run_ids(self, model: str, first_period: Period) -> dict[Period, int]:
        """Return the id of the latest revision of each measured period from `first_period` on."""
        latest_ids = (
            sa.select(sa.func.max(runs.c.id))
            .where(runs.c.model == model, runs.c.period >= first_period)
            .group_by(runs.c.period)
        )
        query = sa.select(runs.c.period, runs.c.id).where(runs.c.id.in_(latest_ids), runs.c.measured)
        return {row.period: row.id for row in self._connection.execute(query)}

    def find_last_period(self, *conditions: sa.ColumnElement[bool]) -> Period | None:
        return max(self._list_periods(*conditions), key=lambda period: period.sort_key, default=None)

    def _list_periods(self, *conditions: sa.ColumnElement[bool]) -> Sequence[Period]:
        return self._connection.scalars(sa.select(runs.c.period).where(*conditions).distinct()).all()

    def find_last_measured_period(self, model: str, *, exclude_failed: bool = False) -> Period | None:
        conditions = [runs.c.model == model, runs.c.measured]
        if exclude_failed:
            conditions.append(runs.c.status != Status.FAILED)
        return self.find_last_period(*conditions)

    def load_prior_periods(
        self,
        model: str,
        period: Period,
        baseline_version: int,
        *,
        pooling: bool,
        row_count: int,
        before_run_id: int | None = None,
    ) -> PriorPeriods:
        """Load the measured, non-provisional periods before `period`.

        Args:
            model: The name of the model.
            period: The period to be evaluated.
            baseline_version: Counts are loaded only for periods that used this baseline version.
            pooling: If true, load the counts of all poolable periods. If false, load only the previous period's.
            row_count: The row count of `period`. Counts are also loaded for recent periods with the same row count.
            before_run_id: If set, ignore runs with this id or a higher one, to reproduce that run's original input.
        """
        prior_runs = self._list_prior_runs(model, period, before_run_id)
        max_lag = period.frequency.max_pooled_periods - 1 if pooling else 1
        counts_by_lag = {}
        for prior_run in prior_runs:
            lag = period.count_periods_since(prior_run.period)
            if lag <= max_lag and prior_run.version == baseline_version:
                counts_by_lag[lag] = self.load_counts(prior_run.id)
        same_size_counts = {
            prior_run.period: self.load_counts(prior_run.id)
            for prior_run in prior_runs[:SAME_SIZE_PERIOD_COUNT]
            if prior_run.version == baseline_version and prior_run.rows == row_count
        }
        return PriorPeriods(
            counts_by_lag=counts_by_lag,
            row_counts=[prior_run.rows for prior_run in prior_runs],
            statuses=[parse_status(prior_run.status) for prior_run in prior_runs],
            undated_row_count=prior_runs[0].undated_rows if prior_runs else None,
            same_size_counts=same_size_counts,
        )

    def _list_prior_runs(self, model: str, period: Period, before_run_id: int | None) -> list[Any]:
        """List a row for the latest measured, non-provisional revision of each earlier period, newest first."""
        query = (
            sa.select(
                runs.c.period, runs.c.id, runs.c.rows, runs.c.status, runs.c.undated_rows, tables.baselines.c.version
            )
            .join_from(runs, tables.baselines, runs.c.baseline_id == tables.baselines.c.id)
            .where(runs.c.model == model, runs.c.period < period, runs.c.measured, ~runs.c.provisional)
            .order_by(runs.c.period, runs.c.revision)
        )
        if before_run_id:
            query = query.where(runs.c.id < before_run_id)
        latest_row_by_period = {row.period: row for row in self._connection.execute(query)}
        return list(reversed(latest_row_by_period.values()))

    def add_run(
        self,
        run: Run,
        baseline: FrozenBaseline,
        counts: Counts,
        serialized_counts: serialization.SerializedCounts,
        result_matrix: ResultMatrix,
    ) -> None:
        row = mappers.run_to_row(run) | {
            "populations": serialized_counts.segments_json,
            "coded_notices": mappers.notice_codes_to_json(run.notices),
        }
        run_id = self._connection.execute(runs.insert().returning(runs.c.id), row).scalar_one()
        result_columns = build_result_columns(result_matrix, run.policy)
        self._insert_results(run_id, result_columns)
        contributions_by_variable = serialize_contributions_by_variable(result_matrix, counts)
        self._insert_histograms(run_id, serialized_counts.histograms, contributions_by_variable)
        if run.baseline_id:
            self._insert_segment_summaries(run_id, baseline, counts, result_columns)

    def _insert_results(self, run_id: int, result_columns: dict[str, list[Any]]) -> None:
        result_count = len(result_columns["variable"])
        columns = result_columns | {
            "alarms": [",".join(alarms) for alarms in result_columns["alarms"]],
            "categories": [",".join(categories) for categories in result_columns["categories"]],
            "run_id": [run_id] * result_count,
            "result_number": list(range(result_count)),
        }
        rows = list(zip(*columns.values(), strict=True))
        insert_rows(self._connection, results, columns.keys(), rows)

    def _insert_histograms(
        self, run_id: int, histograms: Sequence[serialization.HistogramRow], contributions_by_variable: dict[str, str]
    ) -> None:
        rows = []
        for histogram in histograms:
            if histogram.role == "bins":
                contributions_json = contributions_by_variable.get(histogram.variable, _EMPTY_JSON_ARRAY)
            else:
                contributions_json = _EMPTY_JSON_ARRAY
            rows.append((run_id, *histogram.to_list(), contributions_json))
        insert_rows(self._connection, run_histograms, run_histograms.c.keys(), rows)

    def _insert_segment_summaries(
        self, run_id: int, baseline: FrozenBaseline, counts: Counts, result_columns: Mapping[str, Sequence[Any]]
    ) -> None:
        rows = [(run_id, *row) for row in build_segment_summary_rows(baseline, counts, result_columns)]
        insert_rows(self._connection, segment_summaries, segment_summaries.c.keys(), rows)

    def rebuild_segment_summaries(self, baseline: BaselineRecord) -> None:
        """Recompute the `segment_summaries` rows of the runs that used `baseline`.

        A corrupt record is skipped, and the audit reports it.
        """
        run_ids = self._connection.scalars(sa.select(runs.c.id).filter_by(baseline_id=baseline.id)).all()
        for run_id in run_ids:
            self._connection.execute(segment_summaries.delete().filter_by(run_id=run_id))
            with suppress(*mappers.CORRUPT_RECORD_ERRORS):
                self._rebuild_run_summaries(run_id, baseline.frozen_baseline)

    def _rebuild_run_summaries(self, run_id: int, baseline: FrozenBaseline) -> None:
        cursor = self._connection.execute(sa.select(results).filter_by(run_id=run_id))
        column_names = cursor.keys()
        column_values = zip(*cursor.all(), strict=True)
        result_columns = dict(zip(column_names, column_values, strict=True))
        self._insert_segment_summaries(run_id, baseline, self.load_counts(run_id), result_columns)

    def load_serialized_counts(self, run_id: int | None) -> serialization.SerializedCounts:
        run_query = sa.select(runs.c.counts_json, runs.c.populations).filter_by(id=run_id)
        summary_json, segments_json = self._connection.execute(run_query).one()
        histogram_columns = run_histograms.c["role", "variable", "counts", "totals", "unseen"]
        histogram_rows = self._connection.execute(sa.select(*histogram_columns).filter_by(run_id=run_id)).all()
        return serialization.SerializedCounts(summary_json, segments_json, mappers.histograms_from_rows(histogram_rows))

    def load_counts(self, run_id: int | None) -> Counts:
        return self.load_serialized_counts(run_id).to_counts()

    def load_serialized_contributions(self, run: Run) -> dict[str, str]:
        query = sa.select(run_histograms.c.variable, run_histograms.c.contributions)
        query = query.filter_by(run_id=run.id, role="bins")
        return {row.variable: row.contributions for row in self._connection.execute(query)}

    def list_results(self, run: Run, *conditions: sa.ColumnElement[bool]) -> list[VariableResult]:
        """List the results of `run` that match `conditions`, without their per-bin results."""
        columns = (results.c[name] for name in RESULT_COLUMNS)
        query = sa.select(*columns).where(results.c.run_id == run.id, *conditions).order_by(results.c.result_number)
        return mappers.results_from_rows(self._connection.execute(query).all())

    def list_pooled_results(self, model: str, period: Period) -> list[VariableResult]:
        latest_run = self.list_revisions(model, period)[-1]
        tested_results = self.list_results(latest_run, results.c.pooled_p_value.is_not(None))
        return [result for result in tested_results if result.is_pooled]

    def list_result_rows(self, run: Run) -> list[dict[str, Any]]:
        query = sa.select(results).where(results.c.run_id == run.id).order_by(results.c.result_number)
        return [dict(row) for row in self._connection.execute(query).mappings()]

    def list_segment_summary_rows(self, run: Run) -> list[tuple[Any, ...]]:
        """Return the stored rows in the format of `build_segment_summary_rows`."""
        query = sa.select(*segment_summaries.c[1:]).where(segment_summaries.c.run_id == run.id)
        return sorted(map(tuple, self._connection.execute(query)))
