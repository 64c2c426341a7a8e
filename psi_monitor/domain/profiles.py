"""Development statistics that the data quality checks compare with: outlier bounds and row volumes."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from psi_monitor.domain.bins import BinEdge, IntArray, NumericBins
from psi_monitor.domain.periods import Frequency, Period
from psi_monitor.domain.values import FloatArray

# Outlier bounds are widened by this factor, so that an ageing portfolio raises no alarm and no bound discloses one
# customer's value.
_BOUND_WIDENING_FACTOR = 1.5


@dataclass(frozen=True)
class OutlierBounds:
    """Bounds beyond the extreme value and the outer 0.1% and 1% quantiles of the non-zero development values.

    They are independent of the PSI bins.
    """

    lower_bounds: tuple[float, ...] = ()
    upper_bounds: tuple[float, ...] = ()

    @classmethod
    def from_numbers(cls, numbers: FloatArray) -> OutlierBounds:
        values = numbers[np.isfinite(numbers) & (numbers != 0)]
        if not len(values):
            return cls()
        values.sort()
        tail_ranks = np.array([0, len(values) // 1000, len(values) // 100])
        return cls(
            lower_bounds=_widen_bounds(values[tail_ranks], direction=-1),
            upper_bounds=_widen_bounds(values[-1 - tail_ranks], direction=1),
        )

    @cached_property
    def edges(self) -> tuple[BinEdge, ...]:
        """The bounds as bin edges, plus two edges that put zero in a separate bin."""
        lower_edges = {BinEdge(bound, is_right_closed=False) for bound in (0.0, *self.lower_bounds)}
        upper_edges = {BinEdge(bound, is_right_closed=True) for bound in (0.0, *self.upper_bounds)}
        return tuple(sorted(lower_edges | upper_edges))

    def build_bins(self, psi_bins: NumericBins) -> NumericBins:
        """Return bins with these edges, and the codes and percent scale of `psi_bins`."""
        return replace(psi_bins, edges=self.edges)


def _widen_bounds(quantiles: FloatArray, direction: int) -> tuple[float, ...]:
    """Scale each quantile up (`direction` 1) or down (-1), and round it to 3 significant digits."""
    bounds = set()
    for quantile in quantiles.tolist():
        is_away_from_zero = quantile * direction > 0
        widened = quantile * _BOUND_WIDENING_FACTOR if is_away_from_zero else quantile / _BOUND_WIDENING_FACTOR
        bound = float(f"{widened:.3g}")
        if math.isfinite(bound):
            bounds.add(bound)
    return tuple(sorted(bounds))


@dataclass(frozen=True)
class VolumeProfile:
    """The size, duplicate keys and date distribution of the development sample.

    `typical_row_count`, `closing_row_count` and `max_gap_days` are set only if the sample came from the monitored
    source.
    """

    row_count: int
    key_column: str | None = None
    # The number of rows that repeat a value of `key_column` within their period.
    duplicate_count: int = 0
    # The median row count of a period.
    typical_row_count: float | None = None
    # The number of rows in the last fifth of their period.
    closing_row_count: int = 0
    # The largest number of consecutive days without rows.
    max_gap_days: int = 0

    def with_date_statistics(self, epoch_days: IntArray, frequency: Frequency) -> VolumeProfile:
        """Return a copy with the date fields computed from `epoch_days`, which has one item for each row."""
        first_day = int(epoch_days.min())
        row_counts_by_offset = np.bincount(epoch_days - first_day)
        distinct_days = np.flatnonzero(row_counts_by_offset) + first_day
        daily_row_counts = row_counts_by_offset[row_counts_by_offset > 0]

        ordinals = frequency.get_ordinals(distinct_days)
        period_row_counts = [daily_row_counts[ordinals == ordinal].sum() for ordinal in np.unique(ordinals)]
        periods = [frequency.get_period(ordinal) for ordinal in ordinals.tolist()]
        first_closing_days = np.array([period.epoch_days.stop - _count_closing_days(period) for period in periods])
        return replace(
            self,
            typical_row_count=float(np.median(period_row_counts)),
            closing_row_count=int(daily_row_counts[distinct_days >= first_closing_days].sum()),
            max_gap_days=int(np.diff(distinct_days).max(initial=1)) - 1,
        )

    def get_closing_days(self, period: Period) -> range:
        """Return the last days of `period`, which contain rows if the period is fully loaded.

        They cover at least a fifth of the period, and more than `max_gap_days`. The range is empty if those days
        are no evidence of a complete load, as with a snapshot that is taken on one day of each month.
        """
        day_count = max(_count_closing_days(period), self.max_gap_days + 1)
        # At least 10% of the development rows, but not all of them, must lie in the last fifth of their period.
        has_enough_closing_rows = 10 * self.closing_row_count >= self.row_count
        has_earlier_rows = self.closing_row_count < self.row_count
        if has_enough_closing_rows and has_earlier_rows and day_count < len(period.epoch_days):
            return period.epoch_days[-day_count:]
        return range(0)


def _count_closing_days(period: Period) -> int:
    """Return a fifth of the days in `period`, rounded up."""
    return math.ceil(len(period.epoch_days) / 5)
