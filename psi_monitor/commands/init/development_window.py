"""Chooses the default development window from the row count of each period."""

from psi_monitor.domain.periods import Period

_TARGET_DEVELOPMENT_ROW_COUNT = 1000
_DEFAULT_DEVELOPMENT_MONTHS = 6


def choose_development_window(
    row_count_by_period: dict[Period, int], first_period: Period | None, last_period: Period | None
) -> tuple[Period, Period]:
    """Return `first_period` and `last_period`, with a default for each that is None.

    The default window is the first third of the periods, up to six months. It is extended while it has fewer than
    `_TARGET_DEVELOPMENT_ROW_COUNT` rows.
    """
    if first_period is None:
        first_period = _choose_first_development_period(row_count_by_period, last_period)
    periods = [period for period in row_count_by_period if period >= first_period]
    if last_period or not periods:
        return first_period, last_period or first_period

    row_counts = [row_count_by_period[period] for period in periods]
    max_initial_length = first_period.frequency.count_periods_in_months(_DEFAULT_DEVELOPMENT_MONTHS)
    window_length = min(max_initial_length, max(len(periods) // 3, 1))
    window_row_count = sum(row_counts[:window_length])
    half_row_count = sum(row_counts) / 2
    for next_row_count in row_counts[window_length:]:
        # The window grows only toward half of the rows, so that the other half remains to be monitored.
        is_closer_to_half = window_row_count + next_row_count / 2 <= half_row_count
        if window_row_count >= _TARGET_DEVELOPMENT_ROW_COUNT or not is_closer_to_half:
            break
        window_row_count += next_row_count
        window_length += 1
    return first_period, periods[window_length - 1]


def _choose_first_development_period(row_count_by_period: dict[Period, int], last_period: Period | None) -> Period:
    """Return the first period that has enough rows, skipping sparse periods at the start.

    The minimum is a tenth of the largest period's row count or of `_TARGET_DEVELOPMENT_ROW_COUNT`, whichever is less.
    """
    candidates = [period for period in row_count_by_period if last_period is None or period <= last_period]
    if not candidates:
        candidates = list(row_count_by_period)
    largest_row_count = max(row_count_by_period[period] for period in candidates)
    min_row_count = min(largest_row_count, _TARGET_DEVELOPMENT_ROW_COUNT) / 10
    return next(period for period in candidates if row_count_by_period[period] >= min_row_count)
