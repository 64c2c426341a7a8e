"""Stores a baseline: a first version, an amendment that adds variables, or an approved new version."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from psi_monitor import serialization
from psi_monitor.baselines.config_diff import (
    diff_config_against_baseline,
    find_missing_data_quality_checks,
    validate_baseline_frequency,
)
from psi_monitor.baselines.development import fit_baseline
from psi_monitor.baselines.development_outcomes import fit_missing_outcomes
from psi_monitor.baselines.outcomes import describe_unlabelled_rows
from psi_monitor.checks.policy import Policy
from psi_monitor.config.schema import Model
from psi_monitor.config.threshold_schedule import build_threshold_schedule, get_effective_policy
from psi_monitor.domain.baseline import FrozenBaseline
from psi_monitor.domain.bins import Bins, NumericBins
from psi_monitor.domain.cohorts import FrozenOutcome
from psi_monitor.domain.periods import MAX_PERIOD, MIN_PERIOD, Period
from psi_monitor.errors import ConfigError, ErrorMessage, MonitorError, join_lines
from psi_monitor.evaluation.cohort import compute_effective_bad_count
from psi_monitor.history.store import HistoryStore
from psi_monitor.metrics.significance import compute_noise_floor
from psi_monitor.records.baselines import BaselineRecord
from psi_monitor.records.provenance import compute_sha256
from psi_monitor.runtime.durations import log_duration
from psi_monitor.workspace import Workspace, format_software_versions

_logger = logging.getLogger(__name__)

_MIN_RELIABLE_BAD_COUNT = 100
_MIN_DOMINANT_BIN_SHARE = 0.99


@dataclass(frozen=True)
class Approval:
    """The approver and reason of a change, and the first period that it applies to."""

    first_period: Period | None = None
    approved_by: str | None = None
    reason: str | None = None


@dataclass(frozen=True)
class FreezeResult:
    """The result of freezing one model's baseline."""

    model: str
    action: Literal["frozen", "extended", "unchanged"]
    baseline_record: BaselineRecord
    warnings: list[str]
    # One error for each configured outcome that is not in the baseline.
    outcome_errors: list[MonitorError]


def freeze_baselines(
    workspace: Workspace, models: Sequence[Model], approval: Approval, bin_files: Sequence[str]
) -> list[FreezeResult]:
    """Freeze each of `models` independently, then raise one error that lists every failure, if there is any."""

    def freeze_or_return_error(model: Model) -> FreezeResult | MonitorError:
        try:
            with log_duration(_logger, "freeze", model=model.name):
                return _freeze_baseline(workspace, model, approval, bin_files)
        except MonitorError as error:
            return error.with_context(model.name)

    # If the history database is unusable, `exists` raises one error here, instead of one error for each model.
    workspace.database.exists()

    attempts = workspace.map_models(models, freeze_or_return_error)
    results = [attempt for attempt in attempts if isinstance(attempt, FreezeResult)]
    errors = [attempt for attempt in attempts if isinstance(attempt, MonitorError)]
    for result in results:
        errors += [error.with_context(result.model) for error in result.outcome_errors]
    if errors:
        raise _combine_errors(errors, results)
    return results


def _combine_errors(errors: Sequence[MonitorError], results: Sequence[FreezeResult]) -> MonitorError:
    lines = [error.message for error in errors]
    if results:
        lines.append(ErrorMessage("baseline.partly_frozen", models=", ".join(result.model for result in results)))
    has_config_error = any(isinstance(error, ConfigError) for error in errors)
    error_type = ConfigError if has_config_error else type(errors[0])
    return error_type(join_lines(*lines))


def _freeze_baseline(workspace: Workspace, model: Model, approval: Approval, bin_files: Sequence[str]) -> FreezeResult:
    latest_record = _load_latest_baseline_record(workspace, model)
    if approval.first_period:
        model.frequency.validate_period(approval.first_period)
    baseline_to_amend = _select_baseline_to_amend(workspace, model, approval, latest_record)

    baseline = fit_baseline(workspace, model, bin_files, baseline_to_amend)
    baseline, outcome_errors = fit_missing_outcomes(workspace, model, baseline)
    content = serialization.serialize_baseline(baseline)
    warnings = _build_warnings(workspace, model, baseline)

    with workspace.begin_write() as store:
        # Fitting ran without the write lock, so another process may have stored a baseline since `latest_record`.
        current_record = next(reversed(store.baselines.list_baselines(model.name)), None)
        if current_record and _is_unchanged(current_record, baseline, approval):
            has_new_version_arguments = approval.approved_by or approval.reason or bin_files
            if baseline is baseline_to_amend and has_new_version_arguments:
                raise ConfigError("baseline.already_frozen", version=current_record.version)
            return FreezeResult(model.name, "unchanged", current_record, warnings, outcome_errors)
        if current_record != latest_record:
            raise MonitorError("baseline.concurrent_freeze")

        version = 1
        amendment = 0
        first_period = approval.first_period or MIN_PERIOD
        if current_record and baseline_to_amend:
            version = current_record.version
            amendment = current_record.amendment + 1
            first_period = _get_amendment_first_period(store, current_record)
        elif current_record:
            version = current_record.version + 1
            _validate_version_first_period(store, model, first_period)
        new_record = BaselineRecord(
            model=model.name,
            version=version,
            amendment=amendment,
            first_period=first_period,
            content=content,
            content_hash=compute_sha256(content),
            approved_by=approval.approved_by,
            reason=approval.reason,
            recorded_at=workspace.get_current_time(),
            software_version=format_software_versions(),
            frequency=model.period,
        )
        store.baselines.add_baseline(new_record)
    return FreezeResult(model.name, "extended" if amendment else "frozen", new_record, warnings, outcome_errors)


def _load_latest_baseline_record(workspace: Workspace, model: Model) -> BaselineRecord | None:
    """Return the model's latest stored baseline, if any. Raise ConfigError if `model.period` has changed."""
    if not workspace.database.exists():
        return None
    with workspace.begin_read() as store:
        baseline_records = store.baselines.list_baselines(model.name)
    validate_baseline_frequency(model, baseline_records)
    return baseline_records[-1] if baseline_records else None


def _select_baseline_to_amend(
    workspace: Workspace, model: Model, approval: Approval, latest_record: BaselineRecord | None
) -> FrozenBaseline | None:
    """Return the baseline in `latest_record`, or None if a first or a new version must be fitted.

    Raise ConfigError if a new version lacks its approval, or if settings were edited without a new version.
    """
    if not latest_record:
        return None
    if approval.first_period:
        if not (approval.approved_by and approval.reason):
            raise ConfigError("baseline.already_frozen", version=latest_record.version)
        return None
    differences = diff_config_against_baseline(workspace.config, model, latest_record.frozen_baseline)
    if differences:
        subjects = "; ".join(difference.subject for difference in differences)
        raise ConfigError("baseline.settings_changed", settings=subjects, version=latest_record.version)
    return latest_record.frozen_baseline


def _is_unchanged(record: BaselineRecord, baseline: FrozenBaseline, approval: Approval) -> bool:
    return record.frozen_baseline == baseline and approval.first_period in (None, record.first_period)


def _get_amendment_first_period(store: HistoryStore, amended_record: BaselineRecord) -> Period:
    """Return the period after the last successfully measured period, or `amended_record.first_period` if later."""
    last_measured_period = store.runs.find_last_measured_period(amended_record.model, exclude_failed=True)
    next_period = last_measured_period.shift(1) if last_measured_period else MIN_PERIOD
    return max(amended_record.first_period, next_period)


def _validate_version_first_period(store: HistoryStore, model: Model, first_period: Period) -> None:
    last_measured_period = store.runs.find_last_measured_period(model.name)
    if last_measured_period and first_period <= last_measured_period:
        raise ConfigError(
            "baseline.periods_already_evaluated",
            last_period=last_measured_period,
            next_period=last_measured_period.shift(1),
        )


def _build_warnings(workspace: Workspace, model: Model, baseline: FrozenBaseline) -> list[str]:
    policy = get_effective_policy(build_threshold_schedule(workspace.config, model), MAX_PERIOD)
    sample_info = baseline.sample_info
    warnings = []
    if sample_info.empty_periods:
        warnings.append(f"the development sample has no rows in {', '.join(sample_info.empty_periods)}.")
    if sample_info.undated_row_count:
        warnings.append(f"development rows excluded for an unreadable period: {sample_info.undated_row_count:,}.")
    for name in baseline.variables:
        warnings += _build_variable_warnings(baseline, name)
    for name, outcome in baseline.outcomes.items():
        warnings += _build_outcome_warnings(name, outcome)

    undersampled_variables = [name for name in baseline.variables if _is_undersampled(baseline, name, policy)]
    if undersampled_variables:
        warnings.append(
            f"the development sample is too small ever to show {', '.join(undersampled_variables)} as stable. "
            "Use more rows or fewer bins."
        )
    missing_checks = find_missing_data_quality_checks(model, baseline)
    if missing_checks:
        key_clause = f", with the column {model.key}" if model.key else ""
        warnings.append(
            f"the data quality checks {', '.join(missing_checks)} could not be added. "
            f"They need the development rows as they were frozen{key_clause}, or a new version."
        )
    return warnings


def _build_variable_warnings(baseline: FrozenBaseline, name: str) -> list[str]:
    variable = baseline.variables[name]
    expected_counts = baseline.get_expected_counts(name)
    missing_count, unseen_count = expected_counts[-2:]
    warnings = []
    if unseen_count:
        unseen_row_count = variable.unseen_row_count or max(_get_effective_counts(baseline, name)[-1], 1)
        warnings.append(f"{name}: {unseen_row_count:,} development rows fit no bin, and count as Unseen.")
    if missing_count == sum(expected_counts):
        warnings.append(f"{name} is missing in every development row.")
    elif _has_dominant_range_bin(variable.bins, expected_counts):
        warnings.append(
            f"{name}: nearly all development values lie in one range, so little drift can show. "
            "Look for outliers, or edges in another unit."
        )
    return warnings


def _build_outcome_warnings(name: str, outcome: FrozenOutcome) -> list[str]:
    warnings = []
    if outcome.development_counts:
        sentences = describe_unlabelled_rows(outcome.development_counts, outcome.options.get("default_date"))
        warnings += [f"{name}: {sentence}" for sentence in sentences]
    bad_count = compute_effective_bad_count(outcome, None)
    if bad_count < _MIN_RELIABLE_BAD_COUNT:
        warnings.append(f"{name} has only {bad_count:.0f} development bads, so its Gini is uncertain.")
    return warnings


def _get_effective_counts(baseline: FrozenBaseline, name: str) -> list[int]:
    """Return the effective sample size in each bin of the variable `name`.

    In a weighted sample, `get_expected_counts` returns scaled sums of weights, which are valid only as shares.
    """
    return list(baseline.counts.histograms["bins", name].counts[0].tolist())


def _is_undersampled(baseline: FrozenBaseline, name: str, policy: Policy) -> bool:
    """Return whether the development sample's noise alone puts the PSI of `name` above the watch threshold."""
    sample_size = max(sum(_get_effective_counts(baseline, name)), 1)
    non_empty_bin_count = sum(count != 0 for count in baseline.get_expected_counts(name))
    noise_floor = compute_noise_floor(sample_size, math.inf, non_empty_bin_count)
    return bool(noise_floor > policy.get_variable_rules(name).thresholds.watch)


def _has_dominant_range_bin(bins: Bins, counts: Sequence[int]) -> bool:
    """Return whether one numeric bin contains nearly all of `counts`, and covers more than a single value."""
    regular_counts = counts[: bins.regular_bin_count]
    if not isinstance(bins, NumericBins) or not any(regular_counts):
        return False
    largest_count = max(regular_counts)
    bin_index = regular_counts.index(largest_count)
    is_bounded = 0 < bin_index < len(bins.edges)
    if is_bounded and bins.edges[bin_index - 1].value == bins.edges[bin_index].value:
        return False
    return largest_count >= _MIN_DOMINANT_BIN_SHARE * sum(regular_counts)
