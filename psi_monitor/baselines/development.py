"""Builds a model's baseline from its development rows, from imported bins, or from both."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from psi_monitor.baselines.bin_import.labels import ImportedBinning
from psi_monitor.baselines.config_diff import (
    build_development_sample_info,
    find_missing_data_quality_checks,
    load_imported_binnings,
)
from psi_monitor.baselines.coverage import validate_bin_coverage
from psi_monitor.baselines.development_sample import (
    compute_chi_merge_classes,
    extract_weights,
    get_chi_merge_outcome_definition,
    load_development_rows,
)
from psi_monitor.baselines.documented_counts import apply_documented_counts, get_documented_counts
from psi_monitor.baselines.fitting import dump_binning_options, fit_baseline_from_columns
from psi_monitor.config.schema import Model
from psi_monitor.counting.distinct_keys import DistinctKeyCounter
from psi_monitor.domain.baseline import FrozenBaseline, FrozenVariable
from psi_monitor.domain.options import BinningOptions
from psi_monitor.domain.profiles import VolumeProfile
from psi_monitor.errors import ConfigError, DataError
from psi_monitor.sources import ColumnResolver, RowSample
from psi_monitor.sources.sql.source import SqlSource
from psi_monitor.sources.sql.verification import verify_sql_counts
from psi_monitor.workspace import Workspace


def fit_baseline(
    workspace: Workspace, model: Model, bin_files: Sequence[str], existing_baseline: FrozenBaseline | None = None
) -> FrozenBaseline:
    """Fit the model's variables, or extend `existing_baseline` with only the variables and counts that it lacks."""
    options = model.monitored_variables
    imported_binnings = load_imported_binnings(workspace.config, model, bin_files)
    if not model.variables:
        options |= {name: BinningOptions() for name in imported_binnings if name not in options}
    if not options:
        raise ConfigError("baseline.no_variables")

    stored_names = set(existing_baseline.variables if existing_baseline else ())
    baseline = existing_baseline or _fit_variables(workspace, model, options, imported_binnings, {})
    frozen_variables = {name: variable for name, variable in baseline.variables.items() if name in options}
    new_segments = [name for name in model.segments if name not in baseline.segment_columns]

    # New segments and data quality checks recount the frozen variables, so the development rows must be unchanged.
    if new_segments or (model.development.has_sample and find_missing_data_quality_checks(model, baseline)):
        # Data quality checks are optional, so unreadable rows are an error only if a segment needs them.
        ignored_errors = () if new_segments else (DataError,)
        with suppress(*ignored_errors):
            recounted_baseline = _fit_variables(
                workspace,
                model,
                options,
                imported_binnings,
                frozen_variables,
                require_rows=True,
                stored_names=stored_names,
            )
            if _has_same_development_counts(baseline, recounted_baseline, frozen_variables):
                return baseline.merge_additions(recounted_baseline)
        if new_segments:
            raise ConfigError("baseline.development_rows_changed", segment=new_segments[0])

    added_options = {name: options[name] for name in options if name not in frozen_variables}
    if not added_options:
        return baseline
    additions = _fit_variables(workspace, model, added_options, imported_binnings, {})
    return baseline.merge_additions(replace(additions, volume_profile=None))


def _has_same_development_counts(
    baseline: FrozenBaseline, recounted_baseline: FrozenBaseline, names: Collection[str]
) -> bool:
    return all(
        recounted_baseline.get_expected_counts(name) == baseline.get_expected_counts(name)
        for name in names
        if name not in baseline.sample_info.imported_variables
    )


def _fit_variables(
    workspace: Workspace,
    model: Model,
    options: Mapping[str, BinningOptions],
    imported_binnings: Mapping[str, ImportedBinning],
    frozen_variables: dict[str, FrozenVariable],
    *,
    require_rows: bool = False,
    stored_names: Collection[str] = (),
) -> FrozenBaseline:
    """Fit and count the variables in `options`, reusing the bins in `imported_binnings` and `frozen_variables`.

    `require_rows` loads the development rows even if the bin files have every count. The bin coverage of the
    variables in `stored_names` is not validated again.
    """
    names = list(options)
    baseline = _build_partial_baseline(model, options, imported_binnings, frozen_variables)
    documented_counts = get_documented_counts(imported_binnings, names)
    uncounted_columns = [name for name in names if name not in documented_counts or options[name].contribution]
    uncounted_columns += model.segments
    if uncounted_columns and imported_binnings and not model.development.has_sample:
        raise ConfigError("baseline.counts_required", column=uncounted_columns[0])

    has_cutoff = baseline.cutoff is not None
    uses_chi_merge = any(options[name].method == "chi_merge" for name in names if name not in frozen_variables)
    fetched_sample = None
    sample = RowSample({}, 0)
    weights = None
    classes = None
    if require_rows or uncounted_columns or (has_cutoff and model.development.has_sample):
        columns = _list_required_columns(workspace, model, options)
        outcome_definition = get_chi_merge_outcome_definition(workspace, model) if uses_chi_merge else None
        fetched_sample = load_development_rows(workspace, model, columns, outcome_definition)
        baseline = replace(baseline, volume_profile=_build_volume_profile(model, fetched_sample))
        sample, weights = extract_weights(model, fetched_sample)
        baseline = _add_period_gaps(baseline, model, sample)
        if uses_chi_merge:
            classes = compute_chi_merge_classes(model, sample)

    fit_result = fit_baseline_from_columns(
        sample.columns,
        sample.row_count,
        options,
        baseline,
        classes,
        reject_identifiers=True,
        weights=weights,
        on_progress=workspace.report_progress,
    )
    baseline = fit_result.require_complete_baseline()
    for name in names:
        bin_counts = baseline.counts.get_bin_counts(name)
        if bin_counts and name not in stored_names:
            validate_bin_coverage(name, baseline.variables[name].bins, bin_counts)
    if fetched_sample:
        _verify_warehouse_counts(workspace, model, baseline, fetched_sample, names)
    score_column = baseline.score_variable
    if has_cutoff and score_column in names and baseline.variables[score_column].bins.type != "numeric":
        raise ConfigError("baseline.cutoff_requires_numeric_score", score=score_column)
    return replace(baseline, counts=apply_documented_counts(baseline, documented_counts))


def _build_partial_baseline(
    model: Model,
    options: Mapping[str, BinningOptions],
    imported_binnings: Mapping[str, ImportedBinning],
    frozen_variables: dict[str, FrozenVariable],
) -> FrozenBaseline:
    """Return a baseline without counts, with the model's settings and the variables whose bins need no fitting."""
    imported_variables = {
        name: FrozenVariable(
            binning.bins, dump_binning_options(options[name]), binning.points, options[name].contribution
        )
        for name, binning in imported_binnings.items()
        if name in options
    }
    score = model.score
    return FrozenBaseline(
        imported_variables | frozen_variables,
        score_variable=score.column if score else None,
        cutoff=score.cutoff if score else None,
        pass_direction=score.passes if score else None,
        segment_columns=model.segments,
        sample_info=replace(build_development_sample_info(model), imported_variables=tuple(imported_binnings)),
    )


def _list_required_columns(workspace: Workspace, model: Model, options: Mapping[str, BinningOptions]) -> list[str]:
    contribution_columns = [variable_options.contribution for variable_options in options.values()]
    other_columns = [*contribution_columns, model.target, *model.segments, _find_key_column(workspace, model)]
    return [*options, *filter(None, other_columns)]


def _find_key_column(workspace: Workspace, model: Model) -> str | None:
    """Return the model's key, or None if the development sample has a separate source that lacks that column."""
    if model.key and model.development.source:
        source = workspace.create_development_source(model)
        if model.key not in ColumnResolver(source.list_columns(), source.name):
            return None
    return model.key


def _build_volume_profile(model: Model, sample: RowSample) -> VolumeProfile:
    profile = VolumeProfile(sample.row_count, model.key)
    if model.key and model.key in sample.columns:
        key_counter = DistinctKeyCounter()
        key_counter.add_keys(sample.columns[model.key], sample.period_ordinals)
        distinct_key_count = sum(key_counter.count_by_period().values())
        profile = replace(profile, duplicate_count=sample.row_count - distinct_key_count)

    # Date statistics describe the monitored source's typical volume, so the sample must have all of that source's rows
    # in the development window. A weighted sample has only some of them.
    development = model.development
    has_separate_source = development.source not in (None, model.source)
    has_separate_filter = development.where not in (None, model.where)
    if development.weight or has_separate_source or has_separate_filter or sample.days is None:
        return profile
    return profile.with_date_statistics(sample.days, sample.frequency)


def _add_period_gaps(baseline: FrozenBaseline, model: Model, sample: RowSample) -> FrozenBaseline:
    """Return `baseline` with the development periods that are empty in `sample`, and its undated row count."""
    if sample.period_ordinals is None:
        return baseline
    ordinals = pc.unique(pa.array(sample.period_ordinals)).to_pylist()
    periods_with_rows = {model.frequency.get_period(ordinal) for ordinal in ordinals}
    empty_periods = tuple(period for period in model.development.periods or () if period not in periods_with_rows)
    sample_info = replace(baseline.sample_info, empty_periods=empty_periods, undated_row_count=sample.undated_row_count)
    return replace(baseline, sample_info=sample_info)


def _verify_warehouse_counts(
    workspace: Workspace, model: Model, baseline: FrozenBaseline, sample: RowSample, names: Sequence[str]
) -> None:
    """Verify that SQL and NumPy give the same counts for `sample`, if its source is a warehouse."""
    source = workspace.create_development_source(model)
    if not isinstance(source, SqlSource):
        return
    workspace.report_progress(f"{model.name}: verifying the SQL counts", 0, 1)
    specs = baseline.build_histogram_specs(names)
    verify_sql_counts(source, sample, model.development.periods, specs, baseline.segment_columns)
