"""Measures the selected periods, then publishes them. Airflow runs the two steps as separate tasks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from psi_monitor.baselines.versioning import Approval
from psi_monitor.errors import ConfigError, ErrorMessage, MonitorError, add_context
from psi_monitor.monitoring.config_changes import record_model_removals
from psi_monitor.monitoring.model_run import record_unfinished_run, run_model
from psi_monitor.monitoring.pending_notifications import SendMode
from psi_monitor.monitoring.period_results import PeriodRunResult
from psi_monitor.monitoring.selection import PeriodBatch
from psi_monitor.publishing.context import PublishingContext
from psi_monitor.publishing.drafts import list_pending_message_models
from psi_monitor.publishing.pipeline import publish_period, send_pending_notifications
from psi_monitor.publishing.site import SitePublisher
from psi_monitor.records.changes import ConfigChange
from psi_monitor.reporting.rendering import wrap_render_errors
from psi_monitor.reporting.view_models.model import ModelView
from psi_monitor.workspace import Workspace


@dataclass
class RunResult:
    """The result of a run. `problems` lists each failure to measure, write or deliver. Drift is not a problem."""

    outcomes: list[PeriodRunResult] = field(default_factory=list)
    report: Path | None = None
    model_summaries: dict[str, str] = field(default_factory=dict)
    sent: list[str] = field(default_factory=list)
    owed: int = 0
    problems: list[str] = field(default_factory=list)
    changes: list[ConfigChange] = field(default_factory=list)
    inactive_models: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.problems


def build_restatement_approval(approved_by: str | None, reason: str | None) -> Approval:
    if approved_by and not reason:
        raise ConfigError("system.approver_requires_reason")
    return Approval(approved_by=approved_by, reason=reason)


def run_batches(
    workspace: Workspace, batches: Sequence[PeriodBatch], approval: Approval, *, send: bool | None
) -> RunResult:
    """Measure and publish `batches`. See `SendMode.from_flag` for the values of `send`."""
    period_results = measure_batches(workspace, batches, approval, send=send)
    result = _publish_results(workspace, batches, period_results, send=bool(send))
    selected_names = [model.name for batch in batches for model in batch.models]
    names_with_results = {period_result.model for period_result in period_results}
    result.inactive_models = [name for name in selected_names if name not in names_with_results]
    return result


def measure_batches(
    workspace: Workspace, batches: Sequence[PeriodBatch], approval: Approval, *, send: bool | None
) -> list[PeriodRunResult]:
    """Count, evaluate and store the periods of `batches`. This is the first step of a run."""
    period_results = []
    for batch in batches:
        run_batch_model = partial(
            run_model,
            workspace,
            periods=batch.periods,
            send_mode=SendMode.from_flag(send=send),
            approval=approval,
            is_default_period=batch.is_default_period,
        )
        for model_results in workspace.map_models(batch.models, run_batch_model):
            period_results += model_results
    return period_results


def publish_measured_batch(workspace: Workspace, batch: PeriodBatch, *, send: bool | None) -> RunResult:
    """Publish a single period that another process measured. A model with no stored result is recorded as failed."""
    send_mode = SendMode.from_flag(send=send)
    for model in batch.models:
        record_unfinished_run(workspace, model, batch.periods[0], send_mode)
    return _publish_results(workspace, [batch], send=bool(send))


def _publish_results(
    workspace: Workspace, batches: Sequence[PeriodBatch], period_results: Sequence[PeriodRunResult] = (), *, send: bool
) -> RunResult:
    """Publish the stored periods of `batches`. The changes and problems of `period_results` are added to the result."""
    result = RunResult(outcomes=list(period_results))
    measurement_problems = []
    for period_result in period_results:
        result.changes += period_result.changes
        for problem in period_result.problems:
            measurement_problems.append(add_context(f"{period_result.model}, {period_result.period}", problem))

    requested_periods = [period for batch in batches for period in batch.periods]
    requested_periods.sort(key=lambda period: period.sort_key)
    with workspace.begin_write() as store:
        for period in requested_periods:
            result.changes += record_model_removals(workspace, store, period, should_notify=send)
        stored_periods = store.inventory.list_periods()
    periods = [period for period in requested_periods if period in stored_periods]

    model_names = {model.name for batch in batches for model in batch.models}
    summary_periods = {batch.periods[-1] for batch in batches}
    context = PublishingContext(workspace)
    site = SitePublisher(context, last_period=periods[-1] if periods else None)
    for completed_count, period in enumerate(periods, start=1):
        views = publish_period(site, period, model_names) if send else site.write_period(period, model_names)
        if period in summary_periods:
            result.model_summaries |= _build_model_summaries(context, views, model_names)
        workspace.report_progress(f"report for {period}", completed_count, len(periods))
    result.report = next(reversed(site.page_paths.values()), None)

    delivery_problems = []
    if send:
        delivery = send_pending_notifications(site)
        result.sent = delivery.sent
        result.owed = delivery.owed
        delivery_problems = delivery.problems
    else:
        with workspace.begin_read() as store:
            result.owed = len(list_pending_message_models(workspace, store))
    # Stale pages are rewritten last, so that they do not delay the notifications.
    site.rewrite_stale_pages()
    publishing_problems = dict.fromkeys([*delivery_problems, *context.problems])
    result.problems = [*measurement_problems, *publishing_problems]
    return result


def _build_model_summaries(
    context: PublishingContext, views: Sequence[ModelView], model_names: set[str]
) -> dict[str, str]:
    summaries = {view.name: _build_model_summary(context, view) for view in views if view.name in model_names}
    return {model_name: summary for model_name, summary in summaries.items() if summary}


def _build_model_summary(context: PublishingContext, view: ModelView) -> str:
    """Return the summary of a model that the command line prints."""
    try:
        with wrap_render_errors(ErrorMessage("report.summary_subject", model=view.name)):
            summary_builder = context.renderer.summary_builder.bind_frequency(view.period_report.period)
            sentences = []
            if view.alerts:
                sentences.append(summary_builder.build_summary(view))
            sentences += summary_builder.format_period_notes(view)
            return " ".join(sentences)
    except MonitorError as error:
        context.problems.append(error.message)
        return ""
