"""The data that the checks of one period read, aligned by segment and variable."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from psi_monitor.domain.baseline import FrozenBaseline
from psi_monitor.domain.bins import IntArray
from psi_monitor.domain.counts import Counts
from psi_monitor.domain.periods import Frequency, Period
from psi_monitor.domain.results import CheckViolation, ResultMatrix
from psi_monitor.domain.segments import Segment
from psi_monitor.domain.status import Status
from psi_monitor.domain.values import FloatArray

# The index of the overall population in arrays that have one row per segment.
OVERALL_INDEX = 0
# Keeps a change that equals its limit from being missed: 0.15 - 0.10 is 0.04999... in floating point.
LIMIT_TOLERANCE = 1e-12


@dataclass(frozen=True)
class PriorPeriods:
    """The data from earlier periods that an evaluation uses. Sequences are ordered latest first.

    `counts_by_lag` holds only periods that were counted in the same bins as the evaluated period.
    `same_size_counts` holds the counts of each of the last `SAME_SIZE_PERIOD_COUNT` periods whose row count equals
    the evaluated period's.
    """

    counts_by_lag: dict[int, Counts] = field(default_factory=dict)
    row_counts: Sequence[int] = ()
    statuses: Sequence[Status] = ()
    undated_row_count: int | None = None
    same_size_counts: dict[Period, Counts] = field(default_factory=dict)


@dataclass(kw_only=True)
class CheckContext:
    """A period's counts with one row per segment, and the results computed so far."""

    baseline: FrozenBaseline
    segments: Sequence[Segment | None]
    variables: Sequence[str]
    expected: Counts
    actual: Counts
    # Each segment's share of the error budget.
    error_budgets: FloatArray
    # Each variable's PSI threshold for the watch level.
    watch_thresholds: FloatArray
    period: Period | None
    frequency: Frequency
    is_provisional: bool
    prior_periods: PriorPeriods
    typical_row_count: float | None
    undated_row_count: int
    approximate_p_values: bool
    requires_volume_significance: bool
    results: ResultMatrix
    # The model's violations and status, updated after each check.
    violations: list[CheckViolation] = field(default_factory=list)
    status: Status = Status.STABLE

    @cached_property
    def bin_counts_by_variable_index(self) -> dict[int, tuple[IntArray, IntArray]]:
        """The expected and actual counts, of shape (segment, bin), of each variable that was counted without error."""
        bin_counts = {}
        for variable_index, variable in enumerate(self.variables):
            key = ("bins", variable)
            if key in self.actual.histograms and variable not in self.actual.errors:
                bin_counts[variable_index] = (self.expected.histograms[key].counts, self.actual.histograms[key].counts)
        return bin_counts

    @cached_property
    def _row_counts(self) -> IntArray:
        """The expected and actual row counts, of shape (2, segment, variable)."""
        row_counts = np.zeros((2, *self.results.status_severities.shape), dtype=np.int64)
        for variable_index, bin_counts in self.bin_counts_by_variable_index.items():
            row_counts[:, :, variable_index] = np.sum(bin_counts, axis=2)
        return row_counts

    def count_outside_and_inside_bin(self, bin_index: int) -> tuple[IntArray, IntArray]:
        """Return the expected and actual row counts outside and inside a bin, each of shape (segment, variable, 2)."""
        inside_counts = np.zeros_like(self._row_counts)
        for variable_index, (expected, actual) in self.bin_counts_by_variable_index.items():
            inside_counts[0, :, variable_index] = expected[:, bin_index]
            inside_counts[1, :, variable_index] = actual[:, bin_index]
        outside_counts = self._row_counts - inside_counts
        expected, actual = np.stack([outside_counts, inside_counts], axis=-1)
        return expected, actual
