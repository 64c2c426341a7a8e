"""Counts the rows of planned periods. Stores nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from psi_monitor.checks.definition import RequiredCounts
from psi_monitor.config.schema import Model
from psi_monitor.config.threshold_schedule import (
    build_threshold_schedule,
    get_effective_policy,
)
from psi_monitor.counting.request import CountRequest, build_segment_dimensions
from psi_monitor.counting.results import CountResult
from psi_monitor.domain.counts import MIN_DISCLOSURE_ROW_COUNT, Counts
from psi_monitor.domain.periods import Period
from psi_monitor.errors import DataError, ErrorMessage
from psi_monitor.monitoring.planning import PeriodPlan
from psi_monitor.monitoring.readiness import run_readiness_query
from psi_monitor.workspace import Workspace


@dataclass(frozen=True)
class CountedPeriod:
    """A period that is ready to be evaluated.

    `is_provisional` is true if the period had not ended when counting began.
    """

    period: Period
    plan: PeriodPlan
    count_result: CountResult
    is_provisional: bool

    @property
    def counts(self) -> Counts:
        return self.count_result.counts


def count_planned_periods(
    workspace: Workspace, model: Model, plan: PeriodPlan, periods: Sequence[Period]
) -> dict[Period, CountResult]:
    """Count `periods`, which share `plan`, in one request to the source."""
    if plan.baseline is None:
        raise DataError("run.no_baseline")
    if not plan.variables:
        raise DataError("run.no_frozen_variables")
    # Readiness is queried first. Otherwise, a load that ends between the count and the readiness query would
    # be reported as ready with incomplete counts.
    is_ready_by_period = {period: run_readiness_query(workspace, model, period) for period in periods}
    request = _build_count_request(model, plan, periods, _list_required_counts(workspace, model, periods))
    source_results = workspace.create_source(model).count(request)
    results = {}
    for period, result in zip(periods, source_results, strict=True):
        counts = _finalize_counts(model, plan, result.counts, is_ready=is_ready_by_period[period])
        results[period] = replace(result, counts=counts)
    return results


def _list_required_counts(workspace: Workspace, model: Model, periods: Sequence[Period]) -> list[RequiredCounts]:
    """Return the required counts of the checks that are enabled in any of `periods`."""
    schedule = build_threshold_schedule(workspace.config, model)
    return [
        required_counts
        for period in periods
        for required_counts in get_effective_policy(schedule, period).list_required_counts()
    ]


def _build_count_request(
    model: Model, plan: PeriodPlan, periods: Sequence[Period], all_required_counts: Sequence[RequiredCounts]
) -> CountRequest:
    baseline = plan.frozen_baseline
    # Includes the histograms of disabled checks, because a rerun that lacked a stored histogram would be a restatement.
    specs = baseline.build_histogram_specs(plan.variables, plan.first_frozen_baseline)
    segment_columns = [column for column in baseline.segment_columns if column in plan.variables]
    request = CountRequest(specs, build_segment_dimensions(segment_columns), periods, count_undated_rows=True)
    volume_profile = baseline.volume_profile
    if not volume_profile:
        return request
    if (
        any(required_counts.needs_distinct_keys for required_counts in all_required_counts)
        and model.key == volume_profile.key_column
    ):
        request = replace(request, key_column=model.key)
    if any(required_counts.needs_closing_days for required_counts in all_required_counts):
        request = replace(request, closing_days=[volume_profile.get_closing_days(period) for period in periods])
    return request


def _finalize_counts(model: Model, plan: PeriodPlan, counts: Counts, *, is_ready: bool) -> Counts:
    """Return the counts to evaluate.

    If `is_ready` is false or there are fewer than `ready.min_rows` rows, only the row count is kept. Otherwise, new
    segments with fewer than MIN_DISCLOSURE_ROW_COUNT rows are removed, and each unfrozen column gets an error.
    """
    row_count = counts.row_count
    if not is_ready:
        return Counts({None: row_count}, unmeasured_reason=ErrorMessage("run.not_ready"))
    min_row_count = model.ready.min_rows or 0
    if row_count < min_row_count:
        reason = ErrorMessage("run.too_few_rows", row_count=row_count, min_row_count=min_row_count)
        return Counts({None: row_count}, unmeasured_reason=reason)
    if not row_count:
        return Counts()
    development_segments = plan.frozen_baseline.counts.row_count_by_segment
    disclosable_segments = [
        segment
        for segment, segment_row_count in counts.row_count_by_segment.items()
        if segment in development_segments or segment_row_count >= MIN_DISCLOSURE_ROW_COUNT
    ]
    unfrozen_errors: dict[str, str] = {
        column: ErrorMessage("run.column_not_frozen", column=column) for column in plan.unfrozen_columns
    }
    return replace(counts.reindex_segments(disclosable_segments), errors=counts.errors | unfrozen_errors)


def has_only_historical_data(
    workspace: Workspace, model: Model, plan: PeriodPlan, period: Period, count_result: CountResult
) -> bool:
    """Return whether `period` is empty only because all the data is over a year old, as in a trial data set.

    The result is false if the model may be in production: it has a `live` setting or undated rows, or its development
    sample, a run or any rows fall within the last year.
    """
    if count_result.counts.row_count or count_result.undated_row_count or model.live:
        return False
    year_ago_period = period.shift(-period.frequency.periods_per_year)
    last_development_period = model.development.last or period
    if last_development_period >= year_ago_period:
        return False
    with workspace.begin_read() as store:
        last_run = store.runs.find_previous_run(model.name, period.shift(1))
    if last_run and last_run.period >= year_ago_period:
        return False
    earlier_periods = year_ago_period.list_periods_through(period.shift(-1))
    earlier_results = count_planned_periods(workspace, model, plan, earlier_periods)
    return not any(result.counts.row_count for result in earlier_results.values())
