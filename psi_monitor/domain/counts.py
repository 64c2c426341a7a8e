"""Histograms by segment and bin: the only data that passes from a source to the rest of the package."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from psi_monitor.domain.bins import Bins, IntArray
from psi_monitor.domain.segments import Segment
from psi_monitor.domain.values import FloatArray
from psi_monitor.errors import ErrorMessage, is_same_cause

HistogramRole = Literal[
    "bins",  # The variable's PSI bins.
    "first",  # The variable's bins in the model's first baseline.
    "cutoff",  # The two sides of the score's cut-off.
    "contribution",  # The sum of the variable's contribution column, for its mean.
    "tails",  # The bins between the variable's outlier bounds.
    "unseen",  # Separates an open-ended variable's rare and new categories, which share a PSI bin.
    "fine",  # The score's fine bins, for outcome metrics.
]
# A value with fewer rows could identify one customer, so it is never disclosed.
MIN_DISCLOSURE_ROW_COUNT = 10
# The `unmeasured_reason` of a period in which only a retired model's remaining cohorts were evaluated.
RETIRED_CAUSE_CODE = "history.model_retired"

# The index that `Histogram.take_segments` receives for a segment that was not counted.
_UNCOUNTED_SEGMENT_INDEX = -1


@dataclass(frozen=True, eq=False)
class HistogramSpec:
    """A request to count one column in one set of bins."""

    role: HistogramRole
    variable: str
    column: str
    bins: Bins
    is_summed: bool = False
    # A column of probabilities to sum in each bin.
    pd_column: str | None = None


@dataclass(frozen=True, eq=False)
class Histogram:
    """One column's bin counts. The first axis of each array is the segment."""

    # Zeros for a segment that was not counted. In a weighted sample, the effective counts for hypothesis tests.
    counts: IntArray
    # NaN for a segment whose sum is unknown.
    sums: FloatArray | None = None
    # The most frequent unseen values in the overall population, with their row counts.
    top_unseen_values: tuple[tuple[str, int], ...] = ()
    # In a weighted sample, the counts that bin shares are computed from.
    weighted_counts: IntArray | None = None
    # NaN for a bin in which any row's PD is not a valid probability.
    pd_sums: FloatArray | None = None
    # The sums of the weights and of their squares, if the request had a weight. They are not stored.
    weight_sums: FloatArray | None = None
    squared_weight_sums: FloatArray | None = None

    @property
    def counts_for_shares(self) -> IntArray:
        return self.counts if self.weighted_counts is None else self.weighted_counts

    def take_segments(self, segment_indices: IntArray) -> Histogram:
        """Select the rows at `segment_indices`. An index of -1 yields the row of a segment that was not counted."""
        is_counted = segment_indices >= 0
        row_mask = is_counted[:, None]

        def take_bin_sums(bin_sums: FloatArray | None) -> FloatArray | None:
            return None if bin_sums is None else np.where(row_mask, bin_sums[segment_indices], 0.0)

        return Histogram(
            counts=self.counts[segment_indices] * row_mask,
            sums=None if self.sums is None else np.where(is_counted, self.sums[segment_indices], np.nan),
            top_unseen_values=self.top_unseen_values,
            weighted_counts=None if self.weighted_counts is None else self.weighted_counts[segment_indices] * row_mask,
            pd_sums=take_bin_sums(self.pd_sums),
            weight_sums=take_bin_sums(self.weight_sums),
            squared_weight_sums=take_bin_sums(self.squared_weight_sums),
        )

    def is_close_to(self, other: Histogram) -> bool:
        """Compare counts exactly and sums with a tolerance, because SQL engines add floats in no fixed order."""
        if not np.array_equal(self.counts, other.counts) or self.top_unseen_values != other.top_unseen_values:
            return False
        sums = np.nan_to_num(0.0 if self.sums is None else self.sums)
        other_sums = np.nan_to_num(0.0 if other.sums is None else other.sums)
        return np.allclose(sums, other_sums, rtol=1e-9, atol=1e-6)


@dataclass(frozen=True, eq=False)
class Counts:
    """All histograms of a model's period or development sample."""

    # The key order is the row order of every histogram. The overall population is first.
    row_count_by_segment: dict[Segment | None, int] = field(default_factory=lambda: {None: 0})
    # Keyed by role and variable name.
    histograms: dict[tuple[HistogramRole, str], Histogram] = field(default_factory=dict)
    # The error message of each variable that could not be counted.
    errors: dict[str, str] = field(default_factory=dict)
    # Why nothing was counted.
    unmeasured_reason: str | None = None
    # Whether `unmeasured_reason` is an error.
    has_failed: bool = False
    distinct_key_count: int | None = None
    closing_row_count: int | None = None

    @property
    def row_count(self) -> int:
        return self.row_count_by_segment[None]

    @property
    def is_retired(self) -> bool:
        return isinstance(self.unmeasured_reason, ErrorMessage) and self.unmeasured_reason.code == RETIRED_CAUSE_CODE

    @property
    def is_measured(self) -> bool:
        return bool(self.row_count and not self.unmeasured_reason)

    @property
    def segment_labels(self) -> list[Segment]:
        return [segment for segment in self.row_count_by_segment if segment is not None]

    @cached_property
    def _index_by_segment(self) -> dict[Segment | None, int]:
        return {segment: index for index, segment in enumerate(self.row_count_by_segment)}

    def get_column_segments(self, column: str) -> list[Segment]:
        return [segment for segment in self.segment_labels if segment.belongs_to(column)]

    def get_bin_counts(
        self, variable: str, segment: Segment | None = None, role: HistogramRole = "bins"
    ) -> list[int] | None:
        """Return the bin counts of `variable` in `segment`, or None if it was not counted or has no rows."""
        histogram = self.histograms.get((role, variable))
        segment_index = self._index_by_segment.get(segment)
        if histogram is None or segment_index is None:
            return None
        bin_counts: list[int] = histogram.counts_for_shares[segment_index].tolist()
        return bin_counts if any(bin_counts) else None

    def get_sum(self, variable: str, role: HistogramRole = "bins", segment: Segment | None = None) -> float | None:
        """Return the sum of `variable` in `segment`, or None if it is unknown."""
        histogram = self.histograms.get((role, variable))
        segment_index = self._index_by_segment.get(segment)
        if histogram is None or histogram.sums is None or segment_index is None:
            return None
        segment_sum = histogram.sums[segment_index]
        return None if np.isnan(segment_sum) else float(segment_sum)

    def reindex_segments(self, segments: Sequence[Segment | None]) -> Counts:
        """Return counts with exactly `segments`, in that order, so that the arrays align with another `Counts`."""
        if list(segments) == list(self.row_count_by_segment):
            return self
        indices = np.array([self._index_by_segment.get(segment, _UNCOUNTED_SEGMENT_INDEX) for segment in segments])
        return replace(
            self,
            row_count_by_segment={segment: self.row_count_by_segment.get(segment, 0) for segment in segments},
            histograms={key: histogram.take_segments(indices) for key, histogram in self.histograms.items()},
        )

    def merge_additions(self, newer: Counts) -> Counts:
        """Return these counts plus the histograms and segments that were counted only in `newer`."""
        segments = list(self.row_count_by_segment | newer.row_count_by_segment)
        existing = self.reindex_segments(segments)
        added = newer.reindex_segments(segments)
        histograms = existing.histograms | added.histograms
        for key, histogram in existing.histograms.items():
            if key in added.histograms:
                histograms[key] = _fill_uncounted_segments(histogram, added.histograms[key])
        row_count_by_segment = {
            segment: existing.row_count_by_segment[segment] or added.row_count_by_segment[segment]
            for segment in segments
        }
        return Counts(row_count_by_segment, histograms)

    def _has_same_error_causes(self, other: Counts) -> bool:
        return (
            self.has_failed == other.has_failed
            and is_same_cause(self.unmeasured_reason, other.unmeasured_reason)
            and self.errors.keys() == other.errors.keys()
            and all(is_same_cause(error, other.errors[variable]) for variable, error in self.errors.items())
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Counts):
            return False
        if (
            self.histograms.keys() != other.histograms.keys()
            or self.row_count_by_segment != other.row_count_by_segment
            or not self._has_same_error_causes(other)
            or _are_counts_conflicting(self.distinct_key_count, other.distinct_key_count)
            or _are_counts_conflicting(self.closing_row_count, other.closing_row_count)
        ):
            return False
        other_histograms = other.reindex_segments(list(self.row_count_by_segment)).histograms
        return all(histogram.is_close_to(other_histograms[key]) for key, histogram in self.histograms.items())


def _are_counts_conflicting(left: int | None, right: int | None) -> bool:
    """Return whether two optional counts differ. None never conflicts, because only one side may have been counted."""
    return left is not None and right is not None and left != right


def _fill_uncounted_segments(existing: Histogram, added: Histogram) -> Histogram:
    """Return `existing` with each all-zero segment row replaced by the same row of `added`."""
    is_counted = existing.counts.sum(axis=1) > 0
    row_mask = is_counted[:, None]
    sums = None
    if added.sums is not None:
        existing_sums = np.full(len(is_counted), np.nan) if existing.sums is None else existing.sums
        sums = np.where(is_counted, existing_sums, added.sums)
    weighted_counts = None
    if added.weighted_counts is not None:
        weighted_counts = np.where(row_mask, existing.counts_for_shares, added.weighted_counts)
    counts = np.where(row_mask, existing.counts, added.counts)
    return replace(existing, counts=counts, sums=sums, weighted_counts=weighted_counts)
