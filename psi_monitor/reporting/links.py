"""Builds relative URLs and element ids for models, segments, variables and periods."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

from psi_monitor.domain.periods import Period
from psi_monitor.domain.segments import Segment
from psi_monitor.domain.status import Status
from psi_monitor.reporting.names import get_page_path, slugify_name
from psi_monitor.reporting.view_models.model import ModelView


@lru_cache(maxsize=65_536)
def build_anchor(segment: Segment | None = None, variable: str | None = None) -> str:
    parts = []
    if segment:
        parts.append(f"s-{slugify_name(segment)}")
    if variable:
        parts.append(f"v-{slugify_name(variable)}")
    return "--".join(parts)


@dataclass(frozen=True)
class SiteLinks:
    """Links between the site's pages. `root_path` is the relative path from this page to the reports directory."""

    root_path: str

    def get_element_id(self, _model: ModelView, segment: Segment | None = None, variable: str | None = None) -> str:
        return build_anchor(segment, variable)

    def get_url(
        self,
        model: ModelView,
        segment: Segment | None = None,
        variable: str | None = None,
        period: Period | None = None,
    ) -> str | None:
        """Return the URL in `period`, by default the model's own, or None if there is no page to link to."""
        period = period or model.period
        summary = model.period_report.period_summaries.get(period)
        if not summary or (summary.status == Status.RETIRED and period != model.period):
            return None
        page_url = self.root_path + get_page_path(period, model.name)
        anchor = build_anchor(segment, variable)
        return f"{page_url}#{anchor}" if anchor else page_url

    def get_replaced_model_url(self, model: ModelView) -> str | None:
        last_period = model.period_report.predecessor_last_period
        if not last_period or not model.replaced_model_name:
            return None
        return self.root_path + get_page_path(last_period, model.replaced_model_name)


@dataclass(frozen=True)
class SingleFileLinks:
    """Links within a self-contained file. `targets` has the (model, segment, variable) of each section in it."""

    targets: Collection[tuple[str, str | None, str | None]] = ()

    def get_element_id(self, model: ModelView, segment: Segment | None = None, variable: str | None = None) -> str:
        return f"m-{slugify_name(model.name)}--{build_anchor(segment, variable)}"

    def get_url(
        self,
        model: ModelView,
        segment: Segment | None = None,
        variable: str | None = None,
        period: Period | None = None,
    ) -> str | None:
        """Return the URL fragment of a section, or None if the file does not contain it."""
        if period not in (None, model.period) or (model.name, segment, variable) not in self.targets:
            return None
        return f"#{self.get_element_id(model, segment, variable)}"

    def get_replaced_model_url(self, _model: ModelView) -> None:
        return None
