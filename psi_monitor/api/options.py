"""Validates the keyword options of the Python API."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from psi_monitor import limits
from psi_monitor.checks.policy import Policy, VariableRules
from psi_monitor.domain.options import THRESHOLD_PRESETS, BinningOptions
from psi_monitor.domain.settings import validate_settings
from psi_monitor.errors import ConfigError, DataError


def resolve_variables(
    variables: Iterable[str] | Mapping[str, Mapping[str, Any]] | None, column_keys: list[Any]
) -> Mapping[str, Mapping[str, Any]]:
    """Convert the `variables` argument of `Baseline.fit` to a mapping from each name to its binning options."""
    options_by_variable: Mapping[str, Mapping[str, Any]]
    if variables is None:
        options_by_variable = {str(key): {} for key in column_keys}
    elif isinstance(variables, str):
        options_by_variable = {str(variables): {}}
    elif isinstance(variables, Mapping):
        options_by_variable = variables
    else:
        options_by_variable = {str(name): {} for name in variables}
    variable_count = len(options_by_variable)
    if not 0 < variable_count <= limits.MAX_VARIABLES:
        raise DataError("api.invalid_variable_count", variable_count=variable_count, limit=limits.MAX_VARIABLES)
    return options_by_variable


def pop_policy(options: dict[str, Any]) -> Policy:
    """Remove the evaluation options from `options`, and return them as a `Policy`."""
    rules = {name: options.pop(name) for name in VariableRules.model_fields if name in options}
    thresholds = rules.get("thresholds")
    if isinstance(thresholds, str):
        if thresholds not in THRESHOLD_PRESETS:
            raise ConfigError("api.unknown_thresholds", presets=", ".join(THRESHOLD_PRESETS), value=thresholds)
        rules["thresholds"] = THRESHOLD_PRESETS[thresholds]
    log_base = options.pop("log_base", "e")
    return validate_settings(Policy, {"rules": rules, "log_base": log_base}, "options")


def build_binning_options(
    shared_options: Mapping[str, Any], variable_options: Mapping[str, Any], variable: str
) -> BinningOptions:
    """Merge and validate the options of `variable`. Its `variable_options` override `shared_options`."""
    merged_options = dict(shared_options)
    has_explicit_bins = not {"edges", "groups"}.isdisjoint([*variable_options, *shared_options])
    if has_explicit_bins:
        merged_options.pop("bins", None)
        merged_options.pop("method", None)
    merged_options.update(variable_options)
    settings = {
        name: value.tolist() if isinstance(value, np.ndarray) else value
        for name, value in merged_options.items()
        if value is not None
    }
    return validate_settings(BinningOptions, settings, variable)
