"""Writes the site from the history: the pages of a period, the index pages, and stale pages."""

import logging
from collections.abc import Collection
from pathlib import Path

from psi_monitor.domain.periods import Period
from psi_monitor.errors import ErrorMessage
from psi_monitor.history.store import HistoryStore
from psi_monitor.publishing.context import PublishingContext
from psi_monitor.publishing.views import build_period_views
from psi_monitor.reporting.pages import SiteWriter
from psi_monitor.reporting.view_models.model import ModelView, sort_views_by_severity
from psi_monitor.runtime.durations import log_duration

_logger = logging.getLogger(__name__)


class SitePublisher:
    """The publisher of the site in `output_directory`, by default the configured one.

    To write a range of periods, set `last_period` to the end of the range. The index pages are then written only
    once, with that period.
    `page_paths` has the portfolio page of each period written so far.
    """

    def __init__(
        self, context: PublishingContext, output_directory: Path | None = None, last_period: Period | None = None
    ) -> None:
        self.context = context
        self.page_paths: dict[Period, Path] = {}
        self._workspace = context.workspace
        config = context.workspace.config
        self._output_directory = output_directory or config.resolve_path(config.reports)
        self._last_period = last_period
        self._site_writer: SiteWriter | None = None

    def write_period(self, period: Period, model_names: Collection[str] | None) -> list[ModelView]:
        """Load the period's views, and write the pages for `model_names`, or for every model if it is None."""
        with self._workspace.begin_read() as store:
            views = build_period_views(self._workspace, store, period)
            if model_names is None:
                model_names = [view.name for view in views]
            self.write_pages(store, period, views, model_names)
        return views

    def write_pages(
        self, store: HistoryStore, period: Period, views: list[ModelView], changed_models: Collection[str]
    ) -> None:
        """Write the pages of `views`. The page of a model outside `changed_models` is written only if it is stale."""
        if not views:
            return
        if self._site_writer is None or period not in self._site_writer.statuses_by_period:
            self._site_writer = SiteWriter(
                self._output_directory,
                store.reports.load_statuses_by_period(),
                store.reports.count_records(),
                lambda: self.context.renderer,
                self.context.builtin_catalog,
                self.context.problems,
            )
        site_writer = self._site_writer
        try:
            if period in site_writer.statuses_by_period:
                with log_duration(_logger, "pages", period=period):
                    self.page_paths[period] = site_writer.write_period_pages(views, period, changed_models)
            # The index shows the status of every period, so it is rewritten after any period changes. For a range of
            # periods, it is written once, after `_last_period`.
            if not self._last_period or period == self._last_period:
                view_groups = [
                    views if latest_period == period else build_period_views(self._workspace, store, latest_period)
                    for latest_period in site_writer.latest_periods
                ]
                if index_views := self._select_index_views(view_groups):
                    with log_duration(_logger, "index", period=period):
                        site_writer.write_index_pages(index_views)
        except OSError as error:
            self.context.problems.append(ErrorMessage("report.write_failed", path=error.filename, cause=error.strerror))

    def rewrite_stale_pages(self) -> None:
        """Write the periods whose pages are missing, older than their results, or in another language or design."""
        site_writer = self._site_writer
        if site_writer is None:
            return
        stale_periods = [period for period in site_writer.statuses_by_period if site_writer.is_stale(period)]
        for completed_count, period in enumerate(stale_periods, start=1):
            try:
                self.write_period(period, model_names=None)
            except (ValueError, TypeError, LookupError) as error:
                problem = ErrorMessage("report.stale_pages_failed", period=period, error_type=type(error).__name__)
                self.context.problems.append(problem)
            self._workspace.report_progress(f"pages of {period}", completed_count, len(stale_periods))

    def _select_index_views(self, view_groups: list[list[ModelView]]) -> list[ModelView]:
        """Merge `view_groups` into one list, most severe first.

        Each group has the views of one frequency's latest period, and the most recent group is last. A view from an
        older group is included only if its model is still configured, and has alerts or is active in the view's period.
        """
        if not view_groups:
            return []
        *older_groups, latest_views = view_groups
        configured_models = {model.name: model for model in self._workspace.config.models}
        older_views = []
        for views in older_groups:
            for view in views:
                model = configured_models.get(view.name)
                if model and (view.alerts or model.is_active_in(view.period)):
                    older_views.append(view)
        return sort_views_by_severity([*older_views, *latest_views])
