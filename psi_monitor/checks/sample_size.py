"""The check for a model that repeatedly has too few rows for a conclusive status."""

from collections.abc import Iterator

from psi_monitor.checks.context import CheckContext
from psi_monitor.checks.definition import (
    Check,
    ConfiguredCheck,
)
from psi_monitor.domain.results import CheckViolation
from psi_monitor.domain.status import Status

_INCONCLUSIVE_STREAK_MONTHS = 3


def _check_inconclusive_streak(check: ConfiguredCheck, context: CheckContext) -> Iterator[CheckViolation]:
    """Flag three consecutive inconclusive months, then suppress the alarm until a year has no inconclusive period.

    Ending the suppression at a stable period would repeat the alert every few months for a borderline sample size.
    """
    if context.status != Status.INCONCLUSIVE or context.is_provisional:
        return
    frequency = context.frequency
    required_streak_length = frequency.count_periods_in_months(_INCONCLUSIVE_STREAK_MONTHS)
    streak_length = 0
    periods_since_inconclusive = 0
    is_suppressed = False
    for status in reversed(context.prior_periods.statuses):
        if status == Status.INCONCLUSIVE:
            streak_length += 1
            periods_since_inconclusive = 0
        else:
            streak_length = 0
            periods_since_inconclusive += 1
        if streak_length >= required_streak_length:
            is_suppressed = True
        elif periods_since_inconclusive >= frequency.periods_per_year:
            is_suppressed = False
    if streak_length + 1 == required_streak_length and not is_suppressed:
        yield check.build_model_violation()


INCONCLUSIVE_STREAK = Check(
    name="inconclusive_3_months",
    category="population",
    scope="model",
    min_status=Status.INCONCLUSIVE,
    find_violations=_check_inconclusive_streak,
    message_key="says_undecided",
    is_informational=True,
)
