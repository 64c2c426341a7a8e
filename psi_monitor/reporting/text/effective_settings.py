"""Lists the baseline, thresholds and limits that applied to a model's period, each with its approval."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

from psi_monitor.checks.policy import Policy, VariableRules
from psi_monitor.checks.registry import CHECKS
from psi_monitor.config.threshold_schedule import ThresholdScheduleEntry, get_effective_policy
from psi_monitor.domain.options import Thresholds
from psi_monitor.domain.periods import Period
from psi_monitor.records.baselines import BaselineRecord
from psi_monitor.reporting.text.catalog import MessageCatalog, format_percent
from psi_monitor.reporting.view_models.model import ModelView

_DISPLAYED_HASH_LENGTH = 12


class EffectiveSetting(NamedTuple):
    """A setting as localized text. `provenance` is its approval, or whether it is a default or configured value."""

    name: str
    value: str
    provenance: str


def build_effective_settings(catalog: MessageCatalog, view: ModelView) -> list[EffectiveSetting]:
    policy = view.policy
    settings = []
    if view.period_report.baseline:
        settings += _build_baseline_settings(catalog, view.period_report.baseline)
    thresholds, smoothing, *alarm_limits = _build_rule_settings(catalog, view, policy.rules, Policy().rules)
    settings.append(thresholds)
    for variable, rules in policy.rules_by_variable.items():
        settings += _build_rule_settings(catalog, view, rules, policy.rules, variable)
    if view.outcomes:
        settings += _build_outcome_settings(catalog, view)

    pooling = EffectiveSetting(
        catalog("pooling"),
        catalog("switched_on" if policy.pooling else "switched_off"),
        _format_provenance(catalog, view, "population", is_default=not policy.pooling),
    )
    log_base = EffectiveSetting(
        catalog("psi"),
        catalog(f"log_{policy.log_base}"),
        _format_provenance(catalog, view, "log_base", is_default=policy.log_base == "e"),
    )
    return [*settings, *alarm_limits, pooling, smoothing, log_base]


def format_schedule_entry(catalog: MessageCatalog, view: ModelView, entry: ThresholdScheduleEntry) -> str:
    """Format the thresholds before and after `entry`. If `entry` sets no thresholds, list its settings' names."""
    if "thresholds" not in entry.settings:
        return catalog.format_list([name for name, value in entry.settings.items() if value])

    def format_thresholds_in(period: Period) -> str:
        policy = get_effective_policy(view.period_report.threshold_entries, period)
        thresholds = policy.get_variable_rules(entry.variable).thresholds
        return " / ".join(view.format_psi(threshold) for threshold in thresholds.to_tuple())

    old_thresholds = format_thresholds_in(entry.first_period.shift(-1))
    new_thresholds = format_thresholds_in(entry.first_period)
    return catalog("thresholds_moved", then=old_thresholds, now=new_thresholds)


def _build_baseline_settings(catalog: MessageCatalog, baseline: BaselineRecord) -> list[EffectiveSetting]:
    development_window = baseline.frozen_baseline.sample_info.development
    if "first" in development_window:
        window_text = catalog.format_period_range(
            Period(development_window["first"]), Period(development_window["last"])
        )
    else:
        window_text = catalog("own_sample")
    details = catalog(
        "baseline_facts",
        rows=f"{baseline.frozen_baseline.counts.row_count:,}",
        date=baseline.recorded_at.date(),
        hash=baseline.content_hash[:_DISPLAYED_HASH_LENGTH],
    )
    provenance = catalog("basis_unapproved")
    if baseline.approved_by:
        provenance = _format_approval(catalog, baseline.first_period, baseline.approved_by, baseline.reason)
    return [
        EffectiveSetting(catalog("development_window"), window_text, provenance),
        EffectiveSetting(catalog("baseline", version=baseline.version), details, provenance),
    ]


def _build_rule_settings(
    catalog: MessageCatalog, view: ModelView, rules: VariableRules, default_rules: VariableRules, variable: str = ""
) -> list[EffectiveSetting]:
    """List the thresholds, the smoothing and each alarm's limit, in that order.

    With a `variable`, list only the settings in which `rules` differ from `default_rules`.
    """
    name_suffix = catalog("named_values", values=variable) if variable else ""
    settings = []

    def add_setting(name: str, value: str, key: str, *, is_default: bool, alarm: str | None = None) -> None:
        if variable and is_default:
            return
        provenance = _format_provenance(catalog, view, key, is_default=is_default, variable=variable, alarm=alarm)
        settings.append(EffectiveSetting(name + name_suffix, value, provenance))

    add_setting(
        catalog("thresholds"),
        _format_thresholds(catalog, rules.thresholds, view.format_psi),
        "thresholds",
        is_default=rules.thresholds == default_rules.thresholds,
    )
    has_default_smoothing = rules.smoothing == default_rules.smoothing
    add_setting(
        catalog("empty_bins"),
        catalog(f"smoothing_{rules.smoothing}", epsilon=f"{Decimal(repr(rules.epsilon)):f}"),
        "epsilon" if has_default_smoothing else "smoothing",
        is_default=has_default_smoothing and rules.epsilon == default_rules.epsilon,
    )
    for alarm, limit in rules.alarms:
        add_setting(
            catalog("alarm_named", name=catalog(f"alarm_{alarm}")),
            _format_alarm_limit(catalog, alarm, limit),
            "alarms",
            is_default=limit == getattr(default_rules.alarms, alarm),
            alarm=alarm,
        )
    return settings


def _build_outcome_settings(catalog: MessageCatalog, view: ModelView) -> list[EffectiveSetting]:
    policy = view.policy
    default_policy = Policy()
    format_gini_drop = format_percent if policy.gini.drop == "relative" else str
    gini = EffectiveSetting(
        catalog("limits_gini"),
        _format_thresholds(catalog, policy.gini, format_gini_drop),
        _format_provenance(catalog, view, "gini", is_default=policy.gini == default_policy.gini),
    )
    calibration = EffectiveSetting(
        catalog("limits_calibration"),
        _format_thresholds(catalog, policy.calibration, str),
        _format_provenance(catalog, view, "calibration", is_default=policy.calibration == default_policy.calibration),
    )
    return [gini, calibration]


def _format_provenance(
    catalog: MessageCatalog,
    view: ModelView,
    key: str,
    *,
    is_default: bool,
    variable: str = "",
    alarm: str | None = None,
) -> str:
    """Format the approval of the latest dated schedule entry that sets `key`, or else "default" or "configured"."""
    for entry in reversed(view.period_report.threshold_entries):
        has_setting = key in entry.settings and (not alarm or alarm in entry.settings[key])
        if has_setting and entry.first_period and entry.variable == variable:
            return _format_approval(catalog, entry.first_period, entry.approved_by, entry.reason)
    return catalog("basis_default" if is_default else "basis_configured")


def _format_approval(catalog: MessageCatalog, first_period: Period, approver: str | None, reason: str | None) -> str:
    parts = []
    if first_period:
        parts.append(catalog("from_month", month=catalog.format_period(first_period)))
    parts.append(catalog("approval", approver=approver, reason=reason or ""))
    return catalog.format_list(parts)


def _format_thresholds(catalog: MessageCatalog, thresholds: Thresholds, format_value: Callable[[float], str]) -> str:
    return catalog(
        "threshold_values",
        watch=format_value(thresholds.watch),
        warning=format_value(thresholds.warning),
        critical=format_value(thresholds.critical),
    )


def _format_alarm_limit(catalog: MessageCatalog, alarm: str, limit: Any) -> str:
    declared_limit = CHECKS[alarm].limit
    if not declared_limit or not limit:
        return catalog("switched_off")
    if declared_limit.unit == "switch":
        return catalog("switched_on")
    if declared_limit.unit == "factor":
        return catalog("limit_factor", limit=f"{limit:g}")
    key = "limit_points" if declared_limit.unit == "percentage_points" else "limit_share"
    return catalog(key, limit=f"{100 * limit:g}")
