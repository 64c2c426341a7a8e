"""Recomputes stored revisions and cohorts from their counts, and lists the differences."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from psi_monitor import serialization
from psi_monitor.commands.audit.export import format_cohort_directory_name
from psi_monitor.config.threshold_schedule import get_effective_policy
from psi_monitor.domain.counts import Counts
from psi_monitor.evaluation.cohort import get_cohort_status
from psi_monitor.evaluation.period import Evaluation
from psi_monitor.history import mappers
from psi_monitor.history.derived_rows import (
    build_baseline_bin_rows,
    build_result_columns,
    build_segment_summary_rows,
    serialize_contributions_by_variable,
)
from psi_monitor.history.store import HistoryStore
from psi_monitor.monitoring.cohorts import evaluate_cohort_record
from psi_monitor.monitoring.runs import BaselinesById, RunInput, evaluate_run
from psi_monitor.records.baselines import BaselineRecord
from psi_monitor.records.cohorts import Cohort
from psi_monitor.records.provenance import compute_sha256
from psi_monitor.records.runs import Run
from psi_monitor.workspace import format_software_versions

_RELATIVE_TOLERANCE = 1e-8
_ABSOLUTE_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Verification:
    """The mismatches in one stored record, and the rows that compare its stored and recomputed figures."""

    mismatches: list[str]
    rows: list[dict[str, Any]]


def verify_revision(store: HistoryStore, run: Run, baselines: BaselinesById, *, is_reported: bool) -> Verification:
    """Verify `run`. The verification has a row for each of its results."""
    baseline_record = baselines.get(run.baseline_id)
    mismatches = _verify_content_hashes(baseline_record, baselines.get(run.first_baseline_id))
    serialized_counts = store.runs.load_serialized_counts(run.id)
    content_hash = baseline_record.content_hash if baseline_record else ""
    if run.compute_checksum(content_hash) != run.checksum or not serialized_counts.has_valid_checksum():
        mismatches.append("the counts, thresholds or SQL no longer match their checksum.")
    if run.is_measured:
        scheduled_policy = get_effective_policy(
            store.thresholds.list_threshold_entries(run.model), run.period, run.policy
        )
        if scheduled_policy != run.policy:
            mismatches.append("the recorded thresholds are not those that the period was evaluated with.")
    if baseline_record:
        mismatches += _verify_baseline_bin_rows(store, baseline_record)

    counts = serialized_counts.to_counts()
    evaluation = evaluate_run(store, RunInput.from_stored_run(run, counts, baselines), before_run_id=run.id)
    stored_run_row = mappers.run_to_row(run) | {"facts": run.violations}
    mismatches += _diff_rows("the period", stored_run_row, _build_run_row(evaluation, counts))
    mismatches += _diff_contributions(
        store.runs.load_serialized_contributions(run), serialize_contributions_by_variable(evaluation.results, counts)
    )

    result_columns = build_result_columns(evaluation.results, run.policy)
    summary_rows = []
    if baseline_record:
        summary_rows = build_segment_summary_rows(baseline_record.frozen_baseline, counts, result_columns)
    if not _is_close(store.runs.list_segment_summary_rows(run), summary_rows):
        mismatches.append("psi_scores, or the segments' trends, are not what the counts give.")
    result_verification = _verify_results(store, run, result_columns, is_reported=is_reported)
    return Verification(mismatches + result_verification.mismatches, result_verification.rows)


def _verify_content_hashes(*baseline_records: BaselineRecord | None) -> list[str]:
    return [
        f"baseline {record.version} no longer matches its content hash."
        for record in baseline_records
        if record and compute_sha256(record.content) != record.content_hash
    ]


def _verify_baseline_bin_rows(store: HistoryStore, record: BaselineRecord) -> list[str]:
    if store.baselines.get_baseline_bin_rows(record) == set(build_baseline_bin_rows(record.frozen_baseline)):
        return []
    return [f"the labels or expected counts in psi_bins are not those of baseline {record.version}."]


def _build_run_row(evaluation: Evaluation, counts: Counts) -> dict[str, Any]:
    """Return the values that `evaluation` and `counts` determine, keyed by their column in `monitor_runs`."""
    return {
        "status": evaluation.status,
        "data_status": evaluation.data_status,
        "population_status": evaluation.population_status,
        "alarms": evaluation.alarms,
        "alarm_categories": evaluation.alarm_categories,
        "alarm_status": evaluation.alarm_status,
        "facts": evaluation.detailed_violations,
        "usual_rows": evaluation.typical_row_count,
        "rows": None if counts.has_failed else counts.row_count,
    }


def _verify_results(
    store: HistoryStore, run: Run, recomputed_columns: Mapping[str, Sequence[Any]], *, is_reported: bool
) -> Verification:
    stored_rows = store.runs.list_result_rows(run)
    recomputed_count = len(recomputed_columns["status"])
    if len(stored_rows) != recomputed_count:
        return Verification([f"{len(stored_rows)} results are stored, but the counts give {recomputed_count}."], [])
    mismatches = []
    rows = []
    for index, stored_row in enumerate(stored_rows):
        recomputed_row = {name: values[index] for name, values in recomputed_columns.items()}
        differences = _diff_result_rows(run, stored_row, recomputed_row)
        mismatches += differences
        rows.append(
            {
                "revision": run.revision,
                "as_reported": is_reported,
                "provisional": run.is_provisional,
                "segment": stored_row["segment"],
                "variable": stored_row["variable"],
                "psi": stored_row["psi"],
                "recomputed_psi": recomputed_row["psi"],
                "status": stored_row["status"],
                "matches": not differences,
            }
        )
    return Verification(mismatches, rows)


def verify_cohort(store: HistoryStore, cohort: Cohort, baselines: BaselinesById, revisions: list[Run]) -> Verification:
    """Verify `cohort`. `revisions` are the runs of the period in which it was evaluated. The result has one row."""
    stored_results = store.cohorts.list_results(cohort)
    mismatches = []
    if cohort.compute_checksum() != cohort.checksum:
        mismatches.append("the counts, thresholds or SQL no longer match their checksum.")
    mismatches += _verify_content_hashes(baselines.get(cohort.baseline_id))
    if cohort.policy_json not in [run.policy_json for run in revisions]:
        mismatches.append("its thresholds are not those of the period that evaluated it.")

    recomputed_results, information_values = evaluate_cohort_record(cohort, store, baselines)
    stored_row = mappers.cohort_to_row(cohort)
    recomputed_row = {
        "status": get_cohort_status(recomputed_results),
        "variables": serialization.serialize_information_values(information_values),
    }
    mismatches += _diff_rows("the cohort", stored_row, recomputed_row)
    for stored_result, recomputed_result in zip(stored_results, recomputed_results, strict=True):
        mismatches += _diff_rows(
            stored_result.segment or "the overall population",
            mappers.performance_to_row(stored_result),
            mappers.performance_to_row(recomputed_result),
        )

    summary = {name: stored_row[name] for name in ("outcome", "period", "kind", "status", "error", "recorded_at")}
    summary["folder"] = format_cohort_directory_name(cohort)
    summary["gini"] = stored_results[0].gini
    summary["recomputed_gini"] = recomputed_results[0].gini
    summary["matches"] = not mismatches
    return Verification(mismatches, [summary])


def _diff_result_rows(run: Run, stored_row: Mapping[str, Any], recomputed_row: Mapping[str, Any]) -> list[str]:
    ignored_columns = []
    if _parse_numpy_version(run.software_version) != _parse_numpy_version(format_software_versions()):
        # NumPy's random streams may change between versions, which changes simulated p-values. The status is
        # still compared.
        ignored_columns.append("pooled_p_value")
        if recomputed_row["test"] == "simulated":
            ignored_columns.append("p_value")
    subject = recomputed_row["variable"]
    if recomputed_row["segment"]:
        subject += f" in {recomputed_row['segment']}"
    compared_row = {name: value for name, value in recomputed_row.items() if name not in ignored_columns}
    return _diff_rows(subject, stored_row, compared_row)


def _parse_numpy_version(software_versions: str) -> str:
    return software_versions.rpartition("numpy")[2]


def _diff_contributions(stored_json: Mapping[str, str], recomputed_json: Mapping[str, str]) -> list[str]:
    """Compare the PSI contributions. Both arguments map each variable's name to a JSON array of rows."""
    mismatches = []
    for name in {**stored_json, **recomputed_json}:
        stored_values = _parse_contributions(stored_json.get(name, "[]"))
        recomputed_values = _parse_contributions(recomputed_json.get(name, "[]"))
        is_match = len(stored_values) == len(recomputed_values) and np.allclose(
            stored_values, recomputed_values, rtol=_RELATIVE_TOLERANCE, atol=_ABSOLUTE_TOLERANCE
        )
        if not is_match:
            mismatches.append(f"{name}: its bins' contributions are not what the counts give.")
    return mismatches


def _parse_contributions(rows_json: str) -> list[float]:
    return [value for row in json.loads(rows_json) for value in row]


def _diff_rows(subject: str, stored_row: Mapping[str, Any], recomputed_row: Mapping[str, Any]) -> list[str]:
    """Return a mismatch for each column of `recomputed_row` that differs in `stored_row`."""
    return [
        f"{subject}: {name} is stored as {stored_row[name]}, but the counts give {value}."
        for name, value in recomputed_row.items()
        if not _is_close(stored_row[name], value)
    ]


def _is_close(left: Any, right: Any) -> bool:
    """Compare `left` and `right` recursively, with a tolerance for floats."""
    if isinstance(left, float) and isinstance(right, float):
        return math.isclose(left, right, rel_tol=_RELATIVE_TOLERANCE, abs_tol=_ABSOLUTE_TOLERANCE)
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(_is_close(left[key], right[key]) for key in left)
    if isinstance(left, list | tuple) and isinstance(right, list | tuple):
        return len(left) == len(right) and all(map(_is_close, left, right, strict=True))
    return bool(left == right)
