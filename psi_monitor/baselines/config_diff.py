"""Compares a model's configuration with its frozen baseline."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from psi_monitor.baselines.bin_import.labels import ImportedBinning
from psi_monitor.baselines.bin_import.tables import read_bin_files
from psi_monitor.baselines.fitting import dump_binning_options
from psi_monitor.checks.definition import BaselineScope
from psi_monitor.checks.registry import find_checks_without_baseline_statistics
from psi_monitor.config.schema import Config, Model, OutcomeSettings
from psi_monitor.connections.sql_references import add_value_hash, add_value_hashes, is_same_setting, remove_value_hash
from psi_monitor.domain.baseline import DevelopmentSampleInfo, FrozenBaseline
from psi_monitor.domain.cohorts import FrozenOutcome
from psi_monitor.errors import ConfigError, MonitorError
from psi_monitor.records.baselines import BaselineRecord
from psi_monitor.records.runs import Notice


def build_development_sample_info(model: Model) -> DevelopmentSampleInfo:
    where = add_value_hash(model.where) if model.where else model.where
    return DevelopmentSampleInfo(where, add_value_hashes(_dump_development_settings(model)))


def _dump_development_settings(model: Model) -> dict[str, Any]:
    return model.development.model_dump(mode="json", exclude={"bins", "rows", "gini", "bads"}, exclude_none=True)


def serialize_outcome_options(model: Model, outcome: OutcomeSettings) -> dict[str, Any]:
    """Return the settings that define `outcome`. Its name, lag and label source may change, so they are omitted."""
    options = outcome.model_dump(mode="json", exclude={"name", "lag", "source"}, exclude_defaults=True)
    if outcome is model.outcomes[0]:
        options |= model.development.model_dump(include={"gini", "bads"}, exclude_none=True)
    if model.score and model.score.risk:
        options["risk"] = model.score.risk
    return options


def get_frozen_outcome_settings(configured_settings: OutcomeSettings, frozen_outcome: FrozenOutcome) -> OutcomeSettings:
    """Return the settings in `frozen_outcome`, with the name, lag and label source of `configured_settings`."""
    options = {name: value for name, value in frozen_outcome.options.items() if name in OutcomeSettings.model_fields}
    if not configured_settings.source:
        # Labels in the scored rows are never unmatched, and validation rejects `unmatched` without a source.
        options.pop("unmatched", None)
    if is_same_setting(options.get("where"), configured_settings.where):
        # The frozen `where` may contain an expanded secret. The configured `${...}` reference keeps the secret
        # out of the stored SQL.
        options["where"] = configured_settings.where
    elif "where" in options:
        options["where"] = remove_value_hash(options["where"])
    options["name"] = configured_settings.display_name
    options["lag"] = configured_settings.lag
    options["source"] = configured_settings.source
    return OutcomeSettings.model_validate(options)


def load_imported_binnings(config: Config, model: Model, bin_files: Sequence[str] = ()) -> dict[str, ImportedBinning]:
    """Read `bin_files`, or the model's `development.bins` if `bin_files` is empty."""
    paths = [config.resolve_path(name) for name in bin_files or model.development.bins]
    return read_bin_files(paths, model.monitored_variables, model.development.rows)


def get_monitored_variable_names(model: Model, baseline: FrozenBaseline) -> list[str]:
    """Return the names of the monitored variables, including all imported variables if `model.variables` is empty."""
    names = list(model.monitored_variables)
    if not model.variables:
        names += baseline.sample_info.imported_variables
    return list(dict.fromkeys(names))


def find_unfrozen_columns(model: Model, baseline: FrozenBaseline) -> list[str]:
    """Return the configured variables and segment columns that are not in `baseline`."""
    variables = [name for name in model.monitored_variables if name not in baseline.variables]
    segment_columns = [name for name in model.segments if name not in baseline.segment_columns]
    return list(dict.fromkeys(variables + segment_columns))


def find_missing_data_quality_checks(model: Model, baseline: FrozenBaseline) -> list[str]:
    """Return the names of the checks whose development statistics are not in `baseline`."""
    monitored_names = set(get_monitored_variable_names(model, baseline))
    return find_checks_without_baseline_statistics(BaselineScope(baseline, monitored_names, model.key))


def validate_baseline_frequency(model: Model, baselines: Sequence[BaselineRecord]) -> None:
    if baselines and baselines[0].frequency != model.period:
        raise ConfigError("baseline.frequency_changed", frozen=baselines[0].frequency, configured=model.period)


def diff_config_against_baseline(config: Config, model: Model, baseline: FrozenBaseline) -> list[Notice]:
    """Return notices of the settings that were edited after `baseline` was frozen."""
    edited_names = _find_edited_variables(model, baseline) + _find_edited_outcomes(model, baseline)
    edited_names += [name for name in _find_edited_imports(config, model, baseline) if name not in edited_names]
    notices = []
    if edited_names:
        notices.append(Notice("settings_differ", ", ".join(edited_names)))
    if not is_same_setting(baseline.sample_info.where, model.where):
        notices.append(Notice("population_differs", "where"))
    if not is_same_setting(baseline.sample_info.development, _dump_development_settings(model)):
        notices.append(Notice("population_differs", "development"))
    return notices


def _find_edited_variables(model: Model, baseline: FrozenBaseline) -> list[str]:
    names = []
    for name, effective_options in model.monitored_variables.items():
        if name not in baseline.variables:
            continue
        # Adding a role to a segment column is not an edit, whether or not it was listed as a variable before.
        declared_options = model.variables.get(name, effective_options)
        equivalent_options = [dump_binning_options(effective_options), dump_binning_options(declared_options)]
        if baseline.variables[name].options not in equivalent_options:
            names.append(name)
    return names


def _find_edited_outcomes(model: Model, baseline: FrozenBaseline) -> list[str]:
    names = []
    for settings in model.outcomes:
        frozen_outcome = baseline.outcomes.get(settings.display_name)
        if frozen_outcome and not is_same_setting(frozen_outcome.options, serialize_outcome_options(model, settings)):
            names.append(settings.display_name)
    return names


def _find_edited_imports(config: Config, model: Model, baseline: FrozenBaseline) -> list[str]:
    # A bin file may be deleted after its bins are frozen, so an unreadable file is not an edit.
    with suppress(MonitorError):
        return [
            name
            for name, binning in load_imported_binnings(config, model).items()
            if name in baseline.variables and not _matches_baseline(binning, baseline, name)
        ]
    return []


def _matches_baseline(binning: ImportedBinning, baseline: FrozenBaseline, name: str) -> bool:
    variable = baseline.variables[name]
    if binning.bins != variable.bins or binning.points != variable.points:
        return False
    return not binning.counts or list(binning.counts) == baseline.get_expected_counts(name)
