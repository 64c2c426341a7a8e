"""The types with which a check declares its inputs, its limit, its significance level and its presentation."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, Protocol

from psi_monitor.checks.context import OVERALL_INDEX, CheckContext
from psi_monitor.domain.baseline import FrozenBaseline
from psi_monitor.domain.counts import HistogramRole
from psi_monitor.domain.results import CheckCategory, CheckViolation, ViolationDetails
from psi_monitor.domain.status import Status
from psi_monitor.domain.values import FloatArray

LimitUnit = Literal[
    "switch",  # On or off.
    "percentage_points",  # The change in a share.
    "row_share",  # A share of the rows.
    "factor",  # A ratio to a reference value, in either direction.
]
# The suffix of an `action_*` message key. "mix" applies to a population alert, and the others to a data alert.
RecommendedAction = Literal["load", "feed", "codes", "mix"]


class Metric(Enum):
    """A value that reports can read from a stored result, to describe a violation that has no details."""

    MISSING_RATE = auto()
    UNSEEN_SHARE = auto()
    NON_MISSING_PSI = auto()
    PASS_RATE = auto()


@dataclass(frozen=True)
class Limit:
    """The check's setting under `alarms` in the configuration."""

    unit: LimitUnit
    default: float | bool


@dataclass(frozen=True)
class SharedBudget:
    """The number of tests that a check runs in each segment. All such tests share the segment's budget equally.

    Adding a check with a shared budget therefore lowers the alpha of the others, in stored periods too.
    """

    tests_per_variable: int = 0
    tests_per_segment: int = 0


@dataclass(frozen=True)
class FixedAlpha:
    """A monthly significance level from the separate error budget of the data quality checks."""

    alpha: float


@dataclass(frozen=True)
class RequiredCounts:
    """The counts that a check reads besides the PSI bins, the row counts and the prior periods' statuses.

    Attributes:
        histogram_role: The role of an additional histogram to count for each variable that has such a histogram.
        needs_distinct_keys: Whether the check needs the number of distinct values of the model's key column.
        needs_closing_days: Whether the check needs the number of rows in the period's last days.
        same_size_period_count: The number of prior periods to search. The histograms of each one that has the
            evaluated period's row count are loaded.
    """

    histogram_role: HistogramRole | None = None
    needs_distinct_keys: bool = False
    needs_closing_days: bool = False
    same_size_period_count: int = 0


@dataclass(frozen=True)
class BaselineScope:
    """A baseline, with the variables and the key column that its model is configured to monitor."""

    baseline: FrozenBaseline
    variable_names: Collection[str]
    key_column: str | None


class Details(Protocol):
    """The values that describe one violation."""

    def to_dict(self) -> ViolationDetails:
        """Return the values by their stored keys, which are also the placeholders of the check's message."""


@dataclass(frozen=True)
class ConfiguredCheck:
    """A check's limits and significance levels in one period.

    Attributes:
        name: The name of the check.
        model_limit: The model-level limit, or 0 if the check is disabled.
        variable_limits: Each variable's limit. A disabled limit is NaN, so that every comparison with it is false.
        alphas: The significance level in each segment.
    """

    name: str
    model_limit: float
    variable_limits: FloatArray
    alphas: FloatArray

    @property
    def overall_alpha(self) -> float:
        return float(self.alphas[OVERALL_INDEX])

    def build_model_violation(self, details: Details | None = None) -> CheckViolation:
        return CheckViolation(self.name, details=details.to_dict() if details else None)

    def build_variable_violation(
        self, context: CheckContext, segment_index: int, variable_index: int, details: Details | None = None
    ) -> CheckViolation:
        segment = context.segments[segment_index]
        variable = context.variables[variable_index]
        return CheckViolation(self.name, segment, variable, details.to_dict() if details else None)


@dataclass(frozen=True, kw_only=True)
class Check:
    """A rule whose violation escalates a status to at least `min_status`.

    Attributes:
        name: The configuration key and the stored alarm name.
        category: Whether a violation affects the data, population or performance status.
        scope: The subject of a violation. Only a "variable" check can have a different limit for each variable.
        min_status: The status that a violation escalates to.
        find_violations: The function that evaluates one period.
        limit: None if the check is not configurable.
        error_budget: None if the check runs no significance test.
        required_counts: What must be counted or loaded for the check.
        has_baseline_statistics: Returns whether a baseline contains the statistics that the check needs. None if
            every baseline contains them.
        recommended_action: None if the alert's status or its other alarms determine the action.
        message_key: The message key of a violation, if it is neither `says_<name>` nor the details' "sentence" value.
        metric: What reports show for a variable's violation that has no details.
        bin_index: The PSI bin that the check examines, which `explain` then analyses.
        is_invisible_in_psi_bins: Whether a violation can leave the PSI bins unchanged. If the PSI is stable,
            `explain` then analyses the histogram of `required_counts.histogram_role`.
        is_backtested: Whether `backtest` includes the check in the false alarm rate of a binning.
        is_informational: Whether a violation is sent at every breach notification level. Such a violation is not a
            breach, and never causes a waiver to lapse.
        is_waiver_bound_to_row_count: Whether a waiver of the alarm lapses if the row count changes greatly.
    """

    name: str
    category: CheckCategory
    scope: Literal["model", "segment", "variable"]
    min_status: Status
    find_violations: Callable[[ConfiguredCheck, CheckContext], Iterator[CheckViolation]]
    limit: Limit | None = None
    error_budget: SharedBudget | FixedAlpha | None = None
    required_counts: RequiredCounts = RequiredCounts()
    has_baseline_statistics: Callable[[BaselineScope], bool] | None = None
    recommended_action: RecommendedAction | None = None
    message_key: str | None = None
    metric: Metric | None = None
    bin_index: int | None = None
    is_invisible_in_psi_bins: bool = False
    is_backtested: bool = False
    is_informational: bool = False
    is_waiver_bound_to_row_count: bool = False

    @property
    def is_per_variable(self) -> bool:
        return self.scope == "variable"
