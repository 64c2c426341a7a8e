"""The view model of one model in one period."""

import math
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, get_args

from psi_monitor.alerts.acknowledgements import AcknowledgementState, get_acknowledgement_states
from psi_monitor.alerts.alert import Alert
from psi_monitor.alerts.detection import build_alerts
from psi_monitor.alerts.timeline import (
    PeriodGap,
    find_alerting_start_period,
    find_cleared_variables,
    find_skipped_periods,
)
from psi_monitor.checks.definition import Metric
from psi_monitor.checks.policy import Policy
from psi_monitor.checks.registry import has_metric
from psi_monitor.domain.periods import Period
from psi_monitor.domain.results import BinResult, CheckCategory, VariableResult, ViolationDetails
from psi_monitor.domain.segments import Segment
from psi_monitor.domain.status import Status
from psi_monitor.evaluation.attribution import Attribution, compute_attribution, compute_pass_rate
from psi_monitor.records.changes import ConfigChange
from psi_monitor.records.reports import ModelPeriodReport, SegmentTrendPoint, TrendPoint
from psi_monitor.reporting.charts import Chart, build_psi_chart, build_rate_chart
from psi_monitor.reporting.text.catalog import format_percent, format_score
from psi_monitor.reporting.view_models.outcomes import OutcomeView

CHECK_CATEGORIES: tuple[CheckCategory, ...] = get_args(CheckCategory)
_MAX_CHARTED_SEGMENT_RESULTS = 10
# A model that was not run sorts between `STABLE` (severity 0) and `INCONCLUSIVE` (severity 1).
_NOT_RUN_SEVERITY = 0.5


class SegmentView(NamedTuple):
    """One segment. `alerting_results` are its results in breach, by descending severity."""

    label: Segment
    expected_share: float
    actual_share: float
    worst_result: VariableResult
    alerting_results: list[VariableResult]


class HeatMapCell(NamedTuple):
    """One period of a heat map row. If the period has no result, `status` is Status.NOT_RUN or Status.ABSENT."""

    period: Period
    status: Status
    formatted_psi: str = ""
    is_baseline_start: bool = False
    annotation: str = ""

    @property
    def has_page(self) -> bool:
        return self.status not in (Status.NOT_RUN, Status.ABSENT, Status.RETIRED)


class BinView(NamedTuple):
    """One row of a bin table. The widths of its two bars are percentages of the table's widest bar."""

    bin: BinResult
    expected_width: int
    actual_width: int
    expected_share: str
    actual_share: str
    contribution: str


@dataclass(frozen=True)
class ModelView:
    """The values that templates derive from `period_report`. `segment=None` selects the overall population."""

    period_report: ModelPeriodReport
    today: date

    @property
    def name(self) -> str:
        return self.period_report.model

    @property
    def status(self) -> Status:
        if self.period_report.run:
            return self.period_report.period_summaries[self.period].status
        return Status(self.removal_change.kind) if self.removal_change else Status.NOT_RUN

    @property
    def period(self) -> Period:
        return self.period_report.period

    @cached_property
    def status_by_category(self) -> dict[CheckCategory, Status]:
        """The status of each check category.

        Performance is Status.PENDING until a cohort matures, and Status.ABSENT for a model without outcomes.
        """
        run = self.period_report.run
        if run is None:
            return dict.fromkeys(CHECK_CATEGORIES, self.status)
        baseline = self.period_report.baseline
        stored_status = self.period_report.period_summaries[self.period].performance_status
        if stored_status:
            performance_status = stored_status
        elif self.outcomes:
            performance_status = Status.PENDING
        elif not run.is_measured and baseline and baseline.frozen_baseline.outcomes:
            performance_status = run.population_status
        else:
            performance_status = Status.ABSENT
        return {"data": run.data_status, "population": run.population_status, "performance": performance_status}

    @cached_property
    def alerting_start_period(self) -> Period | None:
        return find_alerting_start_period(self.period_report) if self.period_report.run else None

    @property
    def overdue_acknowledgements(self) -> list[AcknowledgementState]:
        return [state for state in self.acknowledgement_states if state.is_overdue]

    @property
    def needs_attention(self) -> bool:
        return bool(
            self.alerts
            or self.overdue_acknowledgements
            or self.period_report.changes
            or self.skipped_periods
            or self.status == Status.NOT_RUN
        )

    @property
    def removal_change(self) -> ConfigChange | None:
        return next((change for change in self.period_report.changes if change.is_model_removal), None)

    @property
    def _config_snapshot(self) -> Mapping[str, Any]:
        return self.period_report.run.config_snapshot if self.period_report.run else {}

    @property
    def owner(self) -> str | None:
        return self._config_snapshot.get("owner")

    @property
    def tier(self) -> int | None:
        return self._config_snapshot.get("tier")

    @property
    def replaced_model_name(self) -> str | None:
        return self._config_snapshot.get("replaces")

    @property
    def is_provisional(self) -> bool:
        return bool(self.period_report.run and self.period_report.run.is_provisional)

    @cached_property
    def outcomes(self) -> list[OutcomeView]:
        """The outcomes that were evaluated in this period, each with all of its cohorts."""
        cohorts = self.period_report.cohorts
        names = dict.fromkeys(
            evaluated.cohort.outcome for evaluated in cohorts if evaluated.cohort.evaluated_in == self.period
        )
        return [
            OutcomeView(name, [evaluated for evaluated in cohorts if evaluated.cohort.outcome == name])
            for name in names
        ]

    @cached_property
    def skipped_periods(self) -> PeriodGap | None:
        return find_skipped_periods(self.period_report)

    @cached_property
    def policy(self) -> Policy:
        return self.period_report.run.policy if self.period_report.run else Policy()

    @cached_property
    def periods(self) -> list[Period]:
        """The periods of the trend charts and heat maps."""
        return self.period_report.first_trend_period.list_periods_through(self.period)

    @cached_property
    def alerts(self) -> list[Alert]:
        return build_alerts(self.period_report)

    @cached_property
    def overall_results(self) -> list[VariableResult]:
        """The overall population's results, by descending severity."""
        results = [result for result in self.period_report.results if result.segment is None]
        return sorted(results, key=_get_result_sort_key)

    @property
    def score_name(self) -> str | None:
        return self.period_report.baseline.frozen_baseline.score_variable if self.period_report.baseline else None

    @cached_property
    def attribution(self) -> Attribution | None:
        report = self.period_report
        if not report.run or not report.run.is_measured or not report.baseline:
            return None
        return compute_attribution(report.baseline.frozen_baseline, report.counts)

    @cached_property
    def segments(self) -> list[SegmentView]:
        """The alerting segments by descending severity, followed by the others in their stored order."""
        report = self.period_report
        if not report.run or not report.baseline:
            return []
        results_by_segment = defaultdict(list)
        for result in report.results:
            if result.segment is not None:
                results_by_segment[result.segment].append(result)

        expected_counts = report.baseline.frozen_baseline.counts
        actual_counts = report.counts
        segments = []
        for label, results in results_by_segment.items():
            results.sort(key=_get_result_sort_key)
            segment = SegmentView(
                label=label,
                expected_share=expected_counts.row_count_by_segment.get(label, 0) / expected_counts.row_count,
                actual_share=actual_counts.row_count_by_segment.get(label, 0) / actual_counts.row_count,
                worst_result=results[0],
                alerting_results=[result for result in results if result.status.is_breach],
            )
            segments.append(segment)
        alerting_segments = [segment for segment in segments if segment.alerting_results]
        alerting_segments.sort(key=lambda segment: _get_result_sort_key(segment.worst_result))
        return alerting_segments + [segment for segment in segments if not segment.alerting_results]

    @cached_property
    def cleared_variables(self) -> list[str]:
        return find_cleared_variables(self.period_report)

    @cached_property
    def acknowledgement_states(self) -> list[AcknowledgementState]:
        return get_acknowledgement_states(self.period_report, self.today)

    @cached_property
    def baseline_change_periods(self) -> set[Period]:
        """The periods whose baseline version differs from the preceding period's."""
        versions = [
            (period, summary.baseline_version)
            for period, summary in self.period_report.period_summaries.items()
            if summary.baseline_version
        ]
        return {
            period for (_, previous_version), (period, version) in pairwise(versions) if version != previous_version
        }

    def format_explain_command(self, variable: str) -> str:
        options = ["--model", self.name, "--variable", variable, "--period", self.period]
        return shlex.join(["psi-monitor", "explain", *options])

    def format_psi(self, psi: float | None) -> str:
        return "–" if psi is None else f"{self.policy.convert_log_base(psi):.3f}"

    def select_top_results(self, max_count: int) -> list[VariableResult]:
        """Select the score's result, followed by the alerting results or, if there are none, the worst result."""
        score_results = [result for result in self.overall_results if result.variable == self.score_name]
        candidates = [alert.result for alert in self.alerts if alert.result and alert.is_reportable]
        if not candidates:
            candidates = self.overall_results[:1]
        other_results = [result for result in candidates if result not in score_results]
        return (score_results + other_results)[:max_count]

    @cached_property
    def charted_segment_results(self) -> list[VariableResult]:
        results = [alert.result for alert in self.alerts if alert.segment and alert.result]
        return results[:_MAX_CHARTED_SEGMENT_RESULTS]

    def format_segment_metrics(self, segment: Segment | None) -> dict[str, list[str]]:
        """Format the row count, mean score and pass rate of each period, by message key. Omit metrics with no value."""
        trend = self.period_report.segment_summary_trends.get(segment, {})
        row_counts = dict.fromkeys(self.periods, "")
        mean_scores = dict.fromkeys(self.periods, "")
        pass_rates = dict.fromkeys(self.periods, "")
        for period in trend.keys() & self.periods:
            point = trend[period]
            if point.row_count is not None:
                row_counts[period] = f"{point.row_count:,}"
            if point.mean_score is not None:
                mean_scores[period] = format_score(point.mean_score)
            if point.pass_rate is not None:
                pass_rates[period] = format_percent(point.pass_rate)
        metrics = {"rows": row_counts, "mean_score": mean_scores, "pass_rate_unit": pass_rates}
        return {key: list(cells.values()) for key, cells in metrics.items() if any(cells.values())}

    def get_pooled_period_range(self, result: VariableResult) -> tuple[Period, Period]:
        """Return the first and the last period whose counts `result` pools."""
        measured_periods = [
            period
            for period, summary in self.period_report.period_summaries.items()
            if not summary.run_status.is_unmeasured
        ]
        pooled_period_count = result.pooled_period_count or 1
        pooled_periods = measured_periods[-pooled_period_count:]
        first_period = pooled_periods[0] if pooled_periods else self.period
        return first_period, self.period

    def compute_pass_rates(self, segment: Segment | None) -> tuple[float | None, float | None]:
        """Compute the pass rate of `segment` in the development sample and in this period."""
        assert self.period_report.baseline is not None
        baseline = self.period_report.baseline.frozen_baseline
        expected_rate = compute_pass_rate(baseline, baseline.counts, segment)
        actual_rate = compute_pass_rate(baseline, self.period_report.counts, segment)
        return expected_rate, actual_rate

    def build_heat_map_cells(
        self, periods: Sequence[Period], points: Mapping[Period, TrendPoint | SegmentTrendPoint] | None = None
    ) -> list[HeatMapCell]:
        """Build one cell for each of `periods`, from `points` or, if that is None, from the model's status."""
        summaries = self.period_report.period_summaries
        first_active_period = min(summaries, default=self.period)
        last_active_period = Period(self.removal_change.before) if self.removal_change else self.period
        cells = []
        for period in periods:
            summary = summaries.get(period)
            if summary is None:
                is_active = first_active_period <= period <= last_active_period
                cells.append(HeatMapCell(period, Status.NOT_RUN if is_active else Status.ABSENT))
                continue
            is_baseline_start = period in self.baseline_change_periods
            annotation = "provisional" if summary.is_provisional else ""
            if points is None:
                cells.append(HeatMapCell(period, summary.status, "", is_baseline_start, annotation))
            elif point := points.get(period):
                if not annotation and isinstance(point, TrendPoint) and point.is_pooled:
                    annotation = "pooled"
                formatted_psi = "" if point.psi is None else self.format_psi(point.psi)
                cells.append(HeatMapCell(period, point.status, formatted_psi, is_baseline_start, annotation))
            else:
                cells.append(HeatMapCell(period, Status.ABSENT))
        return cells

    def build_variable_chart(self, segment: Segment | None, variable: str) -> Chart | None:
        if segment:
            return self._build_psi_chart(self.period_report.segment_trends.get((segment, variable), {}))
        return self._build_psi_chart(self.period_report.trends.get(variable, {}))

    def build_segment_chart(self, segment: Segment) -> Chart | None:
        """Build the chart of the highest PSI in `segment`."""
        thresholds = self.policy.rules.thresholds.to_tuple()
        trend = self.period_report.segment_summary_trends.get(segment, {})
        points = {period: TrendPoint(point.psi, point.status, None, *thresholds) for period, point in trend.items()}
        return self._build_psi_chart(points)

    def _build_psi_chart(self, points: Mapping[Period, TrendPoint]) -> Chart | None:
        if all(point.psi is None for point in points.values()):
            return None
        return build_psi_chart(self.periods, points, self.baseline_change_periods, self.policy.convert_log_base(1))

    def build_pass_rate_chart(self, segment: Segment | None) -> Chart | None:
        """Build the pass rate chart of `segment`. Each marker is coloured by the score's status in that segment."""
        score_statuses = self.period_report.alert_history.get((segment, self.score_name or ""), {})
        trend = self.period_report.segment_summary_trends.get(segment, {})
        rates = {
            period: (point.pass_rate, score_statuses.get(period, ""))
            for period, point in trend.items()
            if point.pass_rate is not None
        }
        if not rates:
            return None
        development_rate, _ = self.compute_pass_rates(segment)
        return build_rate_chart(self.periods, rates, development_rate, self.baseline_change_periods)

    def build_result_chart(self, result: VariableResult) -> Chart | None:
        """Build the chart of the metric on which `result` alerts."""
        if has_metric(result.alarms, Metric.PASS_RATE):
            return self.build_pass_rate_chart(result.segment)
        return self.build_variable_chart(result.segment, result.variable)

    def build_bin_views(self, result: VariableResult) -> list[BinView]:
        """Build a row for each bin that is non-empty in the baseline or in this period."""
        max_share = max(max(bin_result.expected_share, bin_result.actual_share) for bin_result in result.bins)
        share_per_width_percent = max_share / 100
        return [
            BinView(
                bin=bin_result,
                expected_width=round(bin_result.expected_share / share_per_width_percent),
                actual_width=round(bin_result.actual_share / share_per_width_percent),
                expected_share=format_percent(bin_result.expected_share),
                actual_share=format_percent(bin_result.actual_share),
                contribution=self.format_psi(bin_result.contribution),
            )
            for bin_result in result.bins
            if bin_result.expected_share or bin_result.actual_share
        ]

    def get_violation_details(self, check_name: str, segment: Segment | None, variable: str | None) -> ViolationDetails:
        """Return the stored details of a violation, or an empty dict if there are none."""
        violations = self.period_report.run.violations if self.period_report.run else []
        for violation in violations:
            if (violation.check_name, violation.segment, violation.variable) == (check_name, segment, variable):
                return violation.details or {}
        return {}

    def get_unseen_values(self, variable: str) -> tuple[tuple[str, int], ...]:
        """Return the most frequent unseen values of `variable`, each with its row count."""
        histogram = self.period_report.counts.histograms.get(("bins", variable))
        return histogram.top_unseen_values if histogram else ()


def sort_views_by_severity(views: list[ModelView]) -> list[ModelView]:
    """Sort by descending severity, then by tier, then (alerting models only) by descending PSI, then by name."""
    return sorted(views, key=_get_view_sort_key)


def _get_view_sort_key(view: ModelView) -> tuple[float, float, float, str]:
    severity = _NOT_RUN_SEVERITY if view.status == Status.NOT_RUN else view.status.severity
    tier = math.inf if view.tier is None else view.tier
    psi = 0.0
    if view.alerts and view.overall_results:
        psi = view.overall_results[0].psi or 0.0
    return -severity, tier, -psi, view.name


def _get_result_sort_key(result: VariableResult) -> tuple[int, float]:
    """Return the key that sorts results by descending severity, and then by descending PSI."""
    return -result.status.severity, -(result.effective_psi or 0)
