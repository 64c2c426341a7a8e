"""The validated binning and threshold options that the configuration and the Python API share."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BeforeValidator,
    Field,
    FiniteFloat,
    field_validator,
    model_validator,
)

from psi_monitor import limits
from psi_monitor.domain.bins import IntArray
from psi_monitor.domain.settings import Settings
from psi_monitor.domain.status import Status
from psi_monitor.domain.values import FloatArray
from psi_monitor.errors import ConfigError

Smoothing = Literal["epsilon", "half_count", "merge"]
BinningMethod = Literal["equal_frequency", "equal_width", "chi_merge"]
Preset = Literal["standard", "launch", "high_risk", "low_risk"]
LogBase = Annotated[Literal["e", "2", "10"], BeforeValidator(str)]
Share = Annotated[float, Field(gt=0, lt=1)]
Epsilon = Annotated[float, Field(gt=0, le=0.01)]
# Any scalar is converted to text. A list, a dict or None is left unchanged, so that it fails validation.
CategoryCode = Annotated[
    str, BeforeValidator(lambda value: value if isinstance(value, list | dict | None) else str(value))
]
_CategoryGroups = tuple[tuple[CategoryCode, ...], ...]


# The statuses that thresholds assign, from the lowest values to the highest.
_LEVELS = (Status.STABLE, Status.WATCH, Status.WARNING, Status.CRITICAL)

THRESHOLD_PRESETS: dict[str, dict[str, float]] = {
    "standard": {"watch": 0.10, "warning": 0.20, "critical": 0.25},
    "launch": {"watch": 0.08, "warning": 0.15, "critical": 0.20},
    "high_risk": {"watch": 0.08, "warning": 0.15, "critical": 0.25},
    "low_risk": {"watch": 0.12, "warning": 0.22, "critical": 0.25},
}


class BinningOptions(Settings):
    type: Literal["numeric", "categorical"] | None = None
    method: BinningMethod | None = None
    bins: Annotated[int, Field(ge=2, le=limits.MAX_BINS)] | None = None
    edges: Annotated[tuple[FiniteFloat, ...], Field(min_length=1, max_length=limits.MAX_BINS - 1)] | None = None
    closed: Literal["left", "right"] = "left"
    groups: Annotated[_CategoryGroups, Field(min_length=1, max_length=limits.MAX_BINS)] | None = None
    special: Annotated[tuple[CategoryCode, ...], Field(max_length=limits.MAX_SPECIAL_CODES)] = ()
    missing: Annotated[tuple[CategoryCode, ...], Field(max_length=limits.MAX_SPECIAL_CODES)] = ()
    percent: Literal["points", "fraction"] | None = None
    points: tuple[FiniteFloat | None, ...] | None = None
    contribution: str | None = None

    @field_validator("bins", mode="before")
    @classmethod
    def _validate_bin_count(cls, value: Any) -> Any:
        if isinstance(value, list | tuple):
            raise ConfigError("option.bins_is_list")
        return value

    @model_validator(mode="after")
    def _validate_bin_definition(self) -> Self:
        for previous_edge, edge in pairwise(self.edges or ()):
            if edge <= previous_edge:
                raise ConfigError("option.edges_not_increasing", edge=edge, previous_edge=previous_edge)
        explicit_keys = [key for key in ("edges", "groups") if getattr(self, key)]
        fitting_keys = [key for key in ("method", "bins") if getattr(self, key)]
        if len(explicit_keys) > 1 or (explicit_keys and fitting_keys):
            raise ConfigError("option.conflicting_binning", keys=", ".join([*explicit_keys, *fitting_keys]))
        implied_type = "numeric" if self.edges else "categorical"
        if self.type and explicit_keys and self.type != implied_type:
            raise ConfigError("option.type_conflict", type=self.type, key=explicit_keys[0], required_type=implied_type)
        if self.points and not explicit_keys:
            raise ConfigError("option.points_without_bins")
        return self


class Thresholds(Settings):
    watch: Annotated[FiniteFloat, Field(gt=0)] = 0.10
    warning: FiniteFloat = 0.20
    critical: FiniteFloat = 0.25

    def to_tuple(self) -> tuple[float, float, float]:
        return self.watch, self.warning, self.critical

    @model_validator(mode="after")
    def _validate_order(self) -> Self:
        if not self.watch <= self.warning <= self.critical:
            raise ConfigError("option.threshold_order", watch=self.watch, warning=self.warning, critical=self.critical)
        return self

    def compute_severities(self, values: FloatArray) -> IntArray:
        """Return the severity of each value's level. A value equal to a threshold gets the higher level."""
        level_severities = np.array([level.severity for level in _LEVELS])
        level_indices = np.searchsorted([self.watch, self.warning, self.critical], values, side="right")
        return level_severities[level_indices]

    def _classify_value(self, value: float) -> Status:
        return Status.from_severity(int(self.compute_severities(np.array(value))))


class GiniLimits(Thresholds):
    """Thresholds on the drop from the development Gini: as a share of it if `drop` is relative, else in Gini units."""

    critical: FiniteFloat = 0.30
    drop: Literal["relative", "absolute"] = "relative"

    def apply_drop(self, gini: float, drop_size: float) -> float:
        return gini * (1 - drop_size) if self.drop == "relative" else gini - drop_size

    def classify_drop(self, expected_gini: float, actual_gini: float) -> Status:
        drop_size = 1 - actual_gini / expected_gini if self.drop == "relative" else expected_gini - actual_gini
        return self._classify_value(drop_size)


class CalibrationLimits(Thresholds):
    """Thresholds on the ratio of actual to expected bads."""

    watch: Annotated[FiniteFloat, Field(gt=1)] = 1.25
    warning: FiniteFloat = 1.5
    critical: FiniteFloat = 2.0

    def classify_ratio(self, ratio: float) -> Status:
        return self._classify_value(ratio)
