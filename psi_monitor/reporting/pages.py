"""Writes the static site: each period's portfolio, model and single-file pages, and the two index pages."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from psi_monitor.domain.periods import Period
from psi_monitor.domain.status import Status
from psi_monitor.errors import MonitorError
from psi_monitor.reporting.fallback import build_fallback_page
from psi_monitor.reporting.links import SingleFileLinks, SiteLinks
from psi_monitor.reporting.names import get_page_path
from psi_monitor.reporting.rendering import TemplateRenderer
from psi_monitor.reporting.text.catalog import MessageCatalog
from psi_monitor.reporting.view_models.model import ModelView
from psi_monitor.runtime.atomic_writes import write_atomically

# With more models than this, the single-file report details only the alerting ones.
_MAX_MODELS_FOR_FULL_DETAIL = 10
# If the report details more models than this, each model gets `_REDUCED_CHART_COUNT` charts.
_MAX_MODELS_FOR_FULL_CHARTS = 20
_FULL_CHART_COUNT = 6
_REDUCED_CHART_COUNT = 3
_NAVIGATION_PATTERN = re.compile(r'<nav class="periods">.*?</nav>', re.DOTALL)


class PeriodLink(NamedTuple):
    period: Period
    url: str


def build_portfolio_context(views: list[ModelView], period: Period) -> dict[str, Any]:
    """Build the template variables of the portfolio overview, which has one heat map for each frequency."""
    views_by_period = defaultdict(list)
    for view in views:
        views_by_period[view.period].append(view)
    heat_maps = []
    for last_period, period_views in sorted(views_by_period.items(), key=lambda item: item[0].frequency.name):
        first_period = min(view.periods[0] for view in period_views)
        heat_maps.append((first_period.list_periods_through(last_period), period_views))
    return {
        "period": period,
        "models": views,
        "heat_maps": heat_maps,
        "status_counts": Counter(view.status for view in views),
    }


def build_report_context(views: list[ModelView], period: Period) -> dict[str, Any]:
    """Build the template variables of the single-file report."""
    detailed_views = [view for view in views if view.period_report.run]
    if len(views) > _MAX_MODELS_FOR_FULL_DETAIL:
        detailed_views = [view for view in detailed_views if view.alerts]
    chart_count = _FULL_CHART_COUNT if len(detailed_views) <= _MAX_MODELS_FOR_FULL_CHARTS else _REDUCED_CHART_COUNT
    charted_results = {view.name: view.select_top_results(chart_count) for view in detailed_views}

    link_targets: set[tuple[str, str | None, str | None]] = set()
    for view in detailed_views:
        link_targets.add((view.name, None, None))
        link_targets.update((view.name, result.segment, result.variable) for result in charted_results[view.name])
        link_targets.update((view.name, None, outcome.name) for outcome in view.outcomes)
    return {
        "detailed_models": detailed_views,
        "charted_results": charted_results,
        "links": SingleFileLinks(link_targets),
        **build_portfolio_context(views, period),
    }


class SiteWriter:
    """The writer of the pages under `directory`.

    `statuses_by_period` has each stored period's status by model, and `record_counts` has the number of stored
    records by model and period. A page that fails to render is replaced by a plain list of statuses, formatted with
    `fallback_catalog`, and the error is appended to `render_errors`.

    In every method, `model=None` selects the portfolio page.
    """

    def __init__(
        self,
        directory: Path,
        statuses_by_period: Mapping[Period, Mapping[str, Status]],
        record_counts: Mapping[str, Mapping[Period, int]],
        get_renderer: Callable[[], TemplateRenderer],
        fallback_catalog: MessageCatalog,
        render_errors: list[str],
    ) -> None:
        self.directory = directory
        self.statuses_by_period = statuses_by_period
        self._record_counts = record_counts
        self._get_renderer = get_renderer
        self._fallback_catalog = fallback_catalog
        self._render_errors = render_errors

    @cached_property
    def _template_fingerprint(self) -> str:
        with suppress(MonitorError):
            return self._get_renderer().fingerprint
        return "failing templates"

    def _build_stamp(self, period: Period, model: str | None) -> str:
        """Return the comment that ends a page. It identifies the language, the templates and the records shown."""
        models = [model] if model else self.statuses_by_period[period]
        record_count = 0
        for name in models:
            counts_by_period = self._record_counts.get(name, {})
            record_count += sum(count for stored_period, count in counts_by_period.items() if stored_period <= period)
        return f"<!-- {self._template_fingerprint} {record_count} -->\n"

    @property
    def latest_periods(self) -> list[Period]:
        """The latest stored period of each frequency."""
        latest_by_frequency = {period.frequency: period for period in self.statuses_by_period}
        return sorted(latest_by_frequency.values(), key=lambda period: period.sort_key)

    def is_stale(self, period: Period, model: str | None = None) -> bool:
        """Return whether the page is missing or has an outdated stamp.

        The portfolio page is written last, so its stamp also shows that the period's other pages were written.
        """
        stamp = self._build_stamp(period, model).encode()
        try:
            with (self.directory / get_page_path(period, model)).open("rb") as page:
                page.seek(-len(stamp), os.SEEK_END)
                return page.read() != stamp
        except OSError:
            return True

    def write_period_pages(self, views: list[ModelView], period: Period, changed_models: Collection[str]) -> Path:
        """Write the pages of `period`, and return the path of its portfolio page.

        The page of a model that is not in `changed_models` is written only if it is stale.
        """
        period_directory = self.directory / period
        was_portfolio_stale = self.is_stale(period)
        (period_directory / "models").mkdir(parents=True, exist_ok=True)
        for view in views:
            if view.period_report.run:
                self._write_model_page(view, period, force=view.name in changed_models)
        self._write_page(period_directory / "report.html", views, "report.html.j2", build_report_context(views, period))
        if was_portfolio_stale:
            self._update_adjacent_navigation(period, None)

        portfolio_path = period_directory / "index.html"
        context = self._build_navigation_context(period, None) | build_portfolio_context(views, period)
        self._write_page(portfolio_path, views, "portfolio.html.j2", context, stamp=self._build_stamp(period, None))
        return portfolio_path

    def _write_model_page(self, view: ModelView, period: Period, *, force: bool) -> None:
        path = self.directory / get_page_path(period, view.name)
        is_new_page = not path.exists()
        if force or self.is_stale(period, view.name):
            context = self._build_navigation_context(period, view.name) | {"period": period, "model": view}
            self._write_page(path, [view], "model.html.j2", context, stamp=self._build_stamp(period, view.name))
        if is_new_page:
            self._update_adjacent_navigation(period, view.name)

    def write_index_pages(self, views: list[ModelView]) -> None:
        """Write the home page and the list of periods. `views` cover the latest period of every frequency."""
        periods = [view.period for view in views]
        title_period = max(periods, key=lambda period: (period.frequency.name == "month", period.sort_key))
        context = self._build_navigation_context(title_period, None, root_path="")
        context |= build_portfolio_context(views, title_period)
        self._write_page(self.directory / "index.html", views, "portfolio.html.j2", context)

        rows_by_frequency = defaultdict(list)
        for period, status_by_model in reversed(list(self.statuses_by_period.items())):
            statuses_by_severity = sorted(status_by_model.items(), key=lambda item: (-item[1].severity, item[0]))
            status_counts = Counter(status for _, status in statuses_by_severity)
            alerting_model_links = [
                (model, get_page_path(period, model))
                for model, status in statuses_by_severity
                if status.severity >= Status.WATCH.severity
            ]
            rows_by_frequency[period.frequency.name].append((period, status_counts, alerting_model_links))
        context = {"period": title_period, "rows_by_frequency": dict(sorted(rows_by_frequency.items()))}
        self._write_page(self.directory / "months.html", views, "months.html.j2", context)

    def _find_adjacent_periods(self, period: Period, model: str | None) -> tuple[Period | None, Period | None]:
        """Return the previous and the next stored period of the same frequency that have a page for `model`."""
        candidates = [
            candidate
            for candidate, status_by_model in self.statuses_by_period.items()
            if candidate.frequency is period.frequency and (not model or model in status_by_model)
        ]
        previous_period = max((candidate for candidate in candidates if candidate < period), default=None)
        next_period = min((candidate for candidate in candidates if candidate > period), default=None)
        return previous_period, next_period

    def _build_navigation_context(
        self, period: Period, model: str | None, root_path: str | None = None
    ) -> dict[str, Any]:
        if root_path is None:
            root_path = "../../" if model else "../"

        def build_link(target: Period | None) -> PeriodLink | None:
            return PeriodLink(target, root_path + get_page_path(target, model)) if target else None

        previous_period, next_period = self._find_adjacent_periods(period, model)
        return {
            "root_path": root_path,
            "links": SiteLinks(root_path),
            "previous_link": build_link(previous_period),
            "next_link": build_link(next_period),
            "is_model_page": bool(model),
        }

    def _update_adjacent_navigation(self, period: Period, model: str | None) -> None:
        """Replace the navigation bar in the adjacent periods' pages, which is much faster than rendering them again."""
        for adjacent_period in filter(None, self._find_adjacent_periods(period, model)):
            path = self.directory / get_page_path(adjacent_period, model)
            if not path.exists():
                continue
            # Ignore a render error. The page of `period` includes the same template, so its rendering reports it.
            with suppress(MonitorError):
                context = self._build_navigation_context(adjacent_period, model) | {"period": adjacent_period}
                navigation_html = self._get_renderer().render_template("navigation.html.j2", **context).strip()
                page = path.read_bytes().decode()
                if navigation_html not in page:
                    # Escape backslashes, which `sub` would interpret as group references.
                    replacement = navigation_html.replace("\\", "\\\\")
                    write_atomically(path, _NAVIGATION_PATTERN.sub(replacement, page, count=1).encode())

    def _write_page(
        self, path: Path, views: list[ModelView], template: str, context: Mapping[str, Any], *, stamp: str = ""
    ) -> None:
        """Render `template` to `path`, or write the statuses of `views` if rendering fails."""
        try:
            page = self._get_renderer().render_template(template, **context)
        except MonitorError as error:
            self._render_errors.append(error.message)
            page = build_fallback_page(self._fallback_catalog, context["period"], views)
        write_atomically(path, (page + stamp).encode())
