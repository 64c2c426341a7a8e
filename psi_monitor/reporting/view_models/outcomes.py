"""The view model of an outcome, and the sentences that describe the model's performance on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from psi_monitor.alerts.alert import Alert
from psi_monitor.domain.periods import Period
from psi_monitor.domain.status import Status
from psi_monitor.evaluation.cohort import PerformanceResult, find_worst_band
from psi_monitor.metrics.calibration import CalibrationBand
from psi_monitor.records.cohorts import EvaluatedCohort
from psi_monitor.reporting.charts import Chart, Rectangle
from psi_monitor.reporting.text.catalog import MessageCatalog, format_percent

_INTERVAL_BAR_COLOUR = "#d5dae1"
_INTERVAL_BAR_WIDTH = 10
# The Gini axis covers at least the range from 0 to `_MIN_GINI_AXIS_TOP + _GINI_AXIS_PADDING`.
_MIN_GINI_AXIS_TOP = 0.1
_GINI_AXIS_PADDING = 0.05


class BandView(NamedTuple):
    """One row of a calibration table. The widths of its two bars are percentages of the table's widest bar."""

    label: str
    band: CalibrationBand
    expected_width: int
    actual_width: int


@dataclass(frozen=True)
class OutcomeView:
    """One outcome with its `cohorts`, oldest first. The first result of each cohort is the overall population's."""

    name: str
    cohorts: list[EvaluatedCohort]

    @cached_property
    def evaluated_cohorts(self) -> list[EvaluatedCohort]:
        """The cohorts that have labels, as opposed to estimates."""
        return [evaluated for evaluated in self.cohorts if evaluated.cohort.kind != "estimate"]

    @property
    def latest_cohort(self) -> EvaluatedCohort | None:
        return self.evaluated_cohorts[-1] if self.evaluated_cohorts else None

    @property
    def estimated_performance(self) -> PerformanceResult | None:
        estimates = (evaluated.results[0] for evaluated in self.cohorts if evaluated.cohort.kind == "estimate")
        return next(
            (result for result in estimates if result.row_count and result.expected_bad_count is not None), None
        )

    @property
    def development_excluded_share(self) -> float | None:
        if not self.latest_cohort or not self.latest_cohort.frozen_baseline:
            return None
        counts = self.latest_cohort.frozen_baseline.outcomes[self.name].development_counts
        return counts.compute_excluded_share() if counts else None

    @cached_property
    def bands(self) -> list[BandView]:
        """The latest cohort's calibration bands, from the lowest risk to the highest."""
        if not self.latest_cohort:
            return []
        bands = self.latest_cohort.results[0].bands
        if not bands:
            return []
        max_bad_rate = max(max(band.bad_count, band.expected_bad_count) / band.row_count for band in bands)
        rate_per_width_percent = max_bad_rate / 100
        return [
            BandView(
                label=_get_band_label(self.latest_cohort, band),
                band=band,
                expected_width=round(band.expected_bad_count / band.row_count / rate_per_width_percent),
                actual_width=round(band.bad_count / band.row_count / rate_per_width_percent),
            )
            for band in bands
        ]

    @cached_property
    def gini_chart(self) -> Chart | None:
        """The Gini of each cohort, with its 95% confidence interval as a bar.

        The solid steps are the development Gini, and the dashed steps are the Gini expected from the score mix.
        """
        results = {
            evaluated.cohort.period: evaluated.results[0]
            for evaluated in self.evaluated_cohorts
            if evaluated.results[0].gini is not None
        }
        if not results:
            return None
        intervals = {period: _compute_gini_interval(result) for period, result in results.items()}
        plotted_values = [bound for interval in intervals.values() for bound in interval]
        for result in results.values():
            plotted_values += [gini for gini in (result.gini_development, result.gini_expected) if gini is not None]
        y_min = max(min(0.0, *plotted_values), -1)
        y_max = min(max(_MIN_GINI_AXIS_TOP, *plotted_values) + _GINI_AXIS_PADDING, 1)

        latest_period = max(results)
        chart = Chart("gini", min(results).list_periods_through(latest_period), y_min, y_max, format_gini)
        for period, (lower_bound, upper_bound) in intervals.items():
            left = chart.compute_x(period) - _INTERVAL_BAR_WIDTH // 2
            top = chart.compute_y(upper_bound)
            height = chart.compute_y(lower_bound) - top
            chart.rectangles.append(Rectangle(_INTERVAL_BAR_COLOUR, left, top, _INTERVAL_BAR_WIDTH, height))
        chart.plot_series({period: (result.gini or 0, result.gini_status or "") for period, result in results.items()})
        development_ginis = {period: result.gini_development for period, result in results.items()}
        expected_ginis = {period: result.gini_expected for period, result in results.items()}
        chart.solid_lines = chart.build_step_lines(development_ginis)
        chart.dashed_lines = chart.build_step_lines(expected_ginis)
        top_tick = development_ginis[latest_period] or y_max
        chart.add_y_ticks([top_tick, 0, top_tick / 2])
        return chart


def _compute_gini_interval(result: PerformanceResult) -> tuple[float, float]:
    gini = result.gini or 0
    margin = result.gini_margin or 0
    return gini - margin, gini + margin


def _get_band_label(cohort: EvaluatedCohort, band: CalibrationBand) -> str:
    baseline = cohort.frozen_baseline
    assert baseline is not None
    return baseline.variables[baseline.score_variable or ""].bins.labels[band.bin_index]


def format_gini(value: float | None) -> str:
    return "–" if value is None else f"{value:z.2f}"


def describe_performance_without_alerts(
    catalog: MessageCatalog, outcomes: Sequence[OutcomeView], drift_start_period: Period | None
) -> list[str]:
    """State that performance is stable, or why that is not known yet. Return no sentence if an outcome alerts."""
    if not outcomes:
        return []
    latest_cohorts = [outcome.latest_cohort for outcome in outcomes if outcome.latest_cohort]
    if any(evaluated.cohort.status not in (Status.STABLE, Status.INCONCLUSIVE) for evaluated in latest_cohorts):
        return []
    stable_cohort = next((evaluated for evaluated in latest_cohorts if evaluated.cohort.status == Status.STABLE), None)
    if not stable_cohort:
        for evaluated in latest_cohorts:
            if evaluated.results[0].is_gini_withheld:
                return [catalog("gini_withheld", cohort=catalog.format_period(evaluated.cohort.period))]
        return [catalog("lead_too_few_bads" if latest_cohorts else "lead_too_early")]

    if not drift_start_period:
        key = "lead_holds"
    elif stable_cohort.cohort.period >= drift_start_period:
        key = "lead_moved_and_holds"
    else:
        key = "lead_held_before"
    result = stable_cohort.results[0]
    gini = result.gini if result.pooled_gini is None else result.pooled_gini
    cohort_range = _format_cohort_range(catalog, stable_cohort, result)
    return [catalog(key, cohort=cohort_range, now=format_gini(gini), then=format_gini(result.gini_development))]


def describe_performance_alert(catalog: MessageCatalog, alert: Alert, subject: str) -> list[str]:
    evaluated = alert.cohort
    result = alert.performance
    assert evaluated is not None
    assert result is not None
    cohort_name = catalog.format_period(evaluated.cohort.period)
    if not alert.status.is_breach:
        coverage = format_percent(result.coverage or 0)
        return [catalog(f"says_outcome_{alert.status}", name=subject, cohort=cohort_name, coverage=coverage)]

    sentences = []
    for alarm in result.alarms:
        placeholders = _build_alarm_placeholders(catalog, alarm, evaluated, result)
        sentences.append(catalog(f"says_{alarm}", name=subject, cohort=cohort_name, **placeholders))
    if result.pooled_from:
        cohort_range = _format_cohort_range(catalog, evaluated, result)
        gini = format_gini(result.pooled_gini)
        ratio = "–" if result.pooled_ratio is None else f"{result.pooled_ratio:.2f}"
        sentences.append(catalog("says_cohorts_pooled", cohort=cohort_range, now=gini, ratio=ratio))
    changed_iv = next((iv for iv in evaluated.cohort.information_values if iv.change_kind), None)
    if changed_iv and result.segment is None:
        placeholders = {"then": f"{changed_iv.iv_development:.2f}", "now": f"{changed_iv.iv:.2f}"}
        sentences.append(catalog(f"says_{changed_iv.change_kind}", name=changed_iv.variable, **placeholders))
    return sentences


def _build_alarm_placeholders(
    catalog: MessageCatalog, alarm: str, cohort: EvaluatedCohort, result: PerformanceResult
) -> dict[str, str]:
    if alarm in ("gini", "mix"):
        return {
            "now": format_gini(result.gini),
            "then": format_gini(result.gini_development),
            "expected": format_gini(result.gini_expected),
        }
    worst_band = find_worst_band(result.bands) if alarm == "band" else None
    if worst_band:
        rates = _build_bad_rate_placeholders(worst_band.bad_count, worst_band.expected_bad_count, worst_band.row_count)
        return {"band": catalog.format_interval(_get_band_label(cohort, worst_band)), **rates}
    return _build_bad_rate_placeholders(result.bad_count or 0, result.expected_bad_count or 0, result.row_count or 1)


def _build_bad_rate_placeholders(bad_count: int, expected_bad_count: float, row_count: int) -> dict[str, str]:
    return {"now": format_percent(bad_count / row_count), "expected": format_percent(expected_bad_count / row_count)}


def _format_cohort_range(catalog: MessageCatalog, evaluated: EvaluatedCohort, result: PerformanceResult) -> str:
    """Format the cohort's period, or the range of periods if `result` pools several cohorts."""
    return catalog.format_period_range(result.pooled_from or evaluated.cohort.period, evaluated.cohort.period)
