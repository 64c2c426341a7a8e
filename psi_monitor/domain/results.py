"""A period's results: arrays by segment and variable for evaluation, and per-variable objects for reports."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from psi_monitor.domain.bins import BinKind, Bins, IntArray
from psi_monitor.domain.segments import Segment
from psi_monitor.domain.status import STATUSES_BY_SEVERITY, Status, parse_optional_status
from psi_monitor.domain.values import BoolArray, FloatArray

# Whether a check's violation affects the data, population or performance status.
CheckCategory = Literal["data", "population", "performance"]
# An int value is a count, a float is a share, and a str is a name.
ViolationDetails = dict[str, int | float | str]

# Stored column names, in the order of the fields of `VariableResult`.
RESULT_COLUMNS = (
    "variable", "segment", "status", "rows", "psi", "level", "psi_status", "alarms", "p_value", "test", "alpha",
    "noise_floor", "kl_actual", "kl_expected", "missing_rate", "psi_present", "psi_previous", "psi_first",
    "pooled_months", "pooled_psi", "pooled_p_value", "rests_on_smoothing", "error", "categories",
)  # fmt: skip
# The keys of `ResultMatrix.metrics`.
_METRIC_COLUMNS = (
    "rows", "psi", "p_value", "alpha", "noise_floor", "kl_actual", "kl_expected", "missing_rate", "psi_present",
    "psi_previous", "psi_first", "pooled_months", "pooled_psi", "pooled_p_value",
)  # fmt: skip
_INTEGER_METRIC_COLUMNS = ("rows", "pooled_months")
# The severity of a `ResultMatrix` cell that has no result.
_UNSET_SEVERITY = -1

# Shares of a segment's error budget. The checks with a `SharedBudget` divide the remainder.
PSI_BUDGET_SHARE = 0.6
POOLING_BUDGET_SHARE = 0.2


class BinResult(NamedTuple):
    label: str
    expected_count: int
    actual_count: int
    expected_share: float
    actual_share: float
    contribution: float
    kind: BinKind


class VariableResult(NamedTuple):
    variable: str
    segment: Segment | None
    status: Status
    row_count: int | None = None
    psi: float | None = None
    level: Status | None = None
    # The status before any alarm escalated it.
    psi_status: Status | None = None
    alarms: tuple[str, ...] = ()
    p_value: float | None = None
    test_method: str | None = None
    alpha: float | None = None
    noise_floor: float | None = None
    kl_actual: float | None = None
    kl_expected: float | None = None
    missing_rate: float | None = None
    psi_present: float | None = None
    psi_previous: float | None = None
    psi_first: float | None = None
    pooled_period_count: int | None = None
    pooled_psi: float | None = None
    pooled_p_value: float | None = None
    depends_on_smoothing: bool = False
    error: str | None = None
    # The categories of this result's alert, with "data" first. Empty if the result is not an alert.
    categories: tuple[CheckCategory, ...] = ()
    bins: tuple[BinResult, ...] = ()

    @property
    def is_pooled(self) -> bool:
        """Whether `status` is based on the pooled counts of several periods."""
        return is_pooled_test_significant(self.pooled_p_value, self.alpha)

    @property
    def has_drifted(self) -> bool:
        """Whether the PSI is a statistically significant breach, regardless of `alarms`."""
        return self.psi_status is not None and self.psi_status.is_breach

    @property
    def effective_psi(self) -> float | None:
        return self.pooled_psi if self.is_pooled else self.psi


def is_pooled_test_significant(pooled_p_value: float | None, alpha: float | None) -> bool:
    """Compare `pooled_p_value` with the single-period `alpha`, rescaled to the pooled test's budget share."""
    if pooled_p_value is None or alpha is None:
        return False
    return pooled_p_value <= alpha * POOLING_BUDGET_SHARE / PSI_BUDGET_SHARE


@dataclass(frozen=True)
class CheckViolation:
    check_name: str
    segment: Segment | None = None
    # None for a model-level violation.
    variable: str | None = None
    # The placeholder values for the check's message.
    details: ViolationDetails | None = None


class ResultMatrix:
    """A period's results as arrays, each with a row for each segment and a column for each variable."""

    def __init__(
        self, segments: Sequence[Segment | None], variables: Sequence[str], context_variables: Sequence[str] = ()
    ) -> None:
        self.segments = segments
        self.variables = variables
        self._is_context = np.array([name in context_variables for name in variables], dtype=bool)
        shape = len(segments), len(variables)
        self.status_severities = np.full(shape, _UNSET_SEVERITY)
        self.level_severities = np.full(shape, _UNSET_SEVERITY)
        # The status before any alarm escalates it.
        self.psi_severities = np.full(shape, _UNSET_SEVERITY)
        self.metrics = {name: np.full(shape, np.nan) for name in _METRIC_COLUMNS}
        self.test_methods = np.full(shape, None)
        self.errors = np.full(shape, None)
        self.depends_on_smoothing = np.zeros(shape, dtype=bool)
        self.alarms: dict[tuple[Segment | None, str], tuple[str, ...]] = {}
        self.categories: dict[tuple[Segment | None, str], tuple[CheckCategory, ...]] = {}
        # Each variable's PSI contributions by segment and bin. The row of a segment that was not evaluated is NaN.
        self.contributions: dict[str, FloatArray] = {}

    def affects_model_status(self, severities: IntArray) -> BoolArray:
        """Return a mask of the cells that affect the model status. A context variable does so only if it failed."""
        return np.asarray(~self._is_context | (severities == Status.FAILED.severity))

    def escalate_status(self, violation: CheckViolation, min_status: Status) -> None:
        """Record `violation` as an alarm of its cell, and raise the cell's status to at least `min_status`."""
        assert violation.variable is not None
        cell = self.segments.index(violation.segment), self.variables.index(violation.variable)
        self.status_severities[cell] = max(self.status_severities[cell], min_status.severity)
        key = violation.segment, violation.variable
        self.alarms[key] = (*self.alarms.get(key, ()), violation.check_name)

    def to_columns(self) -> dict[str, list[Any]]:
        """Return the `RESULT_COLUMNS` of the cells that have a result, by segment. A status is plain text."""
        has_result = self.status_severities != _UNSET_SEVERITY
        segment_indices, variable_indices = np.nonzero(has_result)
        segments = np.array(self.segments, dtype=object)[segment_indices].tolist()
        variables = np.array(self.variables, dtype=object)[variable_indices].tolist()
        keys = list(zip(segments, variables, strict=True))
        # `_UNSET_SEVERITY` indexes the trailing None.
        status_by_severity = np.array([*map(str, STATUSES_BY_SEVERITY), None])
        affects_model = self.affects_model_status(self.status_severities)
        statuses = np.where(affects_model, status_by_severity[self.status_severities], Status.CONTEXT.value)
        columns: dict[str, list[Any]] = {
            "variable": variables,
            "segment": segments,
            "status": statuses[has_result].tolist(),
            "level": status_by_severity[self.level_severities[has_result]].tolist(),
            "alarms": [self.alarms.get(key, ()) for key in keys],
            "psi_status": status_by_severity[self.psi_severities[has_result]].tolist(),
            "categories": [self.categories.get(key, ()) for key in keys],
            "test": self.test_methods[has_result].tolist(),
            "error": self.errors[has_result].tolist(),
            "rests_on_smoothing": self.depends_on_smoothing[has_result].tolist(),
        }
        for name, matrix in self.metrics.items():
            columns[name] = _to_nullable_list(matrix[has_result], is_integer=name in _INTEGER_METRIC_COLUMNS)
        return {name: columns[name] for name in RESULT_COLUMNS}

    def __iter__(self) -> Iterator[VariableResult]:
        columns = self.to_columns()
        for name in ("status", "level", "psi_status"):
            columns[name] = list(map(parse_optional_status, columns[name]))
        return (VariableResult(*row) for row in zip(*columns.values(), strict=True))


def _to_nullable_list(values: FloatArray, *, is_integer: bool) -> list[Any]:
    """Convert `values` to Python numbers, with None in place of NaN."""
    numbers = np.nan_to_num(values).astype(np.int64) if is_integer else values
    objects = numbers.astype(object)
    objects[np.isnan(values)] = None
    items: list[Any] = objects.tolist()
    return items


def build_bin_results(
    bins: Bins, expected_counts: Sequence[int], actual_counts: Sequence[int], contributions: Sequence[float]
) -> tuple[BinResult, ...]:
    expected_total = sum(expected_counts)
    actual_total = sum(actual_counts)
    rows = zip(bins.labels, expected_counts, actual_counts, contributions, bins.kinds, strict=True)
    return tuple(
        BinResult(label, expected, actual, expected / expected_total, actual / actual_total, contribution, kind)
        for label, expected, actual, contribution, kind in rows
    )
