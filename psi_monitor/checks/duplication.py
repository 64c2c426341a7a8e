"""Checks for rows or periods that were loaded more than once."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from psi_monitor.checks.context import LIMIT_TOLERANCE, OVERALL_INDEX, CheckContext
from psi_monitor.checks.definition import (
    BaselineScope,
    Check,
    ConfiguredCheck,
    FixedAlpha,
    Limit,
    RequiredCounts,
)
from psi_monitor.domain.bins import IntArray
from psi_monitor.domain.periods import Period
from psi_monitor.domain.results import CheckViolation, ViolationDetails
from psi_monitor.domain.status import Status
from psi_monitor.metrics.significance import (
    compute_fisher_p_value,
    compute_multinomial_probability,
)

# The number of prior periods that a period is compared with.
_LOOKBACK_PERIOD_COUNT = 12
# With fewer degrees of freedom, the bin counts could have a common factor by chance.
_MIN_DEGREES_OF_FREEDOM = 20


@dataclass(frozen=True)
class RepeatDetails:
    repeated_period: Period

    def to_dict(self) -> ViolationDetails:
        return {"month": str(self.repeated_period)}


@dataclass(frozen=True)
class DoubledDetails:
    common_factor: int

    def to_dict(self) -> ViolationDetails:
        return {"factor": self.common_factor}


@dataclass(frozen=True)
class DuplicatesDetails:
    key_column: str
    expected_share: float
    actual_share: float

    def to_dict(self) -> ViolationDetails:
        return {"key": self.key_column, "now": self.actual_share, "then": self.expected_share}


def _build_overall_counts_by_variable(context: CheckContext) -> dict[str, IntArray]:
    """Return the actual bin counts of the overall population, by variable."""
    return {
        context.variables[variable_index]: actual[OVERALL_INDEX]
        for variable_index, (_, actual) in context.bin_counts_by_variable_index.items()
    }


def _check_repeated_period(check: ConfiguredCheck, context: CheckContext) -> Iterator[CheckViolation]:
    """Flag a period whose bin counts equal those of a prior period."""
    if not check.model_limit:
        return
    counts_by_variable = _build_overall_counts_by_variable(context)
    for prior_period, prior_counts in context.prior_periods.same_size_counts.items():
        shared_variables = [variable for variable in counts_by_variable if prior_counts.get_bin_counts(variable)]
        is_identical = all(
            counts_by_variable[variable].tolist() == prior_counts.get_bin_counts(variable)
            for variable in shared_variables
        )
        if shared_variables and is_identical:
            # Small samples can match by chance, so the match must be improbable for at least one variable.
            probability = min(
                compute_multinomial_probability(counts_by_variable[variable]) for variable in shared_variables
            )
            if probability <= check.overall_alpha / _LOOKBACK_PERIOD_COUNT:
                yield check.build_model_violation(RepeatDetails(prior_period))
            return


def _check_multiplied_rows(check: ConfiguredCheck, context: CheckContext) -> Iterator[CheckViolation]:
    """Flag a period whose bin counts all have a common factor, as when every row was loaded twice."""
    all_bin_counts = list(_build_overall_counts_by_variable(context).values())
    if not check.model_limit or not all_bin_counts:
        return
    common_factor = int(np.gcd.reduce(np.concatenate(all_bin_counts)))
    if common_factor <= 1:
        return
    # Variables with the same non-zero counts are not independent evidence, so they are counted once.
    distinct_distributions = {tuple(sorted(bin_counts[bin_counts > 0].tolist())) for bin_counts in all_bin_counts}
    degrees_of_freedom = sum(len(distribution) - 1 for distribution in distinct_distributions)
    if degrees_of_freedom >= _MIN_DEGREES_OF_FREEDOM:
        yield check.build_model_violation(DoubledDetails(common_factor))


def _check_duplicate_keys(check: ConfiguredCheck, context: CheckContext) -> Iterator[CheckViolation]:
    """Flag an increase in the share of rows that repeat a key."""
    share_limit = check.model_limit
    profile = context.baseline.volume_profile
    distinct_key_count = context.actual.distinct_key_count
    if not share_limit or not profile or distinct_key_count is None:
        return
    row_count = context.actual.row_count
    duplicate_count = row_count - distinct_key_count
    expected_share = profile.duplicate_count / profile.row_count
    actual_share = duplicate_count / row_count
    if actual_share - expected_share < share_limit - LIMIT_TOLERANCE:
        return
    # If the baseline has duplicates, their share varies by chance. If it has none, any duplicate is a fault.
    if expected_share:
        p_value = compute_fisher_p_value(profile.duplicate_count, profile.row_count, duplicate_count, row_count)
        if p_value > check.overall_alpha:
            return
    yield check.build_model_violation(DuplicatesDetails(profile.key_column or "", expected_share, actual_share))


def _has_duplicate_count(scope: BaselineScope) -> bool:
    """Return whether the baseline counted the duplicates of the model's key column, or True without a key."""
    if not scope.key_column:
        return True
    profile = scope.baseline.volume_profile
    return profile is not None and profile.key_column == scope.key_column


REPEAT = Check(
    name="repeat",
    category="data",
    scope="model",
    min_status=Status.WARNING,
    find_violations=_check_repeated_period,
    limit=Limit("switch", default=True),
    error_budget=FixedAlpha(0.0005),
    required_counts=RequiredCounts(same_size_period_count=_LOOKBACK_PERIOD_COUNT),
    recommended_action="load",
)

DOUBLED = Check(
    name="doubled",
    category="data",
    scope="model",
    min_status=Status.WARNING,
    find_violations=_check_multiplied_rows,
    limit=Limit("switch", default=True),
    recommended_action="load",
)

DUPLICATES = Check(
    name="duplicates",
    category="data",
    scope="model",
    min_status=Status.WARNING,
    find_violations=_check_duplicate_keys,
    limit=Limit("percentage_points", default=0.01),
    error_budget=FixedAlpha(0.0002),
    required_counts=RequiredCounts(needs_distinct_keys=True),
    has_baseline_statistics=_has_duplicate_count,
    recommended_action="load",
)
