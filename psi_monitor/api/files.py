"""Compares the shared columns of two files."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from psi_monitor.api.baseline import build_baseline, build_comparison_rows, fit_without_dates_and_identifiers
from psi_monitor.api.options import build_binning_options, pop_policy
from psi_monitor.config.schema import FileOptions
from psi_monitor.counting.numpy_counter import count_batches
from psi_monitor.errors import DataError, UnbinnableColumnError
from psi_monitor.runtime.paths import parse_local_path
from psi_monitor.sources import ColumnResolver


def compare_files(
    expected_path: str, actual_path: str, file_options: FileOptions, **options: Any
) -> tuple[list[tuple[Any, ...]], list[str]]:
    """Return a row of `COMPARISON_COLUMNS` for each column in both files, and notes that list the skipped columns."""
    from psi_monitor.sources.files.source import FileSource

    parse_local_path(expected_path, "EXPECTED")
    parse_local_path(actual_path, "ACTUAL")
    expected_source = FileSource(Path.cwd(), expected_path, file_options)
    expected_names = expected_source.list_columns()
    actual_source = FileSource(Path.cwd(), actual_path, file_options, expected_columns=expected_names)
    expected_columns = ColumnResolver(expected_names, expected_path)
    actual_columns = ColumnResolver(actual_source.list_columns(), actual_path)
    shared_names = [name for name in expected_names if name in actual_columns]
    if not shared_names:
        raise DataError("api.no_shared_columns", expected_path=expected_path, actual_path=actual_path)

    sample = expected_source.fetch_rows(shared_names, None)
    policy = pop_policy(options)
    if not sample.row_count:
        raise DataError("api.empty_expected_sample")
    binning_options = {name: build_binning_options(options, {}, name) for name in shared_names}
    fit_result, skip_reasons = fit_without_dates_and_identifiers(sample.columns, sample.row_count, binning_options)
    skipped_names = [
        name
        for name in shared_names
        if name in skip_reasons or isinstance(fit_result.column_errors.get(name), UnbinnableColumnError)
    ]
    variables = [name for name in shared_names if name not in skipped_names]
    if not variables:
        raise DataError("api.no_comparable_shared_columns", expected_path=expected_path, actual_path=actual_path)
    column_errors = {name: error for name, error in fit_result.column_errors.items() if name in variables}
    baseline = build_baseline(replace(fit_result, column_errors=column_errors), policy)
    batches = actual_source.iter_batches(variables)
    counts = count_batches(batches, baseline.frozen_baseline.build_histogram_specs(variables))

    all_names = (*expected_names, *actual_columns.names)
    unshared_names = [name for name in all_names if name not in actual_columns or name not in expected_columns]
    notes = []
    if unshared_names:
        notes.append(f"In only one file: {', '.join(unshared_names)}.")
    if skipped_names:
        notes.append(f"Left out as dates or identifiers: {', '.join(skipped_names)}.")
    return build_comparison_rows(baseline, counts), notes
