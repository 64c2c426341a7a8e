"""Checks everything that a run depends on, without writing or sending anything."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from psi_monitor.baselines.config_diff import (
    diff_config_against_baseline,
    find_missing_data_quality_checks,
    find_unfrozen_columns,
)
from psi_monitor.baselines.outdated_outcomes import find_outdated_outcomes
from psi_monitor.config.schema import ChatSettings, Model
from psi_monitor.errors import ConfigError, DataError, MonitorError, join_messages
from psi_monitor.monitoring.planning import find_model_config_error
from psi_monitor.monitoring.readiness import is_period_ready
from psi_monitor.notifications.chat import build_chat_client
from psi_monitor.notifications.mail import SmtpClient
from psi_monitor.publishing.committee_report import write_committee_report
from psi_monitor.publishing.context import PublishingContext
from psi_monitor.publishing.messages import write_email_preview
from psi_monitor.publishing.sample_history import build_sample_history
from psi_monitor.publishing.site import SitePublisher
from psi_monitor.sources import ColumnResolver, RowSource
from psi_monitor.sources.sql.source import SqlSource
from psi_monitor.sources.sql.verification import verify_edge_case_values, verify_period_filter, verify_sql_counts
from psi_monitor.workspace import Workspace

_OUTDATED_REASON_BY_KIND = {
    "development_immature": "was frozen before its development rows had matured",
    "label_rules_outdated": "was frozen with label rules that miscount its default dates or duplicate keys",
}


@dataclass(frozen=True)
class PreflightResult:
    """The result of one preflight check. If `ok` is false, `detail` is the error message."""

    subject: str
    ok: bool
    detail: str
    is_config_error: bool = False


def run_preflight_checks(workspace: Workspace, models: Sequence[Model]) -> list[PreflightResult]:
    """Check the history, the templates, each of `models`, and each notification channel."""
    history_result = _run_check("history", partial(_check_history, workspace))
    results = [history_result, _run_check("templates", partial(_check_templates, workspace))]
    run_model_checks = partial(_run_model_checks, workspace, is_history_usable=history_result.ok)
    for model_results in workspace.map_models(models, run_model_checks):
        results += model_results
    if workspace.config.email:
        results.append(_run_check("email", partial(_check_smtp_server, workspace)))
    for chat_settings in workspace.config.chat:
        results.append(_run_check(f"chat {chat_settings.name}", partial(_check_chat_url, chat_settings)))
    return results


def _run_model_checks(workspace: Workspace, model: Model, *, is_history_usable: bool) -> list[PreflightResult]:
    source_result = _run_check(f"{model.name}: source", partial(_check_source, workspace, model))
    results = [source_result]
    if is_history_usable:
        results.append(_run_check(f"{model.name}: baseline", partial(_check_baseline, workspace, model)))
    if source_result.ok and not model.source.file and not _is_source_unused(workspace, model):
        check_sql = partial(_check_sql_engine, workspace, model, is_history_usable=is_history_usable)
        sql_result = _run_check(f"{model.name}: SQL", check_sql)
        if sql_result.detail:
            results.append(sql_result)
    return results


def _run_check(subject: str, check: Callable[[], str]) -> PreflightResult:
    """Call `check`, which returns the detail text if it passes and raises MonitorError if it fails."""
    try:
        return PreflightResult(subject, ok=True, detail=check())
    except MonitorError as error:
        return PreflightResult(subject, ok=False, detail=error.message, is_config_error=isinstance(error, ConfigError))


def _has_current_history_schema(workspace: Workspace) -> bool:
    """Return whether the history exists and has the current schema. Reading an older schema would migrate it."""
    return workspace.database.exists() and workspace.database.is_schema_current()


def _is_source_unused(workspace: Workspace, model: Model) -> bool:
    """Return whether `model` is retired and has no outcomes to evaluate, so that no run reads its source."""
    if model.outcomes:
        return False
    return model.is_retired_in(workspace.get_last_complete_period(model.frequency))


def _check_history(workspace: Workspace) -> str:
    if not workspace.database.exists():
        return "will be created by freeze"
    return "up to date" if workspace.database.is_schema_current() else "will be migrated on first use"


def _check_templates(workspace: Workspace) -> str:
    renderer = PublishingContext(workspace).renderer
    renderer.compile_templates()
    renderer.catalog.validate_placeholders()
    workspaces_to_render = []
    with TemporaryDirectory() as temporary_directory:
        if workspace.config.templates:
            workspaces_to_render.append(build_sample_history(workspace.config, Path(temporary_directory)))
        # An unusable history is ignored here, because `_check_history` reports it.
        with suppress(MonitorError):
            if _has_current_history_schema(workspace):
                workspaces_to_render.append(workspace)
        for workspace_to_render in workspaces_to_render:
            _render_last_period(workspace_to_render, Path(temporary_directory))
    return "all render" if workspaces_to_render else "all compile"


def _render_last_period(workspace: Workspace, output_directory: Path) -> None:
    with workspace.begin_read() as store:
        period = store.runs.find_last_period()
    if not period:
        return
    context = PublishingContext(workspace)
    views = SitePublisher(context, output_directory / "pages").write_period(period, model_names=None)
    write_committee_report(workspace, context.renderer, period, period, (), output_directory / "committee_report.html")
    # `notified_items` are the items of a previous email. A list renders the update email, and None the initial email.
    write_email_preview(context, period, views, output_directory / "update.eml", notified_items=[])
    write_email_preview(context, period, views, output_directory / "first.eml")
    if context.problems:
        raise ConfigError(join_messages(*dict.fromkeys(context.problems)))


def _check_source(workspace: Workspace, model: Model) -> str:
    if model.retired and _is_source_unused(workspace, model):
        return f"retired from {model.retired.first}, so not read"
    source = workspace.create_source(model)
    _validate_required_columns(workspace, model, source)
    periods = source.list_periods()
    if not periods:
        raise DataError("command.check_no_dated_rows", source=source.name, column=model.period_column)
    detail = f"all columns found; rows from {periods[0]} to {periods[-1]}"
    if model.ready.query or model.ready.min_rows:
        last_complete_period = workspace.get_last_complete_period(model.frequency)
        readiness = "ready" if is_period_ready(workspace, model, last_complete_period) else "not ready"
        detail += f"; {last_complete_period} is {readiness}"
    return detail


def _validate_required_columns(workspace: Workspace, model: Model, source: RowSource) -> None:
    """Raise one DataError that lists every configured column that `source` or a label source lacks."""
    source_columns = ColumnResolver(source.list_columns(), source.name)
    contribution_columns = [options.contribution for options in model.monitored_variables.values()]
    messages = _describe_missing_columns(
        source_columns, [model.period_column, *model.monitored_variables, *contribution_columns, model.key]
    )
    for outcome in model.outcomes:
        label_source = workspace.create_outcome_definition(model, outcome).label_source
        label_columns = source_columns
        if label_source:
            label_columns = ColumnResolver(label_source.list_columns(), label_source.name)
        label_period_column = outcome.source.period_column if outcome.source else None
        messages += _describe_missing_columns(source_columns, [outcome.pd])
        messages += _describe_missing_columns(label_columns, [outcome.label_column, model.key, label_period_column])
    if messages:
        raise DataError(join_messages(*messages))


def _describe_missing_columns(resolver: ColumnResolver, names: Sequence[str | None]) -> list[str]:
    messages: list[str] = []
    for name in filter(None, names):
        try:
            resolver.get_index(name)
        except DataError as error:
            messages.append(error.message)
    return messages


def _check_sql_engine(workspace: Workspace, model: Model, *, is_history_usable: bool) -> str:
    """Verify that the engine's counts equal NumPy's. Return "" for an engine that the test suite already covers."""
    source = workspace.create_source(model)
    assert isinstance(source, SqlSource)
    with source.warehouse.open_session() as session:
        if session.dialect.is_tested:
            return ""
    verify_edge_case_values(source)
    verify_period_filter(source)

    baseline_records = []
    if is_history_usable and _has_current_history_schema(workspace):
        with workspace.begin_read() as store:
            baseline_records = store.baselines.list_baselines(model.name)
    last_complete_period = workspace.get_last_complete_period(model.frequency)
    complete_periods = [period for period in source.list_periods() if period <= last_complete_period]
    if not baseline_records or not complete_periods:
        return "verified: SQL and NumPy counts match for edge-case values"

    baseline = baseline_records[-1].frozen_baseline
    period = complete_periods[-1]
    specs = baseline.build_histogram_specs(model.monitored_variables)
    segment_columns = [name for name in baseline.segment_columns if name in model.monitored_variables]
    sample = source.fetch_rows(list(dict.fromkeys(spec.column for spec in specs)), [period])
    verify_sql_counts(source, sample, [period], specs, segment_columns)
    return f"verified: SQL and NumPy counts match for edge-case values and for {period}"


def _check_baseline(workspace: Workspace, model: Model) -> str:
    if not _has_current_history_schema(workspace):
        return "not read before the migration" if workspace.database.exists() else "not frozen yet"
    with workspace.begin_read() as store:
        baseline_records = store.baselines.list_baselines(model.name)
        if config_error := find_model_config_error(workspace, store, model, baseline_records):
            raise config_error
    if not baseline_records:
        return "not frozen yet"

    version = baseline_records[-1].version
    baseline = baseline_records[-1].frozen_baseline
    if differences := diff_config_against_baseline(workspace.config, model, baseline):
        subjects = "; ".join(difference.subject for difference in differences)
        raise ConfigError("command.check_settings_changed", settings=subjects, version=version)
    outcome_names = [outcome.display_name for outcome in model.outcomes]
    unfrozen_outcomes = [name for name in outcome_names if name not in baseline.outcomes]
    unfrozen_names = find_unfrozen_columns(model, baseline) + unfrozen_outcomes
    if unfrozen_names:
        raise ConfigError("command.check_not_frozen", names=", ".join(unfrozen_names))

    details = [f"version {version} matches the configuration"]
    if missing_checks := find_missing_data_quality_checks(model, baseline):
        details.append(
            f"it lacks the data quality checks {', '.join(missing_checks)}, "
            "which `freeze` adds from its development rows"
        )
    last_complete_period = workspace.get_last_complete_period(model.frequency)
    for notice in find_outdated_outcomes(workspace, model, baseline_records, last_complete_period):
        reason = _OUTDATED_REASON_BY_KIND[notice.kind]
        details.append(f"{notice.subject} {reason}, so freeze a new version with --from, --approved-by and --reason")
    return "; ".join(details)


def _check_smtp_server(workspace: Workspace) -> str:
    client = SmtpClient.from_config(workspace.config, workspace.connections)
    client.connect()
    client.close()
    return f"{client.host}:{client.port} responds, with security {client.security}"


def _check_chat_url(settings: ChatSettings) -> str:
    build_chat_client(settings)
    return "the URL is well formed"
