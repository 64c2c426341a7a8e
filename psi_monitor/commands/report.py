"""Rewrites the pages of a stored period, or writes the committee report for a range of periods."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from psi_monitor.domain.periods import Period
from psi_monitor.errors import ConfigError, MonitorError, join_lines
from psi_monitor.publishing.committee_report import write_committee_report
from psi_monitor.publishing.context import PublishingContext
from psi_monitor.publishing.messages import write_email_preview
from psi_monitor.publishing.site import SitePublisher
from psi_monitor.workspace import Workspace


@dataclass(frozen=True)
class ReportOptions:
    """The options of `report`.

    Setting `first_period` selects the committee report. `last_period`, `file_format`, `notes_path` and `output_path`
    apply only to that report.
    """

    model_names: Sequence[str]
    period: Period | None
    email_preview_path: Path | None
    first_period: Period | None
    last_period: Period | None
    file_format: Literal["html", "pdf"] | None
    notes_path: Path | None
    output_path: Path | None


def write_report(workspace: Workspace, options: ReportOptions) -> Path:
    """Return the path of the committee report or of the period's portfolio page."""
    if not options.first_period:
        if options.last_period or options.file_format or options.notes_path or options.output_path:
            raise ConfigError("report.committee_options_require_from")
        return _rewrite_pages(workspace, options.period, options.model_names, options.email_preview_path)
    if options.period or options.email_preview_path:
        raise ConfigError("report.page_options_conflict_with_from")
    return write_committee_report(
        workspace,
        PublishingContext(workspace).renderer,
        first_period=options.first_period,
        last_period=options.last_period,
        model_names=options.model_names,
        output_path=options.output_path,
        notes_path=options.notes_path,
        file_format=options.file_format,
    )


def _rewrite_pages(
    workspace: Workspace, period: Period | None, model_names: Sequence[str], email_preview_path: Path | None
) -> Path:
    """Rewrite the pages of `period`, or by default of the latest stored period of each frequency.

    Return the path of the portfolio page of the last rewritten period.
    """
    with workspace.begin_read() as store:
        workspace.validate_model_names(store, model_names)
        stored_periods = store.inventory.list_periods()
    latest_period_by_frequency = {stored_period.frequency: stored_period for stored_period in stored_periods}
    requested_periods = [period] if period else list(latest_period_by_frequency.values())
    periods = [stored_period for stored_period in stored_periods if stored_period in requested_periods]
    if period and not periods:
        raise ConfigError("report.no_results_for_period", period=period)
    if not periods:
        raise ConfigError("report.no_results")

    last_period = periods[-1]
    context = PublishingContext(workspace)
    site = SitePublisher(context, last_period=last_period)
    for page_period in periods:
        views = site.write_period(page_period, model_names or None)
    site.rewrite_stale_pages()
    if email_preview_path:
        email_preview_path.parent.mkdir(parents=True, exist_ok=True)
        selected_views = [view for view in views if not model_names or view.name in model_names]
        write_email_preview(context, last_period, selected_views, email_preview_path)
    if context.problems:
        raise MonitorError(join_lines(*dict.fromkeys(context.problems)))
    if last_period not in site.page_paths:
        raise MonitorError("report.no_monitored_models", period=last_period)
    return site.page_paths[last_period]
