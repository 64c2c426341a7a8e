"""Recomputes a stored period from its counts, and exports all the inputs of its results."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from psi_monitor.commands.audit.export import export_cohort, export_period_summary, export_revision
from psi_monitor.commands.audit.verification import verify_cohort, verify_revision
from psi_monitor.domain.periods import FREQUENCIES, Period, parse_period
from psi_monitor.errors import ConfigError
from psi_monitor.records.runs import get_reported_revision
from psi_monitor.reporting.names import slugify_name
from psi_monitor.workspace import Workspace


@dataclass
class AuditResult:
    """The result of an audit, whose export is in `folder`.

    `figures` has a row for each result of each revision, and `cohort_summaries` a row for each cohort record.
    `files` lists the source files that the audited rows were read from.
    """

    folder: Path
    figures: list[dict[str, Any]] = field(default_factory=list)
    mismatches: list[str] = field(default_factory=list)
    cohort_summaries: list[dict[str, Any]] = field(default_factory=list)
    files: list[str] = field(default_factory=list)

    @property
    def matches(self) -> bool:
        return not self.mismatches


def audit_period_range(
    workspace: Workspace, models: Sequence[str], first: str, last: str | None, output_directory: Path | None
) -> AuditResult:
    """Audit each stored period from `first` to `last`, in its own subdirectory.

    If `models` is empty, every model is audited.
    """
    combined_result = AuditResult(output_directory or workspace.config.resolve_path("audits"))
    model_periods = _select_model_periods(workspace, models, first, last)
    for completed_count, (model, period) in enumerate(model_periods, 1):
        result = audit_period(workspace, model, period, combined_result.folder / _format_directory_name(model, period))
        combined_result.figures += [{"model": model, "period": period} | row for row in result.figures]
        combined_result.cohort_summaries += [
            {"model": model, "judged_in": period} | row for row in result.cohort_summaries
        ]
        combined_result.mismatches += [f"{model}, {period}, {mismatch}" for mismatch in result.mismatches]
        combined_result.files += [name for name in result.files if name not in combined_result.files]
        workspace.report_progress(f"{model}, {period}", completed_count, len(model_periods))
    return combined_result


def _select_model_periods(
    workspace: Workspace, models: Sequence[str], first: str, last: str | None
) -> list[tuple[str, Period]]:
    """Return the sorted (model, period) pairs that are stored from `first` to `last`, at any frequency."""
    model_periods = []
    with workspace.begin_read() as store:
        workspace.validate_model_names(store, models)
        stored_periods = store.inventory.list_periods()
        last = last or max([*stored_periods, parse_period(first)], key=lambda period: period.exclusive_end)
        requested_periods: set[Period] = set()
        for frequency in FREQUENCIES.values():
            requested_periods.update(frequency.parse_period_range(first, last))
        for period in requested_periods.intersection(stored_periods):
            model_periods += [
                (model, period) for model in store.inventory.list_models(period) if not models or model in models
            ]
    if not model_periods:
        raise ConfigError("run.range_not_stored", first=first, last=last)
    return sorted(model_periods)


def _format_directory_name(model: str, period: Period) -> str:
    return f"{slugify_name(model)}-{period}"


def audit_period(workspace: Workspace, model: str, period: Period, output_directory: Path | None) -> AuditResult:
    """Verify and export every revision of `period`, and every cohort that was evaluated in it."""
    with workspace.begin_read() as store:
        workspace.validate_model_names(store, [model])
        revisions = store.runs.list_revisions(model, period)
        if not revisions:
            raise ConfigError("run.period_not_stored", model=model, period=period)
        if not output_directory:
            output_directory = workspace.config.resolve_path("audits") / _format_directory_name(model, period)
        output_directory.mkdir(parents=True, exist_ok=True)
        file_names = [metadata["file"] for run in revisions for metadata in run.files]
        audit_result = AuditResult(output_directory, files=list(dict.fromkeys(file_names)))
        if [run.revision for run in revisions] != list(range(1, len(revisions) + 1)):
            audit_result.mismatches.append("a revision is missing from the history.")

        baselines_by_id = {record.id: record for record in store.baselines.list_baselines(model)}
        reported_run = get_reported_revision(revisions)
        for run in revisions:
            with _collect_mismatches(audit_result, f"revision {run.revision}") as mismatches:
                verification = verify_revision(store, run, baselines_by_id, is_reported=run is reported_run)
                mismatches += verification.mismatches
                audit_result.figures += verification.rows
                export_revision(store, run, baselines_by_id, output_directory / f"revision-{run.revision}")

        cohorts = store.cohorts.list_cohorts_evaluated_in(model, period)
        for cohort in cohorts:
            with _collect_mismatches(audit_result, f"{cohort.outcome}, for {cohort.period}") as mismatches:
                verification = verify_cohort(store, cohort, baselines_by_id, revisions)
                mismatches += verification.mismatches
                audit_result.cohort_summaries += verification.rows
                export_cohort(store, cohort, baselines_by_id, output_directory)
        export_period_summary(
            store, revisions, cohorts, audit_result.mismatches, audit_result.cohort_summaries, output_directory
        )
    return audit_result


@contextmanager
def _collect_mismatches(audit: AuditResult, record_label: str) -> Iterator[list[str]]:
    """Yield a list for one record's mismatches, then add them to `audit` with `record_label` as a prefix.

    If the block fails because the record is corrupt, a single mismatch replaces the list.
    """
    mismatches: list[str] = []
    try:
        yield mismatches
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        mismatches = [f"the stored record is corrupt, and can't be recomputed ({type(error).__name__})."]
    audit.mismatches += [f"{record_label}: {mismatch}" for mismatch in mismatches]
