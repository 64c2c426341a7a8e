"""Writes the inputs and results of a stored period to files."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from psi_monitor import serialization
from psi_monitor.domain.periods import Period
from psi_monitor.evaluation.period import attach_bin_results
from psi_monitor.history import mappers
from psi_monitor.history.store import HistoryStore
from psi_monitor.monitoring.runs import BaselinesById
from psi_monitor.records.cohorts import Cohort
from psi_monitor.records.runs import Run, get_reported_revision
from psi_monitor.reporting.workbooks import write_performance_workbook, write_psi_workbook
from psi_monitor.runtime.atomic_writes import write_atomically
from psi_monitor.workspace import format_software_versions

_NO_SQL_COMMENT = "-- No SQL ran. Where the source is files, audit.json names them.\n"


def format_cohort_directory_name(cohort: Cohort) -> str:
    return f"cohort-{cohort.id}"


def export_revision(store: HistoryStore, run: Run, baselines: BaselinesById, directory: Path) -> None:
    directory.mkdir(exist_ok=True)
    counts = store.runs.load_counts(run.id)
    results = store.runs.list_results(run)
    if baseline_record := baselines.get(run.baseline_id):
        results = [
            attach_bin_results(result, baseline_record.frozen_baseline, counts, run.policy) for result in results
        ]
        # The stored text is written unchanged, so that the file's SHA-256 equals `content_hash`.
        write_atomically(directory / "baseline.json", baseline_record.content.encode())
    write_atomically(directory / "counts.json", serialization.serialize_counts(counts).encode())
    write_atomically(directory / "rules.json", run.policy_json.encode())
    write_atomically(directory / "queries.sql", (run.sql or _NO_SQL_COMMENT).encode())
    _write_json(directory / "results.json", store.runs.list_result_rows(run))
    write_psi_workbook(directory / "psi.xlsx", results, run.policy)


def export_cohort(store: HistoryStore, cohort: Cohort, baselines: BaselinesById, parent_directory: Path) -> None:
    directory = parent_directory / format_cohort_directory_name(cohort)
    directory.mkdir(exist_ok=True)
    baseline_record = baselines.get(cohort.baseline_id)
    content_by_file_name = {
        "counts.json": cohort.counts_json,
        "rules.json": cohort.policy_json,
        "queries.sql": cohort.sql,
        "baseline.json": baseline_record.content if baseline_record else "",
    }
    for file_name, content in content_by_file_name.items():
        if content:
            write_atomically(directory / file_name, content.encode())

    results = store.cohorts.list_results(cohort)
    result_rows = [mappers.performance_to_row(result) for result in results]
    information_values = mappers.cohort_to_row(cohort)["variables"]
    _write_json(directory / "results.json", {"results": result_rows, "variables": information_values})
    if baseline_record and cohort.counts and cohort.kind != "estimate":
        outcome = baseline_record.frozen_baseline.outcomes[cohort.outcome]
        write_performance_workbook(directory / "performance.xlsx", outcome, cohort.counts, results)


def _export_messages(store: HistoryStore, model: str, period: Period, directory: Path) -> list[dict[str, Any]]:
    """Write the content of each notification to `directory`, and return a row of metadata for each."""
    rows = []
    for message in store.outbox.list_model_messages(model, period):
        extension = "eml" if message.channel == "email" else "txt"
        file_name = f"message-{message.id}.{extension}"
        write_atomically(directory / file_name, message.content)
        metadata = _omit_columns(mappers.message_to_row(message), "content", "findings", "models")
        rows.append({"file": file_name} | metadata)
    return rows


def export_period_summary(
    store: HistoryStore,
    revisions: list[Run],
    cohorts: list[Cohort],
    mismatches: list[str],
    cohort_summaries: list[dict[str, Any]],
    directory: Path,
) -> None:
    """Write `audit.json`, and the notifications that it lists."""
    reported_run = get_reported_revision(revisions)
    model = reported_run.model
    period = reported_run.period
    baseline_ids = [run.baseline_id for run in revisions] + [cohort.baseline_id for cohort in cohorts]
    last_baseline_id = max(baseline_id or 0 for baseline_id in baseline_ids)
    message_rows = _export_messages(store, model, period, directory)
    config_changes = store.inventory.list_changes(model, period)
    summary = {
        "model": model,
        "period": period,
        "matches": not mismatches,
        "mismatches": mismatches,
        "audited_with": format_software_versions(),
        "reported_revision": reported_run.revision,
        "revisions": [
            _omit_columns(mappers.run_to_row(run), "counts_json", "policy_json", "sql", "facts")
            | {"incidents": store.incidents.list_incidents(run)}
            for run in revisions
        ],
        "baselines": [
            {"id": record.id} | _omit_columns(mappers.baseline_to_row(record), "content")
            for record in store.baselines.list_baselines(model)
            if (record.id or 0) <= last_baseline_id
        ],
        "thresholds": [
            mappers.threshold_entry_to_row(entry)
            for entry in store.thresholds.list_threshold_entries(model)
            if entry.first_period <= period
        ],
        "responses": [
            mappers.acknowledgement_to_row(acknowledgement)
            for acknowledgement in store.acknowledgements.list_acknowledgements(model)
            if acknowledgement.period <= period
        ],
        "changes": [mappers.change_to_row(change) for change in config_changes],
        "cohorts": cohort_summaries,
        "messages": message_rows,
    }
    _write_json(directory / "audit.json", summary)


def _omit_columns(row: Mapping[str, Any], *columns: str) -> dict[str, Any]:
    return {name: value for name, value in row.items() if name not in columns}


def _write_json(path: Path, value: Any) -> None:
    write_atomically(path, json.dumps(value, indent=1, ensure_ascii=False, default=str).encode())
