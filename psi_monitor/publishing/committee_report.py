"""Writes the committee report: one HTML or PDF document for a range of periods."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from psi_monitor.domain.periods import FREQUENCIES, Period
from psi_monitor.domain.status import Status
from psi_monitor.errors import ConfigError
from psi_monitor.history.store import HistoryStore
from psi_monitor.publishing.views import list_portfolio_models
from psi_monitor.records.reports import TREND_PERIOD_COUNT
from psi_monitor.records.runs import Run, get_reported_revision
from psi_monitor.reporting.notes import render_notes
from psi_monitor.reporting.rendering import TemplateRenderer
from psi_monitor.reporting.view_models.committee import CommitteeModelView, CommitteeReport, render_pdf
from psi_monitor.reporting.view_models.model import ModelView, sort_views_by_severity
from psi_monitor.runtime.atomic_writes import write_atomically
from psi_monitor.workspace import Workspace

_FileFormat = Literal["html", "pdf"]
_StatusesByPeriod = Mapping[Period, Mapping[str, Status]]


def write_committee_report(
    workspace: Workspace,
    renderer: TemplateRenderer,
    first_period: Period,
    last_period: Period | None,
    model_names: Sequence[str],
    output_path: Path | None,
    notes_path: Path | None = None,
    file_format: _FileFormat | None = None,
) -> Path:
    """Write the report, and return its path.

    An empty `model_names` selects every model. `last_period` defaults to the latest stored period, and `file_format`
    to the suffix of `output_path`.
    """
    config = workspace.config
    file_format = _resolve_file_format(file_format, output_path)
    commentary = render_notes(notes_path) if notes_path else None
    with workspace.begin_read() as store:
        workspace.validate_model_names(store, model_names)
        statuses_by_period = store.reports.load_statuses_by_period()
        last_period = last_period or _find_default_last_period(first_period, statuses_by_period)
        models = _build_portfolio_views(workspace, store, first_period, last_period, statuses_by_period)
    if model_names:
        models = [model for model in models if model.view.name in model_names]
    if not any(model.view.period_report.run for model in models):
        raise ConfigError("report.no_results_in_range", first_period=first_period, last_period=last_period)

    names_by_severity = [view.name for view in sort_views_by_severity([model.view for model in models])]
    models.sort(key=lambda model: names_by_severity.index(model.view.name))
    report = CommitteeReport(first_period, last_period, models, workspace.get_current_date(), commentary)
    html = renderer.render_template("pack.html.j2", period=last_period, report=report, links=report.links)
    if output_path is None:
        output_path = config.resolve_path(config.reports) / f"pack-{first_period}-{last_period}.{file_format}"
    output_path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(output_path, render_pdf(html) if file_format == "pdf" else html.encode())
    return output_path


def _resolve_file_format(requested_format: _FileFormat | None, output_path: Path | None) -> _FileFormat:
    suffix = output_path.suffix.lower() if output_path else ""
    if not requested_format:
        return "pdf" if suffix == ".pdf" else "html"
    if output_path and suffix in (".pdf", ".html") and suffix != f".{requested_format}":
        raise ConfigError(
            "report.format_conflicts_with_suffix", file_name=output_path.name, file_format=requested_format
        )
    return requested_format


def _find_default_last_period(first_period: Period, statuses_by_period: _StatusesByPeriod) -> Period:
    """Return the latest stored period with the frequency of `first_period`, or `first_period` if that is later."""
    stored_periods = [period for period in statuses_by_period if period.frequency is first_period.frequency]
    return max([first_period, *stored_periods], key=lambda period: period.exclusive_end)


def _build_portfolio_views(
    workspace: Workspace,
    store: HistoryStore,
    first_period: Period,
    last_period: Period,
    statuses_by_period: _StatusesByPeriod,
) -> list[CommitteeModelView]:
    """Build the views of the models of every frequency. An open period is included only if it has results."""
    model_views = []
    for frequency in FREQUENCIES.values():
        last_complete_period = workspace.get_last_complete_period(frequency)
        periods = [
            period
            for period in frequency.parse_period_range(first_period, last_period)
            if period <= last_complete_period or period in statuses_by_period
        ]
        if periods:
            model_views += _build_model_views(workspace, store, periods, statuses_by_period)
    return model_views


def _build_model_views(
    workspace: Workspace, store: HistoryStore, periods: list[Period], statuses_by_period: _StatusesByPeriod
) -> list[CommitteeModelView]:
    """Build each model's view as of its last run in `periods`. Include the models that were expected but not run."""
    current_date = workspace.get_current_date()
    last_run_period_by_model = {name: period for period in periods for name in statuses_by_period.get(period, ())}
    expected_models = list_portfolio_models(workspace, store, periods[-1])
    trend_period_count = max(len(periods), TREND_PERIOD_COUNT)
    model_views = []
    for model_name in dict.fromkeys([*last_run_period_by_model, *expected_models]):
        changes = [
            change
            for change in store.inventory.list_changes(model_name)
            if periods[0].first_day < change.period.exclusive_end <= periods[-1].exclusive_end
        ]
        last_run_period = last_run_period_by_model.get(model_name, periods[-1])
        report = store.reports.load_model_period_report(model_name, last_run_period, trend_period_count)
        is_run_expected = model_name in expected_models and not any(change.is_model_removal for change in changes)
        if not (report.period_summaries or is_run_expected):
            continue
        stored_periods = [period for period in periods if period in report.period_summaries]
        restated_runs = _list_restated_runs(store, model_name, stored_periods)
        new_baselines = [
            baseline
            for baseline in store.baselines.list_baselines(model_name)
            if baseline.first_period in periods and not baseline.amendment and baseline.version > 1
        ]
        view = ModelView(report, current_date)
        model_views.append(CommitteeModelView(view, periods, changes, restated_runs, new_baselines, is_run_expected))
    return model_views


def _list_restated_runs(store: HistoryStore, model_name: str, periods: Sequence[Period]) -> list[tuple[Run, Run]]:
    """Return the reported and the latest revision of each of `periods` that was restated."""
    restated_runs = []
    for period in periods:
        revisions = store.runs.list_revisions(model_name, period)
        reported_run = get_reported_revision(revisions)
        if reported_run is not revisions[-1]:
            restated_runs.append((reported_run, revisions[-1]))
    return restated_runs
