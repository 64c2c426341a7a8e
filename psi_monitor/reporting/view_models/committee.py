"""The view models of the committee report, which covers a range of periods, and its conversion to PDF."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple

from markupsafe import Markup

from psi_monitor.alerts.acknowledgements import AcknowledgementState, get_acknowledgement_states
from psi_monitor.alerts.alert import Alert
from psi_monitor.alerts.timeline import get_alert_statuses
from psi_monitor.domain.periods import Period
from psi_monitor.domain.segments import Segment
from psi_monitor.domain.status import Status, get_worst_status
from psi_monitor.errors import ConfigError
from psi_monitor.records.baselines import BaselineRecord
from psi_monitor.records.changes import ConfigChange
from psi_monitor.records.cohorts import EvaluatedCohort
from psi_monitor.records.runs import Run
from psi_monitor.reporting.charts import Chart
from psi_monitor.reporting.links import SingleFileLinks
from psi_monitor.reporting.text.catalog import MessageCatalog
from psi_monitor.reporting.text.effective_settings import format_schedule_entry
from psi_monitor.reporting.text.footnotes import format_change_note
from psi_monitor.reporting.text.summaries import SummaryBuilder
from psi_monitor.reporting.view_models.model import HeatMapCell, ModelView

_MAX_HEAT_MAP_COLUMNS = 13
_MAX_LISTED_ALERTS = 2
_MAX_CHARTS_PER_MODEL = 2
_MAX_CHART_CANDIDATES = 4


class AlertEpisode(NamedTuple):
    """Consecutive periods in which one subject alerted.

    `cleared_period` is the first stored period after the episode, or None if the episode is still open.
    """

    segment: Segment | None
    variable: str | None
    raised_period: Period
    worst_status: Status
    cleared_period: Period | None


@dataclass(frozen=True)
class CommitteeModelView:
    """One model over `periods`, the report's range.

    `view` shows the model's last period in the range. `restated_runs` pairs each restated period's originally
    reported revision with its latest. `is_run_expected` is true if the model was due to run in the range's last period.
    """

    view: ModelView
    periods: list[Period]
    changes: list[ConfigChange]
    restated_runs: list[tuple[Run, Run]]
    baselines: list[BaselineRecord]
    is_run_expected: bool

    @cached_property
    def heat_map_cells(self) -> list[HeatMapCell]:
        cells = self.view.build_heat_map_cells(self.periods)
        if not self.is_run_expected:
            return cells
        return [cell._replace(status=Status.NOT_RUN) if cell.period > self.view.period else cell for cell in cells]

    @property
    def removal_change(self) -> ConfigChange | None:
        return next((change for change in self.changes if change.is_model_removal), None)

    @property
    def alerting_period_count(self) -> int:
        return sum(cell.status.is_alerting for cell in self.heat_map_cells)

    @property
    def expected_period_count(self) -> int:
        return sum(cell.status not in (Status.ABSENT, Status.RETIRED) for cell in self.heat_map_cells)

    @property
    def skipped_period_count(self) -> int:
        return sum(cell.status == Status.NOT_RUN for cell in self.heat_map_cells)

    @cached_property
    def alert_episodes(self) -> list[AlertEpisode]:
        """The episodes that were open or cleared within the range: open ones first, then by descending severity."""
        episodes = self._find_episodes(None, None)
        for segment, variable in self.view.period_report.alert_history:
            episodes += self._find_episodes(segment, variable)
        return sorted(
            episodes,
            key=lambda episode: (
                bool(episode.cleared_period),
                -episode.worst_status.severity,
                bool(episode.segment),
                episode.raised_period,
            ),
        )

    def _find_episodes(self, segment: Segment | None, variable: str | None) -> list[AlertEpisode]:
        """Find the episodes of `variable` in `segment`.

        A segment's episode is kept only if its status was worse than the overall population's in at least one period.
        """
        report = self.view.period_report
        overall_statuses = get_alert_statuses(report, None, variable)
        statuses = get_alert_statuses(report, segment, variable)
        if segment:
            statuses = {period: status for period, status in statuses.items() if status.is_breach}
        next_period_by_period = dict(pairwise(report.period_summaries))

        episodes = []
        for is_alerting, group in groupby(report.period_summaries, lambda period: period in statuses):
            if not is_alerting:
                continue
            periods = list(group)
            cleared_period = next_period_by_period.get(periods[-1])
            if cleared_period and cleared_period < self.periods[0]:
                continue
            is_worse_than_overall = any(
                statuses[period].severity > overall_statuses.get(period, Status.STABLE).severity for period in periods
            )
            if segment and not is_worse_than_overall:
                continue
            worst_status = get_worst_status(*(statuses[period] for period in periods))
            episodes.append(AlertEpisode(segment, variable, periods[0], worst_status, cleared_period))
        return episodes

    def is_clearance_confirmed(self, episode: AlertEpisode) -> bool:
        """Return False if `episode` ended only because the next period's result was inconclusive or absent."""
        report = self.view.period_report
        period = episode.cleared_period
        if period is None or episode.variable is None:
            return True
        if points := report.trends.get(episode.variable):
            return period in points and points[period].status != Status.INCONCLUSIVE
        return report.period_summaries[period].performance_status not in (None, Status.INCONCLUSIVE)

    @cached_property
    def acknowledgement_states(self) -> list[AcknowledgementState]:
        return get_acknowledgement_states(self.view.period_report, self.view.today, self.periods[0])

    @cached_property
    def unacknowledged_alerts(self) -> list[Alert]:
        """The reportable alerts that have neither an open action nor a waiver."""
        if self.removal_change:
            return []
        open_actions = [state.acknowledgement for state in self.acknowledgement_states if state.is_open]

        def has_open_action(alert: Alert) -> bool:
            return any(action.applies_to(alert.segment, alert.variable) for action in open_actions)

        return [
            alert
            for alert in self.view.alerts
            if alert.is_reportable and not alert.waiver and not has_open_action(alert)
        ]

    @property
    def cohorts(self) -> Iterator[EvaluatedCohort]:
        """The cohorts that were last evaluated within the range."""
        for outcome in self.view.outcomes:
            for evaluated_cohort in outcome.evaluated_cohorts:
                if evaluated_cohort.cohort.evaluated_in >= self.periods[0]:
                    yield evaluated_cohort

    @property
    def charts(self) -> list[tuple[Segment | None, str, Chart]]:
        """Up to `_MAX_CHARTS_PER_MODEL` (segment, name, chart) tuples.

        The trend charts are for the most severe alerts, followed by `select_top_results`. If any outcome has a Gini
        chart, the first such chart is the last item.
        """
        view = self.view
        results = [alert.result for alert in view.alerts if alert.result]
        results += view.select_top_results(_MAX_CHARTS_PER_MODEL)
        charts_by_subject = {}
        for result in results[:_MAX_CHART_CANDIDATES]:
            if chart := view.build_result_chart(result):
                charts_by_subject[result.segment, result.variable] = chart
        trend_charts = [(segment, variable, chart) for (segment, variable), chart in charts_by_subject.items()]
        for outcome in view.outcomes:
            if outcome.gini_chart:
                return [*trend_charts[: _MAX_CHARTS_PER_MODEL - 1], (None, outcome.name, outcome.gini_chart)]
        return trend_charts[:_MAX_CHARTS_PER_MODEL]

    def format_inventory_notes(self, catalog: MessageCatalog) -> list[tuple[Period, str]]:
        """List the range's configuration changes, first run, new baselines and threshold changes, by period."""
        view = self.view
        notes = [(change.period, format_change_note(catalog, change)) for change in self.changes]

        def add_approval(period: Period, description: str, approver: str | None, reason: str | None) -> None:
            approval = catalog("approval", approver=approver, reason=reason)
            notes.append((period, catalog.format_list([description, approval])))

        first_run_period = min(view.period_report.period_summaries, default=None)
        if first_run_period and first_run_period >= self.periods[0]:
            key = "first_monitored_for" if view.replaced_model_name else "first_monitored"
            notes.append((first_run_period, catalog(key, name=view.replaced_model_name)))
        for baseline in self.baselines:
            description = catalog("baseline", version=baseline.version)
            add_approval(baseline.first_period, description, baseline.approved_by, baseline.reason)
        for entry in view.period_report.threshold_entries:
            if entry.first_period < self.periods[0]:
                continue
            description = format_schedule_entry(catalog, view, entry)
            if entry.variable:
                description = catalog.format_list([entry.variable, description])
            add_approval(entry.first_period, description, entry.approved_by, entry.reason)
        return sorted(notes)


@dataclass(frozen=True)
class CommitteeReport:
    first_period: Period
    last_period: Period
    models: list[CommitteeModelView]
    creation_date: date
    commentary: Markup | None

    @property
    def links(self) -> SingleFileLinks:
        return SingleFileLinks({(model.view.name, None, None) for model in self.models})

    @property
    def status_counts(self) -> Counter[str]:
        return Counter(
            model.removal_change.kind if model.removal_change else model.heat_map_cells[-1].status
            for model in self.models
        )

    def format_unacknowledged_alerts(self, summary_builder: SummaryBuilder) -> str:
        """List the models that have unacknowledged alerts, each with the subjects of the most severe ones."""
        catalog = summary_builder.catalog
        descriptions = []
        for model in self.models:
            alerts = model.unacknowledged_alerts
            if not alerts:
                continue
            subjects = [_format_alert_subject(summary_builder, alert) for alert in alerts[:_MAX_LISTED_ALERTS]]
            if len(alerts) > _MAX_LISTED_ALERTS:
                subjects.append("…")
            descriptions.append(model.view.name + catalog("named_values", values=catalog.format_list(subjects)))
        return catalog.format_list(descriptions)

    @property
    def heat_maps(self) -> Iterator[tuple[list[Period], list[tuple[ModelView, list[HeatMapCell]]]]]:
        """The periods and rows of each frequency's heat map, split to fit the width of a page."""
        periods_by_first_period = {model.periods[0]: model.periods for model in self.models}
        for periods in periods_by_first_period.values():
            models = [model for model in self.models if model.periods == periods]
            for start in range(0, len(periods), _MAX_HEAT_MAP_COLUMNS):
                columns = slice(start, start + _MAX_HEAT_MAP_COLUMNS)
                yield periods[columns], [(model.view, model.heat_map_cells[columns]) for model in models]


def _format_alert_subject(summary_builder: SummaryBuilder, alert: Alert) -> str:
    if alert.variable is None and alert.alarms:
        return summary_builder.catalog.format_alarms(alert.alarms)
    return summary_builder.format_subject(alert.segment, alert.variable)


def render_pdf(html: str) -> bytes:
    try:
        from weasyprint import HTML, URLFetcher
    except ImportError, OSError:
        raise ConfigError("report.pdf_library_missing") from None
    return bytes(HTML(string=html, url_fetcher=URLFetcher(allowed_protocols={"data"})).write_pdf())
