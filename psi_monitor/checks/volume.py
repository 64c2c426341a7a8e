"""Checks for a period that has too few or too many rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from psi_monitor.checks.context import CheckContext
from psi_monitor.checks.definition import (
    BaselineScope,
    Check,
    ConfiguredCheck,
    FixedAlpha,
    Limit,
    RequiredCounts,
)
from psi_monitor.domain.results import CheckViolation, ViolationDetails
from psi_monitor.domain.status import Status
from psi_monitor.metrics.significance import (
    compute_equal_rate_p_value,
    compute_fisher_p_value,
)

# The number of prior periods whose median row count is the reference of `VOLUME_TREND`.
_TREND_PERIOD_COUNT = 12


@dataclass(frozen=True)
class CutShortDetails:
    empty_day_count: int

    def to_dict(self) -> ViolationDetails:
        return {"days": self.empty_day_count}


@dataclass(frozen=True)
class VolumeDetails:
    row_count: int
    typical_row_count: int

    def to_dict(self) -> ViolationDetails:
        return {"rows": self.row_count, "usual": self.typical_row_count}


@dataclass(frozen=True)
class VolumeTrendDetails:
    row_count: int
    median_row_count: int
    prior_period_count: int

    def to_dict(self) -> ViolationDetails:
        return {"rows": self.row_count, "usual": self.median_row_count, "count": self.prior_period_count}


@dataclass(frozen=True)
class UndatedDetails:
    undated_row_count: int

    def to_dict(self) -> ViolationDetails:
        return {"rows": self.undated_row_count}


def _check_truncated_period(check: ConfiguredCheck, context: CheckContext) -> Iterator[CheckViolation]:
    """Flag a closed period that has no rows in its last days."""
    profile = context.baseline.volume_profile
    period = context.period
    if not check.model_limit or not profile or not period or context.is_provisional:
        return
    if context.actual.closing_row_count != 0:
        return
    p_value = compute_fisher_p_value(0, context.actual.row_count, profile.closing_row_count, profile.row_count)
    if p_value <= check.overall_alpha:
        yield check.build_model_violation(CutShortDetails(len(profile.get_closing_days(period))))


def _check_volume(check: ConfiguredCheck, context: CheckContext) -> Iterator[CheckViolation]:
    """Flag a row count that differs from the typical row count by more than the limit factor."""
    typical_row_count = context.typical_row_count
    if typical_row_count and _is_volume_anomalous(check, context, typical_row_count):
        yield check.build_model_violation(VolumeDetails(context.actual.row_count, round(typical_row_count)))


def _check_volume_trend(check: ConfiguredCheck, context: CheckContext) -> Iterator[CheckViolation]:
    """Flag a row count far from the median of the lookback periods, unless the volume check has flagged it."""
    prior_row_counts = context.prior_periods.row_counts[:_TREND_PERIOD_COUNT]
    has_volume_violation = any(violation.check_name == VOLUME.name for violation in context.violations)
    if not prior_row_counts or has_volume_violation:
        return
    median_row_count = median(prior_row_counts)
    if _is_volume_anomalous(check, context, median_row_count):
        yield check.build_model_violation(
            VolumeTrendDetails(context.actual.row_count, round(median_row_count), len(prior_row_counts))
        )


def _is_volume_anomalous(check: ConfiguredCheck, context: CheckContext, typical_row_count: float) -> bool:
    max_factor = check.model_limit
    if not max_factor:
        return False
    row_count = context.actual.row_count
    is_too_high = row_count > typical_row_count * max_factor
    # An open period has not received all of its rows yet.
    is_too_low = row_count < typical_row_count / max_factor and not context.is_provisional
    if not (is_too_high or is_too_low):
        return False
    if not context.requires_volume_significance:
        return True
    p_value = compute_equal_rate_p_value(row_count, round(typical_row_count))
    return bool(p_value <= check.overall_alpha)


def _check_undated_rows(check: ConfiguredCheck, context: CheckContext) -> Iterator[CheckViolation]:
    """Flag an increase in undated rows, because they may belong to this period and are missing from its counts."""
    share_limit = check.model_limit
    previous_undated_count = context.prior_periods.undated_row_count
    if previous_undated_count is None:
        previous_undated_count = context.baseline.sample_info.undated_row_count
    new_undated_count = context.undated_row_count - previous_undated_count
    if share_limit and new_undated_count >= share_limit * context.actual.row_count:
        yield check.build_model_violation(UndatedDetails(context.undated_row_count))


def _has_volume_profile(scope: BaselineScope) -> bool:
    return scope.baseline.volume_profile is not None


CUT_SHORT = Check(
    name="cut_short",
    category="data",
    scope="model",
    min_status=Status.WARNING,
    find_violations=_check_truncated_period,
    limit=Limit("switch", default=True),
    error_budget=FixedAlpha(0.0002),
    required_counts=RequiredCounts(needs_closing_days=True),
    has_baseline_statistics=_has_volume_profile,
    recommended_action="load",
)

VOLUME = Check(
    name="volume",
    category="data",
    scope="model",
    min_status=Status.WARNING,
    find_violations=_check_volume,
    limit=Limit("factor", default=2.0),
    error_budget=FixedAlpha(0.0005),
    recommended_action="load",
    is_waiver_bound_to_row_count=True,
)

VOLUME_TREND = Check(
    name="volume_trend",
    category="data",
    scope="model",
    min_status=Status.WATCH,
    find_violations=_check_volume_trend,
    limit=Limit("factor", default=3.0),
    error_budget=FixedAlpha(0.0001),
    recommended_action="load",
)

UNDATED = Check(
    name="undated",
    category="data",
    scope="model",
    min_status=Status.WATCH,
    find_violations=_check_undated_rows,
    limit=Limit("row_share", default=0.05),
    recommended_action="load",
)
