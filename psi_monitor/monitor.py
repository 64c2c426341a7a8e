"""Defines `Monitor`, the facade that the command line, the Airflow tasks and Python callers all use."""

# Without this import, inspect.signature fails on the types that are imported only under TYPE_CHECKING.
from __future__ import annotations

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from psi_monitor.config import load_config
from psi_monitor.config.schema import Config
from psi_monitor.connections.airflow import ConnectionResolver, get_connection_uri_from_environment
from psi_monitor.domain.periods import Period, parse_period
from psi_monitor.domain.segments import parse_optional_segment
from psi_monitor.errors import ConfigError
from psi_monitor.history.queries import HistoryFilters
from psi_monitor.monitoring.selection import select_period_batches
from psi_monitor.records.acknowledgements import Acknowledgement
from psi_monitor.runtime.clock import Clock, get_system_time
from psi_monitor.runtime.paths import parse_local_path
from psi_monitor.workspace import ProgressCallback, Workspace

# Each method imports its implementation lazily, so that a history query does not load counting and rendering libraries.
if TYPE_CHECKING:
    import pandas as pd

    from psi_monitor.baselines.versioning import FreezeResult
    from psi_monitor.commands.audit import AuditResult
    from psi_monitor.commands.check import PreflightResult
    from psi_monitor.commands.explain import Explanation
    from psi_monitor.commands.run import RunResult
    from psi_monitor.commands.status import ModelStatus
    from psi_monitor.monitoring.period_results import PeriodRunResult
    from psi_monitor.publishing.pipeline import DeliveryResult

ModelSelection = str | Sequence[str] | None


class Monitor:
    """The entry point for one configuration. Each command calls the method of the same name.

    `clock` returns the current time as a `datetime` with a time zone. It determines which periods are complete, which
    actions are overdue, and the stored timestamps.
    """

    def __init__(
        self,
        config: Config,
        connections: ConnectionResolver = get_connection_uri_from_environment,
        progress: ProgressCallback | None = None,
        *,
        clock: Clock = get_system_time,
    ) -> None:
        self.config = config
        self._workspace = Workspace(config, connections, progress, clock)

    @classmethod
    def from_file(
        cls,
        path: str | Path = "monitor.yaml",
        connections: ConnectionResolver = get_connection_uri_from_environment,
        progress: ProgressCallback | None = None,
        *,
        clock: Clock = get_system_time,
    ) -> Monitor:
        return cls(load_config(path), connections, progress, clock=clock)

    def check(self, model: ModelSelection = None) -> list[PreflightResult]:
        from psi_monitor.commands.check import run_preflight_checks

        return run_preflight_checks(self._workspace, self.config.select_models(model))

    def freeze(
        self,
        model: ModelSelection = None,
        *,
        start: str | None = None,
        approved_by: str | None = None,
        reason: str | None = None,
        bins: Sequence[str | Path] = (),
    ) -> list[FreezeResult]:
        """Freeze the baseline of each model. If some models fail, freeze the others and then raise."""
        from psi_monitor.commands.freeze import freeze_models

        return freeze_models(
            self._workspace,
            self.config.select_models(model),
            first_period=_parse_optional_period(start),
            approved_by=_strip_to_none(approved_by),
            reason=_strip_to_none(reason),
            bin_paths=bins,
        )

    def run(
        self,
        period: str | None = None,
        *,
        start: str | None = None,
        end: str | None = None,
        model: ModelSelection = None,
        send: bool | None = None,
        reason: str | None = None,
        approved_by: str | None = None,
    ) -> RunResult:
        """Measure and publish. By default, a single period sends its alerts, and a range leaves them pending."""
        from psi_monitor.commands.run import build_restatement_approval, run_batches

        approval = build_restatement_approval(_strip_to_none(approved_by), _strip_to_none(reason))
        batches = select_period_batches(self._workspace, model, period, start, end)
        if send is None and not start:
            send = True
        return run_batches(self._workspace, batches, approval, send=send)

    def is_data_ready(self, model: str, period: str) -> bool:
        """Return whether `ready.query` and `ready.min_rows` are satisfied, or the model is inactive in `period`."""
        from psi_monitor.monitoring.readiness import is_period_ready

        (selected_model,) = self.config.select_models(model)
        requested_period = parse_period(period)
        if not selected_model.is_active_in(requested_period):
            return True
        return is_period_ready(self._workspace, selected_model, requested_period)

    def measure_periods(
        self,
        periods: Sequence[str],
        model: ModelSelection = None,
        *,
        send: bool | None = False,
        reason: str | None = None,
        approved_by: str | None = None,
    ) -> list[PeriodRunResult]:
        """Count, evaluate and store consecutive `periods`. This is the first step of `run`.

        With `send=True`, the periods' notifications become pending. With `send=None`, only missed alerts become
        pending, as when `run` is given a range.
        """
        from psi_monitor.commands.run import build_restatement_approval, measure_batches

        batches = select_period_batches(self._workspace, model, period=None, start=periods[0], end=periods[-1])
        approval = build_restatement_approval(_strip_to_none(approved_by), _strip_to_none(reason))
        return measure_batches(self._workspace, batches, approval, send=send)

    def add_history_marker(self) -> str:
        """Store and return a token with which another process can verify that it uses the same history."""
        with self._workspace.begin_write() as store:
            return store.markers.add_marker(self._workspace.get_current_time())

    def has_history_marker(self, token: str) -> bool:
        if not self._workspace.database.exists():
            return False
        with self._workspace.begin_read() as store:
            return store.markers.has_marker(token)

    def publish_period(self, period: str, model: ModelSelection = None, *, send: bool | None = True) -> RunResult:
        """Publish `period`. This is the second step of `run`. A model with no stored result is recorded as failed."""
        from psi_monitor.commands.run import publish_measured_batch

        (batch,) = select_period_batches(self._workspace, model, period, start=None, end=None)
        return publish_measured_batch(self._workspace, batch, send=send)

    def report(
        self,
        period: str | None = None,
        model: ModelSelection = None,
        *,
        eml: str | Path | None = None,
        start: str | None = None,
        end: str | None = None,
        format: Literal["html", "pdf"] | None = None,
        notes: str | Path | None = None,
        out: str | Path | None = None,
    ) -> Path:
        """Rewrite the pages of a stored period, by default the latest. `eml` is a path for a preview of its email.

        With `start`, write the committee report for the range instead.
        """
        from psi_monitor.commands.report import ReportOptions, write_report

        options = ReportOptions(
            model_names=_normalize_names(model),
            period=_parse_optional_period(period),
            email_preview_path=_parse_optional_path(eml, "--eml"),
            first_period=_parse_optional_period(start),
            last_period=_parse_optional_period(end),
            file_format=format,
            notes_path=_parse_optional_path(notes, "--notes"),
            output_path=_parse_optional_path(out, "--out"),
        )
        return write_report(self._workspace, options)

    def send(self) -> DeliveryResult:
        """Deliver the pending notifications: undelivered messages, and corrections to periods already notified."""
        from psi_monitor.commands.send import send_notifications

        return send_notifications(self._workspace)

    def status(self, model: ModelSelection = None) -> list[ModelStatus]:
        from psi_monitor.commands.status import get_model_statuses

        return get_model_statuses(self._workspace, self.config.select_models(model))

    def history(self, model: ModelSelection = None, **filters: Any) -> pd.DataFrame:
        """Return stored results as a DataFrame. `filters` are the keyword arguments of `query_history_rows`."""
        import pandas as pd

        columns, rows = self.query_history_rows(model, **filters)
        float_dtypes = {name: float for name in ("psi", "p_value", "missing_rate") if name in columns}
        return pd.DataFrame([tuple(row) for row in rows], columns=columns).astype(float_dtypes)

    def bins(self, model: ModelSelection = None, period: str | None = None, **filters: Any) -> pd.DataFrame:
        """Return the stored bins, with their development and actual row counts."""
        filters = {"start": period, "end": period} | filters
        return self.history(model, query="bins", **filters)

    def query_history_rows(
        self,
        model: ModelSelection = None,
        *,
        variable: str | None = None,
        segment: str | None = None,
        start: str | None = None,
        end: str | None = None,
        query: str | None = None,
        as_reported: bool = False,
        include_alarms: bool = False,
    ) -> tuple[list[str], Sequence[Sequence[Any]]]:
        with self._workspace.begin_read() as store:
            model_names = self._workspace.validate_model_names(store, _normalize_names(model))
            first_period = _parse_optional_period(start)
            last_period = _parse_optional_period(end)
            filters = HistoryFilters(model_names, variable, segment, first_period, last_period, as_reported)
            return store.query_history(query, filters, include_alarms=include_alarms)

    def backtest(self, model: ModelSelection = None, **options: Any) -> pd.DataFrame:
        """Return a backtest as a DataFrame. `options` are the keyword arguments of `compute_backtest_rows`."""
        import pandas as pd

        return pd.DataFrame(self.compute_backtest_rows(model, **options))

    def compute_backtest_rows(
        self,
        model: ModelSelection = None,
        *,
        start: str | None = None,
        end: str | None = None,
        bins: Sequence[int] = (5, 10, 20),
    ) -> list[dict[str, Any]]:
        from psi_monitor.commands.backtest import backtest_models

        return backtest_models(self._workspace, self.config.select_models(model), start, end, bins)

    def explain(
        self, model: str | None, variable: str, period: str | None = None, *, by: str | Sequence[str] | None = None
    ) -> Explanation:
        """Attribute the drift of `variable` to row groups, by default in the last complete period. Store nothing."""
        from psi_monitor.commands.explain import explain_drift

        (batch,) = select_period_batches(self._workspace, self._resolve_model_name(model), period, start=None, end=None)
        return explain_drift(self._workspace, batch.models[0], variable, batch.periods[0], _normalize_names(by))

    def ack(
        self,
        model: str | None,
        period: str,
        *,
        owner: str,
        note: str,
        due: date | None = None,
        variable: str | Sequence[str] | None = None,
        segment: str | None = None,
        accept_until: str | None = None,
        approved_by: str | None = None,
        close: bool = False,
    ) -> Acknowledgement:
        """Acknowledge an alert. If `variable` is a list, store a record for each name, and return the first record."""
        from psi_monitor.commands.ack import record_acknowledgements

        acknowledgement = Acknowledgement(
            model=self._resolve_model_name(model),
            period=parse_period(period),
            segment=parse_optional_segment(segment),
            variable=None,
            owner=owner,
            note=note,
            due_date=due,
            closes_actions=close,
            waived_alerts=[],
            waived_until=_parse_optional_period(accept_until),
            approved_by=approved_by,
            recorded_at=self._workspace.get_current_time(),
        )
        return record_acknowledgements(self._workspace, acknowledgement, _normalize_names(variable) or [None])[0]

    def audit(
        self,
        model: str | None = None,
        period: str | None = None,
        *,
        start: str | None = None,
        end: str | None = None,
        out: str | Path | None = None,
    ) -> AuditResult:
        """Audit one `period` of one model, or the range from `start` to `end` of one model or of all models."""
        from psi_monitor.commands.audit import audit_period, audit_period_range

        output_directory = _parse_optional_path(out, "--out")
        if start and not period:
            return audit_period_range(self._workspace, _normalize_names(model), start, end, output_directory)
        if not period or start or end:
            raise ConfigError("system.period_or_range_required")
        return audit_period(self._workspace, self._resolve_model_name(model), parse_period(period), output_directory)

    def _resolve_model_name(self, model: str | None) -> str:
        """Return `model`, which may be omitted only if the configuration has a single model."""
        if not model and len(self.config.models) > 1:
            raise ConfigError("system.model_required", model_count=len(self.config.models))
        return model or self.config.models[0].name


def _parse_optional_period(value: str | None) -> Period | None:
    return parse_period(value) if value else None


def _parse_optional_path(value: str | Path | None, option: str) -> Path | None:
    return parse_local_path(value, option) if value else None


def _strip_to_none(text: str | None) -> str | None:
    return (text or "").strip() or None


def _normalize_names(names: str | Sequence[str] | None) -> list[str]:
    if isinstance(names, str):
        return [names]
    return list(names or ())
