"""Detects and records the configuration changes that could hide an alert, so that each is reported once."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from psi_monitor.baselines.versioning import Approval
from psi_monitor.config.schema import Config, Model, SourceSettings
from psi_monitor.connections.sql_references import SqlRenderer, add_value_hash, matches_stored_sql
from psi_monitor.domain.periods import Period
from psi_monitor.domain.results import VariableResult
from psi_monitor.domain.status import Status, get_worst_status
from psi_monitor.errors import ConfigError, ErrorMessage
from psi_monitor.history.store import HistoryStore
from psi_monitor.monitoring.restatements import find_alert_needing_approval
from psi_monitor.monitoring.runs import load_revision
from psi_monitor.notifications.routing import build_subscriptions
from psi_monitor.records.changes import ConfigChange
from psi_monitor.records.provenance import compute_sha256
from psi_monitor.records.reports import ModelPeriodReport
from psi_monitor.records.runs import Run
from psi_monitor.workspace import Workspace

# The model settings that `settings_hash` excludes. Changes to `thresholds` are approved separately, `warehouse` is
# compared through the snapshot's `rows`, and the other settings affect no result of a stored period.
_UNHASHED_SETTINGS = {"owner", "tier", "replaces", "live", "retired", "to", "ready", "thresholds", "warehouse"}
# Matches a URL or a reference such as ${NAME}. The group `location` is the URL's host and path, without its
# credentials and parameters.
_WAREHOUSE_ADDRESS_PATTERN = re.compile(
    r"[\w+]+://(?:.*@)?(?P<location>[^?;=@]*)(?:[?;].*)?|(?P<reference>\$\{\w+\})", re.DOTALL
)


class UnapprovedRestatementError(ConfigError):
    """A restatement that would lower an alert and has no approval.

    `status` and `revision` describe the stored revision, which remains effective.
    """

    def __init__(self, message: ErrorMessage, stored_report: ModelPeriodReport) -> None:
        super().__init__(message)
        assert stored_report.run is not None
        self.status = stored_report.period_summaries[stored_report.period].status
        self.revision = stored_report.run.revision


def build_config_snapshot(workspace: Workspace, model: Model) -> dict[str, Any]:
    """Return the part of the configuration that is stored with a run.

    `rows` has the settings that select the rows, and the variables' roles. `settings_hash` covers every setting of
    the model that can affect a result.
    """
    config = workspace.config
    settings_json = model.model_dump_json(exclude=_UNHASHED_SETTINGS, exclude_defaults=True)
    score_column = model.score.column if model.score else None
    inventory_fields = model.model_dump(include={"owner", "tier", "replaces"}, exclude_none=True)
    return inventory_fields | {
        "configuration": config.file_name,
        "path_hash": _hash_config_path(config),
        "settings_hash": compute_sha256(settings_json)[:16],
        "outcomes": [outcome.display_name for outcome in model.outcomes],
        "not_inputs": [column for column in model.segments if column not in (*model.variables, score_column)],
        "rows": _describe_row_settings(workspace, model, add_value_hash),
    }


def _hash_config_path(config: Config) -> str:
    # Symbolic links are not resolved, because a deployment may point one at a new directory for each release.
    return compute_sha256(os.path.abspath(config.resolve_path(config.file_name)))[:16]


def _describe_row_settings(workspace: Workspace, model: Model, render_sql: SqlRenderer) -> dict[str, object]:
    """Return the snapshot's `rows`. `render_sql` converts the references in an SQL setting to text."""
    config = workspace.config
    address = None if model.source.file else model.warehouse or config.warehouse
    settings: dict[str, object] = {
        "source": _describe_source(workspace, model.source, render_sql),
        "warehouse": address and _hash_warehouse_address(address.get_secret_value()),
        "where": model.where and " ".join(render_sql(model.where).split()),
        "period_column": model.period_column,
        "key": model.key,
        "timezone": config.timezone,
        "date_order": model.date_order,
        "date_format": model.date_format,
    }
    for outcome in model.outcomes:
        label_source = _describe_source(workspace, outcome.source, render_sql) if outcome.source else None
        settings[f"{outcome.display_name}.source"] = label_source
        settings[f"{outcome.display_name}.lag"] = str(outcome.lag)
    for name, variable in model.variables.items():
        if variable.role != "input":
            settings[f"{name}.role"] = variable.role
    return settings


def _describe_source(workspace: Workspace, source: SourceSettings, render_sql: SqlRenderer) -> str:
    if source.file:
        return f"{source.file}, sheet {source.sheet}" if source.sheet else source.file
    query = render_sql(source.query or "")
    if source.query_file:
        # If the file is unreadable, its name is hashed instead.
        query = source.query_file
        with suppress(ConfigError):
            query = workspace.load_source_query(source) or ""
    return source.table or f"query {compute_sha256(*query.split())[:8]}"


def _hash_warehouse_address(address: str) -> str:
    """Return a short identifier of the warehouse at `address`.

    Credentials and parameters are left out, because they select no rows. The rest is hashed, because any part of an
    address may be a secret.
    """
    match = _WAREHOUSE_ADDRESS_PATTERN.fullmatch(address)
    location = ""
    if match:
        location = match["location"] or match["reference"] or ""
    return f"#{compute_sha256(location)[:6]}"


class ConfigChangeDetector:
    """A comparison of `config_snapshot` with the snapshot of a reference run.

    The reference run is the latest revision of `period`, or the previous run if `period` has no revision. Create the
    detector before the new revision is stored, and call `record_changes` afterwards.
    """

    def __init__(
        self,
        workspace: Workspace,
        store: HistoryStore,
        model: Model,
        period: Period,
        config_snapshot: dict[str, Any],
        variables: Iterable[str],
    ) -> None:
        self._workspace = workspace
        self.store = store
        self.model_name = model.name
        self.period = period
        stored_run = store.runs.find_latest_run(model.name, period)
        reference_run = stored_run or store.runs.find_previous_run(model.name, period)
        self._is_restatement = bool(stored_run and stored_run.is_measured and not stored_run.is_provisional)
        self._changed_settings: dict[str, tuple[str, str]] = {}
        self._is_config_changed = False
        self._dropped_names: list[str] = []
        # Loaded only if there may be a change to record or a restatement to reject.
        self._reference_report: ModelPeriodReport | None = None
        if reference_run is None:
            return

        self._changed_settings = _find_changed_settings(workspace, model, reference_run, config_snapshot)
        stored_hash = reference_run.config_snapshot.get("settings_hash")
        is_hash_changed = stored_hash not in (None, config_snapshot["settings_hash"])
        self._is_config_changed = bool(self._changed_settings) or is_hash_changed
        # A restated period keeps its variables and outcomes, so nothing is dropped from it.
        if not self._is_restatement:
            current_names = {*variables, *config_snapshot["outcomes"]}
            reference_names = [*reference_run.variables, *reference_run.config_snapshot.get("outcomes", ())]
            self._dropped_names = [name for name in reference_names if name not in current_names]

        has_alert = reference_run.status.severity >= Status.WATCH.severity
        may_lower_alert = self._is_restatement and (self._is_config_changed or has_alert)
        if self._changed_settings or self._dropped_names or may_lower_alert:
            self._reference_report = store.reports.load_model_period_report(model.name, reference_run.period)

    def record_changes(self, approval: Approval) -> list[ConfigChange]:
        """Store and return the changes that are not recorded yet.

        Raise UnapprovedRestatementError if the new revision lowers an alert and `approval` lacks `reason` or
        `approved_by`. The error rolls back the new revision.
        """
        reference_report = self._reference_report
        if reference_report is None:
            return []
        if self._is_restatement and not (approval.reason and approval.approved_by):
            self._validate_restatement(reference_report)

        def build_change(kind: Literal["setting", "dropped"], subject: str, before: str, after: str) -> ConfigChange:
            return ConfigChange(
                model=self.model_name,
                period=self.period,
                kind=kind,
                subject=subject,
                before=before,
                after=after,
                last_status=_get_subject_status(reference_report, subject.removesuffix(".role")),
                recorded_at=self._workspace.get_current_time(),
                reason=approval.reason,
                approved_by=approval.approved_by,
            )

        changes = [
            build_change("setting", name, before, after) for name, (before, after) in self._changed_settings.items()
        ]
        changes += [build_change("dropped", name, before="", after="") for name in self._dropped_names]
        if not self._is_restatement:
            recorded_keys = {
                change.comparison_key
                for change in self.store.inventory.list_changes(self.model_name)
                if reference_report.period <= change.period <= self.period
            }
            changes = [change for change in changes if change.comparison_key not in recorded_keys]
        self.store.inventory.add_changes(changes)
        return changes

    def _validate_restatement(self, stored_report: ModelPeriodReport) -> None:
        """Raise if the new revision lowers an alert of `stored_report` and no exemption applies."""
        assert stored_report.run is not None
        revisions = [
            load_revision(self.store, run)
            for run in self.store.runs.list_revisions(self.model_name, self.period)
            if run.is_measured and not run.is_provisional and run.revision <= stored_report.run.revision
        ]
        restated_report = self.store.reports.load_model_period_report(self.model_name, self.period)
        alert = find_alert_needing_approval(
            stored_report, restated_report, revisions, is_config_changed=self._is_config_changed
        )
        if alert is None:
            return
        subject = alert.variable or alert.alarms[0]
        if alert.segment:
            subject = ErrorMessage("run.variable_in_segment", variable=subject, segment=alert.segment)
        message = ErrorMessage(
            "run.unapproved_restatement",
            changed_inputs=self._describe_changed_inputs(),
            subject=subject,
            status=alert.status,
        )
        raise UnapprovedRestatementError(message, stored_report)

    def _describe_changed_inputs(self) -> str:
        if self._changed_settings:
            return ", ".join(self._changed_settings)
        if self._is_config_changed:
            return ErrorMessage("run.changed_configuration")
        return ErrorMessage("run.changed_rows")


def _find_changed_settings(
    workspace: Workspace, model: Model, stored_run: Run, config_snapshot: dict[str, Any]
) -> dict[str, tuple[str, str]]:
    """Return the stored and the current value of each setting in the snapshot's `rows` that differs."""
    if "rows" not in stored_run.config_snapshot:
        return {}
    default_roles = {f"{variable}.role": "input" for variable in stored_run.variables}
    stored_settings = default_roles | stored_run.config_snapshot["rows"]
    current_settings = default_roles | config_snapshot["rows"]
    if stored_settings == current_settings:
        return {}
    # Runs without a `settings_hash` stored SQL with its references expanded, so their `where` may contain a secret.
    is_legacy_snapshot = "settings_hash" not in stored_run.config_snapshot

    def render_setting(name: str, render_sql: SqlRenderer) -> object:
        return (default_roles | _describe_row_settings(workspace, model, render_sql))[name]

    changed_settings = {}
    for name, stored_value in stored_settings.items():
        if name not in current_settings:
            continue
        current_value = current_settings[name]
        if stored_value == current_value or matches_stored_sql(stored_value, partial(render_setting, name)):
            continue
        may_contain_secret = is_legacy_snapshot and name == "where" and stored_value
        displayed_value = "…" if may_contain_secret else stored_value
        changed_settings[name] = (displayed_value or "", current_value or "")
    return changed_settings


def _get_subject_status(report: ModelPeriodReport, subject: str) -> Status:
    """Return the status of the outcome or variable named `subject`, or the model's status for any other subject."""
    cohort_statuses = [evaluated.cohort.status for evaluated in report.cohorts if evaluated.cohort.outcome == subject]
    if cohort_statuses:
        evaluated_statuses = [status for status in cohort_statuses if status != Status.PENDING]
        return evaluated_statuses[-1] if evaluated_statuses else Status.INCONCLUSIVE
    variable_statuses = [result.status for result in report.results if _affects_variable_status(result, subject)]
    if variable_statuses:
        return get_worst_status(*variable_statuses)
    return report.period_summaries[report.period].status


def _affects_variable_status(result: VariableResult, variable: str) -> bool:
    """Return whether `result` counts toward the status of `variable`.

    The overall result of `variable` always counts. A segment's result counts only if it is a breach, and `variable` is
    either its variable or its segment column.
    """
    if not result.segment:
        return result.variable == variable
    is_related = result.variable == variable or result.segment.belongs_to(variable)
    return is_related and result.status.is_breach


def record_model_removals(
    workspace: Workspace, store: HistoryStore, period: Period, *, should_notify: bool
) -> list[ConfigChange]:
    """Store and return a change for each model that was last run in or before `period` and is no longer monitored."""
    recorded_removals = [change for change in store.inventory.list_changes() if change.is_model_removal]
    recorded_keys = {(removal.model, removal.before) for removal in recorded_removals}
    configured_models = {model.name: model for model in workspace.config.models}
    new_removals = []
    for model_name, active_range in store.inventory.get_active_ranges().items():
        last_period = active_range.last_period
        if (model_name, last_period) in recorded_keys or last_period.exclusive_end > period.exclusive_end:
            continue
        model = configured_models.get(model_name)
        if model:
            is_removed = not model.is_active_in(period) and period.frequency is last_period.frequency
        else:
            is_removed = _belongs_to_config(workspace.config, store, model_name, last_period)
        if is_removed:
            new_removals.append(_build_removal(workspace, store, model_name, model, period, last_period))

    store.inventory.add_changes(new_removals)
    for removal in new_removals:
        store.outbox.reopen_notifications(removal.model, period)
    if should_notify:
        removed_models = {removal.model for removal in (*recorded_removals, *new_removals)}
        for model_name in removed_models & store.inventory.list_models_with_unnotified_changes():
            store.inventory.assign_notification_period(model_name, period)
            _add_removal_notifications(workspace.config, store, model_name, period)
    return new_removals


def _build_removal(
    workspace: Workspace, store: HistoryStore, model_name: str, model: Model | None, period: Period, last_period: Period
) -> ConfigChange:
    """Build the change for a model that was last run in `last_period`. `model` is None if it is not configured."""
    retirement = model.retired if model and model.is_retired_in(period) else None
    summaries = store.reports.load_period_summaries(model_name, last_period.frequency)
    removal = ConfigChange(
        model=model_name,
        period=period,
        kind="removed",
        subject="",
        before=last_period,
        after=last_period.shift(1),
        last_status=summaries[last_period].status,
        recorded_at=workspace.get_current_time(),
    )
    if retirement is None:
        return removal
    return replace(
        removal, kind="retired", after=retirement.first, reason=retirement.reason, approved_by=retirement.approved_by
    )


def _add_removal_notifications(config: Config, store: HistoryStore, model_name: str, period: Period) -> None:
    previous_recipients = store.outbox.list_recipients(model_name)
    notifications = [
        subscription.build_pending_notification(model_name, period)
        for subscription in build_subscriptions(config)
        if model_name in subscription.min_level_by_model
        or subscription.includes_all_models
        or subscription.recipient_key in previous_recipients
    ]
    store.outbox.upsert_notifications(notifications, is_pending=True)


def _belongs_to_config(config: Config, store: HistoryStore, model_name: str, last_period: Period) -> bool:
    """Return whether the model was last run from `config`, and not from another configuration that shares the history.

    The path stored with the model's last run must be the current path of `config`, or the path stored with a run of
    another model in `config`. The second case recognizes a configuration file that has been moved.
    """
    if any(successor.replaces == model_name for successor in config.models):
        return True
    last_snapshot = store.runs.list_revisions(model_name, last_period)[-1].config_snapshot
    sibling_runs = []
    for sibling in config.models:
        sibling_period = sibling.frequency.get_last_period_until(last_period)
        if run := store.runs.find_latest_run(sibling.name, sibling_period):
            sibling_runs.append(run)
    # The snapshots of older releases have only `configuration`, the file name, or have neither key.
    current_identifiers = {"path_hash": _hash_config_path(config), "configuration": config.file_name}
    for key, current_identifier in current_identifiers.items():
        if key in last_snapshot:
            sibling_identifiers = [run.config_snapshot.get(key) for run in sibling_runs]
            return last_snapshot[key] in (current_identifier, *sibling_identifiers)
    # With neither key, the model may have been removed long ago, so report it only if the history has no
    # period later than the one that follows `last_period`.
    return bool(sibling_runs) and not any(period > last_period.shift(1) for period in store.inventory.list_periods())
