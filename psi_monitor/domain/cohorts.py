"""A cohort's outcome counts, and the frozen outcome that they are compared with."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from psi_monitor.domain.bins import Bins, NumericBins
from psi_monitor.domain.segments import Segment
from psi_monitor.domain.values import FloatArray

# The outcome classes, as indices along the last axis of `CohortCounts.class_counts`.
GOOD, BAD, EXCLUDED, PENDING = range(4)
OUTCOME_CLASS_COUNT = 4
# A mature cohort with a smaller share of labelled rows is not evaluated.
MIN_LABEL_COVERAGE = 0.95
# How rows are classified. A frozen outcome keeps its version, so that cohorts stay comparable with development.
# Version 1 counts rows already in default as good, dates a default month by its last day, and counts duplicate keys.
LABEL_RULES_VERSION = 2
# How metrics are computed from counts. Stored counts keep their version, so that an audit reproduces the metrics.
# Version 1 never withholds a Gini or an interval, and ignores the PD of a pending cohort.
METHOD_VERSION = 2

# An equal-frequency bin holds 0.5% of the development rows. A bin with at least this share holds a tied score.
_MIN_TIED_SHARE = 0.02
# Without development counts, fewer equal-frequency bins than this indicate tied scores.
_MIN_UNTIED_BIN_COUNT = 190
# `GainsTable._compute_pooled_bad_rates` groups adjacent bins to meet this bias, within these bounds on the group count.
_MAX_BAD_RATE_BIAS = 0.02
_MIN_RATE_GROUP_COUNT = 10
_MAX_RATE_GROUP_COUNT = 1e6
# Prevents division by zero.
_MIN_DIVISOR = 1e-300


@dataclass(frozen=True, eq=False)
class CohortCounts:
    """A cohort's rows by outcome class. In a weighted sample, each count is a sum of weights."""

    segments: tuple[Segment | None, ...]
    # Axes: segment, fine bin, outcome class.
    class_counts: FloatArray
    # The sum of the labelled rows' PD. Axes: segment, fine bin.
    pd_sums: FloatArray | None = None
    # Axes: segment, fine bin, GOOD or BAD.
    squared_weight_sums: FloatArray | None = None
    # The overall goods and bads in each PSI bin of each variable.
    counts_by_variable: dict[str, FloatArray] = field(default_factory=dict)
    # The row count of each label that matches no outcome class.
    unknown_label_counts: dict[str, int] = field(default_factory=dict)
    # The number of rows that are excluded because they were already in default.
    in_default_row_count: int = 0
    method_version: int = METHOD_VERSION

    def compute_coverage(self, segment_index: int = 0) -> float | None:
        """Return the labelled share of the rows that are not excluded, or None if there are no such rows."""
        good_count, bad_count, _, pending_count = self.class_counts[segment_index].sum(axis=0).tolist()
        labelled_count = good_count + bad_count
        included_count = labelled_count + pending_count
        return labelled_count / included_count if included_count else None

    def compute_excluded_share(self, segment_index: int = 0) -> float:
        segment_counts = self.class_counts[segment_index]
        return float(segment_counts[:, EXCLUDED].sum() / segment_counts.sum())

    def is_close_to(self, other: CohortCounts) -> bool:
        """Compare with a tolerance, because SQL engines add floats in no fixed order."""
        if self.segments != other.segments or self.counts_by_variable.keys() != other.counts_by_variable.keys():
            return False
        array_pairs = [(self.class_counts, other.class_counts)]
        array_pairs += [(counts, other.counts_by_variable[name]) for name, counts in self.counts_by_variable.items()]
        array_pairs.append((self._get_pd_sums_or_zero(), other._get_pd_sums_or_zero()))
        return all(np.allclose(left, right, rtol=1e-10, atol=1e-9) for left, right in array_pairs)

    def _get_pd_sums_or_zero(self) -> FloatArray:
        return np.zeros(1) if self.pd_sums is None else self.pd_sums

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CohortCounts) and self.is_close_to(other)

    def is_late_label_update_of(self, previous: CohortCounts) -> bool:
        """Return whether late labels alone can explain the change from `previous`. Other changes are restatements."""
        current_counts = self.class_counts[0]
        previous_counts = previous.class_counts[0]
        if current_counts.shape != previous_counts.shape:
            return False
        has_same_bin_totals = np.array_equal(current_counts.sum(axis=1), previous_counts.sum(axis=1))
        has_no_fewer_bads = (current_counts[:, BAD] >= previous_counts[:, BAD]).all()
        has_no_more_pending = (current_counts[:, PENDING] <= previous_counts[:, PENDING]).all()
        return bool(has_same_bin_totals and has_no_fewer_bads and has_no_more_pending)


@dataclass(frozen=True)
class GainsTable:
    """One segment's labelled, scored rows in each fine bin, ordered from the lowest risk to the highest."""

    good_counts: FloatArray
    bad_counts: FloatArray
    pd_sums: FloatArray | None = None
    # None if every row has weight 1.
    squared_weight_sums: FloatArray | None = None

    @property
    def row_counts(self) -> FloatArray:
        return self.good_counts + self.bad_counts

    @property
    def variance_weights(self) -> tuple[FloatArray, FloatArray]:
        """The sums of squared weights of the goods and of the bads. Without weights, these equal the counts."""
        if self.squared_weight_sums is None:
            return self.good_counts, self.bad_counts
        return self.squared_weight_sums[:, GOOD], self.squared_weight_sums[:, BAD]

    def to_effective_counts(self) -> GainsTable:
        """Return unweighted counts whose bad rates have the same values and variances as this table's."""
        if self.squared_weight_sums is None:
            return self
        good_weights = _estimate_row_weights(self.good_counts, self.squared_weight_sums[:, GOOD])
        bad_weights = _estimate_row_weights(self.bad_counts, self.squared_weight_sums[:, BAD])
        weight_difference = float(np.average(abs(good_weights - bad_weights), weights=self.row_counts + _MIN_DIVISOR))
        bad_rates = self._compute_pooled_bad_rates(weight_difference)
        design_effects = bad_rates * good_weights + (1 - bad_rates) * bad_weights
        effective_counts = self.row_counts / np.maximum(design_effects, _MIN_DIVISOR)
        return GainsTable(effective_counts * (1 - bad_rates), effective_counts * bad_rates)

    def _compute_pooled_bad_rates(self, weight_difference: float) -> FloatArray:
        """Return each bin's bad rate, pooled over a group of adjacent bins.

        If the weights of goods and bads differ by `weight_difference`, a bin's bad rate is biased by that difference
        divided by its row count. The group size is chosen to limit the bias to `_MAX_BAD_RATE_BIAS`.
        """
        row_counts = self.row_counts
        total_count = max(float(row_counts.sum()), _MIN_DIVISOR)
        target_group_count = total_count * _MAX_BAD_RATE_BIAS / max(weight_difference, _MIN_DIVISOR)
        group_count = np.clip(target_group_count, _MIN_RATE_GROUP_COUNT, _MAX_RATE_GROUP_COUNT) // 1
        midpoint_quantiles = (np.cumsum(row_counts) - row_counts / 2) / total_count
        group_ids = np.minimum(midpoint_quantiles * group_count // 1, group_count - 1)
        _, group_indices = np.unique(group_ids, return_inverse=True)
        group_bad_counts = np.bincount(group_indices, self.bad_counts)
        group_row_counts = np.bincount(group_indices, row_counts)
        return (group_bad_counts / np.maximum(group_row_counts, _MIN_DIVISOR))[group_indices]

    def add_counts(self, other: GainsTable) -> GainsTable:
        pd_sums = None
        if self.pd_sums is not None and other.pd_sums is not None:
            pd_sums = self.pd_sums + other.pd_sums
        return replace(
            self,
            good_counts=self.good_counts + other.good_counts,
            bad_counts=self.bad_counts + other.bad_counts,
            pd_sums=pd_sums,
        )


def _estimate_row_weights(weight_sums: FloatArray, squared_weight_sums: FloatArray) -> FloatArray:
    """Estimate the typical row weight of one outcome class in each bin.

    An empty bin is interpolated from its neighbours, because weights may depend on the score.
    """
    non_empty_bins = np.flatnonzero(weight_sums)
    if not len(non_empty_bins):
        return np.ones(len(weight_sums))
    row_weights = squared_weight_sums[non_empty_bins] / weight_sums[non_empty_bins]
    return np.interp(np.arange(len(weight_sums)), non_empty_bins, row_weights)


@dataclass(frozen=True)
class FrozenOutcome:
    """An outcome's fine score bins, and the development performance that its cohorts are compared with."""

    window: int
    bins: Bins
    # The indices of the regular `bins`, from the lowest risk to the highest.
    risk_order: tuple[int, ...]
    # The index of the score's PSI bin for each item of `risk_order`.
    band_indices: tuple[int, ...]
    development_counts: CohortCounts | None = None
    # Values from a model document. They replace `development_counts` if the development labels are unavailable.
    documented_gini: float | None = None
    documented_bad_count: int | None = None
    # The outcome's configuration at freeze time. Cohorts are counted with these options too.
    options: dict[str, Any] = field(default_factory=dict)
    label_rules_version: int = LABEL_RULES_VERSION
    # Rows of a cohort that have the same value in this column are counted once.
    key_column: str | None = None
    # The number of numeric bins below and above the equal-frequency edges. Development rows there are counted in the
    # innermost tail bin of their PSI bin, because they are too few to estimate a bad rate for each tail bin.
    tail_bin_counts: tuple[int, int] = (1, 1)

    @cached_property
    def tail_bin_indices(self) -> tuple[list[int], list[int]]:
        """The `GainsTable` indices of each tail, lower first. An innermost bin that holds a tied score is excluded."""
        if not isinstance(self.bins, NumericBins):
            return [], []
        bin_count = self.bins.regular_bin_count
        lower_count, upper_count = self.tail_bin_counts
        lower_tail = self._get_tail_indices(*reversed(range(lower_count)))
        upper_tail = self._get_tail_indices(*range(bin_count - upper_count, bin_count))
        return lower_tail, upper_tail

    def _get_tail_indices(self, innermost_bin: int, *outer_bins: int) -> list[int]:
        tail_bins = outer_bins if self._has_tied_score(innermost_bin) else (innermost_bin, *outer_bins)
        return [self.risk_order.index(bin_index) for bin_index in tail_bins]

    def _has_tied_score(self, bin_index: int) -> bool:
        bin_count = self.bins.regular_bin_count
        if self.development_counts is None:
            equal_frequency_bin_count = bin_count - sum(self.tail_bin_counts)
            return equal_frequency_bin_count < _MIN_UNTIED_BIN_COUNT
        row_counts = self.development_counts.class_counts[0, :bin_count].sum(axis=1)
        return bool(row_counts[bin_index] >= _MIN_TIED_SHARE * row_counts.sum())

    def build_gains_table(self, counts: CohortCounts | None, segment: Segment | None) -> GainsTable | None:
        """Return the gains table of `segment`, or None if `counts` doesn't include that segment."""
        if counts is None or segment not in counts.segments:
            return None
        selection = counts.segments.index(segment), list(self.risk_order)
        class_counts = counts.class_counts[selection]
        return GainsTable(
            good_counts=class_counts[:, GOOD],
            bad_counts=class_counts[:, BAD],
            pd_sums=None if counts.pd_sums is None else counts.pd_sums[selection],
            squared_weight_sums=None if counts.squared_weight_sums is None else counts.squared_weight_sums[selection],
        )
