"""Serialize the policy that a period or a cohort was evaluated with."""

from pydantic_core import from_json

from psi_monitor.checks.policy import AlarmLimits, Policy, VariableRules
from psi_monitor.domain.options import Thresholds
from psi_monitor.serialization.json_text import JsonObject, dump_json


def serialize_policy(policy: Policy) -> str:
    stored: JsonObject = {
        "rules": _rules_to_dict(policy.rules),
        "by_variable": {name: _rules_to_dict(rules) for name, rules in policy.rules_by_variable.items()},
        "pooling": policy.pooling,
        "log_base": policy.log_base,
        "tests_volume": policy.requires_volume_significance,
        "gini": _thresholds_to_dict(policy.gini) | {"drop": policy.gini.drop},
        "calibration": _thresholds_to_dict(policy.calibration),
    }
    if policy.context_variables:
        stored["context"] = policy.context_variables
    return dump_json(stored)


def deserialize_policy(text: str) -> Policy:
    stored = from_json(text)
    return Policy(
        rules=_rules_from_dict(stored["rules"]),
        rules_by_variable={name: _rules_from_dict(rules) for name, rules in stored["by_variable"].items()},
        pooling=stored["pooling"],
        log_base=stored["log_base"],
        gini=stored.get("gini", {}),
        calibration=stored.get("calibration", {}),
        requires_volume_significance=stored.get("tests_volume", False),
        context_variables=stored.get("context", ()),
    )


def _rules_to_dict(rules: VariableRules) -> JsonObject:
    return {
        "thresholds": _thresholds_to_dict(rules.thresholds),
        "smoothing": rules.smoothing,
        "epsilon": rules.epsilon,
        "alarms": dict(rules.alarms),
    }


def _rules_from_dict(stored: JsonObject) -> VariableRules:
    # A check that is missing from "alarms" was added after the policy was stored, so it is disabled.
    disabled_limits = dict.fromkeys(AlarmLimits.model_fields, "off")
    return VariableRules(
        thresholds=_thresholds_from_dict(stored["thresholds"]),
        smoothing=stored["smoothing"],
        epsilon=stored["epsilon"],
        alarms=AlarmLimits(**(disabled_limits | stored["alarms"])),
    )


def _thresholds_to_dict(thresholds: Thresholds) -> JsonObject:
    return {"watch": thresholds.watch, "warning": thresholds.warning, "critical": thresholds.critical}


def _thresholds_from_dict(stored: JsonObject) -> Thresholds:
    return Thresholds(watch=stored["watch"], warning=stored["warning"], critical=stored["critical"])
