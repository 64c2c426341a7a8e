"""The registry of checks, and the values that are derived from all of their declarations.

To add a check, declare it in the module of related checks and list it in `_CHECKS_IN_ORDER`. Add an `alarm_` name and
a `says_` sentence to both message files, and a row to the docs. No module outside this package may test for a check's
name.
"""

from collections.abc import Iterable

import numpy as np

from psi_monitor.checks import distribution, duplication, empty_bins, outliers, sample_size, volume
from psi_monitor.checks.definition import BaselineScope, Check, FixedAlpha, Metric, SharedBudget
from psi_monitor.domain.values import FloatArray

# The share of a segment's error budget that the checks with a `SharedBudget` divide among their tests.
_CHECK_BUDGET_SHARE = 0.2

# The order of evaluation, which is also the stored order of alarms.
_CHECKS_IN_ORDER = (
    distribution.MISSING_RATE,
    distribution.UNSEEN,
    distribution.PSI_PRESENT,
    distribution.PASS_RATE,
    distribution.NEW_SEGMENT,
    outliers.TAIL,
    empty_bins.VANISHED,
    duplication.REPEAT,
    duplication.DOUBLED,
    duplication.DUPLICATES,
    volume.CUT_SHORT,
    volume.VOLUME,
    volume.VOLUME_TREND,
    volume.UNDATED,
    # Must be last, because it reads the status that the other checks produced.
    sample_size.INCONCLUSIVE_STREAK,
)
CHECKS = {check.name: check for check in _CHECKS_IN_ORDER}
SAME_SIZE_PERIOD_COUNT = max(check.required_counts.same_size_period_count for check in _CHECKS_IN_ORDER)


def get_checks(alarms: Iterable[str]) -> list[Check]:
    """Return the check of each of `alarms`. A cohort's performance alarms have none, and are skipped."""
    return [CHECKS[alarm] for alarm in alarms if alarm in CHECKS]


def has_metric(alarms: Iterable[str], metric: Metric) -> bool:
    return any(check.metric is metric for check in get_checks(alarms))


def has_segment_scope(alarms: Iterable[str]) -> bool:
    """Return whether one of `alarms` is about a segment itself, and not about a variable in it."""
    return any(check.scope == "segment" for check in get_checks(alarms))


def find_checks_without_baseline_statistics(scope: BaselineScope) -> list[str]:
    """Return the names of the checks that `scope.baseline` lacks statistics for, per-variable checks first."""
    checks = [
        check for check in CHECKS.values() if check.has_baseline_statistics and not check.has_baseline_statistics(scope)
    ]
    checks.sort(key=lambda check: (not check.is_per_variable, check.name))
    return [check.name for check in checks]


def allocate_alphas(check: Check, error_budgets: FloatArray, variable_count: int) -> FloatArray:
    """Return the monthly significance level of `check` in each segment, given the segments' `error_budgets`."""
    match check.error_budget:
        case FixedAlpha(alpha):
            return np.full_like(error_budgets, alpha)
        case SharedBudget():
            return _CHECK_BUDGET_SHARE * error_budgets / _count_shared_tests(variable_count)
        case None:
            return np.zeros_like(error_budgets)


def _count_shared_tests(variable_count: int) -> int:
    """Return the number of tests that share one segment's budget.

    Disabled checks are included, so that disabling one check doesn't change another's results.
    """
    budgets = [check.error_budget for check in CHECKS.values() if isinstance(check.error_budget, SharedBudget)]
    return sum(budget.tests_per_variable * variable_count + budget.tests_per_segment for budget in budgets)
