"""The effective evaluation rules: thresholds, smoothing, and the limit of each configurable check."""

import math
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field, FiniteFloat, create_model

from psi_monitor.checks.definition import Check, Limit, RequiredCounts
from psi_monitor.checks.registry import CHECKS
from psi_monitor.domain.options import CalibrationLimits, Epsilon, GiniLimits, LogBase, Share, Smoothing, Thresholds
from psi_monitor.domain.settings import Settings

_ChangeFactor = Annotated[FiniteFloat, Field(gt=1)]
_OFF_AS_NONE = BeforeValidator(lambda value: None if str(value).lower() in ("false", "off") else value)


def _build_limit_field(limit: Limit) -> Any:
    """Return the type and the default of the pydantic field that holds `limit`."""
    if limit.unit == "switch":
        return bool, limit.default
    value_type: Any = _ChangeFactor if limit.unit == "factor" else Share
    return Annotated[value_type | None, _OFF_AS_NONE], limit.default


if TYPE_CHECKING:

    class AlarmLimits(Settings):
        """The static type of the generated model, which has one field per configurable check."""

else:
    AlarmLimits = create_model(
        "AlarmLimits",
        __base__=Settings,
        __doc__="`off` switches an alarm off.",
        **{check.name: _build_limit_field(check.limit) for check in CHECKS.values() if check.limit},
    )


class VariableRules(Settings):
    """The settings that, together with the counts, determine one variable's status."""

    thresholds: Thresholds = Field(default_factory=Thresholds)
    smoothing: Smoothing = "epsilon"
    epsilon: Epsilon = 1e-6
    alarms: AlarmLimits = Field(default_factory=AlarmLimits)

    def get_limit(self, check: Check) -> float:
        """Return the limit of `check`: 0 if it is disabled, and 1 if it is enabled and has no numeric limit."""
        if check.limit is None:
            return 1
        return float(getattr(self.alarms, check.name) or 0)


class Policy(Settings):
    """The effective rules for one model in one period."""

    rules: VariableRules = Field(default_factory=VariableRules)
    rules_by_variable: dict[str, VariableRules] = Field(default_factory=dict)
    pooling: bool = False
    log_base: LogBase = "e"
    gini: GiniLimits = Field(default_factory=GiniLimits)
    calibration: CalibrationLimits = Field(default_factory=CalibrationLimits)
    # Not configurable. It is a field so that a stored period keeps the rule that it was evaluated with.
    requires_volume_significance: bool = True
    # The variables that are measured but do not affect the model's status.
    context_variables: tuple[str, ...] = ()

    def get_variable_rules(self, variable: str) -> VariableRules:
        return self.rules_by_variable.get(variable, self.rules)

    def list_required_counts(self) -> list[RequiredCounts]:
        """Return the required counts of each check that is enabled for the model or for any variable."""
        all_rules = [self.rules, *self.rules_by_variable.values()]
        enabled_checks = [check for check in CHECKS.values() if any(rules.get_limit(check) for rules in all_rules)]
        return [check.required_counts for check in enabled_checks]

    def convert_log_base(self, value: float) -> float:
        """Convert a PSI or a threshold from natural logarithms to `log_base`."""
        return value if self.log_base == "e" else value / math.log(int(self.log_base))
