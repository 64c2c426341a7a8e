"""Resolve a model's dated threshold entries to the policy of a period, and reject retroactive changes to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from psi_monitor.checks.policy import Policy, VariableRules
from psi_monitor.config.schema import Config, MethodSettings, Model, ThresholdEntrySettings
from psi_monitor.domain.options import THRESHOLD_PRESETS, Thresholds
from psi_monitor.domain.periods import MIN_PERIOD, Period
from psi_monitor.errors import ConfigError

# The `variable` of an entry that applies to the entire model.
_MODEL_SCOPE = ""


@dataclass(frozen=True)
class ThresholdScheduleEntry:
    """Settings that take effect in `first_period`.

    `variable` is empty for a model-level entry. The model's undated method settings are the entry for `MIN_PERIOD`.
    """

    first_period: Period
    variable: str
    settings: dict[str, Any]
    approved_by: str | None = None
    reason: str | None = None


def build_threshold_schedule(config: Config, model: Model) -> list[ThresholdScheduleEntry]:
    global_settings = _apply_defaults(_get_explicit_method_settings(config))
    initial_settings = _merge_settings(global_settings, _get_explicit_method_settings(model))
    initial_entry = ThresholdScheduleEntry(MIN_PERIOD, _MODEL_SCOPE, initial_settings)
    dated_entries = [_build_dated_entry(entry) for entry in model.thresholds]
    dated_entries.sort(key=lambda entry: (entry.first_period, entry.variable))
    return [initial_entry, *dated_entries]


def _build_dated_entry(entry: ThresholdEntrySettings) -> ThresholdScheduleEntry:
    settings = _get_explicit_method_settings(entry)
    if entry.preset:
        settings["thresholds"] = THRESHOLD_PRESETS[entry.preset]
    elif entry.watch:
        settings["thresholds"] = entry.model_dump(include=set(Thresholds.model_fields))
    return ThresholdScheduleEntry(
        first_period=entry.first,
        variable=entry.variable or _MODEL_SCOPE,
        settings=settings,
        approved_by=entry.approved_by,
        reason=entry.reason,
    )


def get_effective_policy(
    entries: Sequence[ThresholdScheduleEntry], period: Period, default_policy: Policy | None = None
) -> Policy:
    """Return the policy that results from applying the entries up to `period` in date order.

    An entry overrides only the settings that it contains, and a variable's entries override the model's entries
    regardless of their dates. Settings that no entry contains come from `default_policy`, or else from `Policy()`.
    """
    base_policy = default_policy or Policy()
    effective_entries = [entry for entry in entries if entry.first_period <= period]
    effective_entries.sort(key=lambda entry: entry.first_period)

    model_settings = _apply_entries(_policy_to_settings(base_policy), effective_entries, _MODEL_SCOPE)
    model_rules = _build_variable_rules(model_settings)
    rules_by_variable = {}
    for entry in effective_entries:
        if entry.variable != _MODEL_SCOPE:
            variable_settings = _apply_entries(model_settings, effective_entries, entry.variable)
            rules_by_variable[entry.variable] = _build_variable_rules(variable_settings)
    return Policy(
        rules=model_rules,
        rules_by_variable=rules_by_variable,
        pooling=model_settings["population"] == "new_each_month",
        log_base=model_settings["log_base"],
        gini=model_settings["gini"],
        calibration=model_settings["calibration"],
        requires_volume_significance=base_policy.requires_volume_significance,
        context_variables=base_policy.context_variables,
    )


def _apply_entries(settings: dict[str, Any], entries: Sequence[ThresholdScheduleEntry], scope: str) -> dict[str, Any]:
    """Return `settings` merged with each entry whose `variable` equals `scope`, in order."""
    for entry in entries:
        if entry.variable == scope:
            settings = _merge_settings(settings, entry.settings)
    return settings


def _build_variable_rules(settings: dict[str, Any]) -> VariableRules:
    return VariableRules.model_validate({name: settings[name] for name in VariableRules.model_fields})


def validate_no_retroactive_changes(
    configured_entries: Sequence[ThresholdScheduleEntry],
    recorded_entries: Sequence[ThresholdScheduleEntry],
    last_evaluated_period: Period | None,
) -> None:
    """Raise ConfigError if a recorded entry was edited or removed, or a new entry applies to an evaluated period."""
    if last_evaluated_period is None:
        return
    next_period = last_evaluated_period.shift(1)
    unmatched_entries = {(entry.first_period, entry.variable): entry for entry in configured_entries}
    for recorded_entry in recorded_entries:
        configured_entry = unmatched_entries.pop((recorded_entry.first_period, recorded_entry.variable), None)
        _validate_entry_unchanged(recorded_entry, configured_entry, next_period)
    for new_entry in unmatched_entries.values():
        if new_entry.first_period <= last_evaluated_period:
            raise ConfigError(
                "config.retroactive_entry",
                first_period=new_entry.first_period,
                last_period=last_evaluated_period,
                next_period=next_period,
            )


def _validate_entry_unchanged(
    recorded_entry: ThresholdScheduleEntry, configured_entry: ThresholdScheduleEntry | None, next_period: Period
) -> None:
    if configured_entry == recorded_entry:
        return
    if configured_entry and recorded_entry.first_period == MIN_PERIOD:
        # A setting that is missing from the recorded entry is unchanged if it is configured with its default value.
        recorded_settings = _apply_defaults(recorded_entry.settings)
        previous_values = {
            name: value for name, value in recorded_settings.items() if configured_entry.settings[name] != value
        }
        if not previous_values:
            return
        raise ConfigError(
            "config.initial_settings_edited", settings=_format_flow_yaml(previous_values), next_period=next_period
        )
    error_code = "config.entry_edited" if configured_entry else "config.entry_removed"
    raise ConfigError(
        error_code,
        first_period=recorded_entry.first_period,
        entry=_format_entry(recorded_entry),
        next_period=next_period,
    )


def _policy_to_settings(policy: Policy) -> dict[str, Any]:
    return {
        **policy.rules.model_dump(),
        "log_base": policy.log_base,
        "population": "new_each_month" if policy.pooling else "same_accounts",
        **policy.model_dump(include={"gini", "calibration"}),
    }


def _apply_defaults(settings: dict[str, Any]) -> dict[str, Any]:
    return _merge_settings(_policy_to_settings(Policy()), settings)


def _get_explicit_method_settings(settings: MethodSettings) -> dict[str, Any]:
    explicit_settings = settings.model_dump(include=set(MethodSettings.model_fields), exclude_unset=True)
    return {name: value for name, value in explicit_settings.items() if value is not None}


def _merge_settings(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Return `base` updated with `overrides`. The nested "alarms" mappings are merged by key."""
    alarms = base.get("alarms", {}) | overrides.get("alarms", {})
    return base | overrides | {"alarms": alarms}


def _format_entry(entry: ThresholdScheduleEntry) -> str:
    """Format `entry` as an item of `thresholds` in `monitor.yaml`."""
    method_settings = dict(entry.settings)
    levels = method_settings.pop("thresholds", {})
    fields: dict[str, Any] = {"from": entry.first_period}
    if entry.variable:
        fields["variable"] = entry.variable
    approval = {"approved_by": f'"{entry.approved_by}"', "reason": f'"{entry.reason}"'}
    return _format_flow_yaml(fields | levels | method_settings | approval)


def _format_flow_yaml(value: Any) -> str:
    """Format `value` in YAML flow style, with None as `off`."""
    if isinstance(value, dict):
        items = ", ".join(f"{key}: {_format_flow_yaml(item)}" for key, item in value.items())
        return "{" + items + "}"
    return "off" if value is None else str(value)
